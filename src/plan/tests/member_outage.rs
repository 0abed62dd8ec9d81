//! `repair.memberUnhealthyAfter`.

use quorate_api::Cause;
use serde_json::json;

use super::{
    cluster::{Cluster, Spoil},
    repair::upgrading,
    stalls::STUCK_AFTER,
};
use crate::{
    model::{MAINTENANCE_LABEL, NO_QUORUM_CHECK},
    plan::safety::member_outage,
};

const PATIENCE: i64 = 20 * 60;
const NOTHING: [&str; 0] = [];

fn with_a_dead_etcd(masters: u8) -> Cluster {
    let mut cluster = Cluster::adopted(masters);
    cluster.calm_down();
    cluster.set_spec(json!({"repair": {"memberUnhealthyAfter": "20m"}}));
    cluster.set_guard("m-0", false);
    cluster
}

#[track_caller]
fn assert_deleted_after_the_whole_time(cluster: &mut Cluster) {
    assert_eq!([cluster.steps_after(0), cluster.steps_after(PATIENCE - 1)].concat(), NOTHING);
    assert_eq!(cluster.steps_after(1)[0], "DeadMasterDeleted m-0");
    assert_eq!(cluster.control_plane.status.replacement.as_ref().unwrap().cause, Cause::Unhealthy);
}

#[test]
fn a_member_that_is_down_or_missing_on_a_ready_node_is_repaired_like_a_dead_master() {
    assert_deleted_after_the_whole_time(&mut with_a_dead_etcd(3));
    let mut cluster = with_a_dead_etcd(3);
    cluster.remove_member("m-0");
    assert_deleted_after_the_whole_time(&mut cluster);
}

#[test]
fn an_upgrade_a_shared_outage_and_a_restore_never_count() {
    fn override_quorum_check(cluster: &mut Cluster, is_off: bool) {
        let operator = cluster.snapshot.etcd_operator.as_mut().unwrap().as_mut().unwrap();
        operator.spec = json!({"unsupportedConfigOverrides": {NO_QUORUM_CHECK: is_off}});
    }
    let excuses: [(Spoil, Spoil); 5] = [
        (|it| upgrading(it, true), |it| upgrading(it, false)),
        (|it| it.set_guard("m-1", false), |it| it.set_guard("m-1", true)),
        (|it| it.remove_member("m-1"), |it| it.promote("m-1")),
        (Cluster::add_stray_node, |it| drop(it.snapshot.nodes.as_mut().unwrap().pop())),
        (|it| override_quorum_check(it, true), |it| override_quorum_check(it, false)),
    ];
    for (begin, end) in excuses {
        let mut cluster = with_a_dead_etcd(5);
        cluster.steps_after(0);
        cluster.pass_time(PATIENCE - 1);
        begin(&mut cluster);
        assert_eq!([cluster.steps_after(0), cluster.steps_after(10 * 3600)].concat(), NOTHING);
        end(&mut cluster);
        assert_deleted_after_the_whole_time(&mut cluster);
    }
}

#[test]
fn a_restart_for_a_revision_does_not_count_until_it_is_stuck() {
    let mut cluster = with_a_dead_etcd(3);
    cluster.start_revision_on("m-0");
    assert_eq!([cluster.steps_after(0), cluster.steps_after(STUCK_AFTER - 1)].concat(), NOTHING);
    cluster.pass_time(1);
    assert_deleted_after_the_whole_time(&mut cluster);
}

#[test]
fn a_recovery_that_quorate_did_not_see_starts_the_time_over() {
    let mut cluster = with_a_dead_etcd(3);
    cluster.steps_after(0);
    cluster.pass_time(PATIENCE);
    cluster.set_guard("m-0", false);
    assert_deleted_after_the_whole_time(&mut cluster);
}

#[test]
fn nothing_is_deleted_without_the_field_with_repair_held_or_where_etcd_says_the_member_is_well() {
    let holds: [Spoil; 4] = [
        |it| it.control_plane.spec.repair.member_unhealthy_after = None,
        |it| it.control_plane.spec.disable_node_auto_repair = true,
        |it| it.control_plane.spec.paused = true,
        Cluster::manage_members,
    ];
    for hold in holds {
        let mut cluster = with_a_dead_etcd(3);
        hold(&mut cluster);
        assert_eq!([cluster.steps_after(0), cluster.steps_after(10 * 3600)].concat(), NOTHING);
        assert_eq!(cluster.condition("Degraded"), "True MasterUnhealthy");
    }
}

#[test]
fn with_two_voters_a_possible_learner_is_left_to_a_person_while_a_revision_is_stuck() {
    let mut cluster = with_a_dead_etcd(3);
    cluster.remove_member("m-0");
    cluster.start_revision_on("m-0");
    assert_eq!([cluster.steps_after(0), cluster.steps_after(PATIENCE)].concat(), NOTHING);
    assert_eq!(cluster.condition("Degraded"), "True LearnerStuck");
}

#[test]
fn a_return_of_another_voter_or_a_reboot_of_a_master_with_no_vote_starts_the_time_over() {
    let cases: [Spoil; 2] = [|it| it.set_guard("m-1", true), |it| it.set_guard("m-0", false)];
    for change in cases {
        let mut cluster = with_a_dead_etcd(3);
        cluster.remove_member("m-0");
        cluster.steps_after(0);
        cluster.pass_time(PATIENCE);
        change(&mut cluster);
        assert_deleted_after_the_whole_time(&mut cluster);
    }
}

#[test]
fn no_time_runs_for_a_master_that_is_deleted_cordoned_under_maintenance_or_a_running_learner() {
    let cases: [Spoil; 4] = [
        |it| it.delete("m-0"),
        |it| it.node("m-0").spec.unschedulable = true,
        |it| _ = it.node("m-0").metadata.labels.insert(MAINTENANCE_LABEL.into(), "true".into()),
        |it| {
            it.remove_member("m-0");
            it.set_guard("m-0", true);
        },
    ];
    for (index, change) in cases.into_iter().enumerate() {
        let mut cluster = with_a_dead_etcd(3);
        assert!(cluster.ask("m-0", member_outage::down_since).is_some());
        change(&mut cluster);
        assert_eq!(cluster.ask("m-0", member_outage::down_since), None, "{index}");
    }
}

#[test]
fn no_time_runs_for_a_successor_that_is_joining() {
    let mut cluster = with_a_dead_etcd(3);
    cluster.delete("m-0");
    cluster.settle();
    let new = cluster.newest(0);
    cluster.boot(&new);
    assert_eq!(cluster.ask(&new, member_outage::down_since), None);
}
