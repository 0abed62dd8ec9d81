//! The dialogue of every command that changes a cluster: show the plan, ask, and say how it ended.

use std::io::{IsTerminal, stderr, stdin};

use anyhow::{Context, Result};

use super::goal::Ending;
use crate::cli::{
    cluster::Identity,
    terminal::{Exit, Output, Tone, printable, tell, write},
};

pub const DRY_RUN: &str = "This was a dry run. Nothing was changed.";

#[derive(Clone, Copy)]
pub struct Dialogue<'a> {
    pub output: Output,
    pub cluster: &'a Identity,
}

pub fn can_ask() -> bool {
    stdin().is_terminal() && stderr().is_terminal()
}

pub fn refused(why: &str) -> Ending {
    (Exit::Refused, format!("Refused: {why} Nothing was changed."))
}

impl Dialogue<'_> {
    /// `changes` has a line for each object.
    pub fn show_plan(self, heading: &str, changes: &[String], warnings: &[String]) -> Result<()> {
        let mut screen = self.output.screen();
        screen.line(Tone::Strong, &self.cluster.to_string());
        screen.say(Tone::Strong, heading);
        screen.gap();
        changes.iter().for_each(|change| screen.line(Tone::Plain, &format!("  {change}")));
        screen.gap();
        warnings.iter().for_each(|warning| screen.hang(Tone::Caution, "Warning: ", warning));
        self.output.show(screen.text())
    }

    /// Gives None if the command may go ahead, and otherwise how it ends. The question names the cluster.
    pub fn confirm(self, question: &str, is_dry_run: bool, needs_no_answer: bool) -> Result<Option<Ending>> {
        if is_dry_run || needs_no_answer {
            return Ok(is_dry_run.then(|| (Exit::Done, DRY_RUN.into())));
        }
        if !can_ask() {
            return Ok(Some(refused("There is no terminal to ask on, so pass --yes.")));
        }
        write(stderr(), &format!("{}\n{question} [y/N] ", printable(&self.cluster.to_string())))?;
        let mut answer = String::new();
        stdin().read_line(&mut answer).context("cannot read the answer")?;
        let agrees = matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
        Ok((!agrees).then(|| refused("The answer was not yes.")))
    }

    /// Anything but success goes to standard error, so that a script which drops standard output still learns why.
    pub fn end(self, exit: Exit, message: &str) -> Result<Exit> {
        let message = self.cluster.with_flags_within(message);
        if exit == Exit::Done {
            return self.output.say(Tone::Good, &message).map(|()| exit);
        }
        let mut screen = self.output.screen().for_standard_error();
        screen.say(Tone::Bad, &message);
        write(stderr(), screen.text()).map(|_| exit)
    }

    /// Ends a command that has written nothing. A refusal names the cluster, since no plan may have been shown.
    pub fn end_early(self, (exit, message): Ending) -> Result<Exit> {
        if exit == Exit::Refused {
            tell(&self.cluster.to_string());
        }
        self.end(exit, &message)
    }

    pub fn next(self, advice: &str, command: &str) -> Result<()> {
        let mut screen = self.output.screen();
        screen.hang(Tone::Strong, "Next: ", advice);
        screen.line(Tone::Plain, &format!("      {}", self.cluster.with_flags(command)));
        self.output.show(screen.text())
    }
}
