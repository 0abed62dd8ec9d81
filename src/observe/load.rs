//! Reads the masters' use of CPU and memory from `metrics.k8s.io`.

use std::{collections::BTreeMap, time::Duration};

use chrono::Utc;
use quorate_api::Autoscaling;

use super::{
    listing::name_of,
    poll::{Poll, USUAL_INTERVAL, interval_for},
    source::master_nodes,
};
use crate::{
    client::{Client, Query, Resource},
    model::{NodeMetrics, SAMPLE_LASTS, Sample, Unreadable},
};

/// The metrics' server is a pod, which can hang while the API server is well. A command must not hang with it.
const PATIENCE: Duration = Duration::from_secs(5);

pub async fn read_load(client: &Client) -> NodeMetrics {
    read_over(client, BTreeMap::new()).await
}

/// A Node that the answer leaves out keeps its last sample, until that is too old.
async fn read_over(client: &Client, mut samples: BTreeMap<String, Sample>) -> NodeMetrics {
    let resource = Resource::NODE_METRICS;
    let query = Query::all(resource).labelled(master_nodes().labels);
    samples.retain(|_, sample| (Utc::now() - sample.time).abs() < SAMPLE_LASTS);
    let error = match tokio::time::timeout(PATIENCE, client.list(&query)).await {
        Ok(Ok(list)) => {
            let items = list["items"].as_array().into_iter().flatten();
            samples.extend(items.filter_map(|item| Some((name_of(item).to_owned(), Sample::of(item)?))));
            None
        }
        Ok(Err(error)) if error.is_not_found() => Some(format!("The cluster does not serve {resource}.")),
        Ok(Err(error)) => Some(error.to_string()),
        Err(_) => Some(format!("Cannot list {resource}: no answer came in {PATIENCE:?}.")),
    };
    NodeMetrics::Read { samples, error: error.map(Unreadable) }
}

/// Reads at intervals, while the plan wants the load.
#[derive(Default)]
pub struct LoadReader(Poll<(), NodeMetrics>);

impl LoadReader {
    pub fn follow(&mut self, client: &Client, is_wanted: bool, autoscaling: Option<&Autoscaling>) {
        let interval = autoscaling.map_or(USUAL_INTERVAL, |spec| interval_for(spec, USUAL_INTERVAL));
        let client = client.clone();
        self.0.follow(is_wanted.then_some(((), interval)), move |(), last| {
            let client = client.clone();
            let samples = match last {
                Some(NodeMetrics::Read { samples, .. }) => samples,
                _ => BTreeMap::new(),
            };
            async move { read_over(&client, samples).await }
        });
    }

    pub fn reading(&self) -> NodeMetrics {
        self.0.answer().unwrap_or(NodeMetrics::Pending)
    }

    pub async fn changed(&mut self) {
        self.0.changed().await;
    }
}
