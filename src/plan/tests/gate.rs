use serde_json::json;

use super::cluster::{Cluster, Spoil, from_json};
use crate::model::{ETCD_HOOK, Hook, Unreadable};
use crate::plan::in_memory::OpenShift;

/// m-0 is deleting, and its successor, whose name is given, has been made.
fn replacing_m0(masters: u8) -> (Cluster, String) {
    let mut cluster = Cluster::adopted(masters);
    cluster.delete("m-0");
    cluster.settle();
    let new = cluster.newest(0);
    (cluster, new)
}

#[test]
fn a_machine_that_never_had_a_node_goes_even_without_a_budget_or_a_voter_list() {
    let (mut cluster, new) = replacing_m0(3);
    cluster.delete(&new);
    (cluster.snapshot.budget, cluster.snapshot.voter_list) = (Ok(None), Ok(None));
    assert_eq!(cluster.gate(&new), "Released");
    cluster.snapshot.nodes = Err(Unreadable("forbidden".into()));
    assert_eq!(cluster.gate(&new), "Unreadable");
}

#[test]
fn a_master_whose_status_was_lost_is_not_taken_for_one_that_never_joined() {
    let mut cluster = Cluster::adopted(3);
    cluster.machine("m-0").status = Default::default();
    cluster.delete("m-0");
    assert_eq!(cluster.gate("m-0"), "SlotNotFilled");
    cluster.control_plane.status = Default::default();
    assert_eq!(cluster.gate("m-0"), "StandingDown");
}

#[test]
fn a_live_voter_is_held_until_its_own_slot_has_another_healthy_voter() {
    let (mut cluster, new) = replacing_m0(3);
    cluster.delete("m-1");
    cluster.boot(&new);
    cluster.set_guard(&new, true);
    assert_eq!(cluster.gate("m-0"), "SlotNotFilled", "a learner's guard can be Ready");
    cluster.promote(&new);
    assert_eq!([cluster.gate("m-0"), cluster.gate("m-1")], ["Released", "SlotNotFilled"]);
}

#[test]
fn a_live_voter_is_held_while_another_voter_is_unhealthy() {
    for break_it in [
        |cluster: &mut Cluster| cluster.set_guard("m-2", false),
        |cluster: &mut Cluster| cluster.node("m-2").status.conditions.0.clear(),
    ] {
        let (mut cluster, new) = replacing_m0(3);
        cluster.join(&new);
        break_it(&mut cluster);
        assert_eq!(cluster.gate("m-0"), "VoterUnhealthy");
    }
}

#[test]
fn a_live_voter_is_held_while_the_budget_would_not_hold_without_it() {
    let (mut cluster, new) = replacing_m0(3);
    cluster.join(&new);
    cluster.budget().status.current_healthy = 3;
    assert_eq!(cluster.gate("m-0"), "BudgetTooLow");
    cluster.add_master("stuck");
    cluster.boot("stuck");
    cluster.budget().status.current_healthy = 5;
    assert_eq!(cluster.gate("m-0"), "BudgetTooLow");
}

#[test]
fn evidence_that_is_missing_stale_or_unreadable_holds_a_master() {
    let cases: [(Spoil, &str); 8] = [
        (|cluster| cluster.snapshot.budget = Ok(None), "BudgetMissing"),
        (|cluster| cluster.budget().metadata.generation = 1, "BudgetStale"),
        (|cluster| cluster.snapshot.budget = Err(Unreadable("down".into())), "Unreadable"),
        (|cluster| cluster.snapshot.guards = Err(Unreadable("down".into())), "Unreadable"),
        (|cluster| cluster.snapshot.voter_list = Ok(None), "VoterListMissing"),
        (|cluster| cluster.voters().clear(), "VoterListMissing"),
        (|cluster| drop(cluster.voters().insert("node-m-1".into(), "10.0.0.2".into())), "VoterListUntrusted"),
        (|cluster| drop(cluster.voters().insert("ab".into(), "?".into())), "VoterListUntrusted"),
    ];
    for (spoil, reason) in cases {
        let (mut cluster, new) = replacing_m0(3);
        cluster.join(&new);
        assert_eq!(cluster.gate("m-0"), "Released");
        spoil(&mut cluster);
        assert_eq!(cluster.gate("m-0"), reason);
    }
}

