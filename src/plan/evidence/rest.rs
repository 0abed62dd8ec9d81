//! Whether the masters' load is their usual one.

use super::{master::Master, revisions::Installers, roster::Roster};
use crate::{model::Snapshot, plan::ledger::Ledger};

/// Every slot's master serves, and nothing restarts or replaces one. Otherwise two masters carry the load of three,
/// or a new member copies the whole database, and a size that was chosen for that would start the next such load.
pub fn is_at_rest(snapshot: &Snapshot, ledger: &Ledger, roster: &Roster, installers: &Installers) -> bool {
    let serves = |master: &Master| {
        master.is_healthy_voter()
            && !master.is_deleting()
            && !master.is_detached()
            && master.node.is_some_and(|node| !node.spec.unschedulable)
    };
    let is_upgrading = snapshot.cluster_version.iter().flatten().any(|version| version.is_upgrading())
        || snapshot.config_pool.iter().flatten().any(|pool| pool.is_updating());
    // A revision that is stuck may be so for lack of memory, which a larger size cures.
    let is_rolling = installers
        .etcd
        .iter()
        .chain(&installers.kube)
        .any(|it| it.progress.rolling && it.stuck_since.is_none());
    ledger.is_idle()
        && roster.masters.iter().all(serves)
        && roster.slots().all(|slot| roster.in_slot(slot).next().is_some())
        && !is_upgrading
        && !is_rolling
}
