//! When a deleting master may lose each of its two hooks, whoever deleted it.
//!
//! The first hook holds its drain. That can take minutes, so the second holds its instance until the rules have been
//! asked again.

use super::{
    blocker::{Blocker, Check, Who, forbid, require},
    installer, prospects, quorum, removal, standing_down,
};
use crate::plan::{facts::Facts, terms::Grounds};

/// The first hook, by the table in docs/contributing/architecture.md. The first row that fits decides.
pub fn check_release<'a>(facts: &'a Facts, master: Who<'a>) -> Check<'a, Grounds> {
    if never_joined(facts, master)? {
        return Ok(Grounds::NeverHadANode);
    }
    facts.roster.budget.as_ref()?;
    check_not_standing_down(facts, master)?;
    if !master.is_voter() {
        check_is_no_member(facts, master)?;
        require(facts.roster.voters_with_no_ready_guard().next().is_none(), Blocker::GuardsNotReady(master))?;
        check_nobody_else_leaves(facts, master)?;
        check_successor_serves_if_replaced(facts, master)?;
        return Ok(Grounds::NotAVoter);
    }
    // The etcd operator removes the member once it is unhealthy or a successor votes, and then lifts its own hook.
    if master.machine.spec.lifecycle_hooks.has_etcd_hook() {
        removal::check_operator_can_remove(facts, master)?;
        return Err(Blocker::HeldByTheOperator(master));
    }
    if !master.node_is_ready() && !master.guard_is_ready {
        quorum::check_majority_without(facts, master)?;
        return Ok(Grounds::DownWithAMajorityLeft);
    }
    check_nobody_else_leaves(facts, master)?;
    quorum::check_voters_besides(facts, Some(master))?;
    quorum::check_slots_filled_without(facts, master)?;
    quorum::check_budget_without(facts, master)?;
    check_successor_serves_if_replaced(facts, master)?;
    Ok(Grounds::EverySlotHasAnother)
}

/// The second hook. Once this allows it, the master also has `drainTimeout` to leave the load balancers.
pub fn check_termination<'a>(facts: &'a Facts, master: Who<'a>) -> Check<'a> {
    if !never_joined(facts, master)? {
        check_not_standing_down(facts, master)?;
    }
    if master.is_voter() {
        quorum::check_majority_without(facts, master)?;
    } else if master.node.is_some() {
        quorum::check_majority_if_it_votes(facts, master)?;
    }
    // What is checked here must hold at the drain's end, just before the instance goes.
    let moves_the_installer = master.node.is_some() && facts.snapshot.etcd_operator != Ok(None);
    if master.is_voter() || moves_the_installer || facts.balancers.still_hold(master) {
        require(!master.awaits_its_drain(), Blocker::NotDrained(master))?;
    }
    installer::check_node_may_go(facts, master)
}

/// A master whose member is out still has its API server. An attempt that never voted is held for nothing of the kind.
fn check_successor_serves_if_replaced<'a>(facts: &'a Facts, master: Who<'a>) -> Check<'a> {
    if is_replaced(facts, master) { prospects::check_successor_serves(facts, master) } else { Ok(()) }
}

fn is_replaced(facts: &Facts, master: Who) -> bool {
    facts.ledger.records().any(|it| it.machine == master.name())
}

fn never_joined<'a>(facts: &'a Facts, master: Who<'a>) -> Check<'a, bool> {
    facts.snapshot.nodes.as_ref()?;
    // A Machine whose status was lost could be the owner of any Node or voter that has none.
    let is_unidentified = master.addresses.is_empty()
        && !master.machine.spec.provider_id.is_empty()
        && facts.roster.has_unknown_strays();
    Ok(!master.has_had_a_node() && !master.is_voter() && !is_unidentified)
}

/// Standing down holds what may hold etcd's data. Nothing is lost with a Machine that has neither a Node
/// nor a vote, and holding it could keep its successor from being made.
fn check_not_standing_down<'a>(facts: &'a Facts, master: Who<'a>) -> Check<'a> {
    facts.roster.voters.as_ref()?;
    let is_accounted_for = master.node.is_none() && !master.is_voter() && !master.addresses.is_empty();
    if is_accounted_for || standing_down::exempts(facts, master) {
        Ok(())
    } else {
        standing_down::check(facts)
    }
}

/// The voter list has no learners, and lags etcd.
fn check_is_no_member<'a>(facts: &Facts, master: Who<'a>) -> Check<'a> {
    // A guard takes 15 s to notice a removal. A Node that goes that much later costs one more revision, for its
    // certificates. With its slot handed over, the operator's own hook is enough to hold its drain.
    let is_handed_over = is_replaced(facts, master)
        && matches!(facts.snapshot.etcd_operator, Ok(Some(_)))
        && quorum::check_slots_filled_without(facts, master).is_ok();
    require(!master.guard_is_ready || is_handed_over, Blocker::GuardStillReady(master))?;
    // The operator removes learner D only once the revision has ended, and the revision waits for dead A to go. If D
    // were released now, A could not leave until D had, and nothing would move.
    require(
        !(master.may_be_a_learner() && facts.installers.etcd_is_rolling()),
        Blocker::MayBeALearner(master),
    )
}

fn check_nobody_else_leaves<'a>(facts: &'a Facts, master: Who<'a>) -> Check<'a> {
    // A and B are deleting, and B is cordoned. If A were released, its drain could not start, and B would wait for A.
    let cordoned =
        facts.roster.blocks_drain_of(master).find(|other| other.is_deleting() && !other.is_released());
    forbid(cordoned.map(|other| Blocker::CordonedOneGoesFirst { master, other }))?;
    let leaving = facts.roster.masters.iter().find(|other| other.is_leaving());
    forbid(leaving.map(|other| Blocker::AnotherIsLeaving { master, other }))
}
