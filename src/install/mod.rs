//! The manifests that are built into this binary, and what a cluster has of them.

pub mod component;
pub mod image;
pub mod inventory;
pub mod kinds;
pub mod manifests;
pub mod obstacles;
pub mod rollout;
pub mod trial;
