//! All that `install` and `uninstall` say to a person, and ask.

use std::time::Duration;

use anyhow::{Context, Result};
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    cli::{
        cluster::Identity,
        terminal::{Exit, Output, Tone, prompt, tell, write},
    },
    client::ApiError,
};

const BETWEEN_LOOKS: Duration = Duration::from_millis(500);
const USUAL_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Clone, Copy)]
pub struct Dialogue<'a>(pub Output, pub &'a Identity);

impl Dialogue<'_> {
    /// `changes` has a line for each object.
    pub fn show_plan(self, heading: &str, changes: &[String], warnings: &[String]) -> Result<()> {
        let mut screen = self.0.screen();
        screen.line(Tone::Strong, &self.1.to_string());
        screen.say(Tone::Strong, heading);
        screen.gap();
        changes.iter().for_each(|change| screen.line(Tone::Plain, &format!("  {change}")));
        screen.gap();
        warnings.iter().for_each(|warning| screen.hang(Tone::Caution, "Warning: ", warning));
        self.0.show(screen.text())
    }

    pub fn note(self, text: &str) -> Result<()> {
        self.0.say(Tone::Plain, text)
    }

    /// Gives the reason not to go on, if there is one.
    pub fn ask(self, question: &str) -> Result<Option<&'static str>> {
        prompt::ask(self.1, question)
    }

    pub fn done(self, message: &str) -> Result<Exit> {
        self.0.say(Tone::Good, message).map(|()| Exit::Done)
    }

    pub fn next(self, advice: &str, command: &str) -> Result<()> {
        let mut screen = self.0.screen();
        screen.hang(Tone::Strong, "Next: ", advice);
        screen.line(Tone::Plain, &format!("      {}", self.1.aim(command)));
        self.0.show(screen.text())
    }

    pub fn refuse(self, why: &str) -> Result<Exit> {
        tell(&self.1.to_string());
        self.stop(Exit::Refused, &format!("Refused: {why} Nothing was changed."))
    }

    /// A script that drops standard output must still learn why.
    pub fn stop(self, exit: Exit, message: &str) -> Result<Exit> {
        let mut screen = self.0.screen().for_standard_error();
        screen.say(Tone::Bad, &self.1.aim_within(message));
        write(std::io::stderr(), screen.text()).map(|_| exit)
    }

    /// `hold_up` gives None once the wait is over. A wait that is cut short gives the exit code, and why.
    pub async fn wait_for(
        self,
        timeout: Option<quorate_api::Duration>,
        hold_up: impl AsyncFn() -> Result<Option<String>>,
    ) -> Result<Option<(Exit, String)>> {
        let mut interrupt = signal(SignalKind::interrupt()).context("cannot listen for Ctrl-C")?;
        let timeout = timeout.and_then(|it| it.as_delta().to_std().ok()).unwrap_or(USUAL_TIMEOUT);
        let mut last = String::new();
        let follow = async {
            loop {
                let now = match hold_up().await {
                    Ok(None) => return Ok(()),
                    Ok(Some(now)) => now,
                    Err(error) if error.downcast_ref().is_some_and(ApiError::is_passing) => error.to_string(),
                    Err(error) => return Err(error),
                };
                if now != last {
                    self.note(&now)?;
                    last = now;
                }
                tokio::time::sleep(BETWEEN_LOOKS).await;
            }
        };
        let (exit, words) = tokio::select! {
            outcome = follow => return outcome.map(|()| None),
            _ = interrupt.recv() => (Exit::Interrupted, "Stopped waiting."),
            () = tokio::time::sleep(timeout) => (Exit::TimedOut, "Timed out waiting."),
        };
        Ok(Some((exit, format!("{words} {last}"))))
    }
}
