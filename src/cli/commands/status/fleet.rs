//! `status --all-contexts`: every cluster of the kubeconfig at once, so that a dead one costs a row and not the run.

use std::time::Duration;

use anyhow::Result;
use futures::future::join_all;
use quorate_api::ChangeState;
use serde::Serialize;
use tokio::time::{Instant, timeout_at};

use crate::cli::{
    cluster::{Identity, Live, Trouble, Unreachable, fleet::Member},
    terminal::{Exit, Output, Screen, Tone, columns, print, tell},
    view::{
        Safety, StatusReport,
        check::{self, Checked},
    },
};

/// Reading stops a little before the time-out, so that the row can say why it failed rather than just `TimedOut`.
const SHARE_FOR_READING: f64 = 0.95;

#[derive(Serialize)]
struct Fleet {
    contexts: Vec<Row>,
}

/// It has either `status` or `error`.
#[derive(Serialize)]
struct Row {
    cluster: Identity,
    status: Option<Checked<StatusReport>>,
    error: Option<Unreachable>,
}

pub async fn status(
    contexts: Vec<Member>,
    timeout: Duration,
    is_checking: bool,
    output: Output,
) -> Result<Exit> {
    let clusters = contexts.len();
    if output.is_terminal() {
        tell(&format!("Reading {clusters} context(s), for {} s at most.", timeout.as_secs_f32()));
    }
    let start = Instant::now();
    let rows = contexts.into_iter().map(async |member| {
        let read = async |live: &Live| Ok(check::status(&live.read_state().await?));
        let reading = member.visit(start + timeout.mul_f64(SHARE_FOR_READING), read);
        match timeout_at(start + timeout, reading).await.unwrap_or_else(|_| Err(timed_out())) {
            Ok(status) => Row { cluster: status.report.cluster.clone(), status: Some(status), error: None },
            Err(error) => Row { cluster: member.identity, status: None, error: Some(error) },
        }
    });
    let fleet = Fleet { contexts: join_all(rows).await };
    print(&output.render(&fleet, |screen| draw(screen, &fleet))?)?;
    let failed = fleet.contexts.iter().filter(|row| is_checking && !row.is_well());
    let failed: Vec<_> = failed.filter_map(|row| row.cluster.context.as_deref()).collect();
    if failed.is_empty() {
        return Ok(Exit::Done);
    }
    tell(&format!("Check failed: {}", failed.join(", ")));
    Ok(Exit::NotWell)
}

fn timed_out() -> Unreachable {
    let message = "The cluster or its login plugin is too slow. Pass a longer --timeout, or read it alone with --context.";
    Unreachable { reason: Trouble::TimedOut, message: message.into() }
}

impl Row {
    fn is_well(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.problems.is_empty())
    }

    /// The problem that matters most, or else what holds the change.
    fn why(&self) -> Option<String> {
        let Some(Checked { report, problems }) = &self.status else {
            return self.error.as_ref().map(|error| format!("{:?}", error.reason));
        };
        let is_shown_anyway = |reason: &str| ["NotUpToDate", "Updating", "AtRisk"].contains(&reason);
        let problem = problems.iter().map(|it| &it.reason).find(|reason| !is_shown_anyway(reason));
        let change = report
            .change
            .iter()
            .filter(|it| !matches!(it.state, ChangeState::Done | ChangeState::RolledBack));
        problem.into_iter().chain(change.map(|it| &it.reason)).next().cloned()
    }

    fn cells(&self) -> (Tone, [String; 5]) {
        let status = self.status.as_ref().map(|it| &it.report);
        let tone = match status.map(|it| it.safety) {
            None | Some(Safety::NoQuorum) => Tone::Bad,
            _ if self.is_well() => Tone::Plain,
            _ => Tone::Caution,
        };
        let size = |status: &StatusReport| {
            let size = &status.machines.first()?.size;
            Some(if status.machines.iter().all(|it| it.size == *size) {
                size.clone()
            } else {
                "mixed".into()
            })
        };
        let cells = [
            self.cluster.context.clone(),
            status.map(|it| format!("{:?} {}/{}", it.safety, it.healthy_voters, it.voters)),
            status.and_then(size),
            status.and_then(|it| it.change.as_ref()).map(|change| change.state.to_string()),
            self.why(),
        ];
        (tone, cells.map(|cell| cell.filter(|it| !it.is_empty()).unwrap_or_else(|| "-".into())))
    }
}

/// The names that `oc login` gives are long. Where they do not fit, each has a line of its own.
fn table(screen: &mut Screen, rows: &[Row]) {
    let titles = ["CONTEXT", "SAFETY", "SIZE", "CHANGE", "WHY"].map(String::from);
    let rows: Vec<_> = [(Tone::Strong, titles)].into_iter().chain(rows.iter().map(Row::cells)).collect();
    let lines = columns(rows.clone());
    if screen.fits(&lines) {
        return screen.lines(&lines);
    }
    let rest = rows.iter().cloned().map(|(tone, [_, rest @ ..])| (tone, rest));
    for ((_, [context, ..]), (tone, line)) in rows.iter().zip(columns(rest)) {
        screen.line(tone, context);
        screen.line(tone, &format!("  {line}"));
    }
}

fn draw(screen: &mut Screen, Fleet { contexts: rows }: &Fleet) {
    table(screen, rows);
    let unread: Vec<_> =
        rows.iter().filter_map(|row| row.cluster.context.as_ref().zip(row.error.as_ref())).collect();
    if !unread.is_empty() {
        screen.heading("Not read:");
    }
    for (context, error) in &unread {
        screen.hang(Tone::Plain, "  - ", &format!("{context}: {error}"));
    }
    let well = rows.iter().filter(|row| row.is_well()).count();
    screen.gap();
    let others = rows.len() - well - unread.len();
    screen.say(Tone::Strong, &format!("{well} well, {others} with problems, {} not read.", unread.len()));
}
