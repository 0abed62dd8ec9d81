//! When a slot may be retired, so that its master goes with no successor.

use super::{
    blocker::{Blocker, Check, Who, require},
    standing_down,
};
use crate::plan::{evidence::Master, facts::Facts};

/// Fails where no waiting would help.
pub fn check_is_possible<'a>(facts: &'a Facts) -> Check<'a> {
    // `replicas: 3` came back with a backup from before the growth, so nobody asked for these masters to go.
    require(facts.scaling.restored_slots.is_empty(), Blocker::SlotsRestored)?;
    if facts.snapshot.etcd_operator.as_ref()?.is_none() {
        return Ok(());
    }
    // Below this count the operator would keep the deleted master's member, and so its Machine, until a successor came.
    let installed = facts.installed_count().ok_or(Blocker::InstalledCountUnknown)?;
    let target = facts.scaling.target(&facts.roster);
    require(target >= installed, Blocker::BelowInstalledCount { installed, target })
}

/// Fails unless the balancers send to every master that stays and has an API server.
pub fn check_others_serve<'a>(facts: &'a Facts, master: Who<'a>) -> Check<'a> {
    let should_serve = |other: &&Master| !other.is(master) && !facts.installers.withhold_a_pod_from(other);
    Ok(facts
        .roster
        .masters
        .iter()
        .filter(should_serve)
        .try_for_each(|other| facts.balancers.check_serving(other))?)
}

/// A backup can bring a set back before its master's Machine, so no set goes while a restore is suspected.
pub fn check_may_drop_a_set<'a>(facts: &'a Facts) -> Check<'a> {
    standing_down::check_no_restore(facts)
}
