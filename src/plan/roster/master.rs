use std::net::IpAddr;

use chrono::TimeDelta;
use quorate_api::{Time, names};

use crate::{
    model::{Machine, Node},
    plan::{Reason, Wait},
};

/// How far the time of a Node's first condition, which is its kubelet's, may lie from that of its creation.
const REGISTRATION_LAG: TimeDelta = TimeDelta::seconds(5);

/// A master Machine, joined with its Node, its guard and its place among the voters.
pub struct Master<'a> {
    pub machine: &'a Machine,
    pub slot: Option<u8>,
    pub node: Option<&'a Node>,
    pub has_guard: bool,
    pub guard_is_ready: bool,
    pub guard_changed_at: Option<Time>,
    /// The Node's internal addresses, then the Machine's.
    pub addresses: Vec<IpAddr>,
    /// The address by which the voter list names it.
    pub voter_address: Option<IpAddr>,
    /// The IDs by which the voter list names it, of which there should be one at most.
    pub members: Vec<&'a str>,
    /// Its guard is unready for a revision. That counts as down for quorum, and as no fault.
    pub is_restarting: bool,
}

impl<'a> Master<'a> {
    pub fn name(&self) -> &'a str {
        &self.machine.metadata.name
    }

    pub fn is(&self, other: &Master) -> bool {
        self.name() == other.name()
    }

    pub fn created_at(&self) -> Time {
        self.machine.metadata.creation_timestamp
    }

    pub fn is_deleting(&self) -> bool {
        self.machine.metadata.is_deleting()
    }

    /// Taken out of its set, so that the set makes its successor.
    pub fn is_detached(&self) -> bool {
        let meta = &self.machine.metadata;
        self.slot.is_some()
            && meta.label(names::SLOT_LABEL).is_none()
            && meta.label(names::REPLACING_SLOT_LABEL).is_some()
    }

    /// Whether its slot's set counts it, or will once it has adopted it.
    pub fn is_attached(&self) -> bool {
        self.slot.is_some() && !self.is_deleting() && !self.is_detached()
    }

    /// Past the gate, whether quorate or a person took the hook off.
    pub fn is_released(&self) -> bool {
        self.is_deleting() && !self.machine.spec.lifecycle_hooks.has_quorum_hook()
    }

    pub fn is_leaving(&self) -> bool {
        self.is_released() && (self.node.is_some() || self.is_voter())
    }

    pub fn is_voter(&self) -> bool {
        self.voter_address.is_some()
    }

    pub fn member(&self) -> Option<&'a str> {
        self.members.first().copied()
    }

    pub fn node_name(&self) -> Option<&'a str> {
        self.node.map(|node| node.metadata.name.as_str())
    }

    pub fn node_is_ready(&self) -> bool {
        self.node.is_some_and(Node::is_ready)
    }

    pub fn is_healthy_voter(&self) -> bool {
        self.ailment().is_none()
    }

    /// A healthy voter, or one that is only restarting.
    pub fn is_sound(&self) -> bool {
        self.is_healthy_voter() || self.is_restarting
    }

    pub fn restart(&self) -> Option<Wait> {
        let message = || format!("The etcd of {} is restarting for a revision.", self.name());
        self.is_restarting.then(|| Wait::new(Reason::Restarting, message()))
    }

    pub fn lacks_only_its_guard(&self) -> bool {
        let is_in_service = !self.is_released() && !self.machine.has_failed();
        is_in_service && self.node_is_ready() && self.is_voter() && !self.guard_is_ready
    }

    /// Learners are not listed. A Node can have become one only by running etcd's pod, which then gets a guard.
    pub fn may_be_a_learner(&self) -> bool {
        let may_have_run_etcd = |node: &Node| {
            let was_ever_ready =
                node.readiness_changed_at() - node.metadata.creation_timestamp > REGISTRATION_LAG;
            node.is_ready() || (was_ever_ready && (self.has_guard || node.spec.unschedulable))
        };
        // The etcd operator lifts its hook from a deleting Machine as soon as that is no member.
        let is_let_go = self.is_deleting() && !self.machine.spec.lifecycle_hooks.has_etcd_hook();
        !self.is_voter() && !is_let_go && self.node.map_or(self.has_had_a_node(), may_have_run_etcd)
    }

    /// What a person does about a member that is not in the voter list, and so has no ID that quorate knows.
    pub fn how_to_remove_member(&self) -> String {
        let address = self.addresses.first().map_or("its address".into(), ToString::to_string);
        format!("run `etcdctl member remove` with the ID that `etcdctl member list` shows for {address}")
    }

    /// Since when its Node, or else its guard, has been unready.
    pub fn ailing_since(&self) -> Option<Time> {
        let node = self.node.filter(|node| !node.is_ready()).map(Node::readiness_changed_at);
        node.or(self.guard_changed_at.filter(|_| !self.guard_is_ready))
    }

    /// What keeps it from being a healthy voter.
    pub fn ailment(&self) -> Option<&'static str> {
        if self.is_released() {
            Some("has been released")
        } else if self.machine.has_failed() {
            Some("has failed")
        } else if self.node.is_none() {
            Some("has no Node")
        } else if !self.node_is_ready() {
            Some("has a Node that is not Ready")
        } else if !self.is_voter() {
            Some("is not an etcd voter")
        } else if self.is_restarting {
            Some("is restarting for a revision")
        } else if !self.guard_is_ready {
            Some("has a guard that is not Ready")
        } else {
            None
        }
    }

    pub fn has_had_a_node(&self) -> bool {
        self.node.is_some() || self.machine.status.node_ref.is_some()
    }

    /// Since when a health check counts it as dead. A Machine that failed or lost its Node has been
    /// dead for as long as any time-out asks, because it will not come back.
    pub fn down_since(&self) -> Option<Time> {
        match self.node {
            _ if self.machine.has_failed() => Some(Time::UNIX_EPOCH),
            Some(node) => (!node.is_ready()).then(|| node.readiness_changed_at()),
            None => self.has_had_a_node().then_some(Time::UNIX_EPOCH),
        }
    }

    pub fn is_asked_to_be_replaced(&self) -> bool {
        self.machine.metadata.annotation(names::REPLACE_ANNOTATION).is_some()
    }
}
