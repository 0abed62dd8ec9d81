//! What each slot's providerSpec should be, and which Machines were made from another.

use std::collections::BTreeMap;

use quorate_api::{Rollback, names};
use serde_json::Value;

use super::{
    ages::Ages,
    boot_image::{Pin, Updates},
    candidates::Candidates,
    in_place::Edits,
    overlay::Overlay,
    size::Size,
    slot_template::SlotTemplate,
};
use crate::{
    json,
    model::{ControlPlane, MachineSet, Snapshot},
    plan::{
        evidence::{Master, Roster},
        ledger::{Ledger, UNREAD_IMAGE},
        terms::{Clock, SpecFault, marks},
    },
    platform::{self, Flaw, same_essence},
};

pub struct Sources<'a> {
    pub snapshot: &'a Snapshot,
    pub control_plane: &'a ControlPlane,
    pub ledger: &'a Ledger<'a>,
    pub roster: &'a Roster<'a>,
    /// Each new slot, with its model.
    pub to_add: &'a [(u8, u8)],
    pub clock: &'a Clock,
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
    /// Why an entry of `repair.fallbackSizes` is passed over.
    pub invalid_fallback: Option<SpecFault>,
    pub candidates: BTreeMap<u8, Candidates>,
    /// The digest of the pin that an earlier release rolled out to no master, and that this one does not either.
    pub exempt_boot_image: String,
    /// Autoscaling has been removed, and a set has yet to take its size for its own.
    pub is_keeping_a_size: bool,
    /// A takeover is asked for, and the spec would outdate a master that it adopted.
    pub outdates_at_takeover: bool,
    /// What each Machine in a slot was made from, by its name.
    made_from: BTreeMap<String, Value>,
    /// What has since been changed in place.
    edits: BTreeMap<String, Edits>,
    /// The failure domain that each Machine is in, by its name.
    domain_of: BTreeMap<String, String>,
    pub ages: Ages,
}

impl Templates {
    pub fn gather(sources: &Sources, chosen_size: Option<&Size>, rollback: Option<&Rollback>) -> Self {
        let Sources { snapshot, control_plane, ledger, roster, .. } = *sources;
        let mut bases: BTreeMap<u8, Value> =
            roster.sets.iter().map(|(slot, set)| (*slot, platform::with_claims(&base_of(set)))).collect();
        let is_keeping_a_size = keep_autoscaled_size(sources, &mut bases);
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
        let mut updates: BTreeMap<_, _> =
            roster.sets.iter().map(|(slot, set)| (*slot, Updates::of(snapshot, set))).collect();
        let overlaid = overlay.apply(&bases).and_then(|overlaid| {
            for ((slot, (desired, _)), (base, updates)) in
                overlaid.slots.iter().zip(bases.values().zip(updates.values()))
            {
                updates.check(desired, base, *slot)?;
            }
            Ok(overlaid)
        });
        let is_opting_out = control_plane.metadata.is_deleting();
        // A takeover deletes the other controller, so the spec is judged before any set exists.
        let is_taking_over = roster.sets.is_empty()
            && control_plane.metadata.annotation(names::TAKE_OVER_ANNOTATION).is_some();
        let at_takeover = if is_taking_over { overlay.outdates_the_unadopted() } else { Ok(false) };
        let invalid = overlaid.as_ref().err().or(at_takeover.as_ref().err()).cloned();
        let mut overlaid = overlaid.ok().filter(|_| control_plane.spec_error.is_none()).unwrap_or_default();
        let mut templates = Self {
            slots: BTreeMap::new(),
            new_slots: Vec::new(),
            invalid,
            invalid_fallback: bases
                .first_key_value()
                .and_then(|(slot, base)| overlay.check_fallback_sizes(base, *slot).err()),
            candidates: BTreeMap::new(),
            exempt_boot_image: ledger.memory.exempt_boot_image.into(),
            is_keeping_a_size,
            outdates_at_takeover: at_takeover.unwrap_or_default(),
            made_from: BTreeMap::new(),
            edits,
            domain_of: if is_opting_out { BTreeMap::new() } else { overlaid.domain_of },
            ages: Ages::of(&spec.rollout, roster, sources.clock),
        };

        let mut pin_digest = None;
        for ((&slot, set), base) in roster.sets.iter().zip(bases.into_values()) {
            let mut it = SlotTemplate {
                updates: updates.remove(&slot).unwrap_or_default(),
                ..SlotTemplate::default()
            };
            let asked_for = overlaid.slots.remove(&slot);
            let wanted = asked_for.as_ref().map(|(desired, _)| desired.clone());
            if let Some((desired, failure_domain)) = asked_for.filter(|_| !is_opting_out) {
                let pin = Pin::of(&base, &spec.template.provider_spec_patch);
                let digest = pin_digest.get_or_insert(pin.digest());
                if ![UNREAD_IMAGE, digest].contains(&ledger.memory.exempt_boot_image) {
                    it.pin = pin;
                }
                (it.desired, it.failure_domain) = (desired, failure_domain);
            } else {
                it.desired = set.provider_spec().clone();
                it.failure_domain = set.metadata.annotation(marks::FAILURE_DOMAIN).map(str::to_owned);
            }
            (it.base, it.effective) = (base, it.desired.clone());

            let proven =
                roster.in_slot(slot).find(|master| master.is_healthy_voter() && !master.is_deleting());
            let working = (proven.and_then(|master| made_from.get(master.name()).cloned()))
                .or_else(|| marks::read_spec(&set.metadata.annotations, marks::LAST_WORKING));
            let in_place = || roster.in_slot(slot).filter_map(|master| templates.edits.get(master.name()));
            it.last_working =
                working.map(|it| in_place().fold(it, |working, edits| edits.carried_into(&working)));
            // The bare base has the size of the install, and none of the patches.
            let as_it_worked = || Some(platform::with_boot_image_of(&it.base, it.last_working.as_ref()?));
            it.wanted = wanted.or_else(as_it_worked).unwrap_or_else(|| it.base.clone());
            it.note_overridden(set, in_place().flat_map(Edits::former_values));
            it.find_fallback(spec, proven.is_some());
            rollback.inspect(|rollback| it.roll_back(rollback, slot, set));

            // Someone may have pasted a master's own providerSpec into its set.
            for template in [&mut it.desired, &mut it.effective] {
                *template = platform::with_claims(template);
            }
            if let Some(live) =
                roster.in_slot(slot).find(|master| master.has_had_a_node() && !master.is_released())
            {
                for template in [&mut it.base, &mut it.desired, &mut it.effective] {
                    platform::copy_balancers(live.machine.provider_spec(), template);
                }
            }
            let candidates = Candidates::of(&it, slot, &overlay, ledger);
            candidates.current().into_iter().for_each(|current| it.effective.clone_from(current));
            templates.candidates.insert(slot, candidates);
            templates.slots.insert(slot, it);
        }
        templates.new_slots = new_slots(&overlay, &templates.slots, sources.to_add);
        templates.made_from = made_from;
        pin_digest.into_iter().for_each(|digest| templates.follow_exemption(digest, roster));
        templates
    }

