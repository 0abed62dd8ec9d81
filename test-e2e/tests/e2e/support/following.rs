//! Two scenarios that run in both modes: the size follows the workers, and the masters follow the zones.

use quorate_e2e::{Cluster, Kind, Object, Provisioning};
use serde_json::{Value, json};

use super::rig::*;

pub const ZONES: &[&str] = &["us-east-1a", "us-east-1b", "us-east-1c"];

pub fn autoscaling() -> Value {
    let sizes = json!([{"maxWorkers": 2, "instanceType": "m6i.xlarge"}, {"instanceType": "m6i.4xlarge"}]);
    json!({"rollout": {"strategy": "RollingUpdate"}, "autoscaling": {"sizes": sizes, "scaleUpAfter": "4s"}})
}

pub fn domains(zones: &[&str]) -> Value {
    let domain = |zone: &&str| {
        let own = quorate_e2e::default_provider_spec(zone);
        let set = |path: &str| json!({"op": "replace", "path": path, "value": own.pointer(path)});
        json!({"name": zone, "providerSpecPatch": [set("/placement/availabilityZone"), set("/subnet")]})
    };
    json!({"rollout": {"strategy": "RollingUpdate"}, "failureDomains": zones.iter().map(domain).collect::<Vec<_>>()})
}

async fn add_worker(rig: &Rig, name: &str) {
    let metadata = json!({"name": name, "labels": {"node-role.kubernetes.io/worker": ""}});
    rig.create(&json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata})).await;
}

pub fn zones(cluster: &Cluster) -> Vec<&str> {
    cluster
        .masters()
        .iter()
        .map(|machine| machine.provider_spec()["placement"]["availabilityZone"].text())
        .collect()
}

/// Runs a scenario while a client writes through HAProxy, and checks its writes and quorum.
pub async fn while_a_client_writes(rig: &Rig, scenario: impl Future<Output = ()>) {
    let writer = rig.start_writer();
    scenario.await;
    let report = writer.finish().await;
    println!("{report}");
    assert!(report.acknowledged_writes > 0 && report.lost.is_empty(), "{report}");
    assert!(
        report.failures.iter().all(|failure| failure.near_member_removal
            || failure.near_member_restart
            || failure.near_power_off),
        "{report}"
    );
    rig.observations().assert_safe();
}

pub async fn workers_grow_past_a_tier(rig: &Rig, masters: usize) {
    for name in ["first", "second"] {
        add_worker(rig, name).await;
    }
    rig.eventually("two workers", async || rig.quorate.metric("quorate_workers").await == Some(2.0)).await;
    assert_eq!(rig.cluster().status()["autoscaling"]["nextInstanceType"], Value::Null);

    add_worker(rig, "third").await;
    let waiting =
        rig.wait_for("a time to act", |cluster| cluster.status()["autoscaling"]["actsAt"].is_string()).await;
    rig.quorate.restart();
    let old = waiting.master_names();
    let cluster = rig.wait_until_replaced(&old.iter().map(String::as_str).collect::<Vec<_>>(), masters).await;

    assert_eq!(cluster.sizes(), vec!["m6i.4xlarge"; masters]);
    assert_eq!(cluster.status()["autoscaling"]["instanceType"], "m6i.4xlarge");
    let began = cluster.status()["history"].items().last().unwrap()["startedAt"].text();
    assert!(began >= waiting.status()["autoscaling"]["actsAt"].text(), "{}", cluster.status());
    let seen = rig.observations();
    assert_eq!(
        (seen.fewest_voters, seen.fewest_live_voters, seen.most_masters),
        (masters, masters - 1, masters + 1)
    );
    let reads_workers = |request: &quorate_e2e::Request| {
        request.is("GET", Kind::NODE) && !request.query.contains("labelSelector")
    };
    assert!(
        rig.proxy().requests().iter().filter(|it| reads_workers(it)).all(|it| it.query.ends_with("limit=1"))
    );
}

/// Zone c has one master, of three as of five.
pub async fn a_zone_dies(rig: &Rig, masters: usize) {
    let before = rig.wait_for("an even spread", |cluster| cluster.reads("Spread") == "True Even").await;
    let victim = before.master_names()[2].clone();
    let in_zone = |provider_spec: &Value| provider_spec["placement"]["availabilityZone"] == "us-east-1c";
    rig.break_provisioning_where(in_zone, Provisioning::Fails("the zone is down"));
    rig.kill_until_closed(&victim).await;
    let mut spec = domains(&["us-east-1d", "us-east-1b", "us-east-1a"]);
    spec["repair"] = json!({"unhealthyAfter": "1s"});
    rig.edit(spec).await;

    let after = rig.wait_until_replaced(&[&victim], masters).await;
    let mut expected = zones(&before);
    expected[2] = "us-east-1d";
    assert_eq!((zones(&after), after.reads("Spread").as_str()), (expected, "True Even"));
    assert_eq!(after.masters()[2].provider_spec(), &quorate_e2e::default_provider_spec("us-east-1d"));
    assert_eq!(rig.churn(), (1, vec![victim]));
}
