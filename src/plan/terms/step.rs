use std::{fmt, net::IpAddr};

use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    json::merge_patch,
    model::{
        BalancerId, ClaimedAddress, HealthCheck, Machine, MachineSet, Meta, Node, RequestKind, TargetChange,
    },
};

/// The kinds that quorate writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    ControlPlane,
    Machine,
    MachineSet,
    MachineHealthCheck,
    /// It is only made, and goes with the ControlPlane.
    RepairTemplate,
    /// Only its metadata is written.
    Node,
    /// Only its status is written.
    IPAddressClaim,
    IPAddress,
    /// A request to a remediator.
    Remediation(RequestKind),
}

/// As kubectl names it.
impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Remediation(request) => f.write_str(request.kind),
            Self::RepairTemplate => f.write_str(quorate_api::names::REPAIR_TEMPLATE_KIND),
            _ => fmt::Debug::fmt(self, f),
        }
    }
}

/// What a step does. Events, metrics and claims carry these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum StepReason {
    FinalizerAdded,
    MachineLabelled,
    HooksAdded,
    NodeProtected,
    NodeUnprotected,
    NodeLetGo,
    MachineDisowned,
    MachineRestamped,
    SpareMarked,
    SpareUnmarked,
    MachineSetCreated,
    MachineSetRestored,
    MachineSetClosed,
    MachineSetOpened,
    TemplateUpdated,
    HealthCheckCreated,
    HealthCheckUpdated,
    HealthCheckDeleted,
    HealthCheckDisarmed,
    RepairTemplateCreated,
    PauseKept,
    RequestRenewed,
    WindowsRestored,
    MachineDetached,
    MachineReattached,
    AttemptDiscarded,
    SuccessorPutOff,
    OldMasterDeleted,
    MasterRetired,
    UnhealthyMasterDeleted,
    DeadMasterDeleted,
    LostMasterDeleted,
    LostMarkRemoved,
    RemediationRequested,
    RemediationWithdrawn,
    AddressReserved,
    AddressBound,
    AddressReleased,
    MemberRemoved,
    LeadershipMoved,
    Released,
    ReleaseNoted,
    Departed,
    ClaimWithdrawn,
    TargetAdded,
    TargetDraining,
    TargetRemoved,
    MachineSetDeleted,
    MachineHandedBack,
    OptedOut,
}

impl fmt::Display for StepReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// One request to the API server, with no decision left in it.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub reason: StepReason,
    pub message: String,
    pub kind: Kind,
    pub name: String,
    pub write: Write,
    /// Whether it must be claimed in status first.
    pub needs_claim: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Write {
    Create(Value),
    /// A merge patch.
    Patch {
        uid: String,
        resource_version: String,
        patch: Value,
    },
    /// A MachineSet is always deleted with orphan propagation.
    Delete {
        uid: String,
        resource_version: String,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct BalancerStep {
    pub reason: StepReason,
    pub message: String,
    pub balancer: BalancerId,
    pub pool: String,
    pub change: TargetChange,
}

/// One call to etcd.
#[derive(Clone, Debug, PartialEq)]
pub struct MemberStep {
    pub reason: StepReason,
    pub message: String,
    /// The address of the member that takes the call.
    pub via: IpAddr,
    pub change: MemberChange,
}

/// Each has a member's ID.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum MemberChange {
    Remove(String),
    MoveLeadershipTo(String),
}

impl MemberStep {
    pub fn member(&self) -> &str {
        let (MemberChange::Remove(id) | MemberChange::MoveLeadershipTo(id)) = &self.change;
        id
    }

    /// Names the step from one plan to the next.
    pub fn key(&self) -> String {
        format!("{} {}", self.reason, self.member())
    }
}

/// An object that steps can change.
pub trait Object: Clone + PartialEq + Serialize {
    const KIND: Kind;
    fn meta(&self) -> &Meta;
}

macro_rules! objects {
    ($($type:ty => $kind:ident),+) => {$(
        impl Object for $type {
            const KIND: Kind = Kind::$kind;
            fn meta(&self) -> &Meta {
                &self.metadata
            }
        }
    )+};
}
objects!(
    Machine => Machine, MachineSet => MachineSet, HealthCheck => MachineHealthCheck, Node => Node,
    ClaimedAddress => IPAddress
);

impl Step {
    fn new(reason: StepReason, message: String, kind: Kind, name: &str, write: Write) -> Self {
        Self { reason, message, kind, name: name.into(), write, needs_claim: false }
    }

    pub fn create(reason: StepReason, message: String, kind: Kind, name: &str, object: Value) -> Self {
        Self::new(reason, message, kind, name, Write::Create(object))
    }

    pub fn patch(reason: StepReason, message: String, kind: Kind, meta: &Meta, patch: Value) -> Self {
        let write =
            Write::Patch { uid: meta.uid.clone(), resource_version: meta.resource_version.clone(), patch };
        Self::new(reason, message, kind, &meta.name, write)
    }

    /// The patch that makes the same change as `change`, or nothing if that changes nothing.
    pub fn edit<T: Object>(
        reason: StepReason,
        message: String,
        object: &T,
        change: impl FnOnce(&mut T),
    ) -> Option<Self> {
        let mut changed = object.clone();
        change(&mut changed);
        let patch = (changed != *object).then(|| merge_patch(&json!(object), &json!(changed)))??;
        Some(Self::patch(reason, message, T::KIND, object.meta(), patch))
    }

    pub fn delete<T: Object>(reason: StepReason, message: String, object: &T) -> Self {
        Self::delete_of_kind(reason, message, T::KIND, object.meta())
    }

    pub fn delete_of_kind(reason: StepReason, message: String, kind: Kind, meta: &Meta) -> Self {
        let write = Write::Delete { uid: meta.uid.clone(), resource_version: meta.resource_version.clone() };
        Self { needs_claim: kind == Kind::Machine, ..Self::new(reason, message, kind, &meta.name, write) }
    }

    pub fn claimed(self) -> Self {
        Self { needs_claim: true, ..self }
    }

    /// Names the step from one plan to the next.
    pub fn key(&self) -> String {
        format!("{} {}/{}", self.reason, self.kind, self.name)
    }
}
