//! How a new master gets its host or its address on premises, and gives it back.

use quorate::{model::*, plan::Kind, platform::hosts::HOST_ANNOTATION};
use quorate_api::SpareAddress;
use serde_json::{Value, json};

use super::reaction::Reaction;
use crate::{
    state::host::{Host, Id, address_of},
    state::settings::{Operator, SMALLER},
    state::site::{Platform, Site},
    state::stored::{CURRENT, Stored, from_json},
    state::world::World,
};

fn claim_name(machine: &Machine) -> String {
    format!("{}-claim-0-0", machine.metadata.name)
}

impl Site {
    pub fn new(platform: Platform, masters: usize) -> Self {
        Self {
            platform,
            places: masters as u8,
            being_wiped: Vec::new(),
            claims: Vec::new(),
            addresses: Vec::new(),
        }
    }

    pub fn has_places_for(&self, masters: usize) -> bool {
        self.platform == Platform::Cloud || usize::from(self.places) >= masters
    }

    /// The model's sizes are `instanceType` on every platform.
    pub fn first_provider_spec(&self, place: Option<u8>) -> Value {
        let mut provider_spec = match (self.platform, place) {
            (Platform::Cloud, _) => json!({"kind": "AWSMachineProviderConfig"}),
            (Platform::BareMetal, _) => json!({"kind": "BareMetalMachineProviderSpec"}),
            (Platform::VSphere, Some(place)) => json!({
                "kind": "VSphereMachineProviderSpec",
                "network": {"devices": [{"networkName": "n", "ipAddrs": [address_of(place) + "/24"]}]},
            }),
            (Platform::VSphere, None) => quorate::platform::with_claims(&self.first_provider_spec(Some(0))),
        };
        provider_spec["instanceType"] = json!(SMALLER);
        provider_spec
    }
}

impl World {
    pub fn add_spare(&mut self) {
        let address = address_of(self.site.places) + "/24";
        self.site.places += u8::from(self.site.platform != Platform::Cloud);
        if self.site.platform == Platform::VSphere {
            self.edit_control_plane(|it| {
                it.spec.spare_addresses.push(SpareAddress { address, ..Default::default() })
            });
        }
    }

    pub fn make_claim(&mut self, machine: &Machine) {
        if quorate::platform::pool_entries(machine.provider_spec()).next().is_some() {
            let name = claim_name(machine);
            let metadata = json!({"name": name, "uid": name, "resourceVersion": CURRENT});
            self.site.claims.push(Stored::new(from_json(json!({"metadata": metadata}))));
            self.site.claims.sort_by_key(|it| it.metadata.name.clone());
        }
    }

    fn is_in_use(&self, place: u8) -> bool {
        self.hosts.iter().any(|host| host.machine.is_some() && host.place == Some(place))
    }

    pub fn has_an_unused_place(&self) -> bool {
        (0..self.site.places).any(|place| {
            self.hosts.iter().all(|host| host.place != Some(place))
                && self.site.addresses.iter().all(|it| it.spec.address != address_of(place))
        })
    }

    /// With every Running master deleting, the etcd operator removes no member, so no place comes free.
    pub fn needs_one_more_place(&self) -> bool {
        self.site.platform != Platform::Cloud
            && !self.has_an_unused_place()
            && self.hosts.iter().all(|host| host.place.is_none() || host.is_deleting())
    }

    /// The place that the provider would give this Machine now.
    fn place_for(&self, machine: &Machine) -> Option<u8> {
        let mut places = 0..self.site.places;
        if self.site.platform == Platform::BareMetal {
            return places.find(|place| !self.is_in_use(*place) && !self.site.being_wiped.contains(place));
        }
        let claim = self.site.claims.iter().find(|it| it.metadata.name == claim_name(machine))?;
        let address = self.site.addresses.iter().find(|it| claim.bound_to() == Some(&it.metadata.name))?;
        places.find(|place| address_of(*place) == address.spec.address)
    }

    pub fn can_boot(&self, host: &Host) -> bool {
        self.site.platform == Platform::Cloud || host.place.is_some()
    }

    pub fn site_reactions(&self) -> impl Iterator<Item = Reaction> {
        let gets_one = |host: &&Host| {
            !self.can_boot(host)
                && host.undeleted().is_some_and(|it| !it.has_failed() && self.place_for(it).is_some())
        };
        let placed = self.hosts.iter().filter(gets_one).map(|host| Reaction::Placed(host.id));
        let has_orphans = self.site.addresses.iter().any(|address| !self.site.owns(address));
        placed
            .chain(self.site.being_wiped.iter().map(|place| Reaction::Wiped(*place)))
            .chain(has_orphans.then_some(Reaction::AddressesCollected))
    }

