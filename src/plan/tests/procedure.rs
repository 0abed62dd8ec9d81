use std::hash::{BuildHasher, RandomState};

use quorate_api::Truth;

use super::cluster::Cluster;
use crate::{
    model::Unreadable,
    plan::{Plan, decide::procedure, facts::Facts, planner::plan_with},
};

/// Every test that settles a cluster compares each of its plans with this one.
pub fn plan_shuffled(cluster: &Cluster) -> Plan {
    let facts = Facts::gather(&cluster.snapshot, &cluster.control_plane);
    let (mut actions, order) = (procedure::actions_for(&facts), RandomState::new());
    actions.sort_by_key(|action| order.hash_one(action.name));
    plan_with(&facts, &actions)
}

/// Which shows that the comparison can fail.
#[test]
fn the_order_matters_as_soon_as_an_action_does_not_declare_what_it_reads() {
    let (cluster, _) = super::rollout::resizing();
    let facts = Facts::gather(&cluster.snapshot, &cluster.control_plane);
    let mut backwards = procedure::actions_for(&facts);
    backwards.reverse();
    assert_eq!(plan_with(&facts, &backwards), cluster.plan());
    backwards.iter_mut().for_each(|action| action.reads = &[]);
    assert_ne!(plan_with(&facts, &backwards), cluster.plan());
}

#[test]
fn an_action_is_unknown_until_its_prerequisites_hold() {
    let actions = Cluster::installed(3).plan().status.reconcile_actions;
    let status = |name: &str| actions[name].status;
    assert_eq!(
        ["DeletionsGated", "ControlPlaneProtected", "MachinesProtected"].map(status),
        [Truth::True, Truth::False, Truth::Unknown]
    );
    assert_eq!(actions["MachinesProtected"].message, "Waits for ControlPlaneProtected.");
}

#[test]
fn a_settled_cluster_has_every_action_true_and_nothing_to_wake_for() {
    let mut cluster = Cluster::adopted(3);
    cluster.pass_time(86_400);
    let plan = cluster.plan();
    assert!(plan.status.reconcile_actions.values().all(|action| action.status == Truth::True));
    assert_eq!((plan.steps, plan.expires_at, plan.status.reconcile_version), (vec![], None, 3));
    assert_eq!(plan.status, cluster.control_plane.status);
}

#[test]
fn an_action_that_cannot_read_its_objects_does_not_stop_the_gate() {
    let mut cluster = Cluster::adopted(3);
    cluster.snapshot.health_checks = Err(Unreadable("Cannot list machinehealthchecks.".into()));
    cluster.power("m-0", false);
    cluster.delete("m-0");
    assert_eq!(cluster.settle(), ["Released m-0", "Departed m-0"]);
    assert_eq!(cluster.condition("Degraded"), "True Unreadable");
}

#[test]
fn a_newer_version_starts_nothing_but_runs_the_gate_and_opts_out() {
    let mut cluster = Cluster::adopted(3);
    cluster.control_plane.status.reconcile_version = 4;
    cluster.set_spec(serde_json::json!({"template": {"instanceType": "m5.2xlarge"}, "rollout": {"strategy": "RollingUpdate"}}));
    assert_eq!(cluster.settle(), [""; 0]);
    assert_eq!(
        (cluster.condition("Degraded").as_str(), cluster.plan().status.reconcile_version),
        ("True NewerVersion", 4)
    );

    cluster.delete("m-0");
    cluster.settle();
    let new = cluster.newest(0);
    cluster.join(&new);
    assert_eq!(cluster.settle(), ["Released m-0", "Departed m-0"]);
    cluster.terminate("m-0");
    cluster.remove_member("m-0");
    cluster.control_plane.metadata.deletion_timestamp = Some(cluster.snapshot.now);
    assert_eq!(cluster.settle().last().unwrap(), "OptedOut cluster");
}

/// A leader claims the release of m-0, which has a successor, and stalls before it sends it.
fn stalled_release() -> Cluster {
    let mut cluster = Cluster::adopted(3);
    cluster.delete("m-0");
    cluster.settle();
    let new = cluster.newest(0);
    cluster.boot(&new);
    cluster.settle();
    cluster.promote(&new);
    cluster.control_plane.status = cluster.plan().status;
    assert_eq!(cluster.control_plane.status.claim.as_ref().unwrap().step, "Released");
    cluster
}

#[test]
fn a_successor_takes_a_claimed_step_that_is_still_right() {
    assert_eq!(stalled_release().settle(), ["Released m-0", "Departed m-0"]);
}

#[test]
fn a_successor_writes_to_the_machine_before_it_drops_a_claim() {
    let mut cluster = stalled_release();
    let claim = cluster.control_plane.status.claim.clone();
    cluster.power("m-1", false);
    cluster.delete("m-1");
    let plan = cluster.plan();
    assert_eq!(
        (plan.steps.iter().map(|step| step.reason.to_string()).collect::<Vec<_>>(), plan.status.claim),
        (vec!["ClaimWithdrawn".to_owned()], claim)
    );
    assert_eq!(cluster.settle(), ["ClaimWithdrawn m-0", "Released m-1", "Departed m-1"]);
}

#[test]
fn a_step_that_keeps_being_refused_is_reported_and_makes_way() {
    let mut cluster = stalled_release();
    cluster.snapshot.failed_steps.insert("Released Machine/m-0".into(), "Cannot patch machines.".into());
    assert_eq!(cluster.condition("Degraded"), "True WriteFailed");
    assert!(cluster.message("Degraded").starts_with("Cannot patch machines. While Machine m-0"));
    cluster.add_master("extra");
    cluster.machine("extra").spec.lifecycle_hooks.add_ours();
    cluster.delete("extra");
    assert_eq!(cluster.settle()[..2], ["ClaimWithdrawn m-0", "Released extra"]);
}

#[test]
fn a_claimed_step_keeps_its_turn_when_one_on_an_earlier_slot_becomes_right_too() {
    let mut cluster = Cluster::adopted(5);
    for name in ["m-1", "m-0"] {
        cluster.power(name, false);
        cluster.delete(name);
        cluster.control_plane.status = cluster.plan().status;
        assert_eq!(cluster.plan().steps[0].key(), "Released Machine/m-1");
    }
}

#[test]
fn a_claimed_step_is_the_only_write_to_its_machine_and_holds_up_no_other_write() {
    let mut cluster = stalled_release();
    cluster.set(1).spec.replicas = Some(0);
    // Without the claim, the first Machine would be taken out of this set too.
    cluster.set(0).metadata.deletion_timestamp = Some(cluster.snapshot.now);
    let steps: Vec<_> = cluster.plan().steps.iter().map(|step| step.key()).collect();
    assert_eq!(
        steps.iter().filter(|key| key.ends_with("/m-0")).collect::<Vec<_>>(),
        ["Released Machine/m-0"]
    );
    assert!(steps.iter().any(|key| key.starts_with("MachineSetRestored")), "{steps:?}");
}
