//! Notices when someone keeps undoing quorate's writes, and spaces those out. A patch holds only what differs, so a
//! value that has to be written again was changed by someone else.

use std::{collections::BTreeMap, time::Duration};

use serde_json::Value;
use tokio::time::Instant;

use crate::{
    back_off::BackOff,
    model::Contest,
    plan::{Step, Write},
};

/// One or two reversals may be a person's experiment, and are undone at once.
const REPEATS_OF_A_CONTEST: u32 = 3;
const DELAY: BackOff = BackOff { first: Duration::from_secs(1), longest: Duration::from_secs(60) };
const REPORTED_FOR_AT_LEAST: Duration = Duration::from_secs(10);
/// Longer than the three minutes after which a deployment tool looks again.
const FORGET_AFTER: Duration = Duration::from_secs(600);

/// By kind and name.
#[derive(Default)]
pub struct Contests(BTreeMap<(String, String), Record>);

struct Record {
    /// What quorate last wrote, by JSON pointer.
    written: BTreeMap<String, Value>,
    repeats: u32,
    last_repeat: Instant,
    /// How long the next repeat waits. None until the repeats count as a contest.
    delay: Option<Duration>,
    /// Between the last two repeats.
    gap: Duration,
    manager: Option<String>,
}

impl Record {
    fn is_repeated_by(&self, step: &Step) -> bool {
        !step.is_disruptive()
            && fields_of(step).iter().any(|(field, value)| self.written.get(field) == Some(value))
    }

    fn reported_until(&self) -> Option<Instant> {
        Some(self.last_repeat + (2 * self.delay?.max(self.gap)).max(REPORTED_FOR_AT_LEAST))
    }
}

impl Contests {
    /// `manager` is the last other writer of the object, as it was before this step.
    pub fn note(&mut self, step: &Step, manager: Option<&str>, now: Instant) {
        self.0.retain(|_, record| now - record.last_repeat < FORGET_AFTER);
        let record = self.0.entry(key_of(step)).or_insert_with(|| Record {
            written: BTreeMap::new(),
            repeats: 0,
            last_repeat: now,
            delay: None,
            gap: Duration::ZERO,
            manager: None,
        });
        if record.is_repeated_by(step) {
            (record.repeats, record.gap) = (record.repeats.saturating_add(1), now - record.last_repeat);
            record.last_repeat = now;
            record.delay = (record.repeats >= REPEATS_OF_A_CONTEST)
                .then(|| DELAY.after(record.delay.unwrap_or_default()));
            record.manager = manager.map(str::to_owned).or(record.manager.take());
        }
        if !matches!(step.write, Write::Patch { .. }) {
            record.written.clear();
        }
        for (field, value) in fields_of(step) {
            let is_within =
                |inner: &str, outer: &str| inner.strip_prefix(outer).is_some_and(|it| it.starts_with('/'));
            record.written.retain(|other, _| !is_within(other, &field) && !is_within(&field, other));
            record.written.insert(field, value);
        }
    }

    pub fn due_at(&self, step: &Step) -> Option<Instant> {
        let record = self.0.get(&key_of(step)).filter(|record| record.is_repeated_by(step))?;
        Some(record.last_repeat + record.delay?)
    }

    pub fn reported(&self, now: Instant) -> Vec<Contest> {
        let lasting =
            self.0.iter().filter(|(_, record)| record.reported_until().is_some_and(|until| now < until));
        let contest = |((kind, name), record): (&(String, String), &Record)| Contest {
            kind: kind.clone(),
            name: name.clone(),
            manager: record.manager.clone(),
        };
        lasting.map(contest).collect()
    }

    /// When the next one ends, if nothing more happens.
    pub fn next_end(&self, now: Instant) -> Option<Instant> {
        self.0.values().filter_map(Record::reported_until).filter(|until| now < *until).min()
    }
}

fn key_of(step: &Step) -> (String, String) {
    (step.kind.to_string(), step.name.clone())
}

/// A merge patch writes a list whole, so that is one field.
fn fields_of(step: &Step) -> Vec<(String, Value)> {
    fn of_patch(pointer: &str, patch: &Value) -> Vec<(String, Value)> {
        match patch.as_object() {
            Some(fields) => {
                fields.iter().flat_map(|(key, field)| of_patch(&format!("{pointer}/{key}"), field)).collect()
            }
            None => vec![(pointer.into(), patch.clone())],
        }
    }
    match &step.write {
        Write::Patch { patch, .. } => of_patch("", patch),
        Write::Create(_) => vec![("exists".into(), true.into())],
        Write::Delete { .. } => vec![("exists".into(), false.into())],
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        model::Meta,
        plan::{Deed, Kind},
    };

    fn step(patch: Value) -> Step {
        Step::patch(Deed::HealthCheckUpdated, Kind::MachineHealthCheck, &Meta::default(), patch)
    }

    #[test]
    fn only_a_value_that_has_to_be_written_again_and_again_is_a_contest() {
        let (mut contests, now) = (Contests::default(), Instant::now());
        for value in
            [json!({"a": 1}), json!({"a": null}), json!({"a": 1}), Value::Null].iter().cycle().take(20)
        {
            contests.note(&step(json!({"spec": value})), None, now);
        }
        assert_eq!(contests.reported(now), []);

        let again = step(json!({"spec": {"maxUnhealthy": 1}}));
        (0..6).for_each(|_| contests.note(&again, Some("rival"), now));
        assert_eq!(contests.reported(now)[0].manager.as_deref(), Some("rival"));
        assert_eq!(contests.due_at(&again), Some(now + 4 * DELAY.first));
        assert_eq!(contests.due_at(&step(json!({"spec": {"other": 1}}))), None);
        assert_eq!(contests.reported(now + REPORTED_FOR_AT_LEAST), []);
    }
}
