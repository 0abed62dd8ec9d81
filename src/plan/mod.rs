//! Decides what to do. Planning is a function of the snapshot: it has no I/O and no clock of its own.
//!
//! `Facts` says how things stand, `Decisions` says what follows for the gate and for replacements,
//! the procedure's actions turn both into steps, and `status` reports all three.

mod actions;
mod adoption;
mod autoscaling;
mod balancing;
mod calm;
mod claim;
mod clock;
mod domains;
mod facts;
mod gate;
mod installer;
mod marks;
mod overlay;
pub mod preview;
mod procedure;
mod projection;
mod removal;
mod repair;
mod replacement;
mod revisions;
mod roster;
mod status;
mod step;
mod template;
mod wait;
mod windows;

#[cfg(test)]
mod tests;

pub use balancing::{WantedBalancers, do_without_balancers, wanted_balancers};
pub use step::{BalancerStep, Kind, Step, StepReason, Write};
pub use wait::{Reason, Wait};

use quorate_api::{ControlPlaneStatus, Time};

use crate::model::{ControlPlane, Snapshot};
use facts::Facts;
use procedure::Action;

#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    /// To be stored before any step is taken, because it holds the claim.
    pub status: ControlPlaneStatus,
    pub steps: Vec<Step>,
    pub balancer_steps: Vec<BalancerStep>,
    /// Why the gate holds each deleting master that it holds.
    pub holds: Vec<Reason>,
    /// The number of workers that autoscaling went by.
    pub workers: Option<usize>,
    /// When the plan could change though nothing else has.
    pub expires_at: Option<Time>,
}

impl Plan {
    /// Whether the plan changes something that later plans build on, and not only what status reports.
    pub fn changes_memory(&self, stored: &ControlPlaneStatus) -> bool {
        let new = &self.status;
        new.claim != stored.claim
            || !new.replacements().eq(stored.replacements())
            || new.history != stored.history
            || new.autoscaling != stored.autoscaling
            || new.rollback != stored.rollback
            || new.former_machines != stored.former_machines
    }
}

/// The plan for a cluster that has opted in.
pub fn plan(snapshot: &Snapshot, control_plane: &ControlPlane) -> Plan {
    let facts = Facts::gather(snapshot, control_plane);
    plan_with(&facts, &procedure::actions_for(&facts))
}

fn plan_with(facts: &Facts, actions: &[Action]) -> Plan {
    let decisions = Decisions { gate: gate::judge(facts), replacements: replacement::advance(facts) };
    let run = procedure::run(actions, facts, &decisions);
    let (steps, claim) = claim::settle(facts, run.steps);
    let status = status::report(facts, &decisions, run.actions, run.failure, claim);
    let holds = decisions.gate.values().filter_map(|verdict| Some(verdict.as_ref().err()?.reason)).collect();
    Plan {
        status,
        steps,
        holds,
        workers: facts.snapshot.workers.clone().and_then(Result::ok),
        balancer_steps: run.balancer_steps,
        expires_at: facts.clock.next_deadline(),
    }
}

struct Decisions {
    gate: gate::Verdicts,
    replacements: replacement::Progress,
}
