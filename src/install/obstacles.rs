//! Why an install must not go ahead. Each reason ends with what to do.

use std::collections::BTreeSet;

use serde_json::Value;

use super::image::{Image, architecture_named};
use super::{component::Component, inventory::Inventory, kinds};
use crate::{
    json,
    model::Scope,
    plan::{OLDEST_OPENSHIFT, RECONCILE_VERSION},
};

const OWN_CREDENTIALS: &str = "quorate-cloud-credentials";

/// What rules out these objects for this cluster, whoever applies them.
pub fn why_manifests_do_not_fit(
    inventory: &Inventory,
    scope: &Scope,
    components: &BTreeSet<Component>,
) -> Option<String> {
    other_scope(scope)
        .or_else(|| unsupported_cluster(inventory))
        .or_else(|| components.iter().find_map(|component| missing_kind(inventory, *component)))
        .or_else(|| inventory.control_planes.iter().find_map(|it| newer_release(inventory, it)))
        .or_else(|| {
            inventory.control_planes.iter().find_map(|it| component_in_use(inventory, it, components))
        })
}

/// quorate runs on the masters.
pub fn wrong_architecture(inventory: &Inventory, image: &Image) -> Option<String> {
    let own = image.architecture()?;
    let masters = inventory.architectures.iter().find(|it| *it != own)?;
    Some(format!(
        "The image is named for {own}, and the masters are {masters}. Build it on a machine like theirs."
    ))
}

/// `make dist` builds this command line and the image for one architecture.
pub fn doubtful_architecture(inventory: &Inventory, image: &Image) -> Option<String> {
    let own = architecture_named(std::env::consts::ARCH).filter(|_| image.architecture().is_none())?;
    let masters = inventory.architectures.iter().find(|it| *it != own)?;
    Some(format!(
        "The masters are {masters}, and this command line is built for {own}. The image must be for {masters}."
    ))
}

/// Those who run the service may install it all the same.
pub fn managed_service(inventory: &Inventory) -> Option<String> {
    let name = inventory.managed_service?;
    Some(format!(
        "This cluster is {name}, which refuses quorate's objects to its customers. Red Hat runs its masters."
    ))
}

/// What rules out applying them from here, now.
pub fn why_not_now(inventory: &Inventory) -> Option<String> {
    managed_by_olm(inventory).or_else(|| deletion_under_way(inventory)).or_else(|| name_taken(inventory))
}

fn name_taken(inventory: &Inventory) -> Option<String> {
    let title = kinds::title(&inventory.entries.iter().find(|entry| entry.is_foreign())?.manifest.query);
    Some(format!(
        "{title} is someone else's, since it lacks the label app.kubernetes.io/name=quorate. Rename it, or label it if it is quorate's."
    ))
}

fn deletion_under_way(inventory: &Inventory) -> Option<String> {
    let (query, _) =
        inventory.stored().find(|(_, object)| !object["metadata"]["deletionTimestamp"].is_null())?;
    let remedy = match query.resource == kinds::CRDS && !inventory.control_planes.is_empty() {
        true => "Let that end with `quorate opt-out --force`, and then install again.",
        false => "Install again once it is gone.",
    };
    Some(format!("{} is being deleted. {remedy}", kinds::title(query)))
}

pub fn other_scope(scope: &Scope) -> Option<String> {
    let usual = Scope::default();
    (*scope != usual).then(|| {
        format!(
            "The built-in manifests are for the namespace {} and the budget {}. Leave out --namespace and \
             --guard-pdb, or use a kustomize overlay.",
            usual.namespace, usual.budget
        )
    })
}

pub fn managed_by_olm(inventory: &Inventory) -> Option<String> {
    let owners = inventory.deployment()?["metadata"]["ownerReferences"].as_array()?;
    let is_olm = owners.iter().any(|owner| owner["kind"] == "ClusterServiceVersion");
    is_olm.then(|| "OLM installed this quorate, and would undo the change. Use its Subscription.".into())
}

fn unsupported_cluster(inventory: &Inventory) -> Option<String> {
    let Some(version) = &inventory.version else {
        return Some("This cluster has no ClusterVersion, so it is not OpenShift. Check the context.".into());
    };
    let (major, minor) = OLDEST_OPENSHIFT;
    version.is_older_than(OLDEST_OPENSHIFT).then(|| {
        format!("This is OpenShift {}. Update it to {major}.{minor} or newer first.", version.running())
    })
}

fn missing_kind(inventory: &Inventory, component: Component) -> Option<String> {
    let (kind, name) = (inventory.lacks_for(component)?, component.name());
    Some(format!(
        "The component {name} needs {kind}, which this cluster does not serve. Pass --without {name}."
    ))
}

/// An older controller would start nothing. An older CRD would drop fields, and so could end a pause.
fn newer_release(inventory: &Inventory, control_plane: &Value) -> Option<String> {
    let stored = control_plane["status"]["reconcileVersion"].as_i64().unwrap_or_default();
    if stored > RECONCILE_VERSION.into() {
        return Some(format!(
            "The ControlPlane's status.reconcileVersion is {stored}, and this release knows none above \
             {RECONCILE_VERSION}, so it would repair no master. Use the command line of the newer release."
        ));
    }
    let crd = &inventory.entries.iter().find(|it| it.manifest.query.resource == kinds::CRDS)?.manifest.object;
    let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
    let (field, _) = json::unknown_field(&control_plane["spec"], schema)?;
    Some(format!(
        "The ControlPlane sets spec{field}, which this release's CRD would drop. Unset it first, if you mean to \
         go back. Otherwise, use the command line of the newer release."
    ))
}

fn component_in_use(
    inventory: &Inventory,
    control_plane: &Value,
    kept: &BTreeSet<Component>,
) -> Option<String> {
    let spec = &control_plane["spec"];
    let uses = [
        (Component::EtcdAccess, "etcd.manageMembers", spec["etcd"]["manageMembers"] == true),
        (
            Component::CloudCredentials,
            "loadBalancers.credentialsSecret",
            spec["loadBalancers"]["credentialsSecret"]["name"] == OWN_CREDENTIALS,
        ),
    ];
    let there = inventory.components();
    let (component, field, _) =
        uses.into_iter().find(|(it, _, is_used)| *is_used && there.contains(it) && !kept.contains(it))?;
    Some(format!("The ControlPlane needs the component {}. Unset spec.{field} first.", component.name()))
}
