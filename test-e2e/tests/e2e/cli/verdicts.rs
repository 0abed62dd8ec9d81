//! What scripts and GitOps tools are told about a change.

use quorate_e2e::{Kind, Provisioning, run_program};
use serde_json::json;

use super::{dump::control_plane, *};
use crate::support::rig::*;

const HEALTH_CHECK: &str = include_str!("../../../../manifests/argocd/health.lua");
const WAVES: &str = include_str!("../../../../docs/fleets.md");

fn as_lua(value: &Value) -> String {
    let table = |entries: Vec<String>| format!("{{{}}}", entries.join(", "));
    match value {
        Value::Null => "nil".into(),
        Value::String(text) => format!("[====[{text}]====]"),
        Value::Array(items) => table(items.iter().map(as_lua).collect()),
        Value::Object(fields) => table(
            fields.iter().map(|(name, it)| format!("[ [====[{name}]====] ] = {}", as_lua(it))).collect(),
        ),
        scalar => scalar.to_string(),
    }
}

/// Argo CD gives a check the object and few of Lua's libraries. This gives it fewer still.
async fn argo_cd_reads(object: &Value) -> String {
    let script = format!(
        "local check = assert(loadstring([====[{HEALTH_CHECK}]====]))
         local health = setfenv(check, {{obj = {}, ipairs = ipairs}})()
         assert(#health.message > 0)
         io.write(health.status)",
        as_lua(object)
    );
    run_program("lua5.1", &["-"], &script).await.success()
}

/// By the rules of kstatus, which calls an object Current unless one of them says otherwise.
fn flux_reads(object: &Value) -> &'static str {
    let seen = &object["status"]["observedGeneration"];
    match () {
        () if !seen.is_null() && *seen != object["metadata"]["generation"] => "InProgress",
        () if object.is("Reconciling") => "InProgress",
        () if object.is("Stalled") => "Failed",
        () if !object.condition("Ready").is_null() && !object.is("Ready") => "InProgress",
        () => "Current",
    }
}

async fn tools_read(object: &Value) -> String {
    format!("{} {}", argo_cd_reads(object).await, flux_reads(object))
}

async fn once(rig: &Rig, verdict: &str) -> Value {
    let has_it = |cluster: &quorate_e2e::Cluster| {
        let change = &cluster.status()["change"];
        change["generation"] == cluster.control_plane()["metadata"]["generation"]
            && format!("{} {}", change["state"].text(), change["reason"].text()) == verdict
    };
    rig.wait_for(verdict, has_it).await.control_plane().clone()
}

fn shut_window() -> Value {
    json!([{"schedule": "0 0 29 2 *", "duration": "1s"}])
}

#[tokio::test]
async fn argo_cd_and_flux_call_a_control_plane_healthy_only_when_its_change_is_done() {
    let sandbox = config().quorate_crd().start().await;
    let fresh =
        sandbox.apply_control_plane(json!({"rollout": {"maxAttempts": 1, "settleTime": SETTLE_TIME}})).await;
    assert_eq!(tools_read(&fresh).await, "Progressing InProgress");
    let rig = Rig::around(sandbox, Default::default());
    assert_eq!(tools_read(&once(&rig, "Done UpToDate").await).await, "Healthy Current");
    let unseen = rig
        .patch(Kind::CONTROL_PLANE, "cluster", json!({"spec": {"template": {"instanceType": "m6i.2xlarge"}}}))
        .await;
    assert_eq!(tools_read(&unseen).await, "Progressing InProgress");

    let job = json!({"cronJob": {"namespace": "openshift-etcd", "name": "nightly"}});
    rig.break_provisioning(Provisioning::Held);
    for (rollout, verdict, health) in [
        (json!({}), "Pending OnDelete", "Suspended InProgress"),
        (
            json!({"strategy": "RollingUpdate", "windows": shut_window()}),
            "Pending OutsideWindow",
            "Progressing InProgress",
        ),
        (json!({"paused": true, "windows": null}), "Pending RolloutPaused", "Suspended InProgress"),
        (json!({"paused": null, "maxAge": "1s"}), "Refused InvalidSpec", "Degraded Failed"),
        (json!({"maxAge": null, "requireBackup": job}), "Pending BackupJobMissing", "Degraded Failed"),
    ] {
        rig.edit(json!({"rollout": rollout})).await;
        assert_eq!(tools_read(&once(&rig, verdict).await).await, health, "{verdict}");
    }
    let kubectl =
        async |line: &str| rig.kubectl(&words(&format!("-n openshift-etcd {line}"))).await.success();
    kubectl("create cronjob nightly --image=backup --schedule=@yearly").await;
    assert_eq!(tools_read(&once(&rig, "Pending BackupNeeded").await).await, "Progressing InProgress");
    assert_eq!(rig.churn().0, 0);
    let succeeded = json!({"status": {"lastSuccessfulTime": chrono::Utc::now()}});
    kubectl(&format!("patch cronjob nightly --subresource=status --type=merge -p {succeeded}")).await;
    assert_eq!(tools_read(&once(&rig, "UnderWay Provisioning").await).await, "Progressing InProgress");

    rig.fix_provisioning();
    rig.break_provisioning(Provisioning::Fails("no capacity"));
    assert_eq!(tools_read(&once(&rig, "RolledBack RolledBack").await).await, "Degraded Failed");
}

