//! The planner's only source of time.

use std::cell::Cell;

use chrono::{SecondsFormat, SubsecRound, TimeDelta};
use quorate_api::Time;

/// A time since which every time-out has run out.
pub const LONG_AGO: Time = Time::UNIX_EPOCH;

/// The snapshot's time. It remembers the deadlines that it is asked about, so that no wait can be
/// forgotten when the next pass is scheduled.
pub struct Clock {
    now: Time,
    next_deadline: Cell<Option<Time>>,
}

impl Clock {
    pub fn at(now: Time) -> Self {
        Self { now, next_deadline: Cell::new(None) }
    }

    pub fn now(&self) -> Time {
        self.now
    }

    /// The time as status stores it.
    pub fn timestamp(&self) -> Time {
        self.now.trunc_subsecs(0)
    }

    /// A stored time of something that has happened. If it lies ahead, the clock has since been put back, and it counts
    /// from now.
    pub fn past(&self, stored: Time) -> Time {
        if stored > self.now { self.timestamp() } else { stored }
    }

    pub fn has_reached(&self, deadline: Time) -> bool {
        if deadline > self.now {
            self.next_deadline
                .set(Some(self.next_deadline.get().map_or(deadline, |next| next.min(deadline))));
        }
        deadline <= self.now
    }

    pub fn has_passed(&self, since: Time, span: TimeDelta) -> bool {
        self.has_reached(after(since, span))
    }

    pub fn next_deadline(&self) -> Option<Time> {
        self.next_deadline.get()
    }
}

/// Saturates, because an annotation can hold any time.
pub fn after(start: Time, span: TimeDelta) -> Time {
    start.checked_add_signed(span).unwrap_or(start)
}

pub fn show(time: Time) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}
