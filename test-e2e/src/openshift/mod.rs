//! The mode that runs OpenShift's own programs. `docs/contributing/openshift.md` is its manual.
//!
//! The sandbox supplies the kubelet and the cloud. A [`Lab`] gives each cluster namespaces of its own, in which the
//! process that calls [`crate::Config::openshift`] is the first.

mod container;
mod controllers;
mod image;
mod installation;
mod installer;
mod kubelet;
mod lab;
mod master;
mod pod;
mod probe;
mod volumes;

pub use crate::config::Setup;
pub use crate::config::openshift_programs::Programs;
pub use crate::config::tempo::Tempo;
pub use lab::Lab;
