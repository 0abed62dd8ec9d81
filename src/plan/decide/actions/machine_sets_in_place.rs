//! Every slot has its MachineSet, with one replica, `Newest`, and the right template. It is closed while it must
//! make no Machine.

use chrono::TimeDelta;

use crate::{
    model::MachineSet,
    plan::{
        decide::{
            Awaited,
            action::{Action, Decided, Decisions, Outcome},
            slot_sets::{create_from, inform_the_updater, make_safe, set_closed, write_template},
        },
        evidence::{Master, obstacles},
        facts::Facts,
        intent::SlotTemplate,
        safety::dead_member,
        terms::{
            Deed, Step, clock,
            deed::{ClosedFor, TemplateChange},
            marks,
        },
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

fn run<'a>(facts: &'a Facts, _: &mut Decisions<'a>) -> Decided<'a> {
    if !facts.adoption.refusals.is_empty() {
        return Ok(Outcome::waiting(facts.adoption.refusals.clone()));
    }
    let adding = facts.roster.slots.adding.iter().copied();
    let wanted = adding.filter(|slot| facts.scaling.still_wants(&facts.roster, *slot));
    Ok(facts.roster.slots().chain(wanted).map(|slot| keep(facts, slot)).collect())
}

pub fn keep<'a>(facts: &'a Facts, slot: u8) -> Decided<'a, Option<Step>> {
    match facts.roster.sets.get(&slot).zip(facts.templates.slots.get(&slot)) {
        Some((set, _)) if set.metadata.is_deleting() => Err(Awaited::SetToBeMadeAgain(set)),
        Some((set, template)) => Ok(restore(facts, set, slot, template)),
        // Its master gets its label first.
        None if facts.adoption.new_slots.values().any(|given| *given == slot) => Ok(None),
        None => create(facts, slot).map(Some),
    }
}

fn create<'a>(facts: &'a Facts, slot: u8) -> Decided<'a, Step> {
    for master in facts.roster.in_slot(slot).filter(|master| master.is_attached()) {
        obstacles::rival_for(facts.snapshot, master).map_or(Ok(()), Err)?;
        let seen_by = master.labelled_at.map(|time| clock::after(time, PAUSE_AFTER_LABEL));
        let until = seen_by.filter(|time| !facts.clock.has_reached(*time));
        if until.is_some() || master.machine.metadata.controller().is_some() {
            return Err(Awaited::LabelUnseen { master, slot, until });
        }
    }
    let model =
        facts.roster.in_slot(slot).max_by_key(|master| (master.is_attached(), master.is_healthy_voter()));
    let (model, cluster_id) =
        model.zip(facts.adoption.cluster_id.as_deref()).ok_or(Awaited::NoMachineToCopy(slot))?;
    Ok(create_from(facts, model, cluster_id, slot))
}

fn restore(facts: &Facts, set: &MachineSet, slot: u8, wanted: &SlotTemplate) -> Option<Step> {
    let drift = Step::edit(Deed::MachineSetRestored, set, |set| {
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
    let change = match wanted.is_suspended {
        _ if wanted.effective == *set.provider_spec() => TemplateChange::RecordsOnly,
        _ if facts.templates.candidates.get(&slot).is_some_and(|it| it.current().is_some()) => {
            TemplateChange::Candidate
        }
        true => TemplateChange::PutBack,
        false => TemplateChange::ProviderSpec,
    };
    Step::edit(Deed::TemplateUpdated(change), set, |set| {
        write_template(wanted, &mut set.spec.template, &mut set.metadata.annotations);
        let repairing = facts.templates.candidates.get(&slot).and_then(|it| it.repairing.as_ref());
        marks::write_text(&mut set.metadata.annotations, marks::REPAIRING, repairing);
        inform_the_updater(facts, slot, &set.spec.template, &mut set.metadata);
    })
}

fn open_or_close(facts: &Facts, set: &MachineSet, slot: u8) -> Option<Step> {
    let dead = dead_member::dead_voter_ahead(facts, slot).map(|it| ClosedFor::DeadVoter(it.name().into()));
    let indexed = facts.roster.in_slot(slot).find(|master| master.successors_index().is_some());
    if let Some(cause) = dead.or(indexed.map(|it| ClosedFor::NamedSuccessorOf(it.name().into()))) {
        return Step::edit(Deed::MachineSetClosed(cause), set, |it| set_closed(&mut it.spec.template, true));
    }
    let mut attached = facts.roster.in_slot(slot).filter(|master| master.is_attached());
    if attached.any(|master| master.machine.metadata.controller().is_none()) {
        return None;
    }
    Step::edit(Deed::MachineSetOpened, set, |it| set_closed(&mut it.spec.template, false))
}

/// Admission adds defaults to a new set, which then differs from its Machine's `made-from`. Only a set at generation 1
/// proves that nobody asked for that difference, so it stays unedited until the Machine has been stamped again.
fn awaits_first_stamp(facts: &Facts, set: &MachineSet, master: &Master) -> bool {
    let stamp = marks::read_spec(&master.machine.metadata.annotations, marks::MADE_FROM);
    let is_stale = stamp
        .zip(facts.templates.made_from(master))
        .is_some_and(|(stamp, truth)| !same_essence(&stamp, truth));
    set.metadata.generation == 1 && master.is_attached() && is_stale
}
