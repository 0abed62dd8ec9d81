//! The voter list and the budget, if they can be used at all.

use std::net::IpAddr;

use crate::model::{Budget, EtcdOperator, Snapshot, Unreadable};

/// Why evidence about etcd cannot be used.
#[derive(Clone, Copy)]
pub enum Gap<'a> {
    Unreadable(&'a Unreadable),
    BudgetMissing,
    /// The etcd operator removes the budget while its quorum check is off.
    BudgetOffWithQuorumCheck,
    /// Some upgrades remove it until every member has the new etcd.
    BudgetOffInUpgrade,
    BudgetStale,
    VoterListMissing,
    /// The etcd operator lists the Nodes when it cannot reach etcd, as for about a minute after many a silent death.
    VoterListHasNode(&'a str),
    VoterHasNoAddress(&'a str),
}

impl<'a> From<&'a Unreadable> for Gap<'a> {
    fn from(unreadable: &'a Unreadable) -> Self {
        Self::Unreadable(unreadable)
    }
}

pub struct Voter<'a> {
    pub member: &'a str,
    pub address: IpAddr,
}

pub fn majority(of: usize) -> usize {
    of / 2 + 1
}

pub fn quorum_check_is_off(snapshot: &Snapshot) -> bool {
    snapshot.etcd_operator.iter().flatten().any(EtcdOperator::has_quorum_check_off)
}

pub fn budget(snapshot: &Snapshot) -> Result<&Budget, Gap<'_>> {
    match snapshot.budget.as_ref()? {
        Some(budget) if budget.status.observed_generation < budget.metadata.generation => {
            Err(Gap::BudgetStale)
        }
        Some(budget) => Ok(budget),
        None if quorum_check_is_off(snapshot) => Err(Gap::BudgetOffWithQuorumCheck),
        None if snapshot.cluster_version.iter().flatten().any(|it| it.is_upgrading()) => {
            Err(Gap::BudgetOffInUpgrade)
        }
        None => Err(Gap::BudgetMissing),
    }
}

/// Known only when the Machines, Nodes and guards are known too.
pub fn voters(snapshot: &Snapshot) -> Result<Vec<Voter<'_>>, Gap<'_>> {
    let machines = snapshot.machines.as_ref()?;
    snapshot.guards.as_ref()?;
    let list = snapshot
        .voter_list
        .as_ref()?
        .as_ref()
        .filter(|list| !list.data.is_empty())
        .ok_or(Gap::VoterListMissing)?;
    let nodes = snapshot.nodes.as_ref()?.iter().map(|node| &node.metadata.name);
    let node_refs = machines.iter().filter_map(|machine| machine.status.node_ref.as_ref());
    if let Some(node) =
        nodes.chain(node_refs.map(|node| &node.name)).find(|name| list.data.contains_key(*name))
    {
        return Err(Gap::VoterListHasNode(node));
    }
    (list.data.iter())
        .map(|(member, address)| {
            Ok(Voter { member, address: address.parse().or(Err(Gap::VoterHasNoAddress(member)))? })
        })
        .collect()
}
