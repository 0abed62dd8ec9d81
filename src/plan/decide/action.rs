//! An action establishes one state, and decides for itself how.

use std::collections::BTreeMap;

use quorate_api::FirstTryStatus;

use super::replacement::Progress;
use crate::plan::{
    facts::Facts,
    terms::{BalancerStep, Limit, MemberStep, Step, Wait},
};

#[derive(Clone, Copy)]
pub struct Action {
    pub name: &'static str,
    /// The actions whose states must hold before this one runs.
    pub prerequisites: &'static [&'static str],
    /// The actions whose decisions it reads. They run first, whether or not their states hold.
    pub reads: &'static [&'static str],
    pub run: fn(&Facts, &mut Decisions) -> Result<Outcome, Wait>,
}

/// What actions leave for later ones, and for the report.
#[derive(Default)]
pub struct Decisions {
    /// Why the gate holds each deleting master that it holds, by its name.
    pub held: BTreeMap<String, Wait>,
    /// What each master waits for in its own right, by its name.
    pub machine_waits: BTreeMap<String, Wait>,
    pub replacements: Progress,
    pub first_tries: Vec<FirstTryStatus>,
    /// Why the next replacement that is called for does not start.
    pub not_starting: Option<Wait>,
    /// Whether the next one begins with the deletion of its master, and so has no record yet.
    pub is_deleting_first: bool,
    /// The writes that must pass as dry runs before any step is taken.
    pub dry_runs: Vec<Step>,
}

impl Decisions {
    /// Notes why something that is called for does not start. What waits for a person's choice is not due.
    pub fn does_not_start(&mut self, wait: Wait) -> Result<Outcome, Wait> {
        self.not_starting.get_or_insert(wait.clone());
        if wait.limit == Limit::Chosen { Ok(Outcome::default()) } else { Err(wait) }
    }
}

/// With nothing in it, the action's state holds.
#[derive(Default)]
pub struct Outcome {
    pub steps: Vec<Step>,
    pub balancer_steps: Vec<BalancerStep>,
    pub removal: Option<MemberStep>,
    pub waits: Vec<Wait>,
}

impl Outcome {
    pub fn of(steps: impl IntoIterator<Item = Step>) -> Self {
        Self { steps: steps.into_iter().collect(), ..Self::default() }
    }

    pub fn waiting(waits: impl IntoIterator<Item = Wait>) -> Self {
        Self { waits: waits.into_iter().collect(), ..Self::default() }
    }

    /// Adds what was decided for one object, so that one object's wait does not stop the others' steps.
    pub fn add(&mut self, decided: Result<Option<Step>, Wait>) {
        match decided {
            Ok(step) => self.steps.extend(step),
            Err(wait) => self.waits.push(wait),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
            && self.balancer_steps.is_empty()
            && self.removal.is_none()
            && self.waits.is_empty()
    }
}

impl FromIterator<Result<Option<Step>, Wait>> for Outcome {
    fn from_iter<I: IntoIterator<Item = Result<Option<Step>, Wait>>>(decided: I) -> Self {
        let mut outcome = Self::default();
        decided.into_iter().for_each(|decided| outcome.add(decided));
        outcome
    }
}
