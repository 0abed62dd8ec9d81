//! Every slot's set owns its master. The MachineSet controller does that; this action only watches.

use crate::plan::{
    decide::action::{Action, Decisions, Outcome},
    facts::Facts,
    intent::adoption,
    terms::Wait,
};

pub const ACTION: Action = Action {
    name: "MachinesAdopted",
    prerequisites: &[super::control_plane_protected::ACTION.name],
    reads: &[],
    run,
};

fn run(facts: &Facts, _: &mut Decisions) -> Result<Outcome, Wait> {
    adoption::check_all_adopted(&facts.adoption, &facts.roster)?;
    Ok(Outcome::default())
}
