//! The Machine API's controllers, the garbage collector and the cloud.

use quorate::{model::*, plan::in_memory::OpenShift};
use quorate_api::names;
use serde_json::json;

use super::reaction::Reaction;
use crate::{
    state::host::{GuardPod, Host, Id, Member, Power, node_name, unique_name},
    state::revisions::RevisionState,
    state::settings::{Demand, Operator, Routine, SOLD_OUT},
    state::site::{Platform, Site},
    state::stored::{CLUSTER_ID, CURRENT, NOW, Stored, at, from_json},
    state::world::{Unsent, World},
};

impl World {
    /// Masters as an installer leaves them, and a new ControlPlane.
    pub fn installed(slots: usize, operator: Operator, platform: Platform, spares: u8) -> Self {
        let metadata =
            Meta { name: names::CONTROL_PLANE.into(), resource_version: CURRENT.into(), ..Meta::default() };
        let mut world = Self {
            operator,
            installed: slots,
            site: Site::new(platform, slots),
            hosts: Vec::new(),
            revisions: RevisionState::at_rest(),
            made: [0; 5],
            sets: Default::default(),
            sets_made: [0; 5],
            check: None,
            has_repair_template: false,
            routine: Routine::Usual,
            has_just_woken: false,
            control_plane: Some(Stored::new(ControlPlane { metadata, ..ControlPlane::default() })),
            reports_at_once: false,
            has_budget: true,
            voter_list_names_nodes: false,
            has_workers_check: false,
            rebooter: None,
            demand: Demand::Low,
            stalled: Unsent::default(),
            refuses_machines: false,
            last_size: None,
            quota: None,
            etcd_is_out_of_reach: false,
            // Without a spare, a person has to hear of any request to replace a healthy master.
            had_a_fault: platform != Platform::Cloud && spares == 0,
            had_a_remedy: false,
            was_scaled: false,
            was_left_at_four: false,
            was_tampered_with: [false; 5],
            may_be_lost: [false; 5],
            breach: None,
        };
        for slot in 0..slots {
            let id = world.add_master(slot, (platform != Platform::Cloud).then_some(slot as u8));
            world.provision(id);
            let latest = world.revisions.latest;
            let host = world.host_mut(id);
            (host.member, host.is_listed, host.guard) = (Member::Voter, true, GuardPod::Ready);
            (host.has_static_pod, host.revision) = (true, operator.has_revisions().then_some(latest));
            host.node_is_in_a_revision = true;
            host.is_known_to_the_api = operator.has_revisions();
            (host.has_api_server, host.readiness_changed_lately) = (operator.has_revisions(), false);
        }
        world.edit_control_plane(|it| it.spec.repair.wipe_hosts = platform == Platform::BareMetal);
        (0..spares).for_each(|_| world.add_spare());
        world
    }

    /// A Machine that the installer or a person makes.
    pub fn add_master(&mut self, slot: usize, place: Option<u8>) -> Id {
        let provider_spec = self.site.first_provider_spec(place);
        let name = format!("master{}-{slot}", "-again".repeat(self.made[slot].into()));
        let metadata = json!({"name": name, "labels": {ROLE_LABEL: "master", CLUSTER_LABEL: CLUSTER_ID}});
        let id = self.add_machine(
            slot,
            from_json(json!({"metadata": metadata, "spec": {"providerSpec": {"value": provider_spec}}})),
        );
        self.host_mut(id).place = place;
        id
    }

    pub fn add_machine(&mut self, slot: usize, mut machine: Machine) -> Id {
        let id = (slot as u8, self.made[slot]);
        self.made[slot] = self.made[slot].saturating_add(1);
        (machine.metadata.uid, machine.metadata.resource_version) = (unique_name(id), CURRENT.into());
        machine.metadata.creation_timestamp = at(id.1.into());
        if self.operator != Operator::Hostile {
            machine
                .spec
                .lifecycle_hooks
                .pre_drain
                .push(Hook { name: ETCD_HOOK.into(), owner: "etcd".into() });
        }
        self.make_claim(&machine);
        self.hosts.push(Host::new(id, machine));
        self.hosts.sort_by_key(|host| host.id);
        id
    }

    pub fn machine_api_reactions(&self) -> Vec<Reaction> {
        use Reaction::*;
        let mut reactions: Vec<_> = (0..self.sets.len())
            .filter(|slot| self.sets[*slot].as_ref().is_some_and(|set| self.set_has_work(set)))
            .map(SetReconciles)
            .collect();
        for host in &self.hosts {
            let mut offer = |is_enabled: bool, reaction| reactions.extend(is_enabled.then_some(reaction));
            offer(host.death_is_unseen, DeathShows(host.id));
            let Some(machine) = &host.machine else { continue };
            let (id, hooks) = (host.id, &machine.spec.lifecycle_hooks);
            let (had_node, is_terminated) =
                (machine.status.node_ref.is_some(), host.power == Power::Terminated);
            let is_missed = is_terminated && host.has_node && !host.node_looks_ready();
            offer(is_missed && host.node_deleted_at.is_none(), CloudDeletesNode(id));
            if host.is_deleting() {
                let is_drained = !had_node || machine.status.conditions.is_true("Drained");
                let is_blocked =
                    !host.is_cordoned() && self.hosts.iter().any(|it| it.is_cordoned() && it.has_node);
                offer(
                    !is_drained && hooks.pre_drain.is_empty() && !host.drain_fails && !is_blocked,
                    Drained(id),
                );
                offer(is_drained && hooks.pre_terminate.is_empty(), Terminated(id));
            } else {
                let owner = machine.metadata.controller();
                let exists = |uid: &str| self.sets.iter().flatten().any(|set| set.metadata.uid == uid);
                offer(owner.is_some_and(|owner| !exists(&owner.uid)), GarbageCollected(id));
                offer(!had_node && !machine.has_failed() && self.can_boot(host), Provisioned(id));
                offer(is_terminated && !machine.has_failed(), InstanceMissed(id));
            }
        }
        reactions
    }

