//! When a deleting master may lose each of its two hooks.

use quorate_api::Party;

use super::{installer, quorum, removal};
use crate::{
    model::ETCD_HOOK,
    plan::{
        decide::standing_down,
        evidence::Master,
        facts::Facts,
        terms::{Reason, Remedy, Wait},
    },
};

/// The table in docs/architecture.md. The first row that fits decides.
pub fn check_release(facts: &Facts, master: &Master) -> Result<&'static str, Wait> {
    let roster = &facts.roster;
    if never_joined(facts, master)? {
        return Ok("it never had a Node");
    }
    let budget = *roster.budget.as_ref()?;
    check_not_standing_down(facts, master)?;

    if !master.is_voter() {
        check_is_no_member(facts, master)?;
        quorum::check_voters_guards(roster, master)?;
        check_nobody_else_leaves(facts, master)?;
        return Ok("it is not a voter");
    }
    if master.machine.spec.lifecycle_hooks.has_etcd_hook() {
        removal::check_operator_can_remove(facts, master)?;
        let sequel = ". The etcd operator removes its member once it is unhealthy or a successor votes.";
        return Err(held_by_the_operator(master, sequel));
    }
    if !master.node_is_ready() && !master.guard_is_ready {
        quorum::check_majority_without(roster, master)?;
        return Ok("it is down, and the other voters are a majority");
    }
    check_nobody_else_leaves(facts, master)?;
    roster.check_voters_besides(Some(master))?;
    quorum::check_slots_filled_without(roster, master)?;
    quorum::check_budget_without(facts, budget, master)?;
    Ok("every slot has another healthy voter")
}

pub fn check_termination(facts: &Facts, master: &Master) -> Result<&'static str, Wait> {
    let roster = &facts.roster;
    if !never_joined(facts, master)? {
        check_not_standing_down(facts, master)?;
    }
    if master.is_voter() {
        quorum::check_majority_without(roster, master)?;
    } else if master.node.is_some() {
        quorum::check_majority_if_it_votes(roster, master)?;
    }
    // A drain can take minutes, and what is checked here must hold at its end, just before the instance goes.
    let moves_the_installer = master.node.is_some() && facts.snapshot.etcd_operator != Ok(None);
    if master.is_undrained() && (master.is_voter() || moves_the_installer || facts.balancers.keep(master)) {
        return Err(Reason::Draining
            .about(master, format!("The Node of {} is not drained yet.", master.name()))
            .waits_for(Party::MachineAPI, facts.read_events_of(master))
            .since(facts.rollouts.last_progress_of_drain(master, roster)));
    }
    installer::check_node_may_go(facts, master)?;
    Ok("etcd keeps quorum without it")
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
fn check_not_standing_down(facts: &Facts, master: &Master) -> Result<(), Wait> {
    let roster = &facts.roster;
    roster.voters.as_ref()?;
    let is_accounted_for = master.node.is_none() && !master.is_voter() && !master.addresses.is_empty();
    if is_accounted_for || standing_down::exempts(facts, master) {
        Ok(())
    } else {
        standing_down::check(roster)
    }
}

/// The voter list has no learners, and lags etcd.
fn check_is_no_member(facts: &Facts, master: &Master) -> Result<(), Wait> {
    if master.guard_is_ready {
        let message = format!(
            "{} is not listed as a voter, but its guard is Ready, so it may be a member.",
            master.name()
        );
        let remedy = removal::remove_learner(facts, master, "If it is one,");
        return Err(Reason::GuardStillReady
            .about(master, message)
            .waits_its_turn(Party::EtcdOperator, remedy));
    }
    // Released now, it would hold up the very master that the revision, and so its own removal, waits for.
    if master.may_be_a_learner() && facts.rollouts.etcd_is_rolling() {
        let sequel = ", so it may be a learner. The etcd operator removes one once no Node is behind.";
        return Err(held_by_the_operator(master, sequel));
    }
    Ok(())
}

fn held_by_the_operator(master: &Master, sequel: &str) -> Wait {
    let remedy = Remedy::check_etcd_operator("Read that operator's conditions and its log.");
    Reason::EtcdOperatorHook
        .about(master, format!("{} still has hook {ETCD_HOOK}{sequel}", master.name()))
        .waits_its_turn(Party::EtcdOperator, remedy)
}

fn check_nobody_else_leaves(facts: &Facts, master: &Master) -> Result<(), Wait> {
    // This one's drain could not start, and the other could then never be released.
    if let Some(other) =
        facts.roster.blocks_drain_of(master).find(|other| other.is_deleting() && !other.is_released())
    {
        let remedy = Remedy::uncordon("Uncordon it.", other.node_name().unwrap_or_default());
        return Err(Reason::NodeCordoned
            .about(master, format!("{} is deleting and cordoned, so it goes first.", other.name()))
            .waits_its_turn(Party::EtcdOperator, remedy));
    }
    match facts.roster.masters.iter().find(|other| other.is_leaving() && !other.is(master)) {
        Some(other) => Err(Reason::MasterLeaving
            .about(master, format!("{} is leaving, and masters leave one at a time.", other.name()))
            .waits_its_turn(Party::MachineAPI, facts.read_events_of(other))),
        None => Ok(()),
    }
}
