use quorate_api::{ControlPlaneStatus, Time};

use super::openshift::OpenShift;
use crate::{
    model::{
        AddressClaim, ClaimedAddress, ControlPlane, HealthCheck, Machine, MachineSet, Meta, Node, Observed,
        Remediation, Snapshot,
    },
    plan::terms::{Object, Step},
};

/// A snapshot that takes steps, so that one can plan again from where they lead.
pub struct Projection {
    pub snapshot: Snapshot,
    pub control_plane: ControlPlane,
    writes: u32,
}

impl Projection {
    pub fn of(snapshot: Snapshot, control_plane: ControlPlane) -> Self {
        Self { snapshot, control_plane, writes: 0 }
    }

    /// Stores the status, and takes the steps. Says whether that changed anything.
    pub fn carry_out(&mut self, status: ControlPlaneStatus, steps: &[Step]) -> bool {
        let is_news = status != self.control_plane.status || !steps.is_empty();
        self.control_plane.status = status;
        steps.iter().for_each(|step| self.take(step));
        is_news
    }

    /// quorate's sets, apart from those that are being deleted.
    pub fn live_sets(&self) -> Vec<MachineSet> {
        let sets = self.snapshot.machine_sets.iter().flatten();
        sets.filter(|set| set.slot().is_some() && !set.metadata.is_deleting()).cloned().collect()
    }

    /// Gives a new object what the API server would.
    pub fn stamp_new(&mut self, meta: &mut Meta) {
        self.writes += 1;
        (meta.uid, meta.resource_version) = (format!("uid-{}", self.writes), self.writes.to_string());
        (meta.generation, meta.creation_timestamp) = (1, self.snapshot.now);
    }
}

impl OpenShift for Projection {
    fn now(&self) -> Time {
        self.snapshot.now
    }

    fn all_machines(&self) -> impl Iterator<Item = &Machine> {
        self.snapshot.machines.iter().flatten()
    }

    fn find_set(&self, name: &str) -> Option<&MachineSet> {
        self.snapshot.machine_sets.iter().flatten().find(|set| set.metadata.name == name)
    }

    fn find_health_check(&self, name: &str) -> Option<&HealthCheck> {
        self.snapshot.health_checks.iter().flatten().find(|check| check.metadata.name == name)
    }

    fn store_new_machine(&mut self, set: &MachineSet, mut machine: Machine) {
        if machine.metadata.name.is_empty() {
            machine.metadata.name = format!("{}-{}", set.metadata.name, self.writes);
        }
        self.stamp_new(&mut machine.metadata);
        self.snapshot.machines.iter_mut().for_each(|machines| machines.push(machine.clone()));
    }

    fn update_machine(&mut self, name: &str, change: impl FnOnce(&mut Machine)) {
        if let Some(machine) = self.snapshot.machines.iter_mut().flatten().find(|it| it.metadata.name == name)
        {
            change(machine);
            self.writes += 1;
            machine.metadata.resource_version = format!("written-{}", self.writes);
        }
    }

    fn update_node(&mut self, name: &str, change: impl FnOnce(&mut Node)) {
        let Ok(nodes) = &mut self.snapshot.nodes else { return };
        let Some(index) = nodes.iter().position(|node| node.metadata.name == name) else { return };
        let node = &mut nodes[index];
        change(node);
        node.metadata.resource_version.push('+');
        if node.metadata.is_deleting() && node.metadata.finalizers.is_empty() {
            nodes.remove(index);
        }
    }

    fn store_set(&mut self, name: &str, mut set: Option<MachineSet>) {
        if let (Some(set), None) = (&mut set, self.find_set(name)) {
            self.stamp_new(&mut set.metadata);
        }
        store(&mut self.snapshot.machine_sets, name, set);
    }

    fn store_health_check(&mut self, name: &str, check: Option<HealthCheck>) {
        store(&mut self.snapshot.health_checks, name, check);
    }

    fn remove_control_plane_machine_set(&mut self) {
        self.snapshot.control_plane_machine_set = Ok(None);
    }

    fn store_repair_template(&mut self, template: Option<Remediation>) {
        self.snapshot.repair_template = Ok(template);
    }

    fn update_control_plane(&mut self, change: impl FnOnce(&mut Meta)) {
        change(&mut self.control_plane.metadata);
    }

    fn update_claim(&mut self, name: &str, change: impl FnOnce(&mut AddressClaim)) {
        self.snapshot.on_premises.claims.iter_mut().flatten().find(|it| it.metadata.name == name).map(change);
    }

    fn store_address(&mut self, name: &str, address: Option<ClaimedAddress>) {
        add_or_remove(&mut self.snapshot.on_premises.addresses, |it| it.metadata.name == name, address);
    }

    fn store_request(&mut self, name: &str, request: Option<Remediation>) {
        if let Some(remediator) = &mut self.snapshot.remediator {
            add_or_remove(&mut remediator.requests, |it| it.metadata.name == name, request);
        }
    }
}

fn add_or_remove<T>(objects: &mut Observed<Vec<T>>, is_named: impl Fn(&T) -> bool, object: Option<T>) {
    let Ok(objects) = objects else { return };
    match object {
        Some(object) if !objects.iter().any(&is_named) => objects.push(object),
        Some(_) => {}
        None => objects.retain(|it| !is_named(it)),
    }
}

fn store<T: Object>(objects: &mut Observed<Vec<T>>, name: &str, object: Option<T>) {
    let Ok(objects) = objects else { return };
    match objects.iter().position(|it| it.meta().name == name) {
        Some(index) => drop(objects.splice(index..=index, object)),
        None => objects.extend(object),
    }
}
