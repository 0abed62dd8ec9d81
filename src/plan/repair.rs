//! When a master may be deleted for being unhealthy, by the health check or by quorate itself.

use crate::plan::StepReason;
use quorate_api::{ReplacementStep, Time};

use super::{
    Facts, Step, Wait,
    adoption::{our_health_check, was_made_by_set},
    clock::{self, Clock},
    marks, removal,
    roster::{Master, Roster},
    wait::{list, wait},
};
use crate::{
    model::{ConfigPool, ControlPlane, Snapshot},
    platform,
};

/// Fails while no master may be deleted for being unhealthy.
pub fn hold(
    snapshot: &Snapshot,
    control_plane: &ControlPlane,
    roster: &Roster,
    clock: &Clock,
) -> Result<(), Wait> {
    let spec = &control_plane.spec;
    if control_plane.metadata.is_deleting() {
        wait!(OptingOut, "The ControlPlane is being deleted.");
    }
    if spec.disable_node_auto_repair {
        wait!(
            Disabled,
            "spec.disableNodeAutoRepair is set, so a dead master stays until you delete its Machine."
        );
    }
    if spec.paused {
        wait!(Paused, "spec.paused is set, so a dead master stays until you resume, or delete its Machine.");
    }
    roster.check_not_standing_down()?;
    check_one_down_at_most(roster, is_replacing(snapshot, control_plane, roster))?;
    if let Some(need) =
        roster.masters.iter().find_map(|master| platform::scarce_resource(master.machine.provider_spec()))
        && !spec.repair.assume_spare_capacity
    {
        wait!(
            NoSpareCapacity,
            "A new master needs {need}. Once you keep one at hand, set spec.repair.assumeSpareCapacity."
        );
    }

    // The latest, so that a master that is lost does not end the excuse of one that is rebooting.
    let down =
        roster.masters.iter().filter(|master| !master.is_deleting()).filter_map(Master::down_since).max();
    if let Err(upgrading) = check_no_upgrade(snapshot) {
        // No upgrade finishes without a dead master, so it excuses one only for so long.
        if !down.is_some_and(|since| {
            clock.has_reached(clock::after(since, spec.repair.upgrade_timeout().as_delta()))
        }) {
            return Err(upgrading);
        }
    }
    if let Some(ended) = down.and_then(|since| end_of_shared_outage(roster, since)) {
        let until = clock::after(ended, spec.repair.unhealthy_after().as_delta());
        if !clock.has_reached(until) {
            wait!(
                SharedOutage,
                "Several masters were down together. The last one has until {} to return.",
                clock::show(until)
            );
        }
    }
    snapshot.health_checks.as_ref()?;
    if our_health_check(snapshot)
        .and_then(|check| check.metadata.annotation(marks::PAUSED))
        .is_some_and(|by| by != marks::US)
    {
        wait!(
            PausedByAdmin,
            "Someone paused MachineHealthCheck control-plane. Remove its annotation {} to resume.",
            marks::PAUSED
        );
    }
    Ok(())
}

pub fn check_no_upgrade(snapshot: &Snapshot) -> Result<(), Wait> {
    if snapshot
        .cluster_version
        .as_ref()?
        .iter()
        .any(|version| version.status.conditions.is_true("Progressing"))
    {
        wait!(Upgrading, "The cluster is upgrading.");
    }
    if snapshot.config_pool.as_ref()?.iter().any(ConfigPool::is_updating) {
        wait!(Upgrading, "MachineConfigPool master is updating.");
    }
    Ok(())
}

/// The Machines show a replacement a moment before status has its record.
fn is_replacing(snapshot: &Snapshot, control_plane: &ControlPlane, roster: &Roster) -> bool {
    let is_coming_or_going = |master: &Master| {
        !master.is_attached() || (!master.has_had_a_node() && was_made_by_set(snapshot, master))
    };
    control_plane.status.replacements().any(|record| record.step != ReplacementStep::Settling)
        || roster.masters.iter().filter(|master| master.slot.is_some()).any(is_coming_or_going)
}

/// The health check also counts masters that do not vote, which is all that it takes to stop it. During a
/// replacement those are expected, and quorate does the repairing.
fn check_one_down_at_most(roster: &Roster, is_replacing: bool) -> Result<(), Wait> {
    let counts = |master: &&Master| master.is_voter() || !(is_replacing || master.is_deleting());
    let down: Vec<_> = roster
        .masters
        .iter()
        .filter(counts)
        .filter(|master| !master.node_is_ready() || master.machine.has_failed())
        .collect();
    if down.len() > 1 {
        wait!(
            TooManyUnhealthy,
            "Repair has stopped, because {} masters are down: {}. Bring all but one back. If they are lost, delete \
             their Machines, and status says what each deletion still needs.",
            down.len(),
            list(down.iter().map(|master| master.name()))
        );
    }
    Ok(())
}

/// A Node that turned Ready while this master was down was down with it, so the Nodes' own times
/// remember the outage.
fn end_of_shared_outage(roster: &Roster, down_since: Time) -> Option<Time> {
    (roster.masters.iter().filter_map(|master| master.node))
        .filter(|node| node.is_ready() && node.metadata.creation_timestamp <= down_since)
        .map(|node| node.readiness_changed_at())
        .filter(|returned| *returned > down_since)
        .max()
}

/// Fails until a master that is down counts as dead.
pub fn check_dead(facts: &Facts, master: &Master, down_since: Time) -> Result<(), Wait> {
    if let Some(hold) = &facts.repair_hold {
        return Err(Wait::new(hold.reason, format!("{} is down. {}", master.name(), hold.message)));
    }
    let due = clock::after(down_since, facts.spec().repair.unhealthy_after().as_delta());
    if !facts.clock.has_reached(due) {
        wait!(MasterUnhealthy, "{} is down, and has until {} to return.", master.name(), clock::show(due));
    }
    Ok(())
}

/// Stands in for the health check, which is paused during a replacement and would stop at the second
/// unhealthy Machine anyway.
pub fn delete_when_dead(facts: &Facts, master: &Master, down_since: Time) -> Result<Step, Wait> {
    check_dead(facts, master, down_since)?;
    if master.is_voter() {
        let mut others = facts.roster.masters.iter().filter(|other| other.is_voter() && !other.is(master));
        if let Some(other) = others.find(|other| other.lacks_only_its_guard() && !other.is_restarting) {
            wait!(
                TooManyUnhealthy,
                "Repair has stopped, because {} is down and the guard of {} is not Ready either. Bring one back. If \
                 they are lost, delete their Machines, and status says what each deletion still needs.",
                master.name(),
                other.name()
            );
        }
        facts.roster.check_other_voters(master)?;
        removal::check_operator_can_remove(facts, master)?;
    }
    Ok(Step::delete(
        StepReason::DeadMasterDeleted,
        format!("Deleted Machine {}, which died during a replacement.", master.name()),
        master.machine,
    ))
}
