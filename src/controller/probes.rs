//! Serves the metrics and the health probes.

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use anyhow::{Context, Result};
use axum::{Router, routing::get};
use futures::future::join_all;
use http::{StatusCode, header::CONTENT_TYPE};

use crate::metrics::METRICS;

/// Whether every cache is in sync.
#[derive(Clone, Default)]
pub struct Readiness(Arc<AtomicBool>);

impl Readiness {
    pub fn set(&self, is_ready: bool) {
        self.0.store(is_ready, Ordering::Relaxed);
    }

    fn answer(&self) -> (StatusCode, &'static str) {
        match self.0.load(Ordering::Relaxed) {
            true => (StatusCode::OK, "ok\n"),
            false => (StatusCode::SERVICE_UNAVAILABLE, "the caches are not in sync; the log says why\n"),
        }
    }
}

/// They are served by a thread of their own, which ends with the process, so that a long plan fails no probe.
pub fn serve(metrics: Option<SocketAddr>, probes: Option<SocketAddr>) -> Result<Readiness> {
    let readiness = Readiness::default();
    let shown = readiness.clone();
    let metrics_routes = Router::new()
        .route("/metrics", get(async || ([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], METRICS.render())));
    // Liveness asks nothing of the API server: restarting quorate does not bring that back.
    let probe_routes = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(async move || shown.answer()));

    let mut servers = Vec::new();
    for (flag, address, routes) in [
        ("--metrics-bind-address", metrics, metrics_routes),
        ("--health-probe-bind-address", probes, probe_routes),
    ] {
        let Some(address) = address else { continue };
        let listener = listen(address)
            .with_context(|| format!("cannot listen on {address}; give {flag} another address"))?;
        listener.set_nonblocking(true)?;
        servers.push(async move { axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).await });
    }
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().context("cannot start")?;
    std::thread::Builder::new().spawn(move || runtime.block_on(join_all(servers))).context("cannot start")?;
    Ok(readiness)
}

/// `[::]` takes both families, whichever the pod has. A kernel without IPv6 refuses it.
fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    match TcpListener::bind(address) {
        Err(error) if address.ip() == Ipv6Addr::UNSPECIFIED && error.kind() != io::ErrorKind::AddrInUse => {
            TcpListener::bind((Ipv4Addr::UNSPECIFIED, address.port()))
        }
        result => result,
    }
}
