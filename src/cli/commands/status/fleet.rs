//! `status --all-contexts`: every cluster of the kubeconfig at once, so that a dead one costs a row and not the run.

use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::join_all;
use serde::Serialize;
use tokio::{
    sync::oneshot,
    time::{Instant, timeout_at},
};

use crate::{
    cli::{
        cluster::{ClusterArgs, Identity, Live, Trouble, Unreachable, without_login},
        terminal::{Exit, Output, Screen, Tone, columns, print, tell},
        view::{
            Safety, StatusReport,
            check::{self, Checked},
        },
    },
    client::Connection,
    model::Scope,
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

type Reading = Result<Checked<StatusReport>, Unreachable>;

pub async fn status(
    cluster: &ClusterArgs,
    timeout: Duration,
    is_checking: bool,
    output: Output,
) -> Result<Exit> {
    let contexts = cluster.connection().each_context()?;
    // A cluster is read over some twenty connections. If the limit stays, the rows that meet it say so.
    drop(rlimit::increase_nofile_limit(u64::MAX));
    let clusters = contexts.len();
    if output.is_terminal() {
        tell(&format!("Reading {clusters} context(s), for {} s at most.", timeout.as_secs_f32()));
    }
    let start = Instant::now();
    let rows = contexts.into_iter().map(async |(connection, server)| {
        let (context, server) = (connection.context.clone(), server.as_deref().map(without_login));
        let reading = read_apart(connection, cluster.scope(), start + timeout.mul_f64(SHARE_FOR_READING));
        match timeout_at(start + timeout, reading).await.unwrap_or_else(|_| Err(timed_out())) {
            Ok(status) => Row { cluster: status.report.cluster.clone(), status: Some(status), error: None },
            Err(error) => Row {
                cluster: Identity { context, server, ..Identity::default() },
                status: None,
                error: Some(error),
            },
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

/// On a thread of its own, which nothing waits for: a kubeconfig's login plugin blocks the thread that runs it.
async fn read_apart(connection: Connection, scope: Scope, deadline: Instant) -> Reading {
    let (sender, reading) = oneshot::channel();
    let run = move || match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => drop(sender.send(runtime.block_on(read(&connection, scope, deadline)))),
        Err(error) => drop(sender.send(Err(unreadable(error.into())))),
    };
    std::thread::Builder::new().spawn(run).context("cannot start a thread").map_err(unreadable)?;
    reading.await.context("the reading was cut short").map_err(unreadable)?
}

async fn read(connection: &Connection, scope: Scope, deadline: Instant) -> Reading {
    let live = Live::open(connection, scope).await.map_err(unreadable)?;
    live.reach(deadline, || ()).await.map_err(|it| it.with_remedy(&live.identity))?;
    let state = timeout_at(deadline, live.read_state()).await.map_err(|_| timed_out())?;
    Ok(check::status(&state.map_err(unreadable)?))
}

fn unreadable(error: anyhow::Error) -> Unreachable {
    Unreachable { reason: Trouble::Unreadable, message: format!("{error:#}") }
}

fn timed_out() -> Unreachable {
    let message = "The cluster or its login plugin is too slow. Pass a longer --timeout, or read it alone with --context.";
    Unreachable { reason: Trouble::TimedOut, message: message.into() }
}

impl Row {
    fn is_well(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.problems.is_empty())
    }

    fn cells(&self) -> (Tone, [String; 7]) {
        let or_dash = |text: Option<String>| text.filter(|it| !it.is_empty()).unwrap_or_else(|| "-".into());
        let (status, cluster) = (self.status.as_ref().map(|it| &it.report), self.cluster.clone());
        let problems = self.status.iter().flat_map(|it| &it.problems).map(|problem| problem.reason.clone());
        let mut problems: Vec<_> =
            problems.chain(self.error.iter().map(|it| format!("{:?}", it.reason))).collect();
        problems.dedup();
        let tone = match status.map(|it| it.safety) {
            None | Some(Safety::NoQuorum) => Tone::Bad,
            _ if self.is_well() => Tone::Plain,
            _ => Tone::Caution,
        };
        let cells = [
            cluster.context,
            cluster.infrastructure_name,
            status.map(|it| format!("{:?}", it.safety)),
            status.map(|it| format!("{}/{}", it.healthy_voters, it.voters)),
            status.and_then(|it| it.phase).map(|phase| phase.to_string()),
            Some(problems.join(",")),
            cluster.server,
        ];
        (tone, cells.map(or_dash))
    }
}

fn draw(screen: &mut Screen, Fleet { contexts: rows }: &Fleet) {
    let titles = ["CONTEXT", "CLUSTER", "SAFETY", "VOTERS", "PHASE", "PROBLEMS", "SERVER"].map(String::from);
    screen.lines(&columns([(Tone::Strong, titles)].into_iter().chain(rows.iter().map(Row::cells))));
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
