//! Reads the Events of what is overdue. They only explain a wait, so one that cannot be read is left out.

use std::time::Duration;

use futures::future::join_all;
use quorate_api::ControlPlaneStatus;
use serde_json::Value;
use tokio::sync::watch;

use super::{Listing, decode::without_nulls};
use crate::{
    client::{Client, Query, Resource},
    model::{Event, Scope, is_object_name},
    plan,
    task::Task,
};

const INTERVAL: Duration = Duration::from_secs(30);

pub fn all_events(scope: &Scope) -> Query {
    Query::all(Resource::EVENTS).within(&scope.namespace)
}

pub fn decode_event(object: &Value) -> Option<Event> {
    serde_json::from_value(without_nulls(object))
        .ok()
        .filter(|it: &Event| it.tells_of_a_failure() || it.tells_of_an_outage())
}

pub async fn read_events(client: &Client, scope: &Scope, status: &ControlPlaneStatus) -> Vec<Event> {
    read(client, &queries(scope, status)).await
}

fn queries(scope: &Scope, status: &ControlPlaneStatus) -> Vec<Query> {
    let subjects = plan::wanted_events(status).filter(|(_, name)| is_object_name(name));
    subjects.map(|(kind, name)| all_events(scope).about(kind, name)).collect()
}

async fn read(client: &Client, queries: &[Query]) -> Vec<Event> {
    let listings = join_all(queries.iter().map(|query| Listing::read(client, query))).await;
    listings.iter().flat_map(Listing::objects).filter_map(decode_event).collect()
}

/// Reads at intervals, and only while something is overdue: the API server finds an object's Events by going
/// through those of every worker.
#[derive(Default)]
pub struct EventReader(Option<Reading>);

struct Reading {
    queries: Vec<Query>,
    events: watch::Receiver<Vec<Event>>,
    _task: Task,
}

impl EventReader {
    pub fn follow(&mut self, client: &Client, scope: &Scope, status: &ControlPlaneStatus) {
        let queries = queries(scope, status);
        if self.0.as_ref().is_some_and(|reading| reading.queries == queries) {
            return;
        }
        let known = self.events();
        self.0 = (!queries.is_empty()).then(|| {
            let (client, own_queries, (publisher, events)) =
                (client.clone(), queries.clone(), watch::channel(known));
            let task = Task::spawn(async move {
                loop {
                    let events = read(&client, &own_queries).await;
                    // An Event expires, and what it said still holds.
                    if !events.is_empty() && *publisher.borrow() != events {
                        publisher.send_replace(events);
                    }
                    tokio::time::sleep(INTERVAL).await;
                }
            });
            Reading { queries, events, _task: task }
        });
    }

    pub fn events(&self) -> Vec<Event> {
        self.0.as_ref().map(|reading| reading.events.borrow().clone()).unwrap_or_default()
    }

    pub async fn changed(&mut self) {
        if let Some(reading) = &mut self.0
            && reading.events.changed().await.is_ok()
        {
            return;
        }
        std::future::pending().await
    }
}
