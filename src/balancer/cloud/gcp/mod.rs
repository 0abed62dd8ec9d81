//! GCP's target pools, and the masters' instance groups behind the internal balancer.

mod api;
mod credentials;

use std::time::Duration;

use quorate_api::TargetState;
use serde_json::{Value, json};

use super::{Access, NO_DRAIN, Result, check_region, form, items, last_segment, text};
use crate::model::{BalancerError, Contents, Drains, Pool, Takes, Target, TargetChange, TargetKey};
use api::Api;

/// The most that GCP allows.
const LONGEST_DRAIN: Duration = Duration::from_secs(3600);

pub enum Kind {
    TargetPool(String),
    /// Holds the cluster's ID, which the backend service and the groups are named after.
    Internal(String),
}

pub struct Balancer {
    api: Api,
    region: String,
    kind: Kind,
    /// How long an instance that leaves keeps its connections, by the last reading.
    pub drain_time: Duration,
}

impl Balancer {
    pub fn new(access: &Access, project: &str, region: &str, kind: Kind) -> Result<Self> {
        let api = Api::new(access, project)?;
        check_region(region)?;
        Ok(Self { api, region: format!("regions/{region}"), kind, drain_time: Duration::ZERO })
    }

    pub async fn read(&mut self) -> Result<Contents> {
        let (mut urls, obstacle): (Vec<_>, _) = match &self.kind {
            Kind::TargetPool(name) => {
                let path = format!("{}/targetPools/{name}", self.region);
                let pool = self.api.call(&path, &Value::Null, "compute.targetPools.get").await?;
                let urls = items(&pool["instances"]).iter().map(|url| text(url).to_owned());
                (urls.collect(), "GCP has none for target pools".into())
            }
            Kind::Internal(cluster) => {
                let name = format!("{cluster}-api-internal");
                let path = format!("{}/backendServices/{name}", self.region);
                let service =
                    match self.api.call(&path, &Value::Null, "compute.regionBackendServices.get").await {
                        // A cluster whose admin built the network may have no such balancer.
                        Err(BalancerError::NotFound(_)) => Value::Null,
                        service => service?,
                    };
                let Some(urls) = members_of_groups(&mut self.api, &service, cluster).await? else {
                    let caveat = format!("no backend service {name} has a master's instance group");
                    return Ok(Contents { pools: Vec::new(), caveat: Some(caveat) });
                };
                let seconds =
                    service["connectionDraining"]["drainingTimeoutSec"].as_u64().unwrap_or_default();
                self.drain_time = Duration::from_secs(seconds).min(LONGEST_DRAIN);
                (urls, format!("backend service {name} has no connection draining timeout; set one"))
            }
        };
        urls.sort();
        let target = |url: &String| {
            Target::new(url, TargetKey::Instance(last_segment(url).into()), TargetState::Registered)
        };
        let (drains, caveat) = match self.drain_time.is_zero() {
            true => (Drains::ByItself, Some(format!("{NO_DRAIN}, since {obstacle}"))),
            false => (Drains::Unseen, None),
        };
        // The groups are one pool, since the balancer spreads its traffic over them all.
        Ok(Contents {
            pools: Pool::only(Takes::Instances, drains, urls.iter().map(target).collect()),
            caveat,
        })
    }

    pub async fn change(&mut self, change: &TargetChange) -> Result<()> {
        let (verb, url) = match change {
            TargetChange::Add { zone, key, .. } => {
                ("add", format!("projects/{}/zones/{zone}/instances/{key}", self.api.project))
            }
            TargetChange::Drain(target) | TargetChange::Remove(target) => ("remove", target.handle.clone()),
        };
        let body = json!({"instances": [{"instance": url}]});
        let outcome = match &self.kind {
            Kind::TargetPool(name) => {
                let (path, permission) = (
                    format!("targetPools/{name}/{verb}Instance"),
                    format!("compute.targetPools.{verb}Instance"),
                );
                self.api.operate(&self.region, &path, &body, &permission).await
            }
            Kind::Internal(cluster) => {
                let zone = zone_of(&url);
                check_region(zone)?;
                let path = format!("instanceGroups/{cluster}-master-{zone}/{verb}Instances");
                self.api
                    .operate(&format!("zones/{zone}"), &path, &body, "compute.instanceGroups.update")
                    .await
            }
        };
        let Err(error @ (BalancerError::Failed(_) | BalancerError::NotFound(_))) = outcome else {
            return outcome;
        };
        // The provider makes the same changes, and GCP refuses whoever comes second.
        let contents = self.read().await?;
        let mut targets = contents.pools.iter().flat_map(|pool| &pool.targets);
        let is_in = targets.any(|target| last_segment(&target.handle) == last_segment(&url));
        if is_in == (verb == "add") { Ok(()) } else { Err(error) }
    }
}

/// Nothing if the backend service has none of the masters' groups.
async fn members_of_groups(api: &mut Api, service: &Value, cluster: &str) -> Result<Option<Vec<String>>> {
    let mut urls = None;
    for group in items(&service["backends"]).iter().map(|backend| text(&backend["group"])) {
        let (zone, name) = (zone_of(group), last_segment(group));
        if name != format!("{cluster}-master-{zone}") {
            continue;
        }
        let (urls, mut query) = (urls.get_or_insert_with(Vec::new), String::new());
        loop {
            let path = format!("zones/{zone}/instanceGroups/{name}/listInstances{query}");
            let page =
                api.call(&path, &json!({"instanceState": "ALL"}), "compute.instanceGroups.list").await?;
            urls.extend(items(&page["items"]).iter().map(|item| text(&item["instance"]).to_owned()));
            match text(&page["nextPageToken"]) {
                "" => break,
                next => query = format!("?{}", form(&[("pageToken", next)])),
            }
        }
    }
    Ok(urls)
}

/// Of a URL that ends in `zones/<zone>/<collection>/<name>`.
fn zone_of(url: &str) -> &str {
    url.rsplit('/').nth(2).unwrap_or_default()
}
