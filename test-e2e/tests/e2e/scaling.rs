//! `spec.replicas`, through the API server's scale subresource and the command line.

use quorate_e2e::{Config, Kind, NAMESPACE, Object, parse_yaml};
use serde_json::json;

use crate::{support::manifests::POLICY, support::rig::*};

#[tokio::test]
async fn kubectl_grows_and_quorate_shrinks_under_the_policy_and_no_other_count_is_stored() {
    let rig = Rig::adopted(Config::light(), json!({})).await;
    for object in parse_yaml(POLICY) {
        rig.apply(&object).await;
    }
    let kubectl =
        async |line: &str| rig.kubectl(&line.split(' ').chain(["-n", NAMESPACE]).collect::<Vec<_>>()).await;
    for line in [
        "scale controlplane cluster --replicas=0",
        "scale controlplane cluster --replicas=4",
        r#"patch controlplane cluster --type=merge -p {"spec":{"replicas":7}}"#,
    ] {
        let output = kubectl(line).await;
        assert!(!output.status.success() && output.stderr.contains(r#""3", "5""#), "{line}: {output:?}");
    }
    assert_eq!(rig.run_quorate(&["scale", "4"]).await.status.code(), Some(2));
    let preview = rig.run_quorate(&["scale", "5", "--dry-run"]).await.stdout;
    let preview = preview.split_whitespace().collect::<Vec<_>>().join(" ");
    for phrase in [
        "1. Add slot 3, in zone us-east-1a. 2. Add slot 4, in zone us-east-1b.",
        "etcd can lose 1 of its voters now, 1 at the worst point on the way, and 2 afterwards.",
        "on bare metal only, from OpenShift 4.17, and documents shrinking nowhere.",
        "AboveInstalledCount",
    ] {
        assert!(preview.contains(phrase), "{preview}");
    }
    assert!(!preview.contains("adopts"), "{preview}");
    rig.assert_untouched().await;

    assert!(kubectl("scale controlplane cluster --replicas=5").await.status.success());
    let cluster = rig.wait_until_replaced(&[], 5).await;
    let refusal = kubectl(&format!("delete machineset {}", cluster.set_of(4).name())).await;
    assert!(refusal.stderr.contains("would delete a master"), "{refusal:?}");

    let output = rig.run_quorate(&["scale", "3", "--yes", "--wait"]).await;
    assert!(output.status.success() && output.stdout.contains("There are 3 masters."), "{output:?}");
    let (cluster, seen) = (rig.wait_until_replaced(&[], 3).await, rig.observations());
    assert_eq!(cluster.master_names(), rig.first_masters::<3>());
    assert_eq!((cluster.all(Kind::MACHINE_SET).len(), seen.most_masters, seen.degradations.len()), (3, 5, 0));
    seen.assert_safe();
}
