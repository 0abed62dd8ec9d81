//! A providerSpec says what was asked for once, and the instance may have been changed since.

use quorate_api::names::DISCARD_CHANGES_ANNOTATION;
use serde_json::{Value, json};

use super::cluster::Spoil;
use super::{
    cluster::{Cluster, from_json},
    rollout::resize_to,
};
use crate::platform;

/// A providerSpec, an edit of it, and what the Machine's labels and the Node then say.
fn changes() -> Vec<[Value; 4]> {
    let size = |name: &str| json!({"machine.openshift.io/instance-type": name});
    let node_label = |key: &str, value: &str| json!({"metadata": {"labels": {key: value}}});
    let node_size = |name| node_label("node.kubernetes.io/instance-type", name);
    let capacity = |key: &str, value: &str| json!({"status": {"capacity": {key: value}}});
    let disk = |gb: u32| json!([{"ebs": {"volumeSize": gb}}]);
    let aws =
        json!({"kind": "AWSMachineProviderConfig", "instanceType": "m5.xlarge", "blockDevices": disk(120)});
    let azure = json!({"kind": "AzureMachineProviderSpec", "vmSize": "Standard_D8s_v3", "zone": "1", "internalLoadBalancer": "i"});
    let gcp = json!({"kind": "GCPMachineProviderSpec", "machineType": "n2-standard-4"});
    let openstack = json!({"kind": "OpenstackProviderSpec", "flavor": "m1.xlarge"});
    let ibm = json!({"kind": "IBMCloudMachineProviderSpec", "profile": "bx2-4x16"});
    let vsphere =
        json!({"kind": "VSphereMachineProviderSpec", "numCPUs": 4, "memoryMiB": 16384, "diskGiB": 120});
    let nutanix = json!({"kind": "NutanixMachineProviderConfig", "vcpuSockets": 4, "vcpusPerSocket": 1, "memorySize": "16Gi"});
    let power = json!({"kind": "PowerVSMachineProviderConfig", "memoryGiB": 32});
    let none = json!({});
    let rows = [
        (&aws, json!({"instanceType": "m5.4xlarge"}), size("m5.4xlarge"), none.clone()),
        (
            &aws,
            json!({"blockDevices": disk(500)}),
            none.clone(),
            capacity("ephemeral-storage", "523680748Ki"),
        ),
        (&azure, json!({"vmSize": "standard_d32s_v3"}), size("Standard_D32s_v3"), none.clone()),
        (&azure, json!({"zone": "2"}), none.clone(), node_label("topology.kubernetes.io/zone", "eastus-2")),
        (&gcp, json!({"machineType": "n2-standard-16"}), none.clone(), capacity("cpu", "16")),
        (&gcp, json!({"machineType": "n2-highmem-4"}), none.clone(), capacity("memory", "32860000Ki")),
        (&openstack, json!({"flavor": "big one"}), none.clone(), node_size("big-one")),
        (&ibm, json!({"profile": "bx2-8x32"}), none.clone(), node_size("bx2-8x32")),
        (&vsphere, json!({"numCPUs": 8}), none.clone(), capacity("cpu", "8")),
        (&vsphere, json!({"memoryMiB": 32768}), none.clone(), capacity("memory", "32860000Ki")),
        (&vsphere, json!({"diskGiB": 250}), none.clone(), capacity("ephemeral-storage", "261536748Ki")),
        (&nutanix, json!({"vcpusPerSocket": 2}), none.clone(), capacity("cpu", "8")),
        (&nutanix, json!({"memorySize": "64Gi"}), none.clone(), capacity("memory", "65800000Ki")),
        (&power, json!({"memoryGiB": 64}), none.clone(), capacity("memory", "66700000Ki")),
    ];
    rows.map(|(spec, edit, labels, node)| [spec.clone(), edit, labels, node]).into()
}

fn installed_with(provider_spec: &Value) -> Cluster {
    let mut cluster = Cluster::installed(3);
    cluster.machine("m-0").spec.provider_spec.value = provider_spec.clone();
    cluster
}

fn adopt(cluster: &mut Cluster) {
    cluster.settle();
    cluster.steps_after(3);
}

