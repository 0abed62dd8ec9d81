//! Which slots a change of `spec.replicas` brings or takes, and what etcd can lose on the way.

use serde::Serialize;

use super::{
    evidence::{Master, majority},
    facts::Facts,
    intent::SlotTemplate,
    report::words::explain,
    safety::shrink,
};
use crate::platform;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ScalePreview {
    pub to: usize,
    /// In the order of their turns, from any that is under way.
    pub slots: Vec<SlotChange>,
    pub tolerable_failures: Tolerance,
    /// Why it can never start.
    pub refusal: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SlotChange {
    pub slot: u8,
    pub change: Direction,
    /// Empty for a slot that has none.
    pub machine: String,
    pub zone: String,
    pub failure_domain: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
pub enum Direction {
    Add,
    Retire,
}

/// How many more voters can fail, with none restarting.
#[derive(Serialize)]
pub struct Tolerance {
    pub before: usize,
    /// At the worst moment.
    pub during: usize,
    pub after: usize,
}

impl ScalePreview {
    pub(super) fn of(facts: &Facts) -> Option<Self> {
        let (roster, templates) = (&facts.roster, &facts.templates);
        let going = roster.slots.retiring.iter().copied().chain(facts.slots_to_retire());
        let coming = (roster.slots.adding.iter().map(|slot| (*slot, templates.slots.get(slot))))
            .filter(|(slot, _)| facts.scaling.still_wants(roster, *slot))
            .chain(templates.new_slots.iter().map(|new| (new.slot, Some(&new.template))));
        let slots: Vec<_> = going
            .map(|slot| retired(facts, slot))
            .chain(coming.map(|(slot, template)| added(slot, template)))
            .collect();
        let refusal = shrink::check_is_possible(facts).err().filter(|_| !facts.slots_to_retire().is_empty());
        (!slots.is_empty()).then(|| Self {
            to: facts.scaling.target(roster),
            tolerable_failures: tolerance(facts, &slots),
            refusal: refusal.map(|blocker| explain(facts, &blocker).message),
            slots,
        })
    }
}

fn retired(facts: &Facts, slot: u8) -> SlotChange {
    let master = facts.roster.holder_of(slot);
    SlotChange {
        slot,
        change: Direction::Retire,
        machine: master.map(Master::name).unwrap_or_default().into(),
        zone: master.and_then(Master::zone).unwrap_or_default().into(),
        failure_domain: master.and_then(|it| facts.templates.domain_of(it)).unwrap_or_default().into(),
    }
}

fn added(slot: u8, template: Option<&SlotTemplate>) -> SlotChange {
    SlotChange {
        slot,
        change: Direction::Add,
        machine: String::new(),
        zone: template.and_then(|it| platform::zone(&it.effective)).unwrap_or_default().into(),
        failure_domain: template.and_then(|it| it.failure_domain.clone()).unwrap_or_default(),
    }
}

fn tolerance(facts: &Facts, slots: &[SlotChange]) -> Tolerance {
    let roster = &facts.roster;
    let (mut voters, mut healthy) = (roster.voters.iter().flatten().count(), roster.healthy_voters());
    let spare = |voters, healthy: usize| healthy.saturating_sub(majority(voters));
    let before = spare(voters, healthy);
    let (mut during, mut after) = (before, before);
    for SlotChange { slot, change, .. } in slots {
        let count = |holds: fn(&Master) -> bool| roster.in_slot(*slot).filter(|it| holds(it)).count();
        let gained = usize::from(*change == Direction::Add);
        voters = (voters + gained).saturating_sub(count(|it| it.is_voter()));
        healthy = (healthy + gained).saturating_sub(count(|it| it.is_healthy_voter()));
        after = spare(voters, healthy);
        during = during.min(after);
    }
    Tolerance { before, during, after }
}
