//! What holds for the whole cluster: its etcd operator, its remediator, its routine work and the sizes in demand.

pub const SMALLER: &str = "m5.xlarge";

pub const LARGER: &str = "m5.2xlarge";

pub const FALLBACK: &str = "m6i.xlarge";
/// The size that no cloud has.
pub const SOLD_OUT: &str = "m5.24xlarge";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, clap::ValueEnum)]
pub enum Operator {
    /// Removes no member while a Node is behind, and writes the voter list only while its quorum check passes.
    #[value(name = "4.17")]
    UpTo4_17,
    /// Removes members whatever the revisions do.
    #[value(name = "4.18")]
    In4_18,
    /// Removes no member while a Node is behind, or the voter list is.
    #[value(name = "4.19")]
    From4_19,
    /// A fiction, in which only the gate protects quorum. It has no hook and no revisions, adds every master,
    /// even a deleting one, and removes a member only after its Machine is gone.
    Hostile,
}

impl Operator {
    pub const ALL: [Self; 4] = [Self::UpTo4_17, Self::In4_18, Self::From4_19, Self::Hostile];

    pub fn has_revisions(self) -> bool {
        self != Self::Hostile
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rebooter {
    /// It cycles the power, and lets go of a request as soon as that is withdrawn.
    FenceAgents,
    /// It also deletes the Node. Once it has begun it goes on, and keeps the request until the Node is back.
    Metal3,
}

/// What is being done to the whole cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Routine {
    Usual,
    /// An upgrade has deleted the budget and the guards, and rolls out the new etcd.
    WithoutGuards,
    /// It has rebooted the masters below this slot.
    Rebooting(u8),
    Stopping,
    Waking,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Demand {
    Low,
    ManyWorkers,
    /// Over the limit on the smaller size, and under it on the larger.
    HighLoad,
}
