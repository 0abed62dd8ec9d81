//! Checks that the model allows each of OpenShift's moves in a trace.
//!
//! The model is put into each state that was recorded. What no trace shows, such as whether a revision is due, is
//! carried along by the model's own rules.

use std::collections::BTreeMap;

use quorate::model::HealthCheck;
use quorate_api::names;
use serde_json::json;

use super::{
    moves::Move,
    objects,
    trace::{Seconds, State, Trace, lead_up},
};
use crate::{
    outside::faults::Fault,
    search::event::Event,
    state::host::{GuardPod, Host, Id, Member, Power},
    state::revisions::Installer,
    state::settings::Operator,
    state::site::Platform,
    state::stored::{NOW, Stored, from_json},
    state::world::{Unsent, World},
};

/// This long after a master last looked well, quorate takes the operator's cache of member health for expired.
const HEALTH_CACHE_AGE: Seconds = 90.0;

/// Gives the number of moves. The model is taken to lack the kind `without`.
pub fn check(trace: &Trace, without: Option<&str>) -> Result<usize, String> {
    let worlds = follow(trace);
    let mut checked = 0;
    for (index, line) in trace.lines.iter().enumerate() {
        for step in trace.moves(index) {
            // The state just before it is by far the likeliest.
            let near = [index - 1].into_iter().chain(trace.around(index)).chain(step.decided_in.clone());
            let near = near.map(|it| worlds[it].showing(trace, &trace.state_before(&step, index, it)));
            let mut events = step.events.iter().filter(|event| Some(&*event.kind()) != without);
            let is_allowed = match step.events.is_empty() {
                true => near.clone().any(|world| world.shows(&step)),
                false => events.any(|event| near.clone().any(|world| world.allows(&step, *event))),
            };
            checked += 1;
            if !is_allowed {
                let (place, world) = (trace.place_of(line), &worlds[index - 1]);
                return Err(format!("{place}: {}\n{}", refusal(trace, &step, world), lead_up(trace, line)));
            }
        }
    }
    Ok(checked)
}

fn refusal(trace: &Trace, step: &Move, world: &World) -> String {
    let whose = step.master.map(|(master, _)| format!("{master}'s ")).unwrap_or_default();
    let kinds: Vec<_> = step.events.iter().map(|event| event.kind()).collect();
    let needed = if kinds.is_empty() {
        "has no such move".into()
    } else {
        format!("allows no {}", kinds.join(" or "))
    };
    let names = trace.masters.iter().map(|(master, id)| format!("{master} is {}.{}", id.0, id.1));
    format!(
        "{whose}{}, and the model {needed} here.\n  Its state: {}\n  {:?}\n  It allows: {:?}\n  {}.",
        step.what,
        world.sketch(),
        world.revisions,
        world.openshifts_own_events(),
        names.collect::<Vec<_>>().join(", "),
    )
}

/// The model's state after each line.
fn follow(trace: &Trace) -> Vec<World> {
    let first = &trace.lines[0].state;
    let mut world = World::installed(0, Operator::From4_19, Platform::Cloud, 0);
    world.observe(trace, first);
    world.installed = first.number("etcd", "desired").map_or(world.voters(), usize::from);
    for host in &mut world.hosts {
        (host.has_static_pod, host.node_is_in_a_revision) = (true, true);
    }
    let (mut worlds, mut looked_well_at) = (Vec::new(), 0.0);
    for (index, line) in trace.lines.iter().enumerate() {
        let looks_well =
            world.hosts.iter().all(|it| it.member != Member::Voter || it.guard == GuardPod::Ready);
        if world.is_fault_tolerant() || (looks_well && world.live_voters() < world.voters()) {
            looked_well_at = line.at;
        }
        if line.note.is_some_and(|(word, _)| word == "revision") {
            world.apply_fault(Fault::NewRevision, &Unsent::default());
        }
        for step in trace.moves(index) {
            let is_there = step.master.is_none_or(|(_, id)| world.hosts.iter().any(|host| host.id == id));
            let allowed = step.events.iter().find(|event| world.allows(&step, **event));
            if let Some(event) = allowed.or(step.events.first()).filter(|_| is_there) {
                world.undergo(*event);
            }
        }
        for (master, id) in &trace.masters {
            let had_a_node = world.hosts.iter().any(|host| host.id == *id && host.has_node);
            if had_a_node && !line.state.has(master, "node") {
                world.remove_node(*id);
            }
        }
        world.observe(trace, &line.state);
        world.keep_health_cache();
        worlds.push(world.clone());
        if trace.lines.get(index + 1).is_some_and(|next| next.at > looked_well_at + HEALTH_CACHE_AGE) {
            world.refresh_health_cache();
        }
    }
    worlds
}

impl World {
    /// The sandbox's API outlasts quorum, so these do too.
    fn openshifts_own_events(&self) -> Vec<Event> {
        let reactions = self.controller_reactions().into_iter().chain(self.health_check_reactions());
        reactions.map(Event::Reaction).chain(self.quirks().into_iter().map(Event::Fault)).collect()
    }

