use std::collections::BTreeMap;

use quorate_api::{ControlPlaneSpec, ControlPlaneStatus, Time, names};

use super::MachineConfiguration;
use super::*;

/// Where the objects are.
#[derive(Clone, Debug, PartialEq)]
pub struct Scope {
    pub namespace: String,
    pub budget: ObjectName,
}

impl Default for Scope {
    fn default() -> Self {
        Self {
            namespace: names::NAMESPACE.into(),
            budget: ObjectName { namespace: "openshift-etcd".into(), name: "etcd-guard-pdb".into() },
        }
    }
}

/// Something that was read, or why it could not be. What does not exist was read, and is `None` or empty.
pub type Observed<T> = Result<T, Unreadable>;

/// Says what could not be read, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unreadable(pub String);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ControlPlane {
    pub metadata: Meta,
    pub spec: ControlPlaneSpec,
    /// Why the stored spec could not be read. `spec` is then what could be, paused, so that the gate goes on.
    pub spec_error: Option<String>,
    pub status: ControlPlaneStatus,
}

/// All that a plan is made from.
#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot {
    pub now: Time,
    /// Whether an API server has just answered, which takes a quorum. Files prove nothing of the kind.
    pub is_live: bool,
    /// Since when the controller has had the API without a break. None for an onlooker.
    pub watched_since: Option<Time>,
    pub scope: Scope,
    pub control_plane: Observed<Option<ControlPlane>>,
    /// The kinds of the Machine API that the cluster does not serve.
    pub missing_kinds: Vec<&'static str>,
    pub machines: Observed<Vec<Machine>>,
    pub machine_sets: Observed<Vec<MachineSet>>,
    pub health_checks: Observed<Vec<HealthCheck>>,
    pub repair_template: Observed<Option<Remediation>>,
    /// What the health check has asked for.
    pub repair_requests: Observed<Vec<Remediation>>,
    pub node_health_checks: Observed<Vec<NodeHealthCheck>>,
    pub nodes: Observed<Vec<Node>>,
    pub budget: Observed<Option<Budget>>,
    pub guards: Observed<Vec<Guard>>,
    pub voter_list: Observed<Option<VoterList>>,
    pub etcd_operator: Observed<Option<EtcdOperator>>,
    /// In the order of `KUBE_OPERATORS`.
    pub kube_operators: [Observed<Option<KubeOperator>>; 3],
    pub infrastructure: Observed<Option<Infrastructure>>,
    pub cluster_version: Observed<Option<ClusterVersion>>,
    pub config_pool: Observed<Option<ConfigPool>>,
    pub machine_configuration: Observed<Option<MachineConfiguration>>,
    pub control_plane_machine_set: Observed<Option<ControlPlaneMachineSet>>,
    /// The one that `rollout.requireBackup` names.
    pub backup_job: Observed<Option<CronJob>>,
    pub on_premises: OnPremises,
    /// None unless a first try is asked for or is open, or Metal3 can reboot the masters.
    pub remediator: Option<Remediator>,
    /// How many Nodes count as workers. They are counted only for autoscaling.
    pub workers: Option<Observed<usize>>,
    pub node_metrics: NodeMetrics,
    /// None unless etcd has been asked.
    pub members: Option<Observed<Membership>>,
    /// A balancer that has not answered yet has no entry.
    pub balancers: BTreeMap<BalancerId, BalancerReading>,
    /// The Machine API's Events about what is overdue, and those in files. They explain, and decide nothing.
    pub events: Vec<Event>,
    /// Why a step was last refused, by the step's key, until it succeeds.
    pub failed_steps: BTreeMap<String, String>,
    /// The objects on which someone keeps undoing quorate's writes.
    pub contests: Vec<Contest>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Contest {
    pub kind: String,
    pub name: String,
    /// The other writer's field manager, if the object names one.
    pub manager: Option<String>,
}
