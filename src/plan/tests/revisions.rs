//! Calm, settling, and restarts that are no fault.

use quorate_api::{Cause, ReplacementResult, ReplacementStep, Strategy};
use serde_json::json;

use super::{
    cluster::{Cluster, Spoil},
    preflight::ask_to_replace,
    rollout::{resize_to, resizing},
};
use crate::plan::safety::turns;

const NOTHING: [&str; 0] = [];

fn calm_cluster() -> Cluster {
    let mut cluster = Cluster::adopted(3);
    cluster.calm_down();
    cluster.settle();
    cluster
}

/// m-0's successor, whose name is given, votes, and it has just turned calm.
fn successor_votes() -> (Cluster, String) {
    let (mut cluster, new) = resizing();
    cluster.join(&new);
    cluster.calm_down();
    assert_eq!(cluster.steps_after(0), NOTHING);
    (cluster, new)
}

/// m-0 has gone, the revision that follows has begun, and no other master is due.
fn old_master_is_gone() -> (Cluster, String) {
    let (mut cluster, new) = successor_votes();
    cluster.steps_after(120);
    cluster.control_plane.spec.rollout.strategy = Strategy::OnDelete;
    cluster.remove_member("m-0");
    cluster.settle();
    cluster.terminate("m-0");
    cluster.calm_down();
    cluster.start_revision_on("m-1");
    assert_eq!(cluster.steps_after(0), NOTHING);
    assert_eq!(cluster.plan().status.replacement.unwrap().step, ReplacementStep::Settling);
    (cluster, new)
}

fn restart(cluster: &mut Cluster, name: &str) {
    cluster.start_revision_on(name);
    cluster.set_guard(name, false);
}

#[test]
fn a_restart_is_not_degraded_and_still_counts_as_down_for_quorum() {
    let mut cluster = calm_cluster();
    restart(&mut cluster, "m-1");
    let status = cluster.plan().status;
    assert_eq!(
        (cluster.condition("Degraded").as_str(), status.tolerable_failures()),
        ("False AsExpected", 0)
    );
    assert_eq!(status.machines[1].waiting_for.as_ref().unwrap().reason, "Restarting");
}

#[test]
fn a_guard_that_fails_with_no_revision_under_way_is_degraded_after_unhealthy_after() {
    let mut cluster = calm_cluster();
    cluster.set_guard("m-1", false);
    assert_eq!(super::stalls::overdue_after(&mut cluster, 300).reason, "MasterUnhealthy");
}

#[test]
fn a_restart_does_not_change_the_order_in_which_masters_are_replaced() {
    let mut cluster = calm_cluster();
    restart(&mut cluster, "m-2");
    cluster.set_spec(resize_to("m5.2xlarge"));
    let next =
        cluster.ask("m-0", |facts, _| turns::next_to_replace(facts).map(|(it, _)| it.name().to_owned()));
    assert_eq!(next.as_deref(), Some("m-0"));
}

#[test]
fn a_restart_that_the_installer_walks_away_from_is_excused_for_two_minutes() {
    let mut cluster = calm_cluster();
    restart(&mut cluster, "m-1");
    cluster.steps_after(40);
    cluster.start_revision_on("m-2");
    cluster.steps_after(79);
    assert_eq!(cluster.wait_of("m-1").reason, "Restarting");
    cluster.steps_after(1);
    assert_eq!(cluster.wait_of("m-1").reason, "MasterUnhealthy");
}

#[test]
fn the_excuse_for_a_restart_ends_after_stuck_after_and_a_new_revision_does_not_renew_it() {
    let mut cluster = calm_cluster();
    restart(&mut cluster, "m-1");
    cluster.steps_after(899);
    cluster.start_revision_on("m-1");
    assert_eq!(cluster.condition("Degraded"), "False AsExpected");
    cluster.steps_after(1);
    assert_eq!(cluster.condition("Degraded"), "True MasterUnhealthy");
}

#[test]
fn a_guard_has_half_a_minute_to_notice_that_the_restart_is_over() {
    let mut cluster = calm_cluster();
    restart(&mut cluster, "m-1");
    cluster.steps_after(45);
    cluster.finish_revision_on("m-1");
    cluster.settle();
    cluster.entry("m-2").target_revision = cluster.etcd().latest_available_revision;
    cluster.steps_after(29);
    assert_eq!(cluster.wait_of("m-1").reason, "Restarting");
    cluster.steps_after(1);
    assert_eq!(cluster.wait_of("m-1").reason, "MasterUnhealthy");
}

