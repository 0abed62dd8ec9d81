use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, anyhow};
use kube::{
    Config,
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
};

use super::transport::{TokenFile, Transport};

/// API servers get replaced under us, and one that is powered off closes no connection.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const READ_TIMEOUT: Duration = Duration::from_secs(super::WATCH_SECONDS as u64 + 10);

/// Which cluster to talk to.
#[derive(Clone, Debug, Default)]
pub struct Connection {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
}

impl Connection {
    pub(super) async fn open(&self) -> Result<Transport> {
        let mut config = self.config().await?;
        // A write that is sent again on its own could land after the plan that it came from is void.
        config.default_retry = false;
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        config.read_timeout = Some(READ_TIMEOUT);
        let unusable = "the kubeconfig's credentials cannot be used; check its user and cluster entries";
        let auth = &mut config.auth_info;
        let token = match auth.token_file.take().map(|path| TokenFile::open(path.into())) {
            Some(Ok(file)) => {
                auth.token = None;
                Some(file)
            }
            Some(Err(error)) if auth.token.is_none() => return Err(error.context(unusable)),
            _ => None,
        };
        let server = config.cluster_url.to_string();
        Ok(Transport { client: kube::Client::try_from(config).context(unusable)?, token, server })
    }

    async fn config(&self) -> Result<Config> {
        let kubeconfig = match &self.kubeconfig {
            Some(path) => Kubeconfig::read_from(path).map_err(without_contents).with_context(|| {
                format!("cannot read the kubeconfig {}; check --kubeconfig", path.display())
            })?,
            None => match Kubeconfig::read() {
                Ok(kubeconfig) => kubeconfig,
                // A kubeconfig that was asked for and is broken must not fall through to another cluster.
                Err(error) => {
                    let in_pod = Config::incluster()
                        .ok()
                        .filter(|_| self.context.is_none() && std::env::var_os("KUBECONFIG").is_none());
                    return in_pod.ok_or_else(|| without_contents(error)).context("found no usable kubeconfig, and this is not a pod; pass --kubeconfig or set KUBECONFIG");
                }
            },
        };
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        (Config::from_custom_kubeconfig(kubeconfig, &options).await)
            .context("the kubeconfig names no usable cluster; check its current-context, or pass --context")
    }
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
