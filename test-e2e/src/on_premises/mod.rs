//! The platforms on premises and the remediators: what is installed for them, and what a test does with
//! them. Their controllers are in `stand_in`.

pub mod bare_metal;
mod remediators;
pub mod vsphere;

use anyhow::Result;
use serde_json::Value;

pub use bare_metal::host_state;
pub use remediators::Remediator;
pub use vsphere::{Addressing, FixedAddress};

use crate::instance::Placement;
use crate::world::World;
use crate::{Kind, default_provider_spec};

/// A sandbox installs and watches only those of its platform and its remediators.
pub const OPTIONAL_KINDS: [Kind; 7] = [
    Kind::ADDRESS_CLAIM,
    Kind::ADDRESS,
    Kind::HOST,
    Kind::METAL3_REMEDIATION,
    Kind::METAL3_TEMPLATE,
    Kind::FENCE_REMEDIATION,
    Kind::FENCE_TEMPLATE,
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    Cloud,
    VSphere(Addressing),
    BareMetal { spare_hosts: usize, is_externally_provisioned: bool },
}

impl Platform {
    pub fn is_bare_metal(self) -> bool {
        matches!(self, Self::BareMetal { .. })
    }

    pub fn kinds(self) -> &'static [Kind] {
        match self {
            Self::Cloud => &[],
            Self::VSphere(_) => &[Kind::ADDRESS_CLAIM, Kind::ADDRESS],
            Self::BareMetal { .. } => &[Kind::HOST],
        }
    }

    pub fn provider_spec(self, zone: &str) -> Value {
        match self {
            Self::Cloud => default_provider_spec(zone),
            Self::VSphere(_) => vsphere::provider_spec(),
            Self::BareMetal { .. } => bare_metal::provider_spec(),
        }
    }
}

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
pub fn installed_placement(world: &World, machine: &Value) -> Result<Placement> {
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
