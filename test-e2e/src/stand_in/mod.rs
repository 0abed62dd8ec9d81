//! Stand-ins for the controllers that only OpenShift has. Each is a pass over the cache that runs on
//! every change, and writes only what differs.

mod balancer;
mod bare_metal;
mod cloud_controller;
pub mod containers;
mod drain;
pub mod etcd_checks;
mod etcd_members;
mod etcd_operator;
mod events;
mod fence_agents;
mod health_check;
mod hosts;
mod installer;
pub mod kubelet;
pub mod launch;
mod machine_set;
mod metal3_remediator;
mod outcomes;
mod preparation;
mod provider;
mod quorum_check;
mod revisions;
mod scheduler;
mod timer;
mod vsphere;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use crate::config::stand_ins::StandIn;
use crate::state::switches::running;
use crate::world::World;

/// For time-outs to expire and failed writes to be tried again.
const TICK: Duration = Duration::from_millis(250);

pub fn start(world: &Arc<World>) {
    for stand_in in running(&world.config) {
        world.host.spawn(run(world.clone(), stand_in));
    }
}

async fn run(world: Arc<World>, stand_in: StandIn) {
    let switch = &world.switches.0[stand_in as usize];
    let mut changes = world.subscribe();
    let mut etcd_operator = etcd_operator::Memory::default();
    let mut revision_controllers = Default::default();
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
            StandIn::KubeOperators => revisions::pass(&world, &mut revision_controllers).await,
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
