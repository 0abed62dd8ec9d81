use std::sync::atomic::{AtomicUsize, Ordering};

use quorate_e2e::{Cluster, Config, EtcdStep, Kind, NAMESPACE, Object, Provisioning, Step::*};
use serde_json::{Value, json};

use crate::support::rig::*;

const SMALL: &str = "m6i.xlarge";
const LARGE: &str = "m6i.2xlarge";

fn rolling() -> Value {
    json!({"rollout": {"strategy": "RollingUpdate"}})
}

/// Attempts are a second or two apart.
fn hasty(max_attempts: u32) -> Value {
    json!({"rollout": {"strategy": "RollingUpdate", "maxAttempts": max_attempts}, "repair": {"startupTimeout": "8s"}})
}

async fn resize(rig: &Rig, size: &str) {
    rig.edit(json!({"template": {"instanceType": size}})).await;
}

async fn wait_until_resized(rig: &Rig, size: &str) -> Cluster {
    let is_done = |cluster: &Cluster| cluster.reads("UpToDate") == "True UpToDate" && cluster.is_whole(3);
    let cluster = rig.wait_for("the rollout to end", is_done).await;
    assert_eq!(cluster.sizes(), [size; 3]);
    let seen = rig.observations();
    seen.assert_safe();
    // A revision restarts one member at a time.
    assert_eq!((seen.fewest_voters, seen.fewest_live_voters), (3, 2));
    cluster
}

async fn assert_originals_untouched(rig: &Rig) {
    let originals = rig.first_masters::<3>();
    rig.stays("A, B and C are untouched", |cluster| {
        originals.iter().all(|name| cluster.is_voter(name) && !cluster.machine(name).unwrap().is_deleting())
    })
    .await;
}

async fn wait_until_rolled_back(rig: &Rig) -> Cluster {
    rig.wait_for("the rollback", |cluster| {
        cluster.reads("Progressing") == "False RolledBack"
            && cluster.is_whole(3)
            && cluster.reads("RepairAllowed") == "True Armed"
    })
    .await
}

async fn edit_set(rig: &Rig, slot: usize, provider_spec: Value) {
    let template = json!({"spec": {"template": {"spec": {"providerSpec": {"value": provider_spec}}}}});
    rig.patch(Kind::MACHINE_SET, rig.cluster().set_of(slot).name(), template).await;
}

#[tokio::test]
async fn one_edit_resizes_every_master_in_its_own_zone_and_kubectl_wait_sees_the_end() {
    let rig = Rig::adopted(Config::light(), rolling()).await;
    let before = rig.wait_for("status", |cluster| cluster.reads("UpToDate") == "True UpToDate").await;
    let bigger_disk = json!([{"op": "replace", "path": "/blockDevices/0/ebs/volumeSize", "value": 200}]);
    // Frozen, so that status is still about the old spec when kubectl first looks.
    rig.quorate.signal(quorate_e2e::Signal::STOP);
    rig.edit(json!({"template": {"instanceType": LARGE, "providerSpecPatch": bigger_disk}})).await;
    let wait = async |timeout| {
        rig.kubectl(&["wait", "-n", NAMESPACE, "--for=condition=UpToDate", "controlplane/cluster", timeout])
            .await
    };
    assert!(!wait("--timeout=1s").await.status.success());
    rig.quorate.signal(quorate_e2e::Signal::CONT);
    assert!(wait("--timeout=90s").await.status.success());
    assert_eq!(rig.observations().machines(Deleted), rig.first_masters::<3>());

    let cluster = wait_until_resized(&rig, LARGE).await;
    for (old, new) in before.masters().into_iter().zip(cluster.masters()) {
        let mut expected = old.provider_spec().clone();
        expected["instanceType"] = json!(LARGE);
        expected["blockDevices"][0]["ebs"]["volumeSize"] = json!(200);
        assert_eq!(new.provider_spec(), &expected);
    }
    let history = cluster.status()["history"].items().iter();
    let history: Vec<_> = history
        .map(|past| format!("{} {} {}", past["slot"], past["cause"].text(), past["result"].text()))
        .collect();
    assert_eq!(history, ["2 Outdated Succeeded", "1 Outdated Succeeded", "0 Outdated Succeeded"]);
    assert_eq!(rig.observations().most_masters, 4);
}

#[tokio::test]
async fn under_on_delete_editing_one_set_and_deleting_its_machine_resizes_that_master() {
    let rig = Rig::adopted(Config::light(), json!({})).await;
    let [_, b, _] = rig.first_masters();
    edit_set(&rig, 1, json!({"instanceType": LARGE})).await;
    assert!(rig.wait_for_condition("UpToDate", "False Outdated").await.contains(b));
    rig.wait_for_condition("Progressing", "False OnDelete").await;
    rig.assert_untouched().await;
    rig.delete(Kind::MACHINE, b).await;
    let cluster = rig.wait_until_replaced(&[b], 3).await;
    assert_eq!(
        (cluster.sizes(), cluster.reads("UpToDate").as_str()),
        (vec![SMALL, LARGE, SMALL], "True UpToDate")
    );
}

