//! The records of replacements, as status keeps them.

use quorate_api::{
    Cause, Duration, Growth, PastReplacement, Replacement, ReplacementResult, ReplacementStep, Rollback,
};

use super::timeline;
use crate::plan::{
    evidence::{Master, ownership},
    facts::Facts,
    terms::Wait,
};

const HISTORY_KEPT: usize = 10;

#[derive(Default)]
pub struct Progress {
    /// The longest-running first.
    pub open: Vec<Open>,
    pub history: Vec<PastReplacement>,
    pub rollback: Option<Rollback>,
    pub growth: Option<Growth>,
}

pub struct Open {
    pub record: Replacement,
    pub wait: Wait,
}

impl Progress {
    /// The replacements that still have a Machine to make or to remove.
    pub fn active(&self) -> impl Iterator<Item = &Open> {
        self.open.iter().filter(|open| open.record.step != ReplacementStep::Settling)
    }

    pub fn close(&mut self, facts: &Facts, record: Replacement, result: ReplacementResult) {
        let seconds =
            u32::try_from((facts.clock.timestamp() - record.started_at).num_seconds()).unwrap_or_default();
        let past = PastReplacement {
            timeline: timeline::end(facts, &record),
            slot: record.slot,
            machine: record.machine,
            new_machine: record.new_machine,
            cause: record.cause,
            result,
            attempts: record.attempt,
            started_at: record.started_at,
            duration: Duration::from_secs(seconds).to_string(),
            last_error: record.last_error,
        };
        self.history.insert(0, past);
        self.history.truncate(HISTORY_KEPT);
    }
}

/// Finds a replacement that someone else began, or whose record was lost.
pub fn noticed_in(facts: &Facts, slot: u8) -> Option<Replacement> {
    if facts.roster.slots.adding.contains(&slot) {
        return Some(new_record(facts, slot, None, Cause::Added, ReplacementStep::Provisioning));
    }
    // The oldest Machine is the one that holds the slot. A younger one that is deleted was a spare.
    let holder =
        facts.roster.in_slot(slot).min_by_key(|master| (master.created_at(), !master.has_had_a_node()));
    let (old, cause) = match holder {
        // The last master went unseen, and its set has yet to make another.
        None => facts
            .roster
            .sets
            .get(&slot)
            .filter(|set| !set.metadata.is_deleting())
            .and(Some((None, Cause::Deleted)))?,
        Some(holder) if holder.is_attached() => {
            // A set's own Machine with no Node is a successor whose predecessor went unseen.
            let is_newborn = !holder.has_had_a_node() && ownership::was_made_by_set(facts.snapshot, holder);
            is_newborn.then_some((None, Cause::Deleted))?
        }
        Some(old) if old.is_asked_to_be_replaced() => (holder, Cause::Requested),
        Some(old) if old.is_detached() => (holder, Cause::Outdated),
        Some(old) if old.down_since().is_some() || had_no_etcd(facts, old) => (holder, Cause::Unhealthy),
        Some(_) => (holder, Cause::Deleted),
    };
    Some(new_record(facts, slot, old, cause, ReplacementStep::Provisioning))
}

fn had_no_etcd(facts: &Facts, old: &Master) -> bool {
    facts.stored_status().machines.iter().any(|it| it.name == old.name() && it.member_down_since.is_some())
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