    /// These are apart from OpenShift's own, because it is quorate that makes the check. Without a template it deletes.
    pub fn health_check_reactions(&self) -> impl Iterator<Item = Reaction> {
        let is_healthy = |host: &Host| {
            host.undeleted().is_some_and(|it| !it.has_failed()) && host.has_node && host.node_looks_ready()
        };
        let unhealthy = self.hosts.iter().filter(|host| host.machine.is_some() && !is_healthy(host)).count();
        let check =
            self.check.as_ref().filter(|check| check.metadata.annotations.is_empty() && unhealthy <= 1);
        self.hosts.iter().filter_map(move |host| {
            let (asks, machine) = (check?.spec["remediationTemplate"].is_object(), host.undeleted()?);
            let is_lost = machine.has_failed() || (machine.status.node_ref.is_some() && !host.has_node);
            let is_due =
                is_lost || (host.has_node && !host.node_looks_ready() && !host.readiness_changed_lately);
            match (asks, host.has_repair_request) {
                (false, _) if is_due => {
                    machine.metadata.controller().map(|_| Reaction::HealthCheckDeletes(host.id))
                }
                (true, false) if is_due && self.has_repair_template => {
                    Some(Reaction::HealthCheckAsks(host.id))
                }
                (true, true) if is_healthy(host) => Some(Reaction::HealthCheckWithdraws(host.id)),
                _ => None,
            }
        })
    }

    pub fn provision(&mut self, id: Id) {
        let is_sold_out =
            |size: &serde_json::Value| *size == SOLD_OUT || self.last_size.is_some_and(|last| *size != last);
        if self.host(id).machine.as_ref().is_some_and(|it| is_sold_out(&it.provider_spec()["instanceType"])) {
            return self.fail_provisioning(id, "no capacity");
        }

        let running =
            self.hosts.iter().filter(|host| host.has_node && host.power != Power::Terminated).count();
        if self.quota.is_some_and(|quota| running >= quota) {
            // A surge can do without it, and a slot that has no master to keep cannot.
            self.had_a_fault |= !self
                .hosts
                .iter()
                .any(|it| it.id.0 == id.0 && it.is_live_voter() && it.undeleted().is_some());
            return self.fail_provisioning(id, "VcpuLimitExceeded");
        }
        let status = json!({
            "phase": "Running",
            "nodeRef": {"name": node_name(id)},
            "addresses": [{"type": "InternalIP", "address": self.host(id).address()}],
            "conditions": [{"type": "Drainable"}],
        });
        self.edit_machine(id, |machine| machine.status = from_json(status));
        let has_installer = self.operator.has_revisions();
        let host = self.host_mut(id);
        (host.has_node, host.power, host.readiness_changed_lately) = (true, Power::On, true);
        if !has_installer {
            host.node_is_in_a_revision = true;
            host.start_static_pod();
        }
    }

    pub fn drain(&mut self, id: Id) {
        self.edit_machine(id, |machine| {
            machine.status.conditions.0.push(from_json(json!({"type": "Drained", "status": "True"})))
        });
    }

    pub fn terminate(&mut self, id: Id) {
        self.edit_machine(id, |_| ());
        self.vacate(id);
        self.switch(id, Power::Terminated);
        self.delete_node(id);
        let host = self.host_mut(id);
        (host.machine, host.request) = (None, None);
    }

    /// The set does not count a Machine that it has failed to adopt.
    pub fn reconcile_with_a_conflict(&mut self, slot: usize) {
        let Some(set) = self.sets[slot].clone() else { return };
        let is_orphan =
            |host: &mut Host| host.undeleted().is_some_and(|it| it.metadata.controller().is_none());
        let orphans: Vec<_> = self.hosts.extract_if(.., is_orphan).collect();
        let made = self.made;
        self.reconcile(&set);
        self.hosts.extend(orphans);
        self.hosts.sort_by_key(|host| host.id);
        let is_replacing = self.control_plane.iter().any(|it| it.status.replacements().next().is_some());
        if self.made != made && !is_replacing {
            self.breach.get_or_insert(format!("adoption: a conflict made a spare Machine in slot {slot}"));
        }
    }

    pub fn sets_about_to_adopt(&self) -> impl Iterator<Item = usize> {
        let has_an_orphan =
            |set: &MachineSet| self.counted_by(set).any(|it| it.metadata.controller().is_none());
        (0..self.sets.len()).filter(move |slot| self.sets[*slot].as_deref().is_some_and(has_an_orphan))
    }

    pub fn miss_instance(&mut self, id: Id) {
        self.edit_machine(id, |machine| {
            (machine.status.phase, machine.status.error_message) =
                ("Failed".into(), Some("no instance".into()));
            let missing = json!({"type": "InstanceExists", "status": "False", "lastTransitionTime": NOW});
            machine.status.conditions.0.push(from_json(missing));
        });
    }

    pub fn fail_provisioning(&mut self, id: Id, error: &str) {
        self.edit_machine(id, |machine| {
            machine.status = from_json(json!({"phase": "Failed", "errorMessage": error}))
        });
    }
}
