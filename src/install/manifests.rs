//! The files of manifests/, and as much of kustomize as they use. A test holds the result equal to kustomize's.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{component::Component, image::Image, kinds};
use crate::client::Query;

macro_rules! files {
    ($($path:literal,)*) => { &[$(($path, include_str!(concat!("../../manifests/", $path)))),*] };
}

const FILES: &[(&str, &str)] = files![
    "kustomization.yaml",
    "crd.yaml",
    "rbac.yaml",
    "health-check-role.yaml",
    "remediation.yaml",
    "machine-set-policy.yaml",
    "network-policy.yaml",
    "deployment.yaml",
    "before-4.13/kustomization.yaml",
    "before-4.17/kustomization.yaml",
    "cloud-credentials/kustomization.yaml",
    "cloud-credentials/aws.yaml",
    "cloud-credentials/azure.yaml",
    "cloud-credentials/gcp.yaml",
    "dashboard/kustomization.yaml",
    "dashboard/quorate.json",
    "etcd-access/kustomization.yaml",
    "etcd-access/rbac.yaml",
    "monitoring/kustomization.yaml",
    "monitoring/alerts.yaml",
    "monitoring/service-monitor.yaml",
];

#[derive(Clone)]
pub struct Manifest {
    pub place: Query,
    pub object: Value,
    /// None for what every install has.
    pub component: Option<Component>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Kustomization {
    resources: Vec<String>,
    config_map_generator: Vec<Generator>,
    patches: Vec<Patch>,
    labels: Vec<Labels>,
}

#[derive(Deserialize)]
struct Generator {
    name: String,
    namespace: String,
    files: Vec<String>,
    options: Value,
}

#[derive(Deserialize)]
struct Patch {
    patch: String,
}

#[derive(Deserialize)]
struct Labels {
    pairs: Value,
}

/// The objects in the order to apply them. The Deployment is last, so that its pods find their CRD and permissions.
pub fn build(components: impl IntoIterator<Item = Component>) -> Result<Vec<Manifest>> {
    let mut manifests = Vec::new();
    for component in [None].into_iter().chain(components.into_iter().map(Some)) {
        kustomize(&mut manifests, component)?;
    }
    manifests.sort_by_key(|manifest| manifest.place.resource == kinds::DEPLOYMENTS);
    Ok(manifests)
}

pub fn set_image(manifests: &mut [Manifest], image: &Image) {
    for manifest in manifests.iter_mut().filter(|it| it.place.resource == kinds::DEPLOYMENTS) {
        manifest.object["spec"]["template"]["spec"]["containers"][0]["image"] = image.to_string().into();
    }
}

fn kustomize(manifests: &mut Vec<Manifest>, component: Option<Component>) -> Result<()> {
    let folder = component.map(|component| format!("{}/", component.name())).unwrap_or_default();
    let read = |name: &str| {
        let file = FILES.iter().find(|(path, _)| path.strip_prefix(&folder) == Some(name));
        file.map(|(_, text)| *text).with_context(|| format!("manifests/{folder}{name} is not built in"))
    };
    let kustomization: Kustomization = parse(read("kustomization.yaml")?)?.pop().unwrap_or_default();

    let mut objects: Vec<Value> = Vec::new();
    for name in &kustomization.resources {
        objects.extend(parse(read(name)?)?);
    }
    for Generator { name, namespace, files, options } in &kustomization.config_map_generator {
        let data: BTreeMap<_, _> = files.iter().map(|it| Ok((it, read(it)?))).collect::<Result<_>>()?;
        let metadata = json!({"name": name, "namespace": namespace, "labels": options["labels"]});
        objects.push(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}));
    }
    for object in objects {
        manifests.push(Manifest { place: kinds::place_of(&object)?, object, component });
    }

    for Patch { patch } in &kustomization.patches {
        let patch: Value = parse(patch)?.pop().unwrap_or_default();
        let target = kinds::place_of(&patch)?;
        manifests.retain(|it| it.place != target || patch["$patch"] != "delete");
        for manifest in manifests.iter_mut().filter(|it| it.place == target) {
            json_patch::merge(&mut manifest.object, &patch);
        }
    }
    for Labels { pairs } in &kustomization.labels {
        let patch = json!({"metadata": {"labels": pairs}});
        manifests.iter_mut().for_each(|manifest| json_patch::merge(&mut manifest.object, &patch));
    }
    Ok(())
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<Vec<T>> {
    let mut options = serde_saphyr::Options::default();
    options.strict_booleans = true;
    serde_saphyr::from_multiple_with_options(text, options).context("cannot read the built-in manifests")
}
