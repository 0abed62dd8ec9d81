//! What a new master needs on premises, and of which there are only so many: a host, or fixed addresses.

mod address_records;
mod addresses;
mod hosts;
mod room;
mod spares;

pub use address_records::object_name;
pub use addresses::{Addresses, Allotment};
pub use hosts::Hosts;
use quorate_api::SpareAddress;
pub use room::{Accepts, Lack, Need, Occupant, Passing, Place, Room};
use serde_json::Value;

use super::{master::Master, members::Members, roster::Roster};
use crate::{
    model::{Snapshot, Unreadable},
    plan::{ledger::Ledger, terms::Clock},
};

pub struct Places<'a> {
    pub hosts: Hosts<'a>,
    pub addresses: Addresses<'a>,
}

impl<'a> Places<'a> {
    pub fn gather(
        snapshot: &'a Snapshot,
        spares: &[SpareAddress],
        ledger: &Ledger,
        roster: &Roster<'a>,
        members: &Members,
        clock: &Clock,
    ) -> Self {
        Self {
            hosts: Hosts::gather(snapshot),
            addresses: Addresses::gather(
                snapshot,
                spares,
                ledger.memory.fixed_addresses,
                roster,
                members,
                clock,
            ),
        }
    }

    pub fn room_for(&self, provider_spec: &Value, accepts: Accepts) -> Result<Room<'a>, &'a Unreadable> {
        self.room_for_all(&[provider_spec], accepts)
    }

    /// For a Machine from each of these at once.
    pub fn room_for_all(
        &self,
        provider_specs: &[&Value],
        accepts: Accepts,
    ) -> Result<Room<'a>, &'a Unreadable> {
        match self.hosts.room_for(provider_specs, accepts)? {
            Some(room) => Ok(room),
            None => self.addresses.room_for(provider_specs, accepts),
        }
    }

    /// What this Machine has yet to be given, if it is new.
    pub fn awaited_by(&self, master: &Master) -> Option<Need> {
        let machine = master.machine;
        let is_new = !master.has_had_a_node() && machine.spec.provider_id.is_empty() && !machine.has_failed();
        match () {
            () if !is_new || master.is_deleting() => None,
            () if self.hosts.is_awaited_by(master) => Some(Need::Host),
            () => self.addresses.is_awaited_by(master).then_some(Need::Address),
        }
    }
}
