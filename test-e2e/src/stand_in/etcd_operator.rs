//! What OpenShift's etcd operator keeps in the API: its hook, the endpoints, the guards and its status.

use anyhow::Result;
use serde_json::{Value, json};

use super::drain::is_cordoned;
use super::etcd_checks::{HOOK, has_hook, has_static_pod, machine_api_works};
use super::etcd_members::Members;
use super::outcomes::first_error;
use super::quorum_check::QuorumCheck;
use super::revisions::RevisionController;
use crate::config::Release;
use crate::lock::lock;
use crate::objects::kind::Kind;
use crate::objects::object::{Object, set_condition, truth};
use crate::state::cluster::{BUDGET_NAME, Cluster, ENDPOINTS_NAME, guard_name, has_address};
use crate::state::operand::Operand;
use crate::world::World;

const HOOK_OWNER: &str = "clusteroperator/etcd";

/// What the operator keeps from one pass to the next.
#[derive(Default)]
pub struct Memory {
    members: Members,
    quorum_check: QuorumCheck,
    revision_controller: RevisionController,
}

pub async fn pass(world: &World, memory: &mut Memory) -> Result<()> {
    let cluster = world.cluster();
    // With no members there is no etcd to operate, and a test's own objects are left alone.
    if cluster.members.is_empty() {
        return Ok(());
    }
    let mut outcomes = vec![keep_budget(world, &cluster).await];
    for machine in cluster.masters() {
        outcomes.push(keep_hook(world, &cluster, machine).await);
    }
    for node in cluster.master_nodes() {
        outcomes.push(keep_guard(world, &cluster, node).await);
    }
    // Each looks afresh, so a promotion has its revision before the installer goes on.
    let change = memory.members.make_one_change(world).await;
    outcomes.push(publish_endpoints(world, &mut memory.quorum_check).await);
    // The next removal is quicker than the revision, so of six voters three can go before any restart.
    if !matches!(change, Ok(true)) {
        outcomes.push(report(world, memory).await);
    }
    outcomes.push(change.map(drop));
    first_error(outcomes)
}

async fn publish_endpoints(world: &World, quorum_check: &mut QuorumCheck) -> Result<()> {
    let cluster = &world.cluster();
    let is_gated = world.config.release == Release::UpTo4_17 && !world.config.is_hostile();
    if is_gated && !quorum_check.passes(world, cluster) {
        return Ok(());
    }
    let lists_nodes = lock(&world.faults).nodes_are_listed_as_voters;
    let mut data = if lists_nodes { cluster.endpoints_from_nodes() } else { cluster.endpoints() };
    match cluster.find(Kind::CONFIG_MAP, ENDPOINTS_NAME) {
        None => {
            world.create(Kind::CONFIG_MAP, &json!({"metadata": {"name": ENDPOINTS_NAME}, "data": data})).await
        }
        Some(map) if map["data"] == data => Ok(()),
        Some(map) => {
            for (key, _) in map["data"].as_object().into_iter().flatten() {
                // In a merge patch, null removes a key.
                data[key] = data[key].take();
            }
            world.patch(Kind::CONFIG_MAP, map, json!({"data": data})).await
        }
    }
}

