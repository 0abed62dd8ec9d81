//! A procedure is an unordered set of actions, each named for the state that it establishes.

use std::collections::BTreeMap;

use super::{
    action::{Action, Decisions, Outcome},
    actions,
};
use crate::plan::{
    facts::Facts,
    terms::{BalancerStep, MemberStep, Step},
};

pub fn actions_for(facts: &Facts) -> Vec<Action> {
    let own = match facts.ledger.is_understood() {
        _ if facts.is_opting_out() => actions::OPTING_OUT,
        true => actions::OPTED_IN,
        false => &[],
    };
    [actions::ALWAYS, own].concat()
}

/// Actions are kept by name, so that the order in which they ran plays no part.
#[derive(Default)]
pub struct Run<'a> {
    pub outcomes: BTreeMap<&'static str, Outcome<'a>>,
    /// The actions that did not run, each with the prerequisites that it lacked.
    pub skipped: BTreeMap<&'static str, Vec<&'static str>>,
    pub decisions: Decisions<'a>,
}

impl<'a> Run<'a> {
    fn holds(&self, action: &str) -> bool {
        self.outcomes.get(action).is_some_and(Outcome::is_empty)
    }

    pub fn is_adopted(&self) -> bool {
        self.holds(actions::MACHINES_ADOPTED)
    }

    pub fn of_balancers(&self) -> Option<&Outcome<'a>> {
        self.outcomes.get(actions::LOAD_BALANCERS_IN_STEP)
    }

    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.outcomes.values().flat_map(|outcome| &outcome.steps)
    }

    pub fn balancer_steps(&self) -> &[BalancerStep] {
        self.of_balancers().map_or(&[], |outcome| &outcome.balancer_steps)
    }

    pub fn removal(&self) -> Option<&MemberStep> {
        self.outcomes.values().find_map(|outcome| outcome.removal.as_ref())
    }
}

pub fn run<'a>(actions: &[Action], facts: &'a Facts) -> Run<'a> {
    let mut run = Run::default();
    while let Some(action) = actions.iter().find(|action| {
        !run.outcomes.contains_key(action.name)
            && action.prerequisites.iter().all(|name| run.holds(name))
            && action.reads.iter().all(|name| run.outcomes.contains_key(name))
    }) {
        let outcome = (action.run)(facts, &mut run.decisions).unwrap_or_else(|wait| Outcome::waiting([wait]));
        run.outcomes.insert(action.name, outcome);
    }
    for action in actions.iter().filter(|action| !run.outcomes.contains_key(action.name)) {
        let unmet = action.prerequisites.iter().copied().filter(|name| !run.holds(name)).collect();
        run.skipped.insert(action.name, unmet);
    }
    run
}
