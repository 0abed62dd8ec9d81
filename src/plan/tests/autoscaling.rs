use quorate_api::{AutoscalingStatus, names};
use serde_json::{Value, json};

use super::{cluster::Cluster, rollout::finish};
use crate::model::Unreadable;

fn spec() -> Value {
    let sizes = json!([
        {"maxWorkers": 25, "instanceType": "m5.xlarge"},
        {"maxWorkers": 100, "instanceType": "m5.4xlarge"},
        {"instanceType": "m5.8xlarge"},
    ]);
    json!({"rollout": {"strategy": "RollingUpdate", "maxAttempts": 1}, "autoscaling": {"sizes": sizes}})
}

fn autoscaled(change: impl FnOnce(&mut Value)) -> Cluster {
    let (mut cluster, mut spec) = (Cluster::adopted(3), spec());
    change(&mut spec);
    cluster.set_spec(spec);
    cluster
}

/// The status once there have been this many workers for this many minutes.
fn after(cluster: &mut Cluster, workers: usize, minutes: i64) -> AutoscalingStatus {
    cluster.snapshot.workers = Some(Ok(workers));
    cluster.settle();
    cluster.pass_time(minutes * 60);
    cluster.settle();
    cluster.control_plane.status.autoscaling.clone().unwrap()
}

#[test]
fn the_masters_follow_once_the_workers_have_stayed_in_a_tier_and_status_says_when() {
    let mut cluster = autoscaled(|_| ());
    let status = after(&mut cluster, 26, 14);
    assert_eq!([status.instance_type, status.next_instance_type], ["m5.xlarge", "m5.4xlarge"]);
    assert_eq!(status.acts_at, Some(cluster.snapshot.now + chrono::TimeDelta::minutes(1)));
    assert_eq!((cluster.plan().expires_at, cluster.machines().len()), (status.acts_at, 3));

    // A restart forgets the count, and nothing else.
    cluster.snapshot.workers = None;
    assert_eq!(cluster.plan().status, cluster.control_plane.status);
    assert_eq!(after(&mut cluster, 26, 1).instance_type, "m5.4xlarge");
    (0..3).for_each(|slot| finish(&mut cluster, slot));
    let because = cluster.plan().status.history.remove(0).timeline.because;
    assert!(because.contains("the workers numbered 26"), "{because}");
    assert!(cluster.plan().status.machines.iter().all(|machine| machine.instance_type == "m5.4xlarge"));
}

#[test]
fn workers_that_flap_at_a_boundary_never_cause_a_resize() {
    let mut cluster = autoscaled(|_| ());
    for _ in 0..10 {
        after(&mut cluster, 26, 14);
        assert_eq!(after(&mut cluster, 25, 1).since, None);
    }
    assert_eq!(cluster.machines().len(), 3);
}

#[test]
fn time_in_a_farther_tier_counts_for_a_nearer_one_and_not_the_other_way() {
    for (first, then, chosen) in [(101, 100, "m5.4xlarge"), (100, 101, "m5.xlarge")] {
        let mut cluster = autoscaled(|_| ());
        after(&mut cluster, first, 10);
        assert_eq!(after(&mut cluster, then, 5).instance_type, chosen);
    }
}

#[test]
fn the_masters_get_smaller_only_after_scale_down_after_and_never_without_it() {
    let mut cluster = autoscaled(|_| ());
    after(&mut cluster, 26, 15);
    (0..3).for_each(|slot| finish(&mut cluster, slot));
    assert!(after(&mut cluster, 0, 100_000).message.contains("scaleDownAfter is not set"));
    after(&mut cluster, 26, 0);
    cluster.control_plane.spec.autoscaling.as_mut().unwrap().scale_down_after = "24h".parse().ok();
    assert_eq!(after(&mut cluster, 0, 24 * 60 - 1).instance_type, "m5.4xlarge");
    assert_eq!(after(&mut cluster, 0, 1).instance_type, "m5.xlarge");
}

