//! The stages of a slot that is added or retired. Its record is stored beside the replacements'.

use quorate_api::{Cause, Replacement, ReplacementResult, ReplacementStep};

use super::{
    attempt::Slot,
    awaited::Awaited,
    progress::{Next, Transition, new_record, settle},
    slot_sets, successor,
};
use crate::plan::{
    evidence::{FEWEST_SLOTS, Master},
    facts::Facts,
    safety::{
        disruption::{self, Disruption},
        preconditions, shrink,
    },
    terms::{Deed, Step, deed::Discarded},
};

enum Stage {
    /// The record of a new slot is stored, and its set is yet to be made.
    Opening,
    /// The new slot is getting its first master.
    Filling,
    /// The new slot is no longer asked for, and has no voter.
    CalledOff,
    /// The slot goes, with its set and its Machines.
    Closing,
    Settling,
}

pub fn is_scaling(record: &Replacement) -> bool {
    matches!(record.cause, Cause::Added | Cause::Retired)
}

/// The wait for quorate's own next step.
pub fn under_way<'a>(record: &Replacement) -> Awaited<'a> {
    Awaited::SlotChanging { slot: record.slot, is_retired: record.ends_its_slot() }
}

/// Changes the record to what status should store.
pub fn advance<'a>(facts: &'a Facts, record: &mut Replacement) -> Next<'a> {
    let calm_since = record.calm_since.take();
    match classify(facts, record) {
        Stage::Opening => Ok(open(facts, record)),
        Stage::Filling => fill(facts, record),
        Stage::CalledOff => {
            (record.step, record.retry_at) = (ReplacementStep::Undoing, None);
            record.undo_result = Some(ReplacementResult::Cancelled);
            Err(under_way(record))
        }
        Stage::Closing => turn_back(facts, record).unwrap_or_else(|| close(facts, record)),
        Stage::Settling => settle(facts, record, calm_since),
    }
}

fn classify(facts: &Facts, record: &Replacement) -> Stage {
    match (record.step, record.ends_its_slot(), facts.roster.slot_is_taken(record.slot)) {
        (ReplacementStep::Settling, ..) | (_, true, false) => Stage::Settling,
        (_, true, true) => Stage::Closing,
        (ReplacementStep::Starting, false, false) => Stage::Opening,
        _ if is_no_longer_asked_for(facts, record.slot) => Stage::CalledOff,
        _ => Stage::Filling,
    }
}

fn is_no_longer_asked_for(facts: &Facts, slot: u8) -> bool {
    let roster = &facts.roster;
    roster.slots.adding.contains(&slot)
        // A voter that is only restarting has joined, though its slot still counts as new.
        && !roster.undeleted_in(slot).any(Master::is_sound)
        && !facts.scaling.still_wants(roster, slot)
        && shrink::check_may_drop_a_set(facts).is_ok()
}

fn open<'a>(facts: &Facts, record: &Replacement) -> Transition<'a> {
    let new = facts.templates.new_slots.first().filter(|new| new.slot == record.slot);
    match new.filter(|new| preconditions::check_growth(facts, new.model).is_ok()) {
        Some(new) => Transition::Act(slot_sets::create_new(facts, new), under_way(record)),
        None => Transition::Forget,
    }
}

fn fill<'a>(facts: &'a Facts, record: &mut Replacement) -> Next<'a> {
    let Some(template) = facts.templates.slots.get(&record.slot) else {
        return successor::without_a_set(facts, record.slot);
    };
    let others = facts.roster.slots().filter(|slot| *slot != record.slot).count();
    let slot = Slot {
        facts,
        old: None,
        number: record.slot,
        template,
        is_dispensable: facts.scaling.growth.is_some() && others >= FEWEST_SLOTS,
    };
    let stage = successor::classify(slot, record)?;
    successor::advance(slot, record, stage)
}

/// The set goes first, and keeps its Machines. Each is then deleted by name, and passes the gate like any other.
fn close<'a>(facts: &'a Facts, record: &mut Replacement) -> Next<'a> {
    let (roster, slot) = (&facts.roster, record.slot);
    if record.cause == Cause::Retired {
        record.step = ReplacementStep::Removing;
    }
    let step = match (roster.sets.get(&slot), roster.undeleted_in(slot).next()) {
        (Some(set), _) if set.metadata.is_deleting() => {
            return Err(Awaited::SetUncollected { set, is_retired: true });
        }
        (Some(set), _) => {
            shrink::check_may_drop_a_set(facts)?;
            Step::delete(Deed::MachineSetDeleted { is_retired: true }, *set)
        }
        // `turn_back` has just judged a retirement's own masters.
        (None, Some(master)) if record.cause == Cause::Retired => {
            Step::delete(Deed::MasterRetired, master.machine)
        }
        (None, Some(master)) => {
            disruption::check(facts, master, Disruption::GiveUp)?;
            Step::delete(Deed::AttemptDiscarded(Discarded::SlotRetired), master.machine)
        }
        (None, None) => {
            let leaving = roster.in_slot(slot).next();
            return Err(
                leaving.map_or(under_way(record), |leaving| Awaited::RetiredMasterGoing { slot, leaving })
            );
        }
    };
    Ok(Transition::Act(Some(step), under_way(record)))
}

/// While the slot has a set or a Machine that is not deleting, it can be kept, and its set is made again.
fn turn_back<'a>(facts: &'a Facts, record: &mut Replacement) -> Option<Next<'a>> {
    let (roster, slot) = (&facts.roster, record.slot);
    let has_a_set = roster.sets.get(&slot).is_some_and(|set| !set.metadata.is_deleting());
    if !has_a_set && roster.undeleted_in(slot).next().is_none() {
        return None;
    }
    let is_needed = !roster.slots.retiring.contains(&slot);
    if record.cause == Cause::Retired {
        let goes_on = !is_needed
            && facts.scaling.can_do_without(roster, slot)
            && preconditions::check_retirement(facts, slot).is_ok();
        return (!goes_on).then(|| keep_slot(facts, record));
    }
    // A master that has joined after all goes only as any healthy one does: from calm.
    let has_joined = roster.undeleted_in(slot).any(Master::is_sound);
    (is_needed || has_joined || facts.scaling.still_wants(roster, slot)).then(|| {
        (record.step, record.undo_result, record.free_to_join_since) = (ReplacementStep::Joining, None, None);
        Err(under_way(record))
    })
}

/// The retirement may have ended a replacement. If only its successor is left, nothing else would take that up again.
fn keep_slot<'a>(facts: &'a Facts, record: &mut Replacement) -> Next<'a> {
    let slot = record.slot;
    if let [new] = facts.roster.in_slot(slot).collect::<Vec<_>>()[..]
        && !new.is_voter()
        && !new.is_deleting()
        && facts.node_has_just_come(new)
    {
        *record = new_record(facts, slot, None, Cause::Deleted, ReplacementStep::Joining);
        record.new_machine = new.name().into();
        return Err(Awaited::SlotKept { slot, new });
    }
    Ok(if record.step == ReplacementStep::Starting {
        Transition::Forget
    } else {
        Transition::End(ReplacementResult::Cancelled)
    })
}
