use quorate_api::{ReplacementResult, names};
use serde_json::{Value, json};

use super::{
    cluster::{Cluster, Spoil},
    rollout::{finish, resize_to, resizing},
};

fn sizes(cluster: &mut Cluster) -> [Value; 3] {
    [0, 1, 2].map(|slot| cluster.set(slot).provider_spec()["instanceType"].clone())
}

#[test]
fn a_failure_suspends_the_overlay_only_where_it_has_not_been_rolled_out() {
    let (mut cluster, _) = resizing();
    finish(&mut cluster, 0);
    let new = cluster.newest(1);
    cluster.fail(&new, "no capacity");
    assert!(cluster.settle().contains(&"MachineReattached m-1".into()));
    cluster.terminate(&new);
    cluster.settle();
    assert_eq!(sizes(&mut cluster), ["m5.2xlarge", "m5.xlarge", "m5.xlarge"]);
    assert_eq!(["Progressing", "UpToDate"].map(|type_| cluster.condition(type_)), ["False RolledBack"; 2]);
    assert!(cluster.message("Progressing").contains("no capacity") && cluster.repair_is_armed());

    for paused in [true, false] {
        cluster.control_plane.spec.paused = paused;
        cluster.settle();
        assert_eq!(cluster.machines().len(), 3, "pausing and resuming is no retry");
    }
    cluster.control_plane.metadata.annotations.insert(names::RETRY_ANNOTATION.into(), "1".into());
    assert_eq!(cluster.settle().last().unwrap(), "MachineDetached m-1");
    assert_eq!(sizes(&mut cluster), ["m5.2xlarge"; 3]);
}

#[test]
fn a_rollback_returns_to_the_last_size_that_worked_and_not_to_the_base() {
    let (mut cluster, _) = resizing();
    (0..3).for_each(|slot| finish(&mut cluster, slot));
    cluster.set_spec(resize_to("m5.4xlarge"));
    cluster.settle();
    let new = cluster.newest(0);
    cluster.fail(&new, "no capacity");
    cluster.settle();
    assert_eq!(sizes(&mut cluster), ["m5.2xlarge"; 3]);
    cluster.set(1).spec.template.spec.provider_spec.value["ami"]["id"] = json!("new");
    cluster.settle();
    assert_eq!(cluster.set(1).provider_spec()["ami"]["id"], "new", "another controller's edit is not fought");
    cluster.set_spec(json!({}));
    cluster.settle();
    assert_eq!(
        (sizes(&mut cluster), &cluster.set(1).provider_spec()["ami"]["id"]),
        (["m5.xlarge"; 3].map(Value::from), &json!("new"))
    );
}

#[test]
fn an_undo_drops_the_annotations_that_would_cost_the_old_master() {
    let (mut cluster, new) = resizing();
    cluster.machine("m-0").metadata.annotations.extend(
        ["machine.openshift.io/delete-machine", "machine.openshift.io/cluster-api-delete-machine"]
            .map(|key| (key.into(), "yes".into())),
    );
    cluster.set_spec(json!({}));
    cluster.settle();
    assert!(cluster.machine("m-0").metadata.annotations.keys().all(|key| key.starts_with(names::PREFIX)));
    cluster.terminate(&new);
    assert_eq!(cluster.plan().status.history[0].result, ReplacementResult::Cancelled);
}

#[test]
fn an_old_master_that_is_unhealthy_or_has_an_error_is_not_attached_again() {
    let cases: [Spoil; 2] = [
        |cluster| cluster.set_guard("m-0", false),
        |cluster| cluster.machine("m-0").status.error_reason = Some(String::new()),
    ];
    for spoil in cases {
        let (mut cluster, new) = resizing();
        spoil(&mut cluster);
        cluster.fail(&new, "no capacity");
        let steps = [cluster.settle(), cluster.steps_after(10)].concat();
        assert!(
            !steps.contains(&"MachineReattached m-0".into())
                && steps.contains(&format!("AttemptDiscarded {new}")),
            "{steps:?}"
        );
        let fallback = cluster.newest(0);
        assert_eq!(cluster.machine(&fallback).provider_spec()["instanceType"], "m5.xlarge");
    }
}

#[test]
fn a_slot_that_has_lost_its_master_falls_back_to_what_worked() {
    let mut cluster = Cluster::adopted(3);
    cluster.set_spec(json!({"template": {"instanceType": "m5.2xlarge"}, "rollout": {"maxAttempts": 1}}));
    cluster.settle();
    assert_eq!(cluster.condition("Progressing"), "False OnDelete");
    cluster.delete("m-0");
    cluster.settle();
    let new = cluster.newest(0);
    cluster.fail(&new, "no capacity");
    cluster.settle();
    cluster.steps_after(10);
    let fallback = cluster.newest(0);
    assert_eq!(cluster.machine(&fallback).provider_spec()["instanceType"], "m5.xlarge");
}

