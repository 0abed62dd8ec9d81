//! What quorate watches, and when.

use std::{collections::BTreeSet, time::Duration};

use quorate_e2e::{Cluster, Config, Kind, Object, Operand, QuorateOptions, quorate_crds};
use serde_json::{Value, json};

use crate::support::rig::*;

/// What quorate asks for once its connections have been cut.
async fn watched(rig: &Rig, expected: usize) -> BTreeSet<String> {
    rig.proxy().wait_until_quiet(A_WHILE).await;
    rig.proxy().forget_requests();
    rig.proxy().cut_connections();
    let watches = || -> BTreeSet<_> {
        let requests =
            rig.proxy().requests().into_iter().filter(|it| it.is_watch() && it.resource != "leases");
        let filter =
            |query: &str| query.split('&').filter(|part| part.contains("Selector=")).collect::<String>();
        requests.map(|request| format!("{} {}", request.resource, filter(&request.query))).collect()
    };
    rig.eventually("the watches to come back", async || watches().len() >= expected).await;
    rig.proxy().wait_until_quiet(A_WHILE).await;
    watches()
}

#[tokio::test]
async fn watches_run_only_while_opted_in_and_are_filtered_on_the_server() {
    let rig = Rig::running(Config::light()).await;
    let only_our_own = BTreeSet::from(["controlplanes fieldSelector=metadata.name%3Dcluster".to_owned()]);
    assert_eq!(watched(&rig, 1).await, only_our_own);

    rig.opt_in(json!({})).await;
    let unfiltered: Vec<_> =
        watched(&rig, 16).await.into_iter().filter(|watch| watch.ends_with(' ')).collect();
    assert_eq!(unfiltered, ["controlplaneremediations ", "machinehealthchecks ", "machinesets "]);

    rig.delete(Kind::CONTROL_PLANE, "cluster").await;
    rig.wait_for("the opt-out", |cluster| cluster.control_plane().is_null()).await;
    assert_eq!(watched(&rig, 1).await, only_our_own);
}

#[tokio::test]
async fn optional_kinds_may_be_absent_and_watches_follow_their_crds() {
    let others = [Kind::INFRASTRUCTURE, Kind::CLUSTER_VERSION, Kind::CONTROL_PLANE_MACHINE_SET];
    let absent = Operand::ALL.map(Operand::kind).into_iter().chain(others);
    let sandbox = absent.fold(Config::light(), Config::without_crd).start().await;
    let quorate = sandbox.start_quorate().await;
    sandbox.eventually("the remedy", async || quorate.log().contains("quorate crd | kubectl apply")).await;
    for crd in quorate_crds().await.iter().rev() {
        sandbox.install_crd(crd).await;
    }
    sandbox.apply_control_plane(json!({})).await;
    let repair_reads = async |expected: &str| {
        sandbox.wait_for(expected, |cluster| cluster.reads("RepairAllowed") == expected).await;
    };
    repair_reads("True Armed").await;

    let pool_crd = sandbox.get(Kind::CRD, &Kind::MACHINE_CONFIG_POOL.crd_name()).await;
    let updating = json!({"conditions": [{"type": "Updating", "status": "True"}]});
    let pool = sandbox.patch_status(Kind::MACHINE_CONFIG_POOL, "master", updating).await;
    repair_reads("False Upgrading").await;
    sandbox.delete(Kind::CRD, pool_crd.name()).await;
    repair_reads("True Armed").await;
    sandbox
        .eventually("the CRD to go", async || sandbox.find(Kind::CRD, pool_crd.name()).await.is_none())
        .await;
    let metadata = json!({"name": pool_crd.name()});
    let again = json!({"apiVersion": pool_crd["apiVersion"], "kind": pool_crd["kind"], "metadata": metadata, "spec": pool_crd["spec"]});
    sandbox.install_crd(&again).await;
    sandbox.load(&pool).await;
    repair_reads("False Upgrading").await;
}

#[tokio::test]
async fn a_server_that_falls_silent_is_left_for_another() {
    let rig = Rig::adopted(Config::light(), json!({})).await;
    rig.wait_for_condition("RepairAllowed", "True Armed").await;
    rig.proxy().wait_until_quiet(A_WHILE).await;
    let watches = Vec::from_iter(rig.proxy().requests().into_iter().filter(|it| it.is_watch()));
    let never_ends = |it: &quorate_e2e::Request| !it.query.contains("timeoutSeconds");
    assert!(!watches.is_empty() && watches.iter().all(never_ends), "{watches:?}");

    rig.proxy().silence_connections();
    let updating = json!({"conditions": [{"type": "Updating", "status": "True"}]});
    rig.patch_status(Kind::MACHINE_CONFIG_POOL, "master", updating).await;
    rig.wait_for_condition("RepairAllowed", "False Upgrading").await;
}

