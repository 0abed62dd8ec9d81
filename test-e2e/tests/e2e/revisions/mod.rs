//! quorate beside OpenShift's revisions, which restart etcd's members without asking anyone.

mod calm;
mod stalled;
mod two_voters;

use quorate_e2e::{Cluster, Config, Kind, Release};
use serde_json::json;

use crate::rig::*;

const LARGE: &str = "m6i.2xlarge";

fn on(release: Release) -> Config {
    Config::light().release(release)
}

async fn ask_to_replace(rig: &Rig, machine: &str) {
    let annotations = json!({format!("{PREFIX}replace"): ""});
    rig.patch(Kind::MACHINE, machine, json!({"metadata": {"annotations": annotations}})).await;
}

fn is_deleted(cluster: &Cluster, machine: &str) -> bool {
    cluster.machine(machine).is_none_or(quorate_e2e::Object::is_deleting)
}
