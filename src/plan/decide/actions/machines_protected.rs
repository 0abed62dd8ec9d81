//! Every master has both hooks and, unless it is an extra one, its slot label.

use quorate_api::names;

use crate::{
    model::{DELETE_FIRST_ANNOTATIONS, Machine},
    plan::{
        decide::action::{Action, Decisions, Outcome},
        evidence::{Master, ownership},
        facts::Facts,
        terms::{Step, StepReason, Wait, marks},
    },
    platform::same_essence,
};

pub const ACTION: Action = Action {
    name: "MachinesProtected",
    prerequisites: &[super::control_plane_protected::ACTION.name],
    reads: &[],
    run,
};

fn run(facts: &Facts, _: &mut Decisions) -> Result<Outcome, Wait> {
    if !facts.adoption.refusals.is_empty() {
        return Ok(Outcome::waiting(facts.adoption.refusals.clone()));
    }
    Ok(facts.roster.masters.iter().map(|master| protect(facts, master)).collect())
}

fn protect(facts: &Facts, master: &Master) -> Result<Option<Step>, Wait> {
    ownership::check_has_no_rival(facts.snapshot, master)?;
    if let Some(step) = disown_dead_set(facts, master) {
        return Ok(Some(step));
    }
    let (name, machine) = (master.name(), master.machine);
    let slot = facts.adoption.new_slots.get(name).copied().or(master.slot.filter(|_| master.is_attached()));
    if let Some(slot) =
        slot.filter(|slot| machine.metadata.label(names::SLOT_LABEL) != Some(&slot.to_string()))
    {
        let message = format!("Gave Machine {name} slot {slot} and the lifecycle hooks.");
        return Ok(Step::edit(StepReason::MachineLabelled, message, machine, |machine| {
            label(facts, machine, slot)
        }));
    }
    if master.is_deleting() {
        return Ok(None);
    }
    let message = format!("Put the lifecycle hooks on Machine {name}.");
    let hooks = Step::edit(StepReason::HooksAdded, message, machine, |machine| {
        machine.spec.lifecycle_hooks.add_ours()
    });
    Ok(hooks.or_else(|| restamp(facts, master)))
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
        marks::write_spec(annotations, marks::MADE_FROM, Some(&machine.spec.provider_spec.value));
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
    let message =
        format!("Took Machine {} out of MachineSet {}, which is deleted.", master.name(), owner.name);
    Step::edit(StepReason::MachineDisowned, message, master.machine, |machine| {
        machine.metadata.owner_references.retain(|other| other != owner);
        marks::write_time(&mut machine.metadata.annotations, marks::LABELLED_AT, facts.clock.now());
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
    let message = format!("Noted that Machine {} matches its slot's template.", master.name());
    Step::edit(StepReason::MachineRestamped, message, master.machine, |machine| {
        marks::write_spec(&mut machine.metadata.annotations, marks::MADE_FROM, Some(made_from));
    })
}
