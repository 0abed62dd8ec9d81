//! Writes down what the plan sees and waits for. It may import every layer, and nothing that it says is a step.

mod account;
mod blips;
mod conditions;
mod count_warnings;
mod deadline;
mod load;
mod notices;
mod outer_limit;
mod status;
mod timeline;
mod verdict;
mod waits;
mod warnings;
pub mod words;

pub use account::Account;
pub use status::status;
pub use waits::{Waits, wanted_events};
pub use warnings::flapping;
