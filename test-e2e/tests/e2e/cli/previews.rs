//! `plan -f`, from files.

use quorate_e2e::run_quorate;
use serde_json::json;

use super::{dump::*, *};

const FIVE: [&str; 5] = ["us-east-1a", "us-east-1b", "us-east-1c", "us-east-1a", "us-east-1c"];

async fn preview(scratch: &Scratch, objects: &[Value], spec: Value) -> Value {
    let wish = scratch.write("wish.yaml", yaml(&[control_plane(spec)]));
    plan(&["--from", &scratch.write("dump.yaml", yaml(objects)), "-f", &wish]).await
}

#[tokio::test]
async fn a_new_tier_previews_as_a_resize_of_every_master_at_its_time() {
    let scratch = Scratch::new("tier");
    let spec = |max_workers: usize| {
        let sizes = json!([{"maxWorkers": max_workers, "instanceType": "m6i.xlarge"}, {"instanceType": "m6i.4xlarge"}]);
        json!({"rollout": {"strategy": "RollingUpdate"}, "autoscaling": {"sizes": sizes}})
    };
    for zones in [&ZONES[..], &FIVE] {
        let objects = cluster(zones, 4);
        assert_eq!(preview(&scratch, &objects, spec(4)).await["toReplace"], json!([]));
        let plan = preview(&scratch, &objects, spec(3)).await;
        let changes = json!([{"path": "/instanceType", "from": "m6i.xlarge", "to": "m6i.4xlarge"}]);
        let turn = |slot| json!({"machine": format!("master-{slot}"), "slot": slot, "cause": "Outdated", "changes": changes, "notBefore": null});
        assert_eq!(plan["toReplace"], (0..zones.len()).map(turn).collect::<Value>());
        assert!(
            plan["notStarting"]["message"].text().contains("m6i.4xlarge at 2027-01-04T12:15:00Z"),
            "{plan:#}"
        );
    }
}

#[tokio::test]
async fn a_preview_counts_the_nodes_that_the_new_spec_asks_for() {
    let (scratch, mut objects) = (Scratch::new("counted"), cluster(&ZONES, 4));
    let worker = objects.iter_mut().find(|object| object.name() == "worker-0").unwrap();
    worker["metadata"]["labels"] = json!({"role": "infra"});
    worker["status"] = json!({"conditions": [{"type": "Ready", "status": "True"}]});
    let sizes = json!([{"maxWorkers": 1, "instanceType": "m6i.xlarge"}, {"instanceType": "m6i.4xlarge"}]);
    for (workers, turns, said) in [
        (json!({}), 3, "Ready or not"),
        (json!({"selector": {"matchLabels": {"role": "infra"}}}), 0, "matches role=infra"),
        (json!({"readyOnly": true}), 0, "while it is Ready"),
    ] {
        let autoscaling = json!({"sizes": sizes, "workers": workers});
        let spec = json!({"rollout": {"strategy": "RollingUpdate"}, "autoscaling": autoscaling});
        let plan = preview(&scratch, &objects, spec).await;
        assert!(
            plan["toReplace"].items().len() == turns && plan["autoscaling"].text().contains(said),
            "{plan:#}"
        );
    }
}

#[tokio::test]
async fn a_removed_domain_previews_as_a_move_of_its_masters_alone() {
    let scratch = Scratch::new("domain");
    let spec = |zones: &[&str]| {
        let domain = |zone| json!({"name": zone, "providerSpecPatch": [{"op": "add", "path": "/placement/availabilityZone", "value": zone}]});
        json!({"failureDomains": zones.iter().map(domain).collect::<Value>()})
    };
    let moves_of_five = [("master-2", "us-east-1b"), ("master-4", "us-east-1a")];
    for (zones, moves) in [(&ZONES[..], &[("master-2", "us-east-1a")][..]), (&FIVE, &moves_of_five)] {
        let objects = cluster(zones, 0);
        assert_eq!(preview(&scratch, &objects, spec(&ZONES)).await["toReplace"], json!([]));
        let plan = preview(&scratch, &objects, spec(&ZONES[..2])).await;
        let turns = plan["toReplace"].items().iter();
        let planned: Vec<_> =
            turns.map(|turn| (turn["machine"].text(), turn["changes"][0]["to"].text())).collect();
        assert_eq!((&planned[..], plan["notStarting"]["reason"].text()), (moves, "OnDelete"));
    }
}

