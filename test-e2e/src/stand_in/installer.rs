//! library-go's node and installer controllers, which each of the four static-pod operators runs.

use std::time::Instant;

use anyhow::Result;
use serde_json::{Value, json};

use super::{etcd_members, kubelet};
use crate::lock::lock;
use crate::objects::kind::Kind;
use crate::objects::object::Object;
use crate::state::cluster::Cluster;
use crate::state::faults::EtcdStep;
use crate::state::instance::{Instance, Power};
use crate::state::operand::{Operand, number};
use crate::world::World;

/// The installer pod that is running: its Node, its revision and when it started.
#[derive(Default)]
pub struct Installer(Option<(String, u64, Instant)>);

/// `nodeStatuses` without the Nodes that are gone, and with the new ones at revision 0.
pub fn listed_nodes(world: &World, cluster: &Cluster, operand: Operand) -> Vec<Value> {
    let nodes = cluster.master_nodes();
    let mut entries = cluster.node_statuses(operand).to_vec();
    entries.retain(|entry| nodes.iter().any(|node| entry["nodeName"] == node.name()));
    if world.is_seeding() {
        // Not sooner, since OpenShift's CRDs refuse a new entry that has a revision.
        entries
            .iter_mut()
            .for_each(|entry| entry["currentRevision"] = cluster.latest_revision(operand).into());
    }
    for node in nodes {
        if !entries.iter().any(|entry| entry["nodeName"] == node.name()) {
            entries.push(json!({"nodeName": node.name()}));
        }
    }
    entries
}

impl Installer {
    /// Takes one step on one Node, and returns the new `nodeStatuses`. It never asks whether the
    /// control plane can spare a restart.
    pub fn step(&mut self, world: &World, cluster: &Cluster, operand: Operand) -> Result<Vec<Value>> {
        let mut entries = cluster.node_statuses(operand).to_vec();
        let latest = cluster.latest_revision(operand);
        let Some(index) = node_to_work_on(world, cluster, operand) else { return Ok(entries) };
        let entry = &mut entries[index];
        if number(&entry["targetRevision"]) != latest {
            entry["targetRevision"] = latest.into();
        } else if let Some(instance) = instance_of(cluster, entry) {
            if instance.static_pod(operand).is_none_or(|pod| pod.revision != latest) {
                self.run_pod(world, cluster, operand, instance)?;
            } else if looks_ready(world, cluster, operand, instance) {
                entry["currentRevision"] = latest.into();
                entry["targetRevision"] = 0.into();
            }
        }
        Ok(entries)
    }

    fn run_pod(&mut self, world: &World, cluster: &Cluster, operand: Operand, on: &Instance) -> Result<()> {
        let (latest, duration) = (cluster.latest_revision(operand), world.config.pace.installer_pod);
        if on.power != Power::On || !on.node_is_ready {
            self.0 = None;
            return Ok(());
        }
        // On a new Node a running installer pod goes on to its end, even if a newer revision has appeared meanwhile.
        let runs_on = |target| target == latest || on.static_pod(operand).is_none();
        let running = self.0.as_ref().filter(|(node, target, _)| *node == on.node && runs_on(*target));
        let Some(&(_, revision, started)) = running else {
            self.0 = Some((on.node.clone(), latest, Instant::now()));
            world.wake_after(duration);
            return Ok(());
        };
        // The original sleeps for 30 s, and a guard is probed every 5 s. A busy machine must not swap the two.
        let is_held = operand == Operand::Etcd
            && (!lock(&world.faults).allows(EtcdStep::Revision, &on.machine)
                || kubelet::a_guard_is_due_to_be_ready(world, cluster));
        if started.elapsed() < duration || is_held {
            return Ok(());
        }
        self.0 = None;
        world.install(&on.machine, operand, revision)
    }
}

/// The first Node that is behind, counted round the list from the one in the worst state. So a dead
/// Node that is at the latest revision does not keep the next one from being restarted.
fn node_to_work_on(world: &World, cluster: &Cluster, operand: Operand) -> Option<usize> {
    let entries = cluster.node_statuses(operand);
    let current = |index: &usize| number(&entries[*index]["currentRevision"]);
    let instance = |index: &usize| instance_of(cluster, &entries[*index]);
    let running = |index: &usize| Some(instance(index)?.static_pod(operand)?.revision);
    let is_ready = |index: &usize| instance(index).is_some_and(|it| looks_ready(world, cluster, operand, it));
    let all = || 0..entries.len();
    let worst = all()
        .find(|index| number(&entries[*index]["targetRevision"]) != 0)
        .or_else(|| all().find(|index| running(index).is_none()))
        .or_else(|| all().filter(|index| !is_ready(index)).min_by_key(running))
        .or_else(|| all().filter(|index| running(index) != Some(current(index))).min_by_key(running))
        .or_else(|| all().min_by_key(current))?;
    (worst..entries.len()).chain(0..worst).find(|index| current(index) != cluster.latest_revision(operand))
}

fn instance_of<'a>(cluster: &'a Cluster, entry: &Value) -> Option<&'a Instance> {
    cluster.instances.iter().rfind(|instance| entry["nodeName"] == instance.node)
}

/// As the mirror pod has it. On a dead master that stays Ready for as long as the Node does.
fn looks_ready(world: &World, cluster: &Cluster, operand: Operand, instance: &Instance) -> bool {
    if !cluster.find(Kind::NODE, &instance.node).is_some_and(|node| node.is("Ready")) {
        return false;
    }
    let has_started = instance.static_pod(operand).is_some_and(|pod| pod.has_started());
    match operand {
        _ if instance.power != Power::On => instance.was_ready_at_power_loss[operand as usize],
        // Its probe is a local read.
        Operand::Etcd if instance.etcd_is_isolated => instance.etcd_answers(),
        // Its startup probe waits 30 s, which is time enough for a promotion unless a test holds that back.
        Operand::Etcd => cluster
            .member_of(&instance.machine)
            .is_some_and(|member| member.is_live && !etcd_members::is_being_promoted(world, cluster, member)),
        Operand::ApiServer if world.config.restarts_api_servers => has_started && instance.is_serving,
        Operand::ApiServer => has_started && !instance.api_server_is_crashing,
        Operand::ControllerManager | Operand::Scheduler => has_started,
    }
}
