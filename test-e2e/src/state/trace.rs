//! Records a run as a small text of states and times, which `model replay` reads. `docs/contributing/checks.md` has the form.
//!
//! A real run is slow and cannot be repeated, so this keeps more than the replay reads. It keeps no message of
//! any program, and no name but the masters' letters.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::fmt::Display;
use std::time::Duration;

use serde_json::Value;

use super::cluster::{Cluster, ENDPOINTS_NAME};
use super::member::Member;
use super::operand::{Operand, number};
use crate::objects::kind::Kind;
use crate::objects::object::{MAINTENANCE_LABEL, Object, internal_addresses};

const QUORATE_PREFIX: &str = "controlplane.machine.openshift.io/";
const OPERATOR_NAMESPACE: &str = "openshift-etcd-operator";

const HOOKS: [(&str, &str); 3] = [
    ("EtcdQuorumOperator", "etcd"),
    ("ControlPlaneQuorum", "quorum"),
    ("ControlPlaneDeparture", "departure"),
];

const ETCD_CONDITIONS: [&str; 7] = [
    "EtcdMembersAvailable",
    "EtcdMembersDegraded",
    "EtcdMembersProgressing",
    "EtcdMembersControllerDegraded",
    "EtcdEndpointsDegraded",
    "ClusterMemberRemovalControllerDegraded",
    "NodeInstallerDegraded",
];

#[derive(Clone, Default)]
pub struct Trace {
    /// The master Machines' names, in the order in which they got their letters.
    masters: Vec<String>,
    /// Each run of the etcd operator: its pod's UID, and how often that pod had restarted.
    operator_runs: BTreeSet<(String, u64)>,
    state: State,
    lines: Vec<(Duration, String)>,
}

/// A field that is empty or false is left out.
#[derive(Clone, Default)]
struct State(BTreeMap<String, String>);

impl State {
    fn put(&mut self, owner: &str, field: &str, value: impl Display) {
        let value = value.to_string();
        if !value.is_empty() {
            // A trace separates fields by spaces. Only JSON values hold any, and JSON reads this escape back as a space.
            self.0.insert(format!("{owner}.{field}"), value.replace(' ', "\\u0020"));
        }
    }

    fn flag(&mut self, owner: &str, field: &str, holds: bool) {
        self.put(owner, field, if holds { "yes" } else { "" });
    }

    fn list(&mut self, owner: &str, field: &str, items: impl IntoIterator<Item = impl Display>) {
        self.put(owner, field, items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(","));
    }
}

impl Trace {
    /// Adds a line with the fields that have changed, if any has.
    pub fn record(&mut self, at: Duration, cluster: &Cluster) {
        for name in cluster.master_names() {
            if !self.masters.contains(&name) {
                self.masters.push(name);
            }
        }
        let mut state = State::default();
        for (index, machine) in self.masters.iter().enumerate() {
            put_machine(&mut state, &letter(index), cluster.machine(machine));
            put_host(&mut state, &letter(index), cluster, machine);
            state.flag(&letter(index), "asked", cluster.find(Kind::REPAIR_REQUEST, machine).is_some());
        }
        put_sets_and_budget(&mut state, cluster);
        self.put_operators(&mut state, cluster);
        self.put_control_plane(&mut state, cluster);

        let (old, new) = (&self.state.0, &state.0);
        let keys: BTreeSet<_> =
            old.keys().chain(new.keys()).filter(|key| old.get(*key) != new.get(*key)).collect();
        let change = |key: &&String| format!("{key}={}", new.get(*key).map_or("", String::as_str));
        if !keys.is_empty() {
            self.lines.push((at, keys.iter().map(change).collect::<Vec<_>>().join(" ")));
        }
        self.state = state;
    }

    /// Notes a fault or a person's act before it is done, with the Machine that it is done to, if any.
    ///
    /// The replay goes by `delete`, `revision`, `remove-member`, and `help` for any other remedy. It reads power,
    /// health and the spec from the states, so other words are only for the reader.
    pub fn note(&mut self, at: Duration, word: &str, machine: Option<&str>) {
        let master = machine.map(|machine| format!(" {}", self.letter_of(machine))).unwrap_or_default();
        self.lines.push((at, format!("! {word}{master}")));
    }

    fn letter_of(&self, machine: &str) -> String {
        self.masters.iter().position(|name| name == machine).map_or("?".into(), letter)
    }

    fn letter_of_node(&self, cluster: &Cluster, node: &str) -> String {
        let instance = cluster.instances.iter().rfind(|instance| instance.node == node);
        self.letter_of(instance.map_or("", |instance| &instance.machine))
    }

