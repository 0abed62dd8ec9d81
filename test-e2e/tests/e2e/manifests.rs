//! What `kubectl apply -k` installs, and what its account may do.

use quorate_e2e::{Config, Kind, NAMESPACE, Object, parse_yaml};
use serde_json::{Value, json};

use crate::{
    support::manifests::{MANIFESTS, monitoring_crds, overlay},
    support::rig::*,
};

#[tokio::test]
async fn the_manifests_pass_a_strict_apply_under_restricted_pod_security_and_deleting_them_deletes_no_master()
{
    let config = monitoring_crds().into_iter().fold(Config::light(), Config::crd);
    let sandbox = config.start().await;
    let levels = json!({"pod-security.kubernetes.io/enforce": "restricted", "pod-security.kubernetes.io/warn": "restricted"});
    sandbox.patch(Kind::NAMESPACE, NAMESPACE, json!({"metadata": {"labels": levels}})).await;
    let pod = |spec: &Value| {
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "trial"}, "spec": spec}).to_string()
    };
    let admit = async |spec| {
        sandbox.kubectl_with_input(&["create", "--dry-run=server", "--filename=-"], &pod(&spec)).await
    };
    let lax = json!({"containers": [{"name": "lax", "image": "lax"}]});
    sandbox.eventually("Pod Security", async || admit(lax.clone()).await.stderr.contains("violates")).await;

    let with_add_ons = overlay(&sandbox, &["monitoring", "dashboard"]);
    for folder in [MANIFESTS, &with_add_ons] {
        let apply = ["apply", "--server-side", "--validate=strict", "-k", folder];
        let output = sandbox.kubectl(&apply).await;
        // Kubernetes frowns on the label that every OpenShift master has.
        let is_expected = |line: &str| line.contains("nodeSelector[node-role.kubernetes.io/master]");
        assert!(output.status.success() && output.stderr.lines().all(is_expected), "{output:?}");
    }
    let pod_spec = sandbox.get(Kind::DEPLOYMENT, "quorate").await["spec"]["template"]["spec"].take();
    assert!(pod_spec["containers"][0]["image"].text().starts_with("registry.example.com/quorate:"));
    admit(pod_spec).await.success();
    sandbox.get(Kind::CONFIG_MAP.within(NAMESPACE), "quorate-dashboard").await;
    let for_the_console =
        sandbox.get(Kind::CONFIG_MAP.within("openshift-config-managed"), "quorate-dashboard").await;
    assert_eq!(for_the_console.label("console.openshift.io/dashboard"), Some("true"));

    let kinds = async |folder: &str| -> Vec<String> {
        let objects = parse_yaml(&sandbox.kubectl(&["kustomize", folder]).await.success());
        objects.iter().map(|object| object["kind"].text().to_owned()).collect()
    };
    let (all, older) = (kinds(MANIFESTS).await, kinds(&overlay(&sandbox, &["before-4.17"])).await);
    let left_out: Vec<_> = all.iter().filter(|kind| !older.contains(kind)).collect();
    assert_eq!(left_out, [Kind::POLICY.name, Kind::POLICY_BINDING.name]);
    assert!(!kinds(&with_add_ons).await.contains(&Kind::NAMESPACE.name.to_owned()));

    // The wrong order: uninstalling without opting out, with the controller gone first.
    let quorate = sandbox.start_quorate().await;
    sandbox.apply_control_plane(json!({})).await;
    sandbox.wait_for("the adoption", |cluster| cluster.is_whole(3)).await;
    quorate.kill();
    sandbox.kubectl(&["delete", "--wait=false", "-k", &with_add_ons]).await.success();
    sandbox.wait_for("the CRD's deletion to begin", |cluster| cluster.control_plane().is_deleting()).await;
    stays_past_collection(&sandbox, "the masters stay", |cluster| cluster.is_steady(3)).await;
}

#[tokio::test]
async fn the_account_can_read_no_secret_but_the_cloud_credentials() {
    let sandbox = Config::light().masters(0).start().await;
    let kubeconfig = format!("--kubeconfig={}", sandbox.kubeconfig_for(sandbox.quorate_token()).display());
    let read = async |path: &str| sandbox.kubectl(&[&kubeconfig, "get", "--raw", path]).await;
    let by_name =
        |kind: Kind, name: &str| format!("{}?fieldSelector=metadata.name%3D{name}", kind.collection());
    for name in ["aws-cloud-credentials", "master-user-data"] {
        sandbox.create(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}})).await;
    }

    let credentials = read(&by_name(Kind::SECRET, "aws-cloud-credentials")).await.success();
    assert!(credentials.contains("aws-cloud-credentials") && !credentials.contains("master-user-data"));
    for path in [
        Kind::SECRET.path("master-user-data"),
        by_name(Kind::SECRET, "master-user-data"),
        Kind::SECRET.collection(),
        Kind::SECRET.collection() + "?watch=true",
        Kind::SECRET.within(quorate_e2e::ETCD_NAMESPACE).collection(),
        by_name(Kind::SECRET.everywhere(), "aws-cloud-credentials"),
    ] {
        let output = read(&path).await;
        assert!(output.stderr.contains("Forbidden"), "{path}: {output:?}");
    }
}
