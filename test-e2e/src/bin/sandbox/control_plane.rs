//! The ControlPlane of the demo and of the practice cluster.

use quorate_e2e::{Kind, NAMESPACE, Sandbox};
use serde_json::{Value, json};

/// A ControlPlane that manages the sandbox's HAProxy and waits seconds where the defaults are minutes.
pub fn with_short_waits(sandbox: &Sandbox) -> Value {
    json!({
        "apiVersion": Kind::CONTROL_PLANE.api_version,
        "kind": Kind::CONTROL_PLANE.name,
        "metadata": {"name": "cluster", "namespace": NAMESPACE},
        "spec": {
            "rollout": {"settleTime": "1s"},
            "repair": {"unhealthyAfter": "5s"},
            "loadBalancers": {"haproxy": [sandbox.haproxy().spec()]},
        },
    })
}