#[tokio::test]
async fn a_new_master_that_stays_a_learner_costs_no_old_one() {
    let rig = Rig::adopted(Config::light(), rolling()).await;
    rig.hold_etcd(EtcdStep::Promote);
    resize(&rig, LARGE).await;
    let d = rig.wait_for_new_master(1).await;
    rig.wait_for("a learner with a Ready guard", |cluster| {
        cluster.guard_of(&d).is_some_and(|guard| guard.is("Ready"))
    })
    .await;
    assert!(rig.wait_until_held(&d, "Joining").await.contains("not an etcd voter"));
    assert_originals_untouched(&rig).await;
}

#[tokio::test]
async fn the_rollout_waits_for_a_node_that_is_not_ready_and_resumes_when_only_the_node_changes() {
    let rig = Rig::adopted(Config::light(), rolling()).await;
    let [a, _, _] = rig.first_masters();
    rig.hold_etcd(EtcdStep::Promote);
    resize(&rig, LARGE).await;
    let d = rig.wait_for_new_master(1).await;
    rig.wait_for("a learner, and the end of its revision", |cluster| {
        let is_ready = |name: &String| cluster.guard_of(name).is_some_and(|guard| guard.is("Ready"));
        cluster.master_names().iter().all(is_ready) && cluster.revisions_are_done()
    })
    .await;
    // With the kubelet away, the Node is the only object that changes.
    rig.switch(quorate_e2e::StandIn::Kubelet, false).await;
    let node = rig.cluster().node_of(&d).unwrap().name().to_owned();
    let set_ready = async |status| {
        rig.patch_status(Kind::NODE, &node, json!({"conditions": [{"type": "Ready", "status": status}]}))
            .await
    };
    set_ready("False").await;
    rig.allow_etcd(EtcdStep::Promote);
    rig.wait_for("a voter that is not healthy", |cluster| cluster.status_of(&d)["voter"] == true).await;
    assert_eq!(rig.cluster().machine(&d).unwrap().phase(), "Running");
    assert_originals_untouched(&rig).await;

    set_ready("True").await;
    rig.wait_for("A to be deleted", |_| rig.churn().1 == [a]).await;
}

#[tokio::test]
async fn a_size_that_cannot_be_provisioned_ends_with_the_same_machines_and_nothing_left_over() {
    let rig = Rig::adopted(Config::light(), hasty(3)).await;
    let before = rig.cluster();
    rig.break_provisioning_where(|spec| spec["instanceType"] == LARGE, Provisioning::Fails("no such size"));
    resize(&rig, LARGE).await;
    let after = wait_until_rolled_back(&rig).await;

    let identity = |cluster: &Cluster| -> Vec<_> {
        cluster
            .masters()
            .iter()
            .map(|it| json!([it.uid(), it["metadata"]["labels"], it["metadata"]["ownerReferences"]]))
            .collect()
    };
    assert_eq!(identity(&after), identity(&before));
    assert!((0..3).all(|slot| after.set_of(slot).provider_spec() == before.set_of(slot).provider_spec()));
    let past = &after.status()["history"][0];
    assert_eq!(
        [&past["result"], &past["attempts"], &past["lastError"]],
        [&json!("RolledBack"), &json!(3), &json!("no such size")]
    );
    assert_eq!((after.reads("UpToDate").as_str(), rig.churn().0), ("False RolledBack", 3));

    // The templates work: a master that dies now comes back.
    let [a, _, _] = rig.first_masters();
    rig.kill_until_closed(a).await;
    rig.terminate_instance(a);
    assert_eq!(rig.wait_until_replaced(&[a], 3).await.sizes(), [SMALL; 3]);
}

#[tokio::test]
async fn an_instance_that_never_gets_a_node_times_out_and_is_undone() {
    let rig = Rig::adopted(Config::light(), hasty(1)).await;
    rig.break_provisioning(Provisioning::NoNode);
    rig.edit(json!({"repair": {"startupTimeout": "3s"}, "template": {"instanceType": LARGE}})).await;
    let cluster = wait_until_rolled_back(&rig).await;
    assert_eq!(cluster.master_names(), rig.first_masters::<3>());
    assert!(
        cluster.status()["history"][0]["lastError"].text().contains("has no Node after 3s"),
        "{}",
        cluster.status()
    );
}

#[tokio::test]
async fn reverting_a_wrong_size_replaces_no_original_and_correcting_it_discards_the_new_machine() {
    let rig = Rig::adopted(Config::light(), rolling()).await;
    rig.break_provisioning_where(
        |spec| spec["instanceType"] == "m6i.48xlarge",
        Provisioning::Stuck("unknown size"),
    );
    resize(&rig, "m6i.48xlarge").await;
    let first = rig.wait_for_new_master(1).await;
    rig.edit(json!({"template": null})).await;
    let cluster = rig.wait_until_replaced(&[&first], 3).await;
    assert_eq!(
        (cluster.master_names(), cluster.reads("UpToDate").as_str()),
        (rig.first_masters::<3>().map(String::from).to_vec(), "True UpToDate")
    );

    resize(&rig, "m6i.48xlarge").await;
    let second = rig.wait_for_new_master(2).await;
    resize(&rig, LARGE).await;
    assert!(wait_until_resized(&rig, LARGE).await.machine(&second).is_none());
    assert_eq!(rig.churn().0, 5);
}

