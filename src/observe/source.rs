use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Expression, Selector};
use quorate_api::{CronJobName, FirstTryStatus, RemediationTemplate, names};
use serde::Deserialize;
use serde_json::Value;

use super::{Listing, Listings};
use crate::{
    client::{Query, Resource},
    model::{KNOWN_REMEDIATORS, MASTER_NODE_LABEL, ROLE_LABEL, Scope, is_object_name},
    platform::{self, Platform},
};

macro_rules! sources {
    ($($name:ident,)*) => {
        /// One kind of object that plans are made from.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Source { $($name),* }

        impl Source {
            pub const ALL: &[Self] = &[$(Self::$name),*];
        }
    };
}

// Each comes after those that its query depends on.
sources! {
    ControlPlane,
    Machines,
    MachineSets,
    HealthChecks,
    RepairTemplate,
    RepairRequests,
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
    MachineConfiguration,
    ControlPlaneMachineSet,
    BackupJob,
    Hosts,
    AddressClaims,
    Addresses,
    WorkerMachines,
    WorkerNodes,
    RemediationTemplate,
    Remediations,
}

impl Source {
    /// Every kind that some cluster is asked for, with the remediators that quorate knows.
    pub fn all_queries(scope: &Scope) -> impl Iterator<Item = Query> {
        let known =
            KNOWN_REMEDIATORS.iter().filter_map(|(version, kind)| Resource::of_requests(version, kind));
        let remediators = known.flat_map(|kind| [kind.of_its_template(), kind]);
        (Self::ALL.iter().filter_map(|source| source.query_if_any(scope, &Listings::new())))
            .chain(remediators.map(|resource| Query::all(resource).within(&scope.namespace)))
            .chain([Query::all(Resource::CRON_JOBS)])
    }

    /// No write is fenced by a worker, so a live read would narrow a race that it cannot close, at the cost of seconds.
    pub fn is_only_watched(self) -> bool {
        matches!(self, Self::WorkerMachines | Self::WorkerNodes)
    }

    /// None where the cluster has no use for this source, which then costs no request.
    pub fn query(self, scope: &Scope, known: &Listings) -> Option<Query> {
        let is_needed = match self {
            Self::Hosts => is_bare_metal(known),
            Self::AddressClaims | Self::Addresses | Self::WorkerMachines | Self::WorkerNodes => {
                provider_specs(known).any(platform::has_fixed_addresses)
            }
            _ => true,
        };
        is_needed.then(|| self.query_if_any(scope, known))?
    }

    /// Filtered on the server, so that workers cost nothing. Sets and health checks are the exception:
    /// one of quorate's sets can lose its label, and a rival check has none.
    fn query_if_any(self, scope: &Scope, known: &Listings) -> Option<Query> {
        let in_namespace = |resource| Query::all(resource).within(&scope.namespace);
        Some(match self {
            Self::ControlPlane => in_namespace(Resource::CONTROL_PLANES).named(names::CONTROL_PLANE),
            Self::Machines => in_namespace(Resource::MACHINES)
                .labelled(Expression::Equal(ROLE_LABEL.into(), "master".into())),
            Self::MachineSets => in_namespace(Resource::MACHINE_SETS),
            Self::HealthChecks => in_namespace(Resource::HEALTH_CHECKS),
            Self::RepairTemplate => in_namespace(Resource::REPAIR_TEMPLATES).named(names::HEALTH_CHECK),
            Self::RepairRequests => in_namespace(Resource::REPAIR_REQUESTS),
            Self::NodeHealthChecks => Query::all(Resource::NODE_HEALTH_CHECKS),
            Self::Nodes => master_nodes(),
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
            Self::MachineConfiguration => Query::all(Resource::MACHINE_CONFIGURATIONS).named("cluster"),
            Self::ControlPlaneMachineSet => {
                in_namespace(Resource::CONTROL_PLANE_MACHINE_SETS).named("cluster")
            }
            Self::BackupJob => {
                let spec = &objects_of(Self::ControlPlane, known).next()?["spec"];
                cron_job(&CronJobName::deserialize(spec.pointer("/rollout/requireBackup/cronJob")?).ok()?)?
            }
            Self::Hosts => in_namespace(Resource::HOSTS),
            Self::AddressClaims => in_namespace(Resource::ADDRESS_CLAIMS),
            Self::Addresses => in_namespace(Resource::ADDRESSES),
            Self::WorkerMachines => in_namespace(Resource::MACHINES)
                .labelled(Expression::NotEqual(ROLE_LABEL.into(), "master".into())),
            Self::WorkerNodes => {
                Query::all(Resource::NODES).labelled(Expression::DoesNotExist(MASTER_NODE_LABEL.into()))
            }
            Self::RemediationTemplate => {
                let template = remediation_template(known)?;
                in_namespace(Resource::made_from(&template)?.of_its_template()).named(&template.name)
            }
            Self::Remediations => in_namespace(request_kind(known).or_else(|| default_request_kind(known))?),
        })
    }
}

/// None for names that no object can have, which a file may hold.
pub(crate) fn cron_job(CronJobName { namespace, name }: &CronJobName) -> Option<Query> {
    (is_object_name(namespace) && is_object_name(name))
        .then(|| Query::all(Resource::CRON_JOBS).within(namespace).named(name))
}

pub(crate) fn master_nodes() -> Query {
    Query::all(Resource::NODES).labelled(Expression::Exists(MASTER_NODE_LABEL.into()))
}

fn objects_of(source: Source, known: &Listings) -> impl Iterator<Item = &Value> {
    known.get(&source).into_iter().flat_map(Listing::objects)
}

/// Those of the masters, and of their sets.
fn provider_specs(known: &Listings) -> impl Iterator<Item = &Value> {
    let templates = objects_of(Source::MachineSets, known).map(|set| &set["spec"]["template"]);
    objects_of(Source::Machines, known).chain(templates).map(|it| &it["spec"]["providerSpec"]["value"])
}

fn is_bare_metal(known: &Listings) -> bool {
    provider_specs(known).any(|spec| Platform::of(spec) == Platform::BareMetal)
}

pub(super) fn default_request_kind(known: &Listings) -> Option<Resource> {
    is_bare_metal(known).then_some(Resource::METAL3_REQUESTS)
}

fn remediation_template(known: &Listings) -> Option<RemediationTemplate> {
    let spec = &objects_of(Source::ControlPlane, known).next()?["spec"];
    RemediationTemplate::deserialize(spec.pointer("/repair/firstTry/remediationTemplate")?).ok()
}

/// A request must still be withdrawn when the spec has moved on to another kind, or to none.
pub(super) fn request_kind(known: &Listings) -> Option<Resource> {
    let tries = objects_of(Source::ControlPlane, known).next()?["status"]["firstTries"].as_array();
    let mut tries = tries.into_iter().flatten().filter_map(|it| FirstTryStatus::deserialize(it).ok());
    (tries
        .find(FirstTryStatus::is_open)
        .and_then(|open| Resource::of_requests(&open.api_version, &open.kind)))
    .or_else(|| Resource::made_from(&remediation_template(known)?))
}

/// The budget's own selector. While there is no budget, the stock one keeps status informed; the gate
/// holds regardless.
fn guard_selector(known: &Listings) -> Selector {
    let budget = objects_of(Source::Budget, known).next();
    let selector = budget.and_then(|budget| LabelSelector::deserialize(&budget["spec"]["selector"]).ok());
    (selector.and_then(|selector| Selector::try_from(selector).ok()))
        .unwrap_or_else(|| Expression::Equal("app".into(), "guard".into()).into())
}
