//! A procedure is a versioned, unordered set of actions, each named for the state that it establishes.

use std::collections::BTreeMap;

use quorate_api::Party;

use super::{
    action::{Action, Decisions, Outcome},
    actions,
    version::check_version,
};
use crate::plan::{
    facts::Facts,
    terms::{BalancerStep, Kind, MemberStep, Reason, Remedy, Step, Subject, Wait},
};

pub fn actions_for(facts: &Facts) -> Vec<Action> {
    let own = match check_version(facts) {
        _ if facts.is_opting_out() => actions::OPTING_OUT,
        Ok(()) => actions::OPTED_IN,
        Err(_) => &[],
    };
    [actions::ALWAYS, own].concat()
}

pub enum ActionState {
    Established,
    /// An action that has steps waits for them, so this is never empty.
    Waiting(Vec<Wait>),
    /// It did not run, for want of these prerequisites.
    Skipped(Vec<&'static str>),
}

#[derive(Default)]
pub struct Run {
    pub actions: BTreeMap<&'static str, ActionState>,
    pub decisions: Decisions,
    pub steps: Vec<Step>,
    pub balancer_steps: Vec<BalancerStep>,
    pub removal: Option<MemberStep>,
}

impl Run {
    pub fn is_adopted(&self) -> bool {
        matches!(self.actions.get(actions::MACHINES_ADOPTED), Some(ActionState::Established))
    }

    pub fn waits(&self) -> impl Iterator<Item = &Wait> {
        self.actions.values().flat_map(ActionState::waits)
    }

    pub fn balancer_waits(&self) -> impl Iterator<Item = &Wait> {
        self.actions.get(actions::LOAD_BALANCERS_IN_STEP).into_iter().flat_map(ActionState::waits)
    }
}

impl ActionState {
    fn waits(&self) -> &[Wait] {
        if let Self::Waiting(waits) = self { waits } else { &[] }
    }
}

pub fn run(actions: &[Action], facts: &Facts) -> Run {
    let (mut run, mut outcomes) = (Run::default(), BTreeMap::<&str, Outcome>::new());
    let holds =
        |outcomes: &BTreeMap<&str, Outcome>, name: &str| outcomes.get(name).is_some_and(Outcome::is_empty);
    while let Some(action) = actions.iter().find(|action| {
        !outcomes.contains_key(action.name)
            && action.prerequisites.iter().all(|name| holds(&outcomes, name))
            && action.reads.iter().all(|name| outcomes.contains_key(name))
    }) {
        let outcome = (action.run)(facts, &mut run.decisions).unwrap_or_else(|wait| Outcome::waiting([wait]));
        outcomes.insert(action.name, outcome);
    }
    for action in actions.iter().filter(|action| !outcomes.contains_key(action.name)) {
        let unmet = action.prerequisites.iter().copied().filter(|name| !holds(&outcomes, name));
        run.actions.insert(action.name, ActionState::Skipped(unmet.collect()));
    }
    // By name, so that the order in which they ran plays no part.
    for (name, outcome) in outcomes {
        let waits = waits_of(&outcome, facts);
        run.actions.insert(
            name,
            if waits.is_empty() { ActionState::Established } else { ActionState::Waiting(waits) },
        );
        run.steps.extend(outcome.steps);
        run.balancer_steps.extend(outcome.balancer_steps);
        run.removal = run.removal.or(outcome.removal);
    }
    run
}

/// A step is waited for too, so that one that never takes effect is overdue like anything else.
fn waits_of(outcome: &Outcome, facts: &Facts) -> Vec<Wait> {
    let mut waits: Vec<_> = outcome.steps.iter().filter_map(|step| refusal_of(step, facts)).collect();
    waits.extend(outcome.waits.iter().cloned());
    let working = |subject: Subject, step: String| {
        let remedy = Remedy::read_the_log(facts.namespace());
        Reason::Working.about(subject, format!("Next: {step}.")).waits_for(Party::Quorate, remedy)
    };
    waits.extend(outcome.steps.iter().map(|step| working(subject_of(step), step.key())));
    waits.extend(outcome.balancer_steps.iter().map(|step| {
        working(Subject::new("LoadBalancer", &step.balancer), format!("{} {}", step.reason, step.balancer))
    }));
    waits.extend(outcome.removal.iter().map(|step| working(Subject::new("Etcd", "cluster"), step.key())));
    waits
}

fn refusal_of(step: &Step, facts: &Facts) -> Option<Wait> {
    let error = facts.snapshot.failed_steps.get(&step.key())?;
    let effect = format!(" While Machine {} takes no write, no other is released or deleted.", step.name);
    let message =
        format!("{error}{}", if step.needs_claim && step.kind == Kind::Machine { &effect } else { "" });
    Some(Reason::WriteFailed.about(subject_of(step), message).quotes_an_error())
}

fn subject_of(step: &Step) -> Subject {
    Subject::new(&step.kind.to_string(), &step.name)
}
