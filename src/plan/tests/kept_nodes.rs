//! The finalizer on the masters' Nodes.

use super::{
    cluster::{Cluster, Spoil},
    installer::etcd_hook,
};
use crate::{
    model::{MAINTENANCE_LABEL, Unreadable},
    plan::safety::disruption::Disruption::{Discard, LetNodeGo},
};

const NOTHING: [&str; 0] = [];
const LET_GO: [&str; 1] = ["NodeLetGo node-m-0"];

fn calm(masters: u8) -> Cluster {
    let mut cluster = Cluster::adopted(masters);
    cluster.calm_down();
    cluster.settle();
    cluster
}

/// m-0's instance is gone, and the cloud has deleted its Node.
fn terminated(masters: u8) -> Cluster {
    let mut cluster = calm(masters);
    cluster.power("m-0", false);
    cluster.delete_node("m-0");
    cluster
}

fn protected_nodes(cluster: &Cluster) -> usize {
    cluster.snapshot.nodes.iter().flatten().filter(|node| node.is_protected()).count()
}

#[test]
fn a_terminated_masters_node_stays_until_the_gate_lets_its_machine_go() {
    let mut cluster = terminated(3);
    cluster.machine("m-0").spec.lifecycle_hooks.pre_drain.push(etcd_hook());
    cluster.steps_after(3600);
    assert!(cluster.has_node("m-0"));
    assert!(
        cluster.plan().status.waits.iter().any(|it| it.reason == "NodeKept" && it.subject == "Node/node-m-0")
    );

    cluster.delete("m-0");
    cluster.steps_after(100);
    cluster.remove_member("m-0");
    cluster.lift_etcd_hook("m-0");
    assert!(cluster.steps_after(0).contains(&"Released m-0".into()) && cluster.has_node("m-0"));
    assert_eq!(cluster.condition("Degraded"), "False AsExpected");
    assert_eq!(cluster.steps_after(90), ["Departed m-0"]);
    assert!(!cluster.has_node("m-0"));
}

#[test]
fn a_ready_node_goes_at_once_and_is_protected_again_when_its_kubelet_registers() {
    let mut cluster = calm(3);
    let mut again = cluster.node("m-0").clone();
    again.metadata.finalizers = vec!["example.com/other".into()];
    cluster.delete_node("m-0");
    assert_eq!(cluster.steps_after(0), LET_GO);
    cluster.snapshot.nodes.as_mut().unwrap().push(again);
    cluster.settle();
    assert!(cluster.node("m-0").is_protected());
    assert_eq!(cluster.node("m-0").metadata.finalizers[0], "example.com/other");
}

#[test]
fn a_dead_masters_node_goes_at_once_where_five_can_spare_it() {
    assert_eq!(terminated(5).steps_after(0), LET_GO);
    let mut cluster = terminated(5);
    cluster.power("m-1", false);
    assert_eq!(cluster.steps_after(3600), NOTHING);
}

#[test]
fn a_survivors_node_stays_while_etcd_has_no_voter_to_spare() {
    let mut cluster = calm(3);
    cluster.power("m-1", false);
    cluster.delete_node("m-0");
    assert_eq!(cluster.steps_after(200), NOTHING);
    cluster.power("m-1", true);
    assert_eq!(cluster.steps_after(0), LET_GO);
}

#[test]
fn with_two_voters_the_ready_node_that_the_installer_stalls_on_stays_whether_or_not_it_is_discarded() {
    for is_discarded in [false, true] {
        let (mut cluster, new) = super::installer::two_voters(|_| ());
        cluster.boot(&new);
        cluster.settle();
        cluster.start_revision_on(&new);
        if is_discarded {
            cluster.delete(&new);
        }
        cluster.delete_node(&new);
        cluster.steps_after(600);
        assert!(cluster.has_node(&new));
        // The old master's Node need not wait for it, which would keep this one from being given up.
        assert_eq!(cluster.has_node("m-0") && cluster.node("m-0").is_protected(), is_discarded);
    }
}

#[test]
fn after_a_restore_a_ready_node_goes_so_that_its_master_can_rejoin() {
    let mut cluster = calm(3);
    ["m-0", "m-1"].into_iter().for_each(|name| cluster.remove_member(name));
    cluster.delete_node("m-0");
    assert_eq!(cluster.steps_after(0), LET_GO);
}

#[test]
fn a_master_that_returns_to_its_deleted_node_keeps_it_until_quorate_is_paused() {
    let mut cluster = terminated(3);
    cluster.steps_after(120);
    cluster.power("m-0", true);
    assert_eq!(
        (cluster.steps_after(86_400), cluster.condition("Degraded")),
        (vec![], "False AsExpected".into())
    );
    cluster.control_plane.spec.paused = true;
    assert_eq!(cluster.steps_after(0), LET_GO);
}

