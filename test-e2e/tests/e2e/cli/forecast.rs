//! What a command's preview lists is what the sandbox then does.

use quorate_e2e::{Kind, Provisioning};
use serde_json::json;

use super::*;
use crate::support::rig::*;

/// The planner's tests try many series. This one has a request under OnDelete, and one after a rollback.
#[tokio::test]
async fn each_command_replaces_the_masters_that_it_listed_in_that_order_with_what_it_said() {
    let rig = Rig::adopted(
        config().hostile_etcd(Duration::from_millis(100)),
        json!({"rollout": {"maxAttempts": 1}}),
    )
    .await;
    rig.break_provisioning_where(
        |spec| spec["instanceType"] == "m6i.8xlarge",
        Provisioning::Fails("no capacity"),
    );
    run(&rig, "resize m6i.8xlarge --yes --wait", 4).await;
    let mut counts = Vec::new();
    for line in [
        "replace 1",
        "resize m6i.2xlarge --strategy OnDelete",
        "replace 2",
        "resize --disk 200",
        "replace --all --reason rotation",
    ] {
        let before = rig.list(Kind::MACHINE).await;
        let plan = document(&rig, &format!("{line} --yes --wait")).await["plan"].take();
        let turns = if plan["notStarting"]["reason"] == "OnDelete" { &[] } else { plan["toReplace"].items() };
        let (after, history) =
            (rig.list(Kind::MACHINE).await, document(&rig, "history").await["history"].take());
        let named = |machines: &[Value], name: &Value| machines.iter().find(|it| *name == it.name()).cloned();
        assert_eq!(
            before.iter().filter(|it| named(&after, &it["metadata"]["name"]).is_none()).count(),
            turns.len(),
            "{line}"
        );
        for (turn, past) in turns.iter().rev().zip(history.items()) {
            assert_eq!(turn["machine"], past["machine"], "{line}");
            let mut expected = named(&before, &turn["machine"]).unwrap().provider_spec().clone();
            turn["changes"]
                .items()
                .iter()
                .for_each(|it| *expected.pointer_mut(it["path"].text()).unwrap() = it["to"].clone());
            assert_eq!(*named(&after, &past["newMachine"]).unwrap().provider_spec(), expected, "{line}");
        }
        counts.push(turns.len());
    }
    assert_eq!(counts, [1, 0, 1, 3, 3]);
    assert!(run(&rig, "history", 0).await.stdout.contains("Someone asked for it: rotation"));
    rig.observations().assert_safe();
}
