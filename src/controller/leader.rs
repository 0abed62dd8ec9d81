//! Leader election on a Lease.
//!
//! No clock is compared across machines. A leader counts from the moment it sent its last renewal, and a
//! standby from the moment it saw one, so the leader gives up first.
//!
//! The exception is a leader that has missed a renewal on a Node that is not Ready. It has most likely died with its
//! master, whose successor must be kept back within a minute. If it is only cut off, claims make its late writes fail.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use chrono::{SecondsFormat, Utc};
use quorate_api::names::{NODE_ANNOTATION, VERSION_ANNOTATION};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{
    sync::{Notify, watch},
    time::{Instant, sleep, sleep_until, timeout},
};

use crate::{
    client::{Client, Query, Resource},
    execute::guarded,
    metrics::{self, METRICS},
    model::{Conditions, is_object_name},
    observe::{Listing, Update, follow},
    task::Task,
};

pub const LEASE_NAME: &str = "quorate";
const RETRY_AFTER_FAILURE: Duration = Duration::from_secs(1);
/// How late a renewal may come back on the watch.
const LONGEST_ECHO: Duration = Duration::from_secs(13);
const HAND_OVER_RETRY: Duration = Duration::from_millis(200);
/// Outlasts one request to a server that is gone, and ends within a pod's 30 s of grace.
const HAND_OVER_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, Debug)]
pub struct LeaseTimings {
    /// How long a standby waits after the last renewal that it saw.
    pub duration: Duration,
    /// How long a leader goes on writing after its last renewal.
    pub renew_deadline: Duration,
    /// How often a leader renews.
    pub retry_period: Duration,
}

/// The right to write. It runs out by the clock, so it holds even for a process that was frozen.
pub struct Mandate {
    /// None without leader election.
    until: Option<watch::Receiver<Option<Instant>>>,
    reported_expiry: Option<Instant>,
}

impl Mandate {
    pub fn is_held(&self) -> bool {
        let is_held = self
            .until
            .as_ref()
            .is_none_or(|until| until.borrow().is_some_and(|until| Instant::now() < until));
        metrics::set(&METRICS.leader, is_held);
        is_held
    }

    /// Waits until it is granted, renewed, withdrawn or runs out. It can be cancelled without loss.
    pub async fn changed(&mut self) {
        let Some(until) = &mut self.until else { return std::future::pending().await };
        let expiry = until.borrow().filter(|&expiry| Some(expiry) != self.reported_expiry);
        tokio::select! {
            biased;
            Ok(()) = until.changed() => {}
            () = sleep_until(expiry.unwrap_or_else(Instant::now)), if expiry.is_some() => {
                self.reported_expiry = expiry;
                tracing::warn!("the Lease was not renewed in time, so this replica has stopped writing");
            }
            else => std::future::pending().await,
        }
    }
}

pub struct Leadership {
    candidate: Option<Candidate>,
    campaign: Option<Task>,
}

impl Leadership {
    pub fn new(client: &Client, namespace: &str, timings: Option<LeaseTimings>) -> Self {
        let candidate = timings.map(|timings| Candidate {
            client: client.clone(),
            lease: Query::all(Resource::LEASES).within(namespace).named(LEASE_NAME),
            identity: identity(),
            node: std::env::var("NODE_NAME").ok().filter(|name| !name.is_empty()),
            timings,
            may_hold: Arc::default(),
        });
        // Said at once, because the first pass waits for the API server.
        metrics::set(&METRICS.leader, false);
        Self { candidate, campaign: None }
    }

    pub fn campaign(&mut self) -> Mandate {
        let until = self.candidate.clone().map(|candidate| {
            let (mandate, until) = watch::channel(None);
            self.campaign = Some(Task::spawn(candidate.campaign(mandate)));
            until
        });
        Mandate { until, reported_expiry: None }
    }

