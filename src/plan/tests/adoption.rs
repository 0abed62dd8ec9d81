use quorate_api::names;
use serde_json::json;

use super::cluster::{Cluster, Spoil, from_json};
use crate::model::{ETCD_HOOK, ROLE_LABEL, Unreadable};

#[test]
fn the_label_and_hooks_come_first_and_the_sets_after_a_pause() {
    let mut cluster = Cluster::installed(3);
    assert_eq!(
        cluster.settle(),
        ["FinalizerAdded cluster", "MachineLabelled m-0", "MachineLabelled m-1", "MachineLabelled m-2"]
    );
    assert_eq!(cluster.plan().status.reconcile_version, 0);
    cluster.snapshot.now = cluster.plan().expires_at.unwrap();
    let on_sets = |verb| (0..3).map(move |slot| format!("MachineSet{verb} c-master-{slot}-controlplane"));
    let check = ["RepairTemplate", "HealthCheck"].map(|kind| format!("{kind}Created control-plane"));
    assert_eq!(cluster.settle(), Vec::from_iter(on_sets("Created").chain(check).chain(on_sets("Opened"))));
    assert_eq!(cluster.machines().len(), 3);
}

#[test]
fn each_refusal_is_named_and_touches_no_machine() {
    let cases: [(Spoil, &str); 16] = [
        (|cluster| cluster.add_master("fourth"), "False WrongMasterCount"),
        (|cluster| cluster.delete("m-1"), "False MasterDeleting"),
        (
            |cluster| {
                let owner = json!([{"apiVersion": "v1", "kind": "MachineSet", "name": "mine", "uid": "x", "controller": true}]);
                cluster.machine("m-1").metadata.owner_references = from_json(owner);
            },
            "False ForeignController",
        ),
        (
            |cluster| {
                cluster.snapshot.control_plane_machine_set =
                    Ok(from_json(json!({"spec": {"state": "Active"}})))
            },
            "False ForeignController",
        ),
        (
            |cluster| cluster.machine("m-1").status.authoritative_api = "Migrating".into(),
            "False ClusterAPIAuthority",
        ),
        (
            |cluster| {
                cluster.machine("m-1").spec.provider_spec.value =
                    json!({"kind": "AzureMachineProviderSpec", "natRule": 0})
            },
            "False PinnedIdentity",
        ),
        (|cluster| cluster.machine("m-1").spec.provider_spec.value = json!(null), "False NoProviderSpec"),
        (|cluster| cluster.snapshot.budget = Ok(None), "False BudgetMissing"),
        (|cluster| cluster.snapshot.voter_list = Ok(None), "False VoterListMissing"),
        (
            |cluster| {
                let status = json!({"desired": {"version": "4.12.1"}, "history": [{"version": "4.11.9", "state": "Completed"}]});
                cluster.snapshot.cluster_version = Ok(from_json(json!({"status": status})));
            },
            "False OpenShiftTooOld",
        ),
        (
            |cluster| {
                cluster.snapshot.health_checks =
                    Ok(from_json(json!([{"metadata": {"name": "all"}, "spec": {"selector": {}}}])))
            },
            "False RivalHealthCheck",
        ),
        (
            |cluster| {
                cluster.snapshot.health_checks =
                    Ok(from_json(json!([{"metadata": {"name": "control-plane"}}])))
            },
            "False NameTaken",
        ),
        (
            |cluster| {
                cluster.snapshot.machine_sets =
                    Ok(from_json(json!([{"metadata": {"name": "c-master-1-controlplane"}}])))
            },
            "False NameTaken",
        ),
        (
            |cluster| {
                cluster.machine("m-1").spec.lifecycle_hooks =
                    from_json(json!({"preDrain": [{"name": names::QUORUM_HOOK, "owner": "x"}]}))
            },
            "False NameTaken",
        ),
        (|cluster| cluster.snapshot.missing_kinds = vec!["machinesets"], "False NoMachineAPI"),
        (
            |cluster| cluster.snapshot.control_plane_machine_set = Err(Unreadable("forbidden".into())),
            "Unknown Unreadable",
        ),
    ];
    for (spoil, adopted) in cases {
        let mut cluster = Cluster::installed(3);
        spoil(&mut cluster);
        assert_eq!(cluster.settle(), ["FinalizerAdded cluster"], "{adopted}");
        assert_eq!(cluster.condition("Adopted"), adopted);
    }
}

