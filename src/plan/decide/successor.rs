//! The stages that give a slot a new master that votes. A replacement and a growth both go through them.

use quorate_api::{Replacement, ReplacementResult, ReplacementStep};

use super::{
    action::Decided,
    attempt::{self, Slot},
    awaited::Awaited,
    failure::Failure,
    progress::{Next, Transition, move_past_attempts, settle},
    slot_sets,
};
use crate::plan::{
    evidence::Master,
    facts::Facts,
    safety::{
        Blocker, Who, dead_member,
        disruption::{self, Disruption},
        handover, holds, learner, prospects, removal, repair,
    },
    terms::{Deed, Step, clock, deed::Discarded},
};

pub enum Stage<'a> {
    /// The set is closed until the etcd operator has removed a dead voter. `early` is a Machine that it made before.
    AwaitingRemoval { early: Option<Who<'a>>, blocker: Blocker<'a> },
    /// The set has yet to make a Machine.
    AwaitingMachine,
    /// The new Machine boots and joins etcd.
    Joining(Who<'a>),
    /// The new Machine was made from a template that has changed since.
    Superseded(Who<'a>),
    /// The new Machine failed, and makes way for another after a back-off.
    Failed(Who<'a>, Failure<'a>),
    /// The change cannot succeed.
    RollingBack(Failure<'a>),
    /// The new master is a sound voter.
    Voting(Who<'a>),
}

pub fn newest<'a>(facts: &'a Facts, slot: u8) -> Option<Who<'a>> {
    facts.roster.in_slot(slot).rfind(|master| master.is_attached())
}

/// It also brings the record's count of attempts up to what the Machines show.
pub fn classify<'a>(slot: Slot<'a>, record: &mut Replacement) -> Decided<'a, Stage<'a>> {
    let (facts, new) = (slot.facts, newest(slot.facts, record.slot));
    if let Err(blocker) = dead_member::check_successor_may_come(facts, record.slot) {
        return Ok(Stage::AwaitingRemoval { early: new, blocker });
    }
    new.inspect(|new| attempt::count(slot, record, new));
    facts.roster.voters.as_ref()?;
    record.undo_result = None;
    Ok(match new {
        Some(new) => classify_attempt(slot, record, new),
        None if attempt::set_has_timed_out(facts, record) && slot.can_roll_back() => {
            Stage::RollingBack(Failure::NoMachine { slot: record.slot })
        }
        None => Stage::AwaitingMachine,
    })
}

fn classify_attempt<'a>(slot: Slot<'a>, record: &mut Replacement, new: Who<'a>) -> Stage<'a> {
    let facts = slot.facts;
    match attempt::born_outdated(slot, record, new) {
        Some(failure) if slot.can_roll_back() => return Stage::RollingBack(failure),
        Some(failure) => record.last_error = failure.text(facts),
        None if attempt::is_outdated(slot, new) => return Stage::Superseded(new),
        None => {}
    }
    if new.is_sound() {
        return Stage::Voting(new);
    }
    if new.is_voter() && slot.old_to_keep().is_some() && repair::is_on_the_last_rung(facts, new) {
        return Stage::RollingBack(Failure::DiedAfterJoining(new));
    }
    match attempt::failure_of(facts, record, new) {
        Some(failure) if attempt::is_last(slot, record) && slot.can_roll_back() => {
            Stage::RollingBack(failure)
        }
        Some(failure) => Stage::Failed(new, failure),
        None => Stage::Joining(new),
    }
}

pub fn advance<'a>(slot: Slot<'a>, record: &mut Replacement, stage: Stage<'a>) -> Next<'a> {
    let facts = slot.facts;
    match stage {
        Stage::AwaitingRemoval { early, blocker } => {
            Ok(Transition::Act(put_off(facts, record, early), blocker.into()))
        }
        Stage::AwaitingMachine => {
            let step = slot.old.and_then(|old| slot_sets::create_successor(facts, record, old));
            Ok(Transition::Act(step, await_machine(slot, record)))
        }
        Stage::Joining(new) => await_vote(facts, record, new),
        Stage::Superseded(new) => {
            record.step = ReplacementStep::Provisioning;
            discard(slot, record, new, Discarded::Superseded)
        }
        Stage::Failed(new, failure) => {
            record.last_error = failure.text(facts);
            retry(slot, record, new)
        }
        Stage::RollingBack(failure) => {
            record.last_error = failure.text(facts);
            if slot.old_to_keep().is_some() || slot.is_dispensable {
                (record.step, record.undo_result) =
                    (ReplacementStep::Undoing, Some(ReplacementResult::RolledBack));
            }
            Ok(Transition::RollBack(failure.rollback(facts, record, slot.is_dispensable)))
        }
        Stage::Voting(new) => match facts.roster.in_slot(record.slot).find(|master| !master.is(new)) {
            Some(leaving) => {
                move_past_attempts(record, ReplacementStep::Removing);
                Err(Awaited::PredecessorGoing { new, leaving })
            }
            None => settle(facts, record, None),
        },
    }
}

