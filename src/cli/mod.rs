//! The command line.
//!
//! The folders are listed so that each imports only those above it, which tests/layers.rs checks.

mod terminal;

mod cluster;

mod view;

mod change;

mod commands;

mod examples;

use std::{path::Path, process::ExitCode};

use anyhow::{Context, Result};
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};

use change::ChangeArgs;
use cluster::{ClusterArgs, Live, Unreachable};
use commands::{
    gather, history, install, opt_in, opt_out, pause, plan, recover, replace, resize, retry, run, scale,
    status, uninstall, wait, withdraw,
};
use terminal::{Exit, Format, Output, print, printable, usage, write};

const EXIT_CODES: &str = "Exit codes: 0 done, 1 failed, 2 bad usage, 3 refused, 4 rolled back or withdrawn, 5 timed out, 6 --check failed, 130 interrupted";

/// Replaces, repairs and resizes OpenShift masters without losing etcd quorum
#[derive(Parser)]
#[command(name = "quorate", version, max_term_width = 100, after_help = EXIT_CODES)]
struct Cli {
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Show whether the control plane is safe, and what it waits for
    Status(status::StatusArgs),
    /// Show what the controller would do, and write nothing
    Plan(plan::PlanArgs),
    /// Have quorate adopt the masters
    OptIn(opt_in::OptInArgs),
    /// Hand the masters back, and keep them all running
    OptOut(opt_out::OptOutArgs),
    /// Replace the masters with ones of another size
    Resize(resize::ResizeArgs),
    /// Go to three masters or to five, one master at a time
    Scale(scale::ScaleArgs),
    /// Replace one master or all, each with its successor made first if it is healthy
    Replace(replace::ReplaceArgs),
    /// Wait until the change that the spec asks for has a verdict, and write nothing
    Wait(wait::WaitArgs),
    /// Try a rolled-back change again
    Retry(ChangeArgs),
    /// Withdraw the requests and the rollout, and replace no more masters
    Cancel(ChangeArgs),
    /// Go back to the template before the last change
    Undo(ChangeArgs),
    /// Start no replacement, and pause repair
    Pause(pause::PauseArgs),
    /// End a pause
    Resume(ChangeArgs),
    /// Run the change that waits for a window now
    StartNow(ChangeArgs),
    /// Show the last replacements, each as a timeline
    History(history::HistoryArgs),
    /// After quorum is lost: print the steps that restore it, and then have the lost masters replaced
    Recover(recover::RecoverArgs),
    /// Install the controller in the cluster, or upgrade it. This changes no master
    Install(install::InstallArgs),
    /// Remove the controller, once the cluster has opted out
    Uninstall(uninstall::UninstallArgs),
    /// Save what a bug report needs, with no Secret, in a folder that `plan --from` reads
    Gather(gather::GatherArgs),
    /// Run the controller
    Run(Box<run::RunArgs>),
    /// Print the ControlPlane's CustomResourceDefinition
    Crd,
    /// Print a shell's completion script
    Completion { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    let matches = examples::add_to(Cli::command())
        .bin_name(invoked_as())
        .try_get_matches()
        .unwrap_or_else(|error| usage::escape_typed_text(error).exit());
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    match dispatch(cli) {
        Ok(exit) => ExitCode::from(exit as u8),
        Err(error) => {
            let message = format!("error: {error:#}");
            drop(print_as_document(error, &matches));
            let lines: String = message.lines().map(|line| printable(line) + "\n").collect();
            drop(write(std::io::stderr(), &lines));
            ExitCode::FAILURE
        }
    }
}

/// A script that asked for a document gets one with the reason. What `opt-in` and `install` print is meant to be applied.
fn print_as_document(error: anyhow::Error, matches: &ArgMatches) -> Result<()> {
    let own = matches.subcommand().filter(|(name, _)| !["opt-in", "install"].contains(name));
    let format = own.and_then(|(_, own)| own.try_get_one::<Format>("format").ok()?.copied());
    print(&Output { format }.render(&serde_json::json!({"error": Unreachable::from(error)}), |_| ())?)
}

/// kubectl and oc run a plugin by a name such as `kubectl-quorate`.
fn invoked_as() -> &'static str {
    let program = std::env::args_os().next().unwrap_or_default();
    match Path::new(&program).file_stem().and_then(|name| name.to_str()) {
        Some("kubectl-quorate") => "kubectl quorate",
        Some("oc-quorate") => "oc quorate",
        _ => "quorate",
    }
}

fn dispatch(cli: Cli) -> Result<Exit> {
    crate::tls::use_ring();
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().context("cannot start")?;
    runtime.block_on(perform(cli.command, &cli.cluster))
}

async fn perform(command: Command, cluster: &ClusterArgs) -> Result<Exit> {
    let live = || Live::connect(cluster);
    match command {
        Command::Status(args) => status::status(args, cluster).await,
        Command::Plan(args) => plan::plan(args, cluster).await,
        Command::OptIn(args) => opt_in::opt_in(args, &live().await?).await,
        Command::OptOut(args) => opt_out::opt_out(args, &live().await?).await,
        Command::Resize(args) => resize::resize(args, &live().await?).await,
        Command::Scale(args) => scale::scale(args, &live().await?).await,
        Command::Replace(args) => replace::replace(args, &live().await?).await,
        Command::Wait(args) => wait::wait(args, cluster).await,
        Command::Retry(args) => retry::retry(args, &live().await?).await,
        Command::Pause(args) => pause::pause(args, &live().await?).await,
        Command::Cancel(args) => withdraw::cancel(args, &live().await?).await,
        Command::Undo(args) => withdraw::undo(args, &live().await?).await,
        Command::StartNow(args) => pause::start_now(args, &live().await?).await,
        Command::History(args) => history::history(args, cluster).await,
        Command::Resume(args) => pause::resume(args, &live().await?).await,
        Command::Recover(args) => recover::recover(args, cluster).await,
        Command::Install(args) => install::install(args, cluster).await,
        Command::Uninstall(args) => {
            uninstall::uninstall(args, &live().await?.with_infrastructure_name().await).await
        }
        Command::Gather(args) => gather::gather(args, &live().await?).await,
        Command::Run(args) => run::run(*args, cluster).await.map(|()| Exit::Done),
        Command::Crd => print(&serde_saphyr::to_string_multiple(&quorate_api::crds())?).map(|()| Exit::Done),
        Command::Completion { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "quorate", &mut script);
            print(&String::from_utf8_lossy(&script)).map(|()| Exit::Done)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_examples_in_its_help_and_each_of_them_parses() {
        for command in examples::add_to(Cli::command()).get_subcommands() {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let lines: Vec<_> = help.lines().filter(|line| line.starts_with("  quorate ")).collect();
            assert!(!lines.is_empty(), "{} has no example", command.get_name());
            for line in lines {
                let words =
                    shlex::split(line).unwrap().into_iter().take_while(|it| !["|", ">"].contains(&&**it));
                let matches =
                    Cli::command().try_get_matches_from(words).unwrap_or_else(|it| panic!("{line}: {it}"));
                assert_eq!(matches.subcommand_name(), Some(command.get_name()));
            }
        }
    }
}
