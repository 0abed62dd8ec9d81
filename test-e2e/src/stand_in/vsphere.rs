//! What vSphere's provider does with IPAddressClaims. It never asks whether an address is in use.

use std::net::IpAddr;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::events;
use super::preparation::{Preparation, record_creation};
use crate::objects::kind::Kind;
use crate::objects::object::{Object, set_condition, truth};
use crate::platform::vsphere::{
    CLAIM_FINALIZER, parse_with_prefix, placement, wanted_claims, written_addresses,
};
use crate::state::cluster::Cluster;
use crate::world::World;

pub async fn prepare(
    world: &World,
    cluster: &Cluster,
    machine: &Value,
    status: &mut Value,
) -> Result<Preparation> {
    keep_claims(world, cluster, machine).await?;
    let claims = wanted_claims(machine);
    let unbound = claims.iter().filter(|claim| binding(cluster, claim.name()).is_none()).count();
    let (reason, message) = match unbound {
        0 => ("IPAddressesClaimed", "every claim is bound".to_owned()),
        _ => ("WaitingForIPAddress", format!("{unbound} of {} claims are not bound", claims.len())),
    };
    // The original starts the clone in the pass that finds the last claim bound, and reports both in one write.
    let conditions = status["providerStatus"]["conditions"].items();
    if unbound == 0 && conditions.iter().any(|it| it["reason"] == "WaitingForIPAddress") {
        record_creation(status, None);
    }
    set_condition(&mut status["providerStatus"], "IPAddressClaimed", truth(unbound == 0), reason, &message);

    let addresses = written_addresses(machine).and_then(|mut addresses| {
        for claim in &claims {
            addresses.push(claimed_address(cluster, claim.name())?);
        }
        Ok(addresses)
    });
    match addresses {
        Ok(addresses) => Ok(Preparation::Ready(placement(machine, addresses))),
        // The original tries to clone even while it waits, so a wait also shows as a failure.
        Err(error) => {
            let message = format!("{error:#}");
            record_creation(status, Some(&message));
            events::record(world, machine, "Warning", "FailedCreate", &message).await?;
            Ok(Preparation::Waiting)
        }
    }
}

fn binding<'a>(cluster: &'a Cluster, claim: &str) -> Option<&'a str> {
    let name = cluster.find(Kind::ADDRESS_CLAIM, claim)?["status"]["addressRef"]["name"].text();
    (!name.is_empty()).then_some(name)
}

fn claimed_address(cluster: &Cluster, claim: &str) -> Result<IpAddr> {
    let name = binding(cluster, claim).with_context(|| format!("claim {claim} has no IPAddress"))?;
    let address =
        cluster.find(Kind::ADDRESS, name).with_context(|| format!("there is no IPAddress {name}"))?;
    let spec = &address["spec"];
    if let Some(gateway) = spec["gateway"].as_str().filter(|gateway| !gateway.is_empty()) {
        gateway.parse::<IpAddr>().with_context(|| format!("the gateway {gateway:?}"))?;
    }
    parse_with_prefix(&format!("{}/{}", spec["address"].text(), spec["prefix"]))
}

/// Makes a claim that is missing, even for a Machine that runs, and adopts one that has no owner.
pub async fn keep_claims(world: &World, cluster: &Cluster, machine: &Value) -> Result<()> {
    let owners = json!([{
        "apiVersion": Kind::MACHINE.api_version,
        "kind": Kind::MACHINE.name,
        "name": machine.name(),
        "uid": machine.uid(),
        "controller": true,
        "blockOwnerDeletion": true,
    }]);
    for mut wanted in wanted_claims(machine) {
        match cluster.find(Kind::ADDRESS_CLAIM, wanted.name()) {
            None => {
                wanted["metadata"]["ownerReferences"] = owners.clone();
                world.create(Kind::ADDRESS_CLAIM, &wanted).await?;
            }
            Some(claim) if claim["metadata"]["ownerReferences"].items().is_empty() => {
                world
                    .patch(Kind::ADDRESS_CLAIM, claim, json!({"metadata": {"ownerReferences": owners}}))
                    .await?;
            }
            Some(_) => {}
        }
    }
    Ok(())
}

/// The garbage collector deletes the claims, some time after the Machine is gone.
pub async fn release_claims(world: &World, cluster: &Cluster, machine: &Value) -> Result<()> {
    for claim in cluster.all(Kind::ADDRESS_CLAIM) {
        if claim.controller().is_some_and(|owner| owner["uid"] == machine.uid()) {
            world.set_finalizer(Kind::ADDRESS_CLAIM, claim, CLAIM_FINALIZER, false).await?;
        }
    }
    Ok(())
}
