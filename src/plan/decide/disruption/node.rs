//! When a Node that someone has deleted may go, ahead of its Machine.
//!
//! A's instance is terminated, and the cloud deletes its Node. The etcd operator still counts A as healthy, so it starts
//! a revision, B is restarted, and C alone is no majority of three. A Node that is only being deleted starts nothing.

use quorate_api::Party;

use super::installer;
use crate::plan::{
    evidence::{Master, majority},
    facts::Facts,
    terms::{Reason, Remedy, Subject, Wait},
};

pub fn check_deleted_node_may_go(facts: &Facts, master: &Master) -> Result<&'static str, Wait> {
    let roster = &facts.roster;
    let voters = roster.voters.as_ref()?;
    check_no_kubelet_has_taken_it_over(facts, master)?;
    if voters.iter().filter(|voter| roster.can_count_on(voter)).count() > majority(voters.len()) {
        return Ok("etcd has a voter to spare");
    }
    // After a restore every restart pauses the API anyway, and the operator adds no member for a deleted Node.
    let is_to_rejoin = master.node_is_ready() && !master.is_voter() && !master.is_deleting();
    if is_to_rejoin && voters.len() < majority(roster.slots().len()) {
        return Ok("it has to register again to rejoin etcd");
    }
    if facts.rollouts.etcd_revisions()?.is_none() {
        return Ok("nothing here restarts etcd's members");
    }
    let deleted_at = master.node.and_then(|node| node.metadata.deletion_timestamp);
    if is_awaited(facts, master) && !master.is_sound() && !master.is_deleting() {
        // A remediator powers a master off first, and behind a hung kubelet its etcd ran until then.
        installer::check_no_revision_would_follow(facts, master, deleted_at.max(master.ailing_since()))
            .map_err(|wait| as_it_holds_an_opt_out(facts, master, wait))?;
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

/// A's Node is deleted while A is down, and A returns. Its kubelet takes that Node for its own and never registers
/// again, so once the Node went, repair would delete a healthy master.
fn check_no_kubelet_has_taken_it_over(facts: &Facts, master: &Master) -> Result<(), Wait> {
    let Some(node) = master.node.filter(|node| node.is_ready()) else { return Ok(()) };
    let has_returned = master.is_voter() && master.node_changed_at > node.metadata.deletion_timestamp;
    if !has_returned || facts.spec().paused || facts.is_opting_out() {
        return Ok(());
    }
    let name = &node.metadata.name;
    let message =
        format!("Node {name} was deleted while its master was down. It stays, since that master is back.");
    let advice = "To be rid of it, pause quorate, restart that kubelet once the Node has gone, and resume.";
    Err(Reason::NodeKept
        .about(Subject::new("Node", name), message)
        .chosen(Remedy::quorate(advice, &["pause"])))
}

/// Nothing repairs during an opt-out, and no revision ends beside a dead master.
fn as_it_holds_an_opt_out(facts: &Facts, master: &Master, wait: Wait) -> Wait {
    let is_lost = master.down_since().is_some_and(|since| facts.has_had_its_time(since));
    if !facts.is_opting_out() || !is_lost || wait.party == Party::Clock {
        return wait;
    }
    let advice = format!("Bring {} back, or delete its Machine. The opt-out then goes on.", master.name());
    Reason::NodeKept.about(wait.subject.clone(), &wait.message).needs_a_person(Remedy::delete_machine(
        advice,
        facts.namespace(),
        master.name(),
    ))
}

/// Whether a kubelet, a remediator or an opt-out waits for the Node to be gone. Nobody waits for a terminated master's.
fn is_awaited(facts: &Facts, master: &Master) -> bool {
    let has_a_request = facts.first_tries.requests().any(|request| request.metadata.name == master.name());
    // A person pauses quorate before they delete a Node to have it register again.
    let may_register = master.node_is_ready() || (facts.spec().paused && !master.machine.has_failed());
    may_register || has_a_request || facts.is_opting_out()
}
