//! How things stand. It decides nothing, and imports only `terms`.

pub mod balancers;
mod etcd;
mod health;
mod master;
pub mod obstacles;
pub mod ownership;
mod predecessors;
mod revisions;
mod roster;

pub use etcd::majority;
pub use health::MemberHealth;
pub use master::Master;
pub use revisions::{Rollout, Rollouts};
pub use roster::{MAX_SLOTS, Roster};
