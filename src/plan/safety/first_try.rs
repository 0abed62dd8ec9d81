//! Who is owed a first try, such as a reboot, before repair replaces it.

use chrono::TimeDelta;
use quorate_api::{FirstTryState, FirstTryStatus};

use super::{
    blocker::Blocker,
    death,
    disruption::{self, Disruption},
    operation::Operation,
    preconditions,
};
use crate::plan::{evidence::Master, facts::Facts};

/// A master that has been cured this often in a row has a fault that no reboot ends.
const MOST_IN_A_ROW: i32 = 2;
const FORGOTTEN_AFTER: TimeDelta = TimeDelta::weeks(1);

pub fn is_available(facts: &Facts) -> bool {
    facts.first_tries.kind.is_some() && facts.first_tries.template != Ok(None)
}

/// How many earlier requests count against this master.
pub fn count_of(facts: &Facts, last: Option<&FirstTryStatus>) -> i32 {
    last.filter(|it| !facts.clock.has_passed(it.started_at, FORGOTTEN_AFTER)).map_or(0, |it| it.count)
}

/// Whether the master is still meant to stay, so that a cure would be of use.
pub fn is_worth_curing(facts: &Facts, master: &Master) -> bool {
    let is_kept = master.is_attached() || !(facts.roster.adoption_has_begun() || master.is_deleting());
    is_kept && !master.is_asked_to_be_replaced() && !master.is_marked_lost() && !master.machine.has_failed()
}

/// Whether a master that is down gets a try once it is due for repair, if etcd allows it then.
pub fn is_owed(facts: &Facts, master: &Master) -> bool {
    let last = facts.first_tries.last_of(master.name());
    let is_spent = last.is_some_and(|it| matches!(it.state, FirstTryState::UnderWay | FirstTryState::Over));

    is_available(facts)
        && master.maintenance.is_none()
        && master.node.is_some_and(|node| !node.is_ready())
        && master.is_voter()
        && is_worth_curing(facts, master)
        && !facts.ledger.is_successor(master.name())
        && !is_spent
        && count_of(facts, last) < MOST_IN_A_ROW
}

/// Whether its time is up, and it gets that try before it is replaced.
pub fn is_called_for(facts: &Facts, master: &Master) -> bool {
    is_owed(facts, master)
        && death::is_due(facts, master)
        && preconditions::check(facts, Operation::Reboot, None).is_ok()
        && !is_ruled_out(facts, master)
}

/// A remediator may delete the Node, and that would move the installer on to a voter that etcd needs.
pub fn is_needed_by_installer(facts: &Facts, master: &Master) -> bool {
    let judged = disruption::check(facts, master, Disruption::Remediate);
    matches!(judged, Err(Blocker::NodeIsBehind { .. } | Blocker::OperatorCountsALearner(_)))
}

/// No revision ends beside a dead member, so the installer's need lasts. Any other obstacle may be a blip, and has
/// `stuckAfter` to pass.
fn is_ruled_out(facts: &Facts, master: &Master) -> bool {
    let has_lasted = || death::due_at(facts, master).is_some_and(|due| facts.is_stuck_since(due));
    match disruption::check(facts, master, Disruption::Remediate) {
        Ok(_) | Err(Blocker::OperatorMayNotKnow { .. }) => false,
        Err(_) => is_needed_by_installer(facts, master) || has_lasted(),
    }
}
