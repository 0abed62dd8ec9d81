//! `install` and `uninstall`: put the manifests that are built into this binary into a cluster, and take them out.

mod apply;
mod component;
mod dialogue;
mod image;
mod kinds;
mod manifests;
mod obstacles;
mod remove;
mod rollout;
mod site;
mod trial;

pub use apply::{InstallArgs, install};
pub use remove::{UninstallArgs, uninstall};
