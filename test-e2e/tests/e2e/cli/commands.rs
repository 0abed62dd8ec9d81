use quorate_e2e::{Kind, Provisioning, parse_yaml};
use serde_json::json;

use super::{dump::control_plane, *};
use crate::support::rig::*;

/// Waits for the Lease, so that no screen warns of a missing controller.
async fn running(config: Config) -> Rig {
    let rig = Rig::running(config).await;
    rig.eventually("the Lease", async || rig.find(Kind::LEASE, "quorate").await.is_some()).await;
    rig
}

/// A bundle plans as the cluster does, and names both versions.
async fn assert_gathers(rig: &Rig, scratch: &Scratch, wish: &str, live: &Value) {
    let note = json!({"metadata": {"annotations": {"example.com/note": "hunter2"}}});
    rig.patch(Kind::CONTROL_PLANE, "cluster", note).await;
    let folder = scratch.0.join("bundle").display().to_string();
    let about = document(rig, &format!("gather {folder}")).await;
    let version = env!("CARGO_PKG_VERSION");
    assert_eq!([&about["commandLineVersion"], &about["controllerVersion"]], [version; 2]);
    assert_eq!(about["unreadable"], json!([]));
    let files = std::fs::read_dir(&folder).unwrap();
    let all: String = files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    assert!(
        all.contains("example.com/note") && !all.contains("hunter2") && all.contains("controllerVersion")
    );
    assert!(rig.proxy().requests().iter().all(|it| !it.is("GET", Kind::SECRET)));
    let offline = dump::plan(&["--from", &folder, "-f", wish]).await;
    for part in ["/steps", "/toReplace", "/status/machines", "/status/conditions", "/status/warnings"] {
        assert_eq!(offline.pointer(part).unwrap(), live.pointer(part).unwrap(), "{part}");
    }
    assert_eq!(offline["judgedAt"], about["gatheredAt"]);
    assert!(run(rig, &format!("gather {folder}"), 1).await.stderr.contains("not an empty folder"));
}

