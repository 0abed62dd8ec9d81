use quorate_api::TargetState::{self, *};
use serde_json::{Value, json};

use super::cluster::Cluster;
use crate::{
    model::{BalancerError, BalancerReading, Contents, Drains, Pool, Takes, Target, TargetChange, TargetKey},
    plan::wanted_balancers,
};

const NONE: [&str; 0] = [];

/// Masters whose instances are named as their Machines, and that belong in the network balancer `api`.
fn on_aws() -> Cluster {
    let mut cluster = Cluster::installed(3);
    for machine in cluster.machines() {
        let spec = &mut machine.spec.provider_spec.value;
        spec["loadBalancers"] = json!([{"name": "api", "type": "network"}]);
        spec["placement"]["region"] = "r".into();
    }
    cluster.settle();
    cluster.pass_time(3);
    cluster.settle();
    cluster
}

pub fn wanted(cluster: &Cluster) -> Vec<String> {
    wanted_balancers(&cluster.snapshot, &cluster.control_plane)
        .balancers
        .iter()
        .map(ToString::to_string)
        .collect()
}

pub fn pool(id: &str, takes: Takes, targets: &[(&str, TargetState)]) -> Pool {
    let target = |(key, state): &(&str, TargetState)| Target {
        handle: String::new(),
        key: key.parse().map_or(TargetKey::Instance(key.to_string()), TargetKey::Address),
        state: *state,
        cause: None,
    };
    Pool {
        id: id.into(),
        takes,
        drains: Drains::ByItself,
        purpose: None,
        targets: targets.iter().map(target).collect(),
    }
}

fn read(cluster: &mut Cluster, contents: Result<Contents, BalancerError>) -> Vec<String> {
    let reading = BalancerReading { contents, change_error: None };
    let balancers = wanted_balancers(&cluster.snapshot, &cluster.control_plane).balancers;
    cluster.snapshot.balancers = balancers.into_iter().map(|id| (id, reading.clone())).collect();
    steps(cluster)
}

pub fn steps(cluster: &mut Cluster) -> Vec<String> {
    cluster.settle();
    (cluster.plan().balancer_steps.iter())
        .map(|step| match &step.change {
            TargetChange::Add { key, .. } => format!("{} +{key}", step.pool),
            TargetChange::Drain(target) | TargetChange::Remove(target) => {
                format!("{} -{}", step.pool, target.key)
            }
        })
        .collect()
}

fn read_instances(cluster: &mut Cluster, targets: &[(&str, TargetState)]) -> Vec<String> {
    read(cluster, Ok(vec![pool("p", Takes::Instances, targets)].into()))
}

/// Gives m-0's successor, which votes.
pub fn release_m0(cluster: &mut Cluster) -> String {
    cluster.delete("m-0");
    cluster.settle();
    let new = cluster.newest(0);
    cluster.machine(&new).spec.provider_id = "aws:///zone/new".into();
    cluster.join(&new);
    cluster.settle();
    new
}

#[test]
fn each_pool_gets_a_master_by_what_it_takes_and_status_shows_the_worst_of_them() {
    let mut cluster = on_aws();
    let pools = vec![
        pool("ip", Takes::Ipv4, &[("10.0.0.1", Healthy), ("10.0.0.2", Healthy)]),
        pool("id", Takes::Instances, &[("m-1", Draining), ("m-2", Healthy), ("foreign", Unhealthy)]),
        pool("v6", Takes::Ipv6, &[]),
    ];
    assert_eq!(read(&mut cluster, Ok(pools.into())), ["ip +10.0.0.3", "id +m-0", "id +m-1"]);
    let states: Vec<_> =
        cluster.control_plane.status.machines.iter().map(|it| it.load_balancers[0].state).collect();
    assert_eq!(states, [Absent, Draining, Absent]);
}

#[test]
fn by_default_a_master_outlives_five_minutes_of_draining_and_leaves_only_after_its_successor_is_in() {
    let mut cluster = on_aws();
    release_m0(&mut cluster);
    let with = |cluster: &mut Cluster, more: &[(&str, TargetState)]| {
        read_instances(cluster, &[more, &[("m-1", Healthy), ("m-2", Healthy)]].concat())
    };
    assert_eq!(with(&mut cluster, &[("m-0", Healthy)]), ["p +new"]);
    assert_eq!(with(&mut cluster, &[("m-0", Healthy), ("new", Unhealthy)]), NONE);
    assert_eq!(with(&mut cluster, &[("m-0", Healthy), ("new", Healthy)]), ["p -m-0"]);
    cluster.pass_time(300);
    assert_eq!(with(&mut cluster, &[("m-0", Draining), ("new", Healthy)]), NONE);
    assert_eq!(cluster.gate("m-0"), "LoadBalancerDraining");
    with(&mut cluster, &[("new", Healthy)]);
    assert!(!cluster.machine("m-0").spec.lifecycle_hooks.has_departure_hook());
}

