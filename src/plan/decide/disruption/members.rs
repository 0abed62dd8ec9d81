//! When quorate itself may remove a member, and where etcd's own word holds other steps back.
//!
//! etcd has no resourceVersion, so a leader that stalls between this check and its call can send the call at any later
//! time. Three things bound the harm. The member's Machine is deleting, which is never undone. `status.etcd.removing`
//! names the member until it is gone, and meanwhile no leader counts on it or removes another. And etcd refuses to
//! remove a member that the rest need for their quorum.
//!
//! One race remains: A is dead at the check, and is back when the call arrives. B and C are then the only voters.

use quorate_api::{MemberState, MemberStatus, Party, Time};

use super::quorum;
use crate::plan::{
    decide::{standing_down, upgrade},
    evidence::{Master, majority},
    facts::Facts,
    terms::{Reason, Remedy, Subject, Wait, clock},
};

/// A member that may have to be removed.
#[derive(Clone, Copy)]
pub struct Leaver<'a> {
    pub member: &'a MemberStatus,
    /// None once its Machine is gone.
    pub master: Option<&'a Master<'a>>,
}

impl<'a> Leaver<'a> {
    pub fn of(facts: &'a Facts, master: &'a Master<'a>) -> Option<Self> {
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

/// Fails, with the cause, while quorate could not remove one more member.
pub fn check_can_remove(facts: &Facts, member: Option<&MemberStatus>) -> Result<(), String> {
    let other_claim = facts.roster.removing.as_ref().filter(|id| member.is_none_or(|it| it.id != **id));
    Err(match other_claim {
        _ if facts.members.listed.is_empty() => "it cannot read etcd's members".into(),
        _ if facts.members.is_split => "etcd's members disagree".into(),
        _ if facts.spec().paused => "spec.paused is set".into(),
        _ if standing_down::check_no_restore(&facts.roster).is_err() => "it stands down".into(),
        Some(id) => format!("the removal of member {id} may still be in flight (status.etcd.removing)"),
        None => return Ok(()),
    })
}

/// Why quorate does not remove a member.
enum Spared {
    /// No person should remove it either.
    MayBeAlive(&'static str),
    Because(String),
}

impl<T: Into<String>> From<T> for Spared {
    fn from(why: T) -> Self {
        Self::Because(why.into())
    }
}

/// When the member is removed unless something changes, or why it is not.
fn due_at(facts: &Facts, leaver: Leaver) -> Result<Time, Spared> {
    let Leaver { member, master } = leaver;
    check_can_remove(facts, Some(member))?;
    if master.is_some_and(|master| !master.is_deleting()) {
        return Err("its Machine is not deleting".into());
    }
    // Such a learner holds nothing up, and an operator that knows no hooks would add it again.
    if member.learner && master.is_some_and(|master| !master.machine.spec.lifecycle_hooks.has_etcd_hook()) {
        return Err("the etcd operator does not hold its Machine".into());
    }
    let others = || facts.members.listed.iter().filter(|it| !it.learner && it.id != member.id);
    let (voters, well) = (others().count(), others().filter(|it| is_well(facts, it)).count());
    if well < majority(voters.max(2)) {
        return Err(format!("only {well} of the other {voters} voters are healthy").into());
    }
    // With no voter to spare, a learner that catches up lets the installer restart one that etcd needs.
    if member.learner && well == majority(voters) && facts.rollouts.etcd.is_some() {
        return Ok(Time::UNIX_EPOCH);
    }
    let is_live_voter = !member.learner && leaver.may_be_alive(facts);
    if is_live_voter {
        // The operator goes by health that is a minute old, and would start a revision on the two that are left.
        let is_replaced = |master| quorum::check_slots_filled_without(&facts.roster, master).is_ok();
        if well < facts.roster.slots().len() || !master.is_none_or(is_replaced) {
            return Err(Spared::MayBeAlive("not every slot has another healthy voter"));
        }
        if leaver.has_a_ready_node(facts) {
            return Err(Spared::MayBeAlive("its Node is Ready"));
        }
    }
    let last_progress = [
        master.and_then(|master| master.machine.metadata.deletion_timestamp),
        master.and_then(Master::ailing_since),
        member.unhealthy_since.filter(|_| !is_live_voter),
        facts.rollouts.etcd.as_ref().and_then(|etcd| etcd.progress.since),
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
    match upgrade::under_way(facts) {
        Ok(None) => usual,
        _ => usual.max(upgrade::end_of_excuse(facts, down_since)),
    }
}

pub fn check_removal(facts: &Facts, leaver: Option<Leaver>) -> Result<&'static str, Wait> {
    let is_due = |leaver: &Leaver| due_at(facts, *leaver).is_ok_and(|due| facts.clock.has_reached(due));
    match leaver.filter(is_due) {
        Some(leaver) if leaver.member.learner => Ok("it is a learner whose master is leaving"),
        Some(leaver) if leaver.may_be_alive(facts) => {
            Ok("its kubelet hangs, and every slot has another voter")
        }
        Some(_) => Ok("it is dead, and the other voters have a healthy majority"),
        None => Err(Reason::EtcdOperatorHook
            .about(Subject::control_plane(), "The member is left to the etcd operator.")
            .waits_its_turn(Party::EtcdOperator, Remedy::check_etcd_operator("Check the etcd operator."))),
    }
}

/// `ask` is the wait that has a person remove this master's member. It stands only where quorate will not.
pub fn unless_managed(facts: &Facts, master: &Master, ask: Wait) -> Wait {
    match Leaver::of(facts, master) {
        Some(leaver) => unless_quorate_removes(facts, leaver, ask),
        None if facts.members.lack(master, &facts.roster) => removed_already(&ask),
        None => ask,
    }
}

/// The same, for the member of a master that is gone.
pub fn unless_managed_stray(facts: &Facts, id: &str, ask: Wait) -> Wait {
    match Leaver::left_behind(facts).find(|it| it.member.id == id) {
        Some(leaver) => unless_quorate_removes(facts, leaver, ask),
        None if !facts.members.listed.is_empty() && facts.members.find(id).is_none() => removed_already(&ask),
        None => ask,
    }
}

fn removed_already(ask: &Wait) -> Wait {
    Reason::EtcdOperatorHook
        .about(ask.subject.clone(), "The member is out of etcd, and the etcd operator has yet to follow.")
        .waits_its_turn(Party::EtcdOperator, Remedy::check_etcd_operator("Check the etcd operator."))
}

fn unless_quorate_removes(facts: &Facts, leaver: Leaver, ask: Wait) -> Wait {
    let subject = ask.subject.clone();
    match due_at(facts, leaver) {
        Ok(due) => pending(facts, leaver, subject, due),
        Err(Spared::MayBeAlive(why)) => {
            let message = format!("Member {} stays, because it may be alive, and {why}.", leaver.member.id);
            Reason::MemberMayBeAlive
                .about(subject, message)
                .needs_a_person(
                    "Mend its master's kubelet or guard. Or power it off, and quorate removes the member.",
                )
                .since(ask.since)
        }
        Err(Spared::Because(why)) => {
            ask.as_it_affects(subject, &format!("quorate leaves the member alone, because {why}."))
        }
    }
}

/// Fails if quorate is going to remove this master's member, should the etcd operator not do so.
pub fn check_no_removal_is_pending(facts: &Facts, master: &Master) -> Result<(), Wait> {
    let Some(leaver) = Leaver::of(facts, master) else { return Ok(()) };
    due_at(facts, leaver).map_or(Ok(()), |due| Err(pending(facts, leaver, master.into(), due)))
}

fn pending(facts: &Facts, leaver: Leaver, subject: Subject, due: Time) -> Wait {
    let problem = |sequel: String| {
        let message = format!("The etcd operator has not removed member {}. {sequel}", leaver.member.id);
        Reason::MemberRemovalPending.about(subject, message)
    };
    match facts.clock.has_reached(due) {
        true => problem("quorate is removing it.".into())
            .waits_for(Party::Quorate, Remedy::read_the_log(facts.namespace())),
        false => problem(format!("quorate does so at {}.", clock::show(due))).ends_at(due),
    }
}

/// Fails where etcd knows better than the guards and the voter list, on which every other rule rests. A member that
/// quorate cannot reach tells it nothing.
pub fn check_etcd_agrees(facts: &Facts, master: &Master) -> Result<(), Wait> {
    let (members, roster) = (&facts.members, &facts.roster);
    if members.listed.is_empty() {
        return Ok(());
    }
    members.check_not_split()?;
    let is_down = |id| members.find(id).is_none_or(|it| it.health == MemberState::Down);
    let unseen_failure = roster.voters_besides(master).find(|it| roster.is_healthy(it) && is_down(it.member));
    let unseen_vote = members.of(master, roster).filter(|it| !it.learner && roster.voter(&it.id).is_none());
    let message = match (unseen_failure, unseen_vote) {
        (Some(voter), _) => format!("Member {} is down, and its guard does not show that.", voter.member),
        (_, Some(member)) => format!("Member {} votes, and the voter list does not show that.", member.id),
        _ => return Ok(()),
    };
    let advice =
        "Read the log of that etcd pod, and check that no firewall turns quorate away from port 2379.";
    Err(Reason::VoterUnhealthy
        .about(master, message)
        .waits_for(Party::EtcdOperator, Remedy::list_etcd_pods(advice)))
}
