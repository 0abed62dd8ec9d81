use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use quorate_api::{Strategy, names};
use serde_json::{Value, json};

use crate::{
    cli::{
        change::{Backup, Change, ChangeArgs, Edit, Goal},
        cluster::{
            ClusterState, Live,
            files::{self, Manifest},
        },
        terminal::Exit,
        view::advice,
    },
    client::{Dependents, Resource},
    cpms,
    model::{ControlPlaneMachineSet, is_object_name},
};

#[derive(Args)]
pub struct OptInArgs {
    /// Take over from the Active ControlPlaneMachineSet, with its strategy, size, failure domains and pending change
    #[arg(long)]
    from_cpms: bool,
    /// Where to save the set before it is deleted [default: controlplanemachineset-CLUSTER.yaml]
    #[arg(long, value_name = "FILE", requires = "from_cpms")]
    save_to: Option<PathBuf>,
    /// Opt in with the ControlPlane in this file
    #[arg(short, long, value_name = "FILE", conflicts_with = "from_cpms")]
    filename: Option<PathBuf>,
    #[command(flatten)]
    change: ChangeArgs,
}

pub async fn opt_in(args: OptInArgs, live: &Live) -> Result<Exit> {
    let manifest = args.filename.as_ref().map(|path| files::read_manifest(path, &live.scope)).transpose()?;
    let current = live.read_state().await?;
    let mut proposed = current.clone();
    if let Some(manifest) = &manifest {
        proposed.control_plane.spec = manifest.spec.clone();
    }
    let active = current.active_cpms();
    let predecessor = active.filter(|_| args.from_cpms);
    let not_carried = predecessor.map(|set| take_over(set, &mut proposed)).transpose()?;

    let mut change = Change::new(&current, &proposed, Goal::Adopted);
    change
        .warnings
        .extend(not_carried.into_iter().flatten().map(|it| format!("{} cluster: {it}", cpms::KIND)));
    refuse_obstacles(&mut change, &current, &args, active.is_some());
    let mut object = object(live, &proposed, &manifest.unwrap_or_default());
    // The ControlPlane goes first. It does nothing beside an Active set, and if it is refused, the set stays.
    change.edits.extend(match current.is_opted_in {
        true => Edit::of_spec(live, &current, &proposed),
        false => Some(Edit::Create { query: live.control_plane(), object: object.clone() }),
    });
    if let Some(set) = predecessor {
        refuse_unsettled(&mut change, set, &proposed);
        if !set.metadata.is_deleting() {
            change.backup = Some(backup(set, args.save_to, &current, live).await?);
            let query = live.query(Resource::CONTROL_PLANE_MACHINE_SETS, &set.metadata.name);
            change.edits.push(Edit::Delete {
                query,
                seen: set.metadata.clone(),
                dependents: Dependents::Keep,
            });
        }
    }
    if predecessor.is_some() && args.change.dry_run {
        // Applied from Git, it has the controller do what this command would.
        object["metadata"]["annotations"][names::TAKE_OVER_ANNOTATION] = "".into();
    }
    change.document = Some(object);
    change.carry_out(args.change, live).await
}

async fn backup(
    set: &ControlPlaneMachineSet,
    path: Option<PathBuf>,
    current: &ClusterState,
    live: &Live,
) -> Result<Backup> {
    let stored =
        live.client.find(&live.query(Resource::CONTROL_PLANE_MACHINE_SETS, &set.metadata.name)).await?;
    let stored = stored.context("the ControlPlaneMachineSet has just gone. Run the command again")?;
    // The name comes from the cluster, and must not lead to another folder.
    let cluster = current.identity.infrastructure_name.as_deref().filter(|name| is_object_name(name));
    let path = path
        .unwrap_or_else(|| format!("controlplanemachineset-{}.yaml", cluster.unwrap_or("cluster")).into());
    let comment = "Applied again, this set replaces every master that differs from it. `quorate opt-out --to-cpms` replaces none.";
    Backup::of(&stored, comment, path)
}

/// Makes `proposed` the cluster as it is once the set has let go of its Machines.
fn take_over(set: &ControlPlaneMachineSet, proposed: &mut ClusterState) -> Result<Vec<String>> {
    proposed.snapshot.control_plane_machine_set = Ok(None);
    for machine in proposed.snapshot.machines.iter_mut().flatten() {
        machine.metadata.owner_references.retain(|owner| owner.uid != set.metadata.uid);
    }
    cpms::carry_over(set, &proposed.snapshot, &mut proposed.control_plane.spec)
}

fn refuse_obstacles(change: &mut Change, current: &ClusterState, args: &OptInArgs, has_active_set: bool) {
    change.refuse_if(
        current.control_plane.metadata.is_deleting(),
        "This cluster is opting out. Let that end first.",
    );
    change.refuse_if(
        has_active_set && !args.from_cpms,
        "A ControlPlaneMachineSet is Active. Pass --from-cpms to take over from it.",
    );
    let is_obstructed = !change.plan.status.refusals.is_empty() || change.plan.invalid_spec.is_some();
    change.refuse_if(is_obstructed, "Put right what is listed above.");
    change.refuse_if(
        args.from_cpms && !has_active_set && !current.is_opted_in,
        "No ControlPlaneMachineSet is Active, so there is nothing to take over. Leave out --from-cpms.",
    );
    change.refuse_if(
        args.filename.is_some() && current.is_opted_in,
        "This cluster has opted in. Preview the file with `quorate plan -f`, and apply it with kubectl.",
    );
    // A dry run is allowed without the CRD, so that the object can be printed for Git first.
    change.refuse_if(!current.has_crd && !args.change.dry_run, advice::lacks_crd());
}

/// A takeover replaces no master, so the set must have nothing left to do.
fn refuse_unsettled(change: &mut Change, set: &ControlPlaneMachineSet, proposed: &ClusterState) {
    let masters = change.plan.status.machines.len();
    let wanted = set.spec["replicas"].as_u64().filter(|wanted| *wanted != masters as u64);
    change.refuse(
        wanted.map(|it| format!("The {} wants {it} masters and has {masters}. Let it finish.", cpms::KIND)),
    );
    change.refuse_if(
        proposed.control_plane.spec.rollout.strategy == Strategy::RollingUpdate && !change.plan.to_replace.is_empty(),
        "The masters above do not match the ControlPlaneMachineSet, so taking over would replace them. Let it \
         finish, or make it match them.",
    );
}

fn object(live: &Live, proposed: &ClusterState, manifest: &Manifest) -> Value {
    let mut object = live.control_plane().object_with(&proposed.control_plane.spec);
    for (field, entries) in [("labels", &manifest.labels), ("annotations", &manifest.annotations)] {
        if !entries.is_empty() {
            object["metadata"][field] = json!(entries);
        }
    }
    object
}
