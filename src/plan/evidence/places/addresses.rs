//! The fixed addresses that masters have, had or may be given, and who has each.
//!
//! They come from `spareAddresses`, IPAddresses and `ipAddrs`. What Machines and Nodes report only ever rules one out,
//! since it can hold the API's own address.

use std::{collections::BTreeSet, net::IpAddr};

use chrono::TimeDelta;
use quorate_api::{FixedAddress, SpareAddress};
use serde_json::Value;

use super::{
    address_records::{Records, is_ours},
    room::{Accepts, Lack, Occupant, Passing, Place, Room},
    spares::{self, Fixed},
};
use crate::{
    model::{AddressClaim, Machine, PoolRef, Snapshot, Unreadable},
    plan::{
        evidence::{master::Master, members::Members, roster::Roster},
        terms::{Clock, SpecFault},
    },
    platform::{self, PoolEntry},
};

/// The voter list lags etcd. An entry that came once the address was given again would pass for the new master's vote.
const MEMBER_SHOWS_WITHIN: TimeDelta = TimeDelta::seconds(60);

pub struct Addresses<'a> {
    pub records: Records<'a>,
    /// In the order in which they are given out. Switches remember an address, so the longest unused goes first.
    entries: Vec<Entry<'a>>,
    /// Why entries of `spareAddresses` are refused.
    pub invalid: Vec<SpecFault>,
    /// The spares for a network that no master or set has, which a failure domain may yet bring.
    pub unused: Vec<Fixed>,

    pub to_store: Vec<FixedAddress>,
    unknown: Option<&'a Unreadable>,
}

struct Entry<'a> {
    fixed: Fixed,
    /// Empty for a spare that no master has had.
    last_master: String,
    is_spare: bool,
    /// It was a spare, and the spec no longer lists it.
    is_withdrawn: bool,
    occupant: Occupant<'a>,
}

impl Entry<'_> {
    fn new(fixed: Fixed, last_master: &str, is_spare: bool) -> Self {
        Self {
            fixed,
            last_master: last_master.into(),
            is_spare,
            is_withdrawn: false,
            occupant: Occupant::Stranger,
        }
    }
}

struct Want<'s> {
    entry: PoolEntry<'s>,
    /// None where no master has had an address in that position.
    is_ipv4: Option<bool>,
}

pub struct Allotment<'a> {
    pub claim: &'a AddressClaim,
    pub pool: PoolRef,
    pub fixed: Fixed,
    /// Whether its IPAddress has been made.
    pub is_reserved: bool,
}

impl<'a> Addresses<'a> {
    pub(super) fn gather(
        snapshot: &'a Snapshot,
        spares: &[SpareAddress],
        stored: &[FixedAddress],
        roster: &Roster<'a>,
        members: &Members,
        clock: &Clock,
    ) -> Self {
        let records = Records::of(snapshot);
        let unknown = records.check_readable().err();
        let mut all = Self {
            records,
            entries: Vec::new(),
            invalid: Vec::new(),
            unused: Vec::new(),
            to_store: stored.to_vec(),
            unknown,
        };
        if all.unknown.is_some() {
            return all;
        }
        all.recall(stored, spares, roster);
        all.invalid = all.take_in(spares, roster);
        all.to_store.clear();
        for entry in &mut all.entries {
            let (ip, last_master) = (entry.fixed.ip(), &entry.last_master);
            let was_never_listed =
                roster.former.iter().any(|it| it.name == *last_master && it.member.is_empty());
            let known = stored.iter().find(|it| it.machine == *last_master).and_then(|it| it.freed_at);
            let freed_at = was_never_listed.then(|| known.map_or(clock.timestamp(), |it| clock.past(it)));
            entry.occupant = match records.occupant(ip, last_master, roster, members) {
                _ if entry.is_withdrawn => Occupant::Stranger,
                Occupant::Nobody if freed_at.is_some_and(|it| !clock.has_passed(it, MEMBER_SHOWS_WITHIN)) => {
                    Occupant::Passing(Passing::UnlistedMemberOf(last_master.clone()))
                }
                occupant => occupant,
            };
            let record = FixedAddress { freed_at, ..entry.fixed.stored(last_master, entry.is_spare) };
            all.to_store.extend((!last_master.is_empty()).then_some(record));
        }
        all
    }

