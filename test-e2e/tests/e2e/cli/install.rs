//! `quorate install` and `uninstall`.

use quorate_e2e::{ETCD_NAMESPACE, Kind, NAMESPACE, parse_yaml};
use serde_json::json;

use super::*;
use crate::{
    support::manifests::{monitoring_crds, open_crd, overlay},
    support::rig::*,
};

const INSTALL: &str = "install --image registry.example.com/quorate";
const ETCD_ACCESS: (Kind, &str) = (Kind::ROLE.within(ETCD_NAMESPACE), "quorate-etcd-access");

/// Those that the API server would store.
fn real_writes(sandbox: &Sandbox) -> Vec<String> {
    let writes = sandbox.proxy().writes().into_iter();
    writes.filter(|write| !write.query.contains("dryRun")).map(|write| write.to_string()).collect()
}

async fn assert_refused(sandbox: &Sandbox, line: &str, why: &str) {
    sandbox.proxy().forget_requests();
    let said = flat(&run(sandbox, line, 3).await.stderr);
    assert!(said.contains(why), "quorate {line}: {said}");
    assert_eq!(real_writes(sandbox), [""; 0]);
}

/// Both pass through kustomize, so that it is kubectl's parser that reads what quorate prints.
async fn assert_same_as_kustomize(sandbox: &Sandbox, flags: &str, components: &[&str]) {
    let printed = Scratch::new(&components.join("+"));
    printed.write("objects.yaml", run(sandbox, &format!("{INSTALL} --dry-run {flags}"), 0).await.stdout);
    printed.write("kustomization.yaml", "resources: [objects.yaml]");
    let build = async |folder: &str| parse_yaml(&sandbox.kubectl(&["kustomize", folder]).await.success());
    let (own, expected) =
        (build(printed.0.to_str().unwrap()).await, build(&overlay(sandbox, components)).await);
    assert_eq!(own.len(), expected.len());
    own.iter().zip(&expected).for_each(|(own, expected)| assert_eq!(own, expected));
}

async fn set_version(sandbox: &Sandbox, version: &str) {
    let mut history = sandbox.get(Kind::CLUSTER_VERSION, "version").await["status"]["history"].take();
    history[0]["version"] = version.into();
    sandbox.patch_status(Kind::CLUSTER_VERSION, "version", json!({"history": history})).await;
}

#[tokio::test]
async fn a_dry_run_prints_what_kustomize_builds_for_the_clusters_version_and_kinds() {
    let config =
        Config::light().masters(0).crd(open_crd("cloudcredential.openshift.io", "CredentialsRequest"));
    let sandbox = monitoring_crds().into_iter().fold(config, Config::crd).start().await;
    let all = ["monitoring", "dashboard", "cloud-credentials", "etcd-access"];
    assert_same_as_kustomize(&sandbox, "-o yaml --with dashboard,cloud-credentials,etcd-access", &all).await;
    set_version(&sandbox, "4.16.9").await;
    assert_same_as_kustomize(&sandbox, "-o json", &["monitoring", "before-4.17"]).await;
    let printed = format!("{INSTALL} --dry-run -o yaml");
    let with_no_cluster =
        quorate_e2e::run_quorate(&words(&format!("{printed} --openshift 4.16"))).await.success();
    assert_eq!(with_no_cluster, run(&sandbox, &printed, 0).await.stdout);
    set_version(&sandbox, "4.12.9").await;
    assert_same_as_kustomize(&sandbox, "-o yaml --without monitoring", &["before-4.17", "before-4.13"]).await;
    let old = run(&sandbox, &format!("{INSTALL} --dry-run -o yaml --with cloud-credentials"), 0).await.stdout;
    assert!(old.contains("CredentialsRequest") && !old.contains("cloudTokenPath"));
    assert!(sandbox.proxy().writes().is_empty());

    set_version(&sandbox, "4.11.9").await;
    assert_refused(&sandbox, &format!("{INSTALL} --yes"), "Update it to 4.12").await;
    sandbox.delete(Kind::CLUSTER_VERSION, "version").await;
    assert_refused(&sandbox, &format!("{INSTALL} --yes"), "not OpenShift").await;
}

