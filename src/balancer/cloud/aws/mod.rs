//! AWS's Elastic Load Balancing.

mod api;
mod classic;
mod credentials;
mod network;

pub use api::domain;
pub use classic::Classic;
pub use network::Network;
