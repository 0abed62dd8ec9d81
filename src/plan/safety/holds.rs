//! The preconditions that a person or OpenShift sets: pauses, windows, rollbacks, upgrades and templates.

use quorate_api::{Strategy, Time, names};

use super::{
    blocker::{Blocker, Check, Who, forbid, require},
    operation::Operation,
};
use crate::plan::terms::StepReason;
use crate::plan::{
    evidence::{Master, Upgrade, ownership::our_health_check, quorum_check_is_off},
    facts::Facts,
    terms::{clock, marks},
    validation,
};

/// Fails while the Machines are unknown, or in a newer release's form. Then only the gate and an opt-out go on.
pub fn check_can_follow<'a>(facts: &'a Facts) -> Check<'a> {
    facts.snapshot.machines.as_ref()?;
    facts.snapshot.machine_sets.as_ref()?;
    require(facts.is_opting_out() || facts.ledger.is_understood(), Blocker::NewerVersion)
}

/// A new slot too would be made from the very template that failed.
pub fn check_not_rolled_back<'a>(facts: &'a Facts) -> Check<'a> {
    forbid(facts.rollback.as_ref().map(Blocker::RolledBack))
}

pub fn check_is_rolling<'a>(facts: &Facts, master: Who<'a>) -> Check<'a> {
    require(facts.spec().rollout.strategy == Strategy::RollingUpdate, Blocker::OnDelete(master))
}

pub fn check_not_opting_out<'a>(facts: &'a Facts, operation: Operation) -> Check<'a> {
    require(!facts.is_opting_out(), Blocker::OptingOut { holds_repair: operation.is_repair() })
}

pub fn check_not_paused<'a>(facts: &'a Facts, operation: Operation) -> Check<'a> {
    require(!facts.spec().paused, Blocker::Paused { holds_repair: operation.is_repair() })
}

pub fn check_rollouts_not_paused<'a>(facts: &'a Facts) -> Check<'a> {
    require(!facts.spec().rollout.paused, Blocker::RolloutPaused)
}

pub fn check_repair_is_enabled<'a>(facts: &'a Facts) -> Check<'a> {
    require(!facts.spec().disable_node_auto_repair, Blocker::RepairDisabled)
}

/// An admin pauses the health check, or where there is none, annotates the ControlPlane.
pub fn check_repair_not_paused<'a>(facts: &'a Facts) -> Check<'a> {
    facts.snapshot.health_checks.as_ref()?;
    require(
        facts.control_plane.metadata.annotation(names::REPAIR_PAUSED_ANNOTATION).is_none(),
        Blocker::RepairPaused,
    )?;
    let paused_by =
        our_health_check(facts.snapshot).and_then(|check| check.metadata.annotation(marks::PAUSED));
    require(paused_by.is_none_or(|by| by == marks::US), Blocker::HealthCheckPaused)
}

pub fn check_spec<'a>(facts: &'a Facts) -> Check<'a> {
    let mut faults = validation::spec_faults(facts).into_iter();
    forbid(faults.next().map(|first| Blocker::InvalidSpec(first, faults.collect())))
}

pub fn check_repair_times<'a>(facts: &'a Facts) -> Check<'a> {
    forbid(validation::repair_time_fault(facts).map(|fault| Blocker::InvalidSpec(fault, Vec::new())))
}

/// Undoing a failed growth is part of that growth, so it needs no window and no backup of its own.
fn undoes_a_growth(facts: &Facts, operation: Operation) -> bool {
    matches!(operation, Operation::Shrink | Operation::DeadShrink) && facts.scaling.rollback().is_some()
}

