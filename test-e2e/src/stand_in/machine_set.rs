//! The MachineSet controller.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::events;
use super::outcomes::first_error;
use crate::host::api::Call;
use crate::lock::lock;
use crate::objects::kind::Kind;
use crate::objects::object::{Object, revision, selects};
use crate::state::cluster::Cluster;
use crate::world::World;

const DELETE_ANNOTATIONS: [&str; 2] =
    ["machine.openshift.io/delete-machine", "machine.openshift.io/cluster-api-delete-machine"];

const FIRST_RETRY: Duration = Duration::from_millis(100);
const SLOWEST_RETRY: Duration = Duration::from_secs(3);

/// The sets that were last refused a Machine, by UID.
#[derive(Default)]
pub struct Refusals(HashMap<String, Refusal>);

/// The set is left alone until its back-off ends, or its spec or one of its Machines changes.
struct Refusal {
    versions: Vec<u64>,
    at: Instant,
    back_off: Duration,
}

enum Scaling {
    Done,
    Refused,
}

pub async fn pass(world: &World, refusals: &mut Refusals) -> Result<()> {
    let cluster = world.cluster();
    let mut outcomes = Vec::new();
    for set in cluster.all(Kind::MACHINE_SET).into_iter().filter(|set| is_active(set)) {
        let machines = machines_of(set, cluster.all(Kind::MACHINE));
        let is_in_step =
            machines.len() == replicas(set) && machines.iter().all(|machine| machine.controller().is_some());
        outcomes.push(match is_in_step {
            true => report(world, &cluster, set, &machines).await,
            false => scale_with_back_off(world, set, &machines, refusals).await,
        });
    }
    first_error(outcomes)
}

async fn scale_with_back_off(
    world: &World,
    set: &Value,
    machines: &[&Value],
    refusals: &mut Refusals,
) -> Result<()> {
    let generation = set["metadata"]["generation"].as_u64();
    let versions: Vec<_> = machines.iter().map(|machine| revision(machine)).chain(generation).collect();
    let last = refusals.0.get(set.uid()).filter(|last| last.versions == versions);
    if last.is_some_and(|last| last.at.elapsed() < last.back_off) {
        return Ok(());
    }
    let back_off = last.map_or(FIRST_RETRY, |last| SLOWEST_RETRY.min(last.back_off * 2));
    match scale(world, set.name()).await? {
        Scaling::Done => refusals.0.remove(set.uid()),
        Scaling::Refused => {
            refusals.0.insert(set.uid().into(), Refusal { versions, at: Instant::now(), back_off })
        }
    };
    Ok(())
}

fn is_active(set: &Value) -> bool {
    !set.is_deleting() && !matches!(set["status"]["authoritativeAPI"].text(), "ClusterAPI" | "Migrating")
}

fn replicas(set: &Value) -> usize {
    set["spec"]["replicas"].as_u64().unwrap_or(1) as usize
}

/// A deleting Machine does not count, so its successor is made while hooks still hold it.
fn machines_of<'a>(set: &Value, machines: impl IntoIterator<Item = &'a Value>) -> Vec<&'a Value> {
    let counts = |machine: &&Value| {
        !machine.is_deleting()
            && selects(&set["spec"]["selector"], machine)
            && machine.controller().is_none_or(|owner| owner["uid"] == set.uid())
    };
    machines.into_iter().filter(counts).collect()
}

/// Acts on live reads. The original's cache can lag, which here is a fault that a test asks for.
async fn scale(world: &World, name: &str) -> Result<Scaling> {
    let list = world.api.call(Call::Get, &Kind::MACHINE.collection()).await?;
    let set = world.api.call(Call::Get, &Kind::MACHINE_SET.path(name)).await?;
    if !is_active(&set) {
        return Ok(Scaling::Done);
    }
    let template = &set["spec"]["template"];
    ensure!(selects(&set["spec"]["selector"], template), "the selector of {name} does not fit its template");
    let owner = json!({
        "apiVersion": Kind::MACHINE_SET.api_version,
        "kind": Kind::MACHINE_SET.name,
        "name": name,
        "uid": set.uid(),
        "controller": true,
        "blockOwnerDeletion": true,
    });

    let mut machines = Vec::new();
    for machine in machines_of(&set, list["items"].items()) {
        if machine.controller().is_none() {
            let owners =
                [machine["metadata"]["ownerReferences"].items(), std::slice::from_ref(&owner)].concat();
            let mut as_read = machine.clone();
            if lock(&world.faults).take_adoption_conflict() {
                as_read["metadata"]["resourceVersion"] = "1".into();
            }
            // As in the original, a Machine whose adoption fails is not counted, and a spare is made.
            if let Err(error) =
                world.patch(Kind::MACHINE, &as_read, json!({"metadata": {"ownerReferences": owners}})).await
            {
                world.host.log(format!("MachineSets: {name} could not adopt: {error:#}"));
                continue;
            }
        }
        machines.push(machine);
    }

    for _ in machines.len()..replicas(&set) {
        let machine = json!({
            "apiVersion": Kind::MACHINE.api_version,
            "kind": Kind::MACHINE.name,
            "metadata": {
                "generateName": format!("{name}-"),
                "labels": template["metadata"]["labels"],
                "annotations": template["metadata"]["annotations"],
                "ownerReferences": [owner],
            },
            "spec": template["spec"],
        });
        if let Err(error) = world.create(Kind::MACHINE, &machine).await {
            // Nothing in the set's status says why.
            events::record(world, &set, "Warning", "ReconcileError", &format!("{error:#}")).await?;
            report(world, &world.cluster(), &set, &machines).await?;
            return Ok(Scaling::Refused);
        }
    }
    let surplus = machines.len().saturating_sub(replicas(&set));
    sort_for_deletion(&mut machines, set["spec"]["deletePolicy"].text());
    for machine in &machines[..surplus] {
        world.delete(Kind::MACHINE, machine, None).await?;
    }
    Ok(Scaling::Done)
}

/// Creation times are whole seconds, and ties go by name.
fn sort_for_deletion(machines: &mut [&Value], policy: &str) {
    let created = |machine: &Value| machine["metadata"]["creationTimestamp"].text().to_owned();
    match policy {
        "Newest" => machines.sort_by_key(|machine| Reverse(created(machine))),
        "Oldest" => machines.sort_by_key(|machine| created(machine)),
        _ => machines.sort_by_key(|machine| machine.node_name().is_some()),
    }
    let is_marked = |machine: &Value| {
        DELETE_ANNOTATIONS.iter().any(|key| machine.annotation(key).is_some_and(|value| !value.is_empty()))
            || ["errorReason", "errorMessage"].iter().any(|field| machine["status"][field].is_string())
    };
    machines.sort_by_key(|machine| !is_marked(machine));
}

async fn report(world: &World, cluster: &Cluster, set: &Value, machines: &[&Value]) -> Result<()> {
    let nodes = machines.iter().filter_map(|machine| cluster.find(Kind::NODE, machine.node_name()?));
    let ready = nodes.filter(|node| node.is("Ready")).count();
    let mut status = set["status"].clone();
    status["observedGeneration"] = set["metadata"]["generation"].clone();
    status["replicas"] = machines.len().into();
    status["fullyLabeledReplicas"] = machines.len().into();
    status["readyReplicas"] = ready.into();
    status["availableReplicas"] = ready.into();
    world.set_status(Kind::MACHINE_SET, set, status).await
}
