//! Follows a master that was changed in place, and whose Machine was then edited to match.

use quorate_api::ControlPlaneStatus;
use serde_json::Value;

use crate::{
    plan::evidence::{Master, Roster},
    platform,
};

/// The fields in which the Machine differs from what it was made from, and its instance bears the Machine out.
pub struct Edits<'a> {
    own: &'a Value,
    fields: Vec<String>,
}

impl<'a> Edits<'a> {
    pub fn of(master: &Master<'a>, made_from: &Value, roster: &Roster, stored: &ControlPlaneStatus) -> Self {
        let own = master.machine.provider_spec();
        // In a replacement, it is admission that makes a new Machine differ, and that must fail the attempt.
        let is_settled = master.slot.is_some_and(|slot| roster.in_slot(slot).count() == 1)
            && stored.replacements().all(|record| record.new_machine != master.name());
        if !is_settled || own == made_from {
            return Self { own, fields: Vec::new() };
        }
        let reports = platform::reports(master.machine, master.node).into_iter();
        let confirming =
            reports.filter(|report| report.fits(own) == Some(true) && report.fits(made_from) != Some(true));
        Self { own, fields: confirming.flat_map(|report| report.fields).collect() }
    }

    /// A field of `provider_spec` that someone has changed since the Machine was made stays as it is.
    pub fn carry_into(&self, provider_spec: &mut Value, made_from: &Value) {
        for field in &self.fields {
            if let (Some(target), Some(edited)) = (provider_spec.pointer_mut(field), self.own.pointer(field))
                && Some(&*target) == made_from.pointer(field)
            {
                target.clone_from(edited);
            }
        }
    }
}
