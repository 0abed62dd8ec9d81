//! `resize`: sets the size in the template, by name or in numbers.

use anyhow::Result;
use clap::{ArgGroup, Args, ValueEnum};
use quorate_api::{PatchOperation, PatchVerb, Strategy, names};
use serde_json::Value;

use crate::{
    cli::{
        change::{Change, ChangeArgs, Edit, Goal},
        cluster::{ClusterState, Live},
        terminal::Exit,
        view::draw,
    },
    client::Resource,
    model::{ControlPlane, Meta},
    plan::{preview, steering},
    platform::{self, Dimensions},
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
    /// Set spec.rollout.maxSurge, so that up to COUNT successors are made at once [default: 3]
    #[arg(long, value_name = "COUNT", num_args = 0..=1, require_equals = true, default_missing_value = "3", value_parser = clap::value_parser!(i32).range(1..=3))]
    surge: Option<i32>,
    /// Shrink even if the masters' present use would overload the size
    #[arg(long)]
    allow_overload: bool,
    /// Why, for the history
    #[arg(long, value_name = "TEXT", value_parser = super::replace::reason)]
    reason: Option<String>,
    #[command(flatten)]
    change: ChangeArgs,
}

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "PascalCase")]
enum StrategyArg {
    RollingUpdate,
    OnDelete,
}

/// Below any master's memory in MiB, so that such a number is not taken for GiB.
const MAX_GIB: u32 = 16_000;

#[derive(Args)]
struct DimensionArgs {
    /// The vCPUs on vSphere and Nutanix, and the processors on PowerVS
    #[arg(long, value_name = "COUNT", group = "wish", conflicts_with = "size", value_parser = clap::value_parser!(u32).range(1..=1024))]
    cpu: Option<u32>,
    /// The memory on vSphere, Nutanix and PowerVS, such as 32Gi
    #[arg(long, value_name = "GIB", group = "wish", conflicts_with = "size", value_parser = gibibytes)]
    memory: Option<u32>,
    /// The boot disk, such as 200Gi
    #[arg(long, value_name = "GIB", group = "wish", value_parser = gibibytes)]
    disk: Option<u32>,
}

fn gibibytes(text: &str) -> Result<u32, String> {
    let number = text.strip_suffix("GiB").or(text.strip_suffix("Gi")).unwrap_or(text);
    (number.parse().ok().filter(|gib| (1..=MAX_GIB).contains(gib)))
        .ok_or_else(|| format!("write a whole number of GiB up to {MAX_GIB}, such as 32 or 32Gi"))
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
    spec.rollout.max_surge = args.surge.or(spec.rollout.max_surge);
    spec.rollout.strategy = match args.strategy {
        StrategyArg::RollingUpdate => Strategy::RollingUpdate,
        StrategyArg::OnDelete => Strategy::OnDelete,
    };
    let allowances = if args.allow_overload { allow_overload(live, &mut proposed) } else { Vec::new() };
    let reason = args.reason.as_ref().map(|reason| {
        let ControlPlane { metadata, spec, .. } = &mut proposed.control_plane;
        let value = steering::reason_for(&spec.template, reason);
        Edit::annotate(live, Resource::CONTROL_PLANES, metadata, names::REASON_ANNOTATION, Some(&value))
    });
    let DimensionArgs { cpu, memory, disk } = args.dimensions;
    let fields = [
        args.size.as_ref().and(Some("/template/instanceType")),
        cpu.or(memory).or(disk).and(Some("/template/providerSpecPatch")),
        Some("/rollout/strategy"),
    ];
    let fields: Vec<_> = fields.into_iter().flatten().collect();
    let mut change = Change::of_opted_in(live, &current, &proposed, Goal::RolledOut, &fields);
    // The annotations go first, so that the controller never sees the new size without them.
    change.edits.splice(..0, allowances.into_iter().chain(reason));
    change.refuse(misfit);
    let spec = &proposed.control_plane.spec;

    change.refuse_if(
        spec.autoscaling.is_some() && args.size.is_some(),
        "spec.autoscaling chooses the masters' size. Change its sizes, or pass --stop-autoscaling to put this size in \
         its place.",
    );
    change.refuse_if(
        spec.autoscaling.is_some() && spec.rollout.strategy == Strategy::OnDelete,
        "spec.autoscaling needs RollingUpdate. Leave out --strategy.",
    );
    let mut masters = current.snapshot.machines.iter().flatten();
    change.refuse_if(
        args.size.is_some() && masters.any(|it| !platform::size_numbers(it.provider_spec()).is_empty()),
        "This platform has no names for sizes. Pass --cpu and --memory.",
    );
    let is_unchosen = spec.rollout.max_surge.is_none() && spec.rollout.strategy == Strategy::RollingUpdate;
    change.suggestion =
        change.plan.surge.as_ref().filter(|it| is_unchosen && it.most_at_once > 1).map(|it| {
            let (count, needs) = (it.most_at_once, draw::spares(it, it.most_at_once));
            format!("With --surge, {count} successors are made at once. That is faster, and needs {needs}.")
        });
    change.refuse_invalid_spec();
    change.carry_out(args.change, live).await
}

