//! Which hosts and addresses count as room for a successor.

use serde_json::Value;

use crate::{
    plan::{
        evidence::{
            Master,
            places::{Accepts, Need, Occupant, Room},
        },
        facts::Facts,
        terms::{Reason, Subject, Wait},
    },
    platform::{self, Platform},
};

/// Whether something else gives out the addresses, as it had to before quorate could.
pub fn leaves_addresses_to_others(facts: &Facts) -> bool {
    facts.spec().repair.assume_spare_capacity && facts.spec().spare_addresses.is_empty()
}

pub fn room_for<'a>(facts: &Facts<'a>, provider_spec: &Value, accepts: Accepts) -> Result<Room<'a>, Wait> {
    match is_assumed(facts, provider_spec) {
        true => Ok(Room::Found(Vec::new())),
        false => facts.places.room_for(provider_spec, accepts),
    }
}

fn is_assumed(facts: &Facts, provider_spec: &Value) -> bool {
    match Platform::of(provider_spec) {
        Platform::BareMetal => facts.spec().repair.assume_spare_capacity,
        _ => leaves_addresses_to_others(facts),
    }
}

/// It asks for all the new masters at once, so that a growth does not stop at four for want of a place.
pub fn check_has_room_to_grow(facts: &Facts) -> Result<(), Wait> {
    let specs = facts.templates.new_slots.iter().map(|new| &new.template.effective);
    let specs: Vec<_> = specs.filter(|it| !is_assumed(facts, it)).collect();
    let Room::Lacking(need, what) = facts.places.room_for_all(&specs, &is_spare)? else { return Ok(()) };
    let message =
        format!("Five masters take {} more, each of which needs {what}, and there are too few.", specs.len());
    Err(Reason::SpareNeeded
        .about(Subject::control_plane(), message)
        .needs_a_person(format!("{}.", add_one(need))))
}

pub fn is_spare(occupant: &Occupant) -> bool {
    matches!(occupant, Occupant::Nobody | Occupant::Passing(_))
}

pub fn is_spare_or_own(occupant: &Occupant, master: &Master) -> bool {
    is_spare(occupant) || *occupant == Occupant::Master(master.name())
}

/// A live member stays until its successor votes, so its master makes no room. Behind a hung kubelet a member looks
/// dead, and only the etcd operator's leaving it alone shows otherwise.
pub fn leaver<'a>(facts: &'a Facts, occupant: &Occupant) -> Option<&'a Master<'a>> {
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

pub fn add_one(need: Need) -> &'static str {
    match need {
        Need::Host => "Add a BareMetalHost",
        Need::Address => "Add one to spec.spareAddresses",
    }
}

/// Fails unless a master that is down, or else any master, could be repaired: on a spare, or in its own place.
pub fn check_repair_has_room(facts: &Facts) -> Result<(), Wait> {
    let staying = || {
        facts
            .roster
            .masters
            .iter()
            .filter(|it| !it.is_deleting() && it.has_had_a_node() && !facts.roster.is_retiring(it))
    };
    let none_is_down = staying().all(|master| master.down_since().is_none());
    for master in staying().filter(|master| none_is_down || master.down_since().is_some()) {
        let accepts = |it: &Occupant| is_spare_or_own(it, master) || leaver(facts, it).is_some();
        let successor = platform::with_claims(facts.templates.successor_of(master));
        if let Room::Lacking(need, what) = room_for(facts, &successor, &accepts)? {
            let message = format!(
                "A successor of {} needs {what}, and could not have that master's own.",
                master.name()
            );
            let remedy = format!("{}.", add_one(need));
            return Err(Reason::NoSpareCapacity.about(Subject::control_plane(), message).chosen(remedy));
        }
    }
    Ok(())
}
