//! What is known to make a providerSpec give a broken master.

use serde_json::Value;

use super::{Architecture, Platform, shape, size};
use crate::model::ARCHITECTURE_LABEL;
use crate::{json, model::Node};

/// Bare metal has a name of its own for the field.
const USER_DATA_FIELDS: [&str; 2] = ["userDataSecret", "userData"];

#[derive(Clone)]
pub struct Flaw {
    /// It goes on from "The providerSpec …".
    pub problem: String,
    pub remedy: &'static str,
}

/// `predecessor` and `architecture` are those of the master whose place the new one would take.
pub fn flaw(provider_spec: &Value, predecessor: &Value, architecture: Option<Architecture>) -> Option<Flaw> {
    boots_a_worker(provider_spec)
        .or_else(|| lacks_user_data(provider_spec, predecessor))
        .or_else(|| wrong_architecture(provider_spec, architecture))
        .or_else(|| lacks_the_internal_balancer(provider_spec))
}

/// From 4.16 to 4.18, the boot-image updater gives every set that it manages the workers' user data.
pub fn boots_a_worker(provider_spec: &Value) -> Option<Flaw> {
    let (field, name) = USER_DATA_FIELDS.into_iter().find_map(|field| {
        Some((
            field,
            provider_spec[field]["name"].as_str().filter(|name| name.starts_with("worker-user-data"))?,
        ))
    })?;
    Some(Flaw {
        problem: format!("has {field} {name}, so its Machines would boot as workers"),
        remedy: "Put the name back. Before OpenShift 4.19, first take these sets out of MachineConfiguration's \
                 managedBootImages.",
    })
}

fn lacks_user_data(provider_spec: &Value, predecessor: &Value) -> Option<Flaw> {
    let has = |spec: &Value, field: &str| spec[field]["name"].as_str().is_some_and(|name| !name.is_empty());
    let field = USER_DATA_FIELDS.into_iter().find(|it| has(predecessor, it) && !has(provider_spec, it))?;
    Some(Flaw {
        problem: format!("has no {field}, so its Machines would not boot as masters"),
        remedy: "Put the field back.",
    })
}

pub fn names_a_balancer(provider_spec: &Value) -> bool {
    provider_spec["loadBalancers"].as_array().is_some_and(|balancers| !balancers.is_empty())
}

pub fn wrong_architecture(provider_spec: &Value, masters: Option<Architecture>) -> Option<Flaw> {
    let own = shape(provider_spec)?.architecture?;
    let (whose, other) = [("the masters are", masters), ("its image is", image_architecture(provider_spec))]
        .into_iter()
        .find_map(|(whose, other)| Some((whose, other.filter(|other| *other != own)?)))?;
    Some(Flaw {
        problem: format!(
            "has size {}, which is {}, and {whose} {}",
            size(provider_spec)?,
            own.name(),
            other.name()
        ),
        remedy: "Choose a size and an image of the masters' architecture.",
    })
}

/// Some installers put the masters in that balancer themselves, and left it out of the Machines.
fn lacks_the_internal_balancer(provider_spec: &Value) -> Option<Flaw> {
    let is_unset = provider_spec["internalLoadBalancer"].as_str().is_none_or(str::is_empty);
    (Platform::of(provider_spec) == Platform::Azure && is_unset).then(|| Flaw {
        problem: "has no internalLoadBalancer, so a new master would not serve the cluster's internal API".into(),
        remedy: "Set internalLoadBalancer in each master Machine's providerSpec. The installer names it after the \
                 cluster, with -internal.",
    })
}

/// By the Node's word, or else by the size's name.
pub fn architecture(provider_spec: &Value, node: Option<&Node>) -> Option<Architecture> {
    let label = node.and_then(|node| node.metadata.label(ARCHITECTURE_LABEL));
    let reported = [Architecture::Amd64, Architecture::Arm64, Architecture::S390x]
        .into_iter()
        .find(|it| Some(it.name()) == label);
    reported.or_else(|| shape(provider_spec)?.architecture)
}

/// Only some images have it in their names. What comes before the last slash names the image's owner.
fn image_architecture(provider_spec: &Value) -> Option<Architecture> {
    let disks = provider_spec["disks"].as_array().into_iter().flatten();
    let images = disks.filter(|disk| disk["boot"] == true).chain([provider_spec]).map(|it| &it["image"]);
    images.flat_map(json::leaves).find_map(|(_, leaf)| {
        let name = leaf.as_str()?.rsplit('/').next()?;
        [("aarch64", Architecture::Arm64), ("x86-64", Architecture::Amd64), ("x86_64", Architecture::Amd64)]
            .into_iter()
            .find_map(|(word, architecture)| name.contains(word).then_some(architecture))
    })
}
