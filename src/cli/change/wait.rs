//! `--wait`: follows the status that the controller stores until a change has come to its end.

use std::future::pending;

use anyhow::{Context, Result, bail};
use chrono::Utc;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::mpsc,
};

use super::{
    forced_opt_out,
    goal::{Ending, Goal},
    progress::Progress,
};
use crate::{
    cli::{
        cluster::Live,
        terminal::{Exit, Output},
    },
    client::Resource,
    observe::{self, Listing, Listings, Source, Update, follow},
    task::Task,
};

pub async fn until(
    goal: &Goal,
    timeout: Option<quorate_api::Duration>,
    output: Output,
    live: &Live,
) -> Result<Ending> {
    let mut interrupt = signal(SignalKind::interrupt()).context("cannot listen for Ctrl-C")?;
    let is_ours = matches!(goal, Goal::HandedBack { by_us: true });
    let sequel = match is_ours {
        true => "No master is harmed. Run the same command again to finish.".into(),
        false => {
            let [status, pause] = ["quorate status --watch", "quorate pause"].map(|it| live.identity.aim(it));
            format!("The change itself goes on: see `{status}`, or `{pause}`.")
        }
    };
    let time_out = async {
        match timeout.and_then(|timeout| timeout.as_delta().to_std().ok()) {
            Some(timeout) => tokio::time::sleep(timeout).await,
            None => pending().await,
        }
    };
    tokio::select! {
        ending = follow_status(goal, output, live) => ending,
        error = forced_opt_out::run(live, output), if is_ours => Err(error),
        _ = interrupt.recv() => Ok((Exit::Interrupted, format!("Stopped waiting. {sequel}"))),
        () = time_out => Ok((Exit::TimedOut, format!("Timed out waiting. {sequel}"))),
    }
}

async fn follow_status(goal: &Goal, output: Output, live: &Live) -> Result<Ending> {
    let (sender, mut updates) = mpsc::unbounded_channel();
    let _watch =
        Task::spawn(follow(live.client.clone(), live.control_plane(), move |it| drop(sender.send(it))));
    let mut progress = Progress::new(output, goal)?;
    while let Some(update) = updates.recv().await {
        let listing = match update {
            Update::Listed(listing) => listing,
            Update::Changed { object, is_deleted } => {
                Listing::of(Resource::CONTROL_PLANES, (!is_deleted).then_some(object), "")
            }
        };
        let listings = Listings::from([(Source::ControlPlane, listing)]);
        match observe::snapshot(&listings, &live.scope, Utc::now()).control_plane {
            // API servers come and go while masters are replaced.
            Err(unreadable) => progress.note(&format!("{} Trying again.", unreadable.0))?,
            Ok(None) if matches!(goal, Goal::HandedBack { .. }) => {
                return Ok((Exit::Done, "Opted out. Every master keeps running.".into()));
            }
            Ok(None) => bail!("the ControlPlane was deleted meanwhile. See `quorate status`"),
            Ok(Some(stored)) if stored.status.observed_generation < stored.metadata.generation => {
                progress.note("Waiting for the controller to see the change.")?;
            }
            Ok(Some(stored)) => {
                progress.show(&stored.status)?;
                if let Some(ending) = goal.ending(&stored) {
                    return Ok(ending);
                }
            }
        }
    }
    bail!("the watch of the ControlPlane has ended. See `quorate status`")
}
