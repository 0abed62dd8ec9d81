//! With two voters any restart costs quorum, and only a Node that the installer is stuck on prevents one.

use std::time::Duration;

use quorate_e2e::{EtcdStep, Object, Operand, Provisioning, Release, Step::*};
use serde_json::json;

use super::*;

async fn repairing(release: Release) -> Rig {
    Rig::adopted(on(release), json!({"repair": {"unhealthyAfter": "1s"}})).await
}

/// Has the present successor time out, and gives the next one time enough.
async fn time_out(rig: &Rig, successor: &str) {
    rig.edit(json!({"repair": {"startupTimeout": "3s"}})).await;
    rig.wait_for(&format!("{successor} to be discarded"), |cluster| is_deleted(cluster, successor)).await;
    rig.edit(json!({"repair": {"startupTimeout": null}})).await;
}

#[track_caller]
fn assert_no_survivor_restarted_among_two(rig: &Rig) {
    let seen = rig.observations();
    seen.assert_safe();
    let mut of_etcd = seen.restarts.iter().filter(|restart| restart.operand == Operand::Etcd);
    let is_original = |machine: &str| rig.first_masters::<3>().contains(&machine);
    assert!(!of_etcd.any(|it| it.voters == 2 && is_original(&it.machine)), "{}", seen.timeline());
    assert_eq!(seen.fewest_voters, 2);
}

#[tokio::test]
async fn no_survivor_restarts_when_the_first_successors_node_is_never_ready() {
    let rig = repairing(Release::From4_19).await;
    let [a, _, _] = rig.first_masters();
    rig.break_provisioning(Provisioning::NodeNotReady);
    rig.kill_until_closed(a).await;
    let d = rig.wait_for_new_master(1).await;
    rig.wait_for("A to go, and the installer to stall on D", |cluster| {
        cluster.machine(a).is_none() && cluster.installing_on(Operand::Etcd) == Some(&d)
    })
    .await;
    rig.fix_provisioning();
    time_out(&rig, &d).await;

    rig.wait_until_replaced(&[a, &d], 3).await;
    assert_no_survivor_restarted_among_two(&rig);
    assert_eq!(rig.churn().0, 2);
}

#[tokio::test]
async fn a_successor_with_no_node_is_retried_while_4_17_still_lists_the_removed_voter() {
    let rig = repairing(Release::UpTo4_17).await;
    let [a, _, _] = rig.first_masters();
    rig.break_provisioning(Provisioning::NoNode);
    rig.kill_until_closed(a).await;
    rig.backdate_outage(a, Duration::from_secs(600)).await;
    let d = rig.wait_for_new_master(1).await;
    let is_alone = |cluster: &Cluster| cluster.machine(a).is_none() && cluster.instance(&d).is_some();
    let cluster = rig.wait_for("A to go, and an instance for D", is_alone).await;
    let listed = cluster.find(Kind::CONFIG_MAP, "etcd-endpoints").unwrap()["data"].as_object().unwrap();
    assert_eq!((listed.len(), cluster.voters().len()), (3, 2));
    rig.fix_provisioning();
    time_out(&rig, &d).await;

    rig.wait_until_replaced(&[a, &d], 3).await;
    assert_no_survivor_restarted_among_two(&rig);
}

#[tokio::test]
async fn a_slow_learner_is_not_discarded_and_no_survivor_restarts_when_it_catches_up() {
    let rig = repairing(Release::From4_19).await;
    let [a, _, _] = rig.first_masters();
    rig.hold_etcd(EtcdStep::CatchUp);
    rig.kill_until_closed(a).await;
    let d = rig.wait_for_new_master(1).await;
    rig.wait_for("a learner", |cluster| cluster.machine(a).is_none() && cluster.member_of(&d).is_some())
        .await;
    rig.edit(json!({"repair": {"startupTimeout": "2s"}})).await;
    rig.wait_for("a verdict on D", |cluster| {
        cluster.reads("Degraded") == "True LearnerStuck" || is_deleted(cluster, &d)
    })
    .await;

    rig.allow_etcd(EtcdStep::CatchUp);
    rig.wait_until_replaced(&[a], 3).await;
    assert_no_survivor_restarted_among_two(&rig);
    assert_eq!(rig.churn(), (1, vec![a.to_owned()]));
}

#[tokio::test]
async fn on_4_18_a_master_that_dies_during_a_revision_is_kept_until_its_successor_has_a_node() {
    let rig = repairing(Release::Only4_18).await;
    let [a, _, _] = rig.first_masters();
    rig.hold_etcd_for(EtcdStep::Revision, a);
    rig.request_revision(Operand::Etcd);
    rig.wait_for("the installer to reach A", |cluster| cluster.installing_on(Operand::Etcd) == Some(a)).await;
    rig.break_provisioning(Provisioning::Held);
    rig.kill(a).await;
    rig.wait_for("a verdict on A", |cluster| {
        cluster.machine(a).is_none() || cluster.status_of(a)["waitingFor"]["reason"] == "KeptForInstaller"
    })
    .await;

    rig.fix_provisioning();
    let d = rig.wait_for_new_master(1).await;
    rig.wait_until_replaced(&[a], 3).await;
    assert_no_survivor_restarted_among_two(&rig);
    rig.observations().assert_order(&[(MemberRemoved, a), (Launched, &d), (Terminated, a)]);
}

#[tokio::test]
async fn a_master_whose_etcd_dies_on_a_ready_node_is_repaired_and_no_survivor_restarts() {
    let rig = repairing(Release::From4_19).await;
    let [a, _, _] = rig.first_masters();
    rig.set_etcd_running(a, false);
    let cluster =
        rig.wait_for("A's guard to fail", |cluster| !cluster.guard_of(a).unwrap().is("Ready")).await;
    assert!(cluster.node_of(a).unwrap().is("Ready"));
    rig.wait_for_condition("Degraded", "True MasterUnhealthy").await;
    rig.delete(Kind::MACHINE, a).await;
    rig.wait_until_replaced(&[a], 3).await;
    assert_no_survivor_restarted_among_two(&rig);
}
