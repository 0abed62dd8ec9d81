//! Revisions of the static pods, as library-go's node, revision and installer controllers roll them out.
//!
//! Only the order of etcd's revisions matters, so they are renumbered from 1 after every event. The three
//! other operators cannot cost quorum, and roll together.

use super::reaction::Reaction;
use crate::{
    state::host::{Host, Id},
    state::revisions::{Installer, KubePods, Pending},
    state::world::World,
};

impl World {
    pub fn installer_reactions(&self) -> Vec<Reaction> {
        use Reaction::*;
        if !self.operator.has_revisions() {
            return Vec::new();
        }
        let unobserved = self.hosts.iter().filter(|host| host.has_node && host.revision.is_none());
        let mut reactions: Vec<_> = unobserved.map(|host| NodeObserved(host.id)).collect();
        let is_due = match self.revisions.pending {
            Pending::No => false,
            Pending::IfSafe => self.quorum_check_passes(),
            Pending::Certain => true,
        };
        reactions.extend(is_due.then_some(RevisionMade));
        let is_calm = self.revisions.pending == Pending::No && !self.any_node_is_behind();
        let is_last_due = self.revisions.has_stale_certificates && is_calm && self.quorum_check_passes();
        reactions.extend(is_last_due.then_some(LastRevisionMade));
        reactions.extend(match self.revisions.installer {
            Installer::Idle => self.next_target().map(InstallerTargets),
            Installer::Installing(id) => {
                // A guard notices within 15 s, a remediator begins at once, and an installer pod takes 40.
                let has_taken_its_time =
                    !self.hosts.iter().any(|it| it.guard_is_late() || it.is_about_to_be_fenced())
                        && self.restart_that_races_a_promotion().is_none();
                (self.host(id).node_is_ready() && has_taken_its_time).then_some(InstallerRestarts(id))
            }
            Installer::Awaiting(id) => self.host(id).pod_is_ready().then_some(InstallerDone(id)),
        });
        let all_are_up = self.hosts.iter().all(|host| !host.has_node || host.node_is_ready());
        // Their end changes no decision while etcd's own revision has further to go.
        let matters = self.hosts.iter().filter(|host| self.is_behind(host)).count() <= 1;
        reactions.extend(
            (self.revisions.kube == KubePods::Rolling && all_are_up && matters).then_some(KubeRevisionsEnd),
        );
        reactions
    }

    /// The installer moves on once a learner has caught up. Its promotion takes a moment and an installer pod
    /// 40 s, so where their order decides quorum, the other order is a fault.
    pub fn restart_that_races_a_promotion(&self) -> Option<Id> {
        let Installer::Installing(id) = self.revisions.installer else { return None };
        let would_cost_quorum = self.host(id).is_live_voter() && !self.has_a_voter_to_spare();
        (would_cost_quorum && self.hosts.iter().any(|host| self.may_promote(host))).then_some(id)
    }

    pub fn is_behind(&self, host: &Host) -> bool {
        host.revision.is_some_and(|revision| revision != self.revisions.latest)
    }

    pub fn any_node_is_behind(&self) -> bool {
        self.hosts.iter().any(|host| self.is_behind(host))
    }

    /// It starts with a Node that has no static pod, or else the oldest unready one, or else the oldest. If
    /// that one needs nothing, it goes down the list. It never asks whether etcd can spare the restart.
    fn next_target(&self) -> Option<Id> {
        let mut nodes: Vec<_> = self.hosts.iter().filter(|host| host.revision.is_some()).collect();
        if self.revisions.is_listed_backwards {
            nodes.reverse();
        }
        let rank = |host: &Host| (host.has_static_pod, host.pod_looks_ready(), host.revision);
        let first = (0..nodes.len()).min_by_key(|index| rank(nodes[*index]))?;
        nodes.rotate_left(first);
        nodes.into_iter().find(|host| self.is_behind(host)).map(|host| host.id)
    }

    pub fn observe_node(&mut self, id: Id) {
        self.host_mut(id).revision = Some(0);
        // A new Node has all the certificates written afresh.
        self.revisions.has_stale_certificates = false;
        self.call_for_revision(Pending::IfSafe);
        self.start_kube_revisions();
    }

    pub fn stop_counting(&mut self, id: Id) {
        if self.host_mut(id).revision.take().is_some() {
            self.call_for_revision(Pending::IfSafe);
            self.revisions.has_stale_certificates = true;
        }
        if self.revisions.target() == Some(id) {
            self.revisions.installer = Installer::Idle;
        }
        if self.revisions.kube == KubePods::StuckOn(id) {
            self.revisions.kube = KubePods::Rolling;
        }
    }

    pub fn call_for_revision(&mut self, pending: Pending) {
        if self.operator.has_revisions() {
            self.revisions.pending = self.revisions.pending.max(pending);
        }
    }

    /// The installer stays on its Node, and starts over there.
    pub fn make_revision(&mut self) {
        let revisions = &mut self.revisions;
        (revisions.latest, revisions.pending) = (revisions.latest + 1, Pending::No);
        revisions.installer = revisions.target().map_or(Installer::Idle, Installer::Installing);
        self.hosts.iter_mut().for_each(|host| host.node_is_in_a_revision |= host.revision.is_some());
    }

    pub fn make_last_revision(&mut self) {
        self.revisions.has_stale_certificates = false;
        self.make_revision();
    }

    pub fn target(&mut self, id: Id) {
        self.revisions.installer = Installer::Installing(id);
        self.revisions.cache_expires_during_install = self.revisions.cache_shows_a_spare_member;
    }

    pub fn install(&mut self, id: Id) {
        self.host_mut(id).start_static_pod();
        self.revisions.installer = Installer::Awaiting(id);
    }

    pub fn finish_install(&mut self, id: Id) {
        self.host_mut(id).revision = Some(self.revisions.latest);
        self.revisions.installer = Installer::Idle;
        self.revisions.cache_shows_a_spare_member &= !self.revisions.cache_expires_during_install;
        self.reset_stored_progress();
    }

    /// Real revision numbers only grow, so quorate sees each install as progress. The model renumbers them, and their sum
    /// could equal the one in status. So the stored sum is reset.
    fn reset_stored_progress(&mut self) {
        let Some(control_plane) = &mut self.control_plane else { return };
        control_plane.edit(|it| {
            it.status.revisions.iter_mut().filter(|it| it.kind == "Etcd").for_each(|it| it.reached = 0);
        });
    }

    pub fn start_kube_revisions(&mut self) {
        if self.operator.has_revisions() && self.revisions.kube == KubePods::Calm {
            self.revisions.kube = KubePods::Rolling;
        }
    }

    pub fn end_kube_revisions(&mut self) {
        self.revisions.kube = KubePods::Calm;
        for host in &mut self.hosts {
            (host.has_api_server, host.is_known_to_the_api) = (host.revision.is_some(), host.is_listed);
        }
    }

    pub fn renumber_revisions(&mut self) {
        let revisions = self.hosts.iter().filter_map(|host| host.revision).chain([self.revisions.latest]);
        let in_use = revisions.fold(1_u32, |bits, revision| bits | 1 << revision);
        let renumber = |revision: &mut u8| *revision = (in_use & ((1 << *revision) - 1)).count_ones() as u8;
        self.hosts.iter_mut().flat_map(|host| &mut host.revision).for_each(renumber);
        renumber(&mut self.revisions.latest);
    }
}
