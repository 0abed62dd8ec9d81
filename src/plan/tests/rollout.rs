use serde_json::{Value, json};

use super::cluster::{Cluster, Spoil};
use crate::plan::in_memory::OpenShift;

pub fn resize_to(size: &str) -> Value {
    json!({"template": {"instanceType": size}, "rollout": {"strategy": "RollingUpdate", "maxAttempts": 1}})
}

/// m-0 is detached, and its successor, whose name is given, has been made.
pub fn resizing() -> (Cluster, String) {
    let mut cluster = Cluster::adopted(3);
    cluster.set_spec(resize_to("m5.2xlarge"));
    assert_eq!(cluster.settle()[3..], ["MachineDetached m-0"]);
    let new = cluster.newest(0);
    (cluster, new)
}

pub fn finish(cluster: &mut Cluster, slot: u8) {
    let (old, new) = (cluster.plan().status.replacement.unwrap().machine, cluster.newest(slot));
    cluster.join(&new);
    let on_the_old: Vec<_> = cluster.settle().into_iter().filter(|step| step.ends_with(&old)).collect();
    assert_eq!(on_the_old, ["OldMasterDeleted", "Released", "Departed"].map(|step| format!("{step} {old}")));
    cluster.terminate(&old);
    cluster.remove_member(&old);
    cluster.settle();
}

#[test]
fn one_edit_replaces_each_slot_in_turn_and_keeps_its_zone() {
    let (mut cluster, _) = resizing();
    for slot in 0..3 {
        assert_eq!(
            (cluster.machines().len(), cluster.condition("UpToDate").as_str()),
            (4, "False Replacing")
        );
        finish(&mut cluster, slot);
    }
    let status = cluster.plan().status;
    let machines: Vec<_> =
        status.machines.iter().map(|machine| format!("{} {}", machine.zone, machine.instance_type)).collect();
    assert_eq!(machines, ["m-0 m5.2xlarge", "m-1 m5.2xlarge", "m-2 m5.2xlarge"]);
    assert_eq!((status.history.len(), cluster.condition("UpToDate").as_str()), (3, "True UpToDate"));
    assert!(cluster.repair_is_armed());
}

#[test]
fn what_only_the_controller_can_judge_names_its_field_and_changes_no_set() {
    let patch = |operation| json!({"template": {"providerSpecPatch": [{"op": "add", "path": "/x", "value": 1}, operation]}});
    let window = |schedule, zone| json!({"rollout": {"windows": [{"schedule": schedule, "duration": "1h", "timeZone": zone}]}});
    for (spec, field) in [
        (resize_to("t3.small"), "spec.template.instanceType: t3.small has fewer than 4 vCPUs"),
        (
            patch(json!({"op": "replace", "path": "/no/such", "value": 1})),
            "spec.template.providerSpecPatch[1]",
        ),
        (patch(json!({"op": "add", "path": "no-slash", "value": 1})), "spec.template.providerSpecPatch[1]"),
        (patch(json!({"op": "add", "path": "/y"})), "spec.template.providerSpecPatch[1]"),
        (
            patch(json!({"op": "replace", "path": "/kind", "value": "Other"})),
            "spec.template.providerSpecPatch[1]",
        ),
        (patch(json!({"op": "replace", "path": "", "value": 7})), "spec.template.providerSpecPatch[1]"),
        (
            patch(json!({"op": "add", "path": "/loadBalancers", "value": [1]})),
            "spec.template.providerSpecPatch[1]",
        ),
        (
            patch(json!({"op": "test", "path": "/placement/availabilityZone", "value": "m-0"})),
            "spec.template.providerSpecPatch[1]",
        ),
        (
            patch(
                json!({"op": "add", "path": "/y", "value": (0..32).fold(json!(1), |inner, _| json!([inner]))}),
            ),
            "spec.template.providerSpecPatch[1]: the providerSpec grows past",
        ),
        (window("every day", "UTC"), "spec.rollout.windows[0].schedule"),
        (window("0 0 30 2 *", "UTC"), "spec.rollout.windows[0].schedule"),
        (window("0 2 * * SAT", "Mars/Olympus"), "spec.rollout.windows[0].timeZone"),
    ] {
        let mut cluster = Cluster::adopted(3);
        cluster.set_spec(spec);
        assert_eq!(cluster.settle(), [""; 0], "{field}");
        assert!(cluster.message("Degraded").starts_with(field), "{}", cluster.message("Degraded"));
        assert_eq!(cluster.condition("UpToDate"), "False InvalidSpec");
        assert!(cluster.repair_is_armed());
    }
}

#[test]
fn a_machine_that_is_born_outdated_stops_the_rollout() {
    let (mut cluster, new) = resizing();
    cluster.machine(&new).spec.provider_spec.value["instanceType"] = json!("m5.xlarge");
    cluster.settle();
    cluster.terminate(&new);
    cluster.settle();
    assert_eq!(
        (cluster.plan().status.rollback.unwrap().reason.as_str(), cluster.machines().len()),
        ("BornOutdated", 3)
    );
    assert!(cluster.message("Progressing").contains("/instanceType"));
}

#[test]
fn defaults_that_admission_adds_to_a_new_set_outdate_nothing() {
    let mut cluster = Cluster::installed(3);
    cluster.set_spec(json!({"rollout": {"strategy": "RollingUpdate"}}));
    cluster.settle();
    cluster.pass_time(3);
    cluster.plan().steps.iter().for_each(|step| cluster.take(step));
    cluster.set(0).spec.template.spec.provider_spec.value["userDataSecret"] = json!({"name": "default"});
    cluster.settle();
    assert_eq!(
        (cluster.condition("UpToDate").as_str(), cluster.set(0).metadata.generation),
        ("True UpToDate", 3)
    );
}

