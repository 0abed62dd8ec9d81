//! An OpenShift in memory: what the API server and the MachineSet controller make of quorate's steps.
//!
//! Previews, the planner's tests and the model all run on it. The sandbox's stand-ins share nothing with it.

mod openshift;
mod projection;

pub use openshift::{OpenShift, budget_status};
pub use projection::Projection;
