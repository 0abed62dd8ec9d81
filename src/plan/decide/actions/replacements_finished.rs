//! No replacement is under way.

use quorate_api::{Replacement, ReplacementStep};

use crate::plan::{
    decide::{
        action::{Action, Decisions, Outcome},
        replacement::{self, Open, Progress, Transition},
        version::check_version,
    },
    facts::Facts,
    terms::{Reason, Step, Wait},
};

pub const ACTION: Action = Action { name: "ReplacementsFinished", prerequisites: &[], reads: &[], run };

fn run(facts: &Facts, decisions: &mut Decisions) -> Result<Outcome, Wait> {
    let (stored, progress) = (facts.stored_status(), &mut decisions.replacements);
    *progress = Progress {
        open: Vec::new(),
        history: stored.history.clone(),
        rollback: facts.rollback.clone(),
        growth: facts.scaling.growth.clone(),
    };
    if let Err(wait) = check_can_follow(facts) {
        let keep = |record: &Replacement| Open { record: record.clone(), wait: wait.clone() };
        progress.open = stored.replacements().map(keep).collect();
        return Err(wait);
    }
    let mut outcome = Outcome::default();
    // Without a Machine API there is nothing left to replace.
    for record in stored.replacements().filter(|_| facts.snapshot.missing_kinds.is_empty()) {
        outcome.steps.extend(advance(facts, progress, record.clone()));
    }
    for slot in facts.roster.slots().chain(facts.roster.slots.adding.iter().copied()) {
        if progress.open.iter().all(|open| open.record.slot != slot)
            && let Some(record) = replacement::noticed_in(facts, slot)
        {
            outcome.steps.extend(advance(facts, progress, record));
        }
    }
    outcome.waits.extend(progress.open.iter().map(|open| open.wait.clone()));
    outcome.waits.extend(progress.active().filter_map(|open| check_attempts_left(facts, &open.record).err()));
    Ok(outcome)
}

/// Fails while the Machines are unknown, or in a newer release's form.
pub fn check_can_follow(facts: &Facts) -> Result<(), Wait> {
    facts.snapshot.machines.as_ref()?;
    facts.snapshot.machine_sets.as_ref()?;
    if facts.is_opting_out() { Ok(()) } else { check_version(facts) }
}

fn advance(facts: &Facts, progress: &mut Progress, mut record: Replacement) -> Option<Step> {
    let (wait, step) = match replacement::advance(facts, &mut record) {
        Transition::Wait(wait) => (wait, None),
        Transition::Act(step, wait) => (wait, step),
        Transition::RollBack(rollback, wait) if record.ends_its_slot() => {
            progress.growth.get_or_insert_default().rollback.get_or_insert(rollback);
            (wait, None)
        }
        Transition::RollBack(rollback, wait) => {
            progress.rollback.get_or_insert(rollback);
            (wait, None)
        }
        Transition::End(result) => {
            progress.close(facts, record, result);
            return None;
        }
        Transition::Forget => return None,
    };
    progress.open.push(Open { record, wait });
    step
}

/// Fails while a slot has lost its master and every allowed attempt has failed.
fn check_attempts_left(facts: &Facts, record: &Replacement) -> Result<(), Wait> {
    let (max, slot) = (facts.spec().rollout.max_attempts(), record.slot);
    let has_succeeded = record.step == ReplacementStep::Removing
        || facts.roster.in_slot(slot).any(|it| it.name() == record.new_machine && it.is_sound());
    let begun = record.attempt.saturating_add(record.retry_at.is_some().into());
    if record.undo_result.is_some() || record.last_error.is_empty() || has_succeeded || begun <= max {
        return Ok(());
    }
    let message = format!(
        "{max} attempt(s) to make a master for slot {slot} have failed, and quorate keeps trying slowly."
    );
    Err(Reason::AttemptsExhausted
        .about(facts.roster.subject_of_slot(slot), message)
        .needs_a_person(format!("Fix the cause: {}", record.last_error)))
}