#[test]
fn a_requested_master_is_deleted_first_for_its_guard_only_once_that_is_no_restart() {
    let mut cluster = calm_cluster();
    restart(&mut cluster, "m-1");
    ask_to_replace(&mut cluster, "m-1");
    cluster.settle();
    assert_eq!((cluster.steps_after(899), cluster.why_nothing_starts().as_str()), (vec![], "Restarting"));
    assert_eq!(cluster.steps_after(1)[0], "UnhealthyMasterDeleted m-1");
}

#[test]
fn a_rollout_waits_for_each_operator_and_says_for_which() {
    for (index, kind) in crate::model::KUBE_OPERATORS.into_iter().enumerate() {
        let mut cluster = calm_cluster();
        cluster.api_server().latest_available_revision += 1;
        cluster.snapshot.kube_operators.swap(0, index);
        cluster.set_spec(resize_to("m5.2xlarge"));
        assert_eq!(
            (cluster.steps_after(0), cluster.why_nothing_starts().as_str()),
            (vec![], "RevisionRollingOut")
        );
        assert!(cluster.message("Progressing").starts_with(kind));
    }
}

#[test]
fn a_master_that_is_behind_holds_up_every_replacement_but_its_own() {
    for (name, steps) in [("m-0", 1), ("m-1", 0)] {
        let mut cluster = calm_cluster();
        cluster.api_server().node_statuses[0].current_revision = 0;
        ask_to_replace(&mut cluster, name);
        assert_eq!(cluster.steps_after(0).len(), steps, "{name}");
    }
}

#[test]
fn the_resize_for_a_crash_looping_api_server_starts_after_stuck_after_with_a_warning() {
    let mut cluster = calm_cluster();
    cluster.api_server().latest_available_revision += 1;
    cluster.set_spec(resize_to("m5.2xlarge"));
    cluster.settle();
    assert_eq!((cluster.steps_after(899), cluster.plan().status.warnings), (vec![], vec![]));
    // A further revision is no progress.
    cluster.api_server().latest_available_revision += 1;
    assert_eq!(cluster.steps_after(1), ["MachineDetached m-0"]);
    assert_eq!(cluster.plan().status.warnings[0].reason, "RevisionStuck");
    assert_eq!(cluster.condition("Degraded"), "False AsExpected");
}

#[test]
fn an_operator_that_makes_progress_is_waited_for_beyond_stuck_after() {
    let mut cluster = calm_cluster();
    cluster.api_server().latest_available_revision += 1;
    cluster.set_spec(resize_to("m5.2xlarge"));
    cluster.settle();
    cluster.steps_after(899);
    cluster.api_server().node_statuses[1].current_revision += 1;
    cluster.settle();
    assert_eq!(cluster.steps_after(899), NOTHING);
}

#[test]
fn a_revision_of_etcd_that_is_stuck_keeps_holding_a_rollout_and_is_degraded() {
    let mut cluster = calm_cluster();
    cluster.start_revision_on("m-2");
    cluster.set_spec(resize_to("m5.2xlarge"));
    cluster.settle();
    assert_eq!(
        (cluster.steps_after(900), cluster.condition("Degraded").as_str()),
        (vec![], "True EtcdRevisionStuck")
    );
    assert!(cluster.message("Degraded").contains("on Node node-m-2"));
}

#[test]
fn the_old_master_goes_after_two_minutes_of_calm_which_anything_starts_again() {
    let cases: [Spoil; 3] = [
        |cluster| cluster.start_revision_on("m-1"),
        |cluster| cluster.api_server().latest_available_revision += 1,
        |cluster| cluster.set_guard("m-2", false),
    ];
    for disturb in cases {
        let (mut cluster, _) = successor_votes();
        cluster.pass_time(100);
        disturb(&mut cluster);
        assert_eq!(cluster.steps_after(100), NOTHING);
        cluster.calm_down();
        cluster.set_guard("m-2", true);
        cluster.settle();
        assert_eq!(
            (cluster.steps_after(119), cluster.condition("Progressing").as_str()),
            (vec![], "True Settling")
        );
        assert_eq!(cluster.steps_after(1)[0], "OldMasterDeleted m-0");
    }
}

