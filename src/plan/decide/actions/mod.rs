//! One action to a file, named for the state that it establishes.

mod addresses_bound;
mod control_plane_protected;
mod deletions_gated;
mod evidence_complete;
mod first_tries_over;
mod health_check_in_place;
mod load_balancers_in_step;
mod lost_masters_replaced;
mod machine_sets_in_place;
mod machines_adopted;
mod machines_protected;
mod nodes_protected;
mod opt_out;
mod replacements_finished;
mod replacements_started;
mod slots_as_asked;
mod stuck_members_removed;
mod taken_over;
mod voters_healthy;
mod windows_in_force;

use super::action::Action;

pub const MACHINES_ADOPTED: &str = machines_adopted::ACTION.name;
pub const LOAD_BALANCERS_IN_STEP: &str = load_balancers_in_step::ACTION.name;

/// What protects a deletion under way, and what status needs. These run in every version, and while opting out.
pub const ALWAYS: &[Action] = &[
    evidence_complete::ACTION,
    addresses_bound::ACTION,
    first_tries_over::ACTION,
    deletions_gated::ACTION,
    load_balancers_in_step::ACTION,
    lost_masters_replaced::ACTION,
    nodes_protected::ACTION,
    replacements_finished::ACTION,
    replacements_started::ACTION,
    slots_as_asked::ACTION,
    stuck_members_removed::ACTION,
    voters_healthy::ACTION,
];

pub const OPTED_IN: &[Action] = &[
    control_plane_protected::ACTION,
    taken_over::ACTION,
    machines_protected::ACTION,
    machine_sets_in_place::ACTION,
    machines_adopted::ACTION,
    health_check_in_place::ACTION,
    windows_in_force::ACTION,
];

pub const OPTING_OUT: &[Action] = opt_out::ACTIONS;
