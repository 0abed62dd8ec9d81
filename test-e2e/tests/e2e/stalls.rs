//! Stalls that only a real API server shows: their Events, and a status that cannot be written.

use quorate_e2e::{Config, Kind, Object};
use serde_json::{Value, json};

use crate::support::rig::*;

async fn wait_for_machine_api_event(rig: &Rig, reason: &str) {
    rig.wait_for(reason, |cluster| cluster.all(Kind::EVENT).iter().any(|event| event["reason"] == reason))
        .await;
}

/// Waits until the wait is overdue and quotes its Event, and the alert's series counts it.
async fn wait_until_overdue(rig: &Rig, reason: &str, quote: &str) -> Value {
    let is_it = |wait: &&Value| wait["reason"] == reason && wait["message"].text().contains(quote);
    let cluster = rig
        .wait_for(&format!("{reason} to quote {quote}"), |cluster| {
            cluster.status()["waits"].items().iter().any(|wait| is_it(&wait) && wait["overdue"] == true)
                && cluster.control_plane().condition("Degraded")["message"].text().contains(quote)
        })
        .await;
    let wait = cluster.status()["waits"].items().iter().find(is_it).unwrap().clone();
    let series = overdue_series("MachineAPI", reason, wait["subject"].text());
    rig.eventually(&series, async || rig.quorate.metric(&series).await == Some(1.0)).await;
    wait
}

fn overdue_series(party: &str, reason: &str, subject: &str) -> String {
    format!(r#"quorate_waits{{overdue="true",party="{party}",reason="{reason}",subject="{subject}"}}"#)
}

#[tokio::test]
async fn a_drain_that_keeps_failing_is_degraded_with_its_event_until_the_pod_goes() {
    let rig = Rig::adopted(Config::light(), json!({})).await;
    let [a, _, _] = rig.first_masters();
    let pod = rig.block_drain(a).await;
    rig.delete(Kind::MACHINE, a).await;
    wait_for_machine_api_event(&rig, "DrainRequeued").await;
    rig.edit(json!({"repair": {"stuckAfter": "2s"}})).await;

    let wait = wait_until_overdue(&rig, "Draining", &pod).await;
    assert_eq!(wait["command"], format!("kubectl -n openshift-machine-api describe Machine/{a}"));
    rig.edit(json!({"repair": {"stuckAfter": null}})).await;
    rig.delete(Kind::POD.within("default"), &pod).await;
    rig.wait_until_replaced(&[a], 3).await;
    rig.wait_for_condition("Degraded", "False AsExpected").await;
}

#[tokio::test]
async fn a_set_whose_machines_admission_refuses_is_degraded_with_the_refusal() {
    let rig = Rig::adopted(Config::light(), json!({})).await;
    let [a, _, _] = rig.first_masters();
    rig.refuse_new_machines(|_| Some("no such subnet".into())).await;
    rig.delete(Kind::MACHINE, a).await;
    wait_for_machine_api_event(&rig, "ReconcileError").await;
    rig.edit(json!({"repair": {"stuckAfter": "2s"}})).await;

    let wait = wait_until_overdue(&rig, "Provisioning", "no such subnet").await;
    assert_eq!(wait["subject"], format!("MachineSet/{}", rig.cluster().set_of(0).name()));
    assert!(rig.cluster().is_voter(a));
}

#[tokio::test]
async fn a_death_shows_in_the_metrics_while_status_cannot_be_written() {
    let rig = Rig::adopted(Config::light(), json!({"disableNodeAutoRepair": true})).await;
    let [a, _, _] = rig.first_masters();
    rig.proxy().refuse(403, |request| request.is_write() && request.subresource == "status");
    rig.kill(a).await;

    for (series, value) in [
        ("quorate_healthy_voters", 2.0),
        ("quorate_tolerable_failures", 0.0),
        (&format!(r#"quorate_master_down{{machine="{a}",reason="NodeNotReady"}}"#), 1.0),
        (&overdue_series("Person", "WriteFailed", "ControlPlane/cluster"), 1.0),
    ] {
        rig.eventually(series, async || rig.quorate.metric(series).await == Some(value)).await;
    }
    assert_eq!(rig.cluster().status()["readyReplicas"], 3, "status is meant to be stale");
}
