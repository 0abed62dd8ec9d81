//! A network balancer, each of whose target groups is a pool.

use quorate_api::TargetState;
use roxmltree::Node;

use super::api::{Api, field, first, members};
use crate::{
    balancer::cloud::{Access, Result},
    model::{BalancerError, Contents, Drains, Pool, Takes, Target, TargetChange, TargetKey},
};

pub struct Network {
    api: Api,
    name: String,
    /// Kept, so that a reading asks about the balancer once.
    arn: Option<String>,
}

impl Network {
    pub fn new(access: &Access, region: &str, name: &str) -> Result<Self> {
        Ok(Self { api: Api::new(access, region, "2015-12-01")?, name: name.into(), arn: None })
    }

    pub async fn read(&mut self) -> Result<Contents> {
        let was_known = self.arn.is_some();
        let mut pools = match self.target_groups().await {
            // It may have been made again under its old name.
            Err(BalancerError::NotFound(_)) if was_known => {
                self.arn = None;
                self.target_groups().await?
            }
            groups => groups?,
        };
        for pool in &mut pools {
            let reply = match self.api.call("DescribeTargetHealth", &[("TargetGroupArn", &pool.id)]).await {
                // One group that has just gone says nothing about the balancer.
                Err(BalancerError::NotFound(cause)) => return Err(BalancerError::Failed(cause)),
                reply => reply?,
            };
            pool.targets = members(&reply, "TargetHealthDescriptions", target)?;
            pool.targets.sort_by_key(|target| (target.key.to_string(), target.handle.clone()));
        }
        Ok(pools.into())
    }

    async fn target_groups(&mut self) -> Result<Vec<Pool>> {
        if self.arn.is_none() {
            let reply = self.api.call("DescribeLoadBalancers", &[("Names.member.1", &self.name)]).await?;
            self.arn =
                members(&reply, "LoadBalancers", |it| field(it, "LoadBalancerArn").map(str::to_owned))?.pop();
        }
        // Without an ARN, the next call would list every group in the account.
        let arn = self.arn.clone().ok_or(BalancerError::NotFound("AWS does not list it".into()))?;
        let (mut pools, mut marker) = (Vec::new(), None::<String>);
        loop {
            let mut parameters = vec![("LoadBalancerArn", arn.as_str())];
            parameters.extend(marker.as_deref().map(|marker| ("Marker", marker)));
            let page = self.api.call("DescribeTargetGroups", &parameters).await?;
            pools.extend(members(&page, "TargetGroups", empty_pool)?);
            marker = first(&page, "NextMarker");
            if marker.is_none() {
                pools.sort_by(|one, other| one.id.cmp(&other.id));
                return Ok(pools);
            }
        }
    }

    pub async fn change(&mut self, group: &str, change: &TargetChange) -> Result<()> {
        let (action, key, port) = match change {
            TargetChange::Add { key, .. } => ("RegisterTargets", key, ""),
            TargetChange::Drain(target) | TargetChange::Remove(target) => {
                ("DeregisterTargets", &target.key, target.handle.as_str())
            }
        };
        let id = key.to_string();
        let mut parameters = vec![("TargetGroupArn", group), ("Targets.member.1.Id", &id)];
        parameters.extend((!port.is_empty()).then_some(("Targets.member.1.Port", port)));
        match self.api.call(action, &parameters).await {
            // The provider or AWS itself took it out first.
            Err(error) if action == "DeregisterTargets" && error.to_string().ends_with("InvalidTarget") => {
                Ok(())
            }
            reply => reply.map(drop),
        }
    }
}

fn empty_pool(group: Node) -> Option<Pool> {
    let takes = match (field(group, "TargetType")?, field(group, "IpAddressType")) {
        ("instance", _) => Takes::Instances,
        ("ip", Some("ipv6")) => Takes::Ipv6,
        ("ip", _) => Takes::Ipv4,
        _ => return None,
    };
    Some(Pool {
        id: field(group, "TargetGroupArn")?.into(),
        takes,
        drains: Drains::ByItself,
        purpose: None,
        targets: Vec::new(),
    })
}

fn target(description: Node) -> Option<Target> {
    use TargetState::{Draining, Healthy, Registered, Unhealthy, Unknown};
    let field = |path| field(description, path);
    let (state, cause) =
        match (field("TargetHealth/State")?, field("TargetHealth/Reason").unwrap_or_default()) {
            ("healthy", _) => (Healthy, None),
            ("draining" | "unhealthy.draining", _) => (Draining, None),
            (_, "Target.NotRegistered") => return None,
            (_, "Target.HealthCheckDisabled") => (Registered, None),
            ("unavailable", _) => {
                (Unknown, Some("AWS cannot tell its health, through an error of AWS's own."))
            }
            (_, "Target.NotInUse") => {
                (Unhealthy, Some("The balancer lacks its zone; add a subnet of that zone to it."))
            }
            (_, "Target.InvalidState") => (Unhealthy, Some("Its instance is stopped or terminated.")),
            (_, "Target.IpUnusable") => (Unhealthy, Some("Its address is reserved for a load balancer.")),
            _ => (Unhealthy, None),
        };
    let id = field("Target/Id")?;
    let key = id.parse().map_or_else(|_| TargetKey::Instance(id.into()), TargetKey::Address);
    Some(Target { handle: field("Target/Port").unwrap_or_default().into(), key, state, cause })
}
