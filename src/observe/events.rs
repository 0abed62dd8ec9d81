//! Reads the Events of what is overdue. They only explain a wait, so one that cannot be read is left out.

use std::time::Duration;

use futures::future::join_all;
use quorate_api::ControlPlaneStatus;
use serde_json::Value;

use super::{
    Listing,
    decode::without_nulls,
    poll::{Question, USUAL_INTERVAL},
};
use crate::{
    client::{Client, Query, Resource},
    model::{Event, Scope, is_object_name},
    plan,
};

pub fn all_events(scope: &Scope) -> Query {
    Query::all(Resource::EVENTS).within(&scope.namespace)
}

pub fn decode_event(object: &Value) -> Option<Event> {
    serde_json::from_value(without_nulls(object))
        .ok()
        .filter(|it: &Event| it.tells_of_a_failure() || it.tells_of_an_outage())
}

/// The Events of each subject that is overdue. Others are not read: the API server finds an object's Events by going
/// through those of every worker.
#[derive(Clone, PartialEq)]
pub struct OverdueEvents(Vec<Query>);

impl OverdueEvents {
    pub fn wanted(scope: &Scope, status: &ControlPlaneStatus) -> Option<Self> {
        let subjects = plan::wanted_events(status).filter(|(_, name)| is_object_name(name));
        let queries: Vec<_> = subjects.map(|(kind, name)| all_events(scope).about(kind, name)).collect();
        (!queries.is_empty()).then_some(Self(queries))
    }
}

impl Question for OverdueEvents {
    type Answer = Vec<Event>;

    const KEEPS_PREVIOUS_ANSWER: bool = true;

    fn interval(&self) -> Duration {
        USUAL_INTERVAL
    }

    async fn ask(&self, client: &Client, last: Option<Vec<Event>>) -> Vec<Event> {
        let listings = join_all(self.0.iter().map(|query| Listing::read(client, query))).await;
        let events: Vec<_> = listings.iter().flat_map(Listing::objects).filter_map(decode_event).collect();
        // An Event expires, and what it said still holds.
        if events.is_empty() { last.unwrap_or_default() } else { events }
    }
}
