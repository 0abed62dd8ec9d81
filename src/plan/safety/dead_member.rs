//! Keeps a dead voter's successor back until the etcd operator has removed that voter's member.
//!
//! The operator takes a minute or two over that, and removes no member while a Node is behind. So A dies and is deleted,
//! D's Node registers first and starts a revision, A's Node stays behind for ever, and D cannot join beside A's member.

use chrono::TimeDelta;
use quorate_api::{MemberState, Time};

use super::{
    blocker::{Blocker, Check, Who, forbid},
    removal, standing_down,
};
use crate::{
    model::Revisions,
    plan::{evidence::Master, facts::Facts, terms::clock},
};

/// How long an etcd operator that died with its master takes to report again, from another master.
/// Its pod is evicted after 120 s, its Lease takes up to 163 s more, and it asks the members once a minute.
const OPERATOR_REPORTS_WITHIN: TimeDelta = TimeDelta::minutes(7);

/// The dead voter that no Machine is made in this slot for yet. The slot's own need not be deleted: by then it would be
/// too late. Another slot's counts once it is deleted, since any new Node starts a revision.
pub fn dead_voter_ahead<'a>(facts: &'a Facts, slot: u8) -> Option<&'a Master<'a>> {
    let roster = &facts.roster;
    // A host takes longer to provision than the operator does, and would be wiped if it were given back.
    let has_come_too_far = |new: &Master| new.has_had_a_node() || facts.places.hosts.of(new).is_some();
    roster.masters.iter().find(|dead| {
        let is_in_the_way = dead.is_deleting() || (dead.is_attached() && dead.slot == Some(slot));
        is_in_the_way
            && is_dead_voter(facts, dead)
            && !roster.in_slot(slot).any(|new| new.is_attached() && !new.is(dead) && has_come_too_far(new))
            && !end_of_patience(facts, dead).is_some_and(|end| facts.clock.has_reached(end))
            && operator_is_about_to_remove(facts, dead)
    })
}

/// Fails while the slot's next Machine is kept back.
pub fn check_successor_may_come<'a>(facts: &'a Facts, slot: u8) -> Check<'a> {
    let Some(dead) = dead_voter_ahead(facts, slot) else { return Ok(()) };
    forbid(end_of_patience(facts, dead).map(|until| Blocker::SuccessorKeptBack { slot, dead, until }))
}

/// Fails while deleting this master would have its set make a successor too early.
pub fn check_set_is_closed_for<'a>(facts: &'a Facts, master: Who<'a>) -> Check<'a> {
    let slot = master.slot.filter(|slot| dead_voter_ahead(facts, *slot).is_some());
    let set = slot.and_then(|slot| facts.roster.sets.get(&slot));
    forbid(
        set.filter(|set| !(set.is_closed() && set.is_observed()))
            .map(|set| Blocker::SetNotClosed(master, set)),
    )
}

fn end_of_patience(facts: &Facts, dead: &Master) -> Option<Time> {
    let deleted_at = dead.machine.metadata.deletion_timestamp?;
    Some(clock::after(deleted_at, facts.spec().repair.stuck_after().as_delta()))
}

fn is_dead_voter(facts: &Facts, master: &Master) -> bool {
    // The voter list often has Node names just after a death.
    let votes = match facts.roster.voters {
        Ok(_) => master.is_voter(),
        Err(_) => facts.ledger.sighting_of(master.name()).is_some_and(|it| it.voter),
    };
    let has_no_etcd =
        master.has_guard && !master.guard_is_deleting && !master.guard_is_ready && !master.is_restarting;
    votes && (master.down_since().is_some() || has_no_etcd)
}

fn operator_is_about_to_remove(facts: &Facts, dead: &Master) -> bool {
    let roster = &facts.roster;
    let Ok(Some(revisions)) = facts.installers.etcd_revisions() else { return false };
    let has_enough_voters = match &roster.voters {
        Ok(voters) => {
            voters.len() >= removal::desired_voters(facts) && !standing_down::suspects_a_restore(facts)
        }
        Err(_) => {
            facts.snapshot.nodes.is_ok() && facts.snapshot.guards.is_ok() && !roster.has_unknown_strays()
        }
    };
    has_enough_voters
        && dead.machine.spec.lifecycle_hooks.has_etcd_hook()
        // A revision can end only if it does not have to reach the dead master's Node.
        && !dead.node_name().is_some_and(|node| revisions.is_behind(node))
        && !member_is_alive(facts, revisions, dead)
}

/// As behind a hung kubelet. The operator removes such a member only once a successor votes.
fn member_is_alive(facts: &Facts, revisions: &Revisions, dead: &Master) -> bool {
    if let Some(member) = facts.members.of(dead, &facts.roster) {
        return member.health == MemberState::Healthy;
    }
    let since = dead.ailing_since().or(dead.machine.metadata.deletion_timestamp);
    revisions.says_every_member_is_healthy()
        && !dead.is_terminated()
        && since.is_some_and(|since| facts.clock.has_passed(since, OPERATOR_REPORTS_WITHIN))
}