#[test]
fn an_opt_out_puts_no_finalizer_on_so_that_a_refused_one_holds_nothing_up() {
    let mut cluster = calm(3);
    cluster.snapshot.nodes.iter_mut().flatten().for_each(|node| node.metadata.finalizers.clear());
    cluster.control_plane.metadata.deletion_timestamp = Some(cluster.snapshot.now);
    for _ in 0..10 {
        cluster.pass_alone();
        assert_eq!(protected_nodes(&cluster), 0);
    }
    assert!(cluster.control_plane.metadata.finalizers.is_empty());
}

#[test]
fn an_opt_out_that_a_kept_node_holds_in_a_revision_asks_for_the_dead_machines_deletion() {
    let mut cluster = terminated(3);
    cluster.start_revision_on("m-0");
    cluster.control_plane.metadata.deletion_timestamp = Some(cluster.snapshot.now);
    cluster.steps_after(300);
    let wait = cluster.plan().status.waits.into_iter().find(|it| it.reason == "NodeKept").unwrap();
    assert!(wait.overdue && wait.command.contains("delete machine/m-0"), "{wait:?}");
    cluster.delete("m-0");
    assert_eq!(cluster.steps_after(0)[0], "Released m-0");
    assert_eq!(cluster.machines().len(), 4);
}

#[test]
fn a_terminated_successors_kept_node_frees_the_old_one_and_is_then_given_up() {
    let (mut cluster, new) = super::installer::two_voters(super::installer::in_a_revision);
    cluster.boot(&new);
    cluster.settle();
    cluster.power(&new, false);
    cluster.machine(&new).status.phase = "Failed".into();
    cluster.delete_node(&new);
    cluster.entry(&new);
    assert_eq!(cluster.steps_after(0), ["Departed m-0"]);
    cluster.terminate("m-0");
    cluster.settle();
    assert_eq!(cluster.steps_after(10)[0], format!("AttemptDiscarded {new}"));
    assert!(cluster.has_node(&new));
}

#[test]
fn a_deleted_node_stays_while_anything_about_etcd_is_unknown() {
    let spoilers: [Spoil; 3] = [
        |it| it.list_node_names(),
        |it| it.snapshot.machines = Err(Unreadable("forbidden".into())),
        |it| it.snapshot.guards = Err(Unreadable("forbidden".into())),
    ];
    for spoil in spoilers {
        let mut cluster = terminated(5);
        spoil(&mut cluster);
        cluster.pass_alone();
        assert!(cluster.has_node("m-0"));
    }
}

#[test]
fn a_node_whose_machine_is_gone_is_not_kept() {
    let mut cluster = terminated(3);
    cluster.machines().remove(0);
    cluster.pass_alone();
    assert!(!cluster.has_node("m-0"));
}

#[test]
fn a_hook_that_someone_takes_off_a_master_that_stays_frees_no_node() {
    let mut cluster = terminated(3);
    cluster.machine("m-0").spec.lifecycle_hooks.remove_departure_hook();
    assert_eq!(cluster.steps_after(0), ["HooksAdded m-0"]);
    assert!(cluster.has_node("m-0"));
}

#[test]
fn a_stalled_leader_cannot_let_a_node_go_once_the_next_has_decided_otherwise() {
    let mut cluster = terminated(5);
    let stalled = cluster.plan();
    assert_eq!(stalled.status.claim.as_ref().unwrap().machine, "node-m-0");
    cluster.control_plane.status = stalled.status;
    let version = cluster.node("m-0").metadata.resource_version.clone();
    cluster.power("m-1", false);
    assert_eq!(cluster.steps_after(0), ["ClaimWithdrawn node-m-0"]);
    assert_ne!(cluster.node("m-0").metadata.resource_version, version);
    assert_eq!(cluster.control_plane.status.claim, None);
}

#[test]
fn opting_out_takes_every_finalizer_off_before_the_control_plane_goes() {
    let mut cluster = calm(3);
    assert_eq!(protected_nodes(&cluster), 3);
    cluster.control_plane.metadata.deletion_timestamp = Some(cluster.snapshot.now);
    for _ in 0..10 {
        cluster.pass_alone();
        assert!(!cluster.control_plane.metadata.finalizers.is_empty() || protected_nodes(&cluster) == 0);
    }
    assert!(cluster.control_plane.metadata.finalizers.is_empty());
}

#[test]
fn opting_out_lets_a_kept_node_go_only_once_that_starts_no_revision() {
    let mut cluster = terminated(3);
    cluster.control_plane.metadata.deletion_timestamp = Some(cluster.snapshot.now);
    assert_eq!(cluster.steps_after(89), NOTHING);
    let steps = cluster.steps_after(1);
    assert_eq!((steps[0].as_str(), steps.last().unwrap().as_str()), (LET_GO[0], "OptedOut cluster"));
}

