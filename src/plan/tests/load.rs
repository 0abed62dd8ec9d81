//! The masters' own load takes them up a size, and keeps them from one that is too small.

use chrono::TimeDelta;
use quorate_api::{AutoscalingStatus, SizeCause, names};
use serde_json::{Value, json};

use super::{
    cluster::{Cluster, Spoil, from_json},
    rollout::finish,
};
use crate::{
    model::{NodeMetrics, Sample, Unreadable},
    plan::preview,
    platform,
};

impl Cluster {
    /// Masters whose providerSpecs have these fields.
    pub fn sized(fields: Value) -> Self {
        let mut cluster = Self::installed(3);
        cluster
            .machines()
            .iter_mut()
            .for_each(|it| json_patch::merge(&mut it.spec.provider_spec.value, &fields));
        cluster.adopt()
    }

    /// Gives every master a fresh sample, with the vCPUs taken in turn. A Node can allocate all of its size, or 8 vCPUs
    /// and 32 GiB where that is unknown.
    pub fn measure(&mut self, cpus: &[f64], gib: f64) {
        let (machines, time) = (self.machines().clone(), self.snapshot.now);
        let mut samples = std::collections::BTreeMap::new();
        for (machine, &cpus) in
            machines.iter().filter(|it| it.status.node_ref.is_some()).zip(cpus.iter().cycle())
        {
            let shape = platform::shape(machine.provider_spec()).unwrap_or_default();
            let amounts = json!({"cpu": shape.cpus.unwrap_or(8.0).to_string(), "memory": format!("{}Gi", shape.gib.unwrap_or(32.0))});
            let node = self.node(&machine.metadata.name);
            node.status.allocatable = from_json(amounts);
            samples.insert(
                node.metadata.name.clone(),
                Sample { time, window: TimeDelta::seconds(30), cpus, gib },
            );
        }
        self.snapshot.node_metrics = NodeMetrics::Read { samples, error: None };
    }

    pub fn sample(&mut self, master: &str) -> &mut Sample {
        let NodeMetrics::Read { samples, .. } = &mut self.snapshot.node_metrics else {
            panic!("not measured")
        };
        samples.get_mut(&format!("node-{master}")).unwrap()
    }

    pub fn lose_metrics(&mut self) {
        let error = Some(Unreadable("Cannot list nodes.metrics.k8s.io.".into()));
        self.snapshot.node_metrics = NodeMetrics::Read { samples: Default::default(), error };
    }

    pub fn autoscaling(&self) -> AutoscalingStatus {
        self.control_plane.status.autoscaling.clone().unwrap()
    }

    /// The chosen size, once the masters have used this much for this many minutes.
    pub fn under_load(&mut self, cpus: &[f64], gib: f64, minutes: i64) -> String {
        for seconds in [0, minutes * 60] {
            self.pass_time(seconds);
            self.measure(cpus, gib);
            self.settle();
        }
        self.autoscaling().size().into()
    }
}

const SIZES: [&str; 3] = ["m5.2xlarge", "m5.4xlarge", "m5.8xlarge"];
const LITTLE_MEMORY: f64 = 10.0;

fn spec(sizes: [&str; 3]) -> Value {
    let [small, middle, large] = sizes;
    let sizes = json!([
        {"maxWorkers": 25, "instanceType": small},
        {"maxWorkers": 100, "instanceType": middle},
        {"instanceType": large},
    ]);
    let autoscaling = json!({"sizes": sizes, "maxLoadPercent": 66, "scaleDownAfter": "1h"});
    json!({"rollout": {"strategy": "RollingUpdate", "maxAttempts": 1}, "autoscaling": autoscaling})
}

/// With workers in the lowest tier.
fn running(size: &str) -> Cluster {
    let mut cluster = Cluster::sized(json!({"instanceType": size}));
    cluster.set_spec(spec(SIZES));
    cluster.snapshot.workers = Some(Ok(20));
    cluster
}

