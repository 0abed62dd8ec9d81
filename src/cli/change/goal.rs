//! What a change is meant to achieve, and how the cluster shows that it has come to its end.

use quorate_api::{
    Cause, ChangeState, ChangeStatus, PastReplacement, ReplacementResult, Truth, condition, names,
};

use super::wish::Wish;
use crate::{
    cli::terminal::Exit,
    model::{ControlPlane, Machine},
    plan::{Reason, steering},
};

/// What is waited for.
pub struct Aim {
    pub goal: Goal,
    pub wish: Wish,
    /// Whether the spec has had the wish. If not, someone else is yet to write it.
    pub is_stored: bool,
    /// The verdict from before the command. A request by annotation leaves it there until the controller has looked.
    pub earlier: Option<ChangeStatus>,
}

#[derive(Clone)]
pub enum Goal {
    Adopted,
    /// A verdict that is final.
    Verdict,
    /// The same, or that the rest is up to a person under OnDelete, or to a later `rollout.after`.
    RolledOut,
    Replaced {
        machines: Vec<String>,
        past: Vec<PastReplacement>,
    },
    Scaled {
        count: usize,
    },
    Recovered {
        lost: Vec<String>,
    },
    Paused,
    Cancelled,
    OptedOut {
        is_forced: bool,
    },
}

pub type Ending = (Exit, String);

impl Goal {
    /// `masters` were read before the ControlPlane, and are empty if they could not be.
    pub fn ending(&self, stored: &ControlPlane, masters: &[Machine]) -> Option<Ending> {
        let (status, change) = (&stored.status, &stored.status.change);
        let done = |holds: bool, message: &str| holds.then(|| (Exit::Done, message.to_owned()));
        let is_idle = status.replacement.is_none();
        let is_left_to =
            |reason: Reason| change.state == ChangeState::Pending && change.reason == reason.to_string();
        match self {
            Self::Adopted => {
                let is_adopted = status.condition(condition::ADOPTED)?.status == Truth::True;
                done(is_adopted, "Opted in. Every master is adopted.")
            }
            Self::Paused => done(is_idle, "Paused. No replacement is under way, and none starts."),
            Self::Cancelled => done(is_idle, "Cancelled. No replacement is under way."),
            Self::Recovered { lost } => {
                let is_whole = status.machines.iter().all(|it| it.ready && !lost.contains(&it.name));
                done(is_idle && is_whole, "Recovered. Every master is a healthy voter.")
            }
            Self::OptedOut { .. } => None,
            Self::Replaced { machines, past } => {
                let endings: Vec<_> =
                    machines.iter().map(|it| of_request(it, past, stored, masters)).collect();
                let failure = endings.iter().flatten().find(|(exit, _)| *exit != Exit::Done).cloned();
                let said: Option<Vec<_>> = endings.into_iter().map(|it| Some(it?.1)).collect();
                failure.or_else(|| done(true, &said?.join(" "))).or_else(|| refusal(stored))
            }
            Self::Scaled { count } if is_idle && status.slots.len() == *count => {
                done(true, &format!("There are {count} masters."))
            }
            Self::Scaled { count } => {
                // A rolled-back template holds a growth, and no shrink.
                verdict(stored, masters)
                    .filter(|(exit, _)| *exit == Exit::Refused || *count > status.slots.len())
            }
            Self::RolledOut if is_left_to(Reason::OnDelete) || is_left_to(Reason::Scheduled) => {
                done(true, &change.message)
            }
            Self::RolledOut | Self::Verdict => verdict(stored, masters),
        }
    }
}

/// A retry, a request and a deletion do not change the generation, so the verdict may be from before them.
fn verdict(stored: &ControlPlane, masters: &[Machine]) -> Option<Ending> {
    let change = &stored.status.change;
    let is_to_go = |it: &Machine| {
        it.metadata.label(names::SLOT_LABEL).is_some() && (it.metadata.is_deleting() || is_asked_for(it))
    };
    match change.state {
        ChangeState::Refused => refusal(stored),
        _ if steering::is_being_retried(stored) || masters.iter().any(is_to_go) => None,
        ChangeState::Done => Some((Exit::Done, "Every master is up to date.".into())),
        ChangeState::RolledBack => Some((Exit::RolledBack, change.message.clone())),
        _ => None,
    }
}

fn refusal(stored: &ControlPlane) -> Option<Ending> {
    let change = &stored.status.change;
    (change.state == ChangeState::Refused && stored.status.replacement.is_none())
        .then(|| (Exit::Refused, format!("The controller refuses the spec: {}", change.message)))
}

fn is_asked_for(machine: &Machine) -> bool {
    machine.metadata.annotation(names::REPLACE_ANNOTATION).is_some()
}

fn of_request(
    name: &str,
    past: &[PastReplacement],
    stored: &ControlPlane,
    masters: &[Machine],
) -> Option<Ending> {
    let mut history = stored.status.history.iter().filter(|it| it.result != ReplacementResult::Postponed);
    if let Some(ended) = history.find(|it| it.machine == name && !past.contains(it)) {
        return Some(match ended.result {
            ReplacementResult::Succeeded => {
                (Exit::Done, format!("Replaced {name} with {}.", ended.new_machine))
            }
            result => (Exit::RolledBack, format!("{result}: {name} stays. {}", ended.last_error)),
        });
    }
    let machine = masters.iter().find(|it| it.metadata.name == name)?;
    // A rollback takes the annotation off too, and ends in the history with its cause.
    let goes_on =
        stored.status.replacements().filter(|it| it.machine == name).any(|it| match it.undo_result {
            Some(result) => result != ReplacementResult::Cancelled,
            None => it.cause != Cause::Requested,
        });
    let stands = goes_on || is_asked_for(machine) || machine.metadata.is_deleting();
    (!stands).then(|| (Exit::RolledBack, format!("Someone withdrew the request, so {name} stays.")))
}
