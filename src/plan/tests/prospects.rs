//! What speaks against a successor, before it is made and once it votes.

use quorate_api::{Management, names};
use serde_json::{Value, json};

use super::{
    cluster::{Cluster, Spoil, from_json},
    rollout::{resize_to, resizing},
};
use crate::{
    model::{CLUSTER_LABEL, Unreadable},
    plan::{in_memory::OpenShift, safety::prospects},
};

fn installed_with(fields: Value) -> Cluster {
    let mut cluster = Cluster::installed(3);
    cluster.machines().iter_mut().for_each(|it| json_patch::merge(&mut it.spec.provider_spec.value, &fields));
    cluster
}

fn fail_lookup(cluster: &mut Cluster, name: &str) {
    let condition = json!({"type": "InstanceExists", "status": "Unknown", "message": "wrong password", "lastTransitionTime": cluster.snapshot.now});
    cluster.machine(name).status.conditions = from_json(json!([condition]));
}

#[test]
fn a_provider_that_cannot_log_in_holds_rollouts_and_repair_and_is_quoted() {
    let mut cluster = Cluster::adopted(3);
    fail_lookup(&mut cluster, "m-1");
    cluster.set_spec(resize_to("m5.2xlarge"));
    assert_eq!(
        (cluster.steps_after(899), cluster.condition("Degraded")),
        (vec![], "False AsExpected".into())
    );
    assert_eq!(cluster.condition("RepairAllowed"), "False ProviderFails");
    cluster.steps_after(1);
    assert!(cluster.message("Degraded").contains("wrong password"));

    for (dead, is_repaired) in [("m-1", false), ("m-0", true)] {
        let mut cluster = Cluster::adopted(3);
        fail_lookup(&mut cluster, "m-1");
        cluster.power(dead, false);
        cluster.ask_for_repair(dead);
        assert_eq!(cluster.steps_after(300).contains(&format!("DeadMasterDeleted {dead}")), is_repaired);
    }
}

#[test]
fn a_successor_is_kept_while_the_provider_fails_for_all_and_fails_if_the_error_is_its_own() {
    for is_shared in [true, false] {
        let (mut cluster, new) = resizing();
        fail_lookup(&mut cluster, &new);
        if is_shared {
            fail_lookup(&mut cluster, "m-1");
        }
        cluster.settle();
        assert!(cluster.wait_of(&new).message.contains("wrong password"), "{is_shared}");
        assert_eq!(cluster.steps_after(1800).is_empty(), is_shared);
    }
}

#[test]
fn an_error_about_a_deleted_master_does_not_disarm_repair() {
    let mut cluster = Cluster::adopted(3);
    fail_lookup(&mut cluster, "m-1");
    cluster.delete("m-1");
    assert_ne!(cluster.condition("RepairAllowed"), "False ProviderFails");
}

#[test]
fn an_error_about_a_master_whose_failure_domain_is_gone_holds_nothing() {
    for (zone, is_held) in [("m-0", true), ("new", false)] {
        let mut cluster = Cluster::adopted(3);
        cluster.set_spec(super::domains::spec(&[zone, "m-1", "m-2"]));
        fail_lookup(&mut cluster, "m-0");
        assert_eq!(cluster.ask("m-0", |facts, _| prospects::check_provider_answers(facts).is_err()), is_held);
    }
}

#[test]
fn a_successor_that_the_provider_has_no_error_about_or_that_has_a_node_times_out_as_ever() {
    for has_a_node in [false, true] {
        let (mut cluster, new) = resizing();
        fail_lookup(&mut cluster, "m-1");
        if has_a_node {
            cluster.boot(&new);
            fail_lookup(&mut cluster, &new);
        }
        cluster.settle();
        cluster.steps_after(1800);
        assert!(cluster.plan().status.rollback.is_some(), "{has_a_node}");
    }
}

