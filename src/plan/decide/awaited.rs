//! What an action waits for. A new variant does not compile until `report/words/awaited.rs` explains it.

use quorate_api::Time;

use crate::{
    model::{BalancerId, Contest, MachineSet, Pool},
    plan::{
        evidence::places::Need,
        safety::{Blocker, Who},
    },
};

/// An unnamed number is a slot.
#[derive(Clone)]
pub enum Awaited<'a> {
    Blocked(Blocker<'a>),
    Contested(&'a Contest),
    // The masters
    Deleting(Who<'a>, AtTheGate<'a>),
    Unhealthy(Who<'a>),
    WronglyFailed(Who<'a>),
    LostAwaitsItsTurn {
        master: Who<'a>,
        ahead: u8,
    },
    FirstTryAtWork {
        master: Who<'a>,
        kind: &'static str,
        since: Time,
        until: Time,
    },
    FirstTryFinishing {
        machine: String,
        kind: String,
        until: Time,
    },
    EarlierRequestRemains {
        master: Who<'a>,
        kind: &'static str,
    },
    InBalancer {
        machine: &'a str,
        balancer: &'a BalancerId,
        pool: &'a Pool,
        why: StaysUntil,
        deadline: Option<Time>,
    },
    // Adopting and opting out
    HealthCheckGoing {
        since: Option<Time>,
    },
    SetToBeMadeAgain(&'a MachineSet),
    LabelUnseen {
        master: Who<'a>,
        slot: u8,
        until: Option<Time>,
    },
    NoMachineToCopy(u8),
    GateStays(Who<'a>),
    SpareToDelete(&'a MachineSet),
    SetUncollected {
        set: &'a MachineSet,
        is_retired: bool,
    },
    // A successor
    NoMachineYet {
        slot: u8,
        since: Option<Time>,
        since_by_objects: Option<Time>,
    },
    HostOrAddress(Who<'a>, Need),
    Joining {
        new: Who<'a>,
        since: Option<Time>,
        deadline: Option<Time>,
    },
    FailedVoterKept {
        new: Who<'a>,
        error: String,
        hold: Blocker<'a>,
    },
    BackingOff {
        new: Who<'a>,
        attempt: i32,
        until: Time,
        error: String,
    },
    MakingWay(Who<'a>),
    AttemptsExhausted {
        slot: u8,
        error: String,
    },
    RollingBack {
        slot: u8,
        message: String,
    },
    // A replacement
    Starting(Who<'a>),
    AboutToBeDeleted(Who<'a>),
    PredecessorGoing {
        new: Who<'a>,
        leaving: Who<'a>,
    },
    BeingUndone(Who<'a>),
    SuccessorGoing {
        old: Who<'a>,
        leaving: Who<'a>,
    },
    // Scaling
    SlotChanging {
        slot: u8,
        is_retired: bool,
    },
    SlotKept {
        slot: u8,
        new: Who<'a>,
    },
    RetiredMasterGoing {
        slot: u8,
        leaving: Who<'a>,
    },
}

#[derive(Clone)]
pub enum AtTheGate<'a> {
    Held(Blocker<'a>),
    LosingAHook,
    Passed,
}

/// What ends a leaving master's stay in a pool.
#[derive(Clone, Copy)]
pub enum StaysUntil {
    AnotherIsHealthy,
    ItsSuccessorIsIn,
    ItsConnectionsEnd,
}

impl<'a, T: Into<Blocker<'a>>> From<T> for Awaited<'a> {
    fn from(blocker: T) -> Self {
        Self::Blocked(blocker.into())
    }
}
