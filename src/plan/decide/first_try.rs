//! Who is owed a first try, such as a reboot, before repair replaces it.

use chrono::TimeDelta;
use quorate_api::{FirstTryState, FirstTryStatus, Party};

use super::{
    death,
    disruption::{self, Disruption},
};
use crate::plan::{
    evidence::Master,
    facts::Facts,
    terms::{Reason, Wait},
};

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
    let is_an_attempt = facts.stored_status().replacements().any(|it| it.new_machine == master.name());
    is_available(facts)
        && master.maintenance.is_none()
        && master.node.is_some_and(|node| !node.is_ready())
        && master.is_voter()
        && is_worth_curing(facts, master)
        && !is_an_attempt
        && !is_spent
        && count_of(facts, last) < MOST_IN_A_ROW
}

fn is_for_the_installer(wait: &Wait) -> bool {
    wait.reason == Reason::KeptForInstaller && wait.party != Party::Clock
}

pub fn is_needed_by_installer(facts: &Facts, master: &Master) -> bool {
    disruption::check(facts, master, Disruption::Remediate).is_err_and(|wait| is_for_the_installer(&wait))
}

/// No revision ends beside a dead member. Any other obstacle may be a blip, and has `stuckAfter` to pass.
pub fn is_ruled_out(facts: &Facts, master: &Master) -> bool {
    let Err(wait) = disruption::check(facts, master, Disruption::Remediate) else { return false };
    let has_lasted = || death::due_at(facts, master).is_some_and(|due| facts.is_stuck_since(due));
    is_for_the_installer(&wait) || (wait.party != Party::Clock && has_lasted())
}
