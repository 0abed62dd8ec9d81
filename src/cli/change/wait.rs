//! Waits for the cluster to carry a change out. Ctrl-C or a time-out ends only the waiting.

use anyhow::{Context, Result, bail};
use chrono::Utc;
use quorate_api::Duration;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::mpsc,
    time::sleep,
};

use super::{
    forced_opt_out,
    goal::{Ending, Goal},
    progress::Progress,
};
use crate::{
    cli::{
        cluster::Live,
        terminal::{Exit, Output, Tone},
    },
    client::{ApiError, Resource},
    observe::{self, Listing, Listings, Source, Update, follow},
    task::Task,
};

const BETWEEN_CHECKS: std::time::Duration = std::time::Duration::from_millis(500);
const INSTALL_TIMEOUT: Duration = Duration::from_secs(300);

/// Follows the status that the controller stores, until it shows how the change has ended.
pub async fn until(goal: &Goal, timeout: Option<Duration>, output: Output, live: &Live) -> Result<Ending> {
    let is_forced = matches!(goal, Goal::OptedOut { is_forced: true });
    let advice = match is_forced {
        true => "No master is harmed. Run the same command again to finish.",
        false => "The change itself goes on: see `quorate status --watch`, or `quorate pause`.",
    };
    let cut_short = timeout_or_interrupt(timeout)?;
    tokio::select! {
        ending = follow_status(goal, output, live) => ending,
        error = forced_opt_out::run(live, output), if is_forced => Err(error),
        (exit, words) = cut_short => Ok((exit, format!("{words} {advice}"))),
    }
}

/// For `install` and `uninstall`. Prints each new answer of `obstacle` until it gives None, and then gives None too.
pub async fn until_clear(
    timeout: Option<Duration>,
    output: Output,
    obstacle: impl AsyncFn() -> Result<Option<String>>,
) -> Result<Option<Ending>> {
    let (cut_short, mut last) = (timeout_or_interrupt(timeout.or(Some(INSTALL_TIMEOUT)))?, String::new());
    let follow = async {
        loop {
            let now = match obstacle().await {
                Ok(None) => return Ok(None),
                Ok(Some(now)) => now,
                Err(error) if error.downcast_ref().is_some_and(ApiError::is_transient) => error.to_string(),
                Err(error) => return Err(error),
            };
            if now != last {
                output.say(Tone::Plain, &now)?;
                last = now;
            }
            sleep(BETWEEN_CHECKS).await;
        }
    };
    tokio::select! {
        outcome = follow => outcome,
        (exit, words) = cut_short => Ok(Some((exit, format!("{words} {last}")))),
    }
}

fn timeout_or_interrupt(timeout: Option<Duration>) -> Result<impl Future<Output = (Exit, &'static str)>> {
    let mut interrupt = signal(SignalKind::interrupt()).context("cannot listen for Ctrl-C")?;
    let timeout = timeout.and_then(|it| it.as_delta().to_std().ok());
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => (Exit::Interrupted, "Stopped waiting."),
            () = sleep(timeout.unwrap_or_default()), if timeout.is_some() => (Exit::TimedOut, "Timed out waiting."),
        }
    })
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
            Ok(None) if matches!(goal, Goal::OptedOut { .. }) => {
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
