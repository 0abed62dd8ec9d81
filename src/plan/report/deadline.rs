//! Since when a wait has lasted, and when it is overdue.

use quorate_api::{Party, Time, WaitingFor};

use super::words::{Limit, Subject, Wait};
use crate::plan::{facts::Facts, terms::clock};

pub struct Timing {
    pub since: Time,
    pub deadline: Option<Time>,
}

/// `ahead` is the deadline of what a wait that takes its turn is queued behind, if it is.
pub fn timing(facts: &Facts, wait: &Wait, ahead: Option<Time>) -> Timing {
    // Another machine's clock can be ahead, and a time in the future proves nothing.
    let is_past = |time: &Time| *time <= facts.clock.now();
    let since = (wait.since.filter(is_past))
        .or_else(|| remembered_start(facts, wait, ahead.is_some()).filter(is_past))
        .unwrap_or(facts.clock.timestamp());
    let stuck_at = || clock::after(since, facts.spec().repair.stuck_after().as_delta());
    let deadline = match &wait.limit {
        Limit::Chosen => None,
        Limit::AtOnce => Some(since),
        Limit::At(time) => Some(*time),
        Limit::StuckAfter => Some(stuck_at()),
        Limit::Span(span) => Some(clock::after(since, *span)),
        Limit::AfterItsTurn => Some(stuck_at()).max(ahead),
        Limit::AsStored(stored) => stored.deadline,
    };
    Timing { since, deadline }
}

fn remembered_start(facts: &Facts, wait: &Wait, is_queued: bool) -> Option<Time> {
    let stored = &facts.ledger.last_report.waits;
    if stored.is_empty() {
        return start_by_the_objects(facts, wait);
    }
    let reason = wait.reason.to_string();
    let is_it = |it: &&WaitingFor| {
        (it.reason.as_str(), it.subject.as_str(), it.party) == (&reason, wait.subject.as_str(), wait.party)
    };
    // Once its turn has come, the party has had no time yet.
    stored.iter().find(is_it).filter(|it| it.behind.is_empty() || is_queued)?.since
}

/// A deleting master always has a wait. So if status has none, either the deletion is new, or this is a dump or an
/// earlier release's status, and in each case the objects tell how long nothing has moved.
fn start_by_the_objects(facts: &Facts, wait: &Wait) -> Option<Time> {
    let mut deleting = facts.roster.masters.iter().filter(|master| master.is_deleting());
    let is_about_one = wait.party != Party::Quorate && deleting.any(|it| Subject::from(it) == wait.subject);
    is_about_one.then(|| facts.roster.last_movement()).flatten()
}
