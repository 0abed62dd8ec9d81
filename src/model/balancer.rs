//! Load balancers, as the planner sees them.

use std::{fmt, net::IpAddr};

use quorate_api::{Haproxy, TargetState};

/// Everything that is needed to reach one balancer, short of the contents of a Secret.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum BalancerId {
    Haproxy(Haproxy),
    Cloud { balancer: CloudBalancer, secret: Option<String> },
}

impl fmt::Display for BalancerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Haproxy(haproxy) => {
                write!(f, "haproxy/{}/{}", haproxy.runtime_api.address, haproxy.backend)
            }
            Self::Cloud { balancer, .. } => balancer.fmt(f),
        }
    }
}

/// An empty project or resource group means the cluster's own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum CloudBalancer {
    #[strum(to_string = "aws-network/{region}/{name}")]
    AwsNetwork { region: String, name: String },
    #[strum(to_string = "aws-classic/{region}/{name}")]
    AwsClassic { region: String, name: String },
    #[strum(to_string = "gcp-pool/{project}/{region}/{name}")]
    GcpTargetPool { project: String, region: String, name: String },
    /// The masters' instance groups, behind the backend service `<cluster>-api-internal`.
    #[strum(to_string = "gcp-internal/{project}/{region}/{cluster}")]
    GcpInternal { project: String, region: String, cluster: String },
    #[strum(to_string = "azure/{resource_group}/{name}")]
    Azure { resource_group: String, name: String },
}

/// Status remembers balancers by these names, so they must stay as they are.
impl CloudBalancer {
    /// The balancer that status calls by this name.
    pub fn named(name: &str) -> Option<Self> {
        let parts: Vec<_> = name.split('/').collect();
        Some(match parts[..] {
            ["aws-network", region, name] => Self::AwsNetwork { region: region.into(), name: name.into() },
            ["aws-classic", region, name] => Self::AwsClassic { region: region.into(), name: name.into() },
            ["gcp-pool", project, region, name] => {
                Self::GcpTargetPool { project: project.into(), region: region.into(), name: name.into() }
            }
            ["gcp-internal", project, region, cluster] => {
                Self::GcpInternal { project: project.into(), region: region.into(), cluster: cluster.into() }
            }
            ["azure", group, name] => Self::Azure { resource_group: group.into(), name: name.into() },
            _ => return None,
        })
    }
}

/// Targets that share a balancer's traffic: a back end, a target group, a backend pool.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pool {
    /// What the balancer calls it. It is empty where the balancer is its own only pool.
    pub id: String,
    pub takes: Takes,
    pub drains: Drains,
    /// Set where a balancer's pools need not all hold every master.
    pub purpose: Option<Purpose>,
    pub targets: Vec<Target>,
}

impl Pool {
    /// For a balancer that is its own only pool.
    pub(crate) fn only(takes: Takes, drains: Drains, targets: Vec<Target>) -> Vec<Self> {
        vec![Self { id: String::new(), takes, drains, purpose: None, targets }]
    }
}

/// What comes through a pool, by the ports of its rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Api,
    Ssh,
    Other,
}

/// What becomes of a target that is drained.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Drains {
    /// It is listed for as long as it gets traffic, and nothing cuts that short.
    ByItself,
    /// It gets traffic for a while after it is last listed.
    Unseen,
    /// It keeps its connections until it is removed.
    UntilRemoved,
    /// No request comes through the pool. It is its members' way out, and an instance leaves it by being deleted.
    Needlessly,
}

/// What a pool knows its targets by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takes {
    Instances,
    Addresses,
    Ipv4,
    Ipv6,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// What the back end needs, besides the key, to change it: a server's name, a port, a URL.
    pub handle: String,
    pub key: TargetKey,
    pub state: TargetState,
    /// A sentence on why it does not serve, where its health is not the cause.
    pub cause: Option<&'static str>,
}

impl Target {
    pub fn new(handle: &str, key: TargetKey, state: TargetState) -> Self {
        Self { handle: handle.into(), key, state, cause: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, strum::Display)]
pub enum TargetKey {
    #[strum(to_string = "{0}")]
    Address(IpAddr),
    /// An instance's ID on AWS, and its name elsewhere.
    #[strum(to_string = "{0}")]
    Instance(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TargetChange {
    Add {
        machine: String,
        zone: String,
        key: TargetKey,
    },
    /// Stops new connections, and keeps the old ones where the balancer can.
    Drain(Target),
    /// Takes out a target whose instance is gone, or whose time to drain is up. AWS and GCP drain it all the same.
    Remove(Target),
}

/// Holds no secret, and nothing that differs from one try to the next, since it ends up in status.
#[derive(Clone, Debug, PartialEq, Eq, strum::Display)]
pub enum BalancerError {
    /// There are no credentials, or they were refused.
    #[strum(to_string = "{0}")]
    NoAccess(String),
    #[strum(to_string = "{0}")]
    NotFound(String),
    #[strum(to_string = "{0}")]
    Failed(String),
}

impl std::error::Error for BalancerError {}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Contents {
    pub pools: Vec<Pool>,
    /// What the reading lacks or the balancer cannot do, and the remedy if there is one.
    pub caveat: Option<String>,
}

impl From<Vec<Pool>> for Contents {
    fn from(pools: Vec<Pool>) -> Self {
        Self { pools, caveat: None }
    }
}

/// The last reading of one balancer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BalancerReading {
    pub contents: Result<Contents, BalancerError>,
    /// Why the last change failed, until one succeeds.
    pub change_error: Option<BalancerError>,
}
