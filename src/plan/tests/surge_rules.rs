//! The rules of a surge by themselves. Their callers ask some of the same things, and they must not rely on that.

use quorate_api::{Cause, Replacement, ReplacementStep, names};
use serde_json::json;

use super::{
    cluster::{Cluster, Spoil},
    stalls::STUCK_AFTER,
    surge::{surge_of, surging},
};
use crate::plan::safety::{disruption::Disruption::Detach, surge};

fn record(cluster: &mut Cluster, slot: u8) -> &mut Replacement {
    let status = &mut cluster.control_plane.status;
    status.replacement.iter_mut().chain(&mut status.other_replacements).find(|it| it.slot == slot).unwrap()
}

#[test]
fn a_fellow_is_in_another_slot_began_with_a_successor_and_has_not_ended() {
    let cases: [(Spoil, &[u8]); 4] = [
        (|_| (), &[1, 2]),
        (|it| record(it, 1).cause = Cause::Unhealthy, &[2]),
        (|it| record(it, 1).step = ReplacementStep::Settling, &[2]),
        (|it| it.delete("m-1"), &[2]),
    ];
    for (change, slots) in cases {
        let (mut cluster, _) = surging();
        change(&mut cluster);
        assert_eq!(
            cluster.ask("m-0", |facts, _| Vec::from_iter(surge::fellows(facts, 0).map(|it| it.slot))),
            slots
        );
    }
}

#[test]
fn one_more_is_detached_only_below_max_surge_and_while_every_master_but_the_successors_votes() {
    let cases: [(Spoil, &str); 5] = [
        (|_| (), "Allowed"),
        (|it| it.control_plane.spec.rollout.max_surge = Some(1), "MasterUnhealthy"),
        (|it| it.remove_member("m-0"), "MasterUnhealthy"),
        (|it| it.remove_member("m-2"), "MasterUnhealthy"),
        (
            |it| {
                it.add_master("by-hand");
                it.machine("by-hand").metadata.labels.insert(names::SLOT_LABEL.into(), "2".into());
                it.join("by-hand");
            },
            "SlotNotFilled",
        ),
    ];
    for (index, (change, verdict)) in cases.into_iter().enumerate() {
        let mut cluster = surge_of(3, 1);
        cluster.settle();
        cluster.control_plane.spec.rollout.max_surge = Some(2);
        change(&mut cluster);
        assert_eq!(cluster.verdict("m-1", Detach), verdict, "case {index}");
    }
}

#[test]
fn an_old_master_waits_for_its_fellows_unless_it_is_down_or_etcds_installer_is_stuck_on_it() {
    let waits =
        |it: &Cluster| it.ask("m-0", |facts, old| surge::check_fellows(facts, old, |_| false).is_err());
    for (target, seconds, has_to_wait) in
        [("m-0", 0, true), ("m-0", STUCK_AFTER, false), ("m-1", STUCK_AFTER, true)]
    {
        let (mut cluster, _) = surging();
        cluster.start_revision_on(target);
        cluster.settle();
        cluster.pass_time(seconds);
        assert_eq!(waits(&cluster), has_to_wait, "{target} {seconds}");
        cluster.power("m-0", false);
        assert!(!waits(&cluster));
    }
}

#[test]
fn an_error_about_quota_postpones_no_successor_that_has_a_node() {
    for has_a_node in [false, true] {
        let (mut cluster, [_, e, _]) = surging();
        if has_a_node {
            cluster.boot(&e);
        }
        let conditions = json!([{"status": "False", "message": "QuotaExceeded"}]);
        cluster.machine(&e).status.provider_status = json!({"conditions": conditions});
        assert_eq!(cluster.ask(&e, |facts, new| surge::has_to_wait_for_room(facts, 1, new)), !has_a_node);
    }
}

#[test]
fn a_cleared_replacement_skips_calm_only_behind_the_deletion_of_an_old_master_that_had_a_node() {
    let cases: [(Spoil, bool); 4] = [
        (|it| it.delete("m-0"), true),
        (|_| (), false),
        (
            |it| {
                let new = it.newest(0);
                it.join(&new);
                it.delete(&new);
            },
            false,
        ),
        (
            |it| {
                it.drop_node("m-0");
                it.machine("m-0").status.node_ref = None;
                it.delete("m-0");
            },
            false,
        ),
    ];
    let cleared = Replacement { step: ReplacementStep::Removing, ..Replacement::default() };
    for (index, (change, follows)) in cases.into_iter().enumerate() {
        let (mut cluster, _) = surging();
        change(&mut cluster);
        assert_eq!(
            cluster.ask("m-1", |facts, _| surge::is_following(facts, &cleared)),
            follows,
            "case {index}"
        );
    }
}