#[tokio::test]
async fn a_cluster_is_looked_at_opted_in_resized_and_opted_out() {
    let (rig, scratch) = (running(config()).await, Scratch::new("lifecycle"));
    shows(&rig, "status", 0, "status-not-opted-in").await;
    shows(&rig, "plan --check", 0, "plan-not-opted-in").await;
    assert!(run(&rig, "status --check", 6).await.stderr.contains("NotOptedIn"));
    assert!(run(&rig, "resize m6i.2xlarge --yes", 3).await.stderr.contains("has not opted in"));
    assert!(run(&rig, "opt-in", 3).await.stderr.contains("pass --yes"));
    let printed = parse_yaml(&run(&rig, "opt-in --dry-run=client -o yaml", 0).await.stdout);
    let metadata = json!({"name": "cluster", "namespace": "openshift-machine-api"});
    let expected = json!({"apiVersion": "machine.openshift.io/v1beta1", "kind": "ControlPlane", "metadata": metadata, "spec": {}});
    assert_eq!(printed, [expected]);
    assert!(
        rig.find(Kind::CONTROL_PLANE, "cluster").await.is_none()
            && rig.writes_to_others().iter().all(|it| it.contains("accessreviews"))
    );

    let foreseen = document(&rig, "plan").await;
    assert!(run(&rig, "opt-in --yes --wait", 0).await.stdout.ends_with("Every master is adopted.\n"));
    rig.wait_for_condition("RepairAllowed", "True Armed").await;
    rig.wait_for("the sets to open", |cluster| (0..3).all(|slot| !cluster.is_closed(slot))).await;
    for (slot, set) in foreseen["machineSets"].items().iter().enumerate() {
        assert_eq!(set["spec"]["template"], rig.cluster().set_of(slot)["spec"]["template"]);
    }
    shows(&rig, "status --check", 0, "status").await;
    shows(&rig, "plan", 0, "plan-at-rest").await;

    let patch = json!([{"op": "replace", "path": "/blockDevices/0/ebs/volumeSize", "value": 200}]);
    let wish = scratch
        .write("wish.json", control_plane(json!({"template": {"providerSpecPatch": patch}})).to_string());
    shows(&rig, &format!("plan -f {wish}"), 0, "plan-changed").await;
    let kinds = "controlplanes,machines,machinesets,machinehealthchecks,nodes,pods,pdb,configmaps";
    let dump = scratch.write("dump.yaml", rig.kubectl(&["get", kinds, "-A", "-o", "yaml"]).await.success());
    let live = document(&rig, &format!("plan -f {wish}")).await;
    let offline = dump::plan(&["--from", &dump, "-f", &wish]).await;
    assert_eq!((&live["steps"], &live["toReplace"]), (&offline["steps"], &offline["toReplace"]));
    assert_gathers(&rig, &scratch, &wish, &live).await;
    let larger_disk = document(&rig, "resize --disk 200Gi --dry-run").await;
    assert_eq!(larger_disk["plan"]["toReplace"], live["toReplace"]);
    assert_eq!(larger_disk["cluster"]["context"], "sandbox");
    assert!(run(&rig, "resize --cpu 8 --yes", 3).await.stderr.contains("names its sizes"));

    shows(&rig, "resize t3.micro --yes", 3, "resize-refused").await;
    shows(&rig, "resize m6i.2xlarge --dry-run", 0, "resize").await;
    shows(&rig, "replace master-1 --dry-run", 0, "replace").await;
    shows(&rig, "pause --yes", 0, "pause").await;
    run(&rig, "pause --wait", 0).await;
    run(&rig, "resize m6i.2xlarge --yes", 0).await;
    rig.wait_for_condition("Progressing", "False Paused").await;
    rig.wait_for("the template", |it| {
        (0..3).all(|slot| it.set_of(slot).provider_spec()["instanceType"] == "m6i.2xlarge")
    })
    .await;
    shows(&rig, "status", 0, "status-paused").await;
    assert!(run(&rig, "status --check", 6).await.stderr.contains("Check failed: RepairNotArmed"));
    shows(&rig, "resume --dry-run", 0, "resume").await;
    assert_eq!(rig.churn(), (0, vec![]));

    rig.edit(json!({"rollout": {"settleTime": SETTLE_TIME}})).await;
    let progress = run(&rig, "resume --yes --wait", 0).await.stdout;
    assert!(progress.contains("Slot 2: up to date\n") && !progress.contains('\x1b'), "{progress}");
    let mut timed = progress.lines().filter_map(|line| line.split_once(" Slot "));
    assert!(timed.any(|(time, _)| time.parse::<chrono::DateTime<chrono::Utc>>().is_ok()), "{progress}");
    let lines = progress.lines().filter(|line| line.starts_with("20")).count();
    assert!(lines <= 18, "{lines} lines:\n{progress}");
    run(&rig, "wait", 0).await;
    let masters = rig.list(Kind::MACHINE).await;
    assert!(
        masters.len() == 3 && masters.iter().all(|it| it.provider_spec()["instanceType"] == "m6i.2xlarge")
    );
    assert_eq!(rig.churn().1, column(&live["toReplace"], "machine"));

    run(&rig, "opt-out --yes --wait", 0).await;
    assert!(rig.find(Kind::CONTROL_PLANE, "cluster").await.is_none());
    let cluster = rig.wait_for("the opt-out", |cluster| cluster.control_plane().is_null()).await;
    assert_handed_back(&cluster, &masters.iter().map(Object::name).collect::<Vec<_>>());
    rig.observations().assert_safe();
}

#[tokio::test]
async fn exit_codes_tell_refused_rolled_back_timed_out_interrupted_and_done_apart() {
    let rig = running(config()).await;
    rig.opt_in(json!({"rollout": {"maxAttempts": 1}})).await;
    shows(&rig, "retry --yes", 3, "retry-refused").await;
    shows(&rig, "replace 7 --yes", 3, "replace-refused").await;

    rig.break_provisioning(Provisioning::Fails("no capacity \x1b[2J"));
    let failed = run(&rig, "resize m6i.2xlarge --yes --wait", 4).await;
    assert!(flat(&failed.stderr).contains("no capacity \\u001b[2J") && !failed.stdout.contains('\x1b'));
    rig.wait_for_condition("RepairAllowed", "True Armed").await;
    shows(&rig, "status", 0, "status-rolled-back").await;
    run(&rig, "wait", 4).await;
    shows(&rig, "retry --dry-run", 0, "retry").await;
    run(&rig, "retry --yes --wait", 4).await;
    assert_eq!(rig.churn().0, 2, "the retry must not end on the rollback before it");
    run(&rig, "replace 1 --yes --wait", 4).await;

    rig.fix_provisioning();
    rig.break_provisioning(Provisioning::Held);
    let timed_out = run(&rig, "retry --yes --wait --timeout 1s -o json", 5).await;
    let report: Value = serde_json::from_str(&timed_out.stdout).unwrap();
    assert_eq!((report["result"].text(), &report["changed"]), ("TimedOut", &json!(true)));
    let mut waiting = Session::piped(&rig, "resize m6i.2xlarge --wait");
    waiting.expect("Slot 0: Provisioning").await;
    waiting.interrupt();
    assert!(flat(&waiting.end(130).await).contains("Stopped waiting. The change itself goes on"));

    rig.fix_provisioning();
    run(&rig, "resize m6i.2xlarge --wait", 0).await;
    rig.wait_for("the new size", |cluster| cluster.sizes() == ["m6i.2xlarge"; 3]).await;
}

