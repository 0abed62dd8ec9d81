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
    model::{HasConditions, MASTER_NODE_LABEL, Observed, Unreadable},
};

const INTERVAL_FOR_WHOLE_NODES: Duration = Duration::from_secs(120);

/// Only a whole Node says whether it is Ready, and with its list of images it can take 20 kB.
fn page_size(ready_only: bool) -> u32 {
    if ready_only { 25 } else { 500 }
}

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
    status: Option<HasConditions>,
}

impl Readiness {
    pub fn is_ready(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.conditions.is_true("Ready"))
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
        let counts = futures::future::try_join(
            count(client, &nodes, 1, false),
            count(client, &masters, page_size(false), false),
        );
        counts.await.map(|(all, masters)| all.saturating_sub(masters))
    } else {
        let query = nodes.labelled(worker_selector(workers)?);
        count(client, &query, page_size(workers.ready_only), workers.ready_only).await
    };
    counted.map_err(|error| Unreadable(error.to_string()))
}

async fn count(client: &Client, query: &Query, mut limit: u32, ready_only: bool) -> Result<usize, ApiError> {
    let (mut counted, mut after) = (0, None);
    loop {
        let Page { metadata, items } = client.list_page(query, limit, after.as_deref(), ready_only).await?;
        counted += items.iter().flatten().filter(|node| !ready_only || node.is_ready()).count();
        let remaining = metadata.remaining_item_count.filter(|_| !ready_only);
        (limit, after) = (page_size(ready_only), metadata.r#continue.filter(|token| !token.is_empty()));
        if after.is_none() || remaining.is_some() {
            return Ok(counted.saturating_add(remaining.unwrap_or_default()));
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
