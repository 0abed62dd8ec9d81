//! The control plane follows the cluster: its size the workers, its masters the zones. The two scenarios
//! run here on five masters, and in `stacked` on three.

use std::time::Duration;

use quorate_e2e::{Config, Step};
use serde_json::json;

use crate::{
    support::following::{
        ZONES, a_zone_dies, autoscaling, domains, while_a_client_writes, workers_grow_past_a_tier, zones,
    },
    support::rig::*,
};

#[tokio::test]
async fn five_masters_follow_workers_that_grow_past_a_tier() {
    let rig =
        Rig::balanced(Config::light().masters(5).deadline(Duration::from_secs(300)), autoscaling()).await;
    while_a_client_writes(&rig, workers_grow_past_a_tier(&rig, 5)).await;
}

#[tokio::test]
async fn of_five_masters_the_one_whose_zone_died_comes_back_in_another() {
    let rig = Rig::balanced(Config::light().masters(5), domains(ZONES)).await;
    while_a_client_writes(&rig, a_zone_dies(&rig, 5)).await;
}

#[tokio::test]
async fn when_a_zone_takes_two_of_five_masters_status_names_the_member_that_etcds_operator_leaves() {
    let rig = Rig::adopted(Config::light().masters(5), domains(ZONES)).await;
    let [a, _, _, d, _] = rig.first_masters();
    tokio::join!(rig.kill(a), rig.kill(d));
    rig.wait_for_condition("RepairAllowed", "False TooManyUnhealthy").await;
    // Only now, or repair could act on the first Node before the second is missed.
    let mut spec = domains(&["us-east-1b", "us-east-1c", "us-east-1d"]);
    spec["repair"] = json!({"unhealthyAfter": "1s", "stuckAfter": "5s"});
    rig.edit(spec).await;

    let message = rig.wait_until_held(d, "MemberRemovalNeeded").await;
    assert!(
        message.contains(&format!("etcdctl member remove {:x}", rig.cluster().member_of(d).unwrap().id)),
        "{message}"
    );
    rig.remove_member(d).await;
    let cluster = rig.wait_until_replaced(&[a, d], 5).await;
    assert!(!zones(&cluster).contains(&"us-east-1a") && cluster.reads("Spread") == "True Even");
    let seen = rig.observations();
    seen.assert_safe();
    assert_eq!(seen.machines(Step::Deleted), [a, d]);
}
