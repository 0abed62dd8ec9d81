//! How a vSphere providerSpec comes by fixed addresses: it pins them, or it claims them from pools.

use serde_json::{Value, json};

use super::Platform;
use crate::{
    json::{items, text},
    model::PoolRef,
};

/// Nothing in OpenShift serves the pools of this group.
pub const INSTALLER_GROUP: &str = "installer.openshift.io";

/// An entry of `addressesFromPools`, for which the provider makes one IPAddressClaim.
pub struct PoolEntry<'a> {
    pub network: &'a str,
    pub pool: PoolRef,
    device: usize,
    index: usize,
}

impl PoolEntry<'_> {
    pub fn claim_name(&self, machine: &str) -> String {
        format!("{machine}-claim-{}-{}", self.device, self.index)
    }

    pub fn is_the_installers(&self) -> bool {
        self.pool.api_group == INSTALLER_GROUP
    }
}

/// An entry of `ipAddrs`.
pub struct PinnedAddress<'a> {
    pub address: &'a str,
    pub gateway: &'a str,
    pub network: &'a str,
}

fn devices(provider_spec: &Value) -> impl Iterator<Item = &Value> {
    let is_vsphere = Platform::of(provider_spec) == Platform::VSphere;
    items(if is_vsphere { &provider_spec["network"]["devices"] } else { &Value::Null }).iter()
}

pub fn pool_entries(provider_spec: &Value) -> impl Iterator<Item = PoolEntry<'_>> {
    devices(provider_spec).enumerate().flat_map(|(device, fields)| {
        items(&fields["addressesFromPools"]).iter().enumerate().map(move |(index, pool)| {
            let [api_group, kind, name] =
                ["group", "resource", "name"].map(|key| text(&pool[key]).to_owned());
            let pool = PoolRef { api_group, kind, name };
            PoolEntry { network: text(&fields["networkName"]), pool, device, index }
        })
    })
}

pub fn pinned_addresses(provider_spec: &Value) -> impl Iterator<Item = PinnedAddress<'_>> {
    devices(provider_spec).flat_map(|device| {
        let (gateway, network) = (text(&device["gateway"]), text(&device["networkName"]));
        items(&device["ipAddrs"]).iter().map(move |address| PinnedAddress {
            address: text(address),
            gateway,
            network,
        })
    })
}

pub fn has_fixed_addresses(provider_spec: &Value) -> bool {
    pool_entries(provider_spec).next().is_some() || pinned_addresses(provider_spec).next().is_some()
}

/// The providerSpec with a claim in place of each pinned address, so that a second Machine can be made from it.
pub fn with_claims(provider_spec: &Value) -> Value {
    let mut cloneable = provider_spec.clone();
    let is_pinned = pinned_addresses(provider_spec).next().is_some();
    let devices =
        cloneable.pointer_mut("/network/devices").filter(|_| is_pinned).and_then(Value::as_array_mut);
    for (index, device) in devices.into_iter().flatten().enumerate() {
        let pool =
            json!({"group": INSTALLER_GROUP, "resource": "IPPool", "name": format!("default-{index}")});
        let pinned = items(&device["ipAddrs"]).len();
        let pools: Value =
            std::iter::repeat_n(&pool, pinned).chain(items(&device["addressesFromPools"])).cloned().collect();
        if let Some(fields) = device.as_object_mut().filter(|_| pinned > 0) {
            // The gateway then comes from an IPAddress.
            fields.retain(|name, _| name != "ipAddrs" && name != "gateway");
            fields.insert("addressesFromPools".into(), pools);
        }
    }
    cloneable
}
