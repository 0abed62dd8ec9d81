//! When the etcd operator will not remove a member, so that a person has to.

use super::{Facts, Wait, clock, marks, roster::Master, wait::wait};
use crate::model::ETCD_HOOK;

/// Fails when the etcd operator would never remove this unhealthy voter, whatever quorate does.
pub fn check_operator_can_remove(facts: &Facts, master: &Master) -> Result<(), Wait> {
    let voters = facts.roster.voters.as_ref()?;
    let Some(member) = master.member().filter(|_| !master.is_sound()) else { return Ok(()) };
    let operator = facts.snapshot.etcd_operator.as_ref()?.as_ref();
    let desired =
        operator.and_then(|operator| operator.desired_voters()).unwrap_or(facts.roster.slots().len());
    if voters.len() < desired {
        wait!(
            MemberRemovalNeeded,
            "{} is unhealthy, and with {} of {desired} voters the etcd operator removes none. Bring it back, or run \
             `etcdctl member remove {member}`.",
            master.name(),
            voters.len()
        );
    }
    // A guard alone can fail for a while with nothing wrong, so then the revision must have stalled.
    let is_blocked = match master.node_is_ready() {
        true => facts.rollouts.etcd_is_stuck(&facts.clock),
        false => facts.rollouts.etcd_is_rolling(),
    };
    if master.is_deleting() && is_blocked {
        wait!(
            MemberRemovalNeeded,
            "{} is down while a Node is behind etcd's latest revision, which keeps the etcd operator from removing \
             it. If that lasts, run `etcdctl member remove {member}`.",
            master.name()
        );
    }
    Ok(())
}

/// Fails for a deleting master that does not vote, once the etcd operator's hook has held it for too long. That
/// operator removes no learner while a Node is behind, and one that never starts keeps them behind.
fn check_learner_is_removed(facts: &Facts, master: &Master) -> Result<(), Wait> {
    let meta = &master.machine.metadata;
    // Until its release, a stalled revision is the only sign that its member is not about to be removed.
    let held_since = || {
        marks::read_time(&meta.annotations, marks::RELEASED_AT)
            .or_else(|| meta.deletion_timestamp.filter(|_| facts.rollouts.etcd_is_stuck(&facts.clock)))
    };
    let is_held = master.is_deleting() && facts.roster.voters.is_ok() && master.may_be_a_learner();
    if is_held && held_since().is_some_and(|since| facts.is_stuck_since(since)) {
        wait!(
            MemberRemovalNeeded,
            "{} does not vote, and hook {ETCD_HOOK} still holds it, so it is a learner that the etcd operator does not \
             remove. To remove it, {}.",
            master.name(),
            master.how_to_remove_member()
        );
    }
    Ok(())
}

/// Fails for a deleting master whose member, or the lack of one, has held everything up for `stuckAfter`.
pub fn check_not_stuck(facts: &Facts, master: &Master) -> Result<(), Wait> {
    check_learner_is_removed(facts, master)?;
    let failing_since =
        master.guard_changed_at.filter(|_| master.is_deleting() && master.lacks_only_its_guard());
    match master.member().zip(failing_since.filter(|since| facts.is_stuck_since(*since))) {
        Some((member, since)) => wait!(
            MemberRemovalNeeded,
            "{} is deleting and still votes, and its guard has not been Ready since {}. If its etcd is down, run \
             `etcdctl member remove {member}`. If not, mend its guard.",
            master.name(),
            clock::show(since)
        ),
        None => Ok(()),
    }
}

/// Fails for a successor that a former master's member has kept out of etcd for `stuckAfter`.
pub fn check_none_is_left_behind(facts: &Facts, new: &Master) -> Result<(), Wait> {
    let roster = &facts.roster;
    let Some(node) = new.node.filter(|node| node.is_ready() && !new.is_voter()) else { return Ok(()) };
    let stray = roster.voters.iter().flatten().find(|voter| roster.masters_of(voter).next().is_none());
    match stray.filter(|_| !roster.has_unknown_strays() && facts.is_stuck_since(node.readiness_changed_at()))
    {
        Some(voter) => wait!(
            MemberRemovalNeeded,
            "{} cannot join etcd beside member {member} ({}), whose master is gone. Run `etcdctl member remove {member}`.",
            new.name(),
            voter.address,
            member = voter.member
        ),
        None => Ok(()),
    }
}
