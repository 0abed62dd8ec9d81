//! What is kept of each object. A cluster can have thousands that are not quorate's own.

use quorate_api::names;
use serde_json::{Value, json};

use super::listing::name_of;
use crate::{
    client::{FIELD_MANAGER, Resource},
    model::{MASTER_NODE_LABEL, ROLE_LABEL},
};

/// Where an object keeps the one name that is wanted from its managedFields.
pub const LAST_WRITER: &str = "lastOtherWriter";

/// Most of an object's size is in fields that quorate never reads.
pub fn drop_bulk(object: &mut Value) {
    let entries = object["metadata"]["managedFields"].as_array().into_iter().flatten();
    let others = entries.filter(|it| it["manager"] != FIELD_MANAGER && it["subresource"] != "status");
    if let Some(manager) = others.max_by_key(|it| it["time"].as_str()).map(|it| it["manager"].clone()) {
        object["metadata"][LAST_WRITER] = manager;
    }
    for (parent, bulk) in [("metadata", "managedFields"), ("status", "images")] {
        object.get_mut(parent).and_then(Value::as_object_mut).and_then(|fields| fields.remove(bulk));
    }
}

/// Workers and hosts are many, and change often in ways that must not wake the planner.
pub fn trimmed(resource: Resource, mut object: Value) -> Option<Value> {
    let labels = &object["metadata"]["labels"];
    let fields: &[&str] = match resource {
        Resource::MACHINE_SETS if names::slot_of_machine_set(name_of(&object)).is_none() => return None,
        Resource::HEALTH_CHECKS if name_of(&object) != names::HEALTH_CHECK => return Some(pack(&object)),
        Resource::NODES if labels.get(MASTER_NODE_LABEL).is_none() => &["/status/addresses"],
        Resource::MACHINES if labels[ROLE_LABEL] != "master" => {
            &["/spec/providerSpec/value/kind", "/spec/providerSpec/value/network", "/status/addresses"]
        }
        Resource::CRON_JOBS => &["/metadata/namespace", "/status/lastSuccessfulTime"],
        Resource::HOSTS => &[
            "/metadata/annotations/baremetalhost.metal3.io~1detached",
            "/metadata/deletionTimestamp",
            "/spec/consumerRef",
            "/spec/externallyProvisioned",
            "/spec/online",
            "/status/errorMessage",
            "/status/operationalStatus",
            "/status/poweredOn",
            "/status/provisioning/state",
        ],
        _ => {
            drop_bulk(&mut object);
            return Some(object);
        }
    };
    let mut kept = Value::Null;
    for pointer in ["/metadata/name", "/metadata/labels"].iter().chain(fields) {
        if let Some(value) = object.pointer_mut(pointer) {
            *pointer
                .split('/')
                .skip(1)
                .fold(&mut kept, |parent, name| &mut parent[name.replace("~1", "/")]) = value.take();
        }
    }
    Some(kept)
}

/// Of someone else's health check, only the name and selector are kept. As text, they take a tenth of the memory.
fn pack(check: &Value) -> Value {
    let kept = json!({"metadata": {"name": name_of(check)}, "spec": {"selector": check["spec"]["selector"]}});
    kept.to_string().into()
}

/// The object that was kept, whether as text or not.
pub fn unpack(kept: &Value) -> Value {
    kept.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_else(|| kept.clone())
}
