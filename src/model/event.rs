//! Events, which are all that shows of a failed drain, a refused Machine, or a Node's earlier outages.

use quorate_api::{Time, names};
use serde::Deserialize;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Event {
    pub involved_object: EventSubject,
    #[serde(rename = "type")]
    pub type_: String,
    pub reason: String,
    pub message: String,
    pub count: usize,
    pub first_timestamp: Option<Time>,
    pub last_timestamp: Option<Time>,
    /// Newer releases record these two instead of `lastTimestamp`.
    pub event_time: Option<Time>,
    pub series: EventSeries,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct EventSubject {
    pub kind: String,
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct EventSeries {
    pub last_observed_time: Option<Time>,
}

impl Event {
    pub fn last_seen(&self) -> Option<Time> {
        self.last_timestamp.max(self.event_time).max(self.series.last_observed_time)
    }

    pub fn tells_of_an_outage(&self) -> bool {
        self.involved_object.kind == "Node" && self.reason == "NodeNotReady"
    }

    /// A failed drain is recorded as Normal. A closed set's refusals are quorate's own doing.
    pub fn tells_of_a_failure(&self) -> bool {
        (self.type_ == "Warning" || self.reason == "DrainRequeued")
            && !self.message.contains(names::CLOSED_VALUE)
    }
}
