//! Replacement after replacement on real etcd, while quorate is killed and frozen at random, and OpenShift does
//! at random what it does only sometimes.

use std::time::Duration;

use quorate_e2e::{Cluster, Config, EtcdStep, Kind, Object, Operand, Pace, Signal, Step};
use serde_json::json;

use crate::{support::haproxy::wait_for_pool, support::rig::*};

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

async fn pause_for_up_to(random: &mut fastrand::Rng, millis: u64) {
    tokio::time::sleep(Duration::from_millis(random.u64(..millis))).await;
}

/// At most one oddity in a replacement, since OpenShift can lose quorum by itself when they combine.
async fn have_openshift_act_oddly(rig: &Rig, mut random: fastrand::Rng, has_died: bool) {
    match (random.u8(..4), has_died) {
        (0, true) => {
            // Any sooner, and it is the loss of quorum that docs/safety.md puts down to the operator's voter list.
            tokio::time::sleep(Pace::default().health_cache).await;
            pause_for_up_to(&mut random, 4000).await;
            rig.list_nodes_as_voters(true).await;
            pause_for_up_to(&mut random, 2000).await;
            rig.list_nodes_as_voters(false).await;
        }
        // With two voters, a late promotion costs quorum whatever quorate does.
        (0, false) | (1, _) => {
            let step = if has_died || random.bool() { EtcdStep::Remove } else { EtcdStep::Promote };
            rig.hold_etcd(step);
            pause_for_up_to(&mut random, 12000).await;
            rig.allow_etcd(step);
        }
        (2, _) => {
            pause_for_up_to(&mut random, 12000).await;
            rig.restart_etcd_operator();
        }
        _ => {}
    }
}

/// Returns how often a person had to remove a member.
async fn replace_masters(rig: &Rig, mut random: fastrand::Rng, replacements: u64) -> usize {
    let (masters, mut removals) = (rig.cluster().masters().len(), 0);
    for _ in 0..replacements {
        let victim = random.choice(rig.cluster().master_names()).unwrap();
        let fate = random.u8(..3);
        match fate {
            0 => rig.delete(Kind::MACHINE, &victim).await,
            1 => rig.power_off(&victim),
            _ => rig.ask_to_replace(&victim).await,
        }
        have_openshift_act_oddly(rig, random.fork(), fate == 1).await;

        // Of five, the Node names start a revision, which stalls on the dead master.
        let needs_a_person = |cluster: &Cluster| {
            let degraded = cluster.control_plane().condition("Degraded");
            masters == 5
                && fate == 1
                && degraded["reason"] == "MemberRemovalNeeded"
                && cluster.is_voter(&victim)
        };
        let has_ended = |cluster: &Cluster| cluster.machine(&victim).is_none() || needs_a_person(cluster);
        if needs_a_person(&rig.wait_for("the old master to go, or a call for help", has_ended).await) {
            rig.remove_member(&victim).await;
            removals += 1;
        }
        let cluster = rig.wait_until_replaced(&[&victim], masters).await;
        wait_for_pool(rig, &cluster.master_names()).await;
    }
    removals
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
    let rig = Rig::running(Config::stacked().masters(masters)).await;
    rig.conflict_adoptions(random.usize(..=masters));
    let balancers = json!({"haproxy": [rig.haproxy().spec()]});
    rig.opt_in(json!({"repair": {"unhealthyAfter": "3s", "stuckAfter": "1m"}, "loadBalancers": balancers}))
        .await;
    rig.assert_untouched().await;
    let writer = rig.start_writer();
    let removals = tokio::select! {
        () = harass(&rig, random.fork()) => unreachable!("it goes on for ever"),
        removals = replace_masters(&rig, random.fork(), replacements) => removals,
    };
    let (report, seen) = (writer.finish().await, rig.observations());
    let (gone, restarts) = (seen.machines(Step::Gone).len(), seen.restarted(Operand::Etcd).len());
    println!("{gone} replacements among {masters} masters, with {restarts} restarts of etcd\n{report}");
    println!("a person removed {removals} members");
    assert!(report.acknowledged_writes > 0 && report.lost.is_empty(), "{report}");
    seen.assert_safe();
    for failure in &report.failures {
        let is_explained =
            failure.near_power_off || failure.near_member_removal || failure.near_member_restart;
        assert!(is_explained, "a request failed while every member ran:\n{report}");
    }
    assert!(report.failed_writes as u64 <= FAILED_WRITES_PER_REPLACEMENT * replacements, "{report}");
}