fn change_instance(cluster: &mut Cluster, labels: &Value, node_patch: &Value) {
    cluster.machine("m-0").metadata.labels.append(&mut from_json(labels.clone()));
    let mut node = json!(cluster.node("m-0"));
    json_patch::merge(&mut node, node_patch);
    *cluster.node("m-0") = from_json(node);
}

fn edit_machine(cluster: &mut Cluster, edit: &Value) {
    json_patch::merge(&mut cluster.machine("m-0").spec.provider_spec.value, edit);
}

#[test]
fn the_set_follows_an_enlargement_that_names_its_size_and_any_other_change_once_the_machine_is_edited() {
    let mut unfollowed = Vec::new();
    for [spec, edit, labels, node] in changes() {
        let mut cluster = installed_with(&spec);
        cluster.set_spec(json!({"rollout": {"strategy": "RollingUpdate"}}));
        change_instance(&mut cluster, &labels, &node);
        let before_adoption = cluster.warnings();
        adopt(&mut cluster);
        assert_eq!(
            (cluster.warnings(), cluster.condition("UpToDate")),
            (before_adoption, "True UpToDate".into()),
            "{edit}"
        );
        if cluster.warnings() == ["InstanceDiffers"] {
            unfollowed.extend(edit.as_object().unwrap().keys().cloned());
            edit_machine(&mut cluster, &edit);
            assert_eq!(cluster.steps_after(0), ["MachineRestamped m-0"], "{edit}");
        }
        let set = cluster.set(0).provider_spec().clone();
        let reports = platform::reports(&cluster.machine("m-0").clone(), Some(cluster.node("m-0")));
        assert!(reports.iter().all(|it| it.fits(&set) == Some(true)) && !reports.is_empty(), "{edit} {set}");
        assert_eq!(cluster.warnings(), [""; 0], "{edit}");
    }
    assert_eq!(unfollowed, ["zone", "machineType", "machineType", "flavor"]);
}

#[test]
fn the_successor_of_an_enlarged_master_is_no_smaller_whether_it_is_rolled_or_repaired() {
    let starts: [Spoil; 2] = [
        |it| it.ask_to_replace("m-0"),
        |it| {
            it.power("m-0", false);
            it.ask_for_repair("m-0");
        },
    ];
    for start in starts {
        let mut cluster = Cluster::adopted(3);
        change_instance(
            &mut cluster,
            &json!({"machine.openshift.io/instance-type": "m5.4xlarge"}),
            &json!({}),
        );
        start(&mut cluster);
        cluster.settle();
        cluster.steps_after(300);
        let new = cluster.newest(0);
        assert_eq!(cluster.machine(&new).provider_spec()["instanceType"], "m5.4xlarge");
    }
}

#[test]
fn no_replacement_starts_that_would_lose_a_change_until_a_person_gives_it_up() {
    let losses: [Spoil; 4] = [
        |it| {
            it.set_spec(resize_to("m5.xlarge"));
            change_instance(it, &json!({"machine.openshift.io/instance-type": "m5.4xlarge"}), &json!({}))
        },
        |it| change_instance(it, &json!({}), &json!({"status": {"capacity": {"cpu": "16"}}})),
        |it| edit_machine(it, &json!({"groups": ["a", "b"]})),
        |it| edit_machine(it, &json!({"groups": ["c"]})),
    ];
    for lose in losses {
        let mut cluster = installed_with(
            &json!({"kind": "AWSMachineProviderConfig", "instanceType": "m5.xlarge", "groups": ["a"]}),
        )
        .adopt();
        lose(&mut cluster);
        cluster.ask_to_replace("m-0");
        assert_eq!(
            (cluster.steps_after(0), cluster.why_nothing_starts()),
            (vec![], "ChangeWouldBeLost".into())
        );
        assert!(cluster.message("Degraded").contains(DISCARD_CHANGES_ANNOTATION));
        cluster.machine("m-0").metadata.annotations.insert(DISCARD_CHANGES_ANNOTATION.into(), String::new());
        assert_eq!(cluster.steps_after(0), ["MachineDetached m-0"]);
    }
}

