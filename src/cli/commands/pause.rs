//! `pause`, `resume` and `start-now`: when a change may run.

use anyhow::Result;
use clap::Args;
use quorate_api::names;

use crate::{
    cli::{
        change::{Change, ChangeArgs, Edit, Goal, MASTERS},
        cluster::Live,
        terminal::Exit,
        view::PlanReport,
    },
    client::Resource,
    plan::steering,
};

#[derive(Args)]
pub struct PauseArgs {
    /// Hold only rollouts, requests and scaling, and leave repair armed
    #[arg(long)]
    rollout: bool,
    #[command(flatten)]
    change: ChangeArgs,
}

pub async fn pause(PauseArgs { rollout, change: args }: PauseArgs, live: &Live) -> Result<Exit> {
    let current = live.read_state().await?;
    let mut proposed = current.clone();
    let spec = &mut proposed.control_plane.spec;
    *if rollout { &mut spec.rollout.paused } else { &mut spec.paused } = true;
    let mut change = Change::of_opted_in(
        live,
        &current,
        &proposed,
        Goal::Paused,
        &[if rollout { "/rollout/paused" } else { "/paused" }],
    );
    if rollout && current.control_plane.spec.paused {
        change.warnings.push("spec.paused is set too, so repair stays paused until you remove that.".into());
    }
    change.carry_out(args, live).await
}

pub async fn resume(args: ChangeArgs, live: &Live) -> Result<Exit> {
    let current = live.read_state().await?;
    let mut proposed = current.clone();
    let spec = &mut proposed.control_plane.spec;
    (spec.paused, spec.rollout.paused) = (false, false);
    let fields = [MASTERS, &["/paused", "/rollout/paused"]].concat();
    let change = Change::of_opted_in(live, &current, &proposed, Goal::RolledOut, &fields);
    change.carry_out(args, live).await
}

pub async fn start_now(args: ChangeArgs, live: &Live) -> Result<Exit> {
    let current = live.read_state().await?;
    let mut proposed = current.clone();
    let (meta, key) = (&mut proposed.control_plane.metadata, names::START_NOW_ANNOTATION);
    let generation = meta.generation.to_string();
    let is_new = meta.annotation(key) != Some(&generation);
    let edit = is_new.then(|| Edit::annotate(live, Resource::CONTROL_PLANES, meta, key, Some(&generation)));

    // Any edit of the spec brings the windows back.
    let mut change = Change::of_opted_in(live, &current, &proposed, Goal::RolledOut, &[""]);
    change.refuse_invalid_spec();
    change.refuse_if(
        current.control_plane.spec.rollout.windows.is_empty(),
        "The spec has no windows to wait for.",
    );
    let waiting = PlanReport::of(&current, &current);
    change.refuse_if(
        is_new && waiting.to_replace.is_empty() && waiting.scaling.is_none(),
        "No change is waiting.",
    );
    let hold = steering::hold_besides_windows(&current.as_controller_sees_it(), &current.control_plane);
    change.refuse(hold.map(|why| format!("It is not a window that holds the change. {why}")));
    change.edits.extend(edit);
    change.carry_out(args, live).await
}
