//! Whether the masters' load is their usual one.

use quorate_api::ControlPlaneStatus;

use super::{master::Master, revisions::Rollouts, roster::Roster};
use crate::model::Snapshot;

/// Every slot's master serves, and nothing restarts or replaces one. Otherwise two masters carry the load of three,
/// or a new member copies the whole database, and a size that was chosen for that would start the next such load.
pub fn is_at_rest(
    snapshot: &Snapshot,
    stored: &ControlPlaneStatus,
    roster: &Roster,
    rollouts: &Rollouts,
) -> bool {
    let serves = |master: &Master| {
        master.is_healthy_voter()
            && !master.is_deleting()
            && !master.is_detached()
            && master.node.is_some_and(|node| !node.spec.unschedulable)
    };
    let is_upgrading = snapshot.cluster_version.iter().flatten().any(|version| version.is_upgrading())
        || snapshot.config_pool.iter().flatten().any(|pool| pool.is_updating());
    // A revision that is stuck may be so for lack of memory, which a larger size cures.
    let is_rolling =
        rollouts.etcd.iter().chain(&rollouts.kube).any(|it| it.progress.rolling && it.stuck_since.is_none());
    stored.replacements().next().is_none()
        && roster.masters.iter().all(serves)
        && roster.slots().all(|slot| roster.in_slot(slot).next().is_some())
        && !is_upgrading
        && !is_rolling
}
