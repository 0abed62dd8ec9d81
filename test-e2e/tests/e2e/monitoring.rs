//! The metrics, the alerts, the dashboard and the log.

use std::{collections::BTreeSet, fs, path::Path};

use quorate_e2e::{Kind, Object, Provisioning, QuorateOptions, parse_yaml, run_program};
use serde_json::{Value, json};

use crate::support::rig::*;

const ALERTS: &str = include_str!("../../../manifests/monitoring/alerts.yaml");
const DASHBOARD: &str = include_str!("../../../manifests/dashboard/quorate.json");
const RUNBOOK: &str = include_str!("../../../docs/runbook.md");
const ALERT_TESTS: &str = include_str!("../fixtures/alert-tests.yaml");

fn alerts() -> Vec<Value> {
    let rules = parse_yaml(ALERTS).remove(0);
    rules["spec"]["groups"].items().iter().flat_map(|group| group["rules"].items()).cloned().collect()
}

fn panel_queries() -> Vec<Value> {
    let dashboard: Value = serde_json::from_str(DASHBOARD).unwrap();
    dashboard["panels"].items().iter().flat_map(|panel| panel["targets"].items()).cloned().collect()
}

fn metric_names(text: &str) -> BTreeSet<&str> {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    words.filter(|word| word.starts_with("quorate_")).collect()
}

async fn promtool(arguments: &[&str], input: &str) {
    let output = run_program("promtool", arguments, input).await;
    assert!(output.status.success(), "promtool {arguments:?}:\n{}{}", output.stdout, output.stderr);
}

