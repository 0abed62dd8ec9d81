//! The form that the cluster's objects are in.

use std::ops::RangeInclusive;

use crate::plan::{
    facts::Facts,
    terms::{Reason, Subject, Wait},
};

/// The form that this build puts them in.
pub const VERSION: i32 = 1;
/// The forms that it can take over. 0 stands for a cluster that has none yet.
const KNOWN: RangeInclusive<i32> = 0..=VERSION;

/// Fails when a newer release has put the cluster's objects in a form that this one does not know.
pub fn check_version(facts: &Facts) -> Result<(), Wait> {
    let stored = facts.stored_status().reconcile_version;
    if KNOWN.contains(&stored) {
        return Ok(());
    }
    let message = format!(
        "status.reconcileVersion is {stored}, which this build of quorate does not know. It starts nothing, but runs \
         the gate and can opt out."
    );
    Err(Reason::NewerVersion
        .about(Subject::control_plane(), message)
        .needs_a_person("Install the newer quorate again."))
}
