//! Takes one replacement a step further: forward while that can succeed, back while that is safe.

use quorate_api::{Party, Replacement, ReplacementResult, ReplacementStep, Rollback, Time, names};

use super::{
    attempt,
    outcome::{Transition, own_step},
    scale,
    slot::Slot,
    stage::{self, Stage},
};
use crate::{
    model::DELETE_FIRST_ANNOTATIONS,
    plan::{
        decide::{
            calm, capacity,
            disruption::{self, Disruption},
            preflight, repair, standing_down,
        },
        evidence::{Master, ownership},
        facts::Facts,
        intent::{adoption, request::Request},
        terms::{Queue, Reason, Remedy, Step, StepReason, Wait, clock},
    },
};

/// Changes the record to what status should store.
pub fn advance(facts: &Facts, record: &mut Replacement) -> Transition {
    // Only the wait for calm puts this back, so any other wait starts it again.
    let calm_since = record.calm_since.take();
    let was_settling = record.step == ReplacementStep::Settling;
    let transition = match stage::classify(facts, record) {
        Stage::Starting { old } => Ok(detach(facts, record, old)),
        Stage::Opening => Ok(scale::open(facts, record)),
        Stage::CalledOff => Err(scale::call_off(facts, record)),
        Stage::Closing => scale::close(facts, record),
        Stage::AwaitingRemoval { early, wait } => Ok(await_removal(facts, record, early, wait)),
        Stage::AwaitingMachine { slot } => Err(await_machine(slot, record)),
        Stage::Joining { new } => await_vote(facts, record, new),
        Stage::Superseded { slot, new } => {
            record.step = ReplacementStep::Provisioning;
            discard(slot, record, new, "its template has changed")
        }
        Stage::Failed { slot, new, error } => retry(slot, record, new, error),
        Stage::OnTrial { old, new } => hand_over(facts, record, old, new, calm_since),
        Stage::Removing { new, leaving } => {
            move_past_attempts(record, ReplacementStep::Removing);
            Err(Reason::Removing
                .about(new, format!("{} is on its way out.", leaving.name()))
                .waits_its_turn(Party::MachineAPI, facts.read_events_of(leaving))
                .in_queue(Queue::Behind(leaving.into())))
        }
        Stage::RollingBack { slot, reason, error } => Ok(roll_back(slot, record, reason, error)),
        Stage::Reattaching { slot, old, new } => reattach(slot, record, old, new),
        Stage::Undoing { old } => finish_undo(facts, record, old),
        Stage::Settling => settle(facts, record, calm_since.filter(|_| was_settling)),
        Stage::Suspended(wait) => Err(wait),
        Stage::Withdrawn => Ok(Transition::Forget),
        Stage::Abandoned => Ok(Transition::End(ReplacementResult::Cancelled)),
    };
    transition.unwrap_or_else(Transition::Wait)
}

pub fn starting(facts: &Facts, old: &Master) -> Wait {
    own_step(facts, Reason::Replacing, old, format!("The replacement of {} is starting.", old.name()))
}

fn detach(facts: &Facts, record: &Replacement, old: &Master) -> Transition {
    if preflight::cause_to_replace(facts, old) != Some(record.cause)
        || preflight::check(facts, old, record.cause).is_err()
    {
        return Transition::Forget;
    }
    let message =
        format!("Detached Machine {} from its MachineSet, which now makes its successor.", old.name());
    let detach = Step::edit(StepReason::MachineDetached, message, old.machine, |machine| {
        let meta = &mut machine.metadata;
        meta.owner_references.retain(|owner| !ownership::is_our_set(owner, facts.snapshot));
        meta.labels.remove(names::SLOT_LABEL);
        meta.labels.insert(names::REPLACING_SLOT_LABEL.into(), record.slot.to_string());
    });
    Transition::Act(detach.map(Step::claimed), starting(facts, old))
}

