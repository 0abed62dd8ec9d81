//! A MachineSet for a master, in a sandbox with no quorate.

use quorate_e2e::{Kind, Object, Sandbox};
use serde_json::json;

/// Puts a master into a MachineSet named `<master>-set`, and waits for the adoption.
pub async fn give_a_set(sandbox: &Sandbox, master: &str) {
    let machine =
        sandbox.patch(Kind::MACHINE, master, json!({"metadata": {"labels": {"set": master}}})).await;
    let role = "machine.openshift.io/cluster-api-machine-role";
    // The provider must be done with the Machine, or its write could make the adoption fail.
    sandbox.settle().await;
    sandbox
        .create(&json!({
            "apiVersion": Kind::MACHINE_SET.api_version,
            "kind": Kind::MACHINE_SET.name,
            "metadata": {"name": format!("{master}-set")},
            "spec": {
                "deletePolicy": "Newest",
                "selector": {"matchLabels": {"set": master}},
                "template": {
                    "metadata": {"labels": {"set": master, role: "master"}},
                    "spec": {"providerSpec": {"value": machine.provider_spec()}},
                },
            },
        }))
        .await;
    sandbox.wait_for("the adoption", |cluster| cluster.machine(master).unwrap().controller().is_some()).await;
}