#[test]
fn on_powervs_a_set_gets_a_name_that_fits_and_one_that_has_none_holds_repair_until_it_is_made_again() {
    let powervs = json!({"kind": "PowerVSMachineProviderConfig"});
    for (length, ending) in [(19, "-master-0-controlplane"), (20, "-master-0-cp")] {
        let mut cluster = installed_with(powervs.clone());
        cluster
            .machines()
            .iter_mut()
            .for_each(|it| _ = it.metadata.labels.insert(CLUSTER_LABEL.into(), "c".repeat(length)));
        assert_eq!(cluster.adopt().set(0).metadata.name, "c".repeat(length) + ending);
    }

    let mut cluster = installed_with(powervs).adopt();
    cluster.set(0).metadata.name = names::machine_set(&"c".repeat(20), 0);
    assert_eq!(cluster.condition("RepairAllowed"), "False NameTooLong");
    assert!(cluster.plan().status.waits[0].command.ends_with("--cascade orphan"));
}

fn with_platform(fields: Value, platform_status: Value) -> Cluster {
    let mut cluster = installed_with(fields).adopt();
    cluster.snapshot.infrastructure = Ok(from_json(
        json!({"status": {"platformStatus": platform_status, "apiServerInternalURI": "https://api-int:6443"}}),
    ));
    cluster
}

fn behind_an_admins_balancer() -> Cluster {
    let own = json!({"apiServerInternalIPs": ["10.0.0.100"], "loadBalancer": {"type": "UserManaged"}});
    with_platform(json!({"kind": "VSphereMachineProviderSpec"}), json!({"type": "VSphere", "vsphere": own}))
}

#[test]
fn nothing_planned_starts_where_nobody_would_put_a_successor_in_the_balancer() {
    let (kind, users) = (|kind| json!({"kind": kind}), json!({"loadBalancer": {"type": "UserManaged"}}));
    let mut beside_its_peers = Cluster::adopted(3);
    beside_its_peers.machine("m-1").spec.provider_spec.value["loadBalancers"] = json!([{"name": "int"}]);
    let vsphere =
        |own| with_platform(kind("VSphereMachineProviderSpec"), json!({"type": "VSphere", "vsphere": own}));
    for (mut cluster, is_held) in [
        (behind_an_admins_balancer(), true),
        (vsphere(json!({})), true),
        (vsphere(json!({"apiServerInternalIPs": ["10.0.0.100"]})), false),
        (
            with_platform(kind("OpenstackProviderSpec"), json!({"type": "OpenStack", "openstack": users})),
            true,
        ),
        (
            with_platform(kind("NutanixMachineProviderConfig"), json!({"type": "Nutanix", "nutanix": {}})),
            false,
        ),
        (with_platform(kind("IBMCloudMachineProviderSpec"), json!({})), true),
        (with_platform(json!({}), json!({"type": "AWS"})), true),
        (beside_its_peers, true),
    ] {
        cluster.ask_to_replace("m-0");
        assert_eq!(cluster.steps_after(0).is_empty(), is_held);
        if is_held {
            assert_eq!(cluster.condition("LoadBalancersSynced"), "Unknown LoadBalancerNotManaged");
            assert!(cluster.message("Degraded").contains("haproxy") && cluster.repair_is_armed());
            cluster.control_plane.spec.load_balancers.management = Management::Unmanaged;
            assert_eq!(cluster.steps_after(0), ["MachineDetached m-0"]);
        }
    }
}

#[test]
fn there_a_person_is_told_a_new_masters_address_and_a_live_predecessor_stays_until_they_have_acted() {
    for is_dead in [false, true] {
        let mut cluster = behind_an_admins_balancer();
        cluster.power("m-0", !is_dead);
        cluster.delete("m-0");
        cluster.settle();
        let new = cluster.newest(0);
        cluster.join(&new);
        cluster.remove_member("m-0");
        cluster.settle();
        assert_eq!(cluster.machine("m-0").spec.lifecycle_hooks.has_quorum_hook(), !is_dead);
        assert!(cluster.message("Degraded").contains(&format!("Add {} to", cluster.address(&new))));
        assert_eq!(cluster.condition("LoadBalancersSynced"), "False LoadBalancerNotManaged");

        cluster
            .machine(&new)
            .metadata
            .annotations
            .insert(names::IN_BALANCER_ANNOTATION.into(), "true".into());
        cluster.settle();
        assert!(!cluster.machine("m-0").spec.lifecycle_hooks.has_quorum_hook());
        assert_eq!(cluster.condition("Degraded"), "False AsExpected");
    }
}

