//! Follows each replacement from its start to its entry in the history.
//!
//! The Machines say how far a replacement has come. Its record in status adds only what they cannot:
//! the attempts, the back-off and the last error.

mod attempt;
pub(super) mod preflight;
mod tend;

use crate::plan::StepReason;
use std::collections::BTreeMap;

use quorate_api::{
    Cause, Duration, PastReplacement, Replacement, ReplacementResult, ReplacementStep, Rollback,
};

use super::{Facts, Reason, Step, Wait, adoption, repair, roster::Master};
use tend::{Tended, tend};

const HISTORY_KEPT: usize = 10;

pub struct Progress {
    /// The longest-running first.
    pub open: Vec<Open>,
    pub history: Vec<PastReplacement>,
    pub rollback: Option<Rollback>,
    pub steps: Vec<Step>,
    /// Why a master that died during a replacement is not deleted, by its name.
    pub machine_waits: BTreeMap<String, Wait>,
    /// Why the next replacement that is called for does not start.
    pub not_starting: Option<Wait>,
}

pub struct Open {
    pub record: Replacement,
    pub wait: Wait,
}

pub fn advance(facts: &Facts) -> Progress {
    let stored = facts.stored_status();
    let mut progress = Progress {
        open: Vec::new(),
        history: stored.history.clone(),
        rollback: facts.rollback.clone(),
        steps: Vec::new(),
        machine_waits: BTreeMap::new(),
        not_starting: None,
    };
    let unknown = [facts.snapshot.machines.as_ref().err(), facts.snapshot.machine_sets.as_ref().err()];
    let unknown = unknown.into_iter().flatten().map(Wait::from).next();
    if let Some(wait) = unknown.or(facts.newer_version().filter(|_| !facts.is_opting_out())) {
        progress.open =
            stored.replacements().map(|record| Open { record: record.clone(), wait: wait.clone() }).collect();
        progress.not_starting = Some(wait);
        return progress;
    }

    // Without a Machine API there is nothing left to replace.
    for record in stored.replacements().filter(|_| facts.snapshot.missing_kinds.is_empty()) {
        progress.tend(facts, record.clone());
    }
    for slot in facts.roster.slots() {
        if progress.open.iter().all(|open| open.record.slot != slot)
            && let Some(record) = notice(facts, slot)
        {
            progress.tend(facts, record);
        }
    }
    if progress.active().next().is_none() {
        progress.start_next(facts);
    } else {
        progress.repair_second_failure(facts);
    }
    progress
}

impl Progress {
    /// The replacements that still have a Machine to make or to remove. Repair waits for no other.
    pub fn active(&self) -> impl Iterator<Item = &Open> {
        self.open.iter().filter(|open| open.record.step != ReplacementStep::Settling)
    }

    fn tend(&mut self, facts: &Facts, mut record: Replacement) {
        match tend(facts, &mut record) {
            Tended::Going { wait, step, rollback } => {
                self.steps.extend(step);
                self.rollback = self.rollback.take().or(rollback);
                self.open.push(Open { record, wait });
            }
            Tended::Ended(result) => {
                self.history.insert(0, past(facts, record, result));
                self.history.truncate(HISTORY_KEPT);
            }
            Tended::NeverBegan => {}
        }
    }

    fn start_next(&mut self, facts: &Facts) {
        let Some((master, cause)) = preflight::next_to_replace(facts) else { return };
        if preflight::goes_first(facts, master, cause) {
            match preflight::check_delete_first(facts, master, cause) {
                Ok(()) => {
                    let message = format!(
                        "Deleted Machine {}, which is unhealthy and due to be replaced.",
                        master.name()
                    );
                    self.steps.push(Step::delete(
                        StepReason::UnhealthyMasterDeleted,
                        message,
                        master.machine,
                    ));
                }
                Err(wait) => self.not_starting = Some(wait),
            }
            return;
        }
        if !self.open.is_empty() {
            return;
        }
        match (preflight::check(facts, master, cause), master.slot) {
            (Ok(()), Some(slot)) => {
                // The record is stored first, so that repair is paused before there is a Machine to fail.
                let record = new_record(facts, slot, Some(master), cause, ReplacementStep::Starting);
                self.open.push(Open { record, wait: tend::starting(master) });
            }
            (blocked, _) => self.not_starting = blocked.err(),
        }
    }

