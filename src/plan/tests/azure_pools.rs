//! On Azure, a master joins only some of a balancer's pools.

use quorate_api::TargetState::{self, *};
use serde_json::json;

use super::{
    cloud_balancing::{pool, release_m0, steps, wanted},
    cluster::{Cluster, from_json},
};
use crate::{
    model::{BalancerError, BalancerReading, CLUSTER_LABEL, Drains, Pool, Purpose, Takes},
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
    let purpose = Some(match id {
        "api" | "public" => Purpose::Api,
        _ if id.starts_with("ssh") => Purpose::Ssh,
        _ => Purpose::Other,
    });
    Pool { drains: Drains::UntilRemoved, purpose, ..pool(id, Takes::Instances, &targets) }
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
    for public in [
        &[][..],
        &[holding("ingress", &["worker"])],
        &[holding("ingress", &["m-2"])],
        &[holding("public", &[])],
    ] {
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
fn an_api_pool_takes_every_master_if_it_is_named_or_holds_one_and_another_if_it_holds_two() {
    let mut cluster = on_azure();
    let internal = [holding("api", &[]), holding("custom", &ALL[1..]), holding("own", &["m-2"])];
    let steps = read(&mut cluster, &internal, &[holding("public", &["m-2"])]);
    assert_eq!(steps, ["public +m-0", "public +m-1", "api +m-0", "api +m-1", "api +m-2", "custom +m-0"]);
}

#[test]
fn a_master_in_anothers_ssh_pool_draws_no_third_there_and_may_be_taken_out_by_hand() {
    let mut cluster = on_azure();
    for members in [&ALL[..], &ALL[..2], &ALL[..1]] {
        assert_eq!(read(&mut cluster, &aro(&ALL, members), &[]), NONE);
    }
}

#[test]
fn neither_a_dead_master_in_a_pool_of_its_own_nor_a_machine_that_never_had_a_node_is_drained() {
    let mut cluster = on_azure();
    cluster.fail("m-0", "the instance is gone");
    cluster.power("m-0", false);
    assert_eq!(read(&mut cluster, &aro(&ALL, &["m-0"]), &[]), ["api -m-0", "ssh-0 -m-0"]);

    let mut cluster = on_azure();
    cluster.delete("m-0");
    cluster.settle();
    let new = cluster.newest(0);
    cluster.machine(&new).status.addresses =
        from_json(json!([{"type": "InternalIP", "address": "10.0.9.9"}]));
    cluster.delete(&new);
    read(&mut cluster, &[holding("api", &["m-0", "m-1", "m-2", &new])], &[]);
    let steps = cluster.plan().balancer_steps;
    assert_eq!(steps.iter().map(|step| step.reason.to_string()).collect::<Vec<_>>(), ["TargetRemoved"]);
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
    cluster.snapshot.balancers.clear();
    cluster.pass_time(420);
    assert!(cluster.plan().status.waits.iter().all(|wait| !wait.overdue), "it has only restarted");
    assert_eq!(read(&mut cluster, &[api], &outbound), ["api -m-0"]);
}
