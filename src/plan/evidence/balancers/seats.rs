//! Which slots belong in which of an Azure balancer's pools. Not every pool is for every master: on ARO, `ssh-1`
//! holds the master of slot 1 and no other.
//!
//! A dead master's NIC can go before its successor votes, and leave such a pool empty. So status remembers the seats.

use quorate_api::{PoolSeat, TargetState};

use super::targets::state_in;
use crate::{
    model::{Pool, Purpose},
    plan::evidence::{master::Master, roster::Roster, ties::MAX_SLOTS},
};

pub fn seats_in(pool: &Pool, balancer: &str, roster: &Roster, stored: &[PoolSeat]) -> Vec<PoolSeat> {
    let stored: Vec<_> = stored
        .iter()
        .filter(|seat| seat.load_balancer == balancer && seat.pool == pool.id)
        .cloned()
        .collect();
    let seat_of = |slot: u8| {
        let old = stored.iter().find(|seat| seat.slot == i32::from(slot));
        let is_holder = |master: &Master| old.is_some_and(|seat| seat.machine == master.name());
        let inside = roster.in_slot(slot).filter(|master| state_in(master, pool) != TargetState::Absent);
        if let Some(master) = inside.max_by_key(|master| is_holder(master)) {
            let (load_balancer, pool, machine) = (balancer.into(), pool.id.clone(), master.name().into());
            return Some(PoolSeat { load_balancer, pool, slot: slot.into(), machine });
        }
        // A person has taken a sound master out, which gives its successor no claim.
        let is_given_up = pool.purpose != Some(Purpose::Api)
            && roster.in_slot(slot).any(|it| is_holder(it) && it.is_healthy_voter() && !it.is_deleting());
        old.filter(|_| !is_given_up).cloned()
    };
    (0..MAX_SLOTS).filter_map(seat_of).collect()
}
