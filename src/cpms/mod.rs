//! Maps OpenShift's ControlPlaneMachineSet to a ControlPlane, and the masters back to such a set.

mod domains;
mod hand_back;
mod take_over;

pub use hand_back::{NAME, check_can_be_reused, spec_for};
pub use take_over::{KIND, TEMPLATE, carry_over};
