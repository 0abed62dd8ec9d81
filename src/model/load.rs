//! What `metrics.k8s.io` says of the masters' Nodes.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use quorate_api::{Duration, Time};
use serde_json::Value;

use super::Unreadable;

pub const GIB: f64 = 1024.0 * 1024.0 * 1024.0;

/// A sample counts for this long, which bridges a few failed readings.
pub const SAMPLE_LASTS: TimeDelta = TimeDelta::minutes(3);

/// Used if a sample's `window` cannot be parsed. It errs on the long side, which can only delay a resize.
const ASSUMED_WINDOW: TimeDelta = TimeDelta::minutes(5);

#[derive(Clone, Debug, Default, PartialEq)]
pub enum NodeMetrics {
    /// Nobody will ask, as for a cluster in files.
    #[default]
    NotAsked,
    /// The first answer comes soon after a plan has wanted one.
    Pending,
    Read {
        /// The latest of each Node, by its name.
        samples: BTreeMap<String, Sample>,
        /// Why the last reading brought none.
        error: Option<Unreadable>,
    },
}

/// One Node's use, measured over the `window` that ends at `time`.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    pub time: Time,
    pub window: TimeDelta,
    pub cpus: f64,
    pub gib: f64,
}

impl Sample {
    /// None unless both figures are there. prometheus-adapter writes 0 for what it could not work out, and no master
    /// uses nothing.
    pub fn of(object: &Value) -> Option<Self> {
        let used = |resource: &str| quantity(object["usage"][resource].as_str()?).filter(|used| *used > 0.0);
        let window = object["window"].as_str().and_then(|window| window.parse::<Duration>().ok());
        Some(Self {
            time: object["timestamp"].as_str()?.parse().ok()?,
            window: window.map_or(ASSUMED_WINDOW, Duration::as_delta),
            cpus: used("cpu")?,
            gib: used("memory")? / GIB,
        })
    }
}

/// Reads a Kubernetes quantity, such as `123456789n`, `3500m`, `16Gi` or `12e6`.
pub fn quantity(text: &str) -> Option<f64> {
    let binary =
        ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].into_iter().zip(1..).map(|(unit, n)| (unit, 1024_f64.powi(n)));
    let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].into_iter().zip(-3..);
    let mut units = binary.chain(decimal.map(|(unit, n)| (unit, 1000_f64.powi(n))));
    let amount =
        units.find_map(|(unit, factor)| Some(text.strip_suffix(unit)?.parse::<f64>().ok()? * factor));
    amount.filter(|amount| amount.is_finite())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn sample(cpu: &str, memory: &str, window: &str) -> Option<String> {
        let usage = json!({"cpu": cpu, "memory": memory});
        let it = Sample::of(&json!({"timestamp": "2027-01-04T12:00:00Z", "window": window, "usage": usage}))?;
        Some(format!("{:.3} {:.3} {}", it.cpus, it.gib, it.window.num_seconds()))
    }

    #[test]
    fn the_forms_of_metrics_server_and_of_prometheus_adapter_are_read() {
        assert_eq!(sample("123456789n", "8388608Ki", "10.062s").unwrap(), "0.123 8.000 10");
        assert_eq!(sample("1500u", "8589934592", "1m0.5s").unwrap(), "0.002 8.000 60");
        assert_eq!(sample("2500m", "8589934592500m", "5m0s").unwrap(), "2.500 8.000 300");
        assert_eq!(sample("2", "1073741824e1", "soon").unwrap(), "2.000 10.000 300");
    }

    #[test]
    fn a_figure_that_cannot_be_true_is_no_sample() {
        for cpu in ["0", "-1", "", "m", "NaN", "inf", "1e999", "1 core", "é"] {
            assert_eq!(sample(cpu, "8Gi", "10s"), None, "{cpu}");
        }
    }
}
