//! `undo` and `cancel`: the two ways back from a change. The first replaces masters if it must, and the second never.

use anyhow::Result;
use quorate_api::names;

use crate::{
    cli::{
        change::{Change, ChangeArgs, Edit, Goal},
        cluster::{ClusterState, Live},
        terminal::Exit,
    },
    client::Resource,
    plan::steering,
};

pub async fn undo(args: ChangeArgs, live: &Live) -> Result<Exit> {
    let current = live.read_state().await?;
    let earlier = steering::with_earlier_template(&current.control_plane)
        .map(|control_plane| ClusterState { control_plane, ..current.clone() });
    let proposed = earlier.as_ref().unwrap_or(&current);
    let mut change =
        Change::of_opted_in(live, &current, proposed, Goal::RolledOut, &["/template", "/rollout/strategy"]);
    change.refuse_if(earlier.is_none(), NO_EARLIER_TEMPLATE);
    let mut machines = current.snapshot.machines.iter().flatten().map(|machine| &machine.metadata);
    change.refuse_if(
        machines.any(|it| !it.is_deleting() && it.annotation(names::REPLACE_ANNOTATION).is_some()),
        "A replacement was asked for by name, which undo does not take back. Run `quorate cancel`.",
    );
    change.refuse_if(change.plan.scaling.is_some(), SCALING);
    change.refuse_invalid_spec();
    change.carry_out(args, live).await
}

pub async fn cancel(args: ChangeArgs, live: &Live) -> Result<Exit> {
    let current = live.read_state().await?;
    let mut proposed = current.clone();
    let withdrawn = steering::without_rollout(&current.as_controller_sees_it(), &current.control_plane);
    let rollout_goes_on = withdrawn.is_none();
    proposed.control_plane = withdrawn.unwrap_or(proposed.control_plane);
    let key = names::REPLACE_ANNOTATION;
    let requested =
        proposed.machine_metadata().filter(|it| !it.is_deleting() && it.annotation(key).is_some());
    let edits: Vec<_> =
        requested.map(|meta| Edit::annotate(live, Resource::MACHINES, meta, key, None)).collect();
    let mut change = Change::of_opted_in(
        live,
        &current,
        &proposed,
        Goal::Cancelled,
        &["/template", "/rollout/strategy", "/rollout/after"],
    );
    change.edits.extend(edits);
    let refusal = match change.plan.scaling {
        _ if rollout_goes_on => CANNOT_END_ROLLOUT,
        Some(_) => SCALING,
        None => {
            "No request or rollout is left to withdraw. A master whose Machine is deleted cannot be kept."
        }
    };
    change.refuse_if(change.edits.is_empty(), refusal);
    change.warnings.extend(rollout_goes_on.then(|| CANNOT_END_ROLLOUT.into()));
    change.carry_out(args, live).await
}

const SCALING: &str = "The number of masters is changing. To turn that back, run `quorate scale`.";
const NO_EARLIER_TEMPLATE: &str = "quorate knows of no earlier spec.template. It keeps none across a switch of \
                                   autoscaling, and the controller must have seen the last change. Name a size with \
                                   `quorate resize`.";
const CANNOT_END_ROLLOUT: &str = "No earlier spec.template that quorate knows of would end this rollout. Hold it with \
                                  `quorate pause --rollout`, and revert what called for it.";