#[test]
fn a_restart_that_quorate_did_not_see_starts_the_calm_again() {
    let (mut cluster, _) = successor_votes();
    cluster.pass_time(100);
    cluster.set_guard("m-2", true);
    assert_eq!(cluster.steps_after(119), NOTHING);
    assert_eq!(cluster.steps_after(1)[0], "OldMasterDeleted m-0");
}

#[test]
fn settle_time_is_as_set_and_otherwise_nothing_without_the_api_servers_object() {
    let cases: [(Spoil, i64); 3] = [
        (|cluster| cluster.control_plane.spec.rollout.settle_time = "1h".parse().ok(), 3600),
        (|cluster| cluster.control_plane.spec.rollout.settle_time = "0s".parse().ok(), 0),
        (|cluster| cluster.snapshot.kube_operators[0] = Ok(None), 0),
    ];
    for (set, seconds) in cases {
        let (mut cluster, _) = successor_votes();
        set(&mut cluster);
        assert!(seconds == 0 || cluster.steps_after(seconds - 1).is_empty());
        assert_eq!(cluster.steps_after(seconds.min(1))[0], "OldMasterDeleted m-0");
    }
}

#[test]
fn a_successor_that_dies_before_the_old_master_is_deleted_has_the_step_undone() {
    let (mut cluster, new) = successor_votes();
    cluster.control_plane.spec.rollout.max_attempts = Some(3);
    cluster.start_revision_on("m-1");
    cluster.power(&new, false);
    assert_eq!(cluster.steps_after(299), NOTHING);
    assert_eq!(cluster.steps_after(1)[0], "MachineReattached m-0");
    assert!(cluster.machine(&new).metadata.is_deleting() && !cluster.machine("m-0").metadata.is_deleting());
    assert_eq!(cluster.plan().status.rollback.unwrap().reason, "SuccessorDied");
}

#[test]
fn an_old_master_that_has_died_goes_without_a_calm_that_cannot_come() {
    let cases: [(Spoil, i64); 3] = [
        (|cluster| cluster.power("m-0", false), 60),
        (|cluster| cluster.set_guard("m-0", false), 120),
        // The installer targets a dead member too, which for a while looks like a restart.
        (|cluster| restart(cluster, "m-0"), 900),
    ];
    for (die, seconds) in cases {
        let (mut cluster, _) = successor_votes();
        cluster.start_revision_on("m-1");
        die(&mut cluster);
        let steps = [cluster.steps_after(0), cluster.steps_after(seconds)].concat();
        assert_eq!(steps[0], "OldMasterDeleted m-0");
    }
}

#[test]
fn attempts_that_failed_before_are_not_degraded_once_a_successor_votes() {
    let (mut cluster, _) = successor_votes();
    let record = cluster.control_plane.status.replacement.as_mut().unwrap();
    (record.attempt, record.last_error) = (4, "quota exceeded".into());
    assert_eq!(cluster.condition("Degraded"), "False AsExpected");
}

#[test]
fn a_blip_of_the_old_master_starts_the_trial_again_and_does_not_end_it() {
    let (mut cluster, _) = successor_votes();
    cluster.steps_after(100);
    cluster.set_guard("m-0", false);
    assert_eq!(cluster.steps_after(59), NOTHING);
    cluster.set_guard("m-0", true);
    cluster.settle();
    assert_eq!(cluster.steps_after(119), NOTHING);
    assert_eq!(cluster.steps_after(1)[0], "OldMasterDeleted m-0");
}

/// The API server's installer starts a revision on this master, and any successor has had none.
fn stall_api_server_on(cluster: &mut Cluster, name: &str) {
    let revisions = cluster.api_server();
    revisions.latest_available_revision += 1;
    for entry in &mut revisions.node_statuses {
        entry.target_revision = i64::from(entry.node_name == format!("node-{name}"));
        entry.current_revision *= i64::from(entry.node_name.starts_with("node-m-"));
    }
    cluster.settle();
}

#[test]
fn a_resize_begins_with_the_master_that_the_api_servers_installer_is_stuck_on() {
    let mut cluster = calm_cluster();
    stall_api_server_on(&mut cluster, "m-2");
    cluster.set_spec(resize_to("m5.2xlarge"));
    assert_eq!(cluster.steps_after(900), ["MachineDetached m-2"]);
}

