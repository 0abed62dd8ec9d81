//! quorate's figures as shares of the ControlPlaneMachineSet's, from one run of both.

use serde::{Deserialize, Serialize};

pub const FIGURES_FILE: &str = "figures";

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Figures {
    pub seconds: f64,
    pub restarts: f64,
    pub seconds_without_a_spare: f64,
}

type Target = (&'static str, &'static str, &'static str, fn(&Figures) -> f64, f64);

const TARGETS: [Target; 6] = [
    ("timed-resize", "peer-resize", "time", |it| it.seconds, 1.0),
    ("timed-resize", "peer-resize", "etcd restarts", |it| it.restarts, 1.0),
    ("timed-surge", "peer-resize", "time", |it| it.seconds, 0.5),
    ("timed-surge", "peer-resize", "etcd restarts", |it| it.restarts, 0.5),
    ("timed-repair", "peer-repair", "time with no voter to spare", |it| it.seconds_without_a_spare, 1.0),
    ("timed-repair-operator", "peer-repair-operator", "the same", |it| it.seconds_without_a_spare, 1.0),
];

/// `runs` has the figures of each run that ended, by its scenario. It takes the mean of a scenario's runs, and leaves
/// out a row that either side lacks.
pub fn table(runs: &[(String, Figures)]) -> Option<String> {
    let row = |(own, peers, what, figure, target): Target| {
        let mean = |name: &str| {
            let all: Vec<_> = runs.iter().filter(|(it, _)| it == name).map(|(_, it)| figure(it)).collect();
            (!all.is_empty()).then(|| all.iter().sum::<f64>() / all.len() as f64)
        };
        let share = mean(own)? / mean(peers)?;
        let verdict = if share <= target { "met" } else { "**missed**" };
        Some(format!("| {own} | {what} | {share:.2} | {target} | {verdict} |\n"))
    };
    let rows: String = TARGETS.into_iter().filter_map(row).collect();
    let header = "| Scenario | Figure | Share of the peer's | Target | |\n| --- | --- | --- | --- | --- |";
    (!rows.is_empty()).then(|| format!("{header}\n{rows}"))
}
