//! What stands in the way of adoption.

use chrono::TimeDelta;
use quorate_api::{Party, Time, names};

use super::{
    master::Master,
    node_checks,
    ownership::{check_has_no_rival, is_our_health_check},
    roster::Roster,
};
use crate::{
    model::{CLUSTER_LABEL, Snapshot, selects},
    plan::terms::{Limit, Reason, Subject, Wait, clock, list},
    platform,
};

pub const OLDEST_OPENSHIFT: (u32, u32) = (4, 12);
/// `opt-in --from-cpms` makes the ControlPlane first, and deletes the ControlPlaneMachineSet right after.
const TAKEOVER_TIME: TimeDelta = TimeDelta::seconds(15);
const FULL_MASTERS_ONLY: &str = "quorate needs three to five full masters, with no arbiter.";

/// Fails unless every master and every set is known.
pub fn check_machine_api(snapshot: &Snapshot) -> Result<(), Wait> {
    if !snapshot.missing_kinds.is_empty() {
        let message = format!(
            "This cluster has no Machine API: it does not serve {} in machine.openshift.io.",
            list(&snapshot.missing_kinds)
        );
        return Err(Reason::NoMachineAPI
            .about(Subject::control_plane(), message)
            .needs_a_person("quorate needs an OpenShift cluster whose masters are Machines."));
    }
    snapshot.machines.as_ref()?;
    snapshot.machine_sets.as_ref()?;
    Ok(())
}

pub fn check_cloneable(master: &Master) -> Result<(), Wait> {
    let (name, provider_spec) = (master.name(), master.machine.provider_spec());
    if !provider_spec.is_object() {
        let message = format!("Machine {name} has no spec.providerSpec.value to make a successor from.");
        return Err(Reason::NoProviderSpec.about(master, message).needs_a_person("Add it."));
    }
    if let Some(field) = platform::pinned_identity(&platform::with_claims(provider_spec)) {
        let message = format!(
            "Machine {name} pins {field} in its providerSpec, which it and its successor cannot share."
        );
        return Err(Reason::PinnedIdentity
            .about(master, message)
            .needs_a_person("Remove that field, and let the platform assign it."));
    }
    Ok(())
}

/// The other controllers that decide over a master, or hold one of quorate's names.
pub fn rivals(
    snapshot: &Snapshot,
    roster: &Roster,
    cluster_id: Option<&str>,
    opted_in_at: Time,
) -> Vec<Wait> {
    let mut rivals = Vec::new();
    if snapshot.control_plane_machine_set.iter().flatten().any(|set| set.is_active()) {
        let subject = Subject::new("ControlPlaneMachineSet", "cluster");
        let remedy =
            "Delete it with --cascade=orphan; the Inactive one that OpenShift then makes does no harm.";
        let problem = Reason::ForeignController.about(subject, "ControlPlaneMachineSet cluster is Active.");
        rivals.push(in_a_takeover(snapshot, opted_in_at, problem.needs_a_person(remedy)));
    }
    for master in &roster.masters {
        let is_the_sets =
            master.machine.metadata.controller().is_some_and(|it| it.kind == "ControlPlaneMachineSet");
        let rival = check_has_no_rival(snapshot, master).err();
        rivals
            .extend(rival.map(|it| if is_the_sets { in_a_takeover(snapshot, opted_in_at, it) } else { it }));
    }

    for check in snapshot.health_checks.iter().flatten().filter(|check| !is_our_health_check(check)) {
        let name = &check.metadata.name;
        let selected = |master: &&Master| {
            check.selector().is_some_and(|selector| selects(&selector, &master.machine.metadata.labels))
        };
        if name == names::HEALTH_CHECK {
            rivals.push(health_check_name_is_taken());
        } else if let Some(master) = roster.masters.iter().find(selected) {
            let message = format!(
                "MachineHealthCheck {name} selects master {}, and may delete it once it is adopted.",
                master.name()
            );
            let problem = Reason::RivalHealthCheck.about(Subject::new("MachineHealthCheck", name), message);
            rivals.push(problem.needs_a_person("Delete that check, or narrow its selector."));
        }
    }
    rivals.extend(node_checks::rival(snapshot));
    for set in snapshot.machine_sets.iter().flatten().filter(|set| set.slot().is_none()) {
        let name = &set.metadata.name;
        if names::slot_of_machine_set(name)
            .zip(cluster_id)
            .is_some_and(|(slot, id)| *name == names::machine_set(id, slot))
        {
            let problem = Reason::NameTaken.about(set, format!("MachineSet {name} is not quorate's."));
            rivals.push(problem.needs_a_person("Delete it with --cascade=orphan, which keeps its Machines."));
        }
    }
    rivals
}

/// A ControlPlaneMachineSet needs no person if it is about to be deleted, or has been.
fn in_a_takeover(snapshot: &Snapshot, opted_in_at: Time, rival: Wait) -> Wait {
    let is_deleted = (snapshot.control_plane_machine_set.as_ref())
        .is_ok_and(|set| set.as_ref().is_none_or(|set| set.metadata.is_deleting()));
    if !is_deleted {
        return rival.until(clock::after(opted_in_at, TAKEOVER_TIME));
    }
    let remedy =
        "Check the finalizers of the ControlPlaneMachineSet, or remove the Machines' ownerReferences to it.";
    (rival
        .reason
        .about(rival.subject.clone(), "The ControlPlaneMachineSet has yet to let go of the masters."))
    .waits_for(Party::OpenShift, remedy)
}

