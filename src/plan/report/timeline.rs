//! Keeps a replacement's story for `quorate history`. It goes by the objects' own times where it can, so that what
//! happened while no controller ran is dated rightly too.

use quorate_api::{
    Cause, Duration, PastReplacement, Replacement, ReplacementResult, StepTime, Time, Timeline, names,
};
use serde_json::Value;

use crate::{
    json,
    plan::{
        evidence::{Master, majority},
        facts::Facts,
        terms::{clock, excerpt, list, marks, sentences},
    },
    platform::{self, essence},
};

const HISTORY_KEPT: usize = 10;
const STEPS_KEPT: usize = 20;
const FIELDS_NAMED: usize = 3;

pub fn of(facts: &Facts, record: &Replacement) -> Timeline {
    let (mut timeline, now) = (record.timeline.clone(), facts.clock.timestamp());
    let old = facts.roster.masters.iter().find(|master| master.name() == record.machine);
    if timeline.steps.is_empty() {
        timeline.because = excerpt(&because(facts, record, old));
    }
    if timeline.steps.last().is_none_or(|last| last.step != record.step) {
        timeline.steps.push(StepTime { step: record.step, at: now });
    }
    if timeline.steps.len() > STEPS_KEPT {
        timeline.steps.drain(STEPS_KEPT / 2..timeline.steps.len() - STEPS_KEPT / 2);
    }
    if let Some(old) = old {
        timeline.deleted_at = old.machine.metadata.deletion_timestamp;
        timeline.died_at = match timeline.deleted_at {
            None => death_of(old),
            // Once its Machine is deleted, a master goes down because it is let go, often within that very second.
            Some(_) if !record.timeline.steps.is_empty() => timeline.died_at,
            Some(deleted) => death_of(old)
                .filter(|died| *died < deleted || (*died == deleted && record.cause == Cause::Unhealthy)),
        };
    }
    follow_risk(facts, &mut timeline, record.timeline.steps.is_empty());
    timeline
}

/// The stored history, with the records that end now.
pub fn history(facts: &Facts, ended: &[(Replacement, ReplacementResult)]) -> Vec<PastReplacement> {
    let now = facts.clock.timestamp();
    let close = |(record, result): &(Replacement, ReplacementResult)| {
        let mut timeline = of(facts, record);
        add_risk_until(&mut timeline, now);
        let seconds = u32::try_from((now - record.started_at).num_seconds()).unwrap_or_default();
        let Replacement {
            slot, machine, new_machine, cause, attempt: attempts, started_at, last_error, ..
        } = record.clone();
        let (result, duration) = (*result, Duration::from_secs(seconds).to_string());
        PastReplacement {
            slot,
            machine,
            new_machine,
            cause,
            result,
            attempts,
            started_at,
            duration,
            last_error,
            timeline,
        }
    };
    ended
        .iter()
        .rev()
        .map(close)
        .chain(facts.ledger.memory.history.iter().cloned())
        .take(HISTORY_KEPT)
        .collect()
}

fn death_of(master: &Master) -> Option<Time> {
    let has_died = !master.is_sound() && master.has_had_a_node();
    master.ailing_since().into_iter().chain(master.instance_lost_at).min().filter(|_| has_died)
}

fn follow_risk(facts: &Facts, timeline: &mut Timeline, is_new: bool) {
    let (roster, now) = (&facts.roster, facts.clock.timestamp());
    let Ok(voters) = &roster.voters else { return };
    let (well, ailing): (Vec<_>, Vec<_>) = roster
        .masters
        .iter()
        .filter(|master| master.is_voter())
        .partition(|master| master.is_healthy_voter());
    if roster.healthy_voters() > majority(voters.len()) {
        let last_return = well.iter().filter_map(|master| master.guard_changed_at).max();
        let end = last_return.filter(|time| Some(*time) > timeline.at_risk_since).unwrap_or(now);
        add_risk_until(timeline, end.min(now));
    } else if timeline.at_risk_since.is_none() {
        // Only at the start can the loss lie far back without having been counted already.
        let last_loss = ailing.iter().filter_map(|master| master.ailing_since()).max().or(timeline.died_at);
        timeline.at_risk_since = Some(last_loss.filter(|_| is_new).unwrap_or(now).min(now));
    }
}

fn add_risk_until(timeline: &mut Timeline, end: Time) {
    let stretch = timeline.at_risk_since.take().map_or(0, |since| (end - since).num_seconds().max(0));
    timeline.seconds_at_risk = timeline.seconds_at_risk.saturating_add(stretch);
}

fn because(facts: &Facts, record: &Replacement, old: Option<&Master>) -> String {
    match (record.cause, old) {
        (Cause::Outdated, Some(old)) => why_outdated(facts, old),
        (Cause::Unhealthy, Some(old)) => {
            format!("{} {}.", old.name(), old.health().ailment().unwrap_or("was down"))
        }
        (Cause::Requested, old) => {
            let reason = old.and_then(|it| it.machine.metadata.annotation(names::REASON_ANNOTATION));
            reason.map_or("Someone asked for it.".into(), |it| format!("Someone asked for it: {it}"))
        }
        (Cause::Lost, _) => "It was marked as lost after a restore.".into(),
        (Cause::Retired, _) if facts.scaling.rollback().is_some() => {
            "The growth that added its slot failed.".into()
        }
        (Cause::Added | Cause::Retired, _) => {
            facts.scaling.replicas.map(|count| format!("spec.replicas was {count}.")).unwrap_or_default()
        }
        (_, Some(_)) => "Its Machine was deleted.".into(),
        (_, None) => "Its Machine went while quorate was not looking.".into(),
    }
}

fn why_outdated(facts: &Facts, old: &Master) -> String {
    let templates = &facts.templates;
    let Some((from, to)) = templates.made_from(old).zip(templates.of(old)) else { return String::new() };
    let has_a_new_image = !to.pin.is_alike_in(from, &to.desired);
    let (from, to) = (essence(from), essence(&to.desired));
    let is_resized = platform::size(&from) != platform::size(&to)
        || platform::has_less(&from, &to).or(platform::has_less(&to, &from)).is_some();
    let choice = facts.autoscaling.as_ref().filter(|_| is_resized).map_or("", |it| it.explanation.as_str());
    let changed = json::leaves(&to).into_iter().filter(|(path, value)| from.pointer(path) != Some(value));
    // Any other text could be user data, which has no place in a history that people pass around.
    let is_a_size =
        |value: &Value| value.is_number() || platform::size(&to).is_some_and(|size| value == size);
    let said = changed.take(FIELDS_NAMED).map(|(path, value)| match from.pointer(&path) {
        Some(before) if is_a_size(value) => format!("{path} from {before} to {value}"),
        _ => path,
    });
    let reason =
        marks::read_reason(facts.control_plane).map(|it| format!("Reason: {it}")).unwrap_or_default();
    let ages = &templates.ages;
    let cutoff = ages.cutoff_for(old).filter(|after| *after <= facts.clock.now());
    match (list(said), cutoff, facts.spec().rollout.max_age.filter(|_| ages.is_too_old(old))) {
        (fields, ..) if !fields.is_empty() => {
            sentences([format!("Its template changed {fields}.").as_str(), choice, &reason])
        }
        _ if has_a_new_image => "Its template changed the boot image.".into(),
        (_, Some(after), _) => format!("It was older than spec.rollout.after, {}.", clock::show(after)),
        (.., Some(age)) => format!("Its turn had come by spec.rollout.maxAge, {age}."),
        _ => "Its template lost a field.".into(),
    }
}
