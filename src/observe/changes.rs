//! Wakes a reader that keeps no cache.

use std::sync::Arc;

use tokio::sync::Notify;

use super::watch::follow;
use crate::{
    client::{Client, Query},
    task::Task,
};

pub struct Changes {
    changed: Arc<Notify>,
    _watches: Vec<Task>,
}

impl Changes {
    pub fn of(client: &Client, queries: impl Iterator<Item = Query>) -> Self {
        let changed = Arc::new(Notify::new());
        let watch = |query| {
            let changed = changed.clone();
            Task::spawn(follow(client.clone(), query, move |_| changed.notify_one()))
        };
        Self { _watches: queries.map(watch).collect(), changed }
    }

    /// Ends at once if anything has changed since it last did.
    pub async fn next(&self) {
        self.changed.notified().await;
    }
}
