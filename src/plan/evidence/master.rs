//! One master, and what its objects say of it.

use std::{fmt, net::IpAddr};

use chrono::TimeDelta;
use quorate_api::{FutureTime, Outage, Time, names};

use super::health::{Health, MachineHealth, MemberHealth};
use crate::{
    model::{Machine, Node},
    plan::terms::clock,
    platform::{self, Platform},
};

/// How far the time of a Node's first condition, which is its kubelet's, may lie from that of its creation.
const REGISTRATION_LAG: TimeDelta = TimeDelta::seconds(5);

/// The node controller waits up to 50 s for a heartbeat.
const DEATH_SHOWS_WITHIN: TimeDelta = TimeDelta::seconds(120);

/// How a person has said that a master is to be left alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Maintenance {
    NodeLabelled,
    HostOffline,
}

/// A master Machine, joined with its Node, its guard and its place among the voters.
pub struct Master<'a> {
    pub machine: &'a Machine,
    pub slot: Option<u8>,
    pub node: Option<&'a Node>,
    /// When its Node last became Ready, or stopped being so.
    pub node_changed_at: Option<Time>,
    pub outage: Option<Outage>,
    /// No earlier time counts against it.
    pub watched_since: Option<Time>,
    pub maintenance: Option<Maintenance>,
    pub has_guard: bool,
    pub guard_is_deleting: bool,
    pub guard_is_ready: bool,
    pub guard_changed_at: Option<Time>,
    /// Whether the installer has ever seen its etcd ready, which takes being a member.
    pub has_run_etcd: bool,
    /// When the provider said that its instance is gone.
    pub instance_lost_at: Option<Time>,
    pub labelled_at: Option<Time>,
    pub released_at: Option<Time>,
    /// When the Machine API finished draining its Node.
    pub drained_at: Option<Time>,
    /// The times above have been corrected for these.
    pub future_times: Vec<FutureTime>,
    /// The Node's internal addresses, then the Machine's.
    pub addresses: Vec<IpAddr>,
    /// The address by which the voter list names it.
    pub voter_address: Option<IpAddr>,
    /// The IDs by which the voter list names it, of which there should be one at most.
    pub members: Vec<&'a str>,
    /// Whether a revision explains that its guard is unready.
    pub is_restarting: bool,
    /// Whether its Machine is Failed, and its Node shows that the instance runs all the same.
    pub is_wrongly_failed: bool,
}

