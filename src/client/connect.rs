use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use kube::{
    Config,
    config::{ExecInteractiveMode, KubeConfigOptions, Kubeconfig, KubeconfigError},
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
    /// The kubeconfig's content, where it has been read already.
    loaded: Option<Arc<Kubeconfig>>,
}

impl Connection {
    pub fn new(kubeconfig: Option<PathBuf>, context: Option<String>) -> Self {
        Self { kubeconfig, context, loaded: None }
    }

    /// One for each of the kubeconfig's contexts, by name, with its server. They are opened together, so no login plugin
    /// may ask on the terminal.
    pub fn each_context(&self) -> Result<Vec<(Self, Option<String>)>> {
        ensure!(self.context.is_none(), "--context names one cluster. Leave it out to read them all");
        let mut kubeconfig = self.read()?;
        let plugins =
            kubeconfig.auth_infos.iter_mut().filter_map(|user| user.auth_info.as_mut()?.exec.as_mut());
        plugins.for_each(|plugin| plugin.interactive_mode = Some(ExecInteractiveMode::Never));
        kubeconfig.contexts.sort_by(|one, other| one.name.cmp(&other.name));
        kubeconfig.contexts.dedup_by(|one, other| one.name == other.name);
        ensure!(
            !kubeconfig.contexts.is_empty(),
            "the kubeconfig has no context. Log in to a cluster, or pass --kubeconfig"
        );
        let loaded = Arc::new(kubeconfig);
        let server_of =
            |name: &str| loaded.clusters.iter().find(|it| it.name == name)?.cluster.as_ref()?.server.clone();
        let connections = loaded.contexts.iter().map(|named| {
            let own =
                Self { context: Some(named.name.clone()), loaded: Some(loaded.clone()), ..self.clone() };
            (own, named.context.as_ref().and_then(|context| server_of(&context.cluster)))
        });
        Ok(connections.collect())
    }

    pub(super) async fn open(&self) -> Result<Transport> {
        let (mut config, context) = self.config().await?;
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
        let mut anonymous = config.clone();
        anonymous.auth_info = Default::default();
        Ok(Transport {
            client: kube::Client::try_from(config).context(unusable)?,
            token,
            server,
            context,
            anonymous,
        })
    }

    /// With the name of its context.
    async fn config(&self) -> Result<(Config, Option<String>)> {
        let kubeconfig = match self.read() {
            Ok(kubeconfig) => kubeconfig,
            // A kubeconfig that was asked for and is broken must not fall through to another cluster.
            Err(error) => {
                let is_asked_for = self.kubeconfig.is_some()
                    || self.context.is_some()
                    || std::env::var_os("KUBECONFIG").is_some();
                return Config::incluster()
                    .ok()
                    .filter(|_| !is_asked_for)
                    .map(|config| (config, None))
                    .ok_or(error);
            }
        };
        let context = self.context.clone().or(kubeconfig.current_context.clone());
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        let config = (Config::from_custom_kubeconfig(kubeconfig, &options).await).context(
            "the kubeconfig names no usable cluster; check its current-context, or pass --context",
        )?;
        Ok((config, context))
    }

    fn read(&self) -> Result<Kubeconfig> {
        match (&self.loaded, &self.kubeconfig) {
            (Some(loaded), _) => Ok(Kubeconfig::clone(loaded)),
            (None, Some(path)) => Kubeconfig::read_from(path).map_err(without_contents).with_context(|| {
                format!("cannot read the kubeconfig {}; check --kubeconfig", path.display())
            }),
            (None, None) => Kubeconfig::read().map_err(without_contents).context(
                "found no usable kubeconfig, and this is not a pod; pass --kubeconfig or set KUBECONFIG",
            ),
        }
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
