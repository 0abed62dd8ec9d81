//! Decides what to do. Planning is a function of the snapshot: it has no I/O and no clock of its own.
//!
//! The layers are listed so that each imports only those above it, which tests/layers.rs checks.

mod terms;

mod ledger;

mod evidence;

mod intent;

mod facts;

mod validation;

mod safety;

mod decide;

mod report;

mod planner;

pub mod in_memory;

pub mod scale_preview;

pub mod surge_preview;

pub mod forecast;

pub mod preview;

pub(crate) mod steering;

#[cfg(test)]
mod tests;

pub use evidence::balancers::{WantedBalancers, do_without_balancers, wanted_balancers};
pub use evidence::obstacles::OLDEST_OPENSHIFT;
pub use ledger::VERSION as RECONCILE_VERSION;
pub use planner::{Plan, plan};
pub use report::{wanted_events, words::Tense};
pub use terms::{BalancerStep, Deed, Kind, MemberChange, MemberStep, Reason, Step, StepReason, Write};
