//! What follows from the facts: steps, and waits. It imports `terms`, `evidence`, `intent` and `facts`.

pub mod action;
mod actions;
pub mod calm;
pub mod capacity;
pub mod claim;
pub mod death;
mod disruption;
pub mod downsizing;
pub mod first_try;
pub mod leadership;
pub mod member_outage;
pub mod preflight;
pub mod procedure;
pub mod repair;
pub mod replacement;
pub mod scaling;
mod slot_sets;
mod standing_down;
mod upgrade;
mod version;

pub use standing_down::may_be_marked;
pub use version::{VERSION, check_version, version_for};
