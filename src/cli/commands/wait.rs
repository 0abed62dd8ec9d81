//! `wait`: follows a change that someone else made, to its verdict. It writes nothing.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use futures::{FutureExt, future::join_all};
use serde::Serialize;
use tokio::time::Instant;

use crate::cli::{
    change::{Aim, Dialogue, Goal, MASTERS, News, Wish, wait},
    cluster::{
        ClusterArgs, Identity, Live, PATIENCE, files,
        fleet::{FleetArgs, Member},
    },
    terminal::{Exit, Output, print, tell},
};

#[derive(Args)]
pub struct WaitArgs {
    /// First wait until the cluster has this file's spec, as after a push to Git
    #[arg(short, long, value_name = "FILE")]
    filename: Option<PathBuf>,
    /// Wait for this long at most, such as 90m
    #[arg(long, value_name = "DURATION")]
    timeout: Option<quorate_api::Duration>,
    #[command(flatten)]
    fleet: FleetArgs,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Outcome {
    cluster: Identity,
    result: Exit,
    message: String,
}

const NOT_OPTED_IN: &str = "This cluster has not opted in, so there is no change to wait for.";

pub async fn wait(args: WaitArgs, cluster: &ClusterArgs) -> Result<Exit> {
    let manifest =
        args.filename.as_ref().map(|path| files::read_manifest(path, &cluster.scope())).transpose()?;
    let (wish, output) = (manifest.map(|it| Wish::of_manifest(&it.spec, &it.written_spec)), args.output);
    if let Some(contexts) = args.fleet.contexts(cluster)? {
        return wait_for_all(contexts, wish, &args).await;
    }
    let live = Live::connect(cluster).await?.with_infrastructure_name().await;
    output.log(&live.identity.to_string())?;
    let (result, message) = match aim(&live, wish).await? {
        Some(aim) => wait::until(&aim, args.timeout, output, &live).await?,
        None => (Exit::Refused, NOT_OPTED_IN.into()),
    };
    Dialogue { output, cluster: &live.identity }.end(result, &message)?;
    let message = live.identity.with_flags_within(&message);
    print(&output.render(&Outcome { cluster: live.identity, result, message }, |_| ())?)?;
    Ok(result)
}

/// With no file, the change is what the spec asks for now.
async fn aim(live: &Live, from_file: Option<Wish>) -> Result<Option<Aim>> {
    let stored = live.control_plane_at_first().await?;
    Ok(stored.map(|stored| Aim {
        goal: Goal::Verdict,
        is_stored: from_file.is_none(),
        earlier: None,
        wish: from_file.unwrap_or_else(|| Wish::of(&stored.spec, MASTERS)),
    }))
}

async fn wait_for_all(contexts: Vec<Member>, wish: Option<Wish>, args: &WaitArgs) -> Result<Exit> {
    let (cut_short, output) = (wait::timeout_or_interrupt(args.timeout)?.shared(), args.output);
    let endings = contexts.into_iter().map(async |member| {
        let mut hold = String::new();
        let follow = async {
            let (live, turn) = member.reach(|| Instant::now() + PATIENCE).await?;
            let Some(aim) = aim(&live, wish.clone()).await? else {
                return Ok((Exit::Refused, NOT_OPTED_IN.into()));
            };
            drop(turn);
            let note = |news: News| {
                hold = news.hold();
                Ok(())
            };
            Box::pin(wait::follow_status(&aim, &live, note)).await
        };
        let ending = tokio::select! {
            ending = follow => Ok(ending.unwrap_or_else(|error| (Exit::Failed, format!("{error:#}")))),
            cut = cut_short.clone() => Err(cut),
        };
        let (result, message) = ending.unwrap_or_else(|(exit, words)| (exit, format!("{words} {hold}")));
        let cluster = member.identity();
        drop(
            output.log(&format!("{}: {result:?}. {message}", cluster.context.as_deref().unwrap_or_default())),
        );
        Outcome { cluster, result, message }
    });
    let outcomes = join_all(endings).await;
    let worst = [Exit::Interrupted, Exit::RolledBack, Exit::Refused, Exit::Failed, Exit::TimedOut]
        .into_iter()
        .find(|exit| outcomes.iter().any(|it| it.result == *exit));
    let others =
        outcomes.iter().filter(|it| it.result != Exit::Done).filter_map(|it| it.cluster.context.as_deref());
    worst.inspect(|_| tell(&format!("Not done: {}", Vec::from_iter(others).join(", "))));
    print(&output.render(&serde_json::json!({"contexts": outcomes}), |_| ())?)?;
    Ok(worst.unwrap_or(Exit::Done))
}
