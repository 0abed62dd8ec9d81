//! The four programs that OpenShift runs as static pods on every master, and their revisions.

use std::collections::BTreeMap;
use std::time::Instant;

use serde_json::Value;

use crate::objects::kind::Kind;

/// The revision that the first masters run.
pub const FIRST_REVISION: u64 = 7;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Operand {
    Etcd,
    #[value(name = "kube-apiserver")]
    ApiServer,
    #[value(name = "kube-controller-manager")]
    ControllerManager,
    #[value(name = "kube-scheduler")]
    Scheduler,
}

impl Operand {
    pub const ALL: [Self; 4] = [Self::Etcd, Self::ApiServer, Self::ControllerManager, Self::Scheduler];

    /// The kind of its operator's object, which is named `cluster`.
    pub const fn kind(self) -> Kind {
        match self {
            Self::Etcd => Kind::ETCD,
            Self::ApiServer => Kind::API_SERVER,
            Self::ControllerManager => Kind::CONTROLLER_MANAGER,
            Self::Scheduler => Kind::SCHEDULER,
        }
    }
}

/// What an installer pod has left on a master's disk.
#[derive(Clone, Copy, Debug)]
pub struct StaticPod {
    pub revision: u64,
    /// The end of its restart.
    pub starts_at: Instant,
}

impl StaticPod {
    pub fn has_started(self) -> bool {
        self.starts_at <= Instant::now()
    }
}

/// What a revision is made from. A change of any part calls for a new one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Inputs {
    pub endpoints: Value,
    pub nodes: Vec<String>,
    /// How many revisions a test has asked for.
    pub requests: u32,
}

/// What an operator knows beyond its object.
#[derive(Clone, Debug, Default)]
pub struct Revisions {
    pub latest_inputs: Inputs,
    pub requests: u32,
    /// Whether etcd's certificates still include those of a Node that is gone.
    pub has_stale_certificates: bool,
    /// Whether OpenShift's own operator runs. The sandbox then cannot know whether another revision is due.
    pub has_real_operator: bool,
    /// For each Node that came later, the first revision that has both its certificates and its variables.
    pub first_complete: BTreeMap<String, u64>,
}

impl Revisions {
    /// Whether this revision has the Node's certificates and variables. Without them etcd's pod fails in its init
    /// container.
    pub fn knows_node(&self, revision: u64, node: &str) -> bool {
        self.latest_inputs.nodes.iter().any(|known| known == node)
            && self.first_complete.get(node).is_none_or(|first| *first <= revision)
    }

    pub fn a_new_node_needs_a_revision_after(&self, latest: u64) -> bool {
        self.first_complete.values().any(|first| *first > latest)
    }
}

/// An absent revision is 0.
pub fn number(revision: &Value) -> u64 {
    revision.as_u64().unwrap_or_default()
}
