//! Text for people: screens, tables, exit codes, and where they are written.

mod exit;
mod output;
mod screen;
pub mod times;
pub mod usage;

pub use exit::Exit;
pub use output::{Format, Output, may_colour, print, tell, write};
pub use screen::{Screen, Tone, columns, printable};
