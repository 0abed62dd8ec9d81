//! Gives each pod of a Deployment a Node. The Deployment and ReplicaSet controllers that make the pods are real.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::containers::is_deployed;
use super::drain::is_cordoned;
use crate::host::api::Call;
use crate::objects::kind::Kind;
use crate::objects::object::{Object, selects, set_condition};
use crate::world::World;

/// One pod a pass, so that the next one's choice counts it.
pub async fn pass(world: &World) -> Result<()> {
    let cluster = world.cluster();
    let mut pods = cluster.all(Kind::POD.everywhere());
    pods.retain(|pod| is_deployed(pod) && !pod.is_deleting());
    for pod in pods.iter().filter(|pod| pod["spec"]["nodeName"].is_null()) {
        let selector = json!({"matchLabels": pod["spec"]["nodeSelector"]});
        let nodes = cluster.all(Kind::NODE).into_iter();
        let fitting = nodes.filter(|node| node.is("Ready") && !is_cordoned(node) && selects(&selector, node));
        let load = |node: &&Value| pods.iter().filter(|pod| pod["spec"]["nodeName"] == node.name()).count();
        match fitting.min_by_key(load) {
            Some(node) => return bind(world, pod, node).await,
            None if pod.condition("PodScheduled").is_null() => {
                let mut status = pod["status"].clone();
                set_condition(&mut status, "PodScheduled", "False", "Unschedulable", "no Ready Node fits");
                world.set_status(Kind::POD, pod, status).await?;
            }
            None => {}
        }
    }
    Ok(())
}

async fn bind(world: &World, pod: &Value, node: &Value) -> Result<()> {
    let binding = json!({"metadata": {"name": pod.name()}, "target": {"name": node.name()}});
    world.api.call(Call::Create(&binding), &(Kind::POD.path_of(pod) + "/binding")).await?;
    world.host.log(format!("bind Pod {} to {}", pod.name(), node.name()));
    let is_seen = || {
        let cluster = world.cluster();
        cluster.find(Kind::POD.everywhere(), pod.name()).is_none_or(|pod| pod["spec"]["nodeName"].is_string())
    };
    world.until(Duration::from_secs(10), || is_seen().then_some(())).await;
    Ok(())
}
