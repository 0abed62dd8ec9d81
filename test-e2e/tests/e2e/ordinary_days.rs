//! Routine work beside a real API server and a health check that asks. The planner's tests have the rules.

use std::time::Duration;

use quorate_e2e::{Cluster, Config, Kind, Object};
use serde_json::{Value, json};

use crate::support::rig::*;

/// Longer than `unhealthyAfter` here, and than a guard takes to follow its Node.
const TOO_LONG: Duration = Duration::from_secs(2);

fn is_asked_for(cluster: &Cluster, machine: &str) -> bool {
    cluster.find(Kind::REPAIR_REQUEST, machine).is_some()
}

/// The series that an alert can fire on, but for a repair that an upgrade holds.
fn alarming_series(metrics: &str) -> Vec<&str> {
    let is_alarming = |line: &&str| {
        let is_stopped =
            line.contains("RepairAllowed") && !line.contains("Upgrading") && !line.contains("Armed");
        is_stopped
            || line.contains(r#"overdue="true""#)
            || ["quorate_master_", "quorate_deletions_held"].iter().any(|name| line.starts_with(name))
    };
    metrics.lines().filter(is_alarming).collect()
}

#[tokio::test]
async fn a_whole_upgrade_raises_no_alert_is_never_degraded_and_offers_no_command() {
    let repair = json!({"unhealthyAfter": "30s", "memberUnhealthyAfter": "1s"});
    let rig = Rig::adopted(Config::light(), json!({"repair": repair})).await;
    rig.wait_for_condition("RepairAllowed", "True Armed").await;
    let mut verdicts = Vec::new();
    let status = rig.follow(|cluster| {
        let is_offered = |wait: &&Value| {
            wait["command"].is_string() && (wait["overdue"] == true || wait["deadline"].is_null())
        };
        assert_eq!(cluster.status()["waits"].items().iter().find(is_offered), None);
        verdicts.push(cluster.reads("Available"));
        None::<()>
    });
    let metrics = rig.eventually("an alarm, which must not come", async || {
        let metrics = rig.quorate.metrics().await;
        assert_eq!(alarming_series(&metrics), [""; 0]);
        false
    });
    let upgrade = async {
        rig.upgrade(TOO_LONG).await;
        rig.wait_for_condition("RepairAllowed", "True Armed").await;
    };
    tokio::select! { () = upgrade => {}, () = status => {}, () = metrics => {} }
    verdicts.sort();
    verdicts.dedup();
    assert_eq!(verdicts, ["True Quorum", "Unknown EvidenceDisagrees"]);
    assert_eq!((rig.observations().degradations, rig.churn()), (vec![], (0, vec![])));
}

#[tokio::test]
async fn the_check_asks_in_vain_for_a_master_that_is_cordoned_under_maintenance_or_registering_again() {
    let rig = Rig::adopted(Config::light(), json!({"repair": {"unhealthyAfter": "1s"}})).await;
    let [a, b, c] = rig.first_masters();
    let asks_in_vain = async |machine: &str| {
        rig.wait_for("the request", |cluster| is_asked_for(cluster, machine)).await;
        rig.stays_past("nothing is deleted", TOO_LONG, |_| rig.churn() == (0, vec![])).await;
    };
    let is_over = async |machine: &str| {
        rig.wait_for("the request to go", |it| it.is_whole(3) && !is_asked_for(it, machine)).await;
    };

    rig.drain(a).await;
    rig.wait_until_held(a, "NodeCordoned").await;
    rig.power_off(a);
    asks_in_vain(a).await;
    rig.power_on(a);
    rig.uncordon(a).await;
    is_over(a).await;

    rig.set_maintenance(b, true).await;
    rig.power_off(b);
    asks_in_vain(b).await;
    rig.power_on(b);
    is_over(b).await;

    rig.delete_node(c).await;
    asks_in_vain(c).await;
    rig.register_node(c);
    is_over(c).await;
    rig.observations().assert_safe();
}
