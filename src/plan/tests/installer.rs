//! With no voter to spare, nothing may lead etcd's installer to a restart.

use quorate_api::FormerMachine;
use serde_json::json;

use super::cluster::{Cluster, Spoil, from_json};
use crate::model::{ETCD_HOOK, Hook, Unreadable};

const NOTHING: [&str; 0] = [];

pub fn etcd_hook() -> Hook {
    Hook { name: ETCD_HOOK.into(), owner: "etcd".into() }
}

/// m-0 has just died and been deleted, and its member removed. Its successor's name is given.
fn two_voters(before: Spoil) -> (Cluster, String) {
    let mut cluster = Cluster::adopted(3);
    cluster.calm_down();
    cluster.power("m-0", false);
    before(&mut cluster);
    cluster.delete("m-0");
    cluster.remove_member("m-0");
    assert_eq!(cluster.steps_after(0), ["Released m-0"]);
    let new = cluster.newest(0);
    (cluster, new)
}

fn in_a_revision(cluster: &mut Cluster) {
    cluster.start_revision_on("m-0");
}

/// m-0 is gone, and the installer is on its successor's Node.
fn successor_has_a_node() -> (Cluster, String) {
    let (mut cluster, new) = two_voters(|_| ());
    assert_eq!(cluster.steps_after(90), ["Departed m-0"]);
    cluster.terminate("m-0");
    cluster.calm_down();
    cluster.boot(&new);
    cluster.start_revision_on(&new);
    cluster.settle();
    (cluster, new)
}

fn remove_guard(cluster: &mut Cluster, name: &str) {
    cluster.snapshot.guards.as_mut().unwrap().retain(|guard| guard.spec.node_name != format!("node-{name}"));
}

/// Lets `startupTimeout` and the back-off pass.
fn time_out(cluster: &mut Cluster) -> Vec<String> {
    [cluster.steps_after(1800), cluster.steps_after(600)].concat()
}

#[test]
fn the_node_that_the_installer_is_stuck_on_stays_until_the_successors_node_is_listed() {
    let (mut cluster, new) = two_voters(in_a_revision);
    assert_eq!((cluster.steps_after(600), cluster.gate("m-0").as_str()), (vec![], "KeptForInstaller"));
    cluster.boot(&new);
    assert_eq!(cluster.gate("m-0"), "KeptForInstaller");
    assert_eq!(cluster.condition("Degraded"), "False AsExpected");
    cluster.entry(&new);
    assert_eq!(cluster.gate("m-0"), "Departed");
}

#[test]
fn a_node_that_the_operator_has_yet_to_see_starts_a_revision_so_the_old_one_stays() {
    let (mut cluster, new) = two_voters(|_| ());
    cluster.boot(&new);
    assert_eq!((cluster.steps_after(90), cluster.gate("m-0").as_str()), (vec![], "KeptForInstaller"));
}

#[test]
fn a_successors_node_frees_no_other_while_the_installer_is_on_a_survivor() {
    let (mut cluster, new) = two_voters(in_a_revision);
    cluster.boot(&new);
    cluster.entry(&new);
    cluster.start_revision_on("m-1");
    assert_eq!(cluster.gate("m-0"), "KeptForInstaller");
    cluster.finish_revision_on("m-1");
    assert_eq!(cluster.gate("m-0"), "Departed");
}

#[test]
fn a_successor_that_a_dead_learner_keeps_from_voting_frees_no_node() {
    let (mut cluster, new) = two_voters(in_a_revision);
    cluster.boot(&new);
    cluster.entry(&new);
    cluster.add_master("learner");
    cluster.boot("learner");
    cluster.snapshot.nodes.as_mut().unwrap().pop();
    assert_eq!(cluster.gate("m-0"), "KeptForInstaller");
}

