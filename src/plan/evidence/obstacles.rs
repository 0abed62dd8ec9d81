//! What stands in the way of adoption.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use quorate_api::names;

use super::boot_images;
use super::{
    etcd::Gap,
    master::Master,
    ownership::{is_our_health_check, is_our_set},
    roster::Roster,
};
use crate::{
    model::{ClusterVersion, Hook, MachineSet, NodeHealthCheck, Snapshot, Unreadable, selects},
    platform,
};

pub const OLDEST_OPENSHIFT: (u32, u32) = (4, 12);

/// The first field of each is a Machine's name, unless it is named otherwise.
#[derive(Clone)]
pub enum Refusal<'a> {
    Unknown(Gap<'a>),
    NoMachineAPI,
    OpenShiftTooOld(&'a ClusterVersion),
    UnsupportedTopology { topology: &'a str },
    WrongMasterCount(usize),
    OneOfFourDoesNotVote(&'a str),
    NoClusterID,
    MasterDeleting(&'a str),
    NoProviderSpec(&'a str),
    PinnedField(&'a str, String),
    TiedToNoNode(&'a str),
    TiedToNoVoter(&'a str),
    ActiveControlPlaneMachineSet,
    OwnedByControlPlaneMachineSet(&'a str, &'a OwnerReference),
    ForeignController(&'a str, &'a OwnerReference),
    UnderClusterAPI(&'a str),
    MirroredByClusterAPI(&'a str),
    UpdaterWritesUserData,
    ImageWouldBlockUpgrades(&'a str),
    HookNameTaken(&'a str, &'a Hook),
    HealthCheckNameTaken,
    SetNameTaken(&'a MachineSet),
    RivalHealthCheck { check: &'a str, master: &'a str },
    RivalNodeHealthCheck { check: &'a str, node: &'a str },
}

impl<'a> From<&'a Unreadable> for Refusal<'a> {
    fn from(unreadable: &'a Unreadable) -> Self {
        Self::Unknown(unreadable.into())
    }
}

/// Fails unless every master and every set is known.
pub fn check_machine_api(snapshot: &Snapshot) -> Result<(), Refusal<'_>> {
    if !snapshot.missing_kinds.is_empty() {
        return Err(Refusal::NoMachineAPI);
    }
    snapshot.machines.as_ref()?;
    snapshot.machine_sets.as_ref()?;
    Ok(())
}

pub fn why_not_cloneable<'a>(master: &Master<'a>) -> Option<Refusal<'a>> {
    let (name, provider_spec) = (master.name(), master.machine.provider_spec());
    if !provider_spec.is_object() {
        return Some(Refusal::NoProviderSpec(name));
    }
    Some(Refusal::PinnedField(name, platform::pinned_identity(&platform::with_claims(provider_spec))?))
}

/// Whatever else decides over this Machine, so that quorate must not write to it.
pub fn rival_for<'a>(snapshot: &Snapshot, master: &Master<'a>) -> Option<Refusal<'a>> {
    let (name, machine) = (master.name(), master.machine);
    match machine.metadata.controller().filter(|owner| !is_our_set(owner, snapshot)) {
        Some(owner) => Some(Refusal::ForeignController(name, owner)),
        None if machine.is_under_cluster_api() => Some(Refusal::UnderClusterAPI(name)),
        None => Some(Refusal::HookNameTaken(name, machine.spec.lifecycle_hooks.impostor()?)),
    }
}

/// One of medik8s's NodeHealthChecks that selects a master would reboot or replace it with no word to quorate.
pub fn rival_node_check(snapshot: &Snapshot) -> Option<Refusal<'_>> {
    snapshot.node_health_checks.iter().flatten().find_map(|check| {
        let node = snapshot
            .nodes
            .iter()
            .flatten()
            .find(|node| selects(&check.spec.selector, &node.metadata.labels))?;
        Some(Refusal::RivalNodeHealthCheck { check: &check.metadata.name, node: &node.metadata.name })
    })
}

/// One that only serves workers. All of them are off while any MachineHealthCheck exists, paused or not.
pub fn workers_node_check(snapshot: &Snapshot) -> Option<&NodeHealthCheck> {
    // Without the Nodes, nothing shows that it selects no master.
    let is_no_rival = snapshot.nodes.is_ok() && rival_node_check(snapshot).is_none();
    snapshot.node_health_checks.iter().flatten().next().filter(|_| is_no_rival)
}

/// The other controllers that decide over a master, or hold one of quorate's names.
pub fn rivals<'a>(snapshot: &'a Snapshot, roster: &Roster<'a>, cluster_id: Option<&str>) -> Vec<Refusal<'a>> {
    let mut rivals = Vec::new();
    if snapshot.control_plane_machine_set.iter().flatten().any(|set| set.is_active()) {
        rivals.push(Refusal::ActiveControlPlaneMachineSet);
    }
    rivals.extend(roster.masters.iter().filter_map(|master| rival_for(snapshot, master)).map(|rival| {
        match rival {
            Refusal::ForeignController(name, owner) if owner.kind == "ControlPlaneMachineSet" => {
                Refusal::OwnedByControlPlaneMachineSet(name, owner)
            }
            other => other,
        }
    }));
    for check in snapshot.health_checks.iter().flatten().filter(|check| !is_our_health_check(check)) {
        let selected = |master: &&Master| {
            check.selector().is_some_and(|selector| selects(&selector, &master.machine.metadata.labels))
        };
        if check.metadata.name == names::HEALTH_CHECK {
            rivals.push(Refusal::HealthCheckNameTaken);
        } else if let Some(master) = roster.masters.iter().find(selected) {
            rivals.push(Refusal::RivalHealthCheck { check: &check.metadata.name, master: master.name() });
        }
    }
    rivals.extend(rival_node_check(snapshot));
    let has_our_name = |set: &&MachineSet| {
        let name = &set.metadata.name;
        names::slot_of_machine_set(name).zip(cluster_id).is_some_and(|(slot, id)| {
            [names::machine_set(id, slot), names::short_machine_set(id, slot)].contains(name)
        })
    };
    let foreign_sets = snapshot.machine_sets.iter().flatten().filter(|set| set.slot().is_none());
    rivals.extend(foreign_sets.filter(has_our_name).map(Refusal::SetNameTaken));
    rivals
}

/// What matters only before adoption has begun.
pub fn refusals<'a>(snapshot: &'a Snapshot, roster: &Roster<'a>, has_cluster_id: bool) -> Vec<Refusal<'a>> {
    let masters = || roster.masters.iter();
    let too_old =
        snapshot.cluster_version.iter().flatten().find(|version| version.is_older_than(OLDEST_OPENSHIFT));
    let mut refusals = Vec::from_iter(too_old.map(Refusal::OpenShiftTooOld));
    refusals.extend(wrong_shape(snapshot, roster));
    if !roster.masters.is_empty() && !has_cluster_id {
        refusals.push(Refusal::NoClusterID);
    }
    refusals.extend(masters().filter(|it| it.is_deleting()).map(|it| Refusal::MasterDeleting(it.name())));
    refusals.extend(masters().filter_map(why_not_cloneable));
    refusals.extend(masters().find_map(|master| why_a_set_would_do_harm(snapshot, master)));
    if roster.voters.is_ok() && snapshot.nodes.as_ref().is_ok_and(|nodes| !nodes.is_empty()) {
        refusals.extend(masters().filter_map(|master| missing_tie(roster, master)));
    }
    let budget = roster.budget.err().filter(|gap| matches!(gap, Gap::Unreadable(_) | Gap::BudgetMissing));
    refusals.extend(budget.into_iter().chain(roster.voters.as_ref().err().copied()).map(Refusal::Unknown));
    let unreadable = [
        snapshot.health_checks.as_ref().err(),
        snapshot.node_health_checks.as_ref().err(),
        snapshot.control_plane_machine_set.as_ref().err(),
        snapshot.cluster_version.as_ref().err(),
        snapshot.machine_configuration.as_ref().err(),
    ];
    refusals.extend(unreadable.into_iter().flatten().map(Refusal::from));
    refusals
}

/// What OpenShift's other controllers would make of this master's MachineSet.
fn why_a_set_would_do_harm<'a>(snapshot: &Snapshot, master: &Master<'a>) -> Option<Refusal<'a>> {
    let obstacle = boot_images::obstacle_to_upgrades(snapshot, master, master.machine.provider_spec());
    if master.machine.metadata.is_mirrored() {
        Some(Refusal::MirroredByClusterAPI(master.name()))
    } else if boot_images::writes_workers_user_data(snapshot, master) {
        Some(Refusal::UpdaterWritesUserData)
    } else {
        obstacle
            .filter(|it| *it != platform::ImageObstacle::MaybeCustom)
            .and(Some(Refusal::ImageWouldBlockUpgrades(master.name())))
    }
}

fn wrong_shape<'a>(snapshot: &'a Snapshot, roster: &Roster<'a>) -> Option<Refusal<'a>> {
    let topology =
        snapshot.infrastructure.iter().flatten().map(|it| it.status.control_plane_topology.as_str()).next();
    match (topology.filter(|it| !["", "HighlyAvailable"].contains(it)), roster.masters.len()) {
        (Some(topology), _) => Some(Refusal::UnsupportedTopology { topology }),
        (None, 3 | 5) => None,
        // Four Machines are more often three masters and a replacement by hand, whose dead one must not be repaired.
        (None, 4) => {
            let odd = roster.masters.iter().find(|it| roster.voters.is_ok() && !it.is_voter())?;
            Some(Refusal::OneOfFourDoesNotVote(odd.name()))
        }
        (None, count) => Some(Refusal::WrongMasterCount(count)),
    }
}

/// A Machine that an installer left over would be repaired, and its set would make a master beside the real ones.
fn missing_tie<'a>(roster: &Roster, master: &Master<'a>) -> Option<Refusal<'a>> {
    let was_a_master = master.has_had_a_node() || master.is_voter() || roster.masters.len() == 3;
    let is_plainly_dead = was_a_master && master.down_since().is_some() && !roster.has_unknown_strays();
    match (master.node, master.is_voter()) {
        _ if is_plainly_dead || master.is_deleting() => None,
        (Some(_), true) => None,
        (Some(_), false) => Some(Refusal::TiedToNoVoter(master.name())),
        (None, _) => Some(Refusal::TiedToNoNode(master.name())),
    }
}
