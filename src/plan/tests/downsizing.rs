//! A change by hand waits while the present use would overload its size.

use quorate_api::names;
use serde_json::json;

use super::{
    cluster::{Cluster, from_json},
    rollout::{finish, resize_to},
};
use crate::{model::NodeMetrics, plan::preview};

/// From 8 vCPUs and 32 GiB.
fn resized_to(size: &str, cpus: &[f64], gib: f64) -> Cluster {
    let mut cluster = Cluster::sized(json!({"instanceType": "m5.2xlarge"}));
    cluster.measure(cpus, gib);
    cluster.set_spec(resize_to(size));
    cluster
}

/// Why no replacement starts, or nothing if one has.
fn hold(cluster: &mut Cluster) -> String {
    cluster.settle();
    let reason = cluster.why_nothing_starts();
    assert_eq!(cluster.control_plane.status.replacement.is_some(), reason.is_empty());
    reason
}

fn insist(cluster: &mut Cluster, name: &str, size: &str) {
    cluster.machine(name).metadata.annotations.insert(names::ALLOW_OVERLOAD_ANNOTATION.into(), size.into());
}

#[test]
fn only_a_size_that_has_less_of_what_is_short_is_held() {
    for (size, cpus, gib, reason) in [
        ("m5.xlarge", &[3.3][..], 8.0, "WouldOverload"),
        ("m5.xlarge", &[3.1], 12.9, "WouldOverload"),
        ("m5.xlarge", &[3.1], 12.7, ""),
        ("m5.xlarge", &[1.0, 4.1, 1.0], 8.0, "WouldOverload"),
        ("c5.2xlarge", &[8.0], 8.0, ""),
        ("c5.4xlarge", &[8.0], 32.0, ""),
        ("m6i.2xlarge", &[8.0], 32.0, ""),
        ("m5.metal", &[8.0], 32.0, ""),
    ] {
        assert_eq!(hold(&mut resized_to(size, cpus, gib)), reason, "{size} {cpus:?} {gib}");
    }
}

#[test]
fn what_the_system_reserves_is_not_there_on_the_smaller_size_either() {
    let mut cluster = resized_to("m5.xlarge", &[3.0], 8.0);
    for name in ["m-0", "m-1", "m-2"] {
        cluster.node(name).status.capacity = from_json(json!({"cpu": "8"}));
        cluster.node(name).status.allocatable.insert("cpu".into(), "7500m".into());
    }
    assert_eq!(hold(&mut cluster), "WouldOverload");
}

#[test]
fn the_hold_is_previewed_is_quiet_asks_for_a_person_in_time_and_ends_when_the_use_falls() {
    let mut cluster = resized_to("m5.xlarge", &[3.5], 8.0);
    let wait = preview::preview(&cluster.snapshot, &cluster.control_plane).not_starting.unwrap();
    assert_eq!(wait.reason, "WouldOverload");
    assert!(
        wait.command.contains("machine/m-0 machine/m-1 machine/m-2") && wait.command.contains("=m5.xlarge")
    );
    cluster.settle();
    assert_eq!(cluster.condition("Degraded"), "False AsExpected");
    cluster.measure(&[3.9], 15.0);
    assert_eq!(cluster.plan().status, cluster.control_plane.status);
    cluster.snapshot.node_metrics = NodeMetrics::Pending;
    assert_eq!(cluster.plan().status, cluster.control_plane.status, "a restart changes nothing");

    cluster.pass_time(15 * 60);
    cluster.measure(&[3.5], 8.0);
    assert_eq!(cluster.condition("Degraded"), "True WouldOverload");
    cluster.measure(&[2.0], 8.0);
    assert_eq!(hold(&mut cluster), "");
}

#[test]
fn the_first_reading_is_waited_for_and_missing_metrics_hold_nothing() {
    let mut cluster = resized_to("m5.xlarge", &[8.0], 32.0);
    cluster.snapshot.node_metrics = NodeMetrics::Pending;
    assert_eq!((hold(&mut cluster).as_str(), cluster.plan().wants_load), ("ReadingLoad", true));
    cluster.lose_metrics();
    assert_eq!(hold(&mut cluster), "");
    (0..3).for_each(|slot| finish(&mut cluster, slot));
    assert!(!cluster.plan().wants_load);
}