async fn keep_hook(world: &World, cluster: &Cluster, machine: &Value) -> Result<()> {
    let is_hostile = world.config.is_hostile();
    if !is_hostile && !machine_api_works(cluster) {
        return Ok(());
    }
    let ours = json!({"name": HOOK, "owner": HOOK_OWNER});
    let mut hooks = machine["spec"]["lifecycleHooks"]["preDrain"].items().to_vec();
    let has_member = cluster.members.iter().any(|member| has_address(machine, member));
    let add = !is_hostile && !machine.is_deleting() && !hooks.contains(&ours);
    let remove = has_hook(machine) && (is_hostile || machine.is_deleting() && !has_member);
    if add || remove {
        hooks.retain(|hook| hook["name"] != HOOK);
        hooks.extend(add.then_some(ours));
        let hooks = (!hooks.is_empty()).then_some(hooks);
        return world
            .patch(Kind::MACHINE, machine, json!({"spec": {"lifecycleHooks": {"preDrain": hooks}}}))
            .await;
    }
    // Once its hook is off, the operator deletes the guard itself, so the budget protects nothing.
    if machine.is_deleting()
        && !has_hook(machine)
        && cluster.node_of(machine.name()).is_some_and(is_cordoned)
        && let Some(guard) = cluster.guard_of(machine.name()).filter(|guard| !guard.is_deleting())
    {
        world.delete(Kind::POD, guard, None).await?;
    }
    Ok(())
}

async fn keep_guard(world: &World, cluster: &Cluster, node: &Value) -> Result<()> {
    let name = guard_name(node.name());
    if lock(&world.faults).guards_are_suppressed {
        let guard = cluster.find(Kind::POD, &name).filter(|guard| !guard.is_deleting());
        return if let Some(guard) = guard { world.delete(Kind::POD, guard, None).await } else { Ok(()) };
    }
    let instance = cluster.instances.iter().rfind(|instance| instance.node == node.name());
    let has_pod = instance.is_some_and(|instance| has_static_pod(cluster, instance));
    if cluster.find(Kind::POD, &name).is_some() || is_cordoned(node) || !has_pod {
        return Ok(());
    }
    let guard = json!({
        "metadata": {"name": name, "labels": {"app": "guard"}},
        "spec": {"nodeName": node.name(), "containers": [{"name": "guard", "image": "guard"}]},
    });
    world.create(Kind::POD, &guard).await
}

async fn keep_budget(world: &World, cluster: &Cluster) -> Result<()> {
    let least = cluster.master_nodes().len().saturating_sub(1);
    let is_wanted = least > 0 && !lock(&world.faults).budget_is_suppressed;
    match (cluster.find(Kind::BUDGET, BUDGET_NAME), is_wanted) {
        (None, true) => {
            let spec = json!({"minAvailable": least, "selector": {"matchLabels": {"app": "guard"}}});
            world.create(Kind::BUDGET, &json!({"metadata": {"name": BUDGET_NAME}, "spec": spec})).await
        }
        (Some(budget), true) if budget["spec"]["minAvailable"] != least => {
            world.patch(Kind::BUDGET, budget, json!({"spec": {"minAvailable": least}})).await
        }
        (Some(budget), false) => world.delete(Kind::BUDGET, budget, None).await,
        _ => Ok(()),
    }
}

async fn report(world: &World, memory: &mut Memory) -> Result<()> {
    let cluster = &world.cluster();
    let mut status = cluster.operator(Operand::Etcd)["status"].clone();
    let total = cluster.members.len();
    let live = cluster.members.iter().filter(|member| member.is_live).count();
    let unhealthy = cluster.members.iter().filter(|member| !member.is_live);
    // A member has its Node's name.
    let name = |machine: &str| cluster.node_of(machine).map_or(machine, |node| node.name()).to_owned();
    let unhealthy: String =
        unhealthy.map(|member| format!(", {} is unhealthy", name(&member.machine))).collect();
    let message = format!("{live} of {total} members are available{unhealthy}");
    let (quorum, degraded) = (cluster.has_quorum(), live < total);
    let reason = if quorum { "EtcdQuorate" } else { "NoQuorum" };
    set_condition(&mut status, "EtcdMembersAvailable", truth(quorum), reason, &message);
    let reason = if degraded { "UnhealthyMembers" } else { "AsExpected" };
    set_condition(&mut status, "EtcdMembersDegraded", truth(degraded), reason, &message);
    let passes = memory.quorum_check.passes(world, cluster);
    memory.revision_controller.advance(world, cluster, Operand::Etcd, status, passes).await
}
