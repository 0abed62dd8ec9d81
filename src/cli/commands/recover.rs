//! `recover`. With the API down it prints the steps that restore quorum, and with it back it marks the lost masters.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, anyhow};
use chrono::Utc;
use clap::Args;
use quorate_api::{Time, names};
use serde::Serialize;
use tokio::time::{Instant, timeout};

use crate::{
    cli::{
        change::{Change, ChangeArgs, Edit, Goal},
        cluster::{ClusterArgs, ClusterState, Identity, LastSeen, Live, PATIENCE, Unreachable, files::Dump},
        terminal::{Exit, Output, Screen, Tone, print, times::moment},
        view::restore_steps::{self, RestoreStep, RunOn},
    },
    client::{Connection, Resource, Terminal},
    model::minor_release,
    observe,
    plan::preview,
};

const TIME_TO_PRINT: Duration = Duration::from_millis(500);

#[derive(Args)]
pub struct RecoverArgs {
    /// Print the steps for the cluster in this YAML or JSON file, folder or must-gather, and call no API
    #[arg(long, value_name = "PATH")]
    from: Vec<PathBuf>,
    /// Print the steps for this version, such as 4.17 [default: the one that was last seen]
    #[arg(long, value_name = "VERSION", value_parser = version)]
    openshift_version: Option<String>,
    #[command(flatten)]
    change: ChangeArgs,
}

fn version(text: &str) -> Result<String, &'static str> {
    minor_release(text).map(|_| text.into()).ok_or("write a version such as 4.17 or 4.17.20")
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Guide {
    cluster: Identity,
    /// Null for files.
    api_error: Option<String>,
    last_seen: LastSeen,
    steps: Vec<RestoreStep>,
}

pub async fn recover(args: RecoverArgs, cluster: &ClusterArgs) -> Result<Exit> {
    let (mut last_seen, api_error, identity) = if args.from.is_empty() {
        let mut connection = cluster.connection();
        // A login that asks a person would wait for a login server that is down with the cluster.
        connection.terminal = Terminal::Kept;
        let resolved = match connection.resolved() {
            // With no kubeconfig at all, the steps still help.
            Err(error) if connection.context.is_some() => return Err(error),
            resolved => resolved,
        };
        let connection = resolved.as_ref().unwrap_or(&connection).clone();
        let error = match read(resolved, cluster).await {
            Ok((state, live)) => {
                let state = state.context("the API answers, so no steps to restore it are printed")?;
                return mark_the_lost(&state, args.change, &live).await;
            }
            Err(error) => error,
        };
        (LastSeen::load(&connection).unwrap_or_default(), Some(error.message), Identity::of(&connection))
    } else {
        let (scope, dump) = (cluster.scope(), Dump::read(&args.from, &cluster.scope())?);
        let snapshot = observe::snapshot(&dump.listings(&scope), &scope, dump.time.unwrap_or_else(Utc::now));
        snapshot.nodes.as_ref().map_err(|unreadable| anyhow!(unreadable.0.clone()))?;
        let seen = LastSeen::of(&snapshot).map(|seen| LastSeen { seen_at: dump.time, ..seen });
        (
            seen.context("the files name no master's host. Add the master Nodes or Machines")?,
            None,
            Identity::default().named_by(&snapshot),
        )
    };
    last_seen.version = args.openshift_version.unwrap_or(last_seen.version);
    let mut steps = restore_steps::for_cluster(&last_seen);
    let own = steps
        .iter_mut()
        .filter(|step| matches!(step.run_on, RunOn::Here))
        .flat_map(|step| &mut step.commands);
    own.for_each(|command| *command = identity.with_flags(command));
    let guide = Guide { cluster: identity, api_error, steps, last_seen };
    print(&args.change.output.render(&guide, |screen| draw(screen, &guide))?)?;
    // A script that asked for the lost masters to be replaced must not take the steps for that.
    let was_meant_to_act = guide.api_error.is_some() && (args.change.yes || args.change.wait);
    Ok(if was_meant_to_act { Exit::Refused } else { Exit::Done })
}

/// The outer error says that the API does not answer, and the inner one that it refuses.
async fn read(
    connection: Result<Connection>,
    cluster: &ClusterArgs,
) -> Result<(Result<ClusterState>, Live), Unreachable> {
    let deadline = Instant::now() + PATIENCE - TIME_TO_PRINT;
    let live = Live::reach_aloud(&connection?, cluster.scope(), deadline).await?;
    let state = timeout(PATIENCE, live.read_state()).await.context("It gave no answer in time")?;
    Ok((state, live))
}

