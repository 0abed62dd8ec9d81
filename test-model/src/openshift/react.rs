//! What OpenShift's controllers and the cloud do, one small event at a time and in any order.

use quorate::plan::in_memory::OpenShift;

use super::reaction::Reaction;
use crate::{
    state::host::{Host, Member},
    state::settings::{Operator, Routine},
    state::site::Platform,
    state::world::World,
};

impl World {
    pub fn reactions(&self) -> Vec<Reaction> {
        let starting = self.hosts.iter().filter(|host| host.is_starting && host.is_on() && !host.is_broken);
        let mut reactions: Vec<_> = starting.map(|host| Reaction::EtcdStarted(host.id)).collect();
        reactions.extend(self.hibernation_reactions());
        // Without quorum the API is down, and every controller with it.
        if self.has_quorum() {
            reactions.extend(self.controller_reactions());
        }
        reactions
    }

    pub fn controller_reactions(&self) -> Vec<Reaction> {
        let mut reactions = self.machine_api_reactions();
        reactions.extend(self.site_reactions());
        reactions.extend(self.remediator_reactions());
        reactions.extend(self.etcd_operator_reactions());
        reactions.retain(|it| *it != Reaction::BudgetReturns || self.routine != Routine::WithoutGuards);
        reactions.extend(self.installer_reactions());
        reactions
    }

    pub fn react(&mut self, reaction: Reaction) {
        use Reaction::*;
        match reaction {
            SetReconciles(slot) => self.sets[slot].clone().iter().for_each(|set| self.reconcile(set)),
            GarbageCollected(id) => self.delete_by_controller(id, "the garbage collector"),
            HealthCheckAsks(id) | HealthCheckWithdraws(id) => self.host_mut(id).has_repair_request ^= true,
            HealthCheckDeletes(id) => {
                self.breach.get_or_insert(format!("no surprise: the health check deleted {id:?}"));
                self.delete_machine(id);
            }
            ShutsDown(id) => self.shut_down(id),
            Wakes(id) => self.wake(id),
            Placed(id) => self.place(id),
            Wiped(place) => self.finish_wiping(place),
            AddressesCollected => self.collect_addresses(),
            Provisioned(id) => self.provision(id),
            DeathShows(id) => self.show_death(id),
            InstanceMissed(id) => self.miss_instance(id),
            CloudDeletesNode(id) => self.delete_node(id),
            Drained(id) => self.drain(id),
            Terminated(id) => self.terminate(id),

            Fenced(id) => self.fence(id),
            FencedNodeDeleted(id) => self.delete_fenced_node(id),
            RebootCures(id) => self.end_reboot(id, true),
            RebootFails(id) => self.end_reboot(id, false),

            LearnerAdded(id) => self.add_learner(id),
            Promoted(id) => self.host_mut(id).member = Member::Voter,
            MemberRemoved(id) => self.remove_member(id),
            EtcdHookRemoved(id) => self.remove_etcd_hook(id),
            VotersPublished => self.publish_voters(),
            BudgetReturns => self.has_budget = true,
            GuardNotices(id) => self.host_mut(id).update_guard(),
            HealthCacheExpires => self.refresh_health_cache(),

            NodeObserved(id) => self.observe_node(id),
            RevisionMade => self.make_revision(),
            LastRevisionMade => self.make_last_revision(),
            InstallerTargets(id) => self.target(id),
            InstallerRestarts(id) => self.install(id),
            EtcdStarted(id) => self.host_mut(id).is_starting = false,
            InstallerDone(id) => self.finish_install(id),
            KubeRevisionsEnd => self.end_kube_revisions(),
        }
    }

    /// Follows every event, so that states that mean the same are the same.
    pub fn normalize(&mut self) {
        for host in self.hosts.iter_mut().filter(|host| host.machine.is_none() && !host.has_node) {
            let Host { id, place, member, is_listed, left_alive, .. } = *host;
            *host = Host { place, member, is_listed, left_alive, ..Host::gone(id) };
        }
        self.hosts
            .retain(|it| it.machine.is_some() || it.has_node || it.member != Member::None || it.is_listed);
        self.renumber_revisions();
        self.update_routine();
        // A request is of no further use once its Machine is deleted.
        self.hosts.iter_mut().for_each(|host| host.has_repair_request &= host.undeleted().is_some());
        // 4.18 takes a deleting member that only restarts for dead. The way back from two voters needs a further spare.
        self.had_a_fault |=
            self.operator == Operator::In4_18 && self.site.platform != Platform::Cloud && self.voters() < 3;
        self.keep_health_cache();
    }

    pub fn keep_health_cache(&mut self) {
        let (is_tolerant, revisions) = (self.is_fault_tolerant(), &mut self.revisions);
        revisions.cache_shows_a_spare_member |= is_tolerant;
        revisions.cache_expires_during_install &=
            !is_tolerant && revisions.cache_shows_a_spare_member && revisions.target().is_some();
    }

    /// For a trace. A master that is behind has a `<`, and the installer's target a `*`.
    pub fn sketch(&self) -> String {
        let sketch = |host: &Host| {
            let behind = if self.is_behind(host) { "<" } else { "" };
            let target = if self.revisions.target() == Some(host.id) { "*" } else { "" };
            format!("{}{behind}{target}", host.sketch())
        };
        self.hosts.iter().map(sketch).collect::<Vec<_>>().join(" ")
    }
}
