//! Writes down what the plan sees and waits for.

mod conditions;

use std::collections::BTreeMap;

use quorate_api::{
    ActionStatus, Cause, Claim, Condition, ControlPlaneStatus, FormerMachine, MachineStatus, Phase,
    ReplacementStep, TargetStatus, Truth, condition,
};

use super::{Decisions, Facts, Reason, Wait, procedure, removal, roster::Master};
use crate::{model::CloudBalancer, platform};

pub fn report(
    facts: &Facts,
    decisions: &Decisions,
    actions: BTreeMap<String, ActionStatus>,
    failure: Option<Wait>,
    claim: Option<Claim>,
) -> ControlPlaneStatus {
    let (stored, progress) = (facts.stored_status(), &decisions.replacements);
    let conditions = conditions::judge(facts, decisions, failure);
    let mut machines: Vec<_> =
        facts.roster.masters.iter().map(|master| machine_status(facts, decisions, master)).collect();
    let updated =
        facts.roster.masters.iter().filter(|master| is_up_to_date(facts, master) && !master.is_deleting());
    let (replicas, updated_replicas) = match facts.snapshot.machines {
        Ok(_) => (count(machines.len()), count(updated.count())),
        Err(_) => {
            // The list is also the memory of which addresses were masters'.
            machines = stored
                .machines
                .iter()
                .map(|machine| MachineStatus { ready: false, ..machine.clone() })
                .collect();
            (stored.replicas, stored.updated_replicas)
        }
    };
    let in_form = procedure::for_version(stored.reconcile_version).filter(|procedure| {
        actions.get(procedure.in_form_when).is_some_and(|action| action.status == Truth::True)
    });
    let mut records = progress.open.iter().map(|open| open.record.clone());
    ControlPlaneStatus {
        observed_generation: facts.control_plane.metadata.generation,
        phase: phase(facts, decisions, &conditions),
        replicas,
        ready_replicas: count(facts.roster.healthy_voters()),
        updated_replicas,
        voters: count(facts.roster.voters.iter().flatten().count()),
        machines,
        replacement: records.next(),
        other_replacements: records.collect(),
        history: progress.history.clone(),
        autoscaling: facts.autoscaling.clone(),
        rollback: progress.rollback.clone(),
        former_machines: (facts.roster.former.iter())
            .map(|former| FormerMachine { cleared: facts.balancing.is_cleared(former), ..former.clone() })
            .collect(),
        revisions: facts.rollouts.progress(),
        warnings: facts.rollouts.warnings(&facts.clock),
        claim,
        conditions,
        reconcile_actions: actions,
        reconcile_version: in_form.map_or(stored.reconcile_version, |procedure| procedure.version),
    }
}

fn count(number: usize) -> i32 {
    i32::try_from(number).unwrap_or(i32::MAX)
}

fn is_up_to_date(facts: &Facts, master: &Master) -> bool {
    facts.templates.of(master).is_some() && !facts.templates.is_outdated(master)
}

fn machine_status(facts: &Facts, decisions: &Decisions, master: &Master) -> MachineStatus {
    let provider_spec = master.machine.provider_spec();
    let zone = platform::zone(provider_spec).or(master.machine.metadata.label("machine.openshift.io/zone"));
    let stored = facts.stored_status().machines.iter().find(|stored| stored.name == master.name());
    MachineStatus {
        name: master.name().into(),
        slot: master.slot,
        node: master.node.map(|node| node.metadata.name.clone()).unwrap_or_default(),
        zone: zone.unwrap_or_default().into(),
        failure_domain: facts.templates.domain_of(master).unwrap_or_default().into(),
        instance_type: platform::size(provider_spec).unwrap_or_default().into(),
        addresses: master.addresses.iter().map(ToString::to_string).collect(),
        member: master.member().or_else(|| Some(&stored?.member)).unwrap_or_default().into(),
        instance: (platform::instance(master.machine))
            .filter(|_| facts.balancing.states_of(master).any(|it| CloudBalancer::named(&it.name).is_some()))
            .unwrap_or_default()
            .into(),
        ready: master.is_healthy_voter(),
        voter: master.is_voter(),
        up_to_date: is_up_to_date(facts, master),
        load_balancers: targets(facts, master),
        waiting_for: waiting_for(facts, decisions, master).as_ref().map(Into::into),
    }
}

