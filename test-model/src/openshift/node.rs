//! A master's Node: how it shows a death, and how quorate's finalizer keeps it.

use quorate::{
    model::{Address, Conditions, MAINTENANCE_LABEL, Node, ObjectCondition},
    plan::Kind,
};
use quorate_api::names;

use crate::{
    state::host::{GuardPod, Host, Id, Power, Work, node_name},
    state::stored::{CURRENT, LONG_AGO, NOW, at},
    state::world::World,
};

pub fn readiness(is_ready: bool, readiness_changed_lately: bool) -> Conditions {
    Conditions(vec![ObjectCondition {
        type_: "Ready".into(),
        status: if is_ready { "True" } else { "Unknown" }.into(),
        last_transition_time: Some(if readiness_changed_lately { NOW } else { LONG_AGO }),
        ..Default::default()
    }])
}

impl Host {
    pub fn node(&self) -> Node {
        let mut node = Node::default();
        let meta = &mut node.metadata;
        (meta.name, meta.uid, meta.resource_version) = (node_name(self.id), "node".into(), CURRENT.into());
        (meta.creation_timestamp, meta.deletion_timestamp) = (at(self.id.1.into()), self.node_deleted_at);
        meta.finalizers.extend(self.node_is_kept.then(|| names::NODE_FINALIZER.into()));
        let is_labelled = self.work == Some(Work::Maintenance);
        meta.labels.extend(is_labelled.then(|| (MAINTENANCE_LABEL.into(), "true".into())));
        node.spec.unschedulable = self.is_cordoned();
        node.status.addresses = vec![Address { type_: "InternalIP".into(), address: self.address() }];
        node.status.conditions = readiness(self.node_looks_ready(), self.readiness_changed_lately);
        node
    }
}

impl World {
    /// A loss of power is silent: the Node and its guard stay Ready until the death shows.
    pub fn switch(&mut self, id: Id, power: Power) {
        let host = self.host_mut(id);
        let (looked_ready, is_on) = (host.node_looks_ready(), power == Power::On);
        (host.power, host.kubelet_hangs) = (power, false);
        host.death_is_unseen = looked_ready && !is_on && host.has_node;
        if is_on && !looked_ready {
            self.report_readiness(id);
        }
    }

    pub fn show_death(&mut self, id: Id) {
        self.host_mut(id).death_is_unseen = false;
        self.report_readiness(id);
    }

    /// A Node that turns unready takes its guard with it, in the same second.
    pub fn report_readiness(&mut self, id: Id) {
        let host = self.host_mut(id);
        host.readiness_changed_lately = true;
        if host.guard == GuardPod::Ready {
            host.update_guard();
        }
        self.void(Kind::Node, &node_name(id));
    }

    pub fn edit_node(&mut self, id: Id, change: impl FnOnce(&mut Node)) {
        let host = self.host_mut(id);
        let mut node = host.node();
        change(&mut node);
        (host.node_is_kept, host.node_deleted_at) = (node.is_protected(), node.metadata.deletion_timestamp);
        if node.metadata.is_deleting() && !node.is_protected() {
            self.remove_node(id);
        }
        self.void(Kind::Node, &node.metadata.name);
    }

    /// The etcd operator goes on counting a Node that the finalizer keeps.
    pub fn delete_node(&mut self, id: Id) {
        if self.host(id).has_node {
            self.edit_node(id, |node| _ = node.metadata.deletion_timestamp.get_or_insert(NOW));
        }
    }

    pub fn remove_node(&mut self, id: Id) {
        let host = self.host_mut(id);
        (host.has_node, host.node_is_kept, host.node_deleted_at) = (false, false, None);
        (host.guard, host.guard_failed_lately, host.death_is_unseen) = (GuardPod::Absent, false, false);
        self.stop_counting(id);
    }
}
