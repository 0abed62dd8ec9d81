//! What a fake cloud holds, whichever API it is asked through.

use std::collections::BTreeMap;
use std::sync::Weak;
use std::time::{Duration, Instant};

use super::specs::SpecCheck;
use crate::lock::lock;
use crate::state::instance::Power;
use crate::world::World;

/// A fake's state, which a test may read and change.
#[derive(Default)]
pub struct State {
    /// The password, key or projected token that the cloud accepts.
    pub secret: String,
    /// AWS's deregistration delay, and the connection draining timeout of GCP's backend service.
    pub drain: Duration,
    /// GCP's description leaves open whether a removal shows the drain. Otherwise it does not, which is the harder case.
    pub operations_last_for_the_drain: bool,
    /// How long a new target takes to pass its checks, where the API reports health.
    pub warm_up: Duration,
    /// The state and the reason that AWS's target groups give for a target, in place of its own.
    pub health: BTreeMap<String, (&'static str, &'static str)>,
    /// How many of the next calls find that STS cannot reach the identity provider.
    pub identity_provider_outages: u32,
    /// Azure's VMs, besides the instances of a connected sandbox.
    pub other_vms: Vec<String>,
    /// The rules of Azure's balancers have no health probe.
    pub lacks_probes: bool,
    /// The credentials have no role in the resource group of Azure's subnet.
    pub lacks_the_networks_role: bool,
    /// Each reply has the first text replaced by the second.
    pub misspelling: Option<(&'static str, &'static str)>,
    /// Where a call or a reply broke the cloud's description of its API. Dropping the cloud fails while there is any.
    pub violations: Vec<String>,
    /// A call that holds one of these texts is refused for lack of permission.
    pub denied: Vec<&'static str>,
    /// How many of the next calls are throttled.
    pub throttles: u32,
    /// No call is answered.
    pub hangs: bool,
    /// Operations end in an error, and change nothing.
    pub fails_operations: bool,
    /// How many of the next updates find that someone else has just changed the resource.
    pub rival_updates: u32,
    pub calls: Vec<Call>,
    /// To the endpoint or to the proxy.
    pub connections: usize,
    /// The hosts that the proxy was asked for.
    pub tunnels: Vec<String>,
    /// Every target that there has been, oldest first.
    pub members: Vec<Member>,
    /// Whether each operation has been asked about, and whether it succeeds.
    pub(super) operations: Vec<(bool, bool)>,
    pub(super) spec_check: SpecCheck,
    pub(super) world: Weak<World>,
    pub(super) versions: BTreeMap<String, u32>,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub at: Instant,
    /// The method, the path with its query, and the body.
    pub text: String,
}

#[derive(Clone, Debug)]
pub struct Member {
    pub pool: String,
    pub id: String,
    pub serves_from: Instant,
    /// When it last got a new connection.
    pub taken_out_at: Option<Instant>,
    /// When the balancer stops sending to it.
    pub gone_at: Option<Instant>,
}

impl State {
    /// Those that get traffic, draining ones included.
    pub(super) fn reached(&self, pool: &str) -> impl Iterator<Item = &Member> {
        let now = Instant::now();
        self.members.iter().filter(move |it| it.pool == pool && it.gone_at.is_none_or(|gone| now < gone))
    }

    pub(super) fn listed(&self, pool: &str) -> Vec<String> {
        self.reached(pool).filter(|it| it.gone_at.is_none()).map(|it| it.id.clone()).collect()
    }

    pub(super) fn holds(&self, pool: &str, id: &str) -> bool {
        self.listed(pool).iter().any(|member| member == id)
    }

    pub(super) fn add(&mut self, pool: &str, id: &str) {
        if !self.holds(pool, id) {
            let serves_from = Instant::now() + self.warm_up;
            self.members.push(Member {
                pool: pool.into(),
                id: id.into(),
                serves_from,
                taken_out_at: None,
                gone_at: None,
            });
        }
    }

    pub(super) fn take_out(&mut self, pool: &str, id: &str, drain: Duration) {
        let now = Instant::now();
        for member in
            self.members.iter_mut().filter(|it| it.pool == pool && it.id == id && it.gone_at.is_none())
        {
            (member.taken_out_at, member.gone_at) = (member.taken_out_at.or(Some(now)), Some(now + drain));
        }
    }

    /// Every VM that there has been, and whether it is still there. Its NIC outlives it.
    pub(super) fn vms(&self) -> Vec<(String, bool)> {
        let instances = self.world.upgrade().map(|world| lock(&world.hardware).instances.clone());
        let masters = instances.into_iter().flatten().map(|it| (it.machine, it.power != Power::Terminated));
        self.other_vms.iter().map(|vm| (vm.clone(), true)).chain(masters).collect()
    }

    /// Gives the operation's number.
    pub(super) fn start_operation(&mut self) -> usize {
        self.operations.push((false, !self.fails_operations));
        self.operations.len() - 1
    }

    /// Whether it succeeded. At the first look it is still under way.
    pub(super) fn outcome(&mut self, number: &str) -> Option<bool> {
        let is_draining = self.operations_last_for_the_drain
            && self.members.iter().any(|it| it.gone_at > Some(Instant::now()));
        let (was_seen, succeeds) =
            &mut self.operations[number.parse::<usize>().expect("an operation's number")];
        (std::mem::replace(was_seen, true) && !is_draining).then_some(*succeeds)
    }

    pub(super) fn access_token(&self) -> String {
        format!("token-for-{}", self.secret)
    }

    pub(super) fn throttle(&mut self) -> bool {
        let throttles = self.throttles;
        self.throttles = throttles.saturating_sub(1);
        throttles > 0
    }

    pub(super) fn denies(&self, call: &str) -> bool {
        self.denied.iter().any(|text| call.contains(text))
    }
}
