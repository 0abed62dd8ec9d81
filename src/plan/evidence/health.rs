/// A master's health. The member's is apart from the Machine's, because a provider can call a Machine failed whose
/// etcd is a healthy voter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Health {
    pub member: MemberHealth,
    pub machine: MachineHealth,
}

/// The first of these that fits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemberHealth {
    NoNode,
    NodeNotReady,
    NotAVoter,
    /// As after a drain, and during some upgrades. That says nothing of its etcd, which is then not counted on.
    NoGuard,
    /// Its guard is unready for a revision. That counts as down for quorum, and as no fault.
    Restarting,
    GuardNotReady,
    Healthy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MachineHealth {
    Released,
    /// Unless its Node shows that the provider is wrong.
    Failed,
    InService,
}

impl Health {
    /// Whether the member is so, on a Machine that is in service.
    pub fn is(self, member: MemberHealth) -> bool {
        self == Self { member, machine: MachineHealth::InService }
    }

    /// For a master that is down, in one word.
    pub fn sign_of_death(self) -> &'static str {
        match (self.machine, self.member) {
            (MachineHealth::Failed, _) => "MachineFailed",
            (_, MemberHealth::NoNode) => "NodeMissing",
            (_, MemberHealth::NodeNotReady) => "NodeNotReady",
            _ => "GuardNotReady",
        }
    }

    /// What keeps the master from being a healthy voter.
    pub fn ailment(self) -> Option<&'static str> {
        Some(match (self.machine, self.member) {
            (MachineHealth::Released, _) => "has been released",
            (MachineHealth::Failed, _) => "has failed",
            (_, MemberHealth::NoNode) => "has no Node",
            (_, MemberHealth::NodeNotReady) => "has a Node that is not Ready",
            (_, MemberHealth::NotAVoter) => "is not an etcd voter",
            (_, MemberHealth::NoGuard) => "has no guard",
            (_, MemberHealth::Restarting) => "is restarting for a revision",
            (_, MemberHealth::GuardNotReady) => "has a guard that is not Ready",
            (_, MemberHealth::Healthy) => return None,
        })
    }
}
