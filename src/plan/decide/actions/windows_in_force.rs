//! The annotation `start-now` is gone once the change that it let through has ended, so that the next one keeps to the
//! windows, even if autoscaling or a set's edit calls for it.

use quorate_api::{Strategy, names};
use serde_json::json;

use super::{machines_adopted, replacements_started};
use crate::plan::{
    decide::action::{Action, Decided, Decisions, Outcome},
    facts::Facts,
    intent::Windows,
    safety::{shrink, turns},
    terms::{Deed, Kind, Step},
};

pub const ACTION: Action = Action {
    name: "WindowsInForce",
    prerequisites: &[machines_adopted::ACTION.name],
    reads: &[replacements_started::ACTION.name],
    run,
};

fn run<'a>(facts: &'a Facts, decisions: &mut Decisions<'a>) -> Decided<'a> {
    if !Windows::are_waived(facts.control_plane) || !decisions.progress.open.is_empty() {
        return Ok(Outcome::default());
    }
    let (target, slots) = (facts.scaling.target(&facts.roster), facts.roster.slots().len());
    let is_rolling = facts.spec().rollout.strategy == Strategy::RollingUpdate;
    let has_work = (is_rolling && turns::next_to_replace(facts).is_some()) || target > slots;
    // What is refused or rolled back may stay so for weeks.
    if (has_work && facts.rollback.is_none()) || (target < slots && shrink::check_is_possible(facts).is_ok())
    {
        return Ok(Outcome::default());
    }
    let patch = json!({"metadata": {"annotations": {names::START_NOW_ANNOTATION: null}}});
    let meta = &facts.control_plane.metadata;
    Ok(Outcome::of([Step::patch(Deed::WindowsRestored, Kind::ControlPlane, meta, patch)]))
}
