//! Reads Kubernetes objects held as JSON.

use std::time::Duration;

use anyhow::Context;
use chrono::{DateTime, SecondsFormat, Utc};
use serde_json::{Value, json};

pub const MAINTENANCE_LABEL: &str = "remediation.medik8s.io/exclude-from-remediation";

pub const ROLE_LABEL: &str = "machine.openshift.io/cluster-api-machine-role";
pub const MASTER_NODE_LABEL: &str = "node-role.kubernetes.io/master";
/// Marks the copy in the API of a static pod.
pub const MIRROR_ANNOTATION: &str = "kubernetes.io/config.mirror";

pub trait Object {
    /// A string, or "" for anything else.
    fn text(&self) -> &str;
    /// An array, or nothing for anything else.
    fn items(&self) -> &[Value];
    fn name(&self) -> &str;
    fn uid(&self) -> &str;
    fn label(&self, key: &str) -> Option<&str>;
    fn annotation(&self, key: &str) -> Option<&str>;
    fn is_deleting(&self) -> bool;
    fn has_finalizer(&self, name: &str) -> bool;
    /// The owner reference that is marked as the controller.
    fn controller(&self) -> Option<&Value>;
    /// The entry of `status.conditions`, or null.
    fn condition(&self, kind: &str) -> &Value;
    /// Whether the condition's status is `True`.
    fn is(&self, condition: &str) -> bool;
    fn phase(&self) -> &str;
    /// The names of a Machine's `preDrain` or `preTerminate` hooks.
    fn hooks(&self, stage: &str) -> Vec<&str>;
    /// The name in a Machine's nodeRef.
    fn node_name(&self) -> Option<&str>;
    /// The providerSpec of a Machine, or of a MachineSet's template.
    fn provider_spec(&self) -> &Value;
}

impl Object for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn name(&self) -> &str {
        self["metadata"]["name"].text()
    }

    fn uid(&self) -> &str {
        self["metadata"]["uid"].text()
    }

    fn label(&self, key: &str) -> Option<&str> {
        self["metadata"]["labels"][key].as_str()
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self["metadata"]["annotations"][key].as_str()
    }

    fn is_deleting(&self) -> bool {
        self["metadata"]["deletionTimestamp"].is_string()
    }

    fn has_finalizer(&self, name: &str) -> bool {
        self["metadata"]["finalizers"].items().iter().any(|finalizer| finalizer == name)
    }

    fn controller(&self) -> Option<&Value> {
        self["metadata"]["ownerReferences"].items().iter().find(|owner| owner["controller"] == true)
    }

    fn condition(&self, kind: &str) -> &Value {
        self["status"]["conditions"]
            .items()
            .iter()
            .find(|entry| entry["type"] == kind)
            .unwrap_or(&Value::Null)
    }

    fn is(&self, condition: &str) -> bool {
        self.condition(condition)["status"] == "True"
    }

    fn phase(&self) -> &str {
        self["status"]["phase"].text()
    }

    fn hooks(&self, stage: &str) -> Vec<&str> {
        self["spec"]["lifecycleHooks"][stage].items().iter().map(|hook| hook["name"].text()).collect()
    }

    fn node_name(&self) -> Option<&str> {
        self["status"]["nodeRef"]["name"].as_str()
    }

    fn provider_spec(&self) -> &Value {
        &self["spec"].get("template").unwrap_or(self)["spec"]["providerSpec"]["value"]
    }
}

/// The objects in YAML text with any number of documents. Lists are flattened.
#[track_caller]
pub fn parse_yaml(text: &str) -> Vec<Value> {
    try_parse_yaml(text).expect("the YAML is valid")
}

pub fn try_parse_yaml(text: &str) -> anyhow::Result<Vec<Value>> {
    let mut options = serde_saphyr::Options::default();
    options.strict_booleans = true;
    let documents: Vec<Value> = serde_saphyr::from_multiple_with_options(text, options)?;
    let flatten = |document: Value| match document["kind"].text().ends_with("List") {
        true => document["items"].items().to_vec(),
        false => vec![document],
    };
    Ok(documents.into_iter().filter(Value::is_object).flat_map(flatten).collect())
}