#[test]
fn the_etcd_operator_goes_first_and_a_budget_that_allows_nothing_is_then_no_deadlock() {
    let (mut cluster, new) = replacing_m0(3);
    cluster
        .machine("m-0")
        .spec
        .lifecycle_hooks
        .pre_drain
        .push(Hook { name: ETCD_HOOK.into(), owner: "etcd".into() });
    cluster.join(&new);
    assert_eq!(cluster.gate("m-0"), "EtcdOperatorHook");
    cluster.voters().remove("id-m-0");
    assert_eq!(cluster.gate("m-0"), "GuardStillReady");
    cluster.set_guard("m-0", false);
    assert_eq!(cluster.budget().status.disruptions_allowed, 0);
    assert_eq!(cluster.settle(), ["Released m-0", "Departed m-0"]);
    assert!(cluster.machine("m-0").spec.lifecycle_hooks.has_etcd_hook());
}

#[test]
fn a_non_voter_is_held_while_a_voters_guard_is_not_ready() {
    let (mut cluster, new) = replacing_m0(3);
    cluster.join(&new);
    cluster.remove_member("m-0");
    cluster.set_guard("m-1", false);
    assert_eq!(cluster.gate("m-0"), "VoterUnhealthy");
}

#[test]
fn a_dead_voter_goes_only_while_the_others_are_a_majority_of_all_voters() {
    let (mut cluster, _) = replacing_m0(5);
    cluster.power("m-0", false);
    cluster.power("m-1", false);
    assert_eq!(cluster.gate("m-0"), "Released");
    cluster.set_guard("m-2", false);
    assert_eq!(cluster.gate("m-0"), "NoMajority");
}

#[test]
fn a_voter_with_only_its_node_or_only_its_guard_down_counts_as_live() {
    let (mut cluster, _) = replacing_m0(3);
    cluster.set_guard("m-0", false);
    assert_eq!(cluster.gate("m-0"), "SlotNotFilled");
    cluster.power("m-0", false);
    cluster.set_guard("m-0", true);
    assert_eq!(cluster.gate("m-0"), "SlotNotFilled");
}

#[test]
fn the_next_master_waits_until_the_last_ones_node_and_member_are_both_gone() {
    for members_go_first in [false, true] {
        let (mut cluster, first) = replacing_m0(3);
        cluster.delete("m-1");
        cluster.settle();
        let second = cluster.newest(1);
        cluster.join(&first);
        cluster.join(&second);
        if members_go_first {
            cluster.remove_member("m-0");
            cluster.remove_member("m-1");
        }
        assert_eq!(cluster.settle(), ["Released m-0", "Departed m-0"]);
        assert_eq!(cluster.gate("m-1"), "MasterLeaving");
        cluster.terminate("m-0");
        if !members_go_first {
            assert_eq!(
                [cluster.gate("m-1"), cluster.condition("Degraded")],
                ["MasterLeaving", "False AsExpected"]
            );
            cluster.remove_member("m-0");
        }
        assert_eq!(cluster.settle(), ["Released m-1", "Departed m-1"]);
    }
}

#[test]
fn a_released_voter_keeps_its_instance_until_it_is_drained_and_the_others_are_a_majority() {
    let (mut cluster, new) = replacing_m0(3);
    cluster.machine("m-0").status.conditions = from_json(json!([{"type": "Drainable", "status": "False"}]));
    cluster.join(&new);
    assert_eq!(cluster.settle(), ["Released m-0"]);
    assert_eq!(cluster.gate("m-0"), "Draining");
    cluster.machine("m-0").status.conditions.0.push(from_json(json!({"type": "Drained", "status": "True"})));
    cluster.power("m-1", false);
    assert_eq!(cluster.gate("m-0"), "NoMajority");
    cluster.power("m-1", true);
    assert_eq!(cluster.gate("m-0"), "Departed");
}

