//! Stand-ins for the controllers that only OpenShift has. Each is a pass over the cache that runs on
//! every change, and writes only what differs.

mod balancer;
mod bare_metal;
mod cloud_controller;
mod containers;
mod drain;
mod etcd_members;
mod etcd_operator;
mod events;
mod fence_agents;
mod health_check;
mod hosts;
mod installer;
mod kubelet;
mod launch;
mod machine_set;
mod metal3_remediator;
mod provider;
mod quorum_check;
mod revisions;
mod scheduler;
mod timer;
mod vsphere;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use anyhow::Result;
use tokio::sync::Mutex;

pub use containers::{is_deployed, is_quorates};
pub use etcd_operator::HOOK as ETCD_HOOK;
pub use kubelet::tend_node;
pub use launch::token_for;

use crate::world::World;
use crate::{Config, Kind};

/// For time-outs to expire and failed writes to be tried again.
const TICK: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum StandIn {
    /// The machine controller: instances, phases, the drain and the hooks.
    Provider,
    /// The MachineSet controller.
    MachineSets,
    /// The MachineHealthCheck controller.
    HealthChecks,
    /// etcd's hook, members, endpoints, guards, budget and revisions.
    EtcdOperator,
    /// The revisions of the API server, the controller manager and the scheduler.
    KubeOperators,
    /// Deletes the Node of a terminated instance.
    CloudController,
    /// Nodes and pods.
    Kubelet,
    /// The bare-metal operator, which powers, provisions and wipes hosts.
    Hosts,
    /// Reboots a host and deletes its Node, for a Metal3Remediation.
    Metal3Remediator,
    /// Reboots an instance and deletes its pods, for a FenceAgentsRemediation.
    FenceAgents,
    /// An admin who keeps HAProxy's servers in step. It is off unless asked for.
    #[value(skip)]
    Balancer,
    /// Gives a Deployment's pods their Nodes.
    #[value(skip)]
    Scheduler,
    /// Runs a Deployment's pods.
    #[value(skip)]
    Containers,
}

const ALL: [StandIn; 13] = [
    StandIn::Provider,
    StandIn::MachineSets,
    StandIn::HealthChecks,
    StandIn::EtcdOperator,
    StandIn::KubeOperators,
    StandIn::CloudController,
    StandIn::Kubelet,
    StandIn::Hosts,
    StandIn::Metal3Remediator,
    StandIn::FenceAgents,
    StandIn::Balancer,
    StandIn::Scheduler,
    StandIn::Containers,
];

#[derive(Default)]
pub struct Switches([Switch; ALL.len()]);

#[derive(Default)]
struct Switch {
    /// Held during a pass, so that a stand-in is idle once it is switched off.
    turn: Mutex<()>,
    is_off: AtomicBool,
    passes: AtomicU64,
}

impl Switches {
    /// Returns whether it was on.
    pub async fn set(&self, stand_in: StandIn, on: bool) -> bool {
        let switch = &self.0[stand_in as usize];
        let _turn = switch.turn.lock().await;
        !switch.is_off.swap(!on, Ordering::SeqCst)
    }

    fn is_on(&self, stand_in: StandIn) -> bool {
        !self.0[stand_in as usize].is_off.load(Ordering::SeqCst)
    }

    pub fn passes(&self, config: &Config) -> Vec<u64> {
        running(config).map(|stand_in| self.0[stand_in as usize].passes.load(Ordering::SeqCst)).collect()
    }
}

pub fn start(world: &Arc<World>) {
    for stand_in in running(&world.config) {
        world.host.spawn(run(world.clone(), stand_in));
    }
}

fn running(config: &Config) -> impl Iterator<Item = StandIn> {
    ALL.into_iter().filter(|stand_in| match stand_in {
        StandIn::Hosts => config.asks_for(Kind::HOST),
        StandIn::Metal3Remediator => config.asks_for(Kind::METAL3_REMEDIATION),
        StandIn::FenceAgents => config.asks_for(Kind::FENCE_REMEDIATION),
        StandIn::MachineSets | StandIn::HealthChecks | StandIn::EtcdOperator | StandIn::Kubelet => {
            config.openshift.is_none()
        }
        StandIn::CloudController => !config.platform.is_bare_metal(),
        StandIn::Scheduler | StandIn::Containers => config.runs_pods,
        _ => true,
    })
}

async fn run(world: Arc<World>, stand_in: StandIn) {
    let switch = &world.switches.0[stand_in as usize];
    let mut changes = world.subscribe();
    let mut etcd_operator = etcd_operator::Memory::default();
    let mut rollouts = Default::default();
    let mut refusals = machine_set::Refusals::default();
    let mut host_timers = hosts::Timers::default();
    let mut agent_runs = fence_agents::Runs::default();
    let mut containers = containers::Containers::default();
    let mut last_error = String::new();
    loop {
        changes.mark_unchanged();
        let turn = switch.turn.lock().await;
        let outcome = match stand_in {
            _ if !world.switches.is_on(stand_in) => Ok(()),
            StandIn::Provider => provider::pass(&world).await,
            StandIn::MachineSets => machine_set::pass(&world, &mut refusals).await,
            StandIn::HealthChecks => health_check::pass(&world).await,
            StandIn::EtcdOperator => etcd_operator::pass(&world, &mut etcd_operator).await,
            StandIn::KubeOperators => revisions::pass(&world, &mut rollouts).await,
            StandIn::CloudController => cloud_controller::pass(&world).await,
            StandIn::Kubelet => kubelet::pass(&world).await,
            StandIn::Hosts => hosts::pass(&world, &mut host_timers).await,
            StandIn::Metal3Remediator => metal3_remediator::pass(&world).await,
            StandIn::FenceAgents => fence_agents::pass(&world, &mut agent_runs).await,
            StandIn::Balancer => balancer::pass(&world).await,
            StandIn::Scheduler => scheduler::pass(&world).await,
            StandIn::Containers => containers::pass(&world, &mut containers).await,
        };
        drop(turn);
        switch.passes.fetch_add(1, Ordering::SeqCst);
        let error = outcome.err().map(|error| format!("{stand_in:?}: {error:#}")).unwrap_or_default();
        if !error.is_empty() && error != last_error {
            world.host.log(&error);
        }
        last_error = error;
        let _ = tokio::time::timeout(TICK, changes.changed()).await;
        // Changes come in bursts, and one pass can serve a whole burst.
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// One object's failure must not starve the others, so a pass goes on and reports the first.
fn first_error(outcomes: impl IntoIterator<Item = Result<()>>) -> Result<()> {
    outcomes.into_iter().collect()
}
