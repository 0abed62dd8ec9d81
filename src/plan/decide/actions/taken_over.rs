//! The ControlPlaneMachineSet that a person has asked quorate to take over from is gone, and its masters stay.

use crate::plan::{
    decide::action::{Action, Decided, Decisions, Outcome},
    facts::Facts,
    safety::takeover,
    terms::{Deed, Kind, Step},
};

pub const ACTION: Action = Action {
    name: "TakenOver",
    prerequisites: &[super::control_plane_protected::ACTION.name],
    reads: &[],
    run,
};

fn run<'a>(facts: &'a Facts, _: &mut Decisions<'a>) -> Decided<'a> {
    let set = takeover::set_to_delete(facts);
    Ok(Outcome::of(
        set.map(|it| Step::delete_of_kind(Deed::TakenOver, Kind::ControlPlaneMachineSet, &it.metadata)),
    ))
}
