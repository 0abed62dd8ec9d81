//! Which master is replaced next, and whether that may start.

use quorate_api::{Cause, Strategy};

use crate::plan::{Facts, Wait, adoption, calm, clock, gate, removal, repair, roster::Master, wait::wait};

/// One that is deleted first blocks every other. Then come requests, then outdated masters: the unhealthy ones,
/// one that an installer is stuck on, and the others in the order of their slots.
pub fn next_to_replace<'a>(facts: &'a Facts) -> Option<(&'a Master<'a>, Cause)> {
    (facts.roster.masters.iter().filter(|master| master.is_attached()))
        .filter_map(|master| Some((master, cause_to_replace(facts, master)?)))
        .min_by_key(|(master, cause)| {
            (
                !goes_first(facts, master, *cause),
                *cause != Cause::Requested,
                master.is_healthy_voter(),
                facts.rollouts.stuck_on(master, &facts.clock).next().is_none(),
                master.slot,
            )
        })
}

pub fn cause_to_replace(facts: &Facts, master: &Master) -> Option<Cause> {
    let outdated = || facts.templates.is_outdated(master).then_some(Cause::Outdated);
    master.is_asked_to_be_replaced().then_some(Cause::Requested).or_else(outdated)
}

/// The etcd operator adds no member beside an unhealthy one, so an unhealthy master has to go first. An
/// outdated one is left to repair, unless its failure domain is gone and nothing is to be waited for.
pub fn goes_first(facts: &Facts, master: &Master, cause: Cause) -> bool {
    match cause {
        // A guard alone must stay down for as long as a Node would.
        Cause::Requested if master.is_voter() && master.down_since().is_none() => {
            let is_due = |since| {
                facts.clock.has_reached(clock::after(since, facts.spec().repair.unhealthy_after().as_delta()))
            };
            !master.guard_is_ready && !master.is_restarting && master.guard_changed_at.is_some_and(is_due)
        }
        Cause::Requested => true,
        _ => master.down_since().is_some() && facts.templates.is_displaced(master),
    }
}

/// Fails unless a successor may be made beside this master.
pub fn check(facts: &Facts, master: &Master, cause: Cause) -> Result<(), Wait> {
    check_rolling(facts, cause)?;
    check_allowed(facts, master)?;
    check_whole(facts)?;
    calm::check_revisions(facts, Some(master))?;
    check_uncordoned(facts)?;
    facts.balancing.check_reachable()?;
    check_window(facts, cause)
}

/// Fails unless this unhealthy master may be deleted before it has a successor.
pub fn check_delete_first(facts: &Facts, master: &Master, cause: Cause) -> Result<(), Wait> {
    check_rolling(facts, cause)?;
    check_allowed(facts, master)?;
    check_window(facts, cause)?;
    facts.roster.check_not_standing_down()?;
    if master.is_voter() {
        // A zone that dies can take two of five masters with it, and one of them has to be the first to go.
        match master.down_since() {
            Some(_) => gate::check_majority_without(&facts.roster, master)?,
            None => facts.roster.check_other_voters(master).and_then(|()| check_no_restart_is_due(facts))?,
        }
        removal::check_operator_can_remove(facts, master)?;
    }
    Ok(())
}

fn check_rolling(facts: &Facts, cause: Cause) -> Result<(), Wait> {
    match &facts.rollback {
        _ if cause == Cause::Requested => Ok(()),
        Some(rollback) => wait!(RolledBack, "{}", rollback.message),
        None if facts.spec().rollout.strategy == Strategy::RollingUpdate => Ok(()),
        None => wait!(
            OnDelete,
            "Outdated masters stay until you delete their Machines, or set spec.rollout.strategy to RollingUpdate."
        ),
    }
}

/// A request is someone's wish for now, so only a rollout keeps to the windows.
fn check_window(facts: &Facts, cause: Cause) -> Result<(), Wait> {
    if cause == Cause::Requested { Ok(()) } else { facts.windows.as_ref()?.check_open(&facts.clock) }
}

fn check_allowed(facts: &Facts, master: &Master) -> Result<(), Wait> {
    if facts.is_opting_out() {
        wait!(OptingOut, "The ControlPlane is being deleted, so nothing starts.");
    }
    if let Some(obstacle) = facts.invalid_spec().or_else(|| Wait::all(&facts.adoption.rivals)) {
        return Err(obstacle);
    }
    if facts.spec().paused {
        wait!(Paused, "spec.paused is set, so nothing starts.");
    }
    // A rival may be behind what cannot be read.
    facts.snapshot.health_checks.as_ref()?;
    facts.snapshot.control_plane_machine_set.as_ref()?;
    adoption::check_all_adopted(&facts.adoption, &facts.roster)?;
    repair::check_no_upgrade(facts.snapshot)?;
    master.slot.map_or(Ok(()), |slot| facts.templates.check_in_force(&facts.roster, slot))
}

fn check_whole(facts: &Facts) -> Result<(), Wait> {
    let roster = &facts.roster;
    roster.check_not_standing_down()?;
    for master in &roster.masters {
        if master.is_deleting() {
            wait!(
                MasterLeaving,
                "{} is being deleted, and masters are replaced one at a time.",
                master.name()
            );
        }
        if let Some(ailment) = master.ailment().filter(|_| !master.is_restarting) {
            wait!(
                MasterUnhealthy,
                "{} {ailment}, and a rollout needs every master to be a healthy voter.",
                master.name()
            );
        }
    }
    if let Some(restart) = roster.masters.iter().find_map(Master::restart) {
        return Err(restart);
    }
    if let Some(slot) = roster.slots().find(|slot| roster.in_slot(*slot).count() != 1) {
        wait!(SlotNotFilled, "Slot {slot} does not have exactly one Machine. Check its MachineSet.");
    }
    if roster.budget.as_ref()?.status.disruptions_allowed == 0 {
        wait!(BudgetTooLow, "PodDisruptionBudget {} allows no disruption.", facts.snapshot.scope.budget);
    }
    Ok(())
}

/// A revision that is stuck may well be stuck on the very master that is to go.
fn check_no_restart_is_due(facts: &Facts) -> Result<(), Wait> {
    if facts.rollouts.etcd_is_stuck(&facts.clock) {
        return Ok(());
    }
    facts.rollouts.check_etcd_at_latest(None, &facts.clock)
}

fn check_uncordoned(facts: &Facts) -> Result<(), Wait> {
    if let Some(node) =
        facts.roster.masters.iter().filter_map(|master| master.node).find(|node| node.spec.unschedulable)
    {
        wait!(
            NodeCordoned,
            "Node {} is cordoned, which would stall another master's drain. Uncordon it.",
            node.metadata.name
        );
    }
    Ok(())
}
