//! How the bare-metal provider chooses a host for a Machine, and gives it back.

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::preparation::Preparation;
use crate::objects::kind::{Kind, NAMESPACE};
use crate::objects::object::Object;
use crate::platform::bare_metal::{
    HOST_ANNOTATION, consumer_reference, host_state, placement, provisioning_order,
};
use crate::state::cluster::Cluster;
use crate::world::World;

const NO_HOST: &str = "InsufficientResources";
const KNOWN_FIELDS: [&str; 7] =
    ["apiVersion", "kind", "metadata", "image", "customDeploy", "userData", "hostSelector"];

pub async fn prepare(
    world: &World,
    cluster: &Cluster,
    machine: &Value,
    status: &mut Value,
) -> Result<Preparation> {
    // The original only logs this, and the Machine shows nothing.
    for (field, _) in machine.provider_spec().as_object().into_iter().flatten() {
        ensure!(KNOWN_FIELDS.contains(&field.as_str()), "{} has the unknown field {field}", machine.name());
    }
    let order = provisioning_order(machine);
    if order["image"].is_null() && order["customDeploy"].is_null() {
        return Ok(wait_with_error(
            status,
            "InvalidConfiguration",
            "there is neither an image nor a customDeploy",
        ));
    }
    // An annotation wins over every rule, even if the host is another Machine's.
    let host = match cluster.host_of(machine.name()) {
        Some(host) => host,
        None => match choose_host(cluster, machine)? {
            Some(host) => host,
            None => return Ok(wait_with_error(status, NO_HOST, "no BareMetalHost is available")),
        },
    };
    if order.as_object().into_iter().flatten().any(|(field, value)| host["spec"][field] != *value) {
        world.patch(Kind::HOST, host, json!({"spec": order})).await?;
    }
    let key = format!("{NAMESPACE}/{}", host.name());
    if machine.annotation(HOST_ANNOTATION) != Some(&key) {
        world
            .patch(Kind::MACHINE, machine, json!({"metadata": {"annotations": {HOST_ANNOTATION: key}}}))
            .await?;
        return Ok(Preparation::Changed);
    }
    if status["errorReason"].is_string() {
        (status["errorReason"], status["errorMessage"]) = (Value::Null, Value::Null);
    }
    Ok(match host_state(host) {
        "provisioned" | "externally provisioned" => Preparation::Ready(placement(world, host.name())?),
        _ => Preparation::Waiting,
    })
}

/// The phase stays Provisioning.
fn wait_with_error(status: &mut Value, reason: &str, message: &str) -> Preparation {
    status["errorReason"] = reason.into();
    status["errorMessage"] = message.into();
    Preparation::Waiting
}

fn serves(host: &Value, machine: &Value) -> bool {
    let reference = consumer_reference(machine);
    reference
        .as_object()
        .into_iter()
        .flatten()
        .all(|(field, value)| host["spec"]["consumerRef"][field] == *value)
}

fn choose_host<'a>(cluster: &'a Cluster, machine: &Value) -> Result<Option<&'a Value>> {
    let mut free = Vec::new();
    for host in cluster.all(Kind::HOST) {
        let fits = fits_selector(&machine.provider_spec()["hostSelector"], host)?;
        if serves(host, machine) {
            return Ok(Some(host));
        }
        if fits
            && host["spec"]["consumerRef"].is_null()
            && !host.is_deleting()
            && matches!(host_state(host), "available" | "ready")
            && host["status"]["errorMessage"].text().is_empty()
            && host["spec"]["externallyProvisioned"] != true
        {
            free.push(host);
        }
    }
    Ok(fastrand::choice(free))
}

/// The operators are those of a selector on the command line, in any case. `DoesNotExist` is not one.
fn fits_selector(selector: &Value, host: &Value) -> Result<bool> {
    let mut labels = selector["matchLabels"].as_object().into_iter().flatten();
    let mut fits = labels.all(|(key, value)| host.label(key) == value.as_str());
    for expression in selector["matchExpressions"].items() {
        let (label, values) = (host.label(expression["key"].text()), expression["values"].items());
        let is_listed = label.is_some_and(|label| values.iter().any(|value| value == label));
        let order = || Some(label?.parse::<i64>().ok()?.cmp(&values[0].text().parse().ok()?));
        fits &= match (expression["operator"].text().to_lowercase().as_str(), values.len()) {
            ("in", 1..) | ("=" | "==", 1) => is_listed,
            ("notin", 1..) | ("!=", 1) => !is_listed,
            ("exists", 0) => label.is_some(),
            ("!", 0) => label.is_none(),
            ("gt", 1) => order().is_some_and(|order| order.is_gt()),
            ("lt", 1) => order().is_some_and(|order| order.is_lt()),
            _ => bail!("the hostSelector cannot use {expression}"),
        };
    }
    Ok(fits)
}

/// Takes one step, and returns whether the Machine may go.
pub async fn release_host(world: &World, cluster: &Cluster, machine: &Value) -> Result<bool> {
    let Some(host) = cluster.host_of(machine.name()).filter(|host| serves(host, machine)) else {
        return Ok(true);
    };
    if ["image", "customDeploy", "userData"].iter().any(|field| !host["spec"][field].is_null()) {
        let online = host["spec"]["disablePowerOff"] == true;
        let spec = json!({"image": null, "customDeploy": null, "userData": null, "online": online});
        world.patch(Kind::HOST, host, json!({"spec": spec})).await?;
        return Ok(false);
    }
    let is_in_use = match host_state(host) {
        "provisioning" | "provisioned" | "deprovisioning" => true,
        "externally provisioned" => host["status"]["poweredOn"] == true,
        _ => false,
    };
    if !is_in_use {
        world.patch(Kind::HOST, host, json!({"spec": {"consumerRef": null}})).await?;
    }
    Ok(!is_in_use)
}
