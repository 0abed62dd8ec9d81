//! When a Node that someone has deleted may go, ahead of its Machine.
//!
//! A's instance is terminated, and the cloud deletes its Node. The etcd operator still counts A as healthy, so it starts
//! a revision, B is restarted, and C alone is no majority of three. A Node that is only being deleted starts nothing.

use quorate_api::Time;

use super::{
    blocker::{Blocker, Check, Who, require},
    installer, quorum,
};
use crate::plan::{
    evidence::{Master, majority},
    facts::Facts,
    terms::Grounds,
};

pub fn check_deleted_node_may_go<'a>(facts: &'a Facts, master: Who<'a>) -> Check<'a, Grounds> {
    let roster = &facts.roster;
    let voters = roster.voters.as_ref()?;
    let deleted_at = master.node.and_then(|node| node.metadata.deletion_timestamp);
    // A's Node is deleted while A is down, and A returns. Its kubelet takes that Node for its own and never registers
    // again, so once the Node went, repair would delete a healthy master.
    let has_returned = master.node_is_ready() && master.is_voter() && master.node_changed_at > deleted_at;
    require(!has_returned || facts.spec().paused || facts.is_opting_out(), Blocker::NodeTakenOver(master))?;
    if voters.iter().filter(|voter| roster.can_count_on(voter)).count() > majority(voters.len()) {
        return Ok(Grounds::VoterToSpare);
    }
    // After a restore every restart pauses the API anyway, and the operator adds no member for a deleted Node.
    let is_to_rejoin = master.node_is_ready() && !master.is_voter() && !master.is_deleting();
    if is_to_rejoin && voters.len() < majority(roster.slots().len()) {
        return Ok(Grounds::MustRegisterAgain);
    }
    if facts.installers.etcd_revisions()?.is_none() {
        return Ok(Grounds::NoInstaller);
    }
    require(
        is_awaited(facts, master) && !master.is_sound() && !master.is_deleting(),
        Blocker::NodeKept(master),
    )?;
    // B is dead, and only A's guard fails. A's Node would register again, and that revision restarts A.
    let is_needed = master.node_is_ready() && quorum::check_majority_without(facts, master).is_err();
    require(!is_needed, Blocker::NodeKept(master))?;
    // A remediator powers a master off first, and behind a hung kubelet its etcd ran until then.
    check_no_revision_would_follow(facts, master, deleted_at.max(master.ailing_since()))?;
    Ok(Grounds::OperatorKnowsOfTheLoss)
}

/// An opt-out takes the finalizer off, and the cloud may be about to delete the Node of a voter that is down.
pub fn check_may_be_handed_back<'a>(facts: &'a Facts, master: Who<'a>) -> Check<'a> {
    let voters = || facts.roster.masters.iter().filter(|it| it.is_voter());
    // The API answers, so the list is out of date, as after a restore. A person must still be able to leave.
    let is_stale = voters().filter(|it| it.node_is_ready()).count() < majority(voters().count());
    if master.node_is_ready() || !master.is_voter() || is_stale {
        return Ok(());
    }
    check_no_revision_would_follow(facts, master, master.ailing_since())
}

fn check_no_revision_would_follow<'a>(facts: &'a Facts, master: Who<'a>, lost_by: Option<Time>) -> Check<'a> {
    installer::check_no_revision_would_follow(facts, master, lost_by)
        .map_err(|cause| Blocker::NodeAwaited(master, Box::new(cause)))
}

/// Whether a kubelet, a remediator or an opt-out waits for the Node to be gone. Nobody waits for a terminated master's.
fn is_awaited(facts: &Facts, master: &Master) -> bool {
    let has_a_request = facts.first_tries.requests().any(|request| request.metadata.name == master.name());
    // A person pauses quorate before they delete a Node to have it register again.
    let may_register = master.node_is_ready() || (facts.spec().paused && !master.machine.has_failed());
    may_register || has_a_request || facts.is_opting_out()
}