#[test]
fn a_size_that_is_not_listed_is_kept_or_left_by_what_its_name_says() {
    for (size, chosen) in
        [("m6i.24xlarge", "m6i.24xlarge"), ("m6i.2xlarge", "m5.4xlarge"), ("odd", "m5.4xlarge")]
    {
        let mut cluster = Cluster::adopted(3);
        let patch = json!([{"op": "add", "path": "/instanceType", "value": size}]);
        cluster.set_spec(
            json!({"template": {"providerSpecPatch": patch}, "rollout": {"strategy": "RollingUpdate"}}),
        );
        cluster.settle();
        (0..3).for_each(|slot| finish(&mut cluster, slot));
        cluster.set_spec(spec());
        assert_eq!(after(&mut cluster, 50, 0).instance_type, size, "switching it on resizes nothing");
        assert_eq!(cluster.machines().len(), 3);
        assert_eq!(after(&mut cluster, 50, 15).instance_type, chosen);
    }
}

#[test]
fn the_choice_waits_for_the_window_for_a_resume_and_for_a_count() {
    let mut cluster = autoscaled(|spec| {
        spec["rollout"]["windows"] = json!([{"schedule": "0 2 * * SAT", "duration": "4h"}])
    });
    let opening = after(&mut cluster, 26, 60).acts_at.unwrap();
    assert_eq!(opening.to_rfc3339(), "2027-01-09T02:00:00+00:00");
    cluster.snapshot.now = opening;
    cluster.control_plane.spec.paused = true;
    assert_eq!(after(&mut cluster, 26, 1).instance_type, "m5.xlarge");
    cluster.control_plane.spec.paused = false;
    cluster.snapshot.workers = Some(Err(Unreadable("Cannot list nodes.".into())));
    cluster.settle();
    assert_eq!((cluster.machines().len(), cluster.message("Degraded").as_str()), (3, "Cannot list nodes."));
    assert_eq!(after(&mut cluster, 26, 0).instance_type, "m5.4xlarge");
}

#[test]
fn a_size_that_was_rolled_back_is_not_chosen_again_until_a_retry_but_another_one_is() {
    let mut cluster = autoscaled(|spec| spec["autoscaling"]["scaleDownAfter"] = json!("1m"));
    let fail = |cluster: &mut Cluster| {
        let new = cluster.newest(0);
        cluster.fail(&new, "no capacity");
        cluster.settle();
        cluster.terminate(&new);
    };
    after(&mut cluster, 26, 15);
    fail(&mut cluster);
    assert_eq!(after(&mut cluster, 26, 600).rolled_back, ["m5.4xlarge"]);
    assert_eq!(
        (cluster.machines().len(), cluster.condition("Progressing").as_str()),
        (3, "False RolledBack")
    );

    after(&mut cluster, 25, 1);
    assert_eq!(cluster.condition("UpToDate"), "True UpToDate");
    assert!(after(&mut cluster, 26, 600).message.contains("it was rolled back"));
    assert_eq!(after(&mut cluster, 101, 15).instance_type, "m5.8xlarge");
    fail(&mut cluster);
    assert_eq!(after(&mut cluster, 26, 600).rolled_back, ["m5.4xlarge", "m5.8xlarge"]);
    assert_eq!(cluster.machines().len(), 3);

    cluster.control_plane.metadata.annotations.insert(names::RETRY_ANNOTATION.into(), "1".into());
    assert_eq!(after(&mut cluster, 26, 0).instance_type, "m5.4xlarge");
    assert_eq!(cluster.machines().len(), 4);
}

#[test]
fn a_tier_that_is_too_small_is_refused_before_it_is_ever_chosen() {
    let mut cluster = autoscaled(|spec| spec["autoscaling"]["sizes"][2]["instanceType"] = json!("t3.small"));
    after(&mut cluster, 0, 0);
    assert!(cluster.message("Degraded").starts_with("spec.autoscaling.sizes[2].instanceType"));
}

#[test]
fn removing_autoscaling_keeps_the_size_even_if_the_controller_stops_before_it_has_written_a_set() {
    let mut cluster = Cluster::adopted(3);
    cluster.set_spec(spec());
    after(&mut cluster, 50, 0);
    assert_eq!(after(&mut cluster, 50, 15).instance_type, "m5.4xlarge");
    (0..3).for_each(|slot| finish(&mut cluster, slot));

    cluster.set_spec(json!({"rollout": {"strategy": "RollingUpdate"}}));
    cluster.control_plane.status = cluster.plan().status;
    assert_eq!(cluster.steps_after(0), [""; 0]);
    assert_eq!(cluster.set(0).provider_spec()["instanceType"], "m5.4xlarge");
    assert_eq!(
        (cluster.condition("UpToDate"), cluster.plan().status.autoscaling),
        ("True UpToDate".into(), None)
    );
}
