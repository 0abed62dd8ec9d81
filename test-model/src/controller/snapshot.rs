//! What quorate reads.

use quorate::{model::*, observe, observe::Listings, plan::in_memory::budget_status};

use crate::{
    openshift::node::readiness,
    state::host::{GuardPod, Host, Id, member_id, node_name},
    state::revisions::KubePods,
    state::site::Platform,
    state::stored::{NOW, from_json, hash_of},
    state::world::World,
};

pub fn request_for(machine: &str) -> Remediation {
    Remediation { metadata: Meta { name: machine.into(), ..Meta::default() }, ..Remediation::default() }
}

impl World {
    pub fn snapshot(&self) -> Snapshot {
        let mut snapshot = observe::snapshot(&Listings::new(), &Scope::default(), NOW);
        let (mut nodes, mut guards) = (Vec::new(), Vec::new());
        for host in self.hosts.iter().filter(|host| host.has_node) {
            let mut guard = Guard::default();
            guard.spec.node_name = node_name(host.id);
            guard.status.conditions = readiness(host.guard == GuardPod::Ready, host.guard_failed_lately);
            nodes.push(host.node());
            guards.extend((host.guard != GuardPod::Absent).then_some(guard));
        }
        let status = budget_status(nodes.len(), guards.iter().filter(|guard| guard.is_ready()).count());
        let key = if self.voter_list_names_nodes { node_name } else { member_id };
        let listed =
            self.hosts.iter().filter(|host| host.is_listed).map(|host| (key(host.id), host.address()));
        snapshot.voter_list = Ok(Some(VoterList { data: listed.collect() }));
        snapshot.members = self.membership();
        snapshot.budget = Ok(self.has_budget.then(|| Budget { status, ..Budget::default() }));
        (snapshot.nodes, snapshot.guards) = (Ok(nodes), Ok(guards));
        snapshot.machines =
            Ok(self.hosts.iter().filter_map(|host| host.machine.as_deref().cloned()).collect());
        snapshot.machine_sets = Ok(self.sets.iter().flatten().map(|set| MachineSet::clone(set)).collect());
        snapshot.health_checks = Ok(self.check.as_deref().cloned().into_iter().collect());
        snapshot.repair_template = Ok(self.has_repair_template.then(Remediation::default));
        let asked_for =
            self.hosts.iter().filter(|host| host.has_repair_request).filter_map(|host| host.machine.as_ref());
        snapshot.repair_requests = Ok(asked_for.map(|it| request_for(&it.metadata.name)).collect());
        self.show_site(&mut snapshot);
        self.show_routine(&mut snapshot);
        self.show_remediation(&mut snapshot);
        self.show_demand(&mut snapshot);
        if self.operator.has_revisions() {
            let mut status =
                self.revision_status(self.revisions.latest, |host| host.revision, self.revisions.target());
            status.conditions = from_json(serde_json::json!([self.report_on_members()]));
            let spec = serde_json::json!({"observedConfig": {"controlPlane": {"replicas": self.installed}}});
            snapshot.etcd_operator = Ok(Some(EtcdOperator { status, spec }));
            let latest = if self.revisions.kube == KubePods::Calm { 1 } else { 2 };
            let status = self.revision_status(
                latest,
                |host| host.revision.and(Some(host.has_api_server.into())),
                self.revisions.kube_target(),
            );
            snapshot.kube_operators.fill(Ok(Some(KubeOperator { status })));
        }
        snapshot
    }

    fn revision_status(
        &self,
        latest: u8,
        current: impl Fn(&Host) -> Option<u8>,
        target: Option<Id>,
    ) -> Revisions {
        let entry = |host: &Host| {
            Some(NodeRevision {
                node_name: node_name(host.id),
                current_revision: current(host)?.into(),
                target_revision: if target == Some(host.id) { latest.into() } else { 0 },
            })
        };
        let node_statuses = self.hosts.iter().filter_map(entry).collect();
        Revisions { latest_available_revision: latest.into(), node_statuses, ..Default::default() }
    }

    /// The operator's report lags with its cache, and misses a restart.
    fn members_called_unhealthy(&self) -> impl Iterator<Item = &Host> {
        let is_stale = self.revisions.cache_shows_a_spare_member && !self.is_fault_tolerant();
        self.members().filter(move |host| !is_stale && (!host.is_on() || host.is_broken))
    }

    fn report_on_members(&self) -> serde_json::Value {
        let describe = |host: &Host| match host.has_yet_to_start() {
            true => format!(", NAME-PENDING-{} has not started", host.address()),
            false => format!(", {} is unhealthy", node_name(host.id)),
        };
        let (total, unhealthy) = (self.members().count(), self.members_called_unhealthy().count());
        let names: String = self.members_called_unhealthy().map(describe).collect();
        let (status, message) = match unhealthy {
            0 => ("False", "No unhealthy members found".into()),
            _ => ("True", format!("{} of {total} members are available{names}", total - unhealthy)),
        };
        serde_json::json!({"type": "EtcdMembersDegraded", "status": status, "message": message})
    }

    /// Equal for states that give the same snapshot and the same memory in the ControlPlane.
    pub fn hash_of_what_is_read(&self) -> u64 {
        let visible = |host: &Host| {
            let node = (
                (host.node_looks_ready(), host.node_is_kept, host.node_deleted_at),
                host.readiness_changed_lately,
                host.guard,
                host.guard_failed_lately,
                host.revision,
                host.has_api_server,
            );
            let member = self.reads_members().then(|| (host.member, host.answer()));
            hash_of((
                host.id,
                host.place,
                (&host.machine, host.shown_request(), host.has_repair_request, host.work),
                host.has_node.then_some(node),
                host.is_listed,
                member,
            ))
        };
        let hosts: Vec<_> = self.hosts.iter().map(visible).collect();
        let revisions = &self.revisions;
        let revisions =
            (self.operator.has_revisions()).then(|| (revisions.latest, revisions.target(), revisions.kube));
        let unhealthy: Vec<_> =
            self.members_called_unhealthy().map(|host| (host.id, host.has_yet_to_start())).collect();
        let release = (self.site.platform != Platform::Cloud).then_some(self.operator);
        hash_of((
            hosts,
            revisions,
            &self.site,
            (release, self.installed),
            &self.sets,
            &self.check,
            (self.has_budget, self.has_workers_check, self.demand, unhealthy),
            (&self.control_plane, self.voter_list_names_nodes),
            (self.has_repair_template, self.has_just_woken, self.is_upgrading()),
        ))
    }
}
