//! How long a master that is down has, who says that it is, and what keeps repair from it.

use quorate_api::MemberState;
use serde_json::json;

use super::{
    cluster::{Cluster, Spoil},
    installer::remove_guard,
    oddities::lose_instance,
};
use crate::{
    model::MAINTENANCE_LABEL,
    plan::{
        report::words::explain,
        safety::{
            Blocker,
            repair::{self, Rung},
        },
    },
};

#[test]
fn a_cordon_never_shortens_a_masters_time() {
    let mut cluster = Cluster::adopted(3);
    cluster.set_spec(json!({"repair": {"unhealthyAfter": "2h"}}));
    cluster.node("m-0").spec.unschedulable = true;
    cluster.lose("m-0");
    assert_eq!([7199, 1].map(|seconds| cluster.repairs_after(seconds)), [false, true]);
}

#[test]
fn a_voter_counts_as_down_by_its_node_or_its_guard_unless_a_cordon_still_excuses_it() {
    let cases: [(Spoil, bool, i64, bool); 5] = [
        (|it| it.set_guard("m-0", false), false, 0, true),
        (|it| it.set_guard("m-0", false), true, 0, false),
        (|it| it.power("m-0", false), true, 3599, false),
        (|it| it.power("m-0", false), true, 3600, true),
        (
            |it| {
                it.power("m-0", false);
                it.remove_member("m-0");
            },
            false,
            0,
            false,
        ),
    ];
    for (index, (ail, is_cordoned, seconds, is_down)) in cases.into_iter().enumerate() {
        let mut cluster = Cluster::adopted(3);
        cluster.node("m-0").spec.unschedulable = is_cordoned;
        ail(&mut cluster);
        cluster.pass_time(seconds);
        assert_eq!(!cluster.plan().down.is_empty(), is_down, "{index}");
    }
}

#[test]
fn a_master_whose_member_answers_is_kept_for_good_once_its_node_is_gone() {
    let mut cluster = Cluster::adopted(3);
    cluster.manage_members();
    cluster.drop_node("m-0");
    cluster.ask_for_repair("m-0");
    assert_eq!([0, 86_400].map(|seconds| cluster.repairs_after(seconds)), [false, false]);
}

#[test]
fn a_member_that_answers_keeps_a_master_whose_node_and_instance_are_said_to_be_gone() {
    for (health, is_repaired) in [(MemberState::Healthy, false), (MemberState::Unreachable, true)] {
        let mut cluster = Cluster::adopted(3);
        cluster.manage_members();
        cluster.member("m-0").health = health;
        cluster.drop_node("m-0");
        lose_instance(&mut cluster, "m-0");
        cluster.ask_for_repair("m-0");
        assert_eq!(cluster.repairs_after(300), is_repaired);
    }
}

/// The reason for which no master is repaired, or nothing.
fn hold_on_repair(cluster: &Cluster) -> String {
    cluster.ask("m-2", |facts, _| {
        repair::check_allowed(facts)
            .err()
            .map(|it| explain(facts, &it).reason.to_string())
            .unwrap_or_default()
    })
}

/// It has no slot and no vote.
fn add_a_master_that_is_down(cluster: &mut Cluster) {
    cluster.add_master("x");
    cluster.boot("x");
    cluster.power("x", false);
}

/// m-1 is gone, and its successor, whose name is given, has yet to boot.
fn replace_m1(cluster: &mut Cluster) -> String {
    cluster.delete("m-1");
    cluster.see_off("m-1");
    cluster.newest(1)
}

#[test]
fn a_second_master_that_is_down_holds_repair_unless_it_is_deleted_or_a_replacement_explains_it() {
    fn boot_and_fail(cluster: &mut Cluster) {
        let new = replace_m1(cluster);
        cluster.boot(&new);
        cluster.settle();
        cluster.power(&new, false);
    }
    let cases: [(Spoil, bool); 8] = [
        (|it| it.add_master("x"), true),
        (|it| lose_instance(it, "m-1"), true),
        (
            |it| {
                add_a_master_that_is_down(it);
                it.delete("x");
            },
            false,
        ),
        (
            |it| {
                add_a_master_that_is_down(it);
                it.delete("m-1");
            },
            false,
        ),
        (boot_and_fail, false),
        (
            |it| {
                boot_and_fail(it);
                it.control_plane.status.replacement = None;
            },
            true,
        ),
        (
            |it| {
                replace_m1(it);
                it.control_plane.status.replacement = None;
            },
            false,
        ),
        (
            |it| {
                it.remove_member("m-1");
                it.drop_node("m-1");
                it.machine("m-1").status = Default::default();
            },
            true,
        ),
    ];
    for (index, (change, is_held)) in cases.into_iter().enumerate() {
        let mut cluster = Cluster::adopted(5);
        change(&mut cluster);
        cluster.power("m-0", false);
        assert_eq!(hold_on_repair(&cluster), if is_held { "TooManyUnhealthy" } else { "" }, "{index}");
    }
}

