//! When a slot's set makes no Machine: until it has adopted its master, and until a dead member is out.

use quorate_api::MemberState;
use serde_json::json;

use super::{
    cluster::{Cluster, Spoil, from_json},
    installer::{etcd_hook, remove_guard},
};
use crate::{
    model::Unreadable,
    plan::{in_memory::OpenShift, preview, safety::dead_member},
};

const CLOSED: &str = "MachineSetClosed c-master-0-controlplane";
const OPENED: &str = "MachineSetOpened c-master-0-controlplane";

pub fn beside_the_operator(masters: u8) -> Cluster {
    let mut cluster = Cluster::adopted(masters);
    cluster.calm_down();
    cluster.machines().iter_mut().for_each(|it| it.spec.lifecycle_hooks.pre_drain.push(etcd_hook()));
    cluster.settle();
    cluster
}

/// m-0 has been down for five minutes, and has just been deleted.
pub fn deleted_as_dead() -> Cluster {
    let mut cluster = beside_the_operator(3);
    cluster.power("m-0", false);
    cluster.settle();
    cluster.pass_time(420);
    cluster.delete("m-0");
    cluster.settle();
    cluster
}

#[test]
fn a_dead_voters_successor_is_made_only_once_its_member_is_out() {
    let mut cluster = deleted_as_dead();
    cluster.steps_after(125);
    assert_eq!(cluster.machines().len(), 3);
    assert_eq!(
        ["Progressing", "Degraded"].map(|it| cluster.condition(it)),
        ["True AwaitingMemberRemoval", "False AsExpected"]
    );
    cluster.remove_member("m-0");
    assert!(cluster.steps_after(0).contains(&OPENED.into()));
    assert_eq!(cluster.machines().len(), 4);
}

#[test]
fn the_hook_ends_the_wait_where_the_voter_list_is_frozen() {
    let mut cluster = deleted_as_dead();
    cluster.lift_etcd_hook("m-0");
    assert!(cluster.steps_after(0).contains(&OPENED.into()));
}

#[test]
fn a_successor_that_came_before_the_set_was_closed_is_put_off_and_counts_as_no_attempt() {
    for was_counted in [false, true] {
        let mut cluster = beside_the_operator(3);
        cluster.delete("m-0");
        if was_counted {
            cluster.settle();
        }
        cluster.power("m-0", false);
        let steps = cluster.steps_after(0);
        let early = cluster.newest(0);
        assert_eq!(steps[..2], [CLOSED.into(), format!("SuccessorPutOff {early}")]);
        cluster.lift_etcd_hook(&early);
        cluster.terminate(&early);
        cluster.remove_member("m-0");
        cluster.settle();
        let record = cluster.plan().status.replacement.unwrap();
        assert_eq!(
            (record.attempt, record.new_machine, record.last_error),
            (1, cluster.newest(0), String::new())
        );
    }
}

#[test]
fn an_early_successor_stays_until_the_sets_controller_has_seen_the_set_closed() {
    let mut cluster = beside_the_operator(3);
    cluster.set(0).status.observed_generation = Some(cluster.set(0).metadata.generation);
    cluster.delete("m-0");
    cluster.power("m-0", false);
    assert_eq!(cluster.steps_after(0), [CLOSED]);
}

#[test]
fn node_names_in_the_voter_list_neither_delay_the_closing_nor_end_it() {
    let mut cluster = beside_the_operator(3);
    cluster.list_node_names();
    cluster.settle();
    cluster.power("m-0", false);
    cluster.delete("m-0");
    let steps = cluster.steps_after(0);
    assert_eq!(steps[..2], [CLOSED.into(), format!("SuccessorPutOff {}", cluster.newest(0))]);
    assert!(cluster.steps_after(60).is_empty() && cluster.set(0).is_closed());
}

#[test]
fn the_set_opens_for_a_master_that_comes_back() {
    let mut cluster = beside_the_operator(3);
    cluster.power("m-0", false);
    assert_eq!(cluster.steps_after(0), [CLOSED]);
    cluster.power("m-0", true);
    assert_eq!(cluster.steps_after(0), [OPENED]);
}

#[test]
fn no_successor_is_kept_back_for_a_removal_that_does_not_come() {
    let cases: [Spoil; 4] = [
        |it| it.pass_time(900),
        |it| it.start_revision_on("m-1"),
        |it| it.snapshot.etcd_operator = Ok(None),
        |it| it.etcd().conditions = from_json(json!([{"type": "EtcdMembersDegraded", "status": "False"}])),
    ];
    for (index, case) in cases.into_iter().enumerate() {
        let mut cluster = deleted_as_dead();
        case(&mut cluster);
        assert!(cluster.steps_after(0).contains(&OPENED.into()), "{index}");
    }
}