#[test]
fn every_refusal_is_listed_at_once() {
    let mut cluster = Cluster::installed(6);
    cluster.snapshot.budget = Ok(None);
    let message = cluster.message("Adopted");
    assert!(message.contains("three to five") && message.contains("etcd-guard-pdb"), "{message}");
}

#[test]
fn an_inactive_machine_set_and_a_workers_health_check_are_no_obstacle() {
    let mut cluster = Cluster::installed(3);
    cluster.snapshot.control_plane_machine_set = Ok(from_json(json!({"spec": {"state": "Inactive"}})));
    let selector =
        json!({"matchExpressions": [{"key": ROLE_LABEL, "operator": "NotIn", "values": ["master"]}]});
    cluster.snapshot.health_checks =
        Ok(from_json(json!([{"metadata": {"name": "workers"}, "spec": {"selector": selector}}])));
    assert_eq!(cluster.condition("Adopted"), "False Adopting");
}

#[test]
fn a_rival_that_comes_later_degrades_and_stops_a_rollout() {
    let mut cluster = Cluster::adopted(3);
    cluster.snapshot.health_checks.as_mut().unwrap().push(from_json(json!({"metadata": {"name": "late"}})));
    cluster.set_spec(json!({"rollout": {"strategy": "RollingUpdate", "after": cluster.snapshot.now}}));
    assert_eq!(cluster.settle(), [""; 0]);
    assert_eq!(
        ["Adopted", "Degraded"].map(|type_| cluster.condition(type_)),
        ["True Adopted", "True RivalHealthCheck"]
    );
}

#[test]
fn masters_with_the_same_suffix_and_stray_labels_get_a_slot_each() {
    let mut cluster = Cluster::installed(3);
    cluster.machine("m-0").metadata.name = "other-2".into();
    cluster
        .machines()
        .iter_mut()
        .for_each(|machine| drop(machine.metadata.labels.insert(names::SLOT_LABEL.into(), "1".into())));
    cluster.settle();
    let slots: Vec<_> = cluster
        .plan()
        .status
        .machines
        .into_iter()
        .map(|machine| (machine.slot.unwrap(), machine.name))
        .collect();
    assert_eq!(slots, [(0, "other-2".into()), (1, "m-1".into()), (2, "m-2".into())]);
}

#[test]
fn a_lone_extra_master_gets_the_hooks_and_a_second_one_makes_five_slots() {
    let mut cluster = Cluster::adopted(3);
    cluster.add_master("x");
    cluster.join("x");
    assert_eq!(cluster.settle(), ["HooksAdded x"]);
    assert_eq!(cluster.plan().status.machines[3].waiting_for.as_ref().unwrap().reason, "ExtraMaster");
    cluster.add_master("y");
    cluster.join("y");
    assert_eq!(cluster.settle(), ["MachineLabelled x", "MachineLabelled y"]);
    cluster.pass_time(3);
    assert_eq!(
        cluster.settle()[..2],
        ["MachineSetCreated c-master-3-controlplane", "MachineSetCreated c-master-4-controlplane"]
    );
}

#[test]
fn a_template_leaves_out_what_belongs_to_one_machine() {
    let mut cluster = Cluster::installed(3);
    let machine = cluster.machine("m-0");
    machine.spec.lifecycle_hooks = from_json(json!({"preDrain": [{"name": ETCD_HOOK, "owner": "etcd"}]}));
    machine.spec.other.insert("taints".into(), json!([{"key": "k"}]));
    machine.metadata.labels.extend(["machine.openshift.io/zone", "team"].map(|key| (key.into(), "x".into())));
    let annotations = [
        "machine.openshift.io/delete-machine",
        "machine.openshift.io/exclude-node-draining",
        "metal3.io/BareMetalHost",
        "note",
    ];
    machine.metadata.annotations.extend(annotations.map(|key| (key.into(), "x".into())));
    cluster.settle();
    cluster.pass_time(3);
    cluster.settle();

    let template = cluster.set(0).spec.template.clone();
    let own = |keys: Vec<String>| {
        keys.into_iter()
            .filter(|key| !key.starts_with(names::PREFIX) && !key.contains("cluster-api"))
            .collect::<Vec<_>>()
    };
    assert_eq!(own(template.metadata.labels.into_keys().collect()), ["team"]);
    assert_eq!(own(template.metadata.annotations.into_keys().collect()), ["note"]);
    let hooks = &template.spec.lifecycle_hooks;
    assert!(hooks.has_quorum_hook() && hooks.has_departure_hook() && !hooks.has_etcd_hook());
    assert_eq!(
        (template.spec.provider_id.as_str(), &template.spec.other["taints"]),
        ("", &json!([{"key": "k"}]))
    );
    assert_eq!(cluster.machine("m-0").metadata.annotation("machine.openshift.io/delete-machine"), None);
}

