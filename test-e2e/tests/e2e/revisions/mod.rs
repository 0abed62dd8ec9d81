//! quorate beside OpenShift's revisions, which restart etcd's members without asking anyone.

mod calm;
mod deaths;
mod stalled;
mod two_voters;

use quorate_e2e::{Cluster, Config, Kind, Release};

use crate::support::rig::*;

const LARGE: &str = "m6i.2xlarge";

fn on(release: Release) -> Config {
    Config::light().release(release)
}

fn is_deleted(cluster: &Cluster, machine: &str) -> bool {
    cluster.machine(machine).is_none_or(quorate_e2e::Object::is_deleting)
}
