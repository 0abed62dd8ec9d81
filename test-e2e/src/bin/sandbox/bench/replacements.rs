//! The waiting that quorate adds to a replacement: the time for which the next move is its own.

use std::time::{Duration, Instant};

use anyhow::Result;
use quorate_e2e::{Cluster, ETCD_NAMESPACE, Kind, Object, Operand, Sandbox};
use serde_json::{Value, json};

pub const REPLACE: &str = "controlplane.machine.openshift.io/replace";

/// Has the masters replaced in turn, each on request, so that the successor is made first.
pub async fn added_waits(sandbox: &Sandbox, replacements: usize) -> Result<Vec<Duration>> {
    let mut waits = Vec::new();
    for turn in 0..replacements {
        let old = sandbox.cluster().control_plane()["status"]["machines"][turn % 3]["name"].text().to_owned();
        let (mut waited, mut waiting_since) = (Duration::ZERO, Some(Instant::now()));
        sandbox.patch(Kind::MACHINE, &old, json!({"metadata": {"annotations": {REPLACE: ""}}})).await;
        let follow = |cluster: &Cluster| {
            let now = Instant::now();
            waited += waiting_since.map_or(Duration::ZERO, |since| now - since);
            let is_its_move = cluster.machine(&old).is_some_and(|old| is_quorates_move(cluster, old));
            let is_unbound = |claim: &Value| claim["status"]["addressRef"].is_null();
            waiting_since =
                (is_its_move || cluster.all(Kind::ADDRESS_CLAIM).into_iter().any(is_unbound)).then_some(now);
            let control_plane = cluster.control_plane();
            cluster.machine(&old).is_none()
                && cluster.is_steady(3)
                && control_plane["status"]["replacement"].is_null()
                && control_plane.is("RepairAllowed")
        };
        sandbox.try_wait_for(&format!("{old} to be replaced"), follow).await?;
        waits.push(waited);
    }
    sandbox.observations().assert_safe();
    Ok(waits)
}

/// Goes by what the API shows, since quorate can know no more.
fn is_quorates_move(cluster: &Cluster, old: &Value) -> bool {
    let voter_list =
        cluster.find(Kind::CONFIG_MAP.within(ETCD_NAMESPACE), "etcd-endpoints").unwrap_or(&Value::Null);
    let is_listed = |name: &str| {
        let address = cluster.instance(name).map(|instance| instance.address.to_string());
        voter_list["data"]
            .as_object()
            .into_iter()
            .flatten()
            .any(|(_, listed)| listed.as_str() == address.as_deref())
    };
    let has_ready_guard = |name: &str| cluster.guard_of(name).is_some_and(|guard| guard.is("Ready"));
    let healthy_voters =
        cluster.master_names().iter().filter(|name| is_listed(name) && has_ready_guard(name)).count();
    if !old.is_deleting() {
        // To detach it, and to delete it once OpenShift's revisions are through.
        let is_rolling = Operand::ALL.into_iter().any(|operand| cluster.is_behind(operand));
        old.controller().is_some() || healthy_voters > 3 && !is_rolling
    } else if old.hooks("preDrain").contains(&"ControlPlaneQuorum") {
        !is_listed(old.name()) && !has_ready_guard(old.name())
    } else {
        old.hooks("preTerminate").contains(&"ControlPlaneDeparture")
    }
}
