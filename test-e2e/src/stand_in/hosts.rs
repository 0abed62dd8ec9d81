//! The bare-metal operator: it inspects, provisions, wipes and powers hosts as their specs ask.

use std::collections::HashMap;
use std::time::Instant;

use anyhow::Result;
use serde_json::{Value, json};

use super::outcomes::first_error;
use crate::objects::kind::Kind;
use crate::objects::object::Object;
use crate::platform::bare_metal::{first_status, host_state};
use crate::state::cluster::Cluster;
use crate::state::instance::{Instance, Power};
use crate::world::World;

/// While a host has an annotation with this prefix, it is kept off.
pub const KEEP_OFF: &str = "reboot.metal3.io/";

/// The state that each host was last seen in, and since when.
#[derive(Default)]
pub struct Timers(HashMap<String, (String, Instant)>);

impl Timers {
    fn step_is_over(&mut self, world: &World, host: &Value) -> bool {
        let (state, duration) = (host_state(host), world.config.pace.host_step);
        if let Some((_, since)) = self.0.get(host.uid()).filter(|(seen, _)| seen == state) {
            return since.elapsed() >= duration;
        }
        self.0.insert(host.uid().to_owned(), (state.to_owned(), Instant::now()));
        world.wake_after(duration);
        false
    }
}

pub async fn pass(world: &World, timers: &mut Timers) -> Result<()> {
    let cluster = world.cluster();
    let mut outcomes = Vec::new();
    for host in cluster.all(Kind::HOST) {
        outcomes.push(reconcile_host(world, &cluster, host, timers).await);
    }
    // The original wipes a host that is deleted.
    for instance in cluster.instances.iter().filter(|instance| instance.power != Power::Terminated) {
        if instance.host.as_ref().is_some_and(|host| cluster.find(Kind::HOST, host).is_none()) {
            outcomes.push(world.set_power(&instance.machine, Power::Terminated));
        }
    }
    first_error(outcomes)
}

async fn reconcile_host(world: &World, cluster: &Cluster, host: &Value, timers: &mut Timers) -> Result<()> {
    if !host["status"]["errorMessage"].text().is_empty() {
        return Ok(());
    }
    if host_state(host).is_empty() {
        return world
            .set_status(Kind::HOST, host, first_status(world, host.name(), "inspecting", true)?)
            .await;
    }
    let state = next_state(host, timers.step_is_over(world, host));
    let annotations = host["metadata"]["annotations"].as_object().into_iter().flatten();
    let holds: Vec<_> = annotations.map(|(key, _)| key).filter(|key| key.starts_with(KEEP_OFF)).collect();
    if state == "provisioning" && !holds.is_empty() {
        let cleared: Value = holds.into_iter().map(|key| (key.as_str(), Value::Null)).collect();
        return world.patch(Kind::HOST, host, json!({"metadata": {"annotations": cleared}})).await;
    }
    let is_on = matches!(state, "inspecting" | "provisioning" | "deprovisioning")
        || host["spec"]["online"] == true && holds.is_empty();

    // Before the status says so, since others act on it at once.
    let runs_here = |instance: &&Instance| {
        instance.host.as_deref() == Some(host.name()) && instance.power != Power::Terminated
    };
    for instance in cluster.instances.iter().filter(runs_here) {
        match (is_on, instance.switch.is_off) {
            _ if state == "deprovisioning" => world.set_power(&instance.machine, Power::Terminated)?,
            (false, false) => world.switch_off(&instance.machine)?,
            (true, true) => world.switch_on(&instance.machine)?,
            _ => {}
        }
    }
    let mut status = host["status"].clone();
    status["provisioning"]["state"] = state.into();
    status["poweredOn"] = is_on.into();
    world.set_status(Kind::HOST, host, status).await
}

fn next_state(host: &Value, step_is_over: bool) -> &str {
    let spec = &host["spec"];
    let is_external = spec["externallyProvisioned"] == true;
    let has_image = !spec["image"].is_null() || !spec["customDeploy"].is_null();
    match host_state(host) {
        "inspecting" | "available" if is_external => "externally provisioned",
        "externally provisioned" if !is_external => "provisioned",
        "inspecting" | "deprovisioning" if step_is_over => "available",
        "available" if has_image && spec["online"] == true => "provisioning",
        "provisioning" | "provisioned" if !has_image => "deprovisioning",
        "provisioning" if step_is_over => "provisioned",
        state => state,
    }
}
