//! The masters, the voters and the slots, and how they belong together.

use std::{collections::BTreeMap, net::IpAddr};

use quorate_api::{FormerMachine, Time};

use super::{
    etcd::{self, Gap, Voter},
    master::Master,
    predecessors::{self, had_address},
    slots::Slots,
    ties::{self, MAX_SLOTS},
};
use crate::{
    model::{Budget, MachineSet, Node, Snapshot, internal_ips},
    plan::ledger::Ledger,
    platform::{self, Architecture},
};

pub struct Roster<'a> {
    /// By slot, and oldest first within one. Those with no slot come last, by name.
    pub masters: Vec<Master<'a>>,
    pub sets: BTreeMap<u8, &'a MachineSet>,
    pub slots: Slots,
    pub former: Vec<FormerMachine>,
    /// Known only when the Machines, Nodes and guards are known too.
    pub voters: Result<Vec<Voter<'a>>, Gap<'a>>,
    pub budget: Result<&'a Budget, Gap<'a>>,
    /// The member whose removal some leader may yet send.
    pub removing: Option<String>,
    /// The Machines by the IDs under which they last voted.
    known_members: BTreeMap<&'a str, &'a str>,
    stray_nodes: Vec<&'a Node>,
}

/// A voter or a master Node that belongs to no Machine.
#[derive(Clone, Copy)]
pub enum Stray<'a> {
    Voter(&'a Voter<'a>),
    Node(&'a Node),
}

impl<'a> Roster<'a> {
    pub fn gather(snapshot: &'a Snapshot, ledger: &Ledger<'a>) -> Self {
        let sets: BTreeMap<_, _> = (snapshot.machine_sets.iter().flatten())
            .filter_map(|set| Some((set.slot().filter(|slot| *slot < MAX_SLOTS)?, set)))
            .collect();
        let machines = snapshot.machines.as_deref().unwrap_or_default();
        let nodes = snapshot.nodes.as_deref().unwrap_or_default();
        let mut masters: Vec<_> =
            machines.iter().map(|it| ties::master_of(it, snapshot, ledger, &sets)).collect();
        // An installer's masters are born a second apart in any order, so age only orders those of one slot.
        masters.sort_by_key(|master| {
            (master.slot.is_none(), master.slot.map(|slot| (slot, master.created_at())), master.name())
        });

        let voters = etcd::voters(snapshot);
        let former = predecessors::former_machines(snapshot, ledger);
        for voter in voters.iter().flatten() {
            // An address that was used again can fit two Machines. Unless the member is known to be the earlier
            // one's, both count as voters, which holds both.
            for master in masters.iter_mut().filter(|master| master.addresses.contains(&voter.address)) {
                if !predecessors::left_behind(voter, master, &former, ledger) {
                    master.voter_address = Some(voter.address);
                    master.members.push(voter.member);
                }
            }
        }
        let has_master =
            |node: &Node| masters.iter().any(|master| master.node.is_some_and(|own| own == node));
        let is_taken = |slot: &u8| sets.contains_key(slot) || masters.iter().any(|it| it.slot == Some(*slot));
        let taken: Vec<_> = (0..MAX_SLOTS).filter(is_taken).collect();
        let is_known = snapshot.machines.is_ok() && snapshot.machine_sets.is_ok();
        Self {
            slots: Slots::gather(ledger, is_known.then_some(&taken), &masters),
            removing: still_a_member(ledger.memory.removing, snapshot, &voters),
            stray_nodes: nodes.iter().filter(|node| !has_master(node)).collect(),
            known_members: ledger.memory.identities.iter().map(|it| (it.member, it.name)).collect(),
            former,
            budget: etcd::budget(snapshot),
            masters,
            sets,
            voters,
        }
    }

