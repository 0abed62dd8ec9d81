//! Bare-metal hosts, and the objects that give a vSphere Machine a fixed address. Each kind is optional.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use super::{Meta, ObjectRef, Observed};

/// Each list is empty where the masters have no use for it.
#[derive(Clone, Debug, PartialEq)]
pub struct OnPremises {
    pub hosts: Observed<Vec<BareMetalHost>>,
    pub serves_claims: bool,
    pub claims: Observed<Vec<AddressClaim>>,
    pub addresses: Observed<Vec<ClaimedAddress>>,
    pub worker_machines: Observed<Vec<Worker>>,
    pub worker_nodes: Observed<Vec<Worker>>,
}

/// A Machine or a Node that is no master's, and whose addresses no master may get.
#[derive(Clone, Debug, PartialEq)]
pub struct Worker {
    pub name: Box<str>,
    pub addresses: Box<[IpAddr]>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct BareMetalHost {
    pub metadata: Meta,
    pub spec: HostSpec,
    pub status: HostState,
}

impl BareMetalHost {
    pub fn state(&self) -> &str {
        &self.status.provisioning.state
    }

    /// Nothing wipes, provisions or powers such a host.
    pub fn is_detached(&self) -> bool {
        self.metadata.annotation("baremetalhost.metal3.io/detached").is_some()
            || self.status.operational_status == "detached"
    }

    /// Whether nothing can wipe, boot or stop it. An unmanaged one has no BMC.
    pub fn is_out_of_reach(&self) -> bool {
        self.is_detached() || self.state() == "unmanaged"
    }

    pub fn is_wiped_when_its_machine_goes(&self) -> bool {
        !self.is_out_of_reach() && !self.spec.externally_provisioned
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HostSpec {
    pub consumer_ref: Option<ObjectRef>,
    pub externally_provisioned: bool,
    pub online: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HostState {
    pub provisioning: Provisioning,
    pub error_message: String,
    pub operational_status: String,
    pub powered_on: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Provisioning {
    pub state: String,
}

/// An IPAddressClaim.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AddressClaim {
    pub metadata: Meta,
    pub status: ClaimState,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClaimState {
    pub address_ref: ObjectRef,
}

impl AddressClaim {
    /// The name of its IPAddress.
    pub fn bound_to(&self) -> Option<&str> {
        Some(self.status.address_ref.name.as_str()).filter(|name| !name.is_empty())
    }
}

/// An IPAddress.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ClaimedAddress {
    pub metadata: Meta,
    pub spec: ClaimedAddressSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClaimedAddressSpec {
    pub address: String,
    pub prefix: i64,
    pub gateway: String,
    pub claim_ref: ObjectRef,
    pub pool_ref: PoolRef,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PoolRef {
    pub api_group: String,
    pub kind: String,
    pub name: String,
}