pub fn health_check_name_is_taken() -> Wait {
    Reason::NameTaken
        .about(Subject::health_check(), "MachineHealthCheck control-plane is not quorate's.")
        .needs_a_person("Delete or rename it.")
}

/// What matters only before adoption has begun.
pub fn refusals(snapshot: &Snapshot, roster: &Roster, has_cluster_id: bool) -> Vec<Wait> {
    let mut refusals = Vec::new();
    let mut refuse = |reason: Reason, subject: Subject, message: String, remedy: &str| {
        refusals.push(reason.about(subject, message).needs_a_person(remedy))
    };
    if let Some(version) =
        snapshot.cluster_version.iter().flatten().find(|version| version.is_older_than(OLDEST_OPENSHIFT))
    {
        let message = format!("OpenShift {} cannot remove a dead etcd member.", version.running());
        let subject = Subject::new("ClusterVersion", "version");
        refuse(Reason::OpenShiftTooOld, subject, message, "Upgrade to 4.12 or newer.");
    }
    let count = roster.masters.len();
    let topology =
        snapshot.infrastructure.iter().flatten().map(|it| &it.status.control_plane_topology).next();
    if let Some(topology) = topology.filter(|it| !["", "HighlyAvailable"].contains(&it.as_str())) {
        let message =
            format!("This cluster's controlPlaneTopology is {topology}, which quorate does not support.");
        refuse(
            Reason::UnsupportedTopology,
            Subject::new("Infrastructure", "cluster"),
            message,
            FULL_MASTERS_ONLY,
        );
    } else if !(3..=5).contains(&count) {
        let message = format!(
            "Found {count} master Machines in namespace {}, and quorate needs three to five.",
            snapshot.scope.namespace
        );
        let remedy = match count {
            2 => "Add a master first. Two masters and an arbiter are a topology that is not supported.",
            _ => "Add or remove masters first.",
        };
        refuse(Reason::WrongMasterCount, Subject::control_plane(), message, remedy);
    } else if let Some(odd) = odd_one_of_four(roster) {
        let message = format!("Found 4 master Machines, of which {} is no etcd voter.", odd.name());
        let remedy = "If it is joining, let it finish. If another has replaced it, delete it.";
        refuse(Reason::WrongMasterCount, Subject::control_plane(), message, remedy);
    }
    if count > 0 && !has_cluster_id {
        let message = format!("No master Machine has the label {CLUSTER_LABEL}.");
        refuse(Reason::NoClusterID, Subject::control_plane(), message, "Add it.");
    }
    for master in roster.masters.iter().filter(|master| master.is_deleting()) {
        let message = format!("Machine {} is being deleted.", master.name());
        refuse(Reason::MasterDeleting, master.into(), message, "Finish replacing it first.");
    }
    refusals.extend(roster.masters.iter().filter_map(|master| check_cloneable(master).err()));
    if roster.voters.is_ok() && snapshot.nodes.as_ref().is_ok_and(|nodes| !nodes.is_empty()) {
        refusals.extend(roster.masters.iter().filter_map(|master| check_tied(roster, master).err()));
    }
    refusals.extend(roster.budget.as_ref().err().filter(|wait| wait.limit == Limit::AtOnce).cloned());
    refusals.extend(roster.voters.as_ref().err().cloned());
    let unreadable = [
        snapshot.health_checks.as_ref().err(),
        snapshot.node_health_checks.as_ref().err(),
        snapshot.control_plane_machine_set.as_ref().err(),
        snapshot.cluster_version.as_ref().err(),
    ];
    refusals.extend(unreadable.into_iter().flatten().map(Wait::from));
    refusals
}

/// Four Machines are more often three masters and a replacement by hand, whose dead one must not be repaired.
fn odd_one_of_four<'a>(roster: &'a Roster) -> Option<&'a Master<'a>> {
    roster.masters.iter().find(|it| roster.masters.len() == 4 && roster.voters.is_ok() && !it.is_voter())
}

/// A Machine that an installer left over would be repaired, and its set would make a master beside the real ones.
fn check_tied(roster: &Roster, master: &Master) -> Result<(), Wait> {
    let was_a_master = master.has_had_a_node() || master.is_voter() || roster.masters.len() == 3;
    let is_plainly_dead = was_a_master && master.down_since().is_some() && !roster.has_unknown_strays();
    let lack = match (master.node, master.is_voter()) {
        _ if is_plainly_dead || master.is_deleting() => return Ok(()),
        (Some(_), true) => return Ok(()),
        (Some(_), false) => "no etcd voter",
        (None, _) => "no Node",
    };
    let message = format!("Machine {} is tied to {lack}, and is not plainly a dead master.", master.name());
    Err(Reason::UntiedMaster.about(master, message).needs_a_person(
        "If it is joining, let it finish. If it is left over from an install, each real master needs a Machine of its \
         own first.",
    ))
}
