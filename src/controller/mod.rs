//! `quorate run`: the loop that plans and acts, and what it needs around it.

mod contests;
mod events;
mod failures;
mod leader;
mod permissions;
mod probes;
mod reconciler;
mod telemetry;

pub use leader::{LEASE_NAME, LeaseTimings};

use std::net::SocketAddr;

use anyhow::{Context, Result};
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    client::{Client, Connection},
    model::Scope,
};
use leader::Leadership;
use reconciler::Reconciler;

pub struct Options {
    pub connection: Connection,
    pub scope: Scope,
    /// None runs without leader election.
    pub lease: Option<LeaseTimings>,
    pub metrics_address: Option<SocketAddr>,
    pub probe_address: Option<SocketAddr>,
}

/// Runs until SIGTERM or SIGINT. Stopping at any moment is safe, because all state is in the API.
pub async fn run(options: Options) -> Result<()> {
    let mut terminate = signal(SignalKind::terminate()).context("cannot listen for SIGTERM")?;
    let mut interrupt = signal(SignalKind::interrupt()).context("cannot listen for SIGINT")?;
    let client =
        Client::connect(&options.connection, tokio::time::Instant::now() + crate::client::REQUEST_TIMEOUT)
            .await?;
    let readiness = probes::serve(options.metrics_address, options.probe_address)?;
    let mut leadership = Leadership::new(&client, &options.scope.namespace, options.lease);

    let work = async {
        permissions::check_at_start(&client, &options.scope, options.lease.is_some()).await?;
        tracing::info!(
            version = env!("CARGO_PKG_VERSION"),
            namespace = options.scope.namespace,
            "quorate is running"
        );
        Reconciler::new(client, options.scope, leadership.campaign(), readiness).run().await
    };
    let result = tokio::select! {
        result = work => result,
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
    };
    leadership.hand_over().await;
    result
}
