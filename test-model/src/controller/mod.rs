//! quorate in the model: what it reads, and how it sends a plan.

mod leader;
pub mod snapshot;
