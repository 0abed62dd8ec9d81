//! `resize`, `replace` and `retry`: one edit each.

use anyhow::Result;
use chrono::{SecondsFormat, Utc};
use clap::{ArgGroup, Args, ValueEnum};
use quorate_api::{Strategy, names};
use serde_json::json;

use super::{dimensions::DimensionArgs, find, overload};
use crate::{
    cli::{
        change::{Change, ChangeArgs, Edit, Goal},
        cluster::{ClusterState, Live},
        terminal::Exit,
        view::{MachineReport, StatusReport},
    },
    client::Resource,
    model::Meta,
    platform::Platform,
};

#[derive(Args)]
#[command(group = ArgGroup::new("wish").required(true).multiple(true))]
pub struct ResizeArgs {
    /// The platform's name for the size, such as m6i.2xlarge
    #[arg(value_parser = size, group = "wish")]
    size: Option<String>,
    #[command(flatten)]
    dimensions: DimensionArgs,
    /// Remove spec.autoscaling in the same edit
    #[arg(long, requires = "size")]
    stop_autoscaling: bool,
    /// The spec.rollout.strategy to set with it
    #[arg(long, default_value = "RollingUpdate", ignore_case = true)]
    strategy: StrategyArg,
    /// Shrink even if the masters' present use would overload the size
    #[arg(long)]
    allow_overload: bool,
    #[command(flatten)]
    change: ChangeArgs,
}

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "PascalCase")]
enum StrategyArg {
    RollingUpdate,
    OnDelete,
}

#[derive(Args)]
pub struct ReplaceArgs {
    /// The master's Machine, Node or slot, or a part of its Machine's name that fits no other
    #[arg(value_name = "MACHINE|NODE|SLOT")]
    master: String,
    #[command(flatten)]
    change: ChangeArgs,
}

fn size(text: &str) -> Result<String, &'static str> {
    let is_name = (1..=255).contains(&text.len()) && text.trim() == text;
    is_name.then(|| text.into()).ok_or("write the size as the platform names it, such as m6i.2xlarge")
}

pub async fn resize(args: ResizeArgs, live: &Live) -> Result<Exit> {
    let current = live.read_state().await?;
    let mut proposed = current.clone();
    let misfit = args.dimensions.apply(&mut proposed).err();
    let spec = &mut proposed.control_plane.spec;
    spec.template.instance_type = args.size.clone().or(spec.template.instance_type.take());
    spec.autoscaling.take_if(|_| args.stop_autoscaling);
    spec.rollout.strategy = match args.strategy {
        StrategyArg::RollingUpdate => Strategy::RollingUpdate,
        StrategyArg::OnDelete => Strategy::OnDelete,
    };
    let insisting = if args.allow_overload { overload::allow(live, &mut proposed) } else { Vec::new() };
    let mut change = begin(&current, &proposed, Goal::RolledOut { past_rollback: None });
    change.edits.extend(insisting);
    misfit.into_iter().for_each(|why| change.refuse_if(true, why));
    let spec = &proposed.control_plane.spec;
    // Removing it on its own would bring back the size that the masters were installed with.
    change.refuse_if(
        spec.autoscaling.is_some() && args.size.is_some(),
        "spec.autoscaling chooses the masters' size. Change its sizes, or pass --stop-autoscaling to put this size in \
         its place.",
    );
    change.refuse_if(
        spec.autoscaling.is_some() && spec.rollout.strategy == Strategy::OnDelete,
        "spec.autoscaling needs RollingUpdate. Leave out --strategy.",
    );
    let mut masters =
        current.snapshot.machines.iter().flatten().map(|machine| Platform::of(machine.provider_spec()));
    change.refuse_if(
        args.size.is_some()
            && masters.any(|it| matches!(it, Platform::VSphere | Platform::Nutanix | Platform::PowerVs)),
        "This platform has no names for sizes. Pass --cpu and --memory.",
    );
    refuse_invalid_spec(&mut change);
    change.edits.extend(Edit::of_spec(live, &current, &proposed));
    change.carry_out(args.change, live).await
}

