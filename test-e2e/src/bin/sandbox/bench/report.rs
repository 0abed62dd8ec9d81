//! The figures side by side as a Markdown table, each against its target.

use std::fmt;
use std::time::Duration;

use quorate_e2e::Request;

use super::figures::{Figures, HEARTBEATS};
use super::gauges::Memory;
use super::options::Options;
use super::stacked;

pub struct Results {
    pub options: Options,
    /// quorate's, then the peer's if there is one.
    pub without_workers: Vec<Figures>,
    pub with_workers: Vec<Figures>,
    pub idle: Vec<Vec<Request>>,
    pub floor: Vec<Duration>,
    /// Not taken with a window of 0.
    pub silence: Option<Duration>,
    pub memory_after_replacements: Memory,
    pub without_pools: Memory,
    pub with_pools: Memory,
    pub waits: Vec<Duration>,
    pub waits_among_workers: Vec<Duration>,
    pub waits_among_pools: Vec<Duration>,
    pub with_addresses: Memory,
    pub waits_with_addresses: Vec<Duration>,
    pub stacked: Option<stacked::Figures>,
}

struct Row {
    label: String,
    unit: &'static str,
    /// quorate's, then the peer's if there is one.
    values: Vec<f64>,
    /// Each with whether it is met.
    targets: Vec<(String, bool)>,
}

impl Row {
    fn new(label: String, unit: &'static str, values: impl IntoIterator<Item = f64>) -> Self {
        Self { label, unit, values: values.into_iter().collect(), targets: Vec::new() }
    }

    fn at_most(mut self, limit: f64, target: &str) -> Self {
        self.targets.push((target.into(), self.values[0] <= limit));
        self
    }

    fn at_most_peers_over(self, divisor: u8) -> Self {
        match self.values.get(1).copied() {
            Some(peers) => self.at_most(peers / f64::from(divisor), &format!("1/{divisor} of the peer's")),
            None => self,
        }
    }
}

impl Results {
    pub fn missed(&self) -> Vec<String> {
        let rows = self.rows().into_iter();
        rows.filter(|row| row.targets.iter().any(|(_, is_met)| !is_met)).map(|row| row.label).collect()
    }

    fn rows(&self) -> Vec<Row> {
        [self.memory_rows(), self.time_rows(), self.request_rows()].into_iter().flatten().collect()
    }

    fn memory_rows(&self) -> Vec<Row> {
        let Options { workers, replacements, pools, .. } = self.options;
        let (few, many) = (&self.without_workers, &self.with_workers);
        let row = |label: String, values: Vec<f64>| Row::new(label, " MiB", values);
        let resident = |figures: &[Figures]| figures.iter().map(|it| it.memory.resident).collect();
        let with_every_feature = self.stacked.as_ref().map(|stacked| {
            let values =
                [stacked.memory.resident].into_iter().chain(many.get(1).map(|it| it.memory.resident));
            row("The same, with every feature on and balancers polled".into(), values.collect())
                .at_most_peers_over(20)
        });
        let mut rows = vec![
            row("Resident memory, no workers".into(), resident(few)).at_most_peers_over(4),
            row(format!("Resident memory, {workers} workers"), resident(many))
                .at_most_peers_over(25)
                .at_most(few[0].memory.resident * 1.1, "within 10% of that with none"),
        ];
        rows.extend(with_every_feature);
        rows.extend([
            row(
                format!("Resident memory after {replacements} replacements"),
                vec![self.memory_after_replacements.resident],
            ),
            row("Peak memory through an adoption and a replacement".into(), vec![self.without_pools.peak]),
            row(
                format!("The same, beside {pools} MachineSets and health checks"),
                vec![self.with_pools.peak],
            )
            .at_most(self.without_pools.peak * 1.5, "within half again of that with none"),
            row(
                format!("The same, with fixed addresses and {workers} workers"),
                vec![self.with_addresses.peak],
            )
            .at_most(self.without_pools.peak * 1.5, "within half again of that with none"),
        ]);
        rows
    }

