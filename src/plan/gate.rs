//! The deletion gate: when a deleting master may lose each of its two hooks.

use crate::plan::StepReason;
use std::collections::BTreeMap;

use super::{
    Facts, Step, Wait, installer, marks, removal,
    roster::{Master, Roster, majority},
    wait::{list, wait},
};
use crate::model::{Budget, ETCD_HOOK};

/// For each deleting Machine that still has a hook of ours: the step that lets it go on, or why not.
pub type Verdicts = BTreeMap<String, Result<Option<Step>, Wait>>;

pub fn judge(facts: &Facts) -> Verdicts {
    (facts.roster.masters.iter().filter(|master| master.is_deleting()))
        .filter_map(|master| {
            let hooks = &master.machine.spec.lifecycle_hooks;
            let verdict = match (hooks.has_quorum_hook(), hooks.has_departure_hook()) {
                (true, _) => release(facts, master),
                (false, true) => depart(facts, master),
                (false, false) => return None,
            };
            Some((master.name().to_owned(), verdict))
        })
        .collect()
}

fn release(facts: &Facts, master: &Master) -> Result<Option<Step>, Wait> {
    let message = format!("Released Machine {}: {}.", master.name(), why_safe(facts, master)?);
    let step = Step::edit(StepReason::Released, message, master.machine, |machine| {
        machine.spec.lifecycle_hooks.remove_quorum_hook();
        marks::write_time(&mut machine.metadata.annotations, marks::RELEASED_AT, facts.clock.now());
    });
    Ok(step.map(Step::claimed))
}

/// The table in docs/architecture.md. The first row that fits decides.
fn why_safe(facts: &Facts, master: &Master) -> Result<&'static str, Wait> {
    let roster = &facts.roster;
    if never_joined(facts, master)? {
        return Ok("it never had a Node");
    }
    let budget = *roster.budget.as_ref()?;
    check_not_standing_down(roster, master)?;

    if !master.is_voter() {
        if master.guard_is_ready {
            wait!(
                GuardStillReady,
                "{} is not listed as a voter, but its guard is Ready, so it may be a member. If it stays one, \
                 remove it from etcd by hand.",
                master.name()
            );
        }
        // Released now, it would hold up the very master that the revision, and so its own removal, waits for.
        if master.may_be_a_learner() && facts.rollouts.etcd_is_rolling() {
            wait!(
                EtcdOperatorHook,
                "{} still has hook {ETCD_HOOK}, so it may be a learner. The etcd operator removes one once no Node \
                 is behind.",
                master.name()
            );
        }
        check_voters_guards(roster)?;
        check_nobody_else_leaves(roster, master)?;
        return Ok("it is not a voter");
    }
    if master.machine.spec.lifecycle_hooks.has_etcd_hook() {
        removal::check_operator_can_remove(facts, master)?;
        wait!(
            EtcdOperatorHook,
            "{} still has hook {ETCD_HOOK}. The etcd operator removes its member once it is unhealthy or a \
             successor votes.",
            master.name()
        );
    }
    if !master.node_is_ready() && !master.guard_is_ready {
        check_majority_without(roster, master)?;
        return Ok("it is down, and the other voters are a majority");
    }
    check_nobody_else_leaves(roster, master)?;
    roster.check_other_voters(master)?;
    check_slots_filled_without(roster, master)?;
    check_budget_without(facts, budget, master)?;
    Ok("every slot has another healthy voter")
}

fn never_joined(facts: &Facts, master: &Master) -> Result<bool, Wait> {
    facts.snapshot.nodes.as_ref()?;
    // A Machine whose status was lost could be the owner of any Node or voter that has none.
    let unidentified = master.addresses.is_empty()
        && !master.machine.spec.provider_id.is_empty()
        && facts.roster.has_unknown_strays();
    Ok(!master.has_had_a_node() && !master.is_voter() && !unidentified)
}

/// Standing down holds what may hold etcd's data. Nothing is lost with a Machine that has neither a Node
/// nor a vote, and holding it could keep its successor from being made.
fn check_not_standing_down(roster: &Roster, master: &Master) -> Result<(), Wait> {
    roster.voters.as_ref()?;
    let is_accounted_for = master.node.is_none() && !master.is_voter() && !master.addresses.is_empty();
    if is_accounted_for { Ok(()) } else { roster.check_not_standing_down() }
}

fn check_voters_guards(roster: &Roster) -> Result<(), Wait> {
    let voters = roster.voters.as_ref()?.iter();
    let unready: Vec<_> =
        voters.filter(|voter| !roster.masters_of(voter).any(|master| master.guard_is_ready)).collect();
    if !unready.is_empty() {
        wait!(
            VoterUnhealthy,
            "Not every voter's guard is Ready: {}.",
            list(unready.iter().map(|voter| roster.describe(voter)))
        );
    }
    Ok(())
}

