//! `Degraded` is False in whatever ends unaided, and stays True for as long as a person is needed.

use quorate_api::{MemberState, Party, Truth, WaitingFor};
use serde_json::json;

use super::{
    closed_sets::{beside_the_operator, deleted_as_dead},
    cluster::{Cluster, Spoil, from_json},
    installer::etcd_hook,
    rollout::resizing,
    stalls::{STUCK_AFTER, overdue_after},
};
use crate::plan::{facts::Facts, in_memory::OpenShift};

const FINE: &str = "False AsExpected";

fn wait(cluster: &Cluster, reason: &str) -> Option<WaitingFor> {
    cluster.plan().status.waits.into_iter().find(|wait| wait.reason == reason)
}

/// Settles, and checks every status on the way.
#[track_caller]
fn settle_quietly(cluster: &mut Cluster) {
    for _ in 0..10 {
        cluster.live_sets().iter().for_each(|set| cluster.reconcile(set));
        cluster.pass_alone();
        let status = &cluster.control_plane.status;
        assert_eq!(status.condition("Degraded").unwrap().status, Truth::False, "{:#?}", status.waits);
        assert!(
            status.waits.iter().all(|wait| !wait.message.contains("has no Machine ")),
            "{:#?}",
            status.waits
        );
    }
}

/// m-0 has died during a revision, and has just been deleted.
fn deleted_in_a_revision(masters: u8) -> Cluster {
    let mut cluster = beside_the_operator(masters);
    cluster.start_revision_on("m-0");
    cluster.power("m-0", false);
    cluster.settle();
    cluster.pass_time(300);
    cluster.delete("m-0");
    cluster.settle();
    cluster
}

#[test]
fn node_names_in_the_voter_list_are_a_wait_for_the_operator_until_stuck_after() {
    let mut cluster = beside_the_operator(3);
    cluster.list_node_names();
    cluster.settle();
    let wait = overdue_after(&mut cluster, STUCK_AFTER);
    assert_eq!((wait.reason.as_str(), wait.party), ("VoterListUntrusted", Party::EtcdOperator));
}

#[test]
fn the_real_wait_stays_in_view_with_its_time_while_the_voter_list_has_node_names() {
    let mut cluster = deleted_as_dead();
    let (before, voters) = (wait(&cluster, "EtcdOperatorHook").unwrap(), cluster.voters().clone());
    cluster.list_node_names();
    for _ in 0..2 {
        cluster.pass_time(30);
        settle_quietly(&mut cluster);
        assert_eq!(wait(&cluster, "EtcdOperatorHook").unwrap().since, before.since);
    }
    *cluster.voters() = voters;
    assert_eq!(wait(&cluster, "EtcdOperatorHook"), Some(before));
}

#[test]
fn the_alarm_for_a_death_ends_with_the_deletion_though_the_voter_list_has_node_names() {
    let mut cluster = beside_the_operator(3);
    cluster.set_spec(json!({"paused": true}));
    cluster.power("m-0", false);
    cluster.steps_after(300);
    cluster.list_node_names();
    cluster.settle();
    assert_eq!(cluster.condition("Degraded"), "True MasterUnhealthy");
    cluster.delete("m-0");
    settle_quietly(&mut cluster);
}

const BLIPS: [Spoil; 3] =
    [|it| it.budget().metadata.generation += 1, |it| it.set_guard("m-1", false), Cluster::list_node_names];

#[test]
fn degraded_keeps_its_first_since_through_a_blip_and_offers_no_command_meanwhile() {
    for (index, blip) in BLIPS.into_iter().enumerate() {
        let mut cluster = deleted_in_a_revision(3);
        cluster.steps_after(STUCK_AFTER);
        let degraded = |it: &Cluster| {
            let condition = it.control_plane.status.condition("Degraded").unwrap();
            (condition.reason.clone(), condition.last_transition_time, it.control_plane.status.waits[0].since)
        };
        let (before, clear) = (degraded(&cluster), cluster.snapshot.clone());
        assert_eq!(before.0, "MemberRemovalNeeded");

        cluster.pass_time(60);
        blip(&mut cluster);
        cluster.steps_after(30);
        assert_eq!(degraded(&cluster), before, "{index}");
        assert_eq!(cluster.control_plane.status.waits[0].command, "", "{index}");

        let now = &mut cluster.snapshot;
        (now.budget, now.guards, now.voter_list) = (clear.budget, clear.guards, clear.voter_list);
        cluster.steps_after(30);
        assert_eq!(degraded(&cluster), before, "{index}");
        assert!(cluster.control_plane.status.waits[0].command.ends_with("member remove id-m-0"));
    }
}

#[test]
fn degraded_ends_in_a_blip_once_the_person_has_done_their_part() {
    let mut cluster = deleted_in_a_revision(5);
    cluster.steps_after(STUCK_AFTER);
    cluster.remove_member("m-0");
    cluster.lift_etcd_hook("m-0");
    cluster.set_guard("m-1", false);
    assert_eq!(wait(&cluster, "MemberRemovalNeeded"), None);
}

#[test]
fn an_operator_that_died_with_its_master_has_stuck_after_before_anyone_is_asked_to_remove_the_member() {
    let mut cluster = deleted_in_a_revision(3);
    cluster.steps_after(STUCK_AFTER - 1);
    assert_eq!(cluster.condition("Degraded"), FINE);
    assert!(cluster.plan().status.waits.iter().all(|it| !format!("{it:?}").contains("member remove")));
    cluster.pass_time(1);
    assert_eq!(cluster.condition("Degraded"), "True MemberRemovalNeeded");
}

