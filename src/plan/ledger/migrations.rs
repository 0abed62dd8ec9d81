//! Reads what earlier releases stored. Version 1 is release 0.1.0's form, and version 2 is release 0.2.0's.

use std::ops::Range;

use quorate_api::{ControlPlaneSpec, names};
use serde_json::json;

use super::UNREAD_IMAGE;
use super::{Ledger, Request};
use crate::{json, model::ControlPlane, plan::terms::Reason};

impl Ledger<'_> {
    pub(super) fn migrate(&mut self, control_plane: &ControlPlane) {
        let (memory, report) = (&mut self.memory, self.last_report);
        let of_growth = memory.growth.iter_mut().flat_map(|growth| &mut growth.rollback);
        for rollback in memory.rollback.iter_mut().chain(of_growth) {
            keep_one_digest(&mut rollback.request_digest, &mut rollback.change_digest, control_plane);
        }
        if let Some(it) = &mut memory.autoscaling {
            keep_one_digest(&mut it.request_digest, &mut it.change_digest, control_plane);
        }
        // Up to version 2, only a warning and a wait kept these.
        if memory.version < 3 {
            self.seen.is_split |=
                report.warnings.iter().any(|it| it.reason == Reason::MembersDisagree.to_string());
            let hold = report.waits.iter().find(|it| it.reason == Reason::WouldOverload.to_string());
            self.seen.overload_held_since = self.seen.overload_held_since.or(hold.and_then(|it| it.since));
            let last_steps = report.replacements().filter_map(|it| it.timeline.steps.last());
            self.seen.waiting_since = self.seen.waiting_since.or(last_steps.map(|it| it.at).max());
        }
        // Up to version 2, no boot image outdated a master.
        if (1..3).contains(&memory.version) {
            memory.exempt_boot_image = UNREAD_IMAGE;
        }
    }

    /// Version 1 stored no slots. It had 0 to 2, or with any higher one, 0 to 4. `taken` have a set or a Machine.
    pub fn slots_of_version_1(&self, taken: &[u8]) -> Option<Range<u8>> {
        let mut known = self.seen.masters.iter().filter_map(|it| it.slot).chain(taken.iter().copied());
        let has_five = known.any(|slot| slot > 2);
        (self.memory.version == 1 && self.memory.slots.is_empty()).then_some(0..if has_five { 5 } else { 3 })
    }
}

/// Version 1 tied a rollback to a digest of the whole spec. One that cannot be matched now, as while the spec is
/// unreadable, is left for later.
fn keep_one_digest(of_spec: &mut String, of_change: &mut String, control_plane: &ControlPlane) {
    if of_change.is_empty() && !of_spec.is_empty() {
        let mut spec = ControlPlaneSpec { paused: false, ..control_plane.spec.clone() };
        spec.rollout.paused = false;
        let retry = control_plane.metadata.annotation(names::RETRY_ANNOTATION);
        if *of_spec != json::digest(&json!({"spec": spec, "retry": retry})) {
            return;
        }
        *of_change = Request::of(control_plane).digest;
    }
    of_spec.clear();
}