/// The API server is backed by etcd, so its resource versions are numbers that only grow.
pub fn revision(object: &Value) -> u64 {
    object["metadata"]["resourceVersion"].text().parse().unwrap_or_default()
}

/// A copy that can be created in another cluster.
pub fn without_history(object: &Value) -> Value {
    let mut copy = object.clone();
    if let Some(metadata) = copy["metadata"].as_object_mut() {
        metadata.retain(|key, _| {
            ["name", "namespace", "labels", "annotations", "finalizers"].contains(&key.as_str())
        });
    }
    if let Some(fields) = copy.as_object_mut() {
        fields.remove("status");
    }
    copy
}

pub fn internal_addresses(object: &Value) -> impl Iterator<Item = &str> {
    let addresses = object["status"]["addresses"].items().iter();
    addresses.filter(|entry| entry["type"] == "InternalIP").map(|entry| entry["address"].text())
}

pub fn selects(selector: &Value, object: &Value) -> bool {
    let mut labels = selector["matchLabels"].as_object().into_iter().flatten();
    let fits = |expression: &Value| {
        let label = object.label(expression["key"].text());
        let listed =
            label.is_some_and(|label| expression["values"].items().iter().any(|value| value == label));
        match expression["operator"].text() {
            "In" => listed,
            "NotIn" => !listed,
            "Exists" => label.is_some(),
            "DoesNotExist" => label.is_none(),
            _ => false,
        }
    };
    labels.all(|(key, value)| object.label(key) == value.as_str())
        && selector["matchExpressions"].items().iter().all(fits)
}

pub fn now() -> String {
    Utc::now().to_rfc3339_opts(SecondsFormat::Secs, true)
}

pub fn age(timestamp: &Value) -> Option<Duration> {
    let then = DateTime::parse_from_rfc3339(timestamp.as_str()?).ok()?;
    Some((Utc::now() - then.to_utc()).to_std().unwrap_or_default())
}

/// Go's notation, such as `1h30m` or `0`.
pub fn parse_duration(text: &str) -> anyhow::Result<Duration> {
    let is_numeric = |character: char| character.is_ascii_digit() || character == '.';
    let numbers = text.split(|character| !is_numeric(character)).filter(|part| !part.is_empty());
    let mut units = text.split(is_numeric).filter(|part| !part.is_empty());
    let mut seconds = 0.0;
    for number in numbers {
        let scale = match units.next() {
            Some("h") => Some(3600.0),
            Some("m") => Some(60.0),
            Some("s") => Some(1.0),
            Some("ms") => Some(1e-3),
            Some("us" | "µs") => Some(1e-6),
            Some("ns") => Some(1e-9),
            None if text == "0" => Some(0.0),
            _ => None,
        };
        seconds += number.parse::<f64>()? * scale.with_context(|| format!("{text} is not a duration"))?;
    }
    Ok(Duration::try_from_secs_f64(seconds)?)
}

pub fn truth(holds: bool) -> &'static str {
    if holds { "True" } else { "False" }
}

/// Sets one of `status.conditions`, whose time changes only with its state.
pub fn set_condition(status: &mut Value, kind: &str, state: &str, reason: &str, message: &str) {
    let mut conditions = status["conditions"].items().to_vec();
    let index = conditions.iter().position(|entry| entry["type"] == kind).unwrap_or_else(|| {
        conditions.push(Value::Null);
        conditions.len() - 1
    });
    let old = &conditions[index];
    let since = if old["status"] == state { old["lastTransitionTime"].clone() } else { now().into() };
    conditions[index] = json!({"type": kind, "status": state, "lastTransitionTime": since});
    for (field, text) in [("reason", reason), ("message", message)] {
        if !text.is_empty() {
            conditions[index][field] = text.into();
        }
    }
    status["conditions"] = conditions.into();
}
