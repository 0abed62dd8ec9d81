//! Any MachineHealthCheck switches every NodeHealthCheck off.

use quorate_api::names;
use serde_json::{Value, json};

use super::{
    cluster::{Cluster, from_json},
    oddities::lose_instance,
};
use crate::{model::Unreadable, plan::terms::marks::PAUSED};

fn add_check(cluster: &mut Cluster, selector: Value) {
    let check = json!({"metadata": {"name": "nhc"}, "spec": {"selector": selector}});
    cluster.snapshot.node_health_checks = Ok(vec![from_json(check)]);
}

pub fn add_workers_check(cluster: &mut Cluster) {
    add_check(cluster, json!({"matchLabels": {"node-role.kubernetes.io/worker": ""}}));
}

fn has_health_check(cluster: &Cluster) -> bool {
    cluster.snapshot.health_checks.iter().flatten().next().is_some()
}

fn beside_the_workers_check() -> Cluster {
    let mut cluster = Cluster::adopted(3);
    add_workers_check(&mut cluster);
    assert_eq!(cluster.settle(), ["HealthCheckDeleted control-plane"]);
    assert_eq!(cluster.condition("RepairAllowed"), "True Armed");
    assert_eq!(cluster.warnings(), ["NoHealthCheck"]);
    cluster
}

#[test]
fn beside_the_workers_check_quorate_repairs_by_itself_and_a_missing_node_has_its_time() {
    let deaths: [fn(&mut Cluster); 2] =
        [|it| it.power("m-0", false), |it| drop(it.snapshot.nodes.as_mut().unwrap().remove(0))];
    for die in deaths {
        let mut cluster = beside_the_workers_check();
        die(&mut cluster);
        assert_eq!([cluster.steps_after(0), cluster.steps_after(299)].concat(), [""; 0]);
        assert_eq!(cluster.steps_after(1)[0], "DeadMasterDeleted m-0");
    }
}

#[test]
fn it_repairs_by_the_same_rules_and_the_health_check_comes_back() {
    let mut cluster = beside_the_workers_check();
    cluster.power("m-0", false);
    cluster.power("m-1", false);
    assert_eq!(cluster.steps_after(3600), [""; 0]);
    cluster.snapshot.node_health_checks = Ok(Vec::new());
    assert_eq!(cluster.settle(), ["HealthCheckCreated control-plane"]);
}

#[test]
fn an_admins_pause_outlasts_the_health_check() {
    let mut cluster = Cluster::adopted(3);
    cluster.health_check().metadata.annotations.insert(PAUSED.into(), String::new());
    add_workers_check(&mut cluster);
    assert_eq!(cluster.settle(), ["PauseKept cluster", "HealthCheckDeleted control-plane"]);
    cluster.power("m-0", false);
    assert_eq!(cluster.steps_after(3600), [""; 0]);
    cluster.snapshot.node_health_checks = Ok(Vec::new());
    cluster.settle();
    assert!(has_health_check(&cluster) && !cluster.repair_is_armed());
    cluster.control_plane.metadata.annotations.remove(names::REPAIR_PAUSED_ANNOTATION);
    assert!(cluster.repair_is_armed());
}

#[test]
fn a_check_that_selects_a_master_is_a_rival_and_is_never_woken() {
    let mut cluster = Cluster::installed(3);
    add_check(&mut cluster, json!({}));
    assert_eq!(cluster.condition("Adopted"), "False RivalHealthCheck");

    let mut cluster = Cluster::adopted(3);
    add_check(&mut cluster, json!({}));
    cluster.set_spec(json!({"disableNodeAutoRepair": true}));
    assert_eq!(cluster.settle(), [""; 0]);
    assert_eq!(cluster.condition("Degraded"), "True RivalHealthCheck");

    let mut cluster = beside_the_workers_check();
    add_check(&mut cluster, json!({}));
    cluster.power("m-0", false);
    assert_eq!(cluster.steps_after(3600), [""; 0]);
    assert_eq!(cluster.condition("RepairAllowed"), "False RivalHealthCheck");
}

#[test]
fn while_the_checks_or_the_nodes_are_unknown_the_health_check_neither_comes_nor_goes() {
    let spoilers: [fn(&mut Cluster); 2] = [
        |it| it.snapshot.node_health_checks = Err(Unreadable("no".into())),
        |it| it.snapshot.nodes = Err(Unreadable("no".into())),
    ];
    for spoil in spoilers {
        let (mut without, mut with) = (beside_the_workers_check(), Cluster::adopted(3));
        add_workers_check(&mut with);
        with.set_spec(json!({"disableNodeAutoRepair": true}));
        for (cluster, has_one) in [(&mut without, false), (&mut with, true)] {
            spoil(cluster);
            cluster.settle();
            assert_eq!(has_health_check(cluster), has_one);
        }
    }
}

#[test]
fn a_rival_is_not_woken_while_the_masters_have_no_machines() {
    let mut cluster = Cluster::adopted(3);
    add_check(&mut cluster, json!({}));
    cluster.machines().clear();
    cluster.settle();
    assert!(has_health_check(&cluster));
}

#[test]
fn quorate_deletes_no_failed_machine_whose_node_may_yet_prove_it_alive() {
    let mut cluster = beside_the_workers_check();
    lose_instance(&mut cluster, "m-0");
    assert_eq!([cluster.steps_after(0), cluster.steps_after(120)].concat(), [""; 0]);

    let mut cluster = beside_the_workers_check();
    lose_instance(&mut cluster, "m-0");
    cluster.power("m-0", false);
    assert_eq!(cluster.steps_after(0)[0], "DeadMasterDeleted m-0");
}