    /// It lasts until every master has another pinned image, so that a change which is undone outdates nobody.
    fn follow_exemption(&mut self, pinned: String, roster: &Roster) {
        let is_over = || {
            !pinned.is_empty()
                && pinned != self.exempt_boot_image
                && !roster.masters.iter().any(|it| self.is_outdated(it))
        };
        if self.exempt_boot_image == UNREAD_IMAGE {
            self.exempt_boot_image = pinned;
        } else if !self.exempt_boot_image.is_empty() && is_over() {
            self.exempt_boot_image.clear();
        }
    }

    pub fn candidates_of(&self, master: &Master) -> Option<&Candidates> {
        self.candidates.get(&master.slot?)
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
        let has_the_image =
            |form: &Value| self.of(master).is_none_or(|it| it.pin.is_alike_in(form, template));
        forms.into_iter().flatten().any(has_the_image)
            && (forms.into_iter().flatten().any(|form| same_essence(form, template))
                || self.edits.get(master.name()).is_some_and(fits_as_changed))
    }

    /// Whether it differs from what the admin asks for.
    pub fn is_outdated(&self, master: &Master) -> bool {
        self.of(master)
            .is_some_and(|template| self.ages.is_too_old(master) || !self.fits(master, &template.desired))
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
        let SlotTemplate { base, last_working, pin, updates, .. } = slots.get(&model)?;
        bases.insert(slot, base.clone());
        let (desired, failure_domain) = overlay.apply(&bases).ok()?.slots.remove(&slot)?;
        let desired = platform::with_claims(&desired);
        let template = SlotTemplate {
            base: base.clone(),
            effective: desired.clone(),
            wanted: desired.clone(),
            desired,
            last_working: last_working.clone(),
            failure_domain,
            pin: pin.clone(),
            updates: updates.clone(),
            ..SlotTemplate::default()
        };
        Some(NewSlot { slot, model, template })
    };
    to_add.iter().map_while(place).collect()
}

/// Removing `autoscaling` must not bring back the size of the install, so each base takes the size that its set has.
/// Says whether status still has to keep that size's fields.
fn keep_autoscaled_size(sources: &Sources, bases: &mut BTreeMap<u8, Value>) -> bool {
    let control_plane = sources.control_plane;
    let is_removed = control_plane.spec.autoscaling.is_none() && control_plane.spec_error.is_none();
    let Some(status) = sources.ledger.memory.autoscaling.as_ref().filter(|_| is_removed) else {
        return false;
    };
    let mut is_pending = sources.snapshot.machine_sets.is_err();
    for (set, base) in sources.roster.sets.values().zip(bases.values_mut()) {
        let sized = Size::chosen_in(status).copied(set.provider_spec(), base);
        is_pending |= sized != *base;
        *base = sized;
    }
    is_pending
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
        platform::with_boot_image_of(own, current)
    } else {
        stamp
    }
}
