//! People run what status prints, so a remedy must be as safe as a step, and must name the real cause.

use serde_json::json;

use super::{
    cluster::{Cluster, Spoil, from_json},
    installer::etcd_hook,
    oddities::lose_instance,
    preflight::ask_to_replace,
    stalls::{STUCK_AFTER, delete_m1_and_join_its_successor, draining, overdue_after, start_upgrade},
};
use crate::model::Hook;

fn offers(cluster: &Cluster, command: &str) -> bool {
    cluster.plan().status.waits.iter().any(|wait| wait.command.contains(command))
}

#[test]
fn with_two_voters_a_master_that_may_be_a_learner_is_neither_deleted_nor_offered_for_deletion() {
    let mut cluster = Cluster::adopted(3);
    cluster.calm_down();
    cluster.remove_member("m-2");
    cluster.steps_after(3600);
    assert!(!offers(&cluster, " delete "));
    assert!(cluster.message("Degraded").contains("stop its instance without terminating it"));
    ask_to_replace(&mut cluster, "m-2");
    assert_eq!((cluster.steps_after(0), cluster.why_nothing_starts()), (vec![], "LearnerStuck".into()));
}

#[test]
fn with_a_voter_to_spare_a_master_that_does_not_vote_has_its_time_to_join() {
    let mut cluster = Cluster::adopted(5);
    cluster.calm_down();
    cluster.remove_member("m-2");
    cluster.set_guard("m-2", true);
    cluster.pass_time(299);
    assert!(!offers(&cluster, " delete "));
    cluster.pass_time(1);
    assert!(offers(&cluster, " delete machine/m-2"));
}

#[test]
fn no_command_removes_the_member_of_a_master_that_may_only_be_rebooting() {
    for (is_upgrading, patience) in [(false, 300), (true, 3600)] {
        let mut cluster = Cluster::adopted(3);
        cluster.calm_down();
        cluster.start_revision_on("m-0");
        if is_upgrading {
            start_upgrade(&mut cluster);
        }
        cluster.machine("m-0").spec.lifecycle_hooks.pre_drain.push(etcd_hook());
        cluster.delete("m-0");
        cluster.pass_time(900);
        cluster.power("m-0", false);
        cluster.pass_time(patience - 1);
        assert!(!offers(&cluster, "member remove"));
        cluster.pass_time(1);
        assert!(offers(&cluster, "member remove id-m-0"));
    }
}

#[test]
fn no_command_removes_a_former_masters_member_that_etcd_may_need() {
    let mut cluster = Cluster::adopted(3);
    cluster.delete("m-0");
    cluster.settle();
    cluster.machines().remove(0);
    cluster.settle();
    assert!(!offers(&cluster, "member remove"), "it is a live third voter");
    cluster.power("m-0", false);
    assert!(offers(&cluster, "member remove id-m-0"));
    cluster.set_guard("m-1", false);
    assert!(!offers(&cluster, "member remove"), "one of two would be healthy");

    cluster.set_guard("m-1", true);
    cluster.power("m-0", true);
    let new = cluster.newest(0);
    cluster.join(&new);
    assert!(offers(&cluster, "member remove id-m-0"), "three others vote");
}

#[test]
fn nobody_is_told_to_uncordon_a_node_that_an_upgrade_drains() {
    let mut cluster = draining();
    start_upgrade(&mut cluster);
    cluster.node("m-1").spec.unschedulable = true;
    cluster.settle();
    let wait = overdue_after(&mut cluster, 3600);
    assert_eq!((wait.reason.as_str(), wait.command.as_str()), ("NodeCordoned", ""));

    cluster.power("m-1", true);
    cluster.node("m-1").spec.unschedulable = false;
    assert_eq!(overdue_after(&mut cluster, STUCK_AFTER).reason, "Draining");
}

#[test]
fn another_partys_hook_is_named_with_its_owner() {
    for is_before_the_drain in [true, false] {
        let mut cluster = draining();
        let hooks = &mut cluster.machine("m-0").spec.lifecycle_hooks;
        let hook = Hook { name: "Backup".into(), owner: "acme".into() };
        if is_before_the_drain {
            hooks.pre_drain.push(hook);
        } else {
            hooks.pre_terminate.push(hook);
            assert!(cluster.plan().status.waits.iter().all(|wait| wait.reason != "OtherHook"));
            cluster.machine("m-0").status.conditions = from_json(json!([]));
        }
        cluster.settle();
        let wait = overdue_after(&mut cluster, STUCK_AFTER);
        assert!(wait.reason == "OtherHook" && wait.message.contains("Backup of acme"), "{wait:?}");
    }
}

