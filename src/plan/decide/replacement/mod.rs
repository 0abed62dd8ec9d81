//! Follows each replacement from its start to its entry in the history.
//!
//! The Machines say how far a replacement has come. Its record in status adds only what they cannot: the attempts,
//! the back-off and the last error. `stage` classifies it once, and `transition` says what follows.

mod attempt;
mod record;
mod slot;
mod stage;
mod transition;

pub use record::{Open, Progress, new_record, noticed_in};
pub use transition::{Transition, advance, starting};
