//! Gives today's planner each state of a trace at its time, and finds false alarms.
//!
//! The trace may be of another release of quorate. So the planner keeps what is quorate's alone: its status, its
//! annotations and finalizers, the sets and the health check. Whatever else the trace records overrules its steps.

use std::collections::BTreeSet;

use quorate::{
    model::*,
    observe,
    observe::Listings,
    plan,
    plan::in_memory::OpenShift,
    plan::{Kind, Step, StepReason, Write},
};
use quorate_api::{ControlPlaneSpec, ControlPlaneStatus, Party, Time, Truth, WaitingFor, condition, names};
use serde_json::{Map, Value, json};

use super::{
    objects,
    objects::time,
    trace::{LONG_BEFORE, Line, Seconds, State, Trace, lead_up},
};
use crate::{
    controller::snapshot::request_for,
    state::settings::Operator,
    state::site::Platform,
    state::stored::{LONG_AGO, NOW, Stored, from_json, hash_of_json},
    state::world::World,
};

/// After a loss of quorum, the Nodes and guards take this long to show that it is over.
const RECOVERY: Seconds = 60.0;
/// A step that the trace overrules is planned again and again.
const MOST_PASSES: usize = 4;

/// Gives how many plans were judged.
pub fn check(trace: &Trace) -> Result<usize, String> {
    let is_unaided = ended_unaided(trace);
    let mut quorate = Quorate::new(trace);
    let (mut judged, mut quorum_returned_at) = (0, LONG_BEFORE);
    // It adopted the masters before the trace began.
    for at in [-1800.0, -1200.0, -600.0] {
        quorate.settle(&trace.lines[0].state, time(at)).map_err(|it| in_line(trace, &trace.lines[0], &it))?;
    }
    for (index, line) in trace.lines.iter().enumerate() {
        let end = trace.lines.get(index + 1).map_or(line.at, |next| next.at);
        // The sandbox's API outlasts quorum. OpenShift's does not, so quorate would plan nothing.
        if !trace.has_quorum(&line.state) {
            quorum_returned_at = end;
            quorate.watched_since = time(end);
            continue;
        }
        let mut next = Some(time(line.at));
        while let Some(now) = next {
            let statuses = quorate.settle(&line.state, now).map_err(|it| in_line(trace, line, &it))?;
            for status in statuses.iter().filter(|_| now > time(quorum_returned_at + RECOVERY)) {
                judged += 1;
                if let Some(alarm) = false_alarm(status, &line.state, is_unaided) {
                    let later = (now - time(line.at)).num_seconds();
                    return Err(in_line(
                        trace,
                        line,
                        &format!("False alarm, {later} s after this line. {alarm}"),
                    ));
                }
            }
            next = quorate.expires_at.filter(|it| now < *it && *it < time(end));
        }
    }
    Ok(judged)
}

fn in_line(trace: &Trace, line: &Line, problem: &str) -> String {
    format!("{}: {problem}\n{}", trace.place_of(line), lead_up(trace, line))
}

pub fn ended_unaided(trace: &Trace) -> bool {
    let is_whole = |state: &State| {
        let mut masters = trace.masters.iter().map(|(master, _)| master);
        masters.all(|it| match state.has(it, "machine") {
            true => {
                state.get(it, "member") == "voter" && state.has(it, "answers") && !state.has(it, "deleting")
            }
            false => !state.has(it, "member"),
        })
    };
    !trace.has_note("help")
        && !trace.has_note("remove-member")
        && trace.lines.last().is_some_and(|last| is_whole(&last.state))
}

