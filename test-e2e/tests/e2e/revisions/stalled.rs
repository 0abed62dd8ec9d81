//! OpenShift removes no member while a Node is behind, and a Node with a dead member never catches up.
//! quorate stops safely, names the member, and goes on once a person has removed it.

use quorate_e2e::{EtcdStep, Object, Operand, Provisioning, Release, Violation};
use serde_json::json;

use super::*;

async fn wait_until_asked_to_remove(rig: &Rig, machine: &str) {
    let command = format!("etcdctl member remove {:x}", rig.cluster().member_of(machine).unwrap().id);
    rig.edit(json!({"repair": {"stuckAfter": "2s"}})).await;
    let message = rig.wait_for_condition("Degraded", "True MemberRemovalNeeded").await;
    assert!(message.contains(machine), "{message}");
    // A learner's ID is in no object.
    assert!(message.contains(&command) || !rig.cluster().is_voter(machine), "{message}");
    rig.observations().assert_safe();
}

#[tokio::test]
async fn a_master_that_dies_during_a_revision_is_named_for_member_remove() {
    let rig = Rig::adopted(on(Release::UpTo4_17), json!({"repair": {"unhealthyAfter": "1s"}})).await;
    let [a, _, _] = rig.first_masters();
    rig.hold_etcd_for(EtcdStep::Revision, a);
    rig.request_revision(Operand::Etcd);
    rig.wait_for("the installer to reach A", |cluster| cluster.installing_on(Operand::Etcd) == Some(a)).await;
    rig.kill(a).await;
    wait_until_asked_to_remove(&rig, a).await;

    rig.remove_member(a).await;
    rig.wait_until_replaced(&[a], 3).await;
    rig.observations().assert_safe();
}

#[tokio::test]
async fn a_master_that_dies_during_anothers_replacement_is_named_for_member_remove() {
    let rig = Rig::adopted(on(Release::From4_19), json!({"repair": {"unhealthyAfter": "1s"}})).await;
    let [a, b, _] = rig.first_masters();
    rig.hold_etcd(EtcdStep::Join);
    rig.ask_to_replace(a).await;
    let d = rig.wait_for_new_master(1).await;
    rig.wait_for("D's etcd to wait for its turn", |cluster| cluster.guard_of(&d).is_some()).await;
    rig.kill(b).await;
    rig.allow_etcd(EtcdStep::Join);
    wait_until_asked_to_remove(&rig, b).await;

    rig.remove_member(b).await;
    rig.wait_until_replaced(&[a, b], 3).await;
    rig.observations().assert_safe();
}

#[tokio::test]
async fn a_successor_whose_etcd_never_starts_is_named_and_no_good_machine_times_out_behind_it() {
    let rig = Rig::adopted(on(Release::From4_19), json!({})).await;
    let [a, _, _] = rig.first_masters();
    rig.break_provisioning(Provisioning::EtcdNeverStarts);
    rig.ask_to_replace(a).await;
    let d = rig.wait_for_new_master(1).await;
    rig.wait_for("a learner", |cluster| cluster.member_of(&d).is_some()).await;
    rig.fix_provisioning();
    rig.edit(json!({"repair": {"startupTimeout": "3s", "stuckAfter": "2s"}})).await;
    let e = rig.wait_for_new_master(2).await;
    wait_until_asked_to_remove(&rig, &d).await;
    rig.stays_past("E is kept", A_WHILE * 4, |cluster| !is_deleted(cluster, &e)).await;

    rig.edit(json!({"repair": {"startupTimeout": null, "stuckAfter": null}})).await;
    rig.remove_member(&d).await;
    let cluster = rig.wait_until_replaced(&[a, &d], 3).await;
    rig.observations().assert_safe();
    assert!(cluster.is_voter(&e) && cluster.status()["history"][0]["attempts"] == 2, "{cluster}");
}

async fn resizing_once(release: Release) -> Rig {
    let spec = json!({
        "rollout": {"strategy": "RollingUpdate", "maxAttempts": 1},
        "repair": {"unhealthyAfter": "1s"},
    });
    Rig::adopted(on(release), spec).await
}

async fn assert_rolled_back(rig: &Rig, successor: &str) {
    rig.wait_for_condition("Progressing", "False RolledBack").await;
    assert_eq!(rig.wait_until_replaced(&[successor], 3).await.master_names(), rig.first_masters::<3>());
}

#[tokio::test]
async fn a_successor_that_votes_and_dies_while_it_is_behind_is_undone_and_named_for_member_remove() {
    let rig = resizing_once(Release::UpTo4_17).await;
    rig.hold_etcd(EtcdStep::CatchUp);
    rig.edit(json!({"template": {"instanceType": LARGE}})).await;
    let d = rig.wait_for_new_master(1).await;
    rig.wait_for("a learner", |cluster| cluster.member_of(&d).is_some()).await;
    rig.hold_etcd_for(EtcdStep::Revision, &d);
    rig.allow_etcd(EtcdStep::CatchUp);
    rig.wait_for("quorate to see D vote", |cluster| cluster.status_of(&d)["voter"] == true).await;
    rig.kill(&d).await;
    wait_until_asked_to_remove(&rig, &d).await;

    rig.remove_member(&d).await;
    assert_rolled_back(&rig, &d).await;
    rig.observations().assert_safe();
}

/// Nothing that quorate may do stops that restart. The sandbox's own tests have it with no quorate.
#[tokio::test]
async fn when_a_successor_votes_and_is_terminated_it_is_named_but_openshifts_next_restart_costs_quorum() {
    let rig = resizing_once(Release::From4_19).await;
    let [a, _, _] = rig.first_masters();
    rig.hold_etcd_for(EtcdStep::Revision, a);
    rig.edit(json!({"template": {"instanceType": LARGE}})).await;
    let d = rig.wait_for_new_master(1).await;
    rig.wait_for("D to vote, and the installer to reach A", |cluster| {
        cluster.status_of(&d)["voter"] == true && cluster.installing_on(Operand::Etcd) == Some(a)
    })
    .await;
    rig.terminate_instance(&d);
    rig.wait_for("D's Node to be deleted", |cluster| cluster.node_of(&d).is_none_or(Object::is_deleting))
        .await;
    wait_until_asked_to_remove(&rig, &d).await;

    rig.allow_etcd(EtcdStep::Revision);
    rig.wait_for("A to restart", |_| rig.observations().restarted(Operand::Etcd).contains(&a)).await;
    rig.remove_member(&d).await;
    assert_rolled_back(&rig, &d).await;
    let mut violations = rig.observations().violations;
    violations.dedup();
    assert_eq!(violations, [Violation::QuorumLost { live: 2, voters: 4 }]);
    assert!(!rig.cluster().machine(a).unwrap().is_deleting());
}
