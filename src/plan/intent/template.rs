//! What each slot's providerSpec should be, and which Machines were made from another.

use std::collections::BTreeMap;

use chrono::SubsecRound;
use quorate_api::{Rollback, Time};
use serde_json::Value;

use super::{
    in_place::Edits,
    overlay::{self, Overlay},
    size::Size,
};
use crate::{
    json,
    model::{ControlPlane, MachineSet},
    plan::{
        evidence::{Master, Roster},
        ledger::Ledger,
        terms::{Clock, SpecFault, marks},
    },
    platform::{self, Flaw, same_essence},
};

pub struct SlotTemplate {
    /// The providerSpec without the overlay, with people's edits to the set.
    pub base: Value,
    /// What the admin asks for: the base under the overlay.
    pub desired: Value,
    /// What the set makes Machines from: `desired`, unless a rollback has suspended that.
    pub effective: Value,
    pub is_suspended: bool,
    pub last_working: Option<Value>,
    /// What a rollback puts back: `last_working`, moved out of a failure domain that is gone if the slot
    /// has no master there any more.
    pub fallback: Option<Value>,
    pub failure_domain: Option<String>,
}

/// A slot that is yet to be added.
pub struct NewSlot {
    pub slot: u8,
    /// The slot whose set it copies.
    pub model: u8,
    pub template: SlotTemplate,
}

pub struct Templates {
    pub slots: BTreeMap<u8, SlotTemplate>,
    /// In the order in which they are added.
    pub new_slots: Vec<NewSlot>,
    /// Why the overlay, or a base, cannot be rolled out.
    pub invalid: Option<SpecFault>,
    /// What each Machine in a slot was made from, by its name.
    made_from: BTreeMap<String, Value>,
    /// What has since been changed in place.
    edits: BTreeMap<String, Edits>,
    /// The failure domain that each Machine is in, by its name.
    domain_of: BTreeMap<String, String>,
    /// `rollout.after`, once that time has come.
    cutoff: Option<Time>,
}

