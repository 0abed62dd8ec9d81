//! After a restore, the masters that a person marks as lost.

use quorate_api::{Cause, names};

use super::cluster::{Cluster, Spoil};
use crate::plan::{
    preview,
    safety::{disruption::Disruption, lost, may_rejoin},
};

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

#[test]
fn a_lost_masters_successor_may_be_discarded_while_quorate_stands_down_though_it_has_a_node() {
    let mut cluster = restored(false);
    mark(&mut cluster, "m-1");
    cluster.settle();
    cluster.steps_after(90);
    cluster.terminate("m-1");
    let new = cluster.newest(1);
    cluster.boot(&new);
    cluster.power(&new, false);
    assert_eq!(cluster.verdict(&new, Disruption::Discard), "Allowed");
}

fn mark_with_the_time(cluster: &mut Cluster, name: &str) {
    let now = cluster.snapshot.now.to_rfc3339();
    cluster.machine(name).metadata.annotations.insert(names::LOST_ANNOTATION.into(), now);
}

#[test]
fn outside_a_restore_a_mark_stays_only_on_a_master_that_was_down_when_it_was_marked_or_cannot_return() {
    fn die_later(cluster: &mut Cluster) {
        cluster.pass_time(1);
        cluster.power("m-1", false);
    }
    let cases: [(Spoil, bool); 7] = [
        (|it| it.power("m-1", false), true),
        (die_later, false),
        (
            |it| {
                die_later(it);
                it.drop_node("m-1");
            },
            true,
        ),
        (
            |it| {
                die_later(it);
                super::oddities::lose_instance(it, "m-1");
            },
            true,
        ),
        (
            |it| {
                mark(it, "m-1");
                it.drop_node("m-1");
            },
            false,
        ),
        (
            |it| {
                it.drop_node("m-1");
                it.machine("m-1").status = Default::default();
            },
            false,
        ),
        (
            |it| {
                die_later(it);
                it.snapshot.voter_list = Ok(None);
            },
            true,
        ),
    ];
    for (index, (change, keeps_it)) in cases.into_iter().enumerate() {
        let mut cluster = Cluster::adopted(3);
        cluster.remove_member("m-1");
        mark_with_the_time(&mut cluster, "m-1");
        change(&mut cluster);
        assert_eq!(cluster.ask("m-1", lost::keeps_its_mark), keeps_it, "{index}");
    }
}

#[test]
fn a_healthy_voter_and_a_successor_that_is_booting_lose_their_marks() {
    let mut cluster = Cluster::adopted(3);
    mark_with_the_time(&mut cluster, "m-1");
    assert_eq!(cluster.steps_after(0), ["LostMarkRemoved m-1"]);

    let (mut cluster, new) = super::rollout::resizing();
    cluster.boot(&new);
    cluster.power(&new, false);
    cluster.settle();
    mark_with_the_time(&mut cluster, &new);
    assert_eq!(cluster.steps_after(0), [format!("LostMarkRemoved {new}")]);
}

#[test]
fn no_master_is_offered_while_the_voters_are_unknown() {
    let mut cluster = restored(false);
    cluster.snapshot.voter_list = Ok(None);
    assert_eq!(offered(&cluster), NOTHING);
}

#[test]
fn in_a_restore_a_successor_is_offered_once_it_has_been_down_for_unhealthy_after() {
    let mut cluster = restored(false);
    mark(&mut cluster, "m-1");
    cluster.settle();
    let new = cluster.newest(1);
    cluster.boot(&new);
    cluster.power(&new, false);
    cluster.settle();
    cluster.pass_time(300);
    assert!(offered(&cluster).contains(&new));
}

#[test]
fn in_a_restore_a_master_that_a_person_deletes_is_released_only_if_it_is_marked_itself() {
    let mut cluster = restored(false);
    mark(&mut cluster, "m-1");
    cluster.delete("m-1");
    assert_eq!(cluster.gate("m-1"), "Released");
    cluster.settle();
    cluster.delete("m-2");
    assert_eq!(cluster.gate("m-2"), "StandingDown");
}

#[test]
fn after_a_restore_only_a_master_whose_node_is_ready_is_expected_to_rejoin() {
    assert_eq!([true, false].map(|is_up| restored(is_up).ask("m-1", may_rejoin)), [true, false]);
}