#[tokio::test]
async fn edits_warn_of_git_and_resize_keeps_out_of_autoscalings_way() {
    let (rig, scratch) = (running(config()).await, Scratch::new("gitops"));
    let sizes = json!([{"maxWorkers": 1, "instanceType": "m6i.xlarge"}, {"instanceType": "m6i.2xlarge"}]);
    let spec =
        json!({"paused": false, "rollout": {"strategy": "RollingUpdate"}, "autoscaling": {"sizes": sizes}});
    let file = scratch.write("from-git.json", control_plane(spec).to_string());
    let apply = format!(
        "apply --server-side --field-manager=kustomize-controller -n openshift-machine-api -f {file}"
    );
    rig.kubectl(&words(&apply)).await.success();
    rig.wait_for_condition("RepairAllowed", "True Armed").await;

    assert!(flat(&run(&rig, "pause --dry-run", 0).await.stdout).contains("Flux tracks /spec/paused"));
    assert!(
        flat(&run(&rig, "opt-out --dry-run", 0).await.stdout).contains("Flux tracks ControlPlane cluster")
    );
    assert_eq!(document(&rig, "replace 0 --dry-run").await["warnings"], json!([]));
    let unseen = "Git leaves out /spec/rollout/paused of ControlPlane cluster, so Flux will neither see this nor undo it";
    assert!(flat(&run(&rig, "pause --rollout --dry-run", 0).await.stdout).contains(unseen));
    assert!(run(&rig, "resize m6i.4xlarge --yes", 3).await.stderr.contains("--stop-autoscaling"));
    let by_hand = document(&rig, "resize m6i.4xlarge --stop-autoscaling --dry-run").await;
    let one_edit = json!({"autoscaling": null, "template": {"instanceType": "m6i.4xlarge"}});
    assert_eq!(by_hand["edits"][0]["body"]["spec"], one_edit);

    assert_eq!(document(&rig, "plan").await["toReplace"], json!([]));
    for name in ["worker-0", "worker-1"] {
        rig.create(&dump::object("v1", "Node", None, name, json!({}))).await;
    }
    assert_eq!(document(&rig, "plan").await["toReplace"][2]["changes"][0]["to"], "m6i.2xlarge");
}

#[tokio::test]
async fn with_no_controller_status_says_so_and_force_opts_out_by_the_same_steps() {
    let rig = Rig::adopted(config().hostile_etcd(Duration::from_millis(500)), json!({})).await;
    let [a, b, c] = rig.first_masters();
    rig.wait_for_condition("RepairAllowed", "True Armed").await;
    shows(&rig, "opt-out --dry-run", 0, "opt-out").await;
    rig.quorate.signal(Signal::TERM);
    rig.quorate.wait_for_exit().await;
    let at_rest = document(&rig, "status").await;
    assert_eq!(
        (at_rest["controller"].text(), column(&at_rest["problems"], "reason")),
        ("NoLease", vec!["NoController"])
    );

    rig.set_guard_ready(b, false);
    rig.wait_for("the guard", |cluster| cluster.guard_of(b).is_some_and(|guard| !guard.is("Ready"))).await;
    shows(&rig, "status", 0, "status-at-risk").await;
    rig.set_guard_ready(b, true);

    rig.break_provisioning(Provisioning::Held);
    rig.delete(Kind::MACHINE, a).await;
    let d = rig.wait_for_new_master(1).await;
    run(&rig, "opt-out --yes --wait --timeout 1s", 5).await;
    run(&rig, "opt-out --force", 3).await;
    let forced = Session::piped(&rig, "opt-out --force --yes");
    rig.wait_until_held(a, "SlotNotFilled").await;
    rig.fix_provisioning();
    assert!(forced.end(0).await.ends_with("Opted out. Every master keeps running.\n"));
    let cluster = rig.wait_for("the opt-out", |it| it.control_plane().is_null() && it.is_steady(3)).await;
    assert_handed_back(&cluster, &[b, c, &d]);
    rig.observations().assert_safe();
}

#[tokio::test]
async fn a_size_that_autoscaling_has_given_up_on_can_be_retried() {
    let rig = Rig::adopted(config(), json!({})).await;
    rig.quorate.kill();
    assert!(run(&rig, "retry --yes", 3).await.stderr.contains("No change was rolled back"));
    let autoscaling = json!({"instanceType": "m6i.xlarge", "rolledBack": ["m6i.4xlarge"]});
    rig.patch_status(Kind::CONTROL_PLANE, "cluster", json!({"autoscaling": autoscaling})).await;
    run(&rig, "retry --yes", 0).await;
    assert!(rig.get(Kind::CONTROL_PLANE, "cluster").await.annotation(&format!("{PREFIX}retry")).is_some());
}
