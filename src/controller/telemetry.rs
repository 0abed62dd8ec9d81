//! Turns each plan into gauges, and each change of the stored status into Events and counts.

use std::collections::BTreeMap;

use quorate_api::{
    Cause, ControlPlaneStatus, Party, Replacement, ReplacementResult, ReplacementStep, Rollback, Truth,
    condition,
};
use tokio::time::Instant;

use super::events::Events;
use crate::{
    metrics::{METRICS, set},
    observe::Listing,
    plan::{Plan, Reason},
};

const CONTROL_PLANE: &str = "ControlPlane/cluster";

#[derive(Default)]
pub struct Telemetry {
    /// The step that each slot's replacement is at, and since when.
    steps: BTreeMap<u8, (ReplacementStep, Instant)>,
    last_idle_notice: Option<&'static str>,
}

impl Telemetry {
    /// There is nothing to report on, or it is another replica's turn.
    pub fn idle(&mut self, control_planes: Option<&Listing>, is_leader: bool) {
        METRICS.reset_plan_gauges();
        self.steps.clear();
        let notice = match control_planes {
            _ if !is_leader => "standing by until this replica holds the Lease",
            Some(Listing::NotServed) => {
                "the ControlPlane CRD is not installed; run `quorate crd | kubectl apply -f -`"
            }
            _ => "no ControlPlane exists, so the masters are left alone; create one named cluster to opt in",
        };
        if self.last_idle_notice.replace(notice) != Some(notice) {
            tracing::info!("{notice}");
        }
    }

    pub fn note_stored(&mut self, before: &ControlPlaneStatus, after: &ControlPlaneStatus, events: &Events) {
        self.last_idle_notice = None;
        self.time_steps(after);
        announce(before, after, events);
    }

    fn time_steps(&mut self, status: &ControlPlaneStatus) {
        self.steps.retain(|slot, (step, since)| {
            let goes_on = status.replacements().any(|record| record.slot == *slot && record.step == *step);
            if !goes_on {
                METRICS
                    .replacement_step_seconds
                    .with_label_values(&[step.to_string()])
                    .observe(since.elapsed().as_secs_f64());
            }
            goes_on
        });
        for record in status.replacements() {
            self.steps.entry(record.slot).or_insert((record.step, Instant::now()));
        }
    }
}

/// While the ControlPlane cannot be read, no deleted master is released. Empty gauges would resolve every alert, so
/// this reports an overdue wait instead.
pub fn report_unknown() {
    METRICS.reset_plan_gauges();
    set(&METRICS.tolerable_failures, 0);
    count_wait(CONTROL_PLANE, &Reason::Unreadable.to_string(), Party::Person, true);
}

fn count_wait(subject: &str, reason: &str, party: Party, is_overdue: bool) {
    METRICS.waits.with_label_values(&[subject, reason, &party.to_string(), &is_overdue.to_string()]).inc();
}

/// The gauges come from the plan, so that a master's death shows even while status cannot be stored.
pub fn set_gauges(plan: &Plan, status_is_refused: bool) {
    let status = &plan.status;
    METRICS.reset_plan_gauges();
    set(&METRICS.replicas, status.replicas);
    set(&METRICS.updated_replicas, status.updated_replicas);
    plan.workers
        .into_iter()
        .for_each(|workers| set(&METRICS.workers, i64::try_from(workers).unwrap_or(i64::MAX)));
    set(&METRICS.voters, status.voters);
    set(&METRICS.healthy_voters, status.ready_replicas);
    set(&METRICS.tolerable_failures, status.tolerable_failures());
    for condition in &status.conditions {
        METRICS
            .condition
            .with_label_values(&[&condition.type_, &condition.status.to_string(), &condition.reason])
            .set(1);
    }
    status.waits.iter().for_each(|wait| count_wait(&wait.subject, &wait.reason, wait.party, wait.overdue));
    METRICS.change.with_label_values(&[&status.change.state.to_string(), &status.change.reason]).set(1);
    plan.sizes.iter().for_each(|size| METRICS.masters.with_label_values(&[size]).inc());
    // No step is taken meanwhile, and no wait's start is remembered.
    if status_is_refused {
        count_wait(CONTROL_PLANE, &Reason::WriteFailed.to_string(), Party::Person, true);
    }
    for (machine, reason) in &plan.holds {
        METRICS.deletions_held.with_label_values(&[machine, &reason.to_string()]).set(1);
    }
    plan.down
        .iter()
        .for_each(|(machine, sign)| METRICS.master_down.with_label_values(&[machine, *sign]).set(1));
    plan.flapping.iter().for_each(|machine| METRICS.master_flapping.with_label_values(&[machine]).set(1));
    plan.pauses.iter().for_each(|reason| METRICS.paused.with_label_values(&[reason.to_string()]).set(1));
    // It comes from status, because the counter misses what a new leader finishes before its first scrape.
    for past in status.history.iter().rev().filter(|past| past.result == ReplacementResult::Succeeded) {
        METRICS
            .last_replacement
            .with_label_values(&[&past.machine, &past.cause.to_string()])
            .set(past.ended_at().timestamp());
    }
    for target in status.machines.iter().flat_map(|machine| &machine.load_balancers) {
        METRICS.balancer_targets.with_label_values(&[&target.name, &target.state.to_string()]).inc();
    }
    // A counter that appears at 1 shows no increase.
    for (cause, result) in
        Cause::ALL.iter().flat_map(|cause| ReplacementResult::ALL.iter().map(move |result| (cause, result)))
    {
        METRICS.replacements.with_label_values(&[cause.to_string(), result.to_string()]);
    }
}

