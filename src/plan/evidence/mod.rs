//! How things stand. It decides nothing, and imports only `terms`.

pub mod balancers;
mod etcd;
mod first_tries;
mod health;
mod load;
mod master;
mod members;
pub mod node_checks;
pub mod obstacles;
pub mod outages;
pub mod ownership;
pub mod places;
mod predecessors;
mod rest;
mod revisions;
mod roster;
mod slots;
mod ties;
mod times;

pub use etcd::majority;
pub use first_tries::FirstTries;
pub use health::MemberHealth;
pub use load::{Dimension, Load, NoLoad};
pub use master::{Maintenance, Master};
pub use members::Members;
pub use rest::is_at_rest;
pub use revisions::{Rollout, Rollouts};
pub use roster::{Roster, Stray};
pub use slots::FEWEST_SLOTS;
pub use ties::MAX_SLOTS;
