use quorate_api::{Cause, names};
use serde_json::json;

use super::{
    cluster::{Cluster, Spoil, from_json},
    rollout::resize_to,
};
use crate::model::Unreadable;

/// These stop a replacement whichever Machine goes first.
const COMMON_RULES: [(Spoil, &str); 10] = [
    (|cluster| cluster.control_plane.spec.paused = true, "Paused"),
    (|cluster| cluster.control_plane.spec.rollout.strategy = Default::default(), "OnDelete"),
    (|cluster| cluster.set(0).status.observed_generation = Some(1), "TemplatePending"),
    (Cluster::add_stray_node, "StandingDown"),
    (|cluster| cluster.snapshot.health_checks = Err(Unreadable("forbidden".into())), "Unreadable"),
    (
        |cluster| cluster.snapshot.control_plane_machine_set = Err(Unreadable("forbidden".into())),
        "Unreadable",
    ),
    (
        |cluster| {
            cluster.snapshot.control_plane_machine_set = Ok(from_json(json!({"spec": {"state": "Active"}})))
        },
        "ForeignController",
    ),
    (|cluster| cluster.set(2).metadata.deletion_timestamp = Some(cluster.snapshot.now), "Adopting"),
    (
        |cluster| {
            let conditions = json!([{"type": "Progressing", "status": "True"}]);
            cluster.snapshot.cluster_version = Ok(from_json(json!({"status": {"conditions": conditions}})))
        },
        "Upgrading",
    ),
    (
        |cluster| {
            cluster.control_plane.spec.rollout.windows =
                from_json(json!([{"schedule": "0 2 * * SAT", "duration": "1h"}]))
        },
        "OutsideWindow",
    ),
];

fn start_etcd_revision(cluster: &mut Cluster) {
    let status = json!({"latestAvailableRevision": 2, "nodeStatuses": [{"currentRevision": 1}]});
    cluster.snapshot.etcd_operator = Ok(from_json(json!({"status": status})));
}

pub fn ask_to_replace(cluster: &mut Cluster, name: &str) {
    let now = cluster.snapshot.now.to_rfc3339();
    cluster.machine(name).metadata.annotations.insert(names::REPLACE_ANNOTATION.into(), now);
}

#[track_caller]
fn assert_nothing_starts(cluster: &mut Cluster, reason: &str) {
    let steps = cluster.settle();
    assert!(steps.iter().all(|step| !step.ends_with(" m-0")), "{reason}: {steps:?}");
    assert_eq!(cluster.why_nothing_starts(), reason);
}

#[test]
fn each_rule_of_the_preflight_keeps_a_rollout_from_starting() {
    let own_rules: [(Spoil, &str); 6] = [
        (|cluster| cluster.set_guard("m-2", false), "MasterUnhealthy"),
        (|cluster| cluster.budget().status.disruptions_allowed = 0, "BudgetTooLow"),
        (|cluster| cluster.snapshot.budget = Ok(None), "BudgetMissing"),
        (|cluster| cluster.node("m-2").spec.unschedulable = true, "NodeCordoned"),
        (start_etcd_revision, "EtcdRevisionRollingOut"),
        (Cluster::name_a_silent_balancer, "LoadBalancerUnreachable"),
    ];
    for (spoil, reason) in COMMON_RULES.into_iter().chain(own_rules) {
        let mut cluster = Cluster::adopted(3);
        cluster.set_spec(resize_to("m5.2xlarge"));
        spoil(&mut cluster);
        cluster.settle();
        assert_eq!((cluster.why_nothing_starts().as_str(), cluster.machines().len()), (reason, 3));
    }
}

#[test]
fn each_rule_keeps_a_dead_master_whose_domain_is_gone_from_being_deleted_first() {
    let own_rules: [(Spoil, &str); 2] = [
        (|cluster| cluster.set_guard("m-2", false), "NoMajority"),
        (
            |cluster| {
                let spec = json!({"observedConfig": {"controlPlane": {"replicas": 4}}});
                cluster.snapshot.etcd_operator = Ok(from_json(json!({"spec": spec})))
            },
            "MemberRemovalNeeded",
        ),
    ];
    for (spoil, reason) in COMMON_RULES.into_iter().chain(own_rules) {
        let mut cluster = Cluster::adopted(3);
        cluster.power("m-0", false);
        cluster.pass_time(300);
        cluster.set_spec(super::domains::spec(&["new", "m-1", "m-2"]));
        spoil(&mut cluster);
        assert_nothing_starts(&mut cluster, reason);
    }
}

