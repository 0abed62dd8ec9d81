//! What the cluster's objects say of one address.

use std::net::IpAddr;

use super::room::{Occupant, Passing};
use crate::{
    model::{Address, AddressClaim, ClaimedAddress, Machine, Snapshot, Unreadable},
    plan::{
        evidence::{master::Master, members::Members, roster::Roster},
        terms::marks,
    },
    platform::{self, INSTALLER_GROUP},
};

/// The first release whose etcd operator keeps the voter list true with two members.
const VOTER_LIST_THAWS: (u32, u32) = (4, 18);

/// The IPAddresses that quorate makes are named after their addresses, so that not even two leaders give one twice.
pub fn object_name(ip: IpAddr) -> String {
    match ip {
        IpAddr::V4(ip) => format!("quorate-{ip}"),
        IpAddr::V6(ip) => format!("quorate-{}", ip.segments().map(|part| format!("{part:x}")).join("-")),
    }
}

pub fn is_ours(address: &ClaimedAddress) -> bool {
    marks::is_managed_by_us(&address.metadata)
}

fn is_claim_of(claim: &str, machine: &str) -> bool {
    claim.strip_prefix(machine).is_some_and(|rest| rest.starts_with("-claim-"))
}

fn reports(addresses: &[Address], ip: IpAddr) -> bool {
    addresses.iter().any(|it| it.address.parse() == Ok(ip))
}

fn uses(machine: &Machine, ip: IpAddr) -> bool {
    let is_it = |text: &str| text.split('/').next().is_some_and(|it| it.parse() == Ok(ip));
    reports(&machine.status.addresses, ip)
        || platform::pinned_addresses(machine.provider_spec()).any(|it| is_it(it.address))
}

#[derive(Clone, Copy)]
pub struct Records<'a>(&'a Snapshot);

impl<'a> Records<'a> {
    pub(super) fn of(snapshot: &'a Snapshot) -> Self {
        Self(snapshot)
    }

