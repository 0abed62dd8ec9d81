//! The stages of a replacement: forward while that can succeed, back while that is safe. docs/contributing/architecture.md draws them.

use quorate_api::{Cause, Replacement, ReplacementResult, ReplacementStep, names};

use super::{
    action::Decided,
    attempt::{self, Slot},
    awaited::Awaited,
    progress::{Next, Transition, move_past_attempts, new_record, settle},
    successor,
};
use crate::{
    model::DELETE_FIRST_ANNOTATIONS,
    plan::{
        evidence::{Master, ownership},
        facts::Facts,
        safety::{Operation, Who, adoption, handover, holds, preconditions, surge, turns},
        terms::{Deed, Step},
    },
};

enum Stage<'a> {
    /// The record is stored, and the old master is still in its set.
    Starting {
        old: Who<'a>,
    },
    /// Someone deleted the old master before it was detached, which makes it a replacement with another cause.
    Withdrawn,
    /// The old master is out of its set, and the slot is getting a new one.
    Succeeding(Slot<'a>, successor::Stage<'a>),
    /// The new master votes, and the old one stays until the control plane is calm.
    OnTrial {
        old: Who<'a>,
        new: Who<'a>,
    },
    /// The old master is to go back into its set.
    Reattaching {
        old: Who<'a>,
        new: Option<Who<'a>>,
    },
    /// The old master is back in its set, which deletes the newer one.
    Undoing {
        old: Who<'a>,
    },
    Settling,
    WithoutASet,
}

/// Changes the record to what status should store.
pub fn advance<'a>(facts: &'a Facts, record: &mut Replacement) -> Next<'a> {
    let stored = record.clone();
    // Only the wait for calm puts this back, so any other wait starts it again.
    let calm_since = record.calm_since.take();
    match classify(facts, record)? {
        Stage::Starting { old } => Ok(detach(facts, record, old)),
        Stage::Withdrawn => Ok(Transition::Forget),
        Stage::Succeeding(slot, stage) => successor::advance(slot, record, stage),
        Stage::OnTrial { old, new } => hand_over(facts, record, &stored, old, new),
        Stage::Reattaching { old, new } => reattach(facts, record, old, new),
        Stage::Undoing { old } => finish_undo(facts, record, old),
        Stage::Settling => settle(facts, record, calm_since),
        Stage::WithoutASet => successor::without_a_set(facts, record.slot),
    }
}

fn classify<'a>(facts: &'a Facts, record: &mut Replacement) -> Decided<'a, Stage<'a>> {
    let old = facts.roster.in_slot(record.slot).find(|master| master.name() == record.machine);
    if old.is_some_and(|old| old.is_deleting() && old.is_marked_lost()) {
        record.cause = Cause::Lost;
    }
    let slot = match (record.step, old, facts.templates.slots.get(&record.slot)) {
        (ReplacementStep::Settling, ..) => return Ok(Stage::Settling),
        (ReplacementStep::Starting, Some(old), _) if old.is_attached() => return Ok(Stage::Starting { old }),
        (ReplacementStep::Starting, Some(old), _) if !old.is_detached() => return Ok(Stage::Withdrawn),
        (_, Some(old), _) if old.is_attached() => return Ok(Stage::Undoing { old }),
        (.., None) => return Ok(Stage::WithoutASet),
        (.., Some(template)) => Slot { facts, old, number: record.slot, template, is_dispensable: false },
    };
    let lacks_room = |new| surge::has_to_wait_for_room(facts, record.slot, new);
    if slot.old_to_keep().is_some_and(|old| !is_called_off(facts, record, old))
        && successor::newest(facts, record.slot).is_some_and(lacks_room)
    {
        record.undo_result = Some(ReplacementResult::Postponed);
    }
    if let Some(old) = slot.old_to_keep().filter(|old| is_called_off(facts, record, old)) {
        let new = successor::newest(facts, record.slot).inspect(|new| attempt::count(slot, record, new));
        facts.roster.voters.as_ref()?;
        return Ok(Stage::Reattaching { old, new });
    }
    Ok(match (successor::classify(slot, record)?, slot.old_undeleted()) {
        (successor::Stage::Voting(new), Some(old)) => Stage::OnTrial { old, new },
        (stage, _) => Stage::Succeeding(slot, stage),
    })
}

