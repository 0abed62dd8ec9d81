//! The state that a sandbox's tasks share.

use std::net::Ipv4Addr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::api::{Api, Call};
use crate::cache::Cache;
use crate::faults::Faults;
use crate::host::Host;
use crate::membership::Entry;
use crate::object::revision;
use crate::observer::Observer;
use crate::operand::Revisions;
use crate::stand_in::Switches;
use crate::{Cluster, Config, HaProxy, Instance, Kind, Member, Object, lock};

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

#[derive(Default)]
pub struct Hardware {
    /// The IDs that an outside cloud has for the instances, in the order of their launch.
    pub instance_ids: Vec<String>,
    pub instances: Vec<Instance>,
    pub entries: Vec<Entry>,
    /// The names of the BareMetalHosts. A host's place in this list gives its address.
    pub hosts: Vec<String>,
    /// By operand.
    pub revisions: [Revisions; 4],
    /// The API server and the controllers that run beside OpenShift's own etcd operator.
    pub services: Vec<crate::Process>,
}

impl Hardware {
    /// The number of the instance that answers at an address, which earlier ones may have had.
    pub fn newest_at(&self, address: Ipv4Addr) -> Option<usize> {
        self.instances.iter().rposition(|instance| instance.address == address)
    }

    pub fn members(&self) -> Vec<Member> {
        let member = |entry: &Entry| {
            let instance = entry.instance.map(|number| &self.instances[number]);
            Member {
                machine: instance.map(|instance| instance.machine.clone()).unwrap_or_default(),
                id: entry.id,
                address: entry.address,
                is_voter: entry.is_voter,
                is_live: (entry.has_started || entry.is_voter)
                    && instance.is_some_and(|it| it.etcd_answers() && !it.etcd_is_isolated),
            }
        };
        self.entries.iter().map(member).collect()
    }
}

impl World {
    pub fn new(config: Config) -> Result<Self> {
        let mut host = Host::new(&config)?;
        if config.can_partition_etcd {
            host.network.etcd_peer_listen_port = host.network.free_socket()?.port();
        }
        let api_address = match config.mode {
            crate::Mode::Light | crate::Mode::OpenShift => {
                (host.network.service_address(), host.network.api_port).into()
            }
            crate::Mode::Stacked => host.network.free_socket()?,
        };
        let mut hardware = Hardware::default();
        hardware.revisions[crate::Operand::Etcd as usize].has_real_operator = config.openshift.is_some();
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

    /// Follows every change, with no lock held. The observer looks at once, so it misses no moment.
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

    /// For a delay that is shorter than the stand-ins' tick.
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
    pub async fn see_written(&self, kind: Kind, written: &Value) {
        if !self.config.asks_for(kind) {
            return;
        }
        let is_seen = || {
            lock(&self.cache).table_for(kind, written).is_none_or(|table| table.revision >= revision(written))
        };
        self.until(CACHE_PATIENCE, || is_seen().then_some(())).await;
    }

    pub async fn see_deleted(&self, kind: Kind, deleted: &Value) {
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
        self.see_written(kind, &created).await;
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
        self.see_written(kind, &patched).await;
        Ok(())
    }

    pub async fn delete(&self, kind: Kind, object: &Value, grace_seconds: Option<u32>) -> Result<()> {
        let options = json!({"preconditions": {"uid": object.uid()}, "gracePeriodSeconds": grace_seconds});
        let reply = self.api.send(Call::Delete(&options), &kind.path_of(object)).await?;
        if reply.status != 404 {
            reply.into_result()?;
            self.host.log(format!("delete {} {}", kind.name, object.name()));
        }
        self.see_deleted(kind, object).await;
        Ok(())
    }
}

const CACHE_PATIENCE: Duration = Duration::from_secs(10);