#[test]
fn the_report_of_an_operator_that_may_have_died_with_the_master_opens_no_set() {
    let mut cluster = beside_the_operator(3);
    cluster.etcd().conditions = from_json(json!([{"type": "EtcdMembersDegraded", "status": "False"}]));
    cluster.power("m-0", false);
    cluster.settle();
    cluster.delete("m-0");
    cluster.steps_after(299);
    assert!(cluster.set(0).is_closed());
}

#[test]
fn a_set_that_opens_late_has_its_own_time_to_make_a_machine() {
    let mut cluster = deleted_as_dead();
    cluster.pass_time(900);
    (0..2).for_each(|_| cluster.pass_alone());
    let waits = cluster.plan().status.waits;
    assert!(waits.iter().any(|it| it.reason == "Provisioning" && !it.overdue), "{waits:?}");
}

#[test]
fn of_five_the_successor_also_waits_for_the_revision_that_the_dead_nodes_going_started() {
    let mut cluster = beside_the_operator(5);
    cluster.power("m-0", false);
    cluster.delete_node("m-0");
    cluster.settle();
    cluster.calm_down();
    cluster.start_revision_on("m-1");
    cluster.delete("m-0");
    cluster.steps_after(600);
    assert_eq!(cluster.machines().len(), 5);
}

#[test]
fn a_deleted_masters_guard_closes_its_set_by_failing_and_not_by_being_absent() {
    let cases: [(Spoil, bool); 2] =
        [(|it| it.set_guard("m-0", false), true), (|it| remove_guard(it, "m-0"), false)];
    for (ail, closes) in cases {
        let mut cluster = beside_the_operator(3);
        ail(&mut cluster);
        cluster.delete("m-0");
        assert_eq!(cluster.steps_after(0).contains(&CLOSED.into()), closes);
    }
}

#[test]
fn quorate_deletes_a_dead_master_only_once_its_set_is_closed_so_that_no_successor_is_wasted() {
    let mut cluster = beside_the_operator(3);
    cluster.set_spec(json!({"repair": {"memberUnhealthyAfter": "1m"}}));
    cluster.set(0).status.observed_generation = Some(cluster.set(0).metadata.generation);
    cluster.set_guard("m-0", false);
    assert_eq!([cluster.steps_after(0), cluster.steps_after(60)].concat(), [CLOSED]);
    cluster.set(0).status.observed_generation = Some(cluster.set(0).metadata.generation);
    assert_eq!(cluster.steps_after(0), ["DeadMasterDeleted m-0"]);
    assert_eq!(cluster.machines().len(), 3);
}

#[test]
fn of_two_dead_voters_neither_gets_a_successor_until_both_members_are_out() {
    let mut cluster = beside_the_operator(5);
    let operator = cluster.snapshot.etcd_operator.as_mut().unwrap().as_mut().unwrap();
    operator.spec = json!({"observedConfig": {"controlPlane": {"replicas": 3}}});
    let dead = ["m-0", "m-1"];
    dead.iter().for_each(|name| cluster.power(name, false));
    cluster.settle();
    dead.iter().for_each(|name| cluster.delete(name));
    for (name, machines) in dead.into_iter().zip([5, 7]) {
        cluster.remove_member(name);
        cluster.lift_etcd_hook(name);
        cluster.settle();
        assert_eq!(cluster.machines().len(), machines);
    }
    assert!(cluster.live_sets().iter().all(|set| !set.is_closed()));
}

#[test]
fn a_successor_that_has_a_node_is_never_put_off() {
    let mut cluster = beside_the_operator(3);
    cluster.delete("m-0");
    cluster.settle();
    let new = cluster.newest(0);
    cluster.boot(&new);
    cluster.power("m-0", false);
    assert_eq!(cluster.steps_after(0), [""; 0]);
}

#[test]
fn an_adoption_that_meets_a_conflict_makes_no_fourth_machine() {
    let mut cluster = Cluster::installed(3);
    cluster.settle();
    cluster.pass_time(3);
    (0..3).for_each(|_| cluster.pass_alone());
    // After a write that failed, the set's controller counts no Machine in that round.
    let uncounted = std::mem::take(cluster.machines());
    cluster.live_sets().iter().for_each(|set| cluster.reconcile(set));
    assert_eq!((cluster.live_sets().len(), cluster.machines().len()), (3, 0));
    *cluster.machines() = uncounted;
    cluster.settle();
    assert!(cluster.live_sets().iter().all(|set| !set.is_closed()));
}

