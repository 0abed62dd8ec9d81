//! Judges the new Machine of a replacement, and counts the attempts.

use chrono::TimeDelta;
use quorate_api::Replacement;

use crate::{
    json,
    plan::{Facts, Wait, clock, installer, roster::Master, template::SlotTemplate, wait::wait},
    platform::{self, essence},
};

const FIRST_BACK_OFF: TimeDelta = TimeDelta::seconds(10);
const LONGEST_BACK_OFF: TimeDelta = TimeDelta::minutes(10);
/// A provider's error can be a whole HTTP reply.
const ERROR_CHARS_KEPT: usize = 1000;

/// Notes the present attempt's Machine in the record. A new template starts the count again.
pub fn note(facts: &Facts, record: &mut Replacement, new: &Master, template: &SlotTemplate) {
    if record.new_machine != new.name() {
        let is_first =
            record.new_machine.is_empty() || (facts.rollback.is_none() && !counts_for(record, template));
        record.attempt = if is_first { 1 } else { record.attempt.saturating_add(1) };
        record.new_machine = new.name().into();
        record.template_digest = json::digest(&essence(&template.effective));
        record.retry_at = None;
        record.free_to_join_since = None;
    }
    if let Some(error) = new.machine.provider_error() {
        record.last_error = error.chars().take(ERROR_CHARS_KEPT).collect();
    }
}

fn counts_for(record: &Replacement, template: &SlotTemplate) -> bool {
    record.template_digest == json::digest(&essence(&template.effective))
}

pub fn is_last(facts: &Facts, record: &Replacement, template: &SlotTemplate) -> bool {
    record.attempt >= facts.spec().rollout.max_attempts() && counts_for(record, template)
}

/// Whether `startupTimeout` is up. It does not run while something else keeps the Machine from joining.
pub fn has_timed_out(facts: &Facts, record: &mut Replacement, is_blocked: bool) -> bool {
    if is_blocked {
        record.free_to_join_since = None;
        return false;
    }
    let since = *record.free_to_join_since.get_or_insert(facts.clock.timestamp());
    facts.clock.has_reached(clock::after(since, facts.spec().repair.startup_timeout().as_delta()))
}

/// Whether the attempt has failed, with the cause in the record if so.
pub fn has_failed(facts: &Facts, record: &mut Replacement, new: &Master) -> bool {
    // A voter that has died is repair's, like any other master.
    let is_dead_voter = new.is_voter() && new.down_since().is_some();
    let is_blocked = is_kept_out(facts, new)
        || is_dead_voter
        || waits_its_turn(facts, new)
        || check_way_is_clear(facts, new).is_err();
    let cause = if new.machine.has_failed() && !is_dead_voter {
        format!("Machine {} failed.", new.name())
    } else if has_timed_out(facts, record, is_blocked) {
        let timeout = facts.spec().repair.startup_timeout();
        format!(
            "Machine {} {} after {timeout} (spec.repair.startupTimeout).",
            new.name(),
            new.ailment().unwrap_or("is not ready")
        )
    } else {
        return false;
    };
    if new.machine.provider_error().is_none() {
        record.last_error = cause;
    }
    true
}

/// The etcd operator adds no member while another is unhealthy, learners included, which is not this Machine's fault.
fn is_kept_out(facts: &Facts, new: &Master) -> bool {
    // Another successor has a time-out of its own, and two must not wait for each other.
    let is_successor =
        |master: &Master| facts.stored_status().replacements().any(|it| it.new_machine == master.name());
    let is_in_the_way = |other: &Master| {
        other.may_be_a_learner() && !other.guard_is_ready && !other.is(new) && !is_successor(other)
    };
    new.node_is_ready()
        && (facts.roster.check_other_voters(new).is_err()
            || (!new.is_voter() && facts.roster.masters.iter().any(is_in_the_way)))
}

/// Whether the installer is busy with another Node, so that this one cannot have its etcd yet.
pub fn waits_its_turn(facts: &Facts, new: &Master) -> bool {
    let target = facts.rollouts.etcd().ok().flatten().and_then(|revisions| revisions.target());
    new.node_is_ready() && !new.is_voter() && target.is_some_and(|target| Some(target) != new.node_name())
}

/// Fails unless the new Machine may be deleted, by quorate or by its set.
pub fn check_may_discard(facts: &Facts, new: &Master) -> Result<(), Wait> {
    check_way_is_clear(facts, new)?;
    installer::check_may_discard(facts, new)
}

/// A Node that cannot go stalls the installer, so every Machine behind it would time out and be stuck in its turn.
pub fn check_way_is_clear(facts: &Facts, new: &Master) -> Result<(), Wait> {
    facts.roster.check_not_standing_down_for(new)?;
    let is_ahead = |other: &&Master| other.is_deleting() && other.node.is_some() && !other.is_sound();
    match facts.roster.masters.iter().find(is_ahead).filter(|_| new.node.is_some() && !new.is_voter()) {
        Some(other) => {
            wait!(MasterLeaving, "{} is not given up before {} has gone.", new.name(), other.name())
        }
        None => Ok(()),
    }
}

/// Doubles with each attempt. A short `startupTimeout` says that machines come quickly here, so it caps the wait too.
pub fn back_off(facts: &Facts, attempt: i32) -> TimeDelta {
    let doubled = FIRST_BACK_OFF * (1 << attempt.saturating_sub(1).clamp(0, 8));
    let cap = TimeDelta::seconds(facts.spec().repair.startup_timeout().as_delta().num_seconds() / 3);
    doubled.min(LONGEST_BACK_OFF).min(cap).max(TimeDelta::seconds(1))
}

/// The field that the replacement is meant to change and that admission changed back, if there is one.
pub fn overridden_field(
    facts: &Facts,
    old: Option<&Master>,
    new: &Master,
    template: &SlotTemplate,
) -> Option<String> {
    let (own, wanted) = (essence(new.machine.provider_spec()), essence(&template.effective));
    let before =
        essence(old.and_then(|old| facts.templates.made_from(old)).or(template.last_working.as_ref())?);
    let size = platform::size_field(&wanted).map(|field| format!("/{field}"));
    json::leaves(&wanted).into_iter().find_map(|(pointer, value)| {
        let (had, has) = (before.pointer(&pointer), own.pointer(&pointer));
        let is_overridden =
            had != Some(value) && has != Some(value) && (has == had || Some(&pointer) == size.as_ref());
        is_overridden.then_some(pointer)
    })
}
