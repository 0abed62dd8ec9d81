//! `quorate install`, which also upgrades.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use futures::future::try_join_all;
use quorate_api::names;
use serde_json::{Value, json};

use crate::{
    cli::{
        change::{ChangeArgs, DRY_RUN, Dialogue, refused, wait},
        cluster::{ClusterArgs, Live},
        terminal::{Exit, Format, Output, Tone, print},
    },
    client::{Query, Resource},
    install::{
        component::Component,
        image::Image,
        inventory::{self, Inventory},
        kinds,
        manifests::{self, Manifest},
        obstacles, rollout, trial,
    },
};

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Args)]
#[command(
    mut_arg("wait", |always| always.hide(true)),
    mut_arg("timeout", |it| it.help("Wait for the pods for this long at most [default: 5m]")),
    mut_arg("format", |it| it.help("Print the objects. Text for people then goes to standard error")),
)]
pub struct InstallArgs {
    /// quorate's image, in a registry that the cluster can pull from. With no tag or digest, this release's tag
    #[arg(long, value_name = "REF")]
    image: Image,
    /// Add optional components. Those that are installed already stay
    #[arg(long, value_name = "COMPONENT", value_delimiter = ',')]
    with: Vec<Component>,
    /// Leave optional components out, and remove them if they are installed
    #[arg(long, value_name = "COMPONENT", value_delimiter = ',', hide_possible_values = true)]
    without: Vec<Component>,
    /// With --dry-run and -o: print a first install for this OpenShift release, such as 4.19, and read no cluster
    #[arg(long, visible_alias = "openshift-version", value_name = "RELEASE", value_parser = release, requires = "format")]
    openshift: Option<String>,
    #[command(flatten)]
    change: ChangeArgs,
}

fn release(text: &str) -> Result<String, &'static str> {
    let release = text.trim_start_matches('v');
    let is_one = release.split('.').take(2).filter(|part| part.parse::<u32>().is_ok()).count() == 2;
    is_one.then(|| release.into()).ok_or("write a release of OpenShift, such as 4.19 or 4.19.3")
}

pub async fn install(args: InstallArgs, cluster: &ClusterArgs) -> Result<Exit> {
    let ChangeArgs { dry_run, output, .. } = args.change;
    let (live, inventory) = match &args.openshift {
        Some(release) => {
            ensure!(
                dry_run,
                "--openshift only prints the objects. Add --dry-run, or leave it out to install"
            );
            (None, Inventory::of_a_new_cluster(release)?)
        }
        None => {
            let hint = if dry_run {
                "; or pass --openshift RELEASE to print the objects with no cluster"
            } else {
                ""
            };
            let live = Live::connect(cluster).await.map_err(|error| anyhow!("{error:#}{hint}"))?;
            let inventory = Inventory::read(&live.client).await?;
            (Some(live.with_infrastructure_name().await), inventory)
        }
    };
    let identity = live.as_ref().map(|live| live.identity.clone()).unwrap_or_default();
    let dialogue = Dialogue { output, cluster: &identity };
    if let Some(both) = args.with.iter().find(|it| args.without.contains(it)) {
        return dialogue
            .end_early(refused(&format!("Both --with and --without name {}. Choose one.", both.name())));
    }
    let mut components = inventory.components();
    components.extend(&args.with);
    components.retain(|component| !args.without.contains(component));
    let misfit = obstacles::why_manifests_do_not_fit(&inventory, &cluster.scope(), &components);
    if let Some(why) = misfit.or_else(|| obstacles::wrong_architecture(&inventory, &args.image)) {
        return dialogue.end_early(refused(&why));
    }
    let manifests = manifests_for(&inventory, &components, &args.image)?;
    let heading = heading(&inventory, &components, &args.image);

    // `--dry-run -o` prints the objects for Git. It skips the server's dry run, so it needs no right to write.
    let exit = match live.as_ref().filter(|_| !dry_run || output.format.is_none()) {
        Some(live) => apply(&heading, &manifests, &inventory, &args, live).await?,
        None => {
            live.iter().try_for_each(|live| output.say(Tone::Strong, &live.identity.to_string()))?;
            output.say(Tone::Strong, &heading)?;
            warnings(&inventory, &args)
                .iter()
                .try_for_each(|it| output.say(Tone::Caution, &format!("Warning: {it}")))?;
            dialogue.end(Exit::Done, DRY_RUN)?
        }
    };
    if exit != Exit::Refused {
        print_objects(output, &manifests)?;
    }
    Ok(exit)
}

fn manifests_for(
    inventory: &Inventory,
    components: &BTreeSet<Component>,
    image: &Image,
) -> Result<Vec<Manifest>> {
    let mut manifests = manifests::build(components.iter().copied())?;
    manifests::set_image(&mut manifests, image);
    // The CredentialsRequest of these releases has no such field.
    if inventory.is_older_than((4, 14)) {
        for request in manifests.iter_mut().filter(|it| it.component == Some(Component::CloudCredentials)) {
            json_patch::merge(&mut request.object, &json!({"spec": {"cloudTokenPath": null}}));
        }
    }
    Ok(manifests)
}

