//! With no voter to spare, nothing may lead etcd's installer to a restart.

use quorate_api::Party;
use serde_json::json;

use super::{
    cluster::{Cluster, Spoil, from_json},
    preflight::ask_to_replace,
};
use crate::model::{ETCD_HOOK, Hook, Unreadable};

pub fn etcd_hook() -> Hook {
    Hook { name: ETCD_HOOK.into(), owner: "etcd".into() }
}

/// m-0 has just died and been deleted, and its member removed. Its successor's name is given.
pub fn two_voters(before: Spoil) -> (Cluster, String) {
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

pub fn in_a_revision(cluster: &mut Cluster) {
    cluster.start_revision_on("m-0");
}

pub fn remove_guard(cluster: &mut Cluster, name: &str) {
    cluster.snapshot.guards.as_mut().unwrap().retain(|guard| guard.spec.node_name != format!("node-{name}"));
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
fn a_removal_in_flight_keeps_no_node_where_a_voter_is_to_spare_with_that_member_and_without() {
    let (mut cluster, new) = two_voters(in_a_revision);
    cluster.join(&new);
    cluster.control_plane.status.etcd.removing = "id-m-1".into();
    assert_eq!(cluster.gate("m-0"), "KeptForInstaller");
    cluster.add_master("fourth");
    cluster.join("fourth");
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

#[test]
fn a_dead_voter_of_four_keeps_its_node_beside_a_learner_until_its_member_is_removed() {
    let mut cluster = Cluster::adopted(5);
    cluster.delete("m-4");
    cluster.see_off("m-4");
    let new = cluster.newest(4);
    cluster.boot(&new);
    cluster.calm_down();
    cluster.power("m-0", false);
    cluster.delete("m-0");
    assert_eq!(cluster.steps_after(0), ["Released m-0"]);
    assert_eq!((cluster.steps_after(899), cluster.gate("m-0").as_str()), (vec![], "KeptForInstaller"));
    assert_eq!((cluster.steps_after(1), cluster.gate("m-0").as_str()), (vec![], "MemberRemovalNeeded"));
    cluster.remove_member("m-0");
    assert_eq!(cluster.gate("m-0"), "Departed");
}

/// m-0 has just died and been released, and is still listed as a voter.
fn dead_voter_released(masters: u8) -> Cluster {
    let mut cluster = Cluster::adopted(masters);
    cluster.calm_down();
    cluster.power("m-0", false);
    cluster.delete("m-0");
    cluster.machine("m-0").status.conditions = from_json(json!([{"type": "Drainable", "status": "False"}]));
    assert_eq!(cluster.steps_after(0), ["Released m-0"]);
    cluster.machine("m-0").status.conditions = Default::default();
    cluster
}

#[test]
fn a_node_that_another_slot_has_lost_keeps_no_node_in_this_one() {
    let (mut cluster, _) = two_voters(|_| ());
    cluster.add_master("other");
    cluster.machine("other").status = from_json(json!({"nodeRef": {"name": "gone"}}));
    cluster.pass_time(90);
    assert_eq!(cluster.gate("m-0"), "Departed");
}

#[test]
fn a_revision_that_is_behind_only_on_a_node_that_has_gone_still_keeps_the_old_node() {
    let (mut cluster, _) = two_voters(|_| ());
    cluster.entry("gone");
    cluster.pass_time(90);
    assert_eq!(cluster.gate("m-0"), "KeptForInstaller");
}

#[test]
fn a_dead_voter_and_a_live_non_voter_each_wait_only_until_the_operator_must_know() {
    for mut cluster in [dead_voter_released(3), two_voters(|it| it.power("m-0", true)).0] {
        assert_eq!((cluster.steps_after(89), cluster.gate("m-0").as_str()), (vec![], "KeptForInstaller"));
        assert_eq!(cluster.steps_after(1), ["Departed m-0"]);
    }
}

#[test]
fn a_successors_node_that_is_deleted_and_has_no_finalizer_frees_no_other() {
    let (mut cluster, new) = two_voters(in_a_revision);
    cluster.boot(&new);
    cluster.entry(&new);
    cluster.node(&new).metadata.deletion_timestamp = Some(cluster.snapshot.now);
    assert_eq!(cluster.gate("m-0"), "KeptForInstaller");
}

#[test]
fn a_successor_frees_the_old_node_though_it_is_down_itself_or_another_learner_runs() {
    let cases: [fn(&mut Cluster, &str); 2] = [
        |cluster, new| cluster.power(new, false),
        |cluster, _| {
            cluster.add_master("learner");
            cluster.boot("learner");
        },
    ];
    for change in cases {
        let (mut cluster, new) = two_voters(in_a_revision);
        cluster.boot(&new);
        cluster.entry(&new);
        cluster.pass_time(60);
        change(&mut cluster, &new);
        assert_eq!(cluster.gate("m-0"), "Departed");
    }
}

#[test]
fn a_dead_voter_that_is_behind_stalls_the_installer_and_so_frees_another_node() {
    let mut cluster = dead_voter_released(5);
    cluster.remove_member("m-0");
    in_a_revision(&mut cluster);
    cluster.power("m-1", false);
    assert_eq!(cluster.gate("m-0"), "Departed");
}

#[test]
fn a_learner_keeps_no_node_unless_it_makes_the_operator_see_a_voter_to_spare() {
    for mut cluster in [dead_voter_released(3), two_voters(|_| ()).0] {
        let new = cluster.newest(0);
        cluster.boot(&new);
        cluster.calm_down();
        cluster.pass_time(90);
        assert_eq!(cluster.gate("m-0"), "Departed");
    }
}

#[test]
fn a_learner_that_is_down_does_not_mislead_the_operator() {
    let mut cluster = dead_voter_released(5);
    cluster.remove_member("m-4");
    cluster.pass_time(90);
    assert_eq!(cluster.gate("m-0"), "KeptForInstaller");
    cluster.power("m-4", false);
    assert_eq!(cluster.gate("m-0"), "Departed");
}

#[test]
fn of_five_a_removal_in_flight_keeps_a_dead_voters_node_only_until_the_operator_must_know() {
    let mut cluster = dead_voter_released(5);
    cluster.control_plane.status.etcd.removing = "id-m-1".into();
    assert_eq!(cluster.gate("m-0"), "KeptForInstaller");
    cluster.pass_time(90);
    assert_eq!(cluster.gate("m-0"), "Departed");
}

#[test]
fn a_kept_node_waits_for_the_cloud_until_its_successor_has_a_node_and_then_for_the_operator() {
    let (mut cluster, new) = two_voters(in_a_revision);
    assert_eq!(cluster.wait_of("m-0").party, Party::Cloud);
    cluster.boot(&new);
    assert_eq!(cluster.wait_of("m-0").party, Party::EtcdOperator);
}

#[test]
fn a_dead_voter_is_not_deleted_while_the_installer_is_on_a_survivor_unless_it_is_stuck_there() {
    let mut cluster = Cluster::adopted(3);
    cluster.calm_down();
    cluster.start_revision_on("m-1");
    cluster.power("m-0", false);
    cluster.ask_to_replace("m-0");
    assert_eq!([0, 899, 1].map(|seconds| cluster.repairs_after(seconds)), [false, false, true]);
}

#[test]
fn a_dead_master_with_no_vote_is_deleted_on_request_wherever_the_installer_is() {
    let mut cluster = Cluster::adopted(3);
    cluster.calm_down();
    cluster.start_revision_on("m-1");
    cluster.remove_member("m-0");
    cluster.power("m-0", false);
    ask_to_replace(&mut cluster, "m-0");
    assert!(cluster.repairs_after(0));
}