#[test]
fn quorate_stands_down_for_a_stray_voter_a_stray_node_or_too_few_voters() {
    let cases: [(Spoil, &str); 3] = [
        (|cluster| drop(cluster.voters().insert("ab".into(), "10.9.9.9".into())), "10.9.9.9"),
        (Cluster::add_stray_node, "Node stray"),
        (|cluster| cluster.voters().retain(|member, _| member == "id-m-1"), "1 voter"),
    ];
    for (restore, named) in cases {
        let mut cluster = Cluster::adopted(3);
        restore(&mut cluster);
        assert_eq!(cluster.settle(), [""; 0]);
        assert!(cluster.message("Degraded").contains(named), "{}", cluster.message("Degraded"));
        cluster.power("m-0", false);
        cluster.delete("m-0");
        assert_eq!(cluster.gate("m-0"), "StandingDown");
    }
}

#[test]
fn a_shared_virtual_address_does_not_tie_a_machine_to_another_ones_node() {
    let (mut cluster, new) = replacing_m0(3);
    let virtual_ip = json!({"type": "InternalIP", "address": "10.0.0.250"});
    cluster.node("m-1").status.addresses.push(from_json(virtual_ip.clone()));
    cluster.machine(&new).status.addresses =
        from_json(json!([virtual_ip, {"type": "InternalIP", "address": ""}]));
    cluster.delete(&new);
    assert_eq!(cluster.gate(&new), "Released");
}

#[test]
fn of_two_deleting_masters_the_cordoned_one_goes_first_since_it_blocks_the_others_drain() {
    let (mut cluster, first) = replacing_m0(3);
    cluster.delete("m-1");
    cluster.settle();
    let second = cluster.newest(1);
    cluster.join(&first);
    cluster.join(&second);
    cluster.node("m-1").spec.unschedulable = true;
    assert_eq!([cluster.gate("m-0"), cluster.gate("m-1")], ["NodeCordoned", "Released"]);
}

#[test]
fn a_released_master_names_the_cordon_that_stalls_its_drain() {
    let (mut cluster, new) = replacing_m0(3);
    cluster.join(&new);
    cluster.node("m-2").spec.unschedulable = true;
    cluster.settle();
    assert!(
        cluster.plan().status.machines[0].waiting_for.as_ref().unwrap().message.contains("m-2 is cordoned")
    );
}

#[test]
fn a_dead_voter_that_the_etcd_operator_will_never_remove_is_named() {
    let (mut cluster, _) = replacing_m0(5);
    let hook = Hook { name: ETCD_HOOK.into(), owner: "etcd".into() };
    cluster.machine("m-0").spec.lifecycle_hooks.pre_drain.push(hook);
    cluster.power("m-0", false);
    assert_eq!(cluster.gate("m-0"), "EtcdOperatorHook");
    cluster.remove_member("m-4");
    assert_eq!(cluster.gate("m-0"), "MemberRemovalNeeded");
}

#[test]
fn standing_down_holds_both_hooks_of_a_master_until_it_has_neither_a_node_nor_a_vote() {
    for is_released in [false, true] {
        let (mut cluster, new) = replacing_m0(3);
        cluster.join(&new);
        cluster.remove_member("m-0");
        if is_released {
            let release = cluster.plan().steps.remove(0);
            cluster.take(&release);
        }
        cluster.add_stray_node();
        assert_eq!(cluster.gate("m-0"), "StandingDown");
        cluster.snapshot.nodes.as_mut().unwrap().retain(|node| node.metadata.name != "node-m-0");
        assert_eq!(cluster.gate("m-0"), if is_released { "Departed" } else { "Released" });
        let address = cluster.address("m-0");
        cluster.voters().insert("id-m-0".into(), address);
        assert_eq!(cluster.gate("m-0"), "StandingDown");
        cluster.snapshot.voter_list = Ok(None);
        assert_eq!(cluster.gate("m-0"), "VoterListMissing");
    }
}

