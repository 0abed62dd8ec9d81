//! What OpenShift does after a death, in the orders that cost quorum or a person's time unless quorate prevents them.

use std::time::Duration;

use quorate_e2e::{EtcdStep, Object, Operand, Pace, Provisioning, Step::*};
use serde_json::json;

use super::*;

#[track_caller]
fn assert_repaired_unaided(rig: &Rig, dead: &str) {
    let seen = rig.observations();
    seen.assert_safe();
    assert!(
        seen.machines(Deleted).contains(&dead) && seen.machines(Promoted).len() == 1,
        "{}",
        seen.timeline()
    );
    assert!(seen.degradations.is_empty(), "{:?}", seen.degradations);
}

#[tokio::test]
async fn a_terminated_masters_node_stays_so_that_no_revision_starts_and_the_repair_ends_unaided() {
    // The operator still counts A as healthy when the cloud deletes its Node, and no longer when it removes A.
    let health_cache = Duration::from_secs(3);
    let pace = Pace { health_cache, dead_member_removal: health_cache, ..Pace::default() };
    let rig = Rig::adopted(Config::light().pace(pace), json!({})).await;
    let [a, _, _] = rig.first_masters();
    rig.hold_etcd(EtcdStep::Remove);
    rig.break_provisioning(Provisioning::Held);
    rig.terminate_instance(a);
    rig.wait_for("the cloud to delete A's Node", |now| now.node_of(a).is_none_or(Object::is_deleting)).await;
    rig.stays("A's Node stays, and no revision starts", |cluster| {
        cluster.node_of(a).is_some() && !cluster.is_behind(Operand::Etcd)
    })
    .await;

    rig.wait_for("the slot to have no successor", |cluster| {
        cluster.is_closed(0) && cluster.masters().iter().filter(|machine| !machine.is_deleting()).count() == 2
    })
    .await;
    rig.fix_provisioning();
    rig.allow_etcd(EtcdStep::Remove);
    rig.wait_until_replaced(&[a], 3).await;
    assert_repaired_unaided(&rig, a);
}

#[tokio::test]
async fn a_successor_that_boots_faster_than_the_dead_member_is_removed_is_made_afterwards() {
    let pace = Pace { boot: Duration::ZERO, dead_member_removal: Duration::from_secs(3), ..Pace::default() };
    let rig = Rig::adopted(Config::light().pace(pace), json!({})).await;
    let [a, _, _] = rig.first_masters();
    rig.kill_until_closed(a).await;
    rig.edit(json!({"repair": {"unhealthyAfter": "1s"}})).await;

    rig.wait_until_replaced(&[a], 3).await;
    assert_repaired_unaided(&rig, a);
    let d = rig.wait_for_new_master(1).await;
    rig.observations().assert_order(&[(Deleted, a), (MemberRemoved, a), (Created, &d), (Promoted, &d)]);
}
