//! Reads the masters' use of CPU and memory from `metrics.k8s.io`.

use std::{collections::BTreeMap, time::Duration};

use chrono::Utc;
use quorate_api::{Autoscaling, Time};

use super::{
    listing::name_of,
    poll::{Question, USUAL_INTERVAL, interval_for},
    source::master_nodes,
};
use crate::{
    client::{Client, Query, Resource},
    model::{NodeMetrics, SAMPLE_LASTS, Sample, Unreadable},
};

/// The metrics' server is a pod, which can hang while the API server is well. A command must not hang with it.
const PATIENCE: Duration = Duration::from_secs(5);

pub async fn read_load(client: &Client) -> NodeMetrics {
    let resource = Resource::NODE_METRICS;
    let query = Query::all(resource).labelled(master_nodes().labels);
    let error = match tokio::time::timeout(PATIENCE, client.list(&query)).await {
        Ok(Ok(items)) => {
            let samples = items.iter().filter_map(|item| Some((name_of(item).to_owned(), Sample::of(item)?)));
            return NodeMetrics::Read { samples: samples.collect(), error: None };
        }
        Ok(Err(error)) if error.is_not_found() => format!("The cluster does not serve {resource}."),
        Ok(Err(error)) => error.to_string(),
        Err(_) => format!("Cannot list {resource}: no answer came in {PATIENCE:?}."),
    };
    NodeMetrics::Read { samples: BTreeMap::new(), error: Some(Unreadable(error)) }
}

/// A Node that the new reading leaves out keeps its last sample, until that is too old. Masters that are overloaded
/// answer badly, and one failed request must not keep them small.
fn keep_recent_samples(last: Option<NodeMetrics>, mut reading: NodeMetrics, now: Time) -> NodeMetrics {
    if let (Some(NodeMetrics::Read { samples: earlier, .. }), NodeMetrics::Read { samples, .. }) =
        (last, &mut reading)
    {
        for (node, sample) in
            earlier.into_iter().filter(|(_, sample)| (now - sample.time).abs() < SAMPLE_LASTS)
        {
            samples.entry(node).or_insert(sample);
        }
    }
    reading
}

/// The masters' load, at this interval.
#[derive(Clone, PartialEq)]
pub struct Load(Duration);

impl Load {
    pub fn of(autoscaling: Option<&Autoscaling>) -> Self {
        Self(autoscaling.map_or(USUAL_INTERVAL, |spec| interval_for(spec, USUAL_INTERVAL)))
    }
}

impl Question for Load {
    type Answer = NodeMetrics;

    fn interval(&self) -> Duration {
        self.0
    }

    async fn ask(&self, client: &Client, last: Option<NodeMetrics>) -> NodeMetrics {
        keep_recent_samples(last, read_load(client).await, Utc::now())
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;

    #[test]
    fn a_node_that_a_reading_leaves_out_keeps_its_last_sample_while_that_is_fresh() {
        let now = Utc::now();
        let reading = |ages: &[(&str, i64)]| {
            let sample = |age| Sample {
                time: now - TimeDelta::seconds(age),
                window: TimeDelta::zero(),
                cpus: 1.0,
                gib: 1.0,
            };
            let samples = ages.iter().map(|(node, age)| (node.to_string(), sample(*age))).collect();
            NodeMetrics::Read { samples, error: None }
        };
        let last = reading(&[("a", 30), ("b", 179), ("c", 180)]);
        assert_eq!(
            keep_recent_samples(Some(last), reading(&[("a", 0)]), now),
            reading(&[("a", 0), ("b", 179)])
        );
    }
}
