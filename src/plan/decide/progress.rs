//! What replacements and scaling have in common: a record in status, which each plan takes one transition further.
//!
//! The Machines say how far either has come. The record adds only what they cannot: the attempts, the back-off and the
//! last error.

use quorate_api::{Cause, Growth, Replacement, ReplacementResult, ReplacementStep, Rollback, Time};

use super::awaited::Awaited;
use crate::plan::{evidence::Master, facts::Facts, safety::calm, terms::Step};

#[derive(Default)]
pub struct Progress<'a> {
    /// The longest-running first.
    pub open: Vec<Open<'a>>,
    /// Those that end with this plan.
    pub ended: Vec<(Replacement, ReplacementResult)>,
    pub rollback: Option<Rollback>,
    pub growth: Option<Growth>,
}

pub struct Open<'a> {
    pub record: Replacement,
    pub wait: Awaited<'a>,
}

/// What follows from a stage. Often that is only to wait.
pub type Next<'a> = Result<Transition<'a>, Awaited<'a>>;

#[expect(clippy::large_enum_variant)]
pub enum Transition<'a> {
    /// The wait is for the step to be taken.
    Act(Option<Step>, Awaited<'a>),
    RollBack(Rollback),
    End(ReplacementResult),
    /// It was withdrawn, or a precondition now fails, before any Machine was touched.
    Forget,
}

impl<'a> Progress<'a> {
    /// The records that still have a Machine to make or to remove.
    pub fn active(&self) -> impl Iterator<Item = &Replacement> {
        self.open.iter().map(|open| &open.record).filter(|record| record.step != ReplacementStep::Settling)
    }

    pub fn is_active(&self) -> bool {
        self.active().next().is_some()
    }

    /// Whether nothing is left but the revisions of what has succeeded.
    pub fn is_only_settling(&self) -> bool {
        !self.is_active() && self.open.iter().all(|open| open.record.undo_result.is_none())
    }

    /// Keeps the record as the transition leaves it, and gives the step to take.
    pub fn note(&mut self, record: Replacement, transition: Next<'a>) -> Option<Step> {
        let (step, wait) = match transition {
            Err(wait) => (None, wait),
            Ok(Transition::Act(step, wait)) => (step, wait),
            Ok(Transition::RollBack(rollback)) => {
                let wait = Awaited::RollingBack { slot: record.slot, message: rollback.message.clone() };
                match record.ends_its_slot() {
                    true => self.growth.get_or_insert_default().rollback.get_or_insert(rollback),
                    false => self.rollback.get_or_insert(rollback),
                };
                (None, wait)
            }
            Ok(Transition::End(result)) => {
                self.ended.push((record, result));
                return None;
            }
            Ok(Transition::Forget) => return None,
        };
        self.open.push(Open { record, wait });
        step
    }
}

pub fn new_record(
    facts: &Facts,
    slot: u8,
    old: Option<&Master>,
    cause: Cause,
    step: ReplacementStep,
) -> Replacement {
    let machine = old.map(Master::name).unwrap_or_default().to_owned();
    let started_at = facts.clock.timestamp();
    Replacement { slot, machine, cause, step, attempt: 1, started_at, ..Replacement::default() }
}

pub fn move_past_attempts(record: &mut Replacement, step: ReplacementStep) {
    (record.step, record.retry_at, record.free_to_join_since) = (step, None, None);
}

/// The last stage of both: the revisions that a master's coming or going set off have yet to end.
pub fn settle<'a>(facts: &'a Facts, record: &mut Replacement, calm_since: Option<Time>) -> Next<'a> {
    // The calm of an earlier stage does not count.
    let calm_since = calm_since.filter(|_| record.step == ReplacementStep::Settling);
    move_past_attempts(record, ReplacementStep::Settling);
    let holder = if record.undo_result.is_some() { &record.machine } else { &record.new_machine };
    // What becomes of that master from here on is another replacement.
    let is_in_place = facts.roster.in_slot(record.slot).any(|it| it.name() == holder && it.is_attached());
    let is_gone = record.ends_its_slot() && !facts.roster.slot_is_taken(record.slot);
    // A later step of the change waits for that calm itself.
    let has_a_sequel = facts.ledger.records().any(|it| {
        it.slot != record.slot
            && (it.started_at, it.slot) > (record.started_at, record.slot)
            && matches!(it.cause, Cause::Outdated | Cause::Requested | Cause::Added)
            && !matches!(it.step, ReplacementStep::Starting | ReplacementStep::Settling)
    });
    if (is_in_place || is_gone) && !has_a_sequel && !facts.is_opting_out() {
        record.calm_since = calm_since;
        calm::check_settled(facts, None, &mut record.calm_since)?;
    }
    Ok(Transition::End(record.undo_result.unwrap_or(ReplacementResult::Succeeded)))
}
