//! The one place that makes a client: from a kubeconfig's context, or from a pod's own account.

use std::{collections::HashMap, path::PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use kube::{
    Config,
    config::{AuthInfo, Cluster, Kubeconfig, KubeconfigError},
};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde::{Serialize, de::DeserializeOwned};
use tokio::{sync::Semaphore, time::Instant};

use super::{
    plugin::{Plugin, Terminal},
    proxy,
    stack::{self, Sockets},
    token::Token,
    transport::Transport,
};

/// A fleet has thousands of clusters, and without HTTP/2 each request takes a socket.
const REQUESTS_AT_ONCE_IN_A_FLEET: usize = 4;
const UNUSABLE: &str = "the kubeconfig's credentials cannot be used; check its user and cluster entries";

/// Which cluster to talk to.
#[derive(Clone, Debug, Default)]
pub struct Connection {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub terminal: Terminal,
    sockets: Sockets,
    /// Where the kubeconfig has been read already.
    entries: Option<Box<Entries>>,
}

/// What a kubeconfig has for one context.
#[derive(Clone, Debug)]
struct Entries {
    context: String,
    cluster_name: String,
    cluster: Option<Cluster>,
    user: AuthInfo,
}

/// The login plugin failed, so the cluster has not been asked.
#[derive(Debug)]
pub struct LoginFailed(pub String);

impl std::fmt::Display for LoginFailed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for LoginFailed {}

impl Connection {
    pub fn new(kubeconfig: Option<PathBuf>, context: Option<String>) -> Self {
        Self { kubeconfig, context, ..Self::default() }
    }

    pub fn with_a_socket_per_request(self) -> Self {
        Self { sockets: Sockets::OnePerRequest, ..self }
    }

    /// One for each of the kubeconfig's contexts, by name. They are opened together, so no login plugin may ask.
    pub fn each_context(&self) -> Result<Vec<Self>> {
        ensure!(self.context.is_none(), "--context names one cluster. Leave it out to read several");
        let mut all = entries_of(&self.read()?, |_| true);
        all.sort_by(|one, other| one.context.cmp(&other.context));
        all.dedup_by(|one, other| one.context == other.context);
        let own = |entries: Entries| Self {
            kubeconfig: self.kubeconfig.clone(),
            context: Some(entries.context.clone()),
            terminal: Terminal::Hidden,
            sockets: self.sockets,
            entries: Some(entries.into()),
        };
        Ok(all.into_iter().map(own).collect())
    }

    /// The same, with its kubeconfig read. It is left as it is in a pod that has none.
    pub fn resolved(&self) -> Result<Self> {
        let is_asked_for =
            self.kubeconfig.is_some() || self.context.is_some() || std::env::var_os("KUBECONFIG").is_some();
        let kubeconfig = match self.entries.is_none().then(|| self.read()) {
            None => return Ok(self.clone()),
            // A kubeconfig that was asked for and is broken must not fall through to another cluster.
            Some(Err(_)) if !is_asked_for && Config::incluster().is_ok() => return Ok(self.clone()),
            Some(kubeconfig) => kubeconfig?,
        };
        let name =
            self.context.as_ref().or(kubeconfig.current_context.as_ref()).filter(|name| !name.is_empty());
        let name = name.context("the kubeconfig has no current-context. Pass --context")?;
        let entries = entries_of(&kubeconfig, |it| it == name).into_iter().next();
        let entries = entries.with_context(|| {
            format!("the kubeconfig has no context {name}. See `kubectl config get-contexts`")
        })?;
        Ok(Self { entries: Some(entries.into()), ..self.clone() })
    }

    /// The context that it has resolved to.
    pub fn context_name(&self) -> Option<&str> {
        Some(&self.entries.as_ref()?.context)
    }

    /// The API's URL, which can hold a password.
    pub fn server(&self) -> Option<&str> {
        self.entries.as_ref()?.cluster.as_ref()?.server.as_deref()
    }

    /// Tells the cluster from another at the same address, as behind two tunnels.
    pub fn route(&self) -> serde_json::Value {
        let entries = self.entries.as_ref();
        let cluster = entries.and_then(|it| it.cluster.as_ref());
        let of_cluster = cluster
            .map(|it| [&it.server, &it.certificate_authority, &it.certificate_authority_data, &it.proxy_url]);
        serde_json::json!([entries.map(|it| &it.cluster_name), of_cluster])
    }

    /// The deadline is for the login plugin.
    pub(super) async fn open(&self, deadline: Instant) -> Result<Transport> {
        let mut config = match &self.resolved()?.entries {
            Some(entries) => entries.config()?,
            None => Config::incluster()?,
        };

        let token = self.log_in(&mut config.auth_info, deadline).await?;
        let mut anonymous = config.clone();
        anonymous.auth_info = AuthInfo::default();
        let client = stack::client(&config, self.sockets).map_err(|error| match error.downcast_ref() {
            // It can quote what an auth-provider's command printed.
            Some(kube::Error::Auth(_)) => anyhow!(UNUSABLE),
            Some(_) => error.context(UNUSABLE),
            None => error,
        })?;
        let for_watches = match self.sockets {
            Sockets::Shared => client.clone(),
            Sockets::OnePerRequest => stack::client(&config, Sockets::Shared)?,
        };
        let at_once = if self.terminal == Terminal::Hidden {
            REQUESTS_AT_ONCE_IN_A_FLEET
        } else {
            Semaphore::MAX_PERMITS
        };
        Ok(Transport { client, for_watches, token, anonymous, in_flight: Semaphore::new(at_once) })
    }

    /// Takes out of `user` what kube must not handle. As with kubectl, a token or a certificate goes before a plugin.
    async fn log_in(&self, user: &mut AuthInfo, deadline: Instant) -> Result<Option<Token>> {
        let plugin = user.exec.take().map(|config| Plugin { config, terminal: self.terminal });
        match user.token_file.take().map(|path| Token::in_file(path.into())) {
            Some(Ok(file)) => {
                user.token = None;
                return Ok(Some(file));
            }
            Some(Err(error)) if user.token.is_none() => return Err(error.context(UNUSABLE)),
            _ => {}
        }
        let has_a_login = user.token.is_some() || user.client_key.is_some() || user.client_key_data.is_some();
        let Some(plugin) = plugin.filter(|_| !has_a_login) else { return Ok(None) };
        let credential = plugin.run(deadline).await.map_err(|error| LoginFailed(error.to_string()))?;
        let encoded = |pem: &Option<String>| pem.as_ref().map(|pem| BASE64_STANDARD.encode(pem));
        user.client_certificate_data = encoded(&credential.client_certificate_data);
        user.client_key_data = encoded(&credential.client_key_data).map(Into::into);
        credential.token.as_ref().map(|_| Token::of_plugin(plugin, &credential)).transpose()
    }

    fn read(&self) -> Result<Kubeconfig> {
        let kubeconfig = match &self.kubeconfig {
            Some(path) => Kubeconfig::read_from(path).map_err(without_contents).with_context(|| {
                format!("cannot read the kubeconfig {}; check --kubeconfig", path.display())
            }),
            None => Kubeconfig::read().map_err(without_contents).context(
                "found no usable kubeconfig, and this is not a pod; pass --kubeconfig or set KUBECONFIG",
            ),
        }?;
        ensure!(
            !kubeconfig.contexts.is_empty(),
            "the kubeconfig names no usable cluster. Log in to one, or pass --kubeconfig"
        );
        Ok(kubeconfig)
    }
}

/// Of two entries with one name, the first counts.
fn entries_of(kubeconfig: &Kubeconfig, is_wanted: impl Fn(&String) -> bool) -> Vec<Entries> {
    let clusters: HashMap<_, _> =
        kubeconfig.clusters.iter().rev().map(|it| (&it.name, &it.cluster)).collect();
    let users: HashMap<_, _> =
        kubeconfig.auth_infos.iter().rev().map(|it| (&it.name, &it.auth_info)).collect();
    let contexts = kubeconfig.contexts.iter().filter(|named| is_wanted(&named.name));
    let entries = contexts.map(|named| {
        let context = named.context.clone().unwrap_or_default();
        Entries {
            context: named.name.clone(),
            cluster: clusters.get(&context.cluster).and_then(|it| it.as_ref().map(without_empty_fields)),
            user: context
                .user
                .and_then(|name| users.get(&name)?.as_ref().map(without_empty_fields))
                .unwrap_or_default(),
            cluster_name: context.cluster,
        }
    });
    entries.collect()
}

/// To kubectl, `token: ""` is no token.
fn without_empty_fields<T: Clone + Serialize + DeserializeOwned>(entry: &T) -> T {
    let mut fields = serde_json::json!(entry);
    fields.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, field| field != ""));
    serde_json::from_value(fields).unwrap_or_else(|_| entry.clone())
}

