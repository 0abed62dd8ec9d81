//! Every replacement that is due has started. One that waits for a person's choice is not due.

use quorate_api::{Cause, Replacement, ReplacementResult, ReplacementStep, names};

use super::{replacements_finished, slots_as_asked};
use crate::plan::{
    decide::{
        Awaited,
        action::{Action, Decided, Decisions, Outcome},
        progress::{Open, Progress, new_record},
    },
    evidence::Master,
    facts::Facts,
    safety::{Check, Operation, Who, holds, preconditions, turns},
    terms::{Deed, Step},
};

pub const ACTION: Action = Action {
    name: "ReplacementsStarted",
    prerequisites: &[],
    reads: &[replacements_finished::ACTION.name, slots_as_asked::ACTION.name],
    run,
};

fn run<'a>(facts: &'a Facts, decisions: &mut Decisions<'a>) -> Decided<'a> {
    Ok(start_next(facts, decisions).unwrap_or_else(|blocker| decisions.does_not_start(blocker)))
}

fn start_next<'a>(facts: &'a Facts, decisions: &mut Decisions<'a>) -> Check<'a, Outcome<'a>> {
    holds::check_can_follow(facts)?;
    let progress = &mut decisions.progress;
    if progress.is_active() {
        return Ok(next_in_a_surge(facts, progress)
            .map(|(master, cause)| begin(facts, progress, master, cause))
            .unwrap_or_default());
    }
    if let Some(step) = ask_again(facts) {
        return Ok(Outcome::of([step]));
    }
    let Some((master, cause)) = turns::next_to_replace(facts) else { return Ok(Outcome::default()) };
    let operation = turns::operation_for(facts, master, cause);
    if matches!(operation, Operation::DeadRequest | Operation::Move) {
        preconditions::check(facts, operation, Some(master))?;
        decisions.is_deleting_first = true;
        return Ok(Outcome::of([Step::delete(Deed::UnhealthyMasterDeleted, master.machine)]));
    }
    // Scaling goes first, and a shrink waits for calm. So does another replacement in the same slot.
    let may_follow = progress.is_only_settling()
        && !is_scaling_due(facts)
        && progress.open.iter().all(|open| Some(open.record.slot) != master.slot);
    if !progress.open.is_empty() && !may_follow {
        return Ok(Outcome::default());
    }
    preconditions::check(facts, operation, Some(master))?;
    Ok(begin(facts, progress, master, cause))
}

fn is_scaling_due(facts: &Facts) -> bool {
    !facts.slots_to_retire().is_empty() || !facts.templates.new_slots.is_empty()
}

/// What keeps a master from joining the surge is not reported, since it then goes with the next.
fn next_in_a_surge<'a>(facts: &'a Facts, progress: &Progress) -> Option<(Who<'a>, Cause)> {
    let is_going_well = |it: &Replacement| {
        matches!(it.cause, Cause::Outdated | Cause::Requested)
            && matches!(it.step, ReplacementStep::Provisioning | ReplacementStep::Joining)
            && it.attempt == 1
            && facts.roster.in_slot(it.slot).all(|master| master.machine.provider_error().is_none())
    };
    let began = progress.active().map(|it| it.started_at).min()?;
    let past =
        facts.ledger.memory.history.iter().filter(|it| it.timeline.steps.iter().any(|step| step.at >= began));
    let undone = progress.open.iter().filter_map(|open| open.record.undo_result);
    let mut results =
        undone.chain(progress.ended.iter().map(|(_, result)| *result)).chain(past.map(|it| it.result));
    let has_room = progress.active().count() < facts.spec().rollout.max_surge()
        && progress.active().all(is_going_well)
        && !results.any(|it| it == ReplacementResult::Postponed);
    let is_free = |it: &Master| progress.open.iter().all(|open| Some(open.record.slot) != it.slot);
    let (master, cause) = turns::next_among(facts, is_free).filter(|_| has_room && !is_scaling_due(facts))?;
    let operation = turns::operation_for(facts, master, cause);
    let may_start = matches!(operation, Operation::Rollout | Operation::Request)
        && preconditions::check(facts, operation, Some(master)).is_ok();
    may_start.then_some((master, cause))
}

fn begin<'a>(facts: &Facts, progress: &mut Progress<'a>, master: Who<'a>, cause: Cause) -> Outcome<'a> {
    let record = |slot| new_record(facts, slot, Some(master), cause, ReplacementStep::Starting);
    progress
        .open
        .extend(master.slot.map(|slot| Open { record: record(slot), wait: Awaited::Starting(master) }));
    Outcome::waiting([Awaited::Starting(master)])
}

/// The undo of a `replace` took its annotation off.
fn ask_again(facts: &Facts) -> Option<Step> {
    let name = facts.to_ask_again.as_deref().filter(|_| !facts.is_opting_out())?;
    let master = facts.roster.masters.iter().find(|master| master.name() == name)?;
    Step::edit(Deed::RequestRenewed, master.machine, |machine| {
        // Not a time, which would say that a person saw the master down and wants it deleted at once.
        machine.metadata.annotations.insert(names::REPLACE_ANNOTATION.into(), "retried".into());
    })
}
