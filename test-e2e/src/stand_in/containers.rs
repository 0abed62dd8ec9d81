//! The kubelet's part for the pods of a Deployment: it runs each as a process, probes it, and reports on it.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::{Value, json};

use super::launch;
use super::outcomes::first_error;
use crate::host::http::Endpoint;
use crate::host::process::{Process, Signal};
use crate::lock::lock;
use crate::objects::kind::Kind;
use crate::objects::object::{Object, now, set_condition, truth};
use crate::state::cluster::Cluster;
use crate::state::instance::{Instance, Power};
use crate::world::World;

/// Every pod writes to `quorate.log`.
const LOG: &str = "quorate";
const BACK_OFF: Duration = Duration::from_secs(2);
const PROBE_PERIOD: Duration = Duration::from_millis(200);
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
const GRACE_PERIOD: Duration = Duration::from_secs(30);

/// By the pod's UID.
#[derive(Default)]
pub struct Containers(HashMap<String, Container>);

#[derive(Default)]
struct Container {
    run: Option<Run>,
    starts: u32,
    /// When the last run ended, and its `terminated` state.
    last_end: Option<(Instant, Value)>,
    reported: Value,
}

struct Run {
    process: Process,
    started_at: String,
    /// The length of the log at its start.
    log_offset: usize,
    probe: Option<(SocketAddr, String)>,
    probed_at: Instant,
    is_ready: bool,
    stopping_since: Option<Instant>,
}

pub fn is_deployed(pod: &Value) -> bool {
    pod.controller().is_some_and(|owner| owner["kind"] == "ReplicaSet")
}

pub fn is_quorates(pod: &Value) -> bool {
    is_deployed(pod) && launch::has_image(pod)
}

pub async fn pass(world: &World, containers: &mut Containers) -> Result<()> {
    let cluster = world.cluster();
    let mut pods = cluster.all(Kind::POD.everywhere());
    pods.retain(|pod| if world.config.openshift.is_some() { is_quorates(pod) } else { is_deployed(pod) });
    for (_, orphan) in containers.0.extract_if(|uid, _| pods.iter().all(|pod| pod.uid() != uid)) {
        orphan.run.inspect(|run| run.process.kill());
    }
    let mut outcomes = Vec::new();
    for pod in pods {
        if let Some(instance) = cluster.instances.iter().rfind(|it| pod["spec"]["nodeName"] == it.node) {
            let container = containers.0.entry(pod.uid().to_owned()).or_default();
            outcomes.push(container.follow(world, &cluster, instance, pod).await);
        }
    }
    first_error(outcomes)
}

impl Container {
    async fn follow(
        &mut self,
        world: &World,
        cluster: &Cluster,
        instance: &Instance,
        pod: &Value,
    ) -> Result<()> {
        self.note_exit(world);
        let is_held = lock(&world.faults).pods_are_held;
        let is_on = instance.power == Power::On;
        let is_backing_off = self.last_end.as_ref().is_some_and(|(at, _)| at.elapsed() < BACK_OFF);
        match &mut self.run {
            Some(run) if pod.is_deleting() || is_held => run.stop(),
            Some(run) => run.probe(pod).await,
            // No kubelet confirms the end of a pod on a dead Node.
            None if !is_on => {}
            None if pod.is_deleting() => return world.delete(Kind::POD, pod, Some(0)).await,
            None if is_held || is_backing_off || !launch::has_image(pod) => {}
            None => self.start(world, instance, pod).await?,
        }
        let node_is_ready = cluster.find(Kind::NODE, &instance.node).is_some_and(|node| node.is("Ready"));
        self.report(world, pod, node_is_ready, is_held).await
    }

