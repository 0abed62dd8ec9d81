//! A snapshot of everything in a sandbox: the watched objects, the instances and etcd's members.

use std::fmt;
use std::net::IpAddr;

use serde_json::Value;

use super::cache::Cache;
use super::instance::Instance;
use super::member::Member;
use super::operand::{Inputs, Operand, Revisions, number};
use crate::objects::kind::Kind;
use crate::objects::object::{MASTER_NODE_LABEL, Object, ROLE_LABEL, internal_addresses, revision};

pub const BUDGET_NAME: &str = "etcd-guard-pdb";
pub const ENDPOINTS_NAME: &str = "etcd-endpoints";

#[derive(Clone)]
pub struct Cluster {
    pub(crate) cache: Cache,
    /// Every instance that was ever launched, oldest first.
    pub instances: Vec<Instance>,
    /// etcd's own member list, which `etcd-endpoints` follows.
    pub members: Vec<Member>,
    pub(crate) revisions: [Revisions; 4],
}

impl Cluster {
    /// The objects of a watched kind, by name.
    #[track_caller]
    pub fn all(&self, kind: Kind) -> Vec<&Value> {
        let Some(table) = self.cache.table(kind) else {
            panic!("{} are not watched; list them", kind.plural)
        };
        let in_scope =
            |object: &&Value| kind.namespace.is_none_or(|name| object["metadata"]["namespace"] == name);
        table.objects().filter(in_scope).collect()
    }

    #[track_caller]
    pub fn find(&self, kind: Kind, name: &str) -> Option<&Value> {
        self.all(kind).into_iter().find(|object| object.name() == name)
    }

    pub fn machine(&self, name: &str) -> Option<&Value> {
        self.find(Kind::MACHINE, name)
    }

    /// The master Machines, deleting ones included.
    pub fn masters(&self) -> Vec<&Value> {
        self.all(Kind::MACHINE)
            .into_iter()
            .filter(|machine| machine.label(ROLE_LABEL) == Some("master"))
            .collect()
    }

    pub fn master_names(&self) -> Vec<String> {
        self.masters().iter().map(|machine| machine.name().to_owned()).collect()
    }

    pub fn master_nodes(&self) -> Vec<&Value> {
        self.all(Kind::NODE).into_iter().filter(|node| node.label(MASTER_NODE_LABEL).is_some()).collect()
    }

    /// The ControlPlane, or null.
    pub fn control_plane(&self) -> &Value {
        self.find(Kind::CONTROL_PLANE, "cluster").unwrap_or(&Value::Null)
    }

    /// The guard budget, or null.
    pub fn budget(&self) -> &Value {
        self.find(Kind::BUDGET, BUDGET_NAME).unwrap_or(&Value::Null)
    }

    /// The Events about the ControlPlane, in the order in which they were last written.
    pub fn events(&self) -> Vec<&Value> {
        let mut events = self.all(Kind::EVENT);
        events.retain(|event| event["involvedObject"]["kind"] == Kind::CONTROL_PLANE.name);
        events.sort_by_key(|event| revision(event));
        events
    }

    pub fn instance(&self, machine: &str) -> Option<&Instance> {
        self.instances.iter().rfind(|instance| instance.machine == machine)
    }

    pub fn node_of(&self, machine: &str) -> Option<&Value> {
        self.find(Kind::NODE, self.node_name_of(machine)?)
    }

    pub fn guard_of(&self, machine: &str) -> Option<&Value> {
        self.find(Kind::POD, &guard_name(self.node_name_of(machine)?))
    }

    /// A host's Node has the same name each time, and belongs to the newest instance on the host.
    pub(crate) fn node_name_of(&self, machine: &str) -> Option<&str> {
        let instance = self.instance(machine)?;
        self.owns_its_node(instance).then_some(&instance.node)
    }

    pub(crate) fn owns_its_node(&self, instance: &Instance) -> bool {
        self.instances[instance.number + 1..].iter().all(|later| later.node != instance.node)
    }

    pub fn member_of(&self, machine: &str) -> Option<&Member> {
        self.members.iter().find(|member| member.machine == machine)
    }

    pub fn is_voter(&self, machine: &str) -> bool {
        self.member_of(machine).is_some_and(|member| member.is_voter)
    }

    /// The Machines whose members vote, dead ones included, by name.
    pub fn voters(&self) -> Vec<String> {
        let mut names: Vec<_> = self.voting_members().map(|member| member.machine.clone()).collect();
        names.sort();
        names
    }