    /// Frees the Lease, so that a standby need not wait for it to expire. Call it after the last write.
    pub async fn hand_over(self) {
        drop(self.campaign);
        let Some(candidate) = self.candidate.filter(|it| it.may_hold.load(Ordering::Relaxed)) else { return };
        // The drain that evicts quorate may be taking its API server away too.
        let release = async {
            while !candidate.release().await {
                sleep(HAND_OVER_RETRY).await;
            }
        };
        if timeout(HAND_OVER_TIMEOUT, release).await.is_err() {
            tracing::warn!("could not hand the Lease over; a standby takes it once it has expired");
        }
    }
}

/// A pod's name outlives its container, so a restarted container takes up its own Lease at once.
fn identity() -> String {
    let unique = || format!("quorate-{}-{:x}", std::process::id(), Utc::now().timestamp_micros());
    std::env::var("POD_NAME").ok().filter(|name| !name.is_empty()).unwrap_or_else(unique)
}

fn holder(spec: &Value) -> Option<&str> {
    spec["holderIdentity"].as_str().filter(|holder| !holder.is_empty())
}

/// The Lease's last spec, and when this replica first saw it. It is kept if someone deletes the Lease: the holder goes
/// on writing until its deadline, so a standby must still wait for the expiry.
struct Sighting {
    spec: Value,
    at: Instant,
}

#[derive(Clone)]
struct Candidate {
    client: Client,
    lease: Query,
    identity: String,
    /// None outside a pod.
    node: Option<String>,
    timings: LeaseTimings,
    /// True from before the write that takes the Lease, since its answer can be lost.
    may_hold: Arc<AtomicBool>,
}

impl Candidate {
    /// The watch only says when to look. A slow one must not keep a leader from renewing.
    async fn campaign(self, mandate: watch::Sender<Option<Instant>>) {
        let change = Arc::new(Notify::new());
        let _watch = Task::spawn(self.clone().watch(change.clone(), mandate.subscribe()));
        let mut sighting = Sighting { spec: Value::Null, at: Instant::now() };
        loop {
            let next_look = match Listing::read(&self.client, &self.lease).await {
                listing @ Listing::Objects { .. } => {
                    self.contend(listing.objects().next(), &mut sighting, &mandate).await
                }
                // The watch fails in the same way, and logs why.
                _ => Instant::now() + RETRY_AFTER_FAILURE,
            };
            tokio::select! {
                () = change.notified() => {}
                () = sleep_until(next_look) => {}
            }
        }
    }

    /// A server can answer pings and send no events, which would hide a master's death. Each of this replica's
    /// renewals must come back on the Lease's watch, which shows that at no cost in requests.
    async fn watch(self, change: Arc<Notify>, mut mandate: watch::Receiver<Option<Instant>>) {
        let (heard, mut last_heard) = watch::channel(Instant::now());
        let watching = follow(self.client.clone(), self.lease.clone(), |update| {
            heard.send_replace(Instant::now());
            // Its own renewal is no news.
            if !matches!(update, Update::Changed { object, is_deleted: false } if self.holds(&object)) {
                change.notify_one();
            }
        });
        let listening = async {
            while mandate.changed().await.is_ok() {
                let Some(until) = *mandate.borrow_and_update() else { continue };
                let sent = until - self.timings.renew_deadline;
                if timeout(LONGEST_ECHO, last_heard.wait_for(|at| *at > sent)).await.is_err() {
                    tracing::info!(
                        "a renewal of the Lease did not come on its watch; listing every kind again"
                    );
                    self.client.end_watches();
                }
            }
        };
        tokio::join!(watching, listening);
    }

