//! Where neither OpenShift nor quorate puts a new master in the API's load balancer.

use quorate_api::{LoadBalancers, Management};
use serde_json::Value;

use crate::{
    json::{items, text},
    model::Snapshot,
    platform::{self, Platform},
};

/// For a master from this providerSpec. `Unmanaged` says that something else sees to it.
pub fn is_balanced_by_hand(snapshot: &Snapshot, spec: &LoadBalancers, provider_spec: &Value) -> bool {
    if spec.management == Management::Unmanaged || !spec.haproxy.is_empty() {
        return false;
    }
    let infrastructure = snapshot.infrastructure.iter().flatten().next();
    let status = infrastructure.map_or(&Value::Null, |it| &it.status.platform_status);
    let own = &status[text(&status["type"]).to_lowercase()];
    match Platform::of(provider_spec) {
        // Its provider knows no load balancers.
        Platform::IbmCloud => true,
        Platform::Aws | Platform::PowerVs => {
            // The cluster's name for its API is a balancer's.
            let has_some = infrastructure.is_some_and(|it| !it.status.api_server_internal_uri.is_empty())
                || snapshot
                    .machines
                    .iter()
                    .flatten()
                    .any(|it| platform::names_a_balancer(it.provider_spec()));
            has_some && !platform::names_a_balancer(provider_spec)
        }
        // With no virtual address, OpenShift runs no balancer of its own.
        Platform::VSphere
            if status["type"] == "VSphere" && items(&own["apiServerInternalIPs"]).is_empty() =>
        {
            true
        }
        _ => own["loadBalancer"]["type"] == "UserManaged",
    }
}
