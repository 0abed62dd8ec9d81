//! The sizes that the spec lists, and where any other size stands among them.

use std::cmp::Ordering;

use quorate_api::{Autoscaling, AutoscalingStatus, PatchOperation, PatchVerb};
use serde_json::Value;

use super::situation::Situation;
use crate::{
    plan::{
        evidence::{Dimension, Roster},
        intent::{patch::patched, size::Size},
    },
    platform,
};

pub struct Table<'a> {
    pub spec: &'a Autoscaling,
    /// Smallest first.
    pub sizes: Vec<Size>,
    /// A slot's providerSpec before any size is laid over it.
    unsized_spec: Value,
}

impl<'a> Table<'a> {
    pub fn new(spec: &'a Autoscaling, situation: &Situation) -> Self {
        let base = (situation.templates.slots.values().next().map(|template| &template.base))
            .or(situation.roster.masters.first().map(|master| master.machine.provider_spec()))
            .unwrap_or(&Value::Null);
        let patch = &situation.control_plane.spec.template.provider_spec_patch;
        let unsized_spec = patched(base, patch, "", 0).unwrap_or_else(|_| base.clone());
        Self { spec, sizes: spec.sizes.iter().map(Size::from).collect(), unsized_spec }
    }

    pub fn for_workers(&self, workers: usize) -> Option<&Size> {
        let fits = |max: i32| usize::try_from(max).is_ok_and(|max| workers <= max);
        let tier = self.spec.sizes.iter().position(|tier| tier.max_workers.is_none_or(fits));
        tier.map_or(self.sizes.last(), |tier| self.sizes.get(tier))
    }

    /// It passes over a size that is known to have less of anything, as the next tier may beside an unlisted size.
    pub fn one_above(&self, size: &Size) -> Option<&Size> {
        let has_less = |listed: &Size, dimension| {
            self.amount(listed, dimension)
                .zip(self.amount(size, dimension))
                .is_some_and(|(new, now)| new < now)
        };
        let is_above = |listed: &&Size| {
            self.compare(listed, size).is_gt() && !Dimension::BOTH.into_iter().any(|it| has_less(listed, it))
        };
        self.sizes.iter().find(is_above)
    }

    /// The size as the spec has it now: that of its name, after an edit, or the same under a new name.
    pub fn as_listed(&self, size: Size) -> Size {
        let is_the_same = |it: &&Size| (&it.instance_type, &it.patch) == (&size.instance_type, &size.patch);
        let by_name = self.sizes.iter().find(|it| !size.name.is_empty() && it.name == size.name);
        let unchanged = self.sizes.iter().find(|it| **it == size);
        by_name.or(unchanged).or(self.sizes.iter().find(is_the_same)).cloned().unwrap_or(size)
    }

    /// The size that the workers' clock runs for.
    pub fn next_in(&self, status: &AutoscalingStatus) -> Option<Size> {
        let next = Size { name: status.next_name.clone(), ..Size::of_type(&status.next_instance_type) };
        (!next.is_empty()).then(|| self.as_listed(next))
    }

    /// Switching autoscaling on resizes nothing by itself, so the first choice is what the masters have. Where they
    /// differ, as when status is lost in a rollout, it is the largest.
    pub fn size_in_use(&self, roster: &Roster) -> Option<Size> {
        let voters = roster.masters.iter().filter(|master| master.is_voter());
        voters
            .filter_map(|master| self.size_of(master.machine.provider_spec()))
            .max_by(|a, b| self.compare(a, b))
    }

    fn size_of(&self, provider_spec: &Value) -> Option<Size> {
        let mut patching = self.sizes.iter().filter(|size| !size.patch.is_empty());
        let has_patches = patching.clone().next().is_some();
        let listed = patching.rfind(|size| size.is_that_of(provider_spec));
        let by_type = || Some(self.as_listed(Size::of_type(platform::size(provider_spec)?)));
        // The edit that switches autoscaling on may also take these numbers out of spec.template.
        let keep = |field: &&str| {
            let (path, value) = (format!("/{field}"), Some(provider_spec.get(field)?.clone()));
            Some(PatchOperation { op: PatchVerb::Add, path, from: None, value })
        };
        let by_numbers = || Size {
            patch: platform::size_numbers(provider_spec).iter().filter_map(keep).collect(),
            ..Size::default()
        };
        listed.cloned().or_else(by_type).or_else(|| has_patches.then(by_numbers))
    }

    /// What a master of this size has, if that is known.
    pub fn amount(&self, size: &Size, dimension: Dimension) -> Option<f64> {
        dimension.of_size(&size.laid_over(&self.unsized_spec, "", 0).ok()?)
    }

    /// By the order of the tiers, or else by what is known of the sizes. A size that nothing is known of counts
    /// as smaller than those listed, since masters that are too small are the greater risk.
    pub fn compare(&self, one: &Size, other: &Size) -> Ordering {
        let tier = |size| self.sizes.iter().position(|listed| listed == size);
        let by = |dimension| {
            let amounts = self.amount(one, dimension).zip(self.amount(other, dimension));
            amounts.map_or(Ordering::Equal, |(one, other)| one.total_cmp(&other))
        };
        // Patches often change the memory alone. Instance types with as many vCPUs are two families of one size.
        let has_a_patch = !(one.patch.is_empty() && other.patch.is_empty());
        let by_memory = || if has_a_patch { by(Dimension::Memory) } else { Ordering::Equal };
        match (tier(one), tier(other)) {
            (Some(one), Some(other)) => one.cmp(&other),
            (one, other) => by(Dimension::Cpu).then_with(by_memory).then(one.cmp(&other)),
        }
    }
}