#[tokio::test]
async fn what_would_fail_or_do_harm_is_refused_before_any_write() {
    let sandbox = Config::light().masters(0).start().await;
    let install = &format!("{INSTALL} --yes");
    assert_refused(&sandbox, INSTALL, "pass --yes").await;
    assert_refused(&sandbox, &format!("{install} -n default"), "Leave out --namespace").await;
    assert_refused(&sandbox, &format!("{install} --with monitoring"), "does not serve").await;
    assert_refused(&sandbox, &format!("{install} --with dashboard --without dashboard"), "Choose one").await;
    let echo = Session::on_terminal(&sandbox, "", "install --image 'a:\x1b[2Jb'").end(2).await;
    assert!(echo.contains("a tag has") && !echo.contains("\x1b[2J"), "{echo:?}");
    sandbox.proxy().refuse(403, |request| request.method == "PATCH" && request.resource == "deployments");
    assert!(run(&sandbox, install, 1).await.stderr.contains("nothing was changed"));
    assert_eq!(real_writes(&sandbox), [""; 0]);
    sandbox.proxy().clear_faults();

    // Nothing makes pods in this sandbox.
    run(&sandbox, &format!("{install} --with etcd-access --timeout 0.1s"), 5).await;
    let crd = Kind::CONTROL_PLANE.crd_name();
    let field = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/newer";
    sandbox.patch(Kind::CRD, &crd, json!([{"op": "add", "path": field, "value": {"type": "boolean"}}])).await;
    let newer = json!({
        "apiVersion": Kind::CONTROL_PLANE.api_version,
        "kind": Kind::CONTROL_PLANE.name,
        "metadata": {"name": "cluster", "finalizers": [format!("{PREFIX}opt-out")]},
        "spec": {"newer": true, "etcd": {"manageMembers": true}},
    });
    sandbox.eventually("the newer CRD", async || sandbox.try_apply(&newer).await.is_success()).await;
    assert_refused(&sandbox, install, "sets spec.newer").await;
    sandbox.patch(Kind::CONTROL_PLANE, "cluster", json!({"spec": {"newer": null}})).await;
    sandbox.patch_status(Kind::CONTROL_PLANE, "cluster", json!({"reconcileVersion": 1000})).await;
    assert_refused(&sandbox, install, "reconcileVersion is 1000").await;
    sandbox.patch_status(Kind::CONTROL_PLANE, "cluster", json!({"reconcileVersion": 1})).await;
    assert_refused(&sandbox, &format!("{install} --without etcd-access"), "Unset spec.etcd.manageMembers")
        .await;
    assert_refused(&sandbox, "uninstall --opt-out --yes", "quorate opt-out --force").await;

    sandbox.delete(Kind::CRD, &crd).await;
    assert_refused(&sandbox, install, "is being deleted").await;
    let owner = json!({"apiVersion": "operators.coreos.com/v1alpha1", "kind": "ClusterServiceVersion", "name": "q", "uid": "1"});
    sandbox.patch(Kind::DEPLOYMENT, "quorate", json!({"metadata": {"ownerReferences": [owner]}})).await;
    for line in [install, "uninstall --yes"] {
        assert_refused(&sandbox, line, "Use its Subscription").await;
    }
}

