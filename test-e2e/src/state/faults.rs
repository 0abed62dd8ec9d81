//! The faults that are in force, which the stand-ins consult.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::Value;

use crate::objects::object::Object;

/// What goes wrong with a Machine that has no instance yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Provisioning {
    /// Phase Failed for good, with this `errorMessage`.
    Fails(&'static str),
    /// Phase Provisioning until the fault is cleared, with this message in `providerStatus.conditions`.
    Stuck(&'static str),
    /// Phase Provisioning until the fault is cleared, with no error.
    Held,
    /// The Node comes this long after the instance.
    SlowBoot(Duration),
    /// An instance with no Node, until [`crate::Sandbox::register_node`].
    NoNode,
    /// A Node that is not Ready, until [`crate::Sandbox::set_node_ready`].
    NodeNotReady,
    /// A Ready Node whose learner is added and never runs, until [`crate::Sandbox::set_etcd_running`].
    EtcdNeverStarts,
}

/// What the etcd operator does for a master.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum EtcdStep {
    /// Adds it as a learner.
    Join,
    /// Its learner starts to answer. Until then it is an unhealthy member, and the installer waits for it.
    CatchUp,
    Promote,
    Remove,
    /// Ends the installer pod on its Node, which restarts its member.
    Revision,
    /// Makes a revision that is due. That is for no one master, so only [`crate::Sandbox::hold_etcd`] holds it.
    NewRevision,
}

type Predicate = Box<dyn Fn(&Value) -> bool + Send>;

#[derive(Default)]
pub struct Faults {
    pub provisioning: Vec<(Predicate, Provisioning)>,
    /// By step and Machine, where no Machine stands for all that are not named.
    pub holds: HashMap<(EtcdStep, Option<String>), bool>,
    pub removal_order: Vec<String>,
    pub budget_is_suppressed: bool,
    pub guards_are_suppressed: bool,
    pub pods_are_held: bool,
    pub nodes_are_listed_as_voters: bool,
    pub etcd_operator_has_just_started: bool,
    pub adoptions_to_conflict: usize,
}

impl Faults {
    pub fn provisioning_of(&self, machine: &Value) -> Option<Provisioning> {
        self.provisioning
            .iter()
            .rfind(|(fits, _)| fits(machine.provider_spec()))
            .map(|(_, fault)| fault.clone())
    }

    pub fn take_adoption_conflict(&mut self) -> bool {
        let is_due = self.adoptions_to_conflict > 0;
        self.adoptions_to_conflict -= usize::from(is_due);
        is_due
    }

    pub fn allows(&self, step: EtcdStep, machine: &str) -> bool {
        let hold = self.holds.get(&(step, Some(machine.to_owned()))).or(self.holds.get(&(step, None)));
        hold != Some(&true)
    }
}
