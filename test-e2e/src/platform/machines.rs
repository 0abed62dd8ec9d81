//! A master Machine in a cloud.

use serde_json::{Value, json};

use crate::objects::kind::{Kind, NAMESPACE};
use crate::objects::object::ROLE_LABEL;

pub const CLUSTER_ID: &str = "sandbox-k4x9t";
pub const CLUSTER_LABEL: &str = "machine.openshift.io/cluster-api-cluster";

/// A providerSpec in the shape of AWS's, which names no load balancer.
pub fn default_provider_spec(zone: &str) -> Value {
    json!({
        "apiVersion": "machine.openshift.io/v1beta1",
        "kind": "AWSMachineProviderConfig",
        "instanceType": "m6i.xlarge",
        "ami": {"id": "ami-0000000000sandbox"},
        "placement": {"region": "us-east-1", "availabilityZone": zone},
        "subnet": {"filters": [{"name": "tag:Name", "values": [format!("{CLUSTER_ID}-private-{zone}")]}]},
        "blockDevices": [{"ebs": {"encrypted": true, "volumeSize": 120, "volumeType": "gp3"}}],
        "tags": [{"name": format!("kubernetes.io/cluster/{CLUSTER_ID}"), "value": "owned"}],
        "credentialsSecret": {"name": "aws-cloud-credentials"},
        "userDataSecret": {"name": "master-user-data"},
    })
}

/// A master Machine as an installer writes it.
pub fn master_machine(name: &str, provider_spec: Value) -> Value {
    let labels = json!({CLUSTER_LABEL: CLUSTER_ID, ROLE_LABEL: "master", "machine.openshift.io/cluster-api-machine-type": "master"});
    json!({
        "apiVersion": Kind::MACHINE.api_version,
        "kind": Kind::MACHINE.name,
        "metadata": {"name": name, "namespace": NAMESPACE, "labels": labels},
        "spec": {"providerSpec": {"value": provider_spec}},
    })
}
