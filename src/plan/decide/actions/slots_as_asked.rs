//! Every slot that is due to be added or retired is under way. That goes before any rollout, which would otherwise
//! replace masters that are about to go.

use quorate_api::{Cause, ReplacementResult, ReplacementStep};

use super::replacements_finished;
use crate::plan::{
    decide::{
        Awaited,
        action::{Action, Decided, Decisions, Outcome},
        progress::{Open, Progress, new_record},
        scaling,
    },
    facts::Facts,
    safety::{Blocker, Check, holds, preconditions},
};

pub const ACTION: Action =
    Action { name: "SlotsAsAsked", prerequisites: &[], reads: &[replacements_finished::ACTION.name], run };

fn run<'a>(facts: &'a Facts, decisions: &mut Decisions<'a>) -> Decided<'a> {
    if holds::check_can_follow(facts).is_err() || !facts.roster.adoption_has_begun() {
        return Ok(Outcome::default());
    }
    let started = start_next(facts, &mut decisions.progress);
    Ok(started.map_or_else(|blocker| decisions.does_not_start(blocker), Outcome::waiting))
}

fn start_next<'a>(facts: &'a Facts, progress: &mut Progress<'a>) -> Check<'a, Option<Awaited<'a>>> {
    let roster = &facts.roster;
    let is_at_rest = progress.open.is_empty() && !roster.slots.are_changing();
    if let Some(&slot) = facts.slots_to_retire().first() {
        // With two dead, the first is not let go until the second's member is out too.
        let is_next = roster.slots.retiring.iter().all(|slot| roster.undeleted_in(*slot).next().is_none());
        let is_unhealthy = !roster.undeleted_in(slot).any(|master| master.is_sound());
        if is_at_rest || (is_unhealthy && is_next) {
            preconditions::check_retirement(facts, slot)?;
            end_replacement_in(progress, slot);
            return Ok(Some(begin(facts, progress, slot, Cause::Retired)));
        }
    }
    if !progress.is_only_settling() || roster.slots.are_changing() {
        return Ok(None);
    }
    facts.scaling.rollback().map(Blocker::GrowthRolledBack).map_or(Ok(()), Err)?;
    let Some(new) = facts.templates.new_slots.first() else { return Ok(None) };
    if progress.open.iter().any(|open| open.record.slot == new.slot) {
        return Ok(None);
    }
    preconditions::check_growth(facts, new.model)?;
    Ok(Some(begin(facts, progress, new.slot, Cause::Added)))
}

/// A slot that goes needs no successor.
fn end_replacement_in(progress: &mut Progress, slot: u8) {
    let ended = progress.open.extract_if(.., |open| open.record.slot == slot).last();
    if let Some(Open { record, .. }) = ended {
        let result = match record.step {
            ReplacementStep::Settling => record.undo_result.unwrap_or(ReplacementResult::Succeeded),
            _ => ReplacementResult::Cancelled,
        };
        progress.ended.push((record, result));
    }
}

/// The record is stored first, so that whoever leads next knows why a set or a Machine came or went.
fn begin<'a>(facts: &Facts, progress: &mut Progress<'a>, slot: u8, cause: Cause) -> Awaited<'a> {
    let old = facts.roster.holder_of(slot);
    let record = new_record(facts, slot, old, cause, ReplacementStep::Starting);
    let wait = scaling::under_way(&record);
    progress.open.push(Open { record, wait: wait.clone() });
    wait
}
