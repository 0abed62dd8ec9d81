//! A snapshot that a test edits, and that takes a plan's steps as the API server would.

use chrono::TimeDelta;
use quorate_api::{Time, Truth, names};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    model::*,
    observe::{self, Listings},
    plan::{self, Kind, Plan, Step, Write},
};

pub struct Cluster {
    pub snapshot: Snapshot,
    pub control_plane: ControlPlane,
    serial: u32,
}

/// Breaks one rule.
pub type Spoil = fn(&mut Cluster);

pub fn from_json<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

fn ready(is_ready: bool, since: Time) -> Conditions {
    from_json(
        json!([{"type": "Ready", "status": if is_ready { "True" } else { "Unknown" }, "lastTransitionTime": since}]),
    )
}

impl Cluster {
    /// Healthy masters m-0, m-1 and so on, as the installer leaves them, and an empty ControlPlane.
    pub fn installed(masters: u8) -> Self {
        let snapshot =
            observe::snapshot(&Listings::new(), &Scope::default(), "2027-01-04T12:00:00Z".parse().unwrap());
        let mut cluster = Self { snapshot, control_plane: ControlPlane::default(), serial: 0 };
        cluster.control_plane.metadata = Meta { name: "cluster".into(), generation: 1, ..Meta::default() };
        cluster.snapshot.voter_list = Ok(Some(VoterList::default()));
        cluster.snapshot.budget = Ok(Some(Budget::default()));
        for index in 0..masters {
            let name = format!("m-{index}");
            cluster.add_master(&name);
            cluster.join(&name);
        }
        cluster.pass_time(3600);
        cluster
    }

    pub fn adopted(masters: u8) -> Self {
        let mut cluster = Self::installed(masters);
        cluster.settle();
        cluster.pass_time(3);
        cluster.settle();
        assert_eq!(cluster.condition("Adopted"), "True Adopted");
        cluster
    }

    pub fn add_master(&mut self, name: &str) {
        self.add_machine(json!({
            "metadata": {"name": name, "labels": {ROLE_LABEL: "master", CLUSTER_LABEL: "c"}},
            "spec": {"providerID": name, "providerSpec": {"value": {
                "kind": "AWSMachineProviderConfig", "instanceType": "m5.xlarge", "ami": {"id": "old"}, "placement": {"availabilityZone": name},
            }}},
        }));
    }

    fn add_machine(&mut self, machine: Value) {
        let mut machine: Machine = from_json(machine);
        self.stamp_new(&mut machine.metadata);
        self.machines().push(machine);
    }

    fn stamp_new(&mut self, meta: &mut Meta) {
        self.serial += 1;
        (meta.uid, meta.resource_version) = (format!("uid-{}", self.serial), self.serial.to_string());
        (meta.generation, meta.creation_timestamp) = (1, self.snapshot.now);
    }

    pub fn machines(&mut self) -> &mut Vec<Machine> {
        self.snapshot.machines.as_mut().unwrap()
    }

    pub fn machine(&mut self, name: &str) -> &mut Machine {
        self.machines().iter_mut().find(|machine| machine.metadata.name == name).unwrap()
    }

    pub fn set(&mut self, slot: u8) -> &mut MachineSet {
        self.snapshot.machine_sets.as_mut().unwrap().iter_mut().find(|set| set.slot() == Some(slot)).unwrap()
    }

    pub fn node(&mut self, machine: &str) -> &mut Node {
        self.snapshot
            .nodes
            .as_mut()
            .unwrap()
            .iter_mut()
            .find(|node| node.metadata.name == format!("node-{machine}"))
            .unwrap()
    }

    pub fn health_check(&mut self) -> &mut HealthCheck {
        &mut self.snapshot.health_checks.as_mut().unwrap()[0]
    }

    pub fn budget(&mut self) -> &mut Budget {
        self.snapshot.budget.as_mut().unwrap().as_mut().unwrap()
    }

    pub fn voters(&mut self) -> &mut std::collections::BTreeMap<String, String> {
        &mut self.snapshot.voter_list.as_mut().unwrap().as_mut().unwrap().data
    }

    pub fn address(&mut self, name: &str) -> String {
        format!("10.0.0.{}", self.machine(name).metadata.uid.trim_start_matches("uid-"))
    }

    /// The newest Machine of a slot.
    pub fn newest(&mut self, slot: u8) -> String {
        let in_slot =
            |machine: &&Machine| machine.metadata.label(names::SLOT_LABEL) == Some(&slot.to_string());
        self.machines().iter().rfind(in_slot).unwrap().metadata.name.clone()
    }

