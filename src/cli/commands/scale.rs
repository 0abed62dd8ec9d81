//! `scale`: sets `spec.replicas`.

use anyhow::Result;
use clap::Args;

use super::resize::allow_overload;
use crate::cli::{
    change::{Change, ChangeArgs, Goal},
    cluster::Live,
    terminal::Exit,
};

#[derive(Args)]
pub struct ScaleArgs {
    /// The number of masters
    #[arg(value_name = "3|5", value_parser = count)]
    replicas: u8,
    /// Go to three even if the masters' present use would overload them
    #[arg(long)]
    allow_overload: bool,
    #[command(flatten)]
    change: ChangeArgs,
}

fn count(text: &str) -> Result<u8, &'static str> {
    text.parse().ok().filter(|count| [3, 5].contains(count)).ok_or("a control plane has 3 or 5 masters")
}

pub async fn scale(
    ScaleArgs { replicas, allow_overload: insists, change: args }: ScaleArgs,
    live: &Live,
) -> Result<Exit> {
    let current = live.read_state().await?;
    let mut proposed = current.clone();
    proposed.control_plane.spec.replicas = Some(replicas.into());
    let allowances = if insists { allow_overload(live, &mut proposed) } else { Vec::new() };
    let mut change = Change::of_opted_in(
        live,
        &current,
        &proposed,
        Goal::Scaled { count: replicas.into() },
        &["/replicas"],
    );
    change.edits.splice(..0, allowances);
    change.refuse_invalid_spec();
    change.refuse(change.plan.scaling.as_ref().and_then(|it| it.refusal.clone()));
    let has_failed = current.control_plane.status.growth.as_ref().is_some_and(|it| it.rollback.is_some());
    change.refuse_if(
        has_failed && replicas == 5,
        "The last growth failed. Remove the cause, and run `quorate retry`.",
    );
    change.carry_out(args, live).await
}
