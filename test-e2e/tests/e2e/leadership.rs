//! Two replicas and one Lease. Each has a proxy of its own, so their faults and their writes are apart.

use std::time::{Duration, Instant};

use quorate_e2e::{
    Config, Kind, NAMESPACE, Object, Proxy, Quorate, QuorateOptions, Request, Signal, Step, parse_yaml,
};
use serde_json::{Value, json};

use crate::support::rig::*;

const WORKLOAD: &str = include_str!("../../../manifests/deployment.yaml");
const SHORT_TIMINGS: &[&str] = &[
    "--leader-elect-lease-duration=8s",
    "--leader-elect-renew-deadline=5s",
    "--leader-elect-retry-period=1s",
];

async fn lease(rig: &Rig) -> Value {
    rig.find(Kind::LEASE, "quorate").await.unwrap_or_default()["spec"].take()
}

async fn leads(replica: &Quorate) -> bool {
    replica.metric("quorate_leader").await.expect("the replica answers") == 1.0
}

/// With the default timings, it takes a Lease that was not handed over later than any wait here lasts.
async fn start_standby(rig: &Rig) -> (Quorate, Proxy) {
    let proxy = rig.new_proxy();
    let standby = rig.spawn_quorate(QuorateOptions { proxy: Some(&proxy), ..Default::default() });
    rig.eventually("the standby to be ready", async || standby.probe("/readyz").await == Some(200)).await;
    (standby, proxy)
}

async fn wait_until_it_leads(rig: &Rig, replica: &Quorate) {
    let gauge = async || replica.metric("quorate_leader").await;
    rig.eventually(&format!("{} to lead", replica.name()), async || gauge().await == Some(1.0)).await;
    assert_eq!(lease(rig).await["holderIdentity"], replica.name());
}

async fn adopted_with_short_timings(config: Config) -> Rig {
    let mut rig = Rig::running(config).await;
    rig.quorate.signal(Signal::TERM);
    rig.quorate.wait_for_exit().await;
    rig.quorate = rig.spawn_quorate(QuorateOptions { arguments: SHORT_TIMINGS, ..Default::default() });
    rig.opt_in(json!({})).await;
    rig
}

fn is_lease_write(request: &Request) -> bool {
    request.method != "GET" && request.resource == Kind::LEASE.plural
}

#[tokio::test]
async fn the_leader_keeps_its_lease_while_the_api_is_down_for_a_minute_and_hands_it_over_on_sigterm() {
    let rig = Rig::adopted(Config::light().deadline(Duration::from_secs(100)), json!({})).await;
    let (leader, (standby, standby_proxy)) = (&rig.quorate, start_standby(&rig).await);
    let before = lease(&rig).await;
    assert_eq!(before["leaseDurationSeconds"], 137);

    let (outage, since) = (Duration::from_secs(60), Instant::now());
    for proxy in [rig.proxy(), &standby_proxy] {
        proxy.go_down_for(outage);
    }
    rig.eventually("readiness to fail", async || leader.probe("/readyz").await == Some(503)).await;
    let last_renewal = lease(&rig).await["renewTime"].take();
    rig.eventually("the first renewal after the outage", async || {
        assert!(leads(leader).await && !leads(&standby).await);
        assert_eq!(leader.probe("/healthz").await, Some(200));
        since.elapsed() > outage && lease(&rig).await["renewTime"] != last_renewal
    })
    .await;
    assert_eq!(lease(&rig).await["acquireTime"], before["acquireTime"]);
    for replica in [leader, &standby] {
        rig.eventually("readiness to return", async || replica.probe("/readyz").await == Some(200)).await;
    }
    let watches_the_lease = |it: &Request| {
        it.is("GET", Kind::LEASE) && it.is_watch() && it.status == Some(200) && it.at > since + outage
    };
    rig.eventually("the standby's watch", async || standby_proxy.requests().iter().any(watches_the_lease))
        .await;
    assert!(!standby_proxy.requests().iter().any(|request| request.is_write() || is_lease_write(request)));

    let signalled = Instant::now();
    leader.signal(Signal::TERM);
    wait_until_it_leads(&rig, &standby).await;
    println!("the standby led {:.2?} after SIGTERM", signalled.elapsed());
    assert!(signalled.elapsed() < Duration::from_secs(26), "it waited for a retry period, not for its watch");
    assert!(leader.wait_for_exit().await.success());
    assert!(leader.log().contains("handed the Lease over"));
    assert_eq!(lease(&rig).await["leaseTransitions"], 1);
    let has_planned = rig.wait_for_a_live_plan(&standby);
    rig.holds_until("no master is created or deleted", has_planned, |_| rig.churn() == (0, vec![])).await;
}

