//! `gather`: what a bug report needs, as a folder that `plan --from` reads. It asks for no Secret.

mod redact;

use std::{
    fs,
    io::{ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use chrono::{SubsecRound, Utc};
use clap::Args;
use kube::core::Expression;
use quorate_api::{Time, names};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    cli::{
        cluster::{Identity, Live},
        terminal::{Exit, Output, Screen, Tone, print},
    },
    client::{Query, Resource},
    json::items,
    model::MASTER_NODE_LABEL,
    observe::{self, Listing, Listings, Source},
};
use redact::Redactor;

/// A placeholder Node is written for each worker, so an absurd count from the API server is capped.
const MAX_WORKERS: usize = 100_000;

#[derive(Args)]
pub struct GatherArgs {
    /// A folder that is new or empty
    folder: PathBuf,
    #[command(flatten)]
    output: Output,
}

/// `about.json`, and the document of `-o`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct About {
    cluster: Identity,
    gathered_at: Time,
    command_line_version: &'static str,
    /// That of the controller which last held the Lease.
    controller_version: Option<String>,
    controller_images: Vec<String>,
    open_shift_version: Option<String>,
    /// Why each kind that is left out could not be read.
    unreadable: Vec<String>,
}

/// The objects of one file.
struct Part {
    name: String,
    resource: Resource,
    listing: Listing,
}

pub async fn gather(GatherArgs { folder, output }: GatherArgs, live: &Live) -> Result<Exit> {
    check_is_free(&folder)?;
    let (about, parts) = read(live).await;
    let is_empty = parts.iter().all(|part| part.listing.objects().next().is_none());
    let cause =
        about.unreadable.first().map_or("It has none of the kinds that quorate reads.", String::as_str);
    ensure!(!is_empty, "nothing could be read of the cluster, so no bundle was written. {cause}");
    write(&folder, &about, parts)
        .with_context(|| format!("cannot write to {}; name another folder", folder.display()))?;
    print(&output.render(&about, |screen| draw(screen, &about, &folder))?)?;
    Ok(Exit::Done)
}

/// `plan --from` reads the whole folder, so older files in it would be mixed with these.
fn check_is_free(folder: &Path) -> Result<()> {
    let is_free = match fs::read_dir(folder) {
        Ok(mut entries) => entries.next().is_none(),
        Err(error) => error.kind() == ErrorKind::NotFound,
    };
    ensure!(is_free, "{} is not an empty folder. Name a new one", folder.display());
    Ok(())
}

async fn read(live: &Live) -> (About, Vec<Part>) {
    let (scope, client) = (&live.scope, &live.client);
    let ours = Expression::Equal("app.kubernetes.io/name".into(), "quorate".into());
    let pods = Query::all(Resource::PODS).within(&scope.namespace).labelled(ours);
    let (lease, events, every_worker) =
        (live.lease(), observe::all_events(scope), quorate_api::Workers::default());
    let (mut listings, lease, pods, events, workers) = tokio::join!(
        live.listings(),
        Listing::read(client, &lease),
        Listing::read(client, &pods),
        Listing::read(client, &events),
        observe::count_workers(client, &every_worker)
    );
    let snapshot = observe::snapshot(&listings, scope, Utc::now());
    let containers = pods.objects().filter_map(|pod| pod["spec"]["containers"].as_array()).flatten();
    let mut images: Vec<String> = containers.filter_map(|it| it["image"].as_str().map(Into::into)).collect();
    images.sort();
    images.dedup();
    let version =
        lease.objects().find_map(|it| it["metadata"]["annotations"][names::VERSION_ANNOTATION].as_str());
    let mut about = About {
        cluster: live.identity.clone().named_by(&snapshot),
        gathered_at: snapshot.now.trunc_subsecs(3),
        command_line_version: env!("CARGO_PKG_VERSION"),
        controller_version: version.map(Into::into),
        controller_images: images,
        open_shift_version: snapshot.cluster_version.iter().flatten().map(|it| it.running().into()).next(),
        unreadable: Vec::from_iter(workers.clone().err().map(|unreadable| unreadable.0)),
    };
    let part = |name: &str, resource, listing| Part { name: name.to_lowercase(), resource, listing };
    let mut parts = vec![
        part("events", Resource::EVENTS, about_masters(events, &listings)),
        part("lease", Resource::LEASES, lease),
        part("controller", Resource::PODS, pods),
    ];
    let filter = snapshot.control_plane.iter().flatten().find_map(|it| it.spec.autoscaling.as_ref());
    if filter.is_some_and(|it| it.workers != every_worker) {
        let has_addresses = listings.remove(&Source::WorkerNodes).is_some();
        parts.push(part("workernodes", Resource::NODES, countable_workers(live, has_addresses).await));
    } else if !listings.contains_key(&Source::WorkerNodes) {
        // Autoscaling needs their number, and nothing else about them.
        let nameless = (0..workers.unwrap_or(0).min(MAX_WORKERS))
            .map(|it| json!({"metadata": {"name": format!("worker-{it}")}}));
        parts.push(part("workernodes", Resource::NODES, Listing::of(Resource::NODES, nameless, "")));
    }
    let resources = listings.keys().filter_map(|it| Some((*it, it.query(scope, &listings)?.resource)));
    let (resources, mut redactor) = (Vec::from_iter(resources), Redactor::default());
    redactor.listings(&mut listings, scope);
    parts.iter_mut().for_each(|part| redactor.listing(part.resource, &mut part.listing));
    for (source, resource) in resources {
        parts.extend(listings.remove(&source).map(|it| part(&format!("{source:?}"), resource, it)));
    }
    for part in &parts {
        if let Listing::Failed(why) = &part.listing {
            about.unreadable.push(why.clone());
        }
    }
    (about, parts)
}

