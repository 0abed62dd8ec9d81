//! The rules that count voters and guards.

use quorate_api::Party;

use crate::{
    model::Budget,
    plan::{
        evidence::{Master, Roster, majority},
        facts::Facts,
        terms::{Reason, Remedy, Subject, Wait, list},
    },
};

const MEND_THE_GUARDS: &str = "Every other master Node needs a Ready guard.";

/// Fails unless the other healthy voters are a majority of all the voters.
pub fn check_majority_without(roster: &Roster, master: &Master) -> Result<(), Wait> {
    check_majority_of(roster.voters.as_ref()?.len(), roster, master)
}

/// Fails unless the healthy voters would be a majority once this master's member has been removed. Of two
/// voters none is removed: if either were down, there would be no API to report to.
pub fn check_majority_after_removal(roster: &Roster, master: &Master) -> Result<(), Wait> {
    check_majority_of(roster.voters_besides(master).count().max(2), roster, master)
}

fn check_majority_of(voters: usize, roster: &Roster, master: &Master) -> Result<(), Wait> {
    let (healthy, unhealthy): (Vec<_>, Vec<_>) =
        roster.voters_besides(master).partition(|voter| roster.can_count_on(voter));
    if healthy.len() >= majority(voters) {
        return Ok(());
    }
    // The installer restarts one at a time.
    let restart = unhealthy.iter().flat_map(|voter| roster.masters_of(voter)).find_map(Master::restart);
    restart.filter(|_| healthy.len() + 1 == majority(voters)).map_or(Ok(()), Err)?;
    let ailments = list(unhealthy.iter().map(|voter| roster.describe(voter)));
    let message = format!(
        "Without {}, {} of {voters} voters are healthy, which is no majority{}.",
        master.name(),
        healthy.len(),
        if unhealthy.is_empty() { String::new() } else { format!(" ({ailments})") },
    );
    Err(Reason::NoMajority
        .about(master, message)
        .needs_a_person("Bring a master back, or remove a dead one's member from etcd by hand."))
}

/// The voter list lags etcd, so a master that has a Node may have been promoted since its release.
pub fn check_majority_if_it_votes(roster: &Roster, master: &Master) -> Result<(), Wait> {
    let voters = roster.voters.as_ref()?.len();
    if roster.healthy_voters() < majority(voters + 1) {
        roster.check_voters_besides(Some(master))?;
    }
    Ok(())
}

pub fn check_voters_guards(roster: &Roster, master: &Master) -> Result<(), Wait> {
    let voters = roster.voters.as_ref()?.iter();
    let unready: Vec<_> =
        voters.filter(|voter| !roster.masters_of(voter).any(|master| master.guard_is_ready)).collect();
    if unready.is_empty() {
        return Ok(());
    }
    let names = list(unready.iter().map(|voter| roster.describe(voter)));
    Err(Reason::VoterUnhealthy
        .about(master, format!("Not every voter's guard is Ready: {names}."))
        .waits_its_turn(Party::EtcdOperator, Remedy::list_etcd_pods("Bring those voters back.")))
}

pub fn check_slots_filled_without(roster: &Roster, master: &Master) -> Result<(), Wait> {
    let stays = |other: &Master| other.is_healthy_voter() && other.member() != roster.removing.as_deref();
    let others = || roster.masters.iter().filter(|other| stays(other) && !other.is(master));
    // While labels go on or come off, masters without one stand in for the slots that nothing has taken.
    let mut unlabelled = others().filter(|other| other.slot.is_none());
    for slot in roster.slots() {
        let filled = others().any(|other| other.slot == Some(slot))
            || (!roster.slot_is_taken(slot) && unlabelled.next().is_some());
        if !filled {
            let message = format!(
                "Without {}, slot {slot} has no healthy voter. Its successor must join first.",
                master.name()
            );
            let remedy = format!("Find out why the MachineSet of slot {slot} gives no master.");
            return Err(Reason::SlotNotFilled
                .about(master, message)
                .waits_its_turn(Party::MachineAPI, remedy));
        }
    }
    Ok(())
}

/// `disruptionsAllowed` is no guide: it reads 0 from a member's removal until its Node is gone.
pub fn check_budget_without(facts: &Facts, budget: &Budget, master: &Master) -> Result<(), Wait> {
    let seen = facts.snapshot.guards.iter().flatten().filter(|guard| guard.is_ready()).count();
    let ready = seen.min(budget.status.current_healthy).saturating_sub(usize::from(master.guard_is_ready));
    if ready >= budget.status.desired_healthy {
        return Ok(());
    }
    let message = format!(
        "Without {}, {ready} guards are Ready, and PodDisruptionBudget {} asks for {}.",
        master.name(),
        facts.snapshot.scope.budget,
        budget.status.desired_healthy,
    );
    Err(Reason::BudgetTooLow
        .about(master, message)
        .waits_its_turn(Party::EtcdOperator, Remedy::list_etcd_pods(MEND_THE_GUARDS)))
}

/// Fails unless every slot has one master, every master is a healthy voter, and the budget agrees.
pub fn check_whole(facts: &Facts) -> Result<(), Wait> {
    let roster = &facts.roster;
    for master in &roster.masters {
        let name = master.name();
        if master.is_deleting() {
            return Err(Reason::MasterLeaving
                .about(master, format!("{name} is being deleted, and masters are replaced one at a time."))
                .waits_its_turn(Party::MachineAPI, facts.read_events_of(master)));
        }
        if let Some(cordon) = master.cordon() {
            let remedy = Remedy::uncordon("Uncordon it.", master.node_name().unwrap_or_default());
            return Err(cordon.waits_for(Party::Person, remedy));
        }
        if let Some(ailment) = master.health().ailment().filter(|_| !master.is_restarting) {
            let message =
                format!("{name} {ailment}, and a rollout needs every master to be a healthy voter.");
            return Err(Reason::MasterUnhealthy
                .about(master, message)
                .waits_its_turn(Party::Cloud, "Mend it, or delete its Machine."));
        }
    }
    if let Some(restart) = roster.masters.iter().find_map(Master::restart) {
        return Err(restart);
    }
    if let Some(slot) = roster.slots().find(|slot| roster.in_slot(*slot).count() != 1) {
        return Err(Reason::SlotNotFilled
            .about(roster.subject_of_slot(slot), format!("Slot {slot} does not have exactly one Machine."))
            .waits_its_turn(Party::MachineAPI, "Check its MachineSet."));
    }
    if roster.budget.as_ref()?.status.disruptions_allowed == 0 {
        let budget = &facts.snapshot.scope.budget;
        let subject = Subject::new("PodDisruptionBudget", &budget.name);
        return Err(Reason::BudgetTooLow
            .about(subject, format!("PodDisruptionBudget {budget} allows no disruption."))
            .waits_its_turn(Party::EtcdOperator, Remedy::list_etcd_pods(MEND_THE_GUARDS)));
    }
    Ok(())
}
