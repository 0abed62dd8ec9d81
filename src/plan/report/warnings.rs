//! What a person should know, and that is no wait.

use std::collections::BTreeMap;

use quorate_api::Warning;

use super::{
    count_warnings, load,
    words::{self, SPLIT, explain, revision_remaining},
};
use crate::{
    plan::{
        evidence::{Installer, Master, boot_images, majority, outages},
        facts::Facts,
        safety::{Blocker, Operation, holds, repair, turns},
        terms::{Reason, clock, list, sentences},
    },
    platform,
};

pub fn all(facts: &Facts) -> Vec<Warning> {
    let stays = |master: &&Master| !master.is_deleting() && !facts.ledger.is_being_discarded(master.name());
    let staying = || facts.roster.masters.iter().filter(stays);
    let mut warnings: Vec<_> = facts.installers.kube.iter().filter_map(stuck_revision).collect();
    let holds_ahead =
        holds::check_quorum_check_is_on(facts).err().into_iter().chain(missing_backup_job(facts));
    warnings.extend(holds_ahead.map(|it| explain(facts, &it)).map(|wait| warn(wait.reason, wait.message)));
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
    warnings.extend(facts.roster.masters.iter().filter_map(|master| host_stays_on(facts, master)));
    warnings.extend(staying().find_map(|master| blocks_upgrades(facts, master)));
    let drift = |master| words::describe_drift(facts, master).map(|(reason, message)| warn(reason, message));
    let of_masters = staying().flat_map(|master| drift(master).into_iter().chain(sizing(facts, master)));
    for warning in of_masters.chain(zone_to_be_shared(facts).or_else(|| shared_zone(facts))) {
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }
    warnings
}

fn warn(reason: Reason, message: impl Into<String>) -> Warning {
    Warning { reason: reason.to_string(), message: message.into() }
}

/// Said at rest, or a typo would first show as a page when a window opens. Before adoption, nobody has looked for it.
fn missing_backup_job<'a>(facts: &'a Facts) -> Option<Blocker<'a>> {
    let hold = holds::check_backup(facts, Operation::Rollout).err();
    hold.filter(|it| matches!(it, Blocker::BackupJobMissing(_)) && facts.roster.adoption_has_begun())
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
    let is_wanted = next.is_some() || !facts.roster.adoption_has_begun();
    let host = words::next_host(facts, next.or(facts.roster.masters.first())?);
    let taken = host.filter(|it| it.may_be_a_workers || is_wanted).map(|it| it.message).unwrap_or_default();
    let going = facts.roster.masters.iter().filter(|master| is_due_to_go(facts, master));
    let message = sentences([taken.as_str(), &words::cost_of_deleting(facts, going)]);
    (!message.is_empty() && !facts.is_opting_out()).then(|| warn(Reason::NextHost, message))
}

fn is_due_to_go(facts: &Facts, master: &Master) -> bool {
    turns::cause_to_replace(facts, master).is_some()
        || master.slot.is_some_and(|slot| facts.slots_to_retire().contains(&slot))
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

/// Said before adoption, and from when the master is due to go.
fn host_stays_on(facts: &Facts, master: &Master) -> Option<Warning> {
    let host = facts.places.hosts.of(master).filter(|host| host.is_out_of_reach())?;
    let is_due = !master.is_attached() || master.down_since().is_some() || is_due_to_go(facts, master);
    let message = format!(
        "BareMetalHost {} is {}, so nothing powers it off or wipes it when {master} goes. Power it off yourself then, or \
         its Node comes back.",
        host.metadata.name,
        if host.is_detached() { "detached" } else { "unmanaged" }
    );
    is_due.then(|| warn(Reason::HostStaysOn, message))
}

/// A doubt is said only of an image that no set has had yet. From then on, the updater has the answer.
fn blocks_upgrades(facts: &Facts, master: &Master) -> Option<Warning> {
    let successor = facts.templates.successor_of(master);
    let obstacle = boot_images::obstacle_to_upgrades(facts.snapshot, master, successor)?;
    let is_updaters = facts
        .templates
        .of(master)
        .is_some_and(|it| platform::boot_image(&it.base) == platform::boot_image(successor));
    let proviso = match obstacle {
        platform::ImageObstacle::MaybeCustom if is_updaters => return None,
        platform::ImageObstacle::MaybeCustom => ", unless the image is Red Hat's",
        _ => "",
    };
    let message = format!(
        "OpenShift does not update the masters' boot image, so their MachineSets block upgrades{proviso}. {}",
        words::USE_A_STOCK_IMAGE
    );
    facts.adoption.refusals.is_empty().then(|| warn(Reason::UpgradesMayBeBlocked, message))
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
    if let Some(size) = platform::size(next)
        && Some(size) != platform::size(now)
        && !platform::knows_size(next, size)
    {
        let message = format!(
            "quorate does not know the size {size}. Check its spelling, and that it has 4 vCPUs and 16 GiB."
        );
        warnings.push(warn(Reason::UnknownSize, message));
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

/// The same, where it is the spec that would bring that about.
fn zone_to_be_shared(facts: &Facts) -> Option<Warning> {
    let (templates, retired) = (&facts.templates, facts.slots_to_retire());
    let staying = templates.slots.iter().filter(|(slot, _)| !retired.contains(slot)).map(|(_, it)| it);
    let coming = staying.chain(templates.new_slots.iter().map(|new| &new.template));
    let zones: Vec<_> = coming.map(|it| platform::zone(&it.desired)).collect::<Option<_>>()?;
    let count = |zone: &str| zones.iter().filter(|it| **it == zone).count();
    let zone = zones.iter().copied().find(|zone| zones.len() - count(zone) < majority(zones.len()))?;
    let holders = facts
        .roster
        .slots()
        .filter_map(|slot| facts.roster.undeleted_in(slot).min_by_key(|it| it.created_at()));
    let (there, elsewhere): (Vec<_>, Vec<_>) =
        holders.partition(|it| platform::zone(it.machine.provider_spec()) == Some(zone));
    let is_so_already = elsewhere.len() < majority(there.len() + elsewhere.len());
    let message = format!(
        "The change puts {} of {} masters in zone {zone}, so losing that would cost quorum.",
        count(zone),
        zones.len()
    );
    (!is_so_already && !facts.is_opting_out()).then(|| warn(Reason::SharedZone, message))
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
