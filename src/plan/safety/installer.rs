//! Keeps etcd's installer from restarting a voter that etcd cannot spare.
//!
//! The installer stalls on a Node whose etcd is not ready. Once that Node goes or turns ready, it restarts the
//! next master that is behind, and asks nothing about quorum. So A dies, D's Node registers and starts a revision,
//! D is discarded, its Node goes, B is restarted, and C alone is no majority of two.

use chrono::TimeDelta;
use quorate_api::Time;

use super::{
    blocker::{Blocker, Check, Stuck, Who, forbid, require},
    quorum, removal,
};
use crate::{
    model::{Node, Revisions},
    plan::{
        evidence::{Master, majority},
        facts::Facts,
        terms::clock,
    },
};

/// The operator starts a revision only if etcd can lose a member, but judges that by health that is up to 60 s old.
const HEALTH_CACHE_AGE: TimeDelta = TimeDelta::seconds(90);

/// Whether etcd would keep quorum through one restart, with this master down.
///
/// A removal that is in flight may arrive or not. Four healthy voters have one to spare either way.
pub fn can_spare_a_voter_besides<'a>(facts: &'a Facts, master: &Master) -> Check<'a, bool> {
    let roster = &facts.roster;
    let voters = roster.voters.as_ref()?.len();
    let healthy = roster.voters_besides(master).filter(|voter| roster.is_healthy(voter)).count();
    let staying = roster.voters_besides(master).filter(|voter| roster.can_count_on(voter)).count();
    Ok(staying > majority(voters - (healthy - staying)))
}

/// Fails while deleting this leaving master's Node could lead the installer to such a restart.
pub fn check_node_may_go<'a>(facts: &'a Facts, master: Who<'a>) -> Check<'a> {
    if master.node.is_none() || can_spare_a_voter_besides(facts, master)? {
        return Ok(());
    }
    let Some(revisions) = facts.installers.etcd_revisions()? else { return Ok(()) };
    let (masters, since) = (&facts.roster.masters, master.released_at.unwrap_or(facts.clock.now()));
    if masters.iter().any(|other| installer_will_stall_on(facts, revisions, other)) {
        return check_installer_is_on_no_voter(facts, revisions, master, true);
    }
    if master.is_voter() && master.node_is_ready() {
        // The voter list lags, so at first it is more likely that its member has just been removed.
        require(facts.is_stuck_since(since), Blocker::StillListed { master, since })?;
        return removal::ask_for_removal(facts, master, Stuck::LostTheOperatorsHook);
    }
    // A Node that the operator has yet to see starts a revision, whatever its quorum check would say. So did a
    // successor's Node that has gone again, and that revision may not show yet.
    let lost_its_node = |new: &Master| new.slot == master.slot && new.has_had_a_node() && new.node.is_none();
    let is_at_rest = masters.iter().filter_map(Master::node_name).all(|node| revisions.is_at_latest(node))
        && !facts.installers.etcd_is_rolling()
        && !masters.iter().any(lost_its_node);
    require(is_at_rest, Blocker::KeptUntilASuccessorHasANode { master, since })?;
    // Behind a hung kubelet its etcd may have run until just before its release.
    check_operator_knows_of_the_loss(facts, master, since)
}

/// The same, for the Node of a master that stays, and whose etcd has been down since `lost_by` at the latest.
pub fn check_no_revision_would_follow<'a>(
    facts: &'a Facts,
    master: Who<'a>,
    lost_by: Option<Time>,
) -> Check<'a> {
    let Some(revisions) = facts.installers.etcd_revisions()? else { return Ok(()) };
    if can_spare_a_voter_besides(facts, master)? {
        return Ok(());
    }
    let mut others =
        facts.roster.masters.iter().filter(|other| !other.is(master)).filter_map(Master::node_name);
    forbid(
        others.find(|node| !revisions.is_at_latest(node)).map(|node| Blocker::NodeIsBehind { master, node }),
    )?;
    check_operator_knows_of_the_loss(facts, master, lost_by.unwrap_or(facts.clock.now()))
}

