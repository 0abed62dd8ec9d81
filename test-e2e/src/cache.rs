//! One watch per kind, shared by the stand-ins, the observer and the tests.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use http_body_util::BodyExt;
use serde_json::Value;

use crate::api::Call;
use crate::object::revision;
use crate::world::World;
use crate::{Kind, Object, lock};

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

const WATCH_SECONDS: u64 = 60;

pub fn watched_collection(kind: Kind) -> String {
    format!("{}?labelSelector=!{UNWATCHED_LABEL}", kind.collection())
}

/// Cheap to copy: a snapshot shares every object with the cache.
#[derive(Clone, Default)]
pub struct Cache([Arc<Table>; WATCHED.len()]);

#[derive(Clone, Default)]
pub struct Table {
    /// By name, then namespace.
    objects: BTreeMap<(String, String), Arc<Value>>,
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

    fn record(&mut self, mut object: Value, exists: bool) {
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

pub fn start(world: &Arc<World>) {
    for index in (0..WATCHED.len()).filter(|&index| world.config.asks_for(WATCHED[index])) {
        let task_world = world.clone();
        world.host.spawn(async move {
            loop {
                let pause = match list_and_watch(&task_world, index).await {
                    Ok(()) => 500,
                    Err(_) => 100,
                };
                tokio::time::sleep(Duration::from_millis(pause)).await;
            }
        });
    }
}

/// Returns without an error when the kind is not installed.
async fn list_and_watch(world: &World, index: usize) -> Result<()> {
    let kind = WATCHED[index];
    let reply = world.api.send(Call::Get, &watched_collection(kind)).await?;
    if reply.status == 404 {
        let old = std::mem::take(&mut lock(&world.cache).0[index]);
        if !old.objects.is_empty() {
            world.changed();
        }
        return Ok(());
    }
    let list = reply.into_result()?;
    let mut table = Table { revision: revision(&list), ..Table::default() };
    for mut item in list["items"].items().iter().cloned() {
        item["apiVersion"] = kind.api_version.into();
        item["kind"] = kind.name.into();
        table.record(item, true);
    }
    lock(&world.cache).0[index] = Arc::new(table);
    world.changed();
    loop {
        tokio::time::timeout(Duration::from_secs(WATCH_SECONDS + 5), watch(world, index)).await??;
    }
}

async fn watch(world: &World, index: usize) -> Result<()> {
    let since = lock(&world.cache).0[index].revision;
    let query = format!("watch=true&resourceVersion={since}&timeoutSeconds={WATCH_SECONDS}");
    let response = world.api.watch(&format!("{}&{query}", watched_collection(WATCHED[index]))).await?;
    ensure!(response.status().is_success(), "the watch was refused");
    let mut body = response.into_body();
    let mut pending = Vec::new();
    while let Some(frame) = body.frame().await {
        pending.extend_from_slice(&frame?.into_data().unwrap_or_default());
        while let Some(end) = pending.iter().position(|&byte| byte == b'\n') {
            let mut event: Value = serde_json::from_slice(&pending[..end])?;
            pending.drain(..=end);
            ensure!(event["type"] != "ERROR", "the watch has expired");
            let exists = event["type"] != "DELETED";
            Arc::make_mut(&mut lock(&world.cache).0[index]).record(event["object"].take(), exists);
            world.changed();
        }
    }
    Ok(())
}
