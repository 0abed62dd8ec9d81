//! How the etcd operator adds, promotes and removes members.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::Value;

use super::etcd_checks::{has_hook, has_static_pod, machine_api_works};
use super::timer::Timer;
use crate::config::{Config, EtcdMode, Mode, Release};
use crate::lock::lock;
use crate::objects::object::Object;
use crate::state::cluster::{Cluster, has_address};
use crate::state::faults::{EtcdStep, Faults};
use crate::state::instance::{Instance, Power};
use crate::state::member::{Change, Member};
use crate::state::operand::Operand;
use crate::world::World;

/// Since when each member has had neither a Machine nor a Node.
#[derive(Default)]
struct Orphans(HashMap<u64, Instant>);

impl Orphans {
    fn update(&mut self, cluster: &Cluster) {
        let owners = [cluster.masters(), cluster.master_nodes()].concat();
        // At start-up the first masters vote before their Machines list an address.
        let orphans = cluster.members.iter().filter(|member| {
            cluster.machine(&member.machine).is_none()
                && !owners.iter().any(|owner| has_address(owner, member))
        });
        self.0 = orphans
            .map(|member| (member.id, self.0.get(&member.id).copied().unwrap_or_else(Instant::now)))
            .collect();
    }

    fn for_at_least(&self, member: &Member, delay: Duration) -> bool {
        self.0.get(&member.id).is_some_and(|since| since.elapsed() >= delay)
    }
}

/// The controllers that change the member list.
#[derive(Default)]
pub struct Members {
    orphans: Orphans,
    health_checks: Timer,
}

impl Members {
    /// Returns whether the change was a removal.
    pub async fn make_one_change(&mut self, world: &World) -> Result<bool> {
        let cluster = world.cluster();
        self.orphans.update(&cluster);
        let change = next_change(world, &cluster, &self.orphans);
        // Removing a voter takes several health checks, and each waits 30 s for a member that is down. A Node that
        // falls behind meanwhile calls the removal off.
        let is_slow = |id| cluster.voting_members().any(|member| member.id == id && !member.is_live);
        let waits = !world.config.is_hostile() && matches!(change, Some(Change::Remove(id)) if is_slow(id));
        let has_waited = self.health_checks.has_held_for(world, waits, world.config.pace.dead_member_removal);
        if waits && !has_waited {
            return Ok(false);
        }
        lock(&world.faults).etcd_operator_has_just_started = false;
        let Some(change) = change else { return Ok(false) };
        world.change_members(change).await?;
        self.health_checks = Timer::default();
        world.host.log(format!("EtcdOperator: {change:?}"));
        Ok(matches!(change, Change::Remove(_)))
    }
}

pub fn is_being_promoted(world: &World, cluster: &Cluster, member: &Member) -> bool {
    !member.is_voter
        && matches!(next_change(world, cluster, &Orphans::default()), Some(Change::Promote(id)) if id == member.id)
}

fn next_change(world: &World, cluster: &Cluster, orphans: &Orphans) -> Option<Change> {
    let etcd = cluster.operator(Operand::Etcd);
    let configured = |field: &str| etcd["spec"][field]["controlPlane"]["replicas"].as_u64();
    let desired = configured("unsupportedConfigOverrides").or(configured("observedConfig"));
    let desired = desired.map_or(world.config.masters, |replicas| replicas as usize);
    let operator =
        Operator { cluster, config: &world.config, faults: &lock(&world.faults), orphans, desired };
    let removal = operator.removal().map(|member| Change::Remove(member.id));
    removal.or_else(|| operator.growth(world.most_learners(desired)))
}

struct Operator<'a> {
    cluster: &'a Cluster,
    config: &'a Config,
    faults: &'a Faults,
    orphans: &'a Orphans,
    desired: usize,
}

