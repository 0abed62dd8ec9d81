//! The providerSpecs of one slot.

use quorate_api::{ControlPlaneSpec, Rollback};
use serde_json::{Map, Value};

use super::{
    boot_image::{Pin, Updates},
    overlay,
};
use crate::{
    json,
    model::MachineSet,
    plan::terms::marks,
    platform::{self, boot_image, same_essence},
};

#[derive(Default)]
pub struct SlotTemplate {
    /// The providerSpec without the overlay, with people's edits to the set.
    pub base: Value,
    /// What the admin asks for: the base under the overlay. While that cannot be applied, and in an opt-out, it is
    /// what the set has.
    pub desired: Value,
    /// The base under the overlay, or else what has worked. Unlike `desired`, it stays put while candidates take turns.
    pub wanted: Value,
    /// What the set makes Machines from: `desired`, unless a rollback has suspended that or another candidate has its
    /// turn.
    pub effective: Value,
    /// Whether a rollback stands, in this slot or another.
    pub is_rolled_back: bool,
    pub is_suspended: bool,
    pub last_working: Option<Value>,
    /// What a rollback puts back: `last_working`, with the image that the updater has given the set, and moved out of
    /// a failure domain that is gone if the slot has no master there any more.
    pub fallback: Option<Value>,
    pub failure_domain: Option<String>,
    pub pin: Pin,
    pub updates: Updates,
    /// The fields that were changed in place, and to which the spec still gives their former values, with those values.
    pub overridden: Map<String, Value>,
}

impl SlotTemplate {
    /// What attempts are counted for. Another digest starts the count again, and so does the end of a rollback.
    pub fn digest(&self) -> String {
        if self.is_rolled_back {
            return json::digest(&Value::Null);
        }
        json::digest(&platform::essence(&self.wanted)) + &self.pin.digest()
    }

    /// Whether neither would outdate a master that was made from the other.
    pub fn are_alike(&self, one: &Value, other: &Value) -> bool {
        same_essence(one, other) && self.pin.is_alike_in(one, other)
    }

    /// It is stored because a repair makes the changed size an ordinary Machine's, which a rollout would then undo.
    pub(super) fn note_overridden(
        &mut self,
        set: &MachineSet,
        changed: impl Iterator<Item = (String, Value)>,
    ) {
        let stored = marks::read_spec(&set.metadata.annotations, marks::OVERRIDDEN_CHANGES);
        self.overridden = stored.and_then(|it| it.as_object().cloned()).unwrap_or_default();
        self.overridden.extend(changed);
        self.overridden.retain(|field, former| self.wanted.pointer(field) == Some(former));
    }

    pub(super) fn find_fallback(&mut self, spec: &ControlPlaneSpec, has_a_master: bool) {
        let Some(mut working) = self.last_working.clone() else { return };
        let is_updated = self.updates.are_on && boot_image(&self.wanted) == boot_image(&self.base);
        if is_updated || self.updates.would_undo(&working, &self.base) {
            working = platform::with_boot_image_of(&self.base, &working);
        }
        let domains = || spec.failure_domains.iter();
        let is_homeless = !has_a_master && !domains().any(|domain| overlay::is_in(domain, &working));
        let new_home =
            domains().find(|domain| is_homeless && Some(&domain.name) == self.failure_domain.as_ref());
        self.fallback = new_home.and_then(|home| overlay::moved_to(home, &working)).or(Some(working));
    }

    pub(super) fn roll_back(&mut self, rollback: &Rollback, slot: u8, set: &MachineSet) {
        let put_back = match &self.fallback {
            // Put back once, and then left to people and other controllers, who would otherwise be fought.
            _ if set.metadata.annotation(marks::SUSPENDED).is_some() => Some(set.provider_spec()),
            Some(working) if slot == rollback.slot || !self.are_alike(working, &self.desired) => {
                Some(working)
            }
            _ => None,
        };
        (self.is_rolled_back, self.is_suspended) = (true, put_back.is_some());
        self.effective = put_back.unwrap_or(&self.desired).clone();
    }
}
