//! Lists and watches one query for as long as the future is polled.
//!
//! kube's own watcher cannot say that a kind is gone, or that it has recovered after an error, and the
//! gate needs to know both.

use std::time::Duration;

use futures::StreamExt;
use kube::api::WatchEvent;
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout};

use super::listing::Listing;
use crate::{
    back_off::{BackOff, with_jitter},
    client::{ApiError, Client, Query, Resource},
};

const RETRY: BackOff = BackOff { first: Duration::from_millis(100), longest: Duration::from_secs(5) };
/// Most clusters never get the optional kinds, and the live reading before each step asks for them too.
const RETRY_OF_ABSENT_KIND: BackOff = BackOff { longest: Duration::from_secs(60), ..RETRY };
/// A server sends a bookmark each minute in which its cache has moved on. One kind's watch can be stuck alone.
const LONGEST_QUIET: Duration = Duration::from_secs(600);

pub enum Update {
    Listed(Listing),
    Changed { object: Value, is_deleted: bool },
}

pub async fn follow(client: Client, query: Query, mut publish: impl FnMut(Update)) {
    let mut retry = RETRY.first;
    let mut last_failure = None;
    loop {
        let started = Instant::now();
        let listing = Listing::read(&client, &query).await;
        let instead = match listing.resource_version().map(str::to_owned) {
            Some(version) => watch(&client, &query, listing, &version, &mut publish).await,
            None => Some(listing),
        };
        let failure = if let Some(Listing::Failed(cause)) = &instead { Some(cause.clone()) } else { None };
        if let Some(cause) = failure.as_ref().filter(|_| failure != last_failure) {
            tracing::warn!("{cause}");
        }
        last_failure = failure;
        let is_absent = instead == Some(Listing::NotServed) && query.resource != Resource::CONTROL_PLANES;
        let back_off = if is_absent { RETRY_OF_ABSENT_KIND } else { RETRY };
        instead.into_iter().for_each(|listing| publish(Update::Listed(listing)));
        retry = if started.elapsed() > RETRY.longest { RETRY.first } else { back_off.after(retry) };
        sleep(with_jitter(retry)).await;
    }
}

/// Returns when it is time to list again, with what to publish meanwhile if the watch is refused. A watch is never
/// resumed, since etcd may have been restored after it ended.
async fn watch(
    client: &Client,
    query: &Query,
    listing: Listing,
    version: &str,
    publish: &mut impl FnMut(Update),
) -> Option<Listing> {
    let mut events = match client.watch(query, version).await {
        Ok(events) => events,
        Err(error @ ApiError { code: Some(401 | 403), .. }) => {
            return Some(Listing::Failed(error.to_string()));
        }
        Err(_) => return Some(listing),
    };
    // Published only once the watch stands, because a list that nothing follows would go stale unnoticed.
    publish(Update::Listed(listing));
    let changes = async {
        while let Ok(Some(Ok(event))) = timeout(LONGEST_QUIET, events.next()).await {
            let (object, is_deleted) = match event {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => (object.0, false),
                WatchEvent::Deleted(object) => (object.0, true),
                WatchEvent::Bookmark(_) => continue,
                WatchEvent::Error(_) => return,
            };
            client.note_version(query.resource, &object);
            publish(Update::Changed { object, is_deleted });
        }
    };
    tokio::select! {
        () = changes => None,
        () = client.keep_contact(query.resource) => None,
    }
}
