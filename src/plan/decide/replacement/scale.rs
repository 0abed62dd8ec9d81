//! The transitions that make a slot, or take one away.

use quorate_api::{Cause, Party, Replacement, ReplacementResult, ReplacementStep};

use super::{
    outcome::{Transition, own_step},
    record::new_record,
};
use crate::{
    model::MachineSet,
    plan::{
        decide::{scaling, slot_sets, standing_down},
        evidence::Master,
        facts::Facts,
        terms::{Queue, Reason, Step, StepReason, Wait},
    },
};

/// The wait for quorate's own next step.
pub fn scaling(facts: &Facts, record: &Replacement) -> Wait {
    let verb = if record.ends_its_slot() { "retired" } else { "added" };
    let message = format!("Slot {} is being {verb}.", record.slot);
    own_step(facts, Reason::Scaling, facts.roster.subject_of_slot(record.slot), message)
}

pub fn open(facts: &Facts, record: &Replacement) -> Transition {
    let new = facts.templates.new_slots.first().filter(|new| new.slot == record.slot);
    let Some(new) = new.filter(|new| scaling::check_growth(facts, new).is_ok()) else {
        return Transition::Forget;
    };
    Transition::Act(slot_sets::create_new(facts, new).map(Step::claimed), scaling(facts, record))
}

pub fn call_off(facts: &Facts, record: &mut Replacement) -> Wait {
    (record.step, record.retry_at) = (ReplacementStep::Undoing, None);
    record.undo_result = Some(ReplacementResult::Cancelled);
    scaling(facts, record)
}

/// The set goes first, and keeps its Machines. Each is then deleted by name, and passes the gate like any other.
pub fn close(facts: &Facts, record: &mut Replacement) -> Result<Transition, Wait> {
    if let Some(transition) = turn_back(facts, record) {
        return Ok(transition);
    }
    let (roster, slot) = (&facts.roster, record.slot);
    if record.cause == Cause::Retired {
        record.step = ReplacementStep::Removing;
    }
    let step = match (roster.sets.get(&slot), roster.undeleted_in(slot).next()) {
        (Some(set), _) => delete_set(facts, set)?,
        (None, Some(master)) => delete_master(facts, record, master)?,
        (None, None) => return Err(await_departure(facts, record)),
    };
    Ok(Transition::Act(Some(step), scaling(facts, record)))
}

/// While the slot has a set or a Machine that is not deleting, it can be kept, and its set is made again.
fn turn_back(facts: &Facts, record: &mut Replacement) -> Option<Transition> {
    let (roster, slot) = (&facts.roster, record.slot);
    let has_a_set = roster.sets.get(&slot).is_some_and(|set| !set.metadata.is_deleting());
    if !has_a_set && roster.undeleted_in(slot).next().is_none() {
        return None;
    }
    let is_needed = !roster.slots.retiring.contains(&slot);
    if record.cause == Cause::Retired {
        let goes_on = !is_needed
            && facts.scaling.can_do_without(roster, slot)
            && scaling::check_retirement(facts, slot).is_ok();
        return (!goes_on).then(|| keep_slot(facts, record));
    }
    // A master that has joined after all goes only as any healthy one does: from calm.
    let has_joined = roster.undeleted_in(slot).any(Master::is_sound);
    (is_needed || has_joined || facts.scaling.still_wants(roster, slot)).then(|| {
        (record.step, record.undo_result, record.free_to_join_since) = (ReplacementStep::Joining, None, None);
        Transition::Wait(scaling(facts, record))
    })
}

/// The retirement may have ended a replacement. If only its successor is left, nothing else would take that up again.
fn keep_slot(facts: &Facts, record: &mut Replacement) -> Transition {
    let slot = record.slot;
    if let [new] = facts.roster.in_slot(slot).collect::<Vec<_>>()[..]
        && !new.is_voter()
        && !new.is_deleting()
        && facts.node_has_just_come(new)
    {
        *record = new_record(facts, slot, None, Cause::Deleted, ReplacementStep::Joining);
        record.new_machine = new.name().into();
        let message = format!("Slot {slot} is kept, and {} goes on joining.", new.name());
        return Transition::Wait(own_step(
            facts,
            Reason::Scaling,
            facts.roster.subject_of_slot(slot),
            message,
        ));
    }
    match record.step {
        ReplacementStep::Starting => Transition::Forget,
        _ => Transition::End(ReplacementResult::Cancelled),
    }
}

fn delete_set(facts: &Facts, set: &MachineSet) -> Result<Step, Wait> {
    let name = &set.metadata.name;
    if set.metadata.is_deleting() {
        return Err(Reason::Scaling
            .about(set, format!("The garbage collector has not let go of MachineSet {name} yet."))
            .waits_for(Party::OpenShift, "Check the set's finalizers, and kube-controller-manager.")
            .since(set.metadata.deletion_timestamp));
    }
    standing_down::check_no_restore(&facts.roster)?;
    let message = format!("Deleted MachineSet {name}, whose slot is retired, and kept its Machine.");
    Ok(Step::delete(StepReason::MachineSetDeleted, message, set))
}

/// `turn_back` has just judged a retirement's own masters.
fn delete_master(facts: &Facts, record: &Replacement, master: &Master) -> Result<Step, Wait> {
    let reason = match record.cause {
        Cause::Retired => StepReason::MasterRetired,
        _ => scaling::check_can_give_up(facts, master).map(|()| StepReason::AttemptDiscarded)?,
    };
    let message = format!("Deleted Machine {}, whose slot is retired.", master.name());
    Ok(Step::delete(reason, message, master.machine))
}

fn await_departure(facts: &Facts, record: &Replacement) -> Wait {
    let Some(leaving) = facts.roster.in_slot(record.slot).next() else { return scaling(facts, record) };
    let message = format!("Slot {} is being retired, and {} is on its way out.", record.slot, leaving.name());
    Reason::Scaling
        .about(facts.roster.subject_of_slot(record.slot), message)
        .waits_its_turn(Party::MachineAPI, facts.read_events_of(leaving))
        .in_queue(Queue::Behind(leaving.into()))
}
