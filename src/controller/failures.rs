//! Spaces out the retries of writes that fail. A restart forgets them, which costs one early retry.

use std::{collections::BTreeMap, time::Duration};

use tokio::time::Instant;

use crate::{
    back_off::{BackOff, with_jitter},
    client::ApiError,
};

pub const STATUS_KEY: &str = "status";

const RETRY: BackOff = BackOff { first: Duration::from_millis(25), longest: Duration::from_secs(15) };
const RETRY_WHEN_REFUSED: BackOff = BackOff { first: Duration::from_secs(1), ..RETRY };
/// A step that has not been tried for this long is no longer wanted.
const FORGET_AFTER: Duration = Duration::from_secs(120);

#[derive(Default)]
pub struct Failures(BTreeMap<String, Failure>);

struct Failure {
    delay: Duration,
    retry_at: Instant,
    /// None while it looks like a race or a blip, which the next try settles.
    message: Option<String>,
}

impl Failures {
    /// Says whether to report it: true once it has lasted, and again if its message changes.
    pub fn record(&mut self, key: &str, error: &ApiError, was_overtaken: bool) -> bool {
        let was_refused = !was_overtaken && matches!(error.code, Some(400..429));
        let retry = if was_refused { RETRY_WHEN_REFUSED } else { RETRY };
        tracing::debug!(step = key, "{error}");
        self.back_off(key, (!was_overtaken).then(|| error.to_string()), retry, error.retry_after)
    }

    /// etcd refuses a change for some seconds after a member has reconnected, so no failure of its is a blip.
    pub fn record_of_etcd(&mut self, key: &str, error: &str) -> bool {
        self.back_off(key, Some(error.into()), RETRY_WHEN_REFUSED, None)
    }

    fn back_off(
        &mut self,
        key: &str,
        error: Option<String>,
        retry: BackOff,
        retry_after: Option<Duration>,
    ) -> bool {
        self.0.retain(|_, failure| failure.retry_at.elapsed() < FORGET_AFTER);
        let earlier = self.0.remove(key);
        let delay = retry.after(earlier.as_ref().map(|it| it.delay).unwrap_or_default());
        let message = error.filter(|_| delay >= RETRY_WHEN_REFUSED.first);
        let is_news = message.is_some() && message != earlier.and_then(|earlier| earlier.message);
        let pause = with_jitter(delay).max(retry_after.unwrap_or_default());
        self.0.insert(key.into(), Failure { delay, retry_at: Instant::now() + pause, message });
        is_news
    }

    pub fn clear(&mut self, key: &str) {
        self.0.remove(key);
    }

    pub fn is_pending(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    /// Whether it is more than a race or a blip.
    pub fn is_lasting(&self, key: &str) -> bool {
        self.0.get(key).is_some_and(|failure| failure.message.is_some())
    }

    pub fn is_due(&self, key: &str) -> bool {
        self.0.get(key).is_none_or(|failure| failure.retry_at <= Instant::now())
    }

    /// How long until the next retry, among those that `since` had not reached.
    pub fn next_retry(&self, since: Instant) -> Option<Duration> {
        let ahead = self.0.values().map(|failure| failure.retry_at).filter(|retry_at| *retry_at > since);
        ahead.min().map(|retry_at| retry_at.saturating_duration_since(Instant::now()))
    }

    pub fn messages(&self) -> BTreeMap<String, String> {
        let recent = self.0.iter().filter(|(_, failure)| failure.retry_at.elapsed() < FORGET_AFTER);
        recent.filter_map(|(key, failure)| Some((key.clone(), failure.message.clone()?))).collect()
    }
}
