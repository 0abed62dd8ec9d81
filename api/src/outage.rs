//! The clocks that tell a master that is away from one that is dead.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Time, is_default};

/// A time in which a master has no Ready Node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Outage {
    /// When it began, or when a cordon or a maintenance ended during it.
    pub since: Time,
    /// What shows that a person or OpenShift took the master down.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub planned: Option<PlannedBy>,
}

// In the order of the patience that each gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub enum PlannedBy {
    Cordon,
    Maintenance,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Watch {
    /// When the controller started, or the API came back. No earlier time counts against a master.
    pub since: Time,
    /// How many breaks in a row have moved that time. After three, no further one does.
    #[serde(default, skip_serializing_if = "is_default")]
    pub breaks: i32,
}
