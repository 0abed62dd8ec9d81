//! Tells a death from an ordinary day, for one master. `repair` says whether anything may be done about it.
//!
//! A master is down while its Node is not Ready or is gone, counting only the time that quorate has watched. It has
//! `unhealthyAfter` to return, or `upgradeTimeout` if it was cordoned or the cluster is upgrading. One whose instance
//! the provider cannot find is due at once.

use quorate_api::{Duration, FirstTryState, MemberState, Time};

use super::{
    blocker::{Blocker, Check, Who, require},
    member_outage,
};
use crate::plan::{
    evidence::{Master, MemberHealth, Upgrade},
    facts::Facts,
    terms::clock,
};

/// When its time to return is up. None if nothing counts against it.
pub fn due_at(facts: &Facts, master: &Master) -> Option<Time> {
    if master.is_in_doubt() {
        return master.failure_in_doubt_until();
    }
    let of_node = master.down_since().map(|since| (since, patience_with(facts, master)));
    let of_member =
        || member_outage::down_since(facts, master).zip(facts.spec().repair.member_unhealthy_after);
    of_node.or_else(of_member).map(|(since, patience)| clock::after(since, patience.as_delta()))
}

pub fn is_due(facts: &Facts, master: &Master) -> bool {
    due_at(facts, master).is_some_and(|due| facts.clock.has_reached(due))
}

fn patience_with(facts: &Facts, master: &Master) -> Duration {
    let (usual, long) = (facts.unhealthy_after(), facts.spec().repair.upgrade_timeout());
    if is_expected_down(facts, master) { long.max(usual) } else { usual }
}

fn is_expected_down(facts: &Facts, master: &Master) -> bool {
    // Some remediators cordon the Node that they reboot.
    let was_tried =
        facts.first_tries.last_of(master.name()).is_some_and(|it| it.state != FirstTryState::Cured);
    let is_planned = master.is_cordoned() || master.outage.is_some_and(|it| it.planned.is_some());
    (is_planned && !was_tried) || matches!(Upgrade::under_way(facts.snapshot), Ok(Some(_)))
}

/// Whether it is a voter that is down, and neither a person nor OpenShift has taken it down.
pub fn is_down_unplanned(facts: &Facts, master: &Master) -> bool {
    let is_down = master.down_since().is_some() || master.health().is(MemberHealth::GuardNotReady);
    let is_excused = is_expected_down(facts, master) && !is_due(facts, master);
    master.is_voter() && is_down && !is_excused && master.maintenance.is_none()
}

/// Fails unless a master whose time is up may be deleted with nobody asking.
pub fn check_may_give_up<'a>(facts: &Facts, master: Who<'a>) -> Check<'a> {
    require(master.maintenance.is_none(), Blocker::UnderMaintenance(master))?;
    check_etcd_is_down_too(facts, master)?;
    require(!keeps_its_host(facts, master), Blocker::HostKept(master))
}

/// On bare metal, deleting a Machine wipes its host's disks.
pub fn keeps_its_host(facts: &Facts, master: &Master) -> bool {
    master.is_on_a_host() && !facts.spec().repair.wipe_hosts
}

/// Fails while etcd says that the member of a master whose Node is down works. That is a kubelet's trouble.
fn check_etcd_is_down_too<'a>(facts: &Facts, master: Who<'a>) -> Check<'a> {
    let Some(since) = master.down_since().filter(|_| is_vouched_for(facts, master)) else { return Ok(()) };
    // The provider may call an instance gone whose member answers, and that must not cut its time short.
    let since = master.outage.map_or(since, |outage| outage.since.max(since));
    // The etcd operator never removes a member behind a hung kubelet, so this takes `manageMembers`.
    let until = (master.node.is_some() && !facts.members.listed.is_empty())
        .then(|| clock::after(since, facts.spec().repair.upgrade_timeout().as_delta()));
    require(
        until.is_some_and(|until| facts.clock.has_reached(until)),
        Blocker::EtcdStillWorks { master, since, until },
    )
}

/// Whether its member is said to work. The operator's word does not count for a terminated instance, since the
/// operator may have died with it, or no longer count its member.
pub fn is_vouched_for(facts: &Facts, master: &Master) -> bool {
    let has_answered =
        facts.members.of(master, &facts.roster).is_some_and(|it| it.health == MemberState::Healthy);
    has_answered || (facts.etcd_vouches_for(master) && !master.is_terminated())
}
