use quorate_e2e::{EtcdStep, Writer};

use super::*;

/// Brings a replacement to the moment before its old master is deleted. Restarts move etcd's leadership too, so the
/// next revision is held.
async fn put_on_trial(rig: &Rig, old: &str) {
    rig.edit(json!({"rollout": {"settleTime": "1h"}})).await;
    rig.ask_to_replace(old).await;
    rig.wait_until_held(old, "Settling").await;
    // quorate does not wait for the old master's own restart, but etcd's operator does.
    rig.wait_for("the revisions to end", |cluster| cluster.revisions_are_done()).await;
    rig.hold_etcd(EtcdStep::Revision);
}

/// Outlasts an election.
async fn write_through_the_removal(rig: &Rig, old: &str, writer: &Writer<'_>) {
    rig.wait_for("the member to go", |cluster| cluster.member_of(old).is_none()).await;
    let before = writer.acknowledged_writes();
    rig.eventually("twenty more writes", async || writer.acknowledged_writes() >= before + 20).await;
}

#[tokio::test]
async fn removing_the_old_leader_of_a_planned_replacement_causes_no_election_and_fails_no_write() {
    let rig = managing(on(Release::From4_19), json!({})).await;
    let [a, b, _] = rig.first_masters();
    put_on_trial(&rig, a).await;
    // A request that A's own member has in hand dies with it, whoever leads. So the client's must go to B's.
    rig.restart_api_server(b).await;
    rig.make_etcd_leader(a).await;
    rig.hold_etcd(EtcdStep::Remove);
    rig.edit(json!({"rollout": {"settleTime": SETTLE_TIME}})).await;
    rig.wait_for("A to be deleted", |cluster| cluster.machine(a).unwrap().is_deleting()).await;
    let before = rig.raft_position(b).await.unwrap();
    assert!(before.leader.as_ref().is_some_and(|leader| leader != a), "{before:?}");

    let writer = rig.start_writer_on(b);
    rig.eventually("a write", async || writer.acknowledged_writes() > 0).await;
    rig.allow_etcd(EtcdStep::Remove);
    write_through_the_removal(&rig, a, &writer).await;
    let report = writer.finish().await;
    assert!(report.failures.is_empty() && report.lost.is_empty(), "{report}");
    assert_eq!(rig.raft_position(b).await.unwrap().term, before.term);
}
