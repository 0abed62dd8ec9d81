//! Which slots there are, and which of them are coming or going.

use std::collections::BTreeSet;

use quorate_api::{Cause, ReplacementStep};

use super::{master::Master, ties::MAX_SLOTS};
use crate::plan::ledger::Ledger;

pub const FEWEST_SLOTS: usize = 3;

#[derive(Default)]
pub struct Slots {
    /// Those that should have a voter, even where both the set and the Machine are lost. Every rule that counts
    /// masters counts these: with a fourth slot that has no voter yet, two voters of three would look like a restore.
    pub held: Vec<u8>,
    /// Those that are new, until a master there has been a sound voter.
    pub adding: Vec<u8>,
    /// Those whose set or Machines are still to go.
    pub retiring: Vec<u8>,
    /// What status stores. A slot that is retiring stays in it, since it may yet be kept.
    pub live: BTreeSet<u8>,
}

impl Slots {
    /// `taken` are those with a set or a Machine, and None while either kind cannot be read.
    pub fn gather(ledger: &Ledger, taken: Option<&[u8]>, masters: &[Master]) -> Self {
        let records = || ledger.records().filter(|record| record.step != ReplacementStep::Settling);
        let mut retiring: Vec<_> = records().filter(|it| it.ends_its_slot()).map(|it| it.slot).collect();
        let mut live = remembered(ledger, taken);
        if let Some(taken) = taken {
            live.retain(|slot| taken.contains(slot) || !retiring.contains(slot));
            retiring.retain(|slot| taken.contains(slot));
        }
        let in_slot = |slot: u8| masters.iter().filter(move |master| master.slot == Some(slot));
        // With no record, it is a set that a stalled leader made, or else a master that a backup has brought back.
        let is_new = |slot: u8| match records().any(|it| it.slot == slot && it.cause == Cause::Added) {
            true => !in_slot(slot).any(Master::is_sound),
            false => !in_slot(slot).any(|master| master.has_had_a_node() || master.is_voter()),
        };
        let unlisted = taken.unwrap_or_default().iter().filter(|slot| !live.contains(slot));
        let (mut adding, found): (Vec<u8>, Vec<u8>) =
            unlisted.partition(|slot| live.len() >= FEWEST_SLOTS && is_new(**slot));
        live.extend(found);
        adding.retain(|slot| !retiring.contains(slot));

        let mut held: BTreeSet<_> = live.iter().copied().filter(|slot| !retiring.contains(slot)).collect();
        for slot in retiring.iter().copied().chain(0..MAX_SLOTS) {
            if held.len() < FEWEST_SLOTS {
                held.insert(slot);
            }
        }
        retiring.retain(|slot| !held.contains(slot));
        adding.retain(|slot| !held.contains(slot));
        Self { held: held.into_iter().collect(), adding, retiring, live }
    }

    /// The lowest first.
    pub fn unused(&self) -> impl Iterator<Item = u8> {
        (0..MAX_SLOTS)
            .filter(|slot| ![&self.held, &self.adding, &self.retiring].iter().any(|it| it.contains(slot)))
    }

    pub fn are_changing(&self) -> bool {
        !self.adding.is_empty() || !self.retiring.is_empty()
    }
}

fn remembered(ledger: &Ledger, taken: Option<&[u8]>) -> BTreeSet<u8> {
    match ledger.slots_of_version_1(taken.unwrap_or_default()) {
        _ if taken.is_some_and(<[u8]>::is_empty) => BTreeSet::new(),
        Some(slots) => slots.collect(),
        None => ledger.memory.slots.iter().copied().filter(|slot| *slot < MAX_SLOTS).collect(),
    }
}
