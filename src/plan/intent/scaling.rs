//! Which slots `spec.replicas` adds or retires, and in which order.

use std::cmp::Reverse;

use quorate_api::{Cause, Growth, Rollback};

use super::template::Templates;
use crate::{
    json,
    model::ControlPlane,
    plan::{
        evidence::{FEWEST_SLOTS, Installers, MAX_SLOTS, Master, Roster},
        ledger::{Ledger, Memory, Request},
    },
    platform,
};

pub const COUNTS: [i32; 2] = [3, 5];

pub struct Scaling {
    /// None keeps the number that there is.
    pub replicas: Option<usize>,
    pub growth: Option<Growth>,
    /// The slots that `replicas: 3` was written without knowing of.
    pub restored_slots: Vec<u8>,
    /// A spec that cannot be read asks for no change, and calls none off.
    is_unreadable: bool,
}

impl Scaling {
    pub fn of(control_plane: &ControlPlane, ledger: &Ledger, roster: &Roster) -> Self {
        let is_unreadable = control_plane.spec_error.is_some();
        let is_asking = !is_unreadable && !control_plane.metadata.is_deleting();
        let asked = control_plane.spec.replicas.filter(|count| is_asking && COUNTS.contains(count));
        let replicas = asked.and_then(|count| usize::try_from(count).ok());
        let growth = match replicas {
            _ if is_unreadable => ledger.memory.growth.clone(),
            Some(count) if count > FEWEST_SLOTS => follow_growth(control_plane, ledger, roster),
            _ => None,
        };
        let restored_slots = match replicas {
            _ if is_unreadable => ledger.memory.restored_slots.to_vec(),
            Some(FEWEST_SLOTS) => restored_slots(&ledger.memory, roster),
            _ => Vec::new(),
        };
        Self { replicas, growth, restored_slots, is_unreadable }
    }

    pub fn rollback(&self) -> Option<&Rollback> {
        self.growth.as_ref()?.rollback.as_ref()
    }

    fn was_added(&self, slot: u8) -> bool {
        self.growth.as_ref().is_some_and(|growth| growth.added.contains(&slot))
    }

    /// The number of slots at which it comes to rest.
    pub fn target(&self, roster: &Roster) -> usize {
        match self.rollback() {
            Some(_) => roster.slots().filter(|slot| !self.was_added(*slot)).count().max(FEWEST_SLOTS),
            None => self.replicas.unwrap_or(roster.slots().len()),
        }
    }

    /// For a new slot that has no voter yet. A master with a Node may vote before the list shows it, and only
    /// `replicas: 3` or a failure may cost a voter.
    pub fn still_wants(&self, roster: &Roster, slot: u8) -> bool {
        let ahead = roster.slots.adding.iter().filter(|other| **other < slot).count();
        let may_vote = self.replicas.is_none() && roster.undeleted_in(slot).any(Master::has_had_a_node);
        self.rollback().is_none()
            && (self.is_unreadable || may_vote || roster.slots().len() + ahead < self.target(roster))
    }

    /// For a slot whose retirement has begun.
    pub fn can_do_without(&self, roster: &Roster, slot: u8) -> bool {
        let is_meant = self.rollback().is_none() || self.was_added(slot);
        self.replicas.is_some() && is_meant && roster.slots().len() >= self.target(roster)
    }

    /// Each slot to add, with the one that it copies: the one in the emptiest place.
    pub fn to_add(&self, roster: &Roster) -> Vec<(u8, u8)> {
        let present = || roster.slots().chain(roster.slots.adding.iter().copied());
        let lacking = self.target(roster).saturating_sub(present().count());
        if lacking == 0 {
            return Vec::new();
        }
        let mut places: Vec<_> = present().map(|slot| zone_of(roster, slot)).collect();
        let copy = |slot| {
            let models = roster.slots().filter(|model| roster.sets.contains_key(model));
            let model = models.min_by_key(|model| count_of(&places, &zone_of(roster, *model)))?;
            places.push(zone_of(roster, model));
            Some((slot, model))
        };
        roster.slots.unused().take(lacking).filter_map(copy).collect()
    }

