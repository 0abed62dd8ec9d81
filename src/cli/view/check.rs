//! What keeps all from being well, which `--check` turns into its exit code.

use quorate_api::{Phase, Truth, WaitingFor, condition};
use serde::Serialize;

use super::report::{Controller, PlanReport, Safety, StatusReport};
use crate::cli::{
    cluster::ClusterState,
    terminal::{Exit, tell},
};

/// A report, and what `--check` fails on.
#[derive(Serialize)]
pub struct Checked<Report> {
    #[serde(flatten)]
    pub report: Report,
    pub problems: Vec<Problem>,
}

#[derive(Serialize)]
pub struct Problem {
    pub reason: String,
    pub message: String,
}

impl<Report> Checked<Report> {
    /// A script that drops standard output must still learn why.
    pub fn exit(&self, is_checking: bool) -> Exit {
        if !is_checking || self.problems.is_empty() {
            return Exit::Done;
        }
        self.problems.iter().for_each(|it| tell(&format!("Check failed: {}: {}", it.reason, it.message)));
        Exit::NotWell
    }
}

/// All is well when the cluster is at rest, and a running controller would repair it.
pub fn status(state: &ClusterState) -> Checked<StatusReport> {
    let report = StatusReport::of(state);
    let mut problems = quorum_and_waits(&report, report.waits.iter().filter(|wait| wait.overdue));
    let Some(phase) = report.phase else {
        problems.push(problem("NotOptedIn", "The cluster has not opted in."));
        return Checked { report, problems };
    };
    if report.controller != Controller::Running {
        problems.push(problem("NoController", "No controller is seen to hold Lease quorate."));
    }
    if phase != Phase::Available {
        problems.push(problem(&phase.to_string(), &format!("The phase is {phase}.")));
    }
    for it in &report.conditions {
        let reason = match it.type_.as_str() {
            _ if it.status == Truth::True => continue,
            condition::UP_TO_DATE => "NotUpToDate",
            condition::REPAIR_ALLOWED if !state.control_plane.spec.disable_node_auto_repair => {
                "RepairNotArmed"
            }
            // It is Unknown where the balancers are left to someone else.
            condition::LOAD_BALANCERS_SYNCED if it.status == Truth::False => "LoadBalancersNotSynced",
            _ => continue,
        };
        problems.push(problem(reason, &it.message));
    }
    Checked { report, problems }
}

/// All is well when the change or the opt-in can go ahead. Masters to replace are its purpose, and no problem.
pub fn plan(report: PlanReport) -> Checked<PlanReport> {
    let overdue = report.not_starting.iter().chain(&report.waits).filter(|wait| wait.overdue);
    let mut problems = quorum_and_waits(&report.status, report.invalid_spec.iter().chain(overdue));
    if !report.missing.is_empty() {
        let message = format!("The files hold no {}.", report.missing.join(" and no "));
        problems.push(problem("MissingFromFiles", &message));
    }
    Checked { report, problems }
}

fn quorum_and_waits<'a>(
    status: &'a StatusReport,
    obstacles: impl Iterator<Item = &'a WaitingFor>,
) -> Vec<Problem> {
    let voters = format!("{} of {} etcd voters are healthy.", status.healthy_voters, status.voters);
    let mut problems = Vec::from_iter(match status.safety {
        Safety::Safe if status.healthy_voters == status.voters => None,
        Safety::Safe => Some(problem("VoterDown", &voters)),
        Safety::AtRisk => Some(problem("AtRisk", &voters)),
        Safety::NoQuorum => Some(problem("NoQuorum", &voters)),
        Safety::Unknown => {
            Some(problem("QuorumUnknown", "There is too little evidence to judge etcd's quorum."))
        }
    });
    for wait in status.refusals.iter().chain(obstacles) {
        if problems.iter().all(|it| it.message != wait.message) {
            problems.push(problem(&wait.reason, &wait.message));
        }
    }
    problems
}

fn problem(reason: &str, message: &str) -> Problem {
    Problem { reason: reason.into(), message: message.into() }
}