fn await_removal(facts: &Facts, record: &mut Replacement, early: Option<&Master>, wait: Wait) -> Transition {
    move_past_attempts(record, ReplacementStep::Provisioning);
    let Some(early) = early else { return Transition::Wait(wait) };
    if record.new_machine == early.name() {
        record.new_machine.clear();
    }
    // A set that is not closed yet would make another at once.
    let is_closed =
        facts.roster.sets.get(&record.slot).is_some_and(|set| set.is_closed() && set.is_observed());
    let message = format!(
        "Deleted the new Machine {}, whose Node must not come before a dead member is out.",
        early.name()
    );
    Transition::Act(
        is_closed.then(|| Step::delete(StepReason::SuccessorPutOff, message, early.machine)),
        wait,
    )
}

fn await_machine(slot: Slot, record: &mut Replacement) -> Wait {
    let (facts, roster) = (slot.facts, &slot.facts.roster);
    if std::mem::replace(&mut record.step, ReplacementStep::Provisioning) != ReplacementStep::Provisioning {
        record.free_to_join_since = None;
    }
    let is_making_way = attempt::is_making_way(facts, record);
    attempt::keep_time(facts, record, is_making_way);
    if attempt::has_timed_out(facts, record) {
        record.last_error = attempt::no_machine(record);
    }
    // A set makes a Machine as soon as its last one is deleted, unless it is closed then, which only status remembers.
    let deleted_at =
        roster.in_slot(record.slot).filter_map(|it| it.machine.metadata.deletion_timestamp).max();
    let made_at = roster.sets.get(&record.slot).map(|set| set.metadata.creation_timestamp);
    let since = match record.new_machine.is_empty() || is_making_way {
        true => deleted_at.or(record.free_to_join_since).filter(|_| facts.stored_status().waits.is_empty()),
        false => record.free_to_join_since,
    };
    let subject = roster.subject_of_slot(record.slot);
    let remedy = Remedy::describe("Put right what its Events name.", facts.namespace(), subject.as_str());
    Reason::Provisioning
        .about(subject, format!("The MachineSet of slot {} has not made a Machine yet.", record.slot))
        .waits_for(Party::MachineAPI, remedy)
        .since(since.map(|since| since.max(made_at.unwrap_or(since))))
}

fn await_vote(facts: &Facts, record: &mut Replacement, new: &Master) -> Result<Transition, Wait> {
    let (step, reason, party) = match new.node {
        Some(_) => (ReplacementStep::Joining, Reason::Joining, Party::EtcdOperator),
        None => (ReplacementStep::Provisioning, Reason::Provisioning, Party::Cloud),
    };
    (record.step, record.retry_at) = (step, None);
    attempt::keep_time(facts, record, attempt::is_held_up(facts, new));
    capacity::check_has_its_place(facts, new)?;
    if attempt::deadline(facts, record).is_none() {
        disruption::check_has_not_failed_as_learner(facts, new)?;
    }
    disruption::check_none_is_left_behind(facts, new)?;
    let ailment = new.health().ailment().unwrap_or("is starting");
    let problem = reason.about(new, format!("The new Machine {} {ailment}.", new.name()));
    Err(match attempt::deadline(facts, record) {
        Some(deadline) => {
            let remedy = "Nothing is needed: at the deadline it counts as failed.";
            problem.waits_for(party, remedy).since(record.free_to_join_since).until(deadline)
        }
        None => problem.waits_its_turn(party, Remedy::check_etcd_operator("Check the etcd operator.")),
    })
}