#[tokio::test]
async fn a_standby_takes_over_from_a_silent_leader_as_soon_as_its_node_is_not_ready() {
    let mut rig = Rig::running(Config::light()).await;
    let [master, _, _] = rig.first_masters().map(str::to_owned);
    let node = rig.cluster().node_of(&master).unwrap().name().to_owned();
    let arguments = &["--leader-elect-retry-period=1s"];
    rig.quorate.signal(Signal::TERM);
    rig.quorate.wait_for_exit().await;
    let environment = &[("NODE_NAME", node.as_str())];
    rig.quorate = rig.spawn_quorate(QuorateOptions { arguments, environment, ..Default::default() });
    wait_until_it_leads(&rig, &rig.quorate).await;
    let proxy = rig.new_proxy();
    let standby = rig.spawn_quorate(QuorateOptions { arguments, proxy: Some(&proxy), ..Default::default() });

    rig.quorate.kill();
    let looks = || proxy.requests().iter().filter(|it| it.is("GET", Kind::NODE) && it.is_list()).count();
    // For longer than a leader waits for its own renewal. A silent leader says nothing of the standby's watches.
    rig.eventually("the standby to find that Node Ready for 16 s", async || looks() > 16).await;
    assert!(!leads(&standby).await && !standby.log().contains("listing every kind again"));
    // The Lease would last for longer than any wait here.
    rig.set_node_ready(&master, false);
    wait_until_it_leads(&rig, &standby).await;
}

/// Creates the shipped budget, and a pod of the shipped template on each of these masters. The pods stay
/// until the test lifts their finalizer, as a kubelet keeps one until its process has ended.
async fn place_pods(rig: &Rig, pods: [(&str, &str); 2]) {
    let [deployment, budget] = <[Value; 2]>::try_from(parse_yaml(WORKLOAD)).unwrap();
    let spec = &deployment["spec"];
    let set = json!({
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "metadata": deployment["metadata"],
        "spec": {"replicas": spec["replicas"], "selector": spec["selector"], "template": spec["template"]},
    });
    let create = ["create", "--filename=-", "--output=jsonpath={.metadata.uid}"];
    let uid = rig.kubectl_with_input(&create, &set.to_string()).await.success();
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": set.name(), "uid": uid, "controller": true});
    for (name, machine) in pods {
        let mut pod = spec["template"].clone();
        let metadata = json!({"name": name, "namespace": NAMESPACE, "ownerReferences": [owner], "finalizers": ["test/process"]});
        let node = json!({"nodeName": rig.cluster().node_of(machine).unwrap().name()});
        json_patch::merge(
            &mut pod,
            &json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": node}),
        );
        rig.create(&pod).await;
    }
    rig.create(&budget).await;
    rig.eventually("quorate's budget to allow one eviction", async || {
        rig.get(Kind::BUDGET.within(NAMESPACE), "quorate").await["status"]["disruptionsAllowed"] == 1
    })
    .await;
}

#[tokio::test]
async fn when_a_masters_drain_evicts_the_leader_its_successor_finishes_the_replacement() {
    let rig = Rig::adopted(hostile(), json!({})).await;
    let [a, b, _] = rig.first_masters();
    let (leader, (standby, standby_proxy)) = (&rig.quorate, start_standby(&rig).await);
    let pods = Kind::POD.within(NAMESPACE);
    place_pods(&rig, [(leader.name(), a), (standby.name(), b)]).await;

    rig.delete(Kind::MACHINE, a).await;
    rig.wait_for("the leader's eviction", |it| it.find(pods, leader.name()).is_some_and(Object::is_deleting))
        .await;
    assert_eq!(standby_proxy.writes().len(), 0);
    // The API server on the drained master goes away just then.
    rig.proxy().refuse(503, |request| request.resource == Kind::LEASE.plural);
    rig.proxy().forget_requests();
    leader.signal(Signal::TERM);
    let refusals = || rig.proxy().requests().iter().filter(|request| request.status == Some(503)).count();
    rig.eventually("the leader to try again", async || refusals() > 4).await;
    rig.proxy().clear_faults();
    assert!(leader.wait_for_exit().await.success());
    assert_eq!(rig.cluster().machine(a).unwrap().hooks("preTerminate"), ["ControlPlaneDeparture"]);
    rig.patch(pods, leader.name(), json!({"metadata": {"finalizers": null}})).await;

    let cluster = rig.wait_until_replaced(&[a], 3).await;
    assert_eq!(lease(&rig).await["holderIdentity"], standby.name());
    assert_eq!(cluster.status()["history"][0]["result"], "Succeeded");
    assert_eq!(rig.churn(), (1, vec![a.to_owned()]));
    rig.observations().assert_safe();
}

