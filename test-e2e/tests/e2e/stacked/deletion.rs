//! Deleting every master, where lost quorum would really take the API down.

use std::time::Duration;

use quorate_e2e::{Config, Kind, Step};
use serde_json::json;

use crate::{support::haproxy::wait_for_pool, support::rig::*};

async fn all_three_leave_one_at_a_time(config: Config, fewest_live_voters: usize) {
    let rig = Rig::balanced(config, json!({"loadBalancers": {"drainTimeout": "30s"}})).await;
    let old = rig.first_masters::<3>();
    let writer = rig.start_writer();
    futures::future::join_all(old.map(|name| rig.delete(Kind::MACHINE, name))).await;
    let cluster = rig.wait_until_replaced(&old, 3).await;
    wait_for_pool(&rig, &cluster.master_names()).await;

    let (report, seen) = (writer.finish().await, rig.observations());
    println!("{report}");
    assert!(report.acknowledged_writes > 0 && report.lost.is_empty(), "{report}");
    seen.assert_safe();
    assert_eq!((seen.fewest_voters, seen.fewest_live_voters), (3, fewest_live_voters));
    let order = seen.machines(Step::Released);
    seen.assert_order(
        &order
            .iter()
            .flat_map(|name| [(Step::Released, *name), (Step::Terminated, *name)])
            .collect::<Vec<_>>(),
    );
    assert_eq!((order.len(), seen.machines(Step::Created).len()), (3, 3));
}

#[tokio::test]
async fn three_masters_deleted_in_one_second_leave_one_at_a_time_and_no_write_is_lost() {
    // A revision restarts one member at a time.
    all_three_leave_one_at_a_time(Config::stacked(), 2).await;
}

#[tokio::test]
async fn the_gate_alone_keeps_quorum_when_three_masters_are_deleted_in_one_second() {
    all_three_leave_one_at_a_time(Config::stacked().hostile_etcd(Duration::from_secs(3)), 3).await;
}
