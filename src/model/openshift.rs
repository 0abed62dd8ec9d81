//! OpenShift's cluster-wide objects, each of which may be absent.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Conditions, Labels, Meta, ObjectRef, selects};
use crate::json::items;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Infrastructure {
    pub status: InfrastructureState,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct InfrastructureState {
    pub infrastructure_name: String,
    pub control_plane_topology: String,
    #[serde(rename = "apiServerInternalURI")]
    pub api_server_internal_uri: String,
    pub platform_status: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ClusterVersion {
    pub status: ClusterVersionState,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ClusterVersionState {
    pub desired: Release,
    /// Newest first.
    pub history: Vec<Release>,
    pub conditions: Conditions,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Release {
    pub version: String,
    pub state: String,
    /// `Multi`, or empty.
    pub architecture: String,
}

impl ClusterVersion {
    /// The release that every operator has reached, which lags the desired one during an upgrade.
    pub fn running(&self) -> &str {
        let completed = self.status.history.iter().find(|release| release.state == "Completed");
        &completed.unwrap_or(&self.status.desired).version
    }

    /// The release that the cluster was installed with.
    pub fn installed(&self) -> Option<(u32, u32)> {
        let history = &self.status.history;
        minor_release(&history.iter().rfind(|it| it.state == "Completed").or(history.last())?.version)
    }

    /// `Progressing` is also True while the present release is applied again.
    pub fn is_upgrading(&self) -> bool {
        let ClusterVersionState { desired, history, conditions } = &self.status;
        let has_arrived = |newest: &Release| newest.state == "Completed" && newest.version == desired.version;
        conditions.is_true("Progressing") && !history.first().is_some_and(has_arrived)
    }

    /// False where the version says nothing.
    pub fn is_at_least(&self, release: (u32, u32)) -> bool {
        minor_release(self.running()).is_some_and(|own| own >= release)
    }

    pub fn is_older_than(&self, oldest: (u32, u32)) -> bool {
        minor_release(self.running()).is_some_and(|running| running < oldest)
    }
}

/// Builds from source call themselves 0.0.1-snapshot, which says nothing about their age.
pub fn minor_release(version: &str) -> Option<(u32, u32)> {
    let mut numbers = version.split('.').map(|number| number.parse().ok());
    numbers.next()?.filter(|major| *major > 0).zip(numbers.next()?)
}

/// The masters' MachineConfigPool.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ConfigPool {
    pub spec: ConfigPoolState,
    pub status: ConfigPoolState,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ConfigPoolState {
    pub configuration: ObjectRef,
    pub conditions: Conditions,
}

impl ConfigPool {
    /// The pool also calls itself Updating while a Node is merely down or cordoned. Only a configuration
    /// that it has yet to reach means reboots.
    pub fn is_updating(&self) -> bool {
        let (wanted, reached) = (&self.spec.configuration.name, &self.status.configuration.name);
        self.status.conditions.is_true("Updating") && (wanted != reached || wanted.is_empty())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ControlPlaneMachineSet {
    pub metadata: Meta,
    pub spec: Value,
    pub status: Value,
}

impl ControlPlaneMachineSet {
    pub fn is_active(&self) -> bool {
        self.spec["state"] == "Active"
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct CronJob {
    pub status: CronJobState,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CronJobState {
    pub last_successful_time: Option<quorate_api::Time>,
}

/// The settings of the machine-config operator, which updates the boot image in MachineSets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct MachineConfiguration {
    pub spec: Value,
    pub status: Value,
}

impl MachineConfiguration {
    /// Whether it updates a set with these labels. Before 4.19 it has no defaults, and no status of them.
    pub fn enrols(&self, labels: &Labels) -> bool {
        let managed = self.status.get("managedBootImagesStatus").unwrap_or(&self.spec["managedBootImages"]);
        let manager = items(&managed["machineManagers"]).iter().find(|it| it["resource"] == "machinesets");
        manager.map(|it| &it["selection"]).is_some_and(|selection| {
            let partial = LabelSelector::deserialize(&selection["partial"]["machineResourceSelector"]);
            selection["mode"] == "All"
                || (selection["mode"] == "Partial" && partial.is_ok_and(|it| selects(&it, labels)))
        })
    }

    /// Whether upgrades depend on its having updated every set.
    pub fn judges_skew(&self) -> bool {
        self.status["bootImageSkewEnforcementStatus"]["mode"] == "Automatic"
    }
}

/// medik8s's check, which any MachineHealthCheck switches off.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeHealthCheck {
    pub metadata: Meta,
    pub spec: NodeHealthCheckSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeHealthCheckSpec {
    pub selector: LabelSelector,
}
