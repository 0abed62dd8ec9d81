//! What an installer leaves behind on each platform. The platforms' controllers are in `stand_in`.

pub mod bare_metal;
pub mod machines;
pub mod vsphere;

use std::time::Instant;

use anyhow::Result;
use serde_json::Value;

use crate::config::Config;
use crate::config::platform::{Addressing, Platform};
use crate::lock::lock;
use crate::objects::kind::Kind;
use crate::objects::object::{Object, without_history};
use crate::state::instance::Placement;
use crate::state::operand::{FIRST_REVISION, StaticPod};
use crate::world::World;
use machines::{CLUSTER_ID, default_provider_spec, master_machine};

/// Writes each first master's address or host into its Machine.
pub fn place_first_masters(world: &World, masters: &mut [Value]) -> Result<()> {
    for (index, machine) in masters.iter_mut().enumerate() {
        match world.config.platform {
            Platform::Cloud => {}
            Platform::VSphere(addressing) => vsphere::give_address(world, machine, index, addressing)?,
            Platform::BareMetal { .. } => bare_metal::give_host(machine, index),
        }
    }
    Ok(())
}

/// Where a master runs that came with the cluster.
fn installed_placement(world: &World, machine: &Value) -> Result<Placement> {
    match world.config.platform {
        Platform::Cloud => Ok(Placement::default()),
        // One with a claim takes the address of its place among the instances, and its claim is bound to that.
        Platform::VSphere(_) => Ok(vsphere::placement(machine, vsphere::written_addresses(machine)?)),
        Platform::BareMetal { .. } => bare_metal::installed_placement(world, machine),
    }
}

pub fn installed_objects(world: &World, masters: &[Value]) -> Result<Vec<(Kind, Value)>> {
    let mut objects = match world.config.platform {
        Platform::Cloud | Platform::VSphere(Addressing::IpAddrs) => Vec::new(),
        Platform::VSphere(Addressing::Claims) => vsphere::installed_claims(world, masters)?,
        Platform::BareMetal { spare_hosts, is_externally_provisioned } => {
            bare_metal::installed_hosts(world, masters, spare_hosts, is_externally_provisioned)?
        }
    };
    objects.extend(world.config.remediators.iter().flat_map(|remediator| remediator.installed_objects()));
    Ok(objects)
}

fn provider_spec(platform: Platform, zone: &str) -> Value {
    match platform {
        Platform::Cloud => default_provider_spec(zone),
        Platform::VSphere(_) => vsphere::provider_spec(),
        Platform::BareMetal { .. } => bare_metal::provider_spec(),
    }
}

pub fn first_masters(config: &Config) -> Vec<Value> {
    let master = |(index, zone): (usize, &String)| {
        let provider_spec =
            config.provider_spec.clone().unwrap_or_else(|| provider_spec(config.platform, zone));
        master_machine(&format!("{CLUSTER_ID}-master-{index}"), provider_spec)
    };
    match &config.machines {
        Some(machines) => machines.iter().map(without_history).collect(),
        None => config.zones.iter().cycle().take(config.masters).enumerate().map(master).collect(),
    }
}

impl World {
    /// A master that came with the cluster has booted, and has its static pods.
    pub fn launch_installed(&self, machine: &Value) -> Result<()> {
        self.launch(machine, None, installed_placement(self, machine)?)?;
        self.change_instance(machine.name(), |instance| {
            instance.registers_at = Some(Instant::now());
            instance.static_pods =
                [Some(StaticPod { revision: FIRST_REVISION, starts_at: Instant::now() }); 4];
        })?;
        let instances = &mut lock(&self.hardware).instances;
        let all: Vec<_> = instances.iter().map(|instance| instance.address).collect();
        instances.iter_mut().for_each(|instance| instance.etcd_servers.clone_from(&all));
        Ok(())
    }
}
