//! Where nothing else goes wrong, restarts are no fault, and quorate waits for their end.

use std::time::Duration;

use quorate_e2e::{Config, EtcdStep, Kind, Operand, Pace, Provisioning, Release, StandIn};
use serde_json::json;

use super::*;

/// Long enough for quorate to see every one, on a busy machine too.
fn slow_restarts() -> Pace {
    Pace { restart: Duration::from_millis(500), ..Pace::default() }
}

#[tokio::test]
async fn a_plain_revision_restarts_every_member_and_is_never_degraded() {
    let rig = Rig::adopted(Config::light().pace(slow_restarts()), json!({})).await;
    rig.request_revision(Operand::Etcd);
    let (mut was_seen, mut advises_deleting) = (false, false);
    rig.wait_for("the revision to end", |cluster| {
        was_seen |= cluster.status()["readyReplicas"] == 2;
        advises_deleting |= cluster.status().to_string().contains("delete");
        cluster.is_whole(3)
    })
    .await;
    let seen = rig.observations();
    assert!(was_seen && seen.restarted(Operand::Etcd) == rig.first_masters::<3>(), "{}", seen.timeline());
    assert_eq!((seen.degradations, advises_deleting, rig.churn()), (vec![], false, (0, vec![])));
}

#[tokio::test]
async fn a_resize_is_never_degraded_and_no_revision_rolls_once_it_is_up_to_date() {
    let spec = json!({"rollout": {"strategy": "RollingUpdate", "settleTime": "1s"}});
    let rig = Rig::adopted(on(Release::UpTo4_17), spec).await;
    rig.edit(json!({"template": {"instanceType": LARGE}})).await;
    rig.wait_for_new_master(1).await;
    let end = rig.wait_for("the resize", |cluster| cluster.reads("UpToDate") == "True UpToDate").await;
    let restarts = rig.observations().restarts.len();
    rig.wait_until_replaced(&rig.first_masters::<3>(), 3).await;

    let seen = rig.observations();
    seen.assert_safe();
    assert_eq!((seen.degradations, seen.restarts.len() - restarts), (vec![], 0));
    assert!(end.is_steady(3) && end.sizes() == [LARGE; 3], "{end}");
}

#[tokio::test]
async fn a_deleted_master_is_replaced_and_a_guard_that_notices_late_is_no_fault() {
    let lag = Duration::from_millis(150);
    let pace = Pace {
        installer_pod: Duration::from_millis(200),
        restart: Duration::from_millis(300),
        guard_fails_after: lag,
        guard_recovers_after: lag,
        ..Pace::default()
    };
    let rig = Rig::adopted(Config::light().pace(pace), json!({})).await;
    let [a, _, _] = rig.first_masters();
    rig.delete(Kind::MACHINE, a).await;
    rig.wait_until_replaced(&[a], 3).await;
    let seen = rig.observations();
    seen.assert_safe();
    assert_eq!((seen.degradations, seen.fewest_voters), (vec![], 3));
}

#[tokio::test]
async fn three_masters_deleted_at_once_are_replaced_where_no_revision_gates_removal() {
    let rig = Rig::adopted(on(Release::Only4_18), json!({})).await;
    let old = rig.first_masters::<3>();
    futures::future::join_all(old.map(|name| rig.delete(Kind::MACHINE, name))).await;
    rig.wait_until_replaced(&old, 3).await;
    rig.observations().assert_safe();
    assert_eq!(rig.churn().0, 3);
}

/// The operator is away, as when its pod ran on the dead master, and its last word is that every member is healthy.
async fn dead_with_the_operator(release: Release, kill: fn(&Rig, &str)) -> Rig {
    let rig = Rig::adopted(on(release), json!({"repair": {"unhealthyAfter": "1s"}})).await;
    let [a, _, _] = rig.first_masters();
    rig.switch(StandIn::EtcdOperator, false).await;
    kill(&rig, a);
    rig.wait_for("the request", |cluster| cluster.find(Kind::REPAIR_REQUEST, a).is_some()).await;
    rig
}

async fn assert_is_repaired_once_the_operator_is_back(rig: &Rig) {
    let [a, _, _] = rig.first_masters();
    rig.stays("no successor comes first", |_| rig.churn().0 == 0).await;
    rig.switch(StandIn::EtcdOperator, true).await;
    rig.wait_until_replaced(&[a], 3).await;
    rig.observations().assert_safe();
    assert_eq!(rig.churn(), (1, vec![a.to_owned()]));
}

#[tokio::test]
async fn a_master_that_is_powered_off_with_the_operators_pod_is_repaired_unaided() {
    let rig = dead_with_the_operator(Release::UpTo4_17, |rig, a| rig.power_off(a)).await;
    assert_is_repaired_once_the_operator_is_back(&rig).await;
}

#[tokio::test]
async fn a_master_that_is_terminated_with_the_operators_pod_is_repaired_unaided() {
    let rig = dead_with_the_operator(Release::Only4_18, |rig, a| rig.terminate_instance(a)).await;
    let [a, _, _] = rig.first_masters();
    rig.wait_for("A to be deleted", |cluster| is_deleted(cluster, a)).await;
    assert_is_repaired_once_the_operator_is_back(&rig).await;
}

#[tokio::test]
async fn a_size_whose_node_is_never_ready_is_rolled_back_unaided() {
    let spec = json!({"rollout": {"strategy": "RollingUpdate", "maxAttempts": 1}});
    let rig = Rig::adopted(on(Release::UpTo4_17), spec).await;
    rig.break_provisioning(Provisioning::NodeNotReady);
    rig.edit(json!({"template": {"instanceType": LARGE}})).await;
    let d = rig.wait_for_new_master(1).await;
    rig.wait_for("the installer to stall on D", |cluster| cluster.installing_on(Operand::Etcd) == Some(&d))
        .await;
    rig.edit(json!({"repair": {"startupTimeout": "1s"}})).await;
    rig.wait_for_condition("Progressing", "False RolledBack").await;
    assert_eq!(rig.wait_until_replaced(&[&d], 3).await.master_names(), rig.first_masters::<3>());
    rig.observations().assert_safe();
}

#[tokio::test]
async fn opting_out_while_a_successors_revision_rolls_leaves_three_masters() {
    let rig = Rig::adopted(Config::light(), json!({})).await;
    let [a, b, c] = rig.first_masters();
    rig.hold_etcd(EtcdStep::Promote);
    rig.ask_to_replace(a).await;
    let d = rig.wait_for_new_master(1).await;
    rig.wait_for("a restart beside the learner", |_| !rig.observations().restarted(Operand::Etcd).is_empty())
        .await;
    rig.delete(Kind::CONTROL_PLANE, "cluster").await;
    let is_out = |cluster: &Cluster| cluster.control_plane().is_null() && cluster.is_steady(3);
    assert_handed_back(&rig.wait_for("the opt-out", is_out).await, &[a, b, c]);
    rig.observations().assert_safe();
    assert_eq!(rig.churn(), (1, vec![d]));
}