/// The successor of m-1 votes, and the etcd operator does not remove the old member.
fn leave_a_member_in_place(cluster: &mut Cluster) {
    cluster.machine("m-1").spec.lifecycle_hooks.pre_drain.push(etcd_hook());
    delete_m1_and_join_its_successor(cluster);
}

#[test]
fn a_replacement_that_waits_for_its_old_master_is_reported_by_what_holds_that() {
    let mut cluster = Cluster::adopted(3);
    leave_a_member_in_place(&mut cluster);
    let wait = overdue_after(&mut cluster, STUCK_AFTER);
    assert_eq!((wait.reason.as_str(), wait.subject.as_str()), ("EtcdOperatorHook", "Machine/m-1"));
}

#[test]
fn a_long_trial_in_one_slot_hides_no_stall_in_another() {
    let mut cluster = Cluster::adopted(3);
    cluster.set_spec(json!({"rollout": {"settleTime": "24h"}}));
    ask_to_replace(&mut cluster, "m-0");
    cluster.settle();
    let new = cluster.newest(0);
    cluster.join(&new);
    leave_a_member_in_place(&mut cluster);
    assert!(cluster.plan().status.waits.iter().any(|wait| wait.reason == "Settling"));
    assert_eq!(overdue_after(&mut cluster, STUCK_AFTER).reason, "EtcdOperatorHook");
}

#[test]
fn a_budget_that_an_upgrade_has_removed_has_time_to_come_back() {
    let mut cluster = Cluster::adopted(3);
    cluster.snapshot.budget = Ok(None);
    assert_eq!(cluster.condition("Degraded"), "True BudgetMissing");
    let conditions = json!([{"type": "Progressing", "status": "True"}]);
    cluster.snapshot.cluster_version = Ok(from_json(json!({"status": {"conditions": conditions}})));
    cluster.settle();
    assert_eq!(overdue_after(&mut cluster, 3600).reason, "BudgetMissing");
}

#[test]
fn the_alarm_for_a_master_says_what_repair_will_do_about_it() {
    let cases: [(Spoil, &str); 6] = [
        (|it| it.power("m-0", false), "it is replaced at 2027-01-04T13:05:03Z"),
        (|it| lose_instance(it, "m-0"), "Its Node is Ready, and would show a death by"),
        (|it| drop(it.snapshot.nodes.as_mut().unwrap().remove(0)), "has no Node. Unless it returns"),
        (
            |it| {
                it.power("m-0", false);
                it.pass_time(300)
            },
            "is due for repair, which the health check has yet to ask for",
        ),
        (
            |it| {
                it.power("m-0", false);
                it.power("m-1", false);
                it.pass_time(300)
            },
            "Repair waits, with TooManyUnhealthy",
        ),
        (
            |it| {
                it.power("m-0", false);
                it.set_spec(json!({"paused": true}));
                it.pass_time(300)
            },
            "spec.paused is set",
        ),
    ];
    for (spoil, expected) in cases {
        let mut cluster = Cluster::adopted(3);
        spoil(&mut cluster);
        let master = cluster.plan().status.machines.remove(0);
        let message = master.waiting_for.unwrap().message;
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn in_a_restore_only_a_master_with_no_ready_node_may_be_given_up() {
    let mut cluster = Cluster::adopted(3);
    cluster.remove_member("m-1");
    cluster.remove_member("m-2");
    assert!(cluster.message("Degraded").contains("Keep the other masters"));
    cluster.power("m-2", false);
    assert!(cluster.message("Degraded").contains("If the masters that have no Ready Node are lost"));
}

#[test]
fn a_former_masters_member_is_blamed_only_once_it_has_kept_a_successor_out_for_long() {
    let mut cluster = Cluster::adopted(3);
    cluster.power("m-0", false);
    cluster.delete("m-0");
    cluster.settle();
    cluster.terminate("m-0");
    let new = cluster.newest(0);
    cluster.boot(&new);
    cluster.settle();
    let is_blamed = |it: &Cluster| it.plan().status.waits.iter().any(|it| it.reason == "MemberRemovalNeeded");
    cluster.pass_time(STUCK_AFTER - 1);
    assert!(!is_blamed(&cluster));
    cluster.pass_time(1);
    assert!(is_blamed(&cluster));
    cluster.power(&new, false);
    cluster.pass_time(STUCK_AFTER);
    assert!(!is_blamed(&cluster), "it could not join in any case");
}