/// One minute before the load has had its time.
fn nearly_due() -> Cluster {
    let mut cluster = running(SIZES[0]);
    assert_eq!(cluster.under_load(&[6.0], LITTLE_MEMORY, 14), SIZES[0]);
    cluster
}

#[test]
fn masters_whose_cpu_or_memory_stays_over_the_limit_go_up_one_size_and_status_says_why() {
    for (cpus, gib, figures) in
        [(8.0, 8.0, "100% of their CPU and 25%"), (2.0, 24.0, "25% of their CPU and 75%")]
    {
        let mut cluster = running(SIZES[0]);
        assert_eq!(
            (cluster.under_load(&[cpus], gib, 14).as_str(), cluster.autoscaling().cause),
            (SIZES[0], None)
        );
        assert_eq!(cluster.plan().expires_at, Some(cluster.snapshot.now + TimeDelta::minutes(1)));
        assert_eq!(cluster.under_load(&[cpus], gib, 1), SIZES[1]);
        let choice = cluster.autoscaling();
        assert!(choice.explanation.contains(figures), "{choice:?}");

        (0..3).for_each(|slot| finish(&mut cluster, slot));
        assert_eq!(cluster.under_load(&[cpus], gib, 600), SIZES[1], "the workers' tier is only a floor");
        let later = cluster.autoscaling();
        assert_eq!((later.cause, later.explanation), (Some(SizeCause::Load), choice.explanation));
    }
}

#[test]
fn a_load_that_no_node_can_have_is_unknown_and_takes_nothing_up() {
    let mut cluster = running(SIZES[0]);
    cluster.under_load(&[8000.0], 4.0, 60);
    assert_eq!((cluster.machines().len(), cluster.warnings()), (3, vec!["LoadUnknown".to_owned()]));
}

#[test]
fn without_a_limit_the_load_is_not_read_and_takes_nothing_up() {
    let mut cluster = running(SIZES[0]);
    assert!(cluster.plan().wants_load);
    cluster.control_plane.spec.autoscaling.as_mut().unwrap().max_load_percent = None;
    assert_eq!(cluster.under_load(&[8.0], 32.0, 15), SIZES[0]);
    assert!(!cluster.plan().wants_load && !Cluster::adopted(3).plan().wants_load);
}

#[test]
fn workers_that_call_for_more_than_the_load_does_get_it_in_one_step() {
    let mut cluster = running(SIZES[0]);
    cluster.snapshot.workers = Some(Ok(101));
    assert_eq!(cluster.under_load(&[8.0], LITTLE_MEMORY, 15), SIZES[2]);
    let status = cluster.autoscaling();
    assert!(
        status.cause == Some(SizeCause::Workers) && status.explanation.contains("numbered 101"),
        "{status:?}"
    );
}

#[test]
fn the_plan_that_chooses_for_one_cause_ends_the_others_clock() {
    for (workers_lag, cause) in [(0, SizeCause::Workers), (300, SizeCause::Load)] {
        let mut cluster = running(SIZES[0]);
        cluster.under_load(&[8.0], LITTLE_MEMORY, 0);
        cluster.pass_time(workers_lag);
        cluster.snapshot.workers = Some(Ok(26));
        cluster.under_load(&[8.0], LITTLE_MEMORY, 0);
        cluster.pass_time(15 * 60 - workers_lag);
        cluster.measure(&[8.0], LITTLE_MEMORY);
        let status = cluster.plan().status.autoscaling.unwrap();
        assert_eq!((status.size(), status.cause), (SIZES[1], Some(cause)));
        assert_eq!((status.since, status.load.since), (None, None));
    }
}

