//! What every layer speaks in: time, steps, and the annotations that hold state. It imports no other layer.

pub mod clock;
pub mod deed;
pub mod marks;
mod reason;
mod step;
mod text;

pub use clock::Clock;
pub use deed::{Deed, Grounds, StepReason};
pub use reason::Reason;
pub use step::{BalancerStep, Kind, MemberChange, MemberStep, Object, Step, Write};
pub use text::{SpecFault, excerpt, list, sentences};
