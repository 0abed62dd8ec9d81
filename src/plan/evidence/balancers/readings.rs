//! How the masters stand in the load balancers.

use std::collections::{BTreeMap, BTreeSet};

use quorate_api::{
    FormerMachine, Party, PoolSeat, TargetState, TargetStatus, Time, Truth, WaitingFor, condition,
};

use super::{
    seats::seats_in,
    targets::{KnownPool, Leaver, leaver_at, serves, standing_across, still_serves},
    wanted::{self, belongs_in, depends_on, last_seen_in},
};
use crate::{
    model::{BalancerError, BalancerId, BalancerReading, ControlPlane, Drains, Pool, Snapshot},
    plan::{
        evidence::{master::Master, roster::Roster},
        terms::{Clock, Reason, Subject, Wait, clock},
    },
};

const UNMANAGE: &str =
    "If something else keeps the balancer, set spec.loadBalancers.management to Unmanaged.";

#[derive(Default)]
pub struct Balancers<'a> {
    /// The pools whose targets are known, and can be matched with the masters.
    pub pools: Vec<KnownPool<'a>>,
    /// What status has to remember of the pools.
    pub seats: Vec<PoolSeat>,
    /// The balancers that cannot be read or changed.
    pub unreachable: Vec<Wait>,
    /// The balancers that quorate has no credentials for. They hold nothing up, since OpenShift's provider
    /// still does the basics.
    pub without_access: Vec<Wait>,
    /// The balancers that this process has yet to hear from. Status keeps what it said of them, so that a
    /// restart writes nothing, but nothing is decided on that.
    pub unanswered: Vec<String>,
    /// What status says is waited for, while there is no newer word of a balancer.
    pub earlier_waits: Vec<Wait>,
    /// What the readings lack, and what the balancers cannot do.
    pub caveats: Vec<String>,
    /// By Machine name.
    placements: BTreeMap<String, Vec<Placement>>,
    /// When each released master's time to drain is up, while that is still ahead.
    drain_deadlines: BTreeMap<String, Time>,
    /// The former masters that some balancer may still hold.
    lingering: BTreeSet<String>,
    managed: usize,
    /// Set for a reader that calls no balancer, and goes by what the controller stored.
    stored: Option<&'a ControlPlane>,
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
        control_plane: &ControlPlane,
        roster: &Roster,
        clock: &Clock,
    ) -> Self {
        let wanted = wanted::balancers(control_plane, roster);
        let mut balancers = Self { managed: wanted.len(), ..Self::default() };
        let leavers = roster.masters.iter().filter(|master| master.is_released() && !still_serves(master));
        for master in leavers.filter(|_| !wanted.is_empty()) {
            let released = master.released_at.unwrap_or(clock.now());
            let start = master
                .drained_at
                .filter(|_| master.down_since().is_none())
                .map_or(released, |it| it.max(released));
            let deadline = clock::after(start, control_plane.spec.load_balancers.drain_timeout().as_delta());
            if !clock.has_reached(deadline) {
                balancers.drain_deadlines.insert(master.name().into(), deadline);
            }
        }
        let stored_seats = &control_plane.status.pool_seats;
        for balancer in &wanted {
            let name = balancer.to_string();
            let (pools, binds) = balancers.take_in(balancer, snapshot.balancers.get(balancer), roster);
            let know = |pool: &'a Pool| {
                let seats = pool.purpose.map(|_| seats_in(pool, &name, roster, stored_seats));
                KnownPool { balancer: balancer.clone(), pool, seats: seats.unwrap_or_default() }
            };
            let pools: Option<Vec<_>> = pools.map(|pools| pools.iter().map(know).collect());
            for master in &roster.masters {
                balancers.place(master, balancer, pools.as_deref(), binds, control_plane);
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
            balancers.seats.clone_from(stored_seats);
        }
        if !balancers.unanswered.is_empty() {
            // A drain whose time ran out while no controller ran is over, and not overdue.
            let is_over = |it: &WaitingFor| {
                it.party == Party::Clock && it.deadline.is_some_and(|it| clock.has_reached(it))
            };
            balancers.earlier_waits =
                earlier_waits(control_plane.status.waits.iter().filter(|it| !is_over(it)));
        }
        balancers
    }

    /// For a reader that calls no balancer.
    pub fn as_stored(control_plane: &'a ControlPlane) -> Self {
        let reason = Reason::LoadBalancerUnreachable;
        let earlier_waits = earlier_waits(control_plane.status.waits.iter());
        let mut unreachable: Vec<_> =
            earlier_waits.iter().filter(|it| it.reason == reason).cloned().collect();
        // Release 0.1.0 stores only the condition.
        let synced = control_plane.status.condition(condition::LOAD_BALANCERS_SYNCED);
        let failing = synced.filter(|it| it.status == Truth::False && it.reason == reason.to_string());
        if let Some(failing) = failing.filter(|_| unreachable.is_empty()) {
            unreachable.push(is_unreachable(Subject::control_plane(), failing.message.clone()));
        }
        let seats = control_plane.status.pool_seats.clone();
        Self { stored: Some(control_plane), unreachable, earlier_waits, seats, ..Self::default() }
    }

    fn check_stored_wait(&self, master: &Master, reason: Reason) -> Result<(), Wait> {
        let Some(status) = self.stored.map(|it| &it.status) else { return Ok(()) };
        let (subject, machine) =
            (Subject::from(master), status.machines.iter().find(|it| it.name == master.name()));
        // Release 0.1.0 stores only each Machine's own.
        let own = machine.and_then(|it| it.waiting_for.as_ref()).filter(|it| it.subject.is_empty());
        let listed = status.waits.iter().filter(|it| it.subject == subject.as_str());
        listed.chain(own).find_map(|it| relay(reason, it)).map_or(Ok(()), Err)
    }

    fn place(
        &mut self,
        master: &Master,
        balancer: &BalancerId,
        pools: Option<&[KnownPool]>,
        binds: bool,
        control_plane: &ControlPlane,
    ) {
        let name = balancer.to_string();
        let was_held = last_seen_in(master, control_plane).any(|seen| *seen == name);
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
                    || (belongs_in(master, balancer) && was_expected(master, &name, control_plane))
            }
        };
        if is_held || is_expected || depends_on(master, balancer) {
            let placement = Placement { status: TargetStatus { name, state }, cause, is_expected, binds };
            self.placements.entry(master.name().into()).or_default().push(placement);
        }
    }

    fn add_pools(&mut self, balancer: &BalancerId, pools: Vec<KnownPool<'a>>, roster: &Roster) {
        for target in pools.iter().flat_map(|known| &known.pool.targets) {
            if let Some(Leaver::Former(former)) = leaver_at(target, balancer, roster) {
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
        reading: Option<&'a BalancerReading>,
        roster: &Roster,
    ) -> (Option<&'a [Pool]>, bool) {
        let Some(reading) = reading else {
            self.unanswered.push(balancer.to_string());
            return (None, true);
        };
        let is_named = roster.masters.iter().any(|master| depends_on(master, balancer));
        let (pools, problem) = match &reading.contents {
            Ok(contents) => {
                self.caveats
                    .extend(contents.caveat.iter().map(|it| format!("Load balancer {balancer}: {it}.")));
                (Some(&contents.pools[..]), reading.change_error.as_ref())
            }
            // It never existed, or was dropped from the Machines and then deleted.
            Err(BalancerError::NotFound(_)) if !is_named => (Some(&[][..]), None),
            Err(error) => (None, Some(error)),
        };
        let Some(problem) = problem else { return (pools, true) };
        let message = format!("Load balancer {balancer}: {problem}.");
        let lacks_access = matches!(problem, BalancerError::NoAccess(_));
        let subject = Subject::new("LoadBalancer", balancer);
        if lacks_access {
            let problem = Reason::LoadBalancerNoAccess.about(subject, message);
            self.without_access.push(problem.accepted("Give quorate credentials for it."));
        } else {
            self.unreachable.push(is_unreachable(subject, message));
        }
        (pools, !lacks_access)
    }

    /// Set while a live master has time left to drain.
    pub fn may_drain_until(&self, master: &Master) -> Option<Time> {
        let is_live = master.node.is_some() && master.down_since().is_none();
        self.drain_deadlines.get(master.name()).copied().filter(|_| is_live)
    }

    /// Whether a released master is in a balancer that it has yet to start leaving.
    pub fn keep(&self, master: &Master) -> bool {
        let binds = |stored: &&ControlPlane| {
            let synced = stored.status.condition(condition::LOAD_BALANCERS_SYNCED);
            synced.is_none_or(|it| it.reason != Reason::LoadBalancerNoAccess.to_string())
        };
        let is_stored = self.stored.filter(binds).is_some_and(|it| last_seen_in(master, it).next().is_some());
        still_serves(master) && (is_stored || self.holding(master).is_some())
    }

    fn holding(&self, master: &Master) -> Option<&TargetStatus> {
        let held = self.binding(master).map(|it| &it.status).find(|it| it.state != TargetState::Absent);
        held.filter(|_| !master.addresses.is_empty())
    }

    /// Fails while a balancer may still send to a released master, until `drainTimeout` is up.
    pub fn check_drained(&self, master: &Master) -> Result<(), Wait> {
        self.check_stored_wait(master, Reason::LoadBalancerDraining)?;
        // A dead master ends no connection, and HAProxy 2.6 cannot be made to drop one that its client has closed.
        let gets_nothing =
            |it: &Placement| matches!(it.status.state, TargetState::Absent | TargetState::Draining);
        if master.down_since().is_some() && self.binding(master).all(gets_nothing) {
            return Ok(());
        }
        let Some((deadline, target)) = self.drain_deadlines.get(master.name()).zip(self.holding(master))
        else {
            return Ok(());
        };
        let message = format!(
            "{} is {} in load balancer {}. It goes once it is out, or at {}.",
            master.name(),
            target.state,
            target.name,
            clock::show(*deadline)
        );
        Err(Reason::LoadBalancerDraining.about(master, message).ends_at(*deadline))
    }

    /// Fails until every balancer is known to send to this master.
    pub fn check_serving(&self, master: &Master) -> Result<(), Wait> {
        self.check_targets(master, serves)
    }

    /// Fails for a master that a balancer is known not to send to, unless its admin has switched it off.
    pub fn check_in_service(&self, master: &Master) -> Result<(), Wait> {
        self.check_targets(master, |state| !matches!(state, TargetState::Unhealthy | TargetState::Absent))
    }

    fn check_targets(&self, master: &Master, is_in_order: fn(TargetState) -> bool) -> Result<(), Wait> {
        self.check_stored_wait(master, Reason::LoadBalancerOutOfStep)?;
        let mut expected = self.binding(master).filter(|it| it.is_expected);
        let Some(Placement { status, cause, .. }) = expected.find(|it| !is_in_order(it.status.state)) else {
            return Ok(());
        };
        let message = format!("{} is {} in load balancer {}.", master.name(), status.state, status.name);
        let (message, remedy) = match cause {
            Some(cause) => (format!("{message} {cause}"), format!("{cause} {UNMANAGE}")),
            None => (message, format!("Check that master's API server, and its firewall. {UNMANAGE}")),
        };
        Err(Reason::LoadBalancerOutOfStep.about(master, message).waits_its_turn(Party::Cloud, remedy))
    }

    /// Fails unless every balancer answers and takes changes.
    pub fn check_reachable(&self) -> Result<(), Wait> {
        if let Some(name) = self.unanswered.first() {
            let message = format!("Load balancer {name} has not answered yet.");
            return Err(is_unreachable(Subject::new("LoadBalancer", name), message));
        }
        self.unreachable.first().map_or(Ok(()), |wait| Err(wait.clone()))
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
fn was_expected(master: &Master, balancer: &str, control_plane: &ControlPlane) -> bool {
    let status = &control_plane.status;
    match status.machines.iter().find(|stored| stored.name == master.name()) {
        Some(stored) => stored.load_balancers.iter().any(|target| target.name == balancer),
        None => status.pool_seats.iter().any(|seat| seat.load_balancer == balancer),
    }
}

fn is_unreachable(subject: Subject, message: String) -> Wait {
    let remedy = format!("Check the pods' route to it, the cluster's proxy and the credentials. {UNMANAGE}");
    Reason::LoadBalancerUnreachable.about(subject, message).waits_its_turn(Party::Cloud, remedy)
}

fn earlier_waits<'a>(stored: impl Iterator<Item = &'a WaitingFor>) -> Vec<Wait> {
    let reasons =
        [Reason::LoadBalancerUnreachable, Reason::LoadBalancerOutOfStep, Reason::LoadBalancerDraining];
    stored.filter_map(|wait| reasons.iter().find_map(|reason| relay(*reason, wait))).collect()
}

fn relay(reason: Reason, stored: &WaitingFor) -> Option<Wait> {
    let (kind, name) = stored.subject.split_once('/').unwrap_or_default();
    let relayed = || reason.about(Subject::new(kind, name), &stored.message).relays(stored);
    (stored.reason == reason.to_string()).then(relayed)
}
