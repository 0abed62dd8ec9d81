//! A client that writes and reads, and never retries.

use std::collections::HashSet;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use tokio::sync::oneshot;

use super::Sandbox;
use crate::host::api::{Api, Call};
use crate::host::random::random;
use crate::lock::lock;
use crate::objects::kind::Kind;
use crate::objects::object::Object;
use crate::state::observer::{Observations, Step};
use crate::state::operand::Operand;
use crate::world::World;
use crate::world::membership::post;

const RECORDS: Kind = Kind::CONFIG_MAP.within("default");
const PREFIX: &str = "write-";
const NEAR: Duration = Duration::from_secs(10);
/// A shorter window for restarts, since members restart for most of a replacement.
const NEAR_RESTART: Duration = Duration::from_secs(2);

pub struct Writer<'a> {
    sandbox: &'a Sandbox,
    store: Store,
    tally: Arc<Mutex<Tally>>,
    stop: oneshot::Sender<()>,
    stopped: oneshot::Receiver<()>,
}

#[derive(Clone, Copy)]
enum Store {
    Api(std::net::SocketAddr),
    /// The masters' etcd, through a voter that is alive.
    Etcd,
}

impl Store {
    async fn write(self, world: &World, name: &str) -> Result<()> {
        match self {
            Self::Api(address) => {
                let record = json!({"metadata": {"name": name}});
                Api::new(address, &world.host.pki)
                    .send(Call::Create(&record), &RECORDS.collection())
                    .await?
                    .into_result()
            }
            Self::Etcd => {
                post(&world.live_voter(None)?, "/v3/kv/put", json!({"key": BASE64_STANDARD.encode(name)}))
                    .await
            }
        }
        .map(drop)
    }

    async fn read(self, world: &World, name: &str) -> Result<()> {
        match self {
            Self::Api(address) => {
                Api::new(address, &world.host.pki).send(Call::Get, &RECORDS.path(name)).await?.into_result()
            }
            Self::Etcd => {
                post(&world.live_voter(None)?, "/v3/kv/range", json!({"key": BASE64_STANDARD.encode(name)}))
                    .await
            }
        }
        .map(drop)
    }

    async fn records(self, sandbox: &Sandbox) -> HashSet<String> {
        if let Self::Api(_) = self {
            return sandbox.list(RECORDS).await.iter().map(|record| record.name().to_owned()).collect();
        }
        let [key, end] = [PREFIX, "write."].map(|key| BASE64_STANDARD.encode(key));
        let range = json!({"key": key, "range_end": end, "keys_only": true});
        let list = async || post(&sandbox.world.live_voter(None)?, "/v3/kv/range", range.clone()).await;
        let reply = sandbox.must(sandbox.retry("etcd's keys", list).await);
        let decode = |key: &str| String::from_utf8(BASE64_STANDARD.decode(key).ok()?).ok();
        reply["kvs"].items().iter().filter_map(|record| decode(record["key"].text())).collect()
    }
}

struct Tally {
    started: Instant,
    acknowledged: Vec<String>,
    reads: usize,
    failures: Vec<Failure>,
}

#[derive(Clone, Debug)]
pub struct Failure {
    /// When the request was sent, counted from the writer's start.
    pub after: Duration,
    pub is_write: bool,
    pub error: String,
    /// Whether a member was removed within 10 s of the request.
    pub near_member_removal: bool,
    /// Whether a master was powered off within 10 s of the request.
    pub near_power_off: bool,
    /// Whether a revision restarted a member within 2 s of the request.
    pub near_member_restart: bool,
}

#[derive(Clone, Debug)]
pub struct WriterReport {
    pub acknowledged_writes: usize,
    pub failed_writes: usize,
    pub successful_reads: usize,
    pub failed_reads: usize,
    pub failures: Vec<Failure>,
    /// Acknowledged writes that are not there at the end.
    pub lost: Vec<String>,
}

