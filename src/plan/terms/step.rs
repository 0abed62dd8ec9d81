//! The writes that a plan asks for.

use std::{fmt, net::IpAddr};

use serde::Serialize;
use serde_json::{Value, json};

use super::deed::{Deed, StepReason};
use crate::{
    json::merge_patch,
    model::{
        BalancerId, ClaimedAddress, HealthCheck, Machine, MachineSet, Meta, Node, Resource, TargetChange,
    },
};

/// The kinds that quorate writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    ControlPlane,
    Machine,
    MachineSet,
    /// It is only deleted.
    ControlPlaneMachineSet,
    MachineHealthCheck,
    /// It is only made, and goes with the ControlPlane.
    RepairTemplate,
    /// Only its metadata is written.
    Node,
    /// Only its status is written.
    IPAddressClaim,
    IPAddress,
    /// A request to a remediator.
    Remediation(Resource),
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

/// One request to the API server, with no decision left in it.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub reason: StepReason,
    pub deed: Deed,
    pub kind: Kind,
    pub name: String,
    pub write: Write,
    pub safeguard: Safeguard,
}

/// What keeps a leader that has stalled from doing harm with a step that it sends late.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Safeguard {
    /// The step disrupts no master, so its object's resourceVersion is enough.
    None,
    /// `status.claim` names it, until its object has another resourceVersion.
    Claim,
    /// An object that is yet to be made cannot be fenced. Status has its record first, and the next leader takes the
    /// object away again if it comes after that record has ended.
    Record,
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
    /// A MachineSet or a ControlPlaneMachineSet is always deleted with orphan propagation.
    Delete {
        uid: String,
        resource_version: String,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct BalancerStep {
    pub reason: StepReason,
    pub deed: Deed,
    pub balancer: BalancerId,
    pub pool: String,
    pub change: TargetChange,
}

/// One call to etcd.
#[derive(Clone, Debug, PartialEq)]
pub struct MemberStep {
    pub reason: StepReason,
    pub deed: Deed,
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
    fn new(deed: Deed, kind: Kind, name: &str, write: Write) -> Self {
        Self { reason: (&deed).into(), deed, kind, name: name.into(), write, safeguard: Safeguard::None }
    }

    pub fn create(deed: Deed, kind: Kind, name: &str, object: Value) -> Self {
        Self::new(deed, kind, name, Write::Create(object))
    }

    pub fn recorded_create(deed: Deed, kind: Kind, name: &str, object: Value) -> Self {
        Self { safeguard: Safeguard::Record, ..Self::create(deed, kind, name, object) }
    }

    pub fn patch(deed: Deed, kind: Kind, meta: &Meta, patch: Value) -> Self {
        let write =
            Write::Patch { uid: meta.uid.clone(), resource_version: meta.resource_version.clone(), patch };
        Self::new(deed, kind, &meta.name, write)
    }

    /// The patch that makes the same change as `change`, or nothing if that changes nothing.
    pub fn edit<T: Object>(deed: Deed, object: &T, change: impl FnOnce(&mut T)) -> Option<Self> {
        let mut changed = object.clone();
        change(&mut changed);
        let patch = (changed != *object).then(|| merge_patch(&json!(object), &json!(changed)))??;
        Some(Self::patch(deed, T::KIND, object.meta(), patch))
    }

    pub fn claimed_edit<T: Object>(deed: Deed, object: &T, change: impl FnOnce(&mut T)) -> Option<Self> {
        Some(Self { safeguard: Safeguard::Claim, ..Self::edit(deed, object, change)? })
    }

    pub fn delete<T: Object>(deed: Deed, object: &T) -> Self {
        Self::delete_of_kind(deed, T::KIND, object.meta())
    }

    /// A Machine's deletion is always claimed.
    pub fn delete_of_kind(deed: Deed, kind: Kind, meta: &Meta) -> Self {
        let write = Write::Delete { uid: meta.uid.clone(), resource_version: meta.resource_version.clone() };
        let safeguard = if kind == Kind::Machine { Safeguard::Claim } else { Safeguard::None };
        Self { safeguard, ..Self::new(deed, kind, &meta.name, write) }
    }

    /// Such a step goes alone, and only on fresh evidence.
    pub fn is_disruptive(&self) -> bool {
        self.safeguard != Safeguard::None
    }

    /// Names the step from one plan to the next.
    pub fn key(&self) -> String {
        Self::key_of(self.reason, self.kind, &self.name)
    }

    pub fn key_of(reason: StepReason, kind: Kind, name: &str) -> String {
        format!("{reason} {kind}/{name}")
    }
}
