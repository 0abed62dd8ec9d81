//! Clusters as installers, backups, people and wrong clocks leave them.

use chrono::TimeDelta;
use quorate_api::names;
use serde_json::json;

use super::{
    cluster::{Cluster, from_json},
    preflight::ask_to_replace,
    rollout::finish,
};
use crate::{
    model::DELETE_FIRST_ANNOTATIONS,
    plan::{StepReason, terms::marks::US},
};

const NOTHING: [&str; 0] = [];

fn slots(cluster: &Cluster) -> Vec<(String, Option<u8>)> {
    cluster.plan().status.machines.into_iter().map(|it| (it.name, it.slot)).collect()
}

#[test]
fn machines_that_are_wrongly_failed_are_replaced_one_by_one_with_the_successor_first() {
    let mut cluster = Cluster::adopted(3);
    cluster.machines().iter_mut().for_each(|machine| machine.status.phase = "Failed".into());
    assert_eq!(cluster.settle(), [""; 0]);
    assert_eq!(cluster.steps_after(3600), NOTHING);
    assert_eq!(cluster.condition("Available"), "True Quorum");
    for slot in 0..3 {
        assert_eq!(cluster.plan().status.waits[0].command, format!("quorate replace m-{slot}"));
        ask_to_replace(&mut cluster, &format!("m-{slot}"));
        assert_eq!(cluster.settle().last(), Some(&format!("MachineDetached m-{slot}")));
        finish(&mut cluster, slot);
    }
    assert_eq!(cluster.condition("Degraded"), "False AsExpected");
}

/// The provider finds no instance, which wrong credentials can cause too.
pub fn lose_instance(cluster: &mut Cluster, name: &str) {
    let lost =
        json!([{"type": "InstanceExists", "status": "False", "lastTransitionTime": cluster.snapshot.now}]);
    let status = &mut cluster.machine(name).status;
    (status.phase, status.conditions) = ("Failed".into(), from_json(lost));
}

#[test]
fn an_instance_that_has_just_gone_is_not_counted_though_its_node_still_looks_ready() {
    let mut cluster = Cluster::adopted(3);
    lose_instance(&mut cluster, "m-0");
    cluster.pass_time(119);
    assert_eq!(cluster.plan().status.ready_replicas, 2);
    cluster.pass_time(1);
    assert_eq!(cluster.plan().status.ready_replicas, 3);
}

#[test]
fn adoption_takes_a_plainly_dead_master_and_says_that_it_will_go() {
    let mut cluster = Cluster::installed(3);
    cluster.power("m-0", false);
    assert_eq!(cluster.warnings(), NOTHING);
    cluster.pass_time(300);
    assert_eq!(
        (cluster.condition("Adopted"), cluster.warnings()),
        ("False Adopting".into(), vec!["DeletedAtOnce".into()])
    );
    cluster.power("m-1", false);
    assert_eq!(cluster.warnings(), ["RepairOff"]);
}

#[test]
fn adoption_refuses_a_master_that_does_not_vote_and_machines_that_never_were_masters() {
    let mut cluster = Cluster::installed(3);
    cluster.remove_member("m-0");
    assert_eq!(cluster.condition("Adopted"), "False UntiedMaster");

    let mut cluster = Cluster::installed(3);
    for name in ["x", "y"] {
        cluster.add_master(name);
        cluster.fail(name, "no such subnet");
    }
    assert_eq!(cluster.condition("Adopted"), "False UntiedMaster");
}

#[test]
fn every_write_of_an_adoption_is_tried_first_and_no_later_one() {
    let mut cluster = Cluster::installed(3);
    cluster.pass_alone();
    let tried: Vec<_> = cluster.plan().dry_runs.iter().map(|step| step.reason).collect();
    let expected = [
        &[StepReason::MachineLabelled; 3][..],
        &[StepReason::MachineSetCreated; 3],
        &[StepReason::RepairTemplateCreated, StepReason::HealthCheckCreated],
    ];
    assert_eq!(tried, expected.concat());
    cluster.pass_alone();
    assert_eq!(cluster.plan().dry_runs, []);
}

