//! Delays that double after each failure.

use std::time::Duration;

#[derive(Clone, Copy)]
pub struct BackOff {
    pub first: Duration,
    pub longest: Duration,
}

impl BackOff {
    /// The delay that follows `last`, which is zero before the first failure.
    pub fn after(self, last: Duration) -> Duration {
        last.saturating_mul(2).max(self.first).min(self.longest)
    }
}

/// Takes up to a quarter off, so that requests which failed together are not all sent again together.
pub fn with_jitter(delay: Duration) -> Duration {
    delay.mul_f64(0.75 + fastrand::f64() / 4.0)
}