#[test]
fn a_request_goes_before_an_outdated_master_and_keeps_to_no_window() {
    let mut cluster = Cluster::adopted(3);
    let mut spec = resize_to("m5.2xlarge");
    spec["rollout"]["windows"] = json!([{"schedule": "0 2 * * SAT", "duration": "1h"}]);
    cluster.set_spec(spec);
    ask_to_replace(&mut cluster, "m-2");
    assert_eq!(cluster.settle().last().unwrap(), "MachineDetached m-2");
}

#[test]
fn a_master_is_detached_only_if_the_preflight_still_holds() {
    let mut cluster = Cluster::adopted(3);
    ask_to_replace(&mut cluster, "m-0");
    cluster.control_plane.status = cluster.plan().status;
    assert!(cluster.control_plane.status.replacement.is_some());
    assert_eq!(cluster.plan().steps[0].reason.to_string(), "MachineDetached");
    cluster.set_guard("m-2", false);
    assert_nothing_starts(&mut cluster, "MasterUnhealthy");
    assert_eq!(cluster.control_plane.status.history, []);
}

#[test]
fn a_request_creates_first_for_a_healthy_master_and_deletes_first_for_a_dead_one() {
    for (is_alive, step) in [(true, "MachineDetached m-1"), (false, "UnhealthyMasterDeleted m-1")] {
        let mut cluster = Cluster::adopted(3);
        cluster.power("m-1", is_alive);
        ask_to_replace(&mut cluster, "m-1");
        assert!(cluster.settle().contains(&step.into()), "{step}");
        assert_eq!(cluster.plan().status.replacement.unwrap().cause, Cause::Requested);
    }
}

#[test]
fn a_requested_master_whose_guard_blips_is_not_deleted_first_and_one_whose_etcd_stays_down_is() {
    let mut cluster = Cluster::adopted(3);
    cluster.set_guard("m-1", false);
    ask_to_replace(&mut cluster, "m-1");
    cluster.pass_time(299);
    assert_eq!(cluster.settle(), [""; 0]);
    cluster.pass_time(1);
    start_etcd_revision(&mut cluster);
    assert_eq!(cluster.settle(), [""; 0]);
    cluster.snapshot.etcd_operator = Ok(None);
    assert_eq!(cluster.settle()[0], "UnhealthyMasterDeleted m-1");
}

#[test]
fn a_request_does_not_keep_a_dead_master_in_a_domain_that_is_gone() {
    let mut cluster = Cluster::adopted(3);
    ask_to_replace(&mut cluster, "m-0");
    cluster.power("m-2", false);
    cluster.pass_time(300);
    cluster.set_spec(super::domains::spec(&["m-0", "m-1", "new"]));
    assert!(cluster.settle().contains(&"UnhealthyMasterDeleted m-2".into()));
}

#[test]
fn a_master_that_someone_deletes_just_before_its_turn_is_replaced_as_a_deleted_one() {
    let mut cluster = Cluster::adopted(3);
    let after = cluster.snapshot.now;
    cluster.set_spec(json!({"rollout": {"strategy": "RollingUpdate", "after": after}}));
    cluster.control_plane.status = cluster.plan().status;
    let cause = |cluster: &Cluster| cluster.plan().status.replacement.unwrap().cause;
    assert_eq!(cause(&cluster), Cause::Outdated);
    cluster.delete("m-0");
    assert_eq!(cause(&cluster), Cause::Deleted);
}

#[test]
fn detaching_takes_off_the_sets_reference_and_no_other() {
    let mut cluster = Cluster::adopted(3);
    ask_to_replace(&mut cluster, "m-0");
    cluster.pass_alone();
    let other = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "inventory", "uid": "other"});
    cluster.machine("m-0").metadata.owner_references.push(from_json(other.clone()));
    cluster.pass_alone();
    assert_eq!(cluster.machine("m-0").metadata.owner_references, [from_json(other)]);
}
