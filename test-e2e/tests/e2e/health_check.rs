use quorate_e2e::{Config, Kind, Object};
use serde_json::json;

use crate::{support::rig::*, support::workers_check::add_workers_check};

#[tokio::test]
async fn the_health_check_follows_the_spec_and_its_drift_is_put_back() {
    let rig = Rig::adopted(Config::light(), json!({})).await;
    let timeouts = |check: &serde_json::Value| {
        let conditions = check["spec"]["unhealthyConditions"].items().iter();
        conditions
            .map(|it| format!("{} {} {}", it["type"].text(), it["status"].text(), it["timeout"].text()))
            .collect::<Vec<_>>()
    };
    assert_eq!(timeouts(rig.cluster().health_check()), ["Ready False 5m", "Ready Unknown 5m"]);

    rig.patch(Kind::HEALTH_CHECK, "control-plane", json!({"spec": {"maxUnhealthy": "100%"}})).await;
    rig.wait_for("maxUnhealthy 1", |cluster| cluster.health_check()["spec"]["maxUnhealthy"] == 1).await;
    rig.edit(json!({"repair": {"unhealthyAfter": "90s"}})).await;
    rig.wait_for("the new time-out", |cluster| timeouts(cluster.health_check())[1] == "Ready Unknown 1m30s")
        .await;

    let first = rig.cluster().health_check().uid().to_owned();
    rig.delete(Kind::HEALTH_CHECK, "control-plane").await;
    rig.wait_for("a new check", |cluster| !["", &first].contains(&cluster.health_check().uid())).await;

    rig.edit(json!({"disableNodeAutoRepair": true})).await;
    rig.wait_for("no check", |cluster| cluster.health_check().is_null()).await;
    rig.wait_for_condition("RepairAllowed", "False Disabled").await;
}

#[tokio::test]
async fn a_dead_master_is_left_alone_while_paused_and_repaired_once_resumed() {
    let rig =
        Rig::adopted(Config::light(), json!({"paused": true, "repair": {"unhealthyAfter": "1s"}})).await;
    let [a, _, _] = rig.first_masters();
    assert_eq!(rig.cluster().status()["phase"], "Paused");
    rig.kill(a).await;
    assert!(rig.wait_for_condition("Degraded", "True MasterUnhealthy").await.contains("spec.paused"));
    rig.wait_for("the check to ask", |cluster| cluster.find(Kind::REPAIR_REQUEST, a).is_some()).await;
    rig.stays_past("nothing is deleted", A_WHILE * 3, |_| rig.churn() == (0, vec![])).await;

    rig.edit(json!({"paused": false})).await;
    let cluster = rig.wait_until_replaced(&[a], 3).await;
    assert_eq!(cluster.status()["history"][0]["cause"], "Unhealthy");
    rig.wait_for_condition("RepairAllowed", "True Armed").await;
    rig.observations().assert_safe();
}

#[tokio::test]
async fn beside_the_workers_node_health_check_there_is_none_and_a_dead_master_is_still_replaced() {
    let rig = Rig::adopted(Config::light(), json!({"repair": {"unhealthyAfter": "1s"}})).await;
    add_workers_check(&rig).await;
    let [a, _, _] = rig.first_masters();
    rig.kill(a).await;
    let cluster = rig.wait_until_replaced(&[a], 3).await;
    assert!(cluster.health_check().is_null());
}