/// For a slot that has no set, so that no successor can come.
pub fn without_a_set<'a>(facts: &Facts, slot: u8) -> Next<'a> {
    match facts.roster.slot_is_taken(slot) {
        true => Err(Blocker::SlotHasNoSet(slot).into()),
        false => Ok(Transition::End(ReplacementResult::Cancelled)),
    }
}

fn put_off(facts: &Facts, record: &mut Replacement, early: Option<&Master>) -> Option<Step> {
    move_past_attempts(record, ReplacementStep::Provisioning);
    let early = early?;
    if record.new_machine == early.name() {
        record.new_machine.clear();
    }
    // A set that is not closed yet would make another at once.
    let is_closed =
        facts.roster.sets.get(&record.slot).is_some_and(|set| set.is_closed() && set.is_observed());
    is_closed.then(|| Step::delete(Deed::SuccessorPutOff, early.machine))
}

fn await_machine<'a>(filled: Slot, record: &mut Replacement) -> Awaited<'a> {
    let (facts, slot) = (filled.facts, record.slot);
    if std::mem::replace(&mut record.step, ReplacementStep::Provisioning) != ReplacementStep::Provisioning {
        record.free_to_join_since = None;
    }
    let is_making_way = attempt::is_making_way(facts, record);
    attempt::keep_time(facts, record, is_making_way);
    if attempt::has_timed_out(facts, record) {
        record.last_error = Failure::NoMachine { slot }.text(facts);
        if filled.candidates().len() > 1 {
            attempt::count_one_without_a_machine(filled, record);
        }
    }
    let deleted_at = facts.roster.in_slot(slot).filter_map(|it| it.machine.metadata.deletion_timestamp).max();
    match record.new_machine.is_empty() || is_making_way {
        true => Awaited::NoMachineYet {
            slot,
            since: None,
            since_by_objects: deleted_at.or(record.free_to_join_since),
        },
        false => Awaited::NoMachineYet { slot, since: record.free_to_join_since, since_by_objects: None },
    }
}

fn await_vote<'a>(facts: &'a Facts, record: &mut Replacement, new: Who<'a>) -> Next<'a> {
    record.step = if new.node.is_some() { ReplacementStep::Joining } else { ReplacementStep::Provisioning };
    record.retry_at = None;
    attempt::keep_time(facts, record, attempt::is_held_up(facts, new));
    if let Some(need) = facts.places.awaited_by(new) {
        return Err(Awaited::HostOrAddress(new, need));
    }
    let deadline = attempt::deadline(facts, record);
    if deadline.is_none() {
        prospects::check_provider_answers_for_all(facts, new)?;
        learner::check_has_not_failed(facts, new)?;
    }
    removal::check_none_is_left_behind(facts, new)?;
    Err(Awaited::Joining { new, since: record.free_to_join_since, deadline })
}

fn retry<'a>(slot: Slot<'a>, record: &mut Replacement, new: Who<'a>) -> Next<'a> {
    let (facts, error) = (slot.facts, record.last_error.clone());
    // One that votes is deleted for being unhealthy, which is repair's to allow.
    if new.is_voter()
        && let Err(hold) = repair::check_allowed(facts)
    {
        return Err(Awaited::FailedVoterKept { new, error, hold });
    }
    disruption::check(facts, new, Disruption::Discard)?;
    // The set makes the next Machine the moment this one is deleted, so the back-off comes before that.
    record.step = ReplacementStep::BackingOff;
    let now = facts.clock.timestamp();
    let latest = clock::after(now, attempt::back_off(facts, record.attempt));
    // A later time was stored by a clock that has since been put back.
    let until =
        *record.retry_at.insert(record.retry_at.map_or(latest, |it| if it > latest { now } else { it }));
    if !facts.clock.has_reached(until) {
        return Err(Awaited::BackingOff { new, attempt: record.attempt, until, error });
    }
    discard(slot, record, new, Discarded::Failed)
}

fn discard<'a>(slot: Slot<'a>, record: &Replacement, new: Who<'a>, why: Discarded) -> Next<'a> {
    handover::check_may_delete_new(slot.facts, slot.old_undeleted(), new, Disruption::Retry)?;
    holds::check_next_template(slot.facts, record.slot)?;
    Ok(Transition::Act(Some(Step::delete(Deed::AttemptDiscarded(why), new.machine)), Awaited::MakingWay(new)))
}