    pub fn place(&mut self, id: Id) {
        let Some(place) = self.host(id).undeleted().and_then(|it| self.place_for(it)) else { return };
        // Nothing but etcd itself shows a learner, or a voter that is not listed yet.
        let can_be_seen = |host: &&Host| host.is_listed || self.reads_members();
        let has_a_member = self.members().filter(can_be_seen).any(|host| host.place == Some(place));
        if self.is_in_use(place) || (has_a_member && self.site.platform == Platform::VSphere) {
            self.breach.get_or_insert(format!("one address, one master: {id:?} got {}", address_of(place)));
        }
        self.host_mut(id).place = Some(place);
        if self.site.platform == Platform::BareMetal {
            self.edit_machine(id, |it| {
                drop(it.metadata.annotations.insert(HOST_ANNOTATION.into(), place.to_string()))
            });
        }
    }

    /// Just before its Machine goes.
    pub fn vacate(&mut self, id: Id) {
        let (place, claim) = (self.host(id).place, self.host(id).machine.as_deref().map(claim_name));
        self.site.being_wiped.extend(place.filter(|_| self.site.platform == Platform::BareMetal));
        self.site.being_wiped.sort();
        self.site.claims.retain(|it| Some(&it.metadata.name) != claim.as_ref());
        claim.into_iter().for_each(|name| self.void(Kind::IPAddressClaim, &name));
    }

    pub fn finish_wiping(&mut self, place: u8) {
        self.site.being_wiped.retain(|it| *it != place);
    }

    pub fn collect_addresses(&mut self) {
        let (kept, orphans) = self.site.addresses.iter().cloned().partition(|it| self.site.owns(it));
        self.site.addresses = kept;
        Vec::into_iter(orphans).for_each(|it| self.void(Kind::IPAddress, &it.metadata.name));
    }

    pub fn show_site(&self, snapshot: &mut Snapshot) {
        let site = &self.site;
        let release = match (site.platform, self.operator) {
            (Platform::Cloud, _) => return,
            (_, Operator::UpTo4_17) => "4.17.0",
            (_, Operator::In4_18) => "4.18.0",
            (_, Operator::From4_19 | Operator::Hostile) => "4.19.0",
        };
        let history = json!([{"state": "Completed", "version": release}]);
        snapshot.cluster_version = Ok(Some(from_json(json!({"status": {"history": history}}))));
        let bare_metal_host = |place: u8| {
            let mut consumers = self.hosts.iter().filter(|host| host.place == Some(place));
            let consumer = consumers.find_map(|host| host.machine.as_ref());
            let mut host = BareMetalHost::default();
            host.metadata.name = format!("host-{place}");
            host.spec.consumer_ref = consumer.map(|it| ObjectRef { name: it.metadata.name.clone() });
            host.status.provisioning.state = match consumer {
                Some(_) => "provisioned",
                None if site.being_wiped.contains(&place) => "deprovisioning",
                None => "available",
            }
            .into();
            host
        };
        let shown = &mut snapshot.on_premises;
        shown.hosts = Ok((0..site.places)
            .filter(|_| site.platform == Platform::BareMetal)
            .map(bare_metal_host)
            .collect());
        shown.claims = Ok(site.claims.iter().map(|it| AddressClaim::clone(it)).collect());
        shown.addresses = Ok(site.addresses.iter().map(|it| ClaimedAddress::clone(it)).collect());
    }

    pub fn size_asked_for(&self) -> Option<&str> {
        let template = &self.control_plane.as_ref()?.spec.template;
        template
            .instance_type
            .as_deref()
            .or_else(|| template.provider_spec_patch.first()?.value.as_ref()?.as_str())
    }

    pub fn ask_for_size(&mut self, size: Option<&str>) {
        let platform = self.site.platform;
        self.edit_control_plane(|it| match platform {
            Platform::Cloud => it.spec.template.instance_type = size.map(str::to_owned),
            _ => {
                it.spec.template.provider_spec_patch = Vec::from_iter(
                    size.map(|size| from_json(json!({"op": "add", "path": "/instanceType", "value": size}))),
                )
            }
        });
    }
}

impl Site {
    fn owns(&self, address: &ClaimedAddress) -> bool {
        let owners = &address.metadata.owner_references;
        self.claims.iter().any(|claim| owners.iter().any(|owner| owner.uid == claim.metadata.uid))
    }
}
