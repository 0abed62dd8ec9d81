//! Workers by the thousand. They are objects only: the cache leaves them out, so no stand-in tends them.

use std::ops::Range;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt};
use serde_json::{Value, json};

use super::Sandbox;
use crate::host::api::Call;
use crate::objects::kind::Kind;
use crate::objects::object::{Object, ROLE_LABEL, now};
use crate::platform::machines::{CLUSTER_ID, default_provider_spec, master_machine};
use crate::state::cache::UNWATCHED_LABEL;

const SET_LABEL: &str = "machine.openshift.io/cluster-api-machineset";
const IMAGES_PER_NODE: usize = 50;
const REQUESTS_AT_ONCE: usize = 8;

impl Sandbox {
    /// Adds a Running Machine and a Ready Node for each number.
    pub async fn add_workers(&self, numbers: Range<usize>) {
        let add = async |number| {
            let (machine, status) = (machine(number), json!({"status": machine_status(number)}));
            self.add(Kind::NODE, &node(number)).await?;
            self.add(Kind::MACHINE, &machine).await?;
            self.report(Kind::MACHINE, machine.name(), &status).await
        };
        self.for_each_worker(numbers, add).await;
    }

    /// Adds only the Nodes, which is all that autoscaling counts.
    pub async fn add_worker_nodes(&self, numbers: Range<usize>) {
        self.for_each_worker(numbers, async |number| self.add(Kind::NODE, &node(number)).await).await;
    }

    /// Adds a MachineSet and a MachineHealthCheck of its own for each number.
    pub async fn add_worker_pools(&self, numbers: Range<usize>) {
        let add = async |number| {
            let (set, check) = pool(number);
            self.add(Kind::MACHINE_SET, &set).await?;
            self.add(Kind::HEALTH_CHECK, &check).await
        };
        self.for_each_worker(numbers, add).await;
    }

    async fn for_each_worker(&self, numbers: Range<usize>, add: impl AsyncFn(usize) -> Result<()>) {
        let added = futures::stream::iter(numbers).map(|it| add(it)).buffer_unordered(REQUESTS_AT_ONCE);
        self.must(added.try_collect::<()>().await);
    }

    async fn add(&self, kind: Kind, object: &Value) -> Result<()> {
        self.send_until_answered(Call::Create(object), &kind.collection()).await?.into_result().map(drop)
    }

    /// Posts a worker's Node conditions anew, as its kubelet does.
    pub async fn send_heartbeat(&self, number: usize) {
        let status = json!({"status": {"conditions": conditions()}});
        self.must(self.report(Kind::NODE, &node_name(number), &status).await);
    }

    async fn report(&self, kind: Kind, name: &str, status: &Value) -> Result<()> {
        self.send_until_answered(Call::Patch(status), &(kind.path(name) + "/status"))
            .await?
            .into_result()
            .map(drop)
    }
}

fn node_name(number: usize) -> String {
    format!("worker-{number}.internal")
}

fn addresses(number: usize) -> Value {
    let address = format!("127.1.{}.{}", number / 250 % 250, number % 250 + 1);
    json!([{"type": "InternalIP", "address": address}, {"type": "InternalDNS", "address": node_name(number)}])
}

fn machine(number: usize) -> Value {
    let mut machine =
        master_machine(&format!("{CLUSTER_ID}-worker-{number}"), default_provider_spec("us-east-1a"));
    for label in [ROLE_LABEL, "machine.openshift.io/cluster-api-machine-type", UNWATCHED_LABEL] {
        machine["metadata"]["labels"][label] = "worker".into();
    }
    machine
}

fn pool(number: usize) -> (Value, Value) {
    let mut machine = machine(number);
    let name = machine.name().to_owned();
    // With no role in the selector, only the masters' own labels show that the check is none of theirs.
    let own = json!({SET_LABEL: name});
    machine["metadata"]["labels"][SET_LABEL] = name.as_str().into();
    let object = |kind: Kind, spec: Value| {
        let metadata = json!({"name": name, "labels": {UNWATCHED_LABEL: "worker"}});
        json!({"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, "spec": spec})
    };
    let template = json!({"metadata": {"labels": machine["metadata"]["labels"]}, "spec": machine["spec"]});
    let not_ready = ["False", "Unknown"].map(|it| json!({"type": "Ready", "status": it, "timeout": "300s"}));
    (
        object(
            Kind::MACHINE_SET,
            json!({"replicas": 0, "selector": {"matchLabels": own}, "template": template}),
        ),
        object(
            Kind::HEALTH_CHECK,
            json!({"selector": {"matchLabels": own}, "unhealthyConditions": not_ready}),
        ),
    )
}

fn machine_status(number: usize) -> Value {
    json!({"phase": "Running", "nodeRef": {"kind": "Node", "name": node_name(number)}, "addresses": addresses(number)})
}

fn node(number: usize) -> Value {
    let image = |index: usize| {
        let repository = "registry.example.com/openshift-release/component";
        let names = [format!("{repository}@sha256:{index:064x}"), format!("{repository}:v4.16.{index}")];
        json!({"names": names, "sizeBytes": 400_000_000 + index})
    };
    let resources = json!({"cpu": "4", "memory": "16Gi", "pods": "250"});
    let name = node_name(number);
    json!({
        "metadata": {
            "name": name,
            "labels": {"node-role.kubernetes.io/worker": "", "kubernetes.io/hostname": name, UNWATCHED_LABEL: "worker"},
        },
        "status": {
            "addresses": addresses(number),
            "capacity": resources,
            "allocatable": resources,
            "conditions": conditions(),
            "images": (0..IMAGES_PER_NODE).map(image).collect::<Value>(),
        },
    })
}

fn conditions() -> Value {
    let states =
        [("MemoryPressure", "False"), ("DiskPressure", "False"), ("PIDPressure", "False"), ("Ready", "True")];
    let since = "2026-01-01T00:00:00Z";
    states
        .map(|(kind, state)| json!({"type": kind, "status": state, "lastHeartbeatTime": now(), "lastTransitionTime": since}))
        .into()
}
