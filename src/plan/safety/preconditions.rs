//! What each operation needs before it starts. docs/contributing/architecture.md shows the same table.
//!
//! The rows are tried from the top, and the first that fails is the one that status shows. So pauses and windows come
//! early: outside a window nothing is due, and nothing below that row can be overdue.

use super::{
    adoption,
    blocker::{Blocker, Check, Who, require},
    calm, capacity,
    disruption::{self, Disruption},
    downsizing, holds,
    operation::Operation,
    outages, prospects, shrink, standing_down,
};
use crate::plan::facts::Facts;

pub struct Row {
    #[cfg_attr(not(test), expect(dead_code, reason = "a test holds the docs' table to it"))]
    pub name: &'static str,
    /// One cell for each operation, so a row with an empty cell does not compile.
    pub needed_by: [bool; Operation::Repair as usize + 1],
    pub rule: Rule,
}

pub enum Rule {
    Cluster(for<'a> fn(&'a Facts<'a>) -> Check<'a>),
    /// It words or times its verdict by the operation.
    ByOperation(for<'a> fn(&'a Facts<'a>, Operation) -> Check<'a>),
    Master(for<'a> fn(&'a Facts<'a>, Who<'a>) -> Check<'a>),
    /// `disruption::check`, for what the operation does first.
    Disruption,
}

const fn row(name: &'static str, needed_by: [bool; 10], rule: Rule) -> Row {
    Row { name, needed_by, rule }
}

#[rustfmt::skip]
pub const TABLE: &[Row] = {
    use Rule::{ByOperation, Cluster, Master};
    const X: bool = true;
    const O: bool = false;
    &[
    //                           Rollout
    //                           |  Request
    //                           |  |  DeadRequest
    //                           |  |  |  Move
    //                           |  |  |  |  Grow
    //                           |  |  |  |  |  Shrink
    //                           |  |  |  |  |  |  DeadShrink
    //                           |  |  |  |  |  |  |  Lost
    //                           |  |  |  |  |  |  |  |  Reboot
    //                           |  |  |  |  |  |  |  |  |  Repair
    row("NotRolledBack",        [X, O, O, X, X, O, O, O, O, O], Cluster(holds::check_not_rolled_back)),
    row("RollingUpdate",        [X, O, O, X, O, O, O, O, O, O], Master(holds::check_is_rolling)),
    row("ShrinkIsPossible",     [O, O, O, O, O, X, X, O, O, O], Cluster(shrink::check_is_possible)),
    row("NotOptingOut",         [X, X, X, X, X, X, X, O, X, X], ByOperation(holds::check_not_opting_out)),
    row("RepairIsEnabled",      [O, O, O, X, O, O, O, O, X, X], Cluster(holds::check_repair_is_enabled)),
    row("SpecIsValid",          [X, X, X, X, X, X, X, O, O, O], Cluster(holds::check_spec)),
    row("NoRival",              [X, X, X, X, X, X, X, O, O, O], Cluster(adoption::check_no_rival)),
    row("NotPaused",            [X, X, X, X, X, X, X, X, X, X], ByOperation(holds::check_not_paused)),
    row("RolloutsNotPaused",    [X, X, X, X, X, X, X, O, O, O], Cluster(holds::check_rollouts_not_paused)),
    row("RivalsCanBeRead",      [X, X, X, X, X, X, X, O, O, O], Cluster(adoption::check_rivals_can_be_read)),
    row("AllAdopted",           [X, X, X, X, X, X, O, O, O, O], Cluster(adoption::check_all)),
    row("InAWindow",            [X, O, O, X, X, X, X, O, O, O], ByOperation(holds::check_window)),
    row("BackupIsRecent",       [X, X, O, O, X, X, O, O, O, O], ByOperation(holds::check_backup)),
    row("NotStandingDown",      [O, O, O, O, O, O, O, O, X, X], Cluster(standing_down::check)),
    row("OneDownAtMost",        [O, O, O, O, O, O, O, O, X, X], Cluster(outages::check_one_down_at_most)),
    row("FailuresAreTrue",      [O, O, O, O, O, O, O, O, X, X], Cluster(outages::check_failures_are_true)),
    row("RepairTimesAreValid",  [O, O, O, O, O, O, O, O, X, X], Cluster(holds::check_repair_times)),
    row("RoomToRepair",         [O, O, O, O, O, O, O, O, O, X], Cluster(capacity::check_room_to_repair)),
    row("SlotHasItsSet",        [O, O, O, O, O, O, O, X, O, O], Master(adoption::check_has_its_set)),
    row("TemplatesAreSound",    [X, X, X, X, X, O, O, X, O, X], Cluster(prospects::check_templates_are_sound)),
    row("NamesFit",             [X, X, X, X, O, O, O, O, O, X], Cluster(prospects::check_names_fit)),
    row("ProviderAnswers",      [X, X, O, X, X, O, O, O, O, X], Cluster(prospects::check_provider_answers)),
    row("WouldBeBalanced",      [X, X, O, O, X, O, O, O, O, O], Master(prospects::check_would_be_balanced)),
    row("NoChangeIsLost",       [X, X, O, O, O, O, O, O, O, O], Master(prospects::check_no_change_is_lost)),
    row("NoNodeHealthCheck",    [O, O, O, O, O, O, O, O, X, X], Cluster(adoption::check_no_node_check_acts)),
    row("NoUpgrade",            [X, X, X, X, X, X, X, O, X, X], ByOperation(holds::check_no_upgrade)),
    row("NoSharedOutage",       [O, O, O, O, O, O, O, O, X, X], Cluster(outages::check_none_was_shared)),
    row("NoRestore",            [O, O, O, O, O, X, X, O, O, O], Cluster(standing_down::check_no_restore)),
    row("TemplateIsInForce",    [X, X, X, X, X, O, O, O, O, O], Master(holds::check_its_template)),
    row("RepairNotPaused",      [O, O, O, X, O, O, O, O, X, X], Cluster(holds::check_repair_not_paused)),
    row("EtcdAllowsIt",         [X, X, X, X, X, X, X, X, X, X], Rule::Disruption),
    row("RoomForASuccessor",    [X, X, O, O, O, O, O, O, O, O], Master(capacity::check_has_a_spare)),
    row("RoomToGrow",           [O, O, O, O, X, O, O, O, O, O], Cluster(capacity::check_room_to_grow)),
    row("QuorumCheckIsOn",      [X, X, O, O, X, X, O, O, O, O], Cluster(holds::check_quorum_check_is_on)),
    row("OthersAtLatest",       [X, X, O, O, O, O, O, O, O, O], Master(calm::check_others_at_latest)),
    row("AllAtLatest",          [O, O, O, O, X, X, O, O, O, O], ByOperation(calm::check_all_at_latest)),
    row("NoCordon",             [X, X, O, O, O, X, O, O, O, O], Cluster(holds::check_uncordoned)),
    row("LoadFits",             [X, X, O, O, O, O, O, O, O, O], Master(downsizing::check_load_fits)),
    row("LoadFitsThree",        [O, O, O, O, O, X, O, O, O, O], Master(downsizing::check_load_fits_three)),
    row("BalancersAnswer",      [X, X, O, O, X, X, O, O, O, O], Cluster(holds::check_balancers_answer)),
    row("OthersServe",          [O, O, O, O, O, X, O, O, O, O], Master(shrink::check_others_serve)),
    ]
};

