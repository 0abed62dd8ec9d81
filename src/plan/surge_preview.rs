//! How many successors a rollout makes at once, and what they take.

use serde::Serialize;

use super::{
    evidence::places::Room,
    facts::Facts,
    safety::{capacity, turns},
};
use crate::platform::{self, Platform};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SurgePreview {
    /// `maxSurge`, or fewer where there are fewer masters to replace, or spares for fewer.
    pub at_once: usize,
    /// The same, for the largest `maxSurge`.
    pub most_at_once: usize,
    pub takes: Spare,
    /// How many of those each successor takes.
    pub each: usize,
}

#[derive(Clone, Copy, Serialize)]
pub enum Spare {
    Machine,
    Host,
    Address,
}

impl SurgePreview {
    /// None if no master is to be replaced.
    pub(super) fn of(facts: &Facts) -> Option<Self> {
        let due = facts
            .roster
            .masters
            .iter()
            .filter(|it| !it.is_deleting() && turns::cause_to_replace(facts, it).is_some());
        let specs: Vec<_> =
            due.map(|it| facts.templates.successor_of(it)).take(quorate_api::LARGEST_SURGE).collect();
        let (takes, each) = match platform::pool_entries(&platform::with_claims(specs.first()?)).count() {
            _ if Platform::of(specs[0]) == Platform::BareMetal => (Spare::Host, 1),
            0 => (Spare::Machine, 1),
            addresses => (Spare::Address, addresses),
        };
        let has_room =
            |count: &usize| !matches!(capacity::room_for_all(facts, &specs[..*count]), Ok(Room::Lacking(_)));
        let most_at_once = (1..=specs.len()).rfind(has_room).unwrap_or(1);
        Some(Self { at_once: most_at_once.min(facts.spec().rollout.max_surge()), most_at_once, takes, each })
    }
}
