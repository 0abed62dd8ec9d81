use anyhow::Result;
use clap::Args;

use crate::{
    cli::{
        change::{Change, ChangeArgs, Edit, Goal, hand_back},
        cluster::Live,
        terminal::Exit,
    },
    client::Dependents,
    cpms,
};

#[derive(Args)]
pub struct OptOutArgs {
    /// Take the controller's steps from here, for when none is running. Implies --wait
    #[arg(long)]
    pub force: bool,
    /// Then hand the masters to an Active ControlPlaneMachineSet. One that it could not index is replaced first. Implies --wait
    #[arg(long)]
    pub to_cpms: bool,
    #[command(flatten)]
    pub change: ChangeArgs,
}

pub async fn opt_out(
    OptOutArgs { force, to_cpms, change: mut args }: OptOutArgs,
    live: &Live,
) -> Result<Exit> {
    let current = live.read_state().await?;
    let mut proposed = current.clone();
    proposed.control_plane.metadata.deletion_timestamp.get_or_insert(current.snapshot.now);
    let (mut renamings, asked, mut renamed) = hand_back::renamings(&current, live);
    if force || !to_cpms || current.control_plane.metadata.is_deleting() {
        // Only a controller replaces a master.
        (renamings, renamed) = (Vec::new(), current.clone());
    }
    let first = if renamings.is_empty() { &proposed } else { &asked };
    let mut change = Change::new(&current, first, Goal::OptedOut { is_forced: force });
    if !renamings.is_empty() {
        change.refuse_invalid_spec();
    }
    change.renamings = renamings;
    change.plan.lacks_controller &= !force;
    if force || !current.is_opted_in {
        change.warnings.clear();
    }
    change.warnings.iter_mut().for_each(|warning| *warning += " Opting out then needs --force.");
    if to_cpms && (current.is_opted_in || current.active_cpms().is_none()) {
        match hand_back::plan(&current, &renamed, live).await? {
            Ok(edit) => {
                change.hand_back = Some(edit);
                change.warnings.extend(cpms::boot_image_caveat(
                    renamed.snapshot.machines.as_deref().unwrap_or_default(),
                ));
            }
            Err(why) => change.refuse(Some(why)),
        }
    }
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
