//! Decides what to do. Planning is a function of the snapshot: it has no I/O and no clock of its own.
//!
//! The layers are listed so that each imports only those above it, which tests/layers.rs checks.

mod terms;

mod evidence;

mod intent;

mod facts;

mod decide;

mod report;

mod planner;

pub mod in_memory;

pub mod scale_preview;

pub mod preview;

pub(crate) mod steering;

#[cfg(test)]
mod tests;

pub use decide::VERSION as RECONCILE_VERSION;
pub use evidence::balancers::{WantedBalancers, do_without_balancers, wanted_balancers};
pub use evidence::obstacles::OLDEST_OPENSHIFT;
pub use planner::{Plan, plan};
pub use report::wanted_events;
pub use terms::{BalancerStep, Kind, MemberChange, MemberStep, Reason, Step, StepReason, Write};
