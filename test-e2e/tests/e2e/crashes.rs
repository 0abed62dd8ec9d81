//! quorate is killed when a write has been stored and before it hears of that. Each scenario must end as
//! its clean run does.

use quorate_e2e::{Cluster, Config, Kind, Object, Provisioning, Proxy, Quorate, Step};
use serde_json::{Value, json};

use crate::rig::*;

#[derive(Clone, Copy, Debug)]
enum Scenario {
    Adoption,
    Replacement,
    Rollback,
    OptOut,
}

const SCENARIOS: [Scenario; 4] =
    [Scenario::Adoption, Scenario::Replacement, Scenario::Rollback, Scenario::OptOut];

impl Scenario {
    async fn play(self, rig: &Rig) {
        let [a, _, _] = rig.first_masters();
        let is_at_rest = |cluster: &Cluster| {
            let mut actions = cluster.status()["reconcileActions"].as_object().into_iter().flatten();
            cluster.is_whole(3)
                && cluster.reads("RepairAllowed") == "True Armed"
                && actions.all(|(_, action)| action["status"] == "True")
        };
        match self {
            Self::Adoption => {
                rig.apply_control_plane(json!({"rollout": {"maxAttempts": 1, "settleTime": SETTLE_TIME}}))
                    .await;
                rig.wait_for("the adoption", is_at_rest).await;
            }
            Self::Replacement => {
                rig.patch(
                    Kind::MACHINE,
                    a,
                    json!({"metadata": {"annotations": {format!("{PREFIX}replace"): ""}}}),
                )
                .await;
                rig.wait_for("the replacement", |cluster| {
                    cluster.machine(a).is_none() && is_at_rest(cluster)
                })
                .await;
            }
            Self::Rollback => {
                rig.break_provisioning(Provisioning::Fails("no such size"));
                rig.edit(json!({"rollout": {"strategy": "RollingUpdate"}, "template": {"instanceType": "m6i.4xlarge"}})).await;
                rig.wait_for("the rollback", |cluster| {
                    cluster.reads("Progressing") == "False RolledBack" && is_at_rest(cluster)
                })
                .await;
            }
            Self::OptOut => {
                rig.delete(Kind::CONTROL_PLANE, "cluster").await;
                rig.wait_for("the opt-out", |cluster| cluster.control_plane().is_null()).await;
            }
        }
        rig.proxy().wait_until_quiet(A_WHILE).await;
        rig.observations().assert_safe();
    }
}

/// The cluster without what differs from one run to the next: generated names, addresses and times.
fn outcome(rig: &Rig) -> Value {
    let (cluster, seen) = (rig.cluster(), rig.observations());
    let pick = |objects: &[Value], fields: &[&str]| -> Value {
        objects.iter().map(|it| fields.iter().map(|field| it[*field].clone()).collect::<Value>()).collect()
    };
    let machine = |machine: &&Value| {
        let annotations: Vec<_> = machine["metadata"]["annotations"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, _)| key)
            .collect();
        let mut hooks = [machine.hooks("preDrain"), machine.hooks("preTerminate")].concat();
        hooks.sort();
        let is_original = rig.first_masters::<3>().contains(&machine.name());
        json!([
            is_original,
            machine["metadata"]["labels"],
            annotations,
            hooks,
            machine.provider_spec(),
            machine.controller().map(|owner| &owner["name"])
        ])
    };
    let kept = |object: &&Value| json!([object.name(), object["metadata"]["annotations"], object["spec"]]);
    json!({
        "machines": cluster.masters().iter().map(machine).collect::<Value>(),
        "sets": cluster.all(Kind::MACHINE_SET).iter().map(kept).collect::<Value>(),
        "checks": cluster.all(Kind::HEALTH_CHECK).iter().map(kept).collect::<Value>(),
        "conditions": pick(cluster.status()["conditions"].items(), &["type", "status", "reason"]),
        "history": pick(cluster.status()["history"].items(), &["slot", "cause", "result", "attempts", "lastError"]),
        "claim": cluster.status()["claim"],
        "created and deleted": [seen.machines(Step::Created).len(), seen.machines(Step::Deleted).len()],
    })
}

fn crash_after_every_write(proxy: Proxy, quorate: Quorate) {
    proxy.clone().on_write(1, move |_| {
        quorate.restart();
        crash_after_every_write(proxy, quorate);
    });
}

/// Plays the four scenarios in turn, and gives the outcome and the number of writes of each.
/// `arm` is called before each.
async fn play_all(arm: impl Fn(&Rig)) -> Vec<(Value, usize)> {
    let rig = Rig::running(Config::light()).await;
    let mut results = Vec::new();
    for scenario in SCENARIOS {
        rig.proxy().mend();
        rig.proxy().forget_requests();
        arm(&rig);
        scenario.play(&rig).await;
        results.push((outcome(&rig), rig.proxy().writes().len()));
    }
    results
}

#[track_caller]
fn assert_same_outcomes(clean: &[(Value, usize)], crashed: &[(Value, usize)], when: &str) {
    for ((scenario, clean), crashed) in SCENARIOS.iter().zip(clean).zip(crashed) {
        assert_eq!(crashed.0, clean.0, "{scenario:?} ended otherwise with a crash {when}");
    }
}

#[tokio::test]
async fn a_crash_after_every_write_of_one_run_changes_no_outcome() {
    let clean = play_all(|_| ()).await;
    let crashed = play_all(|rig| crash_after_every_write(rig.proxy().clone(), rig.quorate.clone())).await;
    assert_same_outcomes(&clean, &crashed, "after every write");
}

#[tokio::test]
#[ignore = "takes a sandbox for each write; `make soak` runs it"]
async fn soak_a_single_crash_after_each_write_in_turn_changes_no_outcome() {
    let clean = play_all(|_| ()).await;
    let most_writes = clean.iter().map(|(_, writes)| *writes).max().unwrap();
    for nth in 1..=most_writes {
        let crash_once = |rig: &Rig| {
            let quorate = rig.quorate.clone();
            rig.proxy().on_write(nth, move |_| quorate.restart());
        };
        assert_same_outcomes(&clean, &play_all(crash_once).await, &format!("after write {nth}"));
    }
    println!("writes of each clean run: {:?}", clean.iter().map(|(_, writes)| writes).collect::<Vec<_>>());
}
