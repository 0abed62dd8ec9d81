//! Wakes a reader that keeps no cache.

use std::{sync::Arc, time::Duration};

use tokio::{sync::Notify, time::timeout};

use super::watch::follow;
use crate::{
    client::{Client, Query},
    task::Task,
};

/// A watch can be stuck, and time alone changes the verdict on a Lease or a window.
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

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

    /// Ends at once if anything has changed since it last did, and otherwise after a while.
    pub async fn next(&self) {
        drop(timeout(LONGEST_PAUSE, self.changed.notified()).await);
    }
}
