//! How the masters stand in the load balancers.

use std::collections::{BTreeMap, BTreeSet};

use quorate_api::{FormerMachine, LoadBalancers, PoolSeat, TargetState, TargetStatus, Time};

use super::{
    seats::seats_in,
    targets::{KnownPool, TargetOwner, departing_owner_of, standing_across, still_serves},
    wanted::{self, belongs_in, depends_on, last_seen_in},
};
use crate::{
    model::{BalancerError, BalancerId, BalancerReading, Drains, Pool, Snapshot},
    plan::{
        evidence::{master::Master, roster::Roster},
        ledger::{Echo, Echoes, Ledger},
        terms::{Clock, clock},
    },
};

#[derive(Clone, Copy)]
pub enum Trouble<'a> {
    Failing(&'a BalancerId, &'a BalancerError),
    Unanswered { balancer: &'a str },
    Draining { master: &'a str, target: &'a TargetStatus, until: Time },
    OutOfStep { master: &'a str, target: &'a TargetStatus, cause: Option<&'static str> },
    Echoed(Echo<'a>),
}

#[derive(Default)]
pub struct Balancers<'a> {
    /// The pools whose targets are known, and can be matched with the masters.
    pub pools: Vec<KnownPool<'a>>,
    /// What status has to remember of the pools.
    pub seats: Vec<PoolSeat>,
    /// The balancers that cannot be read or changed.
    pub unreachable: Vec<Trouble<'a>>,
    /// The balancers that quorate has no credentials for. They hold nothing up, since OpenShift's provider
    /// still does the basics.
    pub without_access: Vec<Trouble<'a>>,
    /// The balancers that this process has yet to hear from. Status keeps what it said of them, so that a
    /// restart writes nothing, but nothing is decided on that.
    pub unanswered: Vec<String>,
    /// What status says is waited for, while there is no newer word of a balancer.
    pub echoed: Vec<Trouble<'a>>,
    /// What the readings lack, and what the balancers cannot do.
    pub caveats: Vec<(&'a BalancerId, &'a str)>,
    /// By Machine name.
    placements: BTreeMap<String, Vec<Placement>>,
    /// When each released master's time to drain is up, while that is still ahead.
    drain_deadlines: BTreeMap<String, Time>,
    /// The former masters that some balancer may still hold.
    lingering: BTreeSet<String>,
    managed: usize,
    /// Set for a reader that calls no balancer, and goes by what the controller stored.
    echoes: Option<Echoes<'a>>,
    /// For that reader, the masters that some balancer held.
    last_seen_held: Vec<&'a str>,
}

/// One master in one balancer.
struct Placement {
    status: TargetStatus,
    cause: Option<&'static str>,
    /// Whether the balancer should send to it.
    is_expected: bool,
    /// Whether anything may wait on it.
    binds: bool,
}

impl<'a> Balancers<'a> {
    pub fn gather(
        snapshot: &'a Snapshot,
        spec: &LoadBalancers,
        ledger: &Ledger<'a>,
        roster: &Roster,
        clock: &Clock,
    ) -> Self {
        let wanted = wanted::balancers(spec, ledger, roster);
        let mut balancers = Self { managed: wanted.len(), ..Self::default() };
        let leavers = roster.masters.iter().filter(|master| master.is_released() && !still_serves(master));
        for master in leavers.filter(|_| !wanted.is_empty()) {
            let released = master.released_at.unwrap_or(clock.now());
            let start = master
                .drained_at
                .filter(|_| master.down_since().is_none())
                .map_or(released, |it| it.max(released));
            let deadline = clock::after(start, spec.drain_timeout().as_delta());
            if !clock.has_reached(deadline) {
                balancers.drain_deadlines.insert(master.name().into(), deadline);
            }
        }
        let stored_seats = ledger.memory.pool_seats;
        for balancer in &wanted {
            let name = balancer.to_string();
            let (pools, binds) =
                balancers.take_in(balancer, snapshot.balancers.get_key_value(balancer), roster);
            let know = |pool: &'a Pool| {
                let seats = pool.purpose.map(|_| seats_in(pool, &name, roster, stored_seats));
                KnownPool { balancer: balancer.clone(), pool, seats: seats.unwrap_or_default() }
            };
            let pools: Option<Vec<_>> = pools.map(|pools| pools.iter().map(know).collect());
            for master in &roster.masters {
                balancers.place(master, balancer, pools.as_deref(), binds, ledger);
            }
            // Without the Machines and Nodes, every target would look left behind.
            match pools.filter(|_| snapshot.machines.is_ok() && snapshot.nodes.is_ok()) {
                Some(pools) => balancers.add_pools(balancer, pools, roster),
                None => {
                    balancers.lingering.extend(roster.former.iter().map(|former| former.name.clone()));
                    balancers
                        .seats
                        .extend(stored_seats.iter().filter(|seat| seat.load_balancer == name).cloned());
                }
            }
        }
        if snapshot.machines.is_err() {
            balancers.seats = stored_seats.to_vec();
        }
        if !balancers.unanswered.is_empty() {
            balancers.echoed = ledger.echoes.unexpired(clock).map(Trouble::Echoed).collect();
        }
        balancers
    }

    /// For a reader that calls no balancer.
    pub fn as_stored(ledger: &Ledger<'a>) -> Self {
        let was_held = |targets: &[TargetStatus]| targets.iter().any(|it| it.state != TargetState::Absent);
        Self {
            echoes: Some(ledger.echoes),
            last_seen_held: ledger
                .seen
                .masters
                .iter()
                .filter(|it| was_held(it.load_balancers))
                .map(|it| it.name)
                .collect(),
            unreachable: ledger.echoes.unreachable().map(Trouble::Echoed).collect(),
            echoed: ledger.echoes.all().map(Trouble::Echoed).collect(),
            seats: ledger.memory.pool_seats.to_vec(),
            ..Self::default()
        }
    }

    fn place(
        &mut self,
        master: &Master,
        balancer: &BalancerId,
        pools: Option<&[KnownPool]>,
        binds: bool,
        ledger: &Ledger,
    ) {
        let name = balancer.to_string();
        let was_held = last_seen_in(master, ledger).any(|seen| *seen == name);
        let (mut state, cause) =
            pools.map_or((TargetState::Unknown, None), |pools| standing_across(master, pools));
        let drains_unseen = pools.into_iter().flatten().any(|known| known.pool.drains == Drains::Unseen);
        if state == TargetState::Absent && drains_unseen && was_held && self.may_drain_until(master).is_some()
        {
            state = TargetState::Draining;
        }
        let is_held = if pools.is_some() { state != TargetState::Absent } else { was_held };
        let is_expected = match pools {
            Some(pools) => pools.iter().any(|known| known.is_for(master)),
            None => {
                depends_on(master, balancer)
                    || (belongs_in(master, balancer) && was_expected(master, &name, ledger))
            }
        };
        if is_held || is_expected || depends_on(master, balancer) {
            let placement = Placement { status: TargetStatus { name, state }, cause, is_expected, binds };
            self.placements.entry(master.name().into()).or_default().push(placement);
        }
    }

    fn add_pools(&mut self, balancer: &BalancerId, pools: Vec<KnownPool<'a>>, roster: &Roster) {
        for target in pools.iter().flat_map(|known| &known.pool.targets) {
            if let Some(TargetOwner::Former(former)) = departing_owner_of(target, balancer, roster) {
                self.lingering.insert(former.name.clone());
            }
        }
        self.seats.extend(pools.iter().flat_map(|known| &known.seats).cloned());
        self.pools.extend(pools);
    }

    /// Notes what is wrong with a reading. Gives its pools if they are known, and whether anything may wait
    /// on the balancer.
    fn take_in(
        &mut self,
        balancer: &BalancerId,
        reading: Option<(&'a BalancerId, &'a BalancerReading)>,
        roster: &Roster,
    ) -> (Option<&'a [Pool]>, bool) {
        let Some((balancer, reading)) = reading else {
            self.unanswered.push(balancer.to_string());
            return (None, true);
        };
        let is_named = roster.masters.iter().any(|master| depends_on(master, balancer));
        let (pools, problem) = match &reading.contents {
            Ok(contents) => {
                self.caveats.extend(contents.caveat.iter().map(|it| (balancer, it.as_ref())));
                (Some(&contents.pools[..]), reading.change_error.as_ref())
            }
            // It never existed, or was dropped from the Machines and then deleted.
            Err(BalancerError::NotFound(_)) if !is_named => (Some(&[][..]), None),
            Err(error) => (None, Some(error)),
        };
        let Some(problem) = problem else { return (pools, true) };
        let lacks_access = matches!(problem, BalancerError::NoAccess(_));
        let troubles = if lacks_access { &mut self.without_access } else { &mut self.unreachable };
        troubles.push(Trouble::Failing(balancer, problem));
        (pools, !lacks_access)
    }

    /// Set while a live master has time left to drain.
    pub fn may_drain_until(&self, master: &Master) -> Option<Time> {
        let is_live = master.node.is_some() && master.down_since().is_none();
        self.drain_deadlines.get(master.name()).copied().filter(|_| is_live)
    }

    /// Whether a released master is in a balancer that it has yet to start leaving.
    pub fn still_hold(&self, master: &Master) -> bool {
        let is_stored =
            self.echoes.is_some_and(|it| !it.lack_access()) && self.last_seen_held.contains(&master.name());
        still_serves(master) && (is_stored || self.holding(master).is_some())
    }

    fn holding(&self, master: &Master) -> Option<&TargetStatus> {
        let held = self.binding(master).map(|it| &it.status).find(|it| it.state != TargetState::Absent);
        held.filter(|_| !master.addresses.is_empty())
    }

    /// Fails while a balancer may still send to a released master, until `drainTimeout` is up.
    pub fn check_drained<'s>(&'s self, master: &'s Master) -> Result<(), Trouble<'s>> {
        if let Some(echo) = self.echoes.and_then(|it| it.draining(master.name())) {
            return Err(Trouble::Echoed(echo));
        }
        // A dead master ends no connection, and HAProxy 2.6 cannot be made to drop one that its client has closed.
        let gets_nothing =
            |it: &Placement| matches!(it.status.state, TargetState::Absent | TargetState::Draining);
        if master.down_since().is_some() && self.binding(master).all(gets_nothing) {
            return Ok(());
        }
        match self.drain_deadlines.get(master.name()).zip(self.holding(master)) {
            Some((&until, target)) => Err(Trouble::Draining { master: master.name(), target, until }),
            None => Ok(()),
        }
    }

    /// Fails until every balancer is known to send to this master.
    pub fn check_serving<'s>(&'s self, master: &'s Master) -> Result<(), Trouble<'s>> {
        self.check_targets(master, TargetState::serves)
    }

    /// Fails for a master that a balancer is known not to send to, unless its admin has switched it off.
    pub fn check_in_service<'s>(&'s self, master: &'s Master) -> Result<(), Trouble<'s>> {
        self.check_targets(master, |state| !matches!(state, TargetState::Unhealthy | TargetState::Absent))
    }

    fn check_targets<'s>(
        &'s self,
        master: &'s Master,
        is_in_order: fn(TargetState) -> bool,
    ) -> Result<(), Trouble<'s>> {
        if let Some(echo) = self.echoes.and_then(|it| it.out_of_step(master.name())) {
            return Err(Trouble::Echoed(echo));
        }
        match self.binding(master).find(|it| it.is_expected && !is_in_order(it.status.state)) {
            Some(it) => {
                Err(Trouble::OutOfStep { master: master.name(), target: &it.status, cause: it.cause })
            }
            None => Ok(()),
        }
    }

    /// Fails unless every balancer answers and takes changes.
    pub fn check_reachable(&self) -> Result<(), Trouble<'_>> {
        let unanswered = self.unanswered.first().map(|balancer| Trouble::Unanswered { balancer });
        unanswered.or(self.unreachable.first().copied()).map_or(Ok(()), Err)
    }

    pub fn is_cleared(&self, former: &FormerMachine) -> bool {
        former.cleared || (self.manages_any() && !self.lingering.contains(&former.name))
    }

    pub fn manages_any(&self) -> bool {
        self.managed > 0
    }

    pub fn states_of(&self, master: &Master) -> impl Iterator<Item = &TargetStatus> {
        self.placements.get(master.name()).into_iter().flatten().map(|placement| &placement.status)
    }

    fn binding(&self, master: &Master) -> impl Iterator<Item = &Placement> {
        self.placements.get(master.name()).into_iter().flatten().filter(|placement| placement.binds)
    }
}

/// A master that status does not list yet is expected wherever another has a seat.
fn was_expected(master: &Master, balancer: &str, ledger: &Ledger) -> bool {
    match ledger.sighting_of(master.name()) {
        Some(stored) => stored.load_balancers.iter().any(|target| target.name == balancer),
        None => ledger.memory.pool_seats.iter().any(|seat| seat.load_balancer == balancer),
    }
}
