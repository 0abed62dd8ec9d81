//! What every layer speaks in: time, steps, waits and the annotations that hold state. It imports no other layer.

pub mod clock;
pub mod marks;
mod reason;
mod remedy;
mod step;
mod wait;

pub use clock::Clock;
pub use reason::Reason;
pub use remedy::Remedy;
pub use step::{BalancerStep, Kind, MemberChange, MemberStep, Object, Step, StepReason, Write};
pub use wait::{Limit, Problem, Queue, Subject, Wait, excerpt, list, sentences};