#[test]
fn a_field_that_is_added_to_a_machine_and_an_image_that_is_changed_there_are_named_and_hold_nothing() {
    for (edit, field) in [
        (json!({"placement": {"tenancy": "host"}}), "/placement/tenancy"),
        (json!({"ami": {"id": "new"}}), "/ami"),
    ] {
        let mut cluster = Cluster::adopted(3);
        edit_machine(&mut cluster, &edit);
        assert!(
            cluster.plan().status.warnings[0]
                .message
                .contains(&format!("in {field}, and a successor would not"))
        );
        cluster.ask_to_replace("m-0");
        assert_eq!(cluster.steps_after(0), ["MachineDetached m-0"]);
    }
}

#[test]
fn a_stale_label_and_a_disk_of_the_kubelets_own_enlarge_nothing() {
    let disks = json!([{"ebs": {"volumeSize": 120}}, {"deviceName": "b", "ebs": {"volumeSize": 500}}]);
    let mut cluster = installed_with(
        &json!({"kind": "AWSMachineProviderConfig", "instanceType": "m5.xlarge", "blockDevices": disks}),
    )
    .adopt();
    let (labels, capacity) = (
        json!({"node.kubernetes.io/instance-type": "m5.4xlarge"}),
        json!({"cpu": "4", "ephemeral-storage": "499Gi"}),
    );
    change_instance(
        &mut cluster,
        &json!({}),
        &json!({"metadata": {"labels": labels}, "status": {"capacity": capacity}}),
    );
    assert_eq!((cluster.settle(), cluster.warnings()), (vec![], vec![]));
}

#[test]
fn an_edit_that_the_instance_does_not_bear_out_is_not_followed() {
    let others =
        [json!({"placement": {"availabilityZone": "elsewhere"}}), json!({"instanceType": "m5.4xlarge"})];
    for edit in others {
        let mut cluster = Cluster::adopted(3);
        change_instance(
            &mut cluster,
            &json!({"machine.openshift.io/instance-type": "m5.xlarge"}),
            &json!({}),
        );
        edit_machine(&mut cluster, &edit);
        assert_eq!((cluster.settle(), cluster.warnings()), (vec![], vec!["MachineEdited".into()]), "{edit}");
    }
}

#[test]
fn where_the_spec_names_the_old_size_a_resized_master_stays_and_is_warned_of() {
    let mut cluster = Cluster::adopted(3);
    cluster.set_spec(resize_to("m5.xlarge"));
    change_instance(&mut cluster, &json!({"machine.openshift.io/instance-type": "m5.4xlarge"}), &json!({}));
    edit_machine(&mut cluster, &json!({"instanceType": "m5.4xlarge"}));
    cluster.settle();
    assert_eq!(cluster.condition("Progressing"), "False Done");
    assert_eq!(cluster.warnings()[0], "InstanceDiffers");
    assert_eq!(cluster.set(0).provider_spec()["instanceType"], "m5.xlarge");
}

#[test]
fn what_the_kernel_keeps_and_cores_that_are_switched_off_are_no_difference() {
    let capacity = |cpu| json!({"status": {"capacity": {"cpu": cpu, "memory": "15700000Ki", "ephemeral-storage": "30Gi"}}});
    let vsphere =
        json!({"kind": "VSphereMachineProviderSpec", "numCPUs": 4, "memoryMiB": 16384, "diskGiB": 120});
    let aws = json!({"kind": "AWSMachineProviderConfig", "instanceType": "m5.2xlarge"});
    for spec in [vsphere, aws] {
        let mut cluster = installed_with(&spec);
        change_instance(&mut cluster, &json!({}), &capacity("4"));
        assert_eq!(cluster.warnings(), [""; 0]);
    }
}

#[test]
fn a_master_stays_when_the_set_follows_one_of_its_edits_and_the_spec_overrides_another() {
    let mut cluster = installed_with(&changes()[0][0]);
    cluster.set_spec(resize_to("m5.xlarge"));
    adopt(&mut cluster);
    for [_, edit, labels, node] in changes().into_iter().take(2) {
        change_instance(&mut cluster, &labels, &node);
        edit_machine(&mut cluster, &edit);
    }
    assert_eq!(cluster.condition("UpToDate"), "True UpToDate");
    assert_eq!(cluster.steps_after(0), ["MachineRestamped m-0"]);
    cluster.node("m-0").status.capacity = Default::default();
    assert_eq!(cluster.condition("UpToDate"), "True UpToDate");
}

