//! The clock of `repair.memberUnhealthyAfter`, for a master whose Node is Ready and whose etcd is not.
//!
//! Whatever excuses the member also starts the clock over, so a member that was down for all of an upgrade has the
//! whole time after it.

use quorate_api::Time;

use super::standing_down;
use crate::plan::{
    evidence::{Master, MemberHealth, Upgrade, quorum_check_is_off},
    facts::Facts,
};

/// Status keeps this time, since no object has one for a member that is missing.
pub fn down_since(facts: &Facts, master: &Master) -> Option<Time> {
    facts.spec().repair.member_unhealthy_after?;
    if !is_down(facts, master) || is_excused(facts, master) {
        return None;
    }
    let stored = facts.ledger.sighting_of(master.name());
    let since = stored.and_then(|stored| stored.member_down_since).unwrap_or(facts.clock.timestamp());
    let since = facts.watched(facts.clock.past(since));
    // These show a recovery or a reboot that came and went while quorate was not looking.
    let changes = facts.roster.masters.iter().filter(|it| it.is(master) || it.is_voter());
    Some(changes.flat_map(|it| [it.guard_changed_at, it.node_changed_at]).flatten().fold(since, Time::max))
}

fn is_down(facts: &Facts, master: &Master) -> bool {
    let health = master.health();
    // A successor that has yet to vote has `startupTimeout` instead.
    let is_joining = facts.ledger.is_successor(master.name());
    master.is_attached()
        && (health.is(MemberHealth::GuardNotReady) || (health.is(MemberHealth::NotAVoter) && !is_joining))
        && !master.guard_is_ready
        && !facts.etcd_vouches_for(master)
}

fn is_excused(facts: &Facts, master: &Master) -> bool {
    let roster = &facts.roster;
    let is_restore = standing_down::suspects_a_restore(facts) || quorum_check_is_off(facts.snapshot);
    let mut other_slots = roster.slots().filter(|slot| master.slot != Some(*slot));
    let is_shared = other_slots.any(|slot| !roster.in_slot(slot).any(Master::is_sound));
    let is_planned = master.is_cordoned() || master.maintenance.is_some();
    is_restore || is_shared || is_planned || !matches!(Upgrade::under_way(facts.snapshot), Ok(None))
}
