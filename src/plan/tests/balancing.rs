use quorate_api::TargetState::{self, *};

use super::cluster::Cluster;
use crate::{
    model::{BalancerError, BalancerReading, Pool, Takes, Target, TargetKey},
    plan::wanted_balancers,
};

fn balanced() -> Cluster {
    let mut cluster = Cluster::adopted(3);
    cluster.name_a_silent_balancer();
    cluster
}

fn read(cluster: &mut Cluster, targets: Result<Vec<Target>, String>) {
    let balancer = wanted_balancers(&cluster.snapshot, &cluster.control_plane).balancers.pop_first().unwrap();
    let pool = |targets| vec![Pool { id: String::new(), takes: Takes::Addresses, targets }].into();
    let contents = targets.map(pool).map_err(BalancerError::Failed);
    cluster.snapshot.balancers.insert(balancer, BalancerReading { contents, change_error: None });
}

/// The steps that follow from these targets.
fn steps_for(cluster: &mut Cluster, targets: &[(&str, TargetState)]) -> Vec<String> {
    let target = |(address, state): &(&str, TargetState)| Target {
        handle: "s".into(),
        key: TargetKey::Address(address.parse().unwrap()),
        state: *state,
    };
    read(cluster, Ok(targets.iter().map(target).collect()));
    cluster.settle();
    let address = |message: &str| message.split(['(', ')']).nth(1).unwrap().to_owned();
    cluster
        .plan()
        .balancer_steps
        .iter()
        .map(|step| format!("{} {}", step.reason, address(&step.message)))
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
fn the_last_healthy_target_stays_even_when_its_time_is_up() {
    let (mut cluster, new) = releasing_m0();
    cluster.pass_time(300);
    assert_eq!(
        steps_for(&mut cluster, &[(A, Healthy), (B, Unhealthy), (C, Unhealthy), (&new, Unhealthy)]),
        [""; 0]
    );
}

#[test]
fn a_balancer_that_cannot_be_reached_delays_a_deletion_by_the_drain_timeout_at_most() {
    let (mut cluster, _) = releasing_m0();
    read(&mut cluster, Err("refused".into()));
    cluster.pass_time(299);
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