fn targets(facts: &Facts, master: &Master) -> Vec<TargetStatus> {
    let stored = facts.stored_status().machines.iter().filter(|stored| stored.name == master.name());
    let remembered: Vec<_> = (stored.flat_map(|stored| &stored.load_balancers))
        .filter(|target| facts.balancing.unanswered.contains(&target.name))
        .collect();
    (facts.balancing.states_of(master))
        .map(|target| {
            remembered.iter().copied().find(|old| old.name == target.name).unwrap_or(target).clone()
        })
        .collect()
}

fn waiting_for(facts: &Facts, decisions: &Decisions, master: &Master) -> Option<Wait> {
    let (name, progress) = (master.name(), &decisions.replacements);
    if master.is_deleting() {
        let blocker = facts.roster.blocks_drain_of(master).next().filter(|_| master.is_released());
        let blocked = blocker.map(|other| {
            let message = format!(
                "Its drain cannot start while the Node of {} is cordoned. Uncordon that.",
                other.name()
            );
            Wait::new(Reason::NodeCordoned, message)
        });
        let held = decisions.gate.get(name).and_then(|verdict| verdict.clone().err());
        let past_the_gate =
            || Wait::new(Reason::Removing, "The gate lets it go, and the Machine API removes it.");
        let stuck = removal::check_not_stuck(facts, master).err();
        return Some(stuck.or(blocked).or(held).unwrap_or_else(past_the_gate));
    }
    // Beside a replacement that is only settling, a master's own trouble says more.
    let replacement = (progress.open.iter())
        .filter(|open| open.record.step != ReplacementStep::Settling || master.is_sound())
        .find(|open| [&open.record.machine, &open.record.new_machine].iter().any(|it| *it == name));
    let is_extra = master.slot.is_none()
        && facts.adoption.refusals.is_empty()
        && !facts.adoption.new_slots.contains_key(name);
    let extra = (is_extra && !facts.is_opting_out()).then(|| {
        Wait::new(
            Reason::ExtraMaster,
            format!("{name} has no slot, so it is not replaced. Delete it, or add masters to make five."),
        )
    });
    progress
        .machine_waits
        .get(name)
        .or(replacement.map(|open| &open.wait))
        .cloned()
        .or(extra)
        .or_else(|| master.restart())
        .or_else(|| unhealthy(facts, master))
}

fn unhealthy(facts: &Facts, master: &Master) -> Option<Wait> {
    let ailment = master.ailment().filter(|_| facts.roster.voters.is_ok() && !master.is_restarting)?;
    let outlook = match (&facts.repair_hold, master.down_since()) {
        (Some(hold), Some(_)) => hold.message.clone(),
        (None, Some(_)) => {
            format!("It is replaced once it has been down for {}.", facts.spec().repair.unhealthy_after())
        }
        (_, None) => {
            "Repair goes by the Node alone, so if this lasts, delete its Machine to have it replaced.".into()
        }
    };
    Some(Wait::new(Reason::MasterUnhealthy, format!("{} {ailment}. {outlook}", master.name())))
}

fn phase(facts: &Facts, decisions: &Decisions, conditions: &[Condition]) -> Phase {
    let holds = |type_| {
        conditions.iter().any(|condition| condition.type_ == type_ && condition.status == Truth::True)
    };
    let open = &decisions.replacements.open;
    if facts.is_opting_out() {
        Phase::OptingOut
    } else if holds(condition::DEGRADED) {
        Phase::Degraded
    } else if open.iter().any(|open| open.record.cause == Cause::Unhealthy) {
        Phase::Repairing
    } else if !open.is_empty() {
        Phase::Updating
    } else if !holds(condition::ADOPTED) {
        Phase::Adopting
    } else if facts.spec().paused {
        Phase::Paused
    } else {
        Phase::Available
    }
}
