//! The shipped manifests, and the CRDs that their add-ons need.

use std::fs;

use quorate_e2e::{Kind, Sandbox};
use serde_json::{Value, json};

pub const POLICY: &str = include_str!("../../../../manifests/machine-set-policy.yaml");

pub const MANIFESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../manifests");

/// An overlay such as docs/installing.md shows.
pub fn overlay(sandbox: &Sandbox, components: &[&str]) -> String {
    let folder = sandbox.folder().join(components.join("+"));
    fs::create_dir(&folder).unwrap();
    std::os::unix::fs::symlink(MANIFESTS, folder.join("manifests")).unwrap();
    let kustomization = json!({
        "resources": ["manifests"],
        "components": components.iter().map(|name| format!("manifests/{name}")).collect::<Vec<_>>(),
        "images": [{"name": "quorate", "newName": "registry.example.com/quorate"}],
    });
    fs::write(folder.join("kustomization.yaml"), kustomization.to_string()).unwrap();
    folder.display().to_string()
}

pub fn monitoring_crds() -> [Value; 2] {
    ["ServiceMonitor", "PrometheusRule"].map(|kind| open_crd("monitoring.coreos.com", kind))
}

pub fn open_crd(group: &str, kind: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": open}}});
    json!({
        "apiVersion": Kind::CRD.api_version,
        "kind": Kind::CRD.name,
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    })
}