#[test]
fn a_preview_shows_the_sets_as_they_are_once_adoption_is_over() {
    let mut cluster = Cluster::installed(3);
    let previewed = preview::preview(&cluster.snapshot, &cluster.control_plane).new_sets;
    cluster = cluster.adopt();
    assert_eq!(previewed[0]["spec"]["template"], json!(cluster.set(0).spec.template));
}

#[test]
fn a_dead_master_that_a_person_names_is_not_deleted_while_its_set_is_still_open() {
    let mut cluster = beside_the_operator(3);
    cluster.power("m-0", false);
    super::preflight::ask_to_replace(&mut cluster, "m-0");
    cluster.pass_alone();
    assert!(cluster.set(0).is_closed() && !cluster.machine("m-0").metadata.is_deleting());
}

#[test]
fn a_dead_master_with_no_vote_closes_no_set_whether_or_not_the_voter_list_can_be_used() {
    for spoil in [(|_| ()) as Spoil, Cluster::list_node_names] {
        let mut cluster = beside_the_operator(5);
        cluster.installed_with(3);
        cluster.remove_member("m-0");
        cluster.settle();
        spoil(&mut cluster);
        cluster.power("m-0", false);
        cluster.settle();
        assert!(!cluster.set(0).is_closed());
    }
}

#[test]
fn a_guard_that_is_unready_for_a_restart_or_is_being_deleted_closes_no_set() {
    let cases: [Spoil; 2] = [
        |it| {
            it.start_revision_on("m-0");
            it.settle();
            it.finish_revision_on("m-0");
        },
        |it| it.snapshot.guards.as_mut().unwrap()[0].metadata.deletion_timestamp = Some(it.snapshot.now),
    ];
    for excuse in cases {
        let mut cluster = beside_the_operator(3);
        excuse(&mut cluster);
        cluster.set_guard("m-0", false);
        assert!(!cluster.steps_after(0).contains(&CLOSED.into()));
    }
}

#[test]
fn no_successor_is_kept_back_with_too_few_voters_in_a_restore_or_on_unknown_evidence() {
    let cases: [Spoil; 5] = [
        |it| it.remove_member("m-1"),
        Cluster::add_stray_node,
        |it| {
            it.list_node_names();
            it.add_stray_node();
        },
        |it| it.snapshot.nodes = Err(Unreadable("forbidden".into())),
        |it| it.snapshot.guards = Err(Unreadable("forbidden".into())),
    ];
    let is_kept_back =
        |it: &Cluster| it.ask("m-0", |facts, _| dead_member::dead_voter_ahead(facts, 0).is_some());
    for (index, spoil) in cases.into_iter().enumerate() {
        let mut cluster = deleted_as_dead();
        assert!(is_kept_back(&cluster));
        spoil(&mut cluster);
        assert!(!is_kept_back(&cluster), "{index}");
    }
}

#[test]
fn etcds_own_word_on_a_member_decides_whether_its_successor_is_kept_back() {
    for (health, opens) in [(MemberState::Healthy, true), (MemberState::Unreachable, false)] {
        let mut cluster = deleted_as_dead();
        cluster.manage_members();
        cluster.member("m-0").health = health;
        assert_eq!(cluster.steps_after(0).contains(&OPENED.into()), opens);
    }
}

#[test]
fn the_operators_report_opens_no_set_for_a_terminated_master() {
    let mut cluster = deleted_as_dead();
    super::oddities::lose_instance(&mut cluster, "m-0");
    cluster.etcd().conditions = from_json(json!([{"type": "EtcdMembersDegraded", "status": "False"}]));
    assert!(!cluster.steps_after(0).contains(&OPENED.into()));
}

#[test]
fn an_old_master_that_dies_during_its_replacement_puts_no_successor_off() {
    let (mut cluster, _) = super::rollout::resizing();
    cluster.calm_down();
    cluster.machine("m-0").spec.lifecycle_hooks.pre_drain.push(etcd_hook());
    cluster.power("m-0", false);
    assert_eq!(cluster.steps_after(0), [""; 0]);
}

#[test]
fn a_dead_voter_that_is_not_deleted_yet_puts_no_other_slots_successor_off() {
    let mut cluster = beside_the_operator(5);
    cluster.delete("m-1");
    cluster.settle();
    cluster.power("m-0", false);
    assert_eq!(cluster.steps_after(0), [CLOSED]);
}
