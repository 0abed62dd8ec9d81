//! All that `install` and `uninstall` say to a person, and ask.

use anyhow::Result;

use crate::cli::{
    exit::Exit,
    identity::Identity,
    output::{Output, tell, write},
    prompt,
    screen::Tone,
};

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
}
