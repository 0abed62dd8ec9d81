//! Counts the workers without reading them.

use std::time::Duration;

use quorate_api::Autoscaling;
use serde_json::Value;
use tokio::sync::watch;

use super::source::master_nodes;
use crate::{
    client::{ApiError, Client, Query, Resource},
    model::{Observed, Unreadable},
    task::Task,
};

const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_INTERVAL: Duration = Duration::from_secs(30);
/// For a server that does not say how many objects are left.
const FALLBACK_PAGE: u32 = 500;

/// Every Node that is not a master. The API server says how long an unfiltered list is on its first page,
/// so this costs the same for any number of them.
pub async fn count_workers(client: &Client) -> Observed<usize> {
    let masters = master_nodes();
    let counts = futures::future::try_join(
        count(client, &Query::all(Resource::NODES), 1),
        count(client, &masters, FALLBACK_PAGE),
    )
    .await;
    counts.map(|(all, masters)| all.saturating_sub(masters)).map_err(|error| Unreadable(error.to_string()))
}

async fn count(client: &Client, query: &Query, first_page: u32) -> Result<usize, ApiError> {
    let mut page = client.list_metadata(query, first_page, None).await?;
    let mut counted = 0;
    loop {
        counted += page["items"].as_array().map_or(0, Vec::len);
        let remaining =
            page["metadata"]["remainingItemCount"].as_u64().and_then(|count| usize::try_from(count).ok());
        match (remaining, &page["metadata"]["continue"]) {
            (None, Value::String(token)) if !token.is_empty() => {
                page = client.list_metadata(query, FALLBACK_PAGE, Some(token)).await?
            }
            _ => return Ok(counted.saturating_add(remaining.unwrap_or_default())),
        }
    }
}

/// Counts at intervals, while autoscaling is on.
#[derive(Default)]
pub struct WorkerCounter(Option<Counting>);

struct Counting {
    interval: Duration,
    count: watch::Receiver<Option<Observed<usize>>>,
    _task: Task,
}

impl WorkerCounter {
    pub fn follow(&mut self, client: &Client, autoscaling: Option<&Autoscaling>) {
        // Several counts within the shorter delay, so that a dip in between is noticed.
        let interval = autoscaling.map(|spec| {
            let delay =
                spec.scale_down_after.map_or(spec.scale_up_after(), |down| down.min(spec.scale_up_after()));
            (delay.as_delta().to_std().unwrap_or_default() / 4).clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL)
        });
        if self.0.as_ref().map(|counting| counting.interval) == interval {
            return;
        }
        self.0 = interval.map(|interval| {
            let (client, (publisher, count)) = (client.clone(), watch::channel(None));
            let task = Task::spawn(async move {
                loop {
                    let count = Some(count_workers(&client).await);
                    publisher.send_if_modified(|known| std::mem::replace(known, count.clone()) != count);
                    tokio::time::sleep(interval).await;
                }
            });
            Counting { interval, count, _task: task }
        });
    }

    pub fn count(&self) -> Option<Observed<usize>> {
        self.0.as_ref()?.count.borrow().clone()
    }

    pub async fn changed(&mut self) {
        if let Some(counting) = &mut self.0
            && counting.count.changed().await.is_ok()
        {
            return;
        }
        std::future::pending().await
    }
}
