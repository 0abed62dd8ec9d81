//! What a change is meant to achieve, and how status shows that it has come to its end.

use quorate_api::{PastReplacement, ReplacementResult, Rollback, Truth, condition};

use crate::{cli::terminal::Exit, model::ControlPlane, plan::Reason};

pub enum Goal {
    Adopted,
    /// `retry` only sets an annotation, so the generation cannot show that the controller has seen it. Until
    /// `past_rollback` has left status, it has not.
    RolledOut {
        past_rollback: Option<Rollback>,
    },
    Replaced {
        machine: String,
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
    pub fn ending(&self, stored: &ControlPlane) -> Option<Ending> {
        let status = &stored.status;
        let holds = |type_| status.condition(type_).is_some_and(|it| it.status == Truth::True);
        let done = |holds: bool, message: &str| holds.then(|| (Exit::Done, message.to_owned()));
        let is_idle = status.replacement.is_none();
        match self {
            Self::Adopted => done(holds(condition::ADOPTED), "Opted in. Every master is adopted."),
            Self::Paused => done(is_idle, "Paused. No replacement is under way, and none starts."),
            Self::Cancelled => done(is_idle, "Cancelled. No replacement is under way."),
            Self::Recovered { lost } => {
                let is_whole = status.machines.iter().all(|it| it.ready && !lost.contains(&it.name));
                done(is_idle && is_whole, "Recovered. Every master is a healthy voter.")
            }
            Self::OptedOut { .. } => None,
            Self::Replaced { machine, past } => {
                let mut ended = status.history.iter().filter(|it| it.result != ReplacementResult::Postponed);
                let ended = ended.find(|it| it.machine == *machine && !past.contains(it))?;
                Some(match ended.result {
                    ReplacementResult::Succeeded => {
                        (Exit::Done, format!("Replaced {machine} with {}.", ended.new_machine))
                    }
                    result => (Exit::RolledBack, format!("{result}: {machine} stays. {}", ended.last_error)),
                })
            }
            Self::Scaled { count } => match status
                .growth
                .as_ref()
                .and_then(|it| it.rollback.as_ref().zip(Some(it)))
            {
                Some((rollback, growth)) => {
                    let is_undone = is_idle && growth.added.iter().all(|slot| !status.slots.contains(slot));
                    is_undone.then(|| (Exit::RolledBack, rollback.message.clone()))
                }
                None => done(is_idle && status.slots.len() == *count, &format!("There are {count} masters.")),
            },
            Self::RolledOut { past_rollback }
                if status.rollbacks().any(|it| Some(it) == past_rollback.as_ref()) =>
            {
                None
            }
            Self::RolledOut { .. } if holds(condition::UP_TO_DATE) => {
                done(true, "Every master is up to date.")
            }
            Self::RolledOut { .. } => {
                let progress = status.condition(condition::PROGRESSING).filter(|_| is_idle)?;
                let is_held_by = |reason: Reason| progress.reason == reason.to_string();
                if is_held_by(Reason::RolledBack) {
                    Some((Exit::RolledBack, progress.message.clone()))
                } else if is_held_by(Reason::InvalidSpec) {
                    Some((Exit::Refused, format!("The controller refuses the spec: {}", progress.message)))
                } else {
                    done(is_held_by(Reason::OnDelete), &progress.message)
                }
            }
        }
    }
}