impl<'a> Operator<'a> {
    fn growth(&self, most_learners: usize) -> Option<Change> {
        let cluster = self.cluster;
        let is_careful = !self.config.is_hostile();
        if is_careful && cluster.members.iter().any(|member| !member.is_live) {
            return None;
        }
        let needs_hook = is_careful && machine_api_works(cluster);
        let may = |step, name: &str| {
            let is_fit = |machine: &Value| !machine.is_deleting() && (has_hook(machine) || !needs_hook);
            self.faults.allows(step, name) && cluster.machine(name).map_or(!needs_hook, is_fit)
        };
        let learners: Vec<_> = cluster.members.iter().filter(|member| !member.is_voter).collect();
        // Nothing caps the voters: a stray master is promoted like any other.
        if let Some(learner) =
            learners.iter().find(|member| member.is_live && may(EtcdStep::Promote, &member.machine))
        {
            return Some(Change::Promote(learner.id));
        }
        let newcomer = cluster.instances.iter().find(|instance| {
            instance.is_master
                && instance.power == Power::On
                // A predecessor's member at the same address passes for its own.
                && cluster.members.iter().all(|member| member.address != instance.address)
                && cluster.node_of(&instance.machine).is_some_and(|node| node.is("Ready") && !node.is_deleting())
                && has_static_pod(cluster, instance)
                && passes_its_init_container(cluster, instance)
                // etcd catches up here long before an API server has started. Without this wait, the
                // last old master could be gone before any new one serves the API.
                && (instance.is_serving || self.config.mode == Mode::Light)
                && may(EtcdStep::Join, &instance.machine)
        })?;
        (learners.len() < most_learners).then_some(Change::AddLearner(newcomer.address))
    }

    fn removal(&self) -> Option<&'a Member> {
        let cluster = self.cluster;
        let mut members = cluster.members.iter().filter(|member| self.may_remove(member));
        if let EtcdMode::Hostile { removal_delay } = self.config.etcd_mode {
            return members.find(|member| self.orphans.for_at_least(member, removal_delay));
        }
        // It reads the addresses in `etcd-endpoints`, and not their keys.
        let listed = addresses_in(cluster.listed_endpoints());
        let is_rolling = cluster.is_behind(Operand::Etcd) && !self.faults.etcd_operator_has_just_started;
        let is_gated = match self.config.release {
            Release::UpTo4_17 => is_rolling,
            Release::Only4_18 => false,
            Release::From4_19 => is_rolling || listed != addresses_in(&cluster.endpoints()),
        };
        if is_gated || !machine_api_works(cluster) {
            return None;
        }
        // It looks for these in `etcd-endpoints`, so it never finds a learner.
        let is_abandoned = |member: &Member| {
            listed.contains(member.address.to_string().as_str())
                && !member.is_live
                && self.orphans.for_at_least(member, Duration::ZERO)
        };
        members
            .find(|member| is_abandoned(member) || !member.is_voter && self.is_waiting_to_leave(member))
            .or_else(|| self.voter_to_remove())
    }

    fn voter_to_remove(&self) -> Option<&'a Member> {
        let cluster = self.cluster;
        let voters = cluster.voting_members().count();
        let healthy = cluster.voting_members().filter(|member| member.is_live).count();
        if voters < self.desired || healthy <= self.desired / 2 {
            return None;
        }
        let mut candidates: Vec<_> = cluster
            .voting_members()
            .filter(|member| self.is_waiting_to_leave(member) && self.may_remove(member))
            .collect();
        // While any member is unhealthy, only an unhealthy one may go.
        if cluster.members.iter().any(|member| !member.is_live) {
            candidates.retain(|member| !member.is_live);
        } else if voters == self.desired {
            return None;
        }
        let order = &self.faults.removal_order;
        candidates
            .into_iter()
            .min_by_key(|member| order.iter().position(|name| *name == member.machine).unwrap_or(usize::MAX))
    }

    fn is_waiting_to_leave(&self, member: &Member) -> bool {
        self.cluster
            .masters()
            .iter()
            .any(|machine| machine.is_deleting() && has_hook(machine) && has_address(machine, member))
    }

    fn may_remove(&self, member: &Member) -> bool {
        self.faults.allows(EtcdStep::Remove, &member.machine)
    }
}

fn addresses_in(endpoints: &Value) -> BTreeSet<&str> {
    endpoints.as_object().into_iter().flatten().map(|(_, address)| address.text()).collect()
}

fn passes_its_init_container(cluster: &Cluster, instance: &Instance) -> bool {
    let revisions = &cluster.revisions[Operand::Etcd as usize];
    cluster.operator(Operand::Etcd).is_null()
        || instance
            .static_pod(Operand::Etcd)
            .is_some_and(|pod| revisions.knows_node(pod.revision, &instance.node))
}