#[test]
fn a_member_that_has_long_been_dead_on_a_ready_node_is_first_left_to_the_operator_too() {
    let mut cluster = beside_the_operator(3);
    cluster.set_guard("m-0", false);
    cluster.pass_time(2 * STUCK_AFTER);
    cluster.delete("m-0");
    settle_quietly(&mut cluster);
}

#[test]
fn nobody_is_told_to_remove_a_member_that_quorate_calls_possibly_alive() {
    let mut cluster = deleted_in_a_revision(3);
    cluster.manage_members();
    cluster.member("m-0").health = MemberState::Healthy;
    settle_quietly(&mut cluster);
    cluster.steps_after(STUCK_AFTER);
    assert_eq!(cluster.condition("Degraded"), "True MemberMayBeAlive");
    assert!(cluster.plan().status.waits.iter().all(|it| !format!("{it:?}").contains("member remove")));
}

/// The installer has been on the Node of a resize's successor, whose name is given, for half an hour.
fn installer_stands_on_a_successor() -> (Cluster, String) {
    let (mut cluster, new) = resizing();
    cluster.control_plane.spec.rollout.max_attempts = Some(3);
    cluster.calm_down();
    cluster.boot(&new);
    cluster.machine(&new).spec.lifecycle_hooks.pre_drain.push(etcd_hook());
    cluster.start_revision_on(&new);
    cluster.settle();
    cluster.steps_after(1799);
    (cluster, new)
}

#[test]
fn a_promotion_is_progress_of_a_revision_that_had_stood_still() {
    let (mut cluster, new) = installer_stands_on_a_successor();
    cluster.give_an_api_server(&new);
    cluster.promote(&new);
    settle_quietly(&mut cluster);
    assert_eq!(overdue_after(&mut cluster, STUCK_AFTER).reason, "EtcdRevisionStuck");
}

#[test]
fn a_new_target_node_is_progress_of_a_revision_that_had_stood_still() {
    let (mut cluster, new) = installer_stands_on_a_successor();
    let since =
        |it: &Cluster| Facts::gather(&it.snapshot, &it.control_plane).installers.etcd.unwrap().stuck_since;
    cluster.start_revision_on(&new);
    assert!(since(&cluster).is_some(), "a new revision is no progress");
    cluster.start_revision_on("m-1");
    assert_eq!(since(&cluster), None);
}

#[test]
fn with_manage_members_a_dead_learner_is_pending_from_its_discarding_and_never_degraded() {
    let (mut cluster, first) = installer_stands_on_a_successor();
    cluster.manage_members();
    cluster.add_member(&first, true, MemberState::Down);
    for seconds in [1, 10] {
        cluster.pass_time(seconds);
        settle_quietly(&mut cluster);
    }
    assert_eq!(cluster.wait_of(&first).reason, "MemberRemovalPending");
    let second = cluster.newest(0);
    cluster.pass_time(180);
    cluster.boot(&second);
    cluster.entry(&second);
    while cluster.plan().removal.is_none() {
        settle_quietly(&mut cluster);
        assert_eq!(cluster.wait_of(&first).reason, "MemberRemovalPending");
        cluster.pass_time(300);
    }
    settle_quietly(&mut cluster);
    cluster.drop_member(&first);
    settle_quietly(&mut cluster);
    cluster.lift_etcd_hook(&first);
    settle_quietly(&mut cluster);
    cluster.terminate(&first);
    settle_quietly(&mut cluster);
}

#[test]
fn a_second_successors_node_is_progress_of_a_revision_that_had_stood_still() {
    let (mut cluster, first) = installer_stands_on_a_successor();
    cluster.delete(&first);
    cluster.settle();
    let second = cluster.newest(0);
    cluster.boot(&second);
    settle_quietly(&mut cluster);
}

#[test]
fn a_healthy_opt_in_is_never_degraded_and_names_no_slot_without_a_machine() {
    let mut cluster = Cluster::installed(3);
    settle_quietly(&mut cluster);
    cluster.pass_time(3);
    settle_quietly(&mut cluster);
    assert_eq!(cluster.condition("Adopted"), "True Adopted");
}

/// The ControlPlane has just been made, beside the Active set that owns the masters.
fn beside_an_active_set() -> Cluster {
    let mut cluster = Cluster::installed(3);
    cluster.control_plane.metadata.creation_timestamp = cluster.snapshot.now;
    cluster.snapshot.control_plane_machine_set =
        Ok(from_json(json!({"metadata": {"uid": "set"}, "spec": {"state": "Active"}})));
    let owner = json!([{"apiVersion": "v1", "kind": "ControlPlaneMachineSet", "name": "cluster", "uid": "set", "controller": true}]);
    cluster.machines().iter_mut().for_each(|it| it.metadata.owner_references = from_json(owner.clone()));
    settle_quietly(&mut cluster);
    cluster
}

#[test]
fn a_takeover_from_the_control_plane_machine_set_is_never_degraded() {
    let mut cluster = beside_an_active_set();
    let now = cluster.snapshot.now;
    cluster
        .snapshot
        .control_plane_machine_set
        .iter_mut()
        .flatten()
        .for_each(|it| it.metadata.deletion_timestamp = Some(now));
    cluster.pass_time(60);
    settle_quietly(&mut cluster);
    // Its watch can be ahead of the Machines'.
    cluster.snapshot.control_plane_machine_set = Ok(None);
    settle_quietly(&mut cluster);
    assert_eq!(cluster.condition("Adopted"), "False ForeignController");
}

#[test]
fn an_active_set_that_nobody_deletes_soon_needs_a_person() {
    assert_eq!(overdue_after(&mut beside_an_active_set(), 15).reason, "ForeignController");
}