    pub fn has_quorum(&self) -> bool {
        self.voting_members().filter(|member| member.is_live).count() > self.voting_members().count() / 2
    }

    /// Whether there are exactly `count` masters, each a Running, Ready and live voter that is not
    /// deleting, the budget and `etcd-endpoints` say so, and the revisions are done.
    pub fn is_steady(&self, count: usize) -> bool {
        let masters = self.masters();
        let in_service = |machine: &&Value| machine.phase() == "Running" && !machine.is_deleting();
        masters.len() == count && masters.iter().all(in_service) && self.etcd_is_steady(count)
    }

    pub(crate) fn etcd_is_steady(&self, count: usize) -> bool {
        let is_ready = |object: Option<&Value>| object.is_some_and(|object| object.is("Ready"));
        let is_healthy = |member: &Member| {
            member.is_voter
                && member.is_live
                && is_ready(self.node_of(&member.machine))
                && is_ready(self.guard_of(&member.machine))
        };
        let budget = self.budget();
        self.members.len() == count
            && self.members.iter().all(is_healthy)
            && self.master_nodes().len() == count
            && self.endpoints_are_current()
            && self.revisions_are_done()
            && (count == 1
                || budget["status"]["observedGeneration"] == budget["metadata"]["generation"]
                    && budget["status"]["currentHealthy"] == count
                    && budget["status"]["disruptionsAllowed"] == 1)
    }

    pub(crate) fn voting_members(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| member.is_voter)
    }

    /// What `etcd-endpoints` should hold.
    pub(crate) fn endpoints(&self) -> Value {
        self.voting_members().map(|member| (format!("{:x}", member.id), member.address.to_string())).collect()
    }

    /// What `etcd-endpoints` holds while the operator cannot list the members.
    pub(crate) fn endpoints_from_nodes(&self) -> Value {
        let nodes = self.master_nodes().into_iter();
        nodes.filter_map(|node| Some((node.name(), internal_addresses(node).next()?))).collect()
    }

    pub(crate) fn listed_endpoints(&self) -> &Value {
        &self.find(Kind::CONFIG_MAP, ENDPOINTS_NAME).unwrap_or(&Value::Null)["data"]
    }

    pub fn lists_nodes_as_voters(&self) -> bool {
        self.instances.iter().any(|instance| self.listed_endpoints().get(&instance.node).is_some())
    }

    pub(crate) fn endpoints_are_current(&self) -> bool {
        *self.listed_endpoints() == self.endpoints()
    }

    /// The operator's object, or null.
    pub fn operator(&self, operand: Operand) -> &Value {
        self.find(operand.kind(), "cluster").unwrap_or(&Value::Null)
    }

    pub fn latest_revision(&self, operand: Operand) -> u64 {
        number(&self.operator(operand)["status"]["latestAvailableRevision"])
    }

    /// The `currentRevision` and `targetRevision` of a master, if its Node is in `nodeStatuses`.
    pub fn revisions_of(&self, operand: Operand, machine: &str) -> Option<(u64, u64)> {
        let node = self.node_name_of(machine)?;
        let entry = self.node_statuses(operand).iter().find(|entry| entry["nodeName"] == node)?;
        Some((number(&entry["currentRevision"]), number(&entry["targetRevision"])))
    }

    /// The master that has the `targetRevision`.
    pub fn installing_on(&self, operand: Operand) -> Option<&str> {
        let mut machines = self.instances.iter().map(|instance| instance.machine.as_str());
        machines.find(|machine| self.revisions_of(operand, machine).is_some_and(|(_, target)| target != 0))
    }

    /// Whether any Node in `nodeStatuses` is short of the latest revision.
    pub fn is_behind(&self, operand: Operand) -> bool {
        let latest = self.latest_revision(operand);
        self.node_statuses(operand).iter().any(|entry| number(&entry["currentRevision"]) != latest)
    }

    /// Whether no revision is rolling out, and none is still to come.
    pub fn revisions_are_done(&self) -> bool {
        Operand::ALL.into_iter().filter(|&operand| !self.operator(operand).is_null()).all(|operand| {
            let revisions = &self.revisions[operand as usize];
            !self.is_behind(operand)
                && self.node_statuses(operand).len() == self.master_nodes().len()
                && (revisions.has_real_operator || revisions.latest_inputs == self.inputs(operand))
                && !revisions.has_stale_certificates
                && !revisions.a_new_node_needs_a_revision_after(self.latest_revision(operand))
        })
    }

    pub(crate) fn node_statuses(&self, operand: Operand) -> &[Value] {
        self.operator(operand)["status"]["nodeStatuses"].items()
    }

    pub(crate) fn inputs(&self, operand: Operand) -> Inputs {
        let mut inputs = Inputs { requests: self.revisions[operand as usize].requests, ..Inputs::default() };
        if matches!(operand, Operand::Etcd | Operand::ApiServer) {
            let map = self.find(Kind::CONFIG_MAP, ENDPOINTS_NAME);
            inputs.endpoints = map.map(|map| map["data"].clone()).unwrap_or_default();
        }
        if operand == Operand::Etcd {
            inputs.nodes = self.master_nodes().iter().map(|node| node.name().to_owned()).collect();
        }
        inputs
    }

    /// The address in the IPAddress that a claim's status names.
    pub fn address_bound_to(&self, claim: &str) -> Option<IpAddr> {
        let name = self.find(Kind::ADDRESS_CLAIM, claim)?["status"]["addressRef"]["name"].as_str()?;
        self.find(Kind::ADDRESS, name)?["spec"]["address"].text().parse().ok()
    }
}

