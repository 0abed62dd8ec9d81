//! A run of the procedure, with words for all that it waits for.

use std::collections::BTreeMap;

use super::words::{Limit, Subject, Wait, explain, explain_awaited, explain_in_full};
use crate::plan::{
    decide::{action::Outcome, procedure::Run},
    facts::Facts,
    terms::{Kind, Reason, Step},
};

pub struct Account<'a> {
    pub run: &'a Run<'a>,
    /// The waits of each action that ran. With none, its state holds.
    pub actions: BTreeMap<&'static str, Vec<Wait>>,
    /// One for each open record, in their order.
    pub open: Vec<Wait>,
    pub machine_waits: BTreeMap<&'a str, Wait>,
    pub not_starting: Option<Wait>,
}

impl<'a> Account<'a> {
    pub fn of(facts: &Facts, run: &'a Run) -> Self {
        let decisions = &run.decisions;
        Self {
            run,
            actions: run.outcomes.iter().map(|(name, outcome)| (*name, waits_of(facts, outcome))).collect(),
            open: decisions.progress.open.iter().map(|open| explain_awaited(facts, &open.wait)).collect(),
            machine_waits: decisions
                .machine_waits
                .iter()
                .map(|(name, it)| (*name, explain_awaited(facts, it)))
                .collect(),
            not_starting: decisions.not_starting.as_ref().map(|blocker| explain(facts, blocker)),
        }
    }
}

/// A step is waited for too, so that one that never takes effect is overdue like anything else.
fn waits_of(facts: &Facts, outcome: &Outcome) -> Vec<Wait> {
    let mut waits: Vec<_> = outcome.steps.iter().filter_map(|step| refusal_of(facts, step)).collect();
    // What waits for a person's choice is not due.
    waits.extend(outcome.hold.iter().map(|hold| explain(facts, hold)).filter(|it| it.limit != Limit::Chosen));
    waits.extend(outcome.waits.iter().flat_map(|awaited| explain_in_full(facts, awaited)));
    let working = |subject, step: String| {
        Reason::Working.about(subject, format!("Next: {step}.")).waits_for_quorate(facts)
    };
    waits.extend(outcome.steps.iter().map(|step| working(subject_of(step), step.key())));
    waits.extend(outcome.balancer_steps.iter().map(|step| {
        working(Subject::new("LoadBalancer", &step.balancer), format!("{} {}", step.reason, step.balancer))
    }));
    waits.extend(outcome.removal.iter().map(|step| working(Subject::new("Etcd", "cluster"), step.key())));
    waits
}

fn refusal_of(facts: &Facts, step: &Step) -> Option<Wait> {
    let error = facts.snapshot.failed_steps.get(&step.key())?;
    let effect = format!(" While Machine {} takes no write, no other is released or deleted.", step.name);
    let message =
        format!("{error}{}", if step.is_disruptive() && step.kind == Kind::Machine { &effect } else { "" });
    Some(Reason::WriteFailed.about(subject_of(step), message).quotes_an_error())
}

fn subject_of(step: &Step) -> Subject {
    Subject::new(&step.kind.to_string(), &step.name)
}