fn is_called_off(facts: &Facts, record: &Replacement, old: &Master) -> bool {
    let is_outdated = facts.rollback.is_none() && facts.templates.is_outdated(old);
    let is_wanted = old.is_asked_to_be_replaced() || (record.cause == Cause::Outdated && is_outdated);
    record.undo_result.is_some() || facts.is_opting_out() || !is_wanted
}

fn detach<'a>(facts: &Facts, record: &Replacement, old: Who<'a>) -> Transition<'a> {
    let operation = if record.cause == Cause::Requested { Operation::Request } else { Operation::Rollout };
    if turns::cause_to_replace(facts, old) != Some(record.cause)
        || preconditions::check(facts, operation, Some(old)).is_err()
    {
        return Transition::Forget;
    }
    let detach = Step::claimed_edit(Deed::MachineDetached, old.machine, |machine| {
        let meta = &mut machine.metadata;
        meta.owner_references.retain(|owner| !ownership::is_our_set(owner, facts.snapshot));
        meta.labels.remove(names::SLOT_LABEL);
        meta.labels.insert(names::REPLACING_SLOT_LABEL.into(), record.slot.to_string());
    });
    Transition::Act(detach, Awaited::Starting(old))
}

fn hand_over<'a>(
    facts: &'a Facts,
    record: &mut Replacement,
    stored: &Replacement,
    old: Who<'a>,
    new: Who<'a>,
) -> Next<'a> {
    let on_trial = |fellow: &Replacement| match classify(facts, &mut fellow.clone()) {
        Ok(Stage::OnTrial { old, new }) => Some((old, new)),
        _ => None,
    };
    let is_cleared = |fellow: &Replacement| {
        on_trial(fellow).is_some_and(|(old, new)| {
            handover::check_may_delete_old(facts, old, new, fellow, &mut None).is_ok()
        })
    };
    move_past_attempts(record, ReplacementStep::Joining);
    surge::check_fellows(facts, old, |fellow| on_trial(fellow).is_some())?;
    handover::check_may_delete_old(facts, old, new, stored, &mut record.calm_since)?;
    surge::check_fellows(facts, old, is_cleared)?;
    // One deletion is claimed at a time, so the others have to find this stored.
    if surge::fellows(facts, record.slot).next().is_some() || surge::is_following(facts, stored) {
        record.step = ReplacementStep::Removing;
    }
    let delete = Step::delete(Deed::OldMasterDeleted { successor: new.name().into() }, old.machine);
    Ok(Transition::Act(Some(delete), Awaited::AboutToBeDeleted(old)))
}

fn reattach<'a>(facts: &'a Facts, record: &mut Replacement, old: Who<'a>, new: Option<Who<'a>>) -> Next<'a> {
    (record.step, record.retry_at) = (ReplacementStep::Undoing, None);
    record.undo_result.get_or_insert(ReplacementResult::Cancelled);
    handover::check_may_undo(facts, old, new)?;
    let attach = Step::claimed_edit(Deed::MachineReattached, old.machine, |machine| {
        let meta = &mut machine.metadata;
        meta.labels.remove(names::REPLACING_SLOT_LABEL);
        meta.labels.insert(names::SLOT_LABEL.into(), record.slot.to_string());
        meta.annotations.retain(|key, _| !DELETE_FIRST_ANNOTATIONS.contains(&key.as_str()));
        if record.undo_result != Some(ReplacementResult::Postponed) {
            meta.annotations.remove(names::REPLACE_ANNOTATION);
        }
    });
    Ok(Transition::Act(attach, Awaited::BeingUndone(old)))
}

fn finish_undo<'a>(facts: &'a Facts, record: &mut Replacement, old: Who<'a>) -> Next<'a> {
    record.step = ReplacementStep::Undoing;
    record.undo_result.get_or_insert(ReplacementResult::Cancelled);
    if let Some(leaving) = facts.roster.in_slot(record.slot).find(|master| !master.is(old)) {
        return Err(Awaited::SuccessorGoing { old, leaving });
    }
    adoption::check_one(facts, old, record.slot)?;
    // Repair comes back when this ends, and must not find a set that still has the failed template.
    for slot in facts.roster.slots().filter(|_| !facts.is_opting_out()) {
        holds::check_template_in_force(facts, slot)?;
    }
    settle(facts, record, None)
}

/// Finds a replacement that someone else began, or whose record was lost.
pub fn noticed_in(facts: &Facts, slot: u8) -> Option<Replacement> {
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
    facts.ledger.sighting_of(old.name()).is_some_and(|it| it.member_down_since.is_some())
}
