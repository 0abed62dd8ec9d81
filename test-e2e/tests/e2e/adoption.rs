use std::time::Duration;

use quorate_e2e::{Cluster, Config, Kind, NAMESPACE, Object, StandIn, default_provider_spec, master_machine};
use serde_json::{Value, json};

use crate::support::rig::*;

#[tokio::test]
async fn a_control_plane_with_no_spec_adopts_each_master_into_a_set_of_its_own() {
    let rig = Rig::adopted(Config::light().zones(&["same", "same", "other"]), Value::Null).await;
    rig.wait_for_condition("RepairAllowed", "True Armed").await;
    rig.wait_for_event("HealthCheckCreated").await;
    let opened =
        |it: &Cluster| it.events().iter().filter(|event| event["reason"] == "MachineSetOpened").count();
    let cluster = rig.wait_for("the sets to open", |cluster| opened(cluster) == 3).await;

    for (slot, name) in rig.first_masters::<3>().into_iter().enumerate() {
        let (machine, set) = (cluster.machine(name).unwrap(), cluster.set_of(slot));
        assert_eq!(set.name(), format!("{name}-controlplane"));
        assert_eq!(machine.controller().unwrap()["uid"], set.uid());
        assert!(machine.hooks("preDrain").contains(&"ControlPlaneQuorum"));
        assert_eq!(machine.hooks("preTerminate"), ["ControlPlaneDeparture"]);
        assert_eq!((&set["spec"]["replicas"], &set["spec"]["deletePolicy"]), (&json!(1), &json!("Newest")));
        assert_eq!(
            (set.provider_spec(), &set["metadata"]["ownerReferences"]),
            (machine.provider_spec(), &Value::Null)
        );
        assert_eq!(set["spec"]["template"].hooks("preDrain"), ["ControlPlaneQuorum"]);
    }
    let status = cluster.status();
    assert_eq!(
        ["phase", "replicas", "readyReplicas", "updatedReplicas", "reconcileVersion"]
            .map(|field| &status[field]),
        [&json!("Available"), &json!(3), &json!(3), &json!(3), &json!(3)]
    );
    let mut steps: Vec<_> = cluster.events().iter().map(|event| event["reason"].text()).collect();
    assert_eq!(steps.remove(0), "SharedZone");
    let times = |step| steps.iter().filter(|taken| **taken == step).count();
    let for_each_master = ["MachineLabelled", "NodeProtected", "MachineSetCreated", "MachineSetOpened"];
    assert_eq!((for_each_master.map(times), steps.len()), ([3; 4], 15), "{steps:?}");
    steps.retain(|step| *step != "MachineSetOpened");
    steps.dedup();
    assert_eq!(
        steps,
        [
            "FinalizerAdded",
            "MachineLabelled",
            "NodeProtected",
            "MachineSetCreated",
            "RepairTemplateCreated",
            "HealthCheckCreated"
        ]
    );
    assert_eq!(rig.quorate.metric("quorate_healthy_voters").await, Some(3.0));
    assert_eq!(rig.quorate.probe("/readyz").await, Some(200));

    let table = rig.kubectl(&["get", "cp", "-n", NAMESPACE]).await.stdout;
    let words: Vec<_> = table.split_whitespace().collect();
    assert_eq!(
        words[..9],
        ["NAME", "PHASE", "MASTERS", "READY", "UPDATED", "REPAIR", "PROGRESS", "SIZE", "AGE"]
    );
    assert_eq!(words[9..17], ["cluster", "Available", "3", "3", "3", "True", "Done", "m6i.xlarge"]);
    rig.assert_untouched().await;
}

#[tokio::test]
async fn nothing_is_written_while_nothing_changes_not_even_after_a_restart() {
    let rig = Rig::balanced(Config::light(), json!({})).await;
    rig.wait_until_idle().await;
    rig.proxy().forget_requests();
    rig.quorate.restart();
    rig.eventually("a first pass", async || rig.quorate.metric("quorate_healthy_voters").await == Some(3.0))
        .await;
    rig.proxy().cut_connections();
    rig.proxy().wait_until_quiet(Duration::from_secs(3)).await;
    rig.wait_for_an_idle_pass(&rig.quorate).await;
    assert_eq!(rig.proxy().writes().iter().map(ToString::to_string).collect::<Vec<_>>(), [""; 0]);
}

#[tokio::test]
async fn a_machine_set_watch_that_is_a_minute_behind_still_gives_one_set_per_master() {
    let rig = Rig::running(Config::light()).await;
    rig.proxy().delay_watch(Kind::MACHINE_SET, Duration::from_secs(60));
    rig.opt_in(json!({})).await;
    assert_eq!(rig.cluster().all(Kind::MACHINE_SET).len(), 3);
    assert_eq!(rig.proxy().writes().iter().filter(|write| write.is("POST", Kind::MACHINE_SET)).count(), 3);
    rig.assert_untouched().await;
}

#[tokio::test]
async fn a_create_whose_reply_is_lost_makes_no_duplicate() {
    let rig = Rig::running(Config::light()).await;
    rig.proxy().drop_next_reply(|request| request.is("POST", Kind::MACHINE_SET));
    rig.proxy().drop_next_reply(|request| request.is("POST", Kind::HEALTH_CHECK));
    rig.opt_in(json!({})).await;
    let creates = rig.writes_to_others().into_iter().filter(|write| write.starts_with("POST")).count();
    let cluster = rig.cluster();
    assert_eq!(
        (creates, cluster.all(Kind::MACHINE_SET).len(), cluster.all(Kind::HEALTH_CHECK).len()),
        (5, 3, 1)
    );
    rig.assert_untouched().await;
}