#[test]
fn an_opt_out_keeps_a_dead_voters_node_until_the_cloud_could_delete_it_with_no_revision() {
    let mut cluster = calm(3);
    cluster.power("m-0", false);
    cluster.control_plane.metadata.deletion_timestamp = Some(cluster.snapshot.now);
    cluster.steps_after(89);
    assert_eq!(protected_nodes(&cluster), 3);
    assert_eq!(cluster.steps_after(1).last().unwrap(), "OptedOut cluster");
}

#[test]
fn an_opt_out_waits_for_no_master_that_is_down_and_has_no_vote_or_no_finalizer() {
    let cases: [Spoil; 2] = [|it| it.remove_member("m-0"), |it| it.node("m-0").metadata.finalizers.clear()];
    for spoil in cases {
        let mut cluster = calm(3);
        cluster.power("m-0", false);
        spoil(&mut cluster);
        cluster.control_plane.metadata.deletion_timestamp = Some(cluster.snapshot.now);
        assert_eq!(cluster.steps_after(0).last().unwrap(), "OptedOut cluster");
    }
}

#[test]
fn an_opt_out_is_not_held_by_a_list_that_names_a_dead_majority() {
    let mut cluster = calm(3);
    cluster.start_revision_on("m-0");
    ["m-0", "m-1"].into_iter().for_each(|name| cluster.power(name, false));
    cluster.control_plane.metadata.deletion_timestamp = Some(cluster.snapshot.now);
    assert_eq!(cluster.steps_after(0).last().unwrap(), "OptedOut cluster");
}

#[test]
fn an_opt_out_offers_no_deletion_of_a_master_under_maintenance() {
    let mut cluster = calm(3);
    cluster.node("m-0").metadata.labels.insert(MAINTENANCE_LABEL.into(), "true".into());
    cluster.power("m-0", false);
    cluster.start_revision_on("m-0");
    cluster.settle();
    cluster.control_plane.metadata.deletion_timestamp = Some(cluster.snapshot.now);
    cluster.steps_after(86_400);
    let wait = cluster.plan().status.waits.into_iter().find(|it| it.reason == "NodeKept").unwrap();
    assert_eq!(wait.command, "");
}

#[test]
fn a_dead_voters_node_that_an_opt_out_awaits_goes_though_another_guard_fails() {
    let mut cluster = terminated(3);
    cluster.set_guard("m-1", false);
    cluster.control_plane.metadata.deletion_timestamp = Some(cluster.snapshot.now);
    cluster.settle();
    assert_eq!(cluster.steps_after(90)[0], LET_GO[0]);
}

#[test]
fn the_ready_node_of_a_voter_whose_guard_fails_stays_while_the_majority_needs_its_etcd() {
    let mut cluster = calm(3);
    cluster.set_guard("m-0", false);
    cluster.power("m-1", false);
    cluster.delete_node("m-0");
    cluster.steps_after(3600);
    assert!(cluster.has_node("m-0"));
    cluster.power("m-1", true);
    assert_eq!(cluster.steps_after(0), LET_GO);
}

#[test]
fn a_dead_successor_that_the_installer_has_passed_does_not_wait_for_the_node_that_waits_for_a_successor() {
    let (mut cluster, new) = super::installer::two_voters(super::installer::in_a_revision);
    cluster.boot(&new);
    cluster.power(&new, false);
    cluster.entry(&new).current_revision = cluster.etcd().latest_available_revision;
    cluster.settle();
    assert_eq!(cluster.gate("m-0"), "KeptForInstaller");
    assert_ne!(cluster.verdict(&new, Discard), "MasterLeaving");

    // An old master that has yet to be released waits for something else, and so does one whose successor is behind.
    let held = cluster.machine("m-1").spec.lifecycle_hooks.clone();
    let released = std::mem::replace(&mut cluster.machine("m-0").spec.lifecycle_hooks, held);
    assert_eq!(cluster.verdict(&new, Discard), "MasterLeaving");
    cluster.machine("m-0").spec.lifecycle_hooks = released;
    cluster.entry(&new).current_revision = 0;
    assert_eq!(cluster.verdict(&new, Discard), "MasterLeaving");
}

#[test]
fn the_deleted_node_of_a_master_that_is_only_restarting_stays() {
    let mut cluster = calm(3);
    cluster.start_revision_on("m-0");
    cluster.set_guard("m-0", false);
    cluster.delete_node("m-0");
    assert_eq!(cluster.verdict("m-0", LetNodeGo), "NodeKept");
}

#[test]
fn the_nodes_of_a_cluster_that_an_earlier_release_adopted_are_protected_and_nothing_else_changes() {
    let mut cluster = calm(3);
    cluster.snapshot.nodes.iter_mut().flatten().for_each(|node| node.metadata.finalizers.clear());
    assert_eq!((cluster.settle().len(), protected_nodes(&cluster)), (0, 3));
}

