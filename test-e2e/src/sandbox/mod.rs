//! What a test holds. Each module here gives [`Sandbox`] the methods for one subject.

mod crds;
pub mod etcd;
mod faults;
mod host_shell;
mod load;
mod on_premises;
mod ordinary_days;
mod peer;
mod practice;
mod progress;
pub mod quorate;
mod requests;
mod seed;
mod wait;
mod webhook;
mod workers;
pub mod writer;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use serde_json::Value;
use tokio::sync::SemaphorePermit;

use crate::config::stand_ins::StandIn;
use crate::host::haproxy::HaProxy;
use crate::host::process::Process;
use crate::lock::lock;
use crate::proxy::Proxy;
use crate::state::cache::WATCHED;
use crate::state::cluster::Cluster;
use crate::state::observer::Observations;
use crate::world::World;

/// A running control plane. Dropping it ends its processes and removes its files, but for the logs of
/// a thread that is panicking.
pub struct Sandbox {
    pub(crate) world: Arc<World>,
    pub(crate) proxy: OnceLock<Proxy>,
    pub(crate) quorate_token: OnceLock<String>,
    pub(crate) kubeconfig: PathBuf,
    pub(crate) first_masters: Vec<String>,
    pub(crate) keeps_logs: AtomicBool,
    pub(crate) _permit: SemaphorePermit<'static>,
}

impl Sandbox {
    /// The names of the masters that were seeded.
    #[track_caller]
    pub fn first_masters<const COUNT: usize>(&self) -> [&str; COUNT] {
        let names: Vec<_> = self.first_masters.iter().map(String::as_str).collect();
        names.try_into().expect("as many names are asked for as masters were seeded")
    }

    /// The cluster as the sandbox's watches have it now, which includes this sandbox's own writes.
    pub fn cluster(&self) -> Cluster {
        self.world.cluster()
    }

    pub fn observations(&self) -> Observations {
        lock(&self.world.observer).observations()
    }

    /// Switches a stand-in on or off between two of its passes, and returns whether it was on.
    pub async fn switch(&self, stand_in: StandIn, on: bool) -> bool {
        let was_on = self.world.switches.set(stand_in, on).await;
        self.world.wake();
        was_on
    }

    #[track_caller]
    pub fn haproxy(&self) -> &HaProxy {
        self.world
            .haproxy
            .get()
            .context("this sandbox has no HAProxy; ask for it with Config::haproxy")
            .unwrap()
    }

    /// An admin's kubeconfig that passes neither HAProxy nor a fault proxy.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// Holds the logs, and is a place for a test's own files.
    pub fn folder(&self) -> &Path {
        &self.world.host.folder
    }

    /// An address of this sandbox's own on which nothing listens.
    pub fn free_socket(&self) -> SocketAddr {
        self.must(self.world.host.network.free_socket())
    }

    /// Starts a controller that ends with the sandbox, and logs to `<name>.log`.
    pub fn start_program<'a>(
        &self,
        name: &str,
        binary: &Path,
        kubeconfig: &Path,
        arguments: impl IntoIterator<Item = &'a str>,
    ) -> Result<Process> {
        let mut command = self.world.host.command(binary);
        command.env("KUBECONFIG", kubeconfig).args(arguments);
        self.world.host.start(name, command)
    }

    pub fn keep_logs(&self) {
        self.keeps_logs.store(true, Ordering::Relaxed);
    }

    /// The proxy that quorate goes through unless it is given another.
    pub fn proxy(&self) -> &Proxy {
        self.proxy.get_or_init(|| self.new_proxy())
    }

    /// Another proxy, for a second quorate that has faults of its own.
    pub fn new_proxy(&self) -> Proxy {
        self.must(Proxy::start(&self.world.host, self.world.api.address(), self.world.config.deadline))
    }

    pub(crate) fn must<T>(&self, outcome: Result<T>) -> T {
        outcome.unwrap_or_else(|error| self.fail(&format!("{error:#}")))
    }

    /// Panics with the state of the cluster and the end of quorate's log.
    #[track_caller]
    pub fn fail(&self, why: &str) -> ! {
        let log = std::fs::read_to_string(self.world.host.log_path("quorate")).unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        panic!(
            "{why}\n\n{}\nTimeline:\n{}\nThe end of quorate's log:\n{}\n\nLogs: {}",
            self.cluster(),
            self.observations().timeline(),
            lines[lines.len().saturating_sub(15)..].join("\n"),
            self.folder().display(),
        )
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        let keep_logs = std::thread::panicking()
            || self.keeps_logs.load(Ordering::Relaxed)
            || std::env::var_os("QUORATE_KEEP_LOGS").is_some_and(|value| !value.is_empty());
        if keep_logs {
            let cluster = self.cluster();
            let objects: Vec<_> = WATCHED.into_iter().flat_map(|kind| cluster.all(kind)).cloned().collect();
            let _ = self.world.host.write("objects.json", format!("{:#}\n", Value::from(objects)));
            let _ = self.world.host.write("timeline.log", self.observations().timeline());
            eprintln!("The sandbox's logs are in {}", self.folder().display());
        }
        self.world.host.shut_down(keep_logs);
    }
}
