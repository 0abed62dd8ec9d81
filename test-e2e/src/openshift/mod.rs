//! The mode that runs OpenShift's own programs. `docs/openshift.md` is its manual.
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
mod pod;
mod probe;
mod programs;
mod tempo;
mod volumes;
pub(crate) mod wiring;

use std::path::PathBuf;

pub use lab::Lab;
pub use programs::Programs;
pub use tempo::Tempo;

#[derive(Clone, Debug)]
pub struct Setup {
    pub programs: Programs,
    pub tempo: Tempo,
    /// What [`crate::Sandbox::save_installation`] wrote. Without it the cluster is installed, which takes minutes.
    pub installation: Option<PathBuf>,
    /// Whether the ControlPlaneMachineSet's operator runs.
    pub runs_peer: bool,
}
