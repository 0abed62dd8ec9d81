//! Runs the sandbox by hand.

mod banner;
mod bench;
mod control;
mod demo;
mod faults;
mod openshift;
mod up;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use quorate_e2e::Sandbox;
use serde_json::{Value, json};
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
    Bench(bench::Options),
    /// Plays scenarios beside OpenShift's own programs, each in namespaces of its own.
    Openshift(openshift::Options),
    /// Lists those scenarios, each with its ending by default and with manageMembers.
    OpenshiftScenarios,
    #[command(hide = true)]
    OpenshiftCluster(openshift::ClusterOptions),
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

/// A ControlPlane that manages the sandbox's HAProxy and waits seconds where the defaults are minutes.
fn control_plane(sandbox: &Sandbox) -> Value {
    json!({
        "apiVersion": quorate_e2e::Kind::CONTROL_PLANE.api_version,
        "kind": quorate_e2e::Kind::CONTROL_PLANE.name,
        "metadata": {"name": "cluster", "namespace": quorate_e2e::NAMESPACE},
        "spec": {
            "rollout": {"settleTime": "1s"},
            "repair": {"unhealthyAfter": "5s"},
            "loadBalancers": {"haproxy": [sandbox.haproxy().spec()]},
        },
    })
}
