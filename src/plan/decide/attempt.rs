//! Judges the new Machine of a replacement, and counts the attempts.

use chrono::TimeDelta;
use quorate_api::{Replacement, ReplacementStep, Time};
use serde_json::Value;

use super::failure::Failure;
use crate::{
    json,
    plan::{
        evidence::{
            Master, MemberHealth,
            places::{Need, Occupant, Room},
        },
        facts::Facts,
        intent::SlotTemplate,
        safety::{capacity, learner, prospects},
        terms::{clock, excerpt},
    },
    platform::{self, essence},
};

const FIRST_BACK_OFF: TimeDelta = TimeDelta::seconds(10);
const LONGEST_BACK_OFF: TimeDelta = TimeDelta::minutes(10);

/// A slot that is to get a new master. Its old Machine, if it has one, is detached or deleting.
#[derive(Clone, Copy)]
pub struct Slot<'a> {
    pub facts: &'a Facts<'a>,
    pub old: Option<&'a Master<'a>>,
    pub number: u8,
    pub template: &'a SlotTemplate,
    /// Whether it is being added, and the control plane can do without it.
    pub is_dispensable: bool,
}

impl<'a> Slot<'a> {
    /// The old Machine, until it is deleted.
    pub fn old_undeleted(&self) -> Option<&'a Master<'a>> {
        self.old.filter(|old| !old.is_deleting())
    }

    /// The old Machine, while it could be attached again.
    pub fn old_to_keep(&self) -> Option<&'a Master<'a>> {
        self.old.filter(|old| old.can_be_kept())
    }

    /// Whether there is a master or a template to go back to. Without either, the only way is to keep trying.
    pub fn can_roll_back(&self) -> bool {
        let differs = |working| platform::differ_beyond_balancers(working, &self.template.wanted);
        // A repair did not start with what is wanted, so its failure says nothing of that.
        let is_repair = self.facts.templates.candidates.get(&self.number).is_some_and(|it| it.is_repair);
        self.is_dispensable
            || self.old_to_keep().is_some()
            || (!is_repair
                && self.facts.rollback.is_none()
                && self.template.fallback.as_ref().is_some_and(differs))
    }

    /// Empty while the slot has a master.
    pub fn candidates(&self) -> &'a [Value] {
        self.facts.templates.candidates.get(&self.number).map_or(&[], |it| &it.all)
    }
}

/// Notes the present attempt's Machine in the record. A new template starts the count again.
pub fn count(slot: Slot, record: &mut Replacement, new: &Master) {
    if record.new_machine != new.name() {
        record.attempt = match () {
            () if slot.facts.rollback.is_none() && !counts_for(slot, record) => 1,
            // The first Machine, or the one after a Machine that was put off through no fault of its own.
            () if record.new_machine.is_empty() => record.attempt.max(1),
            () => record.attempt.saturating_add(1),
        };
        record.new_machine = new.name().into();
        record.template_digest = slot.template.digest();
        record.retry_at = None;
        record.free_to_join_since = None;
    }
    // The bare-metal provider reports its wait for a host as an error.
    let is_a_wait = slot.facts.places.awaited_by(new).is_some()
        && new.machine.status.error_reason.as_deref() == Some("InsufficientResources");
    if let Some(error) = new.machine.provider_error().filter(|_| !is_a_wait) {
        record.last_error = excerpt(error);
    }
}

fn counts_for(slot: Slot, record: &Replacement) -> bool {
    record.template_digest == slot.template.digest()
}

/// A set that makes no Machine has had its attempt too, and the next candidate gets its turn.
pub fn count_one_without_a_machine(slot: Slot, record: &mut Replacement) {
    record.attempt = record.attempt.saturating_add(1 + i32::from(record.retry_at.take().is_some()));
    record.template_digest = slot.template.digest();
    record.new_machine.clear();
    record.free_to_join_since = Some(slot.facts.clock.timestamp());
}

pub fn is_last(slot: Slot, record: &Replacement) -> bool {
    record.attempt >= slot.facts.spec().rollout.max_attempts() && counts_for(slot, record)
}

/// `startupTimeout` does not run while something else holds the attempt up, and then starts over.
pub fn keep_time(facts: &Facts, record: &mut Replacement, is_held_up: bool) {
    let since = record.free_to_join_since.map_or(facts.clock.timestamp(), |it| facts.clock.past(it));
    record.free_to_join_since = (!is_held_up).then_some(since);
}

pub fn deadline(facts: &Facts, record: &Replacement) -> Option<Time> {
    Some(clock::after(facts.watched(record.free_to_join_since?), facts.startup_timeout().as_delta()))
}

pub fn has_timed_out(facts: &Facts, record: &Replacement) -> bool {
    deadline(facts, record).is_some_and(|deadline| facts.clock.has_reached(deadline))
}

/// Whether the last attempt's Machine is still there.
pub fn is_making_way(facts: &Facts, record: &Replacement) -> bool {
    facts.roster.in_slot(record.slot).any(|master| master.name() == record.new_machine)
}

pub fn set_has_timed_out(facts: &Facts, record: &Replacement) -> bool {
    record.step == ReplacementStep::Provisioning
        && !is_making_way(facts, record)
        && has_timed_out(facts, record)
}

pub fn failure_of<'a>(facts: &Facts, record: &Replacement, new: &'a Master) -> Option<Failure<'a>> {
    if new.machine.has_failed() && !new.is_voter() {
        return Some(Failure::MachineFailed(new));
    }
    (!is_held_up(facts, new) && has_timed_out(facts, record)).then_some(Failure::TimedOut(new))
}

