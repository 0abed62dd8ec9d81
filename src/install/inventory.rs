//! What a cluster is, and what it has of quorate's already.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use futures::future::try_join_all;
use serde::Deserialize;
use serde_json::Value;

use super::{
    component::Component,
    kinds,
    manifests::{self, Manifest},
};
use crate::{
    client::{Client, Query, Resource},
    model::ClusterVersion,
};
use crate::{json::items, model::ARCHITECTURE_LABEL, observe::master_nodes};

pub struct Inventory {
    /// None if this is not OpenShift.
    pub version: Option<ClusterVersion>,
    /// From every namespace, since they all go with the CRD.
    pub control_planes: Vec<Value>,
    /// The masters' architectures, as far as their Nodes can be read.
    pub architectures: BTreeSet<String>,
    /// ROSA, OSD or ARO, where the cluster shows that it is one.
    pub managed_service: Option<&'static str>,
    /// One for each object that any install could have made, in the order to apply them.
    pub entries: Vec<Entry>,
}

pub struct Entry {
    pub manifest: Manifest,
    /// Whether the cluster has the kind.
    pub is_served: bool,
    pub stored: Option<Value>,
}

impl Entry {
    /// Whether someone else's object has the name. `quorate crd` prints no label, and nobody else has those kinds.
    pub fn is_foreign(&self) -> bool {
        let name = |object: &Value| object["metadata"]["labels"].get("app.kubernetes.io/name").cloned();
        let (own, is_crd) = (name(&self.manifest.object), self.manifest.query.resource == kinds::CRDS);
        !is_crd && own.is_some() && self.stored.as_ref().is_some_and(|stored| name(stored) != own)
    }
}

impl Inventory {
    pub async fn read(client: &Client) -> Result<Self> {
        // Alone, so that a wrong address or an expired login costs one request.
        let version = client.find(&Query::all(Resource::CLUSTER_VERSIONS).named("version")).await;
        let version = version.context("cannot read the cluster; check the kubeconfig and its context")?;
        let version = version.map(|it| ClusterVersion::deserialize(it).unwrap_or_default());
        let entry = async |manifest: Manifest| {
            let found = list(client, &manifest.query).await?;
            anyhow::Ok(Entry {
                manifest,
                is_served: found.is_some(),
                stored: found.and_then(|mut it| it.pop()),
            })
        };
        let (entries, nodes) =
            (manifests::build(Component::optional())?.into_iter().map(entry), master_nodes());
        let (entries, masters, control_planes, managed_service) = tokio::join!(
            try_join_all(entries),
            client.list(&nodes),
            control_planes(client),
            managed_service(client)
        );
        let (entries, masters) = (entries?, masters.unwrap_or_default());
        let labels =
            masters.iter().filter_map(|node| node["metadata"]["labels"][ARCHITECTURE_LABEL].as_str());
        Ok(Self {
            version,
            control_planes: control_planes?,
            architectures: labels.map(str::to_owned).collect(),
            managed_service,
            entries,
        })
    }

    /// A stock cluster of that release, which serves every kind and has nothing of quorate's.
    pub fn of_a_new_cluster(release: &str) -> Result<Self> {
        let version = serde_json::json!({"status": {"desired": {"version": release}, "history": [{"state": "Completed", "version": release}]}});
        let entry = |manifest| Entry { manifest, is_served: true, stored: None };
        Ok(Self {
            version: Some(ClusterVersion::deserialize(version)?),
            control_planes: Vec::new(),
            architectures: BTreeSet::new(),
            managed_service: None,
            entries: manifests::build(Component::optional())?.into_iter().map(entry).collect(),
        })
    }

    pub fn stored(&self) -> impl Iterator<Item = (&Query, &Value)> {
        self.entries.iter().filter_map(|entry| Some((&entry.manifest.query, entry.stored.as_ref()?)))
    }

    pub fn stored_at(&self, query: &Query) -> Option<&Value> {
        self.stored().find(|(own, _)| *own == query).map(|(_, object)| object)
    }

    pub fn deployment(&self) -> Option<&Value> {
        self.stored().find(|(query, _)| query.resource == kinds::DEPLOYMENTS).map(|(_, object)| object)
    }

    pub fn is_older_than(&self, release: (u32, u32)) -> bool {
        self.version.as_ref().is_some_and(|version| version.is_older_than(release))
    }

    /// A kind that the component needs, and that the cluster does not have.
    pub fn lacks_for(&self, component: Component) -> Option<Resource> {
        self.entries_of(component).find(|entry| !entry.is_served).map(|entry| entry.manifest.query.resource)
    }

    /// What an install has when no flag says otherwise.
    pub fn components(&self) -> BTreeSet<Component> {
        let is_there = |component: &Component| self.entries_of(*component).any(|it| it.stored.is_some());
        let mut components: BTreeSet<_> = Component::optional().filter(is_there).collect();
        let can_monitor = self.lacks_for(Component::Monitoring).is_none();
        let has_policies =
            self.entries.iter().any(|it| it.manifest.query.resource == kinds::POLICIES && it.is_served);
        let rules = [
            // An upgrade must not bring back what someone left out.
            (Component::Monitoring, can_monitor && self.deployment().is_none()),
            // During the update to 4.17, only some API servers have the kind.
            (Component::Before4_17, !has_policies || self.is_older_than((4, 17))),
            (Component::Before4_13, self.is_older_than((4, 13))),
        ];
        components.extend(rules.into_iter().filter_map(|(component, holds)| holds.then_some(component)));
        components
    }

    pub fn entries_of(&self, component: Component) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| entry.manifest.component == Some(component))
    }
}

/// OSD on GCP shows no sign that quorate knows of.
async fn managed_service(client: &Client) -> Option<&'static str> {
    if let Ok(Some(_)) = client.find(&Query::all(kinds::CRDS).named("clusters.aro.openshift.io")).await {
        return Some("ARO");
    }
    let infrastructure =
        client.find(&Query::all(Resource::INFRASTRUCTURES).named("cluster")).await.ok()??;
    let tags = items(&infrastructure["status"]["platformStatus"]["aws"]["resourceTags"]);
    let kind = &tags.iter().find(|tag| tag["key"] == "red-hat-clustertype")?["value"];
    ["ROSA", "OSD"].into_iter().find(|name| *kind == name.to_lowercase())
}

pub async fn control_planes(client: &Client) -> Result<Vec<Value>> {
    Ok(list(client, &Query::all(Resource::CONTROL_PLANES)).await?.unwrap_or_default())
}

/// None if the cluster does not have the kind.
pub async fn list(client: &Client, query: &Query) -> Result<Option<Vec<Value>>> {
    match client.list(query).await {
        Ok(objects) => Ok(Some(objects)),
        Err(error) if error.is_not_found() => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// Deletes what is there now, unless it has been made anew since it was seen.
pub async fn delete(client: &Client, query: &Query, seen: &Value) -> Result<()> {
    let uid = seen["metadata"]["uid"].as_str().unwrap_or_default();
    match client.delete_any_version(query, uid).await {
        Err(error) if !error.is_not_found() => Err(error.into()),
        _ => Ok(()),
    }
}
