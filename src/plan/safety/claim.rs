//! Lets one step that cannot be undone through at a time, across leaders too.
//!
//! Such a step is first claimed in status, and carries its Machine's resourceVersion. A leader that
//! stalls in between can still send it, for as long as that version stands. So whoever no longer wants a
//! claimed step writes to the Machine first, and only then claims anything else. A Node's going is claimed likewise.

use quorate_api::Claim;
use serde_json::json;

use crate::{
    model::Meta,
    plan::{
        facts::Facts,
        terms::{Deed, Kind, Step, StepReason, Write, marks},
    },
};

pub fn let_one_through(facts: &Facts, steps: Vec<Step>) -> (Vec<Step>, Option<Claim>) {
    let (wanted, mut steps): (Vec<_>, Vec<_>) = steps.into_iter().partition(Step::is_disruptive);
    let stored = facts.ledger.memory.claim;
    let Some(objects) = claimable(facts, stored) else { return (steps, stored.cloned()) };
    let outstanding = stored.and_then(|claim| {
        objects
            .into_iter()
            .find(|(_, it)| it.uid == claim.uid && it.resource_version == claim.resource_version)
    });
    // A step that keeps being refused makes way, if its Machine at least takes the write that voids the claim.
    let was_refused = |step: &Step| facts.snapshot.failed_steps.contains_key(&step.key());
    let is_claimed = |step: &Step| claim_for(step).as_ref() == stored;
    // The old masters of a surge are all deleted before the first is released.
    let can_wait = |step: &Step| step.reason != StepReason::OldMasterDeleted;
    let next = wanted.into_iter().min_by_key(|step| (was_refused(step), !is_claimed(step), can_wait(step)));
    let (step, claim) = match outstanding {
        Some((kind, meta)) => {
            (Some(next.filter(is_claimed).unwrap_or_else(|| fence(kind, meta))), stored.cloned())
        }
        None => {
            let claim = next.as_ref().and_then(claim_for);
            (next, claim)
        }
    };
    if let Some(step) = step {
        // Any other write to the same Machine would void the version that this one carries.
        steps.retain(|other| (other.kind, &other.name) != (step.kind, &step.name));
        steps.insert(0, step);
    }
    (steps, claim)
}

/// The objects of the kind that the claim is about. None while they, or the Machines, cannot be read.
fn claimable<'a>(facts: &Facts<'a>, claim: Option<&Claim>) -> Option<Vec<(Kind, &'a Meta)>> {
    let machines = facts.snapshot.machines.as_ref().ok()?;
    Some(match claim.is_some_and(|claim| claim.step == StepReason::NodeLetGo.to_string()) {
        true => facts.snapshot.nodes.as_ref().ok()?.iter().map(|it| (Kind::Node, &it.metadata)).collect(),
        false => machines.iter().map(|it| (Kind::Machine, &it.metadata)).collect(),
    })
}

fn fence(kind: Kind, meta: &Meta) -> Step {
    let patch = json!({"metadata": {"annotations": {marks::FENCE: meta.resource_version}}});
    Step::patch(Deed::ClaimWithdrawn, kind, meta, patch)
}

/// A create has none: its record in status is its safeguard.
fn claim_for(step: &Step) -> Option<Claim> {
    let (Write::Patch { uid, resource_version, .. } | Write::Delete { uid, resource_version }) = &step.write
    else {
        return None;
    };
    Some(Claim {
        step: step.reason.to_string(),
        machine: step.name.clone(),
        uid: uid.clone(),
        resource_version: resource_version.clone(),
    })
}
