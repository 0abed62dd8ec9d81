//! A snapshot that a test edits, and that takes a plan's steps as the API server would.

use chrono::TimeDelta;
use quorate_api::{Time, Truth, WaitingFor, names};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{
    model::*,
    observe::{self, Listings},
    plan::{
        self, Plan, Step, StepReason,
        decide::procedure,
        facts::Facts,
        in_memory::{OpenShift, Projection, budget_status},
        report::words::explain,
    },
};

pub type Cluster = Projection;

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
        let mut cluster = Self::of(snapshot, ControlPlane::default());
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
        Self::installed(masters).adopt()
    }

    pub fn adopt(mut self) -> Self {
        self.settle();
        self.pass_time(3);
        self.settle();
        assert_eq!(self.condition("Adopted"), "True Adopted");
        self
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
        let address = self.address(name);
        self.boot_at(name, &address);
    }

    pub fn boot_at(&mut self, name: &str, address: &str) {
        let now = self.snapshot.now;
        let addresses = json!([{"type": "InternalIP", "address": "169.254.169.2"}, {"type": "InternalIP", "address": address}]);
        let node = format!("node-{name}");
        self.machine(name).status =
            from_json(json!({"phase": "Running", "nodeRef": {"name": node}, "addresses": addresses}));
        self.snapshot.nodes.as_mut().unwrap().push(from_json(json!({
            "metadata": {"name": node, "uid": node, "creationTimestamp": now},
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
        let status = budget_status(nodes, guards.iter().filter(|guard| guard.is_ready()).count());
        self.budget().status = status;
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

    /// A finalizer keeps it.
    pub fn delete_node(&mut self, name: &str) {
        let now = self.snapshot.now;
        self.update_node(&format!("node-{name}"), |node| node.metadata.deletion_timestamp = Some(now));
    }

    pub fn has_node(&self, name: &str) -> bool {
        self.snapshot.nodes.iter().flatten().any(|node| node.metadata.name == format!("node-{name}"))
    }

    pub fn lift_etcd_hook(&mut self, name: &str) {
        self.machine(name).spec.lifecycle_hooks.pre_drain.retain(|hook| hook.name != ETCD_HOOK);
    }

    /// What the etcd operator writes in place of the voters when it cannot list them.
    pub fn list_node_names(&mut self) {
        let nodes = self.snapshot.nodes.iter().flatten();
        *self.voters() =
            nodes.map(|it| (it.metadata.name.clone(), it.status.addresses[1].address.clone())).collect();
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

    /// Plans and acts, with a plain MachineSet controller, until nothing is left to do. Gives the steps taken, but for
    /// the two that come with every Node.
    pub fn settle(&mut self) -> Vec<String> {
        let mut taken = Vec::new();
        for _ in 0..50 {
            self.live_sets().iter().for_each(|set| self.reconcile(set));
            let plan = self.plan();
            assert_eq!(plan, super::procedure::plan_shuffled(self), "the order of the actions mattered");
            if !self.carry_out(plan.status, &plan.steps) {
                return taken;
            }
            let is_news =
                |it: &&Step| !matches!(it.reason, StepReason::NodeProtected | StepReason::NodeUnprotected);
            taken.extend(
                plan.steps.iter().filter(is_news).map(|step| format!("{} {}", step.reason, step.name)),
            );
        }
        panic!("the plan never settled: {taken:#?}");
    }

    /// One pass, with a MachineSet controller that does nothing.
    pub fn pass_alone(&mut self) {
        let plan = self.plan();
        self.carry_out(plan.status, &plan.steps);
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
        let facts = Facts::gather(&self.snapshot, &self.control_plane);
        let run = procedure::run(&procedure::actions_for(&facts), &facts);
        let step =
            || run.steps().find(|step| step.name == name && step.reason != StepReason::MachineDisowned);
        let held = run.decisions.held.get(name).map(|blocker| explain(&facts, blocker).reason.to_string());
        held.unwrap_or_else(|| step().unwrap().reason.to_string())
    }

    pub fn warnings(&self) -> Vec<String> {
        self.plan().status.warnings.into_iter().map(|warning| warning.reason).collect()
    }

    /// What status says that a Machine waits for.
    pub fn wait_of(&self, name: &str) -> WaitingFor {
        let machine = self.plan().status.machines.into_iter().find(|it| it.name == name);
        machine.unwrap().waiting_for.unwrap()
    }

    pub fn ask_to_replace(&mut self, name: &str) {
        self.machine(name).metadata.annotations.insert(names::REPLACE_ANNOTATION.into(), String::new());
    }

    pub fn why_nothing_starts(&self) -> String {
        self.plan().not_starting.map(|wait| wait.reason).unwrap_or_default()
    }

    pub fn repair_is_armed(&mut self) -> bool {
        self.plan().status.condition("RepairAllowed").unwrap().status == Truth::True
    }

    /// As the health check does once a master has been down for long enough.
    pub fn ask_for_repair(&mut self, name: &str) {
        self.snapshot.repair_requests.as_mut().unwrap().push(from_json(json!({"metadata": {"name": name}})));
    }
}
