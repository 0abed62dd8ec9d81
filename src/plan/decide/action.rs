//! An action establishes one state, and decides for itself how.

use std::collections::BTreeMap;

use quorate_api::FirstTryStatus;

use super::{awaited::Awaited, progress::Progress};
use crate::plan::{
    facts::Facts,
    safety::Blocker,
    terms::{BalancerStep, MemberStep, Step},
};

pub type Decided<'a, T = Outcome<'a>> = Result<T, Awaited<'a>>;

#[derive(Clone, Copy)]
pub struct Action {
    pub name: &'static str,
    /// The actions whose states must hold before this one runs.
    pub prerequisites: &'static [&'static str],
    /// The actions whose decisions it reads. They run first, whether or not their states hold.
    pub reads: &'static [&'static str],
    pub run: for<'a> fn(&'a Facts<'a>, &mut Decisions<'a>) -> Decided<'a>,
}

/// What actions leave for later ones, and for the report.
#[derive(Default)]
pub struct Decisions<'a> {
    /// Why the gate holds each deleting master that it holds, by its name.
    pub held: BTreeMap<&'a str, Blocker<'a>>,
    /// What each master waits for in its own right, by its name.
    pub machine_waits: BTreeMap<&'a str, Awaited<'a>>,
    pub progress: Progress<'a>,
    pub first_tries: Vec<FirstTryStatus>,
    /// Why the next replacement or scaling that is called for does not start.
    pub not_starting: Option<Blocker<'a>>,
    /// Whether the next one begins with the deletion of its master, and so has no record yet.
    pub is_deleting_first: bool,
    /// The writes that must pass as dry runs before any step is taken.
    pub dry_runs: Vec<Step>,
}

impl<'a> Decisions<'a> {
    pub fn does_not_start(&mut self, blocker: Blocker<'a>) -> Outcome<'a> {
        self.not_starting.get_or_insert(blocker.clone());
        Outcome { hold: Some(blocker), ..Outcome::default() }
    }
}

/// With no step and no wait in it, the action's state holds.
#[derive(Default)]
pub struct Outcome<'a> {
    pub steps: Vec<Step>,
    pub balancer_steps: Vec<BalancerStep>,
    pub removal: Option<MemberStep>,
    pub waits: Vec<Awaited<'a>>,
    /// What keeps it from starting something. Status lists that as a wait, unless a person chose it.
    pub hold: Option<Blocker<'a>>,
}

impl<'a> Outcome<'a> {
    pub fn of(steps: impl IntoIterator<Item = Step>) -> Self {
        Self { steps: steps.into_iter().collect(), ..Self::default() }
    }

    pub fn waiting(waits: impl IntoIterator<Item = impl Into<Awaited<'a>>>) -> Self {
        Self { waits: waits.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// Adds what was decided for one object, so that one object's wait does not stop the others' steps.
    pub fn add(&mut self, decided: Decided<'a, Option<Step>>) {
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

impl<'a> FromIterator<Decided<'a, Option<Step>>> for Outcome<'a> {
    fn from_iter<I: IntoIterator<Item = Decided<'a, Option<Step>>>>(decided: I) -> Self {
        let mut outcome = Self::default();
        decided.into_iter().for_each(|decided| outcome.add(decided));
        outcome
    }
}
