//! Opting out: each action's prerequisite is the one before it, and the hooks come off last.

use crate::plan::StepReason;
use quorate_api::names;
use serde_json::json;

use super::{health_check_in_place, machine_sets_in_place, machines_protected, replacements_finished};
use crate::plan::{
    Decisions, Facts, Kind, Reason, Step, Wait, adoption,
    procedure::{Action, Outcome},
    roster::Master,
    wait::wait,
};

pub const ACTIONS: &[Action] = &[
    Action { name: "HealthCheckRemoved", prerequisites: &[], run: health_check_in_place::remove },
    Action { name: "ReplacementsSettled", prerequisites: &[], run: settle_replacements },
    Action {
        name: "MachineSetsRemoved",
        prerequisites: &["HealthCheckRemoved", "ReplacementsSettled"],
        run: remove_sets,
    },
    Action { name: "MachinesHandedBack", prerequisites: &["MachineSetsRemoved"], run: hand_back },
    Action { name: "FinalizerRemoved", prerequisites: &["MachinesHandedBack"], run: remove_finalizer },
];

fn settle_replacements(facts: &Facts, decisions: &Decisions) -> Result<Outcome, Wait> {
    facts.snapshot.machines.as_ref()?;
    facts.snapshot.machine_sets.as_ref()?;
    let mut outcome = replacements_finished::run(facts, decisions)?;
    // A replacement needs its set to the end.
    for open in &decisions.replacements.open {
        outcome.add(machine_sets_in_place::keep(facts, open.record.slot));
    }
    outcome.steps.extend(
        facts.roster.masters.iter().filter_map(|master| machines_protected::disown_dead_set(facts, master)),
    );
    outcome.waits.extend(decisions.gate.keys().map(|name| {
        Wait::new(
            Reason::Removing,
            format!("Machine {name} is being deleted, and the gate stays until it has passed."),
        )
    }));
    // Without its set, a spare would stay as an extra master.
    for (&slot, set) in facts.roster.sets.iter().filter(|(_, set)| !set.metadata.is_deleting()) {
        if facts.roster.in_slot(slot).filter(|master| master.is_attached()).count() > 1 {
            outcome.add(machine_sets_in_place::keep(facts, slot));
            outcome.waits.push(Wait::new(
                Reason::Removing,
                format!("MachineSet {} has a spare Machine to delete.", set.metadata.name),
            ));
        }
    }
    Ok(outcome)
}

fn remove_sets(facts: &Facts, _: &Decisions) -> Result<Outcome, Wait> {
    let removals = facts.roster.sets.values().map(|set| {
        let name = &set.metadata.name;
        if set.metadata.is_deleting() {
            wait!(OptingOut, "The garbage collector has not let go of MachineSet {name} yet.");
        }
        Ok(Some(Step::delete(
            StepReason::MachineSetDeleted,
            format!("Deleted MachineSet {name}, and kept its Machine."),
            *set,
        )))
    });
    Ok(removals.collect())
}

fn hand_back(facts: &Facts, _: &Decisions) -> Result<Outcome, Wait> {
    Ok(Outcome::of(facts.roster.masters.iter().filter_map(|master| strip(facts, master))))
}

/// The patch carries the Machine's resourceVersion, so it fails if the Machine gained an owner or began
/// deleting since the live read that this plan was made from.
fn strip(facts: &Facts, master: &Master) -> Option<Step> {
    let message = format!("Took quorate's labels, annotations and hooks off Machine {}.", master.name());
    Step::edit(StepReason::MachineHandedBack, message, master.machine, |machine| {
        let meta = &mut machine.metadata;
        meta.owner_references.retain(|owner| !adoption::is_our_set(owner, facts.snapshot));
        meta.labels.retain(|key, _| !key.starts_with(names::PREFIX));
        meta.annotations.retain(|key, _| !key.starts_with(names::PREFIX));
        machine.spec.lifecycle_hooks.remove_quorum_hook();
        machine.spec.lifecycle_hooks.remove_departure_hook();
    })
}

fn remove_finalizer(facts: &Facts, _: &Decisions) -> Result<Outcome, Wait> {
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
