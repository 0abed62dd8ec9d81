use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use quorate_api::{Time, condition};

use crate::cli::{
    cluster::{
        ClusterArgs, ClusterState, Live,
        files::{self, Dump},
    },
    terminal::{Exit, Output, print},
    view::{PlanReport, check, draw},
};
use crate::observe::{self, Listing, Listings, Source};

#[derive(Args)]
pub struct PlanArgs {
    /// Preview the ControlPlane in this file in place of the stored one
    #[arg(short, long, value_name = "FILE")]
    filename: Option<PathBuf>,
    /// Read the cluster from a YAML or JSON file, a folder, a must-gather, or - for standard input
    #[arg(long, value_name = "PATH")]
    from: Vec<PathBuf>,
    /// Judge the files at this time, such as 2027-01-09T02:00:00Z [default: their own]
    #[arg(long, value_name = "TIME", requires = "from")]
    at: Option<Time>,
    /// Exit with 6 unless every voter is healthy and nothing stands in the way
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    output: Output,
}

enum Input {
    Cluster(Box<Live>),
    Files(Dump),
}

pub async fn plan(args: PlanArgs, cluster: &ClusterArgs) -> Result<Exit> {
    let piped = args.from.iter().chain(&args.filename).filter(|path| files::is_standard_input(path));
    ensure!(piped.count() <= 1, "standard input can be read only once. Save one of the inputs to a file");
    let scope = cluster.scope();
    let manifest = args.filename.map(|path| files::read_manifest(&path, &scope)).transpose()?;
    let input = match args.from.is_empty() {
        true => Input::Cluster(Live::connect(cluster).await?.into()),
        false => Input::Files(Dump::read(&args.from, &scope)?),
    };
    let current = match &input {
        Input::Cluster(live) => live.read_state().await?,
        Input::Files(dump) => ClusterState::of_dump(dump, &scope, args.at)?,
    };
    let mut proposed = current.clone();
    if let Some(manifest) = manifest {
        if manifest.spec.load_balancers != current.control_plane.spec.load_balancers {
            // What is stored is about other balancers.
            proposed
                .control_plane
                .status
                .conditions
                .retain(|it| it.type_ != condition::LOAD_BALANCERS_SYNCED);
        }
        proposed.control_plane.metadata.annotations.extend(manifest.annotations);
        (proposed.control_plane.spec, proposed.control_plane.spec_error) = (manifest.spec, None);
    }
    if proposed.worker_filter() != current.worker_filter() {
        match &input {
            Input::Cluster(live) => live.count_workers(&mut proposed).await,
            Input::Files(dump) => {
                proposed.snapshot.workers = Some(dump.count_workers(&proposed.worker_filter()))
            }
        }
    }
    let backup = proposed.control_plane.spec.rollout.require_backup.as_ref();
    if backup != current.control_plane.spec.rollout.require_backup.as_ref() {
        let listing = match (backup.and_then(|it| observe::cron_job(&it.cron_job)), &input) {
            (None, _) => Listing::NotServed,
            (Some(query), Input::Cluster(live)) => Listing::read(&live.client, &query).await,
            (Some(query), Input::Files(dump)) => dump.listing(&query),
        };
        let listings = Listings::from([(Source::BackupJob, listing)]);
        proposed.snapshot.backup_job = observe::snapshot(&listings, &scope, proposed.snapshot.now).backup_job;
    }
    let checked = check::plan(PlanReport::of(&current, &proposed));
    print(&args.output.render(&checked, |screen| draw::plan(screen, &checked.report))?)?;
    Ok(checked.exit(args.check))
}