fn draw(screen: &mut Screen, Guide { cluster, api_error, last_seen: seen, steps }: &Guide) {
    if cluster.server.is_some() || api_error.is_none() {
        screen.line(Tone::Strong, &cluster.to_string());
    }
    api_error.iter().for_each(|error| screen.say(Tone::Bad, &format!("The API cannot be read. {error}")));
    let or_unknown = |text: &str| if text.is_empty() { "unknown".to_owned() } else { text.to_owned() };
    screen.gap();
    let hosts = match seen.seen_at.map_or("at an unknown time".into(), with_its_age) {
        _ if seen.hosts.is_empty() => {
            "No command has seen its hosts from here, so take their addresses from your \
                                       cloud's console, or pass a must-gather to --from."
                .into()
        }
        when => format!("The hosts are as they were {when}, so a master that was made since is missing."),
    };
    let source = format!(
        "These steps restore etcd's quorum in cluster {}, OpenShift version {}. {hosts}",
        or_unknown(&seen.cluster),
        or_unknown(&seen.version),
    );
    screen.say(Tone::Plain, &source);
    for (number, step) in (1..).zip(steps) {
        let run_on = match step.run_on {
            RunOn::Here => "Here",
            RunOn::EveryHost => "On every host",
            RunOn::ChosenHost => "On the chosen host only",
            RunOn::OtherHosts => "On the other hosts",
        };
        screen.heading(&format!("{number}. {run_on}"));
        screen.hang(Tone::Plain, "   ", &step.text);
        step.commands.iter().for_each(|command| screen.line(Tone::Strong, &format!("     {command}")));
    }
}

fn with_its_age(time: Time) -> String {
    let age = match (Utc::now() - time).num_minutes().max(0) {
        minutes @ ..120 => format!("{minutes} minute(s)"),
        minutes @ ..2880 => format!("{} hours", minutes / 60),
        minutes => format!("{} days", minutes / 1440),
    };
    format!("at {}, {age} ago", moment(time))
}

async fn mark_the_lost(current: &ClusterState, args: ChangeArgs, live: &Live) -> Result<Exit> {
    let overview = preview::overview(&current.as_controller_sees_it(), &current.control_plane);
    show_fates(current, &overview, args.output)?;
    let mut proposed = current.clone();
    let key = names::LOST_ANNOTATION;
    let unmarked = proposed
        .machine_metadata()
        .filter(|it| overview.lost.contains(&it.name) && it.annotation(key).is_none());
    let edits: Vec<_> =
        unmarked.map(|meta| Edit::annotate_with_time(live, Resource::MACHINES, meta, key)).collect();
    let mut change = Change::of_opted_in(
        live,
        current,
        &proposed,
        Goal::Recovered { lost: overview.lost.into_iter().collect() },
        &[],
    );
    change.refuse_if(
        overview.status.voters == 0,
        "The voters are unknown, so no master can be shown to be lost. See `quorate status`.",
    );
    change.refuse_if(
        current.control_plane.spec.paused && !edits.is_empty(),
        "spec.paused is set, so no master would be replaced. Run `quorate resume` first.",
    );
    change.edits = edits;
    change.carry_out(args, live).await
}

fn show_fates(current: &ClusterState, overview: &preview::Overview, output: Output) -> Result<()> {
    let mut screen = output.screen();
    screen.line(Tone::Strong, &current.identity.to_string());
    screen.say(Tone::Strong, "The API answers, so etcd has a quorum.");
    for master in &overview.status.machines {
        let mut nodes = current.snapshot.nodes.iter().flatten();
        let is_up = nodes.any(|node| node.metadata.name == master.node && node.is_ready());
        let (tone, fate) = match (master.voter, is_up) {
            _ if overview.lost.contains(&master.name) => {
                (Tone::Bad, "is lost: it has no vote and no Ready Node.")
            }
            (true, true) => (Tone::Good, "votes."),
            (true, false) => (
                Tone::Caution,
                "is down, and still listed as a voter. Just after a restore, try again in a minute.",
            ),
            (false, true) => {
                (Tone::Caution, "has a Ready Node, and may yet rejoin. To give it up, power it off.")
            }
            (false, false) => (Tone::Plain, "is joining, or is left to repair."),
        };
        screen.hang(tone, "  ", &format!("{} {fate}", master.name));
    }
    screen.gap();
    output.show(screen.text())
}
