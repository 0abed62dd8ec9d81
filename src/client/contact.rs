//! Since when the API has answered without a break.
//!
//! The API is down for ten minutes, and master A's Node is then not Ready. Its kubelet may only have been unable to
//! report, so repair counts A's time down from when the API came back.

use std::{sync::Mutex, time::Duration};

use chrono::TimeDelta;
use quorate_api::Time;

use super::{ApiError, Resource, lock};

/// Shorter failures are no outage: when one master dies, requests fail only until they reach another API server.
const LONGEST_FAILURE: TimeDelta = TimeDelta::seconds(10);
/// A watch that stands counts as an answer this often.
pub const PULSE: Duration = Duration::from_secs(20);
/// It is measured by the wall clock, so that it also counts time in which this process was frozen.
const LONGEST_SILENCE: TimeDelta = TimeDelta::seconds(60);

/// Other kinds can fail alone, behind a webhook or an aggregated server.
const KINDS_THAT_SHOW_OUTAGES: [Resource; 3] = [Resource::NODES, Resource::MACHINES, Resource::LEASES];

#[derive(Default)]
pub struct Contact(Mutex<State>);

#[derive(Default)]
struct State {
    since: Time,
    last_answer: Time,
    /// The first and the last failure since etcd was last seen to work.
    failures: Option<(Time, Time)>,
}

impl State {
    fn is_broken(&self, now: Time) -> bool {
        now - self.last_answer > LONGEST_SILENCE
            || self.failures.is_some_and(|(first, last)| last - first > LONGEST_FAILURE)
    }
}

impl Contact {
    pub fn note(&self, verb: &str, resource: Resource, error: Option<&ApiError>, now: Time) {
        let mut state = lock(&self.0);
        if state.is_broken(now) {
            state.since = now;
        }
        match error {
            None => {
                state.last_answer = now;
                // Neither needs etcd: an API server opens a watch from its cache, and metrics are in memory.
                state.failures.take_if(|_| verb != "watch" && resource != Resource::NODE_METRICS);
            }
            Some(error) if error.is_transient() && KINDS_THAT_SHOW_OUTAGES.contains(&resource) => {
                state.failures.get_or_insert((now, now)).1 = now;
            }
            Some(_) => {}
        }
    }

    pub fn since(&self, now: Time) -> Time {
        let state = lock(&self.0);
        if state.is_broken(now) { now } else { state.since }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each request has its second, its verb and whether it was answered. Gives the second that the contact dates from.
    fn since(requests: &[(i64, &str, bool)], resource: Resource) -> i64 {
        let (contact, at) =
            (Contact::default(), |second| Time::UNIX_EPOCH + TimeDelta::seconds(1000 + second));
        let error = ApiError::new("list", resource, None, "no answer");
        for &(second, verb, is_answered) in [(0, "list", true)].iter().chain(requests) {
            contact.note(verb, resource, (!is_answered).then_some(&error), at(second));
        }
        (contact.since(at(requests[requests.len() - 1].0)) - at(0)).num_seconds()
    }

    #[test]
    fn a_break_of_a_few_seconds_is_no_outage() {
        assert_eq!(
            since(&[(20, "list", false), (28, "list", false), (38, "list", true)], Resource::NODES),
            0
        );
    }

    #[test]
    fn failures_that_last_are_one_until_something_needs_etcd_again() {
        let failing = [(20, "patch", false), (25, "watch", true), (31, "patch", false), (45, "watch", true)];
        let requests = [&failing[..], &[(50, "patch", true), (70, "watch", true)]].concat();
        assert_eq!(since(&requests, Resource::LEASES), 50);
        assert_eq!(since(&requests, Resource::NODE_METRICS), 0);
    }

    #[test]
    fn so_is_a_minute_in_which_the_process_was_frozen() {
        assert_eq!(
            since(&[(20, "watch", true), (81, "watch", true), (99, "watch", true)], Resource::NODES),
            81
        );
    }
}