    async fn start(&mut self, world: &World, instance: &Instance, pod: &Value) -> Result<()> {
        let launch::Launch { command, probe } = launch::prepare(world, pod).await?;
        let log_offset = read_log(world).len();
        // Under the instance's lock, so that a loss of power either comes first or finds the process.
        let process = world.change_instance(&instance.machine, |instance| {
            let process =
                (instance.power == Power::On).then(|| world.host.start(LOG, command)).transpose()?;
            instance.containers.retain(Process::is_running);
            instance.containers.extend(process.clone());
            anyhow::Ok(process)
        })??;
        let Some(process) = process else { return Ok(()) };
        world.host.log(format!("start Pod {} on {}", pod.name(), instance.machine));
        self.starts += 1;
        let (started_at, probed_at) = (now(), Instant::now());
        self.run = Some(Run {
            process,
            started_at,
            log_offset,
            probe,
            probed_at,
            is_ready: false,
            stopping_since: None,
        });
        Ok(())
    }

    fn note_exit(&mut self, world: &World) {
        let Some(run) = self.run.take_if(|run| !run.process.is_running()) else { return };
        let code = run.process.exit_status().and_then(|status| status.code());
        let mut ended =
            json!({"exitCode": code.unwrap_or(137), "startedAt": run.started_at, "finishedAt": now()});
        if code.is_some_and(|code| code != 0) {
            // As with FallbackToLogsOnError.
            let log = read_log(world);
            let from = run.log_offset.max(log.len().saturating_sub(2048));
            ended["message"] = String::from_utf8_lossy(log.get(from..).unwrap_or_default()).trim().into();
        }
        self.last_end = Some((Instant::now(), ended));
    }

    async fn report(&mut self, world: &World, pod: &Value, node_is_ready: bool, is_held: bool) -> Result<()> {
        let waiting = |reason, message| json!({"waiting": {"reason": reason, "message": message}});
        let state = match (&self.run, &self.last_end) {
            (Some(run), _) => json!({"running": {"startedAt": run.started_at}}),
            _ if !launch::has_image(pod) => waiting(
                "ErrImagePull",
                "the sandbox has only images named quorate, such as registry.example.com/quorate",
            ),
            _ if is_held => waiting("Stopped", "`sandbox start quorate` starts it again"),
            (None, Some(_)) => waiting("CrashLoopBackOff", "back-off restarting failed container"),
            (None, None) => waiting("ContainerCreating", ""),
        };
        let is_ready = node_is_ready && self.run.as_ref().is_some_and(|run| run.is_ready);
        let container = launch::container_of(pod);
        let report = json!({
            "name": container["name"],
            "image": container["image"],
            "ready": is_ready,
            "restartCount": self.starts.saturating_sub(1),
            "state": state,
            "lastState": {"terminated": self.last_end.as_ref().map(|(_, ended)| ended)},
        });
        // The API server adds fields, so its copy never equals this one.
        if report != self.reported {
            let mut status = pod["status"].clone();
            status["phase"] = if self.starts > 0 { "Running" } else { "Pending" }.into();
            status["containerStatuses"] = json!([report]);
            set_condition(&mut status, "Ready", truth(is_ready), "", "");
            world.set_status(Kind::POD, pod, status).await?;
            self.reported = report;
        }
        Ok(())
    }
}

impl Run {
    async fn probe(&mut self, pod: &Value) {
        if self.probed_at.elapsed() < PROBE_PERIOD {
            return;
        }
        self.is_ready = match &self.probe {
            Some((address, path)) => {
                let response = Endpoint::plain(*address).get(path, PROBE_TIMEOUT).await;
                response.is_ok_and(|response| response.status().is_success())
            }
            None => launch::container_of(pod)["readinessProbe"].is_null(),
        };
        self.probed_at = Instant::now();
    }

    fn stop(&mut self) {
        self.is_ready = false;
        match self.stopping_since {
            Some(since) if since.elapsed() > GRACE_PERIOD => self.process.kill(),
            Some(_) => {}
            None => {
                self.process.signal(Signal::TERM);
                self.stopping_since = Some(Instant::now());
            }
        }
    }
}

fn read_log(world: &World) -> Vec<u8> {
    std::fs::read(world.host.log_path(LOG)).unwrap_or_default()
}
