//! The state that a sandbox's tasks share, and the servers, instances and watches that change it.

mod instances;
pub mod membership;
pub mod partition;
mod reboot;
pub mod relay;
mod silence;
pub mod static_pods;
pub mod watches;
pub mod wiring;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::config::{Config, Mode};
use crate::host::Host;
use crate::host::api::{Api, Call};
use crate::host::haproxy::HaProxy;
use crate::lock::lock;
use crate::objects::kind::Kind;
use crate::objects::object::{Object, revision};
use crate::state::cache::Cache;
use crate::state::cluster::Cluster;
use crate::state::faults::Faults;
use crate::state::hardware::Hardware;
use crate::state::observer::Observer;
use crate::state::operand::Operand;
use crate::state::switches::Switches;

pub struct World {
    pub config: Config,
    pub host: std::sync::Arc<Host>,
    /// Reaches a live API server whatever HAProxy's servers are.
    pub api: Api,
    pub cache: Mutex<Cache>,
    pub hardware: Mutex<Hardware>,
    pub faults: Mutex<Faults>,
    pub observer: Mutex<Observer>,
    pub switches: Switches,
    pub haproxy: OnceLock<HaProxy>,
    /// Keeps a slow read of the member list from overwriting a newer change.
    pub membership_turn: tokio::sync::Mutex<()>,
    is_seeded: AtomicBool,
    changes: AtomicU64,
    alarm: watch::Sender<()>,
}

impl World {
    pub fn new(config: Config) -> Result<Self> {
        let mut host = Host::new(&config)?;
        if config.can_partition_etcd {
            host.network.etcd_peer_listen_port = host.network.free_socket()?.port();
        }
        let api_address = match config.mode {
            Mode::Light | Mode::OpenShift => (host.network.service_address(), host.network.api_port).into(),
            Mode::Stacked => host.network.free_socket()?,
        };
        let mut hardware = Hardware::default();
        hardware.revisions[Operand::Etcd as usize].has_real_operator = config.openshift.is_some();
        Ok(Self {
            api: Api::new(api_address, &host.pki),
            faults: Mutex::default(),
            config,
            host: host.into(),
            cache: Mutex::default(),
            hardware: Mutex::new(hardware),
            observer: Mutex::default(),
            switches: Switches::default(),
            haproxy: OnceLock::new(),
            membership_turn: tokio::sync::Mutex::default(),
            is_seeded: AtomicBool::default(),
            changes: AtomicU64::default(),
            alarm: watch::Sender::default(),
        })
    }

    pub fn cluster(&self) -> Cluster {
        let cache = lock(&self.cache).clone();
        let hardware = lock(&self.hardware);
        Cluster {
            cache,
            instances: hardware.instances.clone(),
            members: hardware.members(),
            revisions: hardware.revisions.clone(),
        }
    }

    /// While the first masters appear, they start no revision.
    pub fn is_seeding(&self) -> bool {
        !self.is_seeded.load(Ordering::SeqCst)
    }

    pub fn end_seeding(&self) {
        self.is_seeded.store(true, Ordering::SeqCst);
    }

    /// Call this after every change, with no lock held. The observer looks at once, so it misses no state.
    pub fn changed(&self) {
        lock(&self.observer).look(|| self.cluster());
        self.changes.fetch_add(1, Ordering::SeqCst);
        self.wake();
    }

    pub fn change_count(&self) -> u64 {
        self.changes.load(Ordering::SeqCst)
    }

    pub fn wake(&self) {
        self.alarm.send_replace(());
    }

    /// Wakes the stand-ins after a delay, which may be shorter than their tick.
    pub fn wake_after(&self, delay: Duration) {
        let alarm = self.alarm.clone();
        self.host.spawn(async move {
            tokio::time::sleep(delay).await;
            alarm.send_replace(());
        });
    }

    pub fn subscribe(&self) -> watch::Receiver<()> {
        self.alarm.subscribe()
    }

