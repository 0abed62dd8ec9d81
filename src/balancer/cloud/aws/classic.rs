//! A classic balancer. OpenShift's stock credentials can neither read its health nor take an instance out.

use quorate_api::TargetState;
use roxmltree::Node;

use super::api::{Api, field, members};
use crate::{
    balancer::cloud::{
        Access, Result,
        token::{self, Expiring},
    },
    model::{BalancerError, Contents, Drains, Pool, Takes, Target, TargetChange, TargetKey},
};

pub struct Classic {
    api: Api,
    name: String,
    /// Why health could not be read. It is kept for a while, so that a reading stays one call.
    health_denied: Option<Expiring<String>>,
}

impl Classic {
    pub fn new(access: &Access, region: &str, name: &str) -> Result<Self> {
        Ok(Self { api: Api::new(access, region, "2012-06-01")?, name: name.into(), health_denied: None })
    }

    pub async fn read(&mut self) -> Result<Contents> {
        let denial = match self.health_denied.as_ref().and_then(Expiring::fresh) {
            Some(denial) => denial,
            None => {
                match self.api.call("DescribeInstanceHealth", &[("LoadBalancerName", &self.name)]).await {
                    Err(BalancerError::NoAccess(denial)) => denial,
                    reply => return Ok(one_pool(members(&reply?, "InstanceStates", with_health)?).into()),
                }
            }
        };
        let reply =
            self.api.call("DescribeLoadBalancers", &[("LoadBalancerNames.member.1", &self.name)]).await?;
        let targets = members(&reply, "Instances", |instance| target(instance, TargetState::Registered))?;
        let caveat = Some(format!("its health is not known, since {denial}"));
        if self.health_denied.as_ref().and_then(Expiring::fresh).is_none() {
            self.health_denied = Some(Expiring::new(denial, token::LIFETIME));
        }
        Ok(Contents { pools: one_pool(targets), caveat })
    }

    pub async fn change(&mut self, change: &TargetChange) -> Result<()> {
        let (action, key) = match change {
            TargetChange::Add { key, .. } => ("RegisterInstancesWithLoadBalancer", key),
            TargetChange::Drain(target) | TargetChange::Remove(target) => {
                ("DeregisterInstancesFromLoadBalancer", &target.key)
            }
        };
        let parameters =
            [("LoadBalancerName", self.name.as_str()), ("Instances.member.1.InstanceId", &key.to_string())];
        self.api.call(action, &parameters).await.map(drop)
    }
}

fn one_pool(mut targets: Vec<Target>) -> Vec<Pool> {
    targets.sort_by_key(|target| target.key.to_string());
    Pool::only(Takes::Instances, Drains::ByItself, targets)
}

fn with_health(instance: Node) -> Option<Target> {
    // Only the description tells a draining instance from one in service.
    let state = match (field(instance, "State")?, field(instance, "Description").unwrap_or_default()) {
        (_, description) if description.contains("deregistration currently in progress") => {
            TargetState::Draining
        }
        (_, description) if description.contains("not currently registered") => return None,
        ("InService", _) => TargetState::Healthy,
        _ => TargetState::Unhealthy,
    };
    target(instance, state)
}

fn target(instance: Node, state: TargetState) -> Option<Target> {
    Some(Target::new("", TargetKey::Instance(field(instance, "InstanceId")?.into()), state))
}
