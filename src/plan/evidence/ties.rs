//! Ties a Machine to its Node, its guard and its slot. Their names differ, and addresses are used again.

use std::{collections::BTreeMap, net::IpAddr};

use quorate_api::names;

use super::{
    master::{Maintenance, Master},
    outages,
    times::Times,
};
use crate::{
    model::{Guard, Machine, MachineSet, Node, Snapshot, internal_ips},
    plan::{ledger::Ledger, terms::marks},
};

pub const MAX_SLOTS: u8 = 5;

/// All but its place among the voters.
pub fn master_of<'a>(
    machine: &'a Machine,
    snapshot: &'a Snapshot,
    ledger: &Ledger,
    sets: &BTreeMap<u8, &MachineSet>,
) -> Master<'a> {
    let (identity, stored) =
        (ledger.identity_of(&machine.metadata.name), ledger.sighting_of(&machine.metadata.name));
    let known = identity.into_iter().flat_map(|it| it.addresses).filter_map(|ip| ip.parse().ok());
    let mut own: Vec<_> = internal_ips(&machine.status.addresses).collect();
    // A provider may clear the addresses of an instance that is gone, before its member and targets are.
    if own.is_empty() {
        own.extend(known.clone());
    }
    let node = node_of(machine, &own, snapshot);
    let mut addresses: Vec<_> =
        node.into_iter().flat_map(|node| internal_ips(&node.status.addresses)).collect();
    addresses.extend(own.into_iter().filter(|ip| !addresses.contains(ip)).collect::<Vec<_>>());
    // A remediator deletes the Node of a master that still votes, perhaps at an address that only the Node listed.
    if node.is_none() && machine.status.node_ref.is_some() {
        addresses.extend(known.filter(|ip| !addresses.contains(ip)).collect::<Vec<IpAddr>>());
    }
    let is_on_its_node = |guard: &&Guard| node.is_some_and(|node| node.metadata.name == guard.spec.node_name);
    let guard = snapshot.guards.iter().flatten().filter(is_on_its_node).max_by_key(|guard| guard.is_ready());

    let mut times = Times::new(snapshot.now, stored);
    let mut mark =
        |key| marks::read_time(&machine.metadata.annotations, key).map(|time| times.of_event(time));
    let (labelled_at, released_at) = (mark(marks::LABELLED_AT), mark(marks::RELEASED_AT));
    let lost = machine.status.conditions.get("InstanceExists").filter(|it| it.status == "False");
    let mut master = Master {
        machine,
        slot: slot_of(machine, sets),
        node,
        node_changed_at: node.map(|node| times.of_readiness(node.readiness_changed_at(), node.is_ready())),
        outage: None,
        watched_since: None,
        maintenance: maintenance_of(machine, node, snapshot),
        has_guard: guard.is_some(),
        guard_is_deleting: guard.is_some_and(|guard| guard.metadata.is_deleting()),
        guard_is_ready: guard.is_some_and(Guard::is_ready),
        guard_changed_at: guard.and_then(|guard| {
            Some(
                times.of_readiness(
                    guard.status.conditions.get("Ready")?.last_transition_time?,
                    guard.is_ready(),
                ),
            )
        }),
        has_run_etcd: (node.zip(snapshot.etcd_operator.iter().flatten().next()))
            .is_some_and(|(node, operator)| operator.status.has_reached(&node.metadata.name)),
        instance_lost_at: lost
            .filter(|_| machine.has_failed())
            .and_then(|it| Some(times.of_event(it.last_transition_time?))),
        labelled_at,
        released_at,
        drained_at: machine.status.conditions.true_since("Drained").map(|time| times.of_event(time)),
        future_times: times.future,
        addresses,
        voter_address: None,
        members: Vec::new(),
        is_restarting: false,
        is_wrongly_failed: false,
    };
    master.outage = outages::outage_of(&master, stored, snapshot);
    master
}

fn maintenance_of(machine: &Machine, node: Option<&Node>, snapshot: &Snapshot) -> Option<Maintenance> {
    let is_offline = snapshot.on_premises.hosts.iter().flatten().any(|host| {
        host.spec.online == Some(false)
            && host.spec.consumer_ref.as_ref().is_some_and(|it| it.name == machine.metadata.name)
    });
    let is_labelled = node.is_some_and(Node::is_under_maintenance);
    is_labelled.then_some(Maintenance::NodeLabelled).or(is_offline.then_some(Maintenance::HostOffline))
}

fn node_of<'a>(machine: &Machine, addresses: &[IpAddr], snapshot: &'a Snapshot) -> Option<&'a Node> {
    let (machines, nodes) = (|| snapshot.machines.iter().flatten(), || snapshot.nodes.iter().flatten());
    let is_instance_of = |machine: &Machine, node: &Node| {
        !node.spec.provider_id.is_empty()
            && node.spec.provider_id.eq_ignore_ascii_case(&machine.spec.provider_id)
    };
    // Where Nodes are named after their addresses, a successor's can have the name of one that is gone.
    let refers_to = |machine: &Machine, node: &Node| {
        machine.status.node_ref.as_ref().is_some_and(|reference| reference.name == node.metadata.name)
            && (is_instance_of(machine, node) || !machines().any(|other| is_instance_of(other, node)))
    };
    if machine.status.node_ref.is_some() {
        // A master with a new host name registers a new Node, and its Machine follows later.
        let renamed = || nodes().find(|node| is_instance_of(machine, node));
        return nodes().find(|node| refers_to(machine, node)).or_else(renamed);
    }
    // The API's virtual address can be in any master's list, so a Node that is spoken for is no match.
    let is_free =
        |node: &Node| !machines().any(|other| refers_to(other, node) || is_instance_of(other, node));
    nodes().find(|node| is_instance_of(machine, node)).or_else(|| {
        nodes().find(|node| {
            (node.spec.provider_id.is_empty() || machine.spec.provider_id.is_empty())
                && is_free(node)
                && internal_ips(&node.status.addresses).any(|ip| addresses.contains(&ip))
        })
    })
}

/// The owner outranks the label, which anyone can change. A label alone, on a Machine that shows no other
/// trace of quorate, is not ours.
fn slot_of(machine: &Machine, sets: &BTreeMap<u8, &MachineSet>) -> Option<u8> {
    let meta = &machine.metadata;
    let owner =
        meta.controller().and_then(|owner| sets.iter().find(|(_, set)| set.metadata.uid == owner.uid));
    let label = [names::SLOT_LABEL, names::REPLACING_SLOT_LABEL]
        .into_iter()
        .find_map(|key| meta.label(key)?.parse().ok());
    let is_ours = |slot: &u8| {
        sets.contains_key(slot) || machine.spec.lifecycle_hooks.has_departure_hook() || meta.is_deleting()
    };
    owner.map(|(slot, _)| *slot).or(label.filter(|slot| *slot < MAX_SLOTS).filter(is_ours))
}
