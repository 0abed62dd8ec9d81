//! Every replacement that is due has started. One that waits for a person's choice is not due.

use quorate_api::{ReplacementStep, names};

use super::{replacements_finished, slots_as_asked};
use crate::plan::{
    decide::{
        action::{Action, Decisions, Outcome},
        preflight,
        replacement::{self, Open},
    },
    facts::Facts,
    terms::{Step, StepReason, Wait},
};

pub const ACTION: Action = Action {
    name: "ReplacementsStarted",
    prerequisites: &[],
    reads: &[replacements_finished::ACTION.name, slots_as_asked::ACTION.name],
    run,
};

fn run(facts: &Facts, decisions: &mut Decisions) -> Result<Outcome, Wait> {
    start_next(facts, decisions).or_else(|wait| decisions.does_not_start(wait))
}

fn start_next(facts: &Facts, decisions: &mut Decisions) -> Result<Outcome, Wait> {
    replacements_finished::check_can_follow(facts)?;
    let progress = &mut decisions.replacements;
    if progress.active().next().is_some() {
        return Ok(Outcome::default());
    }
    if let Some(step) = ask_again(facts) {
        return Ok(Outcome::of([step]));
    }
    let Some((master, cause)) = preflight::next_to_replace(facts) else { return Ok(Outcome::default()) };
    if preflight::goes_first(facts, master, cause) {
        preflight::check_delete_first(facts, master, cause)?;
        decisions.is_deleting_first = true;
        let message =
            format!("Deleted Machine {}, which is unhealthy and due to be replaced.", master.name());
        return Ok(Outcome::of([Step::delete(StepReason::UnhealthyMasterDeleted, message, master.machine)]));
    }
    let Some(slot) = master.slot.filter(|_| progress.open.is_empty()) else { return Ok(Outcome::default()) };
    preflight::check(facts, master, cause)?;
    let record = replacement::new_record(facts, slot, Some(master), cause, ReplacementStep::Starting);
    let wait = replacement::starting(facts, master);
    progress.open.push(Open { record, wait: wait.clone() });
    Ok(Outcome::waiting([wait]))
}

/// The undo of a `replace` took its annotation off.
fn ask_again(facts: &Facts) -> Option<Step> {
    let name = facts.to_ask_again.as_deref().filter(|_| !facts.is_opting_out())?;
    let master = facts.roster.masters.iter().find(|master| master.name() == name)?;
    let message =
        format!("Asked again for the replacement of Machine {name}, which was rolled back and retried.");
    Step::edit(StepReason::RequestRenewed, message, master.machine, |machine| {
        // Not a time, which would say that a person saw the master down and wants it deleted at once.
        machine.metadata.annotations.insert(names::REPLACE_ANNOTATION.into(), "retried".into());
    })
}
