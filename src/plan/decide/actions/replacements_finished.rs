//! No replacement is under way, and no slot is coming or going.

use quorate_api::{Cause, Replacement, ReplacementStep};

use crate::plan::{
    decide::{
        Awaited,
        action::{Action, Decided, Decisions, Outcome},
        progress::{Open, Progress, new_record},
        replacement, scaling,
    },
    facts::Facts,
    safety::holds,
    terms::Step,
};

pub const ACTION: Action = Action { name: "ReplacementsFinished", prerequisites: &[], reads: &[], run };

fn run<'a>(facts: &'a Facts, decisions: &mut Decisions<'a>) -> Decided<'a> {
    let (roster, progress) = (&facts.roster, &mut decisions.progress);
    (progress.rollback, progress.growth) = (facts.rollback.clone(), facts.scaling.growth.clone());
    if let Err(blocker) = holds::check_can_follow(facts) {
        let keep = |record: &Replacement| Open { record: record.clone(), wait: blocker.clone().into() };
        progress.open = facts.ledger.records().map(keep).collect();
        return Err(blocker.into());
    }
    let mut outcome = Outcome::default();
    // Without a Machine API there is nothing left to replace.
    for record in facts.ledger.records().filter(|_| facts.snapshot.missing_kinds.is_empty()) {
        outcome.steps.extend(advance(facts, progress, record.clone()));
    }
    for slot in roster.slots().chain(roster.slots.adding.iter().copied()) {
        let noticed = match roster.slots.adding.contains(&slot) {
            _ if progress.open.iter().any(|open| open.record.slot == slot) => None,
            true => Some(new_record(facts, slot, None, Cause::Added, ReplacementStep::Provisioning)),
            false => replacement::noticed_in(facts, slot),
        };
        outcome.steps.extend(noticed.and_then(|record| advance(facts, progress, record)));
    }
    outcome.waits.extend(progress.open.iter().map(|open| open.wait.clone()));
    let exhausted = progress.active().filter(|record| has_no_attempts_left(facts, record));
    outcome.waits.extend(
        exhausted.map(|it| Awaited::AttemptsExhausted { slot: it.slot, error: it.last_error.clone() }),
    );
    Ok(outcome)
}

fn advance<'a>(facts: &'a Facts, progress: &mut Progress<'a>, mut record: Replacement) -> Option<Step> {
    let transition = match scaling::is_scaling(&record) {
        true => scaling::advance(facts, &mut record),
        false => replacement::advance(facts, &mut record),
    };
    progress.note(record, transition)
}

/// Whether a slot has lost its master and every allowed attempt has failed.
fn has_no_attempts_left(facts: &Facts, record: &Replacement) -> bool {
    let has_succeeded = record.step == ReplacementStep::Removing
        || facts.roster.in_slot(record.slot).any(|it| it.name() == record.new_machine && it.is_sound());
    let begun = record.attempt.saturating_add(record.retry_at.is_some().into());
    record.undo_result.is_none()
        && !record.last_error.is_empty()
        && !has_succeeded
        && begun > facts.spec().rollout.max_attempts()
}
