//! The words that status is written in.

use std::{borrow::Cow, fmt};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// A set of words that later releases may add to: the schema takes any string, and a word that this
/// release does not know reads as `Unknown`.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$word_doc:meta])* $word:ident),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$word_doc])* $word,)+
            #[default]
            #[serde(other)]
            Unknown,
        }

        impl $name {
            /// Every word but `Unknown`.
            pub const ALL: &[Self] = &[$(Self::$word),+];
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&format!("{self:?}"))
            }
        }

        impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({ "type": "string" })
            }
        }
    };
}

words! {
    /// The control plane's state in one word.
    Phase { Adopting, Available, Updating, Repairing, Paused, Degraded, OptingOut }
}

words! {
    /// How the spec of one generation stands.
    ChangeState {
        /// It asks for something that has yet to start.
        Pending,
        UnderWay,
        /// The masters are as it asks.
        Done,
        /// It failed, and is not tried again until someone asks.
        RolledBack,
        /// It cannot be carried out as it is.
        Refused,
    }
}

words! {
    /// Whether a condition holds, or an action's state is established.
    Truth { True, False }
}

impl From<bool> for Truth {
    fn from(holds: bool) -> Self {
        if holds { Self::True } else { Self::False }
    }
}

words! {
    /// How far the first try at a repair has come.
    FirstTryState {
        /// The request is about to be made.
        Starting,
        /// The remediator has the request.
        UnderWay,
        /// The request is withdrawn, and the master is not healthy yet.
        Over,
        /// The master has been healthy since.
        Cured,
    }
}

words! {
    /// Why a master is replaced.
    Cause {
        /// Someone deleted its Machine.
        Deleted,
        /// It died.
        Unhealthy,
        /// Its slot's template changed, or it is too old for `rollout.after` or `rollout.maxAge`.
        Outdated,
        /// Its Machine has the replace annotation.
        Requested,
        /// Its Machine has the lost annotation.
        Lost,
        /// `spec.replicas` asks for one more slot. There is no old master.
        Added,
        /// Its slot is one too many. There is no new master.
        Retired,
    }
}

words! {
    /// What made autoscaling choose a size.
    SizeCause {
        /// The number of workers.
        Workers,
        /// The masters' own use of CPU or memory.
        Load,
    }
}

words! {
    /// How one of etcd's members answers quorate.
    MemberState {
        /// A voter that has a quorum, or a learner that runs.
        Healthy,
        /// Its host answers, and it does not run, hangs or has no quorum.
        Down,
        /// Its host does not answer, or does not take quorate's certificate.
        Unreachable,
    }
}

words! {
    /// How far a replacement has come.
    ReplacementStep {
        /// Repair is being paused and the old Machine detached.
        Starting,
        /// The new Machine has no Node yet.
        Provisioning,
        /// The new Machine has a Node, and is not yet a healthy voter in every balancer.
        Joining,
        /// The new Machine failed, and the next attempt waits.
        BackingOff,
        /// The old Machine is on its way out.
        Removing,
        /// The old Machine stays, and the new one is on its way out.
        Undoing,
        /// The Machine that went is gone, and the revisions that followed have yet to end.
        Settling,
    }
}

words! {
    /// How a replacement ended.
    ReplacementResult {
        Succeeded,
        /// The new Machines failed, and the old one stayed.
        RolledBack,
        /// The reason for it went away, and the old Machine stayed.
        Cancelled,
        /// There was no room for its successor beside another, and the old Machine stayed for a later turn.
        Postponed,
    }
}

words! {
    /// Who is waited for.
    Party {
        Quorate,
        /// Nobody: the wait ends at its deadline.
        Clock,
        /// The provider of instances or load balancers.
        Cloud,
        MachineAPI,
        EtcdOperator,
        /// Any other of OpenShift's controllers.
        OpenShift,
        Person,
    }
}

words! {
    /// A master's state in a load balancer.
    TargetState {
        Healthy,
        /// In the balancer, which reports no health.
        Registered,
        /// In the balancer, and failing its check or not yet passing it.
        Unhealthy,
        /// Switched off by the balancer's admin.
        Disabled,
        /// Getting no new connections, and still serving old ones.
        Draining,
        Absent,
    }
}

impl TargetState {
    /// Whether the balancer sends it new connections.
    pub fn serves(self) -> bool {
        matches!(self, Self::Healthy | Self::Registered)
    }
}

/// The types of the ControlPlane's conditions.
pub mod condition {
    pub const ADOPTED: &str = "Adopted";
    pub const AVAILABLE: &str = "Available";
    pub const UP_TO_DATE: &str = "UpToDate";
    pub const PROGRESSING: &str = "Progressing";
    pub const DEGRADED: &str = "Degraded";
    pub const REPAIR_ALLOWED: &str = "RepairAllowed";
    pub const LOAD_BALANCERS_SYNCED: &str = "LoadBalancersSynced";
    /// Present only while the spec names failure domains.
    pub const SPREAD: &str = "Spread";
    /// True once the change is done and nothing is overdue. Flux reads this and the next two.
    pub const READY: &str = "Ready";
    /// Present only while the change is pending or under way.
    pub const RECONCILING: &str = "Reconciling";
    /// Present only while the change has failed, or something is overdue.
    pub const STALLED: &str = "Stalled";

    /// The reason of `Progressing` and `UpToDate` after a change was undone.
    pub const ROLLED_BACK: &str = "RolledBack";
}