impl Entries {
    /// kube's own loader has other rules for proxies, and fails on a NO_PROXY that kubectl takes.
    fn config(&self) -> Result<Config> {
        let Self { context, cluster_name, .. } = self;
        let server =
            self.cluster.as_ref().and_then(|it| Some((it, it.server.as_ref()?.parse::<http::Uri>().ok()?)));
        let (cluster, server) = server.with_context(|| {
            format!("context {context} names the cluster {cluster_name}, for which the kubeconfig has no server's URL")
        })?;
        let mut config = Config::new(server);
        config.proxy_url = proxy::to(&config.cluster_url, cluster.proxy_url.as_deref())?;
        config.root_cert =
            authorities(cluster).context("the kubeconfig's certificate authority cannot be read")?;
        config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or_default();
        config.tls_server_name.clone_from(&cluster.tls_server_name);
        config.auth_info = self.user.clone();
        if let Some(plugin) = config.auth_info.exec.as_mut().filter(|it| it.provide_cluster_info) {
            plugin.cluster = Some(cluster.try_into()?);
        }
        Ok(config)
    }
}

fn authorities(cluster: &Cluster) -> Result<Option<Vec<Vec<u8>>>> {
    let pem = match (&cluster.certificate_authority_data, &cluster.certificate_authority) {
        (Some(data), _) => BASE64_STANDARD.decode(data.split_whitespace().collect::<String>())?,
        (None, Some(path)) => std::fs::read(path)?,
        (None, None) => return Ok(None),
    };
    Ok(Some(
        CertificateDer::pem_slice_iter(&pem)
            .map(|it| it.map(|der| der.to_vec()))
            .collect::<Result<_, _>>()?,
    ))
}

/// The parser quotes the lines around a mistake, and a kubeconfig's lines hold credentials.
fn without_contents(error: KubeconfigError) -> anyhow::Error {
    match error {
        KubeconfigError::Parse(error) => match error.location() {
            Some(location) => anyhow!("line {} is not what a kubeconfig holds", location.line()),
            None => anyhow!("it is not a kubeconfig"),
        },
        other => other.into(),
    }
}
