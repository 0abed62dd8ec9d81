//! When each master becomes too old, by `rollout.after` and `rollout.maxAge`.

use std::collections::BTreeMap;

use chrono::{SubsecRound, TimeDelta};
use quorate_api::{Rollout, Time};

use crate::plan::{
    evidence::{Master, Roster},
    terms::{Clock, clock},
};

pub struct Ages {
    now: Time,
    after: Option<Time>,
    /// By `maxAge`, for the Machine that holds each slot.
    expiries: BTreeMap<String, Time>,
}

impl Ages {
    pub fn of(rollout: &Rollout, roster: &Roster, clock: &Clock) -> Self {
        let expiries = rollout.max_age.map(|age| expiries(age.as_delta(), roster)).unwrap_or_default();
        for time in expiries.values().chain(&rollout.after) {
            // So that the controller wakes for it.
            clock.has_reached(*time);
        }
        Self { now: clock.now(), after: rollout.after, expiries }
    }

    pub fn is_too_old(&self, master: &Master) -> bool {
        self.limit_of(master).is_some_and(|limit| limit <= self.now)
    }

    /// When it becomes too old, unless it is so already.
    pub fn coming_limit_of(&self, master: &Master) -> Option<Time> {
        self.limit_of(master).filter(|limit| *limit > self.now)
    }

    /// `rollout.after`, if the master was made before it.
    pub fn cutoff_for(&self, master: &Master) -> Option<Time> {
        // Creation times are whole seconds, so a finer cutoff would outdate a Machine made just after it.
        self.after.filter(|after| master.created_at() < after.trunc_subsecs(0))
    }

    fn limit_of(&self, master: &Master) -> Option<Time> {
        self.cutoff_for(master).into_iter().chain(self.expiries.get(master.name()).copied()).min()
    }
}

/// Three masters are installed together, and `maxAge` is 90 days. They go on days 30, 60 and 90, and from then on each
/// lasts the whole 90. So each expires by its own `maxAge`, and at least its share of that before the next younger one.
///
/// A successor counts only once the old master is deleted. Until then it would bring that one's expiry forward, and a
/// resize that is cancelled would go on.
fn expiries(max_age: TimeDelta, roster: &Roster) -> BTreeMap<String, Time> {
    let oldest_in = |slot| roster.undeleted_in(slot).min_by_key(|master| master.created_at());
    let mut holders: Vec<_> = roster.slots().filter_map(oldest_in).collect();
    holders.sort_by_key(|master| master.created_at());
    let share = max_age / i32::try_from(roster.slots().len()).unwrap_or(1).max(1);
    let (mut expiries, mut latest) = (BTreeMap::new(), Time::MAX_UTC);
    for master in holders.into_iter().rev() {
        let expiry = clock::after(master.created_at(), max_age).min(latest).trunc_subsecs(0);
        expiries.insert(master.name().to_owned(), expiry);
        latest = clock::after(expiry, -share);
    }
    expiries
}
