//! Reads the ControlPlane that someone is about to apply.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use quorate_api::{ControlPlaneSpec, names};
use serde_json::{Value, json};

use super::read::{name_of, objects_in};
use crate::{
    json,
    model::{Labels, Scope},
};

#[derive(Default)]
pub struct Manifest {
    pub spec: ControlPlaneSpec,
    /// With the fields that are set to their defaults.
    pub written_spec: Value,
    pub labels: Labels,
    pub annotations: Labels,
}

pub fn read_manifest(path: &Path, scope: &Scope) -> Result<Manifest> {
    let mut objects = objects_in(path, |_| true)?;
    objects.retain(|object| object["kind"] == "ControlPlane");
    let [object] = &objects[..] else {
        bail!("{} holds {} ControlPlanes. Name a file with exactly one", name_of(path), objects.len());
    };
    check(object, scope).with_context(|| format!("the ControlPlane in {} is not valid", name_of(path)))
}

fn check(object: &Value, scope: &Scope) -> Result<Manifest> {
    let metadata = &object["metadata"];
    ensure!(metadata["name"] == names::CONTROL_PLANE, "its name must be {}", names::CONTROL_PLANE);
    if let Some(namespace) = metadata["namespace"].as_str().filter(|it| *it != scope.namespace) {
        bail!("it is in namespace {namespace}, not {}. Correct it, or pass --namespace", scope.namespace);
    }
    let mut fields = object.as_object().cloned().unwrap_or_default();
    fields.retain(|name, _| !["apiVersion", "kind", "metadata", "status"].contains(&name.as_str()));
    let schema = &json!(quorate_api::crd())["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    // A misspelt field would otherwise preview as no change. Where no object belongs, parsing gives the error.
    if let Some((path, parent)) = json::unknown_field(&fields.into(), schema)
        && let Some(known) = parent["properties"].as_object()
    {
        let known = Vec::from_iter(known.keys().cloned()).join(", ");
        bail!("{} is not a field. Use one of {known}", &path[1..]);
    }
    let spec: Option<_> = serde_path_to_error::deserialize(&object["spec"])
        .map_err(|error| anyhow!("spec.{error}. Correct it"))?;
    let entries = |field: &str| {
        let entries: Option<Labels> = serde_json::from_value(metadata[field].clone())
            .with_context(|| format!("metadata.{field} must hold text"))?;
        anyhow::Ok(entries.unwrap_or_default())
    };
    Ok(Manifest {
        spec: spec.unwrap_or_default(),
        written_spec: object["spec"].clone(),
        labels: entries("labels")?,
        annotations: entries("annotations")?,
    })
}
