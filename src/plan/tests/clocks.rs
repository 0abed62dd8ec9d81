//! Stored times after the controller's clock was put back, and waits that keep starting over.

use quorate_api::Time;
use serde_json::{Value, json};

use super::{cluster::Cluster, rollout::resizing};

/// The times ahead of now, but for those that only tell the past, or that are worked out afresh.
fn times_ahead(value: &Value, now: Time) -> Vec<String> {
    let is_only_told = |field: &str| {
        [
            "/timeline/",
            "/deadline",
            "/lastTransitionTime",
            "/futureTimes/",
            "/createdAt",
            "/replacement/startedAt",
        ]
        .iter()
        .any(|it| field.contains(it))
    };
    let is_ahead =
        |leaf: &Value| leaf.as_str().and_then(|it| it.parse::<Time>().ok()).is_some_and(|it| it > now);
    crate::json::leaves(value)
        .into_iter()
        .filter(|(field, leaf)| is_ahead(leaf) && !is_only_told(field))
        .map(|it| it.0)
        .collect()
}

/// Plans with a clock that is an hour fast, and then puts it right.
fn run_fast(cluster: &mut Cluster) -> Vec<String> {
    cluster.pass_time(3600);
    cluster.settle();
    cluster.pass_time(-3600);
    assert_ne!(times_ahead(&json!(cluster.control_plane.status), cluster.snapshot.now), [""; 0]);
    let steps = cluster.steps_after(0);
    assert_eq!(times_ahead(&json!(cluster.control_plane.status), cluster.snapshot.now), [""; 0]);
    steps
}

#[test]
fn a_retry_that_a_fast_clock_put_off_comes_at_once() {
    let mut cluster = Cluster::adopted(3);
    cluster.delete("m-0");
    cluster.settle();
    let new = cluster.newest(0);
    cluster.fail(&new, "quota");
    assert_eq!(run_fast(&mut cluster)[0], format!("AttemptDiscarded {new}"));
}

#[test]
fn the_calm_a_revision_a_successors_time_and_a_members_outage_count_from_when_the_clock_was_put_right() {
    let (mut cluster, new) = resizing();
    cluster.join(&new);
    cluster.calm_down();
    run_fast(&mut cluster);
    assert_eq!(cluster.steps_after(120)[0], "OldMasterDeleted m-0");

    let mut cluster = Cluster::adopted(3);
    cluster.calm_down();
    cluster.start_revision_on("m-1");
    cluster.delete("m-0");
    run_fast(&mut cluster);

    let mut cluster = Cluster::adopted(3);
    cluster.set_spec(json!({"repair": {"memberUnhealthyAfter": "1m"}}));
    cluster.set_guard("m-1", false);
    run_fast(&mut cluster);
    assert_eq!(cluster.steps_after(60)[0], "DeadMasterDeleted m-1");
}

/// kube-apiserver gets a revision, and is calm a minute later for a minute.
fn churn(cluster: &mut Cluster, minutes: i64) {
    for _ in 0..minutes / 2 {
        cluster.api_server().latest_available_revision += 1;
        assert_eq!(cluster.steps_after(60), [""; 0]);
        let api_server = cluster.api_server();
        api_server
            .node_statuses
            .iter_mut()
            .for_each(|it| it.current_revision = api_server.latest_available_revision);
        assert_eq!(cluster.steps_after(60), [""; 0]);
    }
}

#[test]
fn revisions_that_never_leave_time_to_settle_are_degraded_after_four_hours_and_until_it_goes_on() {
    let (mut cluster, new) = resizing();
    cluster.join(&new);
    cluster.calm_down();
    cluster.settle();
    churn(&mut cluster, 238);
    assert_eq!(cluster.condition("Degraded"), "False AsExpected");
    for _ in 0..2 {
        churn(&mut cluster, 2);
        assert_eq!(cluster.condition("Degraded"), "True NoProgress");
    }
    assert_eq!(cluster.steps_after(120)[0], "OldMasterDeleted m-0");
    assert_eq!(cluster.condition("Degraded"), "False AsExpected");
}

#[test]
fn a_long_settle_time_and_a_wait_that_a_person_chose_do_not_reach_the_outer_limit() {
    let (mut cluster, new) = resizing();
    cluster.control_plane.spec.rollout.settle_time = "24h".parse().ok();
    cluster.join(&new);
    cluster.calm_down();
    cluster.settle();
    let mut paused = Cluster::adopted(3);
    paused.set_spec(json!({"paused": true}));
    paused.settle();
    for cluster in [&mut cluster, &mut paused] {
        cluster.steps_after(23 * 3600);
        assert_eq!(cluster.condition("Degraded"), "False AsExpected");
    }
}
