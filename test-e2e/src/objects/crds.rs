//! OpenShift's CRDs: minimal ones of our own, or the originals from folders.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::kind::Kind;
use super::object::{Object, try_parse_yaml};
use crate::lock::lock;

pub const OPENSHIFT_KINDS: [Kind; 11] = [
    Kind::MACHINE,
    Kind::MACHINE_SET,
    Kind::HEALTH_CHECK,
    Kind::CONTROL_PLANE_MACHINE_SET,
    Kind::INFRASTRUCTURE,
    Kind::CLUSTER_VERSION,
    Kind::ETCD,
    Kind::API_SERVER,
    Kind::CONTROLLER_MANAGER,
    Kind::SCHEDULER,
    Kind::MACHINE_CONFIG_POOL,
];

pub fn definition(kind: Kind) -> Result<Value> {
    // Parsing the originals takes long in a debug build, and every sandbox needs the same ones.
    static ORIGINALS: LazyLock<Mutex<HashMap<String, Value>>> = LazyLock::new(Mutex::default);
    // The fence agents' operator is no part of OpenShift.
    if kind.group() == Kind::FENCE_REMEDIATION.group() {
        return Ok(minimal(kind));
    }
    let Some(folders) = std::env::var_os("QUORATE_OPENSHIFT_CRDS").filter(|list| !list.is_empty()) else {
        return Ok(minimal(kind));
    };
    let mut originals = lock(&ORIGINALS);
    if originals.is_empty() {
        let read = |folder: PathBuf| {
            read_folder(&folder).with_context(|| format!("read {folder:?} of QUORATE_OPENSHIFT_CRDS"))
        };
        let each = std::env::split_paths(&folders).map(read).collect::<Result<Vec<_>>>()?;
        *originals = each.into_iter().flatten().collect();
    }
    let name = kind.crd_name();
    originals
        .get(&name)
        .cloned()
        .with_context(|| format!("QUORATE_OPENSHIFT_CRDS={folders:?} has no CRD {name}"))
}

fn read_folder(folder: &Path) -> Result<HashMap<String, Value>> {
    let mut crds = HashMap::new();
    for entry in std::fs::read_dir(folder)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "yaml") {
            let objects =
                try_parse_yaml(&std::fs::read_to_string(&path)?).with_context(|| format!("{path:?}"))?;
            crds.extend(objects.into_iter().map(|crd| (crd.name().to_owned(), crd)));
        }
    }
    Ok(crds)
}

/// Open schemas, with the originals' defaults and list types where a controller would notice.
pub fn minimal(kind: Kind) -> Value {
    let open = |properties: Value| json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": properties});
    let column = |name, path| json!({"name": name, "type": "string", "jsonPath": path});
    let mut subresources = json!({"status": {}});
    let (spec, mut columns) = match kind {
        Kind::MACHINE => {
            let hooks = json!({
                "type": "array",
                "x-kubernetes-list-type": "map",
                "x-kubernetes-list-map-keys": ["name"],
                "items": {
                    "type": "object",
                    "required": ["name", "owner"],
                    "properties": {"name": {"type": "string"}, "owner": {"type": "string"}},
                },
            });
            let columns = vec![
                column("Phase", ".status.phase"),
                column("Type", r".metadata.labels.machine\.openshift\.io/instance-type"),
                column("Zone", r".metadata.labels.machine\.openshift\.io/zone"),
                column("Node", ".status.nodeRef.name"),
            ];
            (json!({"lifecycleHooks": open(json!({"preDrain": hooks, "preTerminate": hooks}))}), columns)
        }
        Kind::MACHINE_SET => {
            subresources["scale"] =
                json!({"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"});
            let columns = vec![column("Desired", ".spec.replicas"), column("Ready", ".status.readyReplicas")];
            (json!({"replicas": {"type": "integer", "default": 1}}), columns)
        }
        Kind::HEALTH_CHECK => {
            let spec = json!({
                "maxUnhealthy": {"x-kubernetes-int-or-string": true, "default": "100%"},
                "nodeStartupTimeout": {"type": "string", "default": "10m"},
            });
            (
                spec,
                vec![
                    column("Expected", ".status.expectedMachines"),
                    column("Healthy", ".status.currentHealthy"),
                ],
            )
        }
        Kind::ADDRESS_CLAIM => (json!({}), vec![column("Address", ".status.addressRef.name")]),
        Kind::ADDRESS => {
            subresources = json!({});
            (json!({"prefix": {"type": "integer"}}), vec![column("Address", ".spec.address")])
        }
        Kind::HOST => {
            let columns = vec![
                column("State", ".status.provisioning.state"),
                column("Consumer", ".spec.consumerRef.name"),
                column("Online", ".spec.online"),
            ];
            (json!({}), columns)
        }
        _ => (json!({}), Vec::new()),
    };
    columns.push(json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}));
    let schema = json!({"type": "object", "properties": {"spec": open(spec), "status": open(json!({}))}});
    json!({
        "apiVersion": Kind::CRD.api_version,
        "kind": Kind::CRD.name,
        "metadata": {"name": kind.crd_name()},
        "spec": {
            "group": kind.group(),
            "scope": if kind.namespace.is_some() { "Namespaced" } else { "Cluster" },
            "names": {"kind": kind.name, "plural": kind.plural},
            "versions": [{
                "name": kind.api_version.rsplit('/').next(),
                "served": true,
                "storage": true,
                "subresources": subresources,
                "additionalPrinterColumns": columns,
                "schema": {"openAPIV3Schema": schema},
            }],
        },
    })
}
