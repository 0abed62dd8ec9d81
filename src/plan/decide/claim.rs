//! Lets one step that cannot be undone through at a time, across leaders too.
//!
//! Such a step is first claimed in status, and carries its Machine's resourceVersion. A leader that
//! stalls in between can still send it, for as long as that version stands. So whoever no longer wants a
//! claimed step writes to the Machine first, and only then claims anything else.

use quorate_api::Claim;

use crate::plan::{
    facts::Facts,
    terms::{Step, StepReason, Write, marks},
};

pub fn let_one_through(facts: &Facts, steps: Vec<Step>) -> (Vec<Step>, Option<Claim>) {
    let (wanted, mut steps): (Vec<_>, Vec<_>) = steps.into_iter().partition(|step| step.needs_claim);
    let stored = facts.stored_status().claim.as_ref();
    let Ok(machines) = &facts.snapshot.machines else { return (steps, stored.cloned()) };
    let outstanding = stored.and_then(|claim| {
        let unchanged = |uid: &str, version: &str| uid == claim.uid && version == claim.resource_version;
        machines.iter().find(|machine| unchanged(&machine.metadata.uid, &machine.metadata.resource_version))
    });
    // A step that keeps being refused makes way, if its Machine at least takes the fence.
    let was_refused = |step: &Step| facts.snapshot.failed_steps.contains_key(&step.key());
    let is_claimed = |step: &Step| claim_for(step).as_ref() == stored;
    let next = wanted.into_iter().min_by_key(|step| (was_refused(step), !is_claimed(step)));
    let (step, claim) = match outstanding {
        Some(machine) => {
            let fence = || {
                let meta = &machine.metadata;
                let message = format!(
                    "Withdrew a claimed step on Machine {}, which is no longer called for.",
                    meta.name
                );
                Step::edit(StepReason::ClaimWithdrawn, message, machine, |machine| {
                    machine.metadata.annotations.insert(marks::FENCE.into(), meta.resource_version.clone());
                })
            };
            (next.filter(is_claimed).or_else(fence), stored.cloned())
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
