//! Repair is one ladder: wait, first try, replace. This says which rung a master is on.

use quorate_api::Time;

use super::{
    blocker::{Blocker, Check, Who, forbid, require},
    death, first_try, holds, learner,
    operation::Operation,
    preconditions, quorum, standing_down,
};
use crate::{
    model::Remediation,
    plan::{
        evidence::{Master, MemberHealth, ownership::our_health_check},
        facts::Facts,
    },
};

pub enum Rung<'a> {
    /// Its Node is Ready, and `memberUnhealthyAfter` does not count against it.
    NotDown,
    /// Something about this master speaks against deleting it.
    Spared(Blocker<'a>),
    /// It has until then to return.
    Wait(Time),
    /// A remediator has it, or is about to.
    FirstTry,
    /// Its time is up, and no master is repaired for now.
    Held(Blocker<'a>),
    Replace,
}

pub fn rung<'a>(facts: &'a Facts, master: Who<'a>) -> Rung<'a> {
    let Some(due) = death::due_at(facts, master) else { return Rung::NotDown };
    if facts.first_tries.open().any(|name| name == master.name()) || first_try::is_called_for(facts, master) {
        return Rung::FirstTry;
    }
    if master.maintenance.is_none() && !facts.clock.has_reached(due) {
        return Rung::Wait(due);
    }
    match (death::check_may_give_up(facts, master), check_allowed(facts)) {
        (Err(why), _) => Rung::Spared(why),
        (_, Err(hold)) => Rung::Held(hold),
        _ => Rung::Replace,
    }
}

pub fn is_on_the_last_rung(facts: &Facts, master: &Master) -> bool {
    matches!(rung(facts, master), Rung::Replace)
}

/// Fails while no master may be deleted for being unhealthy.
pub fn check_allowed<'a>(facts: &'a Facts) -> Check<'a> {
    preconditions::check(facts, Operation::Repair, None)
}

/// For a master on the last rung. Repair takes one at a time.
pub fn check_may_delete<'a>(facts: &'a Facts, master: Who<'a>, is_replacing: bool) -> Check<'a> {
    check_is_asked_for(facts, master, is_replacing)?;
    if master.is_voter() {
        let ailing = facts
            .roster
            .masters
            .iter()
            .find(|it| it.health().is(MemberHealth::GuardNotReady) && !it.is(master));
        forbid(ailing.map(|other| Blocker::AnotherGuardIsDown { master, other }))?;
        forbid(drained_voter(facts).map(|other| Blocker::AnotherIsDrained { master, other }))?;
        require(
            quorum::check_voters_besides(facts, Some(master)).is_ok(),
            Blocker::AnotherIsUnhealthy(master),
        )?;
    }
    preconditions::check(facts, Operation::Repair, Some(master))?;
    // Its set must not make the successor from a template that has just been rolled back, or is not to be tried first.
    let is_changing = facts.rollback.is_some()
        || facts.templates.candidates_of(master).is_some_and(|it| it.repairing.is_some());
    master.slot.filter(|_| is_changing).map_or(Ok(()), |slot| holds::check_next_template(facts, slot))
}

/// Fails until the MachineHealthCheck has made its request, unless it cannot make one in time. It makes none beside a
/// second unhealthy Machine, as in any replacement, or for a Ready Node. It also starts its clock again when a Node
/// goes from NotReady to Unknown.
fn check_is_asked_for<'a>(facts: &'a Facts, master: Who<'a>, is_replacing: bool) -> Check<'a> {
    let cannot_ask = is_replacing
        || (facts.workers_check.is_some() && our_health_check(facts.snapshot).is_none())
        || master.down_since().is_none()
        || master.outage.is_some_and(|it| master.node_changed_at > Some(it.since));
    let is_for_it = |request: &Remediation| request.metadata.name == master.name();
    require(
        cannot_ask || facts.snapshot.repair_requests.as_ref()?.iter().any(is_for_it),
        Blocker::NotAskedFor(master),
    )
}

/// A voter that stays and has no guard, because it was drained. It holds up the repair of others.
pub fn drained_voter<'a>(facts: &'a Facts) -> Option<Who<'a>> {
    facts.roster.masters.iter().find(|master| !master.is_deleting() && master.is_drained())
}

/// The first of these that status may tell a person to delete. A deletion cannot be taken back, so none is offered
/// for a member that works, that may return by itself, or in a restore.
pub fn deletion_to_offer<'a>(facts: &'a Facts, masters: &[Who<'a>]) -> Check<'a, Option<Who<'a>>> {
    let mut undeleted = masters.iter().copied().filter(|master| !master.is_deleting());
    undeleted.clone().try_for_each(|master| learner::check_is_not_joining(facts, master))?;
    Ok(undeleted
        .find(|master| is_plainly_lost(facts, master))
        .filter(|_| !standing_down::suspects_a_restore(facts)))
}

fn is_plainly_lost(facts: &Facts, master: &Master) -> bool {
    let since = master.ailing_since().or(master.guard_changed_at.max(master.node_changed_at));
    let time_is_up = match master.down_since() {
        Some(_) => death::is_due(facts, master),
        None => since.is_none_or(|it| facts.unhealthy_after_has_passed(facts.watched(it))),
    };
    let may_work = matches!(master.health().member, MemberHealth::Healthy | MemberHealth::NoGuard)
        || death::is_vouched_for(facts, master);
    let etcd_says_so = facts.member_fails(master) || facts.etcd_does_without(master);
    let is_clear = !facts.quorum_is_disputed() || etcd_says_so || master.is_terminated();
    time_is_up && !may_work && master.maintenance.is_none() && is_clear
}
