//! Whether the masters can be adopted, and which slot each one gets.

use std::collections::BTreeMap;

use quorate_api::{Party, names};

use super::scaling::Scaling;
use crate::{
    model::{CLUSTER_LABEL, ControlPlane, Snapshot},
    plan::{
        evidence::{
            MAX_SLOTS, Master, Roster,
            obstacles::{check_cloneable, check_machine_api, refusals, rivals},
        },
        terms::{Reason, Subject, Wait, list},
    },
};

pub struct Adoption {
    /// Why adoption does not begin. Empty once it has.
    pub refusals: Vec<Wait>,
    /// What would have refused it, and came later.
    pub rivals: Vec<Wait>,
    /// The slots for masters that have none yet, by Machine name.
    pub new_slots: BTreeMap<String, u8>,
    pub cluster_id: Option<String>,
}

impl Adoption {
    pub fn assess(
        snapshot: &Snapshot,
        control_plane: &ControlPlane,
        roster: &Roster,
        scaling: &Scaling,
    ) -> Self {
        let from_label =
            roster.masters.iter().find_map(|master| master.machine.metadata.label(CLUSTER_LABEL));
        let from_infrastructure =
            snapshot.infrastructure.iter().flatten().map(|it| it.status.infrastructure_name.as_str());
        let cluster_id =
            from_label.into_iter().chain(from_infrastructure).find(|id| !id.is_empty()).map(str::to_owned);
        let rivals =
            rivals(snapshot, roster, cluster_id.as_deref(), control_plane.metadata.creation_timestamp);
        let has_begun = roster.adoption_has_begun();

        let (refusals, rivals) = match check_machine_api(snapshot) {
            Err(wait) => (vec![wait], Vec::new()),
            Ok(()) if has_begun => (Vec::new(), rivals),
            Ok(()) => ([rivals, refusals(snapshot, roster, cluster_id.is_some())].concat(), Vec::new()),
        };
        let new_slots = if refusals.is_empty() { new_slots(roster, scaling) } else { BTreeMap::new() };
        Self { refusals, rivals, new_slots, cluster_id }
    }
}

/// Fails unless the master is its set's, with its label and both hooks.
pub fn check_adopted(roster: &Roster, master: &Master, slot: u8) -> Result<(), Wait> {
    let (meta, hooks) = (&master.machine.metadata, &master.machine.spec.lifecycle_hooks);
    let set = roster.sets.get(&slot).filter(|set| !set.metadata.is_deleting());
    let is_owned = set.zip(meta.controller()).is_some_and(|(set, owner)| set.metadata.uid == owner.uid);
    let is_labelled = meta.label(names::SLOT_LABEL) == Some(&slot.to_string());
    if !(is_owned && is_labelled && hooks.has_quorum_hook() && hooks.has_departure_hook()) {
        let message = format!("The MachineSet of slot {slot} has not adopted Machine {} yet.", master.name());
        return Err(adopting(roster.subject_of_slot(slot), message));
    }
    Ok(())
}

pub fn adopting(subject: Subject, message: String) -> Wait {
    let remedy =
        "Check that the pod machine-api-controllers runs, and read the log of its machineset-controller.";
    Reason::Adopting.about(subject, message).waits_its_turn(Party::MachineAPI, remedy)
}

pub fn slot_has_no_set(slot: u8) -> Wait {
    adopting(Subject::control_plane(), format!("Slot {slot} has no MachineSet yet."))
}

pub fn slot_is_empty(slot: u8) -> Wait {
    Reason::SlotEmpty
        .about(Subject::control_plane(), format!("Slot {slot} has neither a Machine nor a MachineSet."))
        .needs_a_person("Create a master Machine to take its place.")
}

/// Fails unless every slot has its set, and every set its Machines.
pub fn check_all_adopted(adoption: &Adoption, roster: &Roster) -> Result<(), Wait> {
    if let Some(refusal) = adoption.refusals.first() {
        return Err(refusal.clone());
    }
    if !adoption.new_slots.is_empty() {
        let message = format!("Slots are being given to {}.", list(adoption.new_slots.keys()));
        return Err(adopting(Subject::control_plane(), message));
    }
    if let Some(slot) = roster.slots().find(|slot| !roster.slot_is_taken(*slot)) {
        return Err(slot_is_empty(slot));
    }
    for slot in roster.slots() {
        if !roster.sets.contains_key(&slot) {
            return Err(slot_has_no_set(slot));
        }
        roster
            .in_slot(slot)
            .filter(|master| master.is_attached())
            .try_for_each(|master| check_adopted(roster, master, slot))?;
    }
    Ok(())
}

/// The slot in a name is only a preference, since names repeat in real clusters.
pub fn new_slots(roster: &Roster, scaling: &Scaling) -> BTreeMap<String, u8> {
    let mut waiting: Vec<_> = (roster.masters.iter())
        .filter(|master| {
            master.slot.is_none()
                && master.machine.metadata.controller().is_none()
                && check_cloneable(master).is_ok()
        })
        .collect();
    waiting.sort_by_key(|master| (master.is_deleting(), master.created_at()));
    let mut free: Vec<u8> = roster.slots().filter(|slot| !roster.slot_is_taken(*slot)).collect();
    // Once there are sets, only a voter adds a slot. Otherwise two Machines that never joined would be repaired for ever.
    let counts = |master: &&Master| !master.is_deleting() && (master.is_voter() || roster.sets.is_empty());
    let beyond = waiting.iter().copied().filter(counts).count().saturating_sub(free.len());
    let gained = slots_gained(roster, beyond, scaling);
    if gained > 0 {
        waiting.retain(counts);
    }
    free.extend(roster.slots.unused().take(gained));
    waiting.truncate(free.len());

    let mut given = BTreeMap::new();
    waiting.retain(|master| {
        let Some(index) = free.iter().position(|slot| Some(*slot) == slot_in_name(master.name())) else {
            return true;
        };
        given.insert(master.name().to_owned(), free.remove(index));
        false
    });
    given.extend(waiting.iter().map(|master| master.name().to_owned()).zip(free));
    given
}

/// How many slots are added for this many masters that were made by hand, or that a backup did not know of. With
/// `replicas: 3` they get none, since the shrink that followed would delete masters that nobody has offered up.
fn slots_gained(roster: &Roster, masters: usize, scaling: &Scaling) -> usize {
    let (held, most) = (roster.slots().len(), usize::from(MAX_SLOTS));
    match scaling.replicas {
        // A growth that failed retires whatever is in the slots that it added.
        _ if roster.slots.are_changing() || scaling.rollback().is_some() => 0,
        _ if !roster.adoption_has_begun() => masters.min(most - held),
        Some(count) => masters.min(count.saturating_sub(held)),
        None if held + masters == most => masters,
        None => 0,
    }
}

/// A set's Machine has the set's name and a random ending. An installer's ends in its number.
fn slot_in_name(name: &str) -> Option<u8> {
    let (start, ending) = name.rsplit_once('-')?;
    names::slot_of_machine_set(start).or_else(|| ending.parse().ok())
}
