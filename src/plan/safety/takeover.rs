//! When quorate may delete the Active ControlPlaneMachineSet that a person has asked it to take over from.

use quorate_api::{Strategy, names};

use super::holds;
use crate::{
    cpms,
    model::ControlPlaneMachineSet,
    plan::{evidence::Refusal, facts::Facts},
};

pub fn is_asked_for(facts: &Facts) -> bool {
    facts.control_plane.metadata.annotation(names::TAKE_OVER_ANNOTATION).is_some()
}

/// The set goes only if adoption would then begin, so that the masters are never left with no controller. Adoption is
/// refused only before it has begun, so a set that someone makes Active later is never deleted.
pub fn set_to_delete<'a>(facts: &Facts<'a>) -> Option<&'a ControlPlaneMachineSet> {
    let set = facts.snapshot.control_plane_machine_set.as_ref().ok()?.as_ref()?;
    let is_the_set = |it: &Refusal| {
        matches!(it, Refusal::ActiveControlPlaneMachineSet | Refusal::OwnedByControlPlaneMachineSet(..))
    };
    let refusals = &facts.adoption.refusals;
    let is_all_in_the_way = !refusals.is_empty() && refusals.iter().all(is_the_set);
    let may_go = is_asked_for(facts)
        && is_all_in_the_way
        && holds::check_spec(facts).is_ok()
        && !would_change_masters(facts)
        && is_at_rest(facts, set);
    (may_go && set.is_active() && !set.metadata.is_deleting()).then_some(set)
}

/// A takeover replaces no master. A manifest that would may be from before a resize, or for another cluster.
pub fn would_change_masters(facts: &Facts) -> bool {
    let spec = facts.spec();
    (facts.templates.outdates_at_takeover && spec.rollout.strategy == Strategy::RollingUpdate)
        || spec.replicas.is_some_and(|wanted| usize::try_from(wanted) != Ok(facts.roster.masters.len()))
}

/// It is replacing no master, and any change that it has yet to roll out is in the ControlPlane too.
fn is_at_rest(facts: &Facts, set: &ControlPlaneMachineSet) -> bool {
    let (masters, mut carried) = (facts.roster.masters.len(), facts.spec().clone());
    let is_carried = set.spec["strategy"]["type"] == "OnDelete"
        && cpms::carry_over(set, facts.snapshot, &mut carried).is_ok()
        && carried == *facts.spec();
    set.status["observedGeneration"] == set.metadata.generation
        && set.spec["replicas"] == masters
        && (set.status["updatedReplicas"] == masters || is_carried)
}