    /// Gives the Machine a Ready Node, and a guard that is not Ready.
    pub fn boot(&mut self, name: &str) {
        let (address, now) = (self.address(name), self.snapshot.now);
        let addresses = json!([{"type": "InternalIP", "address": "169.254.169.2"}, {"type": "InternalIP", "address": address}]);
        let node = format!("node-{name}");
        self.machine(name).status =
            from_json(json!({"phase": "Running", "nodeRef": {"name": node}, "addresses": addresses}));
        self.snapshot.nodes.as_mut().unwrap().push(from_json(json!({
            "metadata": {"name": node, "creationTimestamp": now},
            "status": {"addresses": addresses, "conditions": ready(true, now)},
        })));
        self.snapshot.guards.as_mut().unwrap().push(from_json(json!({"spec": {"nodeName": node}})));
        self.set_guard(name, false);
    }

    pub fn promote(&mut self, name: &str) {
        let address = self.address(name);
        self.voters().insert(format!("id-{name}"), address);
        self.set_guard(name, true);
    }

    pub fn join(&mut self, name: &str) {
        self.boot(name);
        self.promote(name);
    }

    pub fn remove_member(&mut self, name: &str) {
        self.voters().remove(&format!("id-{name}"));
        self.set_guard(name, false);
    }

    pub fn set_guard(&mut self, name: &str, is_ready: bool) {
        let (now, nodes) = (self.snapshot.now, self.snapshot.nodes.as_ref().unwrap().len());
        let guards = self.snapshot.guards.as_mut().unwrap();
        for guard in guards.iter_mut().filter(|guard| guard.spec.node_name == format!("node-{name}")) {
            guard.status.conditions = ready(is_ready, now);
        }
        let (current_healthy, desired_healthy) =
            (guards.iter().filter(|guard| guard.is_ready()).count(), nodes - 1);
        let disruptions_allowed = current_healthy.saturating_sub(desired_healthy);
        self.budget().status =
            BudgetState { observed_generation: 0, current_healthy, desired_healthy, disruptions_allowed };
    }

    pub fn power(&mut self, name: &str, is_on: bool) {
        self.node(name).status.conditions = ready(is_on, self.snapshot.now);
        self.set_guard(name, is_on);
    }

    pub fn fail(&mut self, name: &str, error: &str) {
        self.machine(name).status = from_json(json!({"phase": "Failed", "errorMessage": error}));
    }

    pub fn delete(&mut self, name: &str) {
        self.machine(name).metadata.deletion_timestamp = Some(self.snapshot.now);
    }

    /// What the provider does once no hook is left. The voter entry stays.
    pub fn terminate(&mut self, name: &str) {
        assert_eq!(self.machine(name).spec.lifecycle_hooks, Hooks::default(), "{name} still has hooks");
        self.machines().retain(|machine| machine.metadata.name != name);
        self.snapshot.nodes.as_mut().unwrap().retain(|node| node.metadata.name != format!("node-{name}"));
        self.set_guard(name, false);
    }

    /// As after the restore of an etcd backup.
    pub fn add_stray_node(&mut self) {
        self.snapshot.nodes.as_mut().unwrap().push(from_json(json!({"metadata": {"name": "stray"}})));
    }

    /// Puts an HAProxy in the spec, from which there is no reading yet.
    pub fn name_a_silent_balancer(&mut self) {
        self.control_plane.spec.load_balancers.haproxy =
            from_json(json!([{"runtimeAPI": {"address": "lb:1"}, "backend": "api"}]));
    }

    pub fn pass_time(&mut self, seconds: i64) {
        self.snapshot.now += TimeDelta::seconds(seconds);
    }

    pub fn set_spec(&mut self, spec: Value) {
        self.control_plane.spec = from_json(spec);
        self.control_plane.metadata.generation += 1;
    }

    pub fn plan(&self) -> Plan {
        plan::plan(&self.snapshot, &self.control_plane)
    }

    /// Plans and acts, with a plain MachineSet controller, until nothing is left to do. Gives the steps taken.
    pub fn settle(&mut self) -> Vec<String> {
        let mut taken = Vec::new();
        for _ in 0..50 {
            self.run_sets();
            let plan = self.plan();
            assert_eq!(plan, super::procedure::plan_shuffled(self), "the order of the actions mattered");
            if plan.steps.is_empty() && plan.status == self.control_plane.status {
                return taken;
            }
            self.control_plane.status = plan.status;
            for step in &plan.steps {
                self.take(step);
                taken.push(format!("{} {}", step.reason, step.name));
            }
        }
        panic!("the plan never settled: {taken:#?}");
    }

    /// One pass, with a MachineSet controller that does nothing.
    pub fn pass_alone(&mut self) {
        let plan = self.plan();
        self.control_plane.status = plan.status;
        plan.steps.iter().for_each(|step| self.take(step));
    }

