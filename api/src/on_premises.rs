//! Fixed addresses, and the first try at a repair.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Duration, FirstTryState, Time, is_default};

/// An address that a new master may be given.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SpareAddress {
    /// The address with its prefix length, such as 192.0.2.20/24 or 2001:db8::20/64.
    #[schemars(length(max = 64))]
    pub address: String,
    /// Its gateway, such as 192.0.2.1.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 64))]
    pub gateway: String,
    /// The networkName of the device that it is for. It may be left out where the masters have only one.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 2048))]
    pub network: String,
}

/// An address that a master has or had.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FixedAddress {
    /// The address with its prefix length.
    pub address: String,
    /// Its gateway.
    #[serde(default, skip_serializing_if = "is_default")]
    pub gateway: String,
    /// The networkName of its device.
    #[serde(default, skip_serializing_if = "is_default")]
    pub network: String,
    /// The Machine that last had it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub machine: String,
    /// Whether spec.spareAddresses has listed it. If so, it is given out again only while it is listed there.
    #[serde(default, skip_serializing_if = "is_default")]
    pub spare: bool,
    /// When that Machine went, if it had booted and was never listed as a voter.
    #[serde(default, skip_serializing_if = "is_default")]
    pub freed_at: Option<Time>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FirstTry {
    /// The remediator's template, in the ControlPlane's namespace.
    pub remediation_template: RemediationTemplate,
    /// How long the master has to return before it is replaced. The default is 15m.
    #[serde(default, skip_serializing_if = "is_default")]
    pub timeout: Option<Duration>,
}

impl FirstTry {
    pub fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(Duration::from_secs(15 * 60))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RemediationTemplate {
    /// Its group and version. It may be left out for Metal3RemediationTemplate, SelfNodeRemediationTemplate and
    /// FenceAgentsRemediationTemplate.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 317))]
    pub api_version: String,
    /// Its kind, which ends in Template.
    #[schemars(length(min = 1, max = 63))]
    pub kind: String,
    /// Its name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
}

/// The last first try at one master.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FirstTryStatus {
    /// The Machine's name, which is also the request's.
    pub machine: String,
    /// The group and version of the request.
    pub api_version: String,
    /// The kind of the request.
    pub kind: String,
    /// Starting, UnderWay, Over (the master is not healthy yet) or Cured.
    pub state: FirstTryState,
    /// When it began.
    pub started_at: Time,
    /// How many requests this master has had in a row, with less than a week from one to the next.
    #[serde(default, skip_serializing_if = "is_default")]
    pub count: i32,
}

impl FirstTryStatus {
    /// Whether its request may exist.
    pub fn is_open(&self) -> bool {
        matches!(self.state, FirstTryState::Starting | FirstTryState::UnderWay)
    }
}
