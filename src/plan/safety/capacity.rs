//! On premises a successor needs a host or its fixed addresses. Nothing starts that could not get them.

use serde_json::Value;

use super::blocker::{Blocker, Check, Who, forbid};
use crate::{
    plan::{
        evidence::{
            Master,
            places::{Accepts, Need, Occupant, Place, Room},
        },
        facts::Facts,
    },
    platform::{self, Platform},
};

/// Fails unless a successor could boot now, beside this master.
pub fn check_has_a_spare<'a>(facts: &'a Facts, master: Who<'a>) -> Check<'a> {
    let need = if facts.places.hosts.of(master).is_some() { Need::Host } else { Need::Address };
    match room_for(facts, facts.templates.successor_of(master), &is_spare)? {
        Room::Found(places) => {
            forbid(first_not_free(need, &places).map(|it| Blocker::SpareNotFreeYet(master, need, it.clone())))
        }
        Room::Lacking(lack) => Err(Blocker::NoSpare(master, lack)),
    }
}

/// It asks for all the new masters at once, so that a growth does not stop at four for want of a place.
pub fn check_room_to_grow<'a>(facts: &'a Facts) -> Check<'a> {
    let specs: Vec<_> = facts.templates.new_slots.iter().map(|new| &new.template.effective).collect();
    let Room::Lacking(lack) = room_for_all(facts, &specs)? else { return Ok(()) };
    Err(Blocker::NoRoomToGrow { masters: specs.len(), lack })
}

/// Fails unless a master that is down, or else any master, could be repaired: on a spare, or in its own place.
pub fn check_room_to_repair<'a>(facts: &'a Facts) -> Check<'a> {
    let is_staying = |it: &&Master| !it.is_deleting() && it.has_had_a_node() && !facts.roster.is_retiring(it);
    let staying = || facts.roster.masters.iter().filter(is_staying);
    let none_is_down = staying().all(|master| master.down_since().is_none());
    for master in staying().filter(|master| none_is_down || master.down_since().is_some()) {
        let accepts = |it: &Occupant| is_spare_or_own(it, master) || departing_occupant(facts, it).is_some();
        let successor = platform::with_claims(facts.templates.successor_of(master));
        if let Room::Lacking(lack) = room_for(facts, &successor, &accepts)? {
            return Err(Blocker::NoRoomToRepair(master, lack));
        }
    }
    Ok(())
}

pub fn room_for<'a>(facts: &'a Facts, provider_spec: &Value, accepts: Accepts) -> Check<'a, Room<'a>> {
    Ok(if is_assumed(facts, provider_spec) {
        Room::Found(Vec::new())
    } else {
        facts.places.room_for(provider_spec, accepts)?
    })
}

/// Among the spares, for a Machine from each of these at once.
pub fn room_for_all<'a>(facts: &'a Facts, provider_specs: &[&Value]) -> Check<'a, Room<'a>> {
    let counted: Vec<_> = provider_specs.iter().copied().filter(|it| !is_assumed(facts, it)).collect();
    Ok(facts.places.room_for_all(&counted, &is_spare)?)
}

fn is_assumed(facts: &Facts, provider_spec: &Value) -> bool {
    match Platform::of(provider_spec) {
        Platform::BareMetal => facts.spec().repair.assume_spare_capacity,
        _ => leaves_addresses_to_others(facts),
    }
}

/// Whether something else gives out the addresses.
pub fn leaves_addresses_to_others(facts: &Facts) -> bool {
    facts.spec().repair.assume_spare_capacity && facts.spec().spare_addresses.is_empty()
}

pub fn is_spare(occupant: &Occupant) -> bool {
    matches!(occupant, Occupant::Nobody | Occupant::Passing(_))
}

pub fn is_spare_or_own(occupant: &Occupant, master: &Master) -> bool {
    is_spare(occupant) || *occupant == Occupant::Master(master.name())
}

/// A live member stays until its successor votes, so its master makes no room. Behind a hung kubelet a member looks
/// dead, and only the etcd operator's leaving it alone shows otherwise.
pub fn departing_occupant<'a>(facts: &'a Facts, occupant: &Occupant) -> Option<&'a Master<'a>> {
    let leaves = |it: &&Master| {
        let Some(deleted_at) = it.machine.metadata.deletion_timestamp else { return false };
        let is_kept = || {
            it.is_voter()
                && it.machine.spec.lifecycle_hooks.has_etcd_hook()
                && facts.is_stuck_since(deleted_at)
        };
        let has_a_successor = || {
            it.slot.is_some_and(|slot| facts.roster.in_slot(slot).any(|new| !new.is(it) && new.is_sound()))
        };
        !(it.is_sound() || is_kept()) || has_a_successor()
    };
    facts.roster.masters.iter().filter(leaves).find(|it| *occupant == Occupant::Master(it.name()))
}

/// A Machine needs one of the hosts, and all of the addresses.
pub fn first_not_free<'p, 'a>(need: Need, places: &'p [Place<'a>]) -> Option<&'p Place<'a>> {
    let is_free = |place: &Place| place.occupant == Occupant::Nobody;
    places.iter().find(|it| !is_free(it)).filter(|_| need == Need::Address || !places.iter().any(is_free))
}
