//! Opens quorate's cloud clients on the fakes, with no cluster.

use quorate::{
    balancer::cloud::{Access, Session},
    model::{BalancerError, CloudBalancer, Contents, TargetChange, TargetKey},
};
use quorate_e2e::cloud::{CLUSTER, Cloud, Provider, SECRET, ZONES};

pub const NETWORK: &str = "aws-network/us-east-1/network";

pub fn access(cloud: &Cloud) -> Access {
    Access {
        secret_name: "s".into(),
        secret: cloud.provider.credentials(SECRET),
        platform: cloud.platform_status(),
        https_proxy: cloud.proxy_url(),
        no_proxy: String::new(),
        ca_bundle: cloud.ca_bundle().into(),
    }
}

/// A balancer that takes instances: its name in status, its pool for quorate, and its pool in the fake.
pub fn names(provider: Provider) -> (String, &'static str, &'static str) {
    match provider {
        Provider::Aws => ("aws-classic/us-east-1/classic".into(), "", "classic"),
        Provider::Gcp => (format!("gcp-internal/project/region/{CLUSTER}"), "", "internal"),
        Provider::Azure => (format!("azure/group/{CLUSTER}"), "main-v6", "public/main-v6"),
    }
}

pub fn open(name: &str, access: &Access) -> Result<Session, BalancerError> {
    Session::new(&CloudBalancer::named(name).unwrap(), access)
}

pub fn session(cloud: &Cloud) -> Session {
    open(&names(cloud.provider).0, &access(cloud)).unwrap()
}

pub async fn read(cloud: &Cloud, access: &Access) -> Result<Contents, BalancerError> {
    open(&names(cloud.provider).0, access)?.read().await
}

pub fn add(instance: &str) -> TargetChange {
    TargetChange::Add {
        machine: instance.into(),
        zone: ZONES[0].into(),
        key: TargetKey::Instance(instance.into()),
    }
}

#[track_caller]
pub fn assert_fails<T>(outcome: Result<T, BalancerError>, kind: &str, cause: &str) {
    let error = format!("{:?}", outcome.err());
    assert!(
        error.starts_with(&format!("Some({kind}(")) && error.contains(cause) && !error.contains("hush"),
        "{error}"
    );
}
