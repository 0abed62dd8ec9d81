//! A running quorate whose cloud credentials are missing, wrong, rotated, or not to be used.

use std::{collections::BTreeSet, process::Command};

use quorate_e2e::{
    Kind, Object,
    cloud::{Cloud, Provider, SECRET},
    parse_yaml, program,
};
use serde_json::json;

use super::{assert_no_secret_leaked, store_secret};
use crate::support::rig::*;

const OWN_SECRET: &str = "quorate-cloud-credentials";

async fn wait_for_no_access(rig: &Rig, cause: &str) {
    rig.wait_for(&format!("LoadBalancersSynced to be Unknown for \"{cause}\""), |cluster| {
        let message = cluster.control_plane().condition("LoadBalancersSynced")["message"].text();
        cluster.reads("LoadBalancersSynced") == "Unknown LoadBalancerNoAccess"
            && message.matches(cause).count() == 2
    })
    .await;
}

async fn roll(rig: &Rig, master: &str) {
    let annotations = json!({format!("{PREFIX}replace"): ""});
    rig.patch(Kind::MACHINE, master, json!({"metadata": {"annotations": annotations}})).await;
    rig.wait_until_replaced(&[master], 3).await;
}

/// The cluster's proxy has no exceptions, so a call to any host at all would arrive at the fake.
#[tokio::test]
async fn with_no_secret_or_a_malformed_one_or_unmanaged_nothing_is_contacted_and_nothing_is_blocked() {
    let (rig, cloud) = (Rig::running(Provider::Aws.config()).await, Cloud::fake(Provider::Aws).await);
    let [a, b, _] = rig.first_masters();
    cloud.connect(&rig).await;
    rig.opt_in(json!({})).await;
    wait_for_no_access(&rig, "Secret aws-cloud-credentials does not exist").await;
    roll(&rig, a).await;

    store_secret(&rig, OWN_SECRET, [("credentials".into(), "[default]\nhush = ?".into())].into()).await;
    rig.edit(json!({"loadBalancers": {"credentialsSecret": {"name": OWN_SECRET}}})).await;
    wait_for_no_access(&rig, "has neither static keys nor role_arn").await;

    rig.edit(json!({"loadBalancers": {"management": "Unmanaged", "credentialsSecret": null}})).await;
    rig.wait_for_condition("LoadBalancersSynced", "Unknown Unmanaged").await;
    store_secret(&rig, "aws-cloud-credentials", Provider::Aws.credentials(SECRET)).await;
    roll(&rig, b).await;
    assert_eq!(cloud.state().connections, 0);
    assert_no_secret_leaked(&rig);

    // The same set-up does reach the fake once it may.
    rig.edit(json!({"loadBalancers": {"management": "Managed"}})).await;
    rig.wait_for_condition("LoadBalancersSynced", "True InStep").await;
    assert!(cloud.state().connections > 0);
}

#[tokio::test]
async fn a_rotated_secret_is_picked_up_and_neither_a_missing_permission_nor_a_silent_cloud_holds_the_gate() {
    let (rig, cloud) = (Rig::running(Provider::Aws.config()).await, Cloud::fake(Provider::Aws).await);
    let [a, b, _] = rig.first_masters();
    cloud.connect(&rig).await;
    cloud.state().denied = vec!["DescribeInstanceHealth", "DeregisterInstancesFromLoadBalancer"];
    store_secret(&rig, "aws-cloud-credentials", Provider::Aws.credentials("hush-revoked")).await;
    rig.opt_in(json!({})).await;
    wait_for_no_access(&rig, "refused the credentials (SignatureDoesNotMatch)").await;

    store_secret(&rig, "aws-cloud-credentials", Provider::Aws.credentials(SECRET)).await;
    let message = rig.wait_for_condition("LoadBalancersSynced", "True InStep").await;
    assert!(message.contains("elasticloadbalancing:DescribeInstanceHealth"), "{message}");

    // drainTimeout is longer than the test's patience.
    roll(&rig, a).await;
    let message = rig.wait_for_condition("LoadBalancersSynced", "Unknown LoadBalancerNoAccess").await;
    assert!(message.contains("elasticloadbalancing:DeregisterInstancesFromLoadBalancer"), "{message}");
    assert_eq!((cloud.members("classic").await.len(), cloud.members("by-address").await.len()), (4, 3));

    cloud.state().hangs = true;
    rig.delete(Kind::MACHINE, b).await;
    rig.wait_until_held(b, "LoadBalancerDraining").await;
    let message = rig.wait_for_condition("LoadBalancersSynced", "False LoadBalancerUnreachable").await;
    assert!(message.contains("no answer within 10 s"), "{message}");
    rig.edit(json!({"loadBalancers": {"drainTimeout": "1s"}})).await;
    rig.wait_until_replaced(&[b], 3).await;
    assert_no_secret_leaked(&rig);

    // Every action has been called by now, so quorate's own request must be for exactly these.
    let calls = cloud.state().calls.clone();
    let actions = calls.iter().filter_map(|call| call.text.split("Action=").nth(1)?.split('&').next());
    let called: BTreeSet<_> = actions.map(|action| format!("elasticloadbalancing:{action}")).collect();
    let request = &parse_yaml(include_str!("../../../../manifests/cloud-credentials/aws.yaml"))[0];
    assert_eq!(json!(called), request["spec"]["providerSpec"]["statementEntries"][0]["action"]);
}

#[test]
fn each_credentials_request_is_for_the_deployments_account_and_its_projected_token() {
    let render = |folder: &str| {
        let folder = format!("{}/../manifests/{folder}", env!("CARGO_MANIFEST_DIR"));
        let output = Command::new(program("kubectl").unwrap()).args(["kustomize", &folder]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        parse_yaml(&String::from_utf8_lossy(&output.stdout))
    };
    let deployment = render("").into_iter().find(|object| object["kind"] == "Deployment").unwrap();
    let (pod, requests) = (&deployment["spec"]["template"]["spec"], render("cloud-credentials"));
    let mounts = pod["containers"][0]["volumeMounts"].items();
    assert_eq!(requests.len(), 3);
    for request in &requests {
        // One that failed in the credential operator's own namespace would make that operator Degraded.
        assert_eq!(request["metadata"]["namespace"], deployment["metadata"]["namespace"]);
        let spec = &request["spec"];
        assert_eq!(spec["serviceAccountNames"], json!([pod["serviceAccountName"]]));
        assert_eq!(
            spec["secretRef"],
            json!({"name": OWN_SECRET, "namespace": deployment["metadata"]["namespace"]})
        );
        assert!(
            mounts
                .iter()
                .any(|mount| spec["cloudTokenPath"] == format!("{}/token", mount["mountPath"].text()))
        );
    }
}
