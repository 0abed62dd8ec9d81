//! What only a real API server shows of autoscaling: the metrics' API, and which Nodes a count takes in.

use quorate_e2e::{Config, Object, Provisioning};
use serde_json::{Value, json};

use crate::support::rig::*;

/// Gives why the preview says that nothing starts.
async fn shrink(rig: &Rig, flags: &[&str]) -> Value {
    let output = rig.run_quorate(&[&["resize", "m6i.xlarge", "--yes", "-o", "json"], flags].concat()).await;
    serde_json::from_str::<Value>(&output.success()).unwrap()["plan"]["notStarting"]["reason"].take()
}

#[tokio::test]
async fn served_metrics_hold_a_shrink_until_a_person_insists_and_take_the_masters_up() {
    let mut provider_spec = quorate_e2e::default_provider_spec("us-east-1a");
    provider_spec["instanceType"] = "m6i.2xlarge".into();
    let rig = Rig::adopted(Config::light().provider_spec(provider_spec), json!({})).await;
    // No new master comes, so the three keep their Nodes.
    rig.break_provisioning_where(|_| true, Provisioning::Held);
    rig.serve_metrics().await;
    rig.post_samples().await;
    let has_read_metrics = || rig.proxy().requests().iter().any(|it| it.path.contains("metrics.k8s.io"));
    assert!(!has_read_metrics());

    assert_eq!(shrink(&rig, &[]).await, "WouldOverload");
    rig.wait_for_condition("Progressing", "False WouldOverload").await;
    assert!(has_read_metrics() && rig.churn() == (0, vec![]));
    assert_eq!(shrink(&rig, &["--allow-overload"]).await, Value::Null);
    rig.wait_for_new_master(1).await;
    rig.edit(json!({"template": null})).await;
    rig.wait_for_condition("UpToDate", "True UpToDate").await;

    let sizes = json!([{"maxWorkers": 9, "instanceType": "m6i.2xlarge"}, {"instanceType": "m6i.4xlarge"}]);
    rig.edit(json!({"autoscaling": {"sizes": sizes, "scaleUpAfter": "1s", "maxLoadPercent": 66}})).await;
    let choice = || rig.cluster().events().into_iter().find(|event| event["reason"] == "SizeChosen").cloned();
    rig.eventually("a choice", async || {
        rig.post_samples().await;
        choice().is_some()
    })
    .await;
    let message = choice().unwrap()["message"].text().to_owned();
    assert!(
        message.contains("to m6i.4xlarge, cause Load") && message.contains("80% of their CPU and 26%"),
        "{message}"
    );
    rig.wait_for("the cause in status", |it| it.status()["autoscaling"]["cause"] == "Load").await;
}

#[tokio::test]
async fn only_the_nodes_that_the_spec_asks_for_are_counted_over_several_pages() {
    let autoscaling = json!({"sizes": [{"instanceType": "m6i.xlarge"}]});
    let spec = json!({"rollout": {"strategy": "RollingUpdate"}, "autoscaling": autoscaling});
    let rig = Rig::adopted(Config::light(), spec).await;
    let node = |number| {
        let role = if number < 2 { "infra" } else { "worker" };
        let ready = json!([{"type": "Ready", "status": if number == 50 { "Unknown" } else { "True" }}]);
        let labels = json!({"role": role, quorate_e2e::UNWATCHED_LABEL: "worker"});
        let metadata = json!({"name": format!("node-{number}"), "labels": labels});
        json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": {"conditions": ready}})
    };
    rig.apply_unwatched((0..104).map(node).collect()).await;
    let no_infra = json!({"matchExpressions": [{"key": "role", "operator": "NotIn", "values": ["infra"]}]});
    for (workers, count) in
        [(json!({"selector": no_infra}), 102.0), (json!({"readyOnly": true}), 101.0), (Value::Null, 104.0)]
    {
        rig.edit(json!({"autoscaling": {"workers": workers}})).await;
        rig.eventually("the count", async || rig.quorate.metric("quorate_workers").await == Some(count))
            .await;
    }

    let mistyped = json!({"matchExpressions": [{"key": "role", "operator": "Isnt"}]});
    rig.edit(json!({"autoscaling": {"workers": {"selector": mistyped}}})).await;
    assert!(rig.wait_for_condition("Degraded", "True Unreadable").await.contains("workers.selector"));
}
