//! The annotation `start-now` is gone once the change that it let through has ended, so that the next one keeps to the
//! windows, even if autoscaling or a set's edit calls for it.

use quorate_api::names;
use serde_json::json;

use super::{machines_adopted, replacements_started};
use crate::plan::{
    decide::{
        action::{Action, Decisions, Outcome},
        preflight,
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
    let has_a_rollout = facts.rollback.is_none() && preflight::next_to_replace(facts).is_some();
    let is_scaling = facts.scaling.target(&facts.roster) != facts.roster.slots().len();
    if has_a_rollout || is_scaling {
        return Ok(Outcome::default());
    }
    let message = "The change that was started outside the windows has ended, so they hold again.".into();
    let patch = json!({"metadata": {"annotations": {names::START_NOW_ANNOTATION: null}}});
    let meta = &facts.control_plane.metadata;
    Ok(Outcome::of([Step::patch(StepReason::WindowsRestored, message, Kind::ControlPlane, meta, patch)]))
}