#[tokio::test]
async fn a_spec_that_cannot_work_is_told_from_a_file_that_cannot_be_read() {
    let (scratch, objects) = (Scratch::new("bad-spec"), cluster(&ZONES, 0));
    let plan = preview(&scratch, &objects, json!({"template": {"instanceType": "t3.micro"}})).await;
    assert!(plan["invalidSpec"]["message"].text().starts_with("spec.template.instanceType: t3.micro"));
    assert_eq!((&plan["toReplace"], column(&plan["problems"], "reason")), (&json!([]), vec!["InvalidSpec"]));

    let typo = scratch
        .write("typo.yaml", yaml(&[control_plane(json!({"template": {"instancetype": "m6i.2xlarge"}}))]));
    let output =
        run_quorate(&["plan", "--from", &scratch.write("dump.yaml", yaml(&objects)), "-f", &typo]).await;
    assert_eq!(output.status.code(), Some(1));
    assert!(output.stderr.contains("spec.template.instancetype is not a field"), "{}", output.stderr);
}

#[tokio::test]
async fn a_refused_cluster_gets_every_reason_and_its_sets() {
    let (scratch, mut objects) = (Scratch::new("refused"), cluster(&ZONES, 0));
    objects.retain(|object| object["kind"] != "PodDisruptionBudget");
    let namespace = Some("openshift-machine-api");
    objects.push(object("machine.openshift.io/v1beta1", "MachineHealthCheck", namespace, "all", json!({})));
    let dump = scratch.write("dump.yaml", yaml(&objects));
    assert_snapshot("plan-refused", &run_quorate(&["plan", "--from", &dump]).await.success());
    assert_eq!(run_quorate(&["plan", "--check", "--from", &dump]).await.status.code(), Some(6));
}

#[tokio::test]
async fn a_master_that_waits_for_a_balancer_is_not_previewed_as_released() {
    let (scratch, mut objects) = (Scratch::new("draining"), cluster(&ZONES, 0));
    let hooks = json!({"preTerminate": [{"name": "ControlPlaneDeparture", "owner": "quorate"}]});
    let mut leaving = master_machine("leaving", default_provider_spec(ZONES[0]));
    json_patch::merge(
        &mut leaving,
        &json!({"metadata": {"deletionTimestamp": TIME, "labels": {crate::support::rig::SLOT: "0"}}, "spec": {"lifecycleHooks": hooks}}),
    );
    objects.extend([leaving, control_plane(json!({}))]);
    let is_released = |plan: &Value| column(&plan["steps"], "reason").contains(&"Departed");
    assert!(is_released(&preview(&scratch, &objects, json!({})).await));

    let wait = json!({"reason": "LoadBalancerDraining", "subject": "Machine/leaving", "message": "leaving is Draining."});
    objects.last_mut().unwrap()["status"] = json!({"waits": [wait]});
    let plan = preview(&scratch, &objects, json!({})).await;
    assert!(!is_released(&plan) && plan["waits"].items().contains(&wait), "{plan:#}");
    assert!(!column(&plan["waits"], "reason").contains(&"Unreadable"), "no workers are needed here");
}

#[tokio::test]
async fn without_quorum_no_command_that_needs_the_api_is_advised() {
    let mut objects = cluster(&ZONES, 0);
    let dead = objects.iter_mut().filter(|it| it["kind"] == "Node").skip(1);
    dead.for_each(|node| node["status"]["conditions"][0]["status"] = json!("Unknown"));
    objects.push(control_plane(json!({})));
    let scratch = Scratch::new("no-quorum");
    let arguments = ["--from", &scratch.write("dump.yaml", yaml(&objects)), "--at", "2027-01-04T14:00:00Z"];
    let document = plan(&arguments).await;
    assert_eq!(document["status"]["machines"][1]["downSince"], TIME);
    assert!(document["waits"].to_string().contains("kubectl"), "{document:#}");
    let screen = run_quorate(&[&["plan"], &arguments[..]].concat()).await.success();
    assert!(screen.contains("Not until quorum is back") && !screen.contains("kubectl"), "{screen}");
}

#[tokio::test]
async fn the_json_document_keeps_its_fields() {
    fn fields(value: &Value, path: &str) -> Vec<String> {
        match value {
            Value::Object(entries) if path != ".machineSets[]" => {
                entries.iter().flat_map(|(key, value)| fields(value, &format!("{path}.{key}"))).collect()
            }
            Value::Array(items) if !items.is_empty() => fields(&items[0], &format!("{path}[]")),
            _ => vec![format!("{path}\n")],
        }
    }
    let mut objects = cluster(&ZONES, 0);
    objects.push(control_plane(json!({})));
    let plan =
        preview(&Scratch::new("fields"), &objects, json!({"template": {"instanceType": "m6i.2xlarge"}}))
            .await;
    let mut fields = fields(&plan, "");
    fields.sort();
    assert_snapshot("plan-fields", &fields.concat());
}
