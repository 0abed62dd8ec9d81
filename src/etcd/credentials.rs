//! etcd's client certificate and its authority. Both rotate, so they are read anew each time, and never kept.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use tonic::transport::{Certificate, ClientTlsConfig, Identity};

use crate::{
    client::{Client, Query, Resource},
    model::{Observed, Unreadable},
};

const NAMESPACE: &str = "openshift-etcd";
const SECRET: &str = "etcd-client";
const CA_BUNDLE: &str = "etcd-ca-bundle";

/// It has no `Debug`, so that it cannot be logged.
pub struct Credentials(pub ClientTlsConfig);

impl Credentials {
    pub async fn read(client: &Client) -> Observed<Self> {
        let (secret, bundle) = tokio::join!(
            data_of(client, Resource::SECRETS, SECRET),
            data_of(client, Resource::CONFIG_MAPS, CA_BUNDLE)
        );
        let (secret, bundle) = (secret?, bundle?);
        let lacks = |kind: &str, name: &str, key: &str| {
            Unreadable(format!(
                "{kind} {NAMESPACE}/{name} is missing, or has no {key}. Check the etcd operator."
            ))
        };
        let decode = |key: &str| {
            let decoded = secret[key].as_str().and_then(|text| BASE64_STANDARD.decode(text).ok());
            decoded.ok_or_else(|| lacks("Secret", SECRET, key))
        };
        let identity = Identity::from_pem(decode("tls.crt")?, decode("tls.key")?);
        let authority =
            bundle["ca-bundle.crt"].as_str().ok_or_else(|| lacks("ConfigMap", CA_BUNDLE, "ca-bundle.crt"))?;
        Ok(Self(ClientTlsConfig::new().identity(identity).ca_certificate(Certificate::from_pem(authority))))
    }
}

/// The error has none of the server's words, which could quote the object.
async fn data_of(client: &Client, resource: Resource, name: &str) -> Observed<Value> {
    let kind = resource.kind;
    match client.list(&Query::all(resource).within(NAMESPACE).named(name)).await {
        Ok(mut found) => Ok(found.pop().unwrap_or_default()["data"].clone()),
        Err(error) if error.code == Some(403) => Err(Unreadable(format!(
            "quorate may not read {kind} {NAMESPACE}/{name}. Install the etcd-access component."
        ))),
        Err(_) => Err(Unreadable(format!("The API server did not give {kind} {NAMESPACE}/{name}."))),
    }
}
