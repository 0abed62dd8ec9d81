//! After a restore, a person marks the masters that will not come back. Those are replaced while all else stands down.

use quorate_api::{Cause, names};

use super::standing_down;
use crate::plan::{evidence::Master, facts::Facts, terms::marks};

/// Outside a recovery, a master with no vote and no Ready Node may be a learner that is rebooting. A successor's Node
/// is not Ready at first.
pub fn may_be_marked(facts: &Facts, master: &Master) -> bool {
    let replaces_the_lost = facts.ledger.records().any(|record| record.cause == Cause::Lost);
    let is_recovering =
        facts.roster.voters.is_ok() && (standing_down::suspects_a_restore(facts) || replaces_the_lost);
    let time_is_up = || master.down_since().is_some_and(|since| facts.unhealthy_after_has_passed(since));
    master.may_be_lost() && is_recovering && (!facts.ledger.is_successor(master.name()) || time_is_up())
}

/// A mark that stayed on any other master would turn some later reboot into a deletion.
pub fn keeps_its_mark(facts: &Facts, master: &Master) -> bool {
    // Just after a restore, the voter list can still have the lost masters.
    let is_undecided = facts.roster.voters.is_err() || master.is_voter();
    !master.node_is_ready()
        && (is_undecided || may_be_marked(facts, master) || is_down_since_before_its_mark(facts, master))
}

/// B's replacement began before the restore, and `recover` marks C, which waits its turn. Once B's successor votes
/// nothing shows the restore any more, and C is as lost as it was.
fn is_down_since_before_its_mark(facts: &Facts, master: &Master) -> bool {
    let marked_at = marks::read_time(&master.machine.metadata.annotations, names::LOST_ANNOTATION);
    let was_down = master.outage.zip(marked_at).is_some_and(|(down, marked)| down.since <= marked)
        || (marked_at.is_some() && (master.node.is_none() || master.has_failed()));
    was_down && master.may_be_lost() && !facts.ledger.is_successor(master.name())
}
