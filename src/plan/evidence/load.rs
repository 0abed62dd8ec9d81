//! How much CPU and memory the masters use, against what their Nodes can allocate, as `kubectl top nodes` shows it.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use quorate_api::Time;
use serde_json::Value;

use super::{master::Master, roster::Roster};
use crate::{
    model::{GIB, Node, NodeMetrics, SAMPLE_LASTS, Sample, Unreadable, quantity},
    plan::terms::{Clock, clock},
    platform,
};

/// A sample has its kubelet's time.
const CLOCKS_DIFFER_BY: TimeDelta = TimeDelta::minutes(1);

/// In Nodes' capacities. A rate over a short window can overshoot one, and a counter's reset gives hundreds.
const MOST_BELIEVED: f64 = 2.0;

/// Amounts are in vCPUs and in GiB.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dimension {
    Cpu,
    Memory,
}

impl Dimension {
    pub const BOTH: [Self; 2] = [Self::Cpu, Self::Memory];

    /// What a machine that is made from this providerSpec has, if that is known.
    pub fn of_size(self, provider_spec: &Value) -> Option<f64> {
        let shape = platform::shape(provider_spec)?;
        if self == Self::Cpu { shape.cpus } else { shape.gib }
    }

    pub fn of_node(self, node: &Node) -> Option<f64> {
        self.among(&node.status.capacity)
    }

    fn among(self, resources: &BTreeMap<String, Value>) -> Option<f64> {
        let (name, unit) = if self == Self::Cpu { ("cpu", 1.0) } else { ("memory", GIB) };
        Some(quantity(resources.get(name)?.as_str()?)? / unit).filter(|amount| *amount > 0.0)
    }
}

/// Known only when every voter has a fresh sample, since a mean of some says nothing of the others.
pub struct Load<'a> {
    pub cpu: Use<'a>,
    pub memory: Use<'a>,
    /// When the earliest sample's window began.
    pub measured_from: Time,
}

pub enum NoLoad {
    NotAsked,
    Pending,
    Gap(LoadGap),
}

/// Those with a name are about that master's Node.
pub enum LoadGap {
    Unreadable(Unreadable),
    NoFreshSample(String),
    NothingAllocatable(String),
    Impossible(String),
    NoVoter,
}

/// Each master's use in one dimension. There is at least one master.
pub struct Use<'a>(Vec<Gauge<'a>>);

struct Gauge<'a> {
    master: &'a str,
    used: f64,
    allocatable: f64,
    capacity: f64,
}

impl<'a> Load<'a> {
    pub fn gather(metrics: &NodeMetrics, roster: &Roster<'a>, clock: &Clock) -> Result<Self, NoLoad> {
        let (samples, error) = match metrics {
            NodeMetrics::NotAsked => return Err(NoLoad::NotAsked),
            NodeMetrics::Pending => return Err(NoLoad::Pending),
            NodeMetrics::Read { samples, error } => (samples, error),
        };
        let is_fresh = |sample: &&Sample| {
            sample.time <= clock::after(clock.now(), CLOCKS_DIFFER_BY)
                && !clock.has_passed(sample.time, SAMPLE_LASTS)
        };
        let mut load = Self { cpu: Use(Vec::new()), memory: Use(Vec::new()), measured_from: clock.now() };
        for master in roster.masters.iter().filter(|master| master.is_voter() && !master.is_released()) {
            let Some(sample) = master.node_name().and_then(|node| samples.get(node)).filter(is_fresh) else {
                let lack = LoadGap::NoFreshSample(master.name().into());
                return Err(NoLoad::Gap(error.clone().map_or(lack, LoadGap::Unreadable)));
            };
            load.cpu.0.push(Gauge::of(master, Dimension::Cpu, sample.cpus)?);
            load.memory.0.push(Gauge::of(master, Dimension::Memory, sample.gib)?);
            load.measured_from = load.measured_from.min(clock::after(sample.time, -sample.window));
        }
        if load.cpu.0.is_empty() {
            return Err(NoLoad::Gap(LoadGap::NoVoter));
        }
        Ok(load)
    }

    pub fn of(&self, dimension: Dimension) -> &Use<'a> {
        if dimension == Dimension::Cpu { &self.cpu } else { &self.memory }
    }
}

impl<'a> Gauge<'a> {
    fn of(master: &Master<'a>, dimension: Dimension, used: f64) -> Result<Self, NoLoad> {
        let allocatable = master
            .node
            .and_then(|node| dimension.among(&node.status.allocatable))
            .ok_or_else(|| NoLoad::Gap(LoadGap::NothingAllocatable(master.name().into())))?;
        let capacity = master.node.and_then(|node| dimension.of_node(node)).unwrap_or_default();
        if used > capacity.max(allocatable) * MOST_BELIEVED {
            return Err(NoLoad::Gap(LoadGap::Impossible(master.name().into())));
        }
        Ok(Self { master: master.name(), used, allocatable, capacity: capacity.max(allocatable) })
    }

    fn percent(&self) -> f64 {
        100.0 * self.used / self.allocatable
    }

    /// What the system reserves does not shrink with the machine.
    fn percent_on(&self, capacity: f64) -> f64 {
        100.0 * self.used / (capacity - (self.capacity - self.allocatable)).max(0.0)
    }
}

impl<'a> Use<'a> {
    pub fn mean(&self) -> f64 {
        mean(self.0.iter().map(Gauge::percent))
    }

    /// Each master's name and percentage.
    pub fn each(&self) -> impl Iterator<Item = (&'a str, f64)> {
        self.0.iter().map(|gauge| (gauge.master, gauge.percent()))
    }

    pub fn mean_without(&self, master: &str) -> f64 {
        mean(self.each().filter(|(name, _)| *name != master).map(|(_, percent)| percent))
    }

    /// Whether the mean is over the limit, whichever master is left out. So one hot master cannot lift it.
    pub fn is_over(&self, limit: f64) -> bool {
        self.each().all(|(master, _)| self.mean_without(master) > limit)
    }

    pub fn least_capacity(&self) -> f64 {
        self.0.iter().map(|gauge| gauge.capacity).fold(f64::INFINITY, f64::min)
    }

    /// Whether, on machines of that capacity, the mean would be over the limit or one master would not fit at all.
    pub fn would_overload(&self, capacity: f64, limit: f64) -> bool {
        let percents = || self.0.iter().map(|gauge| gauge.percent_on(capacity));
        mean(percents()) > limit || percents().any(|percent| percent > 100.0)
    }
}

fn mean(numbers: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = numbers.fold((0.0, 0.0_f64), |(sum, count), number| (sum + number, count + 1.0));
    sum / count.max(1.0)
}
