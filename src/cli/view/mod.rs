//! What a screen or a document says.

pub mod advice;
pub mod check;
pub mod draw;
mod incident;
mod report;
pub mod restore_steps;
mod scaling;
pub mod user_data;

pub use incident::timed_steps;
pub use report::{MachineReport, PlanReport, Safety, StatusReport};