#[test]
fn after_a_rollback_a_dead_master_is_deleted_only_once_its_set_has_a_working_template() {
    let (mut cluster, new) = resizing();
    cluster.set(2).status.observed_generation = Some(1);
    cluster.fail(&new, "no capacity");
    cluster.settle();
    cluster.terminate(&new);
    cluster.settle();
    cluster.power("m-2", false);
    cluster.ask_for_repair("m-2");
    assert_eq!(cluster.steps_after(300), [""; 0]);
    cluster.set(2).status.observed_generation = None;
    assert!(cluster.settle().contains(&"DeadMasterDeleted m-2".into()));
}

#[test]
fn nothing_is_undone_or_given_up_while_etcd_is_unknown_or_under_restore() {
    let cases: [(Spoil, &str); 2] = [
        (Cluster::add_stray_node, "StandingDown"),
        (|cluster| cluster.snapshot.voter_list = Ok(None), "VoterListMissing"),
    ];
    for (spoil, reason) in cases {
        let (mut cluster, new) = resizing();
        spoil(&mut cluster);
        cluster.set_spec(json!({}));
        cluster.settle();
        assert_eq!(cluster.condition("Progressing"), format!("True {reason}"));
        assert!(!cluster.machine(&new).metadata.is_deleting());
    }
}

#[test]
fn an_undo_keeps_the_old_masters_other_annotations_and_drops_the_request() {
    let mut cluster = Cluster::adopted(3);
    cluster.set_spec(json!({"rollout": {"maxAttempts": 1}}));
    let annotations = [names::REPLACE_ANNOTATION, "example.com/note"].map(|key| (key.into(), String::new()));
    cluster.machine("m-0").metadata.annotations.extend(annotations);
    cluster.settle();
    let new = cluster.newest(0);
    cluster.fail(&new, "no capacity");
    assert!(cluster.settle().contains(&"MachineReattached m-0".into()));
    let meta = &cluster.machine("m-0").metadata;
    assert_eq!(
        [names::REPLACE_ANNOTATION, "example.com/note"].map(|key| meta.annotation(key)),
        [None, Some("")]
    );
}

#[test]
fn an_opt_out_that_cannot_undo_waits_for_the_balancers_unless_it_is_forced() {
    let (mut cluster, new) = resizing();
    cluster.join(&new);
    cluster.set_guard("m-0", false);
    cluster.pass_time(60);
    cluster.name_a_silent_balancer();
    cluster.control_plane.metadata.deletion_timestamp = Some(cluster.snapshot.now);
    assert!(!cluster.settle().contains(&"OldMasterDeleted m-0".into()));
    let force = |cluster: &mut Cluster| {
        cluster.snapshot.balancers.clear();
        crate::plan::do_without_balancers(&mut cluster.snapshot, &cluster.control_plane);
        cluster.pass_alone();
    };
    (0..4).for_each(|_| force(&mut cluster));
    assert_eq!(cluster.gate("m-0"), "LoadBalancerDraining");
}

#[test]
fn a_set_that_makes_no_machine_within_the_startup_timeout_has_the_step_undone() {
    let mut cluster = Cluster::adopted(3);
    cluster.set_spec(resize_to("m5.2xlarge"));
    (0..5).for_each(|_| cluster.pass_alone());
    for (seconds, is_rolled_back) in [(1799, false), (1, true)] {
        cluster.pass_time(seconds);
        cluster.pass_alone();
        assert_eq!(cluster.control_plane.status.rollback.is_some(), is_rolled_back);
    }
    assert!(cluster.message("Progressing").contains("m-0 is being undone"));
    assert!(cluster.control_plane.status.rollback.unwrap().message.contains("has made no Machine"));
}

#[test]
fn a_new_machine_that_a_later_rollout_after_outdates_is_made_again_and_nothing_is_undone() {
    let (mut cluster, new) = resizing();
    cluster.pass_time(10);
    cluster.control_plane.spec.rollout.after = Some(cluster.snapshot.now);
    assert!(cluster.settle().contains(&format!("AttemptDiscarded {new}")));
    assert_eq!(cluster.control_plane.status.rollback, None);
}

#[test]
fn an_api_server_whose_clock_is_behind_rollout_after_causes_an_undo_and_no_loop() {
    let mut cluster = Cluster::adopted(3);
    let after = cluster.snapshot.now;
    cluster.set_spec(json!({"rollout": {"strategy": "RollingUpdate", "maxAttempts": 1, "after": after}}));
    cluster.settle();
    let new = cluster.newest(0);
    cluster.machine(&new).metadata.creation_timestamp = after - chrono::TimeDelta::seconds(1);
    assert!(cluster.settle().contains(&"MachineReattached m-0".into()));
    assert_eq!(cluster.control_plane.status.rollback.unwrap().reason, "BornOutdated");
}

#[test]
fn a_failed_attempt_is_not_judged_until_the_voters_are_known() {
    let (mut cluster, new) = resizing();
    cluster.fail(&new, "no capacity");
    let voter_list = std::mem::replace(&mut cluster.snapshot.voter_list, Ok(None));
    assert_eq!((cluster.settle(), &cluster.control_plane.status.rollback), (vec![], &None));
    cluster.snapshot.voter_list = voter_list;
    assert!(cluster.settle().contains(&"MachineReattached m-0".into()));
}
