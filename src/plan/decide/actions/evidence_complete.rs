//! Everything that quorate goes by can be read, understood and trusted. Only a person can establish that.

use crate::plan::{
    decide::{
        Awaited,
        action::{Action, Decided, Decisions, Outcome},
    },
    facts::Facts,
    safety::{Blocker, adoption, doubts_about_etcd, holds},
};

pub const ACTION: Action = Action { name: "EvidenceComplete", prerequisites: &[], reads: &[], run };

fn run<'a>(facts: &'a Facts, _: &mut Decisions<'a>) -> Decided<'a> {
    let (refusals, snapshot) = (&facts.adoption.refusals, facts.snapshot);
    let newer = (!facts.ledger.is_understood()).then_some(Blocker::NewerVersion);
    let mut blockers: Vec<_> = newer.into_iter().chain(holds::check_spec(facts).err()).collect();
    if !facts.is_opting_out() {
        blockers.extend(refusals.iter().chain(&facts.adoption.rivals).cloned().map(Blocker::Refused));
        blockers.extend(adoption::check_all(facts).err());
    }
    // Whatever else is amiss is likely to follow from a refusal.
    if refusals.is_empty() {
        blockers.extend(doubts_about_etcd(facts));
        blockers.extend(snapshot.workers.iter().filter_map(|count| count.as_ref().err()).map(Blocker::from));
    }
    Ok(Outcome::waiting(
        blockers.into_iter().map(Awaited::from).chain(snapshot.contests.iter().map(Awaited::Contested)),
    ))
}
