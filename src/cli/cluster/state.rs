//! The state of a cluster at one moment, live or from files.

use anyhow::{Context, Result, anyhow, ensure};
use chrono::{TimeDelta, Utc};
use quorate_api::{Time, Workers, names};
use serde_json::Value;
use tokio::time::Instant;

use super::{
    args::ClusterArgs,
    files::Dump,
    identity::{Identity, without_login},
    last_seen::LastSeen,
    reach::{self, Unreachable},
};
use crate::{
    cli::terminal::tell,
    client::{Client, Connection, Query, Resource, Terminal},
    controller::LEASE_NAME,
    model::{ControlPlane, ControlPlaneMachineSet, Meta, Scope, Snapshot},
    observe::{self, Listing, Listings, OverdueEvents, Question, Source},
    plan::preview,
    platform,
};

pub struct Live {
    /// The ControlPlane as it was when the cluster was reached.
    first_answer: Option<Listing>,
    pub client: Client,
    connection: Connection,
    pub scope: Scope,
    /// Its infrastructure name is the one that was last seen, if any.
    pub identity: Identity,
}

#[derive(Clone)]
pub struct ClusterState {
    pub identity: Identity,
    pub snapshot: Snapshot,
    /// The stored one or, before opting in, an empty one.
    pub control_plane: ControlPlane,
    pub is_opted_in: bool,
    pub has_crd: bool,
    pub origin: Origin,
}

#[derive(Clone)]
pub enum Origin {
    /// None when the Lease cannot be read.
    Live { has_fresh_lease: Option<bool> },
    Files {
        time: Option<Time>,
        lacks: Vec<&'static str>,
        /// Whether some of that is evidence about etcd.
        lacks_evidence: bool,
    },
}

impl Live {
    /// Fails within seconds, and with the likely cause, if the cluster does not answer.
    pub async fn connect(cluster: &ClusterArgs) -> Result<Self> {
        let connection = cluster.connection().resolved()?;
        let (identity, started) = (Identity::of(&connection), Instant::now());
        let live = Self::reach_aloud(&connection, cluster.scope(), started + reach::PATIENCE).await;
        live.map_err(|it| it.with_remedy(&identity)).with_context(|| identity.to_string())
    }

    /// Says what it is trying, unless the answer comes at once.
    pub async fn reach_aloud(
        connection: &Connection,
        scope: Scope,
        deadline: Instant,
    ) -> Result<Self, Unreachable> {
        let seconds = reach::PATIENCE.as_secs();
        let say = || tell(&format!("Waiting up to {seconds} s for an answer: {}", Identity::of(connection)));
        Self::reach(connection, scope, deadline, say).await
    }

    /// The deadline covers the login too. Where a person may be asked for that, the cluster's time starts after it.
    pub async fn reach(
        connection: &Connection,
        scope: Scope,
        deadline: Instant,
        when_slow: impl FnOnce(),
    ) -> Result<Self, Unreachable> {
        let patience = deadline - Instant::now();
        let client = Client::connect(connection, deadline).await?;
        let deadline =
            if connection.terminal == Terminal::Lent { Instant::now() + patience } else { deadline };
        let identity = Identity { server: Some(without_login(&client.server())), ..Identity::of(connection) };
        let mut live = Self { client, connection: connection.clone(), scope, identity, first_answer: None };
        live.first_answer =
            reach::check(&live.client, connection, &live.control_plane(), deadline, when_slow).await?;
        Ok(live)
    }

    /// For a command that reads no state. If the name cannot be read, the command goes on without it.
    pub async fn with_infrastructure_name(mut self) -> Self {
        let infrastructure = self.client.find(&Query::all(Resource::INFRASTRUCTURES).named("cluster")).await;
        let infrastructure = infrastructure.ok().flatten().unwrap_or_default();
        self.identity.infrastructure_name =
            infrastructure["status"]["infrastructureName"].as_str().map(Into::into);
        self
    }

    pub fn query(&self, resource: Resource, name: &str) -> Query {
        Query::all(resource).within(&self.scope.namespace).named(name)
    }

    pub fn control_plane(&self) -> Query {
        self.query(Resource::CONTROL_PLANES, names::CONTROL_PLANE)
    }

    pub fn lease(&self) -> Query {
        self.query(Resource::LEASES, LEASE_NAME)
    }

    pub async fn listings(&self) -> Listings {
        observe::read_live(&self.client, &self.scope, &Listings::new()).await
    }

    /// As the command found it, which usually takes no further request.
    pub async fn control_plane_at_first(&self) -> Result<Option<ControlPlane>> {
        match self.first_answer.clone() {
            Some(listing) => self.decode_control_plane(listing),
            None => self.read_control_plane().await,
        }
    }

    pub async fn read_control_plane(&self) -> Result<Option<ControlPlane>> {
        self.decode_control_plane(Listing::read(&self.client, &self.control_plane()).await)
    }

    fn decode_control_plane(&self, listing: Listing) -> Result<Option<ControlPlane>> {
        let snapshot =
            observe::snapshot(&Listings::from([(Source::ControlPlane, listing)]), &self.scope, Utc::now());
        snapshot.control_plane.map_err(|unreadable| anyhow!(unreadable.0))
    }

