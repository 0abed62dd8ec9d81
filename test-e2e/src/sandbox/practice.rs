//! The faults that a person causes by hand. A mistake is an error here, where a test's would be a panic.

use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::Sandbox;
use crate::host::api::Call;
use crate::host::process::{Process, Signal};
use crate::lock::lock;
use crate::objects::kind::Kind;
use crate::objects::object::Object;
use crate::stand_in::containers::is_deployed;
use crate::state::cluster::Cluster;
use crate::state::instance::Power;

impl Sandbox {
    /// Takes a master's power, or its instance. A remediator's reboot helps only if `a_reboot_cures`.
    pub fn bring_down(&self, machine: &str, power: Power, a_reboot_cures: bool) -> Result<()> {
        self.world.change_instance(machine, |instance| instance.switch.fails_to_boot = !a_reboot_cures)?;
        self.world.set_power(machine, power)
    }

    /// Fixes a master and boots it. Its kubelet registers a Node that was deleted meanwhile.
    pub fn revive(&self, machine: &str) -> Result<()> {
        let has_node = self.cluster().node_of(machine).is_some();
        self.world.change_instance(machine, |instance| {
            ensure!(
                instance.power != Power::Terminated,
                "the instance of {machine} is terminated; delete its Machine"
            );
            instance.switch.fails_to_boot = false;
            instance.etcd_is_isolated = false;
            ensure!(
                !instance.switch.is_off,
                "{machine} is fixed, but a remediator or its host's spec holds it off"
            );
            if instance.has_registered && !has_node {
                instance.registers_at = Some(Instant::now());
            }
            Ok(())
        })??;
        self.world.set_power(machine, Power::On)
    }

    /// Signals the processes of the Deployment's pods, keeps them from starting again, and returns once they have
    /// ended. It needs no API.
    pub async fn hold_pods(&self, signal: Signal) -> Result<()> {
        let processes = |cluster: &Cluster| -> Vec<Process> {
            cluster.instances.iter().flat_map(|instance| instance.containers.clone()).collect()
        };
        // Frozen first, so that the stand-in's own SIGTERM cannot free the Lease before a SIGKILL lands.
        if signal == Signal::KILL {
            processes(&self.cluster()).iter().for_each(|process| process.signal(Signal::STOP));
        }
        lock(&self.world.faults).pods_are_held = true;
        processes(&self.cluster()).iter().for_each(|process| process.signal(signal));
        self.world.wake();
        let have_ended = |cluster: &Cluster| !processes(cluster).iter().any(Process::is_running);
        self.try_wait_for("quorate to end", have_ended).await.map(drop)
    }

    pub fn release_pods(&self) {
        lock(&self.world.faults).pods_are_held = false;
        self.world.wake();
    }

    /// The Node of the pod that the Lease names. It asks the API once.
    pub async fn leading_node(&self) -> Result<String> {
        let lease = self.world.api.call(Call::Get, &Kind::LEASE.path("quorate")).await?;
        let (cluster, holder) = (self.cluster(), lease["spec"]["holderIdentity"].text());
        let pod = cluster.deployed_pods().into_iter().find(|pod| pod.name() == holder);
        Ok(pod.context("no pod holds the Lease")?["spec"]["nodeName"].text().to_owned())
    }
}

impl Cluster {
    /// The pods that a Deployment has made, with [`crate::Config::running_pods`].
    pub fn deployed_pods(&self) -> Vec<&serde_json::Value> {
        self.all(Kind::POD.everywhere()).into_iter().filter(|pod| is_deployed(pod)).collect()
    }
}