#[tokio::test]
async fn a_template_that_omits_what_machines_hold_as_empty_or_default_starts_no_rollout() {
    let mut provider_spec = quorate_e2e::default_provider_spec("a");
    let empties = json!({"metadataServiceOptions": {}, "securityGroups": [], "deviceIndex": 0, "keyName": "", "metadata": {"creationTimestamp": null}});
    json_patch::merge(&mut provider_spec, &empties);
    let rig = Rig::adopted(Config::light().provider_spec(provider_spec), rolling()).await;
    let [a, _, _] = rig.first_masters();
    edit_set(&rig, 1, empties.as_object().unwrap().keys().map(|key| (key.clone(), Value::Null)).collect())
        .await;
    rig.wait_for_event("TemplateUpdated").await;
    rig.assert_untouched().await;

    rig.mutate_new_machines(
        |_| json!([{"op": "add", "path": "/spec/providerSpec/value/tenancy", "value": "default"}]),
    )
    .await;
    rig.delete(Kind::MACHINE, a).await;
    let cluster = rig.wait_until_replaced(&[a], 3).await;
    assert_eq!(
        (cluster.masters()[0].provider_spec()["tenancy"].text(), cluster.reads("UpToDate").as_str()),
        ("default", "True UpToDate")
    );
    rig.stays("no rollout starts", |_| rig.churn().0 == 1).await;
}

#[tokio::test]
async fn when_admission_tags_each_machine_differently_one_resize_is_exactly_three_replacements() {
    let rig = Rig::adopted(Config::light(), rolling()).await;
    let serial = AtomicUsize::new(0);
    rig.mutate_new_machines(move |_| {
        let tag = json!({"name": "serial", "value": serial.fetch_add(1, Ordering::Relaxed).to_string()});
        json!([{"op": "add", "path": "/spec/providerSpec/value/tags/-", "value": tag}])
    })
    .await;
    resize(&rig, LARGE).await;
    let cluster = wait_until_resized(&rig, LARGE).await;
    assert!(cluster.masters().iter().all(|machine| machine.provider_spec()["tags"][1]["name"] == "serial"));
    rig.stays("there are three replacements", |_| rig.churn().0 == 3).await;
}

#[tokio::test]
async fn a_machine_that_admission_gives_the_old_size_stops_the_rollout_with_a_reason() {
    let rig = Rig::adopted(Config::light(), rolling()).await;
    rig.mutate_new_machines(
        |_| json!([{"op": "add", "path": "/spec/providerSpec/value/instanceType", "value": SMALL}]),
    )
    .await;
    resize(&rig, LARGE).await;
    let cluster = wait_until_rolled_back(&rig).await;
    assert_eq!(
        (cluster.status()["rollback"]["reason"].text(), cluster.master_names()),
        ("BornOutdated", rig.first_masters::<3>().map(String::from).to_vec())
    );
    rig.stays("it does not loop", |_| rig.churn().0 == 1).await;
}

#[tokio::test]
async fn a_new_boot_image_starts_no_rollout_and_the_next_replacement_uses_it() {
    let rig = Rig::adopted(
        Config::light(),
        json!({"rollout": {"strategy": "RollingUpdate"}, "template": {"instanceType": SMALL}}),
    )
    .await;
    let [a, _, _] = rig.first_masters();
    edit_set(&rig, 0, json!({"ami": {"id": "ami-new"}})).await;
    rig.wait_for_event("TemplateUpdated").await;
    rig.assert_untouched().await;
    rig.delete(Kind::MACHINE, a).await;
    assert_eq!(rig.wait_until_replaced(&[a], 3).await.masters()[0].provider_spec()["ami"]["id"], "ami-new");
}

#[tokio::test]
async fn a_write_that_admission_undoes_is_reported_and_not_sent_over_and_over() {
    let rig = Rig::adopted(Config::light(), json!({})).await;
    // A schema without the field has the API server drop it, as a webhook might.
    let schema = "/spec/versions/0/schema/openAPIV3Schema";
    let mut crd = rig.get(Kind::CRD, &Kind::HEALTH_CHECK.crd_name()).await;
    let no_time_out =
        json!({"type": "object", "properties": {"maxUnhealthy": {"x-kubernetes-int-or-string": true}}});
    let root = json!({"type": "object", "properties": {"spec": no_time_out, "status": crd.pointer_mut(schema).unwrap()["properties"]["status"].take()}});
    rig.patch(Kind::CRD, crd.name(), json!([{"op": "replace", "path": schema, "value": root}])).await;
    assert!(rig.wait_for_condition("Degraded", "True WriteFailed").await.contains("had no effect"));
    rig.wait_until_idle().await;
}
