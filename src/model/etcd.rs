//! The evidence about etcd: Nodes, guard pods, their budget, and the voter list.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use quorate_api::{Time, names};
use serde::{Deserialize, Serialize};

use super::{Address, Conditions, Meta};

pub const MAINTENANCE_LABEL: &str = "remediation.medik8s.io/exclude-from-remediation";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Node {
    pub metadata: Meta,
    pub spec: NodeSpec,
    pub status: NodeState,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeSpec {
    pub unschedulable: bool,
    #[serde(rename = "providerID")]
    pub provider_id: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeState {
    pub addresses: Vec<Address>,
    pub allocatable: BTreeMap<String, serde_json::Value>,
    pub capacity: BTreeMap<String, serde_json::Value>,
    pub conditions: Conditions,
}

impl Node {
    pub fn is_ready(&self) -> bool {
        self.status.conditions.is_true("Ready")
    }

    /// The node controller says Unknown of a silent kubelet. Only the kubelet says False.
    pub fn calls_itself_unready(&self) -> bool {
        self.status.conditions.get("Ready").is_some_and(|it| it.status == "False")
    }

    /// medik8s's NodeMaintenance sets this label, and so can a person.
    pub fn is_under_maintenance(&self) -> bool {
        self.metadata.label(MAINTENANCE_LABEL).is_some_and(|value| value != "false")
    }

    pub fn is_protected(&self) -> bool {
        self.metadata.finalizers.iter().any(|finalizer| finalizer == names::NODE_FINALIZER)
    }

    /// When it last became Ready, or stopped being so.
    pub fn readiness_changed_at(&self) -> Time {
        let ready = self.status.conditions.get("Ready");
        ready.and_then(|ready| ready.last_transition_time).unwrap_or(self.metadata.creation_timestamp)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Guard {
    pub metadata: Meta,
    pub spec: GuardSpec,
    pub status: HasConditions,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct GuardSpec {
    pub node_name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HasConditions {
    pub conditions: Conditions,
}

impl Guard {
    /// As the budget counts it: a pod that is being deleted is not Ready.
    pub fn is_ready(&self) -> bool {
        !self.metadata.is_deleting() && self.status.conditions.is_true("Ready")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Budget {
    pub metadata: Meta,
    pub spec: BudgetSpec,
    pub status: BudgetState,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct BudgetSpec {
    pub selector: Option<LabelSelector>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BudgetState {
    pub observed_generation: i64,
    pub current_healthy: usize,
    pub desired_healthy: usize,
    pub disruptions_allowed: usize,
}

/// The ConfigMap `etcd-endpoints`: each voter's IP address by its member ID.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct VoterList {
    pub data: BTreeMap<String, String>,
}
