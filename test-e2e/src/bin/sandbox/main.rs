//! Runs the sandbox by hand.

mod banner;
mod bench;
mod control;
mod control_plane;
mod demo;
mod faults;
mod openshift;
mod up;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};

/// An OpenShift-like control plane on loopback, for trying quorate.
#[derive(Parser)]
#[command(name = "sandbox")]
enum Command {
    /// Starts a cluster and leaves it up until Ctrl-C.
    Up(up::Options),
    /// Shows masters being adopted, replaced, repaired and resized while a client writes.
    Demo,
    /// Measures quorate, and a peer beside it, on one API server.
    Bench(bench::options::Options),
    /// Plays scenarios beside OpenShift's own programs, each in namespaces of its own.
    Openshift(openshift::Options),
    /// Lists those scenarios, each with its ending by default and with manageMembers.
    OpenshiftScenarios,
    #[command(hide = true)]
    OpenshiftCluster(openshift::ClusterOptions),
    #[command(hide = true)]
    Measure {
        output: PathBuf,
        program: PathBuf,
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    #[command(flatten)]
    Fault(faults::Fault),
}

#[tokio::main]
async fn main() -> ExitCode {
    let outcome = perform(Command::parse()).await;
    outcome
        .inspect_err(|error| eprintln!("error: {error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

async fn perform(command: Command) -> Result<()> {
    let ends_by_itself = !matches!(command, Command::Up(_));
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let run = async {
        match command {
            Command::Up(options) => up::run(options).await,
            Command::Demo => demo::run().await,
            Command::Bench(options) => bench::run(options).await,
            Command::Openshift(options) => openshift::run(options).await,
            Command::OpenshiftScenarios => {
                print!("{}", openshift::endings());
                Ok(())
            }
            Command::OpenshiftCluster(options) => openshift::run_cluster(options).await,
            Command::Measure { output, program, arguments } => {
                bench::commands::measure_one(&output, &program, &arguments)
            }
            Command::Fault(_) => control::send().await,
        }
    };
    // Dropping `run` drops the sandbox, so all is clean before this process ends.
    tokio::select! {
        outcome = run => return outcome,
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
    anyhow::ensure!(!ends_by_itself, "the run was interrupted");
    Ok(())
}
