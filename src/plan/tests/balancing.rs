use quorate_api::TargetState::{self, *};

use serde_json::json;

use super::cluster::{Cluster, from_json};
use crate::{
    model::{BalancerError, BalancerReading, Drains, Pool, Takes, Target, TargetKey},
    plan::{safety::shrink, wanted_balancers},
};

fn balanced() -> Cluster {
    let mut cluster = Cluster::adopted(3);
    cluster.name_a_silent_balancer();
    cluster
}

fn read(cluster: &mut Cluster, targets: Result<Vec<Target>, String>) {
    let balancer = wanted_balancers(&cluster.snapshot, &cluster.control_plane).balancers.pop_first().unwrap();
    let pool = |targets| {
        vec![Pool {
            id: String::new(),
            takes: Takes::Addresses,
            drains: Drains::UntilRemoved,
            purpose: None,
            targets,
        }]
        .into()
    };
    let contents = targets.map(pool).map_err(BalancerError::Failed);
    cluster.snapshot.balancers.insert(balancer, BalancerReading { contents, change_error: None });
}

/// The steps that follow from these targets.
fn steps_for(cluster: &mut Cluster, targets: &[(&str, TargetState)]) -> Vec<String> {
    let target = |(address, state): &(&str, TargetState)| Target {
        handle: "s".into(),
        key: TargetKey::Address(address.parse().unwrap()),
        state: *state,
        cause: None,
    };
    read(cluster, Ok(targets.iter().map(target).collect()));
    cluster.settle();
    let address = |message: &str| message.split(['(', ')']).nth(1).unwrap().to_owned();
    cluster
        .plan()
        .balancer_steps
        .iter()
        .map(|step| format!("{} {}", step.reason, address(&step.message())))
        .collect()
}

const A: &str = "10.0.0.1";
const B: &str = "10.0.0.2";
const C: &str = "10.0.0.3";

fn releasing_m0() -> (Cluster, String) {
    let mut cluster = balanced();
    cluster.delete("m-0");
    cluster.settle();
    let new = cluster.newest(0);
    cluster.join(&new);
    assert_eq!(cluster.settle(), ["Released m-0"]);
    let address = cluster.address(&new);
    (cluster, address)
}

#[test]
fn a_missing_master_is_put_in_and_a_foreign_or_disabled_target_is_left_alone() {
    let steps = steps_for(&mut balanced(), &[(A, Healthy), (B, Disabled), ("10.9.9.9", Unhealthy)]);
    assert_eq!(steps, [format!("TargetAdded {C}")]);
}

#[test]
fn a_released_master_drains_once_its_successor_serves_and_its_instance_outlives_the_drain() {
    let (mut cluster, new) = releasing_m0();
    assert_eq!(
        steps_for(&mut cluster, &[(A, Healthy), (B, Healthy), (C, Healthy), (&new, Unhealthy)]),
        [""; 0]
    );
    let mut with_old = |state| {
        (
            steps_for(&mut cluster, &[(A, state), (B, Healthy), (C, Healthy), (&new, Healthy)]),
            cluster.gate("m-0"),
        )
    };
    assert_eq!(with_old(Healthy), (vec![format!("TargetDraining {A}")], "LoadBalancerDraining".into()));
    assert_eq!(with_old(Draining), (vec![], "LoadBalancerDraining".into()));
    assert_eq!(with_old(Disabled), (vec![format!("TargetRemoved {A}")], "LoadBalancerDraining".into()));
    steps_for(&mut cluster, &[(B, Healthy), (C, Healthy), (&new, Healthy)]);
    assert!(!cluster.machine("m-0").spec.lifecycle_hooks.has_departure_hook());
}

#[test]
fn a_dead_master_is_not_kept_for_connections_that_the_balancer_cannot_drop() {
    let (mut cluster, new) = releasing_m0();
    cluster.power("m-0", false);
    let mut with_old = |state| {
        let steps = steps_for(&mut cluster, &[(A, state), (B, Healthy), (C, Healthy), (&new, Healthy)]);
        (steps, cluster.machine("m-0").spec.lifecycle_hooks.has_departure_hook())
    };
    assert_eq!(with_old(Unhealthy), (vec![format!("TargetRemoved {A}")], true));
    assert_eq!(with_old(Draining), (vec![format!("TargetRemoved {A}")], false));
}

