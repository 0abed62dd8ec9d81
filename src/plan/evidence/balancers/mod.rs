//! The load balancers: which to read, and how the masters stand in them.

mod by_hand;
mod readings;
mod seats;
pub mod targets;
mod wanted;

pub use by_hand::is_balanced_by_hand;
pub use readings::{Balancers, Trouble};
pub use targets::KnownPool;
pub use wanted::{WantedBalancers, do_without_balancers, wanted_balancers};
