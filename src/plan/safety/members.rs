//! With `manageMembers`: when quorate itself may remove a member, and where etcd's own word holds other steps back.
//!
//! etcd has no resourceVersion, so a leader that stalls between this check and its call can send the call at any later
//! time. Three things bound the harm. The member's Machine is deleting, which is never undone. `status.etcd.removing`
//! names the member until it is gone, and meanwhile no leader counts on it or removes another. And etcd refuses to
//! remove a member that the rest need for their quorum.
//!
//! One race remains: A is dead at the check, and is back when the call arrives. B and C are then the only voters.

use quorate_api::{MemberState, MemberStatus, Time};

use super::{
    blocker::{Blocker, Check, Who, forbid, require},
    holds, quorum, standing_down,
};
use crate::plan::{
    evidence::{Master, Upgrade, majority},
    facts::Facts,
    terms::{Grounds, clock},
};

/// A member that may have to be removed.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub member: &'a MemberStatus,
    /// None once its Machine is gone.
    pub master: Option<Who<'a>>,
}

/// Why quorate does not remove a member.
pub enum Spared<'a> {
    MembersUnknown,
    MembersDisagree,
    Paused,
    StandingDown,
    AnotherIsInFlight(&'a str),
    NotDeleting,
    LearnerWithNoHook,
    NoMajority {
        well: usize,
        voters: usize,
    },
    /// It may be alive, so no person should remove it either.
    SlotsNotFilled,
    /// Likewise.
    NodeIsReady,
}

impl<'a> Candidate<'a> {
    pub fn of(facts: &'a Facts, master: Who<'a>) -> Option<Self> {
        Some(Self { member: facts.members.of(master, &facts.roster)?, master: Some(master) })
    }

    pub fn left_behind(facts: &'a Facts) -> impl Iterator<Item = Self> {
        facts.members.left_behind(&facts.roster).map(|member| Self { member, master: None })
    }

    fn has_a_ready_node(self, facts: &Facts) -> bool {
        let is_at_a_stray =
            || self.member.address.parse().is_ok_and(|ip| facts.roster.has_a_ready_stray_at(ip));
        self.master.map_or_else(is_at_a_stray, Master::node_is_ready)
    }

    /// Silence from a host whose kubelet reports may be the network between it and quorate.
    fn may_be_alive(self, facts: &Facts) -> bool {
        match self.member.health {
            MemberState::Down => self.master.is_some_and(Master::is_sound),
            MemberState::Unreachable => self.has_a_ready_node(facts),
            _ => true,
        }
    }
}

/// Whether etcd and the cluster both show the member as a healthy voter.
pub fn is_well(facts: &Facts, member: &MemberStatus) -> bool {
    let is_counted_on = facts.roster.voter(&member.id).is_some_and(|voter| facts.roster.can_count_on(voter));
    !member.learner && member.health == MemberState::Healthy && is_counted_on
}

/// Set once the member may be removed.
pub fn grounds_to_remove(facts: &Facts, candidate: Candidate) -> Option<Grounds> {
    let is_due = due_at(facts, candidate).is_ok_and(|due| facts.clock.has_reached(due));
    is_due.then(|| match candidate.member.learner {
        true => Grounds::LeavingLearner,
        false if candidate.may_be_alive(facts) => Grounds::HungKubelet,
        false => Grounds::DeadMember,
    })
}

/// Fails while quorate could not remove one more member.
pub fn check_can_remove<'a>(facts: &'a Facts, member: Option<&MemberStatus>) -> Result<(), Spared<'a>> {
    Err(match facts.roster.removing.as_ref().filter(|id| member.is_none_or(|it| it.id != **id)) {
        _ if facts.members.listed.is_empty() => Spared::MembersUnknown,
        _ if facts.members.is_split => Spared::MembersDisagree,
        _ if facts.spec().paused => Spared::Paused,
        _ if standing_down::suspects_a_restore(facts) => Spared::StandingDown,
        Some(other) => Spared::AnotherIsInFlight(other),
        None => return Ok(()),
    })
}

