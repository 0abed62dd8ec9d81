//! On Azure, a master joins only some of a balancer's pools.

use quorate_api::TargetState::{self, *};
use serde_json::json;

use super::{
    cloud_balancing::{pool, release_m0, steps, wanted},
    cluster::Cluster,
};
use crate::{
    model::{BalancerError, BalancerReading, CLUSTER_LABEL, Drains, Pool, Takes},
    plan::wanted_balancers,
};

const NONE: [&str; 0] = [];
const ALL: [&str; 3] = ["m-0", "m-1", "m-2"];

/// As under user-defined routing, the masters name no public balancer.
fn on_azure() -> Cluster {
    let mut cluster = Cluster::installed(3);
    for machine in cluster.machines() {
        machine.metadata.labels.insert(CLUSTER_LABEL.into(), "c".into());
        machine.spec.provider_spec.value = json!({
            "kind": "AzureMachineProviderSpec", "vmSize": "Standard_D8s_v3", "resourceGroup": "g",
            "internalLoadBalancer": "c-internal", "publicLoadBalancer": "",
        });
    }
    cluster.settle();
    cluster.pass_time(3);
    cluster.settle();
    cluster
}

fn holding(id: &str, members: &[&str]) -> Pool {
    let targets: Vec<(_, TargetState)> = members.iter().map(|it| (*it, Registered)).collect();
    Pool { drains: Drains::UntilRemoved, ..pool(id, Takes::Instances, &targets) }
}

/// With no pools, the public balancer does not exist.
fn read(cluster: &mut Cluster, internal: &[Pool], public: &[Pool]) -> Vec<String> {
    for id in wanted_balancers(&cluster.snapshot, &cluster.control_plane).balancers {
        let pools = if id.to_string().ends_with("internal") { internal } else { public };
        let contents = if pools.is_empty() {
            Err(BalancerError::NotFound("gone".into()))
        } else {
            Ok(pools.to_vec().into())
        };
        cluster.snapshot.balancers.insert(id, BalancerReading { contents, change_error: None });
    }
    steps(cluster)
}

fn aro(api: &[&str], ssh_0: &[&str]) -> [Pool; 5] {
    let (ssh_1, ssh_2) = (holding("ssh-1", &["m-1"]), holding("ssh-2", &["m-2"]));
    [holding("api", api), holding("ssh-0", ssh_0), ssh_1, ssh_2, holding("ingress", &["worker"])]
}

#[test]
fn a_successor_joins_the_pools_of_its_predecessor_and_its_peers_and_no_other() {
    let mut cluster = on_azure();
    assert_eq!(read(&mut cluster, &aro(&ALL, &["m-0"]), &[]), NONE);
    assert_eq!(cluster.condition("LoadBalancersSynced"), "True InStep");
    let new = release_m0(&mut cluster);
    assert_eq!(
        read(&mut cluster, &aro(&ALL, &["m-0"]), &[]),
        [format!("api +{new}"), format!("ssh-0 +{new}")]
    );
    let both = aro(&["m-0", "m-1", "m-2", &new], &["m-0", &new]);
    assert_eq!(read(&mut cluster, &both, &[]), ["api -m-0", "ssh-0 -m-0"]);
}

#[test]
fn a_pool_that_a_dead_master_left_empty_is_remembered_across_a_restart() {
    let mut cluster = on_azure();
    read(&mut cluster, &aro(&ALL, &["m-0"]), &[]);
    cluster.power("m-0", false);
    let without = aro(&ALL[1..], &[]);
    assert_eq!(read(&mut cluster, &without, &[]), NONE);
    cluster.delete("m-0");
    cluster.settle();
    cluster.machine("m-0").spec.lifecycle_hooks = Default::default();
    cluster.remove_member("m-0");
    cluster.terminate("m-0");
    read(&mut cluster, &without, &[]);
    cluster.snapshot.balancers.clear();
    let new = cluster.newest(0);
    cluster.join(&new);
    cluster.settle();
    assert_eq!(read(&mut cluster, &without, &[]), [format!("api +{new}"), format!("ssh-0 +{new}")]);
}

#[test]
fn a_master_is_put_back_in_a_shared_pool_and_not_in_one_of_its_own_that_a_person_has_emptied() {
    let mut cluster = on_azure();
    read(&mut cluster, &aro(&ALL, &["m-0"]), &[]);
    assert_eq!(read(&mut cluster, &aro(&["m-2"], &[]), &[]), ["api +m-0", "api +m-1"]);
}

#[test]
fn a_public_balancer_that_no_machine_names_is_kept_in_step_if_it_holds_the_masters() {
    let (mut cluster, internal) = (on_azure(), [holding("api", &ALL)]);
    assert_eq!(wanted(&cluster), ["azure/g/c", "azure/g/c-internal"]);
    for public in [&[][..], &[holding("ingress", &["worker"])]] {
        assert_eq!(read(&mut cluster, &internal, public), NONE);
        assert_eq!(
            cluster.message("LoadBalancersSynced"),
            "Every balancer holds the live masters, and none that is gone."
        );
        cluster.snapshot.balancers.clear();
        assert_eq!(cluster.plan().status, cluster.control_plane.status, "a restart changes nothing");
    }
    assert_eq!(read(&mut cluster, &internal, &[holding("public", &ALL[1..])]), ["public +m-0"]);
}

#[test]
fn a_named_balancer_that_holds_no_master_is_pointed_out() {
    let mut cluster = on_azure();
    assert_eq!(read(&mut cluster, &[holding("api", &[])], &[]), NONE);
    assert!(cluster.message("LoadBalancersSynced").contains("c-internal: no pool holds a master"));
}

#[test]
fn a_master_that_is_switched_off_is_removed_when_its_time_is_up_and_keeps_its_way_out() {
    let mut cluster = on_azure();
    let new = release_m0(&mut cluster);
    let mut api = holding("api", &["m-0", "m-1", "m-2", &new]);
    let outbound = [Pool { drains: Drains::Needlessly, ..api.clone() }];
    (api.targets[0].state, api.targets[1].state) = (Draining, Draining);
    assert_eq!(read(&mut cluster, &[api.clone()], &outbound), NONE, "m-1 is its admin's business");
    assert_eq!(cluster.gate("m-0"), "LoadBalancerDraining");
    cluster.pass_time(420);
    assert_eq!(read(&mut cluster, &[api], &outbound), ["api -m-0"]);
}