pub fn guard_name(node: &str) -> String {
    format!("etcd-guard-{node}")
}

pub fn has_address(object: &Value, member: &Member) -> bool {
    let wanted = member.address.to_string();
    internal_addresses(object).any(|address| address == wanted)
}

impl fmt::Display for Cluster {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fn readiness(object: Option<&Value>) -> &str {
            object.map_or("absent", |object| object.condition("Ready")["status"].text())
        }
        for machine in self.all(Kind::MACHINE) {
            let name = machine.name();
            let node = self.node_of(name);
            writeln!(
                out,
                "Machine {name}: {}, power {:?}, Node {}{}, guard {}, hooks {:?} {:?}, owner {} {}",
                machine.phase(),
                self.instance(name).map(|instance| instance.power),
                readiness(node),
                if node.is_some_and(|node| node["spec"]["unschedulable"] == true) {
                    " (cordoned)"
                } else {
                    ""
                },
                readiness(self.guard_of(name)),
                machine.hooks("preDrain"),
                machine.hooks("preTerminate"),
                machine.controller().map_or("none", |owner| owner["name"].text()),
                machine["status"]["errorMessage"].text(),
            )?;
        }
        for member in &self.members {
            writeln!(out, "{member:?}")?;
        }
        for operand in Operand::ALL {
            let nodes = &self.operator(operand)["status"]["nodeStatuses"];
            writeln!(out, "{operand:?} revision {}: {nodes}", self.latest_revision(operand))?;
        }
        for claim in self.all(Kind::ADDRESS_CLAIM) {
            writeln!(out, "IPAddressClaim {}: {:?}", claim.name(), self.address_bound_to(claim.name()))?;
        }
        for host in self.all(Kind::HOST) {
            let (state, power) = (&host["status"]["provisioning"]["state"], &host["status"]["poweredOn"]);
            let consumer = &host["spec"]["consumerRef"]["name"];
            writeln!(out, "BareMetalHost {}: {state}, powered on {power}, consumer {consumer}", host.name())?;
        }
        for request in
            [Kind::METAL3_REMEDIATION, Kind::FENCE_REMEDIATION].into_iter().flat_map(|it| self.all(it))
        {
            let deleting = if request.is_deleting() { ", deleting" } else { "" };
            writeln!(out, "{} {}: {}{deleting}", request["kind"].text(), request.name(), request["status"])?;
        }
        for set in self.all(Kind::MACHINE_SET) {
            let deleting = if set.is_deleting() { ", deleting" } else { "" };
            writeln!(out, "MachineSet {}: {} replicas{deleting}", set.name(), set["spec"]["replicas"])?;
        }
        for check in self.all(Kind::HEALTH_CHECK) {
            writeln!(
                out,
                "MachineHealthCheck {}: {} {}",
                check.name(),
                check["metadata"]["annotations"],
                check["status"]
            )?;
        }
        writeln!(out, "Budget: {}", self.budget()["status"])?;
        for event in self
            .all(Kind::EVENT)
            .into_iter()
            .filter(|it| it["involvedObject"]["kind"] != Kind::CONTROL_PLANE.name)
            .chain(self.events())
        {
            writeln!(out, "Event {}: {}", event["reason"].text(), event["message"].text())?;
        }
        let status = serde_saphyr::to_string(&self.control_plane()["status"]).unwrap_or_default();
        write!(out, "ControlPlane status:\n{status}")
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}