/// Annotates each master that the proposed spec makes smaller or retires, both in `proposed` and by the edits.
pub(super) fn allow_overload(live: &Live, proposed: &mut ClusterState) -> Vec<Edit> {
    let sizes = preview::shrinks_not_insisted_on(&proposed.as_controller_sees_it(), &proposed.control_plane);
    let annotate = |meta: &mut Meta| {
        let size = sizes.get(&meta.name)?;
        Some(Edit::annotate(live, Resource::MACHINES, meta, names::ALLOW_OVERLOAD_ANNOTATION, Some(size)))
    };
    proposed.machine_metadata().filter_map(annotate).collect()
}

impl DimensionArgs {
    /// Gives the reason if the platform has no such field.
    fn apply(&self, state: &mut ClusterState) -> Result<(), String> {
        if self.cpu.or(self.memory).or(self.disk).is_none() {
            return Ok(());
        }
        let machines = state.snapshot.machines.iter().flatten();
        let masters: Vec<_> = machines.map(|machine| machine.provider_spec()).collect();
        let dimensions = Dimensions { cpus: self.cpu, memory_gib: self.memory, disk_gib: self.disk };
        for (path, value) in dimensions.fields(&masters)? {
            set(&mut state.control_plane.spec.template.provider_spec_patch, path, value);
        }
        Ok(())
    }
}

/// Changes the last operation on the field if it sets it, so that running the command twice adds only one.
fn set(patch: &mut Vec<PatchOperation>, path: String, value: Value) {
    let reaches_it = |it: &&mut PatchOperation| format!("{path}/").starts_with(&format!("{}/", it.path));
    match patch.iter_mut().rfind(reaches_it) {
        Some(last) if last.path == path && matches!(last.op, PatchVerb::Add | PatchVerb::Replace) => {
            last.value = Some(value);
        }
        _ => patch.push(PatchOperation { op: PatchVerb::Add, path, from: None, value: Some(value) }),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_field_is_set_once_and_after_whatever_would_overwrite_it() {
        let op = |path, value| json!({"op": "add", "path": path, "value": value});
        let (first, whole) = (op("/osDisk/diskSizeGB", json!(150)), op("/osDisk", json!({})));
        let mut patch = serde_json::from_value(json!([first, whole])).unwrap();
        for gib in [200, 300] {
            set(&mut patch, "/osDisk/diskSizeGB".into(), json!(gib));
        }
        assert_eq!(json!(patch), json!([first, whole, op("/osDisk/diskSizeGB", json!(300))]));
    }

    #[test]
    fn other_units_are_not_taken_for_gibibytes() {
        assert_eq!(["32", "32Gi", "32GiB"].map(gibibytes), [Ok(32), Ok(32), Ok(32)]);
        assert!(["16384", "32Mi", "0", "-1", "1.5", ""].map(gibibytes).iter().all(Result::is_err));
    }
}
