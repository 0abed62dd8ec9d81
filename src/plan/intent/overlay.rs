//! Lays the spec over each slot's own providerSpec: the template's patch, the size, then the failure
//! domain's patch.

use std::collections::BTreeMap;

use quorate_api::{ControlPlaneSpec, FailureDomain};
use serde_json::Value;

use super::{
    domains::{self, SlotDomains},
    patch::patched,
    size::Size,
};
use crate::{
    plan::{
        evidence::{Master, Roster},
        terms::{SpecFault, marks},
    },
    platform::{self, Flaw, MIN_DISK_GB, same_essence},
};

pub struct Overlay<'a> {
    pub spec: &'a ControlPlaneSpec,
    /// The size that autoscaling has chosen.
    pub chosen_size: Option<&'a Size>,
    pub roster: &'a Roster<'a>,
    /// What each Machine was made from, by its name.
    pub made_from: &'a BTreeMap<String, Value>,
}

#[derive(Default)]
pub struct Overlaid {
    /// Each slot's providerSpec and failure domain.
    pub slots: BTreeMap<u8, (Value, Option<String>)>,
    /// The failure domain that each Machine is in, by its name.
    pub domain_of: BTreeMap<String, String>,
}

impl Overlay<'_> {
    /// All slots take the overlay or none does, so that a control plane is never half changed by mistake.
    pub fn apply(&self, bases: &BTreeMap<u8, Value>) -> Result<Overlaid, SpecFault> {
        // Every domain is tried on every slot, so that a bad patch shows now and not when a zone dies.
        let mut choices: BTreeMap<u8, BTreeMap<Option<&str>, Value>> = BTreeMap::new();
        for (&slot, base) in bases {
            let sized = self.sized(base, slot)?;
            check_boots_a_master(&sized, slot)?;
            self.check_disk(&sized, base, slot)?;
            let slot_choices = choices.entry(slot).or_default();
            for (index, domain) in self.spec.failure_domains.iter().enumerate() {
                let path = format!("spec.failureDomains[{index}].providerSpecPatch");
                slot_choices
                    .insert(Some(&domain.name), patched(&sized, &domain.provider_spec_patch, &path, slot)?);
                self.check_size(&slot_choices[&Some(domain.name.as_str())], slot, &path)?;
            }
            slot_choices.insert(None, sized);
        }
        let domains_of = |master: &Master| -> Vec<&str> {
            let (Some(made_from), Some(choices)) =
                (self.made_from.get(master.name()), master.slot.and_then(|slot| choices.get(&slot)))
            else {
                return Vec::new();
            };
            // The second test is for a patch that cannot be applied twice, such as one that appends.
            let is_in = |domain: &FailureDomain| {
                is_in(domain, made_from) || same_essence(made_from, &choices[&Some(domain.name.as_str())])
            };
            let mut names: Vec<_> = self
                .spec
                .failure_domains
                .iter()
                .filter(|domain| is_in(domain))
                .map(|domain| domain.name.as_str())
                .collect();
            names.sort_unstable();
            names
        };
        let place = |slot: u8| SlotDomains {
            slot,
            is_in: self
                .roster
                .in_slot(slot)
                .filter(|master| !master.is_deleting())
                .flat_map(domains_of)
                .collect(),
            was_given: self
                .roster
                .sets
                .get(&slot)
                .and_then(|set| set.metadata.annotation(marks::FAILURE_DOMAIN)),
            is_healthy: self.roster.in_slot(slot).any(Master::is_healthy_voter),
        };
        let names: Vec<_> = self.spec.failure_domains.iter().map(|domain| domain.name.as_str()).collect();
        let assignment = domains::assign(&names, &bases.keys().copied().map(place).collect::<Vec<_>>());

        let mut overlaid = Overlaid::default();
        for (slot, choices) in &choices {
            let given = assignment.get(slot).copied();
            overlaid
                .slots
                .extend(choices.get(&given).map(|value| (*slot, (value.clone(), given.map(str::to_owned)))));
            for master in self.roster.in_slot(*slot) {
                let domain = domains_of(master).into_iter().min_by_key(|domain| Some(*domain) != given);
                overlaid.domain_of.extend(domain.map(|domain| (master.name().to_owned(), domain.to_owned())));
            }
        }
        Ok(overlaid)
    }

    /// Whether the masters, which have no sets yet, would be outdated once they had.
    pub fn outdates_the_unadopted(&self) -> Result<bool, SpecFault> {
        let own = self.roster.masters.iter().map(|it| platform::with_claims(it.machine.provider_spec()));
        let bases: BTreeMap<u8, Value> = (0..=u8::MAX).zip(own).collect();
        self.apply(&bases)?;
        let listed = &self.spec.failure_domains;
        let mut places = Vec::new();
        for (&slot, base) in &bases {
            if !same_essence(&self.sized(base, slot)?, base) {
                return Ok(true);
            }
            let is_in = listed.iter().filter(|it| is_in(it, base)).map(|it| it.name.as_str()).collect();
            places.push(SlotDomains { slot, is_in, was_given: None, is_healthy: true });
        }
        let given = domains::assign(&Vec::from_iter(listed.iter().map(|it| it.name.as_str())), &places);
        Ok(places.iter().any(|place| given.get(&place.slot).is_some_and(|it| !place.is_in.contains(it))))
    }

    fn sized(&self, base: &Value, slot: u8) -> Result<Value, SpecFault> {
        let template = &self.spec.template;
        let path = "spec.template.providerSpecPatch";
        let patched = patched(base, &template.provider_spec_patch, path, slot)?;
        for (index, tier) in
            self.spec.autoscaling.iter().flat_map(|autoscaling| &autoscaling.sizes).enumerate()
        {
            let path = format!("spec.autoscaling.sizes[{index}]");
            // The API server refuses this, but a file can hold it.
            if tier.instance_type.is_empty() && tier.provider_spec_patch.is_empty() {
                let problem = format!("{path} has neither an instanceType nor a providerSpecPatch.");
                return Err(SpecFault::new(problem, "Apply this release's CRD, and then your ControlPlane."));
            }
            self.with_size(&patched, &tier.into(), slot, &path)?;
        }
        match (&template.instance_type, self.chosen_size) {
            (Some(size), _) => self.with_size(&patched, &Size::of_type(size), slot, "spec.template"),
            (None, Some(size)) => self.with_size(&patched, size, slot, "status.autoscaling"),
            (None, None) => {
                let own = format!("The providerSpec of slot {slot}'s MachineSet");
                self.check_size(&patched, slot, if patched == *base { &own } else { path }).map(|()| patched)
            }
        }
    }

    fn with_size(
        &self,
        provider_spec: &Value,
        size: &Size,
        slot: u8,
        path: &str,
    ) -> Result<Value, SpecFault> {
        let sized = size.laid_over(provider_spec, path, slot)?;
        let field = if size.instance_type.is_empty() { "providerSpecPatch" } else { "instanceType" };
        let path = format!("{path}.{field}");
        if !size.instance_type.is_empty() {
            self.check_name(
                &sized,
                &path,
                "Correct it. For a size that is newer than quorate, use providerSpecPatch.",
            )?;
        }
        self.check_size(&sized, slot, &path).map(|()| sized)
    }

    pub fn with_fallback_size(
        &self,
        provider_spec: &Value,
        index: usize,
        slot: u8,
    ) -> Result<Value, SpecFault> {
        let path = format!("spec.repair.fallbackSizes[{index}]");
        let size = Size::of_type(self.spec.repair.fallback_sizes.get(index).map_or("", String::as_str));
        let sized = size.laid_over(provider_spec, "", slot).map_err(|_| {
            SpecFault::new(format!("{path}: this platform has no names for sizes."), "Remove the list.")
        })?;
        self.check_name(&sized, &path, "Correct or remove it.")?;
        self.check_size(&sized, slot, &path).map(|()| sized)
    }

    pub fn check_fallback_sizes(&self, base: &Value, slot: u8) -> Result<(), SpecFault> {
        (0..self.spec.repair.fallback_sizes.len())
            .try_for_each(|index| self.with_fallback_size(base, index, slot).map(drop))
    }

    fn check_name(&self, provider_spec: &Value, path: &str, remedy: &str) -> Result<(), SpecFault> {
        let name = platform::size(provider_spec);
        if platform::breaks_the_naming_rule(provider_spec)
            && !self.has_worked(|it| platform::size(it) == name)
        {
            let problem =
                format!("{path}: {} is not named as this cloud names its sizes.", name.unwrap_or_default());
            return Err(SpecFault::new(problem, remedy));
        }
        Ok(())
    }

    fn check_disk(&self, provider_spec: &Value, base: &Value, slot: u8) -> Result<(), SpecFault> {
        let is_in = |other: &Value, gib| platform::disk_gib(other) == Some(gib);
        match platform::disk_gib(provider_spec).filter(|gib| *gib < MIN_DISK_GB) {
            Some(gib) if !is_in(base, gib) && !self.has_worked(|it| is_in(it, gib)) => Err(SpecFault::new(
                format!(
                    "A providerSpecPatch gives slot {slot} a disk of {gib} GB, and a master needs {MIN_DISK_GB}."
                ),
                "Choose a larger one. To insist, set it in the MachineSets' own providerSpec.",
            )),
            _ => Ok(()),
        }
    }

    fn has_worked(&self, is_it: impl Fn(&Value) -> bool) -> bool {
        let stored = self
            .roster
            .sets
            .values()
            .filter_map(|it| marks::read_spec(&it.metadata.annotations, marks::LAST_WORKING));
        let running = self
            .roster
            .masters
            .iter()
            .filter(|it| it.has_had_a_node())
            .map(|it| it.machine.provider_spec().clone());
        stored.chain(running).any(|working| is_it(&working))
    }

    fn check_size(&self, provider_spec: &Value, slot: u8, path: &str) -> Result<(), SpecFault> {
        let architecture = self.roster.architecture_of(slot);
        if let Some(Flaw { problem, remedy }) = platform::wrong_architecture(provider_spec, architecture) {
            return Err(SpecFault::new(format!("{path}: a new master in slot {slot} {problem}."), remedy));
        }
        let Some(lack) = platform::too_small(provider_spec) else { return Ok(()) };
        // A size that has worked in this slot may be replaced like for like, however small. A new slot goes by all.
        let sets = &self.roster.sets;
        let own = sets.iter().filter(|(other, _)| **other == slot || !sets.contains_key(&slot));
        let unadopted = self.roster.masters.iter().filter(|_| sets.is_empty());
        let mut working = own
            .filter_map(|(_, set)| marks::read_spec(&set.metadata.annotations, marks::LAST_WORKING))
            .chain(unadopted.map(|it| it.machine.provider_spec().clone()));
        if working.all(|working| platform::too_small(&working).as_ref() != Some(&lack)) {
            let problem = format!("{path}: {lack}.");
            return Err(SpecFault::new(problem, "Choose a larger size."));
        }
        Ok(())
    }
}

fn check_boots_a_master(provider_spec: &Value, slot: u8) -> Result<(), SpecFault> {
    platform::boots_a_worker(provider_spec).map_or(Ok(()), |Flaw { problem, remedy }| {
        Err(SpecFault::new(format!("The providerSpec of slot {slot}'s MachineSet {problem}."), remedy))
    })
}

/// A providerSpec is in a domain when the domain's patch would change nothing.
pub fn is_in(domain: &FailureDomain, provider_spec: &Value) -> bool {
    moved_to(domain, provider_spec).is_some_and(|moved| same_essence(&moved, provider_spec))
}

pub fn moved_to(domain: &FailureDomain, provider_spec: &Value) -> Option<Value> {
    patched(provider_spec, &domain.provider_spec_patch, "", 0).ok()
}