    fn time_rows(&self) -> Vec<Row> {
        let Options { workers, window, replacements, pools, .. } = self.options;
        let (few, many, window) = (&self.without_workers, &self.with_workers, window / 2);
        let row = |label: String, figures: &[Figures], value: fn(&Figures) -> f64| {
            Row::new(label, " ms", figures.iter().map(value))
        };
        let change = |figures: &Figures| median(figures.changes.iter().map(|it| it.since_stored));
        let with_its_write = |figures: &Figures| median(figures.changes.iter().map(|it| it.since_sent));
        let waiting = |place: String, waits: &[Duration]| {
            let label = format!("Waiting added to a replacement, median, {place}");
            Row::new(label, " ms", [median(waits.iter().copied())])
        };
        let longest = milliseconds(self.waits.iter().copied().max().unwrap_or_default());
        vec![
            row("A Machine's change to status, median, no workers".into(), few, change).at_most_peers_over(2),
            row("The same, with the write of the change itself".into(), few, with_its_write),
            Row::new("The floor: a bare write of status".into(), " ms", [median(self.floor.iter().copied())]),
            row(format!("A Machine's change to status, median, {workers} workers"), many, change)
                .at_most_peers_over(2),
            row(format!("CPU in {window} s, idle"), many, |it| milliseconds(it.idle_cpu)),
            row(format!("CPU in {window} s with {HEARTBEATS} worker heartbeats"), many, |it| {
                milliseconds(it.heartbeat_cpu)
            }),
            waiting("no workers".into(), &self.waits).at_most(1000.0, "1 s"),
            Row::new(format!("The same, longest of {replacements}"), " ms", [longest]),
            waiting(format!("{workers} workers"), &self.waits_among_workers).at_most(1000.0, "1 s"),
            waiting(format!("beside {pools} MachineSets and health checks"), &self.waits_among_pools)
                .at_most(1000.0, "1 s"),
            waiting(format!("fixed addresses and {workers} workers"), &self.waits_with_addresses)
                .at_most(1000.0, "1 s"),
        ]
    }

    fn request_rows(&self) -> Vec<Row> {
        let Options { window, removals, .. } = self.options;
        let idle = |label: String, counts: fn(&&Request) -> bool| {
            Row::new(label, "", self.idle.iter().map(|all| all.iter().filter(counts).count() as f64))
        };
        let mut rows = vec![
            idle(format!("API requests in {window} s, idle"), |_| true)
                .at_most(window as f64 / 6.0, "10 a minute"),
            idle("Of those, renewals of a watch".into(), |it| it.is_watch()),
            idle("Of those, writes to anything but a Lease".into(), |it| it.is_write()).at_most(0.0, "none"),
        ];
        rows.extend(self.silence.map(|time| {
            Row::new("Time to leave a silent API server".into(), " s", [time.as_secs_f64()])
                .at_most(45.0, "45 s")
        }));
        if let Some([without, with]) = self.stacked.as_ref().map(|it| it.failed_writes) {
            let label = format!("A client's failed writes in {removals} removals of etcd's leader");
            rows.push(Row::new(label, "", [without as f64]));
            rows.push(
                Row::new("The same, with `manageMembers`".into(), "", [with as f64]).at_most(0.0, "none"),
            );
        }
        rows
    }
}

impl fmt::Display for Results {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "| | quorate | Peer | Target |\n| --- | --- | --- | --- |")?;
        for row in self.rows() {
            let digits = usize::from(!row.unit.is_empty());
            let [own, peers] = [0, 1].map(|index| {
                row.values.get(index).map(|value| format!("{value:.digits$}{}", row.unit)).unwrap_or_default()
            });
            let verdict = |(target, is_met): &(String, bool)| {
                format!("{target}: {}", if *is_met { "met" } else { "**missed**" })
            };
            let targets: Vec<_> = row.targets.iter().map(verdict).collect();
            write!(out, "\n| {} | {own} | {peers} | {} |", row.label, targets.join("; "))?;
        }
        Ok(())
    }
}

fn milliseconds(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1000.0
}

fn median(durations: impl Iterator<Item = Duration>) -> f64 {
    let mut sorted: Vec<_> = durations.collect();
    sorted.sort();
    milliseconds(sorted.get(sorted.len() / 2).copied().unwrap_or_default())
}