    /// Those of former masters as status has them, and then those of the present ones.
    fn recall(&mut self, stored: &[FixedAddress], spares: &[SpareAddress], roster: &Roster<'a>) {
        let read = |it: &FixedAddress| Fixed::new(&it.address, &it.gateway, &it.network);
        self.entries =
            stored.iter().filter_map(|it| Some(Entry::new(read(it)?, &it.machine, it.spare))).collect();
        for master in &roster.masters {
            for fixed in self.held_by(master.machine) {
                let known = self.entries.extract_if(.., |it| it.fixed.ip() == fixed.ip()).last();
                let is_it = |it: &SpareAddress| {
                    Fixed::new(&it.address, "", "").is_some_and(|it| it.ip() == fixed.ip())
                };
                let was_given =
                    || spares.iter().any(is_it) && self.records.objects_at(fixed.ip()).any(is_ours);
                let is_spare = known.map_or_else(was_given, |it| it.is_spare);
                self.entries.push(Entry::new(fixed, master.name(), is_spare));
            }
        }
    }

    /// Adds the spares that are in order, and forgets those that the spec has dropped. Gives the refusals.
    fn take_in(&mut self, spares: &[SpareAddress], roster: &Roster) -> Vec<SpecFault> {
        let specs = roster.masters.iter().map(|it| it.machine.provider_spec());
        let networks = networks_of(specs.chain(roster.sets.values().map(|set| set.provider_spec())));
        let (mut refusals, mut listed, mut fresh) = (Vec::new(), BTreeSet::new(), Vec::new());
        for spare in spares {
            let peers: Vec<_> = self.entries.iter().map(|entry| &entry.fixed).collect();
            let judged = spares::read(spare, &networks, &peers).and_then(|fixed| {
                let known = self.entries.iter().find(|it| it.fixed.ip() == fixed.ip());
                let (last_master, was_given) = known.map_or(("", false), |it| (&it.last_master, it.is_spare));
                let of_a_master =
                    || self.records.master_side_user(fixed.ip(), last_master, roster).filter(|_| !was_given);
                match self.records.stranger_at(fixed.ip(), last_master, roster).or_else(of_a_master) {
                    _ if !listed.insert(fixed.ip()) => Err("is listed twice".into()),
                    Some(user) => Err(format!("is in use by {user}")),
                    None => Ok(fixed),
                }
            });
            match judged {
                Ok(fixed) => match self.entries.iter_mut().find(|it| it.fixed.ip() == fixed.ip()) {
                    Some(known) => (known.fixed, known.is_spare) = (fixed, true),
                    None if networks.contains(&fixed.network.as_str()) => fresh.push(fixed),
                    None => self.unused.push(fixed),
                },
                Err(fault) => refusals.push(SpecFault::new(
                    format!("{} in spec.spareAddresses {fault}.", spare.address),
                    "Correct or remove that entry.",
                )),
            }
        }
        self.entries.splice(0..0, fresh.into_iter().map(|fixed| Entry::new(fixed, "", true)));
        for entry in &mut self.entries {
            entry.is_withdrawn = entry.is_spare && !listed.contains(&entry.fixed.ip());
        }
        self.entries
            .retain(|it| !it.is_withdrawn || roster.masters.iter().any(|m| m.name() == it.last_master));
        refusals
    }

    /// Another IPAM's addresses are not quorate's to give out again.
    fn held_by(&self, machine: &Machine) -> Vec<Fixed> {
        let (provider_spec, name) = (machine.provider_spec(), &machine.metadata.name);
        let pinned = platform::pinned_addresses(provider_spec)
            .map(|it| Fixed::new(it.address, it.gateway, it.network));
        let claimed =
            platform::pool_entries(provider_spec).filter(PoolEntry::is_the_installers).map(|entry| {
                let spec = &self.records.bound_to(&entry.claim_name(name))?.spec;
                Fixed::new(&format!("{}/{}", spec.address, spec.prefix), &spec.gateway, entry.network)
            });
        pinned.chain(claimed).flatten().collect()
    }

    pub(super) fn is_awaited_by(&self, master: &Master) -> bool {
        platform::pool_entries(master.machine.provider_spec()).any(|entry| {
            match self.records.claim(&entry.claim_name(master.name())) {
                Some(claim) => claim.bound_to().is_none(),
                // A providerSpec that is wrong keeps the provider from coming as far as a claim.
                None => self.unknown.is_some(),
            }
        })
    }

