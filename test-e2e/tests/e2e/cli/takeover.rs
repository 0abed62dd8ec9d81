use quorate_e2e::Kind;
use serde_json::json;

use super::*;
use crate::support::rig::*;

const TEMPLATE: &str = "machines_v1beta1_machine_openshift_io";
const SET: Kind = Kind::CONTROL_PLANE_MACHINE_SET;

fn control_plane_machine_set(state: &str, size: &str) -> Value {
    let domain = |zone| {
        let filters = &default_provider_spec(zone)["subnet"]["filters"];
        json!({"placement": {"availabilityZone": zone}, "subnet": {"type": "Filters", "filters": filters}})
    };
    let mut provider_spec = default_provider_spec("");
    provider_spec["instanceType"] = json!(size);
    let labels = &master_machine("", Value::Null)["metadata"]["labels"];
    let template = json!({
        "metadata": {"labels": labels},
        "failureDomains": {"platform": "AWS", "aws": ZONES.map(domain)},
        "spec": {"providerSpec": {"value": provider_spec}},
    });
    let spec = json!({
        "state": state,
        "replicas": 3,
        "selector": {"matchLabels": labels},
        "strategy": {"type": "RollingUpdate"},
        "template": {"machineType": TEMPLATE, TEMPLATE: template},
    });
    dump::object(SET.api_version, SET.name, SET.namespace, "cluster", json!({"spec": spec}))
}

#[tokio::test]
async fn before_quorate_is_installed_a_takeover_can_be_previewed_and_says_what_is_missing() {
    let sandbox = config().start().await;
    sandbox.create(&control_plane_machine_set("Active", "m6i.xlarge")).await;
    for (flag, code) in [("--dry-run", 0), ("--yes", 3)] {
        let output = run(&sandbox, &format!("opt-in --from-cpms {flag}"), code).await;
        let said = flat(&(output.stdout + &output.stderr));
        assert!(
            said.contains("The cluster lacks quorate's CRD") && said.contains("quorate install"),
            "{said}"
        );
    }
    assert_eq!(sandbox.proxy().writes().len(), 0);
}

#[tokio::test]
async fn the_masters_go_from_a_control_plane_machine_set_and_back_and_none_is_replaced() {
    let rig = Rig::running(config()).await;
    rig.eventually("the Lease", async || rig.find(Kind::LEASE, "quorate").await.is_some()).await;
    assert!(flat(&run(&rig, "opt-in --from-cpms --yes", 3).await.stderr).contains("nothing to take over"));
    let mut set = control_plane_machine_set("Active", "m6i.2xlarge");
    set["metadata"]["finalizers"] = json!(["controlplanemachineset.machine.openshift.io"]);
    let uid = rig.create(&set).await.uid().to_owned();
    let owner = json!({"apiVersion": SET.api_version, "kind": SET.name, "name": "cluster", "uid": uid, "controller": true});
    for master in rig.first_masters::<3>() {
        rig.patch(Kind::MACHINE, master, json!({"metadata": {"ownerReferences": [owner]}})).await;
    }
    assert_eq!(document(&rig, "status").await["next"]["command"], "quorate opt-in --from-cpms");
    assert!(flat(&run(&rig, "plan", 0).await.stdout).contains("Take over with `quorate opt-in --from-cpms`"));
    assert!(flat(&run(&rig, "opt-in --yes", 3).await.stderr).contains("Pass --from-cpms"));
    assert!(
        flat(&run(&rig, "opt-in --from-cpms --yes", 3).await.stderr)
            .contains("taking over would replace them")
    );
    rig.patch(SET, "cluster", json!({"spec": control_plane_machine_set("Active", "m6i.xlarge")["spec"]}))
        .await;

    let rival = dump::object(
        Kind::MACHINE.api_version,
        "MachineHealthCheck",
        SET.namespace,
        "control-plane",
        json!({
            "spec": {"selector": {"matchLabels": {"a": "b"}}, "unhealthyConditions": [{"type": "Ready", "status": "False", "timeout": "1h"}]},
        }),
    );
    rig.create(&rival).await;
    assert!(run(&rig, "opt-in --from-cpms --yes", 3).await.stdout.contains("NameTaken"));
    rig.delete(Kind::HEALTH_CHECK, "control-plane").await;
    rig.proxy().refuse(403, |request| request.is("POST", Kind::CONTROL_PLANE));
    let scratch = Scratch::new("takeover");
    let (taken, copy) =
        (scratch.write("taken.yaml", "mine"), scratch.0.join("set.yaml").display().to_string());
    run(&rig, &format!("opt-in --from-cpms --yes --save-to {copy}"), 1).await;
    rig.proxy().clear_faults();
    assert!(
        run(&rig, &format!("opt-in --from-cpms --yes --save-to {taken}"), 1)
            .await
            .stderr
            .contains("nothing was changed")
    );
    assert!(rig.find(Kind::CONTROL_PLANE, "cluster").await.is_none());
    let saved = quorate_e2e::parse_yaml(&std::fs::read_to_string(&copy).unwrap());
    assert_eq!(saved[0]["spec"], rig.get(SET, "cluster").await["spec"]);
    assert!(!rig.get(SET, "cluster").await.is_deleting());

    shows(&rig, "opt-in --from-cpms --dry-run", 0, "opt-in-from-cpms").await;
    let printed = document(&rig, "opt-in --from-cpms --dry-run").await;
    let takeover = Session::piped(&rig, &format!("opt-in --from-cpms --yes --wait --save-to {copy}"));
    // The set's operator takes its finalizer off, and OpenShift then makes an Inactive set.
    rig.eventually("the orphaning", async || {
        let set = rig.get(SET, "cluster").await;
        set.is_deleting() && set["metadata"]["finalizers"].items().len() == 1
    })
    .await;
    rig.patch(SET, "cluster", json!({"metadata": {"finalizers": null}})).await;
    rig.create(&control_plane_machine_set("Inactive", "m6i.4xlarge")).await;
    takeover.end(0).await;

    rig.wait_for_condition("UpToDate", "True UpToDate").await;
    let cluster = rig.cluster();
    let spec = &cluster.control_plane()["spec"];
    assert_eq!(
        (spec["rollout"]["strategy"].text(), spec["template"]["instanceType"].text()),
        ("RollingUpdate", "m6i.xlarge")
    );
    assert_eq!(spec["failureDomains"], printed["spec"]["failureDomains"]);
    assert_eq!(column(&cluster.status()["machines"], "failureDomain"), ZONES);
    assert!(run(&rig, "opt-in --from-cpms --yes", 0).await.stdout.contains("already as asked"));
    rig.assert_untouched().await;
    hand_back(&rig).await;
}

