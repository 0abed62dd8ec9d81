//! Talks to load balancers, each in a task of its own, so that a slow one delays nothing else.

pub mod cloud;
mod haproxy;
mod keepers;

pub use haproxy::Haproxy;
pub(crate) use keepers::Balancers;

use std::time::Duration;

use futures::future::BoxFuture;

use crate::{
    client::Client,
    model::{BalancerError, BalancerId, Contents, TargetChange},
};

const CALL_TIMEOUT: Duration = Duration::from_secs(10);

/// What quorate needs of a load balancer. Every call ends in bounded time.
pub trait Backend: Send {
    fn read(&mut self) -> BoxFuture<'_, Result<Contents, BalancerError>>;

    /// Making a change twice is the same as making it once.
    fn change<'a>(
        &'a mut self,
        pool: &'a str,
        change: &'a TargetChange,
    ) -> BoxFuture<'a, Result<(), BalancerError>>;

    fn pace(&self) -> Pace;
}

/// How long to wait between readings.
#[derive(Clone, Copy)]
pub struct Pace {
    idle: Duration,
    /// While targets are coming or going.
    busy: Duration,
    longest_retry: Duration,
}

fn backend(id: &BalancerId, client: &Client, namespace: &str) -> Box<dyn Backend> {
    match id {
        BalancerId::Haproxy(config) => Box::new(Haproxy(config.clone())),
        BalancerId::Cloud { balancer, secret } => Box::new(cloud::CloudBackend {
            source: cloud::AccessReader {
                client: client.clone(),
                namespace: namespace.into(),
                secret: secret.clone(),
            },
            balancer: balancer.clone(),
            session: None,
        }),
    }
}

async fn within<T>(
    limit: Duration,
    call: impl Future<Output = Result<T, BalancerError>>,
) -> Result<T, BalancerError> {
    let late = |_| Err(BalancerError::Failed(format!("it did not answer within {} s", limit.as_secs())));
    tokio::time::timeout(limit, call).await.unwrap_or_else(late)
}
