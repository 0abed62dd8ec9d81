//! medik8s's FenceAgentsRemediation controller. It reboots once, and never looks at the Node's health.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::outcomes::first_error;
use crate::objects::kind::Kind;
use crate::objects::object::{Object, set_condition};
use crate::state::cluster::Cluster;
use crate::world::World;

const FINALIZER: &str = "fence-agents-remediation.medik8s.io/far-finalizer";
const NODE_NAME: &str = "remediation.medik8s.io/node-name";
const TAINT: &str = "remediation.medik8s.io/fence-agents-remediation";
const PROCESSING: &str = "Processing";
const FENCED: &str = "FenceAgentActionSucceeded";
const SUCCEEDED: &str = "Succeeded";

/// The UIDs of the requests whose agent has run, so that a failed write costs no second reboot.
#[derive(Default)]
pub struct Runs(HashSet<String>);

pub async fn pass(world: &World, runs: &mut Runs) -> Result<()> {
    let cluster = world.cluster();
    let mut outcomes = Vec::new();
    for request in cluster.all(Kind::FENCE_REMEDIATION.everywhere()) {
        outcomes.push(reconcile(world, &cluster, request, runs).await.context(request.name().to_owned()));
    }
    first_error(outcomes)
}

async fn reconcile(world: &World, cluster: &Cluster, request: &Value, runs: &mut Runs) -> Result<()> {
    // This comes before the finalizer, so a request that outlives its Node is never let go.
    let Some(node) = cluster.find(Kind::NODE, request.annotation(NODE_NAME).unwrap_or(request.name())) else {
        let states = [PROCESSING, FENCED, SUCCEEDED].map(|condition| (condition, "False"));
        return report(world, request, "RemediationFinishedNodeNotFound", &states).await;
    };
    if request.is_deleting() {
        set_taint(world, node, false).await?;
        return world.set_finalizer(Kind::FENCE_REMEDIATION, request, FINALIZER, false).await;
    }
    if !request.has_finalizer(FINALIZER) {
        if request.is(PROCESSING) {
            return world.set_finalizer(Kind::FENCE_REMEDIATION, request, FINALIZER, true).await;
        }
        let states = [(PROCESSING, "True"), (FENCED, "Unknown"), (SUCCEEDED, "Unknown")];
        return report(world, request, "RemediationStarted", &states).await;
    }
    set_taint(world, node, true).await?;
    if request.is(PROCESSING) && !request.is(FENCED) {
        if !runs.0.contains(request.uid()) {
            run_agent(world, cluster, &request["spec"], node.name())?;
            runs.0.insert(request.uid().to_owned());
        }
        return report(world, request, "FenceAgentSucceeded", &[(FENCED, "True")]).await;
    }
    if request.is(FENCED) && !request.is(SUCCEEDED) {
        for pod in cluster.all(Kind::POD.everywhere()) {
            if pod["spec"]["nodeName"] == node.name() {
                world.delete(Kind::POD, pod, Some(0)).await?;
            }
        }
        let states = [(PROCESSING, "False"), (SUCCEEDED, "True")];
        return report(world, request, "RemediationFinishedSuccessfully", &states).await;
    }
    Ok(())
}

fn run_agent(world: &World, cluster: &Cluster, spec: &Value, node: &str) -> Result<()> {
    let mut shared = spec["sharedparameters"].as_object().into_iter().flatten();
    ensure!(
        spec["nodeparameters"].is_object() || shared.any(|(_, value)| value.text().contains("{{.NodeName}}")),
        "no parameter tells the agent which Node to fence"
    );
    let action =
        spec["nodeparameters"]["--action"][node].as_str().or(spec["sharedparameters"]["--action"].as_str());
    let instance = cluster.instances.iter().rfind(|instance| instance.node == node);
    let machine = &instance.context("the Node has no instance")?.machine;
    match action.unwrap_or("reboot") {
        "reboot" => world.switch_off(machine).and_then(|()| world.switch_on(machine)),
        "off" => world.switch_off(machine),
        other => bail!("the action {other} is not supported"),
    }
}

async fn set_taint(world: &World, node: &Value, is_wanted: bool) -> Result<()> {
    let mut taints = node["spec"]["taints"].items().to_vec();
    if taints.iter().any(|taint| taint["key"] == TAINT) == is_wanted {
        return Ok(());
    }
    taints.retain(|taint| taint["key"] != TAINT);
    taints.extend(is_wanted.then(|| json!({"key": TAINT, "effect": "NoSchedule"})));
    world.patch(Kind::NODE, node, json!({"spec": {"taints": taints}})).await
}

async fn report(world: &World, request: &Value, reason: &str, states: &[(&str, &str)]) -> Result<()> {
    let mut status = request["status"].clone();
    for (condition, state) in states {
        set_condition(&mut status, condition, state, reason, "");
    }
    world.set_status(Kind::FENCE_REMEDIATION, request, status).await
}
