//! The MachineHealthCheck controller.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::outcomes::first_error;
use crate::host::api::Call;
use crate::objects::kind::Kind;
use crate::objects::object::{Object, age, parse_duration, selects, set_condition};
use crate::state::cluster::Cluster;
use crate::world::World;

const PAUSED: &str = "cluster.x-k8s.io/paused";

#[derive(PartialEq)]
enum Health {
    Good,
    /// Counts against `maxUnhealthy`, and is not due for a remedy.
    Doubtful,
    Bad,
}

pub async fn pass(world: &World) -> Result<()> {
    let cluster = world.cluster();
    let mut outcomes = Vec::new();
    for check in
        cluster.all(Kind::HEALTH_CHECK).into_iter().filter(|check| check.annotation(PAUSED).is_none())
    {
        outcomes.push(enforce(world, &cluster, check).await);
    }
    first_error(outcomes)
}

async fn enforce(world: &World, cluster: &Cluster, check: &Value) -> Result<()> {
    let mut targets = Vec::new();
    for machine in cluster.all(Kind::MACHINE) {
        if selects(&check["spec"]["selector"], machine) {
            targets.push((machine, health(cluster, &check["spec"], machine)?));
        }
    }
    let unhealthy = targets.iter().filter(|(_, health)| *health != Health::Good).count();
    let allowed = most_unhealthy(&check["spec"]["maxUnhealthy"], targets.len())?;

    let mut status = check["status"].clone();
    status["expectedMachines"] = targets.len().into();
    status["currentHealthy"] = (targets.len() - unhealthy).into();
    status["remediationsAllowed"] = allowed.saturating_sub(unhealthy).into();
    if unhealthy > allowed {
        let message =
            format!("{unhealthy} of {} Machines are unhealthy, and {allowed} may be", targets.len());
        set_condition(&mut status, "RemediationAllowed", "False", "TooManyUnhealthy", &message);
        return world.set_status(Kind::HEALTH_CHECK, check, status).await;
    }
    set_condition(&mut status, "RemediationAllowed", "True", "", "");
    world.set_status(Kind::HEALTH_CHECK, check, status).await?;
    let template = &check["spec"]["remediationTemplate"];
    for (machine, health) in targets {
        if !template.is_null() {
            keep_request(world, cluster, template, machine, health).await?;
        } else if health == Health::Bad && machine.controller().is_some() && !machine.is_deleting() {
            world.host.log(format!("HealthChecks: {} finds {} unhealthy", check.name(), machine.name()));
            world.delete(Kind::MACHINE, machine, None).await?;
        }
    }
    Ok(())
}

/// With a template it deletes nothing. It asks, and takes that back once the Machine is healthy.
async fn keep_request(
    world: &World,
    cluster: &Cluster,
    template: &Value,
    machine: &Value,
    health: Health,
) -> Result<()> {
    let kind = Kind::REPAIR_REQUEST;
    ensure!(Kind::of(template)? == Kind::REPAIR_TEMPLATE, "the sandbox's health check asks quorate alone");
    match (health, cluster.find(kind, machine.name())) {
        (Health::Good, Some(request)) => world.delete(kind, request, None).await,
        (Health::Bad, None) => {
            let path = Kind::REPAIR_TEMPLATE.path(template["name"].text());
            let mut request = world.api.call(Call::Get, &path).await?["spec"]["template"].take();
            ensure!(request.is_object(), "the template has no spec.template");
            let (version, name) = (Kind::MACHINE.api_version, machine.name());
            let owner = json!({"apiVersion": version, "kind": "Machine", "name": name, "uid": machine.uid()});
            (request["apiVersion"], request["kind"]) = (kind.api_version.into(), kind.name.into());
            request["metadata"] = json!({"name": name, "ownerReferences": [owner]});
            world.create(kind, &request).await
        }
        _ => Ok(()),
    }
}

fn health(cluster: &Cluster, spec: &Value, machine: &Value) -> Result<Health> {
    let after =
        |since: &Value, timeout| if age(since) > Some(timeout) { Health::Bad } else { Health::Doubtful };
    if machine.phase() == "Failed" {
        return Ok(Health::Bad);
    }
    let Some(name) = machine.node_name() else {
        let timeout = parse_duration(spec["nodeStartupTimeout"].as_str().unwrap_or("10m"))?;
        return Ok(if timeout.is_zero() {
            Health::Doubtful
        } else {
            after(&machine["status"]["lastUpdated"], timeout)
        });
    };
    let Some(node) = cluster.find(Kind::NODE, name) else { return Ok(Health::Bad) };
    let mut health = if machine.is_deleting() { Health::Doubtful } else { Health::Good };
    for rule in spec["unhealthyConditions"].items() {
        let condition = node.condition(rule["type"].text());
        if condition["status"] == rule["status"] && health != Health::Bad {
            health = after(&condition["lastTransitionTime"], parse_duration(rule["timeout"].text())?);
        }
    }
    Ok(health)
}

fn most_unhealthy(limit: &Value, total: usize) -> Result<usize> {
    Ok(match limit {
        Value::Null => total,
        Value::String(text) => match text.strip_suffix('%') {
            Some(percent) => total * percent.parse::<usize>()? / 100,
            None => text.parse()?,
        },
        number => number.as_u64().unwrap_or_default() as usize,
    })
}
