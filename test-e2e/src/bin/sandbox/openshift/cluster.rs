//! The first process of one cluster. It installs the cluster, or plays one case on a copy.

use std::path::PathBuf;

use anyhow::Result;
use quorate_e2e::openshift::{Programs, Setup, Tempo};
use quorate_e2e::{Config, Sandbox};

use super::run::Run;
use super::scenarios::Case;

#[derive(clap::Args)]
pub struct ClusterOptions {
    #[arg(long)]
    programs: PathBuf,
    #[arg(long)]
    installation: PathBuf,
    #[arg(long)]
    masters: usize,
    #[arg(long, value_enum)]
    pace: Tempo,
    #[arg(long)]
    case: Option<Case>,
    #[arg(long, default_value_t = 0)]
    turn: usize,
}

pub async fn run_cluster(options: ClusterOptions) -> Result<()> {
    let runs_peer = options.case.is_some_and(|case| case.scenario.needs_peer);
    let setup = Setup {
        programs: Programs::find(&options.programs, runs_peer)?,
        tempo: options.pace,
        installation: options.case.map(|_| options.installation.clone()),
        runs_peer,
    };
    let sandbox = Sandbox::start(Config::openshift(setup).masters(options.masters)).await?;
    // The lab decides what becomes of them.
    sandbox.keep_logs();
    match options.case {
        Some(case) => Run::new(&sandbox, case, options.pace, options.turn).run().await,
        None => sandbox.save_installation(&options.installation).await,
    }
}