#[test]
fn two_masters_and_an_arbiter_are_refused_as_a_topology() {
    let mut cluster = Cluster::installed(2);
    assert!(cluster.message("Adopted").contains("arbiter are a topology that is not supported"));
    cluster.snapshot.infrastructure =
        Ok(from_json(json!({"status": {"controlPlaneTopology": "HighlyAvailableArbiter"}})));
    assert_eq!(cluster.condition("Adopted"), "False UnsupportedTopology");
}

#[test]
fn two_machines_that_were_made_by_hand_and_fail_add_no_slots() {
    let mut cluster = Cluster::adopted(3);
    for name in ["x", "y"] {
        cluster.add_master(name);
        cluster.fail(name, "no such subnet");
    }
    cluster.settle();
    cluster.steps_after(3600);
    assert_eq!(cluster.live_sets().len(), 3);
    assert_eq!(slots(&cluster)[3..], [("x".into(), None), ("y".into(), None)]);
}

#[test]
fn after_opting_out_and_in_each_master_has_the_slot_that_it_had() {
    let mut cluster = Cluster::adopted(3);
    for slot in [2, 0, 1] {
        cluster.pass_time(60);
        ask_to_replace(&mut cluster, &format!("m-{slot}"));
        cluster.settle();
        finish(&mut cluster, slot);
    }
    let before = slots(&cluster);
    cluster.control_plane.metadata.deletion_timestamp = Some(cluster.snapshot.now);
    cluster.settle();
    assert!(cluster.machines().iter().all(|it| it.metadata.label(names::SLOT_LABEL).is_none()));
    cluster.control_plane = Cluster::installed(3).control_plane;
    cluster.settle();
    assert_eq!(slots(&cluster), before);
}

#[test]
fn when_a_backup_brings_the_sets_back_before_the_machines_no_original_is_deleted() {
    let mut cluster = Cluster::adopted(3);
    let mut originals = std::mem::take(cluster.machines());
    cluster.control_plane.status = Default::default();
    cluster.settle();
    cluster.pass_time(60);
    originals.iter_mut().for_each(|machine| cluster.stamp_new(&mut machine.metadata));
    cluster.machines().extend(originals);
    cluster.settle();
    let kept =
        cluster.machines().iter().filter(|it| !it.metadata.is_deleting()).map(|it| it.metadata.name.as_str());
    assert_eq!(kept.collect::<Vec<_>>(), ["m-0", "m-1", "m-2"]);
}

#[test]
fn a_spare_whose_original_never_returns_loses_its_mark() {
    let mut cluster = Cluster::adopted(3);
    cluster.machines().remove(0);
    cluster.control_plane.status = Default::default();
    cluster.settle();
    let spare = cluster.newest(0);
    assert!(cluster.machine(&spare).metadata.annotation(DELETE_FIRST_ANNOTATIONS[0]).is_some());
    cluster.remove_member("m-0");
    cluster.snapshot.nodes.as_mut().unwrap().remove(0);
    assert_eq!(cluster.settle(), [format!("SpareUnmarked {spare}")]);
}

#[test]
fn a_zone_that_holds_a_majority_is_warned_of() {
    for (masters, together, expected) in [(3, 2, &["SharedZone"][..]), (5, 2, &[]), (5, 3, &["SharedZone"])] {
        let mut cluster = Cluster::installed(masters);
        for machine in cluster.machines().iter_mut().take(together) {
            machine.spec.provider_spec.value["placement"]["availabilityZone"] = json!("a");
        }
        assert_eq!(cluster.warnings(), expected);
    }
}

