//! What a command says when it cannot do its work, and what it never says.

use std::os::unix::fs::PermissionsExt;

use quorate_e2e::Kind;
use serde_json::json;

use super::*;
use crate::support::rig::*;

#[tokio::test]
async fn a_failure_names_its_cause_and_a_script_gets_it_as_a_document() {
    let (sandbox, scratch) = (config().quorate_crd().start().await, Scratch::new("causes"));
    for (line, code, cause) in [
        ("status --context prdo", 1, "has no context prdo"),
        (
            "resize m6i.2xlarge --yes -n openshift-machine-pai",
            1,
            "namespace openshift-machine-pai has neither",
        ),
        ("recover --context prdo", 1, "has no context prdo"),
        ("recover -n openshift-machine-pai", 1, "the API answers, so no steps"),
        ("opt-in --from-cpms --dry-run", 3, "No ControlPlaneMachineSet is Active"),
    ] {
        let said = flat(&run(&sandbox, line, code).await.stderr);
        assert!(said.contains(cause), "{line}: {said}");
    }
    sandbox.apply_control_plane(json!({})).await;
    assert!(flat(&run(&sandbox, "replace --all --yes", 3).await.stderr).contains("has no slot"));
    sandbox.proxy().refuse(403, |_| true);
    let folder = scratch.0.join("bundle");
    assert!(
        run(&sandbox, &format!("gather {}", folder.display()), 1)
            .await
            .stderr
            .contains("nothing could be read")
    );
    assert!(!folder.exists());

    sandbox.proxy().clear_faults();
    let expired = sandbox.proxy().kubeconfig(Some("expired"));
    for command in ["status", "plan", "history", "wait", "resize m6i.2xlarge"] {
        let printed =
            run(&sandbox, &format!("{command} -o json --kubeconfig {}", expired.display()), 1).await.stdout;
        assert_eq!(serde_json::from_str::<Value>(&printed).unwrap()["error"]["reason"], "LoginRefused");
    }
}

#[tokio::test]
async fn user_data_reaches_no_output_and_a_bundle_is_its_owners_and_counts_the_same_workers() {
    let sizes = json!([{"maxWorkers": 1, "instanceType": "m6i.xlarge"}, {"instanceType": "m6i.2xlarge"}]);
    let spec = json!({
        "rollout": {"strategy": "RollingUpdate", "paused": true},
        "template": {"providerSpecPatch": [{"op": "add", "path": "/gcpMetadata", "value": [{"key": "startup-script", "value": "hunter2"}]}]},
        "autoscaling": {"sizes": sizes, "workers": {"selector": {"matchLabels": {"pool": "a"}}}},
    });
    let (rig, scratch) = (Rig::adopted(config(), spec).await, Scratch::new("user-data"));
    for (name, pool) in [("worker-0", "a"), ("worker-1", "a"), ("worker-2", "b")] {
        let mut node = dump::object("v1", "Node", None, name, json!({}));
        node["metadata"]["labels"] = json!({"pool": pool});
        rig.create(&node).await;
    }
    let signed = json!({"spec": {"upstream": "https://example.com/graph?sig=hunter2"}});
    rig.patch(Kind::CLUSTER_VERSION, "version", signed).await;
    for line in ["status -o json", "plan", "plan -o yaml", "resize --disk 200 --dry-run -o json"] {
        let output = run(&rig, line, 0).await;
        let said = output.stdout + &output.stderr;
        assert!(said.contains("/gcpMetadata") && !said.contains("hunter2"), "{line}: {said}");
    }

    let folder = scratch.0.join("bundle");
    run(&rig, &format!("gather {}", folder.display()), 0).await;
    for path in std::fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()).chain([folder.clone()])
    {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
        assert!(!std::fs::read_to_string(&path).unwrap_or_default().contains("hunter2"), "{path:?}");
    }
    let offline = dump::plan(&["--from", folder.to_str().unwrap()]).await;
    assert!(offline["autoscaling"].text().starts_with("The workers call for m6i.2xlarge"), "{offline:#}");
}

#[tokio::test]
async fn someone_elses_object_of_quorates_name_is_neither_overwritten_nor_uninstalled() {
    let sandbox = Config::light().masters(0).start().await;
    let label = ["label", "clusterrole/quorate", "app.kubernetes.io/name-"];
    sandbox.kubectl(&label).await.success();
    let refusal = run(&sandbox, "install --image registry.example.com/quorate --yes", 3).await.stderr;
    assert!(flat(&refusal).contains("ClusterRole quorate is someone else's"), "{refusal}");
    assert!(flat(&run(&sandbox, "uninstall --yes", 0).await.stdout).contains("ClusterRole quorate stays"));
    sandbox.kubectl(&["get", "clusterrole/quorate"]).await.success();
    assert!(!sandbox.kubectl(&["get", "clusterrolebinding/quorate"]).await.status.success());
}
