//! From a snapshot to a plan: facts, decisions, report.

use quorate_api::{ControlPlaneStatus, Time};

use super::{
    decide::{action::Action, leadership, procedure},
    facts::Facts,
    ledger::Ledger,
    report::{self, Account, words::explain},
    safety::{Blocker, claim, death, downsizing, holds},
    terms::{BalancerStep, MemberStep, Reason, Step, StepReason},
};
use crate::model::{ControlPlane, Snapshot};

#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    /// To be stored before any step is taken, because it holds the claim.
    pub status: ControlPlaneStatus,
    /// Whether that changes something that later steps build on, which only a plan from live reads may.
    pub changes_memory: bool,
    pub steps: Vec<Step>,
    /// The writes that must pass as dry runs before any step is taken.
    pub dry_runs: Vec<Step>,
    pub balancer_steps: Vec<BalancerStep>,
    /// To be tried before the steps.
    pub leadership_move: Option<MemberStep>,
    /// It is claimed in status, and no other claimed step comes with it.
    pub removal: Option<MemberStep>,
    /// Why the gate holds each deleting master that it holds, by its name.
    pub holds: Vec<(String, Reason)>,
    /// The voters that are down with no upgrade, cordon or maintenance to explain it, each with what shows that.
    pub down: Vec<(String, &'static str)>,
    /// Each master's size, where it has one.
    pub sizes: Vec<String>,
    /// The masters that keep going down.
    pub flapping: Vec<String>,
    /// Why the next replacement that is called for does not start, as in `status.waits`.
    pub not_starting: Option<quorate_api::WaitingFor>,
    /// Each pause that a person has set.
    pub pauses: Vec<Reason>,
    /// The number of workers that autoscaling went by.
    pub workers: Option<usize>,
    /// Whether the masters' load is to be read.
    pub wants_load: bool,
    /// When the plan could change though nothing else has.
    pub expires_at: Option<Time>,
}

/// The plan for a cluster that has opted in.
pub fn plan(snapshot: &Snapshot, control_plane: &ControlPlane) -> Plan {
    plan_from(&Facts::gather(snapshot, control_plane))
}

pub(super) fn plan_from(facts: &Facts) -> Plan {
    plan_with(facts, &procedure::actions_for(facts))
}

pub(super) fn plan_with(facts: &Facts, actions: &[Action]) -> Plan {
    let run = procedure::run(actions, facts);
    let (mut steps, claim) = claim::let_one_through(facts, run.steps().cloned().collect());
    // A health check that can delete a master is dealt with before anything else.
    steps.sort_by_key(|it| {
        !matches!(it.reason, StepReason::HealthCheckDisarmed | StepReason::HealthCheckDeleted)
    });
    let account = Account::of(facts, &run);
    let waits = report::Waits::of(facts, &account);
    // A write to a Machine that may be in flight was judged with the member still there.
    let removal = run.removal().filter(|_| claim.is_none()).cloned();
    let status = report::status(facts, &account, &waits, claim, removal.as_ref());
    let changes_memory = Ledger::open(&status, facts.control_plane).memory != facts.ledger.memory;
    let masters = || facts.roster.masters.iter();
    Plan {
        status,
        changes_memory,
        leadership_move: leadership::move_off_leaver(facts, &steps),
        removal,
        steps,
        holds: run
            .decisions
            .held
            .iter()
            .map(|(name, it)| (name.to_string(), explain(facts, it).reason))
            .collect(),
        down: (masters().filter(|it| death::is_down_unplanned(facts, it)))
            .map(|it| (it.name().into(), it.health().sign_of_death()))
            .collect(),
        sizes: masters().filter_map(|it| crate::platform::size_label(it.machine.provider_spec())).collect(),
        flapping: masters()
            .filter(|it| report::flapping(facts, it).is_some())
            .map(|it| it.name().into())
            .collect(),
        not_starting: account.not_starting.as_ref().map(|wait| waits.shown(wait)),
        pauses: pauses(facts),
        workers: facts.snapshot.workers.clone().and_then(Result::ok),
        wants_load: downsizing::wants_load(facts),
        balancer_steps: run.balancer_steps().to_vec(),
        dry_runs: run.decisions.dry_runs.clone(),
        expires_at: facts.clock.next_deadline(),
    }
}

fn pauses(facts: &Facts) -> Vec<Reason> {
    let by_admin = matches!(
        holds::check_repair_not_paused(facts),
        Err(Blocker::RepairPaused | Blocker::HealthCheckPaused)
    );
    let spec = facts.spec();
    let all = [
        (spec.paused, Reason::Paused),
        (spec.rollout.paused, Reason::RolloutPaused),
        (by_admin, Reason::PausedByAdmin),
    ];
    all.into_iter().filter_map(|(is_set, reason)| is_set.then_some(reason)).collect()
}
