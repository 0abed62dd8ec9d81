//! The rules that count voters and guards.

use super::blocker::{Blocker, Check, Who, forbid, require};
use crate::plan::{
    evidence::{Master, majority},
    facts::Facts,
};

/// Fails unless every voter but this master is healthy.
pub fn check_voters_besides<'a>(facts: &'a Facts, besides: Option<Who<'a>>) -> Check<'a> {
    facts.roster.voters.as_ref()?;
    require(facts.roster.unhealthy_voters(besides).next().is_none(), Blocker::VotersUnhealthy { besides })
}

/// Fails unless the other healthy voters are a majority of all the voters, this one included.
pub fn check_majority_without<'a>(facts: &'a Facts, master: Who<'a>) -> Check<'a> {
    check_majority_of(facts, facts.roster.voters.as_ref()?.len(), master)
}

/// How many voters the majority is counted of, once a removal has left this many. It is never one: with two voters
/// none is removed, since if either were down there would be no API to report to.
pub fn voters_after_removal(left: usize) -> usize {
    left.max(2)
}

pub fn check_majority_after_removal<'a>(facts: &'a Facts, master: Who<'a>) -> Check<'a> {
    check_majority_of(facts, voters_after_removal(facts.roster.voters_besides(master).count()), master)
}

fn check_majority_of<'a>(facts: &'a Facts, voters: usize, master: Who<'a>) -> Check<'a> {
    let roster = &facts.roster;
    let (healthy, unhealthy): (Vec<_>, Vec<_>) =
        roster.voters_besides(master).partition(|voter| roster.can_count_on(voter));
    let healthy = healthy.len();
    // The installer restarts one at a time, so a restart can explain a lack of one.
    if healthy + 1 == majority(voters) {
        check_none_restarts(unhealthy.iter().flat_map(|voter| roster.masters_of(voter)))?;
    }
    require(healthy >= majority(voters), Blocker::NoMajority { master, healthy, voters })
}

pub fn check_none_restarts<'a>(masters: impl IntoIterator<Item = Who<'a>>) -> Check<'a> {
    forbid(masters.into_iter().find(|master| master.is_restarting).map(Blocker::Restarting))
}

/// The voter list lags etcd, so a master that has a Node may have been promoted since its release.
pub fn check_majority_if_it_votes<'a>(facts: &'a Facts, master: Who<'a>) -> Check<'a> {
    if facts.roster.healthy_voters() < majority(facts.roster.voters.as_ref()?.len() + 1) {
        check_voters_besides(facts, Some(master))?;
    }
    Ok(())
}

/// Fails unless every slot has a healthy voter other than this master.
pub fn check_slots_filled_without<'a>(facts: &Facts, master: Who<'a>) -> Check<'a> {
    let roster = &facts.roster;
    let stays = |other: &Master| other.is_healthy_voter() && other.member() != roster.removing.as_deref();
    let others = || roster.masters.iter().filter(|other| stays(other) && !other.is(master));
    // While labels go on or come off, masters without one stand in for the slots that nothing has taken.
    let mut unlabelled = others().filter(|other| other.slot.is_none());
    for slot in roster.slots() {
        let is_filled = others().any(|other| other.slot == Some(slot))
            || (!roster.slot_is_taken(slot) && unlabelled.next().is_some());
        require(is_filled, Blocker::SlotNotFilled(master, slot))?;
    }
    Ok(())
}

/// It counts the guards itself: `disruptionsAllowed` reads 0 from a member's removal until its Node is gone.
pub fn check_budget_without<'a>(facts: &'a Facts, master: Who<'a>) -> Check<'a> {
    let budget = &facts.roster.budget.as_ref()?.status;
    let seen = facts.snapshot.guards.iter().flatten().filter(|guard| guard.is_ready()).count();
    let ready = seen.min(budget.current_healthy).saturating_sub(usize::from(master.guard_is_ready));
    require(
        ready >= budget.desired_healthy,
        Blocker::BudgetNotMet { master, ready, wanted: budget.desired_healthy },
    )
}

/// Fails unless every slot has one master, every master is a healthy voter, and the budget agrees.
pub fn check_whole<'a>(facts: &'a Facts) -> Check<'a> {
    let roster = &facts.roster;
    roster.masters.iter().try_for_each(check_in_service)?;
    check_none_restarts(&roster.masters)?;
    forbid(roster.slots().find(|slot| roster.in_slot(*slot).count() != 1).map(Blocker::SlotNotSingle))?;
    require(roster.budget.as_ref()?.status.disruptions_allowed > 0, Blocker::BudgetAllowsNone)
}

pub(super) fn check_in_service<'a>(master: Who<'a>) -> Check<'a> {
    require(!master.is_deleting(), Blocker::Deleting(master))?;
    require(!master.is_drained(), Blocker::Drained(master))?;
    require(master.is_sound(), Blocker::Unhealthy(master))
}