    fn put_operators(&mut self, state: &mut State, cluster: &Cluster) {
        for operand in Operand::ALL.into_iter().filter(|&operand| !cluster.operator(operand).is_null()) {
            state.put(short_name(operand), "latest", cluster.latest_revision(operand));
        }
        let etcd = cluster.operator(Operand::Etcd);
        let nodes = cluster.node_statuses(Operand::Etcd).iter();
        state.list(
            "etcd",
            "order",
            nodes.map(|entry| self.letter_of_node(cluster, entry["nodeName"].text())),
        );
        state.list("etcd", "desired", etcd["spec"]["observedConfig"]["controlPlane"]["replicas"].as_u64());
        for condition in ETCD_CONDITIONS {
            state.put("etcd", condition, etcd.condition(condition)["status"].text());
        }
        let mut pods = cluster.all(Kind::POD.within(OPERATOR_NAMESPACE));
        pods.retain(|pod| pod.phase() == "Running" && !pod.is_deleting());
        for pod in &pods {
            let restarts = number(&pod["status"]["containerStatuses"][0]["restartCount"]);
            self.operator_runs.insert((pod.uid().to_owned(), restarts));
        }
        let nodes = pods.iter().map(|pod| self.letter_of_node(cluster, pod["spec"]["nodeName"].text()));
        state.list("operator", "on", nodes);
        state.put("operator", "runs", self.operator_runs.len());
    }

    fn put_control_plane(&self, state: &mut State, cluster: &Cluster) {
        let plane = cluster.control_plane();
        if plane.is_null() {
            return;
        }
        state.put("plane", "spec", &plane["spec"]);
        state.flag("plane", "deleting", plane.is_deleting());
        let marks: Value = marks(plane).collect();
        state.put("plane", "marks", marks);

        let status = &plane["status"];
        for kind in ["Available", "Degraded", "Progressing"] {
            let condition = plane.condition(kind);
            let parts = [condition["status"].as_str(), condition["reason"].as_str()];
            state.list("quorate", kind, parts.into_iter().flatten());
        }
        let wait = |wait: &Value| {
            let machine = wait["subject"].text().strip_prefix("Machine/");
            let master = machine.map(|name| format!(":{}", self.letter_of(name))).unwrap_or_default();
            format!("{}{master}{}", wait["reason"].text(), if wait["overdue"] == true { "!" } else { "" })
        };
        state.list("quorate", "waits", status["waits"].items().iter().map(wait));
        state.put("quorate", "step", status["replacement"]["step"].text());
        state.list("quorate", "claim", status["claim"]["machine"].as_str().map(|name| self.letter_of(name)));
        let is_removed = |member: &&Member| status["etcd"]["removing"] == format!("{:x}", member.id);
        let removed = cluster.members.iter().filter(is_removed);
        state.list("quorate", "removing", removed.map(|member| self.letter_of(&member.machine)));
    }
}

/// A to Z, and then A1.
fn letter(index: usize) -> String {
    let letter = char::from(b'A' + (index % 26) as u8);
    if index < 26 { letter.into() } else { format!("{letter}{}", index / 26) }
}

fn short_name(operand: Operand) -> &'static str {
    match operand {
        Operand::Etcd => "etcd",
        Operand::ApiServer => "api",
        Operand::ControllerManager => "manager",
        Operand::Scheduler => "scheduler",
    }
}

/// quorate's annotations, without their prefix.
fn marks(object: &Value) -> impl Iterator<Item = (&str, Value)> {
    let annotations = object["metadata"]["annotations"].as_object().into_iter().flatten();
    annotations.filter_map(|(key, value)| Some((key.strip_prefix(QUORATE_PREFIX)?, value.clone())))
}

fn readiness(object: &Value) -> &str {
    object.condition("Ready")["status"].as_str().unwrap_or("False")
}

fn put_machine(state: &mut State, master: &str, machine: Option<&Value>) {
    let Some(machine) = machine else { return };
    state.put(master, "machine", if machine.phase().is_empty() { "New" } else { machine.phase() });
    state.flag(master, "deleting", machine.is_deleting());
    for label in ["slot", "replacing-slot"] {
        state.list(master, label, machine.label(&format!("{QUORATE_PREFIX}{label}")));
    }
    state.list(master, "owner", machine.controller().map(|owner| owner["kind"].text()));
    let hooks = [machine.hooks("preDrain"), machine.hooks("preTerminate")].concat();
    let short = |hook| HOOKS.iter().find(|(name, _)| *name == hook).map_or("other", |(_, short)| short);
    state.list(master, "hooks", hooks.into_iter().map(short));
    state.list(master, "marks", marks(machine).map(|(key, _)| key));
    state.put(master, "size", machine.provider_spec()["instanceType"].text());
    state.put(master, "zone", machine.provider_spec()["placement"]["availabilityZone"].text());
    state.flag(master, "provider-id", machine["spec"]["providerID"].is_string());
    state.flag(master, "address", internal_addresses(machine).next().is_some());
    state.flag(master, "node-ref", machine.node_name().is_some());
    state.flag(master, "error", machine["status"]["errorMessage"].is_string());
    for condition in ["Drainable", "Drained", "InstanceExists"] {
        state.put(master, condition, machine.condition(condition)["status"].text());
    }
}

