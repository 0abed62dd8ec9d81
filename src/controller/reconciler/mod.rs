mod member_steps;

use std::{sync::Arc, time::Duration};

use chrono::Utc;
use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use super::{
    contests::Contests,
    events::Events,
    failures::{Failures, STATUS_KEY},
    leader::Mandate,
    probes::Readiness,
    telemetry::{self, Telemetry},
};
use crate::{
    balancer::Balancers,
    client::{ApiError, Client},
    etcd::Members,
    execute::{Executor, Supervisor},
    metrics::METRICS,
    model::{ControlPlane, NodeMetrics, Scope},
    observe::{self, Cache, Listing, Listings, Load, OverdueEvents, Poll, Source, WorkerCount},
    plan::{self, Kind, Plan, Step, Tense, Write},
};

/// The wall clock can jump, and a timer does not follow it.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

/// A standby can take over before this replica's mandate ends, once a renewal is 13 s late.
const OLDEST_EVIDENCE_FOR_BALANCERS: Duration = Duration::from_secs(12);

pub struct Reconciler {
    client: Client,
    scope: Scope,
    cache: Cache,
    balancers: Balancers,
    members: Poll<Members>,
    workers: Poll<WorkerCount>,
    load: Poll<Load>,
    machine_events: Poll<OverdueEvents>,
    executor: Arc<Executor>,
    events: Events,
    failures: Failures,
    contests: Contests,
    telemetry: Telemetry,
    mandate: Mandate,
    readiness: Readiness,
}

impl Reconciler {
    pub fn new(client: Client, scope: Scope, mandate: Mandate, readiness: Readiness) -> Self {
        Self {
            cache: Cache::new(client.clone(), scope.clone()),
            balancers: Balancers::new(client.clone(), &scope.namespace),
            members: Poll::new(&client),
            workers: Poll::new(&client),
            load: Poll::new(&client),
            machine_events: Poll::new(&client),
            executor: Arc::new(Executor::new(client.clone(), &scope.namespace)),
            events: Events::new(client.clone(), &scope.namespace),
            failures: Failures::default(),
            contests: Contests::default(),
            telemetry: Telemetry::default(),
            client,
            scope,
            mandate,
            readiness,
        }
    }

    pub async fn run(mut self) -> anyhow::Result<()> {
        loop {
            let timer = METRICS.pass_seconds.with_label_values::<&str>(&[]).start_timer();
            let pause = self.pass().await.unwrap_or(LONGEST_SLEEP).min(LONGEST_SLEEP);
            timer.observe_duration();
            tokio::select! {
                () = self.cache.changed() => {}
                reports = self.balancers.changed() => reports.iter().for_each(|(step, error)| {
                    self.events.step(&step.reason.to_string(), &step.message(), error.as_ref().map(ToString::to_string).as_deref());
                }),
                () = self.members.changed() => {}
                () = self.workers.changed() => {}
                () = self.load.changed() => {}
                () = self.machine_events.changed() => {}
                () = self.mandate.changed() => {}
                () = sleep_until(Instant::now() + pause) => {}
            }
        }
    }

    /// Plans and acts once. Says how soon to do so again if nothing changes.
    async fn pass(&mut self) -> Option<Duration> {
        let mut started = Instant::now();
        self.cache.catch_up();
        let listings = self.cache.listings();
        let is_failed = |listing: &Listing| matches!(listing, Listing::Failed(_));
        // A mistyped remediator is the spec's fault, and status says so.
        let is_fine = |(source, listing): (&Source, &Listing)| {
            !is_failed(listing) || matches!(source, Source::RemediationTemplate | Source::Remediations)
        };
        self.readiness.set(listings.is_some_and(|listings| listings.iter().all(is_fine)));
        let listings = listings?.clone();
        let (mut control_plane, mut plan) = self.plan(&listings)?;

        telemetry::set_gauges(&plan, self.failures.is_lasting(STATUS_KEY));

        // The cache is good enough to report from, and to say when something was seen. Anything more is planned again
        // from live reads.
        if !self.has_work(&plan) {
            plan = report_alone(plan);
        } else {
            // A death is news that must not wait for a live read, which the same death can slow.
            let (old, new) = (&control_plane.status, &plan.status);
            let is_news = old.ready_replicas != new.ready_replicas || old.voters != new.voters;
            if is_news && !plan.changes_memory && !self.failures.is_pending(STATUS_KEY) {
                self.act(&control_plane, &mut report_alone(plan), started).await;
                started = Instant::now();
            }
            let reading = observe::read_live(&self.client, &self.scope, &listings);
            let (live, ()) = futures::future::join(reading, self.members.ask_now()).await;
            self.cache.catch_up();
            self.cache.advance_to(&live);
            if live
                .iter()
                .any(|(source, listing)| is_failed(listing) && !listings.get(source).is_some_and(is_failed))
            {
                // Those watches start over, and their first report sets off the next pass.
                return None;
            }
            (control_plane, plan) = self.plan(&live)?;
            telemetry::set_gauges(&plan, self.failures.is_lasting(STATUS_KEY));
        }
        let held_back =
            plan.steps.iter().filter_map(|step| self.contests.due_at(step)).filter(|due| *due > started);
        let until_contest = held_back.chain(self.contests.next_end(started)).min();
        let has_acted = self.act(&control_plane, &mut plan, started).await;
        let until_expiry = plan.expires_at.map(|time| (time - Utc::now()).to_std().unwrap_or_default());
        let until_contest = until_contest.map(|time| time.saturating_duration_since(Instant::now()));
        [has_acted.then_some(Duration::ZERO), until_expiry, until_contest, self.failures.next_retry(started)]
            .into_iter()
            .flatten()
            .min()
    }

