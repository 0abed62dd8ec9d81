//! Every master that stays is a healthy voter. This is where repair deletes a dead one, and nothing else does.

use quorate_api::{Cause, Replacement};

use super::replacements_started;
use crate::plan::{
    decide::{
        Awaited,
        action::{Action, Decided, Decisions, Outcome},
        progress::Progress,
        slot_sets,
    },
    evidence::Master,
    facts::Facts,
    safety::{Blocker, Who, adoption, holds, may_rejoin, repair},
    terms::{Deed, Step},
};

pub const ACTION: Action =
    Action { name: "VotersHealthy", prerequisites: &[], reads: &[replacements_started::ACTION.name], run };

fn run<'a>(facts: &'a Facts, decisions: &mut Decisions<'a>) -> Decided<'a> {
    if !facts.adoption.refusals.is_empty() {
        return Ok(Outcome::default());
    }
    let progress = &decisions.progress;
    let mut outcome = Outcome { hold: repair::check_allowed(facts).err(), ..Outcome::default() };
    for master in facts.roster.masters.iter().filter(|master| !master.is_deleting()) {
        let (alarm, mut held) = (alarm(facts, progress, master, &outcome.hold), None);
        if repair::is_on_the_last_rung(facts, master) && is_for_repair(facts, progress, master) {
            match repair::check_may_delete(facts, master, progress.is_active()) {
                Ok(()) => outcome.steps.push(
                    slot_sets::prepare_for_repair(facts, master)
                        .unwrap_or_else(|| Step::delete(Deed::DeadMasterDeleted, master.machine)),
                ),
                Err(blocker) => held = Some(Awaited::from(blocker)),
            }
        }
        // In a replacement, its two masters wait for what that waits for.
        let is_in_one =
            progress.active().any(|it| it.machine == master.name() || it.new_machine == master.name());
        let own = held.clone().or(alarm.clone().filter(|_| !is_in_one));
        decisions.machine_waits.extend(own.map(|wait| (master.name(), wait)));
        outcome.waits.extend(alarm.into_iter().chain(held));
    }
    Ok(outcome)
}

fn is_for_repair(facts: &Facts, progress: &Progress, master: &Master) -> bool {
    // One that is being undone goes with the undo.
    let is_an_attempt = progress
        .active()
        .any(|it| it.new_machine == master.name() && (!master.is_voter() || it.undo_result.is_some()));
    let is_adopted = progress.is_active() || adoption::check_all(facts).is_ok();
    let is_in_charge = is_adopted && holds::check_can_follow(facts).is_ok();
    let is_to_stay = master.slot.is_some() && !facts.roster.is_retiring(master);
    is_in_charge && is_to_stay && !is_an_attempt && (master.is_voter() || master.has_had_a_node())
}

/// Set for a master in trouble that no replacement explains. `hold` is what holds repair.
fn alarm<'a>(
    facts: &Facts,
    progress: &Progress,
    master: Who<'a>,
    hold: &Option<Blocker>,
) -> Option<Awaited<'a>> {
    if master.is_restarting {
        return Some(Blocker::Restarting(master).into());
    }
    if master.is_healthy_voter() {
        // Where there are several, the hold says so for them all.
        let is_told = matches!(hold, Some(Blocker::WronglyFailed { .. }))
            || progress.active().any(|it| it.machine == master.name());
        return (master.is_wrongly_failed && !is_told).then_some(Awaited::WronglyFailed(master));
    }
    let is_explained = facts.roster.voters.is_err()
        || may_rejoin(facts, master)
        || is_still_joining(facts, progress, master);
    (!is_explained).then_some(Awaited::Unhealthy(master))
}

fn is_still_joining(facts: &Facts, progress: &Progress, master: &Master) -> bool {
    let guard_stays_down = || master.ailing_since().is_some_and(|since| facts.is_stuck_since(since));
    let has_died = master.is_voter() && (master.down_since().is_some() || guard_stays_down());
    let is_its_own = |record: &Replacement| {
        let has_no_old_master =
            record.cause == Cause::Added || (record.ends_its_slot() && !master.is_voter());
        record.new_machine == master.name() || (has_no_old_master && Some(record.slot) == master.slot)
    };
    // A shrink ends the replacement in a slot that it retires, and the successor may be just about to vote.
    let has_just_come = || {
        master.slot.is_some_and(|slot| facts.roster.in_slot(slot).any(Master::is_deleting))
            && facts.node_has_just_come(master)
    };
    let is_left_alone = master.is_drained() || master.maintenance.is_some();
    !has_died && !is_left_alone && (progress.active().any(is_its_own) || has_just_come())
}
