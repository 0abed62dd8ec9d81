//! Holding a change, starting it early, taking it back, and reading what happened.

use quorate_e2e::Provisioning;
use serde_json::json;

use super::*;
use crate::support::rig::*;

#[tokio::test]
async fn a_resize_is_held_started_early_cancelled_undone_and_read_in_the_history() {
    let never = json!([{"schedule": "0 0 29 2 *", "duration": "1s"}]);
    let config = config().hostile_etcd(Duration::from_millis(100));
    let rig = Rig::adopted(config, json!({"rollout": {"windows": never}})).await;
    let [a, b, c] = rig.first_masters();
    for (line, why) in
        [("undo", "no earlier"), ("cancel", "left to withdraw"), ("start-now", "No change is waiting")]
    {
        assert!(flat(&run(&rig, &format!("{line} --yes"), 3).await.stderr).contains(why));
    }

    run(&rig, "pause --rollout --yes", 0).await;
    run(&rig, "replace 2 --yes", 0).await;
    run(&rig, "resize m6i.2xlarge --yes", 0).await;
    rig.wait_for_condition("Progressing", "False RolloutPaused").await;
    assert_eq!(rig.cluster().reads("RepairAllowed"), "True Armed");
    assert!(flat(&run(&rig, "start-now --yes", 3).await.stderr).contains("spec.rollout.paused is set"));
    assert!(flat(&run(&rig, "undo --yes", 3).await.stderr).contains("asked for by name"));
    run(&rig, "cancel --yes --wait", 0).await;
    run(&rig, "resume --yes --wait", 0).await;
    assert_eq!(rig.churn(), (0, vec![]));

    // Slot 0 is resized, and slot 1 gets as far as a Machine.
    run(&rig, "resize m6i.2xlarge --yes", 0).await;
    rig.wait_for_condition("Progressing", "False OutsideWindow").await;
    assert!(document(&rig, "status").await["next"]["command"].text().ends_with("start-now"));
    rig.break_provisioning_where(
        |spec| spec["placement"]["availabilityZone"] == ZONES[1],
        Provisioning::Held,
    );
    // Until the controller has looked, status still has the window's hold, which is no news of this request.
    rig.quorate.signal(quorate_e2e::Signal::STOP);
    let started = run(&rig, "start-now --yes --timeout 2s", 5).await;
    rig.quorate.signal(quorate_e2e::Signal::CONT);
    assert!(!flat(&started.stdout).contains("next window opens"), "{}", started.stdout);
    let (d, e) = (rig.wait_for_new_master(1).await, rig.wait_for_new_master(2).await);
    rig.wait_until_held(&e, "Provisioning").await;
    assert!(run(&rig, "status", 0).await.stdout.contains("    Starting took "));
    let undone = document(&rig, "undo --dry-run").await;
    assert_eq!(undone["edits"][0]["body"]["spec"], json!({"template": {"instanceType": null}}));
    run(&rig, "cancel --yes --wait", 0).await;
    let cluster = rig.wait_until_replaced(&[a, &e], 3).await;
    assert_eq!(
        (cluster.master_names(), cluster.reads("Progressing")),
        ([b, c, &d].map(String::from).into(), "False OnDelete".into())
    );

    assert!(flat(&run(&rig, "cancel --yes", 3).await.stderr).contains("left to withdraw"));

    // The template before the cancellation has the larger size.
    rig.fix_provisioning();
    assert_eq!(column(&document(&rig, "undo --dry-run").await["plan"]["toReplace"], "machine"), [b, c]);

    rig.edit(json!({"rollout": {"after": "2999-01-01T00:00:00Z"}})).await;
    assert_eq!(
        document(&rig, "cancel --dry-run").await["edits"][0]["body"]["spec"],
        json!({"rollout": {"after": null}})
    );

    let report = document(&rig, "history").await;
    assert_eq!(column(&report["history"], "result"), ["Cancelled", "Succeeded"]);
    let screen = flat(&run(&rig, "history", 0).await.stdout);
    let why = r#"Why: Its template changed /instanceType from "m6i.xlarge" to "m6i.2xlarge"."#;
    for phrase in [
        "Cluster sandbox-k4x9t",
        &format!("Slot 0, Outdated: {a} -> {d} {why}"),
        "Removing, for",
        "Undoing, for",
    ] {
        assert!(screen.contains(phrase), "{phrase}: {screen}");
    }
    rig.observations().assert_safe();
}
