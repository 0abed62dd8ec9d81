//! Why an attempt at a successor failed. Status stores that as text, which is why this file alone has sentences.

use quorate_api::{Replacement, Rollback};

use crate::plan::{
    facts::Facts,
    ledger::Request,
    safety::Who,
    terms::{Reason, excerpt},
};

pub enum Failure<'a> {
    NoMachine {
        slot: u8,
    },
    MachineFailed(Who<'a>),
    TimedOut(Who<'a>),
    /// With the field that admission changed, if that is known.
    BornOutdated(Who<'a>, Option<String>),
    DiedAfterJoining(Who<'a>),
}

impl Failure<'_> {
    /// For the record's `lastError`. It has the provider's own words, where there are any.
    pub fn text(&self, facts: &Facts) -> String {
        match self {
            Self::MachineFailed(new) | Self::TimedOut(new)
                if let Some(error) = new.machine.provider_error() =>
            {
                excerpt(error)
            }
            Self::MachineFailed(new) => format!("Machine {new} failed."),
            Self::TimedOut(new) => {
                let ailment = new.health().ailment().unwrap_or("is not ready");
                format!(
                    "Machine {new} {ailment} after {} (spec.repair.startupTimeout).",
                    facts.startup_timeout()
                )
            }
            Self::NoMachine { slot } => {
                format!("The MachineSet of slot {slot} has made no Machine. Its Events say why.")
            }
            Self::BornOutdated(new, Some(field)) => {
                format!(
                    "Machine {new} was outdated from birth: admission changed {field} in its providerSpec."
                )
            }
            Self::BornOutdated(new, None) => format!(
                "Machine {new} was outdated from birth: admission changes its annotations, or \
                 spec.rollout.after is ahead of the API server's clock."
            ),
            Self::DiedAfterJoining(new) => format!("Machine {new} died after it had joined etcd."),
        }
    }

    pub fn rollback(&self, facts: &Facts, record: &Replacement, is_a_growth: bool) -> Rollback {
        let reason = match self {
            Self::BornOutdated(..) => Reason::BornOutdated,
            Self::DiedAfterJoining(_) => Reason::SuccessorDied,
            Self::NoMachine { .. } | Self::MachineFailed(_) | Self::TimedOut(_) => Reason::AttemptsExhausted,
        };
        let (change, slot) = (if is_a_growth { "growth to five masters" } else { "change" }, record.slot);
        let message = format!(
            "The {change} was rolled back in slot {slot} after {} attempt(s). To try again, change the \
             template, or run `quorate retry`. The cause: {}",
            record.attempt,
            self.text(facts)
        );
        let change_digest = Request::of(facts.control_plane).digest;
        Rollback { slot, reason: reason.to_string(), message, change_digest, ..Rollback::default() }
    }
}