fn false_alarm(status: &ControlPlaneStatus, state: &State, is_unaided: bool) -> Option<String> {
    if let Some(lost) = status.condition(condition::AVAILABLE).filter(|it| it.status == Truth::False) {
        return Some(format!("etcd has quorum, and status reads {}: {}", lost.reason, lost.message));
    }
    // Somebody does have to delete an Active ControlPlaneMachineSet, if only `opt-in --from-cpms`.
    let asks = |wait: &WaitingFor| {
        wait.party == Party::Person && wait.deadline.is_some() && state.get("peer", "state") != "Active"
    };
    let is_an_alarm = |wait: &&WaitingFor| (wait.overdue && wait.behind.is_empty()) || asks(wait);
    let mut alarms = status.waits.iter().filter(is_an_alarm);
    // A Machine stays Failed until a person has it replaced.
    let is_failed =
        |wait: &WaitingFor| state.get(wait.subject.trim_start_matches("Machine/"), "machine") == "Failed";
    let wait = alarms.find(|wait| is_unaided && !(wait.reason == "MachineFailed" && is_failed(wait)))?;
    Some(format!(
        "The run ended unaided, and status reads {} {}: {}",
        wait.reason, wait.subject, wait.message
    ))
}

struct Quorate<'a> {
    trace: &'a Trace<'a>,
    /// It has no hosts, and keeps only the ControlPlane, the sets and the health check.
    api: World,
    machines: Vec<Machine>,
    /// The names of the Nodes that have its finalizer.
    kept_nodes: BTreeSet<String>,
    /// The ControlPlane's spec in the trace, which is empty while there is none.
    spec: &'a str,
    /// What the last plan was made from, unless that plan changed something.
    planned_from: Option<(Snapshot, ControlPlane)>,
    expires_at: Option<Time>,
    watched_since: Time,
}

impl<'a> Quorate<'a> {
    fn new(trace: &'a Trace) -> Self {
        let api =
            World { control_plane: None, ..World::installed(0, Operator::From4_19, Platform::Cloud, 0) };
        Self {
            trace,
            api,
            machines: Vec::new(),
            kept_nodes: BTreeSet::new(),
            spec: "",
            planned_from: None,
            expires_at: None,
            watched_since: LONG_AGO,
        }
    }

    /// Plans until status stays as it is, and gives each status on the way.
    fn settle(&mut self, state: &State<'a>, now: Time) -> Result<Vec<ControlPlaneStatus>, String> {
        self.follow_control_plane(state, now)?;
        let mut statuses = Vec::new();
        for _ in 0..MOST_PASSES {
            let Some(stored) = self.api.control_plane.as_deref().cloned() else { break };
            let mut inputs = (self.snapshot(state), stored);
            if self.planned_from.as_ref() == Some(&inputs) && self.expires_at.is_none_or(|it| now < it) {
                break;
            }
            self.planned_from = Some(inputs.clone());
            inputs.0.now = now;
            let plan = plan::plan(&inputs.0, &inputs.1);
            self.api.edit_control_plane(|it| it.status = plan.status.clone());
            plan.steps.iter().for_each(|step| self.take(step));
            self.expires_at = plan.expires_at;
            statuses.push(plan.status);
        }
        Ok(statuses)
    }

    fn take(&mut self, step: &Step) {
        match (step.kind, &step.write) {
            (Kind::Machine, Write::Patch { patch, .. }) => {
                for machine in self.machines.iter_mut().filter(|it| it.metadata.name == step.name) {
                    let mut merged = json!(machine);
                    json_patch::merge(&mut merged, patch);
                    *machine = from_json(merged);
                }
            }
            (Kind::Node, _) => match step.reason {
                StepReason::NodeProtected => _ = self.kept_nodes.insert(step.name.clone()),
                _ => _ = self.kept_nodes.remove(&step.name),
            },
            _ => self.api.take(step),
        }
    }

