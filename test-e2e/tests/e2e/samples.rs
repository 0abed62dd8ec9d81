//! Masters from real clusters. The files are not part of the project, so these tests run only when asked
//! for: set `QUORATE_SAMPLES` to their folder and pass `--include-ignored`.

use quorate_e2e::{Config, Kind, Object, QuorateOptions, Sandbox, StandIn, master_machine, parse_yaml};
use serde_json::{Value, json};

use crate::support::rig::*;

fn sample(file: &str, kind: Kind) -> Vec<Value> {
    let folder = std::env::var("QUORATE_SAMPLES").expect("QUORATE_SAMPLES names the folder of samples");
    let text = std::fs::read_to_string(format!("{folder}/{file}")).unwrap();
    parse_yaml(&text).into_iter().filter(|object| object["kind"] == kind.name).collect()
}

/// Three masters like this one.
fn three_like(master: &Value) -> Vec<Value> {
    let named = |index| {
        let mut copy = master.clone();
        copy["metadata"]["name"] = json!(format!("{}-{index}", master.name().trim_end_matches("-0")));
        copy
    };
    (0..3).map(named).collect()
}

async fn assert_adopted_whole(sandbox: &Sandbox, masters: &[Value]) {
    let cluster =
        sandbox.wait_for("the adoption", |cluster| cluster.reads("UpToDate") == "True UpToDate").await;
    assert_eq!(cluster.masters().len(), 3);
    for (slot, master) in masters.iter().enumerate() {
        let set = cluster.set_of(slot);
        assert_eq!(set.provider_spec(), master.provider_spec());
        assert_eq!(set["spec"]["template"]["spec"]["providerID"], Value::Null);
        assert_eq!(set["spec"]["template"].label("machine.openshift.io/instance-type"), None);
        assert_eq!(set["spec"]["template"].hooks("preDrain"), ["ControlPlaneQuorum"]);
    }
}

async fn adopt_three_like(master: &Value) -> Rig {
    let masters = three_like(master);
    let rig = Rig::adopted(Config::light().machines(masters.clone()), json!({})).await;
    assert_adopted_whole(&rig, &masters).await;
    rig
}

#[tokio::test]
#[ignore = "needs QUORATE_SAMPLES"]
async fn a_cluster_from_4_8_is_refused_for_its_budget_and_adopted_once_that_is_named() {
    let file = "aws-4.8-cluster.yaml";
    let config = [StandIn::Provider, StandIn::EtcdOperator, StandIn::Kubelet]
        .into_iter()
        .fold(Config::light(), Config::without);
    let rig = Rig::running(config.masters(0)).await;
    let masters = sample(file, Kind::MACHINE);
    let workers = [Kind::MACHINE, Kind::MACHINE_SET]
        .map(|kind| sample("aws-4.8-worker-machineset.yaml", kind))
        .concat();
    for object in masters.iter().chain(&workers) {
        rig.load(object).await;
    }
    rig.try_delete(Kind::BUDGET, "etcd-guard-pdb", "Background").await;
    rig.try_delete(Kind::CONFIG_MAP, "etcd-endpoints", "Background").await;
    rig.load(&sample(file, Kind::CONFIG_MAP)[0]).await;
    let mut budget = sample(file, Kind::BUDGET).remove(0);
    budget.as_object_mut().unwrap().remove("status");
    rig.load(&budget).await;
    rig.apply_control_plane(json!({})).await;
    assert!(rig.wait_for_condition("Adopted", "False BudgetMissing").await.contains("--guard-pdb"));

    rig.quorate.kill();
    let arguments = &["--guard-pdb", "openshift-etcd/etcd-quorum-guard", "--leader-elect=false"];
    rig.patch_status(
        Kind::CLUSTER_VERSION,
        "version",
        json!({"desired": {"version": "4.8.2"}, "history": []}),
    )
    .await;
    let rule = json!({"apiGroups": ["policy"], "resources": [Kind::BUDGET.plural], "resourceNames": ["etcd-quorum-guard"], "verbs": ["list", "watch"]});
    let grant = json!([{"op": "add", "path": "/rules/-", "value": rule}]);
    rig.patch(Kind::ROLE.within(quorate_e2e::ETCD_NAMESPACE), "quorate", grant).await;
    rig.spawn_quorate(QuorateOptions { arguments, ..Default::default() });
    rig.wait_for_condition("Adopted", "False OpenShiftTooOld").await;
    assert_eq!(rig.writes_to_others(), [""; 0]);

    rig.patch_status(Kind::CLUSTER_VERSION, "version", json!({"desired": {"version": "4.12.0"}})).await;
    assert_adopted_whole(&rig, &masters).await;
    assert!(masters.iter().all(|master| rig.cluster().status_of(master.name())["voter"] == true));
}

#[tokio::test]
#[ignore = "needs QUORATE_SAMPLES"]
async fn masters_that_a_control_plane_machine_set_owns_are_refused_until_it_lets_go() {
    let masters = sample("aws-2023-masters-cpms-owned.yaml", Kind::MACHINE);
    let rig = Rig::running(Config::light().machines(masters.clone())).await;
    let rival = rig.load(&sample("gcp-cpms.yaml", Kind::CONTROL_PLANE_MACHINE_SET)[0]).await;
    for master in &masters {
        let mut owners = master["metadata"]["ownerReferences"].clone();
        owners[0]["uid"] = json!(rival.uid());
        rig.patch(Kind::MACHINE, master.name(), json!({"metadata": {"ownerReferences": owners}})).await;
    }
    rig.apply_control_plane(json!({})).await;
    let message = rig.wait_for_condition("Adopted", "False ForeignController").await;
    assert!(
        masters.iter().all(|master| message.contains(master.name())) && message.contains("is Active"),
        "{message}"
    );
    assert_eq!(rig.writes_to_others(), [""; 0]);

    rig.patch(Kind::CONTROL_PLANE_MACHINE_SET, "cluster", json!({"metadata": {"finalizers": null}})).await;
    assert!(rig.try_delete(Kind::CONTROL_PLANE_MACHINE_SET, "cluster", "Orphan").await.is_success());
    assert_adopted_whole(&rig, &masters).await;
}

#[tokio::test]
#[ignore = "needs QUORATE_SAMPLES"]
async fn gcp_openstack_and_nutanix_masters_are_adopted_with_every_field() {
    let gcp = sample("gcp-cpms.yaml", Kind::CONTROL_PLANE_MACHINE_SET).remove(0);
    let gcp = master_machine(
        "gcp-master-0",
        gcp["spec"]["template"]["machines_v1beta1_machine_openshift_io"].provider_spec().clone(),
    );
    let others = ["openstack-master.yaml", "nutanix-master-constructed.yaml"]
        .map(|file| sample(file, Kind::MACHINE).remove(0));
    for master in others.iter().chain([&gcp]) {
        adopt_three_like(master).await.wait_for_condition("RepairAllowed", "True Armed").await;
    }
}

#[tokio::test]
#[ignore = "needs QUORATE_SAMPLES"]
async fn vsphere_masters_from_the_installers_pool_are_adopted_with_repair_off() {
    let rig = adopt_three_like(&sample("vsphere-static-ip-master.yaml", Kind::MACHINE)[0]).await;
    rig.wait_for_condition("RepairAllowed", "False NoSpareCapacity").await;
    rig.assert_untouched().await;
}
