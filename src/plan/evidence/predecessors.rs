//! The masters that are gone, and the entries that they leave in the voter list.

use std::net::IpAddr;

use quorate_api::FormerMachine;

use super::{etcd::Voter, master::Master};
use crate::{
    model::{CloudBalancer, Snapshot},
    plan::ledger::Ledger,
};

/// Of those that voted, and as many again of the others, so that failed attempts never crowd out a former voter.
const FORMER_MACHINES_KEPT: usize = 16;

pub fn former_machines(snapshot: &Snapshot, ledger: &Ledger) -> Vec<FormerMachine> {
    let Ok(machines) = &snapshot.machines else { return ledger.memory.former_machines.to_vec() };
    let mut counts = [0; 2];
    (ledger
        .memory
        .identities
        .iter()
        .zip(&ledger.seen.masters)
        .filter(|(known, _)| !known.addresses.is_empty()))
    .map(|(known, seen)| FormerMachine {
        name: known.name.into(),
        addresses: known.addresses.to_vec(),
        member: known.member.into(),
        instance: known.instance.into(),
        load_balancers: (seen.load_balancers.iter().map(|target| target.name.clone()))
            .filter(|name| CloudBalancer::named(name).is_some())
            .collect(),
        cleared: false,
    })
    .chain(ledger.memory.former_machines.iter().cloned())
    .filter(|former| machines.iter().all(|machine| machine.metadata.name != former.name))
    .filter(|former| {
        // Version 1 stored no member.
        let voted = !former.member.is_empty() || ledger.records().any(|it| it.machine == former.name);
        let count = &mut counts[usize::from(voted)];
        *count += 1;
        *count <= FORMER_MACHINES_KEPT
    })
    .collect()
}

pub fn had_address(former: &FormerMachine, address: IpAddr) -> bool {
    former.addresses.iter().any(|own| own.parse() == Ok(address))
}

/// Whether a voter at this master's address is an earlier master's member.
pub fn left_behind(voter: &Voter, master: &Master, former: &[FormerMachine], ledger: &Ledger) -> bool {
    if ledger.identity_of(master.name()).is_some_and(|it| it.member == voter.member) {
        return false;
    }
    // Someone made the Machine again for a host that never stopped.
    let is_the_same_host = master.guard_is_ready
        && master.node.is_some_and(|node| node.metadata.creation_timestamp < master.created_at());
    let gone = former.iter().map(|it| it.member.as_str());
    match gone
        .chain(ledger.memory.identities.iter().map(|it| it.member))
        .find(|member| *member == voter.member)
    {
        Some(_) => !is_the_same_host,
        // A former master has no ID if it was never listed, or if version 1 stored it. Of those, an earlier attempt is
        // unlikely to own the vote once this master's own etcd has run.
        None => ledger.records().filter(|record| record.new_machine == master.name()).any(|record| {
            let may_own_it = |it: &&FormerMachine| it.name == record.machine || !master.has_run_etcd;
            !master.guard_is_ready
                && former
                    .iter()
                    .filter(may_own_it)
                    .any(|it| it.member.is_empty() && had_address(it, voter.address))
        }),
    }
}
