//! The words for what the planner found and decided. Nothing that is said here steers a decision.

mod ailments;
mod awaited;
mod backups;
mod blockers;
mod capacity;
mod deletions;
mod evidence;
mod members;
mod prospects;
mod remedy;
mod repair;
mod steps;
mod voters;
mod wait;

pub use awaited::{explain_awaited, explain_in_full};
pub use blockers::{explain, overload_danger};
pub use capacity::next_host;
pub use evidence::{SPLIT, USE_A_STOCK_IMAGE, explain_refusal, explain_trouble};
pub use prospects::{SAY_WHO_BALANCES, describe_drift};
#[cfg(test)]
pub use remedy::Remedy;
pub use steps::Tense;
pub use voters::{cost_of_deleting, revision_remaining};
pub use wait::{Limit, Queue, Subject, Wait};