fn announce(before: &ControlPlaneStatus, after: &ControlPlaneStatus, events: &Events) {
    for record in after.replacements() {
        let earlier = before.replacements().find(|it| {
            (it.slot, &it.machine, it.started_at) == (record.slot, &record.machine, record.started_at)
        });
        if earlier.is_none() {
            let Replacement { slot, machine, cause, .. } = record;
            let message = match cause {
                Cause::Added => format!("Adding slot {slot}."),
                Cause::Retired => format!("Retiring slot {slot} ({machine})."),
                _ => format!("Replacing the master of slot {slot} ({machine}), cause {cause}."),
            };
            events.normal("ReplacementStarted", &message);
        }
        if record.retry_at.is_some() && earlier.is_none_or(|earlier| earlier.retry_at.is_none()) {
            events.warning(
                "AttemptFailed",
                &format!("Attempt {} in slot {} failed: {}", record.attempt, record.slot, record.last_error),
            );
        }
    }
    for past in after.history.iter().filter(|past| !before.history.contains(past)) {
        METRICS.replacements.with_label_values(&[past.cause.to_string(), past.result.to_string()]).inc();
        events.normal(
            "ReplacementEnded",
            &format!(
                "The replacement in slot {} ended as {} after {}.",
                past.slot, past.result, past.duration
            ),
        );
    }
    let is_new = |now: &&Rollback| before.rollbacks().all(|it| it.message != now.message);
    for rollback in after.rollbacks().filter(is_new) {
        events.warning(condition::ROLLED_BACK, &rollback.message);
    }
    for warning in after.warnings.iter().filter(|warning| !before.warnings.contains(warning)) {
        events.warning(&warning.reason, &warning.message);
    }
    // If someone only renames a size in the spec, the explanation stays the same. That is no new choice.
    if let Some((from, to)) = before.autoscaling.as_ref().zip(after.autoscaling.as_ref())
        && from.size() != to.size()
        && from.explanation != to.explanation
    {
        let from = Some(from.size()).filter(|size| !size.is_empty()).unwrap_or("their own size");
        let (size, cause) = (to.size(), to.cause.unwrap_or_default());
        let message = format!("Autoscaling takes the masters from {from} to {size}, cause {cause}.");
        events.normal("SizeChosen", &format!("{message} {}", to.explanation));
    }
    let crowded = |status: &ControlPlaneStatus| {
        status
            .condition(condition::SPREAD)
            .filter(|it| it.reason == Reason::MajorityInOneDomain.to_string())
            .cloned()
    };
    if let Some(now) = crowded(after).filter(|_| crowded(before).is_none()) {
        events.warning(&now.reason, &now.message);
    }
    let degraded = |status: &ControlPlaneStatus| {
        status.condition(condition::DEGRADED).filter(|it| it.status == Truth::True).cloned()
    };
    if let Some(now) =
        degraded(after).filter(|now| degraded(before).is_none_or(|earlier| earlier.reason != now.reason))
    {
        events.warning(&now.reason, &now.message);
    }
}
