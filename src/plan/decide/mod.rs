//! What follows from the facts: the steps to take, and what is waited for. It asks `safety` what is allowed.

pub mod action;
mod actions;
mod attempt;
mod awaited;
pub mod failure;
pub mod leadership;
pub mod procedure;
pub mod progress;
mod replacement;
mod scaling;
mod slot_sets;
mod successor;

pub use awaited::{AtTheGate, Awaited, StaysUntil};
pub use scaling::{is_scaling, under_way as scaling_under_way};
