//! Which objects are quorate's, and which are someone else's.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use quorate_api::names;
use serde_json::{Value, json};

use super::master::Master;
use crate::{
    model::{HealthCheck, Resource, Snapshot},
    plan::terms::marks,
};

/// Whether the reference names a set of ours, which may since have been deleted.
pub fn is_our_set(owner: &OwnerReference, snapshot: &Snapshot) -> bool {
    let is_foreign = snapshot
        .machine_sets
        .iter()
        .flatten()
        .any(|set| set.metadata.uid == owner.uid && set.slot().is_none());
    owner.kind == "MachineSet" && names::slot_of_machine_set(&owner.name).is_some() && !is_foreign
}

pub fn is_our_health_check(check: &HealthCheck) -> bool {
    let meta = &check.metadata;
    let is_marked =
        marks::is_managed_by_us(meta) || meta.controller().is_some_and(|owner| owner.kind == "ControlPlane");
    meta.name == names::HEALTH_CHECK && is_marked
}

pub fn our_health_check(snapshot: &Snapshot) -> Option<&HealthCheck> {
    snapshot.health_checks.iter().flatten().find(|check| is_our_health_check(check))
}

/// Whether a set of ours made the Machine, as against adopting it.
pub fn was_made_by_set(snapshot: &Snapshot, master: &Master) -> bool {
    let owner = master.machine.metadata.controller().filter(|owner| is_our_set(owner, snapshot));
    owner.is_some_and(|owner| master.name().starts_with(&owner.name))
}

/// What the check's `remediationTemplate` must be, for it to ask quorate and delete nothing.
pub fn repair_template_reference() -> Value {
    let kind = Resource::REPAIR_TEMPLATES;
    json!({"apiVersion": kind.api_version(), "kind": kind.kind, "name": names::HEALTH_CHECK})
}

pub fn asks_quorate(check: &HealthCheck) -> bool {
    let wanted = repair_template_reference();
    ["apiVersion", "kind", "name"].iter().all(|it| check.spec["remediationTemplate"][it] == wanted[it])
}