#[test]
fn while_aws_cannot_tell_health_nobody_leaves_and_status_gives_the_cause() {
    let mut cluster = on_aws();
    release_m0(&mut cluster);
    let mut unknown = pool("p", Takes::Instances, &["m-0", "m-1", "m-2", "new"].map(|it| (it, Unknown)));
    unknown.targets.iter_mut().for_each(|target| target.cause = Some("AWS erred."));
    assert_eq!(read(&mut cluster, Ok(vec![unknown.clone()].into())), NONE);
    assert!(
        cluster
            .message("LoadBalancersSynced")
            .contains("m-1 is Unknown in load balancer aws-network/r/api. AWS erred.")
    );
    unknown.targets[1].state = Healthy;
    assert_eq!(
        read(&mut cluster, Ok(vec![unknown.clone()].into())),
        NONE,
        "its successor is not known to serve"
    );
    unknown.targets[3].state = Healthy;
    assert_eq!(read(&mut cluster, Ok(vec![unknown].into())), ["p -m-0"]);
}

#[test]
fn a_drain_that_the_cloud_does_not_show_is_given_all_of_the_drain_timeout() {
    let mut cluster = on_aws();
    let with = |cluster: &mut Cluster, first| {
        let targets = [first, "m-1", "m-2"].map(|it| (it, Registered));
        read(
            cluster,
            Ok(vec![Pool { drains: Drains::Unseen, ..pool("p", Takes::Instances, &targets) }].into()),
        )
    };
    with(&mut cluster, "m-0");
    release_m0(&mut cluster);
    for (seconds, gate) in [(0, "LoadBalancerDraining"), (419, "LoadBalancerDraining"), (1, "Departed")] {
        assert_eq!(with(&mut cluster, "new"), NONE);
        cluster.pass_time(seconds);
        assert_eq!(cluster.gate("m-0"), gate);
    }
}

#[test]
fn a_master_that_was_terminated_outside_the_api_is_taken_out_and_a_stopped_one_is_not_put_in() {
    let mut cluster = on_aws();
    read_instances(&mut cluster, &[("m-0", Healthy), ("m-1", Healthy), ("m-2", Healthy)]);
    cluster.fail("m-1", "the instance is gone");
    cluster.power("m-2", false);
    let targets = [("10.0.0.1", Healthy), ("10.0.0.2", Unhealthy), ("10.9.9.9", Unhealthy)];
    let steps = |cluster: &mut Cluster| read(cluster, Ok(vec![pool("ip", Takes::Ipv4, &targets)].into()));
    assert_eq!(steps(&mut cluster), NONE, "its Node is still Ready");
    cluster.power("m-1", false);
    assert_eq!(steps(&mut cluster), ["ip -10.0.0.2"]);
}

#[test]
fn a_balancer_that_was_dropped_from_the_machines_is_read_until_its_last_master_is_out() {
    let mut cluster = on_aws();
    read_instances(&mut cluster, &[("m-0", Registered), ("m-1", Registered), ("m-2", Registered)]);
    for machine in cluster.machines() {
        machine.spec.provider_spec.value["loadBalancers"] = Value::Null;
    }
    assert_eq!(read_instances(&mut cluster, &[("m-0", Registered)]), NONE);

    release_m0(&mut cluster);
    cluster.machine("m-0").spec.lifecycle_hooks = Default::default();
    cluster.terminate("m-0");
    cluster.snapshot.balancers.clear();
    cluster.settle();
    assert_eq!(wanted(&cluster), ["aws-network/r/api"]);
    assert_eq!(read_instances(&mut cluster, &[("m-0", Registered)]), ["p -m-0"]);
    read(&mut cluster, Err(BalancerError::NotFound("deleted".into())));
    assert_eq!(wanted(&cluster), NONE);
}

#[test]
fn a_former_masters_address_is_left_to_its_new_owner_even_before_that_is_healthy() {
    let mut cluster = on_aws();
    let new = release_m0(&mut cluster);
    let new = cluster.address(&new);
    cluster.machine("m-0").spec.lifecycle_hooks = Default::default();
    cluster.terminate("m-0");
    let mut with = |old: &[(&str, TargetState)]| {
        let targets = [old, &[("10.0.0.2", Healthy), ("10.0.0.3", Healthy), (&new, Healthy)]].concat();
        read(&mut cluster, Ok(vec![pool("ip", Takes::Ipv4, &targets)].into()))
    };
    assert_eq!(with(&[("10.0.0.1", Unhealthy)]), ["ip -10.0.0.1"]);
    assert_eq!(with(&[("10.0.0.1", Draining)]), NONE);
    assert_eq!(with(&[]), NONE);
    assert_eq!(with(&[("10.0.0.1", Unhealthy)]), NONE);
}

#[test]
fn without_access_nothing_waits_and_a_restart_changes_no_status() {
    let mut cluster = on_aws();
    read(&mut cluster, Err(BalancerError::NoAccess("no Secret".into())));
    assert_eq!(cluster.condition("LoadBalancersSynced"), "Unknown LoadBalancerNoAccess");
    let readings = std::mem::take(&mut cluster.snapshot.balancers);
    assert_eq!(cluster.plan().status, cluster.control_plane.status);

    cluster.snapshot.balancers = readings;
    release_m0(&mut cluster);
    assert!(!cluster.machine("m-0").spec.lifecycle_hooks.has_departure_hook());
}
