//! Keeps of an object only the text that kept.txt lists as harmless.

use std::collections::BTreeMap;

use quorate_api::{Time, names};
use serde_json::{Value, json};

use crate::{
    client::Resource,
    model::Scope,
    observe::{self, Listing, Listings, Source},
    plan::steering,
};

const KEPT: &str = include_str!("kept.txt");
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Equal texts get equal stand-ins, so that a master is outdated in the bundle only if it is in the cluster.
#[derive(Default)]
pub struct Redactor(BTreeMap<String, usize>);

/// The pointers of a section of that file.
fn section(name: &str) -> Vec<&'static str> {
    let mut sections = KEPT.split("\n[").skip(1).filter_map(|section| section.split_once(']'));
    let found = sections.find(|(title, _)| *title == name || title.split(' ').any(|kind| kind == name));
    found.map(|(_, pointers)| pointers.split_whitespace().collect()).unwrap_or_default()
}

fn covers(pattern: &str, pointer: &str) -> bool {
    let mut names = pointer.split('/');
    pattern.split('/').all(|wanted| names.next().is_some_and(|name| wanted == "*" || wanted == name))
}

fn below(pointer: &str, name: &str) -> String {
    format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1"))
}

/// The fields that hold sentences, which can quote anything.
const PROSE: [&str; 4] = ["/message", "/errorMessage", "/lastError", "/because"];

fn digests(listings: &Listings, scope: &Scope) -> Vec<String> {
    let snapshot = observe::snapshot(listings, scope, Time::default());
    snapshot.control_plane.iter().flatten().flat_map(|it| steering::digests(&snapshot, it)).collect()
}

impl Redactor {
    /// Status knows a change that has failed, or is under way, by a digest. That must fit the redacted spec.
    pub fn listings(&mut self, listings: &mut Listings, scope: &Scope) {
        let before = digests(listings, scope);
        let resources = listings.keys().map(|it| it.query(scope, listings).map(|query| query.resource));
        for (resource, listing) in Vec::from_iter(resources).into_iter().zip(listings.values_mut()) {
            match resource {
                Some(resource) => self.listing(resource, listing),
                None => *listing = Listing::NotServed,
            }
        }
        let renewals = Vec::from_iter(before.into_iter().zip(digests(listings, scope)));
        for control_plane in
            listings.get_mut(&Source::ControlPlane).into_iter().flat_map(Listing::objects_mut)
        {
            control_plane.get_mut("status").into_iter().for_each(|status| renew(status, &renewals));
        }
    }

    pub fn listing(&mut self, resource: Resource, listing: &mut Listing) {
        for object in listing.objects_mut() {
            *object = observe::unpack(object);
            if object.is_object() {
                (object["apiVersion"], object["kind"]) =
                    (json!(resource.api_version()), json!(resource.kind));
                self.object(object);
            }
        }
    }

    fn object(&mut self, object: &mut Value) {
        if object["kind"] == "Pod" {
            object["spec"] = json!({"nodeName": object["spec"]["nodeName"]});
            object["status"] = json!({"conditions": object["status"]["conditions"]});
        }
        // Earlier patches are kept there as text, and no plan depends on them.
        object.get_mut("status").and_then(Value::as_object_mut).and_then(|status| status.remove("templates"));
        let kept = [section("every object"), section(object["kind"].as_str().unwrap_or_default())].concat();
        self.visit(object, "", &kept);
    }

    fn visit(&mut self, value: &mut Value, pointer: &str, kept: &[&str]) {
        match value {
            Value::String(text) if kept.iter().any(|pattern| covers(pattern, pointer)) => {
                *text = match PROSE.iter().any(|field| pointer.ends_with(field)) {
                    true => text.split_inclusive(char::is_whitespace).map(harmless_part).collect(),
                    // A provider ID has the form of a URL too, and is a name.
                    false if text.to_lowercase().starts_with("http") => harmless_part(text),
                    false => return,
                }
            }
            Value::String(text) if !text.is_empty() => {
                let next = self.0.len() + 1;
                *text = format!("redacted-{}", self.0.entry(std::mem::take(text)).or_insert(next));
            }
            Value::Array(operations) if pointer.ends_with("/providerSpecPatch") => {
                for operation in operations {
                    let path = operation["path"].as_str().unwrap_or_default().to_owned();
                    operation.get_mut("value").into_iter().for_each(|it| self.provider_spec(it, &path));
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.visit(item, &format!("{pointer}/{index}"), kept);
                }
            }
            Value::Object(annotations) if pointer.ends_with("/metadata/annotations") => {
                annotations.remove(LAST_APPLIED);
                annotations.iter_mut().for_each(|(key, value)| self.annotation(key, value));
            }
            Value::Object(fields) => {
                for (name, field) in fields {
                    match name == "value" && pointer.ends_with("/providerSpec") {
                        true => self.provider_spec(field, ""),
                        false => self.visit(field, &below(pointer, name), kept),
                    }
                }
            }
            _ => {}
        }
    }