#[test]
fn an_old_master_stays_for_a_successor_with_no_api_server_unless_it_is_what_keeps_that_away() {
    for (stuck_on, is_kept) in [("m-2", true), ("m-0", false)] {
        let (mut cluster, _) = successor_votes();
        stall_api_server_on(&mut cluster, stuck_on);
        let steps = [cluster.steps_after(900), cluster.steps_after(120)].concat();
        assert_eq!(steps.first().map(String::as_str), (!is_kept).then_some("OldMasterDeleted m-0"));
        assert_eq!(cluster.condition("Degraded") == "True RevisionStuck", is_kept);
    }
}

#[test]
fn a_successor_that_comes_after_a_stall_has_stuck_after_to_get_its_api_server() {
    let (mut cluster, new) = successor_votes();
    stall_api_server_on(&mut cluster, "m-2");
    cluster.pass_time(900);
    cluster.power(&new, true);
    assert_eq!(
        (cluster.steps_after(899), cluster.condition("Degraded").as_str()),
        (vec![], "False AsExpected")
    );
}

#[test]
fn an_undo_waits_for_the_old_masters_restart_and_is_not_given_up_for_it() {
    let (mut cluster, _) = successor_votes();
    restart(&mut cluster, "m-0");
    cluster.set_spec(json!({}));
    assert_eq!(
        (cluster.steps_after(0), cluster.condition("Progressing").as_str()),
        (vec![], "True Restarting")
    );
    cluster.set_guard("m-0", true);
    assert_eq!(cluster.steps_after(45)[0], "MachineReattached m-0");
}

#[test]
fn a_replacement_ends_only_after_settling_without_the_old_master_and_repair_is_armed_meanwhile() {
    let (mut cluster, _) = old_master_is_gone();
    assert!(cluster.steps_after(600).is_empty() && cluster.repair_is_armed());
    cluster.calm_down();
    cluster.settle();
    assert_eq!((cluster.steps_after(119), cluster.plan().status.history), (vec![], vec![]));
    cluster.steps_after(1);
    assert_eq!(cluster.plan().status.history[0].result, ReplacementResult::Succeeded);
}

#[test]
fn an_undo_settles_too_before_it_is_up_to_date() {
    let (mut cluster, new) = resizing();
    cluster.calm_down();
    cluster.set_spec(json!({}));
    cluster.settle();
    cluster.terminate(&new);
    cluster.settle();
    cluster.steps_after(119);
    assert_eq!(cluster.condition("UpToDate"), "False Replacing");
    cluster.steps_after(1);
    assert_eq!(cluster.condition("UpToDate"), "True UpToDate");
    assert_eq!(cluster.plan().status.history[0].result, ReplacementResult::Cancelled);
}

#[test]
fn settling_holds_up_neither_a_dead_masters_request_nor_an_opt_out() {
    let (mut cluster, _) = old_master_is_gone();
    cluster.calm_down();
    cluster.power("m-2", false);
    ask_to_replace(&mut cluster, "m-2");
    assert_eq!(cluster.steps_after(0)[0], "UnhealthyMasterDeleted m-2");

    let (mut cluster, _) = old_master_is_gone();
    cluster.control_plane.metadata.deletion_timestamp = Some(cluster.snapshot.now);
    assert_eq!(cluster.settle().last().unwrap(), "OptedOut cluster");
}

#[test]
fn a_new_master_that_goes_while_its_replacement_settles_has_a_replacement_of_its_own() {
    let (mut cluster, new) = old_master_is_gone();
    cluster.delete(&new);
    cluster.settle();
    let status = cluster.plan().status;
    let record = status.replacement.unwrap();
    assert_eq!(
        (record.machine, record.cause, record.attempt, status.history.len()),
        (new, Cause::Deleted, 1, 1)
    );
}

#[test]
fn the_next_slot_starts_beside_the_restart_in_hand_but_not_beside_a_guard_that_the_installer_has_left() {
    for has_moved_on in [false, true] {
        let (mut cluster, _) = old_master_is_gone();
        cluster.set_guard("m-1", false);
        if has_moved_on {
            cluster.finish_revision_on("m-1");
            cluster.entry("m-2").target_revision = cluster.etcd().latest_available_revision;
        }
        cluster.settle();
        cluster.control_plane.spec.rollout.strategy = Strategy::RollingUpdate;
        if has_moved_on {
            assert_eq!(cluster.steps_after(0), NOTHING);
            assert_eq!(cluster.wait_of("m-1").reason, "Restarting");
            cluster.set_guard("m-1", true);
        }
        assert_eq!(cluster.steps_after(0), ["MachineDetached m-1"]);
    }
}

