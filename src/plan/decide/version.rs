//! The form that the cluster's objects are in.

use std::ops::RangeInclusive;

use quorate_api::{Cause, ControlPlaneStatus};

use crate::plan::{
    evidence::FEWEST_SLOTS,
    facts::Facts,
    intent::autoscaling::would_be_misread_by_version_1,
    terms::{Reason, Subject, Wait},
};

/// The newest form that this build knows.
pub const VERSION: i32 = 2;
/// The forms that it can take over. 0 stands for a cluster that has none yet.
const KNOWN: RangeInclusive<i32> = 0..=VERSION;

/// Fails when a newer release has put the cluster's objects in a form that this one does not know.
pub fn check_version(facts: &Facts) -> Result<(), Wait> {
    let stored = facts.stored_status().reconcile_version;
    if KNOWN.contains(&stored) {
        return check_crd_is_new(facts);
    }
    let message = format!(
        "status.reconcileVersion is {stored}, which this build of quorate does not know. It starts nothing, but runs \
         the gate and can opt out."
    );
    Err(Reason::NewerVersion
        .about(Subject::control_plane(), message)
        .needs_a_person("Install the newer quorate again."))
}

/// Version 2 always has its slots. An older CRD drops them, and with them the fields of the spec that hold a rollout
/// or say what size the masters should have.
fn check_crd_is_new(facts: &Facts) -> Result<(), Wait> {
    let stored = facts.stored_status();
    if stored.reconcile_version < 2 || !stored.slots.is_empty() || !facts.roster.adoption_has_begun() {
        return Ok(());
    }
    let message = "status.slots is gone, as it is under an older release's CRD, which drops fields of the spec too. \
                   quorate starts nothing, but runs the gate.";
    Err(Reason::NewerVersion.about(Subject::control_plane(), message).needs_a_person(
        "Pause quorate, install this release's manifests again, and apply your ControlPlane again.",
    ))
}

/// The version to store with this status. It becomes 2 only once a cluster holds what version 1 would misread, so a
/// cluster that uses none of that can still go back to an older release.
pub fn version_for(facts: &Facts, status: &ControlPlaneStatus, is_adopted: bool) -> i32 {
    let stored = facts.stored_status().reconcile_version;
    let slots = status.slots.as_slice();
    let has_other_slots = slots.len() >= FEWEST_SLOTS && !matches!(slots, [0, 1, 2] | [0, 1, 2, 3, 4]);
    let is_scaling = status.replacements().any(|it| matches!(it.cause, Cause::Added | Cause::Retired));
    let has_new_sizing =
        would_be_misread_by_version_1(facts.spec().autoscaling.as_ref(), status.autoscaling.as_ref());
    match () {
        () if check_version(facts).is_err() => stored,
        () if has_other_slots || is_scaling || has_new_sizing || facts.spec().rollout.paused => VERSION,
        () => stored.max(is_adopted.into()),
    }
}