#[tokio::test]
async fn a_server_that_answers_pings_and_sends_no_events_hides_no_change() {
    let rig = Rig::adopted(Config::light().deadline(Duration::from_secs(120)), json!({})).await;
    rig.wait_for_condition("RepairAllowed", "True Armed").await;
    // The live read before a write would show the change too.
    rig.proxy().wait_until_quiet(A_WHILE).await;
    for kind in [Kind::LEASE, Kind::MACHINE_CONFIG_POOL] {
        rig.proxy().delay_watch(kind, Duration::MAX);
    }
    let updating = json!({"conditions": [{"type": "Updating", "status": "True"}]});
    rig.patch_status(Kind::MACHINE_CONFIG_POOL, "master", updating).await;
    rig.wait_for_condition("RepairAllowed", "False Upgrading").await;
    assert!(rig.quorate.log().contains("listing every kind again"));
}

#[tokio::test]
async fn a_quiet_minute_with_no_lease_to_renew_is_no_outage() {
    let sandbox = Config::light().quorate_crd().start().await;
    let rig =
        Rig::around(sandbox, QuorateOptions { arguments: &["--leader-elect=false"], ..Default::default() });
    rig.opt_in(json!({})).await;
    let [a, _, _] = rig.first_masters();
    rig.set_guard_ready(a, false);
    let ailing = rig.wait_for("the clock to start", |cluster| cluster.status()["watch"].is_object()).await;
    let is_unbroken = |cluster: &Cluster| cluster.status()["watch"] == ailing.status()["watch"];
    rig.holds_for("the clock to run on", Duration::from_secs(65), is_unbroken).await;
    rig.stays("the clock to run on", is_unbroken).await;
}

#[tokio::test]
async fn a_death_shows_in_status_before_the_live_read_that_it_may_slow() {
    let rig = Rig::adopted(Config::light(), json!({})).await;
    rig.wait_for_condition("RepairAllowed", "True Armed").await;
    rig.wait_until_idle().await;
    let mut read = rig.proxy().hold_next(|it| it.is("GET", Kind::CONTROL_PLANE) && it.is_list());
    let [a, _, _] = rig.first_masters();
    rig.fail_wrongly(a).await;
    read.arrived().await;
    assert_eq!(rig.get(Kind::CONTROL_PLANE, "cluster").await["status"]["readyReplicas"], 2);
}

#[tokio::test]
async fn a_kind_that_cannot_be_read_is_not_taken_for_one_that_is_absent() {
    let rig = Rig::running(Config::light()).await;
    rig.proxy().refuse(500, |request| request.resource == "controlplanemachinesets");
    rig.apply_control_plane(json!({})).await;
    let message = rig.wait_for_condition("Adopted", "Unknown Unreadable").await;
    assert!(message.contains("list controlplanemachinesets.machine.openshift.io"), "{message}");
    assert_eq!(
        (rig.quorate.probe("/readyz").await, rig.quorate.probe("/healthz").await),
        (Some(503), Some(200))
    );
    assert_eq!(rig.writes_to_others(), [""; 0]);
    rig.proxy().clear_faults();
    rig.wait_for_condition("Adopted", "True Adopted").await;
}

#[tokio::test]
async fn a_malformed_object_is_named_and_does_not_stop_its_watch() {
    let rig = Rig::adopted(Config::light(), json!({})).await;
    let any = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let no_schema =
        json!([{"op": "replace", "path": "/spec/versions/0/schema/openAPIV3Schema", "value": any}]);
    rig.patch(Kind::CRD, &Kind::MACHINE_CONFIG_POOL.crd_name(), no_schema).await;
    rig.eventually("the schema to be gone", async || {
        rig.try_patch(Kind::MACHINE_CONFIG_POOL, "master/status", json!({"status": {"conditions": 7}}))
            .await
            .is_success()
    })
    .await;
    let message = rig.wait_for_condition("RepairAllowed", "Unknown Unreadable").await;
    assert!(message.contains("MachineConfigPool master is malformed at status.conditions"), "{message}");
    rig.patch_status(Kind::MACHINE_CONFIG_POOL, "master", json!({"conditions": []})).await;
    rig.wait_for_condition("RepairAllowed", "True Armed").await;
}