#[test]
fn progressing_stays_true_between_two_slots_and_is_false_before_the_first() {
    let (mut cluster, _) = old_master_is_gone();
    cluster.calm_down();
    cluster.settle();
    cluster.pass_time(120);
    cluster.control_plane.spec.rollout.strategy = Strategy::RollingUpdate;
    cluster.pass_alone();
    // The next slot's turn has come, and a revision begins before anything is changed.
    cluster.start_revision_on("m-2");
    assert_eq!((cluster.steps_after(0), cluster.plan().status.replacement), (vec![], None));
    for _ in 0..2 {
        assert_eq!(cluster.condition("Progressing"), "True EtcdRevisionRollingOut");
        cluster.control_plane.status.conditions.clear();
    }
    cluster.control_plane.status.history.clear();
    assert_eq!(cluster.condition("Progressing"), "False EtcdRevisionRollingOut");
}

#[test]
fn a_repair_whose_successor_has_no_node_yet_is_not_two_masters_down() {
    let mut cluster = Cluster::adopted(3);
    cluster.power("m-0", false);
    cluster.delete("m-0");
    cluster.machine("m-0").spec.lifecycle_hooks.pre_drain.push(super::installer::etcd_hook());
    let before = cluster.control_plane.status.clone();
    cluster.settle();
    // The set can be quicker than quorate's first status.
    cluster.control_plane.status = before;
    assert_eq!(
        ["RepairAllowed", "Degraded"].map(|it| cluster.condition(it)),
        ["False NoVoterToSpare", "False AsExpected"]
    );
}

#[test]
fn with_no_settle_time_no_start_of_the_calm_is_stored() {
    let (mut cluster, new) = resizing();
    cluster.join(&new);
    assert_eq!(cluster.plan().status.replacement.unwrap().calm_since, None);
}

#[test]
fn only_the_return_of_a_voter_that_stays_starts_the_settling_over() {
    for (returned, is_deleted) in [("m-1", false), ("m-0", true), ("learner", true)] {
        let (mut cluster, _) = successor_votes();
        cluster.add_master("learner");
        cluster.boot("learner");
        cluster.pass_time(120);
        cluster.set_guard(returned, true);
        assert_eq!(cluster.steps_after(0).contains(&"OldMasterDeleted m-0".into()), is_deleted, "{returned}");
    }
}

#[test]
fn a_stuck_installer_keeps_no_old_master_that_is_down_or_has_no_pod_that_its_successor_lacks() {
    fn set_revision(cluster: &mut Cluster, name: &str, revision: i64) {
        let mut entries = cluster.api_server().node_statuses.iter_mut();
        entries.find(|it| it.node_name == format!("node-{name}")).unwrap().current_revision = revision;
    }
    let cases: [fn(&mut Cluster, &str); 3] = [
        |cluster, _| cluster.power("m-0", false),
        |cluster, _| set_revision(cluster, "m-0", 0),
        |cluster, new| set_revision(cluster, new, 1),
    ];
    for (index, change) in cases.into_iter().enumerate() {
        let (mut cluster, new) = successor_votes();
        stall_api_server_on(&mut cluster, "m-2");
        change(&mut cluster, &new);
        let steps = [0, 900, 120].map(|seconds| cluster.steps_after(seconds)).concat();
        assert!(steps.contains(&"OldMasterDeleted m-0".into()), "{index}");
    }
}

#[test]
fn time_in_which_quorate_stands_down_is_no_calm() {
    let (mut cluster, _) = successor_votes();
    cluster.add_stray_node();
    cluster.steps_after(120);
    cluster.snapshot.nodes.as_mut().unwrap().pop();
    assert_eq!([cluster.steps_after(0), cluster.steps_after(119)], [NOTHING; 2]);
    assert_eq!(cluster.steps_after(1)[0], "OldMasterDeleted m-0");
}

#[test]
fn no_old_master_goes_back_into_its_set_while_quorate_stands_down() {
    let (mut cluster, new) = resizing();
    cluster.machines().retain(|it| it.metadata.name != new);
    cluster.add_stray_node();
    cluster.set_spec(json!({}));
    (0..3).for_each(|_| cluster.pass_alone());
    assert_eq!(cluster.machine("m-0").metadata.label(quorate_api::names::SLOT_LABEL), None);
}
