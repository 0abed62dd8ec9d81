//! The machine controller and its cloud provider.

use std::net::IpAddr;

use anyhow::Result;
use serde_json::{Value, json};

use super::drain::Drain;
use super::outcomes::first_error;
use super::preparation::{Preparation, record_creation};
use super::{bare_metal, drain, events, vsphere};
use crate::config::platform::Platform;
use crate::lock::lock;
use crate::objects::kind::Kind;
use crate::objects::object::{Object, now, set_condition};
use crate::platform::bare_metal::host_state;
use crate::state::cluster::Cluster;
use crate::state::faults::Provisioning;
use crate::state::instance::{Instance, Placement, Power};
use crate::world::World;

const FINALIZER: &str = "machine.machine.openshift.io";
const EXCLUDE_DRAIN: &str = "machine.openshift.io/exclude-node-draining";
const INSTANCE_STATE: &str = "machine.openshift.io/instance-state";

pub async fn pass(world: &World) -> Result<()> {
    let mut outcomes = Vec::new();
    for listed in world.cluster().all(Kind::MACHINE) {
        // A fresh look each time, since one Machine's drain must see another's cordon.
        let cluster = world.cluster();
        if let Some(machine) = cluster.machine(listed.name()) {
            outcomes.push(reconcile_machine(world, &cluster, machine).await);
        }
    }
    first_error(outcomes)
}

async fn reconcile_machine(world: &World, cluster: &Cluster, machine: &Value) -> Result<()> {
    if matches!(machine["status"]["authoritativeAPI"].text(), "ClusterAPI" | "Migrating") {
        return Ok(());
    }
    let instance = cluster.instance(machine.name()).filter(|instance| instance.power != Power::Terminated);
    match (machine.is_deleting(), machine.has_finalizer(FINALIZER), instance) {
        (true, true, _) => tear_down(world, cluster, machine, instance).await,
        (true, false, _) => Ok(()),
        (false, false, _) => world.set_finalizer(Kind::MACHINE, machine, FINALIZER, true).await,
        _ if machine.phase() == "Failed" => Ok(()),
        (_, _, Some(instance)) => describe(world, cluster, machine, instance).await,
        (_, _, None) => provision(world, cluster, machine).await,
    }
}

async fn provision(world: &World, cluster: &Cluster, machine: &Value) -> Result<()> {
    let mut status = machine["status"].clone();
    if machine["spec"]["providerID"].is_string() || !status["addresses"].items().is_empty() {
        set_condition(
            &mut status,
            "InstanceExists",
            "False",
            "InstanceMissing",
            "the instance has disappeared",
        );
        status["phase"] = "Failed".into();
        status["errorMessage"] = "the instance has disappeared".into();
        return report(world, machine, status).await;
    }
    set_condition(&mut status, "InstanceExists", "False", "InstanceNotCreated", "there is no instance yet");
    if machine.phase().is_empty() {
        status["phase"] = "Provisioning".into();
        return report(world, machine, status).await;
    }
    let unprepared = status.clone();
    let preparation = match world.config.platform {
        Platform::Cloud => Preparation::Ready(Placement::default()),
        Platform::VSphere(_) => vsphere::prepare(world, cluster, machine, &mut status).await?,
        Platform::BareMetal { .. } => bare_metal::prepare(world, cluster, machine, &mut status).await?,
    };
    let placement = match preparation {
        Preparation::Ready(placement) if status == unprepared => placement,
        Preparation::Ready(_) | Preparation::Waiting => return report(world, machine, status).await,
        Preparation::Changed => return Ok(()),
    };
    let fault = lock(&world.faults).provisioning_of(machine);
    match fault {
        Some(Provisioning::Held) => {}
        Some(Provisioning::Stuck(message)) => record_creation(&mut status, Some(message)),
        Some(Provisioning::Fails(message)) => {
            record_creation(&mut status, Some(message));
            status["phase"] = "Failed".into();
            status["errorReason"] = "InvalidConfiguration".into();
            status["errorMessage"] = message.into();
        }
        _ => return world.launch(machine, fault.as_ref(), placement),
    }
    report(world, machine, status).await
}

