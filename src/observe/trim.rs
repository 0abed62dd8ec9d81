//! What is kept of each object. A cluster can have thousands that are not quorate's own.

use std::{collections::BTreeSet, net::IpAddr};

use quorate_api::names;
use serde_json::{Value, json};

use super::listing::name_of;
use crate::{
    client::{FIELD_MANAGER, Resource},
    json::items,
    model::{MASTER_NODE_LABEL, ROLE_LABEL},
    platform,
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

fn is_a_worker(resource: Resource, object: &Value) -> bool {
    let labels = &object["metadata"]["labels"];
    match resource {
        Resource::NODES => labels.get(MASTER_NODE_LABEL).is_none(),
        Resource::MACHINES => labels[ROLE_LABEL] != "master",
        _ => false,
    }
}

/// What a listing holds. Of a worker that is its name and its IP addresses, reported or pinned, as text.
pub fn kept(resource: Resource, object: Value) -> Option<Value> {
    if !is_a_worker(resource, &object) {
        return trimmed(resource, object);
    }
    let reported = items(&object["status"]["addresses"]).iter().filter_map(|it| it["address"].as_str());
    let pinned = platform::pinned_addresses(&object["spec"]["providerSpec"]["value"]).map(|it| it.address);
    let ips = reported.chain(pinned).filter_map(|it| it.split('/').next()?.parse::<IpAddr>().ok());
    let addresses = Vec::from_iter(BTreeSet::from_iter(ips).iter().map(|ip| json!({"address": ip})));
    Some(as_text(&json!({"metadata": {"name": name_of(&object)}, "status": {"addresses": addresses}})))
}

/// Workers and hosts are many, and change often in ways that must not wake the planner.
pub fn trimmed(resource: Resource, mut object: Value) -> Option<Value> {
    let fields: &[&str] = match resource {
        Resource::MACHINE_SETS if names::slot_of_machine_set(name_of(&object)).is_none() => return None,
        Resource::HEALTH_CHECKS if name_of(&object) != names::HEALTH_CHECK => return Some(pack(&object)),
        Resource::NODES if is_a_worker(resource, &object) => &["/status/addresses"],
        Resource::MACHINES if is_a_worker(resource, &object) => {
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

/// Of someone else's health check, only the name and selector are kept.
fn pack(check: &Value) -> Value {
    as_text(&json!({"metadata": {"name": name_of(check)}, "spec": {"selector": check["spec"]["selector"]}}))
}

/// It takes a tenth of the memory.
fn as_text(object: &Value) -> Value {
    object.to_string().as_str().into()
}

/// The object that was kept, whether as text or not.
pub fn unpack(kept: &Value) -> Value {
    kept.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_else(|| kept.clone())
}
