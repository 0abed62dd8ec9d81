//! The objects of the operators that run the control plane's static pods.

use quorate_api::Time;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::meta::Conditions;

/// The kinds besides `Etcd` that roll out revisions. Each may be absent.
pub const KUBE_OPERATORS: [&str; 3] = ["KubeAPIServer", "KubeControllerManager", "KubeScheduler"];

/// What the names of their pods start with, in the same order.
pub const KUBE_PODS: [&str; 3] = ["kube-apiserver", "kube-controller-manager", "openshift-kube-scheduler"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct EtcdOperator {
    pub spec: Value,
    pub status: Revisions,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct KubeOperator {
    pub status: Revisions,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Revisions {
    pub latest_available_revision: i64,
    pub node_statuses: Vec<NodeRevision>,
    pub conditions: Conditions,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeRevision {
    pub node_name: String,
    /// 0 until the Node has run a first one.
    pub current_revision: i64,
    /// 0 unless the installer is at work on this Node.
    pub target_revision: i64,
}

/// An operator's line about one container of a static pod.
pub struct Complaint<'a> {
    pub line: &'a str,
    pub container: &'a str,
    /// False if it runs, and is only not ready.
    pub is_down: bool,
}

/// The override that a restore sets, and that people forget to take off.
pub const NO_QUORUM_CHECK: &str = "useUnsupportedUnsafeNonHANonProductionUnstableEtcd";

impl EtcdOperator {
    pub fn has_quorum_check_off(&self) -> bool {
        let value = &self.spec["unsupportedConfigOverrides"][NO_QUORUM_CHECK];
        // The operator also reads text, with Go's ParseBool.
        *value == true || ["1", "t", "T", "true", "True", "TRUE"].iter().any(|yes| value == yes)
    }

    pub fn desired_voters(&self) -> Option<usize> {
        (["unsupportedConfigOverrides", "observedConfig"].iter())
            .find_map(|config| self.spec[config]["controlPlane"]["replicas"].as_u64())
            .and_then(|replicas| usize::try_from(replicas).ok())
    }
}

impl Revisions {
    /// Only etcd's operator reports on that.
    pub fn says_every_member_is_healthy(&self) -> bool {
        self.last_said_every_member_is_healthy() && self.blind_since().is_none()
    }

    pub fn last_said_every_member_is_healthy(&self) -> bool {
        self.conditions.get("EtcdMembersDegraded").is_some_and(|it| it.status == "False")
    }

    /// The Nodes whose members etcd's operator calls unhealthy, as in "2 of 3 members are available, b is unhealthy".
    /// None stands for a new member that has yet to start, and so has no name.
    pub fn nodes_called_unhealthy(&self) -> impl Iterator<Item = Option<&str>> {
        let report = self.conditions.get("EtcdMembersDegraded").filter(|it| it.status == "True");
        let remarks = report.into_iter().flat_map(|it| it.message.split(", ").skip(1));
        remarks.map(|it| it.split(' ').next().filter(|name| !name.starts_with("NAME-PENDING-")))
    }

    pub fn complaints_about(&self, pod: &str) -> impl Iterator<Item = Complaint<'_>> + use<'_> {
        let start = format!("pod/{pod} container ");
        let lines = self.conditions.get("StaticPodsDegraded").into_iter().flat_map(|it| it.message.lines());
        lines.filter_map(move |line| {
            let (container, state) = line.strip_prefix(&start)?.split_once(' ')?;
            let is_down = ["is waiting", "is terminated"].iter().any(|it| state.starts_with(it));
            Some(Complaint { line, container, is_down })
        })
    }

    /// Since when the operator has failed to ask the members.
    pub fn blind_since(&self) -> Option<Time> {
        let failing =
            self.conditions.get("EtcdMembersControllerDegraded").filter(|it| it.status == "True")?;
        Some(failing.last_transition_time.unwrap_or(Time::UNIX_EPOCH))
    }

    pub fn says_etcd_has_quorum(&self) -> bool {
        self.conditions.is_true("EtcdMembersAvailable") || self.says_every_member_is_healthy()
    }

    pub fn nodes_behind(&self) -> impl Iterator<Item = &str> {
        (self.node_statuses.iter())
            .filter(|node| node.current_revision != self.latest_available_revision)
            .map(|node| node.node_name.as_str())
    }

    pub fn is_behind(&self, node: &str) -> bool {
        self.nodes_behind().any(|behind| behind == node)
    }

    /// False for a Node that the operator has yet to see, too.
    pub fn is_at_latest(&self, node: &str) -> bool {
        let is_it =
            |it: &NodeRevision| it.node_name == node && it.current_revision == self.latest_available_revision;
        self.node_statuses.iter().any(is_it)
    }

    /// Whether the Node has run any revision.
    pub fn has_reached(&self, node: &str) -> bool {
        self.node_statuses.iter().any(|it| it.node_name == node && it.current_revision != 0)
    }

    /// Whether no other Node runs a later revision, as holds for the one that the installer was last done with.
    pub fn is_furthest(&self, node: &str) -> bool {
        let furthest = self.node_statuses.iter().max_by_key(|it| (it.current_revision, it.node_name == node));
        furthest.is_some_and(|it| it.node_name == node)
    }

    /// The Node that the installer is at work on, or stalled on.
    pub fn target(&self) -> Option<&str> {
        self.node_statuses.iter().find(|node| node.target_revision != 0).map(|node| node.node_name.as_str())
    }
}
