//! When a Node that someone has deleted may go, ahead of its Machine.
//!
//! A's instance is terminated, and the cloud deletes its Node. The etcd operator still counts A as healthy, so it starts
//! a revision, B is restarted, and C alone is no majority of three. A Node that is only being deleted starts nothing.

use quorate_api::Party;

use super::installer;
use crate::plan::{
    evidence::{Master, majority},
    facts::Facts,
    terms::{Reason, Subject, Wait},
};

pub fn check_deleted_node_may_go(facts: &Facts, master: &Master) -> Result<&'static str, Wait> {
    let roster = &facts.roster;
    let voters = roster.voters.as_ref()?;
    if voters.iter().filter(|voter| roster.can_count_on(voter)).count() > majority(voters.len()) {
        return Ok("etcd has a voter to spare");
    }
    // Kept, it would never vote: the operator adds no member for a Node that is being deleted.
    if master.node_is_ready() && !master.is_voter() {
        return Ok("it has to register again to join etcd");
    }
    if facts.rollouts.etcd_revisions()?.is_none() {
        return Ok("nothing here restarts etcd's members");
    }
    let deleted_at = master.node.and_then(|node| node.metadata.deletion_timestamp);
    if is_awaited(facts, master) && !master.is_sound() && !master.is_deleting() {
        // A remediator powers a master off first, and behind a hung kubelet its etcd ran until then.
        installer::check_no_revision_would_follow(facts, master, deleted_at.max(master.ailing_since()))?;
        return Ok("the etcd operator knows that no voter is to spare, and starts no revision");
    }
    let node = master.node_name().unwrap_or_default();
    let message = format!(
        "Node {node} is deleted, and stays until etcd has a voter to spare or Machine {} goes, so that its going \
         starts no revision.",
        master.name()
    );
    Err(Reason::NodeKept
        .about(Subject::new("Node", node), message)
        .waits_its_turn(Party::EtcdOperator, "Bring the unhealthy master back, or have it replaced."))
}

/// Whether a kubelet, a remediator or an opt-out waits for the Node to be gone. Nobody waits for a terminated master's.
fn is_awaited(facts: &Facts, master: &Master) -> bool {
    let has_a_request = facts.first_tries.requests().any(|request| request.metadata.name == master.name());
    // A person pauses quorate before they delete a Node to have it register again.
    let may_register = master.node_is_ready() || (facts.spec().paused && !master.machine.has_failed());
    may_register || has_a_request || facts.is_opting_out()
}
