//! Reads a cluster from files: each `Source`'s query is answered as the API server would answer it.

mod manifest;
mod parse;
mod read;
mod slim;
mod walk;

pub use manifest::{Manifest, read_manifest};
pub use read::is_standard_input;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use chrono::DateTime;
use kube::core::SelectorExt;
use quorate_api::{Time, Workers};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    client::{Query, Resource},
    model::{CLUSTER_LABEL, Event, Labels, Observed, ROLE_LABEL, Scope, Unreadable},
    observe::{self, Listing, Listings, Readiness, Source},
};

use read::{name_of, objects_in};

/// The fields that say when something happened, as against when it is due.
const PAST_TIMES: &[&str] = &[
    "creationTimestamp",
    "lastTransitionTime",
    "lastHeartbeatTime",
    "lastUpdated",
    "lastUpdateTime",
    "time",
];

#[derive(Default)]
pub struct Dump {
    objects: Vec<Value>,
    pub events: Vec<Event>,
    /// The latest moment that the files speak of.
    pub time: Option<Time>,
}

impl Dump {
    pub fn read(paths: &[PathBuf], scope: &Scope) -> Result<Self> {
        // A Node's Events are in the default namespace.
        let events = [observe::all_events(scope), observe::all_events(scope).within("default")];
        let queries: Vec<_> = Source::all_queries(scope).chain(events).collect();
        let (mut dump, mut found) = (Self::default(), 0);
        for path in paths {
            if is_standard_input(path) || !path.is_dir() {
                found += dump.take_in(path, objects_in(path, |_| true)?, &queries)?;
                continue;
            }
            for file in walk::files(path, &queries)? {
                if file.ends_with(walk::TIMESTAMP) {
                    dump.time = dump.time.max(gathered_at(&file));
                } else {
                    found +=
                        dump.take_in(&file, objects_in(&file, |text| may_answer(text, &queries))?, &queries)?;
                }
            }
        }
        let names: Vec<_> = paths.iter().map(|path| name_of(path)).collect();
        ensure!(
            found > 0,
            "found no Kubernetes object to plan from in {}. Name the output of `oc get -o yaml` or `-o json`, or \
             a must-gather folder",
            names.join(", ")
        );
        let clusters = dump.clusters();
        ensure!(
            clusters.len() <= 1,
            "found the objects of several clusters in {}: {}. Name the files of one",
            names.join(", "),
            Vec::from_iter(clusters).join(", ")
        );
        Ok(dump)
    }

    /// The clusters' IDs. An ID that only one master carries is taken for a wrong label, and not for a second cluster.
    fn clusters(&self) -> BTreeSet<&str> {
        let mut masters: BTreeMap<&str, BTreeSet<_>> = BTreeMap::new();
        for object in self.objects.iter().filter(|object| object["kind"] == Resource::MACHINES.kind) {
            let (name, labels) = (object["metadata"]["name"].as_str(), &object["metadata"]["labels"]);
            if let Some(id) = labels[CLUSTER_LABEL].as_str().filter(|_| labels[ROLE_LABEL] == "master") {
                masters.entry(id).or_default().insert(name);
            }
        }
        let named: BTreeSet<_> = self
            .objects
            .iter()
            .filter_map(|object| object["status"]["infrastructureName"].as_str())
            .collect();
        let labelled = masters.into_iter().filter(|(_, names)| names.len() > 1).map(|(id, _)| id).collect();
        std::cmp::max_by_key(named, labelled, BTreeSet::len)
    }

    /// Of two objects with one name, the later counts.
    pub fn listings(&self, scope: &Scope) -> Listings {
        let mut listings = Listings::new();
        for source in Source::ALL {
            let Some(query) = source.query(scope, &listings) else { continue };
            listings.insert(*source, self.listing(&query));
        }
        listings
    }

    pub fn listing(&self, query: &Query) -> Listing {
        let selected = self.objects.iter().filter(|object| is_asked_for(object, query)).filter(|object| {
            // Labels that are not text make the object malformed, which the plan then says.
            Option::<Labels>::deserialize(&object["metadata"]["labels"])
                .map_or(true, |labels| query.labels.matches(&labels.unwrap_or_default()))
        });
        Listing::of(query.resource, selected.cloned(), "")
    }

