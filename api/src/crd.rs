use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSON, JSONSchemaProps, JSONSchemaPropsOrArray, JSONSchemaPropsOrBool,
    ValidationRule,
};
use kube::CustomResourceExt;
use serde_json::{Value, json};

use crate::{ControlPlane, names};

/// Every definition to install, the ControlPlane's first.
pub fn crds() -> [Value; 3] {
    let empty = json!({"type": "object", "description": "It has no fields."});
    let template =
        json!({"type": "object", "description": "The request to make.", "properties": {"spec": empty}});
    [
        json!(crd()),
        plain_crd(
            names::REPAIR_REQUEST_KIND,
            "The health check's request to repair the master Machine of this name. quorate decides whether to.",
            &empty,
        ),
        plain_crd(
            names::REPAIR_TEMPLATE_KIND,
            "Has the masters' health check make a request, in place of deleting a Machine. quorate keeps it.",
            &json!({"type": "object", "description": "What is asked for.", "properties": {"template": template}}),
        ),
    ]
}

fn plain_crd(kind: &str, description: &str, spec: &Value) -> Value {
    let singular = kind.to_lowercase();
    let schema = json!({"type": "object", "description": description, "properties": {"spec": spec}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{singular}s.machine.openshift.io")},
        "spec": {
            "group": "machine.openshift.io",
            "names": {"kind": kind, "plural": format!("{singular}s"), "singular": singular},
            "scope": "Namespaced",
            "versions": [{"name": "v1beta1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
        },
    })
}

/// The ControlPlane's definition. Use it rather than `ControlPlane::crd()`, which lacks the rule on the name
/// and requires a spec.
pub fn crd() -> CustomResourceDefinition {
    let mut crd = ControlPlane::crd();
    let schemas = crd.spec.versions.iter_mut().filter_map(|version| version.schema.as_mut());
    for root in schemas.filter_map(|schema| schema.open_api_v3_schema.as_mut()) {
        tidy(root);
        root.required = None;
        root.x_kubernetes_validations = Some(vec![ValidationRule {
            rule: format!("self.metadata.name == '{}'", names::CONTROL_PLANE),
            message: Some(format!(
                "a cluster has one ControlPlane, and its name must be '{}'",
                names::CONTROL_PLANE
            )),
            ..Default::default()
        }]);
        if let Some(spec) = root.properties.as_mut().and_then(|properties| properties.get_mut("spec")) {
            spec.default = Some(JSON(json!({})));
        }
        // Flux takes an object with no status for healthy, and would do so before quorate has seen it.
        if let Some(status) = root.properties.as_mut().and_then(|properties| properties.get_mut("status")) {
            status.default = Some(JSON(json!({"observedGeneration": 0})));
        }
    }
    crd
}

/// Lets `kubectl explain` wrap the descriptions itself, and drops what only Rust's types asked for.
fn tidy(schema: &mut JSONSchemaProps) {
    if let Some(description) = &mut schema.description {
        *description = description.replace('\n', " ");
    }
    schema.nullable = None;
    schema.default = None;
    schema.properties.iter_mut().flat_map(|properties| properties.values_mut()).for_each(tidy);
    if let Some(JSONSchemaPropsOrArray::Schema(items)) = &mut schema.items {
        tidy(items);
    }
    if let Some(JSONSchemaPropsOrBool::Schema(values)) = &mut schema.additional_properties {
        tidy(values);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    fn undocumented(schema: &Value, path: &str, found: &mut Vec<String>) {
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            let path = format!("{path}.{name}");
            if field["description"].as_str().is_none_or(str::is_empty) {
                found.push(path.clone());
            }
            for inner in [field, &field["items"], &field["additionalProperties"]] {
                undocumented(inner, &path, found);
            }
        }
    }

    #[test]
    fn every_field_has_a_description_for_kubectl_explain() {
        let crd = serde_json::to_value(super::crd()).unwrap();
        let root = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        assert!(root["properties"]["spec"]["properties"]["paused"].is_object());
        let mut found = Vec::new();
        undocumented(root, "", &mut found);
        assert_eq!(found, Vec::<String>::new());
    }
}
