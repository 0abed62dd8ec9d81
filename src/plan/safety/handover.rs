//! How a replacement that began with a successor ends: the old master is deleted, or the new one is.

use quorate_api::{Replacement, Time};

use super::{
    blocker::{Blocker, Check, Who, require},
    calm,
    disruption::{self, Disruption},
    prospects, quorum, standing_down, surge,
};
use crate::plan::facts::Facts;

/// Fails until the new master, which votes, has taken the old one's place. Time never stands in for any of this.
///
/// `record` is as it was stored. The start of the calm goes to `calm_since` only if nothing else is in the way.
pub fn check_may_delete_old<'a>(
    facts: &'a Facts,
    old: Who<'a>,
    new: Who<'a>,
    record: &Replacement,
    calm_since: &mut Option<Time>,
) -> Check<'a> {
    if old.is_sound() {
        check_pods_are_handed_over(facts, old, new)?;
        prospects::check_successor_serves(facts, old)?;
        prospects::check_is_no_smaller(facts, old, new)?;
    }
    // While its installer is stuck on the old master, the new one gets no API server.
    if facts.installers.stuck_on(old).all(|kind| kind != "KubeAPIServer") {
        facts.balancers.check_serving(new)?;
    }
    standing_down::check(facts)?;
    // The installer may be stuck on an old master that has died, and then no calm comes while it stays.
    if old.is_sound() {
        surge::check_may_go_together(facts)?;
        if !surge::is_following(facts, record) {
            *calm_since = record.calm_since;
            calm::check_settled(facts, Some(old), calm_since)?;
        }
    } else {
        calm::check_is_no_blip(facts, old)?;
    }
    disruption::check(facts, old, Disruption::DeleteReplaced).map(drop)
}

/// Fails while a stuck installer keeps from the successor a pod that the old master has. Otherwise a resize could
/// delete every API server that works.
fn check_pods_are_handed_over<'a>(facts: &'a Facts, old: Who<'a>, new: Who<'a>) -> Check<'a> {
    // An operator that is at rest may not have seen the new Node.
    for installer in
        facts.installers.kube.iter().filter(|it| it.stuck_since.is_some() || !it.progress.rolling)
    {
        if installer.has_reached(old) && !installer.has_reached(new) && installer.target() != old.node_name()
        {
            // What it was stuck on may have been an earlier attempt's Node.
            let has_had_time = new.node_changed_at.is_some_and(|since| facts.is_stuck_since(since));
            require(has_had_time && installer.stuck_since.is_some(), Blocker::PodAwaited { installer, new })?;
            return Err(Blocker::PodStuck { installer, old, new });
        }
    }
    Ok(())
}

/// Fails unless the old master may go back into its set, which then deletes the new one.
pub fn check_may_undo<'a>(facts: &'a Facts, old: Who<'a>, new: Option<Who<'a>>) -> Check<'a> {
    standing_down::check(facts)?;
    new.map_or(Ok(()), |new| check_may_delete_new(facts, Some(old), new, Disruption::Discard))
}

pub fn check_may_delete_new<'a>(
    facts: &'a Facts,
    old: Option<Who<'a>>,
    new: Who<'a>,
    how: Disruption,
) -> Check<'a> {
    // An old master that is restarting may not come back.
    quorum::check_none_restarts(old)?;
    disruption::check(facts, new, how).map(drop)
}
