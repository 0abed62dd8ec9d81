//! The load balancers: which to read, and how the masters stand in them.

mod readings;
pub mod targets;
mod wanted;

pub use readings::Balancers;
pub use wanted::{WantedBalancers, belongs_in, do_without_balancers, wanted_balancers};
