//! The BareMetalHosts, and who has each.

use serde_json::Value;

use super::room::{Accepts, Lack, Occupant, Passing, Place, Room};
use crate::{
    model::{BareMetalHost, Snapshot, Unreadable},
    plan::evidence::master::Master,
    platform::{Platform, hosts},
};

pub struct Hosts<'a> {
    snapshot: &'a Snapshot,
}

impl<'a> Hosts<'a> {
    pub fn gather(snapshot: &'a Snapshot) -> Self {
        Self { snapshot }
    }

    pub fn of(&self, master: &Master) -> Option<&'a BareMetalHost> {
        let mut hosts = self.snapshot.on_premises.hosts.iter().flatten();
        hosts.find(|host| host.spec.consumer_ref.as_ref().is_some_and(|it| it.name == master.name()))
    }

    pub(super) fn is_awaited_by(&self, master: &Master) -> bool {
        Platform::of(master.machine.provider_spec()) == Platform::BareMetal
            && master.machine.metadata.annotation(hosts::HOST_ANNOTATION).is_none()
            && self.of(master).is_none()
    }

    /// None on other platforms.
    pub(super) fn room_for(
        &self,
        provider_specs: &[&Value],
        accepts: Accepts,
    ) -> Result<Option<Room<'a>>, &'a Unreadable> {
        if provider_specs.iter().all(|it| Platform::of(it) != Platform::BareMetal) {
            return Ok(None);
        }
        let all = self.snapshot.on_premises.hosts.as_ref()?.iter();
        let accepted = all.filter(|host| accepts(&self.occupant(host)));
        let found: Vec<_> =
            accepted.filter(|host| provider_specs.iter().any(|it| hosts::could_take(it, host))).collect();
        let has_one =
            |provider_spec: &&Value| found.iter().any(|host| hosts::could_take(provider_spec, host));
        if found.len() < provider_specs.len() || !provider_specs.iter().all(has_one) {
            let has_a_selector = !provider_specs.iter().all(|it| hosts::takes_any_host(it));
            return Ok(Some(Room::Lacking(Lack::Host { has_a_selector })));
        }
        let place =
            |host: &BareMetalHost| Place { name: host.metadata.name.clone(), occupant: self.occupant(host) };
        Ok(Some(Room::Found(found.into_iter().map(place).collect())))
    }

    fn occupant(&self, host: &BareMetalHost) -> Occupant<'a> {
        let consumer = host.spec.consumer_ref.as_ref().map(|it| &it.name);
        let mut masters = self.snapshot.machines.iter().flatten().map(|machine| &machine.metadata.name);
        match masters.find(|name| Some(*name) == consumer) {
            Some(name) => Occupant::Master(name),
            None if hosts::is_free(host) => Occupant::Nobody,
            None if hosts::is_coming_free(host) => Occupant::Passing(Passing::HostState(host.state().into())),
            None => Occupant::Stranger,
        }
    }
}
