//! vSphere's fixed addresses, as the installer leaves them.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::machines::CLUSTER_ID;
use crate::config::platform::Addressing;
use crate::host::network::PREFIX_LENGTH;
use crate::objects::kind::Kind;
use crate::objects::object::Object;
use crate::state::instance::Placement;
use crate::world::World;

pub const CLAIM_FINALIZER: &str = "machine.openshift.io/ip-claim-protection";

/// Shows as `address/prefix`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FixedAddress {
    pub address: Ipv4Addr,
    pub prefix: u8,
    pub gateway: Ipv4Addr,
}

impl FixedAddress {
    pub(crate) fn new(world: &World, address: Ipv4Addr) -> Self {
        Self { address, prefix: PREFIX_LENGTH, gateway: world.host.network.gateway() }
    }

    fn of_first_master(world: &World, index: usize) -> Result<Self> {
        Ok(Self::new(world, world.host.network.instance_addresses(index)?.0))
    }

    /// The spec of the IPAddress that gives it to a claim.
    pub(crate) fn spec_for(self, claim: &Value) -> Value {
        json!({
            "address": self.address,
            "prefix": self.prefix,
            "gateway": self.gateway,
            "claimRef": {"name": claim.name()},
            "poolRef": claim["spec"]["poolRef"],
        })
    }
}

impl fmt::Display for FixedAddress {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}/{}", self.address, self.prefix)
    }
}

pub fn provider_spec() -> Value {
    json!({
        "apiVersion": "machine.openshift.io/v1beta1",
        "kind": "VSphereMachineProviderSpec",
        "numCPUs": 4,
        "numCoresPerSocket": 2,
        "memoryMiB": 16384,
        "diskGiB": 120,
        "template": format!("{CLUSTER_ID}-rhcos"),
        "network": {"devices": [{"networkName": "sandbox-network"}]},
        "workspace": {
            "server": "vcenter.invalid",
            "datacenter": "sandbox",
            "datastore": "/sandbox/datastore/main",
            "folder": format!("/sandbox/vm/{CLUSTER_ID}"),
            "resourcePool": "/sandbox/host/main/Resources",
        },
        "credentialsSecret": {"name": "vsphere-cloud-credentials"},
        "userDataSecret": {"name": "master-user-data"},
    })
}

pub fn give_address(world: &World, machine: &mut Value, index: usize, addressing: Addressing) -> Result<()> {
    let fixed = FixedAddress::of_first_master(world, index)?;
    let device = machine.pointer_mut("/spec/providerSpec/value/network/devices/0");
    let device = device.context("a vSphere master needs a network device")?;
    match addressing {
        Addressing::Claims if device["addressesFromPools"].items().is_empty() => {
            let pool = json!({"group": "installer.openshift.io", "resource": "IPPool", "name": "default-0"});
            device["addressesFromPools"] = json!([pool]);
        }
        Addressing::Claims => {}
        Addressing::IpAddrs => {
            device["ipAddrs"] = json!([fixed.to_string()]);
            device["gateway"] = json!(fixed.gateway);
        }
    }
    Ok(())
}

/// The installer names an IPAddress after its claim and gives neither an owner. The claim is adopted
/// later, and the IPAddress outlives it.
pub fn installed_claims(world: &World, masters: &[Value]) -> Result<Vec<(Kind, Value)>> {
    let mut objects = Vec::new();
    for (index, machine) in masters.iter().enumerate() {
        let mut claim = wanted_claims(machine).into_iter().next().context("a master names no pool")?;
        let spec = FixedAddress::of_first_master(world, index)?.spec_for(&claim);
        objects.push((Kind::ADDRESS, json!({"metadata": {"name": claim.name()}, "spec": spec})));
        claim["status"] = json!({"addressRef": {"name": claim.name()}});
        objects.push((Kind::ADDRESS_CLAIM, claim));
    }
    Ok(objects)
}

fn devices(machine: &Value) -> &[Value] {
    machine.provider_spec()["network"]["devices"].items()
}

/// One claim, with no owner yet, for each pool of each network device.
pub fn wanted_claims(machine: &Value) -> Vec<Value> {
    let mut claims = Vec::new();
    for (device_index, device) in devices(machine).iter().enumerate() {
        for (pool_index, pool) in device["addressesFromPools"].items().iter().enumerate() {
            let name = format!("{}-claim-{device_index}-{pool_index}", machine.name());
            claims.push(json!({
                "apiVersion": Kind::ADDRESS_CLAIM.api_version,
                "kind": Kind::ADDRESS_CLAIM.name,
                "metadata": {"name": name, "finalizers": [CLAIM_FINALIZER]},
                "spec": {"poolRef": {"apiGroup": pool["group"], "kind": pool["resource"], "name": pool["name"]}},
            }));
        }
    }
    claims
}

/// The `ipAddrs` of all its devices.
pub fn written_addresses(machine: &Value) -> Result<Vec<IpAddr>> {
    let written = devices(machine).iter().flat_map(|device| device["ipAddrs"].items());
    written.map(|address| parse_with_prefix(address.text())).collect()
}

pub fn parse_with_prefix(text: &str) -> Result<IpAddr> {
    let parse = || {
        let (address, prefix) = text.split_once('/')?;
        let (address, prefix) = (address.parse::<IpAddr>().ok()?, prefix.parse::<u8>().ok()?);
        (prefix <= if address.is_ipv4() { 32 } else { 128 }).then_some(address)
    };
    parse().with_context(|| format!("{text:?} is not an address with a prefix"))
}

/// The Node is named after the Machine, so a reused address comes with a new name.
pub fn placement(machine: &Value, addresses: Vec<IpAddr>) -> Placement {
    Placement { addresses, node: Some(format!("{}.internal", machine.name())), host: None }
}
