//! The annotation `start-now` is gone once the change that it let through has ended, so that the next one keeps to the
//! windows, even if autoscaling or a set's edit calls for it.

use quorate_api::{Strategy, names};
use serde_json::json;

use super::{machines_adopted, replacements_started};
use crate::plan::{
    decide::{
        action::{Action, Decisions, Outcome},
        preflight, scaling,
    },
    facts::Facts,
    intent::Windows,
    terms::{Kind, Step, StepReason, Wait},
};

pub const ACTION: Action = Action {
    name: "WindowsInForce",
    prerequisites: &[machines_adopted::ACTION.name],
    reads: &[replacements_started::ACTION.name],
    run,
};

fn run(facts: &Facts, decisions: &mut Decisions) -> Result<Outcome, Wait> {
    if !Windows::are_waived(facts.control_plane) || !decisions.replacements.open.is_empty() {
        return Ok(Outcome::default());
    }
    let (target, slots) = (facts.scaling.target(&facts.roster), facts.roster.slots().len());
    let is_rolling = facts.spec().rollout.strategy == Strategy::RollingUpdate;
    let has_work = (is_rolling && preflight::next_to_replace(facts).is_some()) || target > slots;
    // What is refused or rolled back may stay so for weeks.
    if (has_work && facts.rollback.is_none()) || (target < slots && scaling::check_may_shrink(facts).is_ok())
    {
        return Ok(Outcome::default());
    }
    let message = "Removed the annotation start-now, since its change has ended.".into();
    let patch = json!({"metadata": {"annotations": {names::START_NOW_ANNOTATION: null}}});
    let meta = &facts.control_plane.metadata;
    Ok(Outcome::of([Step::patch(StepReason::WindowsRestored, message, Kind::ControlPlane, meta, patch)]))
}