#[test]
fn insisting_holds_for_one_master_and_one_size() {
    let mut cluster = resized_to("m5.xlarge", &[3.5], 8.0);
    insist(&mut cluster, "m-0", "m6i.xlarge");
    assert_eq!(hold(&mut cluster), "WouldOverload");
    insist(&mut cluster, "m-0", "m5.xlarge");
    assert_eq!(hold(&mut cluster), "");
    let new = cluster.newest(0);
    cluster.join(&new);
    cluster.measure(&[3.5], 8.0);
    cluster.settle();
    cluster.terminate("m-0");
    cluster.remove_member("m-0");
    assert_eq!(hold(&mut cluster), "WouldOverload");
}

#[test]
fn under_on_delete_a_request_is_held_and_a_deletion_is_only_warned_of() {
    let mut cluster = resized_to("m5.xlarge", &[3.3], 8.0);
    cluster.set_spec(json!({"template": {"instanceType": "m5.xlarge"}}));
    assert_eq!(hold(&mut cluster), "OnDelete");
    cluster.measure(&[3.1], 8.0);
    assert_eq!(cluster.warnings(), ["WouldOverload", "SmallerSize"], "it ends lower than it begins");
    cluster.measure(&[3.3], 8.0);
    cluster.ask_to_replace("m-1");
    assert_eq!(hold(&mut cluster), "WouldOverload");
    cluster.power("m-1", false);
    assert!(cluster.steps_after(300).contains(&"UnhealthyMasterDeleted m-1".into()));
}

#[test]
fn a_machine_that_only_claims_a_larger_size_has_no_metrics_read_for_it() {
    let mut cluster = Cluster::adopted(3);
    cluster.machine("m-0").spec.provider_spec.value["instanceType"] = json!("m5.4xlarge");
    assert!(!cluster.plan().wants_load);
}

#[test]
fn max_load_percent_is_the_limit_where_it_is_set() {
    for (limit, reason) in [(66, "WouldOverload"), (76, "")] {
        let mut cluster = Cluster::sized(json!({"instanceType": "m5.2xlarge"}));
        for size in ["m5.2xlarge", "m5.xlarge"] {
            let autoscaling =
                json!({"sizes": [{"name": "only", "instanceType": size}], "maxLoadPercent": limit});
            cluster.set_spec(json!({"rollout": {"strategy": "RollingUpdate"}, "autoscaling": autoscaling}));
            cluster.under_load(&[3.0], 8.0, 0);
        }
        assert_eq!(hold(&mut cluster), reason);
    }
}

#[test]
fn the_load_is_read_only_while_a_master_that_stays_is_due_for_a_smaller_successor() {
    assert!(!resized_to("m5.4xlarge", &[1.0], 8.0).plan().wants_load);
    let ends: [super::cluster::Spoil; 2] =
        [|it| it.delete("m-0"), |it| it.control_plane.metadata.deletion_timestamp = Some(it.snapshot.now)];
    for end in ends {
        let mut cluster = Cluster::adopted(3);
        cluster.machine("m-0").spec.provider_spec.value["instanceType"] = json!("m5.4xlarge");
        cluster.ask_to_replace("m-0");
        assert!(cluster.plan().wants_load);
        end(&mut cluster);
        assert!(!cluster.plan().wants_load);
    }
}

#[test]
fn five_masters_go_to_three_only_if_three_can_carry_the_load_or_a_person_insists() {
    let asked_for_three = |cpus: f64, gib: f64| {
        let mut cluster = Cluster::adopted(5);
        cluster.measure(&[cpus], gib);
        for node in cluster.snapshot.nodes.iter_mut().flatten() {
            node.status.capacity = node.status.allocatable.clone();
        }
        cluster.set_spec(json!({"replicas": 3}));
        cluster
    };
    for (cpus, gib, reason) in [(1.9, 9.5, ""), (2.0, 9.5, "WouldOverload"), (1.9, 9.7, "WouldOverload")] {
        assert_eq!(hold(&mut asked_for_three(cpus, gib)), reason, "{cpus} {gib}");
    }
    let mut cluster = asked_for_three(3.0, 8.0);
    assert!(
        cluster.plan().wants_load && cluster.plan().not_starting.unwrap().command.contains("machine/m-4")
    );
    insist(&mut cluster, "m-4", "3-masters");
    assert_eq!(hold(&mut cluster), "");
}
