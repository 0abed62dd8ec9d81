//! Clouds' load balancers on loopback: moto, and fakes that are held to each cloud's description of its API.
//!
//! The fakes go by names under `.invalid`, which only their own HTTP proxy leads to.

mod aws;
mod azure;
mod gcp;
mod message;
mod moto;
mod names;
mod server;
mod specs;
mod state;

pub use azure::{OUTBOUND_POOL, SSH_POOLS, nic_name};
pub use names::{CLUSTER, DOMAIN, Provider, SECRET, ZONES};
pub use specs::aws_regions;
pub use state::{Call, Member, State};

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use serde_json::{Value, json};

use crate::config::Config;
use crate::lock::lock;
use crate::objects::crds;
use crate::objects::kind::Kind;
use crate::platform::machines::{default_provider_spec, master_machine};
use crate::sandbox::Sandbox;
use crate::state::instance::Instance;
use message::Request;
use moto::Moto;
use names::PROXY_LOGIN;
use server::{Handler, Server};

impl Provider {
    /// A light sandbox whose masters name this cloud's balancers.
    pub fn config(self) -> Config {
        self.hosting(Config::light())
    }

    /// The same, for any kind of sandbox.
    pub fn hosting(self, config: Config) -> Config {
        let master =
            |(index, zone)| master_machine(&format!("{CLUSTER}-master-{index}"), self.provider_spec(zone));
        config.crd(crds::minimal(Kind::PROXY)).machines(ZONES.into_iter().enumerate().map(master).collect())
    }

    fn provider_spec(self, zone: &str) -> Value {
        let mut spec = match self {
            Self::Aws => {
                let mut spec = default_provider_spec(zone);
                spec["loadBalancers"] =
                    ["network", "classic"].map(|name| json!({"name": name, "type": name})).into();
                spec
            }
            Self::Gcp => json!({
                "kind": "GCPMachineProviderSpec", "machineType": "n2-standard-4", "zone": zone,
                "projectID": gcp::PROJECT, "region": "region", "targetPools": ["api"],
            }),
            Self::Azure => json!({
                "kind": "AzureMachineProviderSpec", "vmSize": "Standard_D8s_v3", "zone": zone,
                "resourceGroup": "group", "internalLoadBalancer": "internal",
            }),
        };
        spec["credentialsSecret"] = json!({"name": self.secret_name()});
        spec
    }

    pub fn secret_name(self) -> String {
        format!("{self:?}-cloud-credentials").to_lowercase()
    }

    /// The data of a Secret with long-lived credentials.
    pub fn credentials(self, secret: &str) -> BTreeMap<String, String> {
        let key_file = json!({
            "type": "service_account", "private_key": gcp::KEY, "private_key_id": secret,
            "client_email": format!("quorate@{DOMAIN}"), "token_uri": format!("https://oauth2.{DOMAIN}/token"),
            "universe_domain": DOMAIN,
        });
        let data: &[(&str, &str)] = match self {
            Self::Aws => &[("aws_access_key_id", "AKIASTATIC"), ("aws_secret_access_key", secret)],
            Self::Gcp => &[("service_account.json", &key_file.to_string())],
            Self::Azure => &[
                ("azure_subscription_id", "subscription"),
                ("azure_tenant_id", "tenant"),
                ("azure_client_id", "client"),
                ("azure_client_secret", secret),
            ],
        };
        data.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
    }

    pub fn pools(self) -> Vec<&'static str> {
        match self {
            Self::Aws => vec![aws::GROUPS[0].0, aws::GROUPS[1].0, "classic"],
            Self::Gcp => vec!["api", "internal"],
            Self::Azure => azure::POOLS.into(),
        }
    }

    /// What a pool calls an instance, or with none, a target that was never a master.
    pub fn member_id(self, pool: &str, instance: Option<&Instance>) -> String {
        let name = instance.map_or("foreign", |it| &it.machine);
        match self {
            Self::Aws if pool == aws::GROUPS[0].0 => {
                instance.map_or("192.0.2.1".into(), |it| it.address.to_string())
            }
            Self::Aws => {
                instance.and_then(|it| it.provider_id.rsplit('/').next()).unwrap_or("i-ffffffff").into()
            }
            Self::Gcp => {
                format!("{}/instances/{name}", instance.and_then(|it| it.zone.as_deref()).unwrap_or(ZONES[0]))
            }
            Self::Azure => nic_name(name),
        }
    }
}

pub struct Cloud {
    pub provider: Provider,
    state: Arc<Mutex<State>>,
    server: Server,
    moto: Option<Moto>,
}

impl Cloud {
    pub async fn fake(provider: Provider) -> Self {
        Self::start(provider, Handler::Fake(provider), None).await
    }

