//! No member is left that the etcd operator is stuck on and that quorate may remove.

use super::replacements_finished;
use crate::plan::{
    decide::{
        action::{Action, Decisions, Outcome},
        disruption::{self, Disruption, Leaver},
    },
    facts::Facts,
    terms::{MemberChange, MemberStep, StepReason, Wait},
};

pub const ACTION: Action = Action { name: "StuckMembersRemoved", prerequisites: &[], reads: &[], run };

fn run(facts: &Facts, _: &mut Decisions) -> Result<Outcome, Wait> {
    if facts.members.listed.is_empty() || replacements_finished::check_can_follow(facts).is_err() {
        return Ok(Outcome::default());
    }
    let of_masters = facts.roster.masters.iter().filter_map(|master| {
        let grounds = disruption::check(facts, master, Disruption::RemoveMember).ok()?;
        Some((Leaver::of(facts, master)?, grounds))
    });
    let left_behind = Leaver::left_behind(facts)
        .filter_map(|leaver| Some((leaver, disruption::check_removal(facts, Some(leaver)).ok()?)));
    // Beside an unhealthy member nobody joins, so that one goes first.
    let next = of_masters
        .chain(left_behind)
        .min_by_key(|(leaver, _)| leaver.member.health == quorate_api::MemberState::Healthy);
    Ok(Outcome {
        removal: next.and_then(|(leaver, grounds)| remove(facts, leaver, grounds)),
        ..Outcome::default()
    })
}

fn remove(facts: &Facts, Leaver { member, master }: Leaver, grounds: &str) -> Option<MemberStep> {
    let mut staying =
        facts.members.listed.iter().filter(|it| it.id != member.id && disruption::is_well(facts, it));
    let whose = master.map_or("a master that is gone", |master| master.name());
    Some(MemberStep {
        reason: StepReason::MemberRemoved,
        message: format!("Removed member {}, of {whose}, from etcd: {grounds}.", member.id),
        via: staying.next()?.address.parse().ok()?,
        change: MemberChange::Remove(member.id.clone()),
    })
}
