//! `undo` and `cancel`: the two ways back from a change. The first replaces masters if it must, and the second never.

use std::collections::BTreeSet;

use anyhow::Result;
use quorate_api::{Cause, ReplacementStep, Strategy, names};
use serde_json::json;

use crate::{
    cli::{
        change::{Change, ChangeArgs, Edit, Goal},
        cluster::{ClusterState, Live},
        terminal::Exit,
    },
    client::Resource,
    model::ControlPlane,
    plan::preview,
};

pub async fn undo(args: ChangeArgs, live: &Live) -> Result<Exit> {
    let current = live.read_state().await?;
    let earlier = with_earlier_template(&current);
    let proposed = earlier.as_ref().unwrap_or(&current);
    let mut change = Change::of_opted_in(live, &current, proposed, Goal::RolledOut { past_rollback: None });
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
    let (mut proposed, refusal) = match without_rollout(&current) {
        Ok(proposed) => (proposed, None),
        Err(why) => (current.clone(), Some(why)),
    };
    let key = names::REPLACE_ANNOTATION;
    let requested =
        proposed.machine_metadata().filter(|it| !it.is_deleting() && it.annotation(key).is_some());
    let edits: Vec<_> =
        requested.map(|meta| Edit::annotate(live, Resource::MACHINES, meta, key, None)).collect();
    let mut change = Change::of_opted_in(live, &current, &proposed, Goal::Cancelled);
    change.edits.extend(edits);
    let is_not_withdrawn = refusal.is_some();
    let refusal = refusal.unwrap_or(match change.plan.scaling {
        Some(_) => SCALING,
        None => {
            "No request or rollout is left to withdraw. A master whose Machine is deleted cannot be kept."
        }
    });
    change.refuse_if(change.edits.is_empty(), refusal);
    if is_not_withdrawn {
        change.warnings.push(NOT_THE_TEMPLATES.into());
    }
    change.carry_out(args, live).await
}

const SCALING: &str = "The number of masters is changing. To turn that back, run `quorate scale`.";
const NO_EARLIER_TEMPLATE: &str = "quorate knows of no earlier spec.template. It keeps none across a switch of \
                                   autoscaling, and the controller must have seen the last change. Name a size with \
                                   `quorate resize`.";
const NOT_THE_TEMPLATES: &str = "No earlier spec.template that quorate knows of would end this rollout. Hold it with \
                                 `quorate pause --rollout`, and revert what called for it.";

fn with_earlier_template(state: &ClusterState) -> Option<ClusterState> {
    let mut earlier = state.clone();
    let ControlPlane { metadata, spec, status, .. } = &mut earlier.control_plane;
    // An edit that was made and undone while no controller ran would otherwise lead two changes back.
    let is_unseen = status.observed_generation < metadata.generation;
    let in_spec = json!(spec.template).to_string();
    if is_unseen && status.templates.current == in_spec {
        return None;
    }
    spec.template = status.templates.before(spec)?;
    Some(earlier)
}

/// The least edit after which no master is replaced for being outdated. Those that the rollout has made stay.
fn without_rollout(current: &ClusterState) -> Result<ClusterState, &'static str> {
    let mut current = current.clone();
    let (now, ControlPlane { spec, status, .. }) = (current.snapshot.now, &mut current.control_plane);
    spec.rollout.after.take_if(|after| *after > now);
    // Under OnDelete, as after an earlier cancel, outdated masters are no rollout.
    let is_rolling = spec.rollout.strategy == Strategy::RollingUpdate
        || status.replacements().any(|it| {
            it.cause == Cause::Outdated && it.undo_result.is_none() && it.timeline.deleted_at.is_none()
        });
    let to_go = replaced_by(&current);
    if to_go.is_empty() || !is_rolling {
        return Ok(current);
    }
    let without_after = |mut state: ClusterState| {
        state.control_plane.spec.rollout.after = None;
        state
    };
    let earlier = with_earlier_template(&current);
    let candidates = [Some(without_after(current.clone())), earlier.clone(), earlier.map(without_after)];
    let mut proposed = candidates
        .into_iter()
        .flatten()
        .find(|it| replaced_by(it).is_disjoint(&to_go))
        .ok_or(NOT_THE_TEMPLATES)?;
    if !replaced_by(&proposed).is_empty() {
        proposed.control_plane.spec.rollout.strategy = Strategy::OnDelete;
    }
    let spec = &proposed.control_plane.spec;
    match spec.autoscaling.is_some() && spec.rollout.strategy == Strategy::OnDelete {
        true => Err(NOT_THE_TEMPLATES),
        false => Ok(proposed),
    }
}

/// The outdated masters, but for those that go anyway: one that is deleting, and a successor that can be undone.
fn replaced_by(state: &ClusterState) -> BTreeSet<String> {
    let status = preview::overview(&state.as_controller_sees_it(), &state.control_plane).status;
    let is_deleting = |name: &str| {
        state
            .snapshot
            .machines
            .iter()
            .flatten()
            .any(|it| it.metadata.name == name && it.metadata.is_deleting())
    };
    let can_be_undone = |name: &str| {
        status.replacements().any(|it| {
            let has_its_old_master = it.step != ReplacementStep::Settling && !is_deleting(&it.machine);
            it.new_machine == name
                && has_its_old_master
                && matches!(it.cause, Cause::Outdated | Cause::Requested)
        })
    };
    let outdated = status.machines.iter().filter(|it| it.slot.is_some() && !it.up_to_date).map(|it| &it.name);
    outdated.filter(|name| !is_deleting(name) && !can_be_undone(name)).cloned().collect()
}
