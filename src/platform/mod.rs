//! What quorate knows about each platform's providerSpec.

mod addresses;
mod balancers;
mod boot_image;
mod capacity;
mod dimensions;
mod fields;
mod flaws;
pub mod hosts;
mod instance;
mod size;
mod size_names;

pub(crate) use addresses::*;
pub(crate) use balancers::{balancers, credentials_secret, instance, unnamed_balancer};
pub(crate) use boot_image::*;
pub(crate) use capacity::{
    fits_the_name_limit, is_about_quota, pinned_identity, startup_timeout, unhealthy_after,
};
pub(crate) use dimensions::{Dimensions, size_label};
pub(crate) use fields::*;
pub(crate) use flaws::*;
pub(crate) use instance::{Report, node_has_less, reports};
pub(crate) use size::*;
pub(crate) use size_names::Architecture;

// The model and the tests use these.
pub use {
    addresses::{pool_entries, with_claims},
    flaws::architecture,
    size::too_small,
};

use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Platform {
    Aws,
    Azure,
    Gcp,
    OpenStack,
    IbmCloud,
    VSphere,
    Nutanix,
    PowerVs,
    BareMetal,
    Other,
}

impl Platform {
    /// Goes by `kind`, because `apiVersion` varies with the age of the install.
    pub fn of(provider_spec: &Value) -> Self {
        match provider_spec["kind"].as_str().unwrap_or_default() {
            "AWSMachineProviderConfig" => Self::Aws,
            "AzureMachineProviderSpec" => Self::Azure,
            "GCPMachineProviderSpec" => Self::Gcp,
            "OpenstackProviderSpec" => Self::OpenStack,
            "IBMCloudMachineProviderSpec" => Self::IbmCloud,
            "VSphereMachineProviderSpec" => Self::VSphere,
            "NutanixMachineProviderConfig" => Self::Nutanix,
            "PowerVSMachineProviderConfig" => Self::PowerVs,
            "BareMetalMachineProviderSpec" => Self::BareMetal,
            // Older bare-metal installs wrote no kind.
            "" if provider_spec.get("hostSelector").is_some() => Self::BareMetal,
            _ => Self::Other,
        }
    }
}
