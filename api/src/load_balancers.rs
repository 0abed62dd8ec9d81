use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Duration, is_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct LoadBalancers {
    /// Managed, the default, keeps the balancers' targets in step with the masters. Unmanaged makes no
    /// call to any balancer.
    #[serde(skip_serializing_if = "is_default")]
    pub management: Management,
    /// The longest that the balancers may delay a released master, once its Node is drained. The default is 7m.
    #[serde(skip_serializing_if = "is_default")]
    pub drain_timeout: Option<Duration>,
    /// The Secret with the cloud's credentials, in this namespace. The default is the one that the Machines name.
    #[serde(skip_serializing_if = "is_default")]
    pub credentials_secret: Option<SecretReference>,
    /// HAProxy back ends of your own, for platforms whose Machines name no balancer.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(length(max = 16))]
    pub haproxy: Vec<Haproxy>,
}

impl LoadBalancers {
    /// The default outlasts AWS's deregistration delay, which is five minutes unless someone has changed it.
    pub fn drain_timeout(&self) -> Duration {
        self.drain_timeout.unwrap_or(Duration::from_secs(7 * 60))
    }

    pub fn credentials_secret(&self) -> Option<&str> {
        self.credentials_secret.as_ref().map(|secret| secret.name.as_str()).filter(|name| !name.is_empty())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SecretReference {
    /// The Secret's name.
    #[serde(default)]
    #[schemars(length(max = 253), regex(pattern = r"^[a-z0-9.-]*$"))]
    pub name: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Management {
    #[default]
    Managed,
    Unmanaged,
}

/// One back end of one HAProxy, version 2.6 or newer.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Haproxy {
    /// Where HAProxy's runtime API listens, at level admin.
    #[serde(rename = "runtimeAPI")]
    pub runtime_api: RuntimeApi,
    /// The name of the back end that holds the masters.
    #[schemars(length(max = 128), regex(pattern = r"^[A-Za-z0-9_.:-]+$"))]
    pub backend: String,
    /// The port that the masters serve TLS on. The default is 6443.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Option<i32>", range(min = 1, max = 65535))]
    pub server_port: Option<u16>,
}

impl Haproxy {
    pub fn server_port(&self) -> u16 {
        self.server_port.unwrap_or(6443)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct RuntimeApi {
    /// A host and a TCP port, such as lb.example.com:9999.
    #[schemars(length(max = 261), extend("x-kubernetes-validations" = [{
        "rule": "self.matches('^([A-Za-z0-9_.-]+|[[][0-9A-Fa-f:.]+[]]):[0-9]{1,5}$')",
        "message": "must be a host and a port, such as lb.example.com:9999",
    }]))]
    pub address: String,
}
