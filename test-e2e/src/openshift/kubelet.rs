//! Each master's kubelet: its Node and Lease, etcd's static pod, and the pods that are bound to it.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use chrono::{SecondsFormat, Utc};
use serde_json::{Value, json};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::sleep;

use super::master::{Master, TICK};
use super::pod::Pod;
use super::{image, volumes};
use crate::host::api::Call;
use crate::lock::lock;
use crate::objects::kind::Kind;
use crate::objects::object::{MIRROR_ANNOTATION, Object, try_parse_yaml};
use crate::stand_in::containers::is_quorates;
use crate::stand_in::kubelet::tend_node;
use crate::state::instance::{Instance, Power};
use crate::state::operand::{Operand, StaticPod};
use crate::world::{World, static_pods, wiring};

const HEARTBEAT: Duration = Duration::from_secs(10);
const MANIFEST: &str = "/etc/kubernetes/manifests/etcd-pod.yaml";

/// Boots a kubelet on every master that has power, and watches etcd's members.
pub fn start(world: &Arc<World>) -> Result<()> {
    image::create(world)?;
    static_pods::repeat(world, TICK, async |world| static_pods::notice_answering_members(&world).await);
    static_pods::repeat(world, TICK * 2, async |world| drop(world.refresh_members().await));
    let task_world = world.clone();
    world.host.spawn(async move {
        let mut kubelets = HashMap::new();
        loop {
            if let Err(error) = follow_power(&task_world, &mut kubelets) {
                task_world.host.log(format!("kubelet: {error:#}"));
            }
            sleep(TICK).await;
        }
    });
    Ok(())
}

fn follow_power(world: &Arc<World>, kubelets: &mut HashMap<usize, (Arc<Master>, AbortHandle)>) -> Result<()> {
    let setup = world.config.openshift_setup();
    volumes::write(&image::root(world).join("members"), image::member_list(world, setup).as_bytes())?;
    // Locked throughout, so that no master is plugged in after it has lost power.
    for instance in &lock(&world.hardware).instances {
        if kubelets.get(&instance.number).is_some_and(|(master, _)| !master.is_this_boot(instance)) {
            kubelets.remove(&instance.number).inspect(|(_, task)| task.abort());
        }
        let has_booted =
            instance.has_registered || instance.registers_at.is_some_and(|due| due <= Instant::now());
        if instance.power == Power::On && has_booted && !kubelets.contains_key(&instance.number) {
            wiring::plug_in(instance, setup.tempo)?;
            let master = Arc::new(Master { world: world.clone(), instance: instance.clone() });
            let task = world.host.spawn(master.clone().run()).context("the sandbox has shut down")?;
            kubelets.insert(instance.number, (master, task));
        }
    }
    Ok(())
}

impl Master {
    fn log_failure(&self, outcome: Result<()>) {
        let _ = outcome.inspect_err(|error| self.log(format!("{error:#}")));
    }

    fn current(&self) -> Instance {
        lock(&self.world.hardware).instances[self.instance.number].clone()
    }

    /// Returns after a moment, and not while the kubelet hangs, its Node is not Ready, or its power is off.
    async fn next_turn(&self) {
        loop {
            sleep(TICK).await;
            let now = self.current();
            if self.is_this_boot(&now) && now.node_is_ready && now.has_registered {
                return;
            }
        }
    }

    async fn run(self: Arc<Self>) {
        tokio::join!(self.keep_node(), self.keep_static_pod(), self.keep_bound_pods());
    }

    async fn keep_node(&self) {
        let mut renewed_at: Option<Instant> = None;
        loop {
            let instance = self.current();
            // A Node that was Ready at the boot falls silent. One that never was says so.
            let hangs = self.instance.node_is_ready && !instance.node_is_ready;
            if self.is_this_boot(&instance) && !hangs {
                self.log_failure(tend_node(&self.world, &self.world.cluster(), &instance).await);
                if renewed_at.is_none_or(|at| at.elapsed() >= HEARTBEAT) {
                    renewed_at = Some(Instant::now());
                    self.log_failure(self.renew_lease().await);
                }
                if !instance.node_is_ready {
                    self.end_unstarted_pods().await;
                }
            }
            sleep(TICK * 2).await;
        }
    }

    /// A Node that was never Ready runs no pod, and its kubelet still confirms their deletion.
    async fn end_unstarted_pods(&self) {
        let cluster = self.world.cluster();
        let pods = cluster.all(Kind::POD.everywhere()).into_iter();
        for pod in pods.filter(|pod| pod["spec"]["nodeName"] == self.instance.node && pod.is_deleting()) {
            self.log_failure(self.world.delete(Kind::POD, pod, Some(0)).await);
        }
    }