    fn follow_control_plane(&mut self, state: &State<'a>, now: Time) -> Result<(), String> {
        let text = state.get("plane", "spec");
        let old_text = std::mem::replace(&mut self.spec, text);
        if text.is_empty() {
            self.api.control_plane = None;
            return Ok(());
        }
        if old_text.is_empty() {
            let metadata =
                Meta { name: names::CONTROL_PLANE.into(), creation_timestamp: now, ..Meta::default() };
            self.api.control_plane = Some(Stored::new(ControlPlane { metadata, ..ControlPlane::default() }));
        }
        let unreadable = |error| format!("The ControlPlane cannot be read: {error}");
        let spec: ControlPlaneSpec = serde_json::from_str(text).map_err(unreadable)?;
        let marks: Map<String, Value> = match state.get("plane", "marks") {
            "" => Map::new(),
            marks => serde_json::from_str(marks).map_err(unreadable)?,
        };
        let annotation =
            |(key, value): (String, Value)| Some((names::PREFIX.to_owned() + &key, value.as_str()?.into()));
        self.api.edit_control_plane(|it| {
            // A trace has neither the balancers nor the subnets.
            it.spec =
                ControlPlaneSpec { load_balancers: Default::default(), failure_domains: Vec::new(), ..spec };
            it.metadata.generation += i64::from(text != old_text);
            it.metadata.annotations = marks.into_iter().filter_map(annotation).collect();
            if state.has("plane", "deleting") {
                it.metadata.deletion_timestamp.get_or_insert(now);
            }
        });
        Ok(())
    }

    /// Its clock is left at one time, so that two can be compared.
    fn snapshot(&mut self, state: &State) -> Snapshot {
        let mut snapshot = observe::snapshot(&Listings::new(), &Scope::default(), NOW);
        self.machines.retain(|machine| state.has(&machine.metadata.name, "machine"));
        for &(master, id) in self.trace.masters.iter().filter(|(master, _)| state.has(master, "machine")) {
            let set = self.api.sets[usize::from(id.0)].as_deref();
            if self.machines.iter().all(|it| it.metadata.name != master) {
                self.machines
                    .push(new_machine(master, set.filter(|_| state.get(master, "owner") == "MachineSet")));
            }
            for machine in self.machines.iter_mut().filter(|it| it.metadata.name == master) {
                objects::update_machine(machine, state, (master, id), set);
                machine.metadata.resource_version.clear();
                machine.metadata.resource_version = hash_of_json(&*machine).to_string();
            }
        }
        snapshot.machines = Ok(self.machines.clone());
        snapshot.machine_sets = Ok(self.api.sets.iter().flatten().map(|it| MachineSet::clone(it)).collect());
        snapshot.health_checks = Ok(Vec::from_iter(self.api.check.as_deref().cloned()));
        snapshot.repair_template = Ok(self.api.has_repair_template.then(Remediation::default));
        let asked_for = self.trace.masters.iter().filter(|(master, _)| state.has(master, "asked"));
        snapshot.repair_requests = Ok(asked_for.map(|(master, _)| request_for(master)).collect());
        // `is_live` is left unset, or no verdict on quorum could be false.
        snapshot.watched_since = Some(self.watched_since);
        let peer = || {
            from_json(json!({"metadata": {"name": "cluster"}, "spec": {"state": state.get("peer", "state")}}))
        };
        snapshot.control_plane_machine_set = Ok(state.has("peer", "state").then(peer));
        objects::show_etcd(&mut snapshot, self.trace, state, self.api.manages_members());
        for meta in snapshot.nodes.iter_mut().flatten().map(|node| &mut node.metadata) {
            meta.finalizers
                .extend(self.kept_nodes.contains(&meta.name).then(|| names::NODE_FINALIZER.into()));
            meta.resource_version = hash_of_json(&*meta).to_string();
        }
        snapshot
    }
}

fn new_machine(master: &str, set: Option<&MachineSet>) -> Machine {
    let mut machine = objects::blank_machine(master);
    if let Some(template) = set.map(|set| set.spec.template.clone()) {
        machine.metadata.labels.extend(template.metadata.labels);
        (machine.metadata.annotations, machine.spec) = (template.metadata.annotations, template.spec);
    }
    machine
}
