//! Preconditions that the planner's other tests only meet together with another.

use quorate_api::{Cause, names};
use serde_json::json;

use super::{
    cluster::{Cluster, Spoil, from_json},
    repair::upgrading,
};
use crate::{
    model::{MAINTENANCE_LABEL, Unreadable},
    plan::safety::{Blocker, Operation::*, adoption, calm, holds, preconditions, shrink, turns},
};

#[test]
fn no_replacement_starts_while_a_master_lacks_its_label_or_either_hook() {
    let cases: [Spoil; 3] = [
        |it| drop(it.machine("m-1").metadata.labels.remove(names::SLOT_LABEL)),
        |it| it.machine("m-1").spec.lifecycle_hooks.remove_quorum_hook(),
        |it| it.machine("m-1").spec.lifecycle_hooks.remove_departure_hook(),
    ];
    for spoil in cases {
        let mut cluster = Cluster::adopted(3);
        assert_eq!(cluster.verdict_on_start("m-0", Request), "Allowed");
        spoil(&mut cluster);
        assert_eq!(cluster.verdict_on_start("m-0", Request), "Adopting");
    }
}

#[test]
fn a_slot_with_no_set_is_named_as_that_and_keeps_its_lost_master() {
    let mut cluster = Cluster::adopted(3);
    cluster.power("m-1", false);
    cluster.remove_member("m-1");
    assert_eq!(cluster.verdict_on_start("m-1", Lost), "Allowed");
    cluster.snapshot.machine_sets.as_mut().unwrap().retain(|set| set.slot() != Some(1));
    assert_eq!(cluster.verdict_on_start("m-1", Lost), "Adopting");
    assert!(
        cluster.ask("m-1", |facts, _| matches!(adoption::check_all(facts), Err(Blocker::SlotHasNoSet(1))))
    );
}

#[test]
fn an_etcd_operator_that_cannot_be_read_is_not_said_to_be_rolling_out() {
    let mut cluster = Cluster::adopted(3);
    cluster.snapshot.etcd_operator = Err(Unreadable("forbidden".into()));
    assert_eq!(cluster.verdict_on_start("m-0", Request), "Unreadable");
    assert!(
        cluster.ask("m-0", |facts, _| matches!(calm::check_at_latest(facts, None), Err(Blocker::Unknown(_))))
    );
}

#[test]
fn a_growth_goes_on_during_its_own_revisions_and_a_shrink_does_not() {
    let (mut cluster, _) = super::rollout::resizing();
    cluster.calm_down();
    cluster.start_revision_on("m-1");
    let may = |operation| cluster.ask("m-0", |facts, _| calm::check_all_at_latest(facts, operation).is_ok());
    assert_eq!([Grow, Shrink].map(may), [true, false]);
}

#[test]
fn a_slot_that_has_a_master_waits_for_a_template_that_its_set_refuses() {
    let mut cluster = Cluster::adopted(3);
    cluster.set_spec(super::rollout::resize_to("m5.2xlarge"));
    let write = "TemplateUpdated MachineSet/c-master-0-controlplane";
    cluster.snapshot.failed_steps.insert(write.into(), "denied".into());
    assert!(cluster.ask("m-0", |facts, _| holds::check_next_template(facts, 0).is_err()));
}

#[test]
fn nothing_is_followed_while_the_machines_cannot_be_read() {
    let mut cluster = Cluster::adopted(3);
    cluster.snapshot.machines = Err(Unreadable("forbidden".into()));
    let facts = crate::plan::facts::Facts::gather(&cluster.snapshot, &cluster.control_plane);
    assert!(holds::check_can_follow(&facts).is_err());
}

#[test]
fn an_opt_out_starts_no_request_no_growth_and_no_repair() {
    let mut cluster = Cluster::adopted(3);
    cluster.control_plane.metadata.deletion_timestamp = Some(cluster.snapshot.now);
    assert_eq!([Request, Grow, Repair].map(|it| cluster.verdict_on_start("m-0", it)), ["OptingOut"; 3]);
}

#[test]
fn only_the_undoing_of_a_failed_growth_needs_no_window() {
    let mut cluster = Cluster::adopted(3);
    cluster.control_plane.spec.rollout.max_attempts = Some(1);
    cluster.scale(5);
    let new = cluster.newest(3);
    cluster.fail(&new, "no capacity");
    cluster.settle();
    cluster.control_plane.spec.rollout.windows =
        from_json(json!([{"schedule": "0 2 * * SAT", "duration": "1h"}]));
    let may = |operation| cluster.ask("m-0", |facts, _| holds::check_window(facts, operation).is_ok());
    assert_eq!([Shrink, DeadShrink, Rollout].map(may), [true, true, false]);
}