/// Whether something that is not this Machine's fault keeps it from joining.
pub fn is_held_up(facts: &Facts, new: &Master) -> bool {
    // A voter that has died is repair's, like any other master.
    let is_dead_voter = new.is_voter() && new.down_since().is_some();
    // A voter with no guard was drained, or its operator took the guards away.
    let is_left_alone = new.health().is(MemberHealth::NoGuard) || new.maintenance.is_some();
    is_dead_voter
        || is_left_alone
        || has_no_place_to_take(facts, new)
        || prospects::check_provider_answers_for_all(facts, new).is_err()
        || is_kept_out(facts, new)
        || installer_is_elsewhere(facts, new)
        || learner::check_no_attempt_is_ahead_of(facts, new).is_err()
}

/// With a host free, a Machine that gets none has a fault of its own.
fn has_no_place_to_take(facts: &Facts, new: &Master) -> bool {
    let has_one_free = || {
        let room =
            capacity::room_for(facts, new.machine.provider_spec(), &|it| capacity::is_spare_or_own(it, new));
        matches!(room, Ok(Room::Found(hosts)) if hosts.iter().any(|it| it.occupant == Occupant::Nobody))
    };
    facts.places.awaited_by(new).is_some_and(|need| need == Need::Address || !has_one_free())
}

/// The etcd operator adds no member while another is unhealthy, learners included.
fn is_kept_out(facts: &Facts, new: &Master) -> bool {
    // Two successors must not wait for each other, so the older one's time runs out first.
    let is_ahead = |other: &Master| {
        other.has_guard && (other.created_at(), other.name()) < (new.created_at(), new.name())
    };
    let is_in_the_way = |other: &Master| {
        let is_unready_learner = other.may_be_a_learner() && !other.guard_is_ready && !other.is(new);
        is_unready_learner && (!facts.ledger.is_successor(other.name()) || is_ahead(other))
    };
    new.node_is_ready()
        && (facts.roster.voters.is_err()
            || facts.roster.unhealthy_voters(Some(new)).next().is_some()
            || (!new.is_voter() && facts.roster.masters.iter().any(is_in_the_way)))
}

/// Whether the installer is busy with another Node, so that this one cannot have its etcd yet.
fn installer_is_elsewhere(facts: &Facts, new: &Master) -> bool {
    let target = facts.installers.etcd_target();
    // D and E both have etcd's pod, and the installer waits on E, which cannot join while D is an unready learner.
    // If that stopped D's clock, neither would ever time out.
    let is_a_fellow = |other: &Master| {
        other.node_name() == target
            && other.is_attached()
            && !other.is_voter()
            && other.has_guard
            && new.has_guard
    };
    new.node_is_ready()
        && !new.is_voter()
        && target.is_some_and(|target| Some(target) != new.node_name())
        && !facts.roster.masters.iter().any(is_a_fellow)
}

/// Doubles with each attempt. A short `startupTimeout` says that machines come quickly here, so it caps the wait too.
pub fn back_off(facts: &Facts, attempt: i32) -> TimeDelta {
    let doubled = FIRST_BACK_OFF * (1 << attempt.saturating_sub(1).clamp(0, 8));
    let cap = TimeDelta::seconds(facts.startup_timeout().as_delta().num_seconds() / 3);
    doubled.min(LONGEST_BACK_OFF).min(cap).max(TimeDelta::seconds(1))
}

/// A slot that has no sound master keeps any Machine that has come as far as a Node.
pub fn is_outdated(slot: Slot, new: &Master) -> bool {
    let templates = &slot.facts.templates;
    let fits =
        [&slot.template.effective].into_iter().chain(slot.candidates()).any(|it| templates.fits(new, it));
    match slot.old_undeleted() {
        Some(old) => (!fits || templates.ages.is_too_old(new)) && (old.is_sound() || !new.has_had_a_node()),
        None => !fits && !new.has_had_a_node(),
    }
}

/// Set when another attempt would give a Machine that is just as outdated.
pub fn born_outdated<'a>(slot: Slot, record: &Replacement, new: &'a Master) -> Option<Failure<'a>> {
    let fits = slot.facts.templates.fits(new, &slot.template.effective);
    let was_overtaken =
        fits && slot.facts.spec().rollout.after.is_some_and(|after| after > record.started_at);
    let field = overridden_field(slot, new).filter(|_| fits);
    let is_for_good = field.is_some() || (is_outdated(slot, new) && is_last(slot, record) && !was_overtaken);
    is_for_good.then_some(Failure::BornOutdated(new, field))
}

/// The field that the replacement is meant to change and that admission changed back, if there is one.
fn overridden_field(slot: Slot, new: &Master) -> Option<String> {
    let (own, wanted) = (essence(new.machine.provider_spec()), essence(&slot.template.effective));
    let made_from = slot.old.and_then(|old| slot.facts.templates.made_from(old));
    let before = essence(made_from.or(slot.template.last_working.as_ref())?);
    let size = platform::size_field(&wanted).map(|field| format!("/{field}"));
    json::leaves(&wanted).into_iter().find_map(|(pointer, value)| {
        let (had, has) = (before.pointer(&pointer), own.pointer(&pointer));
        let is_overridden =
            had != Some(value) && has != Some(value) && (has == had || Some(&pointer) == size.as_ref());
        is_overridden.then_some(pointer)
    })
}