    async fn renew_lease(&self) -> Result<()> {
        let (kind, node) = (Kind::LEASE.within("kube-node-lease"), &self.instance.node);
        let now = Utc::now().to_rfc3339_opts(SecondsFormat::Micros, true);
        let lease = json!({
            "apiVersion": kind.api_version,
            "kind": kind.name,
            "metadata": {"name": node},
            "spec": {"holderIdentity": node, "leaseDurationSeconds": 40, "renewTime": now},
        });
        self.world.api.call(Call::Apply(&lease), &(kind.path(node) + "?fieldManager=kubelet")).await.map(drop)
    }

    async fn keep_bound_pods(self: &Arc<Self>) {
        let (mut known, mut workers) = (HashSet::new(), JoinSet::new());
        loop {
            self.next_turn().await;
            for pod in self.world.cluster().all(Kind::POD.everywhere()) {
                let is_ours = pod["spec"]["nodeName"] == self.instance.node
                    && pod.annotation(MIRROR_ANNOTATION).is_none()
                    && !is_quorates(pod);
                let has_ended = matches!(pod.phase(), "Succeeded" | "Failed") && !pod.is_deleting();
                if is_ours && !has_ended && known.insert(pod.uid().to_owned()) {
                    workers.spawn(self.clone().keep_bound_pod(pod.clone()));
                }
            }
        }
    }

    async fn keep_bound_pod(self: Arc<Self>, first: Value) {
        let mut pod = Pod::new(&self, &first);
        loop {
            let cluster = self.world.cluster();
            let object = cluster.all(Kind::POD.everywhere()).into_iter().find(|it| it.uid() == first.uid());
            match object {
                Some(object) if !object.is_deleting() => self.log_failure(pod.tend(Some(object)).await),
                _ => break,
            }
            self.next_turn().await;
        }
        pod.stop().await;
        // A conflict means that another pod has its name already.
        while self.world.cluster().all(Kind::POD.everywhere()).iter().any(|it| it.uid() == first.uid()) {
            self.log_failure(self.world.delete(Kind::POD, &first, Some(0)).await);
            self.next_turn().await;
        }
    }

    async fn keep_static_pod(self: &Arc<Self>) {
        let mut running: Option<(String, Value, Pod)> = None;
        loop {
            self.next_turn().await;
            let Ok(text) = std::fs::read_to_string(self.on_disk(MANIFEST)) else { continue };
            if let Some((.., outdated)) = running.take_if(|(old, ..)| *old != text) {
                outdated.stop().await;
            }
            if running.is_none() {
                match self.adopt_manifest(&text) {
                    Ok(mirror) => running = Some((text, mirror.clone(), Pod::new(self, &mirror))),
                    Err(error) => self.log_failure(Err(error)),
                }
            }
            if let Some((_, mirror, pod)) = &mut running {
                let object = self.keep_mirror(mirror).await;
                self.log_failure(pod.tend(object.as_ref().ok().and_then(Option::as_ref)).await);
                self.log_failure(object.map(drop));
            }
        }
    }

    /// Notes the manifest's revision, and returns its mirror pod.
    fn adopt_manifest(&self, text: &str) -> Result<Value> {
        let mut pod = try_parse_yaml(text)?.pop().context("the static pod's manifest is empty")?;
        let revision = pod.label("revision").unwrap_or_default().parse()?;
        let mut hash = DefaultHasher::new();
        text.hash(&mut hash);
        pod["metadata"] = json!({
            "name": format!("{}-{}", pod.name(), self.instance.node),
            "namespace": pod["metadata"]["namespace"],
            "labels": pod["metadata"]["labels"],
            "annotations": {MIRROR_ANNOTATION: format!("{:x}", hash.finish())},
        });
        pod["spec"]["nodeName"] = self.instance.node.as_str().into();
        self.log(format!("etcd's revision is {revision}"));
        self.world.change_instance(&self.instance.machine, |instance| {
            instance.static_pods[Operand::Etcd as usize] =
                Some(StaticPod { revision, starts_at: Instant::now() });
        })?;
        Ok(pod)
    }

    /// Returns the mirror pod once the API has it.
    async fn keep_mirror(&self, wanted: &Value) -> Result<Option<Value>> {
        let cluster = self.world.cluster();
        let is_current =
            |pod: &Value| pod.annotation(MIRROR_ANNOTATION) == wanted.annotation(MIRROR_ANNOTATION);
        match (cluster.find(Kind::POD, wanted.name()), cluster.find(Kind::NODE, &self.instance.node)) {
            (Some(pod), _) if is_current(pod) && !pod.is_deleting() => return Ok(Some(pod.clone())),
            (Some(pod), _) => self.world.delete(Kind::POD, pod, Some(0)).await?,
            (None, Some(node)) => {
                let mut mirror = wanted.clone();
                let owner = json!({"apiVersion": "v1", "kind": "Node", "name": node.name(), "uid": node.uid(), "controller": true});
                mirror["metadata"]["ownerReferences"] = json!([owner]);
                self.world.create(Kind::POD, &mirror).await?;
            }
            (None, None) => {}
        }
        Ok(None)
    }
}
