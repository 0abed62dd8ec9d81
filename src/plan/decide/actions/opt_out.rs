//! Opting out: each action's prerequisite is the one before it, and the hooks come off last.

use quorate_api::names;
use serde_json::json;

use super::{
    deletions_gated, first_tries_over, health_check_in_place, machine_sets_in_place, machines_protected,
    nodes_protected, replacements_finished,
};
use crate::{
    model::DELETE_FIRST_ANNOTATIONS,
    plan::{
        decide::{
            Awaited,
            action::{Action, Decided, Decisions, Outcome},
        },
        evidence::{Master, ownership},
        facts::Facts,
        safety::{Blocker, holds},
        terms::{Deed, Kind, Step, marks},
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

fn settle_replacements<'a>(facts: &'a Facts, decisions: &mut Decisions<'a>) -> Decided<'a> {
    holds::check_can_follow(facts)?;
    let roster = &facts.roster;
    // A replacement needs its set to the end.
    let open = decisions.progress.open.iter().filter(|open| !open.record.ends_its_slot());
    let mut outcome: Outcome =
        open.map(|open| machine_sets_in_place::keep(facts, open.record.slot)).collect();
    outcome.steps.extend(
        roster.masters.iter().filter_map(|master| machines_protected::disown_dead_set(facts, master)),
    );
    let is_at_the_gate = |master: &&Master| {
        let hooks = &master.machine.spec.lifecycle_hooks;
        master.is_deleting() && (hooks.has_quorum_hook() || hooks.has_departure_hook())
    };
    outcome.waits.extend(roster.masters.iter().filter(is_at_the_gate).map(Awaited::GateStays));
    // A master that is held waits for a full control plane, and one with no slot may be the one that fills it.
    if !decisions.held.is_empty() && roster.masters.iter().all(|master| master.slot.is_some()) {
        outcome.waits.extend(
            roster
                .slots()
                .find(|slot| !roster.slot_is_taken(*slot))
                .map(|slot| Blocker::SlotEmpty(slot).into()),
        );
    }
    // Without its set, a spare would stay as an extra master.
    for (&slot, set) in roster.sets.iter().filter(|(_, set)| !set.metadata.is_deleting()) {
        if roster.in_slot(slot).filter(|master| master.is_attached()).count() > 1 {
            outcome.add(machine_sets_in_place::keep(facts, slot));
            outcome.waits.push(Awaited::SpareToDelete(set));
        }
    }
    Ok(outcome)
}

fn remove_sets<'a>(facts: &'a Facts, _: &mut Decisions<'a>) -> Decided<'a> {
    let removals = facts.roster.sets.values().map(|set| match set.metadata.is_deleting() {
        true => Err(Awaited::SetUncollected { set, is_retired: false }),
        // Cluster API deletes its copy of the set without orphaning, and then the Machines behind its copies.
        false if set.metadata.is_mirrored() => Err(Blocker::SetIsMirrored(set).into()),
        false => Ok(Some(Step::delete(Deed::MachineSetDeleted { is_retired: false }, *set))),
    });
    Ok(removals.collect())
}

fn hand_back<'a>(facts: &'a Facts, _: &mut Decisions<'a>) -> Decided<'a> {
    Ok(Outcome::of(facts.roster.masters.iter().filter_map(|master| strip(facts, master))))
}

/// The patch carries the Machine's resourceVersion, so it fails if the Machine gained an owner or began
/// deleting since the live read that this plan was made from.
fn strip(facts: &Facts, master: &Master) -> Option<Step> {
    Step::edit(Deed::MachineHandedBack, master.machine, |machine| {
        let meta = &mut machine.metadata;
        meta.owner_references.retain(|owner| !ownership::is_our_set(owner, facts.snapshot));
        meta.labels.retain(|key, _| !key.starts_with(names::PREFIX));
        let is_our_mark = |key: &str, value: &str| key == DELETE_FIRST_ANNOTATIONS[0] && value == marks::US;
        meta.annotations.retain(|key, value| !key.starts_with(names::PREFIX) && !is_our_mark(key, value));
        machine.spec.lifecycle_hooks.remove_quorum_hook();
        machine.spec.lifecycle_hooks.remove_departure_hook();
    })
}

fn remove_finalizer<'a>(facts: &'a Facts, _: &mut Decisions<'a>) -> Decided<'a> {
    let meta = &facts.control_plane.metadata;
    let others: Vec<_> = meta.finalizers.iter().filter(|finalizer| *finalizer != names::FINALIZER).collect();
    let step = (others.len() < meta.finalizers.len()).then(|| {
        Step::patch(Deed::OptedOut, Kind::ControlPlane, meta, json!({"metadata": {"finalizers": others}}))
    });
    Ok(Outcome::of(step))
}
