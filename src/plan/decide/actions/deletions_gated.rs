//! No master is deleting. The gate lifts each of a deleting master's two hooks once that is safe.

use quorate_api::Party;

use crate::{
    model::ETCD_HOOK,
    plan::{
        decide::{
            action::{Action, Decisions, Outcome},
            capacity,
            disruption::{self, Disruption},
            upgrade,
        },
        evidence::Master,
        facts::Facts,
        terms::{Reason, Remedy, Step, StepReason, Wait, list, marks},
    },
};

pub const ACTION: Action = Action { name: "DeletionsGated", prerequisites: &[], reads: &[], run };

fn run(facts: &Facts, decisions: &mut Decisions) -> Result<Outcome, Wait> {
    facts.snapshot.machines.as_ref()?;
    let mut outcome = Outcome::default();
    for master in facts.roster.masters.iter().filter(|master| master.is_deleting()) {
        let wait = match next_step(facts, master) {
            Ok(Some(step)) => {
                outcome.steps.push(step);
                let remedy = Remedy::read_the_log(facts.namespace());
                Reason::Removing.about(master, LET_GO).waits_for(Party::Quorate, remedy)
            }
            Ok(None) => past_the_gate(facts, master),
            Err(wait) => {
                decisions.held.insert(master.name().into(), wait.clone());
                wait
            }
        };
        let obstacle = disruption::check_not_stuck(facts, master)
            .and(check_no_other_hook(master))
            .and(check_drain_can_start(facts, master))
            .err();
        let waits: Vec<_> = match obstacle {
            // The Machine API is not to blame for a drain that it may not start.
            Some(obstacle) if wait.party == Party::MachineAPI => vec![obstacle],
            obstacle => obstacle.into_iter().chain([wait]).collect(),
        };
        decisions.machine_waits.extend(waits.first().map(|wait| (master.name().into(), wait.clone())));
        outcome.waits.extend(waits);
    }
    Ok(outcome)
}

const LET_GO: &str = "The gate lets it go, and the Machine API removes it.";

fn next_step(facts: &Facts, master: &Master) -> Result<Option<Step>, Wait> {
    let (name, machine, now) = (master.name(), master.machine, facts.clock.now());
    let hooks = &machine.spec.lifecycle_hooks;
    if hooks.has_quorum_hook() {
        let grounds = disruption::check(facts, master, Disruption::Release)?;
        let release =
            Step::edit(StepReason::Released, format!("Released Machine {name}: {grounds}."), machine, |it| {
                it.spec.lifecycle_hooks.remove_quorum_hook();
                marks::write_time(&mut it.metadata.annotations, marks::RELEASED_AT, now);
            });
        return Ok(release.map(Step::claimed));
    }
    if !hooks.has_departure_hook() {
        return Ok(None);
    }
    if master.released_at.is_none() {
        let message = format!("Someone else released Machine {name}, so its release counts from now.");
        return Ok(Step::edit(StepReason::ReleaseNoted, message, machine, |it| {
            marks::write_time(&mut it.metadata.annotations, marks::RELEASED_AT, now);
        }));
    }
    disruption::check(facts, master, Disruption::Terminate)?;
    facts.balancers.check_drained(master)?;
    let message = format!("Let the instance of Machine {name} be terminated.");
    let departure = Step::edit(StepReason::Departed, message, machine, |it| {
        it.spec.lifecycle_hooks.remove_departure_hook()
    });
    Ok(departure.map(Step::claimed))
}

fn past_the_gate(facts: &Facts, master: &Master) -> Wait {
    let (conditions, hooks) = (&master.machine.status.conditions, &master.machine.spec.lifecycle_hooks);
    let is_with_the_provider =
        hooks.pre_drain.is_empty() && hooks.pre_terminate.is_empty() && !master.is_undrained();
    if let (true, Err(wait)) = (is_with_the_provider, capacity::check_host_is_given_back(facts, master)) {
        return wait;
    }
    let since = match master.node.is_some() && !conditions.is_true("Drained") {
        true => facts.rollouts.last_progress_of_drain(master, &facts.roster),
        // Until the Machine API has seen the last hook go, no time says when it did.
        false => {
            conditions.true_since("Terminable").zip(conditions.true_since("Drained")).map(|(a, b)| a.max(b))
        }
    };
    Reason::Removing
        .about(master, LET_GO)
        .waits_for(Party::MachineAPI, facts.read_events_of(master))
        .since(since)
}

fn check_drain_can_start(facts: &Facts, master: &Master) -> Result<(), Wait> {
    let Some(other) = facts.roster.blocks_drain_of(master).next().filter(|_| master.is_released()) else {
        return Ok(());
    };
    let message = format!("Its drain cannot start while the Node of {} is cordoned.", other.name());
    let problem = Reason::NodeCordoned.about(master, message);
    Err(match upgrade::under_way(facts)? {
        // Uncordoning a Node that an upgrade drains would take two masters down together.
        Some(_) => problem
            .waits_for(Party::OpenShift, "Find out why the upgrade does not finish with that Node.")
            .lasting(facts.spec().repair.upgrade_timeout().as_delta()),
        None => problem.waits_for(
            Party::Person,
            Remedy::uncordon("Uncordon that Node.", other.node_name().unwrap_or_default()),
        ),
    })
}

/// The etcd operator's hook has waits of its own.
fn check_no_other_hook(master: &Master) -> Result<(), Wait> {
    let hooks = &master.machine.spec.lifecycle_hooks;
    let before_drain = hooks.pre_drain.iter().filter(|hook| master.node.is_some() && hook.name != ETCD_HOOK);
    let before_termination = hooks.pre_terminate.iter().filter(|_| !hooks.has_departure_hook());
    let names = list(before_drain.chain(before_termination).map(|it| format!("{} of {}", it.name, it.owner)));
    if names.is_empty() || !master.is_released() {
        return Ok(());
    }
    Err(Reason::OtherHook
        .about(
            master,
            format!("{} is held by a lifecycle hook that is not quorate's: {names}.", master.name()),
        )
        .waits_for(Party::Person, "If that lasts, find out why its owner keeps it."))
}
