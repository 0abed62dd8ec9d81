use anyhow::Result;
use clap::Args;

use super::{
    change::{Change, ChangeArgs},
    cluster::Live,
    edit::Edit,
    exit::Exit,
    goal::Goal,
};
use crate::client::Dependents;

#[derive(Args)]
pub struct OptOutArgs {
    /// Take the controller's steps from here, for when none is running. Implies --wait
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    change: ChangeArgs,
}

pub async fn opt_out(OptOutArgs { force, change: mut args }: OptOutArgs, live: &Live) -> Result<Exit> {
    let current = live.read_state().await?;
    let mut proposed = current.clone();
    proposed.control_plane.metadata.deletion_timestamp.get_or_insert(current.snapshot.now);
    let mut change = Change::new(&current, &proposed, Goal::HandedBack { by_us: force });
    if force || !current.is_opted_in {
        change.warnings.clear();
    }
    change.warnings.iter_mut().for_each(|warning| *warning += " Opting out then needs --force.");
    // Deleting it again changes nothing, but --force must still ask before it acts.
    if current.is_opted_in && (force || !current.control_plane.metadata.is_deleting()) {
        let seen = current.control_plane.metadata;
        change.edits.push(Edit::Delete {
            query: live.control_plane(),
            seen,
            dependents: Dependents::Collect,
        });
    }
    args.wait = current.is_opted_in && (args.wait || force);
    change.carry_out(args, live).await
}
