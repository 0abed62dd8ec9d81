//! Replacement after replacement on real etcd, while quorate is killed and frozen at random.

use std::time::Duration;

use quorate_e2e::{Config, Kind, Operand, Signal, Step};
use serde_json::json;

use crate::{haproxy::wait_for_pool, rig::*};

/// On average. The writer has one request in flight, which a death, a removal or a change of etcd's leader can cost.
const FAILED_WRITES_PER_REPLACEMENT: u64 = 3;

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

/// The pauses are the faults themselves, and wait for nothing.
async fn harass(rig: &Rig, mut random: fastrand::Rng) {
    loop {
        tokio::time::sleep(Duration::from_millis(random.u64(500..6000))).await;
        match random.u8(..3) {
            0 => rig.quorate.restart(),
            1 => rig.proxy().cut_connections(),
            _ => {
                rig.quorate.signal(Signal::STOP);
                tokio::time::sleep(Duration::from_millis(random.u64(200..3000))).await;
                rig.quorate.signal(Signal::CONT);
            }
        }
    }
}

async fn replace_masters(rig: &Rig, mut random: fastrand::Rng, replacements: u64) {
    let masters = rig.cluster().masters().len();
    for _ in 0..replacements {
        let victim = random.choice(rig.cluster().master_names()).unwrap();
        match random.u8(..3) {
            0 => rig.delete(Kind::MACHINE, &victim).await,
            1 => rig.power_off(&victim),
            _ => rig.ask_to_replace(&victim).await,
        }
        let cluster = rig.wait_until_replaced(&[&victim], masters).await;
        wait_for_pool(rig, &cluster.master_names()).await;
    }
}

#[tokio::test]
#[ignore = "`make soak-chaos` runs it"]
async fn soak_no_acknowledged_write_is_lost_in_eighty_replacements_among_three_masters() {
    assert_no_write_is_lost(3, 80).await;
}

#[tokio::test]
#[ignore = "`make soak-chaos` runs it"]
async fn soak_no_acknowledged_write_is_lost_in_twenty_replacements_among_five_masters() {
    assert_no_write_is_lost(5, 20).await;
}

async fn assert_no_write_is_lost(masters: usize, replacements: u64) {
    let (seed, replacements) = (
        setting("QUORATE_SEED").unwrap_or_else(|| fastrand::u64(..)),
        setting("QUORATE_REPLACEMENTS").unwrap_or(replacements),
    );
    println!("QUORATE_SEED={seed}");
    let mut random = fastrand::Rng::with_seed(seed);
    let rig =
        Rig::balanced(Config::stacked().masters(masters), json!({"repair": {"unhealthyAfter": "3s"}})).await;
    let writer = rig.start_writer();
    tokio::select! {
        () = harass(&rig, random.fork()) => {}
        () = replace_masters(&rig, random.fork(), replacements) => {}
    }
    let (report, seen) = (writer.finish().await, rig.observations());
    let (gone, restarts) = (seen.machines(Step::Gone).len(), seen.restarted(Operand::Etcd).len());
    println!("{gone} replacements among {masters} masters, with {restarts} restarts of etcd\n{report}");
    assert!(report.acknowledged_writes > 0 && report.lost.is_empty(), "{report}");
    seen.assert_safe();
    for failure in &report.failures {
        let is_explained =
            failure.near_power_off || failure.near_member_removal || failure.near_member_restart;
        assert!(is_explained, "a request failed while every member ran:\n{report}");
    }
    assert!(report.failed_writes as u64 <= FAILED_WRITES_PER_REPLACEMENT * replacements, "{report}");
}
