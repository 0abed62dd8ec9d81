use quorate_e2e::{Config, Kind, NAMESPACE, Object, QuorateOptions, UNWATCHED_LABEL, run_quorate};
use serde_json::json;

use crate::support::rig::*;

#[tokio::test]
async fn the_api_server_refuses_a_bad_control_plane_with_the_field_and_the_remedy() {
    let sandbox = Config::light().masters(0).quorate_crd().start().await;
    let haproxy = |address, backend| json!({"loadBalancers": {"haproxy": [{"runtimeAPI": {"address": address}, "backend": backend}]}});
    let mut cases = vec![
        ("other", json!({}), "its name must be 'cluster'"),
        (
            "cluster",
            json!({"rollout": {"strategy": "Recreate"}}),
            r#"supported values: "OnDelete", "RollingUpdate""#,
        ),
        ("cluster", json!({"rollout": {"maxAttempts": 0}}), "spec.rollout.maxAttempts"),
        ("cluster", json!({"rollout": {"after": "tomorrow"}}), "spec.rollout.after"),
        ("cluster", haproxy("no-port", "api"), "such as lb.example.com:9999"),
        ("cluster", haproxy("lb:1", "api; shutdown"), "spec.loadBalancers.haproxy[0].backend"),
    ];
    let tier = |max_workers: Option<u32>, size| json!({"maxWorkers": max_workers, "instanceType": size});
    let scaled = |sizes| json!({"rollout": {"strategy": "RollingUpdate"}, "autoscaling": {"sizes": sizes}});
    let mut with_a_size = scaled(vec![tier(None, "a")]);
    with_a_size["template"] = json!({"instanceType": "b"});
    let mut with_no_headroom = scaled(vec![tier(None, "a")]);
    with_no_headroom["autoscaling"]["maxLoadPercent"] = json!(100);
    let patch = json!([{"op": "add", "path": "/numCPUs", "value": 8}]);
    let named = |max_workers: Option<u32>| json!({"name": "a", "maxWorkers": max_workers, "providerSpecPatch": patch});
    cases.extend([
        (
            "cluster",
            json!({"autoscaling": {"sizes": [tier(None, "a")]}}),
            "needs rollout.strategy: RollingUpdate",
        ),
        ("cluster", with_a_size, "remove either it or template.instanceType"),
        ("cluster", scaled(vec![tier(None, "a"), tier(None, "b")]), "but the last needs maxWorkers"),
        ("cluster", scaled(vec![tier(Some(9), "a"), tier(Some(3), "b")]), "maxWorkers rising"),
        ("cluster", scaled(vec![tier(Some(3), "a"), tier(None, "a")]), "each instanceType once"),
        ("cluster", scaled(vec![json!({"name": "a"})]), "needs an instanceType or a providerSpecPatch"),
        ("cluster", scaled(vec![json!({"providerSpecPatch": patch})]), "needs a name"),
        ("cluster", scaled(vec![named(Some(3)), named(None)]), "each name once"),
        ("cluster", with_no_headroom, "spec.autoscaling.maxLoadPercent"),
        ("cluster", json!({"failureDomains": [{"name": "a"}, {"name": "a"}]}), "Duplicate value"),
    ]);
    for duration in ["5 minutes", "300", "0s", "-5m", "1d", "", "99999999h"] {
        let refusal = r#"unhealthyAfter: Invalid value: "string": must be a duration above zero"#;
        cases.push(("cluster", json!({"repair": {"unhealthyAfter": duration}}), refusal));
    }
    for (name, spec, expected) in cases {
        let kind = Kind::CONTROL_PLANE;
        let object = json!({"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name}, "spec": spec});
        let reply = sandbox.try_create(&object).await;
        assert!(reply.status == 422 && reply.message().contains(expected), "{expected}: {}", reply.message());
    }
    assert_eq!(sandbox.list(Kind::CONTROL_PLANE).await.len(), 0);

    sandbox
        .eventually("kubectl explain to know the field", async || {
            let output = sandbox.kubectl(&["explain", "controlplane.spec.repair.unhealthyAfter"]).await;
            output.stdout.contains("Only time that quorate")
        })
        .await;
}

#[tokio::test]
async fn a_missing_kubeconfig_or_a_bad_flag_gets_an_error_with_the_remedy() {
    for (arguments, expected) in [
        (&["run"][..], "pass --kubeconfig or set KUBECONFIG"),
        (&["run", "--kubeconfig", "/nonexistent/config"], "cannot read the kubeconfig /nonexistent/config"),
        (&["run", "--kubeconfig", "/dev/null"], "names no usable cluster"),
        (&["run", "--guard-pdb", "budget"], "write NAMESPACE/NAME"),
        (&["run", "--namespace", "a/b"], "lower-case letters"),
        (&["run", "--metrics-bind-address", "here"], "such as 127.0.0.1:8080"),
        (&["run", "--leader-elect-renew-deadline", "200s"], "timings must grow"),
    ] {
        let output = run_quorate(arguments).await;
        assert!(!output.status.success() && output.stderr.contains(expected), "{arguments:?}: {output:?}");
    }
}

#[tokio::test]
async fn missing_permissions_are_named_by_verb_and_resource_before_anything_is_changed() {
    let sandbox = Config::light().quorate_crd().start().await;
    sandbox.apply_control_plane(json!({})).await;
    let rule =
        json!({"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch", "patch", "create"]});
    let metadata = json!({"name": "no-delete"});
    let rbac = Kind::CLUSTER_ROLE.api_version;
    sandbox
        .create(&json!({"apiVersion": rbac, "kind": "ClusterRole", "metadata": metadata, "rules": [rule]}))
        .await;
    sandbox
        .create(&json!({
            "apiVersion": rbac,
            "kind": "ClusterRoleBinding",
            "metadata": metadata,
            "roleRef": {"apiGroup": Kind::CLUSTER_ROLE.group(), "kind": "ClusterRole", "name": "no-delete"},
            "subjects": [{"kind": "ServiceAccount", "name": "limited", "namespace": NAMESPACE}],
        }))
        .await;
    let token = sandbox.service_account_token(NAMESPACE, "limited").await;
    let quorate = sandbox.spawn_quorate(QuorateOptions { token: Some(&token), ..Default::default() });

    assert_eq!(quorate.wait_for_exit().await.code(), Some(1));
    let log = quorate.log();
    assert!(
        log.contains("delete machinesets.machine.openshift.io in namespace openshift-machine-api"),
        "{log}"
    );
    assert!(!log.contains("list "), "{log}");
    assert_eq!(sandbox.proxy().writes().len(), 0);
}

#[tokio::test]
async fn a_write_that_is_refused_later_is_reported_and_tried_again() {
    let rig = Rig::running(Config::light()).await;
    rig.proxy().refuse(403, |request| request.is("POST", Kind::HEALTH_CHECK) && request.is_write());
    rig.apply_control_plane(json!({})).await;
    let message = rig.wait_for_condition("Degraded", "True WriteFailed").await;
    assert!(message.contains("create machinehealthchecks.machine.openshift.io"), "{message}");
    rig.wait_for_event("StepFailed").await;
    rig.proxy().clear_faults();
    rig.wait_for_condition("Degraded", "False AsExpected").await;
    assert!(!rig.cluster().health_check().is_null());
}

#[tokio::test]
async fn a_cluster_without_the_machine_api_is_told_so_and_can_opt_out_again() {
    let rig = Rig::running(Config::light().without_machine_api()).await;
    rig.apply_control_plane(json!({})).await;
    let message = rig.wait_for_condition("Adopted", "False NoMachineAPI").await;
    assert!(
        message.contains("machines, machinesets") && rig.quorate.log().contains("no Machine API"),
        "{message}"
    );
    assert_eq!(rig.cluster().status()["phase"].text(), "Degraded");
    rig.delete(Kind::CONTROL_PLANE, "cluster").await;
    rig.wait_for("the opt-out", |cluster| cluster.control_plane().is_null()).await;
    assert_eq!(rig.writes_to_others(), [""; 0]);
}

#[tokio::test]
async fn a_broken_kubeconfig_is_named_by_its_line_and_never_quoted() {
    let file = std::env::temp_dir().join(format!("quorate-broken-{}.kubeconfig", std::process::id()));
    std::fs::write(&file, "users:\n- name: a\n  user:\n    token: hunter2\n   oops: [\n").unwrap();
    let output = run_quorate(&["run", "--kubeconfig", file.to_str().unwrap()]).await;
    std::fs::remove_file(&file).unwrap();
    assert!(output.stderr.contains("line 5") && !output.stderr.contains("hunter2"), "{output:?}");
}

#[tokio::test]
async fn an_object_that_is_nested_too_deeply_to_read_stops_neither_its_watch_nor_its_list() {
    let rig = Rig::adopted(Config::light(), json!({})).await;
    let [a, _, _] = rig.first_masters();
    let nested = (0..200).fold(json!(1), |inner, _| json!({"a": inner}));
    let set = json!({
        "apiVersion": Kind::MACHINE_SET.api_version,
        "kind": Kind::MACHINE_SET.name,
        "metadata": {"name": "deep", "namespace": NAMESPACE, "labels": {UNWATCHED_LABEL: ""}},
        "spec": {"replicas": 0, "template": {"spec": {"providerSpec": {"value": nested}}}},
    });
    rig.kubectl_with_input(&["create", "-f", "-"], &set.to_string()).await.success();
    rig.delete(Kind::MACHINE, a).await;
    rig.wait_until_replaced(&[a], 3).await;
    assert!(!rig.quorate.log().contains("recursion"), "{}", rig.quorate.log());
}
