//! The metrics, in one place. Every label has a bounded set of values.

use std::sync::LazyLock;

use prometheus::{
    HistogramOpts, HistogramVec, IntCounterVec, IntGaugeVec, Opts, Registry, TextEncoder, core::Collector,
};

pub static METRICS: LazyLock<Metrics> =
    LazyLock::new(|| Metrics::new().expect("the metrics' names are valid and distinct"));

/// The gauges are vectors even without labels, so that a standby can report none rather than a stale one.
pub struct Metrics {
    registry: Registry,
    /// Every gauge but `leader`.
    plan_gauges: Vec<IntGaugeVec>,
    pub leader: IntGaugeVec,
    pub replicas: IntGaugeVec,
    pub updated_replicas: IntGaugeVec,
    pub workers: IntGaugeVec,
    pub voters: IntGaugeVec,
    pub healthy_voters: IntGaugeVec,
    pub tolerable_failures: IntGaugeVec,
    pub condition: IntGaugeVec,
    pub waits: IntGaugeVec,
    pub change: IntGaugeVec,
    pub masters: IntGaugeVec,
    pub master_down: IntGaugeVec,
    pub master_flapping: IntGaugeVec,
    pub deletions_held: IntGaugeVec,
    pub paused: IntGaugeVec,
    pub last_replacement: IntGaugeVec,
    pub balancer_targets: IntGaugeVec,
    pub replacements: IntCounterVec,
    pub steps: IntCounterVec,
    pub api_requests: IntCounterVec,
    pub replacement_step_seconds: HistogramVec,
    pub pass_seconds: HistogramVec,
}

impl Metrics {
    fn new() -> prometheus::Result<Self> {
        fn register<C: Collector + Clone + 'static>(registry: &Registry, metric: C) -> prometheus::Result<C> {
            registry.register(Box::new(metric.clone())).map(|()| metric)
        }
        let registry = Registry::new();
        let new_gauge =
            |name, help, labels| register(&registry, IntGaugeVec::new(Opts::new(name, help), labels)?);
        let mut plan_gauges = Vec::new();
        let mut gauge =
            |name, help, labels| new_gauge(name, help, labels).inspect(|it| plan_gauges.push(it.clone()));
        let counter =
            |name, help, labels| register(&registry, IntCounterVec::new(Opts::new(name, help), labels)?);
        let histogram = |name, help, labels, buckets: &[f64]| {
            register(
                &registry,
                HistogramVec::new(HistogramOpts::new(name, help).buckets(buckets.into()), labels)?,
            )
        };
        Ok(Self {
            leader: new_gauge("quorate_leader", "1 on the replica that acts, 0 on a standby.", &[])?,
            replicas: gauge("quorate_replicas", "Master Machines.", &[])?,
            updated_replicas: gauge("quorate_updated_replicas", "Masters that match their template.", &[])?,
            workers: gauge("quorate_workers", "Nodes that count as workers, while autoscaling is on.", &[])?,
            voters: gauge("quorate_voters", "Voters that etcd lists.", &[])?,
            healthy_voters: gauge(
                "quorate_healthy_voters",
                "Voters with a Ready Node and a Ready guard, whose Machines have neither failed nor been released.",
                &[],
            )?,
            tolerable_failures: gauge(
                "quorate_tolerable_failures",
                "Voters that can still fail without loss of quorum.",
                &[],
            )?,
            condition: gauge(
                "quorate_condition",
                "1 for each condition's present status.",
                &["type", "status", "reason"],
            )?,
            waits: gauge(
                "quorate_waits",
                "What quorate waits for.",
                &["subject", "reason", "party", "overdue"],
            )?,
            change: gauge("quorate_change", "1 for how the spec stands.", &["state", "reason"])?,
            masters: gauge("quorate_masters", "Master Machines of each size.", &["size"])?,
            master_down: gauge(
                "quorate_master_down",
                "1 for each voter that is down, unless an upgrade, a cordon or a maintenance explains it.",
                &["machine", "reason"],
            )?,
            master_flapping: gauge(
                "quorate_master_flapping",
                "1 for each master that has gone down three times in a day, unplanned.",
                &["machine"],
            )?,
            deletions_held: gauge(
                "quorate_deletions_held",
                "Deleting masters that the gate holds.",
                &["machine", "reason"],
            )?,
            paused: gauge("quorate_paused", "1 for each pause that is set.", &["reason"])?,
            last_replacement: gauge(
                "quorate_last_replacement_timestamp_seconds",
                "When a master was last replaced, as far as status.history goes back.",
                &["machine", "cause"],
            )?,
            balancer_targets: gauge(
                "quorate_load_balancer_targets",
                "Masters in each state.",
                &["balancer", "state"],
            )?,
            replacements: counter(
                "quorate_replacements_total",
                "Replacements that have ended.",
                &["cause", "result"],
            )?,
            steps: counter(
                "quorate_steps_total",
                "Steps, by the reason of their Event.",
                &["step", "result"],
            )?,
            api_requests: counter(
                "quorate_api_requests_total",
                "Requests to the API server.",
                &["verb", "resource", "code"],
            )?,
            replacement_step_seconds: histogram(
                "quorate_replacement_step_duration_seconds",
                "How long replacements stayed at each step.",
                &["step"],
                &[1.0, 10.0, 30.0, 60.0, 120.0, 300.0, 600.0, 1200.0, 1800.0, 3600.0],
            )?,
            pass_seconds: histogram(
                "quorate_pass_duration_seconds",
                "How long it took to plan and to act.",
                &[],
                &[0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0],
            )?,
            plan_gauges,
            registry,
        })
    }

    /// An old plan's figures would mislead, so the gauges report nothing until they are set again.
    pub fn reset_plan_gauges(&self) {
        self.plan_gauges.iter().for_each(IntGaugeVec::reset);
    }

    pub fn render(&self) -> String {
        TextEncoder::new().encode_to_string(&self.registry.gather()).unwrap_or_default()
    }
}

pub fn set(gauge: &IntGaugeVec, value: impl Into<i64>) {
    gauge.with_label_values::<&str>(&[]).set(value.into());
}
