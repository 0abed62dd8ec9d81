//! The API server: what becomes of writes.

use quorate::{
    model::*,
    plan::in_memory::OpenShift,
    plan::{Kind, Write},
};
use quorate_api::{Time, names};

use crate::{
    state::host::{GuardPod, Id, node_name},
    state::stored::{CLUSTER_ID, CURRENT, NOW, Stored, VOID},
    state::world::{Unsent, World},
};

impl World {
    /// A write to this object has happened, so nothing that was planned from its earlier version can land.
    pub fn void(&mut self, kind: Kind, name: &str) {
        self.stalled.steps.retain(|step| {
            (step.kind, step.name.as_str()) != (kind, name) || matches!(step.write, Write::Create(_))
        });
        let is_claimed = |it: &&mut Stored<ControlPlane>| {
            it.status
                .claim
                .as_ref()
                .is_some_and(|claim| matches!(kind, Kind::Machine | Kind::Node) && claim.machine == name)
        };
        for control_plane in self.control_plane.iter_mut().chain(&mut self.stalled.status).filter(is_claimed)
        {
            control_plane
                .edit(|it| it.status.claim.iter_mut().for_each(|claim| claim.resource_version = VOID.into()));
        }
        // A leader whose status is refused takes no step.
        if kind == Kind::ControlPlane && self.stalled.status.is_some() {
            self.stalled = Unsent::default();
        }
    }

    pub fn edit_machine(&mut self, id: Id, change: impl FnOnce(&mut Machine)) {
        let is_hostile = !self.operator.has_revisions();
        let host = self.host_mut(id);
        // The hole `UnseenVote`: nothing shows yet that the hostile operator has promoted a deleting master.
        let votes_unseen = is_hostile && !host.is_listed && host.guard != GuardPod::Ready;
        let is_sound_voter = host.is_sound_voter() && !votes_unseen;
        let Some(machine) = &mut host.machine else { return };
        let was_held = machine.spec.lifecycle_hooks.has_quorum_hook();
        machine.edit(|machine| {
            change(machine);
            // quorate writes this annotation only to change the resourceVersion, so no state keeps it.
            machine.metadata.annotations.retain(|key, _| !key.ends_with("/fence"));
        });
        host.left_alive |= is_sound_voter
            && was_held
            && machine.metadata.is_deleting()
            && !machine.spec.lifecycle_hooks.has_quorum_hook();
        let name = machine.metadata.name.clone();
        self.void(Kind::Machine, &name);
    }

    pub fn delete_machine(&mut self, id: Id) {
        if let Some(name) = self.host(id).machine.as_ref().map(|it| it.metadata.name.clone()) {
            self.delete_machine_named(&name);
        }
    }

    pub fn named(&self, name: &str) -> Option<Id> {
        self.hosts.iter().find(|host| host.is_named(name)).map(|host| host.id)
    }

    pub fn set_name(&self, slot: usize) -> String {
        names::machine_set(CLUSTER_ID, slot as u8)
    }

    pub fn edit_control_plane(&mut self, change: impl FnOnce(&mut ControlPlane)) {
        let Some(control_plane) = &mut self.control_plane else { return };
        control_plane.edit(change);
        if control_plane.metadata.is_deleting() && control_plane.metadata.finalizers.is_empty() {
            self.control_plane = None;
        }
        self.void(Kind::ControlPlane, names::CONTROL_PLANE);
    }
}

fn slot_of(set: &str) -> usize {
    names::slot_of_machine_set(set).expect("every set is quorate's").into()
}

impl OpenShift for World {
    fn now(&self) -> Time {
        NOW
    }

    fn all_machines(&self) -> impl Iterator<Item = &Machine> {
        self.hosts.iter().filter_map(|host| host.machine.as_deref())
    }

    fn find_set(&self, name: &str) -> Option<&MachineSet> {
        self.sets[slot_of(name)].as_deref()
    }

    fn find_health_check(&self, _: &str) -> Option<&HealthCheck> {
        self.check.as_deref()
    }

    fn store_new_machine(&mut self, set: &MachineSet, mut machine: Machine) {
        let slot = slot_of(&set.metadata.name);
        machine.metadata.name = format!("{}-{}", set.metadata.name, self.made[slot]);
        self.add_machine(slot, machine);
    }

    fn update_machine(&mut self, name: &str, change: impl FnOnce(&mut Machine)) {
        if let Some(id) = self.named(name) {
            self.edit_machine(id, change);
        }
    }

    fn update_node(&mut self, name: &str, change: impl FnOnce(&mut Node)) {
        if let Some(host) = self.hosts.iter().find(|host| host.has_node && node_name(host.id) == name) {
            self.edit_node(host.id, change);
        }
    }

    fn store_set(&mut self, name: &str, mut set: Option<MachineSet>) {
        let slot = slot_of(name);
        if let Some(meta) = set.as_mut().map(|set| &mut set.metadata) {
            if self.sets[slot].is_none() {
                self.sets_made[slot] += 1;
                self.may_be_lost[slot] = false;
                (meta.uid, meta.resource_version) =
                    (format!("set-{slot}-{}", self.sets_made[slot]), CURRENT.into());
            }
            // The planner only asks whether a set was ever edited.
            meta.generation = meta.generation.min(2);
        }
        self.sets[slot] = set.map(Stored::new);
        self.void(Kind::MachineSet, name);
    }

    fn store_health_check(&mut self, name: &str, mut check: Option<HealthCheck>) {
        check.iter_mut().for_each(|it| {
            (it.metadata.uid, it.metadata.resource_version) = ("check".into(), CURRENT.into())
        });
        self.check = check.map(Stored::new);
        self.void(Kind::MachineHealthCheck, name);
    }

    fn store_repair_template(&mut self, template: Option<Remediation>) {
        self.has_repair_template = template.is_some();
    }

    fn update_control_plane(&mut self, change: impl FnOnce(&mut Meta)) {
        self.edit_control_plane(|it| change(&mut it.metadata));
    }

    fn update_claim(&mut self, name: &str, change: impl FnOnce(&mut AddressClaim)) {
        if let Some(claim) = self.site.claims.iter_mut().find(|it| it.metadata.name == name) {
            claim.edit(change);
        }
        self.void(Kind::IPAddressClaim, name);
    }

    fn store_address(&mut self, name: &str, address: Option<ClaimedAddress>) {
        let addresses = &mut self.site.addresses;
        match (addresses.binary_search_by_key(&name, |it| &it.metadata.name), address) {
            (Err(index), Some(address)) => addresses.insert(index, Stored::new(address)),
            (Ok(index), None) => drop(addresses.remove(index)),
            _ => return,
        }
        self.void(Kind::IPAddress, name);
    }

    fn store_request(&mut self, name: &str, request: Option<Remediation>) {
        self.named(name).into_iter().for_each(|id| self.put_request(id, request.clone()));
    }

    fn admits_machines(&self) -> bool {
        !self.refuses_machines
    }

    fn delete_surplus(&mut self, name: &str) {
        self.named(name).into_iter().for_each(|id| self.delete_by_controller(id, "its MachineSet"));
    }
}