pub async fn retry(args: ChangeArgs, live: &Live) -> Result<Exit> {
    let current = live.read_state().await?;
    let mut proposed = current.clone();
    let edit = annotate(
        live,
        Resource::CONTROL_PLANES,
        &mut proposed.control_plane.metadata,
        names::RETRY_ANNOTATION,
    );
    let past_rollback = current.control_plane.status.rollbacks().next().cloned();
    let autoscaling = current.control_plane.status.autoscaling.as_ref();
    let has_none = past_rollback.is_none() && autoscaling.is_none_or(|it| it.rolled_back.is_empty());
    let mut change = begin(&current, &proposed, Goal::RolledOut { past_rollback });
    change.refuse_if(has_none, "No change was rolled back, so there is none to try again.");
    change.edits.push(edit);
    change.carry_out(args, live).await
}

pub async fn replace(args: ReplaceArgs, live: &Live) -> Result<Exit> {
    let current = live.read_state().await?;
    let status = StatusReport::of(&current);
    let found = find_master(&status, &current, &args.master);
    let name = found.as_ref().map(|master| master.name.clone()).unwrap_or_default();
    let is_under_way = status.replacements.iter().any(|it| it.machine == name);
    let mut proposed = current.clone();
    let edit = (proposed.snapshot.machines.iter_mut().flatten().map(|machine| &mut machine.metadata))
        .find(|meta| {
            meta.name == name && !is_under_way && meta.annotation(names::REPLACE_ANNOTATION).is_none()
        })
        .map(|meta| annotate(live, Resource::MACHINES, meta, names::REPLACE_ANNOTATION));
    let goal = Goal::Replaced { machine: name, past: current.control_plane.status.history.clone() };
    let mut change = begin(&current, &proposed, goal);
    if let Err(why) = found {
        change.refuse_if(true, why);
    }
    refuse_invalid_spec(&mut change);
    change.edits.extend(edit);
    change.carry_out(args.change, live).await
}

fn find_master<'a>(
    status: &'a StatusReport,
    current: &ClusterState,
    wanted: &str,
) -> Result<&'a MachineReport, String> {
    match find::master(&status.machines, &current.control_plane.status, wanted)? {
        master if master.slot.is_none() => Err(format!(
            "{} has no slot, so nothing would make its successor. See `quorate status`.",
            master.name
        )),
        master if status.replacements.iter().any(|it| it.new_machine == master.name) => {
            Err(format!("{} is the new Machine of a replacement under way. Let that end first.", master.name))
        }
        master => Ok(master),
    }
}

/// Sets the annotation to the time, both in `meta` and by the edit.
pub fn annotate(live: &Live, resource: Resource, meta: &mut Meta, key: &str) -> Edit {
    let now = Utc::now().to_rfc3339_opts(SecondsFormat::Millis, true);
    let patch = json!({"metadata": {"annotations": {key: now}}});
    meta.annotations.insert(key.into(), now);
    Edit::Patch { query: live.query(resource, &meta.name), seen: meta.clone(), patch }
}

pub fn begin(current: &ClusterState, proposed: &ClusterState, goal: Goal) -> Change {
    let mut change = Change::new(current, proposed, goal);
    let stored = &current.control_plane;
    change.refuse_if(!current.is_opted_in, "This cluster has not opted in. Run `quorate opt-in` first.");
    change.refuse_if(stored.metadata.is_deleting(), "This cluster is opting out, so nothing starts.");
    change.refuse_if(stored.spec_error.is_some(), "The stored spec cannot be read. Correct it with kubectl.");
    change
}

pub fn refuse_invalid_spec(change: &mut Change) {
    change.refuse_if(
        change.plan.invalid_spec.is_some(),
        "The spec cannot be rolled out, for the reason above.",
    );
}