#[test]
fn a_node_that_the_installer_would_not_stay_on_frees_no_other() {
    type Change = fn(&mut Cluster, &str);
    let cases: [Change; 3] = [
        |cluster, new| cluster.delete(new),
        |cluster, new| cluster.machine(new).status.phase = "Failed".into(),
        |cluster, new| cluster.entry(new).current_revision = cluster.etcd().latest_available_revision,
    ];
    for change in cases {
        let (mut cluster, new) = two_voters(in_a_revision);
        cluster.boot(&new);
        cluster.entry(&new);
        change(&mut cluster, &new);
        assert_eq!(cluster.gate("m-0"), "KeptForInstaller");
    }
}

#[test]
fn a_learner_that_an_unhealthy_voter_keeps_from_its_promotion_frees_no_other_node() {
    let mut cluster = Cluster::adopted(5);
    cluster.calm_down();
    cluster.start_revision_on("m-0");
    cluster.delete("m-0");
    cluster.remove_member("m-0");
    cluster.settle();
    cluster.machine("m-0").spec.lifecycle_hooks.add_ours();
    cluster.machine("m-0").spec.lifecycle_hooks.remove_quorum_hook();
    cluster.power("m-1", false);
    cluster.entry("m-1").current_revision = cluster.etcd().latest_available_revision;
    let new = cluster.newest(0);
    cluster.boot(&new);
    cluster.entry(&new);
    assert_eq!(cluster.gate("m-0"), "KeptForInstaller");
    remove_guard(&mut cluster, &new);
    assert_eq!(cluster.gate("m-0"), "Departed");
}

#[test]
fn with_no_revision_under_way_the_node_stays_until_the_operator_must_know_of_the_death() {
    let (mut cluster, _) = two_voters(|_| ());
    assert_eq!((cluster.steps_after(89), cluster.gate("m-0").as_str()), (vec![], "KeptForInstaller"));
    assert_eq!(cluster.steps_after(1), ["Departed m-0"]);
}

#[test]
fn the_node_stays_while_the_revisions_cannot_be_read() {
    let (mut cluster, _) = two_voters(|_| ());
    cluster.snapshot.etcd_operator = Err(Unreadable("forbidden".into()));
    assert_eq!((cluster.steps_after(600), cluster.gate("m-0").as_str()), (vec![], "Unreadable"));
}

#[test]
fn a_master_that_does_not_vote_keeps_its_last_hook_until_its_drain_is_over() {
    let (mut cluster, _) = two_voters(|cluster| {
        cluster.machine("m-0").status.conditions =
            from_json(json!([{"type": "Drainable", "status": "False"}]))
    });
    assert_eq!((cluster.steps_after(600), cluster.gate("m-0").as_str()), (vec![], "Draining"));
}

#[test]
fn a_successor_that_cannot_come_asks_a_person_and_says_that_the_api_will_pause() {
    let cases: [Spoil; 3] = [
        |cluster| cluster.pass_time(900),
        |cluster| {
            let new = cluster.newest(0);
            cluster.machine(&new).spec.provider_spec.value = json!({"kind": "BareMetalMachineProviderSpec"})
        },
        |cluster| {
            let new = cluster.newest(0);
            cluster.fail(&new, "quota exceeded");
            assert_eq!(cluster.gate("m-0"), "KeptForInstaller");
            cluster.pass_time(900);
        },
    ];
    for spoil in cases {
        let (mut cluster, _) = two_voters(in_a_revision);
        spoil(&mut cluster);
        assert_eq!(cluster.condition("Degraded"), "True SpareNeeded");
        assert!(cluster.message("Degraded").contains("the API will then pause"));
    }
}

#[test]
fn a_successor_that_is_booting_slowly_asks_nobody() {
    let (mut cluster, new) = two_voters(in_a_revision);
    cluster.machine(&new).status.addresses =
        from_json(json!([{"type": "InternalIP", "address": "10.0.9.9"}]));
    cluster.pass_time(1500);
    assert_eq!(cluster.condition("Degraded"), "False AsExpected");
}

