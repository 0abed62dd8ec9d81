//! The etcd operator removes no member while a Node is behind. Each of these needs a person without `manageMembers`.

use quorate_e2e::{EtcdStep, Operand, Provisioning, Violation};

use super::*;

fn impatient() -> Value {
    json!({
        "rollout": {"strategy": "RollingUpdate", "maxAttempts": 1},
        "repair": {"unhealthyAfter": "2s", "stuckAfter": "3s"},
    })
}

/// Waits for the end, and asserts that quorate removed this master's member and no other.
async fn assert_ends_whole(rig: &Rig, removed: &str, also_gone: &[&str]) -> Cluster {
    let cluster = rig.wait_until_replaced(&[&[removed], also_gone].concat(), 3).await;
    let removals = steps_taken(rig, "MemberRemoved");
    assert!(
        !removals.is_empty() && removals.iter().all(|it| it.contains(&format!("of {removed},"))),
        "{removals:?}"
    );
    rig.wait_for("the claim to end", |cluster| cluster.status()["etcd"]["removing"].is_null()).await;
    cluster
}

#[tokio::test]
async fn a_master_that_dies_during_a_revision_is_replaced_though_quorate_dies_with_the_claim_stored() {
    let rig = managing(on(Release::UpTo4_17), impatient()).await;
    let [a, _, _] = rig.first_masters();
    rig.hold_etcd_for(EtcdStep::Revision, a);
    rig.request_revision(Operand::Etcd);
    rig.wait_for("the installer to reach A", |cluster| cluster.installing_on(Operand::Etcd) == Some(a)).await;
    let member = format!("{:x}", rig.cluster().member_of(a).unwrap().id);
    let mut claim = rig.proxy().hold_next(|request| request.body["status"]["etcd"]["removing"].is_string());
    rig.kill(a).await;

    claim.arrived().await;
    assert!(rig.cluster().is_voter(a), "the member went before its removal was claimed");
    rig.quorate.signal(quorate_e2e::Signal::STOP);
    claim.release().await;
    rig.wait_for("the claim", |cluster| cluster.status()["etcd"]["removing"] == member).await;
    rig.quorate.restart();
    assert_ends_whole(&rig, a, &[]).await;
    rig.observations().assert_safe();
}

#[tokio::test]
async fn a_master_that_dies_during_anothers_replacement_is_replaced_too() {
    let rig = managing(on(Release::From4_19), impatient()).await;
    let [a, b, _] = rig.first_masters();
    rig.hold_etcd(EtcdStep::Join);
    rig.ask_to_replace(a).await;
    let d = rig.wait_for_new_master(1).await;
    rig.wait_for("D's etcd to wait for its turn", |cluster| cluster.guard_of(&d).is_some()).await;
    rig.kill(b).await;
    rig.allow_etcd(EtcdStep::Join);

    assert_ends_whole(&rig, b, &[a]).await;
    rig.observations().assert_safe();
}

/// Has the next successor's learner never start, and times it out.
async fn give_up_on_a_learner(rig: &Rig) -> String {
    let d = rig.wait_for_new_master(1).await;
    let is_nameless = |member: &Value| member["learner"] == true && member["name"].is_null();
    rig.wait_for("a learner", |cluster| cluster.status()["etcd"]["members"].items().iter().any(is_nameless))
        .await;
    rig.fix_provisioning();
    rig.stays_past("a member with no name yet stays", A_WHILE * 4, |cluster| cluster.member_of(&d).is_some())
        .await;
    rig.edit(json!({"repair": {"startupTimeout": "3s"}})).await;
    rig.wait_for("D to be discarded", |cluster| cluster.machine(&d).is_none_or(Object::is_deleting)).await;
    rig.edit(json!({"repair": {"startupTimeout": null}})).await;
    d
}

#[tokio::test]
async fn a_successor_whose_etcd_never_starts_makes_way_for_the_next() {
    let rig = managing(on(Release::From4_19), json!({"repair": {"stuckAfter": "3s"}})).await;
    let [a, _, _] = rig.first_masters();
    rig.break_provisioning(Provisioning::EtcdNeverStarts);
    rig.ask_to_replace(a).await;
    let d = give_up_on_a_learner(&rig).await;

    let cluster = assert_ends_whole(&rig, &d, &[a]).await;
    assert_eq!(cluster.status()["history"][0]["attempts"], 2);
    rig.observations().assert_safe();
}

#[tokio::test]
async fn with_two_voters_a_learner_that_never_starts_is_removed_without_waiting_for_stuck_after() {
    let rig = managing(on(Release::From4_19), json!({"repair": {"unhealthyAfter": "2s"}})).await;
    let [a, _, _] = rig.first_masters();
    rig.break_provisioning(Provisioning::EtcdNeverStarts);
    rig.kill_until_closed(a).await;
    let d = give_up_on_a_learner(&rig).await;

    assert_ends_whole(&rig, &d, &[a]).await;
    rig.observations().assert_safe();
}

async fn assert_rolled_back(rig: &Rig, successor: &str) {
    let cluster = assert_ends_whole(rig, successor, &[]).await;
    assert_eq!(cluster.master_names(), rig.first_masters::<3>());
    rig.wait_for_condition("Progressing", "False RolledBack").await;
}

#[tokio::test]
async fn a_successor_that_votes_and_is_terminated_is_removed() {
    let rig = managing(on(Release::From4_19), impatient()).await;
    let [a, _, _] = rig.first_masters();
    rig.hold_etcd_for(EtcdStep::Revision, a);
    rig.edit(json!({"template": {"instanceType": LARGE}})).await;
    let d = rig.wait_for_new_master(1).await;
    rig.wait_for("D to vote, and the installer to reach A", |cluster| {
        cluster.status_of(&d)["voter"] == true && cluster.installing_on(Operand::Etcd) == Some(a)
    })
    .await;
    rig.terminate_instance(&d);
    rig.wait_for("quorate to remove D", |cluster| cluster.member_of(&d).is_none()).await;
    rig.allow_etcd(EtcdStep::Revision);

    assert_rolled_back(&rig, &d).await;
    assert_eq!(rig.observations().violations, [] as [Violation; 0]);
}

#[tokio::test]
#[ignore = "the test with a terminated successor takes the same steps"]
async fn soak_a_successor_that_votes_and_dies_is_removed() {
    let rig = managing(on(Release::UpTo4_17), impatient()).await;
    rig.hold_etcd(EtcdStep::CatchUp);
    rig.edit(json!({"template": {"instanceType": LARGE}})).await;
    let d = rig.wait_for_new_master(1).await;
    rig.wait_for("a learner", |cluster| cluster.member_of(&d).is_some()).await;
    rig.hold_etcd_for(EtcdStep::Revision, &d);
    rig.allow_etcd(EtcdStep::CatchUp);
    rig.wait_for("quorate to see D vote", |cluster| cluster.status_of(&d)["voter"] == true).await;
    rig.kill(&d).await;

    assert_rolled_back(&rig, &d).await;
    rig.observations().assert_safe();
}

#[tokio::test]
async fn a_leader_behind_a_hung_kubelet_goes_once_its_successor_votes() {
    let rig = managing(on(Release::From4_19), impatient()).await;
    let [a, _, _] = rig.first_masters();
    rig.make_etcd_leader(a).await;
    rig.edit(json!({"repair": {"upgradeTimeout": "1s"}})).await;
    rig.set_node_ready(a, false);

    assert_ends_whole(&rig, a, &[]).await;
    assert!(!steps_taken(&rig, "LeadershipMoved").is_empty());
    assert_eq!(rig.observations().fewest_voters, 3);
    rig.observations().assert_safe();
}