#[test]
fn nobody_is_told_to_balance_a_master_that_has_no_node_yet_or_is_deleted() {
    let mut cluster = behind_an_admins_balancer();
    cluster.delete("m-0");
    cluster.settle();
    let new = cluster.newest(0);
    let is_told =
        |it: &Cluster| it.ask(&new, |facts, new| prospects::check_was_balanced(facts, new).is_err());
    assert!(!is_told(&cluster));
    cluster.boot(&new);
    assert!(is_told(&cluster));
    cluster.delete(&new);
    assert!(!is_told(&cluster));
}

/// m-0's successor votes, and every static pod is at its latest revision.
fn on_trial(start: Spoil) -> (Cluster, String) {
    let mut cluster = Cluster::adopted(3);
    start(&mut cluster);
    cluster.settle();
    let new = cluster.newest(0);
    cluster.join(&new);
    cluster.calm_down();
    let api_server = cluster.snapshot.kube_operators[0].clone();
    cluster.snapshot.kube_operators.fill(api_server);
    (cluster, new)
}

fn complain(cluster: &mut Cluster, operator: usize, pods: &[String]) {
    let lines: Vec<_> =
        pods.iter().map(|pod| format!("pod/{pod} container \"c\" is waiting: CrashLoopBackOff")).collect();
    let conditions =
        from_json(json!([{"type": "StaticPodsDegraded", "status": "True", "message": lines.join("\n")}]));
    cluster.snapshot.kube_operators[operator].as_mut().unwrap().as_mut().unwrap().status.conditions =
        conditions;
}

#[test]
fn the_old_master_stays_while_a_pod_of_its_successor_fails_unless_its_own_does_too() {
    for (operator, pod) in
        ["kube-apiserver", "kube-controller-manager", "openshift-kube-scheduler"].into_iter().enumerate()
    {
        let (mut cluster, new) = on_trial(|it| it.ask_to_replace("m-0"));
        let [of_new, of_old] = [&new, "m-0"].map(|name| format!("{pod}-node-{name}"));
        complain(&mut cluster, operator, &[format!("{pod}-node-m-1"), of_new.clone()]);
        assert_eq!([cluster.steps_after(0), cluster.steps_after(900)].concat(), [""; 0]);
        assert_eq!(cluster.condition("Degraded"), "True SuccessorPodFails");
        assert!(cluster.message("Degraded").contains("CrashLoopBackOff"));
        complain(&mut cluster, operator, &[of_new, of_old]);
        assert_eq!([cluster.steps_after(0), cluster.steps_after(120)].concat()[0], "OldMasterDeleted m-0");
    }
}

#[test]
fn a_lesser_complaint_about_the_old_master_does_not_excuse_a_crash_on_its_successor() {
    for of_old in ["\"sidecar\" is waiting: CrashLoopBackOff", "\"c\" started at 12:00 is still not ready"] {
        let (mut cluster, new) = on_trial(|it| it.ask_to_replace("m-0"));
        let message = format!(
            "pod/kube-apiserver-node-m-0 container {of_old}\npod/kube-apiserver-node-{new} container \"c\" is waiting: x"
        );
        cluster.api_server().conditions =
            from_json(json!([{"type": "StaticPodsDegraded", "message": message}]));
        assert_eq!([cluster.steps_after(0), cluster.steps_after(900)].concat(), [""; 0]);
    }
}

#[test]
fn the_old_master_stays_if_its_successors_node_is_smaller_and_no_other_size_was_asked_for() {
    for (resource, of_old, of_new) in [("cpu", "16", "4"), ("memory", "64Gi", "16Gi")] {
        let (mut cluster, new) = on_trial(|it| it.ask_to_replace("m-0"));
        for (name, amount) in [("m-0", of_old), (&new, of_new)] {
            cluster.node(name).status.capacity = from_json(json!({resource: amount}));
        }
        assert_eq!([cluster.steps_after(0), cluster.steps_after(900)].concat(), [""; 0]);
        assert_eq!(cluster.condition("Degraded"), "True ChangeWouldBeLost");
        let annotations = &mut cluster.machine("m-0").metadata.annotations;
        annotations.insert(names::DISCARD_CHANGES_ANNOTATION.into(), String::new());
        assert_eq!([cluster.steps_after(0), cluster.steps_after(120)].concat()[0], "OldMasterDeleted m-0");
    }

    let (mut cluster, new) = on_trial(|it| it.set_spec(resize_to("c5.2xlarge")));
    for (name, amount) in [("m-0", "16Gi"), (&new, "8Gi")] {
        cluster.node(name).status.capacity = from_json(json!({"memory": amount}));
    }
    assert_eq!([cluster.steps_after(0), cluster.steps_after(120)].concat()[0], "OldMasterDeleted m-0");
}

