//! May this master be disrupted in this way, now? Every step on a Machine or a Node that can cost etcd a member
//! asks `check`. `members` has the rule for removing a member by a call to etcd.
//!
//! It answers for etcd and the API. Whether the step is wanted, and whether the admin allows it, is for `preconditions`.
//!
//! One race remains: an etcd can fail before its guard shows it. If B's fails just as A is released, both are down.

use super::{
    blocker::{Blocker, Check, Who, forbid, require},
    calm, dead_member, gate, installer, learner, members, node, quorum, removal, standing_down, surge,
};
use crate::plan::{facts::Facts, terms::Grounds};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disruption {
    /// Taking it out of its set, which makes a successor and so starts a revision.
    Detach,
    /// Making a master like it in a new slot, which starts a revision too.
    Copy,
    /// Deleting it, as healthy, with no successor to come.
    Retire,
    /// Deleting it once its successor votes.
    DeleteReplaced,
    /// Deleting it, as unhealthy, before it has a successor.
    DeleteUnhealthy,
    /// Deleting it, as no sound voter, with no successor to come.
    GiveUp,
    /// Deleting it, as lost, even while standing down.
    DeleteLost,
    /// Deleting a successor, or having its set do so.
    Discard,
    /// Deleting a successor, so that its set makes another.
    Retry,
    /// Handing it, as down, to a remediator, which may delete its Node.
    Remediate,
    /// Lifting the first hook, which lets the drain begin.
    Release,
    /// Lifting the last hook, which lets the instance and the Node go.
    Terminate,
    /// Taking the finalizer off its Node, which someone has deleted.
    LetNodeGo,
}

/// Gives the grounds on which it may.
pub fn check<'a>(facts: &'a Facts, master: Who<'a>, disruption: Disruption) -> Check<'a, Grounds> {
    check_no_remediator_is_in_the_way(facts, master, disruption)?;
    let grounds = judge(facts, master, disruption)?;
    if master.is_voter() || master.node.is_some() {
        members::check_etcd_agrees(facts, master)?;
    }
    Ok(grounds)
}

fn judge<'a>(facts: &'a Facts, master: Who<'a>, disruption: Disruption) -> Check<'a, Grounds> {
    match disruption {
        Disruption::Detach => {
            standing_down::check(facts)?;
            surge::check_one_more_may_start(facts)?;
        }
        Disruption::Copy | Disruption::Retire => {
            standing_down::check(facts)?;
            quorum::check_whole(facts)?;
        }
        Disruption::DeleteReplaced => {
            standing_down::check(facts)?;
            quorum::check_voters_besides(facts, Some(master))?;
        }
        Disruption::DeleteUnhealthy => check_can_go_first(facts, master)?,
        Disruption::GiveUp if master.is_voter() => {
            calm::check_is_no_blip(facts, master)?;
            check_can_go_first(facts, master)?;
        }
        Disruption::GiveUp | Disruption::Discard => learner::check_may_discard(facts, master)?,
        Disruption::Retry => {
            learner::check_may_discard(facts, master)?;
            installer::check_successor_may_come(facts, master)?;
        }
        Disruption::DeleteLost => {
            facts.roster.voters.as_ref()?;
            require(!master.is_voter(), Blocker::LostButListed(master))?;
        }
        Disruption::Remediate => {
            standing_down::check(facts)?;
            quorum::check_majority_without(facts, master)?;
            installer::check_no_revision_would_follow(facts, master, master.ailing_since())?;
        }
        Disruption::Release => return gate::check_release(facts, master),
        Disruption::Terminate => gate::check_termination(facts, master)?,
        Disruption::LetNodeGo => return node::check_deleted_node_may_go(facts, master),
    }
    Ok(Grounds::QuorumIsKept)
}

/// For an unhealthy master that is deleted before it has a successor.
fn check_can_go_first<'a>(facts: &'a Facts, master: Who<'a>) -> Check<'a> {
    standing_down::check(facts)?;
    learner::check_is_not_joining(facts, master)?;
    if !master.is_voter() {
        return Ok(());
    }
    facts.installers.etcd_revisions()?;
    // A revision that is stuck may well be stuck on this very master.
    let is_stuck = facts.installers.etcd_is_stuck();
    if master.down_since().is_some() {
        // A zone that dies can take two of five masters with it, and one of them has to be the first to go.
        quorum::check_majority_without(facts, master)?;
    } else {
        quorum::check_voters_besides(facts, Some(master))?;
        if !is_stuck {
            calm::check_etcd_at_latest(facts, None)?;
        }
    }
    if members::check_can_remove(facts, None).is_err() {
        removal::check_operator_can_remove(facts, master)?;
    }
    dead_member::check_set_is_closed_for(facts, master)?;
    if is_stuck { Ok(()) } else { installer::check_successor_may_come(facts, master) }
}

/// A request to reboot a master is withdrawn before that master is deleted, and before any healthy one is
/// replaced. The gate does not ask, since it counts a rebooting master as down.
fn check_no_remediator_is_in_the_way<'a>(
    facts: &'a Facts,
    master: Who<'a>,
    disruption: Disruption,
) -> Check<'a> {
    use Disruption::*;
    let is_in_the_way = |machine: &&str| match disruption {
        Remediate | Release | Terminate | LetNodeGo => false,
        Detach | Copy | Retire | DeleteReplaced => true,
        DeleteUnhealthy | GiveUp | DeleteLost | Discard | Retry => *machine == master.name(),
    };
    forbid(facts.first_tries.open().find(is_in_the_way).map(|machine| Blocker::FirstTryOpen { machine }))
}
