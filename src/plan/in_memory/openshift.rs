use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use quorate_api::Time;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    model::{
        AddressClaim, BudgetState, ClaimedAddress, DELETE_FIRST_ANNOTATIONS, HealthCheck, Machine,
        MachineSet, Meta, Node, Remediation,
    },
    plan::terms::{Kind, Step, Write},
};

/// An implementation only keeps the objects, and gives them their UIDs and versions. The behaviour is all here.
pub trait OpenShift {
    fn now(&self) -> Time;
    /// Within a slot, the oldest first.
    fn all_machines(&self) -> impl Iterator<Item = &Machine>;
    fn find_set(&self, name: &str) -> Option<&MachineSet>;
    fn find_health_check(&self, name: &str) -> Option<&HealthCheck>;
    /// Names the Machine after its set, unless it has a name.
    fn store_new_machine(&mut self, set: &MachineSet, machine: Machine);
    fn update_machine(&mut self, name: &str, change: impl FnOnce(&mut Machine));
    /// A Node that is being deleted goes with its last finalizer.
    fn update_node(&mut self, name: &str, change: impl FnOnce(&mut Node));
    /// None removes it.
    fn store_set(&mut self, name: &str, set: Option<MachineSet>);
    fn store_health_check(&mut self, name: &str, check: Option<HealthCheck>);
    fn store_repair_template(&mut self, template: Option<Remediation>);
    fn update_control_plane(&mut self, change: impl FnOnce(&mut Meta));
    fn update_claim(&mut self, name: &str, change: impl FnOnce(&mut AddressClaim));
    /// None removes it. One that exists is never overwritten.
    fn store_address(&mut self, name: &str, address: Option<ClaimedAddress>);
    /// Likewise.
    fn store_request(&mut self, name: &str, request: Option<Remediation>);

    fn remove_control_plane_machine_set(&mut self) {}

    /// Takes a step whose precondition holds.
    fn take(&mut self, step: &Step) {
        let name = &step.name;
        match (step.kind, &step.write) {
            (Kind::ControlPlane, Write::Patch { patch, .. }) => {
                self.update_control_plane(|meta| merge(meta, &patch["metadata"]))
            }
            (Kind::Node, Write::Patch { patch, .. }) => self.update_node(name, |it| merge(it, patch)),
            (Kind::ControlPlane | Kind::Node, _) => {}
            (Kind::ControlPlaneMachineSet, _) => {
                self.remove_control_plane_machine_set();
                self.disown_machines(|owner| owner.kind == "ControlPlaneMachineSet");
            }
            (Kind::Machine, Write::Create(machine)) => {
                let is_new = self.all_machines().all(|it| it.metadata.name != *name);
                let set = name.rsplitn(3, '-').last().and_then(|set| self.find_set(set)).cloned();
                if let Some((set, machine)) = set.zip(created(machine)).filter(|_| is_new) {
                    self.store_new_machine(&set, machine);
                }
            }
            (Kind::Machine, Write::Patch { patch, .. }) => self.update_machine(name, |it| merge(it, patch)),
            (Kind::Machine, Write::Delete { .. }) => self.delete_machine_named(name),
            (Kind::MachineSet, Write::Patch { patch, .. }) => self.update_set(name, |set| merge(set, patch)),
            (Kind::MachineSet, Write::Delete { .. }) => {
                let uid = self.find_set(name).map(|set| set.metadata.uid.clone());
                self.store_set(name, None);
                self.disown_machines(|owner| Some(&owner.uid) == uid.as_ref());
            }
            (Kind::MachineSet, Write::Create(set)) if self.find_set(name).is_none() => {
                self.store_set(name, created(set))
            }
            (Kind::MachineHealthCheck, Write::Create(check)) if self.find_health_check(name).is_none() => {
                self.store_health_check(name, created(check))
            }
            (Kind::MachineSet | Kind::MachineHealthCheck, Write::Create(_)) => {}
            (Kind::MachineHealthCheck, Write::Patch { patch, .. }) => {
                let mut check = self.find_health_check(name).cloned();
                check.iter_mut().for_each(|check| merge(check, patch));
                self.store_health_check(name, check);
            }
            (Kind::MachineHealthCheck, Write::Delete { .. }) => self.store_health_check(name, None),
            (Kind::RepairTemplate, Write::Create(template)) => self.store_repair_template(created(template)),
            (Kind::IPAddressClaim, Write::Patch { patch, .. }) => {
                self.update_claim(name, |it| merge(it, patch))
            }
            (Kind::IPAddress, Write::Create(address)) => self.store_address(name, created(address)),
            (Kind::IPAddress, Write::Delete { .. }) => self.store_address(name, None),
            (Kind::Remediation(_), Write::Create(request)) => self.store_request(name, created(request)),
            (Kind::Remediation(_), Write::Delete { .. }) => self.store_request(name, None),
            (Kind::IPAddressClaim | Kind::IPAddress | Kind::RepairTemplate | Kind::Remediation(_), _) => {}
        }
    }

