//! The masters that are gone, and the entries that they leave in the voter list.

use std::net::IpAddr;

use quorate_api::{ControlPlaneStatus, FormerMachine};

use super::{etcd::Voter, master::Master};
use crate::model::{CloudBalancer, Snapshot};

const FORMER_MACHINES_KEPT: usize = 16;

pub fn former_machines(snapshot: &Snapshot, stored: &ControlPlaneStatus) -> Vec<FormerMachine> {
    let Ok(machines) = &snapshot.machines else { return stored.former_machines.clone() };
    (stored.machines.iter().filter(|known| !known.addresses.is_empty()))
        .map(|known| FormerMachine {
            name: known.name.clone(),
            addresses: known.addresses.clone(),
            member: known.member.clone(),
            instance: known.instance.clone(),
            load_balancers: (known.load_balancers.iter().map(|target| target.name.clone()))
                .filter(|name| CloudBalancer::named(name).is_some())
                .collect(),
            cleared: false,
        })
        .chain(stored.former_machines.iter().cloned())
        .filter(|former| machines.iter().all(|machine| machine.metadata.name != former.name))
        .take(FORMER_MACHINES_KEPT)
        .collect()
}

pub fn had_address(former: &FormerMachine, address: IpAddr) -> bool {
    former.addresses.iter().any(|own| own.parse() == Ok(address))
}

/// Whether a voter at this master's address is an earlier master's member.
pub fn left_behind(
    voter: &Voter,
    master: &Master,
    former: &[FormerMachine],
    stored: &ControlPlaneStatus,
) -> bool {
    if stored.machines.iter().any(|it| it.name == master.name() && it.member == voter.member) {
        return false;
    }
    // Someone made the Machine again for a host that never stopped.
    let is_the_same_host = master.guard_is_ready
        && master.node.is_some_and(|node| node.metadata.creation_timestamp < master.created_at());
    let gone = former.iter().map(|it| (&it.name, &it.member));
    let mut known = gone.chain(stored.machines.iter().map(|it| (&it.name, &it.member)));
    match known.find(|(_, member)| *member == voter.member) {
        Some(_) => !is_the_same_host,
        // Release 0.1.0 kept no IDs. An earlier attempt has none either, and hardly owns the vote where this one's etcd ran.
        None => stored.replacements().filter(|record| record.new_machine == master.name()).any(|record| {
            let may_own_it = |it: &&FormerMachine| it.name == record.machine || !master.has_run_etcd;
            !master.guard_is_ready
                && former
                    .iter()
                    .filter(may_own_it)
                    .any(|it| it.member.is_empty() && had_address(it, voter.address))
        }),
    }
}
