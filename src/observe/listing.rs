use std::{collections::BTreeMap, sync::Arc, time::Duration};

use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::trim::{LAST_WRITER, kept};
use crate::client::{ApiError, Client, Query, REQUEST_TIMEOUT, Resource, version_of};

const PAUSE_BETWEEN_TRIES: Duration = Duration::from_millis(250);
/// A kind that keeps failing must not make every reading too old to act on.
const PATIENCE: Duration = Duration::from_secs(2);

/// The answer to one query. Objects stay JSON here, so that a malformed one cannot stop a watch.
#[derive(Clone, Debug, PartialEq)]
pub enum Listing {
    Objects {
        /// Shared, since each pass copies every listing.
        by_name: Arc<BTreeMap<String, Value>>,
        resource_version: String,
    },
    /// The cluster has no such kind, which is an answer and not a failure.
    NotServed,
    Failed(String),
}

impl Listing {
    pub fn of(resource: Resource, objects: impl IntoIterator<Item = Value>, resource_version: &str) -> Self {
        let by_name = objects.into_iter().filter_map(|object| entry(resource, object)).collect();
        Self::Objects { by_name: Arc::new(by_name), resource_version: resource_version.into() }
    }

    pub async fn read(client: &Client, query: &Query) -> Self {
        match list_with_patience(client, query).await {
            Ok(listing) => listing,
            Err(error) if error.is_not_found() => Self::NotServed,
            Err(error) => Self::Failed(error.to_string()),
        }
    }

    pub fn objects(&self) -> impl Iterator<Item = &Value> {
        let objects = match self {
            Self::Objects { by_name, .. } => Some(by_name.values()),
            _ => None,
        };
        objects.into_iter().flatten()
    }

    pub fn objects_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let objects = match self {
            Self::Objects { by_name, .. } => Some(Arc::make_mut(by_name).values_mut()),
            _ => None,
        };
        objects.into_iter().flatten()
    }

    /// The field manager, other than quorate, that last wrote to the object outside its status.
    pub fn last_writer_of(&self, name: &str) -> Option<&str> {
        self.objects().find(|object| name_of(object) == name)?["metadata"][LAST_WRITER].as_str()
    }

    pub fn resource_version(&self) -> Option<&str> {
        match self {
            Self::Objects { resource_version, .. } => Some(resource_version),
            _ => None,
        }
    }

    /// Whether this listing already reflects everything up to that version.
    pub fn covers(&self, version: &str) -> bool {
        let own = self.resource_version().and_then(|own| own.parse::<u64>().ok());
        own.zip(version.parse::<u64>().ok()).is_some_and(|(own, version)| own >= version)
    }

    /// Takes in one change, unless a live read has already overtaken it. Says whether an object changed.
    pub fn apply(&mut self, resource: Resource, object: Value, is_deleted: bool) -> bool {
        let version = version_of(&object).to_owned();
        if self.covers(&version) {
            return false;
        }
        let Self::Objects { by_name, resource_version } = self else { return false };
        *resource_version = version;
        let name = name_of(&object).to_owned();
        let after = kept(resource, object).filter(|_| !is_deleted);
        let has_changed = by_name.get(&name) != after.as_ref();
        if has_changed {
            let by_name = Arc::make_mut(by_name);
            by_name.remove(&name);
            by_name.extend(after.map(|object| (name, object)));
        }
        has_changed
    }
}

fn entry(resource: Resource, object: Value) -> Option<(String, Value)> {
    Some((name_of(&object).to_owned(), kept(resource, object)?))
}

pub fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

/// Retries a failed list for a few seconds. An API server that has just restarted answers 429 until its cache
/// is filled, and every replacement restarts them all. No answer at all is retried once, as the connection may be dead.
pub async fn list_with_patience(client: &Client, query: &Query) -> Result<Listing, ApiError> {
    let (started, mut silences) = (Instant::now(), 0);
    loop {
        let error = match client.list_keeping(query, |object| entry(query.resource, object)).await {
            Ok((resource_version, entries)) => {
                return Ok(Listing::Objects {
                    by_name: Arc::new(entries.into_iter().collect()),
                    resource_version,
                });
            }
            Err(error) if error.is_transient() || error.is_conflict() => error,
            Err(error) => return Err(error),
        };
        let pause = error.retry_after.unwrap_or(PAUSE_BETWEEN_TRIES);
        silences += u32::from(error.code.is_none());
        let is_worth_waiting = match error.code {
            None => silences == 1 && pause < PATIENCE,
            Some(429) => started.elapsed() + pause < REQUEST_TIMEOUT,
            Some(_) => started.elapsed() + pause < PATIENCE,
        };
        if !is_worth_waiting {
            return Err(error);
        }
        sleep(pause).await;
    }
}
