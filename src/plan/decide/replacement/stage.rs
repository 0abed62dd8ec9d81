//! The stages of a replacement, and which one it is in. docs/architecture.md draws them.

use quorate_api::{Cause, Replacement, ReplacementStep};

use super::{attempt, slot::Slot};
use crate::plan::{
    decide::{
        disruption,
        repair::{self, Rung},
        standing_down,
    },
    evidence::{FEWEST_SLOTS, Master},
    facts::Facts,
    intent::adoption,
    terms::{Reason, Wait},
};

pub enum Stage<'a> {
    /// The record is stored, and the old master is still in its set.
    Starting { old: &'a Master<'a> },
    /// The record of a new slot is stored, and its set is yet to be made.
    Opening,
    /// The new slot is no longer asked for, and has no voter.
    CalledOff,
    /// The slot goes, with its set and its Machines.
    Closing,
    /// The set is closed until the etcd operator has removed a dead voter. `early` is a Machine that it made before.
    AwaitingRemoval { early: Option<&'a Master<'a>>, wait: Wait },
    /// The set has yet to make a Machine.
    AwaitingMachine { slot: Slot<'a> },
    /// The new Machine boots and joins etcd.
    Joining { new: &'a Master<'a> },
    /// The new Machine was made from a template that has changed since.
    Superseded { slot: Slot<'a>, new: &'a Master<'a> },
    /// The new Machine failed, and makes way for another after a back-off.
    Failed { slot: Slot<'a>, new: &'a Master<'a>, error: String },
    /// The new master votes, and the old one stays until the control plane is calm.
    OnTrial { old: &'a Master<'a>, new: &'a Master<'a> },
    /// The new master votes, and another of the slot's Machines is on its way out.
    Removing { new: &'a Master<'a>, leaving: &'a Master<'a> },
    /// The change cannot succeed.
    RollingBack { slot: Slot<'a>, reason: Reason, error: String },
    /// The old master is to go back into its set.
    Reattaching { slot: Slot<'a>, old: &'a Master<'a>, new: Option<&'a Master<'a>> },
    /// The old master is back in its set, which deletes the newer one.
    Undoing { old: &'a Master<'a> },
    /// The slot has one master again, and the revisions that the other one's going set off have yet to end.
    Settling,
    /// The slot has no set, or the voters are unknown, so that neither way can be shown to be safe.
    Suspended(Wait),
    /// Someone deleted the old master before it was detached, which makes it a replacement with another cause.
    Withdrawn,
    /// The slot has neither a set nor a Machine.
    Abandoned,
}

/// First brings the record's count of attempts, and its result, up to what the Machines show.
pub fn classify<'a>(facts: &'a Facts<'a>, record: &mut Replacement) -> Stage<'a> {
    let roster = &facts.roster;
    let old = roster.in_slot(record.slot).find(|master| master.name() == record.machine);
    if old.is_some_and(|old| old.is_deleting() && old.is_marked_lost()) && !record.ends_its_slot() {
        record.cause = Cause::Lost;
    }
    let is_added = record.cause == Cause::Added;
    match (record.step, old) {
        (ReplacementStep::Settling, _) => return Stage::Settling,
        _ if record.ends_its_slot() => {
            return if roster.slot_is_taken(record.slot) { Stage::Closing } else { Stage::Settling };
        }
        (ReplacementStep::Starting, _) if is_added && !roster.slot_is_taken(record.slot) => {
            return Stage::Opening;
        }
        _ if is_no_longer_asked_for(facts, record.slot) => return Stage::CalledOff,
        (ReplacementStep::Starting, Some(old)) if old.is_attached() => return Stage::Starting { old },
        (ReplacementStep::Starting, Some(old)) if !old.is_detached() => return Stage::Withdrawn,
        (_, Some(old)) if old.is_attached() => return Stage::Undoing { old },
        _ => {}
    }
    let Some(template) = facts.templates.slots.get(&record.slot) else {
        return match roster.slot_is_taken(record.slot) {
            true => Stage::Suspended(adoption::slot_has_no_set(record.slot)),
            false => Stage::Abandoned,
        };
    };
    let others = roster.slots().filter(|slot| *slot != record.slot).count();
    let is_dispensable = is_added && facts.scaling.growth.is_some() && others >= FEWEST_SLOTS;
    let slot = Slot { facts, old, template, is_dispensable };
    let new = roster.in_slot(record.slot).rfind(|master| master.is_attached());
    let is_to_be_undone = slot.old_to_keep().is_some_and(|old| is_called_off(facts, record, old));
    if let (Err(wait), false) = (disruption::check_successor_may_come(facts, record.slot), is_to_be_undone) {
        return Stage::AwaitingRemoval { early: new, wait };
    }
    if let Some(new) = new {
        attempt::count(slot, record, new);
    }
    if let Err(unknown) = &roster.voters {
        return Stage::Suspended(unknown.clone());
    }
    if let Some(old) = slot.old_to_keep().filter(|_| is_to_be_undone) {
        return Stage::Reattaching { slot, old, new };
    }
    record.undo_result = None;
    match new {
        Some(new) => classify_attempt(slot, record, new),
        None if attempt::set_has_timed_out(facts, record) && slot.can_roll_back() => {
            Stage::RollingBack { slot, reason: Reason::AttemptsExhausted, error: attempt::no_machine(record) }
        }
        None => Stage::AwaitingMachine { slot },
    }
}

/// A backup can bring a set back before its master's Machine, so nothing is called off while standing down.
fn is_no_longer_asked_for(facts: &Facts, slot: u8) -> bool {
    let roster = &facts.roster;
    roster.slots.adding.contains(&slot)
        // A voter that is only restarting has joined, though its slot still counts as new.
        && !roster.undeleted_in(slot).any(Master::is_sound)
        && !facts.scaling.still_wants(roster, slot)
        && standing_down::check_no_restore(roster).is_ok()
}

fn is_called_off(facts: &Facts, record: &Replacement, old: &Master) -> bool {
    let is_outdated = facts.rollback.is_none() && facts.templates.is_outdated(old);
    let is_wanted = old.is_asked_to_be_replaced() || (record.cause == Cause::Outdated && is_outdated);
    record.undo_result.is_some() || facts.is_opting_out() || !is_wanted
}

fn classify_attempt<'a>(slot: Slot<'a>, record: &mut Replacement, new: &'a Master<'a>) -> Stage<'a> {
    let facts = slot.facts;
    match attempt::why_born_outdated(slot, record, new) {
        Some(error) if slot.can_roll_back() => {
            return Stage::RollingBack { slot, reason: Reason::BornOutdated, error };
        }
        Some(error) => record.last_error = error,
        None if attempt::is_outdated(slot, new) => return Stage::Superseded { slot, new },
        None => {}
    }
    if new.is_sound() {
        let leaving = facts.roster.in_slot(record.slot).find(|master| !master.is(new));
        return match (slot.old_undeleted(), leaving) {
            (Some(old), _) => Stage::OnTrial { old, new },
            (None, Some(leaving)) => Stage::Removing { new, leaving },
            (None, None) => Stage::Settling,
        };
    }
    if new.is_voter() && slot.old_to_keep().is_some() && repair::rung(facts, new) == Rung::Replace {
        let error = format!("Machine {} died after it had joined etcd.", new.name());
        return Stage::RollingBack { slot, reason: Reason::SuccessorDied, error };
    }
    match attempt::why_it_failed(facts, record, new) {
        Some(error) if attempt::is_last(slot, record) && slot.can_roll_back() => {
            Stage::RollingBack { slot, reason: Reason::AttemptsExhausted, error }
        }
        Some(error) => Stage::Failed { slot, new, error },
        None => Stage::Joining { new },
    }
}
