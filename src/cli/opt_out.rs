use std::time::Duration;

use anyhow::Result;
use clap::Args;

use super::{
    Exit,
    change::{Change, ChangeArgs},
    cluster::Live,
    edit::Edit,
    output::Output,
    screen::Tone,
    wait::Goal,
};
use crate::{
    client::{ApiError, Dependents},
    execute::Executor,
    plan::{self, Kind},
};

const BETWEEN_PASSES: Duration = Duration::from_secs(1);

#[derive(Args)]
pub struct OptOutArgs {
    /// Take the controller's steps from here, for when none is running. Implies --wait
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    change: ChangeArgs,
}

pub async fn opt_out(OptOutArgs { force, change: mut args }: OptOutArgs, live: &Live) -> Result<Exit> {
    let look = live.look().await?;
    let mut wish = look.clone();
    wish.control_plane.metadata.deletion_timestamp.get_or_insert(look.snapshot.now);
    let mut change = Change::new(&look, &wish, Goal::HandedBack { by_us: force });
    if force || !look.is_opted_in {
        change.warnings.clear();
    }
    change.warnings.iter_mut().for_each(|warning| *warning += " Opting out then needs --force.");
    // Deleting it again changes nothing, but --force must still ask before it acts.
    if look.is_opted_in && (force || !look.control_plane.metadata.is_deleting()) {
        let seen = look.control_plane.metadata;
        change.edits.push(Edit::Delete {
            query: live.control_plane(),
            seen,
            dependents: Dependents::Collect,
        });
    }
    args.wait = look.is_opted_in && (args.wait || force);
    change.carry_out(args, live).await
}

/// Does the controller's work while the ControlPlane is being deleted, and ends only on an error that another
/// try would not mend. Claims make that safe beside a controller that turns out to be running.
pub async fn stand_in_for_controller(live: &Live, output: Output) -> anyhow::Error {
    let executor = Executor::new(live.client.clone(), &live.scope.namespace);
    loop {
        if let Err(error) = pass(live, &executor, output).await {
            let is_passing = |it: &ApiError| matches!(it.code, None | Some(404 | 409 | 429 | 500..));
            if !error.downcast_ref().is_some_and(is_passing) {
                return error.context("opting out has stopped; run the command again once this is put right");
            }
        }
        tokio::time::sleep(BETWEEN_PASSES).await;
    }
}

async fn pass(live: &Live, executor: &Executor, output: Output) -> Result<()> {
    let read_at = tokio::time::Instant::now();
    let Ok(look) = live.look().await else { return Ok(()) };
    if !look.control_plane.metadata.is_deleting() {
        return Ok(());
    }
    let mut snapshot = look.as_controller_sees_it();
    plan::do_without_balancers(&mut snapshot, &look.control_plane);
    let plan = plan::plan(&snapshot, &look.control_plane);
    let has_stored = executor.store_status(&look.control_plane, &plan.status).await?.is_some();
    for step in &plan.steps {
        match step.kind {
            // Storing status has voided the version that this step carries.
            Kind::ControlPlane if has_stored => {}
            Kind::ControlPlane => executor.take(step, read_at).await?,
            _ => {
                executor.take(step, read_at).await?;
                output.say(Tone::Plain, &step.message)?;
            }
        }
    }
    Ok(())
}
