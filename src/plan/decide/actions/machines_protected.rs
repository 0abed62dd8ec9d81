//! Every master has both hooks and, unless it is an extra one, its slot label.

use quorate_api::names;

use super::health_check_in_place;
use crate::{
    model::{DELETE_FIRST_ANNOTATIONS, Machine},
    plan::{
        decide::{
            action::{Action, Decided, Decisions, Outcome},
            slot_sets,
        },
        evidence::{Master, obstacles, ownership},
        facts::Facts,
        safety::holds,
        terms::{Deed, Step, marks},
    },
    platform::{same_essence, with_claims},
};

pub const ACTION: Action = Action {
    name: "MachinesProtected",
    prerequisites: &[super::control_plane_protected::ACTION.name],
    reads: &[],
    run,
};

fn run<'a>(facts: &'a Facts, decisions: &mut Decisions<'a>) -> Decided<'a> {
    if !facts.adoption.refusals.is_empty() {
        return Ok(Outcome::waiting(facts.adoption.refusals.clone()));
    }
    let outcome: Outcome = facts.roster.masters.iter().map(|master| protect(facts, master)).collect();
    if !facts.roster.adoption_has_begun() {
        decisions.dry_runs = outcome.steps.iter().cloned().chain(later_writes_of_adoption(facts)).collect();
    }
    Ok(outcome)
}

/// Admission judges a whole providerSpec by today's rules, and an old master's may not pass. Found halfway, that would
/// leave some masters hooked and others not.
fn later_writes_of_adoption(facts: &Facts) -> impl Iterator<Item = Step> {
    let sets = facts.roster.masters.iter().filter_map(|master| {
        let slot = *facts.adoption.new_slots.get(master.name())?;
        Some(slot_sets::create_from(facts, master, facts.adoption.cluster_id.as_ref()?, slot))
    });
    let makes_check = health_check_in_place::is_wanted(facts)
        && holds::check_repair_times(facts).is_ok()
        && ownership::our_health_check(facts.snapshot).is_none();
    let makes_template = makes_check && facts.snapshot.repair_template == Ok(None);
    sets.chain(makes_template.then(|| health_check_in_place::create_template(facts)))
        .chain(makes_check.then(|| health_check_in_place::create(facts)))
}

fn protect<'a>(facts: &'a Facts, master: &'a Master) -> Decided<'a, Option<Step>> {
    obstacles::rival_for(facts.snapshot, master).map_or(Ok(()), Err)?;
    if let Some(step) = disown_dead_set(facts, master) {
        return Ok(Some(step));
    }
    let (name, machine) = (master.name(), master.machine);
    let slot = facts.adoption.new_slots.get(name).copied().or(master.slot.filter(|_| master.is_attached()));
    if let Some(slot) =
        slot.filter(|slot| machine.metadata.label(names::SLOT_LABEL) != Some(&slot.to_string()))
    {
        return Ok(Step::edit(Deed::MachineLabelled { slot }, machine, |machine| {
            label(facts, machine, slot)
        }));
    }
    if master.is_deleting() {
        return Ok(None);
    }
    let hooks = Step::edit(Deed::HooksAdded, machine, |machine| machine.spec.lifecycle_hooks.add_ours());
    Ok(hooks.or_else(|| mark_spare(facts, master)).or_else(|| restamp(facts, master)))
}

fn label(facts: &Facts, machine: &mut Machine, slot: u8) {
    if !machine.metadata.is_deleting() {
        machine.spec.lifecycle_hooks.add_ours();
    }
    let annotations = &mut machine.metadata.annotations;
    // Should the set make a spare, these would have it delete the original instead.
    annotations.retain(|key, _| !DELETE_FIRST_ANNOTATIONS.contains(&key.as_str()));
    marks::write_time(annotations, marks::LABELLED_AT, facts.clock.now());
    if marks::read_spec(annotations, marks::MADE_FROM).is_none() {
        marks::write_spec(
            annotations,
            marks::MADE_FROM,
            Some(&with_claims(&machine.spec.provider_spec.value)),
        );
    }
    machine.metadata.labels.remove(names::REPLACING_SLOT_LABEL);
    machine.metadata.labels.insert(names::SLOT_LABEL.into(), slot.to_string());
}

/// Cuts the tie to a set that someone deleted. That saves the master if the garbage collector has not come
/// yet. If it has, a set deleted in the foreground would wait for the master, which waits for a successor,
/// which needs the set.
pub fn disown_dead_set(facts: &Facts, master: &Master) -> Option<Step> {
    let owner =
        master.machine.metadata.controller().filter(|owner| ownership::is_our_set(owner, facts.snapshot))?;
    let is_dead =
        match facts.snapshot.machine_sets.as_ref().ok()?.iter().find(|set| set.metadata.uid == owner.uid) {
            Some(set) => set.metadata.is_deleting(),
            None => !master.is_deleting(),
        };
    if !is_dead {
        return None;
    }
    Step::edit(Deed::MachineDisowned { set: owner.name.clone() }, master.machine, |machine| {
        machine.metadata.owner_references.retain(|other| other != owner);
        marks::write_time(&mut machine.metadata.annotations, marks::LABELLED_AT, facts.clock.now());
    })
}

/// A backup that brings a set back first has it make a spare. The original then returns as the newer Machine, and is
/// the one that the set would delete.
fn mark_spare(facts: &Facts, master: &Master) -> Option<Step> {
    let (machine, key) = (master.machine, DELETE_FIRST_ANNOTATIONS[0]);
    let slot = master.slot.filter(|_| facts.roster.voters.is_ok())?;
    let original_may_return = facts.roster.has_unknown_strays();
    if machine.metadata.annotation(key) == Some(marks::US) {
        let is_alone = facts.roster.in_slot(slot).filter(|it| it.is_attached()).count() == 1;
        let unmark = Step::edit(Deed::SpareUnmarked, machine, |it| drop(it.metadata.annotations.remove(key)));
        return unmark.filter(|_| is_alone && !original_may_return);
    }
    if !original_may_return || !ownership::was_made_by_set(facts.snapshot, master) || master.is_voter() {
        return None;
    }
    Step::edit(Deed::SpareMarked, machine, |it| {
        it.metadata.annotations.entry(key.into()).or_insert(marks::US.into());
    })
}

/// Corrects what a Machine says it was made from. It waits for the adoption, which a write could make fail.
fn restamp(facts: &Facts, master: &Master) -> Option<Step> {
    let made_from = facts.templates.made_from(master).filter(|_| !master.is_deleting())?;
    let stamp = marks::read_spec(&master.machine.metadata.annotations, marks::MADE_FROM);
    if master.machine.metadata.controller().is_none()
        || stamp.is_none_or(|stamp| same_essence(&stamp, made_from))
    {
        return None;
    }
    Step::edit(Deed::MachineRestamped, master.machine, |machine| {
        marks::write_spec(&mut machine.metadata.annotations, marks::MADE_FROM, Some(made_from));
    })
}