    fn repair_second_failure(&mut self, facts: &Facts) {
        // One that is being undone goes with the undo.
        let is_the_attempts = |master: &Master| {
            self.active().any(|Open { record, .. }| {
                record.new_machine == master.name() && (!master.is_voter() || record.undo_result.is_some())
            })
        };
        let masters: Vec<_> = (facts.roster.masters.iter())
            .filter(|master| master.slot.is_some() && !master.is_deleting() && !is_the_attempts(master))
            .collect();
        for (master, since) in masters.into_iter().filter_map(|master| Some((master, master.down_since()?))) {
            // A spare that its set is about to delete is no loss to repair.
            if master.is_voter() || master.has_had_a_node() {
                match repair::delete_when_dead(facts, master, since) {
                    Ok(step) => self.steps.push(step),
                    Err(wait) => drop(self.machine_waits.insert(master.name().into(), wait)),
                }
            }
        }
    }

    /// Set while a slot has lost its master and every allowed attempt has failed.
    pub fn exhausted(&self, facts: &Facts) -> Option<Wait> {
        let max = facts.spec().rollout.max_attempts();
        let record = (self.active().map(|open| &open.record)).find(|record| {
            record.undo_result.is_none()
                && !record.last_error.is_empty()
                && record.step != ReplacementStep::Removing
                && !facts
                    .roster
                    .in_slot(record.slot)
                    .any(|it| it.name() == record.new_machine && it.is_sound())
                && record.attempt + i32::from(record.retry_at.is_some()) > max
        })?;
        let message = format!(
            "{max} attempt(s) to make a master for slot {} have failed, and quorate keeps trying slowly. Fix the cause: {}",
            record.slot, record.last_error
        );
        Some(Wait::new(Reason::AttemptsExhausted, message))
    }
}

/// Finds a replacement that someone else began, or whose record was lost.
fn notice(facts: &Facts, slot: u8) -> Option<Replacement> {
    // The oldest Machine is the one that holds the slot. A younger one that is deleted was a spare.
    let holder =
        facts.roster.in_slot(slot).min_by_key(|master| (master.created_at(), !master.has_had_a_node()))?;
    let (old, cause) = match () {
        () if holder.is_attached() => {
            // A set's own Machine with no Node is a successor whose predecessor went unseen.
            let is_newborn = !holder.has_had_a_node() && adoption::was_made_by_set(facts.snapshot, holder);
            is_newborn.then_some((None, Cause::Deleted))?
        }
        () if holder.is_asked_to_be_replaced() => (Some(holder), Cause::Requested),
        () if holder.is_detached() => (Some(holder), Cause::Outdated),
        () if holder.down_since().is_some() => (Some(holder), Cause::Unhealthy),
        () => (Some(holder), Cause::Deleted),
    };
    Some(new_record(facts, slot, old, cause, ReplacementStep::Provisioning))
}

fn new_record(
    facts: &Facts,
    slot: u8,
    old: Option<&Master>,
    cause: Cause,
    step: ReplacementStep,
) -> Replacement {
    let machine = old.map(Master::name).unwrap_or_default().to_owned();
    Replacement {
        slot,
        machine,
        cause,
        step,
        attempt: 1,
        started_at: facts.clock.timestamp(),
        ..Replacement::default()
    }
}

fn past(facts: &Facts, record: Replacement, result: ReplacementResult) -> PastReplacement {
    let seconds =
        u32::try_from((facts.clock.timestamp() - record.started_at).num_seconds()).unwrap_or_default();
    PastReplacement {
        slot: record.slot,
        machine: record.machine,
        new_machine: record.new_machine,
        cause: record.cause,
        result,
        attempts: record.attempt,
        started_at: record.started_at,
        duration: Duration::from_secs(seconds).to_string(),
        last_error: record.last_error,
    }
}