#[tokio::test]
async fn long_lists_come_in_pages_and_a_rival_on_the_last_one_is_found() {
    let rig = Rig::running(Config::light()).await;
    rig.add_worker_pools(0..120).await;
    let kind = Kind::HEALTH_CHECK;
    let selector = json!({"matchLabels": {"machine.openshift.io/cluster-api-machine-type": "master"}});
    let conditions = json!([{"type": "Ready", "status": "False", "timeout": "300s"}]);
    let spec = json!({"selector": selector, "unhealthyConditions": conditions});
    rig.create(
        &json!({"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": "zz"}, "spec": spec}),
    )
    .await;
    rig.apply_control_plane(json!({})).await;
    assert!(rig.wait_for_condition("Adopted", "False RivalHealthCheck").await.contains("zz selects master"));
    for kind in [kind, Kind::MACHINE_SET] {
        assert!(rig.proxy().requests().iter().any(|it| it.is("GET", kind) && it.query.contains("continue=")));
    }
    rig.delete(kind, "zz").await;
    rig.wait_for_condition("Adopted", "True Adopted").await;
    rig.wait_for_condition("RepairAllowed", "True Armed").await;

    // With so many, a live read asks for quorate's own check first, and still sees what the watch has yet to.
    rig.proxy().wait_until_quiet(A_WHILE).await;
    rig.proxy().delay_watch(kind, Duration::MAX);
    rig.proxy().forget_requests();
    rig.delete(kind, "control-plane").await;
    rig.patch(Kind::CONTROL_PLANE, "cluster", json!({"spec": {"template": {"instanceType": "m6i.2xlarge"}}}))
        .await;
    rig.wait_for("the check to be made again", |cluster| cluster.find(kind, "control-plane").is_some()).await;
    let lists = rig.proxy().requests().into_iter().filter(|it| it.is("GET", kind) && it.is_list());
    assert_eq!(Vec::from_iter(lists.take(2).map(|it| it.query.contains("fieldSelector"))), [true, false]);
}

#[tokio::test]
async fn a_live_read_leaves_out_the_workers_sets_and_still_finds_one_that_has_lost_its_label() {
    let rig = Rig::adopted(Config::light(), json!({})).await;
    let lists_of_sets = async |size: &str| {
        rig.proxy().wait_until_quiet(A_WHILE).await;
        rig.proxy().forget_requests();
        rig.patch(Kind::CONTROL_PLANE, "cluster", json!({"spec": {"template": {"instanceType": size}}}))
            .await;
        let has_the_size =
            |set: &&Value| set["spec"]["template"]["spec"]["providerSpec"]["value"]["instanceType"] == size;
        rig.wait_for("the templates", |cluster| cluster.all(Kind::MACHINE_SET).iter().all(has_the_size))
            .await;
        assert!(!rig.proxy().writes().iter().any(|it| it.is("POST", Kind::MACHINE_SET)));
        // A later read may find a write that the watch has yet to show, and then lists them all.
        let before = rig.proxy().requests().into_iter().take_while(|it| !it.is("PATCH", Kind::MACHINE_SET));
        let lists = before.filter(|it| it.is("GET", Kind::MACHINE_SET) && it.is_list());
        Vec::from_iter(lists.map(|it| it.query.contains("labelSelector")))
    };
    let are_filtered = lists_of_sets("m6i.2xlarge").await;
    assert!(!are_filtered.is_empty() && !are_filtered.contains(&false), "{are_filtered:?}");

    rig.proxy().wait_until_quiet(A_WHILE).await;
    rig.proxy().delay_watch(Kind::MACHINE_SET, Duration::MAX);
    let name = rig.cluster().all(Kind::MACHINE_SET)[0].name().to_owned();
    // Only a whole list may move the cache past what the watch has yet to show.
    rig.patch(Kind::MACHINE_SET, &name, json!({"metadata": {"annotations": {"note": "unseen"}}})).await;
    assert!(lists_of_sets("m6i.8xlarge").await.contains(&false));

    rig.proxy().wait_until_quiet(A_WHILE).await;
    let unlabelled = json!({"metadata": {"labels": {"controlplane.machine.openshift.io/slot": null}}});
    rig.patch(Kind::MACHINE_SET, &name, unlabelled).await;
    assert!(lists_of_sets("m6i.4xlarge").await.contains(&false));
}
