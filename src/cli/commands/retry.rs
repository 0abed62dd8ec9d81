//! `retry`: tries a rolled-back change again.

use anyhow::Result;
use quorate_api::names;

use crate::{
    cli::{
        change::{Change, ChangeArgs, Edit, Goal, MASTERS},
        cluster::Live,
        terminal::Exit,
    },
    client::Resource,
    plan::steering,
};

pub async fn retry(args: ChangeArgs, live: &Live) -> Result<Exit> {
    let current = live.read_state().await?;
    let mut proposed = current.clone();
    let meta = &mut proposed.control_plane.metadata;
    let edit = Edit::annotate_with_time(live, Resource::CONTROL_PLANES, meta, names::RETRY_ANNOTATION);

    let has_none = !steering::has_a_rollback_to_retry(&current.control_plane.status);
    let mut change = Change::of_opted_in(live, &current, &proposed, Goal::RolledOut, MASTERS);
    change.refuse_if(has_none, "No change was rolled back, so there is none to try again.");
    change.edits.push(edit);
    change.carry_out(args, live).await
}