/// When the member is removed unless something changes: once the etcd operator has had `stuckAfter` to do it.
pub fn due_at<'a>(facts: &'a Facts, candidate: Candidate) -> Result<Time, Spared<'a>> {
    let Candidate { member, master } = candidate;
    check_can_remove(facts, Some(member))?;
    if master.is_some_and(|master| !master.is_deleting()) {
        return Err(Spared::NotDeleting);
    }
    // Such a learner holds nothing up, and an operator that knows no hooks would add it again.
    if member.learner && master.is_some_and(|master| !master.machine.spec.lifecycle_hooks.has_etcd_hook()) {
        return Err(Spared::LearnerWithNoHook);
    }
    let others = || facts.members.listed.iter().filter(|it| !it.learner && it.id != member.id);
    let (voters, well) = (others().count(), others().filter(|it| is_well(facts, it)).count());
    if well < majority(quorum::voters_after_removal(voters)) {
        return Err(Spared::NoMajority { well, voters });
    }
    // With no voter to spare, a learner that catches up lets the installer restart one that etcd needs. So it goes at once.
    if member.learner && well == majority(voters) && facts.installers.etcd.is_some() {
        return Ok(clock::LONG_AGO);
    }
    let is_live_voter = !member.learner && candidate.may_be_alive(facts);
    if is_live_voter {
        // The operator goes by health that is a minute old, and would start a revision on the two that are left.
        let is_replaced = |master| quorum::check_slots_filled_without(facts, master).is_ok();
        if well < facts.roster.slots().len() || !master.is_none_or(is_replaced) {
            return Err(Spared::SlotsNotFilled);
        }
        if candidate.has_a_ready_node(facts) {
            return Err(Spared::NodeIsReady);
        }
    }
    let last_progress = [
        master.and_then(|master| master.machine.metadata.deletion_timestamp),
        master.and_then(Master::ailing_since),
        member.unhealthy_since.filter(|_| !is_live_voter),
        facts.installers.etcd.as_ref().and_then(|etcd| etcd.progress.since),
        facts.roster.last_movement().filter(|_| is_live_voter || master.is_none()),
    ];
    let since = last_progress.into_iter().flatten().max().unwrap_or(facts.clock.now());
    let stuck_at = clock::after(since, facts.spec().repair.stuck_after().as_delta());
    let down_since = master.and_then(Master::down_since).filter(|_| !member.learner);
    Ok(down_since.map_or(stuck_at, |since| stuck_at.max(given_up_at(facts, since))))
}

/// A removal cannot be taken back, and a Node that has only just stopped being Ready may be rebooting.
pub fn given_up_at(facts: &Facts, down_since: Time) -> Time {
    let usual = clock::after(down_since, facts.unhealthy_after().as_delta());
    match Upgrade::under_way(facts.snapshot) {
        Ok(None) => usual,
        _ => usual.max(holds::end_of_upgrade_excuse(facts, down_since)),
    }
}

/// Fails if quorate is going to remove this master's member, should the etcd operator not do so.
pub fn check_no_removal_is_pending<'a>(facts: &'a Facts, master: Who<'a>) -> Check<'a> {
    let Some(candidate) = Candidate::of(facts, master) else { return Ok(()) };
    forbid(due_at(facts, candidate).ok().map(|due| Blocker::RemovalPending {
        master,
        member: &candidate.member.id,
        due,
    }))
}

pub fn may_move_the_leadership(facts: &Facts) -> bool {
    !facts.members.is_split && !standing_down::suspects_a_restore(facts)
}

/// Fails where etcd knows better than the guards and the voter list, on which every other rule rests. A member that
/// quorate cannot reach tells it nothing.
pub fn check_etcd_agrees<'a>(facts: &'a Facts, master: Who<'a>) -> Check<'a> {
    let (members, roster) = (&facts.members, &facts.roster);
    if members.listed.is_empty() {
        return Ok(());
    }
    require(!members.is_split, Blocker::MembersDisagree)?;
    let is_down = |id| members.find(id).is_none_or(|it| it.health == MemberState::Down);
    let down = roster.voters_besides(master).find(|it| roster.is_healthy(it) && is_down(it.member));
    forbid(down.map(|voter| Blocker::DownBehindAReadyGuard { master, member: voter.member }))?;
    let unlisted = members.of(master, roster).filter(|it| !it.learner && roster.voter(&it.id).is_none());
    forbid(unlisted.map(|it| Blocker::VotesUnlisted { master, member: &it.id }))
}