#[test]
fn a_machine_with_no_instance_or_with_an_address_of_its_own_is_not_taken_for_a_strays_owner() {
    type Describe = fn(&mut crate::model::Machine);
    let cases: [Describe; 2] = [
        |_| (),
        |machine| {
            machine.spec.provider_id = "new".into();
            machine.status.addresses = from_json(json!([{"type": "InternalIP", "address": "10.0.9.9"}]));
        },
    ];
    for describe in cases {
        let (mut cluster, new) = replacing_m0(3);
        describe(cluster.machine(&new));
        cluster.delete(&new);
        cluster.add_stray_node();
        cluster.snapshot.budget = Ok(None);
        assert_eq!(cluster.gate(&new), "Released");
    }
}

#[test]
fn a_master_with_no_slot_does_not_fill_one_that_has_a_set() {
    let (mut cluster, _) = replacing_m0(3);
    cluster.add_master("extra");
    cluster.join("extra");
    assert_eq!(cluster.gate("m-0"), "SlotNotFilled");
}

#[test]
fn a_released_master_that_is_not_listed_keeps_its_instance_while_its_vote_could_decide_quorum() {
    for (masters, down, verdict) in
        [(3, 0, "Departed"), (3, 1, "VoterUnhealthy"), (5, 1, "Departed"), (5, 2, "VoterUnhealthy")]
    {
        let (mut cluster, new) = replacing_m0(masters);
        cluster.boot(&new);
        cluster.delete(&new);
        cluster.pass_alone();
        (1..=down).for_each(|slot| cluster.power(&format!("m-{slot}"), false));
        assert_eq!(cluster.gate(&new), verdict, "{down} of {masters} are down");
        if down > 0 {
            cluster.remove_member("m-1");
            assert_eq!(cluster.gate(&new), "Departed", "one of {masters} has left etcd");
        }
    }
}

#[test]
fn a_master_that_is_held_for_a_slot_that_nothing_can_fill_is_degraded_while_opting_out_too() {
    let (mut cluster, new) = replacing_m0(3);
    cluster.join(&new);
    cluster.remove_member("m-1");
    cluster.machine("m-1").spec.lifecycle_hooks = Default::default();
    cluster.terminate("m-1");
    cluster.snapshot.machine_sets.as_mut().unwrap().retain(|set| set.slot() != Some(1));
    cluster.control_plane.metadata.deletion_timestamp = Some(cluster.snapshot.now);
    cluster.settle();
    assert_eq!(cluster.condition("Degraded"), "True SlotEmpty");
    let hooks = cluster.machine("m-0").spec.lifecycle_hooks.clone();
    let etcds = Hook { name: ETCD_HOOK.into(), owner: "etcd".into() };
    cluster.machine("m-0").spec.lifecycle_hooks.pre_drain.push(etcds);
    assert_eq!([cluster.gate("m-0"), cluster.condition("Degraded")], ["EtcdOperatorHook", "True SlotEmpty"]);
    cluster.machine("m-0").spec.lifecycle_hooks = hooks;
    cluster.add_master("by-hand");
    cluster.join("by-hand");
    assert_eq!(cluster.gate("m-0"), "Released");
}

#[test]
fn a_master_that_a_person_released_counts_as_down_though_it_still_votes() {
    let (mut cluster, _) = replacing_m0(3);
    assert_eq!(cluster.plan().status.ready_replicas, 3);
    cluster.machine("m-0").spec.lifecycle_hooks.remove_quorum_hook();
    assert_eq!(cluster.plan().status.ready_replicas, 2);
}

#[test]
fn a_restart_that_alone_denies_the_majority_holds_a_dead_master_and_calls_nobody() {
    let (mut cluster, _) = replacing_m0(3);
    cluster.calm_down();
    cluster.power("m-0", false);
    cluster.start_revision_on("m-1");
    cluster.set_guard("m-1", false);
    assert_eq!(cluster.gate("m-0"), "Restarting");
    cluster.set_guard("m-2", false);
    cluster.pass_time(120);
    assert_eq!(cluster.gate("m-0"), "NoMajority");
    assert!(cluster.message("Degraded").contains("m-1 is restarting for a revision"));
}

