//! The Metal3Remediation controller. It treats a request that is being deleted like any other, and lets
//! go of one only when the Node is back.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::hosts::KEEP_OFF;
use super::outcomes::first_error;
use crate::objects::kind::Kind;
use crate::objects::object::{Object, ROLE_LABEL, age, now, parse_duration};
use crate::state::cluster::Cluster;
use crate::world::World;

const FINALIZER: &str = "metal3remediation.infrastructure.cluster.x-k8s.io";
const UNHEALTHY: &str = "capi.metal3.io/unhealthy";

struct Remediation<'a> {
    world: &'a World,
    request: &'a Value,
    machine: &'a Value,
    host: &'a Value,
}

pub async fn pass(world: &World) -> Result<()> {
    let cluster = world.cluster();
    let mut outcomes = Vec::new();
    for request in cluster.all(Kind::METAL3_REMEDIATION) {
        outcomes.push(reconcile(world, &cluster, request).await.context(request.name().to_owned()));
    }
    first_error(outcomes)
}

async fn reconcile(world: &World, cluster: &Cluster, request: &Value) -> Result<()> {
    let owners = request["metadata"]["ownerReferences"].items().iter();
    let machine = owners
        .filter(|owner| owner["kind"] == Kind::MACHINE.name)
        .find_map(|owner| cluster.machine(owner["name"].text()))
        .context("no Machine owns the request")?;
    let host = cluster.host_of(machine.name()).context("the Machine has no host")?;
    let remediation = Remediation { world, request, machine, host };
    if host["spec"]["online"] != true {
        return remediation.enter("Failed").await;
    }
    if request["spec"]["strategy"]["type"] != "Reboot" {
        return Ok(());
    }
    if request.phase().is_empty() {
        return remediation.start_attempt(0).await;
    }
    let node = cluster.find(Kind::NODE, machine.node_name().context("the Machine never had a Node")?);
    match request.phase() {
        "Running" => remediation.fence(node).await,
        "Waiting" => remediation.await_return(node).await,
        _ => Ok(()),
    }
}

impl Remediation<'_> {
    async fn fence(&self, node: Option<&Value>) -> Result<()> {
        if !self.request.has_finalizer(FINALIZER) {
            return self.world.set_finalizer(Kind::METAL3_REMEDIATION, self.request, FINALIZER, true).await;
        }
        if self.host.annotation(&self.power_annotation()).is_none() {
            return self.annotate_host(&self.power_annotation(), Some(r#"{"mode":"hard"}"#)).await;
        }
        match node {
            _ if self.host["status"]["poweredOn"] == true => Ok(()),
            Some(node) if node.is_deleting() => Ok(()),
            Some(node) => self.world.delete(Kind::NODE, node, None).await,
            None => self.enter("Waiting").await,
        }
    }

    async fn await_return(&self, node: Option<&Value>) -> Result<()> {
        if self.host.annotation(&self.power_annotation()).is_some() {
            return self.annotate_host(&self.power_annotation(), None).await;
        }
        if self.host["status"]["poweredOn"] != true {
            return Ok(());
        }
        if node.is_some() && self.request.has_finalizer(FINALIZER) {
            return self.world.set_finalizer(Kind::METAL3_REMEDIATION, self.request, FINALIZER, false).await;
        }
        // It never looks at the Node's health: a request that is still there means that the reboot failed.
        let (strategy, status) = (&self.request["spec"]["strategy"], &self.request["status"]);
        let timeout = parse_duration(strategy["timeout"].as_str().context("the strategy has no timeout")?)?;
        if age(&status["lastRemediated"]) <= Some(timeout) {
            return Ok(());
        }
        let [limit, retries] =
            [&strategy["retryLimit"], &status["retryCount"]].map(|it| it.as_u64().unwrap_or(0));
        if limit > 0 && retries != limit {
            self.start_attempt(retries + 1).await
        } else {
            self.give_up().await
        }
    }

    /// The phase says "Deleting machine" even for a master, which is never deleted.
    async fn give_up(&self) -> Result<()> {
        if self.host["spec"]["externallyProvisioned"] != true
            && self.machine.controller().is_some()
            && self.machine.label(ROLE_LABEL) != Some("master")
        {
            self.world.delete(Kind::MACHINE, self.machine, None).await?;
        }
        self.annotate_host(UNHEALTHY, Some("capm3/UnhealthyNode")).await?;
        self.enter("Deleting machine").await
    }

    async fn start_attempt(&self, retries: u64) -> Result<()> {
        let status = json!({"phase": "Running", "lastRemediated": now(), "retryCount": (retries > 0).then_some(retries)});
        self.world.set_status(Kind::METAL3_REMEDIATION, self.request, status).await
    }

    async fn enter(&self, phase: &str) -> Result<()> {
        let mut status = self.request["status"].clone();
        status["phase"] = phase.into();
        self.world.set_status(Kind::METAL3_REMEDIATION, self.request, status).await
    }

    fn power_annotation(&self) -> String {
        format!("{KEEP_OFF}metal3-remediation-{}", self.request.uid())
    }

    async fn annotate_host(&self, key: &str, value: Option<&str>) -> Result<()> {
        self.world.patch(Kind::HOST, self.host, json!({"metadata": {"annotations": {key: value}}})).await
    }
}
