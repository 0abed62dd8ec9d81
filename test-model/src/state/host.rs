//! One master as it truly is, whatever the API says of it.

use quorate::model::{Machine, Remediation};
use quorate_api::Time;

use super::stored::Stored;

/// A master's slot and how many came before it there.
pub type Id = (u8, u8);

/// Its address in a cloud, which no other master ever gets.
pub fn unique_name(id: Id) -> String {
    format!("10.0.{}.{}", id.0, id.1)
}

pub fn member_id(id: Id) -> String {
    format!("{:x}{:02x}", id.0, id.1)
}

pub fn node_name(id: Id) -> String {
    format!("node-{}", unique_name(id))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Member {
    None,
    Learner,
    Voter,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Power {
    On,
    /// Also before it is provisioned, and once its Machine is gone.
    Off,
    /// Behind the Machine API's back.
    Terminated,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum GuardPod {
    Absent,
    Unready,
    Ready,
}

#[derive(Clone, Debug, Hash)]
pub struct Host {
    pub id: Id,
    /// None once it is gone, while its Node, its member or its entry in the voter list lingers.
    pub machine: Option<Stored<Machine>>,
    /// On premises, once it has a host or an address.
    pub place: Option<u8>,
    pub has_node: bool,
    /// Its Node has quorate's finalizer.
    pub node_is_kept: bool,
    /// Its Node is deleted, and stays for that finalizer.
    pub node_deleted_at: Option<Time>,
    pub power: Power,
    /// It has lost power, and its Node and pods still read as they did.
    pub death_is_unseen: bool,
    /// Whether its Node's readiness changed since time last passed.
    pub readiness_changed_lately: bool,
    /// Its entry in `nodeStatuses`, which is 0 until the installer is first done with it.
    pub revision: Option<u8>,
    /// Whether a revision was made since its Node came. The pod of an older one fails there before etcd starts.
    pub node_is_in_a_revision: bool,
    pub has_static_pod: bool,
    /// Whether a revision of the three other operators has reached it.
    pub has_api_server: bool,
    /// Whether every API server has its member among its etcd servers.
    pub is_known_to_the_api: bool,
    pub member: Member,
    /// Its etcd is restarting for a revision, or catching up as a new learner.
    pub is_starting: bool,
    /// Its etcd does not run, whatever its Node does.
    pub is_broken: bool,
    /// The voter list follows etcd with a lag.
    pub is_listed: bool,
    /// The guard follows its etcd with a lag.
    pub guard: GuardPod,
    pub guard_failed_lately: bool,
    /// The guard's probe fails, whatever its etcd does.
    pub guard_fails: bool,
    pub kubelet_hangs: bool,
    pub drain_fails: bool,
    pub work: Option<Work>,
    /// The health check has asked for its repair.
    pub has_repair_request: bool,
    /// The request that asks a remediator to reboot it.
    pub request: Option<Request>,
    /// It was released while it was a live voter, or one that only restarted.
    pub left_alive: bool,
}

impl Host {
    pub fn new(id: Id, machine: Machine) -> Self {
        Self { machine: Some(Stored::new(machine)), ..Self::gone(id) }
    }

    pub fn gone(id: Id) -> Self {
        Self {
            id,
            machine: None,
            place: None,
            has_node: false,
            node_is_kept: false,
            node_deleted_at: None,
            power: Power::Off,
            death_is_unseen: false,
            readiness_changed_lately: false,
            revision: None,
            node_is_in_a_revision: false,
            has_static_pod: false,
            has_api_server: false,
            is_known_to_the_api: false,
            member: Member::None,
            is_starting: false,
            is_broken: false,
            is_listed: false,
            guard: GuardPod::Absent,
            guard_failed_lately: false,
            guard_fails: false,
            kubelet_hangs: false,
            drain_fails: false,
            work: None,
            has_repair_request: false,
            request: None,
            left_alive: false,
        }
    }

    pub fn address(&self) -> String {
        self.place.map_or_else(|| unique_name(self.id), address_of)
    }

    pub fn is_on(&self) -> bool {
        self.power == Power::On
    }

    pub fn node_is_ready(&self) -> bool {
        self.is_on() && !self.kubelet_hangs
    }

    pub fn node_looks_ready(&self) -> bool {
        self.node_is_ready() || self.death_is_unseen
    }

    /// As its kubelet would report it.
    pub fn pod_is_ready(&self) -> bool {
        self.is_live_member() && !self.kubelet_hangs
    }

    /// As the installer sees it, which goes by the kubelet's last report.
    pub fn pod_looks_ready(&self) -> bool {
        self.node_looks_ready() && self.member != Member::None && !self.is_starting && !self.is_broken
    }

    /// A remediator may have deleted its Node since.
    fn has_booted(&self) -> bool {
        self.has_node || self.machine.as_ref().is_some_and(|it| it.status.node_ref.is_some())
    }

    pub fn is_dead(&self) -> bool {
        self.power == Power::Terminated || (self.has_booted() && !self.is_on())
    }

    /// Whether its etcd answers now.
    pub fn is_live_member(&self) -> bool {
        self.member != Member::None && self.is_on() && !self.is_starting && !self.is_broken
    }

    /// Until its etcd has run once, a member has no name.
    pub fn has_yet_to_start(&self) -> bool {
        self.member == Member::Learner && self.is_starting
    }

    pub fn is_live_voter(&self) -> bool {
        self.member == Member::Voter && self.is_live_member()
    }

    /// A live voter, or one that is only restarting.
    pub fn is_sound_voter(&self) -> bool {
        self.member == Member::Voter && self.node_is_ready() && !self.is_broken
    }

    pub fn is_deleting(&self) -> bool {
        self.machine.as_ref().is_some_and(|machine| machine.metadata.is_deleting())
    }

    /// Its Machine, unless that is deleting or gone.
    pub fn undeleted(&self) -> Option<&Machine> {
        self.machine.as_deref().filter(|machine| !machine.metadata.is_deleting())
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.machine.as_ref().is_some_and(|machine| machine.metadata.name == name)
    }

    pub fn start_static_pod(&mut self) {
        self.has_static_pod = self.node_is_in_a_revision;
        self.is_starting = self.member != Member::None;
        if self.guard == GuardPod::Absent {
            self.update_guard();
        }
    }

    pub fn guard_is_late(&self) -> bool {
        self.guard != GuardPod::Absent && self.guard != self.true_guard() && !self.death_is_unseen
    }

    pub fn update_guard(&mut self) {
        self.guard = self.true_guard();
        self.guard_failed_lately = self.guard == GuardPod::Unready;
    }

    fn true_guard(&self) -> GuardPod {
        if self.pod_is_ready() && !self.guard_fails { GuardPod::Ready } else { GuardPod::Unready }
    }

    /// For a trace, such as `0.1:learner,starting,deleting`.
    pub fn sketch(&self) -> String {
        let traits = [
            (self.member == Member::Voter, "voter"),
            (self.member == Member::Learner, "learner"),
            (!self.has_node, "nodeless"),
            (self.is_dead(), "dead"),
            (self.death_is_unseen, "unseen"),
            (self.node_deleted_at.is_some(), "node-deleted"),
            (self.is_broken, "broken"),
            (self.kubelet_hangs, "hung"),
            (self.is_starting, "starting"),
            (self.work.is_some(), "worked-on"),
            (self.is_deleting(), "deleting"),
        ];
        let traits: Vec<_> = traits.into_iter().filter_map(|(holds, name)| holds.then_some(name)).collect();
        format!("{}.{}:{}", self.id.0, self.id.1, traits.join(","))
    }
}

pub fn address_of(place: u8) -> String {
    format!("10.1.0.{}", place + 10)
}

/// What is being done to one master.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Work {
    Drain,
    /// It is drained, labelled and powered off.
    Maintenance,
    /// Its Node is deleted, and its kubelet has yet to be restarted.
    Registration,
    /// An upgrade has drained it, and reboots it.
    Reboot,
    Hibernation,
}

#[derive(Clone, Debug, Hash)]
pub struct Request {
    pub object: Stored<Remediation>,
    pub stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stage {
    New,
    PoweredOff,
    Booting,
    Over,
}
