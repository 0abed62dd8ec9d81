//! Between two replacements, a control plane's future does not depend on what its Machines are called, or on how many
//! came before them. So after a fault has been absorbed, the rest of a rollout is searched once, not once for each way
//! there.
//!
//! Slots are not interchangeable: quorate and the installer both take them in order.

use quorate_api::ReplacementStep;

use crate::{
    state::host::{GuardPod, Host},
    state::revisions::{KubePods, Pending},
    state::site::Platform,
    state::stored::{hash_of, hash_of_json},
    state::world::World,
};

impl World {
    /// Equal for states at rest that differ only in names and history. None for any other state.
    pub fn shape_at_rest(&self) -> Option<u64> {
        let (control_plane, revisions) = (self.control_plane.as_ref()?, &self.revisions);
        let status = &control_plane.status;
        let is_calm =
            (revisions.pending, revisions.target(), revisions.kube) == (Pending::No, None, KubePods::Calm);
        let is_at_rest = is_calm
            && !(revisions.has_stale_certificates || self.voter_list_names_nodes)
            && self.site.platform == Platform::Cloud
            && self.stalled.writes() == 0
            && self.breach.is_none()
            && !self.has_work()
            && self.hosts.iter().map(|host| host.id.0).eq(status.slots.iter().copied())
            && status
                .replacements()
                .all(|it| it.new_machine.is_empty() && it.step == ReplacementStep::Starting)
            && status.claim.is_none();
        let masters = is_at_rest.then(|| self.hosts.iter().map(|host| self.shape_of(host)))?;
        let starting: Vec<_> = status.replacements().map(|it| (it.slot, it.cause, it.attempt)).collect();
        let memory = (starting, &status.rollback, &status.growth, &status.autoscaling, &status.first_tries);
        Some(hash_of((
            masters.collect::<Option<Vec<_>>>()?,
            hash_of_json((&control_plane.metadata, &control_plane.spec, memory)),
            (&self.sets, self.refuses_machines),
            self.fingerprint_of_circumstances(),
        )))
    }

    /// None unless the master is well.
    fn shape_of(&self, host: &Host) -> Option<u64> {
        let machine = host.undeleted().filter(|it| !it.has_failed())?;
        let is_well = host.is_live_voter()
            && host.is_listed
            && host.node_is_ready()
            && (host.node_is_kept, host.node_deleted_at) == (true, None)
            && (host.guard, host.guard_fails) == (GuardPod::Ready, false)
            && host.revision.is_some() == self.operator.has_revisions()
            && !self.is_behind(host)
            && host.request.is_none()
            && !host.has_repair_request;
        let (meta, is_installers) = (&machine.metadata, host.id.1 == 0);
        is_well.then(|| {
            hash_of_json((
                &machine.spec,
                &meta.labels,
                &meta.annotations,
                &meta.owner_references,
                is_installers,
            ))
        })
    }
}