#[tokio::test]
async fn promtool_accepts_every_query_and_each_alert_fires_when_it_should_and_not_before() {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("promtool");
    fs::create_dir_all(&folder).unwrap();
    let write = |name: &str, text: &str| {
        fs::write(folder.join(name), text).unwrap();
        folder.join(name).display().to_string()
    };
    let record =
        |(index, query): (usize, &Value)| json!({"record": format!("panel:{index}"), "expr": query["expr"]});
    let records: Vec<_> = panel_queries().iter().enumerate().map(record).collect();
    let panels = write("panels.json", &json!({"groups": [{"name": "panels", "rules": records}]}).to_string());
    let rules = write("rules.json", &parse_yaml(ALERTS)[0]["spec"].to_string());

    promtool(&["check", "rules", &rules, &panels], "").await;
    promtool(&["test", "rules", &write("tests.yaml", ALERT_TESTS)], "").await;
    for alert in alerts() {
        let name = alert["alert"].text();
        assert!(ALERT_TESTS.contains(&format!(r#"alertname="{name}""#)), "no test makes {name} fire");
    }
}

/// The console leaves out a panel of any other type, and fills in only these variables. Where no series has the label,
/// `$cluster` is empty, and with `includeAll` it would be `.+`, which matches nothing.
#[test]
fn openshifts_console_can_draw_every_panel_and_each_query_keeps_to_the_chosen_cluster() {
    let dashboard: Value = serde_json::from_str(DASHBOARD).unwrap();
    for panel in dashboard["panels"].items() {
        assert!(["graph", "singlestat"].contains(&panel["type"].text()) && panel["span"].is_u64(), "{panel}");
    }
    for query in panel_queries().iter().map(|it| it["expr"].text()) {
        let scoped = query.matches(r#"{cluster=~"$cluster"}"#).count();
        assert_eq!([query.matches("quorate_").count(), query.matches('$').count()], [scoped; 2], "{query}");
    }
    let variable = &dashboard["templating"]["list"][1];
    assert!(variable["name"] == "cluster" && variable["type"] == "query" && variable["includeAll"].is_null());
}

#[test]
fn every_alert_links_to_its_own_section_of_the_runbook() {
    assert_eq!(alerts().len(), RUNBOOK.matches("\n## Quorate").count());
    for alert in alerts() {
        let name = alert["alert"].text();
        assert_eq!(alert["annotations"]["runbook"], format!("docs/runbook.md#{}", name.to_lowercase()));
        assert!(RUNBOOK.contains(&format!("\n## {name}\n")), "the runbook has no section {name}");
    }
}

#[tokio::test]
async fn the_leader_serves_every_metric_that_an_alert_or_a_panel_names_and_a_standby_none_of_the_clusters() {
    let rig = Rig::balanced(hostile(), json!({})).await;
    let [a, b, _] = rig.first_masters();
    let standby =
        rig.spawn_quorate(QuorateOptions { arguments: &["--log-format=json"], ..Default::default() });
    rig.break_provisioning(Provisioning::Held);
    rig.delete(Kind::MACHINE, a).await;
    let held = &format!(r#"quorate_deletions_held{{machine="{a}",reason="SlotNotFilled"}}"#);
    rig.eventually("the hold to be counted", async || rig.quorate.metric(held).await == Some(1.0)).await;
    let during = rig.quorate.metrics().await;
    rig.fix_provisioning();
    rig.wait_until_replaced(&[a], 3).await;
    let replaced = r#"quorate_replacements_total{cause="Deleted",result="Succeeded"}"#;
    rig.eventually("the replacement to be counted", async || rig.quorate.metric(replaced).await == Some(1.0))
        .await;
    let after = rig.quorate.metrics().await;
    rig.edit(json!({"rollout": {"paused": true}})).await;
    let pause = r#"quorate_paused{reason="RolloutPaused"}"#;
    rig.eventually("the pause to show", async || rig.quorate.metric(pause).await == Some(1.0)).await;
    let paused = rig.quorate.metrics().await;
    assert!(!after.contains("quorate_paused") && !during.contains("quorate_last_replacement"));

    for _ in 0..3 {
        let down = &format!(r#"quorate_master_down{{machine="{b}",reason="NodeNotReady"}}"#);
        for is_ready in [false, true] {
            rig.set_node_ready(b, is_ready);
            let shows = async || rig.quorate.metric(down).await.is_none() == is_ready;
            rig.eventually("the gauge to follow", shows).await;
            rig.wait_for("status to follow", |it| it.status_of(b)["ready"] == is_ready).await;
        }
    }
    rig.kill(b).await;
    rig.wait_until_held(b, "MasterUnhealthy").await;
    let flapping = rig.quorate.metrics().await;

    for text in [&during, &paused, &flapping] {
        promtool(&["check", "metrics"], text).await;
    }
    let lines = [&during, &paused, &flapping].into_iter().flat_map(|text| text.lines());
    let samples = lines.filter(|line| !line.starts_with('#')).collect::<Vec<_>>().join("\n");
    for query in alerts().iter().chain(&panel_queries()).map(|source| source["expr"].text()) {
        let named = metric_names(query);
        assert!(!named.is_empty() && named.is_subset(&metric_names(&samples)), "{query}\n{samples}");
    }
    for line in [
        "quorate_leader 1",
        "quorate_healthy_voters 3",
        "quorate_tolerable_failures 1",
        r#"quorate_condition{reason="Armed",status="True",type="RepairAllowed"} 1"#,
        r#"quorate_condition{reason="InStep",status="True",type="LoadBalancersSynced"} 1"#,
    ] {
        assert!(samples.lines().any(|sample| sample == line), "{line}\n{samples}");
    }
    assert!(!after.contains("quorate_deletions_held"));

    rig.eventually("the standby to say so", async || standby.log().contains("standing by")).await;
    assert_eq!(standby.metric("quorate_leader").await, Some(0.0));
    assert_eq!(standby.metric("quorate_tolerable_failures").await, None);
    for line in standby.log().lines() {
        let entry: Value = serde_json::from_str(line).unwrap();
        assert!(["timestamp", "level", "message"].iter().all(|field| entry[field].is_string()), "{line}");
    }
}

#[tokio::test]
async fn while_the_control_plane_cannot_be_read_quorum_counts_as_at_risk_and_no_gauge_is_stale() {
    let rig = Rig::adopted(quorate_e2e::Config::light(), json!({})).await;
    let tolerable = async || rig.quorate.metric("quorate_tolerable_failures").await;
    rig.eventually("the gauge", async || tolerable().await == Some(1.0)).await;
    rig.proxy().refuse(403, |request| request.is("GET", Kind::CONTROL_PLANE));
    rig.proxy().cut_connections();
    rig.eventually("the gauge to drop", async || tolerable().await == Some(0.0)).await;
    assert_eq!(rig.quorate.metric("quorate_healthy_voters").await, None);
    assert_eq!(rig.quorate.metric("quorate_leader").await, Some(1.0));
}
