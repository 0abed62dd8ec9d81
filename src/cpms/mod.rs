//! Maps OpenShift's ControlPlaneMachineSet to a ControlPlane, and the masters back to such a set.

mod domains;
mod hand_back;
mod pending;
mod take_over;

pub use hand_back::{NAME, boot_image_caveat, check_can_be_reused, indexes_to_give, spec_for};
pub use pending::{TEMPLATE, pending_fields};
pub use take_over::{KIND, carry_over};
