//! After a restore, the masters that a person marks as lost.

use quorate_api::{Cause, names};

use super::cluster::Cluster;
use crate::plan::preview;

const NOTHING: [&str; 0] = [];

/// m-0 is the only member.
fn restored(others_are_up: bool) -> Cluster {
    let mut cluster = Cluster::adopted(3);
    cluster.calm_down();
    for name in ["m-1", "m-2"] {
        cluster.power(name, others_are_up);
        cluster.remove_member(name);
    }
    assert_eq!(cluster.steps_after(3600), NOTHING);
    cluster
}

fn mark(cluster: &mut Cluster, name: &str) {
    cluster.machine(name).metadata.annotations.insert(names::LOST_ANNOTATION.into(), String::new());
}

fn offered(cluster: &Cluster) -> Vec<String> {
    preview::overview(&cluster.snapshot, &cluster.control_plane).lost.into_iter().collect()
}

#[test]
fn lost_masters_are_replaced_one_at_a_time_and_each_node_stays_until_a_successor_has_one() {
    let mut cluster = restored(false);
    assert_eq!(
        (offered(&cluster), &*cluster.plan().status.waits[0].command),
        (vec!["m-1".into(), "m-2".into()], "quorate recover")
    );
    mark(&mut cluster, "m-1");
    mark(&mut cluster, "m-2");
    cluster.start_revision_on("m-1");
    for (slot, old) in [(1, "m-1"), (2, "m-2")] {
        assert_eq!(cluster.steps_after(0), [format!("LostMasterDeleted {old}"), format!("Released {old}")]);
        assert!(cluster.control_plane.status.replacements().all(|it| it.cause == Cause::Lost));
        let new = cluster.newest(slot);
        cluster.boot(&new);
        cluster.entry(&new);
        assert_eq!(cluster.steps_after(0), [format!("Departed {old}")]);
        cluster.terminate(old);
        cluster.start_revision_on(&new);
        assert_eq!(cluster.steps_after(0), NOTHING);
        cluster.promote(&new);
        cluster.finish_revision_on(&new);
    }
}

#[test]
fn the_second_goes_early_only_if_the_installer_is_stuck_on_it() {
    let mut cluster = restored(false);
    mark(&mut cluster, "m-1");
    mark(&mut cluster, "m-2");
    assert!(!cluster.steps_after(0).concat().contains("m-2"));
    cluster.start_revision_on("m-2");
    assert_eq!(cluster.steps_after(0)[0], "LostMasterDeleted m-2");
}

#[test]
fn a_lost_masters_failed_successor_is_retried_while_quorate_stands_down() {
    let mut cluster = restored(false);
    mark(&mut cluster, "m-1");
    cluster.steps_after(0);
    let new = cluster.newest(1);
    cluster.fail(&new, "no capacity");
    cluster.steps_after(0);
    let steps = cluster.steps_after(10);
    assert!(
        steps.contains(&format!("AttemptDiscarded {new}")) && !steps.concat().contains("m-2"),
        "{steps:?}"
    );
}

#[test]
fn a_master_whose_node_is_ready_is_not_offered_and_loses_the_mark() {
    let mut cluster = restored(true);
    assert_eq!(offered(&cluster), NOTHING);
    mark(&mut cluster, "m-1");
    assert_eq!(cluster.steps_after(0), ["LostMarkRemoved m-1"]);
}

#[test]
fn a_successor_whose_node_is_not_ready_yet_and_a_learner_outside_a_restore_are_not_lost() {
    let mut recovering = restored(false);
    mark(&mut recovering, "m-1");
    let mut repairing = Cluster::adopted(3);
    repairing.delete("m-1");
    repairing.remove_member("m-1");
    for (mut cluster, seconds) in [(recovering, 0), (repairing, 600)] {
        cluster.steps_after(0);
        let new = cluster.newest(1);
        cluster.boot(&new);
        cluster.power(&new, false);
        cluster.steps_after(seconds);
        assert!(!offered(&cluster).contains(&new));
        mark(&mut cluster, &new);
        assert_eq!(cluster.steps_after(0), [format!("LostMarkRemoved {new}")]);
    }
}

#[test]
fn a_mark_deletes_no_voter_and_nothing_during_a_pause() {
    let mut cluster = Cluster::adopted(3);
    cluster.control_plane.spec.disable_node_auto_repair = true;
    cluster.power("m-1", false);
    assert_eq!(offered(&cluster), NOTHING);
    mark(&mut cluster, "m-1");
    assert_eq!(cluster.steps_after(3600), NOTHING);

    let mut cluster = restored(false);
    cluster.control_plane.spec.paused = true;
    mark(&mut cluster, "m-1");
    assert_eq!(cluster.steps_after(0), NOTHING);
}

#[test]
fn a_lost_master_keeps_its_mark_when_a_replacement_from_before_the_restore_brings_the_majority_back() {
    let mut cluster = Cluster::adopted(3);
    cluster.power("m-1", false);
    cluster.delete("m-1");
    cluster.settle();
    cluster.power("m-2", false);
    ["m-1", "m-2"].into_iter().for_each(|name| cluster.remove_member(name));
    cluster.steps_after(60);
    let now = cluster.snapshot.now.to_rfc3339();
    cluster.machine("m-2").metadata.annotations.insert(names::LOST_ANNOTATION.into(), now);
    assert_eq!(cluster.steps_after(0), NOTHING);
    let new = cluster.newest(1);
    cluster.join(&new);
    assert_eq!(cluster.steps_after(0)[0], "LostMasterDeleted m-2");
}
