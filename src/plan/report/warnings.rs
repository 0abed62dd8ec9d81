//! What a person should know, and that is no wait.

use std::collections::BTreeMap;

use quorate_api::Warning;
use serde_json::Value;

use super::{
    count_warnings, load,
    words::{self, SPLIT, explain, revision_remaining},
};
use crate::{
    json,
    plan::{
        evidence::{Installer, Master, majority, outages},
        facts::Facts,
        safety::{holds, repair, turns},
        terms::{Reason, clock, list},
    },
    platform,
};

const FIELDS_NAMED: usize = 5;

pub fn all(facts: &Facts) -> Vec<Warning> {
    let staying = || facts.roster.masters.iter().filter(|master| !master.is_deleting());
    let mut warnings: Vec<_> = facts.installers.kube.iter().filter_map(stuck_revision).collect();
    let check_is_off = holds::check_quorum_check_is_on(facts).err().map(|it| explain(facts, &it));
    warnings.extend(check_is_off.map(|wait| warn(wait.reason, wait.message)));
    warnings.extend(of_etcd(facts));
    warnings.extend(staying().filter_map(|master| flapping(facts, master)));
    warnings.extend(before_adoption(facts));
    warnings.extend(count_warnings::all(facts).map(|(reason, message)| warn(reason, message)));
    warnings.extend(load::warnings(facts));
    warnings.extend(facts.places.addresses.unused.iter().map(|spare| {
        let message = format!(
            "The spare {} is for network {}, which no master has. Check its spelling.",
            spare.address, spare.network
        );
        warn(Reason::UnusedAddress, message)
    }));
    warnings.extend(next_host(facts).into_iter().chain(no_first_try(facts)));
    warnings.extend(facts.workers_check.filter(|_| !facts.is_opting_out()).map(|check| {
        let message = format!(
            "A MachineHealthCheck would switch NodeHealthCheck {} off, so quorate keeps none, and repairs a master \
             with no request.",
            check.metadata.name
        );
        warn(Reason::NoHealthCheck, message)
    }));
    let of_masters =
        staying().flat_map(|master| [drift(facts, master).into_iter().collect(), sizing(facts, master)]);
    for warning in of_masters.flatten().chain(shared_zone(facts)).chain(without_balancers(facts)) {
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }
    warnings
}

fn warn(reason: Reason, message: impl Into<String>) -> Warning {
    Warning { reason: reason.to_string(), message: message.into() }
}

fn of_etcd(facts: &Facts) -> Vec<Warning> {
    match &facts.snapshot.members {
        _ if !facts.spec().etcd.manage_members => Vec::new(),
        Some(Ok(etcd)) => {
            let split = warn(
                Reason::MembersDisagree,
                format!("{SPLIT} No member is removed and no master is let go."),
            );
            let alarms = etcd.alarms.iter().map(|alarm| warn(Reason::EtcdAlarm, alarm.to_string()));
            etcd.is_split.then_some(split).into_iter().chain(alarms).collect()
        }
        Some(Err(why)) => vec![warn(
            Reason::EtcdUnreachable,
            format!("{} Meanwhile quorate works as it does without manageMembers.", why.0),
        )],
        // The command line never calls etcd, and a controller that has just started has yet to.
        None => {
            let reasons = [Reason::EtcdUnreachable, Reason::MembersDisagree, Reason::EtcdAlarm]
                .map(|it| it.to_string());
            facts
                .ledger
                .last_report
                .warnings
                .iter()
                .filter(|it| reasons.contains(&it.reason))
                .cloned()
                .collect()
        }
    }
}

fn stuck_revision(installer: &Installer) -> Option<Warning> {
    let message = format!(
        "{} It has made no progress since {}, so replacements start without it. Check the conditions of {} cluster.",
        revision_remaining(installer, None),
        clock::show(installer.stuck_since?),
        installer.kind()
    );
    Some(warn(Reason::RevisionStuck, message))
}

/// A dump, or a cluster that quorate has not watched, has the count in its Node's Events.
pub fn flapping(facts: &Facts, master: &Master) -> Option<Warning> {
    const MOST_OUTAGES: usize = 2;
    let stored = facts.ledger.sighting_of(master.name());
    let is_recent = |time| !facts.clock.has_passed(time, outages::OUTAGES_FORGOTTEN_AFTER);
    let events = facts.snapshot.events.iter().filter(|event| {
        (stored.is_none() || !facts.snapshot.is_live)
            && event.tells_of_an_outage()
            && master.node_name() == Some(&event.involved_object.name)
            && event.first_timestamp.is_some_and(is_recent)
    });
    let watched = outages::recent_outages(master, stored, &facts.clock).len();
    let count = events.map(|event| event.count).fold(watched, usize::max);
    let message = format!(
        "{} has gone down at least {count} times in a day, and each time etcd had one voter fewer. Find the cause, or \
         replace it.",
        master.name()
    );
    (count > MOST_OUTAGES && !master.is_deleting()).then(|| warn(Reason::MasterFlapping, message))
}

