//! The voter list and the budget, if they can be used at all.

use std::net::IpAddr;

use chrono::TimeDelta;
use quorate_api::Party;

use crate::{
    model::{Budget, EtcdOperator, NO_QUORUM_CHECK, Snapshot},
    plan::terms::{Reason, Remedy, Subject, Wait},
};

/// An upgrade removes it until every member has the new etcd.
const LONGEST_WITHOUT_A_BUDGET: TimeDelta = TimeDelta::hours(1);

pub struct Voter<'a> {
    pub member: &'a str,
    pub address: IpAddr,
}

pub fn majority(of: usize) -> usize {
    of / 2 + 1
}

pub fn budget(snapshot: &Snapshot) -> Result<&Budget, Wait> {
    let name = &snapshot.scope.budget;
    let subject = || Subject::new("PodDisruptionBudget", &name.name);
    let Some(budget) = snapshot.budget.as_ref()? else {
        let remedy = Remedy::check_etcd_operator(
            "The etcd operator makes it. If this cluster's has another name, pass --guard-pdb.",
        );
        let message = format!("PodDisruptionBudget {name} does not exist.");
        let problem = Reason::BudgetMissing.about(subject(), message);
        if snapshot.etcd_operator.iter().flatten().any(EtcdOperator::has_quorum_check_off) {
            let advice = "The etcd operator's quorum check is off. When that work is done, turn it on.";
            return Err(problem.waits_for(Party::Person, Remedy::drop_etcd_override(advice, NO_QUORUM_CHECK)));
        }
        return Err(match snapshot.cluster_version.iter().flatten().any(|version| version.is_upgrading()) {
            true => problem
                .waits_for(
                    Party::EtcdOperator,
                    "Some upgrades remove it for a while. Find out why this one stalls.",
                )
                .lasting(LONGEST_WITHOUT_A_BUDGET),
            false => problem.needs_a_person(remedy),
        });
    };
    if budget.status.observed_generation < budget.metadata.generation {
        return Err(Reason::BudgetStale
            .about(subject(), format!("PodDisruptionBudget {name} is behind its generation."))
            .waits_for(Party::OpenShift, "Check kube-controller-manager."));
    }
    Ok(budget)
}

/// Known only when the Machines, Nodes and guards are known too.
pub fn voters(snapshot: &Snapshot) -> Result<Vec<Voter<'_>>, Wait> {
    let about = |reason: Reason, problem: String| {
        let message = format!("ConfigMap openshift-etcd/etcd-endpoints{problem}");
        reason.about(Subject::new("ConfigMap", "etcd-endpoints"), message)
    };
    let remedy = || Remedy::check_etcd_operator("Check the etcd operator.");
    let unusable = |reason, problem| about(reason, problem).needs_a_person(remedy());
    let machines = snapshot.machines.as_ref()?;
    snapshot.guards.as_ref()?;
    let Some(list) = snapshot.voter_list.as_ref()?.as_ref().filter(|list| !list.data.is_empty()) else {
        let problem = ", which lists etcd's voters, is missing or empty.";
        return Err(unusable(Reason::VoterListMissing, problem.into()));
    };
    let nodes = snapshot.nodes.as_ref()?.iter().map(|node| &node.metadata.name);
    let node_refs = machines.iter().filter_map(|machine| machine.status.node_ref.as_ref());
    if let Some(node) =
        nodes.chain(node_refs.map(|node| &node.name)).find(|name| list.data.contains_key(*name))
    {
        let problem = format!(
            " has Node {node} for a key, so it lists Nodes and not voters: the etcd operator cannot reach etcd."
        );
        // It does so for about a minute after many a silent death.
        return Err(about(Reason::VoterListUntrusted, problem).waits_for(Party::EtcdOperator, remedy()));
    }
    (list.data.iter())
        .map(|(member, address)| match address.parse() {
            Ok(address) => Ok(Voter { member, address }),
            Err(_) => {
                Err(unusable(Reason::VoterListUntrusted, format!(" has no IP address for member {member}.")))
            }
        })
        .collect()
}
