//! Cordons a Node and evicts its pods through the real eviction API.

use anyhow::Result;
use serde_json::{Value, json};

use crate::host::api::Call;
use crate::objects::kind::Kind;
use crate::objects::object::{MASTER_NODE_LABEL, MIRROR_ANNOTATION, Object};
use crate::state::cluster::Cluster;
use crate::world::World;

pub enum Drain {
    Done,
    UnderWay,
    Blocked(String),
}

pub fn is_cordoned(node: &Value) -> bool {
    node["spec"]["unschedulable"] == true
}

pub async fn advance(world: &World, cluster: &Cluster, name: &str) -> Result<Drain> {
    let Some(node) = cluster.find(Kind::NODE, name) else { return Ok(Drain::Done) };
    if !is_cordoned(node) {
        let other = cluster.master_nodes().into_iter().find(|other| is_cordoned(other));
        if let Some(other) = other.filter(|_| node.label(MASTER_NODE_LABEL).is_some()) {
            return Ok(Drain::Blocked(format!("master Node {} is cordoned", other.name())));
        }
        world.patch(Kind::NODE, node, json!({"spec": {"unschedulable": true}})).await?;
        return Ok(Drain::UnderWay);
    }

    let is_unreachable = node.condition("Ready")["status"] == "Unknown";
    let mut progress = Drain::Done;
    for pod in cluster.all(Kind::POD.everywhere()) {
        let stays = pod.controller().is_some_and(|owner| owner["kind"] == "DaemonSet")
            || pod.annotation(MIRROR_ANNOTATION).is_some();
        // No kubelet will confirm the end of a pod on an unreachable Node.
        if pod["spec"]["nodeName"] != name || stays || pod.is_deleting() && is_unreachable {
            continue;
        }
        if !pod.is_deleting() {
            let eviction =
                json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.name()}});
            let reply =
                world.api.send(Call::Create(&eviction), &(Kind::POD.path_of(pod) + "/eviction")).await?;
            if !reply.is_success() && reply.status != 404 {
                progress = Drain::Blocked(format!("pod {}: {}", pod.name(), reply.message()));
                continue;
            }
            world.host.log(format!("evict Pod {}", pod.name()));
            world.wait_for_cached_deletion(Kind::POD, pod).await;
        }
        if matches!(progress, Drain::Done) {
            progress = Drain::UnderWay;
        }
    }
    Ok(progress)
}
