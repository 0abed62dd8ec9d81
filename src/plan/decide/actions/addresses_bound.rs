//! Every new master's claims in the installer's pool are bound, as far as there are addresses. The replacement says
//! what one that has none waits for.

use serde_json::json;

use super::replacements_finished;
use crate::plan::{
    decide::{
        action::{Action, Decisions, Outcome},
        capacity, standing_down,
    },
    evidence::{
        Master,
        places::{Allotment, Need, object_name},
    },
    facts::Facts,
    terms::{Kind, Step, StepReason, Wait, marks},
};

pub const ACTION: Action = Action { name: "AddressesBound", prerequisites: &[], reads: &[], run };

const API_VERSION: &str = "ipam.cluster.x-k8s.io/v1beta1";

fn run(facts: &Facts, _: &mut Decisions) -> Result<Outcome, Wait> {
    let addresses = &facts.places.addresses;
    let mut outcome = Outcome::of(addresses.records.surplus().map(|address| {
        let message = format!("Gave up {}, since its claim has another address.", address.spec.address);
        Step::delete(StepReason::AddressReleased, message, address)
    }));
    let mut waiting: Vec<_> =
        facts.roster.masters.iter().filter(|it| facts.places.awaited_by(it) == Some(Need::Address)).collect();
    if waiting.is_empty()
        || capacity::leaves_addresses_to_others(facts)
        || !facts.adoption.refusals.is_empty()
    {
        return Ok(outcome);
    }
    replacements_finished::check_can_follow(facts)?;
    addresses.check_known()?;
    facts.roster.voters.as_ref()?;
    waiting.sort_by_key(|master| master.created_at());
    let mut taken = Vec::new();
    for master in waiting {
        // A restored backup knows nothing of the addresses that were given out since.
        if let Err(hold) = standing_down::check_no_restore(&facts.roster)
            && !standing_down::exempts(facts, master)
        {
            outcome.waits.push(hold);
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
    let message = format!("Reserved {} for Machine {}.", fixed.address, master.name());
    Step::create(StepReason::AddressReserved, message, Kind::IPAddress, &name, object)
}

fn bind(master: &Master, Allotment { claim, fixed, .. }: &Allotment) -> Step {
    let message = format!("Gave Machine {} the address {}.", master.name(), fixed.address);
    let patch = json!({"status": {"addressRef": {"name": object_name(fixed.ip())}}});
    Step::patch(StepReason::AddressBound, message, Kind::IPAddressClaim, &claim.metadata, patch)
}