#[test]
fn a_death_that_outlasts_an_upgrades_excuse_frees_repair_and_nothing_else() {
    let mut cluster = Cluster::adopted(3);
    upgrading(&mut cluster, true);
    cluster.power("m-0", false);
    cluster.pass_time(3600);
    assert_eq!([Repair, DeadRequest].map(|it| cluster.verdict_on_start("m-0", it)), ["Allowed", "Upgrading"]);
}

#[test]
fn a_claim_on_a_machine_that_has_gone_fences_no_other_that_has_its_version() {
    let mut cluster = Cluster::adopted(3);
    let version = cluster.machine("m-0").metadata.resource_version.clone();
    cluster.control_plane.status.claim = from_json(
        json!({"step": "Released", "machine": "m-0", "uid": "another", "resourceVersion": version}),
    );
    assert_eq!(cluster.settle(), [""; 0]);
}

#[test]
fn a_slot_with_no_master_is_neither_copied_nor_retired_during_a_pause() {
    let mut cluster = Cluster::adopted(3);
    assert!(
        cluster.ask("m-0", |facts, _| matches!(
            preconditions::check_growth(facts, 4),
            Err(Blocker::SlotEmpty(4))
        ))
    );
    let may_retire =
        |it: &Cluster| it.ask("m-0", |facts, _| preconditions::check_retirement(facts, 4).is_ok());
    assert!(may_retire(&cluster));
    cluster.control_plane.spec.paused = true;
    assert!(!may_retire(&cluster));
}

#[test]
fn it_is_not_calm_while_the_voters_are_unknown() {
    let mut cluster = Cluster::adopted(3);
    cluster.snapshot.voter_list = Ok(None);
    assert!(cluster.ask("m-0", |facts, _| calm::check_settled(facts, None, &mut None).is_err()));
}

#[test]
fn no_set_is_dropped_while_a_restore_is_suspected() {
    let mut cluster = Cluster::adopted(3);
    cluster.add_stray_node();
    assert!(cluster.ask("m-0", |facts, _| shrink::check_may_drop_a_set(facts).is_err()));
}

#[test]
fn a_master_that_returns_with_another_address_is_named_and_holds_every_deletion() {
    let mut cluster = Cluster::adopted(3);
    cluster.drop_node("m-0");
    cluster.boot_at("m-0", "10.0.9.9");
    cluster.delete("m-1");
    assert_eq!(cluster.gate("m-1"), "AddressChanged");
}

#[test]
fn a_request_starts_no_replacement_of_a_master_that_is_deleted_or_being_retired() {
    let cases: [Spoil; 2] = [
        |it| it.delete("m-3"),
        |it| {
            it.control_plane.spec.replicas = Some(3);
            it.pass_alone();
        },
    ];
    let has_a_turn = |it: &Cluster| it.ask("m-3", |facts, _| turns::next_to_replace(facts).is_some());
    for change in cases {
        let mut cluster = Cluster::adopted(4);
        change(&mut cluster);
        cluster.ask_to_replace("m-3");
        assert!(!has_a_turn(&cluster));
        cluster.ask_to_replace("m-0");
        assert!(has_a_turn(&cluster));
    }
}

#[test]
fn an_outdated_master_goes_first_only_if_its_node_is_dead_and_its_failure_domain_is_gone() {
    let (node, member): (Spoil, Spoil) = (|it| it.power("m-0", false), |it| it.set_guard("m-0", false));
    for (ail, zone, operation) in [(node, "new", Move), (node, "m-0", Rollout), (member, "new", Rollout)] {
        let mut cluster = Cluster::adopted(3);
        let mut spec = super::domains::spec(&[zone, "m-1", "m-2"]);
        spec["template"] = json!({"instanceType": "m5.2xlarge"});
        spec["repair"] = json!({"memberUnhealthyAfter": "5m"});
        cluster.set_spec(spec);
        ail(&mut cluster);
        cluster.pass_alone();
        cluster.pass_time(300);
        assert_eq!(
            cluster.ask("m-0", |facts, it| turns::operation_for(facts, it, Cause::Outdated)),
            operation
        );
    }
}

#[test]
fn a_request_that_was_waiting_does_not_turn_a_long_maintenance_into_a_deletion() {
    let mut cluster = Cluster::adopted(3);
    cluster.ask_to_replace("m-0");
    cluster.node("m-0").metadata.labels.insert(MAINTENANCE_LABEL.into(), "true".into());
    cluster.power("m-0", false);
    assert_eq!([0, 86_400].map(|seconds| cluster.repairs_after(seconds)), [false, false]);
}