/// Has m-0 released, with its Node yet to be drained. Gives every target, all healthy.
fn draining_m0s_node() -> (Cluster, [String; 4]) {
    let mut cluster = balanced();
    cluster.delete("m-0");
    cluster.machine("m-0").status.conditions = from_json(json!([{"type": "Drainable", "status": "False"}]));
    cluster.settle();
    let new = cluster.newest(0);
    cluster.join(&new);
    cluster.remove_member("m-0");
    cluster.settle();
    let addresses = [A.into(), B.into(), C.into(), cluster.address(&new)];
    (cluster, addresses)
}

fn steps_for_healthy(cluster: &mut Cluster, addresses: &[String; 4]) -> Vec<String> {
    steps_for(cluster, &addresses.each_ref().map(|address| (address.as_str(), Healthy)))
}

#[test]
fn a_released_master_serves_until_its_node_is_drained_and_its_time_counts_from_then() {
    // The Machine API's clock may be ahead.
    for skew in [0, 86_400] {
        let (mut cluster, all) = draining_m0s_node();
        cluster.pass_time(600);
        assert_eq!((steps_for_healthy(&mut cluster, &all), cluster.gate("m-0")), (vec![], "Draining".into()));
        let at = cluster.snapshot.now + chrono::TimeDelta::seconds(skew);
        let drained = json!({"type": "Drained", "status": "True", "lastTransitionTime": at});
        cluster.machine("m-0").status.conditions.0.push(from_json(drained));
        assert_eq!(steps_for_healthy(&mut cluster, &all), [format!("TargetDraining {A}")]);
        cluster.pass_time(419);
        assert_eq!(cluster.gate("m-0"), "LoadBalancerDraining");
        cluster.pass_time(1);
        assert_eq!(cluster.gate("m-0"), "Departed");
    }
}

#[test]
fn a_released_master_leaves_before_its_node_is_drained_if_it_dies_or_loses_the_last_hook() {
    let (mut cluster, all) = draining_m0s_node();
    cluster.power("m-0", false);
    assert_eq!(steps_for_healthy(&mut cluster, &all), [format!("TargetRemoved {A}")]);
    let (mut cluster, all) = draining_m0s_node();
    cluster.machine("m-0").spec.lifecycle_hooks.remove_departure_hook();
    assert_eq!(steps_for_healthy(&mut cluster, &all), [format!("TargetDraining {A}")]);
}

#[test]
fn a_drain_that_is_longer_than_stuck_after_is_no_fault() {
    let (mut cluster, new) = releasing_m0();
    cluster.control_plane.spec.load_balancers.drain_timeout = Some(quorate_api::Duration::from_secs(3600));
    for seconds in [0, 3000] {
        cluster.pass_time(seconds);
        steps_for(&mut cluster, &[(A, Draining), (B, Healthy), (C, Healthy), (&new, Healthy)]);
        assert!(cluster.condition("Degraded").starts_with("False"), "{}", cluster.message("Degraded"));
    }
}

#[test]
fn the_last_healthy_target_stays_even_when_its_time_is_up() {
    let (mut cluster, new) = releasing_m0();
    cluster.pass_time(420);
    assert_eq!(
        steps_for(&mut cluster, &[(A, Healthy), (B, Unhealthy), (C, Unhealthy), (&new, Unhealthy)]),
        [""; 0]
    );
}

#[test]
fn a_balancer_that_cannot_be_reached_delays_a_deletion_by_the_drain_timeout_at_most() {
    let (mut cluster, _) = releasing_m0();
    read(&mut cluster, Err("refused".into()));
    cluster.pass_time(419);
    assert_eq!(
        [cluster.gate("m-0"), cluster.condition("LoadBalancersSynced")],
        ["LoadBalancerDraining", "False LoadBalancerUnreachable"]
    );
    cluster.snapshot.now = cluster.plan().expires_at.unwrap();
    assert_eq!(cluster.gate("m-0"), "Departed");
}

