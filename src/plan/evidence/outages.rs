//! Since when a master has been without a Ready Node, and how much of that quorate has watched.

use chrono::{SubsecRound, TimeDelta};
use quorate_api::{Outage, PlannedBy, Repair, Time, Watch};

use super::master::Master;
use crate::{
    model::{Node, Snapshot},
    plan::{ledger::Sighting, terms::Clock},
};

/// So that a controller that keeps crashing, or an API that keeps failing, still repairs in the end.
const MOST_BREAKS: i32 = 3;
/// Breaks are in a row unless they are this much further apart than any master has to return.
const BREAKS_FORGOTTEN_AFTER: TimeDelta = TimeDelta::hours(1);

pub const OUTAGES_FORGOTTEN_AFTER: TimeDelta = TimeDelta::days(1);
const OUTAGES_KEPT: usize = 10;

/// Status keeps its start. A missing Node has none, and a Node that goes from NotReady to Unknown takes a new one.
pub fn outage_of(master: &Master, stored: Option<&Sighting>, snapshot: &Snapshot) -> Option<Outage> {
    if master.node_is_ready() || !master.has_had_a_node() {
        return None;
    }
    let now = snapshot.now.trunc_subsecs(0);
    let earlier = stored.and_then(|it| it.outage).filter(|it| it.since <= now);
    // A deleted Node takes its cordon and its label along.
    let was_planned = master.node.is_none() && earlier.is_some_and(|it| it.planned.is_some());
    let planned = match master.maintenance {
        Some(_) => Some(PlannedBy::Maintenance),
        None => (master.is_cordoned() || was_planned).then_some(PlannedBy::Cordon),
    };
    // A kubelet dates its own report, and its clock can be hours out just after a boot.
    let has_just_reported = snapshot.is_live
        && stored.is_some_and(|it| it.outage.is_none())
        && master.node.is_some_and(Node::calls_itself_unready);
    let since = match earlier {
        // People end a maintenance while the master is still booting.
        Some(earlier) if planned < earlier.planned => now,
        Some(earlier) => earlier.since,
        None => master.node_changed_at.filter(|_| !has_just_reported).unwrap_or(now),
    };
    Some(Outage { since, planned })
}

/// The starts of the unplanned outages of a master that votes, with the present one.
pub fn recent_outages(master: &Master, stored: Option<&Sighting>, clock: &Clock) -> Vec<Time> {
    let Some(stored) = stored else { return Vec::new() };
    let new = master.outage.filter(|it| it.planned.is_none() && stored.outage.is_none() && stored.voter);
    let all = stored.recent_outages.iter().copied().chain(new.map(|it| it.since));
    let recent: Vec<_> =
        all.filter(|it| *it <= clock.now() && !clock.has_passed(*it, OUTAGES_FORGOTTEN_AFTER)).collect();
    recent[recent.len().saturating_sub(OUTAGES_KEPT)..].to_vec()
}

/// The watch that status is to keep while a master ails.
pub fn watch(snapshot: &Snapshot, repair: &Repair, stored: Option<Watch>) -> Option<Watch> {
    let stored = stored.filter(|it| it.since <= snapshot.now);
    let Some(since) = snapshot.watched_since.map(|it| it.trunc_subsecs(0)) else { return stored };
    let Some(stored) = stored else { return Some(Watch { since, breaks: 0 }) };

    let patience = [Some(repair.upgrade_timeout()), repair.unhealthy_after, repair.member_unhealthy_after];
    let longest = patience.into_iter().flatten().map(|it| it.as_delta()).max().unwrap_or_default();
    let breaks = if since - stored.since - BREAKS_FORGOTTEN_AFTER > longest { 0 } else { stored.breaks };
    Some(if since > stored.since && breaks < MOST_BREAKS {
        Watch { since, breaks: breaks + 1 }
    } else {
        stored
    })
}
