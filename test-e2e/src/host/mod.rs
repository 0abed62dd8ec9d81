//! What a sandbox needs of the machine it runs on: folders, addresses, processes and sockets.

pub mod api;
pub mod etcd_pki;
pub mod haproxy;
pub mod http;
pub mod network;
pub mod pki;
pub mod process;
pub mod programs;
pub mod random;
pub mod tools;

use std::fs;
use std::fs::{DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use anyhow::{Context, Result};
use tokio::task::{AbortHandle, JoinSet};

use crate::config::{Config, Mode};
use crate::lock::lock;
use etcd_pki::EtcdPki;
use network::Network;
use pki::Pki;
use process::{Janitor, Process};
use random::random;

pub struct Host {
    /// Logs, kubeconfigs and certificates.
    pub folder: PathBuf,
    /// etcd's data, which is never kept.
    pub data_folder: PathBuf,
    pub network: Network,
    pub pki: Pki,
    pub etcd_pki: Option<EtcdPki>,
    is_oldest_kubernetes: bool,
    runs_openshift: bool,
    janitor: Janitor,
    tasks: Mutex<Option<JoinSet<()>>>,
    log: Mutex<File>,
}

impl Host {
    pub fn new(config: &Config) -> Result<Self> {
        let name = format!("quorate-sandbox-{:08x}", random() as u32);
        let folder = std::env::temp_dir().join(&name);
        let data_folder = data_root().join(format!("{name}-data"));
        let janitor = Janitor::start(&folder, &data_folder)?;
        for path in [&folder, &data_folder] {
            DirBuilder::new()
                .mode(0o700)
                .create(path)
                .with_context(|| format!("create {}", path.display()))?;
        }
        let runs_openshift = config.mode == Mode::OpenShift;
        let network = Network::reserve(runs_openshift)?;
        Ok(Self {
            pki: Pki::create(&folder, &network)?,
            etcd_pki: config.has_secure_etcd.then(EtcdPki::create).transpose()?,
            log: Mutex::new(File::create(folder.join("sandbox.log"))?),
            tasks: Mutex::new(Some(JoinSet::new())),
            folder,
            data_folder,
            network,
            is_oldest_kubernetes: config.is_oldest_kubernetes,
            runs_openshift,
            janitor,
        })
    }

    pub fn log(&self, line: impl AsRef<str>) {
        let line = format!("{} {}\n", chrono::Utc::now().format("%T%.3f"), line.as_ref());
        let _ = lock(&self.log).write_all(line.as_bytes());
    }

    pub fn log_path(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}.log"))
    }

    /// A command that sees none of the user's kubeconfig, proxies or cloud credentials.
    pub fn command(&self, program: &Path) -> Command {
        let mut command = process::isolated(program);
        command.env("HOME", &self.folder);
        command
    }

    /// Starts a process that ends with the sandbox, and appends its output to `<name>.log`.
    pub fn start(&self, name: &str, mut command: Command) -> Result<Process> {
        let log = File::options().create(true).append(true).open(self.log_path(name))?;
        command.stdout(log.try_clone()?).stderr(log);
        self.janitor.spawn(command).with_context(|| format!("start {name}"))
    }

    /// Runs a task that ends with the sandbox.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) -> Option<AbortHandle> {
        let mut tasks = lock(&self.tasks);
        let tasks = tasks.as_mut()?;
        while tasks.try_join_next().is_some() {}
        Some(tasks.spawn(task))
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.folder.join(name);
        fs::write(&path, content).with_context(|| format!("write {}", path.display()))?;
        Ok(path)
    }

    pub fn shut_down(&self, keep_logs: bool) {
        let tasks = lock(&self.tasks).take();
        drop(tasks);
        self.janitor.finish(keep_logs);
    }
}

/// etcd syncs every write, which costs nothing in memory. Containers often have too little of it.
fn data_root() -> PathBuf {
    const NEEDED: u64 = 4 << 30;
    match rustix::fs::statvfs("/dev/shm") {
        Ok(space) if space.f_bavail * space.f_frsize >= NEEDED => PathBuf::from("/dev/shm"),
        _ => std::env::temp_dir(),
    }
}
