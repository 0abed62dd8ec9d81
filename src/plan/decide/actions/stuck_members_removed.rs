//! No member is left that the etcd operator is stuck on and that quorate may remove.

use quorate_api::MemberState;

use crate::plan::{
    decide::action::{Action, Decided, Decisions, Outcome},
    facts::Facts,
    safety::{
        holds,
        members::{self, Candidate},
    },
    terms::{Deed, Grounds, MemberChange, MemberStep, StepReason},
};

pub const ACTION: Action = Action { name: "StuckMembersRemoved", prerequisites: &[], reads: &[], run };

fn run<'a>(facts: &'a Facts, _: &mut Decisions<'a>) -> Decided<'a> {
    if facts.members.listed.is_empty() || holds::check_can_follow(facts).is_err() {
        return Ok(Outcome::default());
    }
    let of_masters = facts.roster.masters.iter().filter_map(|master| Candidate::of(facts, master));
    let due = of_masters
        .chain(Candidate::left_behind(facts))
        .filter_map(|it| Some((it, members::grounds_to_remove(facts, it)?)));
    // Beside an unhealthy member nobody joins, so that one goes first.
    let next = due.min_by_key(|(it, _)| it.member.health == MemberState::Healthy);
    Ok(Outcome { removal: next.and_then(|(it, grounds)| remove(facts, it, grounds)), ..Outcome::default() })
}

fn remove(facts: &Facts, Candidate { member, master }: Candidate, grounds: Grounds) -> Option<MemberStep> {
    let staying = facts.members.listed.iter().find(|it| it.id != member.id && members::is_well(facts, it))?;
    Some(MemberStep {
        reason: StepReason::MemberRemoved,
        deed: Deed::MemberRemoved { master: master.map(|it| it.name().into()), grounds },
        via: staying.address.parse().ok()?,
        change: MemberChange::Remove(member.id.clone()),
    })
}
