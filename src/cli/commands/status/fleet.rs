//! The status of many clusters at once, so that a dead one costs a row and not the run.

use std::time::Duration;

use anyhow::Result;
use futures::future::join_all;
use quorate_api::ChangeState;
use serde::Serialize;
use tokio::time::{Instant, timeout_at};

use super::glance::Glance;
use crate::cli::{
    change::wait::timeout_or_interrupt,
    cluster::{Identity, Trouble, Unreachable, fleet::Member},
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

/// It has either `error` or `glance`, and with that a `status` if the whole was asked for.
#[derive(Serialize)]
struct Row {
    cluster: Identity,
    status: Option<Box<Checked<StatusReport>>>,
    error: Option<Unreachable>,
    #[serde(skip)]
    glance: Option<Glance>,
}

pub async fn status(
    contexts: Vec<Member>,
    timeout: Duration,
    is_checking: bool,
    output: Output,
) -> Result<Exit> {
    if output.is_terminal() {
        tell(&format!("Reading {} context(s), for {} s at most.", contexts.len(), timeout.as_secs_f32()));
    }
    let (start, is_whole) = (Instant::now(), is_checking || output.format.is_some());
    let rows = contexts.iter().map(async |member| {
        let reading = read(member, start + timeout.mul_f64(SHARE_FOR_READING), is_whole);
        let row = timeout_at(start + timeout, reading).await.unwrap_or_else(|_| Err(timed_out()));
        row.unwrap_or_else(|error| Row {
            cluster: member.identity(),
            status: None,
            error: Some(error),
            glance: None,
        })
    });
    // The login plugins are in sessions of their own, and end only when their futures are dropped.
    let fleet = tokio::select! {
        contexts = join_all(rows) => Fleet { contexts },
        (exit, _) = timeout_or_interrupt(None)? => return Ok(exit),
    };
    print(&output.render(&fleet, |screen| draw(screen, &fleet))?)?;
    let failed = fleet.contexts.iter().filter(|row| is_checking && !row.is_well());
    let failed: Vec<_> = failed.filter_map(|row| row.cluster.context.as_deref()).collect();
    if failed.is_empty() {
        return Ok(Exit::Done);
    }
    tell(&format!("Check failed: {}", failed.join(", ")));
    Ok(Exit::NotWell)
}

async fn read(member: &Member, deadline: Instant, is_whole: bool) -> Result<Row, Unreachable> {
    let (live, _turn) = member.reach(|| deadline).await?;
    if !is_whole {
        let glance = Some(Box::pin(Glance::read(&live)).await?);
        return Ok(Row { cluster: live.identity, status: None, error: None, glance });
    }
    let status = Box::new(check::status(&Box::pin(live.read_state()).await?));
    Ok(Row {
        cluster: status.report.cluster.clone(),
        glance: Some(Glance::of(&status)),
        status: Some(status),
        error: None,
    })
}

fn timed_out() -> Unreachable {
    let message = "There was no answer in time. Pass a longer --timeout, or read it alone with --context.";
    Unreachable { reason: Trouble::TimedOut, message: message.into() }
}

impl Row {
    fn is_well(&self) -> bool {
        self.glance.as_ref().is_some_and(|it| it.problems.is_empty())
    }

    /// The problem that matters most, or else what holds the change.
    fn why(&self) -> Option<String> {
        let Some(Glance { problems, change, .. }) = &self.glance else {
            return self.error.as_ref().map(|error| format!("{:?}", error.reason));
        };
        let problem =
            problems.iter().find(|it| !["NotUpToDate", "Updating", "AtRisk"].contains(&it.as_str()));
        let change =
            change.iter().filter(|it| !matches!(it.state, ChangeState::Done | ChangeState::RolledBack));
        problem.into_iter().chain(change.map(|it| &it.reason)).next().cloned()
    }

    fn cells(&self) -> (Tone, [String; 5]) {
        let glance = self.glance.as_ref();
        let tone = match glance.map(|it| it.safety) {
            None | Some(Safety::NoQuorum) => Tone::Bad,
            _ if self.is_well() => Tone::Plain,
            _ => Tone::Caution,
        };
        let cells = [
            self.cluster.context.clone(),
            glance.map(|it| format!("{:?} {}/{}", it.safety, it.voters.0, it.voters.1)),
            glance.map(|it| if it.sizes.len() > 1 { "mixed".into() } else { it.sizes.concat() }),
            glance.and_then(|it| it.change.as_ref()).map(|change| change.state.to_string()),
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