    /// Looks at every change, and now and then without one, until `probe` finds something.
    pub async fn until<T>(&self, limit: Duration, mut probe: impl FnMut() -> Option<T>) -> Option<T> {
        let started = Instant::now();
        let mut changes = self.subscribe();
        // OpenShift's own programs are slow, and many clusters of them share the processors.
        let pause = Duration::from_millis(if self.config.openshift.is_some() { 1000 } else { 50 });
        loop {
            match probe() {
                None if started.elapsed() < limit => {}
                outcome => return outcome,
            }
            let _ = tokio::time::timeout(pause, changes.changed()).await;
        }
    }

    /// Waits for the cache to show a write, so that the writer's next look is not from before it.
    pub async fn wait_for_cached_write(&self, kind: Kind, written: &Value) {
        if !self.config.asks_for(kind) {
            return;
        }
        let is_seen = || {
            lock(&self.cache).table_for(kind, written).is_none_or(|table| table.revision >= revision(written))
        };
        self.until(CACHE_PATIENCE, || is_seen().then_some(())).await;
    }

    pub async fn wait_for_cached_deletion(&self, kind: Kind, deleted: &Value) {
        if !self.config.asks_for(kind) {
            return;
        }
        let is_untouched = |object: &Value| object.uid() == deleted.uid() && !object.is_deleting();
        let is_seen = || {
            let cache = lock(&self.cache);
            let table = cache.table_for(kind, deleted);
            table
                .is_none_or(|table| table.revision >= revision(deleted) && !table.objects().any(is_untouched))
        };
        self.until(CACHE_PATIENCE, || is_seen().then_some(())).await;
    }

    pub async fn create(&self, kind: Kind, object: &Value) -> Result<()> {
        let created = self.api.call(Call::Create(object), &kind.collection_of(object)).await?;
        self.host.log(format!("create {} {}", kind.name, created.name()));
        self.wait_for_cached_write(kind, &created).await;
        Ok(())
    }

    /// A merge patch that fails if the object has changed since it was read.
    pub async fn patch(&self, kind: Kind, object: &Value, patch: Value) -> Result<()> {
        self.patch_at(kind, object, "", patch).await
    }

    /// Adds or removes a finalizer, unless that is done.
    pub async fn set_finalizer(&self, kind: Kind, object: &Value, name: &str, is_wanted: bool) -> Result<()> {
        if object.has_finalizer(name) == is_wanted {
            return Ok(());
        }
        let mut finalizers = object["metadata"]["finalizers"].items().to_vec();
        finalizers.retain(|finalizer| finalizer != name);
        finalizers.extend(is_wanted.then(|| name.into()));
        self.patch(kind, object, json!({"metadata": {"finalizers": finalizers}})).await
    }

    /// Writes the status unless it is the one that the object has.
    pub async fn set_status(&self, kind: Kind, object: &Value, status: Value) -> Result<()> {
        if status == object["status"] {
            return Ok(());
        }
        self.patch_at(kind, object, "/status", json!({"status": status})).await
    }

    async fn patch_at(&self, kind: Kind, object: &Value, subresource: &str, mut patch: Value) -> Result<()> {
        patch["metadata"]["resourceVersion"] = object["metadata"]["resourceVersion"].clone();
        let patched = self.api.call(Call::Patch(&patch), &(kind.path_of(object) + subresource)).await?;
        self.host.log(format!("patch {} {} {patch}", kind.name, object.name()));
        self.wait_for_cached_write(kind, &patched).await;
        Ok(())
    }

    pub async fn delete(&self, kind: Kind, object: &Value, grace_seconds: Option<u32>) -> Result<()> {
        let options = json!({"preconditions": {"uid": object.uid()}, "gracePeriodSeconds": grace_seconds});
        let reply = self.api.send(Call::Delete(&options), &kind.path_of(object)).await?;
        if reply.status != 404 {
            reply.into_result()?;
            self.host.log(format!("delete {} {}", kind.name, object.name()));
        }
        self.wait_for_cached_deletion(kind, object).await;
        Ok(())
    }
}

const CACHE_PATIENCE: Duration = Duration::from_secs(10);