#[test]
fn a_former_masters_target_is_removed_until_its_address_has_a_new_owner() {
    let (mut cluster, new) = releasing_m0();
    cluster.machine("m-0").spec.lifecycle_hooks = Default::default();
    cluster.terminate("m-0");
    let mut with_old = |old: &[(&str, TargetState)]| {
        steps_for(&mut cluster, &[old, &[(B, Healthy), (C, Healthy), (&new, Healthy)]].concat())
    };
    assert_eq!(with_old(&[(A, Healthy)]), [format!("TargetRemoved {A}")]);
    assert_eq!(with_old(&[]), [""; 0]);
    assert_eq!(with_old(&[(A, Unhealthy)]), [format!("TargetRemoved {A}")]);
    assert_eq!(with_old(&[(A, Healthy)]), [""; 0]);
}

#[test]
fn a_rollout_starts_only_with_the_balancers_in_reach_and_deletes_only_once_the_new_master_serves() {
    let mut cluster = balanced();
    read(&mut cluster, Err("refused".into()));
    cluster
        .machine("m-0")
        .metadata
        .annotations
        .insert(quorate_api::names::REPLACE_ANNOTATION.into(), String::new());
    assert_eq!(cluster.settle(), [""; 0]);
    steps_for(&mut cluster, &[(A, Healthy), (B, Healthy), (C, Healthy)]);
    let new = cluster.newest(0);
    cluster.join(&new);
    let address = cluster.address(&new);
    for (state, is_deleted) in [(Unhealthy, false), (Healthy, true)] {
        cluster.pass_time(86_400);
        steps_for(&mut cluster, &[(A, Healthy), (B, Healthy), (C, Healthy), (&address, state)]);
        assert_eq!(cluster.machine("m-0").metadata.is_deleting(), is_deleted);
    }
}

#[test]
fn a_master_whose_api_server_stalls_the_installer_goes_before_its_successor_can_serve() {
    let mut cluster = balanced();
    super::preflight::ask_to_replace(&mut cluster, "m-0");
    steps_for(&mut cluster, &[(A, Unhealthy), (B, Healthy), (C, Healthy)]);
    let new = cluster.newest(0);
    cluster.join(&new);
    cluster.calm_down();
    cluster.api_server().latest_available_revision += 1;
    cluster.api_server().node_statuses[0].target_revision = 2;
    let address = cluster.address(&new);
    for (seconds, is_deleted) in [(0, false), (900, false), (120, true)] {
        cluster.pass_time(seconds);
        steps_for(&mut cluster, &[(A, Unhealthy), (B, Healthy), (C, Healthy), (&address, Unhealthy)]);
        assert_eq!(cluster.machine("m-0").metadata.is_deleting(), is_deleted);
    }
}

#[test]
fn of_five_a_master_that_stalls_the_installer_leaves_the_balancer_before_its_successor_is_in() {
    let mut cluster = Cluster::adopted(5);
    cluster.name_a_silent_balancer();
    cluster.calm_down();
    cluster.delete("m-0");
    cluster.remove_member("m-0");
    let targets = [A, B, C, "10.0.0.4", "10.0.0.5"].map(|address| (address, Healthy));
    assert_eq!(steps_for(&mut cluster, &targets), [""; 0]);
    cluster.start_revision_on("m-0");
    assert_eq!(steps_for(&mut cluster, &targets), [format!("TargetDraining {A}")]);
}

#[test]
fn a_master_is_retired_only_while_every_other_that_has_an_api_server_is_served() {
    for (states, is_stuck_on_m1, may_go) in [
        ([Unhealthy, Healthy], false, true),
        ([Healthy, Unhealthy], false, false),
        ([Healthy, Unhealthy], true, true),
    ] {
        let mut cluster = balanced();
        cluster.calm_down();
        if is_stuck_on_m1 {
            cluster.api_server().latest_available_revision = 2;
            cluster.api_server().node_statuses[1].target_revision = 2;
        }
        steps_for(&mut cluster, &[(A, states[0]), (B, states[1]), (C, Healthy)]);
        cluster.pass_time(900);
        assert_eq!(cluster.ask("m-0", |facts, it| shrink::check_others_serve(facts, it).is_ok()), may_go);
    }
}
