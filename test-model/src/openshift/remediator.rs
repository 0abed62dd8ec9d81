//! The remediators that a first try asks, and medik8s's check of the workers.

use quorate::model::{NodeHealthCheck, Remediation, Remediator, Resource, Snapshot};
use quorate_api::FirstTry;
use serde_json::json;

use super::reaction::Reaction;
use crate::{
    state::host::{GuardPod, Host, Id, Power, Request, Stage},
    state::settings::Rebooter,
    state::stored::{CURRENT, NOW, Stored, from_json},
    state::world::World,
};

impl Host {
    pub fn shown_request(&self) -> Option<&Stored<Remediation>> {
        self.request.as_ref().map(|it| &it.object)
    }

    pub fn is_about_to_be_fenced(&self) -> bool {
        self.request.as_ref().is_some_and(|it| it.stage == Stage::New)
    }
}

impl World {
    pub fn ask_for_first_tries(&mut self, rebooter: Rebooter) {
        let template = json!({"kind": format!("{rebooter:?}RemediationTemplate"), "name": "reboot"});
        let first_try: FirstTry = from_json(json!({"remediationTemplate": template}));
        self.rebooter = Some(rebooter);
        self.edit_control_plane(|it| it.spec.repair.first_try = Some(first_try));
    }

    /// None withdraws it. A request is named after its Machine, and is collected with it.
    pub fn put_request(&mut self, id: Id, request: Option<Remediation>) {
        let is_metal3 = self.rebooter == Some(Rebooter::Metal3);
        let host = self.host_mut(id);
        match (&mut host.request, request) {
            (None, Some(mut new)) => {
                new.metadata.resource_version = CURRENT.into();
                host.request = Some(Request { object: Stored::new(new), stage: Stage::New })
            }
            (Some(_), Some(_)) => {}
            (Some(old), None)
                if is_metal3 && old.stage != Stage::New && !(old.stage == Stage::Over && host.has_node) =>
            {
                old.object.edit(|it| it.metadata.deletion_timestamp = Some(NOW))
            }
            (_, None) => host.request = None,
        }
    }

    pub fn remediator_reactions(&self) -> Vec<Reaction> {
        let of_host = |host: &Host| match host.request.as_ref().map(|it| it.stage) {
            Some(Stage::New) => vec![Reaction::Fenced(host.id)],
            Some(Stage::PoweredOff) => vec![Reaction::FencedNodeDeleted(host.id)],
            // Metal3 switches the power on only once the Node has gone.
            Some(Stage::Booting)
                if self.rebooter == Some(Rebooter::Metal3) && host.node_deleted_at.is_some() =>
            {
                Vec::new()
            }
            Some(Stage::Booting) => vec![Reaction::RebootCures(host.id), Reaction::RebootFails(host.id)],
            Some(Stage::Over) | None => Vec::new(),
        };
        self.hosts.iter().flat_map(of_host).collect()
    }

    fn enter(&mut self, id: Id, stage: Stage) {
        self.host_mut(id).request.iter_mut().for_each(|it| it.stage = stage);
    }

    pub fn fence(&mut self, id: Id) {
        if self.host(id).is_on() {
            self.switch(id, Power::Off);
        }
        self.enter(
            id,
            if self.rebooter == Some(Rebooter::Metal3) { Stage::PoweredOff } else { Stage::Booting },
        );
    }

    pub fn delete_fenced_node(&mut self, id: Id) {
        self.delete_node(id);
        self.enter(id, Stage::Booting);
    }

    pub fn end_reboot(&mut self, id: Id, cures: bool) {
        self.enter(id, Stage::Over);
        if !cures || self.host(id).power == Power::Terminated {
            return;
        }
        self.switch(id, Power::On);
        let host = self.host_mut(id);
        if !std::mem::replace(&mut host.has_node, true) {
            host.guard = GuardPod::Unready;
        }
        host.request.take_if(|it| it.object.metadata.is_deleting());
    }

    pub fn show_remediation(&self, snapshot: &mut Snapshot) {
        if self.has_workers_check {
            let selector = json!({"matchLabels": {"node-role.kubernetes.io/worker": ""}});
            let check: NodeHealthCheck =
                from_json(json!({"metadata": {"name": "workers"}, "spec": {"selector": selector}}));
            snapshot.node_health_checks = Ok(vec![check]);
        }
        let first_try = self.control_plane.as_ref().and_then(|it| it.spec.repair.first_try.as_ref());
        let requests = self.hosts.iter().filter_map(|host| Some(host.shown_request()?.clone()));
        snapshot.remediator =
            first_try.and_then(|it| Resource::made_from(&it.remediation_template)).map(|kind| Remediator {
                kind,
                template: Ok(Some(from_json(json!({"metadata": {"name": "reboot"}})))),
                requests: Ok(requests.map(|it| Remediation::clone(&it)).collect()),
            });
    }
}
