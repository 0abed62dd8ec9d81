//! What the cluster says about how to reach its cloud.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::{Result, text};
use crate::{
    client::{Client, Query, Resource},
    model::BalancerError,
};

const MANAGED_CONFIG: &str = "openshift-config-managed";

/// It has no `Debug`, so that it cannot be logged.
#[derive(Clone, Default, PartialEq)]
pub struct Access {
    pub secret_name: String,
    pub secret: BTreeMap<String, String>,
    /// The Infrastructure's `status.platformStatus`.
    pub platform: Value,
    /// From the Proxy's status. The URL can hold a password.
    pub https_proxy: String,
    pub no_proxy: String,
    /// Certificates in PEM, trusted besides the system's.
    pub ca_bundle: String,
}

impl Access {
    pub(super) fn value(&self, key: &str) -> Option<&str> {
        self.secret.get(key).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    pub(super) fn required(&self, key: &str) -> Result<&str> {
        self.value(key).ok_or_else(|| self.unusable(&format!("has no key {key}")))
    }

    pub(super) fn unusable(&self, why: &str) -> BalancerError {
        BalancerError::NoAccess(format!("Secret {} {why}; {REMEDY}", self.secret_name))
    }
}

const REMEDY: &str = "name a usable one in spec.loadBalancers.credentialsSecret";

pub struct AccessReader {
    pub client: Client,
    pub namespace: String,
    pub secret: Option<String>,
}

impl AccessReader {
    pub async fn read(&self) -> Result<Access> {
        let Some(name) = &self.secret else {
            return Err(BalancerError::NoAccess(format!("no master names a Secret; {REMEDY}")));
        };
        let mut access = Access { secret_name: name.clone(), ..Access::default() };
        let secret = self.get(Query::all(Resource::SECRETS).within(&self.namespace).named(name)).await?;
        if secret.is_null() {
            return Err(access.unusable("does not exist"));
        }
        let decode = |value: &Value| String::from_utf8(BASE64_STANDARD.decode(text(value)).ok()?).ok();
        access.secret = (secret["data"].as_object().into_iter().flatten())
            .filter_map(|(key, value)| Some((key.clone(), decode(value)?)))
            .collect();

        let config_map = |name| Query::all(Resource::CONFIG_MAPS).within(MANAGED_CONFIG).named(name);
        let infrastructure = self.get(Query::all(Resource::INFRASTRUCTURES).named("cluster")).await?;
        let proxy = self.get(Query::all(Resource::PROXIES).named("cluster")).await?;
        let of_cloud = self.get(config_map("kube-cloud-config")).await?;
        let trusted = self.get(config_map("trusted-ca-bundle")).await?;
        Ok(Access {
            platform: infrastructure["status"]["platformStatus"].clone(),
            https_proxy: text(&proxy["status"]["httpsProxy"]).into(),
            no_proxy: text(&proxy["status"]["noProxy"]).into(),
            ca_bundle: [text(&of_cloud["data"]["ca-bundle.pem"]), text(&trusted["data"]["ca-bundle.crt"])]
                .join("\n"),
            ..access
        })
    }

    /// Null for an object that does not exist.
    async fn get(&self, query: Query) -> Result<Value> {
        let (resource, name) = (query.resource, query.name.as_deref().unwrap_or_default());
        self.client.find(&query).await.map(Option::unwrap_or_default).map_err(|error| match error.code {
            Some(403) => BalancerError::NoAccess(format!(
                "quorate may not read {resource} {name}; grant it the verb list on that name"
            )),
            _ => BalancerError::Failed(format!("the API server did not give {resource} {name}")),
        })
    }
}
