use std::fmt;

/// Why something does not happen yet. Status shows these names.
///
/// A reason does not say whether a wait is overdue. Of those that are, the earliest here is reported first, so a
/// cause stands before its effects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    NewerVersion,
    InvalidSpec,

    // Adoption
    NoMachineAPI,
    ForeignController,
    ClusterAPIAuthority,
    NameTaken,
    RivalHealthCheck,
    OpenShiftTooOld,
    UnsupportedTopology,
    WrongMasterCount,
    NoClusterID,
    MasterDeleting,
    NoProviderSpec,
    PinnedIdentity,
    UntiedMaster,

    // The API and the evidence
    WriteFailed,
    Contested,
    Unreadable,
    VoterListMissing,
    VoterListUntrusted,
    MembersDisagree,
    AddressChanged,
    StandingDown,
    BudgetMissing,
    BudgetStale,
    SlotEmpty,
    BrokenTemplate,
    QuorumCheckOff,
    BelowInstalledCount,

    // Unhealthy masters
    TooManyUnhealthy,
    MemberRemovalNeeded,
    MemberMayBeAlive,
    MemberRemovalPending,
    NoMajority,
    SpareNeeded,
    PowerOffNeeded,
    LearnerStuck,
    MasterUnhealthy,
    MachineFailed,
    AttemptsExhausted,

    // The Machine API
    OtherHook,
    AwaitingRequest,
    NodeCordoned,
    Draining,
    Removing,
    TemplatePending,
    WaitingForHost,
    WaitingForAddress,
    Provisioning,

    // Revisions
    EtcdRevisionStuck,
    RevisionStuck,
    EtcdRevisionRollingOut,
    RevisionRollingOut,
    Restarting,
    Settling,

    // Load balancers
    LoadBalancerUnreachable,
    LoadBalancerNoAccess,
    LoadBalancerOutOfStep,
    LoadBalancerDraining,

    // The gate and replacements
    GuardMissing,
    GuardStillReady,
    EtcdOperatorHook,
    VoterUnhealthy,
    BudgetTooLow,
    KeptForInstaller,
    NodeKept,
    AwaitingMemberRemoval,
    Joining,
    SlotNotFilled,
    MasterLeaving,
    BackingOff,
    Undoing,
    Replacing,
    Scaling,
    Adopting,
    OptingOut,
    Working,

    // What holds repair or a rollout
    Disabled,
    Paused,
    RolloutPaused,
    PausedByAdmin,
    NoSpareCapacity,
    UnderMaintenance,
    HostKept,
    NoVoterToSpare,
    FirstTry,
    Upgrading,
    SharedOutage,
    OnDelete,
    OutsideWindow,
    ReadingLoad,
    WouldOverload,
    RolledBack,
    BornOutdated,
    SuccessorDied,
    ExtraMaster,
    MajorityInOneDomain,

    // Warnings
    MasterFlapping,
    InstanceDiffers,
    MachineEdited,
    UnknownSize,
    SmallerSize,
    SmallDisk,
    HotMaster,
    Overloaded,
    LoadUnknown,
    SharedZone,
    FourMasters,
    AboveInstalledCount,
    UndocumentedScaling,
    NoLoadBalancer,
    NoHealthCheck,
    DeletedAtOnce,
    RepairOff,
    EtcdUnreachable,
    EtcdAlarm,
    NextHost,
    NoFirstTry,
    UnusedAddress,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
