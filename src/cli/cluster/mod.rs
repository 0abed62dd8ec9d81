//! Reaches a cluster, or reads one from files.

mod args;
pub mod files;
mod identity;
mod last_seen;
mod reach;
mod state;

pub use args::ClusterArgs;
pub use identity::{Identity, without_login};
pub use last_seen::LastSeen;
pub use reach::{PATIENCE, Trouble, Unreachable};
pub use state::{ClusterState, Live, Origin};
