//! What a platform reports to the provider about a new Machine.

use serde_json::Value;

use crate::objects::object::{set_condition, truth};
use crate::state::instance::Placement;

/// How far a platform has come in finding a new Machine its addresses or its host.
pub enum Preparation {
    Ready(Placement),
    /// The status says for what, if the platform does.
    Waiting,
    /// The Machine was written to, so this copy of it is stale.
    Changed,
}

pub fn record_creation(status: &mut Value, error: Option<&str>) {
    let reason = if error.is_some() { "MachineCreationFailed" } else { "MachineCreationSucceeded" };
    let provider_status = &mut status["providerStatus"];
    set_condition(
        provider_status,
        "MachineCreation",
        truth(error.is_none()),
        reason,
        error.unwrap_or_default(),
    );
}