    pub async fn read_state(&self) -> Result<ClusterState> {
        let (lease, every_worker) = (self.lease(), Workers::default());
        let (listings, lease, workers, node_metrics) = tokio::join!(
            self.listings(),
            Listing::read(&self.client, &lease),
            observe::count_workers(&self.client, &every_worker),
            observe::read_load(&self.client)
        );
        let has_fresh_lease = lease.resource_version().map(|_| lease.objects().any(lease_is_fresh));
        let mut state =
            ClusterState::of(&listings, &self.scope, Utc::now(), Origin::Live { has_fresh_lease })
                .with_context(|| self.identity.to_string())?;
        state.identity = self.identity.clone().named_by(&state.snapshot);
        (state.snapshot.workers, state.snapshot.node_metrics) = (Some(workers), node_metrics);
        if state.worker_filter() != every_worker {
            self.count_workers(&mut state).await;
        }
        // It is only a help to `recover`, and a home folder that cannot be written must not fail a command.
        drop(LastSeen::update(&state.snapshot, &self.connection));
        let (namespace, usual) = (&self.scope.namespace, names::NAMESPACE);
        ensure!(
            namespace == usual
                || state.is_opted_in
                || !state.snapshot.machines.as_ref().is_ok_and(Vec::is_empty),
            "namespace {namespace} has neither a master Machine nor a ControlPlane. Check -n, or leave it out for {usual}"
        );
        let status = preview::overview(&state.as_controller_sees_it(), &state.control_plane).status;
        if let Some(events) = OverdueEvents::wanted(&self.scope, &status) {
            state.snapshot.events = events.ask(&self.client, None).await;
        }
        Ok(state)
    }

    /// Counts the Nodes that the state's spec asks for.
    pub async fn count_workers(&self, state: &mut ClusterState) {
        state.snapshot.workers = Some(observe::count_workers(&self.client, &state.worker_filter()).await);
    }
}

pub fn lease_is_fresh(lease: &Value) -> bool {
    let spec = &lease["spec"];
    let renewed = spec["renewTime"].as_str().and_then(|time| time.parse::<Time>().ok());
    let duration = spec["leaseDurationSeconds"].as_i64().and_then(TimeDelta::try_seconds);
    spec["holderIdentity"].as_str().is_some_and(|holder| !holder.is_empty())
        && renewed.zip(duration).is_some_and(|(renewed, duration)| Utc::now() - renewed < duration)
}

impl ClusterState {
    /// The controller counts workers only for autoscaling, so a failed count matters only then.
    pub fn as_controller_sees_it(&self) -> Snapshot {
        let workers = self.control_plane.spec.autoscaling.as_ref().and(self.snapshot.workers.clone());
        Snapshot { workers, ..self.snapshot.clone() }
    }

    pub fn active_cpms(&self) -> Option<&ControlPlaneMachineSet> {
        self.snapshot.control_plane_machine_set.iter().flatten().find(|set| set.is_active())
    }

    pub fn machine_metadata(&mut self) -> impl Iterator<Item = &mut Meta> {
        self.snapshot.machines.iter_mut().flatten().map(|machine| &mut machine.metadata)
    }

    /// Which Nodes count as workers.
    pub fn worker_filter(&self) -> Workers {
        self.control_plane.spec.autoscaling.as_ref().map(|it| it.workers.clone()).unwrap_or_default()
    }

    pub fn of_dump(dump: &Dump, scope: &Scope, at: Option<Time>) -> Result<Self> {
        let mut listings = dump.listings(scope);
        let holds =
            |listings: &Listings, source| listings.get(&source).is_some_and(|it| it.objects().count() > 0);
        let mut lacks = Vec::new();
        for (source, what) in [(Source::Nodes, "master Nodes"), (Source::Guards, "guard pods")] {
            if !holds(&listings, source) {
                lacks.push(what);
                // Files without Nodes must not read as three dead masters. A preview of opting in needs neither kind.
                if holds(&listings, Source::ControlPlane) {
                    listings.insert(source, Listing::Failed(format!("The files hold no {what}. Add them.")));
                }
            }
        }
        let lacks_evidence = !lacks.is_empty();
        let masters = listings.get(&Source::Machines).into_iter().flat_map(Listing::objects);
        let has_claims =
            masters.flat_map(|it| platform::pool_entries(&it["spec"]["providerSpec"]["value"])).count() > 0;
        for (source, what, is_used) in [
            (Source::Hosts, "BareMetalHosts", listings.contains_key(&Source::Hosts)),
            (Source::AddressClaims, "IPAddressClaims", has_claims),
            (Source::Addresses, "IPAddresses", has_claims),
        ] {
            if is_used && !holds(&listings, source) {
                lacks.push(what);
                listings.insert(source, Listing::Failed(format!("The files hold no {what}. Add them.")));
            }
        }
        let time = at.or(dump.time);
        let mut state = Self::of(
            &listings,
            scope,
            time.unwrap_or_else(Utc::now),
            Origin::Files { time, lacks, lacks_evidence },
        )?;
        state.snapshot.workers = Some(dump.count_workers(&state.worker_filter()));
        state.snapshot.events.clone_from(&dump.events);
        Ok(state)
    }

    fn of(listings: &Listings, scope: &Scope, now: Time, origin: Origin) -> Result<Self> {
        let is_live = matches!(origin, Origin::Live { .. });
        let snapshot = Snapshot { is_live, ..observe::snapshot(listings, scope, now) };
        let stored = snapshot.control_plane.clone().map_err(|unreadable| anyhow!(unreadable.0))?;
        let metadata = Meta {
            name: names::CONTROL_PLANE.into(),
            generation: 1,
            creation_timestamp: now,
            ..Meta::default()
        };
        Ok(Self {
            identity: Identity::default().named_by(&snapshot),
            is_opted_in: stored.is_some(),
            control_plane: stored.unwrap_or(ControlPlane { metadata, ..ControlPlane::default() }),
            has_crd: listings.get(&Source::ControlPlane) != Some(&Listing::NotServed),
            snapshot,
            origin,
        })
    }
}
