//! May this master be disrupted in this way, now? Whatever can cost etcd a member asks `check`.
//!
//! It answers for etcd alone. Whether the step is wanted, and whether the admin allows it, is the caller's matter.
//!
//! One race remains: an etcd can fail before its guard shows it. If B's fails just as A is released, both are down.

mod departure;
mod installer;
mod learner;
mod members;
mod node;
mod quorum;
mod race;
mod removal;
mod successor;

pub use learner::check_has_not_failed_as_learner;
pub use members::{Leaver, check_removal, is_well};
pub use race::{check_successor_may_come, dead_voter_ahead};
pub use removal::{check_none_is_left_behind, check_not_stuck};
pub use successor::check_none_is_ahead_of;

use quorate_api::Party;

use super::{calm, member_outage, standing_down};
use crate::plan::{
    evidence::Master,
    facts::Facts,
    terms::{Reason, Remedy, Subject, Wait},
};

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
    /// Deleting it, as lost, even while standing down.
    DeleteLost,
    /// Deleting a successor, or having its set do so.
    Discard,
    /// Deleting a successor, so that its set makes another.
    Retry,
    /// Handing it, as down, to a remediator, which may delete its Node.
    Remediate,
    /// Removing its member from etcd, in place of the etcd operator.
    RemoveMember,
    /// Lifting the first hook, which lets the drain begin.
    Release,
    /// Lifting the last hook, which lets the instance and the Node go.
    Terminate,
    /// Taking the finalizer off its Node, which someone has deleted.
    LetNodeGo,
}

/// Gives the grounds on which it may, for the step's Event.
pub fn check(facts: &Facts, master: &Master, disruption: Disruption) -> Result<&'static str, Wait> {
    check_no_remediator_has_it(facts, master, disruption)?;
    let grounds = judge(facts, master, disruption)?;
    let counts_on_the_others = master.is_voter() || master.node.is_some();
    if counts_on_the_others && disruption != Disruption::RemoveMember {
        members::check_etcd_agrees(facts, master)?;
    }
    Ok(grounds)
}

fn judge(facts: &Facts, master: &Master, disruption: Disruption) -> Result<&'static str, Wait> {
    let roster = &facts.roster;
    match disruption {
        Disruption::Detach | Disruption::Copy | Disruption::Retire => {
            standing_down::check(roster)?;
            quorum::check_whole(facts)?;
            Ok("every master is a healthy voter")
        }
        Disruption::DeleteReplaced => {
            standing_down::check(roster)?;
            roster.check_voters_besides(Some(master))?;
            Ok("every other voter is healthy")
        }
        Disruption::DeleteUnhealthy => {
            standing_down::check(roster)?;
            check_is_not_joining(facts, master)?;
            if master.is_voter() {
                check_voter_can_go_first(facts, master)?;
                if members::check_can_remove(facts, None).is_err() {
                    removal::check_operator_can_remove(facts, master)?;
                }
                race::check_set_is_closed_for(facts, master)?;
                if !facts.rollouts.etcd_is_stuck() {
                    installer::check_successor_may_come(facts, master)?;
                }
            }
            Ok("etcd can do without it")
        }
        Disruption::DeleteLost => {
            roster.voters.as_ref()?;
            check_is_unlisted(master)?;
            Ok("it has no vote and no Ready Node")
        }
        Disruption::Remediate => {
            standing_down::check(roster)?;
            quorum::check_majority_without(roster, master)?;
            installer::check_no_revision_would_follow(facts, master, master.ailing_since())?;
            Ok("etcd can do without it and its Node")
        }
        Disruption::RemoveMember => members::check_removal(facts, Leaver::of(facts, master)),
        Disruption::Discard => {
            check_none_is_ahead_of(facts, master)?;
            learner::check_no_learner_could_catch_up(facts, master)?;
            Ok("its going restarts no voter that etcd needs")
        }
        Disruption::Retry => {
            let grounds = judge(facts, master, Disruption::Discard)?;
            installer::check_successor_may_come(facts, master).map(|()| grounds)
        }
        Disruption::Release => departure::check_release(facts, master),
        Disruption::Terminate => departure::check_termination(facts, master),
        Disruption::LetNodeGo => node::check_deleted_node_may_go(facts, master),
    }
}

/// A request is withdrawn before its master is deleted, and before any other is put at stake.
fn check_no_remediator_has_it(facts: &Facts, master: &Master, disruption: Disruption) -> Result<(), Wait> {
    let is_in_the_way = |name: &&str| match disruption {
        Disruption::Remediate
        | Disruption::RemoveMember
        | Disruption::Release
        | Disruption::Terminate
        | Disruption::LetNodeGo => false,
        Disruption::Detach | Disruption::Copy | Disruption::Retire | Disruption::DeleteReplaced => true,
        Disruption::DeleteUnhealthy | Disruption::DeleteLost | Disruption::Discard | Disruption::Retry => {
            *name == master.name()
        }
    };
    let Some(name) = facts.first_tries.open().find(is_in_the_way) else { return Ok(()) };
    Err(Reason::FirstTry
        .about(Subject::new("Machine", name), format!("The first try at {name} is not over yet."))
        .waits_its_turn(Party::Quorate, Remedy::read_the_log(facts.namespace())))
}

/// A master with a Ready Node and no vote may be a learner, whatever its age: after a restore, all but one are.
pub fn check_is_not_joining(facts: &Facts, master: &Master) -> Result<(), Wait> {
    // While no Node is behind, the operator removes a deleting learner at once.
    let is_removable =
        member_outage::down_since(facts, master).is_some() && !facts.rollouts.etcd_is_rolling();
    match master.node_is_ready() && !is_removable {
        true => learner::check_no_learner_could_catch_up(facts, master),
        false => Ok(()),
    }
}

fn check_is_unlisted(master: &Master) -> Result<(), Wait> {
    if !master.is_voter() {
        return Ok(());
    }
    let message = format!("{} is marked as lost, and is still listed as a voter.", master.name());
    let remedy = Remedy::check_etcd_operator("After a restore, the etcd operator takes it off that list.");
    Err(Reason::VoterUnhealthy.about(master, message).waits_for(Party::EtcdOperator, remedy))
}

fn check_voter_can_go_first(facts: &Facts, master: &Master) -> Result<(), Wait> {
    // A zone that dies can take two of five masters with it, and one of them has to be the first to go.
    if master.down_since().is_some() {
        return quorum::check_majority_without(&facts.roster, master);
    }
    facts.roster.check_voters_besides(Some(master))?;
    // A revision that is stuck may well be stuck on this very master.
    if facts.rollouts.etcd_is_stuck() { Ok(()) } else { calm::check_etcd_at_latest(facts, None) }
}