fn retry(slot: Slot, record: &mut Replacement, new: &Master, error: String) -> Result<Transition, Wait> {
    let facts = slot.facts;
    record.last_error = error;
    // One that votes is deleted for being unhealthy, which is repair's to allow.
    if let Some(hold) = new.is_voter().then(|| repair::check_allowed(facts).err()).flatten() {
        let remedy = repair::offer_deletion(facts, "Mend it, or delete it.".into(), &[new]);
        let message = format!("{} {}", record.last_error, hold.message);
        return Err(Reason::MasterUnhealthy.about(new, message).needs_a_person(remedy));
    }
    disruption::check(facts, new, Disruption::Discard)?;
    // The set makes the next Machine the moment this one is deleted, so the back-off comes before that.
    record.step = ReplacementStep::BackingOff;
    let back_off = attempt::back_off(facts, record.attempt);
    let retry_at = *record.retry_at.get_or_insert(clock::after(facts.clock.timestamp(), back_off));
    if !facts.clock.has_reached(retry_at) {
        let message = format!(
            "Attempt {} failed, and the next is at {}: {}",
            record.attempt,
            clock::show(retry_at),
            record.last_error
        );
        return Err(Reason::BackingOff.about(new, message).ends_at(retry_at));
    }
    discard(slot, record, new, "it failed")
}

fn discard(slot: Slot, record: &Replacement, new: &Master, why: &str) -> Result<Transition, Wait> {
    let (facts, name) = (slot.facts, new.name());
    check_may_give_up_on(slot, new, Disruption::Retry)?;
    facts.templates.check_in_force(&facts.roster, record.slot)?;
    let message = format!("Deleted the new Machine {name}, because {why}.");
    let wait =
        own_step(facts, Reason::Provisioning, new, format!("The new Machine {name} makes way for another."));
    Ok(Transition::Act(Some(Step::delete(StepReason::AttemptDiscarded, message, new.machine)), wait))
}

fn check_may_give_up_on(slot: Slot, new: &Master, how: Disruption) -> Result<(), Wait> {
    // An old master that is restarting may not come back.
    slot.old_undeleted().and_then(Master::restart).map_or(Ok(()), Err)?;
    disruption::check(slot.facts, new, how).map(drop)
}

fn move_past_attempts(record: &mut Replacement, step: ReplacementStep) {
    (record.step, record.retry_at, record.free_to_join_since) = (step, None, None);
}

/// Time never stands in for any of these checks.
fn hand_over(
    facts: &Facts,
    record: &mut Replacement,
    old: &Master,
    new: &Master,
    calm_since: Option<Time>,
) -> Result<Transition, Wait> {
    move_past_attempts(record, ReplacementStep::Joining);
    if old.is_sound() {
        calm::check_pods_are_handed_over(facts, old, new)?;
    }
    // While its installer is stuck on the old master, the new one gets no API server.
    if facts.rollouts.stuck_on(old).all(|kind| kind != "KubeAPIServer") {
        facts.balancers.check_serving(new)?;
    }
    standing_down::check(&facts.roster)?;
    // The installer may be stuck on an old master that has died, and then no calm comes while it stays.
    if old.is_sound() {
        record.calm_since = calm_since;
        calm::check_settled(facts, Some(old), &mut record.calm_since)?;
    } else {
        calm::check_is_no_blip(facts, old)?;
    }
    disruption::check(facts, old, Disruption::DeleteReplaced)?;
    let message = format!("Deleted Machine {}, now that {} has taken its place.", old.name(), new.name());
    let wait = own_step(facts, Reason::Removing, old, format!("{} is about to be deleted.", old.name()));
    Ok(Transition::Act(Some(Step::delete(StepReason::OldMasterDeleted, message, old.machine)), wait))
}