#[test]
fn a_node_of_another_instance_is_not_a_machines_whatever_its_address_or_name() {
    let node_of = |cluster: &Cluster, name| {
        cluster.plan().status.machines.into_iter().find(|it| it.name == name).unwrap().node
    };
    let mut cluster = Cluster::adopted(3);
    cluster.add_master("successor");
    cluster.node("m-0").spec.provider_id = "successor".into();
    assert_eq!([node_of(&cluster, "m-0"), node_of(&cluster, "successor")], ["", "node-m-0"]);

    cluster.machine("m-1").status.node_ref = None;
    assert_eq!(node_of(&cluster, "m-1"), "node-m-1");
    cluster.node("m-1").spec.provider_id = "another".into();
    assert_eq!(node_of(&cluster, "m-1"), "");
}

/// Whatever is done in `act` gets times that are a year ahead.
fn with_a_wrong_clock(cluster: &mut Cluster, act: impl FnOnce(&mut Cluster)) {
    cluster.snapshot.now += TimeDelta::days(365);
    act(cluster);
    cluster.snapshot.now -= TimeDelta::days(365);
}

#[test]
fn a_node_that_says_it_turned_ready_in_the_future_holds_no_repair() {
    let mut cluster = Cluster::adopted(3);
    with_a_wrong_clock(&mut cluster, |it| it.power("m-1", true));
    cluster.power("m-0", false);
    cluster.steps_after(300);
    assert!(cluster.repair_is_armed());
}

#[test]
fn a_return_from_a_shared_outage_counts_from_when_it_was_seen() {
    let mut cluster = Cluster::adopted(3);
    cluster.power("m-0", false);
    cluster.power("m-1", false);
    cluster.steps_after(3600);
    with_a_wrong_clock(&mut cluster, |it| it.power("m-1", true));
    for (seconds, is_armed) in [(0, false), (299, false), (1, true)] {
        cluster.steps_after(seconds);
        assert_eq!(cluster.repair_is_armed(), is_armed);
    }
}

#[test]
fn a_guard_that_failed_in_the_future_is_not_excused_for_ever() {
    let mut cluster = Cluster::adopted(3);
    cluster.calm_down();
    cluster.start_revision_on("m-0");
    with_a_wrong_clock(&mut cluster, |it| it.set_guard("m-0", false));
    cluster.settle();
    assert_eq!(cluster.condition("Degraded"), "False AsExpected");
    cluster.pass_time(15 * 60);
    assert_eq!(cluster.condition("Degraded"), "True MasterUnhealthy");
}

#[test]
fn a_label_from_a_replica_whose_clock_is_ahead_delays_adoption_only_by_the_usual_pause() {
    let mut cluster = Cluster::installed(3);
    with_a_wrong_clock(&mut cluster, |it| drop(it.settle()));
    cluster.settle();
    cluster.steps_after(2);
    assert_eq!(cluster.condition("Adopted"), "True Adopted");
}

#[test]
fn machines_that_have_just_failed_are_no_lost_quorum_even_by_a_wrong_clock() {
    let mut cluster = Cluster::adopted(3);
    with_a_wrong_clock(&mut cluster, |it| {
        ["m-0", "m-1"].into_iter().for_each(|name| lose_instance(it, name))
    });
    cluster.settle();
    assert_eq!(cluster.condition("Available"), "Unknown MachineFailed");
    cluster.pass_time(120);
    assert_eq!(cluster.condition("Available"), "True Quorum");
}

#[test]
fn zones_that_only_the_nodes_know_count_too() {
    let mut cluster = Cluster::installed(3);
    for (name, zone) in [("m-0", "a"), ("m-1", "a"), ("m-2", "b")] {
        cluster.machine(name).spec.provider_spec.value = json!({"kind": "VSphereMachineProviderSpec"});
        cluster.node(name).metadata.labels.insert("topology.kubernetes.io/zone".into(), zone.into());
    }
    assert_eq!(cluster.warnings(), ["SharedZone"]);
}