#[test]
fn while_paused_the_node_of_a_master_that_may_register_again_goes_once_that_starts_no_revision() {
    for (phase, goes) in [("Running", true), ("Failed", false)] {
        let mut cluster = terminated(3);
        cluster.control_plane.spec.paused = true;
        cluster.machine("m-0").status.phase = phase.into();
        assert_eq!(cluster.steps_after(89), NOTHING);
        assert_eq!(cluster.steps_after(1) == LET_GO, goes);
    }
}

#[test]
fn after_a_restore_the_node_of_the_survivor_of_a_dead_master_and_of_a_deleted_one_each_stays() {
    let cases: [(&str, Spoil); 3] =
        [("m-2", |_| ()), ("m-0", |it| it.power("m-0", false)), ("m-0", |it| it.delete("m-0"))];
    for (name, change) in cases {
        let mut cluster = calm(3);
        ["m-0", "m-1"].into_iter().for_each(|name| cluster.remove_member(name));
        change(&mut cluster);
        cluster.delete_node(name);
        cluster.steps_after(0);
        assert!(cluster.has_node(name));
    }
}

#[test]
fn no_node_is_kept_where_there_is_no_installer() {
    let mut cluster = terminated(3);
    cluster.snapshot.etcd_operator = Ok(None);
    assert_eq!(cluster.steps_after(0), LET_GO);
}

#[test]
fn a_pause_frees_no_node_whose_machine_is_at_the_gate() {
    let mut cluster = terminated(3);
    cluster.control_plane.spec.paused = true;
    cluster.machine("m-0").spec.lifecycle_hooks.pre_drain.push(etcd_hook());
    cluster.delete("m-0");
    cluster.steps_after(90);
    assert!(cluster.has_node("m-0"));
}

#[test]
fn an_awaited_node_stays_while_another_is_behind_and_not_for_being_behind_itself() {
    for (behind, goes) in [("m-0", true), ("m-1", false)] {
        let mut cluster = terminated(3);
        cluster.control_plane.spec.paused = true;
        cluster.start_revision_on(behind);
        cluster.calm_down();
        cluster.entry(behind).current_revision -= 1;
        assert_eq!(cluster.steps_after(90) == LET_GO, goes);
    }
}

#[test]
fn the_ready_node_of_a_voter_whose_etcd_is_down_goes_once_the_operator_must_know() {
    let mut cluster = calm(3);
    cluster.set_guard("m-0", false);
    cluster.delete_node("m-0");
    assert_eq!(cluster.steps_after(89), NOTHING);
    assert_eq!(cluster.steps_after(1), LET_GO);
}

#[test]
fn a_master_that_returns_to_its_deleted_node_does_not_keep_it_without_a_vote_or_in_an_opt_out() {
    let cases: [Spoil; 2] = [
        |it| it.remove_member("m-0"),
        |it| it.control_plane.metadata.deletion_timestamp = Some(it.snapshot.now),
    ];
    for change in cases {
        let mut cluster = terminated(5);
        cluster.pass_time(120);
        cluster.power("m-0", true);
        change(&mut cluster);
        assert!(cluster.steps_after(0).contains(&LET_GO[0].into()));
    }
}

#[test]
fn a_node_that_is_deleted_in_the_second_in_which_it_turned_ready_goes() {
    let mut cluster = calm(3);
    cluster.power("m-0", true);
    cluster.delete_node("m-0");
    assert_eq!(cluster.steps_after(0), LET_GO);
}

#[test]
fn a_kept_node_asks_for_no_deletion_outside_an_opt_out_before_its_masters_time_is_up_or_if_it_goes_soon() {
    let cases: [Spoil; 3] = [
        |it| {
            it.control_plane.metadata.deletion_timestamp = None;
            it.control_plane.spec.paused = true;
            it.start_revision_on("m-0");
            it.pass_time(300);
        },
        |it| it.start_revision_on("m-0"),
        |it| {
            it.pass_time(300);
            it.delete_node("m-0");
        },
    ];
    for (index, change) in cases.into_iter().enumerate() {
        let mut cluster = terminated(3);
        cluster.settle();
        cluster.control_plane.metadata.deletion_timestamp = Some(cluster.snapshot.now);
        change(&mut cluster);
        let waits = cluster.plan().status.waits;
        let wait = waits.iter().find(|it| it.reason == "KeptForInstaller");
        assert!(wait.is_some_and(|it| it.command.is_empty()), "{index}: {waits:?}");
    }
}

#[test]
fn of_five_the_node_of_a_master_that_dies_after_its_deletion_goes() {
    let mut cluster = calm(5);
    cluster.delete_node("m-0");
    cluster.pass_time(1);
    cluster.power("m-0", false);
    assert_eq!(cluster.steps_after(0), LET_GO);
}