    /// Gives nothing on a standby, and for a cluster that has not opted in.
    fn plan(&mut self, listings: &Listings) -> Option<(ControlPlane, Plan)> {
        let mut snapshot = observe::snapshot(listings, &self.scope, Utc::now());
        let control_plane = match (snapshot.control_plane.clone(), self.mandate.is_held()) {
            (Ok(Some(control_plane)), true) => control_plane,
            (Err(_), true) => {
                telemetry::report_unknown();
                return None;
            }
            _ => {
                self.balancers.follow(Default::default());
                self.members.follow(None);
                self.workers.follow(None);
                self.load.follow(None);
                self.machine_events.follow(None);
                self.telemetry.idle(listings.get(&Source::ControlPlane), self.mandate.is_held());
                return None;
            }
        };
        self.events.regarding(&control_plane.metadata);
        self.balancers.follow(plan::wanted_balancers(&snapshot, &control_plane));
        (snapshot.is_live, snapshot.watched_since) = (true, Some(self.client.in_contact_since()));
        snapshot.balancers = self.balancers.readings();
        self.members.follow(Members::wanted(&snapshot, &control_plane));
        snapshot.members = self.members.answer();
        let autoscaling = control_plane.spec.autoscaling.as_ref();
        self.workers.follow(autoscaling.map(WorkerCount::of));
        snapshot.workers = self.workers.answer();
        snapshot.node_metrics = self.load.answer().unwrap_or(NodeMetrics::Pending);
        self.machine_events.follow(OverdueEvents::wanted(&self.scope, &control_plane.status));
        snapshot.events = self.machine_events.answer().unwrap_or_default();
        snapshot.failed_steps = self.failures.messages();
        snapshot.contests = self.contests.reported(Instant::now());
        let plan = plan::plan(&snapshot, &control_plane);
        self.load.follow(plan.wants_load.then(|| Load::of(autoscaling)));
        Some((control_plane, plan))
    }

    fn has_work(&self, plan: &Plan) -> bool {
        plan.changes_memory
            || self.failures.is_pending(STATUS_KEY)
            || plan.steps.iter().any(|step| self.is_due(step))
            || plan.balancer_steps.iter().any(|step| self.balancers.would_take(step))
            || plan.leadership_move.iter().chain(&plan.removal).any(|step| self.failures.is_due(&step.key()))
    }

    fn is_due(&self, step: &Step) -> bool {
        self.failures.is_due(&step.key())
            && self.contests.due_at(step).is_none_or(|due| due <= Instant::now())
    }

    /// Stores the status, then takes the steps. Says whether that calls for another pass.
    async fn act(&mut self, control_plane: &ControlPlane, plan: &mut Plan, read_at: Instant) -> bool {
        plan.steps.retain(|step| self.is_due(step));
        if !self.mandate.is_held() {
            return false;
        }
        let has_moved = self.call_etcd(plan.leadership_move.as_ref(), read_at).await;
        let executor = self.executor.clone();
        let mut pass =
            Pass { reconciler: self, planned_from: control_plane, read_at, calls_for_another: has_moved };
        executor.carry_out(control_plane, plan, read_at, &mut pass).await;
        let calls_for_another = pass.calls_for_another;
        // Status holds the claim.
        let removal = plan.removal.as_ref().filter(|_| !self.failures.is_pending(STATUS_KEY));
        self.call_etcd(removal, read_at).await || calls_for_another
    }

