//! A wait as status shows it. The only way to make one is to say what it is about, who is waited for, for how long
//! that is in order, and what a person can do.

use std::fmt;

use chrono::TimeDelta;
use quorate_api::{Party, Time, WaitingFor, names};

use super::remedy::Remedy;
use crate::{
    model::MachineSet,
    plan::{
        evidence::Master,
        facts::Facts,
        terms::{Reason, sentences},
    },
};

#[derive(Clone, Debug, PartialEq)]
pub struct Wait {
    pub reason: Reason,
    pub subject: Subject,
    pub party: Party,
    /// The last progress, where the objects have a time for it. Otherwise status remembers when the wait began.
    pub since: Option<Time>,
    pub limit: Limit,
    pub queue: Queue,
    /// It names no time but a fixed one, or status would never settle. A wait for a person ends in its remedy.
    pub message: String,
    pub remedy: Remedy,
}

/// Where a wait's deadline comes from.
#[derive(Clone, Debug, PartialEq)]
pub enum Limit {
    /// It has none.
    Chosen,
    /// It is overdue from its start.
    AtOnce,
    At(Time),
    StuckAfter,
    /// In place of `stuckAfter`.
    Span(TimeDelta),
    /// `stuckAfter`, which starts over when the waits that it is queued behind have ended.
    AfterItsTurn,
    /// Whatever the controller last stored, for a reader that cannot look for itself.
    AsStored(WaitingFor),
}

/// How a wait stands to those that take their turn.
#[derive(Clone, Debug, PartialEq)]
pub enum Queue {
    Shared,
    /// Nothing else waits for it to end, so it excuses no other wait.
    Apart,
    /// It only follows from whatever that object waits for.
    Behind(Subject),
}

/// The object that a wait is about, as kubectl names it: `Machine/master-0`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subject(String);

impl Subject {
    pub fn new(kind: &str, name: impl fmt::Display) -> Self {
        Self(format!("{kind}/{name}"))
    }

    pub fn control_plane() -> Self {
        Self::new("ControlPlane", names::CONTROL_PLANE)
    }

    pub fn health_check() -> Self {
        Self::new("MachineHealthCheck", names::HEALTH_CHECK)
    }

    /// The slot's set, or the ControlPlane while it has none.
    pub fn slot(facts: &Facts, slot: u8) -> Self {
        facts.roster.sets.get(&slot).map_or_else(Self::control_plane, |set| (*set).into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&Master<'_>> for Subject {
    fn from(master: &Master) -> Self {
        Self::new("Machine", master)
    }
}

impl From<&MachineSet> for Subject {
    fn from(set: &MachineSet) -> Self {
        Self::new("MachineSet", &set.metadata.name)
    }
}

/// A wait that has yet to say who is waited for.
pub struct Problem {
    reason: Reason,
    subject: Subject,
    message: String,
}

impl Reason {
    pub fn about(self, subject: impl Into<Subject>, message: impl Into<String>) -> Problem {
        Problem { reason: self, subject: subject.into(), message: message.into() }
    }

    /// About the ControlPlane.
    pub fn says(self, message: impl Into<String>) -> Problem {
        self.about(Subject::control_plane(), message)
    }
}

impl Problem {
    /// A person chose this, and ends it when it suits them.
    pub fn chosen(self, remedy: impl Into<Remedy>) -> Wait {
        self.for_a_person(Limit::Chosen, remedy.into())
    }

    /// Like `chosen`, where nobody is expected to act, so that the message gives no advice.
    pub fn accepted(self, remedy: impl Into<Remedy>) -> Wait {
        self.wait(Party::Person, Limit::Chosen, remedy.into())
    }

    /// Something is wrong, and a person must hear of it now.
    pub fn needs_a_person(self, remedy: impl Into<Remedy>) -> Wait {
        self.for_a_person(Limit::AtOnce, remedy.into())
    }

    /// Like `needs_a_person`, for a message that is an error, which has its own advice.
    pub fn quotes_an_error(self) -> Wait {
        self.wait(Party::Person, Limit::AtOnce, "Put right what the error names.".into())
    }

    /// The wait ends by itself at this time.
    pub fn ends_at(self, time: Time) -> Wait {
        self.wait(Party::Clock, Limit::At(time), "Nothing is needed.".into())
    }

    /// The party is at work, and is stuck after `stuckAfter` with no progress.
    pub fn waits_for(self, party: Party, remedy: impl Into<Remedy>) -> Wait {
        match party {
            Party::Person => self.for_a_person(Limit::StuckAfter, remedy.into()),
            _ => self.wait(party, Limit::StuckAfter, remedy.into()),
        }
    }

    /// quorate's own next step.
    pub fn waits_for_quorate(self, facts: &Facts) -> Wait {
        self.waits_for(Party::Quorate, Remedy::read_the_log(facts.namespace()))
    }

    /// The party may first need other things to happen, which have waits of their own. Of three masters that were
    /// deleted together, the last waits for an hour with nothing wrong.
    pub fn waits_its_turn(self, party: Party, remedy: impl Into<Remedy>) -> Wait {
        self.wait(party, Limit::AfterItsTurn, remedy.into())
    }

    /// Waits for what the controller stored.
    pub fn relays(self, stored: &WaitingFor) -> Wait {
        let remedy = Remedy::from(stored.remedy.as_str());
        self.wait(stored.party, Limit::AsStored(stored.clone()), remedy)
    }

    fn for_a_person(mut self, limit: Limit, remedy: Remedy) -> Wait {
        self.message = sentences([self.message.as_str(), &remedy.advice]);
        self.wait(Party::Person, limit, remedy)
    }

    fn wait(self, party: Party, limit: Limit, remedy: Remedy) -> Wait {
        let Self { reason, subject, message } = self;
        Wait { reason, subject, party, since: None, limit, queue: Queue::Shared, message, remedy }
    }
}

impl Wait {
    pub fn since(mut self, last_progress: impl Into<Option<Time>>) -> Self {
        self.since = last_progress.into();
        self
    }

    /// For a party that has a time-out of its own.
    pub fn until(mut self, deadline: Time) -> Self {
        self.limit = Limit::At(deadline);
        self
    }

    /// For a party that is slower than `stuckAfter` allows.
    pub fn lasting(mut self, span: TimeDelta) -> Self {
        self.limit = Limit::Span(span);
        self
    }

    pub fn in_queue(mut self, queue: Queue) -> Self {
        self.queue = queue;
        self
    }

    /// The same wait, as it concerns one object.
    pub fn affecting(self, subject: impl Into<Subject>, preface: &str) -> Self {
        Self { subject: subject.into(), message: sentences([preface, &self.message]), ..self }
    }

    /// This wait, with the others' messages too.
    pub fn and(self, others: impl IntoIterator<Item = Wait>) -> Self {
        let others: Vec<_> = others.into_iter().collect();
        Self {
            message: sentences(std::iter::once(&self).chain(&others).map(|wait| wait.message.as_str())),
            ..self
        }
    }

    pub fn all(waits: impl IntoIterator<Item = Wait>) -> Option<Self> {
        let mut waits = waits.into_iter();
        Some(waits.next()?.and(waits))
    }
}

/// Without the times, which only the report can give.
impl From<&Wait> for WaitingFor {
    fn from(wait: &Wait) -> Self {
        Self {
            reason: wait.reason.to_string(),
            message: wait.message.clone(),
            subject: wait.subject.0.clone(),
            party: wait.party,
            remedy: wait.remedy.advice.clone(),
            command: wait.remedy.command.clone().unwrap_or_default(),
            ..Self::default()
        }
    }
}
