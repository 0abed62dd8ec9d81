//! Stand-ins for the controllers that only OpenShift has. Each is a pass over the cache that runs on
//! every change, and writes only what differs.

mod balancer;
mod cloud_controller;
mod drain;
mod etcd_members;
mod etcd_operator;
mod events;
mod health_check;
mod installer;
mod kubelet;
mod machine_set;
mod provider;
mod quorum_check;
mod revisions;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use anyhow::Result;
use tokio::sync::Mutex;

pub use etcd_operator::HOOK as ETCD_HOOK;

use crate::world::World;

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
    /// An admin who keeps HAProxy's servers in step. It is off unless asked for.
    #[value(skip)]
    Balancer,
}

const ALL: [StandIn; 8] = [
    StandIn::Provider,
    StandIn::MachineSets,
    StandIn::HealthChecks,
    StandIn::EtcdOperator,
    StandIn::KubeOperators,
    StandIn::CloudController,
    StandIn::Kubelet,
    StandIn::Balancer,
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

    pub fn passes(&self) -> [u64; ALL.len()] {
        self.0.each_ref().map(|switch| switch.passes.load(Ordering::SeqCst))
    }
}

pub fn start(world: &Arc<World>) {
    for stand_in in ALL {
        world.host.spawn(run(world.clone(), stand_in));
    }
}

async fn run(world: Arc<World>, stand_in: StandIn) {
    let switch = &world.switches.0[stand_in as usize];
    let mut changes = world.subscribe();
    let mut etcd_operator = etcd_operator::Memory::default();
    let mut rollouts = Default::default();
    let mut last_error = String::new();
    loop {
        changes.mark_unchanged();
        let turn = switch.turn.lock().await;
        let outcome = match stand_in {
            _ if !world.switches.is_on(stand_in) => Ok(()),
            StandIn::Provider => provider::pass(&world).await,
            StandIn::MachineSets => machine_set::pass(&world).await,
            StandIn::HealthChecks => health_check::pass(&world).await,
            StandIn::EtcdOperator => etcd_operator::pass(&world, &mut etcd_operator).await,
            StandIn::KubeOperators => revisions::pass(&world, &mut rollouts).await,
            StandIn::CloudController => cloud_controller::pass(&world).await,
            StandIn::Kubelet => kubelet::pass(&world).await,
            StandIn::Balancer => balancer::pass(&world).await,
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
