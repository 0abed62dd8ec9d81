//! Opting out: each action's prerequisite is the one before it, and the hooks come off last.

use quorate_api::{Party, names};
use serde_json::json;

use super::{
    deletions_gated, first_tries_over, health_check_in_place, machine_sets_in_place, machines_protected,
    nodes_protected, replacements_finished,
};
use crate::{
    model::DELETE_FIRST_ANNOTATIONS,
    plan::{
        decide::action::{Action, Decisions, Outcome},
        evidence::{Master, ownership},
        facts::Facts,
        intent::adoption,
        terms::{Kind, Reason, Step, StepReason, Subject, Wait, marks},
    },
};

const REPLACEMENTS_FINISHED: &str = replacements_finished::ACTION.name;

pub const ACTIONS: &[Action] = &[
    Action { name: "HealthCheckRemoved", prerequisites: &[], reads: &[], run: health_check_in_place::remove },
    Action {
        name: "ReplacementsSettled",
        prerequisites: &[],
        reads: &[deletions_gated::ACTION.name, REPLACEMENTS_FINISHED],
        run: settle_replacements,
    },
    Action {
        name: "MachineSetsRemoved",
        prerequisites: &[
            "HealthCheckRemoved",
            first_tries_over::ACTION.name,
            // A Node's finalizer follows its Machine's hooks, so this has to hold again once those are off.
            nodes_protected::ACTION.name,
            REPLACEMENTS_FINISHED,
            "ReplacementsSettled",
        ],
        reads: &[],
        run: remove_sets,
    },
    Action { name: "MachinesHandedBack", prerequisites: &["MachineSetsRemoved"], reads: &[], run: hand_back },
    Action {
        name: "FinalizerRemoved",
        prerequisites: &["MachinesHandedBack"],
        reads: &[],
        run: remove_finalizer,
    },
];

fn settle_replacements(facts: &Facts, decisions: &mut Decisions) -> Result<Outcome, Wait> {
    replacements_finished::check_can_follow(facts)?;
    let roster = &facts.roster;
    // A replacement needs its set to the end.
    let open = decisions.replacements.open.iter().filter(|open| !open.record.ends_its_slot());
    let mut outcome: Outcome =
        open.map(|open| machine_sets_in_place::keep(facts, open.record.slot)).collect();
    outcome.steps.extend(
        roster.masters.iter().filter_map(|master| machines_protected::disown_dead_set(facts, master)),
    );
    let is_at_the_gate = |master: &&Master| {
        let hooks = &master.machine.spec.lifecycle_hooks;
        master.is_deleting() && (hooks.has_quorum_hook() || hooks.has_departure_hook())
    };
    outcome.waits.extend(roster.masters.iter().filter(is_at_the_gate).map(|master| {
        let message =
            format!("Machine {} is being deleted, and the gate stays until it has passed.", master.name());
        Reason::Removing
            .about(Subject::control_plane(), message)
            .waits_its_turn(Party::MachineAPI, facts.read_events_of(master))
    }));
    // A master that is held waits for a full control plane, and one with no slot may be the one that fills it.
    if !decisions.held.is_empty() && roster.masters.iter().all(|master| master.slot.is_some()) {
        outcome
            .waits
            .extend(roster.slots().find(|slot| !roster.slot_is_taken(*slot)).map(adoption::slot_is_empty));
    }
    // Without its set, a spare would stay as an extra master.
    for (&slot, set) in roster.sets.iter().filter(|(_, set)| !set.metadata.is_deleting()) {
        if roster.in_slot(slot).filter(|master| master.is_attached()).count() > 1 {
            outcome.add(machine_sets_in_place::keep(facts, slot));
            let message = format!("MachineSet {} has a spare Machine to delete.", set.metadata.name);
            let remedy = "Check that the pod machine-api-controllers runs.";
            outcome.waits.push(Reason::Removing.about(*set, message).waits_for(Party::MachineAPI, remedy));
        }
    }
    Ok(outcome)
}

fn remove_sets(facts: &Facts, _: &mut Decisions) -> Result<Outcome, Wait> {
    let removals = facts.roster.sets.values().map(|set| {
        let name = &set.metadata.name;
        if set.metadata.is_deleting() {
            return Err(Reason::OptingOut
                .about(*set, format!("The garbage collector has not let go of MachineSet {name} yet."))
                .waits_for(Party::OpenShift, "Check the set's finalizers, and kube-controller-manager.")
                .since(set.metadata.deletion_timestamp));
        }
        Ok(Some(Step::delete(
            StepReason::MachineSetDeleted,
            format!("Deleted MachineSet {name}, and kept its Machine."),
            *set,
        )))
    });
    Ok(removals.collect())
}

fn hand_back(facts: &Facts, _: &mut Decisions) -> Result<Outcome, Wait> {
    Ok(Outcome::of(facts.roster.masters.iter().filter_map(|master| strip(facts, master))))
}

/// The patch carries the Machine's resourceVersion, so it fails if the Machine gained an owner or began
/// deleting since the live read that this plan was made from.
fn strip(facts: &Facts, master: &Master) -> Option<Step> {
    let message = format!("Took quorate's labels, annotations and hooks off Machine {}.", master.name());
    Step::edit(StepReason::MachineHandedBack, message, master.machine, |machine| {
        let meta = &mut machine.metadata;
        meta.owner_references.retain(|owner| !ownership::is_our_set(owner, facts.snapshot));
        meta.labels.retain(|key, _| !key.starts_with(names::PREFIX));
        let is_our_mark = |key: &str, value: &str| key == DELETE_FIRST_ANNOTATIONS[0] && value == marks::US;
        meta.annotations.retain(|key, value| !key.starts_with(names::PREFIX) && !is_our_mark(key, value));
        machine.spec.lifecycle_hooks.remove_quorum_hook();
        machine.spec.lifecycle_hooks.remove_departure_hook();
    })
}

fn remove_finalizer(facts: &Facts, _: &mut Decisions) -> Result<Outcome, Wait> {
    let meta = &facts.control_plane.metadata;
    let others: Vec<_> = meta.finalizers.iter().filter(|finalizer| *finalizer != names::FINALIZER).collect();
    let step = (others.len() < meta.finalizers.len()).then(|| {
        let message = "Opted out. Every master keeps running, and nothing of quorate's is left on it.".into();
        Step::patch(
            StepReason::OptedOut,
            message,
            Kind::ControlPlane,
            meta,
            json!({"metadata": {"finalizers": others}}),
        )
    });
    Ok(Outcome::of(step))
}
