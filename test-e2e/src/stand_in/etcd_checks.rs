//! What the etcd operator checks before it acts on a master.

use serde_json::Value;

use crate::objects::kind::Kind;
use crate::objects::object::Object;
use crate::state::cluster::Cluster;
use crate::state::instance::Instance;
use crate::state::operand::Operand;

pub const HOOK: &str = "EtcdQuorumOperator";

pub fn has_hook(machine: &Value) -> bool {
    machine.hooks("preDrain").contains(&HOOK)
}

/// Without a Running master the original takes the Machine API for broken, and leaves Machines alone.
pub fn machine_api_works(cluster: &Cluster) -> bool {
    cluster.masters().iter().any(|machine| machine.phase() == "Running")
}

/// Where there is no Etcd object there is no installer, and a Ready Node is enough.
pub fn has_static_pod(cluster: &Cluster, instance: &Instance) -> bool {
    match cluster.operator(Operand::Etcd) {
        Value::Null => cluster.find(Kind::NODE, &instance.node).is_some_and(|node| node.is("Ready")),
        _ => instance.static_pod(Operand::Etcd).is_some_and(|pod| pod.has_started()),
    }
}
