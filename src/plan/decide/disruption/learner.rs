//! A successor that may be a learner, while etcd has no voter to spare.

use quorate_api::MemberState;

use super::{
    installer::{self, can_spare_a_voter_besides},
    members, removal,
};
use crate::plan::{
    evidence::Master,
    facts::Facts,
    terms::{Reason, Wait},
};

/// Fails where a discarded successor could turn ready and so lead the installer to restart a voter: the operator
/// promotes no learner that is deleting, and may not remove it while a Node is behind.
pub fn check_no_learner_could_catch_up(facts: &Facts, new: &Master) -> Result<(), Wait> {
    let may_turn_ready = new.node.is_some() && new.may_be_a_learner();
    if !may_turn_ready || can_spare_a_voter_besides(facts, new)? || facts.rollouts.etcd_revisions()?.is_none()
    {
        return Ok(());
    }
    facts.roster.masters.iter().find_map(Master::restart).map_or(Ok(()), Err)?;
    if is_removed_straight_away(facts, new) {
        return Ok(());
    }
    Err(ask_to_mend_or_give_up(new))
}

/// For a successor whose attempt is held up, and so never times out. What holds it up may itself be waiting for this
/// one's vote: a Node that is kept for the installer, or a voter list that is frozen.
pub fn check_has_not_failed_as_learner(facts: &Facts, new: &Master) -> Result<(), Wait> {
    // etcd takes no second member at one address.
    let is_shut_out = facts.roster.voters.iter().flatten().any(|it| new.addresses.contains(&it.address));
    let failed_at = new.ailing_since().filter(|_| new.has_run_etcd && new.may_be_a_learner() && !is_shut_out);
    let Some(since) = failed_at.filter(|since| facts.is_stuck_since(*since)) else { return Ok(()) };
    let is_in_a_restart = facts.roster.masters.iter().any(|it| it.is_restarting)
        || installer::check_successor_may_come(facts, new).is_err();
    if is_in_a_restart || can_spare_a_voter_besides(facts, new)? || !etcd_shows_every_voter_well(facts) {
        return Ok(());
    }
    Err(ask_to_mend_or_give_up(new).since(since))
}

fn ask_to_mend_or_give_up(new: &Master) -> Wait {
    let name = new.name();
    let message = format!(
        "{name} has not joined etcd, and may be a learner. etcd has no voter to spare, and would lose quorum if {name} \
         were deleted and then caught up."
    );
    let remedy = format!(
        "Mend its etcd, or else stop its instance without terminating it, delete Machine {name}, and {}.",
        removal::how_to_remove_learner(new)
    );
    Reason::LearnerStuck.about(new, message).needs_a_person(remedy)
}

/// One that runs already may be promoted any moment, and is worth keeping.
fn is_removed_straight_away(facts: &Facts, new: &Master) -> bool {
    let member = facts.members.of(new, &facts.roster);
    members::check_can_remove(facts, member).is_ok()
        && new.machine.spec.lifecycle_hooks.has_etcd_hook()
        && etcd_shows_every_voter_well(facts)
        && member.is_none_or(|it| it.learner && it.health != MemberState::Healthy)
}

/// True as well where quorate does not read the members.
fn etcd_shows_every_voter_well(facts: &Facts) -> bool {
    facts.members.listed.iter().all(|it| it.learner || members::is_well(facts, it))
}
