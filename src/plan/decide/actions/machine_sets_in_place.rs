//! Every slot has its MachineSet, with one replica, `Newest`, and the right template. It is closed while it must
//! make no Machine.

use chrono::TimeDelta;
use quorate_api::Party;

use crate::{
    model::MachineSet,
    plan::{
        decide::{
            action::{Action, Decisions, Outcome},
            disruption,
            slot_sets::{create_from, make_safe, set_closed, write_template},
        },
        evidence::{Master, ownership},
        facts::Facts,
        intent::{SlotTemplate, adoption},
        terms::{Reason, Step, StepReason, Subject, Wait, clock, marks},
    },
    platform::same_essence,
};

pub const ACTION: Action = Action {
    name: "MachineSetsInPlace",
    prerequisites: &[super::control_plane_protected::ACTION.name],
    reads: &[],
    run,
};

/// Time for the MachineSet controller's cache to see a Machine's label. A set that it saw first would
/// count no Machine, and try to make a fourth master.
const PAUSE_AFTER_LABEL: TimeDelta = TimeDelta::seconds(2);

fn run(facts: &Facts, _: &mut Decisions) -> Result<Outcome, Wait> {
    if !facts.adoption.refusals.is_empty() {
        return Ok(Outcome::waiting(facts.adoption.refusals.clone()));
    }
    let adding = facts.roster.slots.adding.iter().copied();
    let wanted = adding.filter(|slot| facts.scaling.still_wants(&facts.roster, *slot));
    Ok(facts.roster.slots().chain(wanted).map(|slot| keep(facts, slot)).collect())
}

pub fn keep(facts: &Facts, slot: u8) -> Result<Option<Step>, Wait> {
    match facts.roster.sets.get(&slot).zip(facts.templates.slots.get(&slot)) {
        Some((set, _)) if set.metadata.is_deleting() => {
            let message = format!(
                "MachineSet {} is being deleted, and is made again once it is gone.",
                set.metadata.name
            );
            let remedy = "Check the set's finalizers, and kube-controller-manager's garbage collector.";
            Err(Reason::Adopting.about(*set, message).waits_its_turn(Party::OpenShift, remedy))
        }
        Some((set, template)) => Ok(put_right(facts, set, slot, template)),
        // Its master gets its label first.
        None if facts.adoption.new_slots.values().any(|given| *given == slot) => Ok(None),
        None => create(facts, slot).map(Some),
    }
}

fn create(facts: &Facts, slot: u8) -> Result<Step, Wait> {
    for master in facts.roster.in_slot(slot).filter(|master| master.is_attached()) {
        ownership::check_has_no_rival(facts.snapshot, master)?;
        let meta = &master.machine.metadata;
        let message = format!(
            "The MachineSet of slot {slot} is made once its controller has seen Machine {}.",
            meta.name
        );
        let seen_by = master.labelled_at.map(|time| clock::after(time, PAUSE_AFTER_LABEL));
        if let Some(until) = seen_by.filter(|time| !facts.clock.has_reached(*time)) {
            return Err(Reason::Adopting.about(master, message).ends_at(until));
        }
        if meta.controller().is_some() {
            return Err(adoption::adopting(master.into(), message));
        }
    }
    let model =
        facts.roster.in_slot(slot).max_by_key(|master| (master.is_attached(), master.is_healthy_voter()));
    let Some((model, cluster_id)) = model.zip(facts.adoption.cluster_id.as_deref()) else {
        let message = format!("Slot {slot} has no Machine to make its MachineSet from.");
        return Err(adoption::adopting(Subject::control_plane(), message));
    };
    Ok(create_from(facts, model, cluster_id, slot))
}

fn put_right(facts: &Facts, set: &MachineSet, slot: u8, wanted: &SlotTemplate) -> Option<Step> {
    let name = &set.metadata.name;
    let message =
        format!("Put back the replicas, delete policy, hooks or lack of an owner of MachineSet {name}.");
    let drift = Step::edit(StepReason::MachineSetRestored, message, set, |set| {
        set.metadata.owner_references.clear();
        set.spec.replicas = Some(1);
        set.spec.delete_policy = "Newest".into();
        make_safe(&mut set.spec.template, slot);
    });
    if drift.is_some() || facts.roster.in_slot(slot).any(|master| awaits_first_stamp(facts, set, master)) {
        return drift;
    }
    if let Some(step) = open_or_close(facts, set, slot) {
        return Some(step);
    }
    let message = match () {
        () if wanted.effective == *set.provider_spec() => {
            format!("Updated the records on MachineSet {name}.")
        }
        () if wanted.is_suspended => format!("Put the last working providerSpec back in MachineSet {name}."),
        () => format!("Updated the providerSpec of MachineSet {name}."),
    };
    Step::edit(StepReason::TemplateUpdated, message, set, |set| {
        write_template(wanted, &mut set.spec.template, &mut set.metadata.annotations)
    })
}

fn open_or_close(facts: &Facts, set: &MachineSet, slot: u8) -> Option<Step> {
    let name = &set.metadata.name;
    if let Some(dead) = disruption::dead_voter_ahead(facts, slot) {
        let message = format!(
            "Closed MachineSet {name}, so that no successor comes before the member of {} is out.",
            dead.name()
        );
        return Step::edit(StepReason::MachineSetClosed, message, set, |it| {
            set_closed(&mut it.spec.template, true)
        });
    }
    let mut attached = facts.roster.in_slot(slot).filter(|master| master.is_attached());
    if attached.any(|master| master.machine.metadata.controller().is_none()) {
        return None;
    }
    let message = format!("Opened MachineSet {name}, which may make a Machine from now on.");
    Step::edit(StepReason::MachineSetOpened, message, set, |it| set_closed(&mut it.spec.template, false))
}

/// Only an unedited set proves that what admission added to it is defaulting, so it stays unedited until
/// its Machine has noted that.
fn awaits_first_stamp(facts: &Facts, set: &MachineSet, master: &Master) -> bool {
    let stamp = marks::read_spec(&master.machine.metadata.annotations, marks::MADE_FROM);
    let is_stale = stamp
        .zip(facts.templates.made_from(master))
        .is_some_and(|(stamp, truth)| !same_essence(&stamp, truth));
    set.metadata.generation == 1 && master.is_attached() && is_stale
}
