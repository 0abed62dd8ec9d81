//! A master's Node has quorate's finalizer for as long as its Machine is behind the gate, and no Node is being deleted.

use quorate_api::names::NODE_FINALIZER;

use crate::{
    model::Node,
    plan::{
        decide::action::{Action, Decided, Decisions, Outcome},
        evidence::Master,
        facts::Facts,
        safety::{
            disruption::{self, Disruption},
            node,
        },
        terms::{Deed, Step},
    },
};

pub const ACTION: Action = Action { name: "NodesProtected", prerequisites: &[], reads: &[], run };

fn run<'a>(facts: &'a Facts, _: &mut Decisions<'a>) -> Decided<'a> {
    facts.snapshot.machines.as_ref()?;
    // A finalizer that cannot be put on must not hold up the opt-out that would take it off again.
    let is_handing_back = facts.is_opting_out() && facts.ledger.is_idle();
    let mut outcome = Outcome::default();
    for node in facts.snapshot.nodes.as_ref()? {
        let mut masters = facts.roster.masters.iter().filter(|master| master.node == Some(node));
        outcome.add(match masters.find(|master| is_behind_the_gate(master)) {
            Some(master) if node.metadata.is_deleting() => let_go(facts, master, node),
            Some(master) if is_handing_back => hand_back(facts, master, node),
            Some(_) => Ok(protect(node)),
            None => Ok(Step::edit(Deed::NodeUnprotected, node, remove_finalizer)),
        });
    }
    Ok(outcome)
}

/// The last hook is lifted only when the Node may go too. One that someone takes off a master that stays is put back.
fn is_behind_the_gate(master: &Master) -> bool {
    master.machine.spec.lifecycle_hooks.has_departure_hook()
        || (master.slot.is_some() && !master.is_deleting())
}

fn protect(node: &Node) -> Option<Step> {
    Step::edit(Deed::NodeProtected, node, |node| {
        if !node.is_protected() {
            node.metadata.finalizers.push(NODE_FINALIZER.into());
        }
    })
}

fn hand_back<'a>(facts: &'a Facts, master: &'a Master, node: &Node) -> Decided<'a, Option<Step>> {
    if node.is_protected() && !master.is_deleting() {
        node::check_may_be_handed_back(facts, master)?;
    }
    Ok(None)
}

fn let_go<'a>(facts: &'a Facts, master: &'a Master, node: &Node) -> Decided<'a, Option<Step>> {
    if !node.is_protected() {
        return Ok(None);
    }
    match disruption::check(facts, master, Disruption::LetNodeGo) {
        Ok(grounds) => Ok(Step::claimed_edit(Deed::NodeLetGo(grounds), node, remove_finalizer)),
        // It goes with its Machine, and the gate says what that waits for.
        Err(_) if master.is_deleting() => Ok(None),
        Err(blocker) => Err(blocker.into()),
    }
}

fn remove_finalizer(node: &mut Node) {
    node.metadata.finalizers.retain(|it| it != NODE_FINALIZER);
}