    /// Of its state, only the record of calls and `hangs` mean anything.
    pub async fn moto(sandbox: &Sandbox) -> Self {
        let moto = sandbox.must(Moto::start(sandbox).await);
        Self::start(Provider::Aws, Handler::Moto(moto.address), Some(moto)).await
    }

    async fn start(provider: Provider, handler: Handler, moto: Option<Moto>) -> Self {
        specs::load(provider);
        let other_vms = vec!["foreign".into()];
        let state = Arc::new(Mutex::new(State { secret: SECRET.into(), other_vms, ..State::default() }));
        Self {
            provider,
            server: Server::start(&state, handler).await.expect("the cloud listens"),
            state,
            moto,
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// How many calls so far hold this text.
    pub fn calls(&self, text: &str) -> usize {
        self.state().calls.iter().filter(|call| call.text.contains(text)).count()
    }

    /// How many pages were offered, and never asked for.
    pub fn unread_pages(&self) -> usize {
        self.state().spec_check.unread_pages.len()
    }

    /// Holds a request that is not quorate's to the cloud's description of its API.
    pub fn check_request(&self, method: &str, service: &str, path: &str, body: &str) -> anyhow::Result<()> {
        let request =
            http::Request::builder().method(method).uri(path).header("host", format!("{service}.{DOMAIN}"));
        let request = Request { head: request.body(())?.into_parts().0, body: body.into() };
        self.state().spec_check.check(self.provider, &request, None)
    }

    pub fn ca_bundle(&self) -> &str {
        &self.server.ca_bundle
    }

    pub fn proxy_url(&self) -> String {
        format!("http://{PROXY_LOGIN}@{}", self.server.proxy)
    }

    /// Where it answers without the proxy.
    pub fn direct_url(&self) -> String {
        format!("https://{}", self.server.endpoint)
    }

    /// For the Infrastructure's `status.platformStatus`.
    pub fn platform_status(&self) -> Value {
        let url =
            |name| if self.moto.is_some() { self.direct_url() } else { format!("https://{name}.{DOMAIN}") };
        let endpoints = ["elasticloadbalancing", "sts"].map(|name| json!({"name": name, "url": url(name)}));
        match self.provider {
            Provider::Aws => json!({"aws": {"serviceEndpoints": endpoints}}),
            Provider::Gcp => json!({}),
            // The one cloud whose endpoint quorate takes from the cluster, and that is no Azure Stack.
            Provider::Azure => {
                json!({"azure": {"cloudName": "AzureGermanCloud", "armEndpoint": url("management")}})
            }
        }
    }

    /// Tells a cluster how to reach this cloud, and gives it no credentials. moto is reached directly with the
    /// cloud's own CA, and a fake through the proxy with the cluster's trusted CAs.
    pub async fn connect(&self, sandbox: &Sandbox) {
        const MANAGED: &str = "openshift-config-managed";
        self.state().world = Arc::downgrade(&sandbox.world);
        let object = |kind: Kind, name: &str| json!({"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name}});
        sandbox
            .patch_status(Kind::INFRASTRUCTURE, "cluster", json!({"platformStatus": self.platform_status()}))
            .await;
        sandbox.apply(&object(Kind::NAMESPACE, MANAGED)).await;
        let (name, key) = match self.moto {
            Some(_) => ("kube-cloud-config", "ca-bundle.pem"),
            None => ("trusted-ca-bundle", "ca-bundle.crt"),
        };
        let mut bundle = object(Kind::CONFIG_MAP, name);
        (bundle["metadata"]["namespace"], bundle["data"]) = (MANAGED.into(), json!({key: self.ca_bundle()}));
        sandbox.apply(&bundle).await;
        if self.moto.is_none() {
            sandbox.apply(&object(Kind::PROXY, "cluster")).await;
            sandbox.patch_status(Kind::PROXY, "cluster", json!({"httpsProxy": self.proxy_url()})).await;
        }
    }

    /// The targets that the pool sends to, draining ones included.
    pub async fn members(&self, pool: &str) -> Vec<String> {
        match &self.moto {
            Some(moto) => moto.members(pool).await.expect("moto lists its targets"),
            None => self.state().reached(pool).map(|member| member.id.clone()).collect(),
        }
    }

    /// Puts a target in or takes it out at once, as someone other than quorate.
    pub async fn set_member(&self, pool: &str, id: &str, is_in: bool) {
        match &self.moto {
            Some(moto) => moto.set_member(pool, id, is_in).await.expect("moto changes its targets"),
            None if is_in => self.state().add(pool, id),
            None => self.state().take_out(pool, id, Duration::ZERO),
        }
    }
}

impl Drop for Cloud {
    fn drop(&mut self) {
        let violations = std::mem::take(&mut self.state().violations);
        assert!(
            violations.is_empty() || std::thread::panicking(),
            "against the cloud's API: {violations:#?}"
        );
    }
}
