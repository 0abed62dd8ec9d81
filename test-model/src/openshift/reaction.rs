//! The steps that OpenShift's controllers and the cloud can take.

use crate::state::host::Id;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reaction {
    SetReconciles(usize),
    GarbageCollected(Id),
    /// It gets its host, or the provider sees its address.
    Placed(Id),
    Wiped(u8),
    AddressesCollected,
    Provisioned(Id),
    /// The node controller misses its heartbeats, and marks its Node and its pods as not Ready.
    DeathShows(Id),
    InstanceMissed(Id),
    CloudDeletesNode(Id),
    Drained(Id),
    Terminated(Id),
    HealthCheckAsks(Id),
    HealthCheckWithdraws(Id),
    /// Only a check with no template does that.
    HealthCheckDeletes(Id),
    ShutsDown(Id),
    Wakes(Id),

    Fenced(Id),
    FencedNodeDeleted(Id),
    RebootCures(Id),
    RebootFails(Id),

    LearnerAdded(Id),
    Promoted(Id),
    MemberRemoved(Id),
    EtcdHookRemoved(Id),
    VotersPublished,
    BudgetReturns,
    GuardNotices(Id),
    HealthCacheExpires,

    NodeObserved(Id),
    RevisionMade,
    /// It drops the certificates of a Node that is gone, once no Node is behind.
    LastRevisionMade,
    InstallerTargets(Id),
    InstallerRestarts(Id),
    EtcdStarted(Id),
    InstallerDone(Id),
    KubeRevisionsEnd,
}