/// Fails unless the operation may start on this master. With no master, it tries only the rows about the cluster.
pub fn check<'a>(facts: &'a Facts, operation: Operation, master: Option<Who<'a>>) -> Check<'a> {
    for row in TABLE.iter().filter(|row| row.needed_by[operation as usize]) {
        match (&row.rule, master) {
            (Rule::Cluster(rule), _) => rule(facts)?,
            (Rule::ByOperation(rule), _) => rule(facts, operation)?,
            (Rule::Master(rule), Some(master)) => rule(facts, master)?,
            (Rule::Disruption, Some(master)) => _ = disruption::check(facts, master, first_step(operation))?,
            (Rule::Master(_) | Rule::Disruption, None) => {}
        }
    }
    Ok(())
}

/// Fails unless every master that the slot has may go.
pub fn check_retirement<'a>(facts: &'a Facts, slot: u8) -> Check<'a> {
    check(facts, Operation::DeadShrink, None)?;
    facts.roster.undeleted_in(slot).try_for_each(|master| {
        check(facts, if master.is_sound() { Operation::Shrink } else { Operation::DeadShrink }, Some(master))
    })
}

/// `model` is the slot that the new one copies.
pub fn check_growth<'a>(facts: &'a Facts, model: u8) -> Check<'a> {
    let master = facts.roster.holder_of(model);
    check(facts, Operation::Grow, master)?;
    require(master.is_some(), Blocker::SlotEmpty(model))
}

fn first_step(operation: Operation) -> Disruption {
    match operation {
        Operation::Rollout | Operation::Request => Disruption::Detach,
        Operation::DeadRequest | Operation::Move | Operation::Repair => Disruption::DeleteUnhealthy,
        Operation::Grow => Disruption::Copy,
        Operation::Shrink => Disruption::Retire,
        Operation::DeadShrink => Disruption::GiveUp,
        Operation::Lost => Disruption::DeleteLost,
        Operation::Reboot => Disruption::Remediate,
    }
}
