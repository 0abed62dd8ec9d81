//! Asks a person, and names the cluster that the answer is for.

use std::{fmt::Display, io::IsTerminal};

use anyhow::{Context, Result};

use super::{output::write, screen::printable};

pub fn can_ask() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// Gives the reason not to go on, if there is one.
pub fn ask(cluster: &impl Display, question: &str) -> Result<Option<&'static str>> {
    if !can_ask() {
        return Ok(Some("There is no terminal to ask on, so pass --yes."));
    }
    write(std::io::stderr(), &format!("{}\n{question} [y/N] ", printable(&cluster.to_string())))?;
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer).context("cannot read the answer")?;
    let agrees = matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
    Ok((!agrees).then_some("The answer was not yes."))
}
