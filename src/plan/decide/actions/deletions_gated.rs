//! No master is deleting. The gate lifts each of a deleting master's two hooks once that is safe.

use crate::{
    model::Machine,
    plan::{
        decide::{
            AtTheGate, Awaited,
            action::{Action, Decided, Decisions, Outcome},
        },
        facts::Facts,
        safety::{
            Check, Who,
            disruption::{self, Disruption},
        },
        terms::{Deed, Step, marks},
    },
};

pub const ACTION: Action = Action { name: "DeletionsGated", prerequisites: &[], reads: &[], run };

fn run<'a>(facts: &'a Facts, decisions: &mut Decisions<'a>) -> Decided<'a> {
    facts.snapshot.machines.as_ref()?;
    let mut outcome = Outcome::default();
    for master in facts.roster.masters.iter().filter(|master| master.is_deleting()) {
        let state = match next_step(facts, master) {
            Ok(Some(step)) => {
                outcome.steps.push(step);
                AtTheGate::LosingAHook
            }
            Ok(None) => AtTheGate::Passed,
            Err(blocker) => {
                decisions.held.insert(master.name(), blocker.clone());
                AtTheGate::Held(blocker)
            }
        };
        decisions.machine_waits.insert(master.name(), Awaited::Deleting(master, state.clone()));
        outcome.waits.push(Awaited::Deleting(master, state));
    }
    Ok(outcome)
}

fn next_step<'a>(facts: &'a Facts, master: Who<'a>) -> Check<'a, Option<Step>> {
    let (machine, hooks) = (master.machine, &master.machine.spec.lifecycle_hooks);
    let note_release = |it: &mut Machine| {
        marks::write_time(&mut it.metadata.annotations, marks::RELEASED_AT, facts.clock.now())
    };
    if hooks.has_quorum_hook() {
        let grounds = disruption::check(facts, master, Disruption::Release)?;
        return Ok(Step::claimed_edit(Deed::Released(grounds), machine, |it| {
            it.spec.lifecycle_hooks.remove_quorum_hook();
            note_release(it);
        }));
    }
    if !hooks.has_departure_hook() {
        return Ok(None);
    }
    if master.released_at.is_none() {
        return Ok(Step::edit(Deed::ReleaseNoted, machine, note_release));
    }
    disruption::check(facts, master, Disruption::Terminate)?;
    facts.balancers.check_drained(master)?;
    Ok(Step::claimed_edit(Deed::Departed, machine, |it| it.spec.lifecycle_hooks.remove_departure_hook()))
}
