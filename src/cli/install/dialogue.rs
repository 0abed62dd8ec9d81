//! All that `install` and `uninstall` say to a person, and ask.

use std::io::IsTerminal;

use anyhow::{Context, Result};

use crate::cli::{
    exit::Exit,
    output::{Output, write},
    screen::Tone,
};

#[derive(Clone, Copy)]
pub struct Dialogue(pub Output);

impl Dialogue {
    /// `changes` has a line for each object.
    pub fn show_plan(self, heading: &str, changes: &[String], warnings: &[String]) -> Result<()> {
        let mut screen = self.0.screen();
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

    pub fn can_ask(self) -> bool {
        std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
    }

    /// Gives the reason not to go on, if there is one.
    pub fn ask(self, question: &str) -> Result<Option<&'static str>> {
        if !self.can_ask() {
            return Ok(Some("There is no terminal to ask on, so pass --yes."));
        }
        write(std::io::stderr(), &format!("{question} [y/N] "))?;
        let mut answer = String::new();
        std::io::stdin().read_line(&mut answer).context("cannot read the answer")?;
        let agrees = matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
        Ok((!agrees).then_some("The answer was not yes."))
    }

    pub fn done(self, message: &str) -> Result<Exit> {
        self.0.say(Tone::Good, message).map(|()| Exit::Done)
    }

    pub fn next(self, advice: &str, command: &str) -> Result<()> {
        let mut screen = self.0.screen();
        screen.hang(Tone::Strong, "Next: ", advice);
        screen.line(Tone::Plain, &format!("      {command}"));
        self.0.show(screen.text())
    }

    pub fn refuse(self, why: &str) -> Result<Exit> {
        self.stop(Exit::Refused, &format!("Refused: {why} Nothing was changed."))
    }

    /// A script that drops standard output must still learn why.
    pub fn stop(self, exit: Exit, message: &str) -> Result<Exit> {
        let mut screen = self.0.screen().for_standard_error();
        screen.say(Tone::Bad, message);
        write(std::io::stderr(), screen.text()).map(|_| exit)
    }
}