pub fn check_backup<'a>(facts: &'a Facts, operation: Operation) -> Check<'a> {
    let required = facts.spec().rollout.require_backup.as_ref();
    let Some(required) = required.filter(|_| !undoes_a_growth(facts, operation)) else { return Ok(()) };
    let job = facts.snapshot.backup_job.as_ref()?.as_ref().ok_or(Blocker::BackupJobMissing(required))?;
    let last = job.status.last_successful_time;
    let is_recent = last.is_some_and(|time| !facts.clock.has_passed(time, required.max_age().as_delta()));
    require(is_recent, Blocker::BackupTooOld { required, last })
}

pub fn check_window<'a>(facts: &'a Facts, operation: Operation) -> Check<'a> {
    if undoes_a_growth(facts, operation) {
        return Ok(());
    }
    let windows = facts.windows.as_ref().map_err(|fault| Blocker::InvalidSpec(fault.clone(), Vec::new()))?;
    windows.check_open(&facts.clock).map_err(|opens_at| Blocker::OutsideWindow { opens_at })
}

/// An upgrade reboots every master in turn. It cannot finish without a dead one, so it holds repair only for so long.
pub fn check_no_upgrade<'a>(facts: &'a Facts, operation: Operation) -> Check<'a> {
    let Some(upgrade) = Upgrade::under_way(facts.snapshot)? else { return Ok(()) };
    let is_overdue = || {
        latest_outage(facts).is_some_and(|since| facts.clock.has_reached(end_of_upgrade_excuse(facts, since)))
    };
    require(
        operation.is_repair() && is_overdue(),
        Blocker::Upgrading { upgrade, holds_repair: operation.is_repair() },
    )
}

pub fn end_of_upgrade_excuse(facts: &Facts, down_since: Time) -> Time {
    clock::after(down_since, facts.spec().repair.upgrade_timeout().as_delta())
}

/// A has been down for hours, and B has just begun its reboot. Going by A's time would end B's excuse too.
pub fn latest_outage(facts: &Facts) -> Option<Time> {
    facts.roster.masters.iter().filter(|master| !master.is_deleting()).filter_map(Master::down_since).max()
}

/// Fails until the slot's set would make its next Machine from the right template.
pub fn check_template_in_force<'a>(facts: &Facts, slot: u8) -> Check<'a> {
    require(facts.templates.is_in_force(&facts.roster, slot), Blocker::TemplatePending(slot))
}

/// The same, before a deletion that has the set make a Machine. If the slot has no master and the write of its template
/// is being refused, any Machine is better than none.
pub fn check_next_template<'a>(facts: &Facts, slot: u8) -> Check<'a> {
    // Only a slot with no master has candidates.
    let has_no_master = facts.templates.candidates.get(&slot).is_some_and(|it| !it.all.is_empty());
    if has_no_master && facts.set_refuses(slot, StepReason::TemplateUpdated) {
        return Ok(());
    }
    check_template_in_force(facts, slot)
}

/// Where quorate names the successor, the set must be closed too. It would otherwise make one of its own.
pub fn check_its_template<'a>(facts: &Facts, master: Who<'a>) -> Check<'a> {
    let Some(slot) = master.slot else { return Ok(()) };
    let is_closed = facts.roster.sets.get(&slot).is_some_and(|set| set.is_closed());
    require(is_closed || master.successors_index().is_none(), Blocker::TemplatePending(slot))?;
    check_template_in_force(facts, slot)
}

/// Without that check, the etcd operator restarts members whether or not etcd can spare them.
pub fn check_quorum_check_is_on<'a>(facts: &'a Facts) -> Check<'a> {
    require(!quorum_check_is_off(facts.snapshot), Blocker::QuorumCheckOff)
}

/// The Machine API drains no master while another is cordoned.
pub fn check_uncordoned<'a>(facts: &'a Facts) -> Check<'a> {
    let cordoned = facts.roster.masters.iter().find(|master| master.is_cordoned());
    forbid(cordoned.and_then(Master::node_name).map(|node| Blocker::Cordoned { node }))
}

pub fn check_balancers_answer<'a>(facts: &'a Facts) -> Check<'a> {
    Ok(facts.balancers.check_reachable()?)
}
