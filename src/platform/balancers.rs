//! The cloud balancers that a master belongs in, and what they know it by.

use serde_json::Value;

use super::Platform;
use crate::model::{CLUSTER_LABEL, CloudBalancer, Machine};

pub fn balancers(machine: &Machine) -> Vec<CloudBalancer> {
    named_balancers(machine).into_iter().chain(unnamed_balancer(machine)).collect()
}

/// Under user-defined routing, Azure's installer leaves the public balancer out of the providerSpec. If the cluster
/// has one, it is named after the cluster.
pub fn unnamed_balancer(machine: &Machine) -> Option<CloudBalancer> {
    let spec = machine.provider_spec();
    let is_unnamed = spec["publicLoadBalancer"].as_str().is_none_or(str::is_empty);
    let name =
        machine.metadata.label(CLUSTER_LABEL).filter(|name| spec["internalLoadBalancer"] != *name)?.into();
    let resource_group = spec["resourceGroup"].as_str().unwrap_or_default().into();
    (Platform::of(spec) == Platform::Azure && is_unnamed)
        .then_some(CloudBalancer::Azure { resource_group, name })
}

fn named_balancers(machine: &Machine) -> Vec<CloudBalancer> {
    let spec = machine.provider_spec();
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let name = |value: &Value| Some(text(value)).filter(|name| !name.is_empty());
    let items = |field: &str| spec[field].as_array().into_iter().flatten();
    match Platform::of(spec) {
        Platform::Aws => items("loadBalancers")
            .filter_map(|entry| {
                let (region, name) = (text(&spec["placement"]["region"]), name(&entry["name"])?);
                match entry["type"].as_str()? {
                    "network" => Some(CloudBalancer::AwsNetwork { region, name }),
                    "classic" => Some(CloudBalancer::AwsClassic { region, name }),
                    _ => None,
                }
            })
            .collect(),
        Platform::Gcp => {
            let (project, region) = (text(&spec["projectID"]), text(&spec["region"]));
            let pools = items("targetPools").filter_map(name).map(|name| CloudBalancer::GcpTargetPool {
                project: project.clone(),
                region: region.clone(),
                name,
            });
            // No field names this one. The provider derives it from the cluster's ID too.
            let internal = machine.metadata.label(CLUSTER_LABEL).map(|cluster| CloudBalancer::GcpInternal {
                project: project.clone(),
                region: region.clone(),
                cluster: cluster.into(),
            });
            pools.chain(internal).collect()
        }
        Platform::Azure => (super::balancer_fields(spec).iter())
            .filter_map(|field| name(&spec[field]))
            .map(|name| CloudBalancer::Azure { resource_group: text(&spec["resourceGroup"]), name })
            .collect(),
        _ => Vec::new(),
    }
}

/// What a cloud's balancers call the Machine's instance, once it has one.
pub fn instance(machine: &Machine) -> Option<&str> {
    let instance = match Platform::of(machine.provider_spec()) {
        Platform::Aws => machine.spec.provider_id.rsplit('/').next()?,
        Platform::Gcp | Platform::Azure => &machine.metadata.name,
        _ => return None,
    };
    Some(instance).filter(|instance| !instance.is_empty())
}

pub fn credentials_secret(machine: &Machine) -> Option<&str> {
    machine.provider_spec()["credentialsSecret"]["name"].as_str().filter(|name| !name.is_empty())
}