fn before_adoption(facts: &Facts) -> Vec<Warning> {
    if facts.roster.adoption_has_begun() || !facts.adoption.refusals.is_empty() || facts.is_opting_out() {
        return Vec::new();
    }
    let is_off = |hold: words::Wait| {
        warn(Reason::RepairOff, format!("Repair would be off ({}). {}", hold.reason, hold.message))
    };
    let due = facts.roster.masters.iter().filter(|master| repair::is_on_the_last_rung(facts, master));
    let is_due = |master: &Master| {
        let message = format!(
            "{} counts as dead, so repair deletes its Machine as soon as it is adopted.",
            master.name()
        );
        warn(Reason::DeletedAtOnce, message)
    };
    match repair::check_allowed(facts) {
        // Files that hold no Nodes say nothing of repair.
        _ if facts.roster.masters.iter().all(|master| master.node.is_none()) => Vec::new(),
        Ok(()) => due.map(is_due).collect(),
        Err(hold) => vec![is_off(explain(facts, &hold))],
    }
}

/// Said before a change, and for as long as a worker's spare is at stake. `RepairAllowed` always has it.
fn next_host(facts: &Facts) -> Option<Warning> {
    // Finding the next master compares every template, which a cluster with no hosts can be spared.
    facts.snapshot.on_premises.hosts.iter().flatten().next()?;
    let next = turns::next_to_replace(facts).map(|(master, _)| master);
    let host = words::next_host(facts, next.or(facts.roster.masters.first())?)?;
    let is_news = host.may_be_a_workers || next.is_some() || !facts.roster.adoption_has_begun();
    (is_news && !facts.is_opting_out()).then(|| warn(Reason::NextHost, host.message))
}

fn no_first_try(facts: &Facts) -> Option<Warning> {
    let remediator = facts.first_tries.kind.and(facts.first_tries.remediator)?;
    let template = facts.spec().repair.first_try.clone().unwrap_or_default().remediation_template;
    let problem = match (&facts.first_tries.template, &remediator.requests) {
        (Err(why), _) | (_, Err(why)) => format!(
            "{} A remediator grants quorate its permissions with a ClusterRole that has the label \
             rbac.ext-remediation/aggregate-to-ext-remediation.",
            why.0
        ),
        (Ok(None), _) => format!(
            "There is no {} {} in namespace {}. Make it.",
            template.kind,
            template.name,
            facts.namespace()
        ),
        _ => return None,
    };
    Some(warn(Reason::NoFirstTry, format!("A dead master would get no first try. {problem}")))
}

/// A difference between a master and its successor that nobody has asked for.
fn drift(facts: &Facts, master: &Master) -> Option<Warning> {
    let (name, own, successor) =
        (master.name(), master.machine.provider_spec(), facts.templates.successor_of(master));
    let made_from = facts.templates.made_from(master).unwrap_or(own);
    let reports = platform::reports(master.machine, master.node);
    let differing =
        reports.iter().filter(|it| it.fits(successor) == Some(false) && it.fits(made_from) == Some(false));
    let mut differences = BTreeMap::new();
    for report in differing {
        let asked =
            report.fields.iter().filter_map(|field| Some(format!("{field} {}", successor.pointer(field)?)));
        differences.entry(list(asked)).or_insert(&report.statement);
    }
    if !differences.is_empty() {
        let said = differences
            .iter()
            .map(|(asked, statement)| format!("{statement}, and a successor would get {asked}"));
        let message = format!(
            "{name} is not what its providerSpec asked for: {}. To keep it as it is, edit its Machine to match, and the \
             ControlPlane if that sets the field.",
            said.collect::<Vec<_>>().join("; ")
        );
        return Some(warn(Reason::InstanceDiffers, message));
    }
    let fields = edits_not_inherited(own, made_from, successor);
    (!fields.is_empty()).then(|| {
        let message = format!(
            "Machine {name} differs from what it was made from in {}, and a successor would not inherit that. To keep \
             it, make the same change in spec.template.",
            list(fields.iter().take(FIELDS_NAMED))
        );
        warn(Reason::MachineEdited, message)
    })
}

