//! A master's Node has quorate's finalizer for as long as its Machine is behind the gate, and no Node is being deleted.

use quorate_api::names::NODE_FINALIZER;

use crate::{
    model::Node,
    plan::{
        decide::{
            action::{Action, Decisions, Outcome},
            disruption::{self, Disruption},
        },
        evidence::Master,
        facts::Facts,
        terms::{Step, StepReason, Wait},
    },
};

pub const ACTION: Action = Action { name: "NodesProtected", prerequisites: &[], reads: &[], run };

fn run(facts: &Facts, _: &mut Decisions) -> Result<Outcome, Wait> {
    facts.snapshot.machines.as_ref()?;
    // A finalizer that cannot be put on must not hold up the opt-out that would take it off again.
    let is_handing_back = facts.is_opting_out() && facts.stored_status().replacements().next().is_none();
    let mut outcome = Outcome::default();
    for node in facts.snapshot.nodes.as_ref()? {
        let name = &node.metadata.name;
        let mut masters = facts.roster.masters.iter().filter(|master| master.node == Some(node));
        outcome.add(match masters.find(|master| is_behind_the_gate(master)) {
            Some(master) if node.metadata.is_deleting() => let_go(facts, master, node),
            Some(_) => Ok(protect(node).filter(|_| !is_handing_back)),
            None => {
                let message = format!("Took quorate's finalizer off Node {name}.");
                Ok(remove_finalizer(StepReason::NodeUnprotected, message, node))
            }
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
    let message = format!("Put quorate's finalizer on Node {}.", node.metadata.name);
    Step::edit(StepReason::NodeProtected, message, node, |node| {
        if !node.is_protected() {
            node.metadata.finalizers.push(NODE_FINALIZER.into());
        }
    })
}

fn let_go(facts: &Facts, master: &Master, node: &Node) -> Result<Option<Step>, Wait> {
    if !node.is_protected() {
        return Ok(None);
    }
    match disruption::check(facts, master, Disruption::LetNodeGo) {
        Ok(grounds) => {
            let message = format!("Let Node {} go, which was deleted: {grounds}.", node.metadata.name);
            Ok(remove_finalizer(StepReason::NodeLetGo, message, node).map(Step::claimed))
        }
        // It goes with its Machine, and the gate says what that waits for.
        Err(_) if master.is_deleting() => Ok(None),
        Err(wait) => Err(wait),
    }
}

fn remove_finalizer(reason: StepReason, message: String, node: &Node) -> Option<Step> {
    Step::edit(reason, message, node, |node| node.metadata.finalizers.retain(|it| it != NODE_FINALIZER))
}