#[test]
fn a_live_voter_whose_etcd_hook_a_person_removed_stays_until_its_member_is_removed() {
    let mut cluster = Cluster::adopted(3);
    cluster.delete("m-0");
    cluster.settle();
    let new = cluster.newest(0);
    cluster.join(&new);
    cluster.calm_down();
    assert_eq!(cluster.steps_after(0), ["Released m-0"]);
    assert_eq!((cluster.steps_after(899), cluster.gate("m-0").as_str()), (vec![], "KeptForInstaller"));
    assert_eq!((cluster.steps_after(1), cluster.gate("m-0").as_str()), (vec![], "MemberRemovalNeeded"));
    cluster.remove_member("m-0");
    assert_eq!(cluster.steps_after(0), ["Departed m-0"]);
}

#[test]
fn with_two_voters_a_slow_learner_is_kept_past_its_time_out_and_may_still_join() {
    let cases: [fn(&mut Cluster, &str); 2] = [
        |_, _| (),
        |cluster, new| {
            cluster.pass_time(60);
            cluster.power(new, false);
        },
    ];
    for ail in cases {
        let (mut cluster, new) = successor_has_a_node();
        ail(&mut cluster, &new);
        assert_eq!(
            (time_out(&mut cluster), cluster.condition("Degraded").as_str()),
            (vec![], "True LearnerStuck")
        );
        cluster.power(&new, true);
        cluster.promote(&new);
        cluster.calm_down();
        cluster.settle();
        cluster.steps_after(120);
        assert_eq!(cluster.plan().status.history[0].new_machine, new);
    }
}

#[test]
fn with_two_voters_a_successor_that_never_ran_etcd_is_discarded_and_its_node_kept_for_the_next() {
    let cases: [fn(&mut Cluster, &str); 2] = [
        |cluster, new| cluster.power(new, false),
        |cluster, new| {
            cluster.pass_time(60);
            cluster.power(new, false);
            remove_guard(cluster, new);
        },
    ];
    for never_run_etcd in cases {
        let (mut cluster, first) = successor_has_a_node();
        never_run_etcd(&mut cluster, &first);
        assert_eq!(
            time_out(&mut cluster),
            ["AttemptDiscarded", "Released"].map(|it| format!("{it} {first}"))
        );
        let second = cluster.newest(0);
        cluster.boot(&second);
        cluster.entry(&second);
        assert_eq!(cluster.steps_after(0), [format!("Departed {first}")]);
    }
}

#[test]
fn with_two_voters_a_change_of_template_discards_no_learner_either() {
    let (mut cluster, new) = super::rollout::resizing();
    cluster.calm_down();
    cluster.boot(&new);
    cluster.start_revision_on(&new);
    cluster.remove_member("m-1");
    for spec in [super::rollout::resize_to("m5.4xlarge"), json!({})] {
        cluster.set_spec(spec);
        assert_eq!(
            (cluster.steps_after(0), cluster.condition("Progressing").as_str()),
            (vec![], "True LearnerStuck")
        );
    }
}

#[test]
fn behind_a_discarded_machine_that_cannot_go_no_other_is_discarded_or_timed() {
    let (mut cluster, first) = super::rollout::resizing();
    cluster.control_plane.spec.rollout.max_attempts = Some(3);
    cluster.boot(&first);
    cluster.machine(&first).spec.lifecycle_hooks.pre_drain.push(etcd_hook());
    cluster.settle();
    assert_eq!(time_out(&mut cluster)[0], format!("AttemptDiscarded {first}"));
    let second = cluster.newest(0);
    cluster.boot(&second);
    cluster.settle();
    assert_eq!(time_out(&mut cluster), NOTHING);
    assert_eq!(cluster.condition("Degraded"), "True MemberRemovalNeeded");
    assert!(cluster.message("Degraded").contains(&cluster.address(&first)));

    cluster.machine(&first).spec.lifecycle_hooks = Default::default();
    cluster.terminate(&first);
    cluster.settle();
    cluster.steps_after(1799);
    assert_eq!(cluster.condition("Progressing"), "True Joining", "it has all of its time");
}

#[test]
fn a_discarded_learner_is_not_released_while_a_revision_keeps_its_member() {
    let (mut cluster, new) = super::rollout::resizing();
    cluster.calm_down();
    cluster.boot(&new);
    cluster.machine(&new).spec.lifecycle_hooks.pre_drain.push(etcd_hook());
    cluster.delete(&new);
    assert_eq!(cluster.gate(&new), "Released");
    cluster.start_revision_on(&new);
    assert_eq!(cluster.gate(&new), "EtcdOperatorHook");
}