/// A field that only the Machine has is left out, since admission adds defaults. An entry that a list has gained is not.
fn edits_not_inherited(own: &Value, made_from: &Value, successor: &Value) -> Vec<String> {
    if own == made_from {
        return Vec::new();
    }
    let [own, made_from, successor] = [own, made_from, successor].map(platform::essence);
    let is_lost = |(field, value): &(String, &Value)| {
        own.pointer(field) != Some(value) && successor.pointer(field) == Some(value)
    };
    let gained = json::leaves(&own).into_iter().filter_map(|(field, _)| {
        let entry = json::first_missing(&made_from, &field)?;
        let is_in_a_list = made_from.pointer(entry.rsplit_once('/')?.0)?.is_array();
        (is_in_a_list && successor.pointer(entry).is_none()).then(|| entry.to_owned())
    });
    let lost = json::leaves(&made_from).into_iter().filter(is_lost).map(|(field, _)| field);
    let mut fields: Vec<_> = lost.chain(gained).collect();
    fields.dedup();
    fields
}

/// Only what a change brings about: a master that runs has proved its own size.
fn sizing(facts: &Facts, master: &Master) -> Vec<Warning> {
    let Some(template) = facts.templates.of(master).filter(|_| master.has_had_a_node()) else {
        return Vec::new();
    };
    let as_changed = facts.templates.as_changed(master);
    let now = as_changed.as_ref().unwrap_or(master.machine.provider_spec());
    let next = &template.desired;
    let mut warnings = Vec::new();
    let tiers =
        facts.spec().autoscaling.iter().flat_map(|it| &it.sizes).map(|tier| tier.instance_type.as_str());
    for size in platform::size(next).into_iter().chain(tiers.filter(|size| !size.is_empty())) {
        if Some(size) != platform::size(now) && !platform::knows_size(next, size) {
            let message = format!(
                "quorate does not know the size {size}. Check its spelling, and that it has 4 vCPUs and 16 GiB."
            );
            warnings.push(warn(Reason::UnknownSize, message));
        }
    }
    if let Some(less) = platform::has_less(next, now) {
        let name = platform::size(next).map(|size| format!(", {size},")).unwrap_or_default();
        let message =
            format!("The new size{name} has {less} than the present one. Check that the load fits.");
        warnings.push(warn(Reason::SmallerSize, message));
    }
    let is_new_and_small = |gib: &f64| *gib < platform::MIN_DISK_GB && Some(*gib) != platform::disk_gib(now);
    if let Some(gib) = platform::disk_gib(next).filter(is_new_and_small) {
        let message = format!(
            "The new disk has {gib} GB, and OpenShift asks for {} GB on a master.",
            platform::MIN_DISK_GB
        );
        warnings.push(warn(Reason::SmallDisk, message));
    }
    warnings
}

/// Unlike on Azure, a cluster may have none at all, so only its peers show that a master lacks them.
fn without_balancers(facts: &Facts) -> Option<Warning> {
    let staying = facts.roster.masters.iter().filter(|master| !master.is_deleting());
    let (with, without): (Vec<_>, Vec<_>) =
        staying.partition(|master| platform::names_a_balancer(facts.templates.successor_of(master)));
    let message = format!(
        "The providerSpec of {} names no load balancer, and that of {} does. A successor would serve no API requests. \
         Add the balancers to the Machine.",
        without.first()?.name(),
        with.first()?.name()
    );
    Some(warn(Reason::NoLoadBalancer, message))
}

/// Judged only at rest, since a replacement has two masters in one slot.
fn shared_zone(facts: &Facts) -> Option<Warning> {
    let masters = &facts.roster.masters;
    let mut by_zone: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let is_scaling = facts.scaling.target(&facts.roster) != facts.roster.slots().len()
        || facts.roster.slots.are_changing();
    let is_at_rest = (masters.len() == facts.live_slots().len() && !(is_scaling && masters.len() == 4))
        || !facts.roster.adoption_has_begun();
    for master in masters.iter().filter(|_| is_at_rest && (3..=5).contains(&masters.len())) {
        let zone = master.zone().or_else(|| master.node?.metadata.label("topology.kubernetes.io/zone"))?;
        by_zone.entry(zone).or_default().push(master.name());
    }
    let (zone, names) =
        by_zone.into_iter().find(|(_, names)| masters.len() - names.len() < majority(masters.len()))?;
    let message = format!(
        "Zone {zone} holds {} of {} masters ({}), so losing it would cost quorum. spec.failureDomains can spread them.",
        names.len(),
        masters.len(),
        list(&names)
    );
    Some(warn(Reason::SharedZone, message))
}
