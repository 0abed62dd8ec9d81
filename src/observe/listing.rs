use std::{collections::BTreeMap, time::Duration};

use quorate_api::names;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::client::{ApiError, Client, Query, REQUEST_TIMEOUT, Resource};

const PAUSE_WHEN_TURNED_AWAY: Duration = Duration::from_millis(250);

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
        let mut listing =
            Self::Objects { by_name: BTreeMap::new(), resource_version: resource_version.into() };
        objects.into_iter().for_each(|object| listing.put(resource, object));
        listing
    }

    pub async fn read(client: &Client, query: &Query) -> Self {
        // The first try may only find out that its connection led to a server that is gone.
        let result = match list_when_allowed(client, query).await {
            Err(ApiError { code: None | Some(500..), .. }) => list_when_allowed(client, query).await,
            result => result,
        };
        match result {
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
        let was_kept = by_name.remove(name_of(&object)).is_some();
        let is_kept = !is_deleted && matters(resource, &object);
        if is_kept {
            self.put(resource, object);
        }
        was_kept || is_kept
    }

    fn put(&mut self, resource: Resource, mut object: Value) {
        if let (Self::Objects { by_name, .. }, true) = (self, matters(resource, &object)) {
            drop_bulk(&mut object);
            by_name.insert(name_of(&object).to_owned(), object);
        }
    }
}

/// Most of an object's size is in fields that quorate never reads.
pub fn drop_bulk(object: &mut Value) {
    for (parent, bulk) in [("metadata", "managedFields"), ("status", "images")] {
        object.get_mut(parent).and_then(Value::as_object_mut).and_then(|fields| fields.remove(bulk));
    }
}

fn matters(resource: Resource, object: &Value) -> bool {
    resource != Resource::MACHINE_SETS || names::slot_of_machine_set(name_of(object)).is_some()
}

pub fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

/// An API server that has just restarted answers 429 until its cache of the kind is filled, and every replacement
/// restarts them all.
async fn list_when_allowed(client: &Client, query: &Query) -> Result<Value, ApiError> {
    let started = Instant::now();
    loop {
        match client.list(query).await {
            Err(ApiError { code: Some(429), .. }) if started.elapsed() < REQUEST_TIMEOUT => {
                sleep(PAUSE_WHEN_TURNED_AWAY).await
            }
            result => return result,
        }
    }
}

pub fn version_of(object: &Value) -> &str {
    object["metadata"]["resourceVersion"].as_str().unwrap_or_default()
}