    pub(super) fn check_readable(self) -> Result<(), &'a Unreadable> {
        let (snapshot, own) = (self.0, &self.0.on_premises);
        snapshot.machines.as_ref().and(snapshot.machine_sets.as_ref()).and(snapshot.nodes.as_ref())?;
        own.claims.as_ref().and(own.addresses.as_ref())?;
        own.worker_machines.as_ref().and(own.worker_nodes.as_ref())?;
        Ok(())
    }

    pub(super) fn serves_claims(self) -> bool {
        self.0.on_premises.serves_claims
    }

    fn claims(self) -> impl Iterator<Item = &'a AddressClaim> {
        self.0.on_premises.claims.iter().flatten()
    }

    fn objects(self) -> impl Iterator<Item = &'a ClaimedAddress> {
        self.0.on_premises.addresses.iter().flatten()
    }

    pub fn claim(self, name: &str) -> Option<&'a AddressClaim> {
        self.claims().find(|claim| claim.metadata.name == name)
    }

    pub(super) fn bound_to(self, claim: &str) -> Option<&'a ClaimedAddress> {
        let name = self.claim(claim)?.bound_to()?;
        self.objects().find(|it| it.metadata.name == name)
    }

    pub(super) fn objects_at(self, ip: IpAddr) -> impl Iterator<Item = &'a ClaimedAddress> {
        self.objects().filter(move |it| it.spec.address.parse() == Ok(ip))
    }

    pub(super) fn reservation(self, ip: IpAddr, claim: &AddressClaim) -> Option<&'a ClaimedAddress> {
        let is_for_it =
            |it: &ClaimedAddress| it.metadata.owner_references.iter().any(|by| by.uid == claim.metadata.uid);
        self.objects_at(ip).find(|it| is_ours(it) && is_for_it(it) && !it.metadata.is_deleting())
    }

    /// Those of quorate's whose claim was bound to another. While it is unbound, a stalled leader may yet bind it.
    pub fn surplus(self) -> impl Iterator<Item = &'a ClaimedAddress> {
        self.objects().filter(move |address| {
            let bound_to = self.claim(&address.spec.claim_ref.name).and_then(AddressClaim::bound_to);
            is_ours(address)
                && !address.metadata.is_deleting()
                && bound_to.is_some_and(|it| it != address.metadata.name)
        })
    }

    /// The worker or the other IPAM that has it.
    pub(super) fn stranger_at(self, ip: IpAddr, last_master: &str, roster: &Roster) -> Option<String> {
        let own = &self.0.on_premises;
        let machine = own.worker_machines.iter().flatten().find(|it| it.addresses.contains(&ip));
        let node = || own.worker_nodes.iter().flatten().find(|it| it.addresses.contains(&ip));
        // Nothing deletes the installer's IPAddresses.
        let is_left_over = |address: &ClaimedAddress| {
            let is_in_force = |claim: &AddressClaim| {
                let name = &claim.metadata.name;
                let mut gone = roster.former.iter().map(|it| it.name.as_str()).chain([last_master]);
                // Whoever makes an IPAddress binds the claim a moment later.
                claim
                    .bound_to()
                    .map_or(*name == address.spec.claim_ref.name, |it| it == address.metadata.name)
                    && !gone.any(|machine| is_claim_of(name, machine))
            };
            address.spec.pool_ref.api_group == INSTALLER_GROUP && !self.claims().any(is_in_force)
        };
        let object = || {
            self.objects_at(ip)
                .find(|it| !is_ours(it) && !is_left_over(it) && master_of(it, roster).is_none())
        };
        (machine.map(|it| format!("Machine {}", it.name)))
            .or_else(|| Some(format!("Node {}", node()?.name)))
            .or_else(|| Some(format!("IPAddress {}", object()?.metadata.name)))
    }

    pub(super) fn master_side_user(self, ip: IpAddr, last_master: &str, roster: &Roster) -> Option<String> {
        let machine = self.master_at(ip, last_master, roster).map(|it| format!("Machine {}", it.name()));
        machine.or_else(|| self.master_node_at(ip))
    }

    fn master_at<'r, 'm>(
        self,
        ip: IpAddr,
        last_master: &str,
        roster: &'r Roster<'m>,
    ) -> Option<&'r Master<'m>> {
        let has_it =
            |it: &&Master| it.name() == last_master || it.addresses.contains(&ip) || uses(it.machine, ip);
        let by_another_ipam =
            || self.objects_at(ip).filter(|it| !is_ours(it)).find_map(|it| master_of(it, roster));
        roster.masters.iter().find(has_it).or_else(by_another_ipam)
    }

    fn master_node_at(self, ip: IpAddr) -> Option<String> {
        let node = self.0.nodes.iter().flatten().find(|it| reports(&it.status.addresses, ip))?;
        Some(format!("Node {}", node.metadata.name))
    }

    pub(super) fn occupant(
        self,
        ip: IpAddr,
        last_master: &str,
        roster: &Roster<'a>,
        members: &Members,
    ) -> Occupant<'a> {
        if self.stranger_at(ip, last_master, roster).is_some() {
            return Occupant::Stranger;
        }
        if let Some(master) = self.master_at(ip, last_master, roster) {
            return Occupant::Master(master.name());
        }
        let passing = |holder: String| Occupant::Passing(Passing::Holder(holder));
        if let Some(holder) = self.master_node_at(ip).or_else(|| self.member_at(ip, roster, members)) {
            return passing(holder);
        }
        let name = object_name(ip);
        match self.objects().find(|it| it.metadata.name == name) {
            Some(object) => master_of(object, roster).map_or_else(
                || passing(format!("IPAddress {name}")),
                |master| Occupant::Master(master.name()),
            ),
            // Making the object again would give that claim's Machine the address too.
            None => (self.claims().find(|claim| claim.bound_to() == Some(&name)))
                .map_or(Occupant::Nobody, |claim| passing(format!("IPAddressClaim {}", claim.metadata.name))),
        }
    }

    /// A list that is frozen at three keeps the entry until a new Node registers, which needs this very address.
    fn member_at(self, ip: IpAddr, roster: &Roster, members: &Members) -> Option<String> {
        let has_thawed = self.0.cluster_version.iter().flatten().any(|it| it.is_at_least(VOTER_LIST_THAWS));
        let voters = roster.voters.as_deref().unwrap_or_default();
        let may_be_frozen = voters.len() <= 3 && !has_thawed;
        let listed =
            voters.iter().find(|voter| voter.address == ip && !may_be_frozen).map(|voter| voter.member);
        let in_etcd = members.listed.iter().find(|member| member.address.parse() == Ok(ip));
        Some(format!("etcd member {}", in_etcd.map(|member| member.id.as_str()).or(listed)?))
    }
}

fn master_of<'r, 'm>(address: &ClaimedAddress, roster: &'r Roster<'m>) -> Option<&'r Master<'m>> {
    roster.masters.iter().find(|master| is_claim_of(&address.spec.claim_ref.name, master.name()))
}
