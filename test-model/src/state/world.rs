//! One state of the model: what is true, what the API holds, and what a stalled leader has yet to send.
//!
//! Two things are abstracted so that the states are finite. The clock stands still, and time passes by
//! making every stored time long ago. Every object's resourceVersion is `CURRENT`, and a write to it voids
//! whatever was planned from it before.

use std::hash::Hash;

use quorate::{
    model::{ControlPlane, HealthCheck, MachineSet},
    plan::{Step, Write},
};

use super::{
    host::{Host, Id, Member},
    revisions::RevisionState,
    settings::{Demand, Operator, Rebooter, Routine},
    site::Site,
    stored::{Stored, hash_of},
};

#[derive(Clone, Copy, Debug, Hash)]
pub struct Removal {
    pub member: Id,
    /// The member that takes the call.
    pub via: Id,
}

/// What a leader has planned and not sent.
#[derive(Clone, Debug, Default)]
pub struct Unsent {
    /// The ControlPlane as the write of status leaves it. Any other write to that object voids this one.
    pub status: Option<Stored<ControlPlane>>,
    pub steps: Vec<Step>,
    /// The call to etcd, which is sent last. It carries no resourceVersion, so no later write can make it fail.
    pub removal: Option<Removal>,
}

#[derive(Clone, Debug)]
pub struct World {
    pub operator: Operator,
    /// The number of masters at the install, which the etcd operator keeps.
    pub installed: usize,
    pub site: Site,
    /// In the order of their IDs.
    pub hosts: Vec<Host>,
    pub revisions: RevisionState,
    pub made: [u8; 5],
    pub sets: [Option<Stored<MachineSet>>; 5],
    pub sets_made: [u8; 5],
    pub check: Option<Stored<HealthCheck>>,
    pub has_repair_template: bool,
    pub routine: Routine,
    /// The API has been away, and no time has passed since.
    pub has_just_woken: bool,
    pub control_plane: Option<Stored<ControlPlane>>,
    /// Whether a pass is taken on the spot if it has no step, or only has a finalizer follow a hook. That leaves far
    /// fewer orders to try.
    pub reports_at_once: bool,
    pub has_budget: bool,
    /// The voter list has every master Node, with its name for a key.
    pub voter_list_names_nodes: bool,
    /// A NodeHealthCheck of the workers, beside which quorate repairs with no health check.
    pub has_workers_check: bool,
    pub rebooter: Option<Rebooter>,
    pub demand: Demand,
    pub stalled: Unsent,
    /// Admission refuses every new Machine.
    pub refuses_machines: bool,
    /// The only size that the cloud has left.
    pub last_size: Option<&'static str>,
    /// How many instances the cloud allows.
    pub quota: Option<usize>,
    pub etcd_is_out_of_reach: bool,
    /// Whether anything has gone wrong, as against being asked for.
    pub had_a_fault: bool,
    /// Whether a person has carried out a remedy since the last fault.
    pub had_a_remedy: bool,
    /// Whether `replicas` has ever asked for another number.
    pub was_scaled: bool,
    pub was_left_at_four: bool,
    /// The slots whose set a person deleted or scaled, which excuses the deletion that follows.
    pub was_tampered_with: [bool; 5],
    /// The slots whose set a person deleted when no Machine was left to make it again from.
    pub may_be_lost: [bool; 5],
    /// The first promise that an event broke.
    pub breach: Option<String>,
}

impl World {
    pub fn host(&self, id: Id) -> &Host {
        self.hosts.iter().find(|host| host.id == id).expect("an event names a host that exists")
    }

    pub fn host_mut(&mut self, id: Id) -> &mut Host {
        self.hosts.iter_mut().find(|host| host.id == id).expect("an event names a host that exists")
    }

    pub fn holds_rollouts(&self) -> bool {
        self.control_plane.as_ref().is_some_and(|it| it.spec.paused || it.spec.rollout.paused)
    }

    pub fn voters(&self) -> usize {
        self.hosts.iter().filter(|host| host.member == Member::Voter).count()
    }

    pub fn live_voters(&self) -> usize {
        self.hosts.iter().filter(|host| host.is_live_voter()).count()
    }

    pub fn has_quorum(&self) -> bool {
        self.live_voters() > self.voters() / 2
    }

    pub fn has_a_voter_to_spare(&self) -> bool {
        self.live_voters() > self.voters() / 2 + 1
    }

    /// Equal for states that have the same future.
    pub fn fingerprint(&self) -> u64 {
        hash_of((
            self.fingerprint_without_quorate(),
            &self.control_plane,
            self.fingerprint_of_circumstances(),
        ))
    }

    /// A hash of the part of the state that names no master.
    pub fn fingerprint_of_circumstances(&self) -> u64 {
        hash_of((
            (self.has_workers_check, self.demand, self.has_repair_template, self.has_just_woken),
            (self.sets_made, &self.check, self.has_budget, self.etcd_is_out_of_reach),
            (self.had_a_fault, self.had_a_remedy, self.was_tampered_with, self.may_be_lost),
            (self.was_scaled, self.was_left_at_four),
            &self.breach,
        ))
    }

    /// Equal for states that have the same future if quorate decides nothing more.
    pub fn fingerprint_without_quorate(&self) -> u64 {
        let steps: Vec<_> = self.stalled.steps.iter().map(hash_of_step).collect();
        let stalled = (&self.stalled.status, steps, self.stalled.removal);
        hash_of((
            (self.operator, self.installed, self.rebooter, self.routine),
            &self.site,
            &self.hosts,
            &self.revisions,
            self.made,
            &self.sets,
            (self.refuses_machines, self.last_size, self.quota, self.voter_list_names_nodes),
            stalled,
        ))
    }
}

fn hash_of_step(step: &Step) -> u64 {
    match &step.write {
        Write::Create(object) => hash_of(object),
        Write::Patch { uid, patch, .. } => hash_of((&step.name, uid, patch)),
        Write::Delete { uid, .. } => hash_of((&step.name, uid)),
    }
}
