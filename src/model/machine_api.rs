//! Machines, MachineSets and MachineHealthChecks.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use quorate_api::{Time, names};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::ObjectCondition;
use super::{Address, Conditions, Labels, Meta};

pub const ROLE_LABEL: &str = "machine.openshift.io/cluster-api-machine-role";
pub const MASTER_NODE_LABEL: &str = "node-role.kubernetes.io/master";
pub const ARCHITECTURE_LABEL: &str = "kubernetes.io/arch";
pub const CLUSTER_LABEL: &str = "machine.openshift.io/cluster-api-cluster";
pub const ETCD_HOOK: &str = "EtcdQuorumOperator";
/// Either makes a MachineSet that has one Machine too many delete this one, whatever its policy.
pub const DELETE_FIRST_ANNOTATIONS: [&str; 2] =
    ["machine.openshift.io/delete-machine", "machine.openshift.io/cluster-api-delete-machine"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Machine {
    pub metadata: Meta,
    pub spec: MachineSpec,
    pub status: MachineState,
}

/// Keeps the fields that it does not name, because a template is a copy of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineSpec {
    pub lifecycle_hooks: Hooks,
    #[serde(rename = "providerID", skip_serializing_if = "String::is_empty")]
    pub provider_id: String,
    pub provider_spec: ProviderSpec,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProviderSpec {
    pub value: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Hooks {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pre_drain: Vec<Hook>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pre_terminate: Vec<Hook>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hook {
    pub name: String,
    pub owner: String,
}

impl Hook {
    fn is_ours(&self, name: &str) -> bool {
        self.name == name && self.owner == names::HOOK_OWNER
    }
}

impl Hooks {
    pub fn has_quorum_hook(&self) -> bool {
        self.pre_drain.iter().any(|hook| hook.is_ours(names::QUORUM_HOOK))
    }

    pub fn has_departure_hook(&self) -> bool {
        self.pre_terminate.iter().any(|hook| hook.is_ours(names::DEPARTURE_HOOK))
    }

    pub fn has_etcd_hook(&self) -> bool {
        self.pre_drain.iter().any(|hook| hook.name == ETCD_HOOK)
    }

    /// A hook that has one of our names and another owner. Names are unique within a Machine.
    pub fn impostor(&self) -> Option<&Hook> {
        let foreign = |hook: &Hook, name| hook.name == name && hook.owner != names::HOOK_OWNER;
        (self.pre_drain.iter().find(|hook| foreign(hook, names::QUORUM_HOOK)))
            .or_else(|| self.pre_terminate.iter().find(|hook| foreign(hook, names::DEPARTURE_HOOK)))
    }

    pub fn add_ours(&mut self) {
        for (hooks, name) in
            [(&mut self.pre_drain, names::QUORUM_HOOK), (&mut self.pre_terminate, names::DEPARTURE_HOOK)]
        {
            if hooks.iter().all(|hook| hook.name != name) {
                hooks.push(Hook { name: name.into(), owner: names::HOOK_OWNER.into() });
            }
        }
    }

    pub fn remove_quorum_hook(&mut self) {
        self.pre_drain.retain(|hook| !hook.is_ours(names::QUORUM_HOOK));
    }

    pub fn remove_departure_hook(&mut self) {
        self.pre_terminate.retain(|hook| !hook.is_ours(names::DEPARTURE_HOOK));
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineState {
    pub phase: String,
    pub node_ref: Option<ObjectRef>,
    pub addresses: Vec<Address>,
    pub conditions: Conditions,
    pub error_reason: Option<String>,
    pub error_message: Option<String>,
    pub last_updated: Option<Time>,
    #[serde(rename = "authoritativeAPI")]
    pub authoritative_api: String,
    pub provider_status: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ObjectRef {
    pub name: String,
}

impl Machine {
    pub fn provider_spec(&self) -> &Value {
        &self.spec.provider_spec.value
    }

    pub fn has_failed(&self) -> bool {
        self.status.phase == "Failed"
    }

    /// Whether a MachineSet would pick this Machine for deletion ahead of a newer one.
    pub fn has_error(&self) -> bool {
        self.status.error_reason.is_some() || self.status.error_message.is_some()
    }

    /// What the provider says went wrong. Errors that it retries appear only in its own conditions.
    pub fn provider_error(&self) -> Option<&str> {
        let conditions = self.status.provider_status["conditions"].as_array().into_iter().flatten();
        let unmet = conditions.filter(|condition| condition["status"] == "False");
        // vSphere's provider also reports its wait for an address as a failure to make the Machine.
        let awaits_address = unmet.clone().any(|condition| condition["type"] == "IPAddressClaimed");
        let retried = unmet.filter(|_| !awaits_address).filter_map(|condition| condition["message"].as_str());
        (self
            .status
            .error_message
            .as_deref()
            .into_iter()
            .chain(self.status.error_reason.as_deref())
            .chain(self.failed_lookup().map(|it| it.message.as_str()))
            .chain(retried))
        .find(|message| !message.is_empty())
    }

    /// Set while the provider cannot tell whether the instance exists, as when it cannot log in. It then makes none.
    pub fn failed_lookup(&self) -> Option<&ObjectCondition> {
        self.status.conditions.get("InstanceExists").filter(|it| it.status == "Unknown" && !self.has_failed())
    }

    pub fn is_under_cluster_api(&self) -> bool {
        let asked = self.spec.other.get("authoritativeAPI").is_some_and(|api| api == "ClusterAPI");
        asked || matches!(self.status.authoritative_api.as_str(), "ClusterAPI" | "Migrating")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct MachineSet {
    pub metadata: Meta,
    pub spec: MachineSetSpec,
    pub status: MachineSetState,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineSetSpec {
    pub replicas: Option<i64>,
    pub delete_policy: String,
    pub selector: LabelSelector,
    pub template: MachineTemplate,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct MachineTemplate {
    pub metadata: TemplateMeta,
    pub spec: MachineSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TemplateMeta {
    pub labels: Labels,
    pub annotations: Labels,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineSetState {
    pub observed_generation: Option<i64>,
}

impl MachineSet {
    pub fn provider_spec(&self) -> &Value {
        &self.spec.template.spec.provider_spec.value
    }

    /// Whether the API server refuses every Machine that it tries to make.
    pub fn is_closed(&self) -> bool {
        self.spec.template.metadata.labels.contains_key(names::CLOSED_LABEL)
    }

    /// Whether its controller has acted on its present spec.
    pub fn is_observed(&self) -> bool {
        self.status.observed_generation.is_none_or(|seen| seen >= self.metadata.generation)
    }

    /// The slot of a set that quorate made. The selector proves it, because a selector cannot be edited.
    pub fn slot(&self) -> Option<u8> {
        let slot = names::slot_of_machine_set(&self.metadata.name)?;
        let selected = self.spec.selector.match_labels.as_ref()?.get(names::SLOT_LABEL)?;
        (*selected == slot.to_string()).then_some(slot)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HealthCheck {
    pub metadata: Meta,
    pub spec: Value,
}

impl HealthCheck {
    pub fn selector(&self) -> Option<LabelSelector> {
        match &self.spec["selector"] {
            Value::Null => Some(LabelSelector::default()),
            selector => LabelSelector::deserialize(selector).ok(),
        }
    }
}