#[tokio::test]
async fn it_installs_upgrades_and_uninstalls_and_every_master_stays() {
    let sandbox = Config::light().running_pods().start().await;
    let has = async |(kind, name)| sandbox.find(kind, name).await.is_some();
    assert!(!has((Kind::SERVICE_ACCOUNT, "quorate")).await);
    let first = run(&sandbox, &format!("{INSTALL} --yes --with etcd-access,dashboard"), 0).await.stdout;
    assert!(first.ends_with("      quorate opt-in\n"), "{first}");
    assert_eq!(sandbox.get(Kind::DEPLOYMENT, "quorate").await["status"]["readyReplicas"], 2);
    run(&sandbox, "opt-in --yes --wait", 0).await;

    sandbox.proxy().forget_requests();
    assert!(run(&sandbox, INSTALL, 0).await.stdout.ends_with("      quorate status\n"));
    assert_eq!(real_writes(&sandbox), [""; 0]);

    // The old pods stay Ready beside one that cannot start, and must not pass for the new ones.
    let mut misspelt = Session::piped(&sandbox, "install --image registry.example.com/quorat --yes");
    misspelt.expect("is in ErrImagePull").await;
    misspelt.interrupt();
    misspelt.end(130).await;

    // A pod has only what RBAC gives its account, and an upgrade puts that right.
    sandbox.patch(Kind::ROLE.within(ETCD_NAMESPACE), "quorate", json!({"rules": []})).await;
    let image = json!([{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "quorate:by-hand"}]);
    sandbox.patch(Kind::DEPLOYMENT, "quorate", image).await;
    let lacks_a_permission = |pod: &&Value| {
        let last_words = &pod["status"]["containerStatuses"][0]["lastState"]["terminated"]["message"];
        last_words.text().contains(ETCD_NAMESPACE) && !pod.is("Ready")
    };
    sandbox.wait_for("a pod to fail", |cluster| cluster.deployed_pods().iter().any(lacks_a_permission)).await;
    let upgrade = flat(&run(&sandbox, &format!("{INSTALL}:next --yes --without dashboard"), 0).await.stdout);
    assert!(upgrade.contains("overwrites what someone else set in Role openshift-etcd/quorate"), "{upgrade}");
    let pods = sandbox.list(Kind::POD.within(NAMESPACE)).await;
    let is_new =
        |pod: &Value| pod["spec"]["containers"][0]["image"].text().ends_with(":next") && pod.is("Ready");
    assert_eq!(pods.iter().filter(|pod| !pod.is_deleting()).map(is_new).collect::<Vec<_>>(), [true; 2]);
    assert!(has(ETCD_ACCESS).await && !has((Kind::CONFIG_MAP.within(NAMESPACE), "quorate-dashboard")).await);

    assert_refused(&sandbox, "uninstall --yes", "pass --opt-out").await;
    let mut declined = Session::on_terminal(&sandbox, "", "uninstall");
    declined.expect("Opt out first, and then uninstall? [y/N]").await;
    declined.send("\n").await;
    declined.end(3).await;
    assert!(!sandbox.get(Kind::CONTROL_PLANE, "cluster").await.is_deleting());
    let objects = run(&sandbox, &format!("{INSTALL} --dry-run -o yaml"), 0).await.stdout;
    run(&sandbox, "uninstall --opt-out --yes", 0).await;
    let get = ["get", "--ignore-not-found", "--output=name", "--filename=-"];
    assert_eq!(sandbox.kubectl_with_input(&get, &objects).await.success(), "");
    assert!(!has((Kind::LEASE, "quorate")).await);
    sandbox.settle().await;
    assert_handed_back(&sandbox.cluster(), &sandbox.first_masters::<3>());
    assert!(run(&sandbox, "uninstall", 0).await.stdout.contains("not installed"));
}

#[tokio::test]
async fn an_image_of_another_architecture_and_a_managed_service_are_named() {
    let sandbox = Config::light().start().await;
    let master = sandbox.list(Kind::NODE).await[0].name().to_owned();
    let label = json!({"metadata": {"labels": {"kubernetes.io/arch": "s390x"}}});
    sandbox.patch(Kind::NODE, &master, label).await;
    assert_refused(&sandbox, &format!("{INSTALL}:0.2.0-arm64 --yes"), "named for arm64, and the masters are")
        .await;

    let tags = json!([{"key": "red-hat-clustertype", "value": "rosa"}]);
    sandbox
        .patch_status(
            Kind::INFRASTRUCTURE,
            "cluster",
            json!({"platformStatus": {"aws": {"resourceTags": tags}}}),
        )
        .await;
    let said = flat(&run(&sandbox, &format!("{INSTALL} --dry-run"), 0).await.stdout);
    assert!(said.contains("This cluster is ROSA") && said.contains("The image must be for"), "{said}");
    sandbox.proxy().refuse(403, |request| request.method == "PATCH");
    assert!(
        flat(&run(&sandbox, &format!("{INSTALL} --yes"), 1).await.stderr).contains("This cluster is ROSA")
    );
}