    /// The live read shows B healthy, one of its other lists hangs, and B dies meanwhile. Releasing A would now cost
    /// quorum. So a step is dropped unless the watches' newest state gives the same one.
    fn is_overtaken(&mut self, step: &Step) -> bool {
        self.newest_plan().is_none_or(|plan| plan.steps.iter().all(|it| it.key() != step.key()))
    }

    fn newest_plan(&mut self) -> Option<Plan> {
        self.cache.catch_up();
        let listings = self.cache.listings()?.clone();
        Some(self.plan(&listings)?.1)
    }
}

struct Pass<'a> {
    reconciler: &'a mut Reconciler,
    planned_from: &'a ControlPlane,
    read_at: Instant,
    calls_for_another: bool,
}

impl Supervisor for Pass<'_> {
    fn status_stored(&mut self, plan: &Plan, reply: Result<Option<Value>, ApiError>) {
        let Reconciler { failures, events, telemetry, cache, mandate, balancers, .. } = &mut *self.reconciler;
        let before = &self.planned_from.status;
        let stored = match reply {
            Ok(stored) => stored,
            Err(error) => {
                if failures.record(STATUS_KEY, &error, error.is_conflict() || error.is_not_found()) {
                    events.step("StatusStored", "", Some(&error.to_string()));
                }
                return;
            }
        };
        // The gauges still say that status cannot be stored.
        self.calls_for_another |= failures.is_lasting(STATUS_KEY);
        failures.clear(STATUS_KEY);
        telemetry.note_stored(before, &plan.status, events);
        if let Some(stored) = stored {
            let wants_other_events = !plan::wanted_events(&plan.status).eq(plan::wanted_events(before));
            // The cache has the stored status from here on, so no watch will report it.
            self.calls_for_another |= plan.changes_memory || wants_other_events;
            cache.note_control_plane(stored);
        }
        // No resourceVersion guards a balancer, and the process may have been frozen since the last look.
        self.calls_for_another |= match self.read_at.elapsed() > OLDEST_EVIDENCE_FOR_BALANCERS {
            true => !plan.balancer_steps.is_empty(),
            false => mandate.is_held() && balancers.take(&plan.balancer_steps),
        };
    }

    fn may_take(&mut self, step: &Step) -> bool {
        if step.is_disruptive() && self.reconciler.mandate.is_held() && self.reconciler.is_overtaken(step) {
            tracing::info!(step = step.key(), "the cluster has changed since it was read; planning again");
            self.calls_for_another = true;
            return false;
        }
        self.reconciler.mandate.is_held() && self.reconciler.is_due(step)
    }

    fn step_taken(&mut self, step: &Step, result: Result<(), ApiError>) {
        let Reconciler { failures, events, contests, cache, .. } = &mut *self.reconciler;
        let reason = step.reason.to_string();
        let Err(error) = result else {
            self.calls_for_another = true;
            failures.clear(&step.key());
            let listing = cache.listings().and_then(|listings| listings.get(&source_of(step.kind)));
            contests.note(
                step,
                listing.and_then(|listing| listing.last_writer_of(&step.name)),
                Instant::now(),
            );
            return events.step(&reason, &step.message(Tense::Done), None);
        };
        // Someone else was first, which the next plan sees.
        let was_overtaken =
            error.is_conflict() || (error.is_not_found() && !matches!(step.write, Write::Create(_)));
        if failures.record(&step.key(), &error, was_overtaken) {
            events.step(&reason, &step.message(Tense::Done), Some(&error.to_string()));
        }
    }
}

fn report_alone(plan: Plan) -> Plan {
    Plan { steps: Vec::new(), balancer_steps: Vec::new(), leadership_move: None, removal: None, ..plan }
}

fn source_of(kind: Kind) -> Source {
    match kind {
        Kind::ControlPlane => Source::ControlPlane,
        Kind::Machine => Source::Machines,
        Kind::MachineSet => Source::MachineSets,
        Kind::ControlPlaneMachineSet => Source::ControlPlaneMachineSet,
        Kind::MachineHealthCheck => Source::HealthChecks,
        Kind::RepairTemplate => Source::RepairTemplate,
        Kind::Node => Source::Nodes,
        Kind::IPAddressClaim => Source::AddressClaims,
        Kind::IPAddress => Source::Addresses,
        Kind::Remediation(_) => Source::Remediations,
    }
}
