//! AWS's Elastic Load Balancing.

mod api;
mod classic;
mod credentials;
mod network;

use super::{Access, Result};
use crate::model::{Contents, TargetChange};
use api::Api;
pub use api::domain;

pub enum Balancer {
    Network(network::Network),
    Classic(classic::Classic),
}

impl Balancer {
    pub fn network(access: &Access, region: &str, name: &str) -> Result<Self> {
        let api = Api::new(access, region, "2015-12-01")?;
        Ok(Self::Network(network::Network { api, name: name.into(), arn: None }))
    }

    pub fn classic(access: &Access, region: &str, name: &str) -> Result<Self> {
        let api = Api::new(access, region, "2012-06-01")?;
        Ok(Self::Classic(classic::Classic { api, name: name.into(), health_denied: None }))
    }

    pub async fn read(&mut self) -> Result<Contents> {
        match self {
            Self::Network(network) => network.read().await,
            Self::Classic(classic) => classic.read().await,
        }
    }

    pub async fn change(&mut self, pool: &str, change: &TargetChange) -> Result<()> {
        match self {
            Self::Network(network) => network.change(pool, change).await,
            Self::Classic(classic) => classic.change(change).await,
        }
    }
}
