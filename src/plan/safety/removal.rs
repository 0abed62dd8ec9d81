//! When the etcd operator will not remove a member, so that a person has to, unless quorate may.
//!
//! Advice to remove a voter is a disruption too, and is given only if those that remain have a healthy majority.

use quorate_api::Time;

use super::{
    blocker::{Blocker, Check, Stuck, Who, forbid},
    members, quorum,
};
use crate::plan::{
    evidence::{MemberHealth, Voter, majority},
    facts::Facts,
};

/// Fails when the etcd operator would never remove this unhealthy voter, whatever quorate does.
pub fn check_operator_can_remove<'a>(facts: &'a Facts, master: Who<'a>) -> Check<'a> {
    let voters = facts.roster.voters.as_ref()?.len();
    if master.is_sound() || master.health().is(MemberHealth::NoGuard) {
        return Ok(());
    }
    facts.snapshot.etcd_operator.as_ref()?;
    let desired = desired_voters(facts);
    if voters < desired {
        return ask_for_removal(facts, master, Stuck::TooFewVoters { voters, desired });
    }
    // A guard alone can fail for a while with nothing wrong, so then the revision must have stalled.
    let is_blocked = match master.node_is_ready() {
        true => facts.installers.etcd_is_stuck(),
        false => facts.installers.etcd_is_rolling(),
    };
    let Some(deleted_at) = master.machine.metadata.deletion_timestamp.filter(|_| is_blocked) else {
        return Ok(());
    };
    // It does remove it in release 4.18, just after it starts, and where the revision ends without this master's Node.
    let nodes = facts.roster.masters.iter().filter_map(|it| it.node);
    let since = nodes.map(|node| node.metadata.creation_timestamp).fold(deleted_at, Time::max);
    if facts.is_stuck_since(since) {
        return ask_for_removal(facts, master, Stuck::NodeIsBehind);
    }
    quorum::check_majority_after_removal(facts, master)?;
    members::check_no_removal_is_pending(facts, master)?;
    Err(Blocker::OperatorMayBeBlocked { master, since })
}

/// The operator removes no voter while there are fewer than this.
pub fn desired_voters(facts: &Facts) -> usize {
    facts.installed_count().unwrap_or(facts.roster.slots().len())
}

/// Fails for a deleting master whose member, or the lack of one, has held everything up for `stuckAfter`.
pub fn check_not_stuck<'a>(facts: &'a Facts, master: Who<'a>) -> Check<'a> {
    check_learner_is_removed(facts, master)?;
    let stuck = |since: Option<Time>| since.filter(|since| facts.is_stuck_since(*since));
    if master.health().is(MemberHealth::GuardNotReady)
        && let Some(since) = stuck(master.guard_changed_at)
        && stuck(master.machine.metadata.deletion_timestamp).is_some()
    {
        return ask_for_removal(facts, master, Stuck::GuardDownSince(since));
    }
    // The operator takes the member behind a hung kubelet for healthy, and its installer never gets past that Node.
    if master.machine.spec.lifecycle_hooks.has_etcd_hook()
        && !master.node_is_ready()
        && quorum::check_slots_filled_without(facts, master).is_ok()
        && let Some(since) = stuck(facts.roster.last_movement())
    {
        return ask_for_removal(facts, master, Stuck::KubeletHungSince(since));
    }
    Ok(())
}

/// The operator removes no learner while a Node is behind, and one that never starts keeps them behind.
fn check_learner_is_removed<'a>(facts: &'a Facts, master: Who<'a>) -> Check<'a> {
    if facts.members.of(master, &facts.roster).is_some_and(|member| member.learner) {
        members::check_no_removal_is_pending(facts, master)?;
    }
    // Until its release, a stalled revision is the only sign that its member is not about to be removed.
    let deleted_at = master.machine.metadata.deletion_timestamp;
    let held_since = master.released_at.or(deleted_at.filter(|_| facts.installers.etcd_is_stuck()));
    let is_held = facts.roster.voters.is_ok() && master.may_be_a_learner();
    forbid(
        held_since
            .filter(|since| is_held && facts.is_stuck_since(*since))
            .map(|since| Blocker::LearnerNotRemoved { master, since }),
    )
}

/// Fails for a successor that a former master's member has kept out of etcd for `stuckAfter`.
pub fn check_none_is_left_behind<'a>(facts: &'a Facts, new: Who<'a>) -> Check<'a> {
    let Some(since) = new.node_changed_at.filter(|_| new.node_is_ready() && !new.is_voter()) else {
        return Ok(());
    };
    let is_due = !facts.roster.has_unknown_strays() && facts.is_stuck_since(since);
    forbid(facts.roster.stray_voters().find(|_| is_due).map(|stray| Blocker::KeptOutByAStray {
        new,
        stray,
        since,
    }))
}

/// For a voter, fails with the advice to remove its member, or with why the rest could not do without it.
pub(super) fn ask_for_removal<'a>(facts: &'a Facts, master: Who<'a>, why: Stuck) -> Check<'a> {
    if !master.is_voter() {
        return Ok(());
    }
    quorum::check_majority_after_removal(facts, master)?;
    Err(Blocker::RemovalNeeded(master, why))
}

/// Why nobody should remove the member of a master that is gone.
pub enum StrayIsNeeded {
    ForAMajority,
    WhileItsNodeIsReady,
}

pub fn why_stray_is_needed(facts: &Facts, stray: &Voter) -> Option<StrayIsNeeded> {
    let roster = &facts.roster;
    let (healthy, others) = (roster.healthy_voters(), roster.voters.iter().flatten().skip(1).count());
    if healthy < majority(quorum::voters_after_removal(others)) {
        return Some(StrayIsNeeded::ForAMajority);
    }
    (roster.has_a_ready_stray_at(stray.address) && healthy < roster.slots().len())
        .then_some(StrayIsNeeded::WhileItsNodeIsReady)
}
