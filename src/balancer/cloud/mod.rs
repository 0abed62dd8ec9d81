//! The balancers of AWS, GCP and Azure.
//!
//! Errors quote a cloud's error code and never its message, which can repeat a secret and differs each time.

mod access;
mod aws;
mod azure;
mod gcp;
mod token;
mod transport;

pub use access::Access;
pub(super) use access::AccessReader;
pub use aws::domain as aws_domain;

use std::time::Duration;

use futures::{FutureExt, future::BoxFuture};

use super::{Backend, Pace, within};
use crate::{
    json::{items, text},
    model::{BalancerError, CloudBalancer, Contents, TargetChange},
};

type Result<T> = std::result::Result<T, BalancerError>;

const PACE: Pace = Pace {
    idle: Duration::from_secs(60),
    busy: Duration::from_secs(5),
    longest_retry: Duration::from_secs(60),
};
/// Each call has its own time-out too. These bound the pages of a reading, and the wait for an operation.
const READING_TIMEOUT: Duration = Duration::from_secs(60);
const CHANGE_TIMEOUT: Duration = Duration::from_secs(300);
const OPERATION_POLL: Duration = Duration::from_secs(1);
const NO_DRAIN: &str = "a master leaves it without a drain";

/// One balancer, and the tokens that one set of credentials has earned.
pub struct Session(Cloud);

enum Cloud {
    AwsNetwork(aws::Network),
    AwsClassic(aws::Classic),
    Gcp(gcp::Balancer),
    Azure(azure::Balancer),
}

impl Session {
    /// Checks the credentials' form, and contacts nothing.
    pub fn new(balancer: &CloudBalancer, access: &Access) -> Result<Self> {
        // The parts of its name go into host names and paths.
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "/-_.()".contains(c);
        let name = balancer.to_string();
        if !name.chars().all(is_plain) || name.contains("..") || CloudBalancer::named(&name).is_none() {
            return Err(BalancerError::Failed(
                "its name is not a valid one; correct the Machines' providerSpec".into(),
            ));
        }
        Ok(Self(match balancer {
            CloudBalancer::AwsNetwork { region, name } => {
                Cloud::AwsNetwork(aws::Network::new(access, region, name)?)
            }
            CloudBalancer::AwsClassic { region, name } => {
                Cloud::AwsClassic(aws::Classic::new(access, region, name)?)
            }
            CloudBalancer::GcpTargetPool { project, region, name } => {
                Cloud::Gcp(gcp::Balancer::new(access, project, region, gcp::Kind::TargetPool(name.clone()))?)
            }
            CloudBalancer::GcpInternal { project, region, cluster } => {
                Cloud::Gcp(gcp::Balancer::new(access, project, region, gcp::Kind::Internal(cluster.clone()))?)
            }
            CloudBalancer::Azure { resource_group, name } => {
                Cloud::Azure(azure::Balancer::new(access, resource_group, name)?)
            }
        }))
    }

    pub async fn read(&mut self) -> Result<Contents> {
        let reading = async {
            match &mut self.0 {
                Cloud::AwsNetwork(balancer) => balancer.read().await,
                Cloud::AwsClassic(balancer) => balancer.read().await,
                Cloud::Gcp(balancer) => balancer.read().await,
                Cloud::Azure(balancer) => balancer.read().await,
            }
        };
        within(READING_TIMEOUT, reading).await
    }

    /// Returns once the cloud has carried the change out.
    pub async fn change(&mut self, pool: &str, change: &TargetChange) -> Result<()> {
        // An operation that drains an instance group lasts for as long as the drain.
        let drain = if let Cloud::Gcp(balancer) = &self.0 { balancer.drain_time } else { Duration::ZERO };
        let changing = async {
            match &mut self.0 {
                Cloud::AwsNetwork(balancer) => balancer.change(pool, change).await,
                Cloud::AwsClassic(balancer) => balancer.change(change).await,
                Cloud::Gcp(balancer) => balancer.change(change).await,
                Cloud::Azure(balancer) => balancer.change(pool, change).await,
            }
        };
        within(CHANGE_TIMEOUT + drain, changing).await
    }
}

/// Reads the credentials again before each use, so that rotating them needs no restart.
pub(super) struct CloudBackend {
    pub source: AccessReader,
    pub balancer: CloudBalancer,
    pub session: Option<(Access, Session)>,
}

impl CloudBackend {
    async fn session(&mut self) -> Result<&mut Session> {
        let access = self.source.read().await?;
        let session = match self.session.take() {
            Some((old, session)) if old == access => session,
            _ => Session::new(&self.balancer, &access)?,
        };
        Ok(&mut self.session.insert((access, session)).1)
    }
}

impl Backend for CloudBackend {
    fn read(&mut self) -> BoxFuture<'_, Result<Contents>> {
        async { self.session().await?.read().await }.boxed()
    }

    fn change<'a>(&'a mut self, pool: &'a str, change: &'a TargetChange) -> BoxFuture<'a, Result<()>> {
        async { self.session().await?.change(pool, change).await }.boxed()
    }

    fn pace(&self) -> Pace {
        PACE
    }
}

/// A region becomes part of a host name or a path.
fn check_region(region: &str) -> Result<()> {
    if region.is_empty() || !region.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
        return Err(BalancerError::Failed(
            "it has no valid region; correct the Machines' providerSpec".into(),
        ));
    }
    Ok(())
}

fn form(fields: &[(&str, &str)]) -> String {
    form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish()
}

fn last_segment(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}
