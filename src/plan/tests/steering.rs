//! Pausing only the rollout, starting one outside its window, and remembering the template before.

use quorate_api::{Template, names};
use serde_json::json;

use super::{
    cluster::{Cluster, from_json},
    growing::NOTHING,
    rollout::{finish, resize_to, resizing},
};

#[test]
fn a_paused_rollout_holds_a_resize_a_request_and_scaling_and_leaves_repair_armed() {
    let mut cluster = Cluster::adopted(3);
    cluster.set_spec(resize_to("m5.2xlarge"));
    cluster.control_plane.spec.rollout.paused = true;
    assert_eq!(
        (cluster.steps_after(60), cluster.why_nothing_starts().as_str()),
        (Vec::new(), "RolloutPaused")
    );
    cluster.ask_to_replace("m-1");
    assert_eq!(cluster.scale(5), NOTHING);
    assert!(cluster.repair_is_armed());
    assert_eq!(
        ["Progressing", "Degraded"].map(|it| cluster.condition(it)),
        ["False RolloutPaused", "False AsExpected"]
    );

    assert_eq!(cluster.plan().pauses, [crate::plan::Reason::RolloutPaused]);
}

#[test]
fn a_replacement_under_way_finishes_when_the_rollout_is_paused_and_a_death_meanwhile_is_repaired() {
    let (mut cluster, _) = resizing();
    cluster.control_plane.spec.rollout.paused = true;
    finish(&mut cluster, 0);
    assert_eq!((cluster.machines().len(), cluster.repair_is_armed()), (3, true));

    let (mut cluster, _) = resizing();
    cluster.control_plane.spec.rollout.paused = true;
    cluster.power("m-1", false);
    assert_eq!(cluster.steps_after(300)[1], "DeadMasterDeleted m-1");
}

fn started_now() -> Cluster {
    let (mut cluster, mut spec) = (Cluster::adopted(3), resize_to("m5.2xlarge"));
    spec["rollout"]["windows"] = json!([{"schedule": "0 2 * * SAT", "duration": "1h"}]);
    cluster.set_spec(spec);
    assert_eq!(
        (cluster.steps_after(0), cluster.why_nothing_starts().as_str()),
        (Vec::new(), "OutsideWindow")
    );
    let meta = &mut cluster.control_plane.metadata;
    meta.annotations.insert(names::START_NOW_ANNOTATION.into(), meta.generation.to_string());
    assert_eq!(cluster.steps_after(0), ["MachineDetached m-0"]);
    cluster
}

#[test]
fn start_now_runs_one_whole_rollout_and_the_next_keeps_to_the_windows_with_no_edit_of_the_spec() {
    let mut cluster = started_now();
    (0..3).for_each(|slot| finish(&mut cluster, slot));
    assert!(cluster.control_plane.metadata.annotations.is_empty());
    cluster.set(0).spec.template.spec.provider_spec.value["keyName"] = json!("new");
    assert_eq!(
        (cluster.steps_after(0), cluster.why_nothing_starts().as_str()),
        (Vec::new(), "OutsideWindow")
    );
}

#[test]
fn start_now_ends_with_an_edit_of_the_spec_or_a_rollback() {
    let mut cluster = started_now();
    cluster.control_plane.metadata.generation += 1;
    finish(&mut cluster, 0);
    assert_eq!(cluster.why_nothing_starts(), "OutsideWindow");

    let mut cluster = started_now();
    let new = cluster.newest(0);
    cluster.fail(&new, "no capacity");
    cluster.settle();
    cluster.terminate(&new);
    cluster.settle();
    assert!(cluster.control_plane.metadata.annotations.is_empty());
}

#[test]
fn start_now_does_not_outlast_a_change_that_cannot_start() {
    for spec in [json!({"replicas": 3}), json!({"template": {"instanceType": "m5.2xlarge"}})] {
        let mut cluster = Cluster::adopted(5);
        cluster.installed_with(5);
        cluster.set_spec(spec);
        let meta = &mut cluster.control_plane.metadata;
        meta.annotations.insert(names::START_NOW_ANNOTATION.into(), meta.generation.to_string());
        assert_eq!(cluster.steps_after(0), ["WindowsRestored cluster"]);
    }
}

#[test]
fn the_template_before_is_the_last_valid_one_that_differs_whether_or_not_quorate_has_seen_the_change() {
    let sized = |size: &str| from_json::<Template>(json!({"instanceType": size}));
    let before = |it: &Cluster| it.control_plane.status.templates.before(&it.control_plane.spec);
    let mut cluster = Cluster::adopted(3);
    assert_eq!(before(&cluster), None);
    for (size, expected) in [
        ("m5.2xlarge", Template::default()),
        ("t3.small", sized("m5.2xlarge")),
        ("m5.4xlarge", sized("m5.2xlarge")),
    ] {
        cluster.control_plane.spec.template = sized(size);
        assert_eq!(before(&cluster).as_ref(), Some(&expected));
        cluster.settle();
        assert_eq!(before(&cluster), Some(expected));
    }
}

#[test]
fn no_template_from_under_autoscaling_is_offered_once_that_is_off() {
    let mut cluster = Cluster::adopted(3);
    let autoscaling = json!({"sizes": [{"instanceType": "m5.xlarge"}]});
    cluster.set_spec(json!({"autoscaling": autoscaling, "rollout": {"strategy": "RollingUpdate"}}));
    cluster.settle();
    cluster.set_spec(resize_to("m5.xlarge"));
    for _ in ["unseen", "seen"] {
        assert_eq!(cluster.control_plane.status.templates.before(&cluster.control_plane.spec), None);
        cluster.settle();
    }
}