impl Sandbox {
    /// Creates a ConfigMap and reads it back up to ten times a second, on a new connection each time.
    pub fn start_writer(&self) -> Writer<'_> {
        self.start_writer_at(Store::Api(self.haproxy().address), Duration::from_millis(100))
    }

    /// The same, straight to one master's API server.
    pub fn start_writer_on(&self, machine: &str) -> Writer<'_> {
        let address = self.must(self.world.change_instance(machine, |instance| instance.address));
        self.start_writer_at(
            Store::Api((address, self.world.host.network.api_port).into()),
            Duration::from_millis(100),
        )
    }

    /// Puts a key and reads it back once a second, for the mode in which the API does not use the masters' etcd.
    pub fn start_etcd_writer(&self) -> Writer<'_> {
        self.start_writer_at(Store::Etcd, Duration::from_secs(1))
    }

    fn start_writer_at(&self, store: Store, pause: Duration) -> Writer<'_> {
        let tally =
            Tally { started: Instant::now(), acknowledged: Vec::new(), reads: 0, failures: Vec::new() };
        let tally = Arc::new(Mutex::new(tally));
        let ((stop, mut stopping), (done, stopped)) = (oneshot::channel(), oneshot::channel());
        let (world, task_tally) = (self.world.clone(), tally.clone());
        self.world.host.spawn(async move {
            while tokio::time::timeout(pause, &mut stopping).await.is_err() {
                write_and_read(&world, store, &task_tally).await;
            }
            let _ = done.send(());
        });
        Writer { sandbox: self, store, tally, stop, stopped }
    }
}

async fn write_and_read(world: &World, store: Store, tally: &Mutex<Tally>) {
    let attempt = async |is_write: bool, name: String| {
        let after = lock(tally).started.elapsed();
        let outcome = if is_write { store.write(world, &name).await } else { store.read(world, &name).await };
        let Err(error) = outcome else { return true };
        let error = format!("{error:#}");
        world.host.log(format!("writer: {error}"));
        lock(tally).failures.push(Failure {
            after,
            is_write,
            error,
            near_member_removal: false,
            near_power_off: false,
            near_member_restart: false,
        });
        false
    };
    let name = format!("{PREFIX}{:016x}", random());
    if attempt(true, name.clone()).await {
        lock(tally).acknowledged.push(name);
    }
    let latest = lock(tally).acknowledged.last().cloned();
    if let Some(name) = latest
        && attempt(false, name).await
    {
        lock(tally).reads += 1;
    }
}

impl Writer<'_> {
    pub fn acknowledged_writes(&self) -> usize {
        lock(&self.tally).acknowledged.len()
    }

    pub fn failed_requests(&self) -> usize {
        lock(&self.tally).failures.len()
    }

    /// Stops, and looks for every acknowledged write.
    pub async fn finish(self) -> WriterReport {
        drop(self.stop);
        let _ = self.stopped.await;
        let present = self.store.records(self.sandbox).await;
        let Observations { events, restarts, .. } = self.sandbox.observations();
        let tally = lock(&self.tally);
        let mut failures = tally.failures.clone();
        for failure in &mut failures {
            let at = tally.started + failure.after;
            let near = |step| {
                events.iter().any(|event| event.step == step && event.at.max(at) - event.at.min(at) <= NEAR)
            };
            failure.near_member_removal = near(Step::MemberRemoved);
            failure.near_power_off = near(Step::PoweredOff);
            failure.near_member_restart = restarts.iter().any(|restart| {
                restart.operand == Operand::Etcd && restart.at.max(at) - restart.at.min(at) <= NEAR_RESTART
            });
        }
        let failed_writes = failures.iter().filter(|failure| failure.is_write).count();
        WriterReport {
            acknowledged_writes: tally.acknowledged.len(),
            failed_writes,
            successful_reads: tally.reads,
            failed_reads: failures.len() - failed_writes,
            failures,
            lost: tally
                .acknowledged
                .iter()
                .filter(|name| !present.contains(name.as_str()))
                .cloned()
                .collect(),
        }
    }
}

impl fmt::Display for WriterReport {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for failure in &self.failures {
            let request = if failure.is_write { "write" } else { "read" };
            let cause = match (failure.near_power_off, failure.near_member_removal) {
                (true, _) => ", within 10 s of a master's death",
                _ if failure.near_member_restart => ", within 2 s of a member's restart",
                (_, true) => ", within 10 s of a member's removal",
                _ => "",
            };
            writeln!(
                out,
                "a {request} failed at {:.1} s{cause}: {}",
                failure.after.as_secs_f32(),
                failure.error
            )?;
        }
        let lost = self.lost.len();
        writeln!(
            out,
            "writes: {} acknowledged, {} failed, {lost} lost",
            self.acknowledged_writes, self.failed_writes
        )?;
        write!(out, "reads:  {} answered, {} failed", self.successful_reads, self.failed_reads)
    }
}
