//! No Machine is marked as lost. After a restore, a person marks the masters that will not come back, and quorate
//! replaces those while it stands down for all else.

use quorate_api::{ReplacementStep, names};

use super::{replacements_finished, slots_as_asked};
use crate::plan::{
    decide::{
        Awaited,
        action::{Action, Decided, Decisions, Outcome},
        progress::Progress,
    },
    evidence::Master,
    facts::Facts,
    safety::{Operation, holds, lost::keeps_its_mark, preconditions},
    terms::{Deed, Step},
};

pub const ACTION: Action = Action {
    name: "LostMastersReplaced",
    prerequisites: &[],
    reads: &[replacements_finished::ACTION.name, slots_as_asked::ACTION.name],
    run,
};

fn run<'a>(facts: &'a Facts, decisions: &mut Decisions<'a>) -> Decided<'a> {
    let marked = facts.roster.masters.iter().filter(|it| it.is_marked_lost() && !it.is_deleting());
    let (lost, back): (Vec<_>, Vec<_>) = marked.partition(|master| keeps_its_mark(facts, master));
    let mut outcome = Outcome::of(back.into_iter().filter_map(unmark));
    let next =
        lost.into_iter().min_by_key(|master| (master.is_voter(), !stalls_the_installer(facts, master)));
    next.into_iter().for_each(|master| outcome.add(delete(facts, &decisions.progress, master)));
    Ok(outcome)
}

fn unmark(master: &Master) -> Option<Step> {
    Step::edit(Deed::LostMarkRemoved, master.machine, |machine| {
        machine.metadata.annotations.remove(names::LOST_ANNOTATION);
    })
}

fn stalls_the_installer(facts: &Facts, master: &Master) -> bool {
    let target = facts.installers.etcd_target();
    target.is_some() && target == master.node_name()
}

fn delete<'a>(facts: &'a Facts, progress: &Progress, master: &'a Master) -> Decided<'a, Option<Step>> {
    holds::check_can_follow(facts)?;
    preconditions::check(facts, Operation::Lost, Some(master))?;
    let ahead = progress
        .active()
        .find(|record| record.step != ReplacementStep::Removing && Some(record.slot) != master.slot);
    // A successor gets no etcd while the installer waits for this Node.
    match ahead.filter(|_| !stalls_the_installer(facts, master)) {
        Some(record) => Err(Awaited::LostAwaitsItsTurn { master, ahead: record.slot }),
        None => Ok(Some(Step::delete(Deed::LostMasterDeleted, master.machine))),
    }
}