#[test]
fn a_member_at_an_address_that_no_former_master_had_is_a_sign_of_a_restore() {
    let (mut cluster, new) = replacing_m0(3);
    cluster.join(&new);
    cluster.settle();
    cluster.terminate("m-0");
    cluster.remove_member("m-0");
    cluster.settle();
    cluster.voters().insert("other".into(), "10.9.9.9".into());
    assert_eq!(cluster.condition("Degraded"), "True StandingDown");
}

#[test]
fn a_replacement_whose_record_was_lost_is_found_with_its_cause() {
    let cause_of = |cluster: &Cluster| cluster.plan().status.replacement.unwrap().cause.to_string();
    let mut cluster = Cluster::adopted(3);
    cluster.delete("m-0");
    assert_eq!(cause_of(&cluster), "Deleted");
    cluster.power("m-0", false);
    assert_eq!(cause_of(&cluster), "Unhealthy");

    let (mut cluster, _) = super::rollout::resizing();
    cluster.control_plane.status.replacement = None;
    assert_eq!(cause_of(&cluster), "Outdated");

    let mut cluster = Cluster::adopted(3);
    cluster.machines().remove(0);
    assert_eq!(cause_of(&cluster), "Deleted");
}

#[test]
fn a_machine_that_never_had_a_node_loses_both_hooks_without_a_voter_list() {
    let (mut cluster, new) = replacing_m0(3);
    cluster.delete(&new);
    cluster.pass_alone();
    cluster.snapshot.voter_list = Ok(None);
    assert_eq!(cluster.gate(&new), "Departed");
}

#[test]
fn a_machine_that_votes_has_joined_though_it_never_had_a_node() {
    let (mut cluster, new) = replacing_m0(3);
    cluster.machine(&new).status.addresses =
        from_json(json!([{"type": "InternalIP", "address": "10.0.9.9"}]));
    cluster.voters().insert("ab".into(), "10.0.9.9".into());
    cluster.delete(&new);
    cluster.snapshot.budget = Ok(None);
    assert_eq!(cluster.gate(&new), "BudgetMissing");
}

#[test]
fn a_non_voter_waits_for_its_drain_only_where_its_node_could_move_the_installer() {
    for (has_node, has_installer, verdict) in
        [(true, true, "Draining"), (false, true, "Departed"), (true, false, "Departed")]
    {
        let (mut cluster, new) = replacing_m0(3);
        if has_node {
            cluster.boot(&new);
        }
        if has_installer {
            cluster.calm_down();
        }
        cluster.machine(&new).status.conditions =
            from_json(json!([{"type": "Drainable", "status": "False"}]));
        cluster.delete(&new);
        cluster.pass_alone();
        assert_eq!(cluster.gate(&new), verdict);
    }
}

#[test]
fn nobody_is_told_to_uncordon_a_master_that_is_being_drained() {
    let (mut cluster, first) = replacing_m0(3);
    cluster.delete("m-1");
    cluster.settle();
    let second = cluster.newest(1);
    cluster.join(&first);
    cluster.join(&second);
    cluster.settle();
    cluster.node("m-0").spec.unschedulable = true;
    assert_eq!(cluster.gate("m-1"), "MasterLeaving");
}

#[test]
fn neither_a_learner_nor_a_member_whose_removal_is_in_flight_fills_a_slot() {
    let (mut cluster, new) = replacing_m0(3);
    cluster.boot(&new);
    cluster.control_plane.status.etcd.removing = "id-m-0".into();
    assert_eq!(cluster.gate("m-0"), "SlotNotFilled");
    cluster.promote(&new);
    assert_eq!(cluster.gate("m-0"), "Released");
    cluster.control_plane.status.etcd.removing = format!("id-{new}");
    assert_eq!(cluster.gate("m-0"), "SlotNotFilled");
}
