//! Matches targets with masters, past and present.

use quorate_api::{FormerMachine, TargetState};

use super::wanted::belongs_in;
use crate::{
    model::{BalancerId, Pool, Takes, Target, TargetKey},
    plan::evidence::{master::Master, predecessors::had_address, roster::Roster},
    platform,
};

#[derive(Clone, Copy)]
pub enum Leaver<'a> {
    Master(&'a Master<'a>),
    Former(&'a FormerMachine),
}

/// Who is behind a target that should go. A target that was never a master's has nobody.
pub fn leaver_at<'a>(target: &Target, balancer: &BalancerId, roster: &'a Roster<'a>) -> Option<Leaver<'a>> {
    let masters = || roster.masters.iter().filter(|master| is_behind(master, target));
    if let Some(master) = masters().next() {
        return masters().all(is_going).then_some(Leaver::Master(master));
    }
    let former = roster.former.iter().find(|former| match &target.key {
        TargetKey::Address(address) => had_address(former, *address),
        TargetKey::Instance(instance) => former.instance.eq_ignore_ascii_case(instance),
    })?;
    // A reload can bring a former master back, but never in good health: that is its address's new owner.
    let is_back = matches!(balancer, BalancerId::Haproxy(_)) && target.state == TargetState::Unhealthy;
    (!former.cleared || is_back).then_some(Leaver::Former(former))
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

pub fn serves(state: TargetState) -> bool {
    matches!(state, TargetState::Healthy | TargetState::Registered)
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
pub fn can_join(master: &Master, pool: &Pool) -> bool {
    master.addresses.is_empty() || master.addresses.iter().any(|address| fits(pool.takes, address))
}

pub fn state_in(master: &Master, pool: &Pool) -> TargetState {
    let states = pool.targets.iter().filter(|target| is_behind(master, target)).map(|target| target.state);
    states.min().unwrap_or(TargetState::Absent)
}

/// The worst of its states in the pools. A master that need not be in them is Absent once it is in none.
pub fn state_across(master: &Master, pools: &[Pool], must_be_in: bool) -> TargetState {
    let states = pools.iter().filter(|pool| can_join(master, pool)).map(|pool| state_in(master, pool));
    states.filter(|state| must_be_in || *state != TargetState::Absent).max().unwrap_or(TargetState::Absent)
}

/// Also true when no successor is to come to this pool.
pub fn successor_serves(master: &Master, balancer: &BalancerId, pool: &Pool, roster: &Roster) -> bool {
    let Some(slot) = master.slot.filter(|slot| roster.sets.contains_key(slot)) else { return true };
    (roster.in_slot(slot).filter(|other| !is_going(other)))
        .any(|other| !belongs_in(other, balancer) || !can_join(other, pool) || serves(state_in(other, pool)))
}
