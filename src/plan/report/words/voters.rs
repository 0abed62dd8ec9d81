//! Phrases about voters, strays, revisions and upgrades, which several messages share.

use super::{
    remedy::Remedy,
    wait::{Problem, Subject},
};
use crate::plan::{
    evidence::{Installer, Master, Stray, Upgrade, Voter},
    facts::Facts,
    terms::{Reason, list, sentences},
};

/// What ails each.
pub fn describe_voters<'a>(facts: &Facts, voters: impl Iterator<Item = &'a Voter<'a>>) -> String {
    let roster = &facts.roster;
    list(voters.map(
        |voter| match roster.masters_of(voter).find_map(|it| Some((it, it.health().ailment()?))) {
            Some((master, ailment)) => format!("{master} {ailment}"),
            None if roster.is_healthy(voter) => {
                format!("member {} is being removed, by status.etcd.removing", voter.member)
            }
            None => format!("member {} ({}) has no Machine", voter.member, voter.address),
        },
    ))
}

pub fn describe_stray(stray: Stray) -> String {
    match stray {
        Stray::Voter(voter) => format!("etcd member {} ({})", voter.member, voter.address),
        Stray::Node(node) => format!("Node {}", node.metadata.name),
    }
}

pub fn drained(master: &Master) -> Problem {
    let node = master.node_name().unwrap_or_default();
    let message =
        format!("Node {node} is cordoned, so {master} has no guard, and no other master is let go.");
    Reason::NodeCordoned.about(Subject::new("Node", node), message)
}

pub fn uncordon(advice: &str, master: &Master) -> Remedy {
    Remedy::uncordon(advice, master.node_name().unwrap_or_default())
}

pub fn with_cost_of_deletion(facts: &Facts, master: &Master, advice: &str) -> String {
    sentences([advice, &cost_of_deleting(facts, [master])])
}

/// Empty if no disk is wiped. A host that cannot be read is taken to be wiped.
pub fn cost_of_deleting<'a>(facts: &Facts, masters: impl IntoIterator<Item = &'a Master<'a>>) -> String {
    let wiped = |master: &Master| match facts.places.hosts.of(master) {
        Some(host) => host.is_wiped_when_its_machine_goes().then(|| host.metadata.name.clone()),
        None => master.is_on_a_host().then(|| format!("that of {}", master.name())),
    };
    let hosts: Vec<_> = masters.into_iter().filter_map(wiped).collect();
    match hosts.is_empty() {
        true => String::new(),
        false => format!("Deleting a Machine wipes every disk of its host: {}.", list(hosts)),
    }
}

/// What an installer has yet to do, leaving out one master.
pub fn revision_remaining(installer: &Installer, except: Option<&Master>) -> String {
    let operand = if installer.kind() == "Etcd" { "etcd" } else { installer.kind() };
    match installer.nodes_behind(except) {
        Ok(nodes) => format!("{operand}'s latest revision has not reached {}.", list(nodes)),
        Err(unreadable) => unreadable.0.clone(),
    }
}

pub fn on_its_target(installer: &Installer) -> String {
    installer.target().map(|node| format!(" on Node {node}")).unwrap_or_default()
}

pub fn describe_upgrade(upgrade: Upgrade) -> (Subject, &'static str) {
    match upgrade {
        Upgrade::Cluster(_) => (Subject::new("ClusterVersion", "version"), "The cluster is upgrading."),
        Upgrade::MasterPool(_) => {
            (Subject::new("MachineConfigPool", "master"), "MachineConfigPool master is updating.")
        }
    }
}
