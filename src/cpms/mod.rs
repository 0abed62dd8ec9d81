//! Maps OpenShift's ControlPlaneMachineSet to a ControlPlane, and the masters back to such a set.

mod hand_back;
mod take_over;

pub use hand_back::{TEMPLATE, spec_for};
pub use take_over::{KIND, carry_over};
