//! What history keeps of a replacement.

use quorate_api::Time;
use serde_json::json;

use super::{cluster::Cluster, rollout::resizing};

#[test]
fn a_death_while_no_controller_ran_is_dated_by_the_objects_and_its_whole_time_at_risk_is_counted() {
    let mut cluster = Cluster::adopted(3);
    let died = cluster.snapshot.now;
    let minutes = |time: Time| (time - died).num_minutes();
    cluster.power("m-0", false);
    cluster.pass_time(5 * 60);
    cluster.delete("m-0");
    cluster.pass_time(55 * 60);
    cluster.settle();
    cluster.see_off("m-0");
    let new = cluster.newest(0);
    cluster.pass_time(3 * 60);
    cluster.boot(&new);
    cluster.settle();
    cluster.pass_time(2 * 60);
    cluster.promote(&new);
    cluster.pass_time(30 * 60);
    cluster.settle();

    let past = cluster.plan().status.history.remove(0);
    let timeline = &past.timeline;
    assert_eq!(timeline.because, "m-0 has a Node that is not Ready.");
    assert_eq!([timeline.died_at, timeline.deleted_at].map(|it| it.map(minutes)), [Some(0), Some(5)]);
    let steps: Vec<_> = timeline.steps.iter().map(|it| format!("{} {}", it.step, minutes(it.at))).collect();
    assert_eq!(steps, ["Provisioning 60", "Joining 63", "Settling 95"]);
    assert_eq!(
        (timeline.seconds_at_risk / 60, timeline.at_risk_since, minutes(past.ended_at())),
        (65, None, 95)
    );
}

#[test]
fn a_resize_names_its_field_has_no_death_and_adds_up_the_restarts() {
    let (mut cluster, new) = resizing();
    for name in ["m-1", "m-2"] {
        cluster.set_guard(name, false);
        cluster.settle();
        cluster.pass_time(40);
        cluster.set_guard(name, true);
        cluster.settle();
        cluster.pass_time(100);
    }
    cluster.join(&new);
    while !cluster.machine("m-0").metadata.is_deleting() {
        cluster.pass_alone();
    }
    cluster.see_off("m-0");
    let timeline = cluster.plan().status.history.remove(0).timeline;
    assert_eq!(timeline.because, r#"Its template changed /instanceType from "m5.xlarge" to "m5.2xlarge"."#);
    assert_eq!((timeline.died_at, timeline.seconds_at_risk), (None, 80));
}

#[test]
fn a_field_that_is_no_size_is_named_without_its_value() {
    let mut cluster = Cluster::adopted(3);
    let patch = json!([{"op": "add", "path": "/userData", "value": "hunter2"}]);
    cluster.set_spec(
        json!({"template": {"providerSpecPatch": patch}, "rollout": {"strategy": "RollingUpdate"}}),
    );
    cluster.settle();
    assert_eq!(
        cluster.plan().status.replacement.unwrap().timeline.because,
        "Its template changed /userData."
    );
}

#[test]
fn endless_attempts_keep_the_first_and_the_last_steps_only() {
    let mut cluster = Cluster::adopted(3);
    let began = cluster.snapshot.now;
    cluster.delete("m-0");
    for _ in 0..15 {
        cluster.settle();
        let new = cluster.newest(0);
        cluster.fail(&new, "no capacity");
        cluster.settle();
        cluster.steps_after(600);
        cluster.terminate(&new);
    }
    let steps = cluster.plan().status.replacement.unwrap().timeline.steps;
    assert_eq!((steps.len(), steps[0].at, steps[19].at), (20, began, cluster.snapshot.now));
}
