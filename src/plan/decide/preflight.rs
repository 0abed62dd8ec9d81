//! Which master is replaced next, and whether that may start.

use quorate_api::{Cause, Party, Rollback, Strategy, names};

use super::{
    calm, capacity, death,
    disruption::{self, Disruption},
    downsizing, repair, upgrade,
};
use crate::{
    model::{EtcdOperator, NO_QUORUM_CHECK},
    plan::{
        evidence::{Master, MemberHealth},
        facts::Facts,
        intent::adoption,
        terms::{Reason, Remedy, Subject, Wait, marks},
    },
};

/// One that is deleted first blocks every other. Then come requests, then outdated masters: the unhealthy ones,
/// one that an installer is stuck on, and the others in the order of their slots.
pub fn next_to_replace<'a>(facts: &'a Facts) -> Option<(&'a Master<'a>, Cause)> {
    (facts.roster.masters.iter().filter(|master| master.is_attached() && !facts.roster.is_retiring(master)))
        .filter_map(|master| Some((master, cause_to_replace(facts, master)?)))
        .min_by_key(|(master, cause)| {
            (
                !goes_first(facts, master, *cause),
                *cause != Cause::Requested,
                master.is_healthy_voter(),
                facts.rollouts.stuck_on(master).next().is_none(),
                master.slot,
            )
        })
}

pub fn cause_to_replace(facts: &Facts, master: &Master) -> Option<Cause> {
    let outdated = || facts.templates.is_outdated(master).then_some(Cause::Outdated);
    master.is_asked_to_be_replaced().then_some(Cause::Requested).or_else(outdated)
}

/// The etcd operator adds no member beside an unhealthy one, so an unhealthy master has to go first. An
/// outdated one is left to repair, unless it is dead in a failure domain that is gone, which may hold two.
pub fn goes_first(facts: &Facts, master: &Master, cause: Cause) -> bool {
    if cause != Cause::Requested {
        let is_dead = || death::is_due(facts, master) && repair::check_may_give_up(facts, master).is_ok();
        return master.down_since().is_some() && facts.templates.is_displaced(master) && is_dead();
    }
    // A request that waits must not turn a reboot, or one failed probe, into a deletion.
    let is_due = |since| facts.has_had_its_time(facts.watched(since));
    // The command line writes the time, which can show that the request was made for a master already down.
    let asked_at = marks::read_time(&master.machine.metadata.annotations, names::REPLACE_ANNOTATION);
    match master.down_since() {
        Some(since) => {
            let began = master.outage.map_or(since, |it| since.min(it.since));
            let is_dead = master.maintenance.is_none() && death::is_due(facts, master);
            is_dead || asked_at.is_some_and(|time| (began..=facts.clock.now()).contains(&time))
        }
        None if master.is_voter() => {
            master.health().is(MemberHealth::GuardNotReady) && master.guard_changed_at.is_some_and(is_due)
        }
        None => true,
    }
}

/// Fails unless a successor may be made beside this master.
pub fn check(facts: &Facts, master: &Master, cause: Cause) -> Result<(), Wait> {
    check_rolling(facts, master, cause)?;
    check_allowed(facts, master, cause)?;
    disruption::check(facts, master, Disruption::Detach)?;
    capacity::check_has_a_spare(facts, master)?;
    check_quorum_check_is_on(facts)?;
    calm::check_revisions(facts, Some(master))?;
    check_uncordoned(facts)?;
    downsizing::check_successor_has_room(facts, master)?;
    facts.balancers.check_reachable()
}

/// Fails unless this unhealthy master may be deleted before it has a successor.
pub fn check_delete_first(facts: &Facts, master: &Master, cause: Cause) -> Result<(), Wait> {
    check_rolling(facts, master, cause)?;
    check_allowed(facts, master, cause)?;
    if cause != Cause::Requested {
        repair::check_not_disabled(facts)?;
        repair::check_not_paused_by_admin(facts)?;
    }
    disruption::check(facts, master, Disruption::DeleteUnhealthy)?;
    Ok(())
}

/// Without it, the etcd operator restarts members whether or not etcd can spare them.
pub fn check_quorum_check_is_on(facts: &Facts) -> Result<(), Wait> {
    if !facts.snapshot.etcd_operator.iter().flatten().any(EtcdOperator::has_quorum_check_off) {
        return Ok(());
    }
    let message = format!(
        "Etcd cluster has the override {NO_QUORUM_CHECK}, which switches its operator's quorum check off, so no \
         rollout starts."
    );
    let remedy = Remedy::drop_etcd_override("Once the restore is over, remove it.", NO_QUORUM_CHECK);
    Err(Reason::QuorumCheckOff.about(Subject::new("Etcd", "cluster"), message).needs_a_person(remedy))
}