#[test]
fn a_field_that_the_set_never_had_is_followed_too() {
    for [mut spec, edit, labels, node] in changes() {
        let (field, _) = edit.as_object().unwrap().iter().next().unwrap();
        spec.as_object_mut().unwrap().remove(field);
        let mut cluster = installed_with(&spec);
        adopt(&mut cluster);
        change_instance(&mut cluster, &labels, &node);
        edit_machine(&mut cluster, &edit);
        cluster.settle();
        assert_eq!(cluster.set(0).provider_spec()[field], edit[field]);
    }
}

#[test]
fn a_list_that_has_grown_is_warned_of_and_no_other_disk_is_taken_for_the_boot_disk() {
    let [mut spec, _, labels, node] = changes().swap_remove(1);
    spec["blockDevices"] =
        json!([{"ebs": {"volumeSize": 120}}, {"deviceName": "b", "ebs": {"volumeSize": 5}}]);
    let (boot, data) = (json!({"ebs": {"volumeSize": 500}}), &spec["blockDevices"][1]);
    let mut cluster = installed_with(&spec);
    adopt(&mut cluster);
    edit_machine(
        &mut cluster,
        &json!({"blockDevices": [spec["blockDevices"][0], data, {"deviceName": "c"}]}),
    );
    assert_eq!(cluster.warnings(), ["MachineEdited"]);

    change_instance(&mut cluster, &labels, &node);
    edit_machine(&mut cluster, &json!({"blockDevices": [data, boot]}));
    cluster.settle();
    assert_eq!(cluster.set(0).provider_spec()["blockDevices"], json!([boot, data]));
}

#[test]
fn a_label_counts_for_nothing_where_it_repeats_the_spec_or_the_node_has_outgrown_it() {
    let mut cluster =
        installed_with(&json!({"kind": "GCPMachineProviderSpec", "machineType": "n2-standard-16"}));
    adopt(&mut cluster);
    change_instance(
        &mut cluster,
        &json!({"machine.openshift.io/instance-type": "n2-standard-4"}),
        &json!({}),
    );
    edit_machine(&mut cluster, &json!({"machineType": "n2-standard-4"}));
    assert_eq!((cluster.settle(), cluster.warnings()), (vec![], vec!["MachineEdited".into()]));

    let mut cluster = Cluster::adopted(3);
    let labels = json!({"node.kubernetes.io/instance-type": "m5.xlarge"});
    let node = json!({"metadata": {"labels": labels}, "status": {"capacity": {"cpu": "16"}}});
    change_instance(&mut cluster, &json!({}), &node);
    edit_machine(&mut cluster, &json!({"instanceType": "m5.4xlarge"}));
    assert_eq!((cluster.steps_after(0), cluster.warnings()), (vec!["MachineRestamped m-0".into()], vec![]));
}

#[test]
fn a_resize_that_the_kubelet_has_yet_to_count_is_followed_once() {
    let mut cluster = Cluster::adopted(3);
    let label = json!({"machine.openshift.io/instance-type": "m5.4xlarge"});
    change_instance(&mut cluster, &label, &json!({"status": {"capacity": {"cpu": "4"}}}));
    cluster.settle();
    assert_eq!(cluster.settle(), [""; 0]);
    assert_eq!(cluster.set(0).provider_spec()["instanceType"], "m5.4xlarge");
}

#[test]
fn on_openstack_a_flavors_id_and_the_labels_of_its_birth_say_nothing_of_an_instance() {
    for (of_machine, of_node) in [("small", "small"), ("large", "0e2f8c1a-5b7d-4c3e-9a61-7d2b4f6e8a90")] {
        let mut cluster = installed_with(&json!({"kind": "OpenstackProviderSpec", "flavor": "large"}));
        let node = json!({"metadata": {"labels": {"node.kubernetes.io/instance-type": of_node}}});
        change_instance(&mut cluster, &json!({"machine.openshift.io/instance-type": of_machine}), &node);
        adopt(&mut cluster);
        assert_eq!(cluster.warnings(), [""; 0]);
    }
}
