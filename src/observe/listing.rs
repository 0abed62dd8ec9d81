use std::{collections::BTreeMap, time::Duration};

use quorate_api::names;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::{
    client::{ApiError, Client, FIELD_MANAGER, Query, REQUEST_TIMEOUT, Resource, version_of},
    model::{MASTER_NODE_LABEL, ROLE_LABEL},
};

const PAUSE_BETWEEN_TRIES: Duration = Duration::from_millis(250);
/// A kind that keeps failing must not make every reading too old to act on.
const PATIENCE: Duration = Duration::from_secs(2);
/// Where an object keeps the one name that is wanted from its managedFields.
const LAST_WRITER: &str = "lastOtherWriter";

/// The answer to one query. Objects stay JSON here, so that a malformed one cannot stop a watch.
#[derive(Clone, Debug, PartialEq)]
pub enum Listing {
    Objects {
        by_name: BTreeMap<String, Value>,
        resource_version: String,
    },
    /// The cluster has no such kind, which is an answer and not a failure.
    NotServed,
    Failed(String),
}

impl Listing {
    pub fn of(resource: Resource, objects: impl IntoIterator<Item = Value>, resource_version: &str) -> Self {
        let kept = objects.into_iter().filter_map(|object| what_matters(resource, object));
        let by_name = kept.map(|object| (name_of(&object).to_owned(), object)).collect();
        Self::Objects { by_name, resource_version: resource_version.into() }
    }

    pub async fn read(client: &Client, query: &Query) -> Self {
        match list_with_patience(client, query).await {
            Ok(mut list) => {
                let items = list.get_mut("items").and_then(Value::as_array_mut).map(std::mem::take);
                Self::of(query.resource, items.unwrap_or_default(), version_of(&list))
            }
            Err(error) if error.is_not_found() => Self::NotServed,
            Err(error) => Self::Failed(error.to_string()),
        }
    }

    pub fn objects(&self) -> impl Iterator<Item = &Value> {
        let objects = match self {
            Self::Objects { by_name, .. } => Some(by_name.values()),
            _ => None,
        };
        objects.into_iter().flatten()
    }

    /// The field manager, other than quorate, that last wrote to the object outside its status.
    pub fn last_writer_of(&self, name: &str) -> Option<&str> {
        self.objects().find(|object| name_of(object) == name)?["metadata"][LAST_WRITER].as_str()
    }

    pub fn resource_version(&self) -> Option<&str> {
        match self {
            Self::Objects { resource_version, .. } => Some(resource_version),
            _ => None,
        }
    }

    /// Whether this listing already reflects everything up to that version.
    pub fn covers(&self, version: &str) -> bool {
        let own = self.resource_version().and_then(|own| own.parse::<u64>().ok());
        own.zip(version.parse::<u64>().ok()).is_some_and(|(own, version)| own >= version)
    }

    /// Takes in one change, unless a live read has already overtaken it. Says whether an object changed.
    pub fn apply(&mut self, resource: Resource, object: Value, is_deleted: bool) -> bool {
        let version = version_of(&object).to_owned();
        if self.covers(&version) {
            return false;
        }
        let Self::Objects { by_name, resource_version } = self else { return false };
        *resource_version = version;
        let name = name_of(&object).to_owned();
        let (before, after) = (by_name.remove(&name), what_matters(resource, object).filter(|_| !is_deleted));
        let has_changed = before != after;
        by_name.extend(after.map(|object| (name, object)));
        has_changed
    }
}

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
fn what_matters(resource: Resource, mut object: Value) -> Option<Value> {
    let labels = &object["metadata"]["labels"];
    let fields: &[&str] = match resource {
        Resource::MACHINE_SETS if names::slot_of_machine_set(name_of(&object)).is_none() => return None,
        Resource::NODES if labels.get(MASTER_NODE_LABEL).is_none() => &["/status/addresses"],
        Resource::MACHINES if labels[ROLE_LABEL] != "master" => {
            &["/spec/providerSpec/value/kind", "/spec/providerSpec/value/network", "/status/addresses"]
        }
        Resource::HOSTS => &[
            "/metadata/deletionTimestamp",
            "/spec/consumerRef",
            "/spec/externallyProvisioned",
            "/status/errorMessage",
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
            *pointer.split('/').skip(1).fold(&mut kept, |parent, name| &mut parent[name]) = value.take();
        }
    }
    Some(kept)
}

pub fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

/// An API server that has just restarted answers 429 until its cache of the kind is filled, and every replacement
/// restarts them all. With no answer at all, the first try may only have found that its connection was dead.
pub async fn list_with_patience(client: &Client, query: &Query) -> Result<Value, ApiError> {
    let (started, mut silences) = (Instant::now(), 0);
    loop {
        let error = match client.list(query).await {
            Err(error) if error.is_passing() || error.is_conflict() => error,
            result => return result,
        };
        let pause = error.retry_after.unwrap_or(PAUSE_BETWEEN_TRIES);
        silences += u32::from(error.code.is_none());
        let is_worth_waiting = match error.code {
            None => silences == 1 && pause < PATIENCE,
            Some(429) => started.elapsed() + pause < REQUEST_TIMEOUT,
            Some(_) => started.elapsed() + pause < PATIENCE,
        };
        if !is_worth_waiting {
            return Err(error);
        }
        sleep(pause).await;
    }
}