#[test]
fn a_load_that_is_not_the_usual_one_stops_the_clock() {
    let spoilers: [(&str, Spoil); 12] = [
        ("a master is down", |cluster| {
            // From before the clock started, or the time of the change alone would stop it.
            cluster.pass_time(-3600);
            cluster.power("m-1", false);
            cluster.pass_time(3600);
        }),
        ("a master is detached", |cluster| {
            let labels = &mut cluster.machine("m-1").metadata.labels;
            labels.remove(names::SLOT_LABEL);
            labels.insert(names::REPLACING_SLOT_LABEL.into(), "1".into());
        }),
        ("the template is refused", |cluster| {
            let patch = json!([{"op": "remove", "path": "/nothing"}]);
            cluster.control_plane.spec.template.provider_spec_patch = from_json(patch);
        }),
        ("a master is cordoned", |cluster| cluster.node("m-1").spec.unschedulable = true),
        ("a master is deleted", |cluster| cluster.delete("m-1")),
        ("a slot is empty", |cluster| {
            cluster.remove_member("m-1");
            cluster.machines().remove(1);
        }),
        ("a replacement settles", |cluster| {
            let record = json!({"slot": 0, "cause": "Deleted", "step": "Settling", "attempt": 1, "startedAt": cluster.snapshot.now});
            cluster.control_plane.status.replacement = from_json(record);
        }),
        ("a rollout has masters to go", |cluster| {
            cluster.control_plane.spec.rollout.after = Some(cluster.snapshot.now)
        }),
        ("an upgrade runs", |cluster| {
            let conditions = json!([{"type": "Progressing", "status": "True"}]);
            cluster.snapshot.cluster_version = Ok(from_json(json!({"status": {"conditions": conditions}})));
        }),
        ("the masters' pool updates", |cluster| {
            let conditions = json!([{"type": "Updating", "status": "True"}]);
            cluster.snapshot.config_pool = Ok(from_json(json!({"status": {"conditions": conditions}})));
        }),
        ("the API servers restart", |cluster| {
            cluster.calm_down();
            cluster.api_server().latest_available_revision += 1;
        }),
        ("a master restarted unseen", |cluster| cluster.set_guard("m-1", true)),
    ];
    for (what, spoil) in spoilers {
        let mut cluster = nearly_due();
        cluster.pass_time(60);
        cluster.measure(&[8.0], LITTLE_MEMORY);
        assert_eq!(cluster.plan().status.autoscaling.unwrap().size(), SIZES[1]);
        spoil(&mut cluster);
        let status = cluster.plan().status.autoscaling.unwrap();
        assert_eq!((status.size(), status.load.since), (SIZES[0], None), "{what}");
    }
}

#[test]
fn a_revision_that_is_stuck_does_not_keep_the_masters_small() {
    let mut cluster = running(SIZES[0]);
    cluster.calm_down();
    cluster.api_server().latest_available_revision += 1;
    assert_eq!(cluster.under_load(&[8.0], LITTLE_MEMORY, 15), SIZES[0]);
    assert_eq!(cluster.under_load(&[8.0], LITTLE_MEMORY, 15), SIZES[1]);
}

#[test]
fn a_sample_that_reaches_back_before_the_clock_started_decides_nothing() {
    let mut cluster = nearly_due();
    cluster.pass_time(60);
    cluster.measure(&[6.0], LITTLE_MEMORY);
    cluster.sample("m-2").window = TimeDelta::minutes(16);
    cluster.settle();
    assert_eq!(cluster.autoscaling().size(), SIZES[0]);
    assert_eq!(cluster.under_load(&[6.0], LITTLE_MEMORY, 0), SIZES[1]);
}

#[test]
fn one_hot_master_gets_a_warning_that_does_not_flicker_and_no_larger_size() {
    let mut cluster = running(SIZES[0]);
    assert_eq!(cluster.under_load(&[5.0, 8.0, 5.0], LITTLE_MEMORY, 15), SIZES[0]);
    let status = cluster.plan().status;
    assert_eq!(cluster.warnings(), ["HotMaster"]);
    assert!(status.warnings[0].message.starts_with("m-1 uses far more CPU"), "{:?}", status.warnings);
    cluster.measure(&[3.0, 5.1, 3.0], LITTLE_MEMORY);
    assert_eq!(cluster.plan().status, status);
    cluster.snapshot.node_metrics = NodeMetrics::Pending;
    assert_eq!(cluster.plan().status, status);
    for cpus in [[3.0, 4.8, 3.0], [3.0, 5.1, 3.0], [5.2, 5.4, 5.2]] {
        cluster.under_load(&cpus, LITTLE_MEMORY, 1);
        assert_eq!(cluster.warnings(), [""; 0], "{cpus:?}");
    }
}