    pub fn take(&mut self, step: &Step) {
        match (step.kind, &step.write) {
            (Kind::ControlPlane, Write::Patch { patch, .. }) => {
                merge(&mut self.control_plane.metadata, &patch["metadata"])
            }
            (Kind::Machine, write) => {
                self.serial += 1;
                self.machine(&step.name).metadata.resource_version = self.serial.to_string();
                match write {
                    Write::Patch { patch, .. } => merge(self.machine(&step.name), patch),
                    _ => self.delete(&step.name),
                }
            }
            (Kind::MachineSet, Write::Create(set)) => {
                let mut set: MachineSet = from_json(set.clone());
                self.stamp_new(&mut set.metadata);
                self.snapshot.machine_sets.as_mut().unwrap().push(set);
            }
            (Kind::MachineSet, Write::Patch { patch, .. }) => {
                let set = self.set(names::slot_of_machine_set(&step.name).unwrap());
                set.metadata.generation += i64::from(patch.get("spec").is_some());
                merge(set, patch);
            }
            (Kind::MachineSet, _) => {
                self.snapshot.machine_sets.as_mut().unwrap().retain(|set| set.metadata.name != step.name);
                self.machines().iter_mut().for_each(|machine| {
                    machine.metadata.owner_references.retain(|owner| owner.name != step.name)
                });
            }
            (Kind::MachineHealthCheck, Write::Create(check)) => {
                self.snapshot.health_checks.as_mut().unwrap().push(from_json(check.clone()))
            }
            (Kind::MachineHealthCheck, Write::Patch { patch, .. }) => merge(self.health_check(), patch),
            (Kind::MachineHealthCheck, _) => self.snapshot.health_checks = Ok(Vec::new()),
            other => panic!("no such step: {other:?}"),
        }
    }

    fn run_sets(&mut self) {
        for set in self
            .snapshot
            .machine_sets
            .clone()
            .unwrap_or_default()
            .into_iter()
            .filter(|set| set.slot().is_some() && !set.metadata.is_deleting())
        {
            let owner = json!([{"apiVersion": "v1", "kind": "MachineSet", "name": set.metadata.name, "uid": set.metadata.uid, "controller": true}]);
            let mut counted = Vec::new();
            for machine in
                self.snapshot.machines.iter_mut().flatten().filter(|machine| !machine.metadata.is_deleting())
            {
                let is_foreign =
                    machine.metadata.controller().is_some_and(|owner| owner.uid != set.metadata.uid);
                if selects(&set.spec.selector, &machine.metadata.labels) && !is_foreign {
                    machine.metadata.owner_references = from_json(owner.clone());
                    counted.push(machine.metadata.name.clone());
                }
            }
            counted.iter().skip(1).for_each(|spare| self.delete(spare));
            if counted.is_empty() && self.snapshot.machines.is_ok() {
                let mut machine = json!(set.spec.template);
                machine["metadata"]["name"] = json!(format!("{}-{}", set.metadata.name, self.serial));
                machine["metadata"]["ownerReferences"] = owner;
                self.add_machine(machine);
            }
        }
    }

    /// A condition's status and reason, from a fresh plan.
    pub fn condition(&self, type_: &str) -> String {
        let condition = self.plan().status.condition(type_).unwrap().clone();
        format!("{} {}", condition.status, condition.reason)
    }

    pub fn message(&self, type_: &str) -> String {
        self.plan().status.condition(type_).unwrap().message.clone()
    }

    /// What the gate does with a deleting Machine: the step's reason, or the wait's.
    pub fn gate(&self, name: &str) -> String {
        let facts = plan::Facts::gather(&self.snapshot, &self.control_plane);
        match plan::gate::judge(&facts).remove(name).unwrap() {
            Ok(step) => step.unwrap().reason.to_string(),
            Err(wait) => wait.reason.to_string(),
        }
    }

    pub fn why_nothing_starts(&self) -> String {
        let facts = plan::Facts::gather(&self.snapshot, &self.control_plane);
        plan::replacement::advance(&facts)
            .not_starting
            .map(|wait| wait.reason.to_string())
            .unwrap_or_default()
    }

    pub fn repair_is_armed(&mut self) -> bool {
        let is_armed = self.health_check().metadata.annotations.is_empty();
        assert_eq!(self.plan().status.condition("RepairAllowed").unwrap().status, Truth::from(is_armed));
        is_armed
    }
}

fn merge<T: Serialize + DeserializeOwned>(object: &mut T, patch: &Value) {
    let mut value = json!(object);
    json_patch::merge(&mut value, patch);
    *object = from_json(value);
}
