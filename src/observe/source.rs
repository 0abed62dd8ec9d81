use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Expression, Selector};
use quorate_api::names;
use serde::Deserialize;

use super::Listings;
use crate::{
    client::{Query, Resource},
    model::{ROLE_LABEL, Scope},
};

/// One kind of object that plans are made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    ControlPlane,
    Machines,
    MachineSets,
    HealthChecks,
    NodeHealthChecks,
    Nodes,
    Budget,
    Guards,
    VoterList,
    EtcdOperator,
    KubeApiServer,
    KubeControllerManager,
    KubeScheduler,
    Infrastructure,
    ClusterVersion,
    ConfigPool,
    ControlPlaneMachineSet,
}

impl Source {
    /// Each comes after those that its query depends on.
    pub const ALL: &[Self] = &[
        Self::ControlPlane,
        Self::Machines,
        Self::MachineSets,
        Self::HealthChecks,
        Self::NodeHealthChecks,
        Self::Nodes,
        Self::Budget,
        Self::Guards,
        Self::VoterList,
        Self::EtcdOperator,
        Self::KubeApiServer,
        Self::KubeControllerManager,
        Self::KubeScheduler,
        Self::Infrastructure,
        Self::ClusterVersion,
        Self::ConfigPool,
        Self::ControlPlaneMachineSet,
    ];

    /// Filtered on the server, so that workers cost nothing. Sets and health checks are the exception:
    /// a rival among them carries no label of ours, and there are a few per zone, not one per worker.
    pub fn query(self, scope: &Scope, known: &Listings) -> Query {
        let in_namespace = |resource| Query::all(resource).within(&scope.namespace);
        match self {
            Self::ControlPlane => in_namespace(Resource::CONTROL_PLANES).named(names::CONTROL_PLANE),
            Self::Machines => in_namespace(Resource::MACHINES)
                .labelled(Expression::Equal(ROLE_LABEL.into(), "master".into())),
            Self::MachineSets => in_namespace(Resource::MACHINE_SETS),
            Self::HealthChecks => in_namespace(Resource::HEALTH_CHECKS),
            Self::NodeHealthChecks => Query::all(Resource::NODE_HEALTH_CHECKS),
            Self::Nodes => Query::all(Resource::NODES)
                .labelled(Expression::Exists("node-role.kubernetes.io/master".into())),
            Self::Budget => {
                Query::all(Resource::BUDGETS).within(&scope.budget.namespace).named(&scope.budget.name)
            }
            Self::Guards => {
                Query::all(Resource::PODS).within(&scope.budget.namespace).labelled(guard_selector(known))
            }
            Self::VoterList => {
                Query::all(Resource::CONFIG_MAPS).within("openshift-etcd").named("etcd-endpoints")
            }
            Self::EtcdOperator => Query::all(Resource::ETCDS).named("cluster"),
            Self::KubeApiServer => Query::all(Resource::KUBE_API_SERVERS).named("cluster"),
            Self::KubeControllerManager => Query::all(Resource::KUBE_CONTROLLER_MANAGERS).named("cluster"),
            Self::KubeScheduler => Query::all(Resource::KUBE_SCHEDULERS).named("cluster"),
            Self::Infrastructure => Query::all(Resource::INFRASTRUCTURES).named("cluster"),
            Self::ClusterVersion => Query::all(Resource::CLUSTER_VERSIONS).named("version"),
            Self::ConfigPool => Query::all(Resource::CONFIG_POOLS).named("master"),
            Self::ControlPlaneMachineSet => {
                in_namespace(Resource::CONTROL_PLANE_MACHINE_SETS).named("cluster")
            }
        }
    }
}

/// The budget's own selector. While there is no budget, the stock one keeps status informed; the gate
/// holds regardless.
fn guard_selector(known: &Listings) -> Selector {
    let budget = known.get(&Source::Budget).and_then(|listing| listing.objects().next());
    let selector = budget.and_then(|budget| LabelSelector::deserialize(&budget["spec"]["selector"]).ok());
    (selector.and_then(|selector| Selector::try_from(selector).ok()))
        .unwrap_or_else(|| Expression::Equal("app".into(), "guard".into()).into())
}
