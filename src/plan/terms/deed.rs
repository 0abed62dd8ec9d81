//! What a step does. `report` has the words for it.

use ipnet::IpNet;
use serde::Serialize;
use strum::{Display, EnumDiscriminants};

use crate::model::TargetKey;

/// Events, metrics and claims carry the variants' names, which are the `StepReason`s.
#[derive(Clone, Debug, PartialEq, EnumDiscriminants)]
#[strum_discriminants(name(StepReason), derive(Display, Serialize))]
pub enum Deed {
    FinalizerAdded,
    TakenOver,
    MachineLabelled { slot: u8 },
    HooksAdded,
    NodeProtected,
    NodeUnprotected,
    NodeLetGo(Grounds),
    MachineDisowned { set: String },
    MachineRestamped,
    SpareMarked,
    SpareUnmarked,
    MachineSetCreated(CopiedFrom),
    MachineSetRestored,
    MachineSetClosed(ClosedFor),
    MachineSetOpened,
    RepairPrepared { dead: String },
    TemplateUpdated(TemplateChange),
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
    SuccessorCreated { old: String },
    AttemptDiscarded(Discarded),
    SuccessorPutOff,
    OldMasterDeleted { successor: String },
    MasterRetired,
    UnhealthyMasterDeleted,
    DeadMasterDeleted,
    LostMasterDeleted,
    LostMarkRemoved,
    RemediationRequested,
    RemediationWithdrawn(TryEnded),
    AddressReserved { address: IpNet, machine: String },
    AddressBound { address: IpNet, machine: String },
    AddressReleased { address: String },
    MemberRemoved { master: Option<String>, grounds: Grounds },
    LeadershipMoved { from: String, to: String },
    Released(Grounds),
    ReleaseNoted,
    Departed,
    ClaimWithdrawn,
    TargetAdded { machine: String, key: TargetKey },
    TargetDraining { machine: String, key: TargetKey },
    TargetRemoved { machine: String, key: TargetKey },
    MachineSetDeleted { is_retired: bool },
    MachineHandedBack,
    OptedOut,
}

/// Why a safety rule allows a step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Grounds {
    QuorumIsKept,
    NeverHadANode,
    NotAVoter,
    DownWithAMajorityLeft,
    EverySlotHasAnother,
    VoterToSpare,
    MustRegisterAgain,
    NoInstaller,
    OperatorKnowsOfTheLoss,
    LeavingLearner,
    HungKubelet,
    DeadMember,
}

/// Each has a Machine's name.
#[derive(Clone, Debug, PartialEq)]
pub enum ClosedFor {
    DeadVoter(String),
    NamedSuccessorOf(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum CopiedFrom {
    Machine(String),
    Set(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TemplateChange {
    RecordsOnly,
    PutBack,
    Candidate,
    ProviderSpec,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Discarded {
    Superseded,
    Failed,
    SlotRetired,
}

/// Why a request to a remediator is withdrawn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TryEnded {
    RecordClosed,
    NodeIsReady,
    SpecChanged,
    OptingOut,
    Maintenance,
    TimedOut,
    NodeIsNeeded,
    ToBeReplaced,
}