#[test]
fn opting_out_takes_off_only_quorates_own_marks() {
    let mut cluster = Cluster::adopted(3);
    let key = DELETE_FIRST_ANNOTATIONS[0];
    let marks = [("m-0", key, US), ("m-1", key, "yes"), ("m-2", "team", US)];
    for (name, key, value) in marks {
        cluster.machine(name).metadata.annotations.insert(key.into(), value.into());
    }
    cluster.control_plane.metadata.deletion_timestamp = Some(cluster.snapshot.now);
    cluster.settle();
    assert_eq!(marks.map(|(name, ..)| cluster.machine(name).metadata.annotations.len()), [0, 1, 1]);
}

#[test]
fn a_health_check_that_a_go_client_saved_has_not_drifted() {
    let mut cluster = Cluster::adopted(3);
    cluster.health_check().spec["unhealthyConditions"][0]["timeout"] = json!("5m0s");
    assert_eq!(cluster.settle(), NOTHING);
}

#[test]
fn a_replacement_that_a_newer_release_began_is_left_to_it() {
    let (mut cluster, new) = super::rollout::resizing();
    cluster.control_plane.status.reconcile_version = 99;
    cluster.join(&new);
    assert_eq!(cluster.steps_after(0), NOTHING);
}

#[test]
fn one_dead_master_and_one_that_is_wrongly_failed_hold_repair() {
    let mut cluster = Cluster::adopted(3);
    cluster.machine("m-0").status.phase = "Failed".into();
    cluster.power("m-1", false);
    assert_eq!(cluster.condition("RepairAllowed"), "False MachineFailed");
}

#[test]
fn outside_a_replacement_a_master_that_is_down_counts_though_it_does_not_vote() {
    let mut cluster = Cluster::adopted(5);
    cluster.remove_member("m-0");
    cluster.power("m-0", false);
    cluster.power("m-1", false);
    assert_eq!(cluster.condition("RepairAllowed"), "False TooManyUnhealthy");
}

#[test]
fn a_master_that_does_not_vote_is_deleted_at_once_on_request_where_etcd_can_spare_a_voter() {
    let mut cluster = Cluster::adopted(5);
    cluster.calm_down();
    cluster.remove_member("m-0");
    ask_to_replace(&mut cluster, "m-0");
    assert_eq!(cluster.steps_after(0)[0], "UnhealthyMasterDeleted m-0");
}

#[test]
fn a_master_whose_guard_is_down_does_not_go_first_beside_another_such() {
    let mut cluster = Cluster::adopted(5);
    cluster.set_guard("m-0", false);
    cluster.set_guard("m-1", false);
    ask_to_replace(&mut cluster, "m-0");
    assert_eq!(cluster.steps_after(300), NOTHING);
    cluster.set_guard("m-1", true);
    assert_eq!(cluster.steps_after(0)[0], "UnhealthyMasterDeleted m-0");
}

#[test]
fn a_machine_that_another_controller_has_taken_is_not_written_to() {
    let mut cluster = Cluster::adopted(3);
    let machine = cluster.machine("m-0");
    machine.spec.lifecycle_hooks = Default::default();
    let owner = &mut machine.metadata.owner_references[0];
    (owner.kind, owner.name, owner.uid) = ("ControlPlaneMachineSet".into(), "cluster".into(), "x".into());
    assert!(cluster.plan().steps.iter().all(|step| step.name != "m-0"));
}

#[test]
fn a_replacement_does_not_end_while_a_voter_is_unhealthy() {
    let (mut cluster, new) = super::rollout::resizing();
    cluster.join(&new);
    cluster.settle();
    cluster.terminate("m-0");
    cluster.remove_member("m-0");
    cluster.set_guard("m-1", false);
    assert_eq!(cluster.plan().status.history, []);
    cluster.set_guard("m-1", true);
    assert_eq!(cluster.plan().status.history.len(), 1);
}