    /// Oldest first.
    pub fn in_slot(&self, slot: u8) -> impl DoubleEndedIterator<Item = &Master<'a>> {
        self.masters.iter().filter(move |master| master.slot == Some(slot))
    }

    pub fn slot_is_taken(&self, slot: u8) -> bool {
        self.sets.contains_key(&slot) || self.in_slot(slot).next().is_some()
    }

    pub fn adoption_has_begun(&self) -> bool {
        (0..MAX_SLOTS).any(|slot| self.slot_is_taken(slot))
    }

    /// Those that should have a voter.
    pub fn slots(&self) -> impl ExactSizeIterator<Item = u8> + Clone {
        self.slots.held.iter().copied()
    }

    /// The master that votes for the slot, and of two the one that stays.
    pub fn holder_of(&self, slot: u8) -> Option<&Master<'a>> {
        self.in_slot(slot).max_by_key(|master| master.is_voter())
    }

    pub fn undeleted_in(&self, slot: u8) -> impl Iterator<Item = &Master<'a>> {
        self.in_slot(slot).filter(|master| !master.is_deleting())
    }

    pub fn is_retiring(&self, master: &Master) -> bool {
        master.slot.is_some_and(|slot| self.slots.retiring.contains(&slot))
    }

    pub fn masters_of(&self, voter: &Voter) -> impl Iterator<Item = &Master<'a>> {
        self.masters.iter().filter(|master| master.members.contains(&voter.member))
    }

    pub fn is_healthy(&self, voter: &Voter) -> bool {
        self.masters_of(voter).next().is_some() && self.masters_of(voter).all(Master::is_healthy_voter)
    }

    /// Healthy, and in no danger of a removal that is in flight.
    pub fn can_count_on(&self, voter: &Voter) -> bool {
        self.is_healthy(voter) && self.removing.as_deref() != Some(voter.member)
    }

    pub fn voter(&self, member: &str) -> Option<&Voter<'a>> {
        self.voters.iter().flatten().find(|voter| voter.member == member)
    }

    pub fn healthy_voters(&self) -> usize {
        self.voters.iter().flatten().filter(|voter| self.is_healthy(voter)).count()
    }

    /// The voters that would be left without this master.
    pub fn voters_besides(&self, master: &Master) -> impl Iterator<Item = &Voter<'a>> {
        self.voters.iter().flatten().filter(|voter| !master.members.contains(&voter.member))
    }

    pub fn unhealthy_voters(&self, besides: Option<&Master>) -> impl Iterator<Item = &Voter<'a>> {
        let is_left_out =
            move |voter: &Voter| besides.is_some_and(|master| master.members.contains(&voter.member));
        self.voters.iter().flatten().filter(move |voter| !is_left_out(voter) && !self.is_healthy(voter))
    }

    pub fn voters_with_no_ready_guard(&self) -> impl Iterator<Item = &Voter<'a>> {
        self.voters
            .iter()
            .flatten()
            .filter(|voter| !self.masters_of(voter).any(|master| master.guard_is_ready))
    }

    /// That of a master that has run there, or else in another slot.
    pub fn architecture_of(&self, slot: u8) -> Option<Architecture> {
        let mut proven = self.in_slot(slot).chain(&self.masters).filter(|master| master.has_had_a_node());
        proven.find_map(|master| platform::architecture(master.machine.provider_spec(), master.node))
    }

    /// The last time at which a master came, went or turned healthy, by the objects' own times.
    pub fn last_movement(&self) -> Option<Time> {
        let times = self.masters.iter().flat_map(|master| {
            [
                Some(master.created_at()),
                master.machine.metadata.deletion_timestamp,
                master.released_at,
                master.node.map(|node| node.metadata.creation_timestamp),
                master.guard_changed_at.filter(|_| master.guard_is_ready),
            ]
        });
        times.flatten().max()
    }

    /// The other masters whose cordons keep the Machine API from starting this one's drain.
    pub fn blocks_drain_of(&self, master: &Master) -> impl Iterator<Item = &Master<'a>> {
        let is_blockable = master.node.is_some()
            && !master.is_cordoned()
            && !master.machine.status.conditions.is_true("Drained");
        self.masters.iter().filter(move |other| is_blockable && other.is_cordoned())
    }

    pub fn strays(&self) -> impl Iterator<Item = Stray<'_>> {
        self.stray_voters().map(Stray::Voter).chain(self.stray_nodes.iter().map(|node| Stray::Node(node)))
    }

    pub fn stray_voters(&self) -> impl Iterator<Item = &Voter<'a>> {
        self.voters.iter().flatten().filter(|voter| self.masters_of(voter).next().is_none())
    }

    /// A master that came back with another address, and its member, which etcd still lists at the old one.
    pub fn moved_master(&self) -> Option<(&Master<'a>, &Voter<'a>)> {
        self.stray_voters().find_map(|voter| {
            let name = self.known_members.get(voter.member)?;
            let master = self.masters.iter().find(|it| it.name() == *name && !it.addresses.is_empty())?;
            Some((master, voter))
        })
    }

    pub fn has_a_ready_stray_at(&self, address: IpAddr) -> bool {
        let is_there = |node: &Node| internal_ips(&node.status.addresses).any(|ip| ip == address);
        self.stray_nodes.iter().any(|node| node.is_ready() && is_there(node))
    }

    /// Whether any is not what a master that quorate saw leave has left behind.
    pub fn has_unknown_strays(&self) -> bool {
        let was_ours = |ip| self.former.iter().any(|former| had_address(former, ip));
        self.strays().any(|stray| match stray {
            Stray::Voter(voter) => !was_ours(voter.address),
            Stray::Node(node) => !internal_ips(&node.status.addresses).any(was_ours),
        })
    }
}

/// Without etcd's own list a learner counts as gone, since its removal cannot cost quorum.
fn still_a_member(id: &str, snapshot: &Snapshot, voters: &Result<Vec<Voter>, Gap>) -> Option<String> {
    let is_there = match (&snapshot.members, voters) {
        (Some(Ok(etcd)), _) => etcd.is_split || etcd.members.iter().any(|member| member.id == id),
        (_, Ok(voters)) => voters.iter().any(|voter| voter.member == id),
        (_, Err(_)) => true,
    };
    (is_there && !id.is_empty()).then(|| id.into())
}
