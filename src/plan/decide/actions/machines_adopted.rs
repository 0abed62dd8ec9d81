//! Every slot's set owns its master. The MachineSet controller does that; this action only watches.

use crate::plan::{
    decide::action::{Action, Decided, Decisions, Outcome},
    facts::Facts,
    safety::adoption,
};

pub const ACTION: Action = Action {
    name: "MachinesAdopted",
    prerequisites: &[super::control_plane_protected::ACTION.name],
    reads: &[],
    run,
};

fn run<'a>(facts: &'a Facts, _: &mut Decisions<'a>) -> Decided<'a> {
    adoption::check_all(facts)?;
    Ok(Outcome::default())
}