#[test]
fn a_successor_is_not_timed_while_the_installer_is_on_another_node() {
    let (mut cluster, new) = super::rollout::resizing();
    cluster.calm_down();
    cluster.start_revision_on("m-2");
    cluster.boot(&new);
    cluster.settle();
    assert_eq!(
        (time_out(&mut cluster), cluster.condition("Degraded").as_str()),
        (vec![], "True EtcdRevisionStuck")
    );
}

/// As up to 4.17: m-0 is gone, and the voter list still has it. Gives its address.
fn frozen_list() -> (Cluster, String, String) {
    let mut cluster = Cluster::adopted(3);
    let address = cluster.address("m-0");
    cluster.power("m-0", false);
    cluster.delete("m-0");
    cluster.settle();
    cluster.terminate("m-0");
    cluster.settle();
    let new = cluster.newest(0);
    (cluster, new, address)
}

#[test]
fn a_voter_list_that_is_frozen_stops_no_retry_of_a_successor_that_has_no_node() {
    let (mut cluster, new, _) = frozen_list();
    cluster.machine(&new).spec.provider_id = "instance".into();
    assert_eq!(
        time_out(&mut cluster),
        ["AttemptDiscarded", "Released", "Departed"].map(|it| format!("{it} {new}"))
    );
}

#[test]
fn a_former_masters_entry_never_counts_for_a_successor_at_its_address() {
    let cases: [fn(&mut FormerMachine); 2] =
        [|_| (), |as_in_release_0_1_0| as_in_release_0_1_0.member.clear()];
    for store in cases {
        let (mut cluster, new, address) = frozen_list();
        store(&mut cluster.control_plane.status.former_machines[0]);
        cluster.boot(&new);
        cluster.node(&new).status.addresses = from_json(json!([{"type": "InternalIP", "address": address}]));
        cluster.settle();
        assert!(!cluster.plan().status.machines[0].voter);
        assert_eq!(time_out(&mut cluster), NOTHING);
        assert!(cluster.message("Degraded").contains("`etcdctl member remove id-m-0`"));

        cluster.voters().remove("id-m-0");
        cluster.voters().insert("new-id".into(), address);
        cluster.set_guard(&new, true);
        assert!(cluster.plan().status.machines[0].ready);
    }
}

#[test]
fn a_machine_that_is_made_again_for_a_running_host_keeps_that_hosts_vote() {
    let mut cluster = Cluster::adopted(3);
    let now = cluster.snapshot.now;
    let meta = &mut cluster.machine("m-0").metadata;
    (meta.name, meta.creation_timestamp) = ("by-hand".into(), now);
    cluster.settle();
    assert_eq!(cluster.plan().status.ready_replicas, 3);
    cluster.set_guard("m-0", false);
    assert!(cluster.plan().status.machines.iter().all(|it| it.voter));
}

#[test]
fn a_learner_frees_no_dead_voter_whose_etcd_hook_a_person_removed() {
    let mut cluster = Cluster::adopted(3);
    cluster.calm_down();
    cluster.power("m-0", false);
    in_a_revision(&mut cluster);
    cluster.delete("m-0");
    assert_eq!(cluster.steps_after(0), ["Released m-0"]);
    let new = cluster.newest(0);
    cluster.boot(&new);
    cluster.entry(&new);
    assert_eq!(cluster.gate("m-0"), "KeptForInstaller");
}

#[test]
fn a_providers_error_calls_a_person_once_a_kept_node_has_waited_long_for_its_successor() {
    let (mut cluster, new) = two_voters(in_a_revision);
    cluster.machine(&new).status = from_json(json!({"errorMessage": "no quota"}));
    cluster.pass_time(899);
    assert_eq!(cluster.gate("m-0"), "KeptForInstaller");
    cluster.pass_time(1);
    assert!(cluster.message("Degraded").contains("the provider cannot make one"));
}

