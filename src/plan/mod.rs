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

pub mod preview;

#[cfg(test)]
mod tests;

pub use evidence::balancers::{WantedBalancers, do_without_balancers, wanted_balancers};
pub use intent::autoscaling::would_be_misread_by_version_1;
pub use planner::{Plan, plan};
pub use report::wanted_events;
pub use terms::{BalancerStep, Kind, MemberChange, MemberStep, Reason, Step, StepReason, Write};
