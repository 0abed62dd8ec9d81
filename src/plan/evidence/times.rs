//! The times in a master's objects come from other machines' clocks. One in the future would keep every time-out
//! that counts from it from ending, so quorate goes by when it first saw it.

use chrono::{SubsecRound, TimeDelta};
use quorate_api::{FutureTime, Time};

use crate::plan::{ledger::Sighting, terms::clock};

/// Clocks that are kept in step differ by less.
const TOLERANCE: TimeDelta = TimeDelta::seconds(30);

pub struct Times<'a> {
    now: Time,
    stored: Option<&'a Sighting<'a>>,
    /// What status has to remember.
    pub future: Vec<FutureTime>,
}

impl<'a> Times<'a> {
    pub fn new(now: Time, stored: Option<&'a Sighting<'a>>) -> Self {
        Self { now, stored, future: Vec::new() }
    }

    pub fn of_event(&mut self, written: Time) -> Time {
        self.correct(written, self.now.trunc_subsecs(0))
    }

    /// Something that is Ready has only just become so if quorate saw the master unready.
    pub fn of_readiness(&mut self, written: Time, is_ready: bool) -> Time {
        match is_ready && self.stored.is_none_or(|stored| stored.ready) {
            true => self.correct(written, clock::LONG_AGO),
            false => self.of_event(written),
        }
    }

    fn correct(&mut self, written: Time, otherwise: Time) -> Time {
        let mut known = self.future.iter().chain(self.stored.into_iter().flat_map(|it| it.future_times));
        let assumed = match known.find(|it| it.written == written) {
            Some(known) => known.assumed,
            None if written > clock::after(self.now, TOLERANCE) => otherwise,
            None => return written,
        };
        if self.future.iter().all(|it| it.written != written) {
            self.future.push(FutureTime { written, assumed });
        }
        assumed
    }
}
