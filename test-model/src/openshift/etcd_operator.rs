//! How the etcd operator treats members: its gates, its hook, the voter list and its cache of their health.

use quorate::model::ETCD_HOOK;

use super::reaction::Reaction;
use crate::{
    state::host::{Host, Id, Member},
    state::revisions::Pending,
    state::settings::Operator,
    state::world::World,
};

impl World {
    pub fn etcd_operator_reactions(&self) -> Vec<Reaction> {
        use Reaction::*;
        let mut reactions = Vec::new();
        let mut offer = |is_enabled: bool, reaction| reactions.extend(is_enabled.then_some(reaction));
        let may_publish = self.operator != Operator::UpTo4_17 || self.quorum_check_passes();
        offer((!self.voter_list_is_current() || self.voter_list_names_nodes) && may_publish, VotersPublished);
        offer(!self.has_budget, BudgetReturns);
        // While a Node is behind, nothing reads the cache.
        let is_stale = self.operator.has_revisions()
            && self.revisions.cache_shows_a_spare_member
            && !self.is_fault_tolerant();
        offer(is_stale && !self.any_node_is_behind(), HealthCacheExpires);
        for host in &self.hosts {
            let (id, is_member) = (host.id, host.member != Member::None);
            // etcd takes no second member with the same peer URL.
            let is_new_to_etcd =
                || self.members().all(|it| it.id != id && (it.place.is_none() || it.place != host.place));
            let waits_to_join = host.has_static_pod && host.has_node && host.node_deleted_at.is_none();
            offer(waits_to_join && is_new_to_etcd() && self.may_join(host), LearnerAdded(id));
            offer(self.may_promote(host), Promoted(id));
            offer(is_member && self.removes(host, self.any_node_is_behind()), MemberRemoved(id));
            offer(host.guard_is_late(), GuardNotices(id));
            // Without a Node the drain is skipped, and the hook with it.
            let is_held = host.machine.as_ref().is_some_and(|machine| {
                machine.status.node_ref.is_some() && machine.spec.lifecycle_hooks.has_etcd_hook()
            });
            offer(
                is_held && host.is_deleting() && !is_member && self.machine_api_works(),
                EtcdHookRemoved(id),
            );
        }
        reactions
    }

    pub fn voter_list_is_current(&self) -> bool {
        self.hosts.iter().all(|host| host.is_listed == (host.member == Member::Voter))
    }

    pub fn members(&self) -> impl Iterator<Item = &Host> {
        self.hosts.iter().filter(|host| host.member != Member::None)
    }

    fn may_join(&self, host: &Host) -> bool {
        let is_welcome = !host.is_deleting() && self.members().all(Host::is_live_member);
        // A removed member's etcd exits, and a hung kubelet does not start it again.
        host.node_is_ready() && (is_welcome || self.operator == Operator::Hostile)
    }

    pub fn may_promote(&self, host: &Host) -> bool {
        host.member == Member::Learner && host.is_live_member() && self.may_join(host)
    }

    /// With no Running master the operator takes the Machine API for broken.
    fn machine_api_works(&self) -> bool {
        self.hosts.iter().filter_map(Host::undeleted).any(|machine| machine.status.phase == "Running")
    }

    pub fn removes(&self, host: &Host, sees_a_node_behind: bool) -> bool {
        let gates_are_open = match self.operator {
            Operator::Hostile => return host.machine.is_none(),
            Operator::UpTo4_17 => !sees_a_node_behind,
            Operator::In4_18 => true,
            Operator::From4_19 => !sees_a_node_behind && self.voter_list_is_current(),
        };
        if !gates_are_open || !self.machine_api_works() {
            return false;
        }
        // It matches members to Machines by address.
        let is_taken_over =
            || self.hosts.iter().any(|it| it.has_node && it.place.is_some() && it.place == host.place);
        let Some(machine) = &host.machine else {
            return host.is_listed && !host.has_node && !is_taken_over();
        };
        let (voters, live) = (self.voters(), self.live_voters());
        let may_shrink = voters >= self.installed && live > self.installed / 2;
        let is_next = if self.members().all(Host::is_live_member) {
            voters > self.installed
        } else {
            !host.is_live_member()
        };
        host.is_deleting()
            && machine.spec.lifecycle_hooks.has_etcd_hook()
            && (host.member == Member::Learner || (may_shrink && is_next))
    }

    /// The operator counts learners too.
    pub fn is_fault_tolerant(&self) -> bool {
        let healthy = self.members().filter(|host| host.is_live_member()).count();
        healthy > self.members().count() / 2 + 1
    }

    /// What a new revision needs.
    pub fn quorum_check_passes(&self) -> bool {
        self.any_node_is_behind() || self.revisions.cache_shows_a_spare_member
    }

    pub fn refresh_health_cache(&mut self) {
        self.revisions.cache_shows_a_spare_member =
            self.is_fault_tolerant() || !self.operator.has_revisions();
    }

    pub fn add_learner(&mut self, id: Id) {
        let has_revisions = self.operator.has_revisions();
        let host = self.host_mut(id);
        (host.member, host.is_starting) = (Member::Learner, has_revisions);
    }

    pub fn remove_member(&mut self, id: Id) {
        let host = self.host_mut(id);
        (host.member, host.is_starting) = (Member::None, false);
    }

    pub fn remove_etcd_hook(&mut self, id: Id) {
        self.edit_machine(id, |machine| {
            machine.spec.lifecycle_hooks.pre_drain.retain(|hook| hook.name != ETCD_HOOK)
        });
    }

    pub fn publish_voters(&mut self) {
        self.write_voter_list(false);
    }

    /// By name it has every master Node, whether that votes or not.
    pub fn write_voter_list(&mut self, names_nodes: bool) {
        let belongs = |host: &Host| if names_nodes { host.has_node } else { host.member == Member::Voter };
        // The API servers go by the addresses alone.
        if self.hosts.iter().any(|host| host.is_listed != belongs(host)) {
            self.start_kube_revisions();
        }
        self.hosts.iter_mut().for_each(|host| host.is_listed = belongs(host));
        self.voter_list_names_nodes = names_nodes;
        // Up to 4.17 the quorum check comes before this write, and none comes after it.
        self.call_for_revision(if self.operator == Operator::UpTo4_17 {
            Pending::Certain
        } else {
            Pending::IfSafe
        });
    }
}