impl Templates {
    /// `to_add` has each new slot with its model.
    pub fn gather(
        control_plane: &ControlPlane,
        ledger: &Ledger,
        roster: &Roster,
        chosen_size: Option<&Size>,
        rollback: Option<&Rollback>,
        to_add: &[(u8, u8)],
        clock: &Clock,
    ) -> Self {
        let mut bases: BTreeMap<u8, Value> =
            roster.sets.iter().map(|(slot, set)| (*slot, platform::with_claims(&base_of(set)))).collect();
        let (mut made_from, mut edits) = (BTreeMap::new(), BTreeMap::new());
        for master in &roster.masters {
            let Some((set, base)) =
                master.slot.and_then(|slot| roster.sets.get(&slot).zip(bases.get_mut(&slot)))
            else {
                continue;
            };
            let origin = origin_of(master, set);
            let own_edits = Edits::of(master, &origin, roster, ledger);
            *base = own_edits.carried_into(base);
            // Until the set has followed, and for good where the spec overrides the edit, it is still as it was made.
            made_from
                .insert(master.name().to_owned(), own_edits.carried_as_far_as(set.provider_spec(), &origin));
            edits.insert(master.name().to_owned(), own_edits);
        }
        let spec = &control_plane.spec;
        let overlay = Overlay { spec, chosen_size, roster, made_from: &made_from };
        let overlaid = overlay.apply(&bases);
        let is_frozen = control_plane.metadata.is_deleting() || control_plane.spec_error.is_some();
        let invalid = overlaid.as_ref().err().cloned();
        let mut overlaid = overlaid.ok().filter(|_| !is_frozen).unwrap_or_default();

        let mut slots = BTreeMap::new();
        for ((&slot, set), mut base) in roster.sets.iter().zip(bases.into_values()) {
            let current = set.provider_spec();
            let as_it_is =
                || (current.clone(), set.metadata.annotation(marks::FAILURE_DOMAIN).map(str::to_owned));
            let (mut desired, failure_domain) = overlaid.slots.remove(&slot).unwrap_or_else(as_it_is);
            let proven =
                roster.in_slot(slot).find(|master| master.is_healthy_voter() && !master.is_deleting());
            let last_working = (proven.and_then(|master| made_from.get(master.name()).cloned()))
                .or_else(|| marks::read_spec(&set.metadata.annotations, marks::LAST_WORKING));

            let new_home =
                spec.failure_domains.iter().find(|domain| Some(&domain.name) == failure_domain.as_ref());
            let fallback = last_working.as_ref().map(|working| {
                let is_homeless = proven.is_none()
                    && !spec.failure_domains.iter().any(|domain| overlay::is_in(domain, working));
                new_home
                    .filter(|_| is_homeless)
                    .and_then(|home| overlay::moved_to(home, working))
                    .unwrap_or_else(|| working.clone())
            });
            let put_back = rollback.and_then(|rollback| match &fallback {
                // Put back once, and then left to people and other controllers, who would otherwise be fought.
                _ if set.metadata.annotation(marks::SUSPENDED).is_some() => Some(current),
                Some(working) if slot == rollback.slot || !same_essence(working, &desired) => Some(working),
                _ => None,
            });
            let (is_suspended, mut effective) = (put_back.is_some(), put_back.unwrap_or(&desired).clone());
            // Someone may have pasted a master's own providerSpec into its set.
            for template in [&mut desired, &mut effective] {
                *template = platform::with_claims(template);
            }
            if let Some(live) =
                roster.in_slot(slot).find(|master| master.has_had_a_node() && !master.is_released())
            {
                for template in [&mut base, &mut desired, &mut effective] {
                    platform::copy_balancers(live.machine.provider_spec(), template);
                }
            }
            slots.insert(
                slot,
                SlotTemplate {
                    base,
                    desired,
                    effective,
                    is_suspended,
                    last_working,
                    fallback,
                    failure_domain,
                },
            );
        }
        // Creation times are whole seconds, so a finer cutoff would outdate a Machine made just after it.
        let cutoff = control_plane.spec.rollout.after.filter(|after| clock.has_reached(*after));
        Self {
            new_slots: new_slots(&overlay, &slots, to_add),
            slots,
            invalid,
            made_from,
            edits,
            domain_of: overlaid.domain_of,
            cutoff: cutoff.map(|after| after.trunc_subsecs(0)),
        }
    }

    pub fn of(&self, master: &Master) -> Option<&SlotTemplate> {
        self.slots.get(&master.slot?)
    }

    pub fn made_from(&self, master: &Master) -> Option<&Value> {
        self.made_from.get(master.name())
    }

    pub fn as_changed(&self, master: &Master) -> Option<Value> {
        Some(self.edits.get(master.name())?.carried_into(self.made_from(master)?))
    }

    /// What its successor would be made from. Before adoption, that is its own providerSpec.
    pub fn successor_of<'a>(&'a self, master: &Master<'a>) -> &'a Value {
        self.of(master).map_or(master.machine.provider_spec(), |template| &template.effective)
    }