#[test]
fn missing_partial_and_stale_metrics_stop_the_clock_with_a_warning() {
    let gaps: [Spoil; 5] = [
        Cluster::lose_metrics,
        |cluster| cluster.node("m-1").status.allocatable.clear(),
        |cluster| cluster.sample("m-1").time -= TimeDelta::minutes(3),
        |cluster| cluster.sample("m-1").time += TimeDelta::minutes(2),
        |cluster| {
            let NodeMetrics::Read { samples, .. } = &mut cluster.snapshot.node_metrics else { panic!() };
            samples.remove("node-m-1");
        },
    ];
    for gap in gaps {
        let mut cluster = nearly_due();
        cluster.pass_time(60);
        cluster.measure(&[6.0], LITTLE_MEMORY);
        gap(&mut cluster);
        assert_eq!(cluster.settle(), [""; 0]);
        assert_eq!(cluster.warnings(), ["LoadUnknown"]);
        assert_eq!(cluster.condition("Degraded"), "False AsExpected");
        assert_eq!(cluster.under_load(&[6.0], LITTLE_MEMORY, 5), SIZES[0]);
        assert_eq!(cluster.autoscaling().load.since, Some(cluster.snapshot.now));
    }
}

#[test]
fn a_restart_keeps_the_clock_unless_its_time_is_long_past() {
    for (minutes_away, size) in [(10, SIZES[1]), (11, SIZES[0])] {
        let mut cluster = nearly_due();
        (cluster.snapshot.workers, cluster.snapshot.node_metrics) = (None, NodeMetrics::Pending);
        assert_eq!(cluster.plan().status, cluster.control_plane.status);
        cluster.pass_time(minutes_away * 60);
        assert_eq!(cluster.settle(), [""; 0], "nothing is chosen before the first reading");
        assert_eq!(cluster.under_load(&[6.0], LITTLE_MEMORY, 0), size);
    }
}

#[test]
fn a_load_that_gets_no_larger_size_is_warned_of() {
    let mut largest = running(SIZES[2]);
    let mut paused = running(SIZES[0]);
    paused.control_plane.spec.paused = true;
    for (cluster, cpus, why) in [(&mut largest, 30.0, "no larger size"), (&mut paused, 7.0, "spec.paused")] {
        let size = cluster.under_load(&[cpus], LITTLE_MEMORY, 14);
        assert_eq!(cluster.warnings(), [""; 0]);
        assert_eq!(cluster.under_load(&[cpus], LITTLE_MEMORY, 1), size);
        assert_eq!(cluster.warnings(), ["Overloaded"]);
        assert!(cluster.plan().status.warnings[0].message.contains(why));
    }
}

#[test]
fn the_masters_go_down_only_as_far_as_their_use_fits_with_a_margin() {
    for (cpus, gib, size) in
        [(4.2, 16.0, SIZES[0]), (4.3, 16.0, SIZES[1]), (4.2, 17.0, SIZES[1]), (8.5, 16.0, SIZES[2])]
    {
        assert_eq!(running(SIZES[2]).under_load(&[cpus], gib, 60), size, "{cpus} {gib}");
    }
}

