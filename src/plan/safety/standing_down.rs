//! While the voters and Nodes do not match the Machines, etcd may be under restore, and quorate keeps out of the way.
//!
//! A backup is restored on A, and for a while only A votes. B and C look broken, but deleting them could ruin the
//! restore. Only this folder asks these rules.

use quorate_api::Cause;

use super::blocker::{Blocker, Check, forbid, require};
use crate::plan::{
    evidence::{Master, majority},
    facts::Facts,
};

/// Fails while quorate cannot tell how etcd stands, or must keep out of a recovery's way.
pub(super) fn check<'a>(facts: &'a Facts) -> Check<'a> {
    check_no_restore(facts)?;
    require(facts.roster.strays().next().is_none(), Blocker::StraysLeftBehind)
}

/// Like `check`, but it passes over the member and the Node of a master that quorate saw leave.
pub(super) fn check_no_restore<'a>(facts: &'a Facts) -> Check<'a> {
    let roster = &facts.roster;
    require(roster.voters.as_ref()?.len() >= majority(roster.slots().len()), Blocker::TooFewVoters)?;
    forbid(roster.moved_master().map(|(master, voter)| Blocker::AddressChanged(master, voter)))?;
    require(!roster.has_unknown_strays(), Blocker::UnknownStrays)
}

pub(super) fn suspects_a_restore(facts: &Facts) -> bool {
    check_no_restore(facts).is_err()
}

/// Whether the master holds no data: a person has given its slot's master up, or it is new and no restore is under way.
pub(super) fn exempts(facts: &Facts, master: &Master) -> bool {
    let replaces_a_lost_one =
        facts.ledger.records().any(|it| it.cause == Cause::Lost && Some(it.slot) == master.slot);
    (master.is_marked_lost() || replaces_a_lost_one || has_nobody_left_to_rejoin(facts)) && !master.is_voter()
}

/// Three of five masters went, one after another, before any successor could be made. Only new masters can then
/// bring the voters back to a majority.
fn has_nobody_left_to_rejoin(facts: &Facts) -> bool {
    let could_rejoin = |it: &Master| !it.is_voter() && it.has_had_a_node() && !it.is_marked_lost();
    !facts.roster.has_unknown_strays() && !facts.roster.masters.iter().any(could_rejoin)
}

/// After a restore, a master whose Node is Ready joins etcd again by itself.
pub fn may_rejoin(facts: &Facts, master: &Master) -> bool {
    master.node_is_ready() && suspects_a_restore(facts)
}

/// Everything about etcd that would stop a rule, for status to list while nothing is asked of one.
pub fn doubts_about_etcd<'a>(facts: &'a Facts) -> impl Iterator<Item = Blocker<'a>> {
    let split = facts.members.is_split.then_some(Blocker::MembersDisagree);
    let budget = facts.roster.budget.err().map(Blocker::Unknown);
    let operator = facts.snapshot.etcd_operator.as_ref().err().map(Blocker::from);
    [split, check(facts).err(), budget, operator].into_iter().flatten()
}
