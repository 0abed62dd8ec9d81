//! Every master that stays is a healthy voter. The health check deletes a dead one, except where there is no check,
//! and during a replacement: it is paused then, and would stop at the second unhealthy Machine anyway. It also goes by
//! the Node alone, and so never sees a dead member.

use quorate_api::{Cause, Party, Replacement};

use super::{replacements_finished, replacements_started};
use crate::plan::{
    decide::{
        action::{Action, Decisions, Outcome},
        first_try, member_outage,
        repair::{self, Rung},
        replacement::Progress,
        standing_down, upgrade,
    },
    evidence::Master,
    facts::Facts,
    terms::{Limit, Reason, Step, StepReason, Wait, clock},
};

pub const ACTION: Action =
    Action { name: "VotersHealthy", prerequisites: &[], reads: &[replacements_started::ACTION.name], run };

fn run(facts: &Facts, decisions: &mut Decisions) -> Result<Outcome, Wait> {
    if !facts.adoption.refusals.is_empty() {
        return Ok(Outcome::default());
    }
    let progress = &decisions.replacements;
    let mut outcome =
        Outcome::waiting(repair::check_allowed(facts).err().filter(|it| it.limit != Limit::Chosen));
    for master in facts.roster.masters.iter().filter(|master| !master.is_deleting()) {
        let alarm = master.restart().or_else(|| alarm(facts, progress, master));
        let held = match is_for_quorate_to_delete(facts, progress, master).then(|| delete(facts, master)) {
            Some(Ok(step)) => {
                outcome.steps.extend(step);
                None
            }
            held => held.and_then(Result::err),
        };
        // In a replacement, its two masters wait for what that waits for.
        let is_in_one = |it: &str| {
            progress.active().any(|open| open.record.machine == it || open.record.new_machine == it)
        };
        let own = held.clone().or(alarm.clone().filter(|_| !is_in_one(master.name())));
        decisions.machine_waits.extend(own.map(|wait| (master.name().into(), wait)));
        outcome.waits.extend(alarm.into_iter().chain(held));
    }
    Ok(outcome)
}

fn is_for_quorate_to_delete(facts: &Facts, progress: &Progress, master: &Master) -> bool {
    // One that is being undone goes with the undo.
    let is_an_attempt = progress.active().any(|open| {
        open.record.new_machine == master.name() && (!master.is_voter() || open.record.undo_result.is_some())
    });
    let is_beyond_the_check = progress.active().next().is_some()
        || repair::stands_in_for_health_check(facts)
        || member_outage::down_since(facts, master).is_some();
    let is_in_charge = is_beyond_the_check && replacements_finished::check_can_follow(facts).is_ok();
    let is_to_stay = master.slot.is_some() && !facts.roster.is_retiring(master);
    is_in_charge && is_to_stay && !is_an_attempt && (master.is_voter() || master.has_had_a_node())
}

fn delete(facts: &Facts, master: &Master) -> Result<Option<Step>, Wait> {
    let name = master.name();
    match repair::rung(facts, master) {
        Rung::NotDown | Rung::FirstTry => Ok(None),
        Rung::Held(hold) => Err(hold.as_it_affects(master, &format!("{name} is down."))),
        Rung::Wait(until) => Err(Reason::MasterUnhealthy
            .about(master, format!("{name} is down, and has until {} to return.", clock::show(until)))
            .ends_at(until)),
        Rung::Replace => {
            repair::check_may_delete(facts, master)?;
            let message = format!("Deleted Machine {name}, whose master has died.");
            Ok(Some(Step::delete(StepReason::DeadMasterDeleted, message, master.machine)))
        }
    }
}

