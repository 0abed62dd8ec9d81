//! The API's objects, as far as a trace's state tells of them.

use chrono::TimeDelta;
use quorate::model::*;
use quorate_api::{MemberState, MemberStatus, Time, names};
use serde_json::{Value, json};

use super::trace::{Seconds, State, Trace};
use crate::{
    state::host::{Id, member_id, node_name, unique_name},
    state::stored::{CLUSTER_ID, NOW, from_json},
};

pub fn time(at: Seconds) -> Time {
    NOW + TimeDelta::milliseconds((at * 1000.0).round() as i64)
}

fn condition(type_: &str, status: &str, changed_at: Seconds) -> ObjectCondition {
    // The API keeps whole seconds.
    let last_transition_time = Some(time(changed_at.floor()));
    ObjectCondition { type_: type_.into(), status: status.into(), last_transition_time, ..Default::default() }
}

fn conditions(state: &State, owner: &str, types: &[&str]) -> Conditions {
    let present = types.iter().filter(|type_| state.has(owner, type_));
    Conditions(present.map(|it| condition(it, state.get(owner, it), state.changed_at(owner, it))).collect())
}

fn readiness(state: &State, master: &str, field: &str) -> Conditions {
    let status = if state.get(master, field) == "True" { "True" } else { "False" };
    Conditions(vec![condition("Ready", status, state.changed_at(master, field))])
}

fn since(state: &State, owner: &str, field: &str) -> Option<Time> {
    state.has(owner, field).then(|| time(state.appeared_at(owner, field).floor()))
}

fn addresses(id: Id) -> Vec<Address> {
    vec![Address { type_: "InternalIP".into(), address: unique_name(id) }]
}

/// It has only what a trace does not record.
pub fn blank_machine(master: &str) -> Machine {
    let labels = json!({ROLE_LABEL: "master", CLUSTER_LABEL: CLUSTER_ID});
    from_json(json!({
        "metadata": {"name": master, "uid": master, "labels": labels},
        "spec": {"providerSpec": {"value": {"kind": "AWSMachineProviderConfig"}}},
    }))
}

/// Overwrites all that the trace records. `set` is the one of its slot.
pub fn update_machine(
    machine: &mut Machine,
    state: &State,
    (master, id): (&str, Id),
    set: Option<&MachineSet>,
) {
    let field = |name| state.get(master, name);
    let given = |name| Some(field(name).to_owned()).filter(|it| !it.is_empty());
    let meta = &mut machine.metadata;
    meta.creation_timestamp = since(state, master, "machine").unwrap_or_default();
    meta.deletion_timestamp = since(state, master, "deleting");
    for (key, name) in [(names::SLOT_LABEL, "slot"), (names::REPLACING_SLOT_LABEL, "replacing-slot")] {
        meta.labels.remove(key);
        meta.labels.extend(given(name).map(|value| (key.into(), value)));
    }
    for key in [names::REPLACE_ANNOTATION, names::LOST_ANNOTATION] {
        meta.annotations.remove(key);
        let is_marked = state.lists(master, "marks", key.trim_start_matches(names::PREFIX));
        meta.annotations.extend(is_marked.then(|| (key.into(), String::new())));
    }
    let owner = match field("owner") {
        "" => None,
        "MachineSet" => set.map(|set| (set.metadata.name.as_str(), set.metadata.uid.as_str())),
        _ => Some(("cluster", "peer")),
    };
    meta.owner_references = Vec::from_iter(owner.map(|(name, uid)| {
        from_json(
            json!({"apiVersion": "", "kind": field("owner"), "name": name, "uid": uid, "controller": true}),
        )
    }));

    let hook = |short, name: &str, owner: &str| {
        state.lists(master, "hooks", short).then(|| Hook { name: name.into(), owner: owner.into() })
    };
    let first = [hook("etcd", ETCD_HOOK, "etcd"), hook("quorum", names::QUORUM_HOOK, names::HOOK_OWNER)];
    machine.spec.lifecycle_hooks = Hooks {
        pre_drain: first.into_iter().flatten().collect(),
        pre_terminate: Vec::from_iter(hook("departure", names::DEPARTURE_HOOK, names::HOOK_OWNER)),
    };
    machine.spec.provider_id = given("provider-id").map(|_| format!("aws:///{master}")).unwrap_or_default();
    machine.spec.provider_spec.value["instanceType"] = field("size").into();
    machine.status = MachineState {
        phase: given("machine").filter(|phase| phase != "New").unwrap_or_default(),
        node_ref: given("node-ref").map(|_| ObjectRef { name: node_name(id) }),
        addresses: given("address").map(|_| addresses(id)).unwrap_or_default(),
        conditions: conditions(state, master, &["Drainable", "Drained", "InstanceExists"]),
        error_message: given("error").map(|_| "The provider has reported an error.".into()),
        last_updated: Some(time(state.changed_at(master, "machine").floor())),
        ..MachineState::default()
    };
}