/// The Inactive set is for another size, so activating it as it is would replace every master.
async fn hand_back(rig: &Rig) {
    let assert_is_active = async || {
        let (spec, installed) =
            (&rig.get(SET, "cluster").await["spec"], control_plane_machine_set("Active", "m6i.xlarge"));
        let (template, installed) = (&spec["template"][TEMPLATE], &installed["spec"]["template"][TEMPLATE]);
        assert_eq!([&spec["state"], &spec["strategy"]["type"]], ["Active", "OnDelete"]);
        assert_eq!(template["failureDomains"], installed["failureDomains"]);
        assert_eq!(template["spec"]["providerSpec"]["value"]["instanceType"], "m6i.xlarge");
    };
    let is_the_write = |request: &quorate_e2e::Request| request.is("PATCH", SET);
    rig.proxy().refuse(422, is_the_write);
    assert!(flat(&run(rig, "opt-out --to-cpms --yes", 3).await.stderr).contains("would not take the set"));
    assert!(!rig.get(Kind::CONTROL_PLANE, "cluster").await.is_deleting());
    rig.proxy().clear_faults();
    let planned = document(rig, "opt-out --to-cpms --dry-run").await;
    assert_eq!(column(&planned["edits"], "verb"), ["delete", "patch"]);
    assert_eq!(rig.get(SET, "cluster").await["spec"]["state"], "Inactive");

    run(rig, "opt-out --to-cpms --yes", 0).await;
    assert_is_active().await;
    let masters = rig.first_masters::<3>();
    assert_handed_back(&rig.wait_for("the opt-out", |it| it.control_plane().is_null()).await, &masters);
    assert!(run(rig, "opt-out --to-cpms --yes", 0).await.stdout.contains("already as asked"));

    rig.delete(SET, "cluster").await;
    let resize = async |size: &str| {
        let patch = json!({"spec": {"providerSpec": {"value": {"instanceType": size}}}});
        rig.patch(Kind::MACHINE, masters[1], patch).await
    };
    resize("m6i.2xlarge").await;
    assert!(flat(&run(rig, "opt-out --to-cpms --yes", 3).await.stderr).contains("would replace one of them"));
    resize("m6i.xlarge").await;
    run(rig, "opt-out --to-cpms --yes", 0).await;
    assert_is_active().await;
    assert_eq!(rig.churn(), (0, vec![]));
}
