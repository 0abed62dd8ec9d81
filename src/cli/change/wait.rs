//! Waits for the cluster to carry a change out. Ctrl-C or a time-out ends only the waiting.

use anyhow::{Context, Result};
use chrono::Utc;
use quorate_api::Duration;
use tokio::{
    signal::unix::{SignalKind, signal},
    time::sleep,
};

use super::{
    forced_opt_out,
    goal::{Aim, Ending, Goal},
    progress::{News, Progress},
};
use crate::{
    cli::{
        cluster::Live,
        terminal::{Exit, Output, Tone},
    },
    client::ApiError,
    observe::{self, Changes, Listing, Listings, Source},
};

const BETWEEN_CHECKS: std::time::Duration = std::time::Duration::from_millis(500);
const INSTALL_TIMEOUT: Duration = Duration::from_secs(300);

/// Follows the status that the controller stores, until it shows how the change has ended.
pub async fn until(aim: &Aim, timeout: Option<Duration>, output: Output, live: &Live) -> Result<Ending> {
    let is_forced = matches!(aim.goal, Goal::OptedOut { is_forced: true });
    let (cut_short, mut progress) = (timeout_or_interrupt(timeout)?, Progress::new(output, aim)?);
    let (exit, words) = tokio::select! {
        ending = follow_status(aim, live, |news| progress.show(news)) => return ending,
        error = forced_opt_out::run(live, output), if is_forced => return Err(error),
        end = cut_short => end,
    };
    let advice = match is_forced {
        true => "No master is harmed. Run the same command again to finish.",
        false => "The change itself goes on: see `quorate status --watch`, or `quorate pause`.",
    };
    Ok((exit, format!("{words} {advice} {}", progress.hold()).trim_end().into()))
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

pub fn timeout_or_interrupt(timeout: Option<Duration>) -> Result<impl Future<Output = (Exit, &'static str)>> {
    let mut interrupt = signal(SignalKind::interrupt()).context("cannot listen for Ctrl-C")?;
    let mut terminate = signal(SignalKind::terminate()).context("cannot listen for SIGTERM")?;
    let timeout = timeout.and_then(|it| it.as_delta().to_std().ok());
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => (Exit::Interrupted, "Stopped waiting."),
            _ = terminate.recv() => (Exit::Interrupted, "Stopped waiting."),
            () = sleep(timeout.unwrap_or_default()), if timeout.is_some() => (Exit::TimedOut, "Timed out waiting."),
        }
    })
}

/// The watches only say when to read again, so that the ControlPlane is never older than the Machines.
pub async fn follow_status(
    aim: &Aim,
    live: &Live,
    mut tell: impl FnMut(News) -> Result<()>,
) -> Result<Ending> {
    let sources = [Source::Machines, Source::ControlPlane];
    let queries = sources.map(|source| source.query(&live.scope, &Listings::new()));
    let changes = Changes::of(&live.client, queries.iter().flatten().cloned());
    let (is_opting_out, mut is_stored) = (matches!(aim.goal, Goal::OptedOut { .. }), aim.is_stored);
    loop {
        let mut listings = Listings::new();
        for (source, query) in sources.into_iter().zip(queries.iter().flatten()) {
            listings.insert(source, Listing::read(&live.client, query).await);
        }
        let snapshot = observe::snapshot(&listings, &live.scope, Utc::now());
        // Without the Machines, a verdict from before a request would pass for its result.
        let unread_masters = snapshot.machines.as_ref().err().filter(|_| !is_opting_out).cloned();
        let stored = match unread_masters.map_or(snapshot.control_plane, Err) {
            // API servers come and go while masters are replaced.
            Err(unreadable) => {
                tell(News::Unreadable(&unreadable.0))?;
                sleep(BETWEEN_CHECKS).await;
                continue;
            }
            Ok(None) if is_opting_out => {
                return Ok((Exit::Done, "Opted out. Every master keeps running.".into()));
            }
            Ok(stored) => stored.filter(|it| is_opting_out || !it.metadata.is_deleting()),
        };
        let Some(stored) = stored else {
            return Ok((Exit::RolledBack, "Someone deleted the ControlPlane, which opts out.".into()));
        };
        let unmet = aim.wish.unmet_in(&stored.spec);
        is_stored |= unmet.is_none();
        match unmet {
            Some(field) if is_stored => {
                let message =
                    format!("Someone changed {field}, so the change no longer stands. See `quorate status`.");
                return Ok((Exit::RolledBack, message));
            }
            Some(field) => tell(News::Awaited(&format!("The cluster's {field} is not yet the file's.")))?,
            None if stored.status.change.generation < stored.metadata.generation => {
                tell(News::Awaited("The controller has yet to see the change."))?;
            }
            None => {
                tell(News::Status(&stored.status))?;
                if let Some(ending) =
                    aim.goal.ending(&stored, snapshot.machines.as_deref().unwrap_or_default())
                {
                    return Ok(ending);
                }
            }
        }
        changes.next().await;
    }
}