/// An open set replaces a deleted Machine at once, and the successor's Node starts a revision.
pub fn check_successor_may_come<'a>(facts: &'a Facts, master: Who<'a>) -> Check<'a> {
    if can_spare_a_voter_besides(facts, master)? {
        return Ok(());
    }
    let Some(revisions) = facts.installers.etcd_revisions()? else { return Ok(()) };
    check_installer_is_on_no_voter(facts, revisions, master, false)
}

/// Whether the installer comes to `other` before any healthy voter, and leaves it only once there is one to spare.
fn installer_will_stall_on(facts: &Facts, revisions: &Revisions, other: &Master) -> bool {
    let is_behind = other.node_name().is_some_and(|node| revisions.is_behind(node));
    // Without the finalizer, the cloud takes a terminated instance's Node away.
    let is_kept =
        |node: &Node| node.is_protected() || !(node.metadata.is_deleting() || other.machine.has_failed());
    let stays = !other.is_deleting() && !other.is_marked_lost() && other.node.is_some_and(is_kept);
    // A learner that catches up is promoted at once, but not beside an unhealthy member.
    let is_dead_learner = |it: &Master| it.may_be_a_learner() && it.down_since().is_some() && !it.is(other);
    let would_be_promoted = || {
        quorum::check_voters_besides(facts, None).is_ok() && !facts.roster.masters.iter().any(is_dead_learner)
    };
    let adds_a_voter = || other.is_voter() || !other.has_guard || would_be_promoted();
    is_behind && stays && !other.is_healthy_voter() && adds_a_voter()
}

/// The installer stays on the Node that it has, and starts over there with each new revision.
fn check_installer_is_on_no_voter<'a>(
    facts: &'a Facts,
    revisions: &Revisions,
    master: Who<'a>,
    for_its_node: bool,
) -> Check<'a> {
    let target =
        facts.roster.masters.iter().find(|other| other.is_sound() && other.node_name() == revisions.target());
    forbid(target.map(|voter| Blocker::InstallerIsOnAVoter { master, voter, for_its_node }))
}

/// Fails until the operator's cache of member health must have caught up with the latest failure.
fn check_operator_knows_of_the_loss<'a>(facts: &'a Facts, master: Who<'a>, lost_by: Time) -> Check<'a> {
    check_operator_counts_no_learner(facts, master)?;
    let voters =
        facts.roster.masters.iter().filter(|other| other.is_voter()).filter_map(Master::ailing_since);
    let until = clock::after(voters.chain(master.ailing_since()).fold(lost_by, Ord::max), HEALTH_CACHE_AGE);
    require(facts.clock.has_reached(until), Blocker::OperatorMayNotKnow { master, until })
}

/// The operator's quorum check counts learners. With three healthy voters of four and a learner, it starts a revision.
fn check_operator_counts_no_learner<'a>(facts: &'a Facts, master: Who<'a>) -> Check<'a> {
    let roster = &facts.roster;
    let learners = roster.masters.iter().filter(|it| it.may_be_a_learner() && it.node_is_ready()).count();
    let healthy = roster.voters_besides(master).filter(|voter| roster.is_healthy(voter)).count();
    // It is this master's dead vote that keeps a learner from being promoted.
    if learners == 0
        || !master.is_voter()
        || healthy + learners <= majority(roster.voters.as_ref()?.len() + learners)
    {
        return Ok(());
    }
    // The operator removes no voter that has lost its hook, and promotes nobody beside a dead one.
    require(
        master.released_at.is_some_and(|since| facts.is_stuck_since(since)),
        Blocker::OperatorCountsALearner(master),
    )?;
    removal::ask_for_removal(facts, master, Stuck::OperatorCountsALearner)
}