/// A kubeconfig with a context for each sandbox.
fn fleet_of(members: &[(&str, &Rig)]) -> String {
    let mut fleet =
        json!({"apiVersion": "v1", "kind": "Config", "clusters": [], "users": [], "contexts": []});
    for (name, rig) in members {
        let own: Value = serde_json::from_slice(&std::fs::read(rig.kubeconfig()).unwrap()).unwrap();
        for (list, entry) in [
            ("clusters", json!({"name": name, "cluster": own["clusters"][0]["cluster"]})),
            ("users", json!({"name": name, "user": own["users"][0]["user"]})),
            ("contexts", json!({"name": name, "context": {"cluster": name, "user": name}})),
        ] {
            fleet[list].as_array_mut().unwrap().push(entry);
        }
    }
    fleet.to_string()
}

#[tokio::test]
async fn the_manuals_script_stops_at_a_canary_that_rolls_back_is_reverted_or_is_shut_and_else_rolls_the_fleet()
 {
    let start = || {
        Rig::adopted(
            config().hostile_etcd(Duration::from_millis(100)),
            json!({"rollout": {"maxAttempts": 1}}),
        )
    };
    let (canary, eu, us) = tokio::join!(start(), start(), start());
    let scratch = Scratch::new("waves");
    let kubeconfig =
        scratch.write("kubeconfig", fleet_of(&[("canary", &canary), ("prod-eu", &eu), ("prod-us", &us)]));
    let script = WAVES
        .split("```sh\n")
        .find(|block| block.starts_with("#!/bin/sh"))
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let path = format!(
        "{}:{}",
        quorate_binary().unwrap().parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    let roll = |size: &str, timeout: &str| {
        let environment = [format!("PATH={path}"), format!("KUBECONFIG={kubeconfig}")];
        Session::start(
            Command::new("env").args(environment).args(["sh", "-c", script, "roll", size, timeout]),
            None,
        )
    };
    let on_fleet = |line: &str| {
        Session::start(
            Command::new(quorate_binary().unwrap()).args(words(line)).args(["--kubeconfig", &kubeconfig]),
            None,
        )
    };

    canary.break_provisioning(Provisioning::Held);
    let mut reverted = roll("m6i.2xlarge", "1h");
    reverted.expect("Slot 0: Provisioning").await;
    canary.edit(json!({"template": null})).await;
    assert!(flat(&reverted.end(4).await).contains("Someone changed spec.template.instanceType"));
    once(&canary, "Done UpToDate").await;

    canary.fix_provisioning();
    canary.break_provisioning(Provisioning::Fails("no capacity"));
    assert!(flat(&roll("m6i.2xlarge", "1h").end(4).await).contains("no capacity"));
    eu.edit(json!({"template": {"instanceType": "m6i.4xlarge"}, "rollout": {"strategy": "RollingUpdate", "windows": shut_window()}})).await;
    once(&eu, "Pending OutsideWindow").await;
    let table = on_fleet("status --all-contexts --timeout 1h").end(0).await;
    let rows = [
        "canary Safe 3/3 m6i.xlarge RolledBack",
        "prod-eu Safe 3/3 m6i.xlarge Pending OutsideWindow",
        "prod-us Safe 3/3 m6i.xlarge Done",
    ];
    assert!(
        rows.iter().all(|row| flat(&table).contains(row)) && table.lines().all(|it| it.len() <= 80),
        "{table}"
    );
    assert!(on_fleet("wait --contexts canary,*-us").end(4).await.contains("Not done: canary\n"));
    assert!(on_fleet("wait --contexts prod-* --timeout 1s").end(5).await.contains("Not done: prod-eu"));
    assert!(on_fleet("wait --contexts canary,prd-*").end(1).await.contains("no context fits prd-*"));
    eu.edit(json!({"template": null, "rollout": {"windows": null}})).await;

    canary.fix_provisioning();
    canary.edit(json!({"rollout": {"windows": shut_window()}})).await;
    assert!(flat(&roll("m6i.4xlarge", "1s").end(5).await).contains("Timed out waiting"));
    assert_eq!([&eu, &us].map(Rig::churn), [(0, vec![]), (0, vec![])]);

    canary.edit(json!({"rollout": {"windows": null}})).await;
    let mut rolling = roll("m6i.4xlarge", "1h");
    rolling.expect("Every master is up to date.").await;
    rolling.end(0).await;
    for rig in [&canary, &eu, &us] {
        let masters = rig.list(Kind::MACHINE).await;
        assert_eq!(
            masters.iter().map(|it| it.provider_spec()["instanceType"].text()).collect::<Vec<_>>(),
            ["m6i.4xlarge"; 3]
        );
    }
}

#[tokio::test]
async fn a_command_that_waits_outlasts_a_watch_that_is_stuck() {
    let rig = Rig::adopted(config(), json!({"rollout": {"paused": true}})).await;
    let line = format!("scale 5 --yes --wait --kubeconfig {}", rig.proxy().kubeconfig(None).display());
    let mut session = Session::piped(&rig, &line);
    session.expect("Z spec.rollout.paused is set").await;
    rig.quorate.kill();
    rig.proxy().delay_watch(Kind::CONTROL_PLANE, std::time::Duration::MAX);
    let has_stopped_reading =
        async || rig.proxy().requests().last().is_some_and(|it| it.at.elapsed() > A_WHILE);
    rig.eventually("the command to wait for its watch", has_stopped_reading).await;
    rig.edit(json!({"replicas": null})).await;
    session.end(4).await;
}

#[tokio::test]
async fn a_command_that_waits_ends_as_soon_as_its_request_is_taken_back_even_with_no_controller() {
    let (rig, scratch) =
        (Rig::adopted(config(), json!({"rollout": {"paused": true}})).await, Scratch::new("withdrawn"));
    let waiting = async |line: &str, until: &str| {
        let mut session = Session::piped(&rig, line);
        session.expect(until).await;
        session
    };
    // The pause's own words are in the preview too, so these are the first of a line that has a time.
    let held = "Z spec.rollout.paused is set";
    for request in ["replace 1", "replace --all --reason rotation"] {
        let session = waiting(&format!("{request} --yes --wait"), held).await;
        run(&rig, "cancel --yes", 0).await;
        assert!(flat(&session.end(4).await).contains("Someone withdrew the request"));
    }
    let session = waiting("scale 5 --yes --wait", held).await;
    rig.edit(json!({"replicas": null})).await;
    session.end(4).await;

    let spec = json!({"template": {"instanceType": "m6i.2xlarge"}, "rollout": {"strategy": "RollingUpdate"}});
    let file = scratch.write("pushed.json", control_plane(spec.clone()).to_string());
    let mut pushed = waiting(&format!("wait -f {file}"), "is not yet the file's").await;
    rig.edit(spec).await;
    pushed.expect(held).await;
    let (plain, resize) = (waiting("wait", held).await, waiting("resize m6i.2xlarge --wait", held).await);
    rig.quorate.kill();
    run(&rig, "cancel --yes", 0).await;
    for session in [pushed, plain, resize] {
        session.end(4).await;
    }

    rig.edit(json!({"rollout": {"paused": null}})).await;
    rig.quorate.restart();
    once(&rig, "Done UpToDate").await;
    rig.quorate.kill();
    rig.proxy().forget_requests();
    run(&rig, "wait", 0).await;
    assert!(rig.proxy().writes().is_empty());
    let instance =
        rig.cluster().masters()[2]["spec"]["providerID"].text().rsplit('/').next().unwrap().to_owned();
    run(&rig, &format!("replace {instance} --yes"), 0).await;
    run(&rig, "wait --timeout 1s", 5).await;
    rig.proxy().refuse(403, |request| request.is("GET", Kind::MACHINE));
    run(&rig, "wait --timeout 1s", 5).await;
    run(&rig, "replace --all --yes --wait", 1).await;
    assert_eq!(rig.churn(), (0, vec![]));
}
