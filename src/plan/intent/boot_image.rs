//! Which boot image the spec pins, and which images the updater will not let a set keep.

use quorate_api::PatchOperation;
use serde_json::{Value, json};

use super::patch::patched;
use crate::{
    json,
    model::{MachineSet, Snapshot},
    plan::{
        evidence::boot_images,
        terms::{SpecFault, marks},
    },
    platform::{self, boot_image},
};

const OVERWRITTEN_KEPT: usize = 4;

/// The parts of the boot image that `spec.template` sets, by JSON pointer. Only these can outdate a master.
#[derive(Clone, Default)]
pub struct Pin(Vec<(String, Value)>);

impl Pin {
    pub fn of(base: &Value, patch: &[PatchOperation]) -> Self {
        if patch.is_empty() {
            return Self::default();
        }
        let mut blank = base.clone();
        image_leaves(base).for_each(|(field, _)| json::put(&mut blank, &field, &json!("")));
        let pinned = patched(&blank, patch, "", 0).unwrap_or_default();
        let is_set = |(field, value): &(String, Value)| blank.pointer(field) != Some(value) && *value != "";
        Self(image_leaves(&pinned).filter(is_set).collect())
    }

    /// Empty if nothing is pinned.
    pub fn digest(&self) -> String {
        let values: Value = self.0.iter().map(|(_, value)| value.clone()).collect();
        if self.0.is_empty() { String::new() } else { json::digest(&values) }
    }

    pub fn is_alike_in(&self, one: &Value, other: &Value) -> bool {
        self.0.iter().all(|(field, _)| one.pointer(field) == other.pointer(field))
    }
}

fn image_leaves(provider_spec: &Value) -> impl Iterator<Item = (String, Value)> {
    platform::boot_image_fields(provider_spec).into_iter().flat_map(|field| {
        let leaves = provider_spec.pointer(&field).map(json::leaves).unwrap_or_default();
        leaves.into_iter().map(move |(rest, leaf)| (format!("{field}{rest}"), leaf.clone()))
    })
}

/// The updater's dealings with one set. The fourth time that it has to overwrite an image, it goes Degraded and blocks
/// upgrades. So quorate never writes an image again that was overwritten once.
#[derive(Clone, Default)]
pub struct Updates {
    pub are_on: bool,
    /// The digests of those images.
    pub overwritten: Vec<String>,
}

impl Updates {
    pub fn of(snapshot: &Snapshot, set: &MachineSet) -> Self {
        let are_on = boot_images::updates(snapshot, &set.metadata.labels);
        if are_on == Some(false) {
            return Self::default();
        }
        let stored =
            set.metadata.annotation(marks::OVERWRITTEN_IMAGES).into_iter().flat_map(|it| it.split(','));
        let mut overwritten: Vec<_> =
            just_overwritten(set).into_iter().chain(stored.map(str::to_owned)).collect();
        overwritten.dedup();
        overwritten.truncate(OVERWRITTEN_KEPT);
        Self { are_on: are_on.is_some(), overwritten }
    }

    pub fn would_undo(&self, provider_spec: &Value, base: &Value) -> bool {
        !self.overwritten.is_empty()
            && boot_image(provider_spec) != boot_image(base)
            && self.overwritten.contains(&json::digest(&boot_image(provider_spec)))
    }

    pub fn check(&self, desired: &Value, base: &Value, slot: u8) -> Result<(), SpecFault> {
        if !self.would_undo(desired, base) {
            return Ok(());
        }
        let problem = format!(
            "A providerSpecPatch sets a boot image that something has overwritten in the MachineSet of slot {slot}, as \
             OpenShift's boot-image updater does."
        );
        let remedy = format!(
            "Take the image out of the patch. Or stop the other writer, and remove the sets' annotation {}.",
            marks::OVERWRITTEN_IMAGES
        );
        Err(SpecFault::new(problem, &remedy))
    }
}

/// An image that quorate wrote in place of the base's, and that the set no longer has.
fn just_overwritten(set: &MachineSet) -> Option<String> {
    let annotations = &set.spec.template.metadata.annotations;
    let base = marks::read_spec(annotations, marks::BASE)?;
    let written = boot_image(&marks::read_spec(annotations, marks::MADE_FROM)?);
    (written != boot_image(&base) && written != boot_image(set.provider_spec()))
        .then(|| json::digest(&written))
}