    /// `pointer` says which part of one it is.
    fn provider_spec(&mut self, value: &mut Value, pointer: &str) {
        self.visit(value, pointer, &section("providerSpec"));
    }

    /// quorate's own hold times, names and digests, or else providerSpecs as JSON. Only the reason is a person's words.
    fn annotation(&mut self, key: &str, value: &mut Value) {
        let is_own = key.starts_with(names::PREFIX) && key != names::REASON_ANNOTATION;
        match value.as_str().and_then(|text| serde_json::from_str(text).ok()) {
            Some(Value::Object(mut fields)) if is_own => {
                for (name, field) in &mut fields {
                    self.provider_spec(
                        field,
                        &if name.starts_with('/') { name.clone() } else { below("", name) },
                    );
                }
                *value = Value::from(fields).to_string().into();
            }
            _ if is_own => self.visit(value, "", &[""]),
            _ => self.visit(value, &below("", key), &section("annotations")),
        }
    }
}

fn renew(value: &mut Value, renewals: &[(String, String)]) {
    match value {
        Value::String(text) if let Some((_, new)) = renewals.iter().find(|(old, _)| old == text) => {
            text.clone_from(new)
        }
        Value::Array(items) => items.iter_mut().for_each(|item| renew(item, renewals)),
        Value::Object(fields) => fields.values_mut().for_each(|field| renew(field, renewals)),
        _ => {}
    }
}

/// A URL's login, path or query can be a credential, and so can what follows `=`.
fn harmless_part(word: &str) -> String {
    let (word, space) = word.split_at(word.trim_end().len());
    match (word.split_once("://"), word.split_once('=')) {
        (Some((scheme, rest)), _) if !scheme.contains('=') => {
            let (authority, path) = rest.split_once(['/', '?', '#']).unwrap_or((rest, ""));
            // What seems a host may be the start of a password that has a slash in it.
            let host = authority.rsplit('@').next().filter(|_| !path.contains('@'));
            format!("{scheme}://{}{space}", host.unwrap_or("redacted"))
        }
        (_, Some((name, _))) => format!("{name}=redacted{space}"),
        _ => format!("{word}{space}"),
    }
}

#[cfg(test)]
mod tests {
    use std::path::PathBuf;

    use super::*;
    use crate::{cli::cluster::files::Dump, json::leaves, plan::preview::preview};

    const MARKER: &str = "hunter2";

    /// Each case's objects, as `gather` has them.
    fn cases() -> impl Iterator<Item = (PathBuf, Listings)> {
        let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases")).unwrap();
        folder.map(|entry| entry.unwrap().path()).map(|path| {
            let dump = Dump::read(std::slice::from_ref(&path), &Scope::default()).unwrap();
            (path, dump.listings(&Scope::default()))
        })
    }

    fn objects(listings: &mut Listings) -> impl Iterator<Item = &mut Value> {
        listings.values_mut().flat_map(Listing::objects_mut).filter(|object| object["kind"].is_string())
    }

    /// Adds text under new names too, since a cluster has fields that no case does.
    fn plant(value: &mut Value, random: &mut fastrand::Rng) {
        match value {
            Value::String(text) => text.push_str(MARKER),
            Value::Array(items) => items.iter_mut().for_each(|item| plant(item, random)),
            Value::Object(fields) => {
                fields.values_mut().for_each(|field| plant(field, random));
                let name = ["note", "url", "value", "message", "args", "name"][random.usize(..6)];
                fields.entry(name).or_insert(
                    [json!(MARKER), json!([MARKER]), json!({"name": MARKER})][random.usize(..3)].clone(),
                );
            }
            _ => {}
        }
    }

    #[test]
    fn a_marker_in_every_string_of_every_object_is_found_only_where_the_list_says() {
        let (mut random, mut found, mut planted) = (fastrand::Rng::with_seed(7), 0, 0);
        let marked = |object: &Value| -> Vec<String> {
            leaves(object)
                .into_iter()
                .filter(|(_, it)| it.to_string().contains(MARKER))
                .map(|it| it.0)
                .collect()
        };
        for (_, mut listings) in cases() {
            for object in objects(&mut listings) {
                let kind = object["kind"].clone();
                plant(object, &mut random);
                object["kind"] = kind.clone();
                planted += marked(object).len();
                Redactor::default().object(object);
                for pointer in marked(object) {
                    let (part, within) = match (
                        pointer.split_once("/providerSpec/value"),
                        pointer.split_once("/metadata/annotations"),
                    ) {
                        (Some((_, rest)), _) => (vec!["providerSpec"], rest),
                        (_, Some((_, key))) if key.starts_with("/controlplane.machine.openshift.io") => {
                            continue;
                        }
                        (_, Some((_, key))) => (vec!["annotations"], key),
                        _ => (vec!["every object", kind.as_str().unwrap()], &*pointer),
                    };
                    assert!(
                        part.into_iter().flat_map(section).any(|it| covers(it, within)),
                        "{kind} {pointer}"
                    );
                    found += 1;
                }
            }
        }
        assert!(found > 1000 && planted > found + 1000, "{found} of {planted}");
    }

