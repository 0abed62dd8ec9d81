//! The words for a deleting master: what the gate or the Machine API waits for, and what is in the way of either.

use chrono::TimeDelta;
use quorate_api::Party;

use super::{
    blockers::explain, capacity::look_at_host, evidence::explain_gap, remedy::Remedy, voters::uncordon,
    wait::Wait,
};
use crate::{
    model::ETCD_HOOK,
    plan::{
        decide::AtTheGate,
        evidence::{Master, Upgrade},
        facts::Facts,
        safety::removal,
        terms::{Reason, excerpt, list},
    },
};

const LET_GO: &str = "The gate lets it go, and the Machine API removes it.";
/// The provider powers some externally provisioned hosts off by itself.
const POWER_OFF_TIME: TimeDelta = TimeDelta::minutes(2);

/// The wait that matters most, and one that it puts in second place.
pub fn explain_deletion(facts: &Facts, master: &Master, state: &AtTheGate) -> (Wait, Option<Wait>) {
    let wait = match state {
        AtTheGate::Held(blocker) => explain(facts, blocker),
        AtTheGate::LosingAHook => Reason::Removing.about(master, LET_GO).waits_for_quorate(facts),
        AtTheGate::Passed => past_the_gate(facts, master),
    };
    let stuck = removal::check_not_stuck(facts, master).err().map(|it| explain(facts, &it));
    match stuck.or_else(|| other_hook(master)).or_else(|| blocked_drain(facts, master)) {
        // The Machine API is not to blame for a drain that it may not start.
        Some(obstacle) => (obstacle, Some(wait).filter(|it| it.party != Party::MachineAPI)),
        None => (wait, None),
    }
}

fn past_the_gate(facts: &Facts, master: &Master) -> Wait {
    let (conditions, hooks) = (&master.machine.status.conditions, &master.machine.spec.lifecycle_hooks);
    let is_with_the_provider =
        hooks.pre_drain.is_empty() && hooks.pre_terminate.is_empty() && !master.awaits_its_drain();
    if is_with_the_provider && let Some(wait) = host_not_given_back(facts, master) {
        return wait;
    }
    let since = match master.node.is_some() && !conditions.is_true("Drained") {
        true => facts.installers.last_progress_of_drain(master, &facts.roster),
        // Until the Machine API has seen the last hook go, no time says when it did.
        false => {
            conditions.true_since("Terminable").zip(conditions.true_since("Drained")).map(|(a, b)| a.max(b))
        }
    };
    Reason::Removing
        .about(master, LET_GO)
        .waits_for(Party::MachineAPI, Remedy::read_events(facts, master))
        .since(since)
}

/// What the bare-metal provider waits for before it lets a deleting Machine go.
fn host_not_given_back(facts: &Facts, master: &Master) -> Option<Wait> {
    let host = facts.places.hosts.of(master)?;
    let name = &host.metadata.name;
    let on_the_host =
        |message| Reason::Removing.about(master, message).waits_for(Party::Cloud, look_at_host(facts, name));
    if host.is_detached() {
        let message =
            format!("BareMetalHost {name} is detached, so Machine {master} stays, and its host runs on.");
        let advice = "Remove the host's annotation baremetalhost.metal3.io/detached, which lets it be wiped.";
        return Some(Reason::Removing.about(master, message).waits_for(Party::Person, advice));
    }
    if host.spec.externally_provisioned && host.status.powered_on {
        let message = format!(
            "BareMetalHost {name} was provisioned externally, so Machine {master} stays until that host is \
             off."
        );
        let remedy = Remedy::power_off("Power it off.", facts.namespace(), name);
        let patience = POWER_OFF_TIME.min(facts.spec().repair.stuck_after().as_delta());
        return Some(
            Reason::PowerOffNeeded.about(master, message).waits_for(Party::Person, remedy).lasting(patience),
        );
    }
    if !host.status.error_message.is_empty() {
        return Some(on_the_host(format!(
            "BareMetalHost {name} has an error: {}",
            excerpt(&host.status.error_message)
        )));
    }
    let wiping = on_the_host(format!("BareMetalHost {name} is being wiped."));
    (host.state() == "deprovisioning").then(|| wiping.lasting(facts.startup_timeout().as_delta()))
}

fn blocked_drain(facts: &Facts, master: &Master) -> Option<Wait> {
    let other = facts.roster.blocks_drain_of(master).find(|_| master.is_released())?;
    let problem = Reason::NodeCordoned
        .about(master, format!("Its drain cannot start while the Node of {other} is cordoned."));
    Some(match Upgrade::under_way(facts.snapshot) {
        Err(unreadable) => explain_gap(facts, unreadable.into()),
        // Uncordoning a Node that an upgrade drains would take two masters down together.
        Ok(Some(_)) => problem
            .waits_for(Party::OpenShift, "Find out why the upgrade does not finish with that Node.")
            .lasting(facts.spec().repair.upgrade_timeout().as_delta()),
        Ok(None) => problem.waits_for(Party::Person, uncordon("Uncordon that Node.", other)),
    })
}

/// The etcd operator's hook has waits of its own.
fn other_hook(master: &Master) -> Option<Wait> {
    let hooks = &master.machine.spec.lifecycle_hooks;
    let before_drain = hooks.pre_drain.iter().filter(|hook| master.node.is_some() && hook.name != ETCD_HOOK);
    let before_termination = hooks.pre_terminate.iter().filter(|_| !hooks.has_departure_hook());
    let names = list(before_drain.chain(before_termination).map(|it| format!("{} of {}", it.name, it.owner)));
    let problem = Reason::OtherHook
        .about(master, format!("{master} is held by a lifecycle hook that is not quorate's: {names}."));
    (master.is_released() && !names.is_empty())
        .then(|| problem.waits_for(Party::Person, "If that lasts, find out why its owner keeps it."))
}
