//! Which master is replaced next, and whether it goes before its successor comes.

use quorate_api::{Cause, names};

use super::{blocker::Who, death, operation::Operation};
use crate::plan::{
    evidence::{Master, MemberHealth},
    facts::Facts,
    terms::marks,
};

/// One that is deleted first blocks every other. Then come requests, then outdated masters: the unhealthy ones,
/// one that an installer is stuck on, and the others in the order of their slots.
pub fn next_to_replace<'a>(facts: &'a Facts) -> Option<(Who<'a>, Cause)> {
    next_among(facts, |_| true)
}

pub fn next_among<'a>(facts: &'a Facts, is_free: impl Fn(&Master) -> bool) -> Option<(Who<'a>, Cause)> {
    (facts
        .roster
        .masters
        .iter()
        .filter(|it| it.is_attached() && !facts.roster.is_retiring(it) && is_free(it)))
    .filter_map(|master| Some((master, cause_to_replace(facts, master)?)))
    .min_by_key(|(master, cause)| {
        (
            !is_deleted_first(facts, master, *cause),
            *cause != Cause::Requested,
            master.is_sound(),
            facts.installers.stuck_on(master).next().is_none(),
            master.slot,
        )
    })
}

pub fn cause_to_replace(facts: &Facts, master: &Master) -> Option<Cause> {
    let outdated = || facts.templates.is_outdated(master).then_some(Cause::Outdated);
    master.is_asked_to_be_replaced().then_some(Cause::Requested).or_else(outdated)
}

pub fn operation_for(facts: &Facts, master: &Master, cause: Cause) -> Operation {
    match (cause, is_deleted_first(facts, master, cause)) {
        (Cause::Requested, true) => Operation::DeadRequest,
        (Cause::Requested, false) => Operation::Request,
        (_, true) => Operation::Move,
        (_, false) => Operation::Rollout,
    }
}

/// The etcd operator adds no member beside an unhealthy one, so an unhealthy master has to go first. An
/// outdated one is left to repair, unless it is dead in a failure domain that is gone, which may hold two.
fn is_deleted_first(facts: &Facts, master: &Master, cause: Cause) -> bool {
    if cause != Cause::Requested {
        let is_dead = || death::is_due(facts, master) && death::check_may_give_up(facts, master).is_ok();
        return master.down_since().is_some() && facts.templates.is_displaced(master) && is_dead();
    }
    // A request that waits must not turn a reboot, or one failed probe, into a deletion.
    let is_due = |since| facts.unhealthy_after_has_passed(facts.watched(since));
    // The command line writes the time, which can show that the request was made for a master already down.
    let asked_at = marks::read_time(&master.machine.metadata.annotations, names::REPLACE_ANNOTATION);
    match master.down_since() {
        Some(since) => {
            let began = master.outage.map_or(since, |it| since.min(it.since));
            let is_dead = master.maintenance.is_none() && death::is_due(facts, master);
            is_dead || asked_at.is_some_and(|time| (began..=facts.clock.now()).contains(&time))
        }
        None if master.is_voter() => {
            master.health().is(MemberHealth::GuardNotReady) && master.guard_changed_at.is_some_and(is_due)
        }
        None => true,
    }
}
