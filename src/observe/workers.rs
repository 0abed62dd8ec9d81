//! Counts the workers, a page at a time, and keeps none of them.

use std::time::Duration;

use kube::core::{Expression, Selector};
use quorate_api::{Autoscaling, Workers};
use serde::Deserialize;

use super::{
    poll::{Question, USUAL_INTERVAL, interval_for},
    source::master_nodes,
};
use crate::{
    client::{ApiError, Client, Query, Resource},
    model::{MASTER_NODE_LABEL, Observed, Unreadable},
};

const PAGE_OF_METADATA: u32 = 500;
/// Only a whole Node says whether it is Ready, and with its list of images it can take 20 kB.
const PAGE_OF_NODES: u32 = 25;
const INTERVAL_FOR_WHOLE_NODES: Duration = Duration::from_secs(120);

#[derive(Deserialize)]
struct Page {
    metadata: PageMeta,
    items: Option<Vec<Readiness>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageMeta {
    remaining_item_count: Option<usize>,
    r#continue: Option<String>,
}

/// All that is kept of a Node, and only until its page is counted.
#[derive(Deserialize)]
pub struct Readiness {
    status: Option<Status>,
}

#[derive(Deserialize)]
struct Status {
    conditions: Option<Vec<Condition>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: String,
    status: String,
}

impl Readiness {
    pub fn is_ready(&self) -> bool {
        let mut conditions = self.status.iter().flat_map(|status| &status.conditions).flatten();
        conditions.any(|it| it.r#type == "Ready" && it.status == "True")
    }
}

/// The labels of the Nodes that count. A master never does.
pub fn worker_selector(workers: &Workers) -> Observed<Selector> {
    let mut selector = Selector::try_from(workers.selector.clone().unwrap_or_default()).map_err(|error| {
        Unreadable(format!("spec.autoscaling.workers.selector cannot be read: {error}. Correct it."))
    })?;
    selector.extend([Expression::DoesNotExist(MASTER_NODE_LABEL.into())]);
    Ok(selector)
}

pub async fn count_workers(client: &Client, workers: &Workers) -> Observed<usize> {
    let nodes = Query::all(Resource::NODES);
    let counted = if *workers == Workers::default() {
        // The API server says how long an unfiltered list is on its first page, so this costs the same for any number.
        let masters = master_nodes();
        let counts =
            futures::future::try_join(count(client, &nodes, 1), count(client, &masters, PAGE_OF_METADATA));
        counts.await.map(|(all, masters)| all.saturating_sub(masters))
    } else if workers.ready_only {
        count_ready(client, &nodes.labelled(worker_selector(workers)?)).await
    } else {
        count(client, &nodes.labelled(worker_selector(workers)?), PAGE_OF_METADATA).await
    };
    counted.map_err(|error| Unreadable(error.to_string()))
}

async fn count(client: &Client, query: &Query, first_page: u32) -> Result<usize, ApiError> {
    let (mut counted, mut limit, mut after) = (0, first_page, None);
    loop {
        let Page { metadata, items } = client.list_metadata(query, limit, after.as_deref()).await?;
        counted += items.map_or(0, |items| items.len());
        (limit, after) = (PAGE_OF_METADATA, metadata.r#continue.filter(|token| !token.is_empty()));
        if after.is_none() || metadata.remaining_item_count.is_some() {
            return Ok(counted.saturating_add(metadata.remaining_item_count.unwrap_or_default()));
        }
    }
}

async fn count_ready(client: &Client, query: &Query) -> Result<usize, ApiError> {
    let (mut counted, mut after) = (0, None);
    loop {
        let Page { metadata, items } = client.list_page(query, PAGE_OF_NODES, after.as_deref()).await?;
        counted += items.iter().flatten().filter(|node| node.is_ready()).count();
        after = metadata.r#continue.filter(|token| !token.is_empty());
        if after.is_none() {
            return Ok(counted);
        }
    }
}

/// How many Nodes count as workers, at this interval.
#[derive(Clone, PartialEq)]
pub struct WorkerCount(Workers, Duration);

impl WorkerCount {
    pub fn of(spec: &Autoscaling) -> Self {
        let longest = if spec.workers.ready_only { INTERVAL_FOR_WHOLE_NODES } else { USUAL_INTERVAL };
        Self(spec.workers.clone(), interval_for(spec, longest))
    }
}

impl Question for WorkerCount {
    type Answer = Observed<usize>;

    fn interval(&self) -> Duration {
        self.1
    }

    async fn ask(&self, client: &Client, _: Option<Self::Answer>) -> Self::Answer {
        count_workers(client, &self.0).await
    }
}