impl fmt::Display for Master<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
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

    /// Set where the Node speaks against a Failed Machine. A terminated instance's Node looks Ready for a while yet,
    /// and then the Machine is the first to know.
    pub fn failure_in_doubt_until(&self) -> Option<Time> {
        let until = self.instance_lost_at.map_or(clock::LONG_AGO, |it| clock::after(it, DEATH_SHOWS_WITHIN));
        (self.machine.has_failed() && self.node_is_ready() && self.is_voter()).then_some(until)
    }

    /// Whether it is too early to tell if the provider or the Node is right.
    pub fn is_in_doubt(&self) -> bool {
        self.failure_in_doubt_until().is_some() && !self.is_wrongly_failed
    }

    /// Whether its Machine is Failed, and its Node has not shown that to be wrong. The cloud deletes the Node of an
    /// instance that is really gone.
    pub fn has_failed(&self) -> bool {
        let ran_on = |lost_at| {
            self.node_changed_at > Some(clock::after(lost_at, DEATH_SHOWS_WITHIN))
                && self.node.is_some_and(|node| !node.is_ready() && !node.metadata.is_deleting())
        };
        self.machine.has_failed() && !self.is_wrongly_failed && !self.instance_lost_at.is_some_and(ran_on)
    }

    pub fn is_on_a_host(&self) -> bool {
        Platform::of(self.machine.provider_spec()) == Platform::BareMetal
    }

    pub fn is_cordoned(&self) -> bool {
        self.node.is_some_and(|node| node.spec.unschedulable)
    }

    /// Since when nothing of quorate's has kept its Node from being drained.
    pub fn draining_since(&self) -> Option<Time> {
        let machine = self.machine;
        let released_at = self.released_at.or(machine.metadata.deletion_timestamp);
        released_at.max(machine.status.conditions.true_since("Drainable"))
    }

    /// Whether the Machine API has its Node yet to drain.
    pub fn awaits_its_drain(&self) -> bool {
        let conditions = &self.machine.status.conditions;
        conditions.get("Drainable").is_some() && !conditions.is_true("Drained")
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

    /// Where its instance is reported to be, or else where it was asked for.
    pub fn zone(&self) -> Option<&'a str> {
        let reported = self.machine.metadata.label("machine.openshift.io/zone");
        reported.into_iter().chain(platform::zone(self.machine.provider_spec())).find(|zone| !zone.is_empty())
    }

    pub fn node_is_ready(&self) -> bool {
        self.node.is_some_and(Node::is_ready)
    }

    pub fn health(&self) -> Health {
        let member = match self.node {
            None => MemberHealth::NoNode,
            Some(node) if !node.is_ready() => MemberHealth::NodeNotReady,
            _ if !self.is_voter() => MemberHealth::NotAVoter,
            _ if !self.has_guard || self.guard_is_deleting => MemberHealth::NoGuard,
            _ if self.is_restarting => MemberHealth::Restarting,
            _ if !self.guard_is_ready => MemberHealth::GuardNotReady,
            _ => MemberHealth::Healthy,
        };
        let machine = match () {
            () if self.is_released() => MachineHealth::Released,
            () if self.has_failed() => MachineHealth::Failed,
            () => MachineHealth::InService,
        };
        Health { member, machine }
    }

    pub fn is_healthy_voter(&self) -> bool {
        self.health().is(MemberHealth::Healthy)
    }

    /// A healthy voter, or one that is only restarting.
    pub fn is_sound(&self) -> bool {
        self.is_healthy_voter() || self.is_restarting
    }

    /// Whether it could go back into its set. With an error in its status, the set would delete it, not its successor.
    pub fn can_be_kept(&self) -> bool {
        !self.is_deleting() && self.is_sound() && !self.machine.has_error()
    }

    /// Whether it stays, and has no guard because someone drained its Node.
    pub fn is_drained(&self) -> bool {
        self.is_cordoned() && self.health().is(MemberHealth::NoGuard)
    }

    /// Learners are not listed. A Node can have become one only by running etcd's pod, which then gets a guard.
    pub fn may_be_a_learner(&self) -> bool {
        let may_have_run_etcd = |node: &Node| {
            let was_ever_ready =
                node.readiness_changed_at() - node.metadata.creation_timestamp > REGISTRATION_LAG;
            node.is_ready() || (was_ever_ready && (self.has_guard || node.spec.unschedulable))
        };
        // The etcd operator lifts its hook from a deleting Machine as soon as that is no member.
        let is_let_go = match self.is_deleting() {
            true => !self.machine.spec.lifecycle_hooks.has_etcd_hook(),
            // A restore leaves one member.
            false => self.is_marked_lost(),
        };
        !self.is_voter() && !is_let_go && self.node.map_or(self.has_had_a_node(), may_have_run_etcd)
    }

    /// Since when its Node, or else its guard, has been unready.
    pub fn ailing_since(&self) -> Option<Time> {
        let node = self.node_changed_at.filter(|_| !self.node_is_ready());
        node.or(self.guard_changed_at.filter(|_| !self.guard_is_ready))
    }

    pub fn has_had_a_node(&self) -> bool {
        self.node.is_some() || self.machine.status.node_ref.is_some()
    }

    /// Since when quorate has watched it be down. One that it saw go down, and whose instance the provider cannot find,
    /// has been dead for as long as any time-out asks.
    pub fn down_since(&self) -> Option<Time> {
        let since = self.outage.map(|it| it.since);
        let found_down_at = self.watched_since.filter(|watched| since.is_some_and(|since| since < *watched));
        let is_dead = self.is_terminated() || (self.has_failed() && since.is_none());
        found_down_at.or(if is_dead { Some(clock::LONG_AGO) } else { since })
    }

    /// Whether the provider's word explains its outage. A Machine that was wrongly Failed long before says nothing.
    pub fn is_terminated(&self) -> bool {
        let explains = |outage: Outage| {
            self.instance_lost_at.map_or(self.node.is_none(), |lost_at| {
                self.watched_since.is_none() || outage.since <= clock::after(lost_at, DEATH_SHOWS_WITHIN)
            })
        };
        self.has_failed() && self.outage.is_some_and(explains)
    }

    pub fn is_marked_lost(&self) -> bool {
        self.machine.metadata.annotation(names::LOST_ANNOTATION).is_some()
    }

    /// A master whose Node is Ready may yet rejoin, and one that votes is for repair.
    pub fn may_be_lost(&self) -> bool {
        self.has_had_a_node() && !self.node_is_ready() && !self.is_voter()
    }

    /// The number that its successor's name is to end in. Once it is deleted, any successor will do.
    pub fn successors_index(&self) -> Option<u8> {
        let request =
            self.machine.metadata.annotation(names::REPLACE_ANNOTATION).filter(|_| !self.is_deleting());
        request?.strip_prefix(names::INDEX_PREFIX)?.parse().ok()
    }

    pub fn is_asked_to_be_replaced(&self) -> bool {
        self.machine.metadata.annotation(names::REPLACE_ANNOTATION).is_some()
    }
}
