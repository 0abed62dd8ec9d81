//! Every new master's claims in the installer's pool are bound, as far as there are addresses. The replacement says
//! what one that has none waits for.

use serde_json::json;

use crate::plan::{
    decide::action::{Action, Decided, Decisions, Outcome},
    evidence::{
        Master,
        places::{Allotment, Need, object_name},
    },
    facts::Facts,
    safety::{capacity, holds, learner},
    terms::{Deed, Kind, Step, marks},
};

pub const ACTION: Action = Action { name: "AddressesBound", prerequisites: &[], reads: &[], run };

const API_VERSION: &str = "ipam.cluster.x-k8s.io/v1beta1";

fn run<'a>(facts: &'a Facts, _: &mut Decisions<'a>) -> Decided<'a> {
    let addresses = &facts.places.addresses;
    let mut outcome = Outcome::of(addresses.records.surplus().map(|address| {
        Step::delete(Deed::AddressReleased { address: address.spec.address.clone() }, address)
    }));
    let mut waiting: Vec<_> =
        facts.roster.masters.iter().filter(|it| facts.places.awaited_by(it) == Some(Need::Address)).collect();
    if waiting.is_empty()
        || capacity::leaves_addresses_to_others(facts)
        || !facts.adoption.refusals.is_empty()
    {
        return Ok(outcome);
    }
    holds::check_can_follow(facts)?;
    addresses.check_known()?;
    facts.roster.voters.as_ref()?;
    waiting.sort_by_key(|master| master.created_at());
    let mut taken = Vec::new();
    for master in waiting {
        if let Err(hold) = learner::check_may_get_an_address(facts, master) {
            outcome.waits.push(hold.into());
            continue;
        }
        for allotment in addresses.allot(master, &taken).into_iter().flatten() {
            taken.push(allotment.fixed.ip());
            outcome.steps.push(if allotment.is_reserved {
                bind(master, &allotment)
            } else {
                reserve(master, &allotment)
            });
        }
    }
    Ok(outcome)
}

/// Its owner is the claim, so it lasts as long as the Machine, with quorate or without.
fn reserve(master: &Master, Allotment { claim, pool, fixed, .. }: &Allotment) -> Step {
    let (name, claim) = (object_name(fixed.ip()), &claim.metadata);
    let mut object = json!({
        "apiVersion": API_VERSION,
        "kind": "IPAddress",
        "metadata": {
            "name": name,
            "labels": {marks::MANAGED_BY: marks::US},
            "ownerReferences": [{"apiVersion": API_VERSION, "kind": "IPAddressClaim", "name": claim.name, "uid": claim.uid}],
        },
        "spec": {
            "address": fixed.ip(),
            "prefix": fixed.address.prefix_len(),
            "claimRef": {"name": claim.name},
            "poolRef": pool,
        },
    });
    if let Some(gateway) = fixed.gateway {
        object["spec"]["gateway"] = json!(gateway);
    }
    Step::create(
        Deed::AddressReserved { address: fixed.address, machine: master.name().into() },
        Kind::IPAddress,
        &name,
        object,
    )
}

fn bind(master: &Master, Allotment { claim, fixed, .. }: &Allotment) -> Step {
    let patch = json!({"status": {"addressRef": {"name": object_name(fixed.ip())}}});
    Step::patch(
        Deed::AddressBound { address: fixed.address, machine: master.name().into() },
        Kind::IPAddressClaim,
        &claim.metadata,
        patch,
    )
}
