//! How a master differs from its successor, where nobody has asked for that.

use serde_json::Value;

use super::template::Templates;
use crate::{
    json,
    plan::evidence::Master,
    platform::{self, Report, boot_image},
};

#[derive(Default)]
pub struct Drift {
    /// What the instance is reported to be, and a successor would not be.
    pub reports: Vec<Report>,
    /// The fields to which the Machine has given another value, and the entries that its lists have gained or lost.
    pub edited: Vec<String>,
    /// The fields that only one of the two has, which admission may have added, and a boot image that was changed.
    pub lesser: Vec<String>,
    /// The fields in which its predecessor was changed in place, and which the spec would put back.
    pub inherited: Vec<String>,
    /// Whether a successor would be smaller, or lack an edit.
    pub is_a_loss: bool,
}

impl Drift {
    pub fn of(templates: &Templates, master: &Master) -> Self {
        let (own, successor) = (master.machine.provider_spec(), templates.successor_of(master));
        let made_from = templates.made_from(master).unwrap_or(own);
        let reports = platform::reports(master.machine, master.node);
        let mut drift =
            if own == made_from { Self::default() } else { Self::of_edits(own, made_from, successor) };

        // The Machine of an instance that was enlarged still has the old size.
        let is_followed = |field: &String| {
            reports
                .iter()
                .any(|it| it.fields.contains(field) && it.exceeds(own) && it.fits(successor) == Some(true))
        };
        drift.edited.retain(|field| !is_followed(field));
        drift.lesser.retain(|field| !is_followed(field));
        let is_followed_once_adopted =
            |it: &Report| master.slot.is_none() && !it.enlargement_of(own).is_empty();
        let differs = |it: &Report| it.fits(successor) == Some(false) && it.fits(made_from) == Some(false);
        if !reports.iter().any(is_followed_once_adopted) {
            drift.reports = reports.into_iter().filter(differs).collect();
        }

        // The successor of a repair was born with the change.
        let overridden = templates.of(master).into_iter().flat_map(|it| &it.overridden);
        let inherited = overridden.filter(|(field, former)| {
            successor.pointer(field) == Some(former) && made_from.pointer(field) != Some(former)
        });
        drift.inherited = inherited.map(|(field, _)| field.clone()).collect();

        let is_unasked =
            |it: &Report| it.fields.iter().all(|field| successor.pointer(field) == made_from.pointer(field));
        drift.is_a_loss = !drift.edited.is_empty()
            || !drift.inherited.is_empty()
            || drift.reports.iter().any(|it| it.exceeds(successor) && is_unasked(it));
        drift
    }

    fn of_edits(own: &Value, made_from: &Value, successor: &Value) -> Self {
        let mut drift = Self::default();
        if ![made_from, successor].map(boot_image).contains(&boot_image(own)) {
            drift.lesser.extend(platform::boot_image_fields(own).into_iter().take(1));
        }
        let [own, made_from, successor] = [own, made_from, successor].map(platform::essence);
        for (one, other) in [(&made_from, &own), (&own, &made_from)] {
            for (leaf, _) in json::leaves(one) {
                let missing = json::first_missing(other, &leaf);
                let field = missing.unwrap_or(&leaf);
                if own.pointer(field) == made_from.pointer(field)
                    || successor.pointer(field) != made_from.pointer(field)
                {
                    continue;
                }
                let is_in_a_list =
                    field.rsplit_once('/').and_then(|(parent, _)| other.pointer(parent)?.as_array());
                let fields = if missing.is_none() || is_in_a_list.is_some() {
                    &mut drift.edited
                } else {
                    &mut drift.lesser
                };
                if !fields.iter().any(|known| known == field) {
                    fields.push(field.into());
                }
            }
        }
        drift
    }
}
