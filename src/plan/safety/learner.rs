//! When a master that does not vote may be deleted. It may be a learner, which the voter list does not show.
//!
//! A is dead and removed, and learner D is deleted. The operator promotes no learner that is deleting, and removes none
//! while a Node is behind. If D then catches up, the installer moves on and restarts B, and C alone is no majority.

use quorate_api::MemberState;

use super::{
    blocker::{Blocker, Check, Who, forbid, require},
    calm,
    installer::{self, can_spare_a_voter_besides},
    member_outage, members, quorum, standing_down,
};
use crate::{
    model::Revisions,
    plan::{evidence::Master, facts::Facts},
};

pub(super) fn check_may_discard<'a>(facts: &'a Facts, new: Who<'a>) -> Check<'a> {
    check_no_attempt_is_ahead_of(facts, new)?;
    check_could_not_catch_up(facts, new)
}

/// A Node that cannot go stalls the installer, so every Machine behind it would time out and be stuck in its turn.
pub fn check_no_attempt_is_ahead_of<'a>(facts: &'a Facts, new: Who<'a>) -> Check<'a> {
    let is_exempt = facts.roster.voters.is_ok() && standing_down::exempts(facts, new);
    // Up to 4.17 the voter list keeps a former master until a new Node registers, which takes another attempt.
    if new.node.is_none() && !new.is_voter() {
        return if is_exempt { Ok(()) } else { standing_down::check_no_restore(facts) };
    }
    if !is_exempt {
        standing_down::check(facts)?;
    }
    // Dead A is kept until the installer would wait for a successor, and the installer is done with this one.
    let is_passed = |revisions: &Revisions| new.node_name().is_some_and(|node| revisions.is_at_latest(node));
    let awaits_the_next = |it: &Master| {
        it.is_released() && matches!(facts.installers.etcd_revisions(), Ok(Some(it)) if is_passed(it))
    };
    let mut leaving = facts.roster.masters.iter().filter(|it| it.is_deleting() && it.node.is_some());
    let ahead = leaving.find(|it| !it.is_sound() && !awaits_the_next(it));
    forbid(ahead.filter(|_| !new.is_voter()).map(|other| Blocker::EarlierAttemptRemains { new, other }))
}

/// A master with a Ready Node and no vote may be a learner, whatever its age: after a restore, all but one are.
pub fn check_is_not_joining<'a>(facts: &'a Facts, master: Who<'a>) -> Check<'a> {
    // While no Node is behind, the operator removes a deleting learner at once.
    let is_removable =
        member_outage::down_since(facts, master).is_some() && !facts.installers.etcd_is_rolling();
    if master.node_is_ready() && !is_removable { check_could_not_catch_up(facts, master) } else { Ok(()) }
}

fn check_could_not_catch_up<'a>(facts: &'a Facts, new: Who<'a>) -> Check<'a> {
    let may_turn_ready = new.node.is_some() && new.may_be_a_learner();
    if !may_turn_ready
        || can_spare_a_voter_besides(facts, new)?
        || facts.installers.etcd_revisions()?.is_none()
    {
        return Ok(());
    }
    quorum::check_none_restarts(&facts.roster.masters)?;
    require(is_removed_straight_away(facts, new), Blocker::LearnerCouldCatchUp { new, failed_at: None })?;
    // One that is only restarting would catch up before its member is removed.
    calm::check_is_no_blip(facts, new)
}

/// Fails for a learner whose etcd has been down for `stuckAfter`, and that cannot safely be deleted, so that a person
/// hears of it. Its `startupTimeout` stands still while an old Node is kept or the voter list is frozen, and either
/// may itself be waiting for this one's vote.
pub fn check_has_not_failed<'a>(facts: &'a Facts, new: Who<'a>) -> Check<'a> {
    // etcd takes no second member at one address.
    let is_shut_out = facts.roster.voters.iter().flatten().any(|it| new.addresses.contains(&it.address));
    let failed_at = new.ailing_since().filter(|_| new.has_run_etcd && new.may_be_a_learner() && !is_shut_out);
    if !failed_at.is_some_and(|since| facts.is_stuck_since(since)) {
        return Ok(());
    }
    let is_in_a_restart = facts.roster.masters.iter().any(|it| it.is_restarting)
        || installer::check_successor_may_come(facts, new).is_err();
    let may_go_on =
        is_in_a_restart || can_spare_a_voter_besides(facts, new)? || !etcd_shows_every_voter_well(facts);
    require(may_go_on, Blocker::LearnerCouldCatchUp { new, failed_at })
}

/// A restored backup knows nothing of the fixed addresses that were given out since.
pub fn check_may_get_an_address<'a>(facts: &'a Facts, new: &Master) -> Check<'a> {
    if standing_down::exempts(facts, new) { Ok(()) } else { standing_down::check_no_restore(facts) }
}

/// Whether quorate itself would remove its member. One that runs already may be promoted any moment,
/// and is worth keeping.
fn is_removed_straight_away(facts: &Facts, new: &Master) -> bool {
    let member = facts.members.of(new, &facts.roster);
    members::check_can_remove(facts, member).is_ok()
        && new.machine.spec.lifecycle_hooks.has_etcd_hook()
        && etcd_shows_every_voter_well(facts)
        && member.is_none_or(|it| it.health != MemberState::Healthy)
}

/// True as well where quorate does not read the members.
fn etcd_shows_every_voter_well(facts: &Facts) -> bool {
    facts.members.listed.iter().all(|it| it.learner || members::is_well(facts, it))
}