#[tokio::test]
async fn machines_are_left_alone_until_their_sets_have_adopted_them_and_a_spare_is_let_go() {
    let rig = Rig::running(Config::light().without(StandIn::MachineSets)).await;
    let originals = rig.first_masters::<3>();
    rig.apply_control_plane(json!({})).await;
    let cluster = rig.wait_for("the sets", |cluster| cluster.all(Kind::MACHINE_SET).len() == 3).await;
    rig.wait_until_idle().await;
    let mut writes = rig.writes_to_others();
    writes.retain(|write| !write.starts_with("PATCH nodes/"));
    assert!(
        writes[..3].iter().all(|write| write.starts_with("PATCH machines/")) && writes.len() == 6,
        "{writes:?}"
    );

    // What the set of an earlier release makes when its write to the original fails.
    rig.break_provisioning(quorate_e2e::Provisioning::NoNode);
    let (set, mut spare) = (cluster.set_of(0), master_machine("spare", Value::Null));
    json_patch::merge(&mut spare, &set["spec"]["template"]);
    spare["metadata"]["labels"].as_object_mut().unwrap().remove(&format!("{PREFIX}closed"));
    rig.create(&spare).await;
    rig.switch(StandIn::MachineSets, true).await;
    assert_eq!(rig.wait_until_replaced(&["spare"], 3).await.master_names(), originals);
}

#[tokio::test]
async fn adoptions_that_meet_a_conflict_make_no_fourth_machine() {
    let rig = Rig::running(Config::light()).await;
    rig.conflict_adoptions(4);
    rig.opt_in(json!({})).await;
    rig.assert_untouched().await;
    let log = std::fs::read_to_string(rig.folder().join("sandbox.log")).unwrap();
    assert!(log.matches("could not adopt").count() >= 4);
    assert!((0..3).all(|slot| !rig.cluster().is_closed(slot)));
    assert_eq!(rig.observations().degradations, [""; 0]);
}

#[tokio::test]
async fn a_refusal_lists_every_reason_writes_to_no_machine_and_ends_when_they_do() {
    let rig = Rig::running(Config::light()).await;
    let rival = json!({
        "apiVersion": Kind::HEALTH_CHECK.api_version,
        "kind": Kind::HEALTH_CHECK.name,
        "metadata": {"name": "everything"},
        "spec": {"selector": {}, "unhealthyConditions": [{"type": "Ready", "status": "False", "timeout": "300s"}]},
    });
    rig.create(&rival).await;
    rig.suppress_budget(true).await;
    rig.apply_control_plane(json!({})).await;
    let message = rig.wait_for_condition("Adopted", "False RivalHealthCheck").await;
    assert!(message.contains("everything") && message.contains("openshift-etcd/etcd-guard-pdb"), "{message}");
    rig.wait_until_idle().await;
    assert_eq!(rig.writes_to_others(), [""; 0]);

    rig.delete(Kind::HEALTH_CHECK, "everything").await;
    rig.suppress_budget(false).await;
    rig.wait_for_condition("Adopted", "True Adopted").await;
}

#[tokio::test]
async fn a_lone_extra_master_stays_gone_when_deleted_and_two_extra_ones_make_five_slots() {
    let rig = Rig::adopted(Config::light(), json!({})).await;
    rig.create(&master_machine("extra", default_provider_spec("z"))).await;
    rig.wait_until_held("extra", "ExtraMaster").await;
    rig.wait_for("a fourth voter with hooks", |cluster| {
        cluster.is_steady(4)
            && cluster.machine("extra").unwrap().hooks("preTerminate") == ["ControlPlaneDeparture"]
    })
    .await;
    rig.delete(Kind::MACHINE, "extra").await;
    assert_eq!(rig.wait_until_replaced(&["extra"], 3).await.master_names(), rig.first_masters::<3>());

    for name in ["fourth", "fifth"] {
        rig.create(&master_machine(name, default_provider_spec("z"))).await;
    }
    assert_eq!(rig.wait_until_replaced(&[], 5).await.all(Kind::MACHINE_SET).len(), 5);
    rig.observations().assert_safe();
}

#[tokio::test]
async fn masters_are_matched_by_reference_and_address_though_every_name_differs() {
    let rig = Rig::adopted(Config::light(), json!({})).await;
    let [a, b, c] = rig.first_masters();
    let cluster = rig.cluster();
    for name in [a, b, c] {
        let (instance, entry) = (cluster.instance(name).unwrap(), cluster.status_of(name));
        assert!(instance.node != name && entry["addresses"].items().len() == 2, "{entry}");
        assert_eq!((&entry["node"], &entry["voter"]), (&json!(instance.node), &json!(true)));
    }
    rig.set_guard_ready(b, false);
    let cluster = rig.wait_for("an unhealthy voter", |cluster| cluster.status()["readyReplicas"] == 2).await;
    assert_eq!([a, b, c].map(|name| cluster.status_of(name)["ready"] == true), [true, false, true]);
}
