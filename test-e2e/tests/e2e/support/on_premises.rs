//! Fixed addresses and remediators.

use std::{net::Ipv4Addr, time::Duration};

use quorate_e2e::{Cluster, Object, Remediator, Sandbox};
use serde_json::{Value, json};

use super::rig::*;

pub fn spare(sandbox: &Sandbox) -> Value {
    let spare = sandbox.spare_address(0);
    json!({"address": spare.to_string(), "gateway": spare.gateway})
}

pub fn addresses_by_slot(cluster: &Cluster) -> Vec<Ipv4Addr> {
    let machines = cluster.status()["machines"].items().iter();
    machines.map(|machine| cluster.member_of(machine["name"].text()).unwrap().address).collect()
}

pub fn first_try(remediator: Remediator, timeout: &str) -> Value {
    let template = json!({"kind": remediator.template_kind().name, "name": Remediator::TEMPLATE});
    json!({"unhealthyAfter": "1s", "firstTry": {"remediationTemplate": template, "timeout": timeout}})
}

/// A Node may go only once the etcd operator must know of its master's death, which takes 90 s.
pub async fn backdate_death(rig: &Rig, machine: &str) {
    rig.wait_for("the Node to be missed", |cluster| {
        cluster.node_of(machine).is_some_and(|node| !node.is("Ready"))
    })
    .await;
    rig.wait_for("the guard to be missed", |cluster| {
        cluster.guard_of(machine).is_some_and(|pod| !pod.is("Ready"))
    })
    .await;
    rig.backdate_outage(machine, Duration::from_secs(120)).await;
}
