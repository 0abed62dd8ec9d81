//! Takes out of an object what could be a credential or user data, and keeps what a plan is made from.

use std::collections::BTreeMap;

use serde_json::{Value, json};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// The annotations of these domains say what OpenShift and quorate know. Any other could hold anything.
const KNOWN_DOMAINS: [&str; 5] = ["openshift.io", "kubernetes.io", "k8s.io", "medik8s.io", "metal3.io"];
/// All text below a field whose name has one of these goes: credentials, boot scripts and fence agents' arguments.
const PRIVATE: [&str; 12] = [
    "passw",
    "token",
    "secret",
    "credential",
    "privatekey",
    "sshpublickey",
    "userdata",
    "customdata",
    "gcpmetadata",
    "servermetadata",
    "parameters",
    "observedconfig",
];

/// Equal texts get equal stand-ins, so that a master is outdated in the bundle only if it is in the cluster.
#[derive(Default)]
pub struct Redactor(BTreeMap<String, usize>);

impl Redactor {
    pub fn object(&mut self, object: &mut Value) {
        if object["kind"] == "Pod" {
            object["spec"] = json!({"nodeName": object["spec"]["nodeName"]});
            object["status"] = json!({"conditions": object["status"]["conditions"]});
        }
        // Earlier patches are kept there as text, and no plan depends on them.
        object.get_mut("status").and_then(Value::as_object_mut).and_then(|status| status.remove("templates"));
        self.visit(object, false);
    }

    fn visit(&mut self, value: &mut Value, is_private: bool) {
        match value {
            Value::String(text) if !text.is_empty() && (is_private || has_login(text)) => {
                let next = self.0.len() + 1;
                *text = format!("redacted-{}", self.0.entry(std::mem::take(text)).or_insert(next));
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.visit(item, is_private)),
            Value::Object(fields) => {
                // An operation of a patch names its field in `path`.
                let sets_private = fields.get("path").and_then(Value::as_str).is_some_and(is_private_path);
                for (name, field) in fields {
                    let is_own =
                        (names_private(name) || (sets_private && name == "value")) && !is_reference(field);
                    match field {
                        Value::Object(annotations) if name == "annotations" && !is_private => {
                            annotations.remove(LAST_APPLIED);
                            annotations.iter_mut().for_each(|(key, value)| self.annotation(key, value));
                        }
                        _ => self.visit(field, is_private || is_own),
                    }
                }
            }
            _ => {}
        }
    }

    /// quorate keeps providerSpecs in annotations, as JSON.
    fn annotation(&mut self, key: &str, value: &mut Value) {
        let domain = key.split_once('/').map_or("", |(domain, _)| domain);
        let is_known = KNOWN_DOMAINS.iter().any(|known| domain.ends_with(known)) && !names_private(key);
        match value.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok()) {
            Some(mut document @ (Value::Object(_) | Value::Array(_))) if is_known => {
                self.visit(&mut document, false);
                *value = document.to_string().into();
            }
            _ => self.visit(value, !is_known),
        }
    }
}

fn names_private(name: &str) -> bool {
    let name = name.to_lowercase();
    PRIVATE.iter().any(|word| name.contains(word))
}

fn is_private_path(path: &str) -> bool {
    names_private(path) && !(path.ends_with("Secret/name") || path.ends_with("Secret/namespace"))
}

/// A Secret's name is no secret, and tells a master's providerSpec from a worker's.
fn is_reference(value: &Value) -> bool {
    value.as_object().is_some_and(|fields| fields.keys().all(|key| key == "name" || key == "namespace"))
}

fn has_login(text: &str) -> bool {
    text.split("://").skip(1).any(|rest| rest.split(['/', ' ']).next().is_some_and(|host| host.contains('@')))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_private_is_left_wherever_it_was_put() {
        let provider_spec =
            json!({"gcpMetadata": [{"key": "startup-script", "value": "hunter2"}], "userData": "hunter2"});
        let made_from = "controlplane.machine.openshift.io/made-from";
        for mut object in [
            json!({"spec": {"providerSpec": {"value": provider_spec}}}),
            json!({"spec": {"template": {"metadata": {"annotations": {made_from: provider_spec.to_string()}}}}}),
            json!({"metadata": {"annotations": {LAST_APPLIED: "hunter2", "example.com/note": "hunter2"}}}),
            json!({"spec": {"providerSpecPatch": [{"op": "add", "path": "/gcpMetadata/0/value", "value": "hunter2"}]}}),
            json!({"status": {"templates": {"previous": provider_spec.to_string()}}}),
            json!({"spec": {"sharedparameters": {"-p": "hunter2"}}}),
            json!({"image": {"url": "https://me:hunter2@example.com/rhcos"}}),
            json!({"kind": "Pod", "spec": {"containers": [{"env": [{"name": "A", "value": "hunter2"}]}]}}),
        ] {
            Redactor::default().object(&mut object);
            assert!(!object.to_string().contains("hunter2"), "{object}");
        }
    }

    #[test]
    fn names_of_secrets_stay_and_so_does_what_is_equal() {
        let mut objects = json!([
            {"userDataSecret": {"name": "master-user-data"}, "userData": "a"},
            {"userData": "b"},
            {"userData": "a"},
            {"path": "/userDataSecret/name", "value": "master-user-data"},
        ]);
        Redactor::default().object(&mut objects);
        assert_eq!([&objects[0]["userDataSecret"]["name"], &objects[3]["value"]], ["master-user-data"; 2]);
        assert!(
            objects[0]["userData"] == objects[2]["userData"]
                && objects[0]["userData"] != objects[1]["userData"]
        );
    }
}
