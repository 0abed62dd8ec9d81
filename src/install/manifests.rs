//! The objects of manifests/, as kustomize rendered them in `make generate`.

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use super::{component::Component, image::Image, kinds};
use crate::client::Query;

const RENDERED: &str = include_str!("../../manifests/rendered/install.yaml");

#[derive(Clone)]
pub struct Manifest {
    pub query: Query,
    pub object: Value,
    /// None for what every install has.
    pub component: Option<Component>,
}

/// An object of the base, or one that a component adds, changes or removes.
#[derive(Deserialize)]
struct Document {
    component: Option<String>,
    object: Value,
    #[serde(default)]
    remove: bool,
}

/// The objects in the order to apply them. The Deployment is last, so that its pods find their CRD and permissions.
pub fn build(components: impl IntoIterator<Item = Component>) -> Result<Vec<Manifest>> {
    let options = serde_saphyr::options! { strict_booleans: true };
    let documents: Vec<Document> = serde_saphyr::from_multiple_with_options(RENDERED, options)
        .context("cannot read the built-in manifests")?;
    let mut manifests: Vec<Manifest> = Vec::new();
    for component in [None].into_iter().chain(components.into_iter().map(Some)) {
        for document in
            documents.iter().filter(|it| it.component.as_deref() == component.map(Component::name))
        {
            let (query, object) = (kinds::query_for(&document.object)?, document.object.clone());
            match manifests.iter_mut().find(|it| it.query == query) {
                _ if document.remove => manifests.retain(|it| it.query != query),
                Some(changed) => changed.object = object,
                None => manifests.push(Manifest { query, object, component }),
            }
        }
    }
    manifests.sort_by_key(|manifest| manifest.query.resource == kinds::DEPLOYMENTS);
    Ok(manifests)
}

pub fn set_image(manifests: &mut [Manifest], image: &Image) {
    for manifest in manifests.iter_mut().filter(|it| it.query.resource == kinds::DEPLOYMENTS) {
        manifest.object["spec"]["template"]["spec"]["containers"][0]["image"] = image.to_string().into();
    }
}
