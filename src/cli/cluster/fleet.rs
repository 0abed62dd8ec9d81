//! Many contexts of one kubeconfig at once.

use anyhow::{Context, Result, ensure};
use clap::Args;
use tokio::{sync::oneshot, time::Instant};
use wildmatch::WildMatch;

use super::{
    args::ClusterArgs,
    identity::{Identity, without_login},
    reach::{Trouble, Unreachable},
    state::Live,
};
use crate::{client::Connection, model::Scope};

#[derive(Args)]
#[group(id = "fleet", multiple = false)]
pub struct FleetArgs {
    /// Every context of the kubeconfig
    #[arg(long)]
    all_contexts: bool,
    /// The contexts whose names fit one of these, such as 'prod-*'
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    contexts: Vec<String>,
}

pub struct Member {
    /// What the kubeconfig says of it.
    pub identity: Identity,
    connection: Connection,
    scope: Scope,
}

impl FleetArgs {
    /// By name. None unless a fleet is asked for. A mistyped pattern must not let a wave pass, so each has to fit.
    pub fn contexts(&self, cluster: &ClusterArgs) -> Result<Option<Vec<Member>>> {
        if !self.all_contexts && self.contexts.is_empty() {
            return Ok(None);
        }
        let mut all = cluster.connection().each_context()?;
        let patterns: Vec<_> = self.contexts.iter().map(|pattern| WildMatch::new(pattern)).collect();
        let fits = |pattern: &WildMatch, it: &Connection| it.context.iter().any(|name| pattern.matches(name));
        for pattern in &patterns {
            let has_one = all.iter().any(|(connection, _)| fits(pattern, connection));
            ensure!(
                has_one,
                "no context fits {pattern}. See `kubectl config get-contexts`; * stands for any text"
            );
        }
        all.retain(|(connection, _)| self.all_contexts || patterns.iter().any(|it| fits(it, connection)));
        // Each cluster takes several connections. If the limit stays, the rows that meet it say so.
        drop(rlimit::increase_nofile_limit(u64::MAX));
        let member = |(connection, server): (Connection, Option<String>)| {
            let (context, server) = (connection.context.clone(), server.as_deref().map(without_login));
            Member {
                identity: Identity { context, server, ..Identity::default() },
                connection,
                scope: cluster.scope(),
            }
        };
        Ok(Some(all.into_iter().map(member).collect()))
    }
}

impl Member {
    pub fn name(&self) -> &str {
        self.identity.context.as_deref().unwrap_or_default()
    }

    /// On a thread of its own, which nothing waits for: a kubeconfig's login plugin blocks the thread that runs it.
    pub async fn visit<T: Send + 'static>(
        &self,
        reach_by: Instant,
        work: impl AsyncFnOnce(&Live) -> Result<T> + Send + 'static,
    ) -> Result<T, Unreachable> {
        let ((sender, outcome), connection, scope) =
            (oneshot::channel(), self.connection.clone(), self.scope.clone());
        let visit = async move || {
            let live = Live::open(&connection, scope).await.map_err(unreadable)?;
            live.reach(reach_by, || ()).await.map_err(|it| it.with_remedy(&live.identity))?;
            work(&live).await.map_err(unreadable)
        };
        let run = move || match tokio::runtime::Builder::new_current_thread().enable_all().build() {
            Ok(runtime) => drop(sender.send(runtime.block_on(visit()))),
            Err(error) => drop(sender.send(Err(unreadable(error.into())))),
        };
        std::thread::Builder::new().spawn(run).context("cannot start a thread").map_err(unreadable)?;
        outcome.await.context("the reading was cut short").map_err(unreadable)?
    }
}

fn unreadable(error: anyhow::Error) -> Unreachable {
    Unreachable { reason: Trouble::Unreadable, message: format!("{error:#}") }
}
