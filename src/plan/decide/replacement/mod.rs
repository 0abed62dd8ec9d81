//! Follows each replacement from its start to its entry in the history.
//!
//! The Machines say how far a replacement has come. Its record in status adds only what they cannot: the attempts,
//! the back-off and the last error. `stage` classifies it once, and `transition` says what follows.
//!
//! A slot that is added is a replacement with no old master, and one that is retired has no new one.

mod attempt;
mod outcome;
mod record;
mod scale;
mod slot;
mod stage;
pub mod timeline;
mod transition;

pub use outcome::Transition;
pub use record::{Open, Progress, new_record, noticed_in};
pub use scale::scaling;
pub use transition::{advance, starting};
