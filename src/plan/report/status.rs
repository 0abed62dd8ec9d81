//! Puts status together.

use std::collections::{BTreeMap, BTreeSet};

use quorate_api::{
    ActionStatus, Cause, Claim, Condition, ControlPlaneStatus, EtcdStatus, FormerMachine, MachineStatus,
    Phase, Replacement, TargetStatus, TemplateHistory, Truth, WaitingFor, condition,
};

use super::{account::Account, conditions, notices, timeline, waits::Waits, warnings};
use crate::{
    model::CloudBalancer,
    plan::{
        decide::action::Decisions,
        evidence::{Master, outages},
        facts::Facts,
        ledger::VERSION,
        safety::{Blocker, member_outage},
        terms::{MemberStep, clock, list, sentences},
    },
    platform,
};

pub fn status(
    facts: &Facts,
    account: &Account,
    waits: &Waits,
    claim: Option<Claim>,
    removal: Option<&MemberStep>,
) -> ControlPlaneStatus {
    let (ledger, stored, decisions) = (&facts.ledger, facts.ledger.last_report, &account.run.decisions);
    let (progress, now) = (&decisions.progress, facts.clock.timestamp());
    let (conditions, change) = conditions::judge(facts, account, waits);
    let describe = |master| machine_status(facts, master, waiting_for(facts, account, waits, master));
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
    let is_held_for_load = matches!(decisions.not_starting, Some(Blocker::WouldOverload { .. }));
    // A cluster has no form until it is adopted, and keeps a newer release's.
    let has_our_form = ledger.is_understood() && (ledger.memory.version > 0 || account.run.is_adopted());
    ControlPlaneStatus {
        observed_generation: facts.control_plane.metadata.generation,
        phase: phase(facts, decisions, &conditions),
        change,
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
            split: facts.members.is_split,
            removing: removal
                .map(MemberStep::member)
                .or(facts.roster.removing.as_deref())
                .unwrap_or_default()
                .into(),
        },
        replacement: records.next(),
        other_replacements: records.collect(),
        history: timeline::history(facts, &progress.ended),
        templates: template_history(facts),
        autoscaling: facts.autoscaling.clone(),
        rollback: progress.rollback.clone(),
        former_machines: (facts.roster.former.iter())
            .map(|former| FormerMachine { cleared: facts.balancers.is_cleared(former), ..former.clone() })
            .collect(),
        fixed_addresses: facts.places.addresses.to_store.clone(),
        first_tries: decisions.first_tries.clone(),
        watch: facts.watch,
        overload_held_since: is_held_for_load
            .then(|| ledger.seen.overload_held_since.map_or(now, |it| it.min(now))),
        waiting_since: waits.unbroken_since,
        exempt_boot_image: facts.templates.exempt_boot_image.clone(),
        pool_seats: facts.balancers.seats.clone(),
        revisions: facts.installers.progress(),
        warnings: warnings::all(facts),
        waits: waits.all().cloned().collect(),
        claim,
        conditions,
        reconcile_actions: actions(account),
        reconcile_version: if has_our_form { VERSION } else { ledger.memory.version },
    }
}

/// A patch's tests are not bounded by the size of what it writes, and status must stay storable.
fn template_history(facts: &Facts) -> TemplateHistory {
    const LONGEST_KEPT: usize = 128 * 1024;
    let (stored, template) = (&facts.ledger.last_report.templates, &facts.spec().template);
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

fn actions(account: &Account) -> BTreeMap<String, ActionStatus> {
    let ran = account.actions.iter().map(|(name, waits)| {
        let reason = waits.first().map_or("Established".into(), |wait| wait.reason.to_string());
        (name, waits.is_empty().into(), reason, sentences(waits.iter().map(|wait| wait.message.as_str())))
    });
    let skipped = (account.run.skipped.iter()).map(|(name, unmet)| {
        (name, Truth::Unknown, "PrerequisiteNotMet".into(), format!("Waits for {}.", list(unmet)))
    });
    ran.chain(skipped)
        .map(|(name, status, reason, message)| (name.to_string(), ActionStatus { status, reason, message }))
        .collect()
}

fn size(facts: &Facts) -> String {
    let Ok(machines) = &facts.snapshot.machines else { return facts.ledger.last_report.size.clone() };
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
    let (identity, stored) =
        (facts.ledger.identity_of(master.name()), facts.ledger.sighting_of(master.name()));
    let nodes_are_known = facts.snapshot.nodes.is_ok();
    MachineStatus {
        name: master.name().into(),
        slot: master.slot,
        node: master.node.map(|node| node.metadata.name.clone()).unwrap_or_default(),
        zone: master.zone().unwrap_or_default().into(),
        failure_domain: facts.templates.domain_of(master).unwrap_or_default().into(),
        instance_type: platform::size(provider_spec).unwrap_or_default().into(),
        boot_image: platform::boot_image_name(provider_spec),
        created_at: Some(master.created_at()).filter(|time| *time != clock::LONG_AGO),
        outdated_at: facts.templates.ages.coming_limit_of(master).filter(|_| master.is_attached()),
        addresses: master.addresses.iter().map(ToString::to_string).collect(),
        member: master.member().or(identity.map(|it| it.member)).unwrap_or_default().into(),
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
            false => stored.map(|it| it.recent_outages.to_vec()).unwrap_or_default(),
        },
        member_down_since: member_outage::down_since(facts, master),
        future_times: master.future_times.clone(),
        waiting_for,
    }
}

fn targets(facts: &Facts, master: &Master) -> Vec<TargetStatus> {
    let stored = facts.ledger.sighting_of(master.name()).into_iter();
    let remembered: Vec<_> = (stored.flat_map(|stored| stored.load_balancers))
        .filter(|target| facts.balancers.unanswered.contains(&target.name))
        .collect();
    (facts.balancers.states_of(master))
        .map(|target| {
            remembered.iter().copied().find(|old| old.name == target.name).unwrap_or(target).clone()
        })
        .collect()
}

fn waiting_for(facts: &Facts, account: &Account, waits: &Waits, master: &Master) -> Option<WaitingFor> {
    let name = master.name();
    let mut open = account.run.decisions.progress.open.iter().zip(&account.open);
    let replacement = open.find(|(open, _)| open.record.machine == name || open.record.new_machine == name);
    let extra = notices::extra_master(facts, master);
    let wait = extra.as_ref().or(account.machine_waits.get(name)).or(replacement.map(|(_, wait)| wait))?;
    Some(waits.shown(wait))
}

fn phase(facts: &Facts, decisions: &Decisions, conditions: &[Condition]) -> Phase {
    let holds = |type_| {
        conditions.iter().any(|condition| condition.type_ == type_ && condition.status == Truth::True)
    };
    let open = &decisions.progress.open;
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