    #[test]
    fn nothing_private_is_left_wherever_it_was_put() {
        let provider_spec = json!({
            "gcpMetadata": [{"key": "startup-script", "value": MARKER}],
            "userData": MARKER,
            "image": {"url": "https://example.com/rhcos?sig=hunter2"},
        });
        let made_from = "controlplane.machine.openshift.io/made-from";
        let patch = json!([{"op": "add", "path": "/gcpMetadata/0/value", "value": MARKER}]);
        for (kind, mut object) in [
            ("Machine", json!({"spec": {"providerSpec": {"value": provider_spec}}})),
            (
                "Machine",
                json!({"status": {"errorMessage": "get \"https://me:hunter2@example.com/hunter2?sig=hunter2\": 403"}}),
            ),
            (
                "MachineSet",
                json!({"spec": {"template": {"metadata": {"annotations": {made_from: provider_spec.to_string()}}}}}),
            ),
            (
                "Node",
                json!({"metadata": {"annotations": {LAST_APPLIED: MARKER, "openshift.io/note": "run --token=hunter2"}}}),
            ),
            (
                "Event",
                json!({"message": "redfish://root:hunter2@bmc s3://b/k?sig=hunter2 HTTPS://h/hunter2"}),
            ),
            (
                "Event",
                json!({"message": "run --token=hunter2 --url=https://h/hunter2 https://me:hunter2/x@h/"}),
            ),
            ("ControlPlane", json!({"spec": {"failureDomains": [{"providerSpecPatch": patch}]}})),
            ("ControlPlane", json!({"status": {"templates": {"previous": provider_spec.to_string()}}})),
            ("ClusterVersion", json!({"spec": {"upstream": "https://example.com/graph?sig=hunter2"}})),
            ("Pod", json!({"spec": {"containers": [{"env": [{"name": "A", "value": MARKER}]}]}})),
        ] {
            object["kind"] = kind.into();
            Redactor::default().object(&mut object);
            assert!(!object.to_string().contains(MARKER), "{object}");
        }
    }

    #[test]
    fn a_change_that_was_rolled_back_still_is_though_its_patch_is_redacted() {
        let (scope, has_opted_in) =
            (Scope::default(), |it: &Listings| it[&Source::ControlPlane].objects().count() == 1);
        let mut listings = cases().map(|(_, it)| it).find(has_opted_in).unwrap();
        let edit = |listings: &mut Listings, patch: Value| {
            let control_plane =
                listings.get_mut(&Source::ControlPlane).unwrap().objects_mut().next().unwrap();
            json_patch::merge(control_plane, &patch);
            control_plane["status"]["rollback"]["changeDigest"].clone()
        };
        let patch = json!([{"op": "add", "path": "/managedIdentity", "value": MARKER}]);
        edit(&mut listings, json!({"spec": {"template": {"providerSpecPatch": patch}}}));
        let before = digests(&listings, &scope).pop().unwrap();
        edit(&mut listings, json!({"status": {"rollback": {"changeDigest": before}}}));

        Redactor::default().listings(&mut listings, &scope);
        let after = digests(&listings, &scope).pop().unwrap();
        assert!(after != before && edit(&mut listings, json!({})) == after);
    }

    #[test]
    fn every_case_plans_the_same_once_it_is_redacted() {
        let gist = |listings: &Listings| {
            let snapshot =
                observe::snapshot(listings, &Scope::default(), "2026-06-01T12:00:00Z".parse().unwrap());
            let plan = preview(&snapshot, &snapshot.control_plane.clone().unwrap().unwrap_or_default());
            let waits = plan
                .status
                .waits
                .iter()
                .map(|it| &it.reason)
                .chain(plan.status.warnings.iter().map(|it| &it.reason));
            let conditions = plan.status.conditions.iter().map(|it| &it.reason);
            let turns = plan.forecast.turns.iter().map(|it| &it.machine);
            waits
                .chain(conditions)
                .chain(turns)
                .cloned()
                .chain(plan.steps.iter().map(|it| it.key()))
                .collect::<Vec<_>>()
        };
        for (path, mut listings) in cases() {
            let before = gist(&listings);
            Redactor::default().listings(&mut listings, &Scope::default());
            assert_eq!(gist(&listings), before, "{}", path.display());
        }
    }
}
