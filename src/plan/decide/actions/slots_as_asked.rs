//! Every slot that is due to be added or retired is under way. That goes before any rollout, which would otherwise
//! replace masters that are about to go.

use quorate_api::{Cause, ReplacementResult, ReplacementStep};

use super::replacements_finished;
use crate::plan::{
    decide::{
        action::{Action, Decisions, Outcome},
        preflight,
        replacement::{self, Open, Progress},
        scaling,
    },
    facts::Facts,
    terms::Wait,
};

pub const ACTION: Action =
    Action { name: "SlotsAsAsked", prerequisites: &[], reads: &[replacements_finished::ACTION.name], run };

fn run(facts: &Facts, decisions: &mut Decisions) -> Result<Outcome, Wait> {
    if replacements_finished::check_can_follow(facts).is_err() || !facts.roster.adoption_has_begun() {
        return Ok(Outcome::default());
    }
    let started = start_next(facts, &mut decisions.replacements);
    started.map(Outcome::waiting).or_else(|wait| decisions.does_not_start(wait))
}

fn start_next(facts: &Facts, progress: &mut Progress) -> Result<Option<Wait>, Wait> {
    let roster = &facts.roster;
    let is_at_rest = progress.open.is_empty() && !roster.slots.are_changing();
    if let Some(&slot) = facts.slots_to_retire().first() {
        // With two dead, the first is not let go until the second's member is out too.
        let is_next = roster.slots.retiring.iter().all(|slot| roster.undeleted_in(*slot).next().is_none());
        let is_unhealthy = !roster.undeleted_in(slot).any(|master| master.is_sound());
        if is_at_rest || (is_unhealthy && is_next) {
            scaling::check_retirement(facts, slot)?;
            end_replacement_in(facts, progress, slot);
            return Ok(Some(begin(facts, progress, slot, Cause::Retired)));
        }
    }
    if !is_at_rest {
        return Ok(None);
    }
    facts.scaling.rollback().map(preflight::growth_failed).map_or(Ok(()), Err)?;
    let Some(new) = facts.templates.new_slots.first() else { return Ok(None) };
    scaling::check_growth(facts, new)?;
    Ok(Some(begin(facts, progress, new.slot, Cause::Added)))
}

/// A slot that goes needs no successor.
fn end_replacement_in(facts: &Facts, progress: &mut Progress, slot: u8) {
    let ended = progress.open.extract_if(.., |open| open.record.slot == slot).last();
    if let Some(Open { record, .. }) = ended {
        let result = match record.step {
            ReplacementStep::Settling => record.undo_result.unwrap_or(ReplacementResult::Succeeded),
            _ => ReplacementResult::Cancelled,
        };
        progress.close(facts, record, result);
    }
}

/// The record is stored first, so that repair is paused before a Machine comes or goes.
fn begin(facts: &Facts, progress: &mut Progress, slot: u8, cause: Cause) -> Wait {
    let old = facts.roster.holder_of(slot);
    let record = replacement::new_record(facts, slot, old, cause, ReplacementStep::Starting);
    let wait = replacement::scaling(facts, &record);
    progress.open.push(Open { record, wait: wait.clone() });
    wait
}
