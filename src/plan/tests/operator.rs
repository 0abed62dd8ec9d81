//! When the etcd operator is left to remove a member, and when a person is asked to.

use serde_json::json;

use super::{
    closed_sets::{beside_the_operator, deleted_as_dead},
    cluster::{Spoil, from_json},
    former_voters::frozen_list,
    installer::remove_guard,
    stalls::STUCK_AFTER,
};
use crate::{model::Unreadable, plan::safety::removal};

#[test]
fn with_too_few_voters_nobody_is_told_to_remove_one_that_is_healthy_or_only_lacks_its_guard() {
    for change in [(|_| ()) as Spoil, |it| remove_guard(it, "m-0")] {
        let mut cluster = beside_the_operator(5);
        cluster.remove_member("m-4");
        change(&mut cluster);
        cluster.delete("m-0");
        assert_eq!(cluster.gate("m-0"), "EtcdOperatorHook");
    }
}

#[test]
fn a_dead_voter_is_not_said_to_be_with_an_operator_that_cannot_be_read_or_has_no_majority_left() {
    let mut cluster = deleted_as_dead();
    cluster.start_revision_on("m-0");
    assert_eq!(cluster.gate("m-0"), "EtcdOperatorHook");
    cluster.power("m-1", false);
    assert_eq!(cluster.gate("m-0"), "NoMajority");
    cluster.snapshot.etcd_operator = Err(Unreadable("forbidden".into()));
    assert_eq!(cluster.gate("m-0"), "Unreadable");
}

#[test]
fn a_person_is_asked_once_a_voter_has_been_both_deleting_and_without_a_ready_guard_for_stuck_after() {
    let (delete, ail): (Spoil, Spoil) = (|it| it.delete("m-0"), |it| it.set_guard("m-0", false));
    for (first, second) in [(delete, ail), (ail, delete)] {
        let mut cluster = beside_the_operator(3);
        first(&mut cluster);
        cluster.pass_time(60);
        second(&mut cluster);
        cluster.pass_time(STUCK_AFTER - 1);
        assert_eq!(cluster.wait_of("m-0").reason, "EtcdOperatorHook");
        cluster.pass_time(1);
        assert_eq!(cluster.wait_of("m-0").reason, "MemberRemovalNeeded");
    }
}

#[test]
fn a_hung_kubelet_is_not_blamed_once_the_operator_has_lifted_its_hook() {
    let mut cluster = deleted_as_dead();
    cluster.lift_etcd_hook("m-0");
    cluster.machine("m-0").status.conditions = from_json(json!([{"type": "Drainable", "status": "False"}]));
    cluster.settle();
    let new = cluster.newest(0);
    cluster.join(&new);
    cluster.pass_time(STUCK_AFTER);
    assert_eq!(cluster.wait_of("m-0").reason, "Draining");
}

#[test]
fn quorate_announces_no_removal_of_a_dead_voter_that_nothing_keeps_the_operator_from() {
    let mut cluster = deleted_as_dead();
    cluster.manage_members();
    assert_eq!(cluster.wait_of("m-0").reason, "EtcdOperatorHook");
}

#[test]
fn a_former_masters_member_is_not_blamed_for_a_successor_that_votes_or_in_a_restore() {
    type Change = fn(&mut super::cluster::Cluster, &str);
    let cases: [(Change, bool); 3] =
        [(|_, _| (), true), (|it, new| it.promote(new), false), (|it, _| it.add_stray_node(), false)];
    for (change, is_blamed) in cases {
        let (mut cluster, new, _) = frozen_list();
        cluster.boot(&new);
        cluster.pass_time(STUCK_AFTER);
        change(&mut cluster, &new);
        assert_eq!(
            cluster.ask(&new, |facts, new| removal::check_none_is_left_behind(facts, new).is_err()),
            is_blamed
        );
    }
}

#[test]
fn status_says_when_a_revision_may_keep_the_operator_from_a_dead_voter() {
    let mut cluster = deleted_as_dead();
    cluster.start_revision_on("m-0");
    assert!(cluster.wait_of("m-0").message.contains("while a Node is behind"));
}

#[test]
fn the_operator_has_stuck_after_to_remove_a_learner_that_was_released() {
    let (mut cluster, new) = super::rollout::resizing();
    cluster.boot(&new);
    cluster.machine(&new).spec.lifecycle_hooks.pre_drain.push(super::installer::etcd_hook());
    cluster.delete(&new);
    cluster.settle();
    cluster.pass_time(STUCK_AFTER - 1);
    assert_eq!(cluster.wait_of(&new).reason, "Removing");
    cluster.pass_time(1);
    assert_eq!(cluster.wait_of(&new).reason, "MemberRemovalNeeded");
}

#[test]
fn a_hung_kubelet_is_not_blamed_for_a_master_that_no_longer_votes() {
    let mut cluster = deleted_as_dead();
    cluster.remove_member("m-0");
    cluster.add_master("by-hand");
    cluster.machine("by-hand").metadata.labels.insert(quorate_api::names::SLOT_LABEL.into(), "0".into());
    cluster.join("by-hand");
    cluster.pass_time(STUCK_AFTER);
    assert!(cluster.ask("m-0", |facts, master| removal::check_not_stuck(facts, master).is_ok()));
}
