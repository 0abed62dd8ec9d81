//! Whether the masters are quorate's, and nobody else's.

use quorate_api::names;

use super::blocker::{Blocker, Check, Who, forbid, require};
use crate::plan::{
    evidence::{obstacles, ownership::our_health_check},
    facts::Facts,
};

/// Fails unless every slot has its set, and every set its Machines.
pub fn check_all<'a>(facts: &'a Facts) -> Check<'a> {
    let (adoption, roster) = (&facts.adoption, &facts.roster);
    forbid(adoption.refusals.first().cloned().map(Blocker::Refused))?;
    require(adoption.new_slots.is_empty(), Blocker::SlotsBeingGiven)?;
    forbid(roster.slots().find(|slot| !roster.slot_is_taken(*slot)).map(Blocker::SlotEmpty))?;
    for slot in roster.slots() {
        require(roster.sets.contains_key(&slot), Blocker::SlotHasNoSet(slot))?;
        for master in roster.in_slot(slot).filter(|master| master.is_attached()) {
            check_one(facts, master, slot)?;
        }
    }
    Ok(())
}

/// Fails unless the master is its set's, with its label and both hooks.
pub fn check_one<'a>(facts: &Facts, master: Who<'a>, slot: u8) -> Check<'a> {
    let (meta, hooks) = (&master.machine.metadata, &master.machine.spec.lifecycle_hooks);
    let set = facts.roster.sets.get(&slot).filter(|set| !set.metadata.is_deleting());
    let is_owned = set.zip(meta.controller()).is_some_and(|(set, owner)| set.metadata.uid == owner.uid);
    let is_labelled = meta.label(names::SLOT_LABEL) == Some(&slot.to_string());
    require(
        is_owned && is_labelled && hooks.has_quorum_hook() && hooks.has_departure_hook(),
        Blocker::NotAdopted(master, slot),
    )
}

pub fn check_has_its_set<'a>(facts: &Facts, master: Who<'a>) -> Check<'a> {
    forbid(master.slot.filter(|slot| !facts.roster.sets.contains_key(slot)).map(Blocker::SlotHasNoSet))
}

pub fn check_no_rival<'a>(facts: &'a Facts) -> Check<'a> {
    forbid(facts.adoption.rivals.first().cloned().map(Blocker::Refused))
}

pub fn check_rivals_can_be_read<'a>(facts: &'a Facts) -> Check<'a> {
    facts.snapshot.health_checks.as_ref()?;
    facts.snapshot.node_health_checks.as_ref()?;
    facts.snapshot.control_plane_machine_set.as_ref()?;
    Ok(())
}

/// A NodeHealthCheck that selects a master repairs it too, unless quorate's own check keeps it switched off.
pub fn check_no_node_check_acts<'a>(facts: &'a Facts) -> Check<'a> {
    facts.snapshot.node_health_checks.as_ref()?;
    let rival = obstacles::rival_node_check(facts.snapshot);
    forbid(rival.filter(|_| our_health_check(facts.snapshot).is_none()).map(Blocker::Refused))
}
