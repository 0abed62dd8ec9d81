//! The limit on all waits together. Each has a deadline of its own, but a fault that repeats can renew those for ever,
//! as a revision every minute does `settleTime`.

use chrono::TimeDelta;
use quorate_api::{Time, WaitingFor};

use super::words::Wait;
use crate::plan::{
    decide::progress::Progress,
    facts::Facts,
    terms::{Reason, clock},
};

/// Far more than any one step of a replacement takes, beyond the spec's own times.
const MARGIN: TimeDelta = TimeDelta::hours(3);

/// Since when there have been waits, with no step forward and none overdue.
pub fn unbroken_since<'a>(
    facts: &Facts,
    progress: &Progress,
    waits: impl Iterator<Item = &'a WaitingFor> + Clone,
) -> Option<Time> {
    let mut timed = waits.filter(|wait| wait.deadline.is_some());
    // An upgrade that holds a rollout has a longer limit, which nothing renews.
    let is_told_anyway = |wait: &WaitingFor| {
        (wait.overdue && wait.behind.is_empty()) || wait.reason == Reason::Upgrading.to_string()
    };
    if timed.clone().any(is_told_anyway) {
        return None;
    }
    timed.next()?;
    let steps = progress.open.iter().map(|open| (open.record.slot, open.record.step));
    let has_moved = !steps.eq(facts.ledger.records().map(|record| (record.slot, record.step)));
    let stored = facts.ledger.seen.waiting_since.filter(|_| !has_moved);
    let since = stored.map_or(facts.clock.timestamp(), |it| facts.watched(facts.clock.past(it)));
    // In an upgrade, each master that returns is a step forward.
    let returns = facts
        .roster
        .masters
        .iter()
        .filter(|it| it.is_voter() && it.node_is_ready())
        .filter_map(|it| it.node_changed_at);
    Some(returns.map(|it| facts.clock.past(it)).fold(since, Time::max))
}

/// Set once the limit has passed.
pub fn breach(facts: &Facts, since: Time) -> Option<Wait> {
    let (repair, spec) = (&facts.spec().repair, facts.spec());
    let always = [
        facts.unhealthy_after(),
        facts.startup_timeout(),
        facts.first_tries.timeout,
        repair.upgrade_timeout(),
        repair.stuck_after(),
        spec.load_balancers.drain_timeout(),
    ];
    let longest =
        always.into_iter().chain(repair.member_unhealthy_after).chain(spec.rollout.settle_time).max()?;
    let deadline = clock::after(clock::after(since, MARGIN), longest.as_delta());
    let message = format!(
        "quorate has waited since {} with no step forward, because its waits keep starting over.",
        clock::show(since)
    );
    let advice = "Find out what renews the other waits, such as revision after revision.";
    facts
        .clock
        .has_reached(deadline)
        .then(|| Reason::NoProgress.says(message).needs_a_person(advice).since(since).until(deadline))
}