    pub(super) fn room_for(
        &self,
        provider_specs: &[&Value],
        accepts: Accepts,
    ) -> Result<Room<'a>, &'a Unreadable> {
        let wanted: Vec<_> = provider_specs.iter().flat_map(|it| self.wanted_by(it)).collect();
        if wanted.is_empty() {
            return Ok(Room::Found(Vec::new()));
        }
        self.check_known()?;
        if !self.records.serves_claims() {
            return Ok(Room::Lacking(Lack::Claims));
        }
        let mut chosen: Vec<&Entry> = Vec::new();
        for want in &wanted {
            let taken: Vec<_> = chosen.iter().map(|it| it.fixed.ip()).collect();
            let mut fitting = self.fitting(want, &taken).filter(|it| accepts(&it.occupant));
            match fitting.clone().find(|it| it.occupant == Occupant::Nobody).or_else(|| fitting.next()) {
                Some(entry) => chosen.push(entry),
                None => {
                    return Ok(Room::Lacking(Lack::Address {
                        network: want.entry.network.into(),
                        is_ipv4: want.is_ipv4,
                    }));
                }
            }
        }
        let place =
            |it: &&Entry<'a>| Place { name: it.fixed.ip().to_string(), occupant: it.occupant.clone() };
        Ok(Room::Found(chosen.iter().map(place).collect()))
    }

    /// An address for each of the master's unbound claims, or None: half of what two Machines need serves neither.
    /// `taken` are those that this plan gives to other masters.
    pub fn allot(&self, master: &Master<'a>, taken: &[IpAddr]) -> Option<Vec<Allotment<'a>>> {
        let (mut allotted, mut taken) = (Vec::new(), taken.to_vec());
        for want in self.wanted_by(master.machine.provider_spec()) {
            let claim = self.records.claim(&want.entry.claim_name(master.name()))?;
            if claim.bound_to().is_some() {
                continue;
            }
            let reserved = |entry: &Entry| self.records.reservation(entry.fixed.ip(), claim);
            let is_its_own =
                |it: &&Entry| it.occupant == Occupant::Master(master.name()) && reserved(it).is_some();
            let mut fitting = self.fitting(&want, &taken);
            let entry = fitting
                .clone()
                .find(is_its_own)
                .or_else(|| fitting.find(|it| it.occupant == Occupant::Nobody))?;
            taken.push(entry.fixed.ip());
            let (fixed, is_reserved) = (entry.fixed.clone(), reserved(entry).is_some());
            allotted.push(Allotment { claim, pool: want.entry.pool, fixed, is_reserved });
        }
        Some(allotted)
    }

    pub fn check_known(&self) -> Result<(), &'a Unreadable> {
        self.unknown.map_or(Ok(()), Err)
    }

    fn fitting(
        &self,
        want: &Want,
        taken: &[IpAddr],
    ) -> impl Iterator<Item = &Entry<'a>> + Clone + use<'_, 'a> {
        let fits = |fixed: &Fixed| {
            fixed.network == want.entry.network
                && want.is_ipv4.is_none_or(|is_ipv4| is_ipv4 == fixed.ip().is_ipv4())
                && !taken.contains(&fixed.ip())
        };
        self.entries.iter().filter(|it| fits(&it.fixed)).collect::<Vec<_>>().into_iter()
    }

    /// A claim does not say which family it is for, so the first on a network takes that of a peer's first address
    /// there, and so on.
    fn wanted_by<'s>(&self, provider_spec: &'s Value) -> Vec<Want<'s>> {
        let mut wanted: Vec<Want> = Vec::new();
        for entry in platform::pool_entries(provider_spec).filter(PoolEntry::is_the_installers) {
            let used: Vec<_> = (self.entries.iter())
                .filter(|it| !it.last_master.is_empty() && it.fixed.network == entry.network)
                .collect();
            let peer =
                used.chunk_by(|one, next| one.last_master == next.last_master).max_by_key(|it| it.len());
            let position = wanted.iter().filter(|it| it.entry.network == entry.network).count();
            let is_ipv4 = peer.and_then(|it| it.get(position)).map(|it| it.fixed.ip().is_ipv4());
            wanted.push(Want { entry, is_ipv4 });
        }
        wanted
    }
}

fn networks_of<'s>(provider_specs: impl Iterator<Item = &'s Value>) -> Vec<&'s str> {
    let of_one = |spec| {
        let pooled = platform::pool_entries(spec).filter(PoolEntry::is_the_installers).map(|it| it.network);
        pooled.chain(platform::pinned_addresses(spec).map(|it| it.network))
    };
    provider_specs.flat_map(of_one).collect::<BTreeSet<_>>().into_iter().collect()
}
