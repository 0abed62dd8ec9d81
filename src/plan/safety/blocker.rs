//! Why a rule does not allow something. A new blocker does not compile until `report/words/blockers.rs` explains it.

use quorate_api::{RequiredBackup, Rollback, Time};

use crate::{
    model::{MachineSet, Unreadable},
    plan::{
        evidence::{
            Gap, Installer, Master, Refusal, Upgrade, Voter,
            balancers::Trouble,
            places::{Lack, Need, Place},
        },
        terms::SpecFault,
    },
    platform::Flaw,
};

pub type Who<'a> = &'a Master<'a>;
pub type Check<'a, T = ()> = Result<T, Blocker<'a>>;

/// An unnamed master is the one that was asked about, and an unnamed number is a slot.
#[derive(Clone)]
pub enum Blocker<'a> {
    // Evidence and adoption
    Unknown(Gap<'a>),
    NewerVersion,

    InvalidSpec(SpecFault, Vec<SpecFault>),
    Refused(Refusal<'a>),
    SlotsBeingGiven,
    SlotEmpty(u8),
    SlotHasNoSet(u8),
    NotAdopted(Who<'a>, u8),
    Balancer(Trouble<'a>),
    // Standing down
    TooFewVoters,
    AddressChanged(Who<'a>, &'a Voter<'a>),
    UnknownStrays,
    StraysLeftBehind,
    MembersDisagree,
    // Holds
    OptingOut { holds_repair: bool },
    Paused { holds_repair: bool },
    RolloutPaused,
    RepairDisabled,
    RepairPaused,
    HealthCheckPaused,
    RolledBack(&'a Rollback),
    GrowthRolledBack(&'a Rollback),
    OnDelete(Who<'a>),
    OutsideWindow { opens_at: Option<Time> },
    BackupJobMissing(&'a RequiredBackup),
    BackupTooOld { required: &'a RequiredBackup, last: Option<Time> },
    Upgrading { upgrade: Upgrade, holds_repair: bool },
    BrokenTemplate(Who<'a>, Flaw),
    NameTooLong(&'a MachineSet),
    ProviderFails(Who<'a>),
    NobodyBalances(Who<'a>),
    OutsideTheBalancer(Who<'a>),
    ChangeWouldBeLost(Who<'a>),
    SetIsMirrored(&'a MachineSet),
    TemplatePending(u8),
    QuorumCheckOff,
    Cordoned { node: &'a str },
    SlotsRestored,
    InstalledCountUnknown,
    BelowInstalledCount { installed: usize, target: usize },
    ReadingLoad { size: String },
    WouldOverload { size: String },
    NoRoomToGrow { masters: usize, lack: Lack },
    NoRoomToRepair(Who<'a>, Lack),
    NoSpare(Who<'a>, Lack),
    SpareNotFreeYet(Who<'a>, Need, Place<'a>),
    // Voters and guards
    Restarting(Who<'a>),
    VotersUnhealthy { besides: Option<Who<'a>> },
    GuardsNotReady(Who<'a>),
    NoMajority { master: Who<'a>, healthy: usize, voters: usize },
    SlotNotFilled(Who<'a>, u8),
    BudgetNotMet { master: Who<'a>, ready: usize, wanted: usize },
    BudgetAllowsNone,
    Deleting(Who<'a>),
    Drained(Who<'a>),
    Unhealthy(Who<'a>),
    SlotNotSingle(u8),
    DownBehindAReadyGuard { master: Who<'a>, member: &'a str },
    VotesUnlisted { master: Who<'a>, member: &'a str },
    LostButListed(Who<'a>),
    // The gate, and a deleted Node
    HeldByTheOperator(Who<'a>),
    MayBeALearner(Who<'a>),
    GuardStillReady(Who<'a>),
    CordonedOneGoesFirst { master: Who<'a>, other: Who<'a> },
    AnotherIsLeaving { master: Who<'a>, other: Who<'a> },
    NotDrained(Who<'a>),
    NodeKept(Who<'a>),
    NodeTakenOver(Who<'a>),
    NodeAwaited(Who<'a>, Box<Blocker<'a>>),
    // With no voter to spare
    NodeIsBehind { master: Who<'a>, node: &'a str },
    InstallerIsOnAVoter { master: Who<'a>, voter: Who<'a>, for_its_node: bool },
    StillListed { master: Who<'a>, since: Time },
    OperatorMayNotKnow { master: Who<'a>, until: Time },
    OperatorCountsALearner(Who<'a>),
    KeptUntilASuccessorHasANode { master: Who<'a>, since: Time },
    LearnerCouldCatchUp { new: Who<'a>, failed_at: Option<Time> },
    EarlierAttemptRemains { new: Who<'a>, other: Who<'a> },
    // Removing members
    SuccessorKeptBack { slot: u8, dead: Who<'a>, until: Time },
    SetNotClosed(Who<'a>, &'a MachineSet),
    OperatorMayBeBlocked { master: Who<'a>, since: Time },
    RemovalPending { master: Who<'a>, member: &'a str, due: Time },
    RemovalNeeded(Who<'a>, Stuck),
    LearnerNotRemoved { master: Who<'a>, since: Time },
    KeptOutByAStray { new: Who<'a>, stray: &'a Voter<'a>, since: Time },
    // Calm
    EtcdIsBehind { etcd: &'a Installer<'a>, except: Option<Who<'a>> },
    KubeIsBehind { first: &'a Installer<'a>, others: Vec<&'a Installer<'a>>, except: Option<Who<'a>> },
    PodAwaited { installer: &'a Installer<'a>, new: Who<'a> },
    PodStuck { installer: &'a Installer<'a>, old: Who<'a>, new: Who<'a> },
    PodFails { installer: &'a Installer<'a>, old: Who<'a>, new: Who<'a> },
    FellowLags { old: Who<'a>, slot: u8 },
    SuccessorIsSmaller { old: Who<'a>, new: Who<'a>, lack: &'static str },
    Settling { since: Time, until: Time },
    MayBeABlip { master: Who<'a>, since: Time, until: Time },
    // Repair
    UnderMaintenance(Who<'a>),
    EtcdStillWorks { master: Who<'a>, since: Time, until: Option<Time> },
    HostKept(Who<'a>),
    FirstTryOpen { machine: &'a str },
    NotAskedFor(Who<'a>),
    AnotherGuardIsDown { master: Who<'a>, other: Who<'a> },
    AnotherIsDrained { master: Who<'a>, other: Who<'a> },
    AnotherIsUnhealthy(Who<'a>),
    SeveralDown(Vec<Who<'a>>),
    WronglyFailed { first: Who<'a>, all: Vec<Who<'a>> },
    SharedOutage { ended: Time, until: Time },
}

/// Why the etcd operator will not remove a voter.
#[derive(Clone, Copy)]
pub enum Stuck {
    TooFewVoters { voters: usize, desired: usize },
    NodeIsBehind,
    GuardDownSince(Time),
    KubeletHungSince(Time),
    LostTheOperatorsHook,
    OperatorCountsALearner,
}

pub(super) fn require(holds: bool, otherwise: Blocker) -> Check {
    if holds { Ok(()) } else { Err(otherwise) }
}

pub(super) fn forbid(blocker: Option<Blocker>) -> Check {
    blocker.map_or(Ok(()), Err)
}

impl<'a> From<&Gap<'a>> for Blocker<'a> {
    fn from(gap: &Gap<'a>) -> Self {
        Self::Unknown(*gap)
    }
}

impl<'a> From<&'a Unreadable> for Blocker<'a> {
    fn from(unreadable: &'a Unreadable) -> Self {
        Self::Unknown(unreadable.into())
    }
}

impl<'a> From<Trouble<'a>> for Blocker<'a> {
    fn from(trouble: Trouble<'a>) -> Self {
        Self::Balancer(trouble)
    }
}

impl<'a> From<Refusal<'a>> for Blocker<'a> {
    fn from(refusal: Refusal<'a>) -> Self {
        Self::Refused(refusal)
    }
}
