//! Where output goes, and in which form.

use std::io::{ErrorKind, Write};

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use console::Term;
use serde::Serialize;

use super::{
    screen::{Screen, Tone, is_unsafe, printable},
    times::moment,
};

const WIDTH_OFF_TERMINAL: usize = 80;

#[derive(Args, Clone, Copy)]
pub struct Output {
    /// Print a document for programs. Text for people then goes to standard error
    #[arg(short = 'o', long = "output", value_name = "FORMAT")]
    pub format: Option<Format>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

impl Output {
    /// Where text for people goes.
    pub fn terminal(self) -> Term {
        if self.format.is_some() { Term::stderr() } else { Term::stdout() }
    }

    pub fn is_terminal(self) -> bool {
        self.terminal().is_term()
    }

    pub fn can_redraw(self) -> bool {
        self.is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
    }

    pub fn screen(self) -> Screen {
        let width = self.terminal().size_checked().map_or(WIDTH_OFF_TERMINAL, |(_, width)| width.into());
        Screen::new(width, may_colour(self.can_redraw()))
    }

    pub fn show(self, text: &str) -> Result<()> {
        if self.format.is_some() { write(std::io::stderr(), text).map(drop) } else { print(text) }
    }

    pub fn say(self, tone: Tone, text: &str) -> Result<()> {
        let mut screen = self.screen();
        screen.say(tone, text);
        self.show(screen.text())
    }

    /// One line, after the time.
    pub fn log(self, text: &str) -> Result<()> {
        self.show(&format!("{} {}\n", moment(chrono::Utc::now()), printable(text)))
    }

    /// The document if one was asked for, and otherwise the screen.
    pub fn render(self, document: &impl Serialize, draw: impl FnOnce(&mut Screen)) -> Result<String> {
        let Some(format) = self.format else {
            let mut screen = self.screen();
            draw(&mut screen);
            return Ok(screen.text().into());
        };
        if format == Format::Yaml {
            let yaml = serde_saphyr::to_string(document)?;
            // JSON is YAML too, and can escape anything.
            if !yaml.contains(|letter| letter != '\n' && is_unsafe(letter)) {
                return Ok(yaml);
            }
        }
        Ok(serde_json::to_string_pretty(document)?.lines().map(|line| printable(line) + "\n").collect())
    }
}

pub fn print(text: &str) -> Result<()> {
    write(std::io::stdout(), text).map(drop)
}

/// One line on standard error, where a failure to write has nowhere to be told.
pub fn tell(text: &str) {
    drop(write(std::io::stderr(), &(printable(text) + "\n")));
}

/// Says whether anyone still reads. A reader that has seen enough and closed the pipe is no error.
pub fn write(mut stream: impl Write, text: &str) -> Result<bool> {
    match stream.write_all(text.as_bytes()).and_then(|()| stream.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error).context("cannot write the output"),
        result => Ok(result.is_ok()),
    }
}

pub fn may_colour(is_terminal: bool) -> bool {
    is_terminal && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}
