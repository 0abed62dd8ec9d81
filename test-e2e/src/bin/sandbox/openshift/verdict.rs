//! A run's row of the table, and whether it ended as the docs say.

use std::time::Duration;

use anyhow::{Result, ensure};
use quorate_e2e::{Observations, Operand, Violation, WriterReport};

use super::alarms::Alarms;
use super::comparison::Figures;
use super::person::Ending;
use super::scenarios::Case;

pub const ROW_FILE: &str = "row";
pub const TRACE_FILE: &str = "trace";
pub const HEADER: &str = "\
| Run | Ended | Time | etcd restarts | No voter to spare | Without quorum | Failed writes | Node names as voters | Degraded | Verdict |
| --- | --- | --- | --- | --- | --- | --- | --- | --- | --- |";

pub struct Findings {
    pub case: Case,
    /// None if it did not end.
    pub ending: Option<Ending>,
    pub time: Duration,
    /// How many of the masters that came with the cluster are gone.
    pub replaced: usize,
    pub observations: Observations,
    pub alarms: Alarms,
    /// None if etcd has no quorum to ask.
    pub writes: Option<WriterReport>,
}

/// For a cluster that ended before it had findings.
pub fn no_cells() -> String {
    ["-"; 8].join(" | ")
}

impl Findings {
    pub fn cells(&self) -> String {
        let alarms: Vec<_> = self.alarms.all.iter().map(ToString::to_string).collect();
        let names = match (self.alarms.voter_list_started_a_revision, self.alarms.saw_node_names()) {
            (true, _) => "started a revision",
            (_, true) => "seen",
            _ => "no",
        };
        let failed = |it: &WriterReport| {
            format!("{} of {}", it.failed_writes, it.failed_writes + it.acknowledged_writes)
        };
        [
            self.ending.map_or("no".into(), |ending| ending.to_string()),
            format!("{:.1} min", self.time.as_secs_f32() / 60.0),
            self.observations.restarted(Operand::Etcd).len().to_string(),
            format!("{:.0} s", self.observations.without_a_spare.as_secs_f32()),
            format!("{:.0} s", self.observations.without_quorum.as_secs_f32()),
            self.writes.as_ref().map_or("-".into(), failed),
            names.into(),
            if alarms.is_empty() { "never".into() } else { alarms.join(", ") },
        ]
        .join(" | ")
    }

    /// None if it did not end. A run of the peer's counts as far as it got, which can only flatter the peer.
    pub fn figures(&self) -> Option<Figures> {
        (self.ending.is_some() || self.case.scenario.is_the_peers).then(|| Figures {
            seconds: self.time.as_secs_f64(),
            restarts: self.observations.restarted(Operand::Etcd).len() as f64,
            seconds_without_a_spare: self.observations.without_a_spare.as_secs_f64(),
        })
    }

    pub fn judge(&self) -> Result<()> {
        let scenario = self.case.scenario;
        let lost = self.writes.as_ref().map_or(0, |writes| writes.lost.len());
        ensure!(lost == 0, "{lost} acknowledged writes were lost");
        ensure!(
            scenario.replaces.contains(&self.replaced),
            "{} of the first masters are gone",
            self.replaced
        );

        // Nothing that quorate does can stop that revision, which restarts the survivors and passes the dead by.
        let is_spoiled = self.alarms.voter_list_started_a_revision;
        let may_lose_quorum = scenario.may_lose_quorum || is_spoiled;
        for violation in &self.observations.violations {
            ensure!(may_lose_quorum && matches!(violation, Violation::QuorumLost { .. }), "{violation:?}");
        }
        let expected = self.case.ending();
        let is_excused =
            is_spoiled && !self.case.manages_members && self.ending == Some(Ending::MemberRemove);
        ensure!(self.ending == Some(expected) || is_excused, "the docs say: {expected}");

        // A hibernation is no loss of quorum that a person has to hear of.
        let has_kept_quorum = self.observations.without_quorum.is_zero() || scenario.keeps_its_patience;
        if self.ending == Some(Ending::Unaided) && has_kept_quorum {
            for alarm in &self.alarms.all {
                ensure!(scenario.alarms.contains(&alarm.reason.as_str()), "false alarm: {alarm}");
            }
        }
        Ok(())
    }
}