/// Each worker's name and labels, and whether it is Ready, which is all that `autoscaling.workers` can ask about.
async fn countable_workers(live: &Live, has_addresses: bool) -> Listing {
    let query = Query::all(Resource::NODES).labelled(Expression::DoesNotExist(MASTER_NODE_LABEL.into()));
    let keep = |node: Value| {
        let (metadata, status) = (&node["metadata"], &node["status"]);
        let ready = Vec::from_iter(items(&status["conditions"]).iter().filter(|it| it["type"] == "Ready"));
        let status = json!({"conditions": ready, "addresses": has_addresses.then(|| &status["addresses"])});
        let kept =
            json!({"metadata": {"name": metadata["name"], "labels": metadata["labels"]}, "status": status});
        Some((metadata["name"].as_str()?.to_owned(), kept))
    };
    match live.client.list_keeping(&query, keep).await {
        Ok((resource_version, kept)) => {
            Listing::Objects { by_name: Arc::new(kept.into_iter().collect()), resource_version }
        }
        Err(error) => Listing::Failed(error.to_string()),
    }
}

/// The Events of the masters, present and former, and of quorate's own objects.
fn about_masters(mut events: Listing, listings: &Listings) -> Listing {
    let objects = |source| listings.get(&source).into_iter().flat_map(Listing::objects);
    let present = [Source::ControlPlane, Source::Machines, Source::MachineSets].into_iter().flat_map(objects);
    let history = objects(Source::ControlPlane).filter_map(|it| it["status"]["history"].as_array()).flatten();
    let health_check = json!(names::HEALTH_CHECK);
    let subjects: Vec<_> = (present.map(|it| &it["metadata"]["name"]))
        .chain(history.flat_map(|past| [&past["machine"], &past["newMachine"]]))
        .chain([&health_check])
        .collect();
    if let Listing::Objects { by_name, .. } = &mut events {
        Arc::make_mut(by_name).retain(|_, event| subjects.contains(&&event["involvedObject"]["name"]));
    }
    events
}

fn write(folder: &Path, about: &About, parts: Vec<Part>) -> Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let save = |name: &str, text: String| {
        fs::File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(folder.join(name))?
            .write_all(text.as_bytes())
    };
    for Part { name, listing, .. } in parts {
        let items: Vec<_> = listing.objects().filter(|it| it.is_object()).collect();
        if !items.is_empty() {
            let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
            save(&(name + ".json"), format!("{list:#}\n"))?;
        }
    }
    // In a must-gather's form, so that the files are judged as of now.
    save("timestamp", about.gathered_at.format("%F %T%.f %z\n").to_string())?;
    Ok(save("about.json", serde_json::to_string_pretty(about)? + "\n")?)
}

fn draw(screen: &mut Screen, about: &About, folder: &Path) {
    screen.line(Tone::Strong, &about.cluster.to_string());
    let controller = about.controller_version.as_deref().unwrap_or("unknown, since no Lease names it");
    screen
        .say(Tone::Plain, &format!("Command line {}, controller {controller}.", about.command_line_version));
    for why in &about.unreadable {
        screen.hang(Tone::Caution, "Left out: ", why);
    }
    screen.say(
        Tone::Good,
        &format!(
            "Wrote {}. It has no Secret and no user data, but it does have names, addresses, cloud IDs and error messages: read it \
             before you share it. `quorate plan --from` reads it.",
            folder.display()
        ),
    );
}
