//! Has the API server try every write before any is made, which also tells what each would change.

use anyhow::{Context, Result};
use serde_json::Value;

use super::{inventory::Inventory, kinds, manifests::Manifest};
use crate::{client::Client, gitops};

pub struct Trial<'a> {
    pub manifest: &'a Manifest,
    /// None if the object is already as the manifest has it.
    pub verb: Option<&'static str>,
    pub warning: Option<String>,
}

pub async fn of<'a>(manifest: &'a Manifest, inventory: &Inventory, client: &Client) -> Result<Trial<'a>> {
    let (Manifest { query, object, .. }, client) = (manifest, client.for_dry_runs());
    let title = kinds::title(query);
    let (reply, conflict) = match client.apply(query, object, false).await {
        Err(conflict) if conflict.is_conflict() => (client.apply(query, object, true).await, Some(conflict)),
        reply => (reply, None),
    };
    let result =
        reply.with_context(|| format!("nothing was changed, because the cluster would not take {title}"))?;
    let Some(stored) = inventory.stored_at(query) else {
        return Ok(Trial { manifest, verb: Some("create"), warning: None });
    };
    if content(stored).eq(content(&result)) {
        return Ok(Trial { manifest, verb: None, warning: None });
    }
    let warning = match gitops::tracker(stored, "") {
        Some(tool) => {
            Some(format!("{tool} tracks {title}, and may undo this. Commit what --dry-run -o yaml prints."))
        }
        None => conflict.map(|it| format!("This overwrites what someone else set in {title}. {}", it.cause)),
    };
    Ok(Trial { manifest, verb: Some("update"), warning })
}

/// What a manifest decides. An item of a list has no kind.
fn content(object: &Value) -> impl Iterator<Item = &Value> {
    let is_content = |name: &str| !["apiVersion", "kind", "metadata", "status"].contains(&name);
    let fields = object.as_object().into_iter().flatten().filter(move |(name, _)| is_content(name));
    let metadata = &object["metadata"];
    fields.map(|(_, value)| value).chain([&metadata["labels"], &metadata["annotations"]])
}
