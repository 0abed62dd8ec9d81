//! Which VM has which NIC, and which pools a NIC is in.
//!
//! A NIC's name does not tell: older installers gave `<id>-master-0` the NIC `<id>-master0-nic`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::api::{Api, is_same};
use crate::{
    balancer::cloud::{
        Result, items, last_segment, text,
        token::{self, Expiring},
    },
    model::BalancerError,
};

pub const READ: &str = "Microsoft.Network/networkInterfaces/read";
pub const WRITE: &str = "Microsoft.Network/networkInterfaces/write";
const POOLS: &str = "loadBalancerBackendAddressPools";

/// The NICs of one resource group that have a VM, by their names. All names are in lower case.
#[derive(Clone, Default)]
pub struct Owners(BTreeMap<String, Owner>);

#[derive(Clone)]
struct Owner {
    vm: String,
    is_primary: bool,
}

impl Owners {
    /// Only its name is left to a NIC that has outlived its VM, as one of the installer's does.
    pub fn vm_of(&self, nic: &str) -> Option<String> {
        if let Some(owner) = self.0.get(nic) {
            return Some(owner.vm.clone());
        }
        let stem = nic.strip_suffix("-nic")?;
        let vm = match stem.rsplit_once("-master") {
            Some((cluster, index)) if index.starts_with(|c: char| c.is_ascii_digit()) => {
                format!("{cluster}-master-{index}")
            }
            _ => stem.into(),
        };
        self.nic_of(&vm).is_none().then_some(vm)
    }

    pub fn nic_of(&self, vm: &str) -> Option<&str> {
        let own = self.0.iter().filter(|(_, owner)| owner.vm.eq_ignore_ascii_case(vm));
        own.max_by_key(|(_, owner)| owner.is_primary).map(|(nic, _)| nic.as_str())
    }

    pub fn knows(&self, nic: &str) -> bool {
        self.0.contains_key(nic)
    }
}

/// The list has the workers' NICs too, so it is kept for as long as it answers.
#[derive(Default)]
pub struct Register(Option<Expiring<Owners>>);

impl Register {
    pub async fn owners(
        &mut self,
        api: &mut Api,
        url: &str,
        is_enough: impl Fn(&Owners) -> bool,
    ) -> Result<Owners> {
        if let Some(owners) = self.0.as_ref().and_then(Expiring::fresh).filter(is_enough) {
            return Ok(owners);
        }
        let owned = |nic: &Value| {
            let vm = last_segment(nic["properties"]["virtualMachine"]["id"].as_str()?).to_lowercase();
            Some((
                text(&nic["name"]).to_lowercase(),
                Owner { vm, is_primary: nic["properties"]["primary"] == true },
            ))
        };
        let owners = Owners(api.list(url, READ, owned).await?.into_iter().collect());
        Ok(self.0.insert(Expiring::new(owners, token::LIFETIME)).value())
    }
}

fn configurations(nic: &mut Value) -> impl Iterator<Item = &mut serde_json::Map<String, Value>> {
    let list = nic.pointer_mut("/properties/ipConfigurations").and_then(Value::as_array_mut);
    list.into_iter()
        .flatten()
        .filter_map(|configuration| configuration.get_mut("properties")?.as_object_mut())
}

pub fn join(nic: &mut Value, pool_id: &str) -> Result<()> {
    // Only its name tells an IPv6 pool: `-v6` from the installer, and `-IPv6` from the cloud controller.
    let is_v6 = ["-v6", "-ipv6"].iter().any(|suffix| pool_id.to_lowercase().ends_with(suffix));
    let of_family = configurations(nic)
        .filter(|it| it.get("privateIPAddressVersion").is_some_and(|version| version == "IPv6") == is_v6);
    let Some(configuration) = of_family.min_by_key(|it| it.get("primary") != Some(&Value::Bool(true))) else {
        let (family, pool) = (if is_v6 { "IPv6" } else { "IPv4" }, last_segment(pool_id));
        return Err(BalancerError::Failed(format!("a master's NIC has no {family} address for pool {pool}")));
    };
    let mut pools = configuration.get(POOLS).map_or(&[][..], items).to_vec();
    if !pools.iter().any(|pool| is_same(pool, pool_id)) {
        pools.push(json!({"id": pool_id}));
        configuration.insert(POOLS.into(), pools.into());
    }
    Ok(())
}

pub fn leave(nic: &mut Value, pool_id: &str) {
    for pools in configurations(nic).filter_map(|configuration| configuration.get_mut(POOLS)?.as_array_mut())
    {
        pools.retain(|pool| !is_same(pool, pool_id));
    }
}