    /// Takes or renews the Lease if that is due, and says when to look again.
    async fn contend(
        &self,
        lease: Option<&Value>,
        sighting: &mut Sighting,
        mandate: &watch::Sender<Option<Instant>>,
    ) -> Instant {
        let (now, LeaseTimings { duration, renew_deadline, retry_period }) = (Instant::now(), self.timings);
        if let Some(lease) = lease.filter(|lease| lease["spec"] != sighting.spec) {
            *sighting = Sighting { spec: lease["spec"].clone(), at: now };
        }
        if let Some(rival) = holder(&sighting.spec).filter(|&holder| holder != self.identity) {
            self.may_hold.store(false, Ordering::Relaxed);
            if mandate.send_if_modified(|until| until.take().is_some()) {
                tracing::warn!(holder = rival, "lost the Lease");
            }
            let promised =
                sighting.spec["leaseDurationSeconds"].as_u64().map_or(duration, Duration::from_secs);
            let (expiry, missed_at) = (sighting.at + promised, sighting.at + retry_period * 3 / 2);
            if now < expiry.min(missed_at) {
                return expiry.min(missed_at).min(now + retry_period);
            }
            if now < expiry && !self.holders_node_is_down(lease).await {
                return expiry.min(now + RETRY_AFTER_FAILURE);
            }
        }
        let until = mandate.borrow().filter(|&until| now < until);
        let renewal = until.map(|until| until - renew_deadline + retry_period);
        if let Some(renewal) = renewal.filter(|&due| now < due && lease.is_some_and(|it| self.holds(it))) {
            return renewal;
        }

        self.may_hold.store(true, Ordering::Relaxed);
        if !self.take_or_renew(lease).await {
            return Instant::now() + RETRY_AFTER_FAILURE;
        }
        mandate.send_replace(Some(now + renew_deadline));
        if until.is_none() {
            tracing::info!(identity = self.identity, "took the Lease");
        }
        now + retry_period
    }

    async fn holders_node_is_down(&self, lease: Option<&Value>) -> bool {
        let name = lease.and_then(|lease| lease["metadata"]["annotations"][NODE_ANNOTATION].as_str());
        let Some(name) = name.filter(|name| is_object_name(name)) else { return false };
        let nodes = Listing::read(&self.client, &Query::all(Resource::NODES).named(name)).await;
        let conditions = |node: &Value| Conditions::deserialize(&node["status"]["conditions"]).ok();
        nodes.objects().filter_map(conditions).any(|conditions| !conditions.is_true("Ready"))
    }

    fn holds(&self, lease: &Value) -> bool {
        holder(&lease["spec"]) == Some(&self.identity)
    }

    async fn take_or_renew(&self, lease: Option<&Value>) -> bool {
        let now = Utc::now().to_rfc3339_opts(SecondsFormat::Micros, true);
        let mut spec = json!({
            "holderIdentity": self.identity,
            "leaseDurationSeconds": self.timings.duration.as_secs(),
            "renewTime": now,
        });
        if !lease.is_some_and(|lease| self.holds(lease)) {
            let transitions = lease.and_then(|lease| lease["spec"]["leaseTransitions"].as_i64());
            spec["leaseTransitions"] = transitions.map_or(0, |count| (count as i32).saturating_add(1)).into();
            spec["acquireTime"] = now.into();
        }
        self.write(lease, spec).await
    }

    /// Says whether the Lease is known not to be ours any more.
    async fn release(&self) -> bool {
        let listing = Listing::read(&self.client, &self.lease).await;
        let Some(lease) = listing.objects().find(|lease| self.holds(lease)) else {
            return !matches!(listing, Listing::Failed(_));
        };
        let is_released = self.write(Some(lease), json!({"holderIdentity": null})).await;
        if is_released {
            tracing::info!("handed the Lease over");
        }
        is_released
    }

    async fn write(&self, lease: Option<&Value>, spec: Value) -> bool {
        let annotations = json!({VERSION_ANNOTATION: env!("CARGO_PKG_VERSION"), NODE_ANNOTATION: self.node});
        let reply = match lease {
            Some(lease) => {
                let field = |name: &str| lease["metadata"][name].as_str().unwrap_or_default();
                self.client
                    .patch(
                        &self.lease,
                        &guarded(
                            json!({"metadata": {"annotations": annotations}, "spec": spec}),
                            field("uid"),
                            field("resourceVersion"),
                        ),
                    )
                    .await
            }
            None => {
                let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": LEASE_NAME, "annotations": annotations}, "spec": spec});
                self.client.create(&self.lease, &lease).await
            }
        };
        if let Some(error) = reply.as_ref().err().filter(|error| !error.is_conflict()) {
            tracing::warn!("{error}");
        }
        reply.is_ok()
    }
}
