//! Reaches a cluster, or reads one from files.

mod args;
pub mod files;
pub mod fleet;
mod identity;
mod last_seen;
mod reach;
mod state;

pub use args::ClusterArgs;
pub use identity::Identity;
pub use last_seen::LastSeen;
pub use reach::{PATIENCE, Trouble, Unreachable};
pub use state::{ClusterState, Live, Origin, lease_is_fresh};