#[tokio::test]
async fn a_leader_that_is_frozen_while_releasing_a_master_does_no_harm_when_it_wakes() {
    let rig = adopted_with_short_timings(hostile()).await;
    let [a, b, _] = rig.first_masters();
    let sleeper = &rig.quorate;
    let mut release = rig
        .proxy()
        .hold_next(|it| it.is("PATCH", Kind::MACHINE) && it.body.to_string().contains("released-at"));
    rig.delete(Kind::MACHINE, a).await;
    release.arrived().await;
    sleeper.signal(Signal::STOP);

    // Releasing A would now leave two healthy voters out of four.
    rig.set_guard_ready(b, false);
    rig.wait_for("B's guard to fail", |cluster| cluster.guard_of(b).is_some_and(|it| !it.is("Ready"))).await;
    let (standby, _) = start_standby(&rig).await;
    wait_until_it_leads(&rig, &standby).await;
    rig.wait_for_event("ClaimWithdrawn").await;
    rig.wait_until_held(a, "VoterUnhealthy").await;

    assert_eq!(release.release().await, 409);
    rig.proxy().forget_requests();
    sleeper.signal(Signal::CONT);
    rig.eventually("the sleeper to stand by", async || sleeper.log().contains("lost the Lease")).await;
    let both_have_run = async {
        rig.wait_for_an_idle_pass(sleeper).await;
        rig.wait_for_a_live_plan(&standby).await;
    };
    rig.holds_until("A is held", both_have_run, |_| rig.observations().machines(Step::Released).is_empty())
        .await;

    rig.set_guard_ready(b, true);
    rig.wait_until_replaced(&[a], 3).await;
    assert!(!leads(sleeper).await && sleeper.metric("quorate_replicas").await.is_none());
    let writes: Vec<_> = rig.proxy().writes().into_iter().filter(|it| it.resource != "events").collect();
    assert!(writes.is_empty(), "{writes:?}");
    assert_eq!(lease(&rig).await["holderIdentity"], standby.name());
    rig.observations().assert_safe();
}

#[tokio::test]
async fn a_leader_outlasts_a_slow_watch_and_a_deleted_lease_but_stops_writing_once_it_cannot_renew() {
    let rig = adopted_with_short_timings(Config::light()).await;
    let (leader, (standby, standby_proxy)) = (&rig.quorate, start_standby(&rig).await);
    // Its watch's list, its first look, and one that it takes only when that has been answered.
    let looks =
        || standby_proxy.requests().iter().filter(|it| it.is("GET", Kind::LEASE) && it.is_list()).count();
    rig.eventually("the standby to have seen the Lease", async || looks() >= 3).await;

    rig.delete(Kind::LEASE, "quorate").await;
    rig.eventually("a new Lease", async || !lease(&rig).await.is_null()).await;
    rig.proxy().delay_watch(Kind::LEASE, Duration::from_secs(3600));
    rig.proxy().forget_requests();
    let renewals =
        || rig.proxy().requests().into_iter().filter(is_lease_write).filter(|it| it.status == Some(200));
    rig.eventually("renewals for longer than the Lease lasts", async || renewals().count() > 8).await;
    assert_eq!(lease(&rig).await["holderIdentity"], leader.name());
    assert!(!standby_proxy.requests().iter().any(is_lease_write));

    // The standby is kept from the Lease, so that nothing but its own clock tells the leader to stop.
    let mut takeover = standby_proxy.hold_next(is_lease_write);
    rig.proxy().refuse(500, is_lease_write);
    takeover.arrived().await;
    assert!(!leads(leader).await && leader.log().contains("has stopped writing"));
    rig.delete(Kind::HEALTH_CHECK, "control-plane").await;
    // A replica without the Lease reads nothing live, so its loop is all that can be seen.
    let has_run = rig.wait_for_an_idle_pass(leader);
    rig.holds_until("nobody puts the health check back", has_run, |it| it.health_check().is_null()).await;

    assert_eq!(takeover.release().await, 200);
    wait_until_it_leads(&rig, &standby).await;
    rig.wait_for("the standby to put it back", |cluster| !cluster.health_check().is_null()).await;
}
