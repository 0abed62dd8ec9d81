//! Every replacement that is due has started. One that waits for a person's choice is not due.

use quorate_api::{ReplacementStep, names};

use super::{replacements_finished, slots_as_asked};
use crate::plan::{
    decide::{
        Awaited,
        action::{Action, Decided, Decisions, Outcome},
        progress::{Open, new_record},
    },
    facts::Facts,
    safety::{Check, Operation, holds, preconditions, turns},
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
        return Ok(Outcome::default());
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
    let Some(slot) = master.slot.filter(|_| progress.open.is_empty()) else { return Ok(Outcome::default()) };
    preconditions::check(facts, operation, Some(master))?;
    let record = new_record(facts, slot, Some(master), cause, ReplacementStep::Starting);
    progress.open.push(Open { record, wait: Awaited::Starting(master) });
    Ok(Outcome::waiting([Awaited::Starting(master)]))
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