/// Set for an unhealthy master that no replacement explains.
fn alarm(facts: &Facts, progress: &Progress, master: &Master) -> Option<Wait> {
    let Some(ailment) = master.health().ailment() else { return wrongly_failed(facts, progress, master) };
    let may_rejoin = master.node_is_ready() && standing_down::check_no_restore(&facts.roster).is_err();
    if facts.roster.voters.is_err() || may_rejoin || is_still_joining(facts, progress, master) {
        return None;
    }
    let problem =
        |sequel: &str| Reason::MasterUnhealthy.about(master, format!("{} {ailment}.{sequel}", master.name()));
    let deletion = |advice: &str| repair::offer_deletion(facts, advice.into(), &[master]);
    let mend_or_delete = || deletion("Mend it, or delete its Machine.");
    let wait = match (repair::rung(facts, master), upgrade::under_way(facts).ok().flatten()) {
        // A spare that its set is about to delete, or a master that a person is adding.
        _ if master.slot.is_none() || !master.has_had_a_node() => {
            let patience = facts.startup_timeout().as_delta();
            let wait = problem("").waits_for(Party::Cloud, mend_or_delete());
            if master.is_voter() { wait } else { wait.until(clock::after(master.created_at(), patience)) }
        }
        // Every upgrade reboots every master, whatever else holds repair. Its guard is down from the drain on.
        (Rung::Held(_) | Rung::NotDown, Some(upgrade))
            if master.is_voter() || master.down_since().is_some() =>
        {
            let wait =
                problem(&format!(" {}", upgrade.message)).waits_for(Party::OpenShift, mend_or_delete());
            match master.down_since() {
                Some(since) => wait.until(upgrade::end_of_excuse(facts, since)),
                None => wait.lasting(facts.spec().repair.upgrade_timeout().as_delta()),
            }
        }
        (Rung::NotDown, _) if facts.spec().repair.member_unhealthy_after.is_some() => {
            problem(" memberUnhealthyAfter does not count now.").needs_a_person(mend_or_delete())
        }
        (Rung::NotDown, _) => problem("").needs_a_person(deletion(
            "Repair goes by the Node alone, so if this lasts, delete its Machine to have it replaced.",
        )),
        (Rung::Held(hold), _) if hold.limit == Limit::Chosen || hold.reason == Reason::MasterLeaving => {
            problem(&format!(" {}", hold.message)).needs_a_person(mend_or_delete())
        }
        (Rung::Held(hold), _) => {
            problem(&format!(" Repair waits, with {}.", hold.reason)).needs_a_person("Bring it back.")
        }
        (Rung::FirstTry, _) => problem(" It is replaced unless spec.repair.firstTry brings it back.")
            .needs_a_person("Bring it back, or leave it to repair."),
        (Rung::Replace, _) if master.node.is_none() && master.node_missing_since.is_none() => {
            problem(" Such a master has no time to return, and is due for repair at once.")
                .needs_a_person(deletion("If repair does not begin, delete its Machine."))
        }
        (Rung::Replace, _) => problem(" It is due for repair.")
            .needs_a_person(deletion("If repair does not begin, mend it, or delete its Machine.")),
        (Rung::Wait(until), _) if master.is_in_doubt() => {
            problem(&format!(" Its Node is Ready, and would show a death by {}.", clock::show(until)))
                .needs_a_person("Check its instance, and the cloud's credentials.")
        }
        (Rung::Wait(until), _) if master.down_since().is_none() => {
            problem(&format!(" It is replaced at {} (spec.repair.memberUnhealthyAfter).", clock::show(until)))
                .needs_a_person("Mend its etcd, or leave it to repair.")
        }
        (Rung::Wait(_), _) => {
            let patience = facts.spec().repair.unhealthy_after();
            let fate = if first_try::is_owed(facts, master) { "gets a first try" } else { "is replaced" };
            problem(&format!(" It {fate} once it has been down for {patience}."))
                .needs_a_person("Bring it back, or leave it to repair.")
        }
    };
    Some(wait.since(master.ailing_since()))
}

/// Where there are several, the hold on repair says so for them all.
fn wrongly_failed(facts: &Facts, progress: &Progress, master: &Master) -> Option<Wait> {
    let is_being_replaced = progress.active().any(|open| open.record.machine == master.name());
    if !master.outlives_its_machine || is_being_replaced {
        return None;
    }
    let sequel = match repair::check_allowed(facts) {
        Err(hold) if hold.reason == Reason::MachineFailed => return None,
        Ok(()) if repair::wants_health_check(facts) => {
            " The health check deletes such a Machine, and the gate then keeps it until its successor votes."
        }
        _ => "",
    };
    let message =
        format!("The provider calls Machine {} Failed, and its member is healthy.{sequel}", master.name());
    Some(Reason::MachineFailed.about(master, message).needs_a_person(repair::replace_failed(master)))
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
    !has_died && (progress.active().any(|open| is_its_own(&open.record)) || has_just_come())
}