    /// Files with no worker Node were probably dumped without them, so the count is unknown rather than 0.
    pub fn count_workers(&self, workers: &Workers) -> Observed<usize> {
        let nodes = self.objects.iter().filter(|object| object["kind"] == Resource::NODES.kind);
        let by_name: BTreeMap<_, _> = nodes.map(|node| (node["metadata"]["name"].as_str(), node)).collect();
        let count = |workers: &Workers| {
            let selector = observe::worker_selector(workers)?;
            let counts = |node: &&&Value| {
                selector.matches(&Labels::deserialize(&node["metadata"]["labels"]).unwrap_or_default())
                    && (!workers.ready_only || Readiness::deserialize(**node).is_ok_and(|it| it.is_ready()))
            };
            Ok(by_name.values().filter(counts).count())
        };
        match count(&Workers::default())? {
            0 => Err(Unreadable("The files hold no worker Nodes to count.".into())),
            _ => count(workers),
        }
    }

    fn take_in(&mut self, path: &Path, objects: Vec<Value>, queries: &[Query]) -> Result<usize> {
        let found = objects.len();
        for (index, object) in objects.iter().enumerate() {
            check_identity(object, queries)
                .with_context(|| format!("cannot read object {} of {}", index + 1, name_of(path)))?;
        }
        for mut object in objects.into_iter().filter(|it| queries.iter().any(|query| is_asked_for(it, query)))
        {
            if object["kind"] == Resource::EVENTS.kind {
                self.events.extend(observe::decode_event(&object));
                continue;
            }
            self.time = self.time.max(latest_time(&object));
            observe::drop_bulk(&mut object);
            add_missing_uids(&mut object);
            self.objects.push(object);
        }
        Ok(found)
    }
}

/// Whether the text mentions any queried kind. This costs far less than parsing it.
fn may_answer(text: &str, queries: &[Query]) -> bool {
    queries.iter().any(|query| {
        text.contains(query.resource.kind)
            && text.contains(query.resource.group)
            && query.name.as_ref().is_none_or(|name| text.contains(name))
    })
}

/// An object with a mistyped kind, or with no name, would otherwise be left out without a word.
fn check_identity(object: &Value, queries: &[Query]) -> Result<()> {
    let (kind, name) = (object["kind"].as_str().unwrap_or_default(), &object["metadata"]["name"]);
    let is_word = !kind.is_empty() && kind.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    ensure!(is_word || name.is_null(), "the kind of {name} is {kind:?}, which is no kind. Correct it");
    if let Some(meant) = queries.iter().map(|it| it.resource.kind).find(|it| it.eq_ignore_ascii_case(kind)) {
        ensure!(meant == kind, "the kind of {name} is {kind:?}. Write {meant}");
        ensure!(
            name.as_str().is_some_and(|name| !name.is_empty()),
            "this {kind} has no metadata.name. Add it"
        );
    }
    Ok(())
}

/// Owners are matched by UID, which a file that was written by hand leaves out. The name stands in for it.
fn add_missing_uids(object: &mut Value) {
    let add = |named: &mut Value| {
        if let Some((name, fields)) = named.get("name").cloned().zip(named.as_object_mut()) {
            fields.entry("uid").or_insert(name);
        }
    };
    let Some(metadata) = object.get_mut("metadata") else { return };
    add(metadata);
    metadata.get_mut("ownerReferences").and_then(Value::as_array_mut).into_iter().flatten().for_each(add);
}

/// Labels are not checked here. An object that was written for `kubectl apply` may leave its namespace out.
fn is_asked_for(object: &Value, query: &Query) -> bool {
    let metadata = &object["metadata"];
    let group = object["apiVersion"].as_str().map(|it| it.split_once('/').map_or("", |(group, _)| group));
    let namespaces = query.namespace.as_deref().zip(metadata["namespace"].as_str());
    object["kind"] == query.resource.kind
        && group.is_none_or(|group| group == query.resource.group)
        && namespaces.is_none_or(|(wanted, own)| wanted == own)
        && query.name.as_ref().is_none_or(|name| metadata["name"] == *name)
}

fn latest_time(value: &Value) -> Option<Time> {
    match value {
        Value::Object(fields) => (fields.iter().filter(|(key, _)| *key != "spec"))
            .filter_map(|(key, field)| match field.as_str() {
                Some(text) if PAST_TIMES.contains(&key.as_str()) => text.parse().ok(),
                _ => latest_time(field),
            })
            .max(),
        Value::Array(items) => items.iter().filter_map(latest_time).max(),
        _ => None,
    }
}

/// A must-gather notes its start and its end as Go prints them: `2027-01-09 02:00:00.5 +0100 CET m=+0.1`.
fn gathered_at(file: &Path) -> Option<Time> {
    let text = read::text_of(File::open(file).ok()?).ok()?;
    let time = |line| DateTime::parse_and_remainder(line, "%Y-%m-%d %H:%M:%S%.f %z").ok();
    text.lines().filter_map(time).map(|(time, _)| time.to_utc()).max()
}