fn check_nobody_else_leaves(roster: &Roster, master: &Master) -> Result<(), Wait> {
    // This one's drain could not start, and the other could then never be released.
    if let Some(other) =
        roster.blocks_drain_of(master).find(|other| other.is_deleting() && !other.is_released())
    {
        wait!(
            NodeCordoned,
            "{} is deleting and cordoned, so it goes first, unless you uncordon it.",
            other.name()
        );
    }
    match roster.masters.iter().find(|other| other.is_leaving() && !other.is(master)) {
        Some(other) => wait!(MasterLeaving, "{} is leaving, and masters leave one at a time.", other.name()),
        None => Ok(()),
    }
}

pub fn check_majority_without(roster: &Roster, master: &Master) -> Result<(), Wait> {
    let voters = roster.voters.as_ref()?.len();
    let (healthy, unhealthy): (Vec<_>, Vec<_>) =
        roster.voters_besides(master).partition(|voter| roster.is_healthy(voter));
    if healthy.len() < majority(voters) {
        // The installer restarts one at a time.
        let restart = unhealthy.iter().flat_map(|voter| roster.masters_of(voter)).find_map(Master::restart);
        restart.filter(|_| healthy.len() + 1 == majority(voters)).map_or(Ok(()), Err)?;
        wait!(
            NoMajority,
            "Without {}, {} of {voters} voters are healthy, which is no majority ({}). Bring a master back, or \
             remove a dead one's member from etcd by hand.",
            master.name(),
            healthy.len(),
            list(unhealthy.iter().map(|voter| roster.describe(voter))),
        );
    }
    Ok(())
}

/// The voter list lags etcd, so a master that has a Node may have been promoted since its release.
fn check_majority_if_it_votes(roster: &Roster, master: &Master) -> Result<(), Wait> {
    let voters = roster.voters.as_ref()?.len();
    if roster.healthy_voters() < majority(voters + 1) {
        roster.check_other_voters(master)?;
    }
    Ok(())
}

fn check_slots_filled_without(roster: &Roster, master: &Master) -> Result<(), Wait> {
    let others = || roster.masters.iter().filter(|other| other.is_healthy_voter() && !other.is(master));
    // While labels go on or come off, masters without one stand in for the slots that nothing has taken.
    let mut unlabelled = others().filter(|other| other.slot.is_none());
    for slot in roster.slots() {
        let filled = others().any(|other| other.slot == Some(slot))
            || (!roster.slot_is_taken(slot) && unlabelled.next().is_some());
        if !filled {
            wait!(
                SlotNotFilled,
                "Without {}, slot {slot} has no healthy voter. Its successor must join first.",
                master.name()
            );
        }
    }
    Ok(())
}

/// `disruptionsAllowed` is no guide: it reads 0 from a member's removal until its Node is gone.
fn check_budget_without(facts: &Facts, budget: &Budget, master: &Master) -> Result<(), Wait> {
    let seen = facts.snapshot.guards.iter().flatten().filter(|guard| guard.is_ready()).count();
    let ready = seen.min(budget.status.current_healthy).saturating_sub(usize::from(master.guard_is_ready));
    if ready < budget.status.desired_healthy {
        wait!(
            BudgetTooLow,
            "Without {}, {ready} guards are Ready, and PodDisruptionBudget {} asks for {}. Every other master \
             Node needs a Ready guard.",
            master.name(),
            facts.snapshot.scope.budget,
            budget.status.desired_healthy,
        );
    }
    Ok(())
}

fn depart(facts: &Facts, master: &Master) -> Result<Option<Step>, Wait> {
    let (roster, machine) = (&facts.roster, master.machine);
    if marks::read_time(&machine.metadata.annotations, marks::RELEASED_AT).is_none() {
        let message =
            format!("Someone else released Machine {}; drainTimeout counts from now.", master.name());
        return Ok(Step::edit(StepReason::ReleaseNoted, message, machine, |machine| {
            marks::write_time(&mut machine.metadata.annotations, marks::RELEASED_AT, facts.clock.now());
        }));
    }
    if !never_joined(facts, master)? {
        check_not_standing_down(roster, master)?;
    }
    if master.is_voter() {
        check_majority_without(roster, master)?;
    } else if master.node.is_some() {
        check_majority_if_it_votes(roster, master)?;
    }
    // A drain can take minutes, and what is checked here must hold at its end, just before the instance goes.
    let moves_the_installer = master.node.is_some() && facts.snapshot.etcd_operator != Ok(None);
    let conditions = &machine.status.conditions;
    let is_draining = conditions.get("Drainable").is_some() && !conditions.is_true("Drained");
    if is_draining && (master.is_voter() || moves_the_installer) {
        wait!(Draining, "The Node of {} is not drained yet.", master.name());
    }
    installer::check_node_may_go(facts, master)?;
    facts.balancing.check_departure(master)?;
    let message = format!("Let the instance of Machine {} be terminated.", master.name());
    let step = Step::edit(StepReason::Departed, message, machine, |machine| {
        machine.spec.lifecycle_hooks.remove_departure_hook()
    });
    Ok(step.map(Step::claimed))
}