#[test]
fn an_error_about_the_dead_master_alone_holds_its_repair_only_until_the_others_have_had_time_to_fail() {
    for is_shared in [false, true] {
        let mut cluster = Cluster::adopted(3);
        fail_lookup(&mut cluster, "m-0");
        if is_shared {
            fail_lookup(&mut cluster, "m-1");
        }
        cluster.power("m-0", false);
        cluster.ask_for_repair("m-0");
        assert_eq!([0, 899].map(|seconds| cluster.steps_after(seconds)).concat(), [""; 0]);
        assert_eq!(cluster.steps_after(1).is_empty(), is_shared);
    }
}

#[test]
fn the_gate_holds_a_deleted_master_that_runs_while_its_successors_api_server_fails() {
    for is_a_member in [true, false] {
        let (mut cluster, new) = on_trial(|it| it.delete("m-0"));
        if !is_a_member {
            cluster.remove_member("m-0");
        }
        complain(&mut cluster, 0, &[format!("kube-apiserver-node-{new}")]);
        assert_eq!(cluster.gate("m-0"), "SuccessorPodFails");
        complain(&mut cluster, 0, &[]);
        assert_eq!(cluster.gate("m-0"), "Released");
    }
}

#[test]
fn the_gate_does_not_hold_a_master_for_a_pod_that_it_never_had_itself() {
    let (mut cluster, new) = on_trial(|it| it.delete("m-0"));
    complain(&mut cluster, 0, &[format!("kube-apiserver-node-{new}")]);
    cluster.api_server().node_statuses.retain(|it| it.node_name != "node-m-0");
    assert_eq!(cluster.gate("m-0"), "Released");
}

#[test]
fn the_gate_does_not_hold_a_discarded_attempt_for_a_pod_that_fails_on_the_next() {
    let (mut cluster, first) = resizing();
    cluster.boot(&first);
    cluster.delete(&first);
    cluster.live_sets().iter().for_each(|set| cluster.reconcile(set));
    let second = cluster.newest(0);
    cluster.boot(&second);
    cluster.calm_down();
    complain(&mut cluster, 0, &[format!("kube-apiserver-node-{second}")]);
    assert_eq!(cluster.gate(&first), "Released");
}

#[test]
fn the_old_master_stays_while_an_operator_cannot_be_read_or_has_not_seen_the_successor() {
    let cases: [(Spoil, &str); 2] = [
        (|it| it.snapshot.kube_operators[0] = Err(Unreadable("Forbidden.".into())), "True Unreadable"),
        (|it| _ = it.api_server().node_statuses.pop(), "True RevisionRollingOut"),
    ];
    for (spoil, degraded) in cases {
        let (mut cluster, _) = on_trial(|it| it.ask_to_replace("m-0"));
        spoil(&mut cluster);
        assert_eq!([0, 900, 900].map(|seconds| cluster.steps_after(seconds)).concat(), [""; 0]);
        assert_eq!(cluster.condition("Degraded"), degraded);
    }
}

#[test]
fn a_cluster_that_is_mirrored_to_cluster_api_is_not_adopted_and_loses_no_set_in_an_opt_out() {
    let finalizer = || vec!["sync.machine.openshift.io/finalizer".to_owned()];
    let mut cluster = Cluster::installed(3);
    cluster.machine("m-1").metadata.finalizers = finalizer();
    assert_eq!(cluster.condition("Adopted"), "False ClusterAPIMirror");

    let mut cluster = Cluster::adopted(3);
    (0..3).for_each(|slot| cluster.set(slot).metadata.finalizers = finalizer());
    cluster.control_plane.metadata.deletion_timestamp = Some(cluster.snapshot.now);
    assert_eq!(
        (cluster.steps_after(0), cluster.condition("Degraded")),
        (vec![], "True ClusterAPIMirror".into())
    );
}
