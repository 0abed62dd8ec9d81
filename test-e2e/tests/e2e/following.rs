//! The control plane follows the cluster: its size the workers, its masters the zones. The two scenarios
//! run here on five masters, and in `stacked` on three.

use std::time::Duration;

use quorate_e2e::{Cluster, Config, Kind, Object, Provisioning, Step};
use serde_json::{Value, json};

use crate::rig::*;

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

fn zones(cluster: &Cluster) -> Vec<&str> {
    cluster
        .masters()
        .iter()
        .map(|machine| machine.provider_spec()["placement"]["availabilityZone"].text())
        .collect()
}

/// Runs a scenario while a client writes through HAProxy, and checks its writes and quorum.
pub async fn with_a_client(rig: &Rig, scenario: impl Future<Output = ()>) {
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

pub const ZONES: &[&str] = &["us-east-1a", "us-east-1b", "us-east-1c"];

#[tokio::test]
async fn five_masters_follow_workers_that_grow_past_a_tier() {
    let rig =
        Rig::balanced(Config::light().masters(5).deadline(Duration::from_secs(300)), autoscaling()).await;
    with_a_client(&rig, workers_grow_past_a_tier(&rig, 5)).await;
}

#[tokio::test]
async fn of_five_masters_the_one_whose_zone_died_comes_back_in_another() {
    let rig = Rig::balanced(Config::light().masters(5), domains(ZONES)).await;
    with_a_client(&rig, a_zone_dies(&rig, 5)).await;
}

#[tokio::test]
async fn when_a_zone_takes_two_of_five_masters_status_names_the_member_that_etcds_operator_leaves() {
    let rig = Rig::adopted(Config::light().masters(5), domains(ZONES)).await;
    let [a, _, _, d, _] = rig.first_masters();
    tokio::join!(rig.kill(a), rig.kill(d));
    rig.wait_for_condition("RepairAllowed", "False TooManyUnhealthy").await;
    // Only now, or repair could act on the first Node before the second is missed.
    let mut spec = domains(&["us-east-1b", "us-east-1c", "us-east-1d"]);
    spec["repair"] = json!({"unhealthyAfter": "1s", "stuckAfter": "5s"});
    rig.edit(spec).await;

    let message = rig.wait_until_held(d, "MemberRemovalNeeded").await;
    assert!(
        message.contains(&format!("etcdctl member remove {:x}", rig.cluster().member_of(d).unwrap().id)),
        "{message}"
    );
    rig.remove_member(d).await;
    let cluster = rig.wait_until_replaced(&[a, d], 5).await;
    assert!(!zones(&cluster).contains(&"us-east-1a") && cluster.reads("Spread") == "True Even");
    let seen = rig.observations();
    seen.assert_safe();
    assert_eq!(seen.machines(Step::Deleted), [a, d]);
}

#[tokio::test]
async fn a_majority_in_one_zone_is_warned_of_and_reordering_the_domains_moves_nothing() {
    let mut spec = domains(ZONES);
    spec["rollout"]["strategy"] = json!("OnDelete");
    let rig = Rig::adopted(Config::light().zones(&["us-east-1a", "us-east-1b"]), spec).await;
    assert!(
        rig.wait_for_condition("Spread", "False MajorityInOneDomain")
            .await
            .contains("us-east-1a holds 2 of 3")
    );
    rig.wait_for_event("MajorityInOneDomain").await;

    let [_, _, c] = rig.first_masters();
    rig.edit(domains(ZONES)).await;
    assert_eq!(zones(&rig.wait_until_replaced(&[c], 3).await), ZONES);
    rig.edit(domains(&["us-east-1c", "us-east-1a", "us-east-1b"])).await;
    rig.wait_for_condition("UpToDate", "True UpToDate").await;
    assert_eq!(rig.churn(), (1, vec![c.to_owned()]));
    assert_eq!(rig.cluster().all(Kind::MACHINE_SET).len(), 3);
}
