//! A client that writes and reads through HAProxy, and never retries.

use std::collections::HashSet;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::json;
use tokio::sync::oneshot;

use crate::api::{Api, Call};
use crate::host::{Host, random};
use crate::{Kind, Object, Operand, Sandbox, Step, lock};

const RECORDS: Kind = Kind::CONFIG_MAP.within("default");
const PAUSE: Duration = Duration::from_millis(100);
const NEAR: Duration = Duration::from_secs(10);
/// Shorter, since members restart for most of a replacement.
const NEAR_RESTART: Duration = Duration::from_secs(2);

pub struct Writer<'a> {
    sandbox: &'a Sandbox,
    tally: Arc<Mutex<Tally>>,
    stop: oneshot::Sender<()>,
    stopped: oneshot::Receiver<()>,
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
        self.start_writer_at(self.haproxy().address)
    }

    /// The same, straight to one master's API server.
    pub fn start_writer_on(&self, machine: &str) -> Writer<'_> {
        let address = self.must(self.world.change_instance(machine, |instance| instance.address));
        self.start_writer_at((address, self.world.host.network.api_port).into())
    }

    fn start_writer_at(&self, address: std::net::SocketAddr) -> Writer<'_> {
        let tally =
            Tally { started: Instant::now(), acknowledged: Vec::new(), reads: 0, failures: Vec::new() };
        let tally = Arc::new(Mutex::new(tally));
        let ((stop, mut stopping), (done, stopped)) = (oneshot::channel(), oneshot::channel());
        let (host, task_tally) = (self.world.host.clone(), tally.clone());
        self.world.host.spawn(async move {
            while tokio::time::timeout(PAUSE, &mut stopping).await.is_err() {
                write_and_read(&host, address, &task_tally).await;
            }
            let _ = done.send(());
        });
        Writer { sandbox: self, tally, stop, stopped }
    }
}

async fn write_and_read(host: &Host, address: std::net::SocketAddr, tally: &Mutex<Tally>) {
    let attempt = async |call: Call<'_>, path: String| {
        let after = lock(tally).started.elapsed();
        let Err(error) =
            Api::new(address, &host.pki).send(call, &path).await.and_then(|reply| reply.into_result())
        else {
            return true;
        };
        let (is_write, error) = (matches!(call, Call::Create(_)), format!("{error:#}"));
        host.log(format!("writer: {error}"));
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
    let name = format!("write-{:016x}", random());
    if attempt(Call::Create(&json!({"metadata": {"name": name}})), RECORDS.collection()).await {
        lock(tally).acknowledged.push(name);
    }
    let latest = lock(tally).acknowledged.last().cloned();
    if let Some(name) = latest
        && attempt(Call::Get, RECORDS.path(&name)).await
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
        let records = self.sandbox.list(RECORDS).await;
        let present: HashSet<_> = records.iter().map(Object::name).collect();
        let crate::Observations { events, restarts, .. } = self.sandbox.observations();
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
