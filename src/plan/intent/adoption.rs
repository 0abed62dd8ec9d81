//! Whether the masters can be adopted, and which slot each one gets.

use std::collections::BTreeMap;

use quorate_api::names;

use super::scaling::Scaling;
use crate::{
    model::{CLUSTER_LABEL, Snapshot},
    plan::evidence::{
        MAX_SLOTS, Master, Refusal, Roster,
        obstacles::{check_machine_api, refusals, rivals, why_not_cloneable},
    },
};

pub struct Adoption<'a> {
    /// Why adoption does not begin. Empty once it has.
    pub refusals: Vec<Refusal<'a>>,
    /// What would have refused it, and came later.
    pub rivals: Vec<Refusal<'a>>,
    /// The slots for masters that have none yet, by Machine name.
    pub new_slots: BTreeMap<String, u8>,
    pub cluster_id: Option<String>,
}

impl<'a> Adoption<'a> {
    pub fn assess(snapshot: &'a Snapshot, roster: &Roster<'a>, scaling: &Scaling) -> Self {
        let from_label =
            roster.masters.iter().find_map(|master| master.machine.metadata.label(CLUSTER_LABEL));
        let from_infrastructure =
            snapshot.infrastructure.iter().flatten().map(|it| it.status.infrastructure_name.as_str());
        let cluster_id =
            from_label.into_iter().chain(from_infrastructure).find(|id| !id.is_empty()).map(str::to_owned);
        let rivals = rivals(snapshot, roster, cluster_id.as_deref());
        let has_begun = roster.adoption_has_begun();

        let (refusals, rivals) = match check_machine_api(snapshot) {
            Err(refusal) => (vec![refusal], Vec::new()),
            Ok(()) if has_begun => (Vec::new(), rivals),
            Ok(()) => ([rivals, refusals(snapshot, roster, cluster_id.is_some())].concat(), Vec::new()),
        };
        let new_slots = if refusals.is_empty() { new_slots(roster, scaling) } else { BTreeMap::new() };
        Self { refusals, rivals, new_slots, cluster_id }
    }
}

/// The slot in a name is only a preference, since names repeat in real clusters.
pub fn new_slots(roster: &Roster, scaling: &Scaling) -> BTreeMap<String, u8> {
    let mut waiting: Vec<_> = (roster.masters.iter())
        .filter(|master| {
            master.slot.is_none()
                && master.machine.metadata.controller().is_none()
                && why_not_cloneable(master).is_none()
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
