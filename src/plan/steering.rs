//! What a person can take back, try again or start early, for the commands that do so.

use std::collections::BTreeSet;

use quorate_api::{Cause, ControlPlaneStatus, Strategy};

use super::{
    decide::procedure,
    evidence::Master,
    facts::Facts,
    ledger::Request,
    preview::{Overview, overview},
    report::words::explain,
    safety::Blocker,
};
use crate::model::{ControlPlane, Snapshot};

pub use super::terms::marks::reason_for;

pub fn has_a_rollback_to_retry(status: &ControlPlaneStatus) -> bool {
    status.rollbacks().next().is_some() || status.autoscaling.iter().any(|it| !it.rolled_back.is_empty())
}

/// Whether a rollback in status is one that a person has since asked to try again.
pub fn is_being_retried(control_plane: &ControlPlane) -> bool {
    let request = Request::of(control_plane);
    control_plane.status.rollbacks().any(|rollback| request.is_a_retry_of(&rollback.change_digest))
}

/// The digests that status can hold of the spec and the providerSpecs, in an order that depends only on the slots.
pub fn digests(snapshot: &Snapshot, control_plane: &ControlPlane) -> Vec<String> {
    let facts = Facts::gather(snapshot, control_plane);
    let of_slots = facts.templates.slots.values().flat_map(|it| [it.digest(), it.pin.digest()]);
    of_slots.chain([Request::of(control_plane).digest]).collect()
}

/// Why a change would be held even inside a window, if a person chose that.
pub fn hold_besides_windows(snapshot: &Snapshot, control_plane: &ControlPlane) -> Option<String> {
    use Blocker::{GrowthRolledBack, OnDelete, Paused, RolledBack, RolloutPaused};
    let facts = Facts::gather(snapshot, control_plane);
    let hold = procedure::run(&procedure::actions_for(&facts), &facts).decisions.not_starting?;
    let is_chosen =
        matches!(hold, Paused { .. } | RolloutPaused | RolledBack(_) | GrowthRolledBack(_) | OnDelete(_));
    is_chosen.then(|| explain(&facts, &hold).message)
}

pub fn with_earlier_template(control_plane: &ControlPlane) -> Option<ControlPlane> {
    let mut earlier = control_plane.clone();
    let ControlPlane { metadata, spec, status, .. } = &mut earlier;
    // An edit that was made and undone while no controller ran would otherwise lead two changes back.
    let is_unseen = status.observed_generation < metadata.generation;
    let in_spec = serde_json::json!(spec.template).to_string();
    if is_unseen && status.templates.current == in_spec {
        return None;
    }
    spec.template = status.templates.before(spec)?;
    Some(earlier)
}

/// The least edit after which no master is replaced for being outdated. Those that the rollout has made stay.
pub fn without_rollout(snapshot: &Snapshot, control_plane: &ControlPlane) -> Option<ControlPlane> {
    let mut current = control_plane.clone();
    current.spec.rollout.after.take_if(|after| *after > snapshot.now);
    // Under OnDelete, as after an earlier cancel, outdated masters are no rollout.
    let is_rolling = current.spec.rollout.strategy == Strategy::RollingUpdate
        || current.status.replacements().any(|it| {
            it.cause == Cause::Outdated && it.undo_result.is_none() && it.timeline.deleted_at.is_none()
        });
    let to_go = outdated_to_replace(snapshot, &current);
    if to_go.is_empty() || !is_rolling {
        return Some(current);
    }
    let without_after = |mut control_plane: ControlPlane| {
        control_plane.spec.rollout.after = None;
        control_plane
    };
    let earlier = with_earlier_template(&current);
    let candidates = [Some(without_after(current)), earlier.clone(), earlier.map(without_after)];
    let mut proposed =
        candidates.into_iter().flatten().find(|it| outdated_to_replace(snapshot, it).is_disjoint(&to_go))?;
    if !outdated_to_replace(snapshot, &proposed).is_empty() {
        proposed.spec.rollout.strategy = Strategy::OnDelete;
    }
    // The CRD refuses autoscaling under OnDelete.
    Some(proposed)
        .filter(|it| it.spec.autoscaling.is_none() || it.spec.rollout.strategy != Strategy::OnDelete)
}

/// The outdated masters, but for those that go anyway: one that is deleting, and a successor that can be undone.
fn outdated_to_replace(snapshot: &Snapshot, control_plane: &ControlPlane) -> BTreeSet<String> {
    let facts = Facts::gather(snapshot, control_plane);
    let Overview { status, mut outdated, .. } = overview(snapshot, control_plane);
    let is = |name: &str, test: &dyn Fn(&Master) -> bool| {
        facts.roster.masters.iter().any(|it| it.name() == name && test(it))
    };
    let can_be_undone = |name: &str| {
        status.replacements().any(|it| it.new_machine == name && is(&it.machine, &|old| old.can_be_kept()))
    };
    outdated.retain(|name| !is(name, &|it| it.is_deleting()) && !can_be_undone(name));
    outdated
}
