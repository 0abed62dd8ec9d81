//! The masters' load, as `metrics.k8s.io` reports it.

use serde_json::{Value, json};

use super::Sandbox;
use crate::objects::crds;
use crate::objects::kind::Kind;
use crate::objects::object::{Object, now};

const METRICS: Kind =
    Kind { api_version: "metrics.k8s.io/v1beta1", name: "NodeMetrics", plural: "nodes", namespace: None };

impl Sandbox {
    /// A CRD stands in for the aggregated API, at the same path and with the same fields. Each master's Node can then
    /// allocate 7.5 vCPUs and 31 GiB.
    pub async fn serve_metrics(&self) {
        for node in self.cluster().master_nodes() {
            let allocatable = json!({"allocatable": {"cpu": "7500m", "memory": "32505856Ki"}});
            self.patch_status(Kind::NODE, node.name(), allocatable).await;
        }
        let mut crd = crds::minimal(METRICS);
        crd["metadata"]["annotations"] = json!({"api-approved.kubernetes.io": "unapproved, for tests"});
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["x-kubernetes-preserve-unknown-fields"] =
            true.into();
        self.install_crd(&crd).await;
    }

    /// Says that each master's Node uses 6 vCPUs and 8 GiB just now.
    pub async fn post_samples(&self) {
        let sample = |node: &Value| {
            json!({
                "apiVersion": METRICS.api_version,
                "kind": METRICS.name,
                "metadata": {"name": node.name(), "labels": node["metadata"]["labels"]},
                "timestamp": now(),
                "window": "0.062s",
                "usage": {"cpu": "6000000001n", "memory": "8388608Ki"},
            })
        };
        self.apply_unwatched(self.cluster().master_nodes().into_iter().map(sample).collect()).await;
    }

    /// The sandbox's other writes wait for its cache, which has none of these objects.
    pub async fn apply_unwatched(&self, items: Vec<Value>) {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
        let arguments = ["apply", "--validate=false", "-f", "-"];
        self.kubectl_with_input(&arguments, &list.to_string()).await.success();
    }
}