#[test]
fn a_slot_label_that_someone_removed_is_put_back() {
    let mut cluster = Cluster::adopted(3);
    cluster.machine("m-1").metadata.labels.remove(names::SLOT_LABEL);
    let steps = cluster.settle();
    assert_eq!(steps[0], "MachineLabelled m-1");
    assert!(!cluster.machine("m-1").metadata.is_deleting());
    assert_eq!(cluster.plan().status.replacement, None);
}

#[test]
fn a_deleted_set_is_made_again_with_its_base_and_its_master_is_saved_from_the_cascade() {
    let mut cluster = Cluster::adopted(3);
    cluster.set_spec(
        json!({"template": {"providerSpecPatch": [{"op": "add", "path": "/tags", "value": ["a"]}]}}),
    );
    cluster.settle();
    cluster.delete("m-0");
    cluster.settle();
    let new = cluster.newest(0);
    cluster.join(&new);
    cluster.settle();
    cluster.terminate("m-0");
    cluster.remove_member("m-0");
    cluster.settle();

    cluster.snapshot.machine_sets.as_mut().unwrap().remove(0);
    assert_eq!(cluster.settle(), [format!("MachineDisowned {new}")]);
    cluster.pass_time(3);
    cluster.settle();
    assert_eq!((cluster.newest(0), &cluster.set(0).provider_spec()["tags"]), (new, &json!(["a"])));
    cluster.set_spec(json!({}));
    cluster.settle();
    assert_eq!(cluster.set(0).provider_spec().get("tags"), None);
}

#[test]
fn opting_out_takes_the_hooks_off_last_and_leaves_the_machines_as_they_were() {
    let mut cluster = Cluster::adopted(3);
    cluster.set_spec(json!({"paused": true}));
    cluster.control_plane.metadata.deletion_timestamp = Some(cluster.snapshot.now);
    let mut steps: Vec<_> =
        cluster.settle().iter().map(|step| step.split(' ').next().unwrap().to_owned()).collect();
    steps.dedup();
    assert_eq!(steps, ["HealthCheckDeleted", "MachineSetDeleted", "MachineHandedBack", "OptedOut"]);
    let unversioned = |cluster: &mut Cluster| {
        cluster.machines().iter_mut().for_each(|machine| machine.metadata.resource_version.clear());
        cluster.machines().clone()
    };
    assert_eq!(unversioned(&mut cluster), unversioned(&mut Cluster::installed(3)));
}

#[test]
fn opting_out_waits_for_a_deletion_under_way() {
    let mut cluster = Cluster::adopted(3);
    cluster.delete("m-0");
    cluster.control_plane.metadata.deletion_timestamp = Some(cluster.snapshot.now);
    assert_eq!(cluster.settle(), ["HealthCheckDeleted control-plane"]);
    assert_eq!(cluster.gate("m-0"), "SlotNotFilled");
}

#[test]
fn the_order_in_which_masters_were_born_does_not_show_in_a_plan() {
    let (usual, mut reordered) = (Cluster::installed(3), Cluster::installed(3));
    reordered.machine("m-0").metadata.creation_timestamp += chrono::TimeDelta::seconds(1);
    let (mut reordered, usual) = (reordered.plan(), usual.plan());
    reordered.status.machines[0].created_at = usual.status.machines[0].created_at;
    assert_eq!(reordered, usual);
}
