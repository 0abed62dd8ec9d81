use std::fmt;

use quorate_api::WaitingFor;

use crate::model::Unreadable;

/// Why something does not happen yet. Status shows these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    // Evidence
    Unreadable,
    NoMachineAPI,
    BudgetMissing,
    BudgetStale,
    VoterListMissing,
    VoterListUntrusted,
    StandingDown,

    // Adoption
    WrongMasterCount,
    MasterDeleting,
    ForeignController,
    ClusterAPIAuthority,
    PinnedIdentity,
    NoProviderSpec,
    NoClusterID,
    OpenShiftTooOld,
    RivalHealthCheck,
    NameTaken,
    Adopting,
    NotAdopted,
    SlotEmpty,
    ExtraMaster,

    // The gate
    EtcdOperatorHook,
    GuardStillReady,
    VoterUnhealthy,
    MasterLeaving,
    NoMajority,
    BudgetTooLow,
    SlotNotFilled,
    Draining,
    KeptForInstaller,
    SpareNeeded,

    // Load balancers
    LoadBalancerUnreachable,
    LoadBalancerNoAccess,
    LoadBalancerOutOfStep,
    LoadBalancerDraining,

    // Repair
    Disabled,
    Paused,
    PausedByAdmin,
    NoSpareCapacity,
    Upgrading,
    SharedOutage,
    TooManyUnhealthy,
    MasterUnhealthy,
    MemberRemovalNeeded,
    Replacing,

    // Revisions
    EtcdRevisionRollingOut,
    EtcdRevisionStuck,
    RevisionRollingOut,
    RevisionStuck,
    Restarting,
    Settling,

    // Replacement
    Outdated,
    OnDelete,
    MajorityInOneDomain,
    OutsideWindow,
    NodeCordoned,
    TemplatePending,
    Provisioning,
    Joining,
    BackingOff,
    LearnerStuck,
    Removing,
    Undoing,
    AttemptsExhausted,
    BornOutdated,
    SuccessorDied,
    RolledBack,

    // The procedure
    InvalidSpec,
    NewerVersion,
    OptingOut,
    Working,
    WriteFailed,
    PrerequisiteNotMet,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// Being blocked is data, not an error. A message names no time but a fixed one, or status would never settle.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wait {
    pub reason: Reason,
    pub message: String,
}

impl Wait {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }

    /// One wait with the first one's reason and every one's message.
    pub fn all<'a>(waits: impl IntoIterator<Item = &'a Wait>) -> Option<Self> {
        let mut waits = waits.into_iter();
        let mut joined = waits.next()?.clone();
        for wait in waits {
            if !joined.message.contains(&wait.message) {
                // A message may end in a provider's own words.
                joined.message = format!("{}. {}", joined.message.trim_end_matches('.'), wait.message);
            }
        }
        Some(joined)
    }
}

impl From<&Unreadable> for Wait {
    fn from(unreadable: &Unreadable) -> Self {
        Self::new(Reason::Unreadable, &unreadable.0)
    }
}

impl From<&Wait> for Wait {
    fn from(wait: &Wait) -> Self {
        wait.clone()
    }
}

impl From<&Wait> for WaitingFor {
    fn from(wait: &Wait) -> Self {
        Self { reason: wait.reason.to_string(), message: wait.message.clone() }
    }
}

/// Leaves the function with a wait, as `anyhow::bail!` does with an error.
macro_rules! wait {
    ($reason:ident, $($message:tt)+) => {
        return Err($crate::plan::Wait::new($crate::plan::Reason::$reason, format!($($message)+)))
    };
}
pub(super) use wait;

/// Names for a message: "a, b".
pub fn list(names: impl IntoIterator<Item = impl fmt::Display>) -> String {
    names.into_iter().map(|name| name.to_string()).collect::<Vec<_>>().join(", ")
}
