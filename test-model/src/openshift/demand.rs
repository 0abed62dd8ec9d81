//! What autoscaling goes by: the number of workers, and the masters' own load.

use chrono::TimeDelta;
use quorate::model::{NodeMetrics, Sample, Snapshot};
use quorate_api::{Autoscaling, Strategy};
use serde_json::json;

use crate::{
    state::host::node_name,
    state::settings::{Demand, LARGER, SMALLER},
    state::stored::{NOW, from_json},
    state::world::World,
};

impl World {
    pub fn autoscales(&self) -> bool {
        self.control_plane.as_ref().is_some_and(|it| it.spec.autoscaling.is_some())
    }

    pub fn start_autoscaling(&mut self) {
        let sizes = json!([{"maxWorkers": 10, "instanceType": SMALLER}, {"instanceType": LARGER}]);
        let autoscaling: Autoscaling =
            from_json(json!({"sizes": sizes, "maxLoadPercent": 66, "scaleDownAfter": "1h"}));
        self.edit_control_plane(|it| {
            it.spec.autoscaling = Some(autoscaling);
            (it.spec.rollout.strategy, it.spec.rollout.max_attempts) = (Strategy::RollingUpdate, Some(2));
        });
    }

    /// The size that the masters must end with, unless a pause or a rollback stands in the way.
    pub fn size_in_demand(&self) -> Option<&'static str> {
        let it = self.control_plane.as_ref()?;
        let is_free = it.status.autoscaling.as_ref()?.rolled_back.is_empty() && !self.holds_rollouts();
        is_free.then_some(if self.demand == Demand::Low { SMALLER } else { LARGER })
    }

    pub fn show_demand(&self, snapshot: &mut Snapshot) {
        if !self.autoscales() {
            return;
        }
        snapshot.workers = Some(Ok(if self.demand == Demand::ManyWorkers { 50 } else { 5 }));
        let cpus = if self.demand == Demand::HighLoad { 3.6 } else { 1.0 };
        let sample = Sample { time: NOW, window: TimeDelta::zero(), cpus, gib: 4.0 };
        let reporting = self.hosts.iter().filter(|host| host.has_node && host.node_is_ready());
        let samples = reporting.map(|host| (node_name(host.id), sample.clone())).collect();
        snapshot.node_metrics = NodeMetrics::Read { samples, error: None };
        for (host, node) in
            self.hosts.iter().filter(|it| it.has_node).zip(snapshot.nodes.iter_mut().flatten())
        {
            let is_larger =
                host.machine.as_ref().is_some_and(|it| it.provider_spec()["instanceType"] == LARGER);
            let (cpu, memory) = if is_larger { ("8", "32Gi") } else { ("4", "16Gi") };
            node.status.capacity = from_json(json!({"cpu": cpu, "memory": memory}));
            node.status.allocatable.clone_from(&node.status.capacity);
        }
    }
}