    /// The first master whose successor is known to come up broken.
    pub fn first_flaw<'a>(&self, roster: &'a Roster) -> Option<(&'a Master<'a>, Flaw)> {
        let has_a_successor = |master: &&Master| master.slot.is_some() || !roster.adoption_has_begun();
        roster.masters.iter().filter(has_a_successor).find_map(|master| {
            let architecture = master.slot.and_then(|slot| roster.architecture_of(slot));
            Some((
                master,
                platform::flaw(self.successor_of(master), master.machine.provider_spec(), architecture)?,
            ))
        })
    }

    pub fn domain_of(&self, master: &Master) -> Option<&str> {
        self.domain_of.get(master.name()).map(String::as_str)
    }

    /// Whether it is in none of the failure domains that the spec names, and has to move to one.
    pub fn is_displaced(&self, master: &Master) -> bool {
        let has_a_place = self.of(master).is_some_and(|template| template.failure_domain.is_some());
        has_a_place && self.domain_of(master).is_none() && self.is_outdated(master)
    }

    /// A field that was changed in place fits at its old value and at its new one, whatever the others have.
    pub fn fits(&self, master: &Master, template: &Value) -> bool {
        let fits_as_changed = |edits: &Edits| {
            !edits.is_empty()
                && self
                    .as_changed(master)
                    .is_some_and(|own| same_essence(&own, &edits.carried_into(template)))
        };
        let forms = [self.made_from(master), Some(master.machine.provider_spec())];
        forms.into_iter().flatten().any(|form| same_essence(form, template))
            || self.edits.get(master.name()).is_some_and(fits_as_changed)
    }

    pub fn is_too_old(&self, master: &Master) -> bool {
        self.cutoff.is_some_and(|cutoff| master.created_at() < cutoff)
    }

    /// Whether it differs from what the admin asks for.
    pub fn is_outdated(&self, master: &Master) -> bool {
        self.of(master)
            .is_some_and(|template| self.is_too_old(master) || !self.fits(master, &template.desired))
    }

    /// Whether the MachineSet controller would make the slot's next Machine from the right template.
    pub fn is_in_force(&self, roster: &Roster, slot: u8) -> bool {
        roster.sets.get(&slot).zip(self.slots.get(&slot)).is_some_and(|(set, template)| {
            let stamp = marks::read_spec(&set.spec.template.metadata.annotations, marks::MADE_FROM);
            json::merge_patch(set.provider_spec(), &template.effective).is_none()
                && stamp.is_some_and(|stamp| same_essence(&stamp, &template.effective))
                && set.is_observed()
                && set.spec.replicas == Some(1)
                && !set.metadata.is_deleting()
        })
    }
}

/// Each is placed beside the slots that there will be by then, so its set is born in its failure domain.
fn new_slots(overlay: &Overlay, slots: &BTreeMap<u8, SlotTemplate>, to_add: &[(u8, u8)]) -> Vec<NewSlot> {
    if to_add.is_empty() {
        return Vec::new();
    }
    let mut bases: BTreeMap<_, _> = slots.iter().map(|(slot, it)| (*slot, it.base.clone())).collect();
    let place = |&(slot, model): &(u8, u8)| {
        let SlotTemplate { base, last_working, .. } = slots.get(&model)?;
        bases.insert(slot, base.clone());
        let (desired, failure_domain) = overlay.apply(&bases).ok()?.slots.remove(&slot)?;
        let desired = platform::with_claims(&desired);
        let template = SlotTemplate {
            base: base.clone(),
            effective: desired.clone(),
            desired,
            is_suspended: false,
            last_working: last_working.clone(),
            fallback: None,
            failure_domain,
        };
        Some(NewSlot { slot, model, template })
    };
    to_add.iter().map_while(place).collect()
}

fn base_of(set: &MachineSet) -> Value {
    let (annotations, current) = (&set.spec.template.metadata.annotations, set.provider_spec());
    match marks::read_spec(annotations, marks::BASE).zip(marks::read_spec(annotations, marks::MADE_FROM)) {
        Some((base, written)) => json::carry_edits(&base, &written, current),
        None => current.clone(),
    }
}

/// The stamp that a Machine inherits can be wrong in two ways, and both are put right here: the set was
/// edited and made the Machine before quorate stamped it anew, or admission added defaults to a new set.
fn origin_of(master: &Master, set: &MachineSet) -> Value {
    let (own, current) = (master.machine.provider_spec(), set.provider_spec());
    let stamp = marks::read_spec(&master.machine.metadata.annotations, marks::MADE_FROM)
        .unwrap_or_else(|| platform::with_claims(own));
    let was_defaulted = || {
        let written = marks::read_spec(&set.spec.template.metadata.annotations, marks::MADE_FROM);
        set.metadata.generation == 1 && written.is_some_and(|written| same_essence(&written, &stamp))
    };
    if !same_essence(&stamp, current) && (same_essence(own, current) || was_defaulted()) {
        current.clone()
    } else {
        stamp
    }
}
