//! Repair is for one dead master. Trouble that several share has another cause, and deleting them cures nothing.

use quorate_api::ReplacementStep;

use super::{
    blocker::{Blocker, Check, require},
    holds,
};
use crate::{
    model::Node,
    plan::{
        evidence::{Master, ownership::was_made_by_set},
        facts::Facts,
        terms::clock,
    },
};

/// Like the health check, this counts masters that do not vote too, unless a replacement explains them.
pub fn check_one_down_at_most<'a>(facts: &'a Facts) -> Check<'a> {
    let is_replacing = is_replacing(facts);
    let counts = |master: &&Master| master.is_voter() || !(is_replacing || master.is_deleting());
    let is_down = |master: &&Master| !master.node_is_ready() || master.down_since().is_some();
    let down: Vec<_> = facts.roster.masters.iter().filter(counts).filter(is_down).collect();
    require(down.len() <= 1, Blocker::SeveralDown(down))
}

/// The Machines show a replacement a moment before status has its record.
fn is_replacing(facts: &Facts) -> bool {
    let is_coming_or_going = |master: &Master| {
        !master.is_attached() || (!master.has_had_a_node() && was_made_by_set(facts.snapshot, master))
    };
    facts.ledger.records().any(|record| record.step != ReplacementStep::Settling)
        || facts.roster.masters.iter().filter(|master| master.slot.is_some()).any(is_coming_or_going)
}

/// A provider that calls several live masters Failed could not make a new one either.
pub fn check_failures_are_true<'a>(facts: &'a Facts) -> Check<'a> {
    let staying = || facts.roster.masters.iter().filter(|master| !master.is_deleting());
    let all: Vec<_> = staying().filter(|master| master.is_wrongly_failed).collect();
    let Some(&first) = all.first() else { return Ok(()) };
    let down = staying().filter(|it| it.is_voter() && it.down_since().is_some()).count();
    require(all.len() + down == 1, Blocker::WronglyFailed { first, all })
}

/// A and B lose power together, and B is back first. A gets `unhealthyAfter` from B's return.
///
/// A Node that turned Ready while another was down was down with it, so the Nodes' own times remember the outage.
pub fn check_none_was_shared<'a>(facts: &'a Facts) -> Check<'a> {
    let Some(down_since) = holds::latest_outage(facts) else { return Ok(()) };
    let is_back = |node: &Node| node.is_ready() && node.metadata.creation_timestamp <= down_since;
    let back = facts.roster.masters.iter().filter(|master| master.node.is_some_and(is_back));
    let Some(ended) = back.filter_map(|master| master.node_changed_at).filter(|it| *it > down_since).max()
    else {
        return Ok(());
    };
    let until = clock::after(ended, facts.unhealthy_after().as_delta());
    require(facts.clock.has_reached(until), Blocker::SharedOutage { ended, until })
}
