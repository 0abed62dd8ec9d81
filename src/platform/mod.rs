//! What quorate knows about each platform's providerSpec.

mod addresses;
mod balancers;
mod capacity;
mod dimensions;
mod fields;
mod flaws;
pub mod hosts;
mod instance;
mod size;
mod size_names;

pub use addresses::*;
pub use balancers::{balancers, credentials_secret, instance, unnamed_balancer};
pub use capacity::{pinned_identity, startup_timeout, unhealthy_after};
pub use dimensions::{Dimensions, size_label};
pub use fields::*;
pub use flaws::*;
pub use instance::{Report, reports};
pub use size::*;
pub use size_names::Architecture;

use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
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
