//! What a person should know of, though no action waits for it.

use super::words::{Wait, explain};
use crate::plan::{
    decide::action::Decisions,
    evidence::Master,
    facts::Facts,
    intent::{self, Imbalance},
    safety::{Blocker, Operation, holds},
    terms::Reason,
};

pub fn all(facts: &Facts, decisions: &Decisions) -> Vec<Wait> {
    let extras = facts.roster.masters.iter().filter_map(|master| extra_master(facts, master));
    let is_idle = decisions.progress.open.is_empty() && decisions.not_starting.is_none();
    let standstill = standstill(facts, decisions).filter(|_| is_idle && !facts.is_opting_out());
    extras.chain(standstill).chain(crowded_domain(facts)).collect()
}

/// Why nothing would start, if something were called for.
pub fn standstill(facts: &Facts, decisions: &Decisions) -> Option<Wait> {
    let rolled_back = decisions.progress.rollback.as_ref().map(Blocker::RolledBack);
    let paused =
        holds::check_not_paused(facts, Operation::Rollout).and(holds::check_rollouts_not_paused(facts));
    Some(explain(facts, &rolled_back.or(paused.err())?))
}

pub fn extra_master(facts: &Facts, master: &Master) -> Option<Wait> {
    let (name, adoption) = (master.name(), &facts.adoption);
    let gets_no_slot =
        master.slot.is_none() && adoption.refusals.is_empty() && !adoption.new_slots.contains_key(name);
    (gets_no_slot && !master.is_deleting() && !facts.is_opting_out()).then(|| {
        Reason::ExtraMaster
            .about(master, format!("{name} has no slot, so it is not replaced."))
            .chosen("Delete it, or have it adopted with `quorate scale 5`.")
    })
}

pub fn imbalance<'a>(facts: &'a Facts) -> Option<Imbalance<'a>> {
    let masters = facts.roster.slots().filter_map(|slot| facts.roster.holder_of(slot)).map(|master| {
        let given = facts.templates.of(master).and_then(|template| template.failure_domain.as_deref());
        (master.name(), facts.templates.domain_of(master), given)
    });
    intent::imbalance(facts.spec().failure_domains.len(), &masters.collect::<Vec<_>>())
}

pub fn crowded_domain(facts: &Facts) -> Option<Wait> {
    let Imbalance::Majority { domain, masters } = imbalance(facts)? else { return None };
    let message = format!(
        "Failure domain {domain} holds {masters} of {} masters, so losing it would cost quorum, though there are \
         enough domains to avoid that.",
        facts.roster.slots().len()
    );
    let problem = Reason::MajorityInOneDomain.says(message);
    Some(problem.chosen("Replace the outdated masters, or use RollingUpdate."))
}
