use std::collections::BTreeSet;

use quorate_api::{
    ActionStatus, Cause, Claim, Condition, ControlPlaneStatus, EtcdStatus, FormerMachine, MachineStatus,
    Phase, Replacement, TargetStatus, TemplateHistory, Truth, WaitingFor, condition,
};

use super::{conditions, notices, waits::Waits, warnings};
use crate::{
    model::CloudBalancer,
    plan::{
        decide::{
            action::Decisions,
            member_outage,
            procedure::{ActionState, Run},
            replacement::timeline,
            version_for,
        },
        evidence::{Master, outages},
        facts::Facts,
        terms::{MemberStep, list, sentences},
    },
    platform,
};

pub fn status(
    facts: &Facts,
    run: &Run,
    waits: &Waits,
    claim: Option<Claim>,
    removal: Option<&MemberStep>,
) -> ControlPlaneStatus {
    let (stored, decisions, progress) = (facts.stored_status(), &run.decisions, &run.decisions.replacements);
    let conditions = conditions::judge(facts, run, waits);
    let describe = |master| machine_status(facts, master, waiting_for(facts, decisions, waits, master));
    let mut machines: Vec<_> = facts.roster.masters.iter().map(describe).collect();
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
    let mut records = (progress.open.iter())
        .map(|open| Replacement { timeline: timeline::of(facts, &open.record), ..open.record.clone() });
    let mut status = ControlPlaneStatus {
        observed_generation: facts.control_plane.metadata.generation,
        phase: phase(facts, decisions, &conditions),
        replicas,
        ready_replicas: count(facts.roster.healthy_voters()),
        updated_replicas,
        voters: count(facts.roster.voters.iter().flatten().count()),
        slots: facts.live_slots(),
        restored_slots: facts.scaling.restored_slots.clone(),
        growth: progress.growth.clone(),
        size: size(facts),
        machines,
        etcd: EtcdStatus {
            members: facts.members.listed.clone(),
            removing: removal
                .map(MemberStep::member)
                .or(facts.roster.removing.as_deref())
                .unwrap_or_default()
                .into(),
        },
        replacement: records.next(),
        other_replacements: records.collect(),
        history: progress.history.clone(),
        templates: template_history(facts),
        autoscaling: facts.autoscaling.clone(),
        rollback: progress.rollback.clone(),
        former_machines: (facts.roster.former.iter())
            .map(|former| FormerMachine { cleared: facts.balancers.is_cleared(former), ..former.clone() })
            .collect(),
        fixed_addresses: facts.places.addresses.ledger.clone(),
        first_tries: decisions.first_tries.clone(),
        watch: facts.watch,
        pool_seats: facts.balancers.seats.clone(),
        revisions: facts.rollouts.progress(),
        warnings: warnings::all(facts),
        waits: waits.all().cloned().collect(),
        claim,
        conditions,
        reconcile_actions: run
            .actions
            .iter()
            .map(|(name, state)| (name.to_string(), action_status(state)))
            .collect(),
        reconcile_version: stored.reconcile_version,
    };
    status.reconcile_version = version_for(facts, &status, run.is_adopted());
    status
}

/// A patch's tests are not bounded by the size of what it writes, and status must stay storable.
fn template_history(facts: &Facts) -> TemplateHistory {
    const LONGEST_KEPT: usize = 128 * 1024;
    let (stored, template) = (&facts.stored_status().templates, &facts.spec().template);
    let current = serde_json::json!(template).to_string();
    let is_valid = facts.control_plane.spec_error.is_none() && facts.templates.invalid.is_none();
    let autoscaled = facts.spec().autoscaling.is_some();
    let is_same_mode = autoscaled == stored.autoscaled;
    if !is_valid || (is_same_mode && current == stored.current) || current.len() > LONGEST_KEPT {
        return stored.clone();
    }
    let previous = if is_same_mode { stored.current.clone() } else { String::new() };
    TemplateHistory { current, previous, autoscaled }
}

