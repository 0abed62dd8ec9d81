//! Puts a controller in charge of the masters, and takes it off again.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use quorate_e2e::{Cluster, Kind, NAMESPACE, Object, Process, Proxy, Sandbox, Signal, quorate_binary};
use serde_json::{Value, json};

pub enum Contender {
    Quorate,
    /// A binary of cluster-control-plane-machine-set-operator.
    Peer(PathBuf),
}

pub struct Running<'a> {
    contender: &'a Contender,
    pub process: Process,
}

impl Contender {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Quorate => "quorate",
            Self::Peer(_) => "peer",
        }
    }

    fn kind(&self) -> Kind {
        match self {
            Self::Quorate => Kind::CONTROL_PLANE,
            Self::Peer(_) => Kind::CONTROL_PLANE_MACHINE_SET,
        }
    }

    /// Both run with leader election, metrics and probes, and talk to the API server with no proxy.
    pub async fn take_charge(&self, sandbox: &Sandbox) -> Result<Running<'_>> {
        self.take_charge_through(sandbox, None).await
    }

    /// A proxy adds to every time, so it is only for counting.
    pub async fn take_charge_through(&self, sandbox: &Sandbox, proxy: Option<&Proxy>) -> Result<Running<'_>> {
        let kubeconfig = |token: Option<&str>| match (proxy, token) {
            (Some(proxy), _) => proxy.kubeconfig(token),
            (None, Some(token)) => sandbox.kubeconfig_for(token),
            (None, None) => sandbox.kubeconfig().into(),
        };
        let servers = [
            format!("--metrics-bind-address={}", sandbox.free_socket()),
            format!("--health-probe-bind-address={}", sandbox.free_socket()),
        ];
        let start = |binary: &Path, kubeconfig: &Path, arguments: &[&str]| {
            let arguments = arguments.iter().copied().chain(servers.iter().map(String::as_str));
            sandbox.start_program(self.name(), binary, kubeconfig, arguments)
        };
        let process = match self {
            Self::Quorate => {
                // The settle time is the admin's choice, and not waiting that quorate adds.
                sandbox.apply_control_plane(json!({"rollout": {"settleTime": "0s"}})).await;
                start(&quorate_binary()?, &kubeconfig(Some(sandbox.quorate_token())), &["run"])?
            }
            Self::Peer(binary) => {
                let arguments = sandbox.prepare_for_the_peer().await;
                sandbox.create(&machine_set_for(&sandbox.cluster())).await;
                start(binary, &kubeconfig(None), &arguments)?
            }
        };
        let running = Running { contender: self, process };
        let is_in_charge = |cluster: &Cluster| {
            let object = running.object(cluster);
            let is_settled =
                matches!(self, Self::Peer(_)) || object.is("RepairAllowed") && object.is("Adopted");
            is_settled
                && object["status"]["updatedReplicas"] == 3
                && cluster.masters().iter().all(|machine| machine.controller().is_some())
        };
        running.wait_for(sandbox, "take charge", is_in_charge).await?;
        sandbox.settle().await;
        Ok(running)
    }
}

impl Running<'_> {
    fn object<'a>(&self, cluster: &'a Cluster) -> &'a Value {
        cluster.find(self.contender.kind(), "cluster").unwrap_or(&Value::Null)
    }

    pub async fn wait_until_ready(&self, sandbox: &Sandbox, replicas: u8) -> Result<()> {
        let is_reported = |cluster: &Cluster| self.object(cluster)["status"]["readyReplicas"] == replicas;
        self.wait_for(sandbox, "report the change", is_reported).await
    }

    async fn wait_for(
        &self,
        sandbox: &Sandbox,
        task: &str,
        condition: impl Fn(&Cluster) -> bool,
    ) -> Result<()> {
        let name = self.contender.name();
        let is_over = |cluster: &Cluster| condition(cluster) || !self.process.is_running();
        let outcome = sandbox.try_wait_for(&format!("{name} to {task}"), is_over).await.and_then(|_| {
            ensure!(self.process.is_running(), "{name} ended before it could {task}; see {name}.log");
            Ok(())
        });
        outcome.inspect_err(|_| sandbox.keep_logs())
    }

    /// Leaves the masters as they were, and the Lease free.
    pub async fn stand_back(self, sandbox: &Sandbox) -> Result<()> {
        let kind = self.contender.kind();
        let stop = async || {
            self.process.signal(Signal::TERM);
            sandbox.eventually("the controller to end", async || !self.process.is_running()).await;
        };
        // The peer would make a new object as soon as its own is gone.
        if let Contender::Peer(_) = self.contender {
            stop().await;
            sandbox.patch(kind, "cluster", json!({"metadata": {"finalizers": null}})).await;
        }
        sandbox.try_delete(kind, "cluster", "Orphan").await;
        let is_free = |cluster: &Cluster| {
            self.object(cluster).is_null()
                && cluster.masters().iter().all(|machine| machine.controller().is_none())
        };
        sandbox.try_wait_for("the masters to be handed back", is_free).await?;
        stop().await;
        Ok(())
    }
}

/// An Active ControlPlaneMachineSet that the masters match.
fn machine_set_for(cluster: &Cluster) -> Value {
    let masters = cluster.masters();
    let domain = |machine: &&Value| {
        let spec = machine.provider_spec();
        json!({
            "placement": {"availabilityZone": spec["placement"]["availabilityZone"]},
            "subnet": {"type": "Filters", "filters": spec["subnet"]["filters"]},
        })
    };
    let labels = &quorate_e2e::master_machine("", Value::Null)["metadata"]["labels"];
    let template = json!({
        "metadata": {"labels": labels},
        "failureDomains": {"platform": "AWS", "aws": masters.iter().map(domain).collect::<Value>()},
        "spec": {"providerSpec": masters[0]["spec"]["providerSpec"]},
    });
    let kind = Kind::CONTROL_PLANE_MACHINE_SET;
    json!({
        "apiVersion": kind.api_version,
        "kind": kind.name,
        "metadata": {"name": "cluster", "namespace": NAMESPACE},
        "spec": {
            "state": "Active",
            "replicas": masters.len(),
            "strategy": {"type": "OnDelete"},
            "selector": {"matchLabels": labels},
            "template": {"machineType": "machines_v1beta1_machine_openshift_io", "machines_v1beta1_machine_openshift_io": template},
        },
    })
}
