//! The annotations and labels that quorate keeps its state in. Clusters store them, so their names and
//! formats stay as they are.

use quorate_api::Time;
use serde_json::Value;

use crate::model::{Labels, Meta};

/// On a Machine: when it got its slot label. Its set is made a pause later.
pub const LABELLED_AT: &str = "controlplane.machine.openshift.io/labelled-at";
/// On a Machine: when the gate released it. `drainTimeout` counts from then at the earliest.
pub const RELEASED_AT: &str = "controlplane.machine.openshift.io/released-at";
/// On a Machine or a deleting Node: changed to give it a new resourceVersion, so that a claimed write can no longer succeed.
pub const FENCE: &str = "controlplane.machine.openshift.io/fence";
/// On a set's template: its providerSpec as quorate last wrote it. Each Machine inherits it, and so knows
/// what it was made from, whatever admission did to its own providerSpec.
pub const MADE_FROM: &str = "controlplane.machine.openshift.io/made-from";
/// On a set's template: its providerSpec without the overlay, where the two differ. Each Machine
/// inherits it, so that a set that was deleted can be made again.
pub const BASE: &str = "controlplane.machine.openshift.io/base";
/// On a set: the last providerSpec that gave a healthy voter.
pub const LAST_WORKING: &str = "controlplane.machine.openshift.io/last-working";
/// On a set: the failure domain that its slot was given.
pub const FAILURE_DOMAIN: &str = "controlplane.machine.openshift.io/failure-domain";
/// On a set: a rollback has put the last working providerSpec back.
pub const SUSPENDED: &str = "controlplane.machine.openshift.io/overlay-suspended";

/// On a set: repair is replacing the Machine of this name, and so starts with what has worked.
pub const REPAIRING: &str = "controlplane.machine.openshift.io/repairing";
/// On a set: the digests of the boot images that quorate wrote and something else overwrote.
pub const OVERWRITTEN_IMAGES: &str = "controlplane.machine.openshift.io/overwritten-images";
/// On a set: the fields that were changed in place and that the spec overrides, with the spec's values.
pub const OVERRIDDEN_CHANGES: &str = "controlplane.machine.openshift.io/overridden-changes";
/// OpenShift's annotation, which pauses a MachineHealthCheck whatever its value.
pub const PAUSED: &str = "cluster.x-k8s.io/paused";
/// The label that marks the health check, an IPAddress or a remediator's request as quorate's.
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
/// The value of `MANAGED_BY`, and of the pause that releases up to 0.2.0 put on the health check.
pub const US: &str = "quorate";

pub fn is_managed_by_us(meta: &Meta) -> bool {
    meta.label(MANAGED_BY) == Some(US)
}

pub fn read_spec(annotations: &Labels, key: &str) -> Option<Value> {
    serde_json::from_str(annotations.get(key)?).ok().filter(Value::is_object)
}

pub fn write_spec(annotations: &mut Labels, key: &str, provider_spec: Option<&Value>) {
    match provider_spec {
        // Compared as documents, so that key order alone causes no write.
        Some(value) if read_spec(annotations, key).as_ref() == Some(value) => None,
        Some(value) => annotations.insert(key.into(), value.to_string()),
        None => annotations.remove(key),
    };
}

/// None removes it.
pub fn write_text(annotations: &mut Labels, key: &str, text: Option<impl Into<String>>) {
    match text {
        Some(text) => annotations.insert(key.into(), text.into()),
        None => annotations.remove(key),
    };
}

pub fn read_time(annotations: &Labels, key: &str) -> Option<Time> {
    annotations.get(key)?.parse().ok()
}

pub fn write_time(annotations: &mut Labels, key: &str, time: Time) {
    annotations.insert(key.into(), time.to_rfc3339_opts(chrono::SecondsFormat::Millis, true));
}

/// The value of the ControlPlane's reason annotation. It names the template, so that it explains no later one.
pub fn reason_for(template: &quorate_api::Template, reason: &str) -> String {
    format!("{} {reason}", crate::json::digest(&serde_json::json!(template)))
}

pub fn read_reason(control_plane: &crate::model::ControlPlane) -> Option<&str> {
    let stored = control_plane.metadata.annotation(quorate_api::names::REASON_ANNOTATION)?;
    stored.strip_prefix(&reason_for(&control_plane.spec.template, ""))
}