#[test]
fn a_load_that_wobbles_between_two_smaller_sizes_gets_the_larger_and_writes_once() {
    let mut cluster = running(SIZES[2]);
    cluster.under_load(&[4.0], LITTLE_MEMORY, 0);
    cluster.under_load(&[5.0], LITTLE_MEMORY, 0);
    let status = cluster.autoscaling();
    for cpus in [4.0, 5.0, 4.0] {
        cluster.under_load(&[cpus], LITTLE_MEMORY, 15);
        assert_eq!(cluster.autoscaling(), status);
    }
    assert_eq!(cluster.under_load(&[4.0], LITTLE_MEMORY, 15), SIZES[1]);
}

#[test]
fn the_wait_for_a_smaller_size_rests_after_the_load_has_stopped_it() {
    let mut cluster = running(SIZES[1]);
    cluster.under_load(&[4.0], LITTLE_MEMORY, 59);
    cluster.under_load(&[5.0], LITTLE_MEMORY, 0);
    let stopped = cluster.autoscaling();
    cluster.under_load(&[4.0], LITTLE_MEMORY, 4);
    assert_eq!(cluster.autoscaling(), stopped);
    cluster.under_load(&[4.0], LITTLE_MEMORY, 1);
    assert_eq!(cluster.autoscaling().since, Some(cluster.snapshot.now));
}

#[test]
fn unknown_use_keeps_the_masters_large_only_with_a_limit_and_known_use_with_or_without() {
    for (limit, size) in [(Some(66), SIZES[1]), (None, SIZES[0])] {
        let mut cluster = running(SIZES[1]);
        cluster.control_plane.spec.autoscaling.as_mut().unwrap().max_load_percent = limit;
        assert_eq!(cluster.under_load(&[6.5], LITTLE_MEMORY, 60), SIZES[1]);
        assert!(cluster.plan().wants_load);
        cluster.snapshot.node_metrics = NodeMetrics::Pending;
        assert_eq!(cluster.plan().status, cluster.control_plane.status);
        cluster.lose_metrics();
        cluster.settle();
        cluster.steps_after(3600);
        assert_eq!(cluster.autoscaling().size(), size);
    }
}

#[test]
fn a_size_whose_name_says_nothing_is_taken_for_half_of_the_next() {
    for (cpus, size) in [(1.0, "s"), (2.0, "m"), (2.2, "l")] {
        let mut cluster = running("l");
        cluster.set_spec(spec(["s", "m", "l"]));
        assert_eq!(cluster.under_load(&[cpus], 4.0, 60), size);
    }
}

#[test]
fn the_preview_shows_the_resize_that_the_load_will_bring() {
    let mut cluster = running(SIZES[0]);
    cluster.measure(&[6.0], LITTLE_MEMORY);
    let preview = preview::preview(&cluster.snapshot, &cluster.control_plane);
    assert_eq!(
        (preview.forecast.turns.len(), &preview.forecast.turns[0].changes[0].to),
        (3, &json!(SIZES[1]))
    );
    assert!(preview.not_starting.unwrap().message.contains("if their load stays over 66%"));
}

#[test]
fn the_size_above_an_unlisted_one_never_has_less_memory() {
    assert_eq!(running("r5.4xlarge").under_load(&[1.0], 100.0, 15), "m5.8xlarge");
}

#[test]
fn a_shrink_that_the_load_has_outgrown_halfway_is_taken_back_with_nobody_paged() {
    let mut cluster = running(SIZES[1]);
    assert_eq!(cluster.under_load(&[1.0], LITTLE_MEMORY, 60), SIZES[0]);
    let new = cluster.newest(0);
    cluster.join(&new);
    cluster.measure(&[7.0], LITTLE_MEMORY);
    cluster.settle();
    cluster.see_off("m-0");
    assert_eq!(cluster.under_load(&[7.0], LITTLE_MEMORY, 14), SIZES[0]);
    assert_eq!(cluster.why_nothing_starts(), "WouldOverload");
    assert_eq!(cluster.under_load(&[7.0], LITTLE_MEMORY, 1), SIZES[1]);
    assert_eq!(
        (cluster.plan().status.replacement.unwrap().machine, cluster.condition("Degraded").as_str()),
        (new, "False AsExpected")
    );
}
