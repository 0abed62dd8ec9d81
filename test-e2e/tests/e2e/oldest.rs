//! The Kubernetes of OpenShift 4.12, the oldest that quorate supports.

use quorate_e2e::{Config, Kind, Object};
use serde_json::json;

use crate::{support::manifests::overlay, support::rig::*};

#[tokio::test]
async fn on_kubernetes_1_25_the_manifests_install_and_a_master_is_adopted_and_replaced() {
    let sandbox = Config::light().oldest_kubernetes().start().await;
    assert!(sandbox.kubectl(&["get", "--raw", "/version"]).await.success().contains("\"v1.25."));
    let manifests = overlay(&sandbox, &["before-4.17", "before-4.13"]);
    sandbox.kubectl(&["apply", "--server-side", "--validate=strict", "-k", &manifests]).await.success();
    let upgrade = ["install", "--image", "registry.example.com/quorate", "--dry-run"];
    let plan = sandbox.run_quorate(&upgrade).await.success();
    assert!(plan.contains("Every object is already as asked."), "{plan}");
    let crd = format!("crd/{}", Kind::CONTROL_PLANE.crd_name());
    sandbox.kubectl(&["wait", "--for=condition=Established", &crd]).await.success();

    sandbox.start_quorate().await;
    sandbox.apply_control_plane(json!({"rollout": {"settleTime": SETTLE_TIME}})).await;
    sandbox.wait_for("the adoption", |cluster| cluster.is_whole(3)).await;
    let sizes = json!([{"maxWorkers": 9, "instanceType": "a"}, {"maxWorkers": 8, "instanceType": "b"}]);
    let falling =
        json!({"spec": {"rollout": {"strategy": "RollingUpdate"}, "autoscaling": {"sizes": sizes}}});
    let reply = sandbox.try_patch(Kind::CONTROL_PLANE, "cluster", falling).await;
    assert!(reply.message().contains("maxWorkers rising"), "{reply:?}");
    let patch = json!([{"op": "add", "path": "/blockDevices/0/ebs/volumeSize", "value": 200}]);
    let sizes = json!([
        {"maxWorkers": 8, "instanceType": "m6i.xlarge"},
        {"maxWorkers": 9, "name": "disk", "providerSpecPatch": patch},
        {"name": "both", "instanceType": "m6i.xlarge", "providerSpecPatch": patch},
    ]);
    let patches =
        json!({"spec": {"rollout": {"strategy": "RollingUpdate"}, "autoscaling": {"sizes": sizes}}});
    sandbox.patch(Kind::CONTROL_PLANE, "cluster", patches).await;

    let [a, _, _] = sandbox.first_masters();
    sandbox.delete(Kind::MACHINE, a).await;
    let is_replaced = |cluster: &quorate_e2e::Cluster| cluster.machine(a).is_none() && cluster.is_whole(3);
    let cluster = sandbox.wait_for("the replacement", is_replaced).await;
    assert_eq!(cluster.status()["history"][0]["result"].text(), "Succeeded");
    sandbox.observations().assert_safe();
}