#[test]
fn a_machine_made_before_its_edited_set_was_stamped_is_up_to_date() {
    let mut cluster = Cluster::adopted(3);
    cluster.set(0).spec.template.spec.provider_spec.value["instanceType"] = json!("m5.2xlarge");
    cluster.set(0).metadata.generation += 1;
    cluster.delete("m-0");
    cluster.settle();
    let machines = cluster.plan().status.machines;
    assert_eq!(
        machines.iter().map(|machine| machine.up_to_date).collect::<Vec<_>>(),
        [false, true, true, true]
    );
}

#[test]
fn balancer_fields_follow_the_live_machine_and_outdate_nothing() {
    let mut cluster = Cluster::adopted(3);
    cluster.machine("m-0").spec.provider_spec.value["loadBalancers"] = json!([{"name": "new"}]);
    cluster.settle();
    assert_eq!(cluster.set(0).provider_spec()["loadBalancers"], json!([{"name": "new"}]));
    assert_eq!(cluster.condition("UpToDate"), "True UpToDate");
}

#[test]
fn a_replacement_under_way_finishes_while_paused_and_the_next_one_waits() {
    let (mut cluster, _) = resizing();
    cluster.control_plane.spec.paused = true;
    finish(&mut cluster, 0);
    assert_eq!((cluster.condition("Progressing").as_str(), cluster.machines().len()), ("False Paused", 3));
}

#[test]
fn rollout_after_outdates_older_machines_only_once_its_time_has_come() {
    let mut cluster = Cluster::adopted(3);
    let after = cluster.snapshot.now + chrono::TimeDelta::hours(1);
    cluster.set_spec(json!({"rollout": {"strategy": "RollingUpdate", "after": after}}));
    assert_eq!((cluster.settle().len(), cluster.plan().expires_at), (0, Some(after)));
    cluster.snapshot.now = after;
    cluster.settle();
    (0..3).for_each(|slot| finish(&mut cluster, slot));
    assert_eq!(cluster.condition("UpToDate"), "True UpToDate");
}

#[test]
fn the_old_master_is_not_deleted_until_its_successor_serves_and_etcd_is_sound() {
    let cases: [(Spoil, &str); 3] = [
        (|cluster| cluster.set_guard("m-2", false), "VoterUnhealthy"),
        (Cluster::add_stray_node, "StandingDown"),
        (Cluster::name_a_silent_balancer, "LoadBalancerOutOfStep"),
    ];
    for (spoil, reason) in cases {
        let (mut cluster, new) = resizing();
        cluster.join(&new);
        spoil(&mut cluster);
        assert_eq!((cluster.settle(), cluster.condition("Progressing")), (vec![], format!("True {reason}")));
    }
}

#[test]
fn an_outdated_attempt_is_discarded_only_when_the_next_can_be_better() {
    let cases: [(Spoil, &str); 2] = [
        (Cluster::add_stray_node, "StandingDown"),
        (|cluster| cluster.set(0).status.observed_generation = Some(1), "TemplatePending"),
    ];
    for (spoil, reason) in cases {
        let (mut cluster, new) = resizing();
        cluster.set_spec(resize_to("m5.4xlarge"));
        spoil(&mut cluster);
        cluster.settle();
        assert_eq!(cluster.condition("Progressing"), format!("True {reason}"));
        assert!(!cluster.machine(&new).metadata.is_deleting());
    }
}

#[test]
fn a_new_master_that_votes_and_is_not_healthy_for_the_startup_timeout_has_failed() {
    let (mut cluster, new) = resizing();
    cluster.join(&new);
    cluster.set_guard(&new, false);
    cluster.pass_time(1799);
    assert_eq!(cluster.settle(), [""; 0]);
    cluster.pass_time(1);
    assert!(cluster.settle().contains(&"MachineReattached m-0".into()));
}

#[test]
fn a_size_that_is_corrected_after_a_time_out_gets_its_own_time() {
    let (mut cluster, new) = resizing();
    cluster.pass_time(1799);
    cluster.set_spec(resize_to("m5.4xlarge"));
    for _ in 0..4 {
        // The set is slow to make the next Machine.
        cluster.pass_alone();
        cluster.pass_time(1);
    }
    assert!(cluster.machine(&new).metadata.is_deleting());
    assert_eq!(cluster.plan().status.rollback, None);
}

#[test]
fn a_set_that_was_given_the_workers_user_data_starts_no_rollout() {
    let mut cluster = Cluster::adopted(3);
    cluster.set_spec(json!({"rollout": {"strategy": "RollingUpdate"}}));
    cluster.set(0).spec.template.spec.provider_spec.value["userDataSecret"] =
        json!({"name": "worker-user-data-managed"});
    cluster.set(0).metadata.generation += 1;
    cluster.settle();
    assert!(cluster.message("Degraded").contains("would boot as workers") && cluster.machines().len() == 3);
}

#[test]
fn an_old_master_that_has_died_is_not_deleted_while_another_voter_is_unhealthy() {
    let (mut cluster, new) = resizing();
    cluster.join(&new);
    cluster.power("m-0", false);
    cluster.set_guard("m-1", false);
    assert_eq!(cluster.steps_after(60), [""; 0]);
    cluster.set_guard("m-1", true);
    assert_eq!(cluster.steps_after(0)[0], "OldMasterDeleted m-0");
}

#[test]
fn an_old_master_that_has_died_is_not_deleted_while_quorate_stands_down() {
    let (mut cluster, new) = resizing();
    cluster.join(&new);
    cluster.power("m-0", false);
    cluster.add_stray_node();
    assert_eq!(cluster.steps_after(60), [""; 0]);
}
