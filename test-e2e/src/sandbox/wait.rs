//! Waits for conditions.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};

use super::Sandbox;
use crate::host::api::Call;
use crate::lock::lock;
use crate::state::cache::{WATCHED, watched_collection};
use crate::state::cluster::Cluster;

const POLL: Duration = Duration::from_millis(50);

impl Sandbox {
    /// Looks at the cluster after every change, and returns the first snapshot that fits.
    pub async fn wait_for(&self, description: &str, condition: impl FnMut(&Cluster) -> bool) -> Cluster {
        self.must(self.try_wait_for(description, condition).await)
    }

    pub async fn try_wait_for(
        &self,
        description: &str,
        mut condition: impl FnMut(&Cluster) -> bool,
    ) -> Result<Cluster> {
        let deadline = self.world.config.deadline;
        let found = self.world.until(deadline, || Some(self.cluster()).filter(&mut condition)).await;
        found.ok_or_else(|| anyhow!("waited {deadline:?} for {description}"))
    }

    /// Looks at the cluster after every change, with no deadline, until `look` finds something.
    pub async fn follow<T>(&self, mut look: impl FnMut(&Cluster) -> Option<T>) -> T {
        self.world.until(Duration::MAX, || look(&self.cluster())).await.expect("there is no deadline")
    }

    /// Waits until the condition has held for `duration` without a break.
    pub async fn try_wait_for_lasting(
        &self,
        description: &str,
        duration: Duration,
        mut condition: impl FnMut(&Cluster) -> bool,
    ) -> Result<()> {
        let mut since: Option<Instant> = None;
        let has_lasted = |cluster: &Cluster| {
            since = condition(cluster).then(|| since.unwrap_or_else(Instant::now));
            since.is_some_and(|since| since.elapsed() >= duration)
        };
        self.try_wait_for(description, has_lasted).await.map(drop)
    }

    /// Polls a condition on anything else: an unwatched kind, HAProxy, a log.
    pub async fn eventually(&self, description: &str, mut condition: impl AsyncFnMut() -> bool) {
        let attempt = async || if condition().await { Ok(()) } else { Err(anyhow!("it never held")) };
        self.must(self.retry(description, attempt).await);
    }

    /// Returns once the stand-ins have seen every write so far and have no more to do at present.
    /// It says nothing about quorate or kube-controller-manager.
    pub async fn settle(&self) {
        self.must(self.try_settle().await);
    }

    /// As [`Sandbox::holds_until`], for a time. That says nothing about quorate, which may not have run meanwhile.
    pub async fn holds_for(
        &self,
        description: &str,
        duration: Duration,
        condition: impl FnMut(&Cluster) -> bool,
    ) {
        self.holds_until(description, tokio::time::sleep(duration), condition).await;
    }

    /// Fails if the condition is ever false from now until `end` has returned and the stand-ins have settled.
    pub async fn holds_until(
        &self,
        description: &str,
        end: impl Future<Output = ()>,
        mut condition: impl FnMut(&Cluster) -> bool,
    ) {
        let calm = async {
            end.await;
            self.settle().await;
        };
        let held = tokio::select! {
            biased;
            _ = self.world.until(Duration::MAX, || (!condition(&self.cluster())).then_some(())) => false,
            () = calm => true,
        };
        if !held || !condition(&self.cluster()) {
            self.fail(&format!("it stopped being true that {description}"));
        }
    }

    pub(crate) async fn try_settle(&self) -> Result<()> {
        let (world, started) = (&self.world, Instant::now());
        loop {
            self.catch_up().await?;
            let changes = world.change_count();
            // The first pass to end may have begun before this call, so wait for two.
            let before = world.switches.passes(&world.config);
            while world
                .switches
                .passes(&world.config)
                .iter()
                .zip(&before)
                .any(|(now, before)| *now < before + 2)
            {
                ensure!(started.elapsed() < world.config.deadline, "the stand-ins did not settle");
                world.wake();
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
            if world.change_count() == changes {
                return Ok(());
            }
        }
    }

    /// Returns once the cache is as new as the API server was when this was called.
    pub(crate) async fn catch_up(&self) -> Result<()> {
        let kinds = WATCHED.into_iter().filter(|&kind| self.world.config.asks_for(kind));
        let lists = kinds.map(async |kind| {
            let reply = self.send_until_answered(Call::Get, &watched_collection(kind)).await?;
            let is_current = || {
                let cache = lock(&self.world.cache);
                cache
                    .table(kind)
                    .is_none_or(|table| !reply.is_success() || table.has_caught_up_with(&reply.body))
            };
            let found = self.world.until(self.world.config.deadline, || is_current().then_some(())).await;
            found.ok_or_else(|| anyhow!("the watch of {} did not catch up", kind.plural))
        });
        futures::future::try_join_all(lists).await.map(drop)
    }

    pub(crate) async fn retry<T>(
        &self,
        description: &str,
        mut attempt: impl AsyncFnMut() -> Result<T>,
    ) -> Result<T> {
        let (deadline, started) = (self.world.config.deadline, Instant::now());
        loop {
            match attempt().await {
                Err(_) if started.elapsed() < deadline => tokio::time::sleep(POLL).await,
                outcome => {
                    return outcome
                        .map_err(|error| error.context(format!("waited {deadline:?} for {description}")));
                }
            }
        }
    }
}