fn action_status(state: &ActionState) -> ActionStatus {
    let (status, reason, message) = match state {
        ActionState::Established => (Truth::True, "Established".into(), String::new()),
        ActionState::Waiting(waits) => {
            let reason = waits.first().map(|wait| wait.reason.to_string()).unwrap_or_default();
            (Truth::False, reason, sentences(waits.iter().map(|wait| wait.message.as_str())))
        }
        ActionState::Skipped(unmet) => {
            (Truth::Unknown, "PrerequisiteNotMet".into(), format!("Waits for {}.", list(unmet)))
        }
    };
    ActionStatus { status, reason, message }
}

fn size(facts: &Facts) -> String {
    let Ok(machines) = &facts.snapshot.machines else { return facts.stored_status().size.clone() };
    let sizes: BTreeSet<_> =
        machines.iter().filter_map(|it| platform::size_label(it.provider_spec())).collect();
    Vec::from_iter(sizes).join(",")
}

fn count(number: usize) -> i32 {
    i32::try_from(number).unwrap_or(i32::MAX)
}

fn is_up_to_date(facts: &Facts, master: &Master) -> bool {
    facts.templates.of(master).is_some() && !facts.templates.is_outdated(master)
}

fn machine_status(facts: &Facts, master: &Master, waiting_for: Option<WaitingFor>) -> MachineStatus {
    let provider_spec = master.machine.provider_spec();
    let stored = facts.stored_status().machines.iter().find(|stored| stored.name == master.name());
    let nodes_are_known = facts.snapshot.nodes.is_ok();
    MachineStatus {
        name: master.name().into(),
        slot: master.slot,
        node: master.node.map(|node| node.metadata.name.clone()).unwrap_or_default(),
        zone: master.zone().unwrap_or_default().into(),
        failure_domain: facts.templates.domain_of(master).unwrap_or_default().into(),
        instance_type: platform::size(provider_spec).unwrap_or_default().into(),
        addresses: master.addresses.iter().map(ToString::to_string).collect(),
        member: master.member().or_else(|| Some(&stored?.member)).unwrap_or_default().into(),
        instance: (platform::instance(master.machine))
            .filter(|_| facts.balancers.states_of(master).any(|it| CloudBalancer::named(&it.name).is_some()))
            .unwrap_or_default()
            .into(),
        ready: master.is_healthy_voter(),
        voter: master.is_voter() || (facts.roster.voters.is_err() && stored.is_some_and(|it| it.voter)),
        up_to_date: is_up_to_date(facts, master),
        load_balancers: targets(facts, master),
        outage: if nodes_are_known { master.outage } else { stored.and_then(|it| it.outage) },
        recent_outages: match nodes_are_known {
            true => outages::recent_outages(master, stored, &facts.clock),
            false => stored.map(|it| it.recent_outages.clone()).unwrap_or_default(),
        },
        member_down_since: member_outage::down_since(facts, master),
        future_times: master.future_times.clone(),
        waiting_for,
    }
}

fn targets(facts: &Facts, master: &Master) -> Vec<TargetStatus> {
    let stored = facts.stored_status().machines.iter().filter(|stored| stored.name == master.name());
    let remembered: Vec<_> = (stored.flat_map(|stored| &stored.load_balancers))
        .filter(|target| facts.balancers.unanswered.contains(&target.name))
        .collect();
    (facts.balancers.states_of(master))
        .map(|target| {
            remembered.iter().copied().find(|old| old.name == target.name).unwrap_or(target).clone()
        })
        .collect()
}

fn waiting_for(facts: &Facts, decisions: &Decisions, waits: &Waits, master: &Master) -> Option<WaitingFor> {
    let name = master.name();
    let mut open = decisions.replacements.open.iter();
    let replacement = open.find(|open| open.record.machine == name || open.record.new_machine == name);
    let extra = notices::extra_master(facts, master);
    let wait = extra.as_ref().or(decisions.machine_waits.get(name)).or(replacement.map(|open| &open.wait))?;
    Some(waits.shown(wait))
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
    } else if open.iter().any(|open| matches!(open.record.cause, Cause::Unhealthy | Cause::Lost)) {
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
