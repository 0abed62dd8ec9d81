//! The watched objects, shared by the stand-ins, the observer and the tests.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use crate::objects::kind::Kind;
use crate::objects::object::{Object, revision};

pub const WATCHED: [Kind; 20] = [
    Kind::MACHINE,
    Kind::MACHINE_SET,
    Kind::HEALTH_CHECK,
    Kind::REPAIR_REQUEST,
    Kind::CONTROL_PLANE,
    Kind::CONTROL_PLANE_MACHINE_SET,
    Kind::ETCD,
    Kind::API_SERVER,
    Kind::CONTROLLER_MANAGER,
    Kind::SCHEDULER,
    Kind::NODE,
    Kind::POD.everywhere(),
    Kind::CONFIG_MAP,
    Kind::BUDGET,
    Kind::EVENT,
    Kind::ADDRESS_CLAIM,
    Kind::ADDRESS,
    Kind::HOST,
    Kind::METAL3_REMEDIATION,
    Kind::FENCE_REMEDIATION.everywhere(),
];

/// Keeps an object out of the cache, and so from every stand-in.
pub const UNWATCHED_LABEL: &str = "sandbox-unwatched";

pub fn watched_collection(kind: Kind) -> String {
    format!("{}?labelSelector=!{UNWATCHED_LABEL}", kind.collection())
}

/// Cheap to copy: a snapshot shares every object with the cache.
#[derive(Clone, Default)]
pub struct Cache(pub [Arc<Table>; WATCHED.len()]);

#[derive(Clone, Default)]
pub struct Table {
    /// By name, then namespace.
    pub objects: BTreeMap<(String, String), Arc<Value>>,
    pub revision: u64,
}

impl Cache {
    pub fn table(&self, kind: Kind) -> Option<&Table> {
        Some(&self.0[WATCHED.iter().position(|watched| watched.plural == kind.plural)?])
    }

    /// The table that holds the object, if its kind and namespace are watched.
    pub fn table_for(&self, kind: Kind, object: &Value) -> Option<&Table> {
        let watched = WATCHED.iter().find(|watched| watched.plural == kind.plural)?;
        let covered = watched.namespace.is_none_or(|namespace| object["metadata"]["namespace"] == namespace);
        self.table(kind).filter(|_| covered)
    }
}

impl Table {
    pub fn objects(&self) -> impl Iterator<Item = &Value> {
        self.objects.values().map(Arc::as_ref)
    }

    /// Whether the table is at least as new as a list from the API server.
    pub fn has_caught_up_with(&self, list: &Value) -> bool {
        let listed = list["items"].items();
        let is_listed = |object: &Value| listed.iter().any(|item| item.uid() == object.uid());
        listed.iter().all(|item| revision(item) <= self.revision)
            && self.objects().all(|object| revision(object) > revision(list) || is_listed(object))
    }

    pub fn record(&mut self, mut object: Value, exists: bool) {
        self.revision = self.revision.max(revision(&object));
        let key = (object.name().to_owned(), object["metadata"]["namespace"].text().to_owned());
        if let Some(metadata) = object["metadata"].as_object_mut() {
            metadata.remove("managedFields");
        }
        if exists {
            self.objects.insert(key, Arc::new(object));
        } else {
            self.objects.remove(&key);
        }
    }
}
