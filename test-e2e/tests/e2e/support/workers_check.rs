//! The workers' NodeHealthCheck, beside which quorate keeps no health check of its own.

use quorate_e2e::Kind;
use serde_json::json;

use super::rig::*;

pub async fn add_workers_check(rig: &Rig) {
    let kind = Kind::NODE_HEALTH_CHECK;
    rig.install_openshift_crd(kind).await;
    let selector =
        json!({"matchExpressions": [{"key": "node-role.kubernetes.io/worker", "operator": "Exists"}]});
    let spec = json!({"selector": selector, "minHealthy": "51%"});
    rig.create(&json!({"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": "workers"}, "spec": spec})).await;
    rig.wait_for("the health check to go", |cluster| cluster.health_check().is_null()).await;
}
