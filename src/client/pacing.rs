//! Slows requests down while the API server is in trouble: each kind of request on its own, and all reads together.

use std::{collections::BTreeMap, num::NonZeroU32, sync::Mutex, time::Duration};

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use tokio::time::Instant;

use super::{ApiError, Resource, lock};
use crate::back_off::BackOff;

const BACK_OFF: BackOff = BackOff { first: Duration::from_millis(50), longest: Duration::from_secs(5) };
/// Caps `Retry-After`, so that one answer cannot stop the controller for hours.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(120);
/// One whole reading of the cluster a second.
const READS_PER_SECOND_IN_TROUBLE: NonZeroU32 = NonZeroU32::new(20).unwrap();
const TROUBLE_LASTS: Duration = Duration::from_secs(5);

pub struct Pacing {
    state: Mutex<State>,
    reads: DefaultDirectRateLimiter,
}

#[derive(Default)]
struct State {
    holds: BTreeMap<(&'static str, Resource), Hold>,
    troubled_until: Option<Instant>,
}

/// Keeps one kind of request from being sent.
struct Hold {
    step: Duration,
    until: Instant,
    error: ApiError,
}

impl Default for Pacing {
    fn default() -> Self {
        Self {
            state: Mutex::default(),
            reads: RateLimiter::direct(Quota::per_second(READS_PER_SECOND_IN_TROUBLE)),
        }
    }
}

impl Pacing {
    /// Fails with the last error while this kind of request is backing off. A write that waited here could land after
    /// its plan is void.
    pub async fn admit(&self, verb: &'static str, resource: Resource) -> Result<(), ApiError> {
        let is_troubled = lock(&self.state).troubled_until.is_some_and(|until| Instant::now() < until);
        if is_troubled && matches!(verb, "list" | "watch" | "get") && resource != Resource::LEASES {
            self.reads.until_ready().await;
        }
        match lock(&self.state).holds.get(&(verb, resource)).filter(|it| Instant::now() < it.until) {
            Some(it) => Err(ApiError { retry_after: Some(it.until - Instant::now()), ..it.error.clone() }),
            None => Ok(()),
        }
    }

    /// After a transient error, holds this verb on this kind back, and puts that delay in the error's `retry_after`.
    pub fn note<T>(
        &self,
        verb: &'static str,
        resource: Resource,
        result: Result<T, ApiError>,
    ) -> Result<T, ApiError> {
        let bounded = |asked: Duration| asked.min(LONGEST_RETRY_AFTER);
        let result =
            result.map_err(|error| ApiError { retry_after: error.retry_after.map(bounded), ..error });
        let mut state = lock(&self.state);
        let earlier = state.holds.remove(&(verb, resource));
        let error = match result {
            // Leader election has a pace of its own, and must not lose the Lease to a back-off.
            Err(error)
                if error.is_transient() && (resource != Resource::LEASES || error.retry_after.is_some()) =>
            {
                error
            }
            result => return result,
        };
        let step = BACK_OFF.after(earlier.map(|it| it.step).unwrap_or_default());
        let asked = error.retry_after.unwrap_or_default();
        let (now, delay) = (Instant::now(), asked.max(step / 2) + step.mul_f64(fastrand::f64() / 2.0));
        // The metrics have a server of their own, whose trouble must not slow the reads that the gate goes by.
        if error.code.is_some() && resource != Resource::NODE_METRICS {
            if state.troubled_until.is_none_or(|until| until <= now) {
                tracing::warn!("backing off, because the API server is in trouble. {error}");
            }
            state.troubled_until = Some(now + TROUBLE_LASTS);
        }
        state.holds.insert((verb, resource), Hold { step, until: now + delay, error: error.clone() });
        Err(ApiError { retry_after: Some(delay), ..error })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fail(pacing: &Pacing, code: u16, retry_after: Option<u64>) -> Option<Duration> {
        let error = ApiError::new("patch", Resource::MACHINES, Some(code), "no");
        let error = ApiError { retry_after: retry_after.map(Duration::from_secs), ..error };
        pacing.note::<()>("patch", Resource::MACHINES, Err(error)).unwrap_err().retry_after
    }

    #[tokio::test]
    async fn one_kind_of_request_backs_off_for_as_long_as_it_is_told_and_no_other() {
        let pacing = Pacing::default();
        assert!(fail(&pacing, 429, Some(100)) >= Some(Duration::from_secs(100)));
        assert_eq!(pacing.admit("patch", Resource::MACHINES).await.unwrap_err().code, Some(429));
        assert!(pacing.admit("patch", Resource::HEALTH_CHECKS).await.is_ok());
        assert!(pacing.admit("delete", Resource::MACHINES).await.is_ok());
        assert!(fail(&pacing, 429, Some(u64::MAX)) < Some(LONGEST_RETRY_AFTER + BACK_OFF.longest));
        assert_eq!(fail(&pacing, 403, Some(u64::MAX)), Some(LONGEST_RETRY_AFTER));
    }

    #[test]
    fn the_back_off_grows_with_jitter_and_ends_with_any_real_answer() {
        let pacing = Pacing::default();
        let delays: Vec<_> = (0..20).filter_map(|_| fail(&pacing, 500, None)).collect();
        assert!(delays[0] <= BACK_OFF.first && delays[18] != delays[19], "{delays:?}");
        assert!((BACK_OFF.longest / 2..=BACK_OFF.longest).contains(&delays[19]), "{delays:?}");
        assert_eq!(fail(&pacing, 409, None), None);
        assert!(fail(&pacing, 500, None) <= Some(BACK_OFF.first));
    }
}
