//! Many contexts of one kubeconfig at once.

use std::{pin::pin, time::Duration};

use anyhow::{Result, ensure};
use clap::Args;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::{Instant, timeout},
};
use wildmatch::WildMatch;

use super::{args::ClusterArgs, identity::Identity, reach::Unreachable, state::Live};
use crate::{client::Connection, model::Scope};

/// How many clusters are read at once, which bounds the memory.
static TURNS: Semaphore = Semaphore::const_new(128);
/// A cluster that is silent for this long gives its turn up, so that dead ones do not hold the others back.
const LONGEST_SILENT_TURN: Duration = Duration::from_secs(1);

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
            let has_one = all.iter().any(|connection| fits(pattern, connection));
            ensure!(
                has_one,
                "no context fits {pattern}. See `kubectl config get-contexts`; * stands for any text"
            );
        }
        all.retain(|connection| self.all_contexts || patterns.iter().any(|it| fits(it, connection)));
        // Each cluster takes several connections. If the limit stays, the rows that meet it say so.
        drop(rlimit::increase_nofile_limit(u64::MAX));
        Ok(Some(all.into_iter().map(|connection| Member { connection, scope: cluster.scope() }).collect()))
    }
}

impl Member {
    pub fn identity(&self) -> Identity {
        Identity::of(&self.connection)
    }

    /// Gives the cluster with a turn, to be held while it is read. `deadline` is asked once it is this one's turn.
    pub async fn reach(
        &self,
        deadline: impl Fn() -> Instant,
    ) -> Result<(Live, Option<SemaphorePermit<'static>>), Unreachable> {
        let turn = TURNS.acquire().await.ok();
        let mut reaching =
            pin!(Box::pin(Live::reach(&self.connection, self.scope.clone(), deadline(), || ())));
        let with_remedy = |error: Unreachable| error.with_remedy(&self.identity());
        if let Ok(reached) = timeout(LONGEST_SILENT_TURN, &mut reaching).await {
            return Ok((reached.map_err(with_remedy)?, turn));
        }
        drop(turn);
        Ok((reaching.await.map_err(with_remedy)?, TURNS.acquire().await.ok()))
    }
}
