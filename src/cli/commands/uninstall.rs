//! `quorate uninstall`.

use anyhow::{Context, Result, ensure};
use clap::Args;
use quorate_api::names;
use serde_json::Value;

use super::opt_out::{OptOutArgs, opt_out};
use crate::{
    cli::{
        change::{ChangeArgs, Dialogue, can_ask, refused, wait},
        cluster::Live,
        terminal::{Exit, Output},
    },
    client::{Query, Resource},
    gitops,
    install::{
        inventory::{self, Inventory},
        kinds, obstacles,
    },
};

const HALF_MADE: &str =
    "the uninstall is half made, which harms no master; run it again once this is put right";

#[derive(Args)]
pub struct UninstallArgs {
    /// If the cluster has opted in, opt out first and wait for that
    #[arg(long)]
    opt_out: bool,
    /// Show what would be removed, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask. This alone does not opt out
    #[arg(short, long)]
    yes: bool,
    /// Wait for each step for this long at most [default: 5m, and no limit on opting out]
    #[arg(long, value_name = "DURATION")]
    timeout: Option<quorate_api::Duration>,
}

pub async fn uninstall(args: UninstallArgs, live: &Live) -> Result<Exit> {
    let (client, output) = (&live.client, Output { format: None });
    let dialogue = Dialogue { output, cluster: &live.identity };
    let inventory = Inventory::read(client).await?;
    let is_opted_in = !inventory.control_planes.is_empty();
    let may_opt_out = args.opt_out || (can_ask() && !args.yes);
    let refusal =
        obstacles::other_scope(&live.scope).or_else(|| obstacles::managed_by_olm(&inventory)).or_else(|| {
            inventory
                .control_planes
                .iter()
                .find_map(|it| why_it_blocks_uninstall(it, &inventory, may_opt_out))
        });
    if let Some(why) = refusal {
        return dialogue.end_early(refused(&why));
    }

    // The Deployment goes before its permissions, and they go before the Lease, which a last pod could make again.
    let own = inventory.entries.iter().filter(|entry| !entry.is_foreign());
    let (lease, mut to_delete) =
        (live.lease(), Vec::from_iter(own.filter_map(|it| Some((&it.manifest.query, it.stored.as_ref()?)))));
    to_delete.sort_by_key(|(query, _)| (query.resource != kinds::CRDS, query.resource != kinds::DEPLOYMENTS));
    let has_lease = client.find(&lease).await?.is_some();
    let queries = to_delete.iter().map(|(query, _)| *query).chain(has_lease.then_some(&lease));
    let changes: Vec<_> = queries.map(|query| format!("delete {}", kinds::title(query))).collect();
    if changes.is_empty() {
        return dialogue.end(Exit::Done, "quorate is not installed. Nothing was changed.");
    }
    if !is_opted_in && has_masters_sets(live).await? {
        return dialogue.end_early(refused(NOT_HANDED_BACK));
    }
    let (heading, question) = match is_opted_in {
        true => (
            "This cluster has opted in. quorate can go only once it has opted out.",
            "Opt out first, and then uninstall?",
        ),
        false => ("This removes quorate. Every master keeps running.", "Go ahead?"),
    };
    dialogue.show_plan(heading, &changes, &warnings(&inventory))?;
    if let Some(ending) = dialogue.confirm(question, args.dry_run, args.yes)? {
        return dialogue.end_early(ending);
    }
    if is_opted_in {
        // It shows its own plan, and asks its own question.
        let change = ChangeArgs { dry_run: false, yes: args.yes, wait: true, timeout: args.timeout, output };
        let exit = opt_out(OptOutArgs { force: false, to_cpms: false, change }, live).await?;
        if exit != Exit::Done {
            return dialogue
                .end(exit, "quorate is still installed. Uninstall again once the cluster has opted out.");
        }
    }

    // The prompt may have waited for hours, and someone may have opted in since.
    ensure!(
        inventory::control_planes(client).await?.is_empty(),
        "the cluster has opted in meanwhile, so nothing was removed; run the command again"
    );
    for (query, seen) in to_delete {
        inventory::delete(client, query, seen).await.context(HALF_MADE)?;
        // If a ControlPlane slips in even now, the CRD waits for it, and the controller must stay to hand it back.
        if query.resource == kinds::CRDS {
            let remains = async || Ok(client.find(query).await?.map(|_| "Waiting for the CRD to go.".into()));
            if let Some((exit, why)) =
                wait::until_clear(args.timeout, output, remains).await.context(HALF_MADE)?
            {
                return dialogue
                    .end(exit, &format!("{why} The rest stays until then. Run the command again."));
            }
        }
    }
    if let Some(seen) = client.find(&lease).await.context(HALF_MADE)? {
        inventory::delete(client, &lease, &seen).await.context(HALF_MADE)?;
    }
    dialogue.end(Exit::Done, "quorate is uninstalled. Every master keeps running.")
}

/// None if this command can have the controller hand the masters back.
fn why_it_blocks_uninstall(
    control_plane: &Value,
    inventory: &Inventory,
    may_opt_out: bool,
) -> Option<String> {
    let namespace = control_plane["metadata"]["namespace"].as_str().unwrap_or_default();
    let has_pod = inventory.deployment().is_some_and(|it| it["status"]["readyReplicas"].as_i64() > Some(0));
    let remedy = match (namespace == names::NAMESPACE, has_pod, may_opt_out) {
        (false, ..) => &format!("Delete the one in the namespace {namespace} first."),
        (_, false, _) => {
            "No quorate pod is Ready to hand the masters back, so run `quorate opt-out --force` first."
        }
        (.., false) => "Run `quorate opt-out --wait` first, or pass --opt-out.",
        (true, true, true) => return None,
    };
    Some(format!(
        "A ControlPlane exists, and without quorate its hooks would hold any master that is deleted. {remedy}"
    ))
}

fn warnings(inventory: &Inventory) -> Vec<String> {
    let tool = inventory.stored().find_map(|(_, object)| gitops::tracker(object, ""));
    let foreign = inventory.entries.iter().filter(|entry| entry.is_foreign());
    let left = foreign
        .map(|it| format!("{} stays, since it lacks quorate's label.", kinds::title(&it.manifest.query)));
    let tracked =
        tool.map(|tool| format!("{tool} tracks quorate, and may put it back. Take it out of Git as well."));
    left.chain(tracked).collect()
}

const NOT_HANDED_BACK: &str = "The masters are still in quorate's MachineSets and have its hooks, as when a \
                               ControlPlane's finalizer was removed by hand. Run `quorate opt-in` and then \
                               `quorate opt-out --wait` to hand them back first.";

async fn has_masters_sets(live: &Live) -> Result<bool> {
    let sets =
        inventory::list(&live.client, &Query::all(Resource::MACHINE_SETS).within(names::NAMESPACE)).await?;
    Ok(sets.iter().flatten().any(|set| set["metadata"]["labels"].get(names::SLOT_LABEL).is_some()))
}