pub fn paused() -> Wait {
    let remedy = Remedy::quorate("When the reason for the pause is over:", &["resume"]);
    Reason::Paused.about(Subject::control_plane(), "spec.paused is set, so nothing starts.").accepted(remedy)
}

pub fn check_not_paused(facts: &Facts) -> Result<(), Wait> {
    if facts.spec().paused {
        return Err(paused());
    }
    if !facts.spec().rollout.paused {
        return Ok(());
    }
    let message =
        "spec.rollout.paused is set, so no rollout, request or scaling starts. That does not hold repair.";
    let remedy = Remedy::quorate("When the reason for the pause is over:", &["resume"]);
    Err(Reason::RolloutPaused.about(Subject::control_plane(), message).accepted(remedy))
}

pub fn rolled_back(rollback: &Rollback) -> Wait {
    let remedy = Remedy::quorate("Change the template, or remove the cause and try again:", &["retry"]);
    Reason::RolledBack.about(Subject::control_plane(), &rollback.message).accepted(remedy)
}

pub fn growth_failed(rollback: &Rollback) -> Wait {
    let remedy = Remedy::quorate("Scale back to three, or remove the cause and try again:", &["retry"]);
    Reason::RolledBack.about(Subject::control_plane(), &rollback.message).accepted(remedy)
}

fn check_rolling(facts: &Facts, master: &Master, cause: Cause) -> Result<(), Wait> {
    match &facts.rollback {
        _ if cause == Cause::Requested => Ok(()),
        Some(rollback) => Err(rolled_back(rollback)),
        None if facts.spec().rollout.strategy == Strategy::RollingUpdate => Ok(()),
        None => {
            let message = "Outdated masters stay until you delete their Machines, or set spec.rollout.strategy to RollingUpdate.";
            let slot = master.slot.unwrap_or_default().to_string();
            let remedy =
                Remedy::quorate("Replace the outdated masters when it suits you:", &["replace", &slot]);
            Err(Reason::OnDelete.about(Subject::control_plane(), message).accepted(remedy))
        }
    }
}

/// A request is for now, so only a rollout keeps to the windows.
fn check_window(facts: &Facts, cause: Cause) -> Result<(), Wait> {
    if cause == Cause::Requested { Ok(()) } else { facts.windows.as_ref()?.check_open(&facts.clock) }
}

/// Fails while nothing at all may start.
pub fn check_not_held(facts: &Facts) -> Result<(), Wait> {
    if facts.is_opting_out() {
        return Err(Reason::OptingOut
            .about(Subject::control_plane(), "The ControlPlane is being deleted, so nothing starts.")
            .accepted("Let the opt-out finish."));
    }
    if let Some(obstacle) = facts.invalid_spec().or_else(|| facts.adoption.rivals.first().cloned()) {
        return Err(obstacle);
    }
    check_not_paused(facts)?;
    // A rival may be behind what cannot be read.
    facts.snapshot.health_checks.as_ref()?;
    facts.snapshot.node_health_checks.as_ref()?;
    facts.snapshot.control_plane_machine_set.as_ref()?;
    Ok(())
}

fn check_allowed(facts: &Facts, master: &Master, cause: Cause) -> Result<(), Wait> {
    check_not_held(facts)?;
    adoption::check_all_adopted(&facts.adoption, &facts.roster)?;
    // Outside a window nothing is due, so what comes after this cannot be overdue.
    check_window(facts, cause)?;
    facts.templates.check_sound(&facts.roster)?;
    upgrade::check_lets_a_replacement_start(facts)?;
    master.slot.map_or(Ok(()), |slot| facts.templates.check_in_force(&facts.roster, slot))
}

pub fn check_uncordoned(facts: &Facts) -> Result<(), Wait> {
    let mut nodes = facts.roster.masters.iter().filter_map(|master| master.node);
    let Some(node) = nodes.find(|node| node.spec.unschedulable) else { return Ok(()) };
    let name = &node.metadata.name;
    let message = format!("Node {name} is cordoned, which would stall another master's drain.");
    Err(Reason::NodeCordoned
        .about(Subject::new("Node", name), message)
        .waits_for(Party::Person, Remedy::uncordon("Uncordon it.", name)))
}
