//! One write that a command makes, as a person could with kubectl.

use anyhow::{Result, bail};
use chrono::{SecondsFormat, Utc};
use serde_json::{Value, json};

use crate::{
    cli::{
        cluster::{ClusterState, Live},
        view::user_data,
    },
    client::{Dependents, Query, Resource},
    execute::guarded,
    json,
    model::Meta,
};

/// A controller's write of status can come between our read and our write.
const TRIES: usize = 5;

pub enum Edit {
    Create { query: Query, object: Value },
    Patch { query: Query, seen: Meta, patch: Value },
    Delete { query: Query, seen: Meta, dependents: Dependents },
}

impl Edit {
    /// The edit that gives the stored ControlPlane the wished spec, unless it has it.
    pub fn of_spec(live: &Live, current: &ClusterState, proposed: &ClusterState) -> Option<Self> {
        // A field that is unset must not take the rest of its parent with it.
        let full = |state: &ClusterState| {
            let mut spec = json!({"template": {}, "rollout": {}});
            json_patch::merge(&mut spec, &json!(state.control_plane.spec));
            json!({"spec": spec})
        };
        let patch = json::merge_patch(&full(current), &full(proposed))?;
        Some(Self::Patch { query: live.control_plane(), seen: current.control_plane.metadata.clone(), patch })
    }

    /// Sets or removes an annotation, both in `meta` and by the edit.
    pub fn annotate(
        live: &Live,
        resource: Resource,
        meta: &mut Meta,
        key: &str,
        value: Option<&str>,
    ) -> Self {
        match value {
            Some(value) => meta.annotations.insert(key.into(), value.into()),
            None => meta.annotations.remove(key),
        };
        let patch = json!({"metadata": {"annotations": {key: value}}});
        Self::Patch { query: live.query(resource, &meta.name), seen: meta.clone(), patch }
    }

    pub fn annotate_with_time(live: &Live, resource: Resource, meta: &mut Meta, key: &str) -> Self {
        let now = Utc::now().to_rfc3339_opts(SecondsFormat::Millis, true);
        Self::annotate(live, resource, meta, key, Some(&now))
    }

    pub fn target(&self) -> (&'static str, &Query) {
        match self {
            Self::Create { query, .. } => ("create", query),
            Self::Patch { query, .. } => ("patch", query),
            Self::Delete { query, .. } => ("delete", query),
        }
    }

    pub fn describe(&self) -> Value {
        let (verb, query) = self.target();
        let body = match self {
            Self::Create { object: body, .. } | Self::Patch { patch: body, .. } => Some(body),
            Self::Delete { .. } => None,
        };
        json!({"verb": verb, "kind": query.resource.kind, "name": query.name, "body": body.cloned().map(user_data::hidden_in)})
    }

    /// Fails if the object's spec is no longer the one that the plan was made from.
    pub async fn send(&self, live: &Live) -> Result<()> {
        let (query, seen) = match self {
            Self::Create { query, object } => {
                return Ok(live.client.create(query, object).await.map(drop)?);
            }
            Self::Patch { query, seen, .. } | Self::Delete { query, seen, .. } => (query, seen),
        };
        for _ in 0..TRIES {
            let stored = live.client.find(query).await?.unwrap_or_default();
            let metadata = &stored["metadata"];
            if metadata["uid"] != seen.uid || metadata["generation"] != seen.generation {
                break;
            }
            let version = metadata["resourceVersion"].as_str().unwrap_or_default();
            let reply = match self {
                Self::Patch { patch, .. } => {
                    live.client.patch(query, &guarded(patch.clone(), &seen.uid, version)).await
                }
                Self::Delete { dependents, .. } => {
                    live.client.delete(query, &seen.uid, version, *dependents).await
                }
                Self::Create { .. } => break,
            };
            if !reply.as_ref().is_err_and(|error| error.is_conflict()) {
                return Ok(reply.map(drop)?);
            }
        }
        bail!(
            "{} {} has changed since the plan was made. Run the command again",
            query.resource.kind,
            seen.name
        )
    }
}