async fn apply(
    heading: &str,
    manifests: &[Manifest],
    inventory: &Inventory,
    args: &InstallArgs,
    live: &Live,
) -> Result<Exit> {
    let ChangeArgs { dry_run, yes, timeout, output, .. } = args.change;
    let (client, dialogue) = (&live.client, Dialogue { output, cluster: &live.identity });
    if let Some(why) = obstacles::why_not_now(inventory) {
        return dialogue.end_early(refused(&why));
    }
    let trials = try_join_all(manifests.iter().map(|manifest| trial::of(manifest, inventory, client))).await;
    let mut writes = match obstacles::managed_service(inventory) {
        Some(why) => trials.context(why)?,
        None => trials?,
    };
    writes.retain(|trial| trial.verb.is_some());
    let is_unwanted =
        |entry: &&inventory::Entry| entry.manifest.component.is_some_and(|it| args.without.contains(&it));
    let unwanted = inventory.entries.iter().filter(is_unwanted);
    let deletions: Vec<_> =
        unwanted.filter_map(|it| Some((&it.manifest.query, it.stored.as_ref()?))).collect();

    let changes: Vec<_> = (writes.iter().filter_map(|it| Some((it.verb?, &it.manifest.query))))
        .chain(deletions.iter().map(|(query, _)| ("delete", *query)))
        .map(|(verb, query)| format!("{verb} {}", kinds::title(query)))
        .collect();
    let mut warnings = warnings(inventory, args);
    warnings.extend(writes.iter().filter_map(|trial| trial.warning.clone()));
    dialogue.show_plan(heading, &changes, &warnings)?;
    if changes.is_empty() {
        output.say(Tone::Plain, "Every object is already as asked.")?;
    }
    if let Some(ending) = dialogue.confirm("Go ahead?", dry_run, yes || changes.is_empty())? {
        return dialogue.end_early(ending);
    }

    let half_made = "the install is half made, which harms no master; run it again once this is put right";
    for Manifest { query, object, .. } in writes.iter().map(|trial| trial.manifest) {
        client.apply(query, object, true).await.context(half_made)?;
    }
    for (query, seen) in deletions {
        inventory::delete(client, query, seen).await.context(half_made)?;
    }
    if let Some((exit, why)) =
        wait::until_clear(timeout, output, async || rollout::why_unfinished(client).await).await?
    {
        dialogue.end(exit, &why)?;
        let advice = "The objects are applied. Run the command again to go on waiting, or to name another image. To \
                      see the pods:";
        let pods = format!("kubectl -n {} describe pods -l app.kubernetes.io/name=quorate", names::NAMESPACE);
        return dialogue.next(advice, &pods).map(|()| exit);
    }
    dialogue.end(Exit::Done, "quorate is running.")?;
    let (advice, command) = next_step(inventory, live).await?;
    dialogue.next(advice, command).map(|()| Exit::Done)
}

fn heading(inventory: &Inventory, components: &BTreeSet<Component>, image: &Image) -> String {
    let running = inventory
        .deployment()
        .and_then(|it| it["spec"]["template"]["spec"]["containers"][0]["image"].as_str());
    let replaced = running.filter(|running| *running != image.to_string());
    let names: Vec<_> = components.iter().map(|component| component.name()).collect();
    format!(
        "quorate {VERSION} for OpenShift {}, with the image {image}{}. Components: {}.",
        inventory.version.as_ref().map(|version| version.running()).unwrap_or_default(),
        replaced.map(|old| format!(" in place of {old}")).unwrap_or_default(),
        if names.is_empty() { "none".into() } else { names.join(", ") },
    )
}

fn warnings(inventory: &Inventory, args: &InstallArgs) -> Vec<String> {
    let other_release = args.image.other_release().map(|release| {
        format!("The tag names release {release}, and these are the manifests of {VERSION}. Use that release's command line.")
    });
    let gains_etcd = args.with.contains(&Component::EtcdAccess)
        && !inventory.components().contains(&Component::EtcdAccess);
    let etcd = "etcd-access lets quorate's account read etcd's client certificate, and so every Secret.";
    let of_cluster =
        [obstacles::managed_service(inventory), obstacles::doubtful_architecture(inventory, &args.image)];
    of_cluster.into_iter().flatten().chain(other_release).chain(gains_etcd.then(|| etcd.into())).collect()
}

async fn next_step(inventory: &Inventory, live: &Live) -> Result<(&'static str, &'static str)> {
    if !inventory.control_planes.is_empty() {
        return Ok(("This cluster has opted in already. To see how it is:", "quorate status"));
    }
    let rival = Query::all(Resource::CONTROL_PLANE_MACHINE_SETS).within(names::NAMESPACE).named("cluster");
    Ok(match live.client.find(&rival).await?.is_some_and(|set| set["spec"]["state"] == "Active") {
        true => (
            "No master has changed. Take over from the ControlPlaneMachineSet:",
            "quorate opt-in --from-cpms",
        ),
        false => ("No master has changed. Opt in, which replaces none:", "quorate opt-in"),
    })
}

/// Both forms are what `kubectl apply -f` takes.
fn print_objects(output: Output, manifests: &[Manifest]) -> Result<()> {
    let objects: Vec<&Value> = manifests.iter().map(|manifest| &manifest.object).collect();
    let documents = match output.format {
        None => return Ok(()),
        Some(Format::Json) => {
            vec![output.render(&json!({"apiVersion": "v1", "kind": "List", "items": objects}), |_| ())?]
        }
        Some(Format::Yaml) => objects.iter().map(|it| output.render(it, |_| ())).collect::<Result<_>>()?,
    };
    print(&documents.join("---\n"))
}
