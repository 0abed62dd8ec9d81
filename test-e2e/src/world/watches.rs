//! One watch per kind, which keeps the cache up to date.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use http_body_util::BodyExt;
use serde_json::Value;

use super::World;
use crate::host::api::Call;
use crate::lock::lock;
use crate::objects::object::{Object, revision};
use crate::state::cache::{Table, WATCHED, watched_collection};

const WATCH_SECONDS: u64 = 60;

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