fn put_host(state: &mut State, master: &str, cluster: &Cluster, machine: &str) {
    let Some(instance) = cluster.instance(machine) else { return };
    state.put(master, "power", format!("{:?}", instance.power));
    state.list(master, "installed", instance.static_pod(Operand::Etcd).map(|pod| pod.revision));
    if let Some(member) = cluster.member_of(machine) {
        state.put(master, "member", if member.is_voter { "voter" } else { "learner" });
        state.flag(master, "answers", member.is_live);
    }
    let Some(node_name) = cluster.node_name_of(machine) else { return };
    let list = cluster.find(Kind::CONFIG_MAP, ENDPOINTS_NAME).and_then(|map| map["data"].as_object());
    let address = instance.address.to_string();
    let keys = list.into_iter().flatten().filter(|(_, value)| **value == address);
    state.list(master, "listed", keys.map(|(key, _)| if key == node_name { "by-name" } else { "by-id" }));
    if let Some(node) = cluster.node_of(machine) {
        state.put(master, "node", readiness(node));
        state.flag(master, "cordoned", node["spec"]["unschedulable"] == true);
        state.flag(master, "maintenance", node.label(MAINTENANCE_LABEL).is_some());
        state.flag(master, "node-deleting", node.is_deleting());
        let finalizers = node["metadata"]["finalizers"].items().iter().map(Object::text);
        state.list(
            master,
            "node-kept",
            finalizers.map(|it| it.strip_prefix(QUORATE_PREFIX).unwrap_or("other")),
        );
    }
    for operand in Operand::ALL {
        let Some((current, target)) = cluster.revisions_of(operand, machine) else { continue };
        let target = if target == 0 { String::new() } else { format!(">{target}") };
        state.put(master, short_name(operand), format!("{current}{target}"));
    }
    put_pods(state, master, cluster, node_name);
}

fn put_pods(state: &mut State, master: &str, cluster: &Cluster, node: &str) {
    let mut installers = Vec::new();
    for pod in cluster.all(Kind::POD).into_iter().filter(|pod| pod["spec"]["nodeName"] == node) {
        match pod.label("app") {
            Some("guard") => {
                state.put(master, "guard", if pod.is_deleting() { "Deleting" } else { readiness(pod) })
            }
            Some("etcd") => {
                state.put(master, "pod", readiness(pod));
                state.list(master, "pod-revision", pod.label("revision"));
                let mut containers = pod["status"]["containerStatuses"].items().iter();
                let runs = containers.any(|it| it["name"] == "etcd" && it["state"]["running"].is_object());
                state.flag(master, "pod-runs", runs);
            }
            Some("installer") if !matches!(pod.phase(), "Succeeded" | "Failed") => {
                installers.extend(pod.name().split('-').nth(1).and_then(|it| it.parse::<u64>().ok()));
            }
            _ => {}
        }
    }
    state.list(master, "installers", installers);
}

fn put_sets_and_budget(state: &mut State, cluster: &Cluster) {
    for set in cluster.all(Kind::MACHINE_SET) {
        let selected = &set["spec"]["selector"]["matchLabels"][format!("{QUORATE_PREFIX}slot")];
        let Some(owner) = selected.as_str().map(|slot| format!("set{slot}")) else { continue };
        state.put(&owner, "replicas", number(&set["spec"]["replicas"]));
        state.put(&owner, "size", set.provider_spec()["instanceType"].text());
        state.flag(&owner, "deleting", set.is_deleting());
        state.flag(&owner, "stale", is_stale(set));
        let template = &set["spec"]["template"];
        state.flag(&owner, "closed", template.label(&format!("{QUORATE_PREFIX}closed")).is_some());
        state.list(&owner, "marks", marks(set).map(|(key, _)| key));
    }
    if let Some(check) = cluster.find(Kind::HEALTH_CHECK, "control-plane") {
        let is_paused = check.annotation("cluster.x-k8s.io/paused").is_some();
        let remedy = if check["spec"]["remediationTemplate"].is_null() { "armed" } else { "asks" };
        state.put("check", "state", if is_paused { "paused" } else { remedy });
    }
    if let Some(peer) = cluster.find(Kind::CONTROL_PLANE_MACHINE_SET, "cluster") {
        state.put("peer", "state", peer["spec"]["state"].text());
    }
    let budget = cluster.budget();
    if !budget.is_null() {
        state.put("budget", "healthy", number(&budget["status"]["currentHealthy"]));
        state.put("budget", "desired", number(&budget["status"]["desiredHealthy"]));
        state.put("budget", "allowed", number(&budget["status"]["disruptionsAllowed"]));
        state.flag("budget", "stale", is_stale(budget));
    }
}

fn is_stale(object: &Value) -> bool {
    number(&object["status"]["observedGeneration"]) < number(&object["metadata"]["generation"])
}

impl Display for Trace {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.lines.iter().try_for_each(|(at, line)| writeln!(out, "{:.1} {line}", at.as_secs_f64()))
    }
}