#[test]
fn a_machine_that_is_wrongly_failed_holds_repair_only_beside_trouble_with_another_voter() {
    let mut cluster = Cluster::adopted(5);
    lose_instance(&mut cluster, "m-1");
    add_a_master_that_is_down(&mut cluster);
    cluster.pass_time(120);
    assert_eq!(hold_on_repair(&cluster), "");

    let mut cluster = Cluster::adopted(5);
    ["m-1", "m-2"].into_iter().for_each(|name| lose_instance(&mut cluster, name));
    cluster.pass_time(120);
    cluster.power("m-0", false);
    assert_eq!(hold_on_repair(&cluster), "MachineFailed");
}

#[test]
fn an_outage_was_shared_only_with_a_node_that_was_there_at_its_start_and_returned_later() {
    for (created, returned, hold) in [(0, 60, "SharedOutage"), (1, 60, ""), (0, 0, "")] {
        let mut cluster = Cluster::adopted(3);
        cluster.power("m-0", false);
        cluster.pass_time(created);
        cluster.node("m-1").metadata.creation_timestamp = cluster.snapshot.now;
        cluster.pass_time(returned);
        cluster.power("m-1", true);
        assert_eq!(hold_on_repair(&cluster), hold);
    }
}

fn begin_maintenance(cluster: &mut Cluster) {
    cluster.node("m-0").metadata.labels.insert(MAINTENANCE_LABEL.into(), "true".into());
}

#[test]
fn a_master_under_maintenance_is_given_no_time_to_return_by() {
    let mut cluster = Cluster::adopted(3);
    begin_maintenance(&mut cluster);
    cluster.power("m-0", false);
    assert!(cluster.ask("m-0", |facts, it| matches!(
        repair::rung(facts, it),
        Rung::Spared(Blocker::UnderMaintenance(_))
    )));
}

#[test]
fn of_five_a_dead_voter_stays_beside_another_that_ails_and_one_with_no_vote_does_not() {
    let cases: [(Spoil, &str); 3] = [
        (|it| it.set_guard("m-1", false), "TooManyUnhealthy"),
        (|it| remove_guard(it, "m-1"), "VoterUnhealthy"),
        (
            |it| {
                it.set_guard("m-1", false);
                it.remove_member("m-0");
            },
            "",
        ),
    ];
    for (change, reason) in cases {
        let mut cluster = Cluster::adopted(5);
        change(&mut cluster);
        cluster.lose("m-0");
        assert_eq!(cluster.repairs_after(300), reason.is_empty(), "{reason}");
        if !reason.is_empty() {
            assert_eq!(cluster.wait_of("m-0").reason, reason);
        }
    }
}

#[test]
fn a_template_that_its_set_has_yet_to_take_delays_no_repair() {
    let mut cluster = Cluster::adopted(3);
    cluster.set(0).status.observed_generation = Some(0);
    cluster.lose("m-0");
    assert!(cluster.repairs_after(300));
}

#[test]
fn repair_does_without_a_request_only_once_the_health_check_has_made_way_for_the_workers() {
    for (has_a_workers_check, has_ours) in [(true, true), (false, false), (true, false)] {
        let mut cluster = Cluster::adopted(3);
        if has_a_workers_check {
            super::node_checks::add_workers_check(&mut cluster);
        }
        cluster.snapshot.health_checks.as_mut().unwrap().retain(|_| has_ours);
        cluster.power("m-0", false);
        let may_delete = cluster.ask("m-0", |facts, it| repair::check_may_delete(facts, it, false).is_ok());
        assert_eq!(may_delete, has_a_workers_check && !has_ours);
    }
}

#[test]
fn nobody_is_told_to_uncordon_a_deleted_master_for_the_sake_of_repair() {
    let mut cluster = Cluster::adopted(3);
    cluster.node("m-0").spec.unschedulable = true;
    remove_guard(&mut cluster, "m-0");
    let is_named = |it: &Cluster| it.ask("m-0", |facts, _| repair::drained_voter(facts).is_some());
    assert!(is_named(&cluster));
    cluster.delete("m-0");
    assert!(!is_named(&cluster));
}

#[test]
fn a_deletion_is_offered_only_for_a_master_that_is_plainly_lost() {
    /// Two Nodes of three are down, and yet the API answers.
    fn dispute(cluster: &mut Cluster) {
        cluster.power("m-1", false);
        cluster.snapshot.is_live = true;
    }
    let cases: [(Spoil, bool); 7] = [
        (|_| (), true),
        (|it| it.power("m-0", true), false),
        (begin_maintenance, false),
        (
            |it| {
                it.manage_members();
                it.member("m-0").health = MemberState::Healthy;
            },
            false,
        ),
        (dispute, false),
        (
            |it| {
                dispute(it);
                it.manage_members();
            },
            true,
        ),
        (
            |it| {
                dispute(it);
                lose_instance(it, "m-0");
            },
            true,
        ),
    ];
    for (index, (change, is_offered)) in cases.into_iter().enumerate() {
        let mut cluster = Cluster::adopted(3);
        cluster.power("m-0", false);
        change(&mut cluster);
        cluster.pass_time(3600);
        let offers =
            cluster.ask("m-0", |facts, it| matches!(repair::deletion_to_offer(facts, &[it]), Ok(Some(_))));
        assert_eq!(offers, is_offered, "{index}");
    }
}