/// Puts in the Nodes, and all that tells of etcd.
pub fn show_etcd(snapshot: &mut Snapshot, trace: &Trace, state: &State, reads_members: bool) {
    let having = |field| trace.masters.iter().filter(move |(master, _)| state.has(master, field)).copied();
    let node = |(master, id): (&str, Id)| {
        let mut node = Node::default();
        (node.metadata.name, node.metadata.uid) = (node_name(id), master.into());
        node.metadata.creation_timestamp = since(state, master, "node").unwrap_or_default();
        node.metadata.deletion_timestamp = since(state, master, "node-deleting");
        node.metadata
            .labels
            .extend(state.has(master, "maintenance").then(|| (MAINTENANCE_LABEL.into(), "true".into())));
        node.spec.unschedulable = state.has(master, "cordoned");
        (node.status.addresses, node.status.conditions) = (addresses(id), readiness(state, master, "node"));
        node
    };
    let guard = |(master, id): (&str, Id)| {
        let mut guard = Guard::default();
        guard.metadata.deletion_timestamp =
            since(state, master, "guard").filter(|_| state.get(master, "guard") == "Deleting");
        (guard.spec.node_name, guard.status.conditions) = (node_name(id), readiness(state, master, "guard"));
        guard
    };
    let entry = |(master, id): (&str, Id)| {
        let key = if state.lists(master, "listed", "by-name") { node_name(id) } else { member_id(id) };
        (key, unique_name(id))
    };
    let member = |(master, id): (&str, Id)| MemberStatus {
        id: member_id(id),
        name: String::new(),
        address: unique_name(id),
        learner: state.get(master, "member") == "learner",
        health: match (state.has(master, "answers"), state.get(master, "power")) {
            (true, _) => MemberState::Healthy,
            (_, "On") => MemberState::Down,
            _ => MemberState::Unreachable,
        },
        unhealthy_since: None,
    };
    snapshot.nodes = Ok(having("node").map(node).collect());
    snapshot.guards = Ok(having("guard").map(guard).collect());
    snapshot.voter_list = Ok(Some(VoterList { data: having("listed").map(entry).collect() }));
    snapshot.members = reads_members
        .then(|| Ok(Membership { members: having("member").map(member).collect(), ..Membership::default() }));
    snapshot.budget = Ok(budget(state));

    let mut status = revisions(trace, state, "etcd").unwrap_or_default();
    status.conditions = conditions(state, "etcd", &["EtcdMembersAvailable", "EtcdMembersDegraded"]);
    let replicas = Value::from(state.number("etcd", "desired"));
    let spec = json!({"observedConfig": {"controlPlane": {"replicas": replicas}}});
    snapshot.etcd_operator = Ok(Some(EtcdOperator { status, spec }));
    snapshot.kube_operators = ["api", "manager", "scheduler"]
        .map(|operator| Ok(revisions(trace, state, operator).map(|status| KubeOperator { status })));
}

fn budget(state: &State) -> Option<Budget> {
    let count = |field| state.number("budget", field).map(usize::from);
    let status = BudgetState {
        observed_generation: -i64::from(state.has("budget", "stale")),
        current_healthy: count("healthy")?,
        desired_healthy: count("desired")?,
        disruptions_allowed: count("allowed")?,
    };
    Some(Budget { status, ..Budget::default() })
}

fn revisions(trace: &Trace, state: &State, operator: &str) -> Option<Revisions> {
    let entry = |(master, id): &(&str, Id)| {
        let (current, target) = state.revisions(master, operator)?;
        Some(NodeRevision {
            node_name: node_name(*id),
            current_revision: current.into(),
            target_revision: target.into(),
        })
    };
    Some(Revisions {
        latest_available_revision: state.number(operator, "latest")?.into(),
        node_statuses: trace.masters.iter().filter_map(entry).collect(),
        ..Revisions::default()
    })
}
