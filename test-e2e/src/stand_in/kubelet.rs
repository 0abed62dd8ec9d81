//! Every instance's kubelet, and the controllers that speak for a kubelet that has fallen silent.

use std::time::Instant;

use anyhow::Result;
use serde_json::{Value, json};

use super::containers::is_deployed;
use super::outcomes::first_error;
use crate::config::stand_ins::StandIn;
use crate::host::api::Call;
use crate::objects::kind::{Kind, NAMESPACE};
use crate::objects::object::{MASTER_NODE_LABEL, Object, set_condition, truth};
use crate::state::cluster::{Cluster, guard_name};
use crate::state::instance::{Instance, Power};
use crate::world::World;

pub async fn pass(world: &World) -> Result<()> {
    let mut outcomes = vec![world.finish_reboots()];
    let cluster = world.cluster();
    for instance in cluster.instances.iter().filter(|instance| cluster.owns_its_node(instance)) {
        let node = cluster.find(Kind::NODE, &instance.node);
        // Until it is missed, a dead instance leaves everything as it was.
        let is_missed = instance.power_changed_at.elapsed() >= world.config.node_grace;
        if instance.power != Power::On && node.is_some() && !is_missed {
            continue;
        }
        outcomes.push(tend_node(world, &cluster, instance).await);
        for pod in cluster.all(Kind::POD.everywhere()) {
            if pod["spec"]["nodeName"] == instance.node {
                outcomes.push(tend_pod(world, &cluster, instance, pod).await);
            }
        }
    }
    first_error(outcomes)
}

/// Registers the instance's Node when that is due, and keeps its status true.
pub async fn tend_node(world: &World, cluster: &Cluster, instance: &Instance) -> Result<()> {
    match cluster.find(Kind::NODE, &instance.node) {
        Some(node) if instance.has_registered => {
            world.set_status(Kind::NODE, node, node_status(instance, node["status"].clone())).await
        }
        _ if cluster.machine(&instance.machine).is_some_and(lacks_addresses) => Ok(()),
        _ => register(world, instance).await,
    }
}

/// OpenShift approves a kubelet's certificate only once a Machine lists its address.
fn lacks_addresses(machine: &Value) -> bool {
    machine["status"]["addresses"].items().is_empty()
}

async fn register(world: &World, instance: &Instance) -> Result<()> {
    if instance.power != Power::On || instance.registers_at.is_none_or(|due| due > Instant::now()) {
        return Ok(());
    }
    let role = if instance.is_master { MASTER_NODE_LABEL } else { "node-role.kubernetes.io/worker" };
    let labels = [
        (role, Some("")),
        ("node-role.kubernetes.io/control-plane", instance.is_master.then_some("")),
        ("kubernetes.io/hostname", Some(instance.node.as_str())),
        ("topology.kubernetes.io/zone", instance.zone.as_deref()),
        ("node.kubernetes.io/instance-type", instance.size.as_deref()),
    ];
    let addresses = json!([
        {"type": "InternalIP", "address": instance.address},
        {"type": "InternalIP", "address": instance.second_address},
        {"type": "Hostname", "address": instance.node},
    ]);
    let node = json!({
        "metadata": {
            "name": instance.node,
            "labels": Value::from_iter(labels.into_iter().filter(|(_, value)| value.is_some())),
            "annotations": {"machine.openshift.io/machine": format!("{NAMESPACE}/{}", instance.machine)},
        },
        "spec": {"providerID": instance.provider_id},
        "status": node_status(instance, json!({"addresses": addresses})),
    });
    let reply = world.api.send(Call::Create(&node), &Kind::NODE.collection()).await?;
    // A conflict is an earlier attempt whose reply was lost, or a predecessor's Node, which a kubelet takes over.
    if reply.status != 409 {
        world.wait_for_cached_write(Kind::NODE, &reply.into_result()?).await;
    }
    world.host.log(format!("create Node {} for {}", instance.node, instance.machine));
    // A real kubelet does not bring back a Node that someone deleted.
    let power = world.change_instance(&instance.machine, |instance| {
        instance.registers_at = None;
        instance.has_registered = true;
        instance.power
    })?;
    // The instance was terminated while its Node registered, so the provider may not have deleted that Node.
    if power == Power::Terminated {
        world.api.send(Call::Delete(&json!({})), &Kind::NODE.path(&instance.node)).await?;
    }
    Ok(())
}

fn node_status(instance: &Instance, mut status: Value) -> Value {
    let (state, reason) = match (instance.power, instance.node_is_ready) {
        (Power::On, true) => ("True", "KubeletReady"),
        (Power::On, false) => ("False", "KubeletNotReady"),
        _ => ("Unknown", "NodeStatusUnknown"),
    };
    set_ready(&mut status, state, reason);
    status
}

/// The API server adds empty fields to these conditions, so only a new state is worth a write.
fn set_ready(status: &mut Value, state: &str, reason: &str) {
    if !status["conditions"].items().iter().any(|entry| entry["type"] == "Ready" && entry["status"] == state)
    {
        set_condition(status, "Ready", state, reason, "");
    }
}

/// The probe is a local read, which a learner or a member with no quorum passes too. It notices late.
fn guard_passes(world: &World, instance: &Instance, guard: &Value) -> bool {
    let (pace, answers) = (world.config.pace, instance.etcd_answers());
    let lag = if answers { pace.guard_recovers_after } else { pace.guard_fails_after };
    let wait = lag.saturating_sub(instance.etcd_changed_at.elapsed());
    if wait.is_zero() || guard.is("Ready") == answers {
        return answers && instance.guard_is_ready;
    }
    world.wake_after(wait);
    !answers && instance.guard_is_ready
}

/// Whether a guard should be Ready by now, and the kubelet has yet to say so.
pub fn a_guard_is_due_to_be_ready(world: &World, cluster: &Cluster) -> bool {
    let is_owed = |instance: &Instance| {
        let guard = cluster.guard_of(&instance.machine).filter(|guard| !guard.is("Ready"));
        instance.node_is_ready && guard.is_some_and(|guard| guard_passes(world, instance, guard))
    };
    world.switches.is_on(StandIn::Kubelet) && cluster.instances.iter().any(is_owed)
}

async fn tend_pod(world: &World, cluster: &Cluster, instance: &Instance, pod: &Value) -> Result<()> {
    let is_on = instance.power == Power::On;
    // A pod that has a process is left to the stand-in that runs it.
    let has_process = world.config.runs_pods && is_deployed(pod);
    if cluster.find(Kind::NODE, &instance.node).is_none() || pod.is_deleting() && is_on && !has_process {
        return world.delete(Kind::POD, pod, Some(0)).await;
    }
    if has_process {
        return Ok(());
    }
    let probe_passes = pod.name() != guard_name(&instance.node) || guard_passes(world, instance, pod);
    let mut status = pod["status"].clone();
    if is_on {
        status["phase"] = "Running".into();
    }
    set_ready(&mut status, truth(is_on && instance.node_is_ready && probe_passes), "");
    world.set_status(Kind::POD, pod, status).await
}
