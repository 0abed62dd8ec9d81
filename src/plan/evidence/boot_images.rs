//! OpenShift's boot-image updater, which writes to quorate's MachineSets as to any other.

use quorate_api::names;
use serde_json::Value;

use super::master::Master;
use crate::{
    model::{CLUSTER_LABEL, Labels, Snapshot},
    platform::{self, ImageObstacle, Platform},
};

/// The updater takes a set without this label for RHEL 9, and leaves a set of another stream alone.
pub const OS_STREAM_LABEL: &str = "machineconfiguration.openshift.io/osstream";
/// A cluster whose boot images count as older than this cannot be upgraded.
const OLDEST_BOOT_IMAGE: (u32, u32) = (4, 13);

/// The labels that a set has when it is made from a Machine, or a template, with these.
pub fn labels_of_set(of_machine: &Labels, slot: u8) -> Labels {
    let copied = [CLUSTER_LABEL, OS_STREAM_LABEL].into_iter().filter_map(|key| of_machine.get_key_value(key));
    let copied = copied.map(|(key, value)| (key.clone(), value.clone()));
    copied.chain([(names::SLOT_LABEL.into(), slot.to_string())]).collect()
}

/// Whether it updates a set with these labels. None where the cluster does not say.
pub fn updates(snapshot: &Snapshot, labels: &Labels) -> Option<bool> {
    let is_too_early = snapshot.cluster_version.iter().flatten().any(|it| it.is_older_than((4, 16)));
    if is_too_early || labels.get(OS_STREAM_LABEL).is_some_and(|stream| stream != "rhel-9") {
        return Some(false);
    }
    Some(snapshot.machine_configuration.as_ref().ok()?.as_ref()?.enrols(labels))
}

pub fn updates_set_of(snapshot: &Snapshot, master: &Master) -> bool {
    let labels = labels_of_set(&master.machine.metadata.labels, master.slot.unwrap_or_default());
    updates(snapshot, &labels) == Some(true)
}

pub fn writes_workers_user_data(snapshot: &Snapshot, master: &Master) -> bool {
    let first = match Platform::of(master.machine.provider_spec()) {
        Platform::Gcp => (4, 16),
        Platform::Aws => (4, 17),
        _ => return false,
    };
    snapshot.cluster_version.iter().flatten().any(|it| it.is_at_least(first) && it.is_older_than((4, 19)))
        && updates_set_of(snapshot, master)
}

/// Set if this providerSpec, in the master's set, would block upgrades, or might. One set that the updater skips puts
/// the cluster's boot images back to the age of its install.
pub fn obstacle_to_upgrades(
    snapshot: &Snapshot,
    master: &Master,
    provider_spec: &Value,
) -> Option<ImageObstacle> {
    snapshot
        .machine_configuration
        .iter()
        .flatten()
        .find(|it| it.judges_skew() && updates_set_of(snapshot, master))?;
    let installed = snapshot.cluster_version.iter().flatten().find_map(|it| it.installed());
    let is_old = installed.is_some_and(|release| release < OLDEST_BOOT_IMAGE);
    platform::image_obstacle(provider_spec).filter(|it| is_old || *it == ImageObstacle::UnknownPublisher)
}
