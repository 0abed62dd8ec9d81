//! A real HAProxy, in front of a light sandbox's masters.

use std::time::Instant;

use quorate_e2e::{Config, Kind, Object, Operand, Provisioning, Step};
use serde_json::json;

use crate::{support::haproxy::wait_for_pool, support::rig::*};

#[tokio::test]
async fn targets_follow_a_replacement_and_a_reload_and_a_foreign_one_stays() {
    let rig = Rig::balanced(Config::light(), json!({})).await;
    let [a, b, _] = rig.first_masters();
    rig.haproxy().add_foreign_server("foreign").await;
    rig.delete(Kind::MACHINE, a).await;
    let cluster = rig.wait_until_replaced(&[a], 3).await;
    wait_for_pool(&rig, &cluster.master_names()).await;
    assert!(rig.haproxy().servers().await.iter().any(|server| server.name == "foreign"));
    assert_eq!(cluster.status_of(b)["loadBalancers"][0]["state"], "Healthy");
    rig.wait_for_event("Departed").await;
    let cluster = rig.cluster();
    let position = |reason| cluster.events().iter().position(|event| event["reason"] == reason).unwrap();
    assert!(
        position("TargetAdded") < position("TargetRemoved")
            && position("TargetRemoved") < position("Departed")
    );

    // The configuration file still names A, and does not name its successor.
    rig.quorate.kill();
    rig.haproxy().reload().await;
    rig.quorate.restart();
    wait_for_pool(&rig, &cluster.master_names()).await;
}

#[tokio::test]
async fn a_balancer_that_cannot_be_reached_is_reported_and_delays_a_deletion_by_the_drain_timeout() {
    let rig = Rig::balanced(Config::light(), json!({"loadBalancers": {"drainTimeout": "3s"}})).await;
    let [a, _, _] = rig.first_masters();
    rig.haproxy().stop();
    let message = rig.wait_for_condition("LoadBalancersSynced", "False LoadBalancerUnreachable").await;
    assert!(message.contains("runtimeAPI.address"), "{message}");
    let deleted = Instant::now();
    rig.delete(Kind::MACHINE, a).await;
    rig.wait_until_held(a, "LoadBalancerDraining").await;
    let cluster = rig.wait_until_replaced(&[a], 3).await;
    let seen = rig.observations();
    assert!((seen.events[seen.position(Step::Terminated, a).unwrap()].at - deleted).as_secs() >= 3);

    rig.haproxy().reload().await;
    wait_for_pool(&rig, &cluster.master_names()).await;
}

#[tokio::test]
async fn a_wrong_back_end_is_named_and_unmanaged_changes_nothing() {
    let rig = Rig::balanced(Config::light(), json!({})).await;
    let mut wrong = rig.haproxy().spec();
    wrong["backend"] = json!("typo");
    rig.edit(json!({"loadBalancers": {"haproxy": [wrong]}})).await;
    rig.wait_for("the cause", |cluster| {
        cluster.control_plane().condition("LoadBalancersSynced")["message"]
            .text()
            .contains("check the back end's name")
    })
    .await;

    rig.edit(json!({"loadBalancers": {"management": "Unmanaged", "haproxy": [rig.haproxy().spec()]}})).await;
    rig.wait_for_condition("LoadBalancersSynced", "Unknown Unmanaged").await;
    let [a, _, _] = rig.first_masters();
    rig.delete(Kind::MACHINE, a).await;
    rig.wait_until_replaced(&[a], 3).await;
    let names: Vec<_> = rig.haproxy().servers().await.into_iter().map(|server| server.name).collect();
    assert_eq!(names, ["master0", "master1", "master2"]);
}

#[tokio::test]
async fn of_five_a_deleted_master_does_not_wait_in_the_balancer_for_a_successor_that_its_node_keeps_out() {
    let rig =
        Rig::balanced(Config::light().masters(5), json!({"loadBalancers": {"drainTimeout": "1h"}})).await;
    let [a, ..] = rig.first_masters::<5>();
    // A cluster that was installed with three. Its etcd operator removes A at once, and the installer stalls on A's Node.
    rig.patch(Kind::ETCD, "cluster", json!({"spec": {"observedConfig": {"controlPlane": {"replicas": 3}}}}))
        .await;
    let revision = rig.cluster().latest_revision(Operand::Etcd);
    rig.break_provisioning(Provisioning::Held);
    rig.delete(Kind::MACHINE, a).await;
    rig.wait_for("A's removal to start a revision", |now| now.latest_revision(Operand::Etcd) > revision)
        .await;
    rig.fix_provisioning();

    let cluster = rig.wait_until_replaced(&[a], 5).await;
    wait_for_pool(&rig, &cluster.master_names()).await;
    rig.observations().assert_safe();
    assert_eq!(rig.observations().degradations, [""; 0]);
}
