//! How far the static pods' revisions have come.

use super::host::Id;

#[derive(Clone, Debug, Hash)]
pub struct RevisionState {
    pub latest: u8,
    pub pending: Pending,
    /// Whether the certificates still include those of a Node that is gone.
    pub has_stale_certificates: bool,
    pub installer: Installer,
    /// Whether the operator's cache of member health may say that etcd can lose one.
    pub cache_shows_a_spare_member: bool,
    /// Whether etcd has had no member to spare since this install began. An install takes longer than the cache's
    /// 60 s, so the cache knows that by its end.
    pub cache_expires_during_install: bool,
    pub kube: KubePods,
    /// `nodeStatuses` is in no particular order, and its order breaks the installer's ties.
    pub is_listed_backwards: bool,
}

/// Whether what a revision is made of has changed since the latest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Pending {
    No,
    /// A revision is made once the quorum check passes.
    IfSafe,
    Certain,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Installer {
    Idle,
    Installing(Id),
    /// The member was restarted, and its pod is not known to be ready yet.
    Awaiting(Id),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum KubePods {
    Calm,
    Rolling,
    /// This master's API server never gets ready.
    StuckOn(Id),
}

impl RevisionState {
    pub fn at_rest() -> Self {
        Self {
            latest: 1,
            pending: Pending::No,
            has_stale_certificates: false,
            installer: Installer::Idle,
            cache_shows_a_spare_member: true,
            cache_expires_during_install: false,
            kube: KubePods::Calm,
            is_listed_backwards: false,
        }
    }

    pub fn target(&self) -> Option<Id> {
        match self.installer {
            Installer::Idle => None,
            Installer::Installing(id) | Installer::Awaiting(id) => Some(id),
        }
    }

    pub fn kube_target(&self) -> Option<Id> {
        if let KubePods::StuckOn(id) = self.kube { Some(id) } else { None }
    }

    /// The target, once its member has been restarted.
    pub fn restarted(&self) -> Option<Id> {
        self.target().filter(|id| self.installer == Installer::Awaiting(*id))
    }
}
