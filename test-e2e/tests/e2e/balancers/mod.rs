//! Load balancers: one suite for every back end, the clouds' credentials, and each cloud's protocol.

mod aws;
mod azure;
mod credentials;
mod gcp;
mod protocols;
mod runtime_api;
mod session;
mod specs;
mod suite;

use std::collections::BTreeMap;

use serde_json::json;

use crate::support::rig::Rig;

async fn store_secret(rig: &Rig, name: &str, data: BTreeMap<String, String>) {
    rig.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data}))
        .await;
}

/// Every secret in these tests starts with "hush", and every token holds one.
fn assert_no_secret_leaked(rig: &Rig) {
    let cluster = rig.cluster();
    let said = format!("{} {} {}", rig.quorate.log(), cluster.control_plane(), json!(cluster.events()));
    assert!(!said.contains("hush") && !said.contains("PRIVATE KEY"), "{said}");
}