/// Rolls the change back, and the replacement too where the old Machine can stay.
fn roll_back(slot: Slot, record: &mut Replacement, reason: Reason, error: String) -> Transition {
    let change = if slot.is_dispensable { "growth to five masters" } else { "change" };
    let message = format!(
        "The {change} was rolled back in slot {} after {} attempt(s). To try again, change the template, or give the \
         annotation {} a new value. The cause: {error}",
        record.slot,
        record.attempt,
        names::RETRY_ANNOTATION,
    );
    record.last_error = error;
    if slot.old_to_keep().is_some() || slot.is_dispensable {
        (record.step, record.undo_result) = (ReplacementStep::Undoing, Some(ReplacementResult::RolledBack));
    }
    let wait = own_step(
        slot.facts,
        Reason::Undoing,
        slot.facts.roster.subject_of_slot(record.slot),
        message.clone(),
    );
    let Request { spec_digest: request_digest, change_digest, .. } = Request::of(slot.facts.control_plane);
    let reason = reason.to_string();
    Transition::RollBack(Rollback { slot: record.slot, reason, message, request_digest, change_digest }, wait)
}

fn reattach(
    slot: Slot,
    record: &mut Replacement,
    old: &Master,
    new: Option<&Master>,
) -> Result<Transition, Wait> {
    (record.step, record.retry_at) = (ReplacementStep::Undoing, None);
    record.undo_result.get_or_insert(ReplacementResult::Cancelled);
    // Attaching has the set delete a Machine, which standing down forbids.
    standing_down::check(&slot.facts.roster)?;
    new.map_or(Ok(()), |new| check_may_give_up_on(slot, new, Disruption::Discard))?;
    let name = old.name();
    let message = format!("Attached Machine {name} to its MachineSet again, which deletes the newer one.");
    let attach = Step::edit(StepReason::MachineReattached, message, old.machine, |machine| {
        let meta = &mut machine.metadata;
        meta.labels.remove(names::REPLACING_SLOT_LABEL);
        meta.labels.insert(names::SLOT_LABEL.into(), record.slot.to_string());
        meta.annotations.retain(|key, _| {
            key != names::REPLACE_ANNOTATION && !DELETE_FIRST_ANNOTATIONS.contains(&key.as_str())
        });
    });
    let wait =
        own_step(slot.facts, Reason::Undoing, old, format!("The replacement of {name} is being undone."));
    Ok(Transition::Act(attach.map(Step::claimed), wait))
}

fn finish_undo(facts: &Facts, record: &mut Replacement, old: &Master) -> Result<Transition, Wait> {
    record.step = ReplacementStep::Undoing;
    record.undo_result.get_or_insert(ReplacementResult::Cancelled);
    if let Some(other) = facts.roster.in_slot(record.slot).find(|master| !master.is(old)) {
        let problem = Reason::Undoing
            .about(old, format!("{} stays, and {} is on its way out.", old.name(), other.name()));
        let remedy = facts.read_events_of(other);
        // Its set deletes it at once, whatever the revision that it has stalled does.
        return Err(match other.is_deleting() {
            true => problem.waits_its_turn(Party::MachineAPI, remedy).in_queue(Queue::Behind(other.into())),
            false => problem.waits_for(Party::MachineAPI, remedy),
        });
    }
    adoption::check_adopted(&facts.roster, old, record.slot)?;
    // Repair comes back when this ends, and must not find a set that still has the failed template.
    let mut slots = facts.roster.slots().filter(|_| !facts.is_opting_out());
    slots.try_for_each(|slot| facts.templates.check_in_force(&facts.roster, slot))?;
    settle(facts, record, None)
}

fn settle(facts: &Facts, record: &mut Replacement, calm_since: Option<Time>) -> Result<Transition, Wait> {
    move_past_attempts(record, ReplacementStep::Settling);
    let holder = if record.undo_result.is_some() { &record.machine } else { &record.new_machine };
    // What becomes of that master from here on is another replacement.
    let is_in_place = facts.roster.in_slot(record.slot).any(|it| it.name() == holder && it.is_attached());
    let is_gone = record.ends_its_slot() && !facts.roster.slot_is_taken(record.slot);
    if (is_in_place || is_gone) && !facts.is_opting_out() {
        record.calm_since = calm_since;
        calm::check_settled(facts, None, &mut record.calm_since)?;
    }
    Ok(Transition::End(record.undo_result.unwrap_or(ReplacementResult::Succeeded)))
}
