//! Keeps of an object only the text that kept.txt lists as harmless.

use std::collections::BTreeMap;

use quorate_api::names;
use serde_json::{Value, json};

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

impl Redactor {
    pub fn object(&mut self, object: &mut Value) {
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
                *text = with_only_hosts(text)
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

/// A message can quote a URL, whose login, path or query can be a credential.
fn with_only_hosts(text: &str) -> String {
    let shortened = |word: &str| {
        let start = word.find("http://").or(word.find("https://"))?;
        let (scheme, rest) = word[start..].split_once("://")?;
        let host = rest.trim_end().split(['/', '?', '#']).next()?.rsplit('@').next()?;
        Some(format!("{}{scheme}://{host}{}", &word[..start], &word[word.trim_end().len()..]))
    };
    text.split_inclusive(char::is_whitespace).map(|word| shortened(word).unwrap_or(word.into())).collect()
}

#[cfg(test)]
mod tests {
    use std::path::PathBuf;

    use super::*;
    use crate::{
        cli::cluster::files::Dump,
        json::leaves,
        model::Scope,
        observe::{self, Listing, Listings},
        plan::preview::preview,
    };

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
        let each = listings.values_mut().filter_map(|listing| match listing {
            Listing::Objects { by_name, .. } => Some(by_name.values_mut()),
            _ => None,
        });
        each.flatten().filter(|object| object["kind"].is_string())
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
            let (before, mut redactor) = (gist(&listings), Redactor::default());
            objects(&mut listings).for_each(|object| redactor.object(object));
            assert_eq!(gist(&listings), before, "{}", path.display());
        }
    }
}
