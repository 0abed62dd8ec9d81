//! Matches targets with masters, past and present.

use quorate_api::{FormerMachine, PoolSeat, TargetState};

use super::wanted::{belongs_in, depends_on};
use crate::{
    model::{BalancerId, Drains, Pool, Purpose, Takes, Target, TargetKey},
    plan::evidence::{master::Master, predecessors::had_address, roster::Roster},
    platform,
};

/// A pool whose targets are known.
pub struct KnownPool<'a> {
    pub balancer: BalancerId,
    pub pool: &'a Pool,
    /// Kept only for a pool with a purpose.
    pub seats: Vec<PoolSeat>,
}

impl KnownPool<'_> {
    /// Whether the master should be in it, until it goes.
    pub fn is_for(&self, master: &Master) -> bool {
        let is_admitted = (self.pool.purpose)
            .is_none_or(|it| admits(it, &self.seats, master, depends_on(master, &self.balancer)));
        belongs_in(master, &self.balancer) && can_join(master, self.pool) && is_admitted
    }

    /// Also true when no successor is to come to this pool.
    pub fn successor_serves(&self, master: &Master, roster: &Roster) -> bool {
        let Some(slot) = master.slot.filter(|slot| roster.sets.contains_key(slot)) else { return true };
        (roster.in_slot(slot).filter(|other| !is_going(other)))
            .any(|other| !self.is_for(other) || state_in(other, self.pool).serves())
    }

    /// How the master stands here, and why, unless the pool has nothing to do with it.
    fn standing(&self, master: &Master) -> Option<Standing> {
        if is_going(master) && self.pool.drains == Drains::Needlessly {
            return None;
        }
        let absent = (self.is_for(master) && !is_going(master)).then_some((TargetState::Absent, None));
        standing_in(master, self.pool).filter(|(state, _)| *state != TargetState::Absent).or(absent)
    }
}

/// A state, and a sentence on its cause if the balancer gives one.
pub type Standing = (TargetState, Option<&'static str>);

#[derive(Clone, Copy)]
pub enum TargetOwner<'a> {
    Master(&'a Master<'a>),
    Former(&'a FormerMachine),
}

/// Who is behind a target that should go. A target that was never a master's has nobody.
pub fn departing_owner_of<'a>(
    target: &Target,
    balancer: &BalancerId,
    roster: &'a Roster<'a>,
) -> Option<TargetOwner<'a>> {
    let masters = || roster.masters.iter().filter(|master| is_behind(master, target));
    if let Some(master) = masters().next() {
        return masters().all(is_going).then_some(TargetOwner::Master(master));
    }
    let former = roster.former.iter().find(|former| match &target.key {
        TargetKey::Address(address) => had_address(former, *address),
        TargetKey::Instance(instance) => former.instance.eq_ignore_ascii_case(instance),
    })?;
    // A reload can bring a former master back, but never in good health: that is its address's new owner.
    let is_back = matches!(balancer, BalancerId::Haproxy(_)) && target.state == TargetState::Unhealthy;
    (!former.cleared || is_back).then_some(TargetOwner::Former(former))
}

fn is_behind(master: &Master, target: &Target) -> bool {
    match &target.key {
        TargetKey::Address(address) => master.addresses.contains(address),
        // Azure does not keep the case of names.
        TargetKey::Instance(instance) => {
            platform::instance(master.machine).is_some_and(|own| own.eq_ignore_ascii_case(instance))
        }
    }
}

/// A provider can call a Machine failed while its instance runs, so that alone takes nothing out.
pub fn is_going(master: &Master) -> bool {
    master.is_released() || (master.machine.has_failed() && !master.node_is_ready())
}

/// A released master serves for as long as its Node is being drained, and on Azure its pods may need the public pool
/// to reach the internet. Without the last hook, nothing would be left to wait for the balancers afterwards.
pub fn still_serves(master: &Master) -> bool {
    master.is_released()
        && master.awaits_its_drain()
        && master.down_since().is_none()
        && master.machine.spec.lifecycle_hooks.has_departure_hook()
}

/// What to put the master in the pool as, once it is fit to be put in.
pub fn key_for(master: &Master, pool: &Pool, roster: &Roster) -> Option<TargetKey> {
    // Of a master's addresses, the one that etcd uses is known to be reachable. Without a voter list, the
    // Node's first is better than an empty pool.
    let of_node = master.addresses.first().filter(|_| roster.voters.is_err() && master.node.is_some());
    let best = master.voter_address.or(of_node.copied())?;
    match pool.takes {
        Takes::Instances => Some(TargetKey::Instance(platform::instance(master.machine)?.into())),
        takes => (std::iter::once(best).chain(master.addresses.iter().copied()))
            .find(|address| fits(takes, address))
            .map(TargetKey::Address),
    }
}

fn fits(takes: Takes, address: &std::net::IpAddr) -> bool {
    match takes {
        Takes::Ipv4 => address.is_ipv4(),
        Takes::Ipv6 => address.is_ipv6(),
        Takes::Addresses | Takes::Instances => true,
    }
}

/// Whether the master has an address of the family that the pool takes.
fn can_join(master: &Master, pool: &Pool) -> bool {
    master.addresses.is_empty() || master.addresses.iter().any(|address| fits(pool.takes, address))
}

fn standing_in(master: &Master, pool: &Pool) -> Option<Standing> {
    pool.targets
        .iter()
        .filter(|target| is_behind(master, target))
        .map(|target| (target.state, target.cause))
        .min()
}

pub fn state_in(master: &Master, pool: &Pool) -> TargetState {
    standing_in(master, pool).map_or(TargetState::Absent, |(state, _)| state)
}

/// The worst in the pools. A master that need not be in them is Absent once it is in none.
pub fn standing_across(master: &Master, pools: &[KnownPool]) -> Standing {
    let standings = pools.iter().filter_map(|pool| pool.standing(master));
    let worst = standings.max_by_key(|(state, _)| (*state == TargetState::Absent, *state));
    worst.unwrap_or((TargetState::Absent, None))
}

/// Whether the master's slot has a seat, or its peers' seats speak for it. `is_named` says that its providerSpec
/// names the balancer.
fn admits(purpose: Purpose, seats: &[PoolSeat], master: &Master, is_named: bool) -> bool {
    let has_a_seat = seats.iter().any(|seat| Some(seat.slot) == master.slot.map(i32::from));
    has_a_seat
        || match purpose {
            Purpose::Api => is_named || !seats.is_empty(),
            Purpose::Other => seats.len() >= 2,
            // The provider can have put a master in another slot's.
            Purpose::Ssh => false,
        }
}