#[test]
fn a_successor_does_not_time_out_behind_another_learner_that_is_not_ready() {
    for is_ready in [false, true] {
        let mut cluster = Cluster::adopted(3);
        cluster.delete("m-0");
        cluster.settle();
        let new = cluster.newest(0);
        cluster.pass_time(1);
        cluster.add_master("x");
        cluster.boot("x");
        cluster.set_guard("x", is_ready);
        cluster.boot(&new);
        cluster.settle();
        assert_eq!(time_out(&mut cluster).contains(&format!("AttemptDiscarded {new}")), is_ready);
    }
}

#[test]
fn a_successors_node_that_came_and_went_may_have_started_a_revision_so_the_old_node_stays() {
    let (mut cluster, new) = two_voters(|_| ());
    cluster.pass_time(90);
    assert_eq!(cluster.gate("m-0"), "Departed");
    cluster.machine(&new).status = from_json(json!({"phase": "Failed", "nodeRef": {"name": "gone"}}));
    assert_eq!(cluster.gate("m-0"), "KeptForInstaller");
}

#[test]
fn a_member_may_have_outlived_its_node_so_the_operators_time_to_learn_runs_from_the_release() {
    let (mut cluster, _) = two_voters(|cluster| cluster.pass_time(600));
    assert_eq!((cluster.steps_after(89), cluster.gate("m-0").as_str()), (vec![], "KeptForInstaller"));
    assert_eq!(cluster.steps_after(1), ["Departed m-0"]);
}

/// The successor's etcd runs at the latest revision, as a learner, and then fails.
fn fail_as_a_learner(cluster: &mut Cluster, new: &str) {
    cluster.boot(new);
    cluster.entry(new).current_revision = cluster.etcd().latest_available_revision;
    cluster.settle();
}

#[test]
fn a_failed_learner_for_which_a_kept_node_waits_is_handed_to_a_person() {
    let (mut cluster, new) = two_voters(in_a_revision);
    fail_as_a_learner(&mut cluster, &new);
    assert_eq!(
        (cluster.steps_after(899), cluster.condition("Progressing").as_str()),
        (vec![], "True Joining")
    );
    assert_eq!(
        (cluster.steps_after(1), cluster.condition("Degraded").as_str()),
        (vec![], "True LearnerStuck")
    );
    assert_eq!(cluster.gate("m-0"), "KeptForInstaller", "it needs no spare, since the successor has a Node");
}

#[test]
fn a_failed_learner_beside_a_frozen_voter_list_is_handed_to_a_person() {
    for (manages_members, is_powered_off) in [(false, false), (true, false), (false, true)] {
        let (mut cluster, new, _) = frozen_list();
        cluster.calm_down();
        fail_as_a_learner(&mut cluster, &new);
        if manages_members {
            let entry = cluster.voters().remove_entry("id-m-0");
            cluster.manage_members();
            cluster.voters().extend(entry);
        }
        if is_powered_off {
            cluster.pass_time(60);
            cluster.power(&new, false);
        }
        assert_eq!(cluster.steps_after(900), NOTHING);
        assert_eq!(cluster.wait_of(&new).reason, "LearnerStuck");
    }
}

#[test]
fn a_successor_that_has_run_etcd_owns_the_vote_at_the_address_of_an_attempt_that_had_none() {
    let (mut cluster, new, address) = frozen_list();
    cluster.control_plane.status.former_machines[0].member.clear();
    cluster.voters().remove("id-m-0");
    cluster.boot_at(&new, &address);
    cluster.calm_down();
    cluster.voters().insert("new-id".into(), address);
    assert!(cluster.plan().status.machines[0].voter, "though its guard is not Ready");
}

#[test]
fn with_no_voter_to_spare_no_attempt_makes_way_while_the_installer_is_on_a_survivor() {
    let (mut cluster, new) = two_voters(in_a_revision);
    cluster.start_revision_on("m-1");
    cluster.fail(&new, "no capacity");
    assert_eq!(time_out(&mut cluster), NOTHING);
    in_a_revision(&mut cluster);
    assert_eq!(time_out(&mut cluster)[0], format!("AttemptDiscarded {new}"));
}