    fn undergo(&mut self, event: Event) {
        match event {
            Event::Reaction(reaction) => self.react(reaction),
            Event::Fault(fault) => self.apply_fault(fault, &Unsent::default()),
            _ => {}
        }
    }

    fn allows(&self, step: &Move, event: Event) -> bool {
        let mut mishaps = self.hosts.iter().flat_map(|host| self.faults_of(host)).map(Event::Fault);
        if !self.openshifts_own_events().contains(&event) && !mishaps.any(|it| it == event) {
            return false;
        }
        let mut after = self.clone();
        // If a set makes a Machine, it is this one.
        step.master.into_iter().for_each(|(_, id)| after.made[usize::from(id.0)] = id.1);
        after.undergo(event);
        after.shows(step)
    }

    fn shows(&self, step: &Move) -> bool {
        let Some((_, id)) = step.master else { return true };
        (step.effect)(self.hosts.iter().find(|host| host.id == id).unwrap_or(&Host::gone(id)))
    }

    fn showing(&self, trace: &Trace, state: &State) -> Self {
        let mut world = self.clone();
        world.observe(trace, state);
        world
    }

    /// Overwrites all that a trace records.
    fn observe(&mut self, trace: &Trace, state: &State) {
        self.sets = std::array::from_fn(|slot| {
            let replicas = state.number(&format!("set{slot}"), "replicas")?;
            let labels = json!({names::SLOT_LABEL: slot.to_string()});
            let closed = state.has(&format!("set{slot}"), "closed").then_some((names::CLOSED_LABEL, "yes"));
            let template = json!({"metadata": {"labels": BTreeMap::from_iter(closed)}});
            Some(Stored::new(from_json(json!({
                "metadata": {"name": self.set_name(slot), "uid": slot.to_string()},
                "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template},
            }))))
        });
        let check = |spec| Some(Stored::new(HealthCheck { spec, ..HealthCheck::default() }));
        (self.check, self.has_repair_template) = match state.get("check", "state") {
            "armed" => (check(json!({})), false),
            "asks" => (check(json!({"remediationTemplate": {}})), true),
            _ => (None, false),
        };
        self.has_budget = state.has("budget", "healthy");
        self.voter_list_names_nodes = trace.masters.iter().any(|it| state.lists(it.0, "listed", "by-name"));

        let exists =
            |it: &&(&str, Id)| ["machine", "node", "member", "listed"].iter().any(|f| state.has(it.0, f));
        let mut masters: Vec<_> = trace.masters.iter().filter(exists).copied().collect();
        // The order of `nodeStatuses` breaks the installer's ties.
        masters.sort_by_key(|it| state.get("etcd", "order").split(',').position(|master| master == it.0));
        self.hosts = masters.iter().map(|master| self.observed_host(state, *master)).collect();

        self.revisions.latest = state.number("etcd", "latest").unwrap_or_default();
        let at_work = |&(master, id): &(&str, Id)| {
            let (_, target) =
                state.revisions(master, "etcd").filter(|it| it.1 != 0 && state.has(master, "node"))?;
            let is_installed = state.number(master, "installed") == Some(target);
            Some(if is_installed { Installer::Awaiting(id) } else { Installer::Installing(id) })
        };
        self.revisions.installer = masters.iter().find_map(at_work).unwrap_or(Installer::Idle);
    }

    fn observed_host(&self, state: &State, (master, id): (&str, Id)) -> Host {
        let (field, has) = (|name| state.get(master, name), |name| state.has(master, name));
        let machine = has("machine").then(|| {
            let mut machine = objects::blank_machine(master);
            objects::update_machine(
                &mut machine,
                state,
                (master, id),
                self.sets[usize::from(id.0)].as_deref(),
            );
            // The model's Machines have no phase, and no nodeRef, until they have a Node.
            if !has("node-ref") && !has("node") && !machine.has_failed() {
                machine.status.phase.clear();
            }
            Stored::new(machine)
        });
        let power = match field("power") {
            "On" if has("node") || has("node-ref") => Power::On,
            "Terminated" => Power::Terminated,
            _ => Power::Off,
        };
        let known = self.hosts.iter().find(|host| host.id == id);
        Host {
            machine,
            power,
            has_node: has("node"),
            node_is_kept: has("node-kept"),
            node_deleted_at: has("node-deleting").then_some(NOW),
            kubelet_hangs: power == Power::On && has("node") && field("node") != "True",
            death_is_unseen: power != Power::On && field("node") == "True",
            revision: state.revisions(master, "etcd").filter(|_| has("node")).map(|(current, _)| current),
            has_static_pod: known.is_some_and(|it| it.has_static_pod),
            node_is_in_a_revision: known.is_some_and(|it| it.node_is_in_a_revision),
            member: match field("member") {
                "" => Member::None,
                "learner" => Member::Learner,
                _ => Member::Voter,
            },
            is_starting: has("member") && !has("answers"),
            is_listed: has("listed"),
            has_repair_request: has("asked"),
            guard: match field("guard") {
                "" | "Deleting" => GuardPod::Absent,
                "True" => GuardPod::Ready,
                _ => GuardPod::Unready,
            },
            ..Host::gone(id)
        }
    }
}