    fn delete_machine_named(&mut self, name: &str) {
        let now = self.now();
        self.update_machine(name, |it| {
            it.metadata.deletion_timestamp = it.metadata.deletion_timestamp.or(Some(now))
        });
    }

    fn update_set(&mut self, name: &str, change: impl FnOnce(&mut MachineSet)) {
        let Some(before) = self.find_set(name) else { return };
        let mut set = before.clone();
        change(&mut set);
        set.metadata.generation = set.metadata.generation.saturating_add((set.spec != before.spec).into());
        self.store_set(name, Some(set));
    }

    fn disown_machines(&mut self, is_gone: impl Fn(&OwnerReference) -> bool) {
        let owned = self.all_machines().filter(|it| it.metadata.owner_references.iter().any(&is_gone));
        for name in owned.map(|it| it.metadata.name.clone()).collect::<Vec<_>>() {
            self.update_machine(&name, |it| it.metadata.owner_references.retain(|owner| !is_gone(owner)));
        }
    }

    /// The Machines that a set counts, oldest first. quorate's sets select by labels alone.
    fn counted_by<'a>(&'a self, set: &'a MachineSet) -> impl Iterator<Item = &'a Machine> {
        self.all_machines().filter(move |machine| {
            let (meta, mut wanted) = (&machine.metadata, set.spec.selector.match_labels.iter().flatten());
            !meta.is_deleting()
                && wanted.all(|(key, value)| meta.labels.get(key) == Some(value))
                && meta.controller().is_none_or(|owner| owner.uid == set.metadata.uid)
        })
    }

    /// Whether admission lets a set's new Machine through.
    fn admits_machines(&self) -> bool {
        true
    }

    fn set_has_work(&self, set: &MachineSet) -> bool {
        let (counted, wanted) = (self.counted_by(set).count(), replicas(set));
        counted > wanted
            || (counted < wanted && !set.is_closed() && self.admits_machines())
            || self.counted_by(set).any(|machine| machine.metadata.controller().is_none())
    }

    fn adopt_for(&mut self, set: &MachineSet) {
        let orphans = self.counted_by(set).filter(|machine| machine.metadata.controller().is_none());
        for name in orphans.map(|it| it.metadata.name.clone()).collect::<Vec<_>>() {
            self.update_machine(&name, |it| it.metadata.owner_references.push(reference_to(set)));
        }
    }

    /// One round of the MachineSet controller: it adopts, and then makes or deletes one Machine.
    fn reconcile(&mut self, set: &MachineSet) {
        self.adopt_for(set);
        let (counted, wanted) = (self.counted_by(set).count(), replicas(set));
        if counted < wanted && !set.is_closed() && self.admits_machines() {
            let template = set.spec.template.clone();
            let (labels, annotations) = (template.metadata.labels, template.metadata.annotations);
            let metadata =
                Meta { labels, annotations, owner_references: vec![reference_to(set)], ..Meta::default() };
            self.store_new_machine(set, Machine { metadata, spec: template.spec, ..Machine::default() });
        } else if counted > wanted {
            // The policy is Newest, but a Machine that has an error or is marked goes before any other.
            let is_marked = |it: &Machine| {
                DELETE_FIRST_ANNOTATIONS.iter().any(|key| it.metadata.annotation(key).is_some())
            };
            let surplus =
                self.counted_by(set).max_by_key(|machine| machine.has_error() || is_marked(machine));
            surplus
                .map(|it| it.metadata.name.clone())
                .into_iter()
                .for_each(|name| self.delete_surplus(&name));
        }
    }

    fn delete_surplus(&mut self, name: &str) {
        self.delete_machine_named(name);
    }
}

/// The budget asks for all but one of the master Nodes.
pub fn budget_status(master_nodes: usize, ready_guards: usize) -> BudgetState {
    let desired_healthy = master_nodes.saturating_sub(1);
    let disruptions_allowed = ready_guards.saturating_sub(desired_healthy);
    BudgetState {
        observed_generation: 0,
        current_healthy: ready_guards,
        desired_healthy,
        disruptions_allowed,
    }
}

fn replicas(set: &MachineSet) -> usize {
    usize::try_from(set.spec.replicas.unwrap_or(1)).unwrap_or_default()
}

fn reference_to(set: &MachineSet) -> OwnerReference {
    OwnerReference {
        kind: "MachineSet".into(),
        name: set.metadata.name.clone(),
        uid: set.metadata.uid.clone(),
        controller: Some(true),
        ..OwnerReference::default()
    }
}

fn created<T: DeserializeOwned>(object: &Value) -> Option<T> {
    let mut object = object.clone();
    json_patch::merge(&mut object, &json!({"metadata": {"generation": 1}}));
    serde_json::from_value(object).ok()
}

fn merge<T: Serialize + DeserializeOwned>(object: &mut T, patch: &Value) {
    let mut value = json!(object);
    json_patch::merge(&mut value, patch);
    if let Ok(merged) = serde_json::from_value(value) {
        *object = merged;
    }
}