async fn describe(world: &World, cluster: &Cluster, machine: &Value, instance: &Instance) -> Result<()> {
    let state = match (world.config.platform, instance.power) {
        (Platform::Cloud, Power::On) => "running",
        (Platform::Cloud, _) => "stopped",
        (Platform::VSphere(_), Power::On) => "poweredOn",
        (Platform::VSphere(_), _) => "poweredOff",
        (Platform::BareMetal { .. }, _) => cluster.host_of(machine.name()).map_or("", host_state),
    };
    if let Platform::VSphere(_) = world.config.platform {
        vsphere::keep_claims(world, cluster, machine).await?;
    }
    let labels = [
        ("machine.openshift.io/instance-type", instance.size.as_deref()),
        ("machine.openshift.io/zone", instance.zone.as_deref()),
        ("machine.openshift.io/region", machine.provider_spec()["placement"]["region"].as_str()),
    ];
    let labels: Vec<_> = labels.into_iter().filter(|(_, value)| value.is_some()).collect();
    if machine["spec"]["providerID"] != instance.provider_id
        || machine.annotation(INSTANCE_STATE) != Some(state)
        || labels.iter().any(|(key, value)| machine.label(key) != *value)
    {
        let metadata = json!({"labels": Value::from_iter(labels), "annotations": {INSTANCE_STATE: state}});
        let patch = json!({"metadata": metadata, "spec": {"providerID": instance.provider_id}});
        return world.patch(Kind::MACHINE, machine, patch).await;
    }

    let mut status = machine["status"].clone();
    let mut addresses = [instance.address, instance.second_address];
    addresses.rotate_left(instance.number % 2);
    let internal = addresses.map(IpAddr::from).into_iter().chain(instance.other_addresses.iter().copied());
    let names = [
        json!({"type": "ExternalDNS", "address": ""}),
        json!({"type": "InternalDNS", "address": instance.node}),
    ];
    status["addresses"] =
        internal.map(|address| json!({"type": "InternalIP", "address": address})).chain(names).collect();
    status["providerStatus"]["instanceId"] = instance.provider_id.rsplit('/').next().into();
    status["providerStatus"]["instanceState"] = state.into();
    record_creation(&mut status, None);
    set_condition(&mut status, "InstanceExists", "True", "", "");
    // Beside OpenShift's own programs, that is nodelink's work.
    let is_linkable = |node: &&Value| !node.is_deleting() && world.config.openshift.is_none();
    if let Some(node) = cluster.find(Kind::NODE, &instance.node).filter(is_linkable) {
        status["nodeRef"] = json!({"kind": "Node", "name": node.name(), "uid": node.uid()});
    }
    status["phase"] = if status["nodeRef"].is_object() { "Running" } else { "Provisioned" }.into();
    report(world, machine, status).await
}

async fn tear_down(
    world: &World,
    cluster: &Cluster,
    machine: &Value,
    instance: Option<&Instance>,
) -> Result<()> {
    let mut status = machine["status"].clone();
    status["phase"] = "Deleting".into();
    if machine.phase() != "Deleting" {
        return report(world, machine, status).await;
    }
    if !machine.is("Drained") {
        match machine.node_name().filter(|_| machine.annotation(EXCLUDE_DRAIN).is_none()) {
            // Skipping the drain skips its hooks too.
            None => set_condition(&mut status, "Drained", "True", "", "the drain was skipped"),
            Some(_) if !machine.hooks("preDrain").is_empty() => {}
            Some(node) => match drain::advance(world, cluster, node).await? {
                Drain::Done => set_condition(&mut status, "Drained", "True", "", "the Node is drained"),
                // The original sets Drained=False, and returns before it has stored that.
                Drain::Blocked(why) => {
                    let message = format!("Node drain requeued: {why}");
                    events::record(world, machine, "Normal", "DrainRequeued", &message).await?;
                }
                Drain::UnderWay => {}
            },
        }
        return report(world, machine, status).await;
    }
    if !machine.hooks("preTerminate").is_empty() {
        return report(world, machine, status).await;
    }
    if world.config.platform.is_bare_metal() {
        if !bare_metal::release_host(world, cluster, machine).await? {
            return Ok(());
        }
    } else if instance.is_some() {
        world.set_power(machine.name(), Power::Terminated)?;
    }
    vsphere::release_claims(world, cluster, machine).await?;
    // This also deletes a Node that registered too late for a nodeRef, sooner than the cloud controller would.
    let node = machine.node_name().and_then(|name| cluster.find(Kind::NODE, name));
    if let Some(node) = node.or(cluster.node_of(machine.name())) {
        world.delete(Kind::NODE, node, None).await?;
    }
    world.set_finalizer(Kind::MACHINE, machine, FINALIZER, false).await
}

async fn report(world: &World, machine: &Value, mut status: Value) -> Result<()> {
    for (condition, stage) in [("Drainable", "preDrain"), ("Terminable", "preTerminate")] {
        match machine.hooks(stage).join(", ").as_str() {
            "" => set_condition(&mut status, condition, "True", "", ""),
            hooks => {
                set_condition(&mut status, condition, "False", "HookPresent", &format!("held by {hooks}"))
            }
        }
    }
    if status != machine["status"] {
        status["lastUpdated"] = now().into();
    }
    world.set_status(Kind::MACHINE, machine, status).await
}
