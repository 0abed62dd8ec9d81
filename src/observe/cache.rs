use std::{collections::BTreeMap, sync::Arc};

use serde_json::Value;
use tokio::sync::mpsc;

use super::{Listing, Listings, Source, Update, follow};
use crate::{
    client::{Client, Query, Resource},
    model::Scope,
    task::Task,
};

/// One watch per kind, running only while it is needed.
pub struct Cache {
    client: Client,
    scope: Scope,
    listings: Listings,
    watches: BTreeMap<Source, Watch>,
    sender: mpsc::UnboundedSender<Message>,
    receiver: mpsc::UnboundedReceiver<Message>,
}

/// The query's identity tells a running watch's updates from those of one that was stopped.
type Message = (Source, Arc<Query>, Update);

struct Watch {
    query: Arc<Query>,
    _task: Task,
}

impl Cache {
    pub fn new(client: Client, scope: Scope) -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        let mut cache =
            Self { client, scope, listings: Listings::new(), watches: BTreeMap::new(), sender, receiver };
        cache.adjust_watches();
        cache
    }

    /// Everything that is needed, or nothing while a watch has yet to report.
    pub fn listings(&self) -> Option<&Listings> {
        (self.listings.len() == self.watches.len()).then_some(&self.listings)
    }

    /// Waits until an object changes. It can be cancelled without loss.
    pub async fn changed(&mut self) {
        while let Some(message) = self.receiver.recv().await {
            if self.take_in(message) | self.catch_up() {
                return;
            }
        }
    }

    /// Takes in every update that has arrived, and says whether any changed something.
    pub fn catch_up(&mut self) -> bool {
        let mut has_changed = false;
        while let Ok(message) = self.receiver.try_recv() {
            has_changed |= self.take_in(message);
        }
        self.adjust_watches();
        has_changed
    }

    /// Moves the cache up to a live read, so that status never steps back to what a slow watch shows.
    pub fn advance_to(&mut self, live: &Listings) {
        for (source, fresh) in live.iter().filter(|(source, _)| !source.is_only_watched()) {
            let is_same_query = self.watches.get(source).map(|watch| &*watch.query)
                == source.query(&self.scope, live).as_ref();
            match (self.listings.get_mut(source).filter(|_| is_same_query), fresh.resource_version()) {
                (Some(cached @ Listing::Objects { .. }), Some(version)) if !cached.covers(version) => {
                    *cached = fresh.clone()
                }
                (Some(Listing::Objects { .. }), Some(_)) | (Some(Listing::Failed(_)) | None, _) => {}
                (Some(cached), _) if cached == fresh => {}
                // The two disagree on whether the kind can be read, so the watch starts over.
                (Some(_), _) => self.stop(*source),
            }
        }
        self.adjust_watches();
    }

    /// Takes in the reply to our own write of status.
    pub fn note_control_plane(&mut self, object: Value) {
        if let Some(listing) = self.listings.get_mut(&Source::ControlPlane) {
            listing.apply(Resource::CONTROL_PLANES, object, false);
        }
    }

    fn take_in(&mut self, (source, query, update): Message) -> bool {
        if !self.watches.get(&source).is_some_and(|watch| Arc::ptr_eq(&watch.query, &query)) {
            return false;
        }
        match update {
            Update::Listed(listing) => self.listings.insert(source, listing.clone()) != Some(listing),
            Update::Changed { object, is_deleted } => self
                .listings
                .get_mut(&source)
                .is_some_and(|listing| listing.apply(query.resource, object, is_deleted)),
        }
    }

    fn adjust_watches(&mut self) {
        let is_opted_in = match self.listings.get(&Source::ControlPlane) {
            // An outage is no reason to forget the cluster.
            Some(Listing::Failed(_)) | None => self.watches.contains_key(&Source::Machines),
            Some(listing) => listing.objects().next().is_some(),
        };
        for &source in Source::ALL {
            let wanted = (is_opted_in || source == Source::ControlPlane)
                .then(|| source.query(&self.scope, &self.listings))
                .flatten();
            if self.watches.get(&source).map(|watch| &*watch.query) != wanted.as_ref() {
                self.stop(source);
                wanted.into_iter().for_each(|query| self.start(source, query));
            }
        }
    }

    fn start(&mut self, source: Source, query: Query) {
        tracing::debug!(resource = %query.resource, "starting a watch");
        let (sender, id) = (self.sender.clone(), Arc::new(query.clone()));
        let own_id = id.clone();
        let task = Task::spawn(follow(self.client.clone(), query, move |update| {
            drop(sender.send((source, own_id.clone(), update)))
        }));
        self.watches.insert(source, Watch { query: id, _task: task });
    }

    fn stop(&mut self, source: Source) {
        self.watches.remove(&source);
        self.listings.remove(&source);
    }
}
