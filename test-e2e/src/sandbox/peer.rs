//! What the real operator of the ControlPlaneMachineSet needs, to run on a sandbox that has none of OpenShift's programs.

use serde_json::json;

use super::Sandbox;
use crate::objects::kind::Kind;

impl Sandbox {
    /// Adds the objects that it reads, and gives its arguments. With the TLS flags it reads no APIServer object.
    pub async fn prepare_for_the_peer(&self) -> [&'static str; 4] {
        // It looks for its gates under this version when it was not built as part of a release.
        let gates = json!([{"version": "unknown", "enabled": [], "disabled": []}]);
        let objects = [
            (Kind::FEATURE_GATE, "cluster", json!({"featureGates": gates})),
            (Kind::CLUSTER_OPERATOR, "control-plane-machine-set", json!({})),
        ];
        for (kind, name, status) in objects {
            if self.find(Kind::CRD, &kind.crd_name()).await.is_none() {
                self.install_openshift_crd(kind).await;
                let metadata = json!({"name": name});
                self.create(&json!({"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, "spec": {}})).await;
                self.patch_status(kind, name, status).await;
            }
        }
        [
            "--webhook-port=0",
            "--leader-elect-resource-namespace=openshift-machine-api",
            "--tls-min-version=VersionTLS12",
            "--tls-cipher-suites=TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256",
        ]
    }
}
