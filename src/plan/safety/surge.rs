//! With `maxSurge`, several masters get their successors at once, and then go together or not at all.
//!
//! The etcd operator may then remove their members in any order, and within seconds. That is safe because every API
//! server already knows every successor's member, and the operator removes no healthy voter beside an unhealthy one.

use quorate_api::{Cause, Replacement, ReplacementStep};

use super::{
    blocker::{Blocker, Check, Who, forbid},
    calm, capacity, quorum,
};
use crate::{
    plan::{
        evidence::{Master, places::Room},
        facts::Facts,
    },
    platform,
};

/// This slot's *fellows*: the replacements in other slots that began with a successor, and still have their old master.
pub fn fellows<'a>(facts: &'a Facts, slot: u8) -> impl Iterator<Item = &'a Replacement> {
    facts.ledger.records().filter(move |it| {
        it.slot != slot
            && matches!(it.cause, Cause::Outdated | Cause::Requested)
            && it.step != ReplacementStep::Settling
            && facts.roster.undeleted_in(it.slot).any(|master| master.name() == it.machine)
    })
}

/// Fails unless one more master may be taken out of its set. A change that is under way passes over what it has caused
/// itself: successors that are still joining, the restart in hand, and a budget that counts a Node too many.
pub(super) fn check_one_more_may_start<'a>(facts: &'a Facts) -> Check<'a> {
    let roster = &facts.roster;
    let has_a_detached = |slot: &u8| roster.in_slot(*slot).any(Master::is_detached);
    let begun: Vec<_> = roster.slots().filter(has_a_detached).collect();
    if !calm::is_a_change_under_way(facts) || begun.len() >= facts.spec().rollout.max_surge() {
        return quorum::check_whole(facts);
    }
    let is_joining =
        |it: &Master| it.is_attached() && !it.is_voter() && it.slot.is_some_and(|it| begun.contains(&it));
    roster.masters.iter().filter(|it| !is_joining(it)).try_for_each(quorum::check_in_service)?;
    // Once the installer has left a Node, its guard may be late or its etcd may have failed. In the second case, the new
    // Node's revision would restart another voter beside it.
    let target = facts.installers.etcd_target();
    quorum::check_none_restarts(roster.masters.iter().filter(|it| it.node_name() != target))?;
    // Until a successor has its host or its addresses, the same ones would be counted for the next.
    let is_placed = |it: &Master| it.is_attached() && facts.places.awaited_by(it).is_none();
    let is_filled = |slot: &u8| {
        roster.in_slot(*slot).count() == 1 + usize::from(begun.contains(slot))
            && roster.in_slot(*slot).any(is_placed)
    };
    forbid(roster.slots().find(|slot| !is_filled(slot)).map(Blocker::SlotNotSingle))?;
    roster.budget.as_ref()?;
    Ok(())
}

/// Whether this successor, whose old master can stay, must wait for a later turn. Either a fellow's has the quota, the
/// host or the address that it needs, or it uses up the quota of a slot that has no master to keep.
pub fn has_to_wait_for_room(facts: &Facts, slot: u8, new: &Master) -> bool {
    let roster = &facts.roster;
    let going_on = fellows(facts, slot).filter(|it| it.undo_result.is_none());
    let mut others =
        going_on.filter_map(|it| roster.undeleted_in(it.slot).find(|new| new.name() == it.new_machine));
    let room =
        || facts.places.room_for(new.machine.provider_spec(), &|it| capacity::is_spare_or_own(it, new));
    let is_crowded_out = match facts.places.awaited_by(new) {
        Some(_) => matches!(room(), Ok(Room::Lacking(_))) && others.any(Master::is_voter),
        None => lacks_quota(new) && others.any(|it| it.machine.provider_error().is_none()),
    };
    let is_in_need = |other: u8| {
        roster.undeleted_in(other).any(lacks_quota) && !roster.in_slot(other).any(Master::can_be_kept)
    };
    is_crowded_out || (!new.is_voter() && roster.slots().any(is_in_need))
}

fn lacks_quota(new: &Master) -> bool {
    !new.has_had_a_node() && new.machine.provider_error().is_some_and(platform::is_about_quota)
}

/// Fails for an old master that works, while a fellow has not come as far as `has_come` asks.
pub fn check_fellows<'a>(
    facts: &'a Facts,
    old: Who<'a>,
    has_come: impl Fn(&Replacement) -> bool,
) -> Check<'a> {
    // No fellow gets its calm until the master that an installer is stuck on has gone.
    let installers = &facts.installers;
    let is_in_the_way = installers.stuck_on(old).next().is_some()
        || (installers.etcd_is_stuck() && installers.etcd_target() == old.node_name());
    let Some(slot) = old.slot.filter(|_| old.is_sound() && !is_in_the_way) else { return Ok(()) };
    forbid(fellows(facts, slot).find(|it| !has_come(it)).map(|it| Blocker::FellowLags { old, slot: it.slot }))
}

/// Whether this replacement was cleared together with its fellows, and the first of their old masters is deleted. That
/// ends the calm, so the rest follow without it.
pub fn is_following(facts: &Facts, record: &Replacement) -> bool {
    record.step == ReplacementStep::Removing && facts.roster.masters.iter().any(is_going)
}

/// Calm passes over an installer that is stuck. Its API servers may not know the successors, so masters go one by one.
pub(super) fn check_may_go_together<'a>(facts: &'a Facts) -> Check<'a> {
    let going = facts.roster.masters.iter().find(|it| is_going(it));
    let is_stuck = facts.installers.stuck_kube().next().is_some();
    forbid(going.filter(|_| is_stuck).map(Blocker::Deleting))
}

fn is_going(master: &Master) -> bool {
    master.is_deleting() && master.is_detached() && master.has_had_a_node()
}