    /// Those with no sound master go first. Then come those whose master serves no API, since a shrink could otherwise
    /// leave only such masters, and then those in the fullest place.
    pub fn to_retire(&self, roster: &Roster, templates: &Templates, installers: &Installers) -> Vec<u8> {
        let mut staying: Vec<_> = roster.slots().collect();
        let mut going = Vec::new();
        while staying.len() > self.target(roster) {
            let place = |slot: u8| {
                let domain = roster.holder_of(slot).and_then(|master| templates.domain_of(master));
                domain.map_or_else(|| zone_of(roster, slot), str::to_owned)
            };
            let places: Vec<_> = staying.iter().map(|slot| place(*slot)).collect();
            let rank = |slot: &u8| {
                let master = roster.undeleted_in(*slot).find(|master| master.is_sound());
                let is_to_go = |it: &Master| it.is_asked_to_be_replaced() || templates.is_outdated(it);
                (
                    master.is_some(),
                    master.is_some_and(|it| !installers.withhold_a_pod_from(it)),
                    master.is_some_and(|it| !templates.is_displaced(it)),
                    Reverse(count_of(&places, &place(*slot))),
                    !master.is_some_and(is_to_go),
                    Reverse(*slot),
                )
            };
            let meant =
                staying.iter().copied().filter(|slot| self.rollback().is_none() || self.was_added(*slot));
            let Some(slot) = meant.min_by_key(rank) else { break };
            staying.retain(|other| *other != slot);
            going.push(slot);
        }
        going
    }
}

/// A growth ends with its fifth voter. Its failure stands until the admin asks for something else.
fn follow_growth(control_plane: &ControlPlane, ledger: &Ledger, roster: &Roster) -> Option<Growth> {
    let under_way: Vec<_> =
        ledger.records().filter(|it| it.cause == Cause::Added).map(|it| it.slot).collect();
    if roster.slots().len() == usize::from(MAX_SLOTS) && under_way.is_empty() {
        return None;
    }
    let Growth { added, rollback } = ledger.memory.growth.clone().unwrap_or_default();
    let rollback = rollback.filter(|it| Request::of(control_plane).is_the_one_with(&it.change_digest));
    // After a failure, a set that a stalled leader makes late must go too.
    let is_kept =
        |slot: &u8| added.contains(slot) && (rollback.is_some() || roster.slots.live.contains(slot));
    let added = (0..MAX_SLOTS).filter(|slot| is_kept(slot) || under_way.contains(slot)).collect();
    Some(Growth { added, rollback }).filter(|growth| *growth != Growth::default())
}

/// A backup from before a growth has three slots and `replicas: 3`. Someone then puts the other two Machines back,
/// labels and all, and those are newer than their Nodes.
fn restored_slots(stored: &Memory, roster: &Roster) -> Vec<u8> {
    let is_put_back = |master: &Master| {
        master.node.is_some_and(|node| node.metadata.creation_timestamp < master.created_at())
    };
    let is_news = |slot: &u8| !stored.slots.is_empty() && !stored.slots.contains(slot);
    let is_restored = |slot: &u8| {
        stored.restored_slots.contains(slot) || (is_news(slot) && roster.in_slot(*slot).any(is_put_back))
    };
    roster.slots().filter(|slot| roster.slots().len() > FEWEST_SLOTS && is_restored(slot)).collect()
}

/// Its zone. Where there are none, slots with the same providerSpec are in the same place.
fn zone_of(roster: &Roster, slot: u8) -> String {
    let set = roster.sets.get(&slot).map(|set| set.provider_spec());
    let zone = roster.holder_of(slot).and_then(Master::zone).or_else(|| platform::zone(set?));
    zone.map(str::to_owned).or_else(|| Some(json::digest(&platform::essence(set?)))).unwrap_or_default()
}

fn count_of(places: &[String], place: &str) -> usize {
    places.iter().filter(|other| *other == place).count()
}
