use std::collections::BTreeMap;

use quorate_api::{ControlPlaneSpec, LoadBalancers, Management, Time, names};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{
    Listing, Source,
    listing::name_of,
    source::{default_request_kind, request_kind},
    unpack,
};
use crate::{
    json::items,
    model::{
        ControlPlane, HealthCheck, Meta, Observed, OnPremises, Remediator, Scope, Snapshot, Unreadable,
        Worker,
    },
};

/// A source with no entry has no objects.
pub type Listings = BTreeMap<Source, Listing>;

pub fn snapshot(listings: &Listings, scope: &Scope, now: Time) -> Snapshot {
    let decoder = Decoder { listings, scope };
    let machine_api = [Source::Machines, Source::MachineSets, Source::HealthChecks];
    let is_served = |_: &_| listings.get(&Source::Remediations).is_some_and(|it| *it != Listing::NotServed);
    let request_kind = request_kind(listings).or_else(|| default_request_kind(listings).filter(is_served));
    Snapshot {
        now,
        is_live: false,
        watched_since: None,
        scope: scope.clone(),
        control_plane: decoder
            .one(Source::ControlPlane)
            .map(|stored| stored.map(StoredControlPlane::salvage)),
        missing_kinds: (machine_api.into_iter())
            .filter(|source| listings.get(source) == Some(&Listing::NotServed))
            .filter_map(|source| Some(source.query(scope, listings)?.resource.plural))
            .collect(),
        machines: decoder.all(Source::Machines),
        machine_sets: decoder.all(Source::MachineSets),
        health_checks: decoder.health_checks(),
        repair_template: decoder.one(Source::RepairTemplate),
        repair_requests: decoder.all(Source::RepairRequests),
        node_health_checks: decoder.all(Source::NodeHealthChecks),
        nodes: decoder.all(Source::Nodes),
        budget: decoder.one(Source::Budget),
        guards: decoder.all(Source::Guards),
        voter_list: decoder.one(Source::VoterList),
        etcd_operator: decoder.one(Source::EtcdOperator),
        kube_operators: [Source::KubeApiServer, Source::KubeControllerManager, Source::KubeScheduler]
            .map(|source| decoder.one(source)),
        infrastructure: decoder.one(Source::Infrastructure),
        cluster_version: decoder.one(Source::ClusterVersion),
        config_pool: decoder.one(Source::ConfigPool),
        machine_configuration: decoder.one(Source::MachineConfiguration),
        control_plane_machine_set: decoder.one(Source::ControlPlaneMachineSet),
        backup_job: decoder.one(Source::BackupJob),
        on_premises: OnPremises {
            hosts: decoder.all(Source::Hosts),
            serves_claims: listings.get(&Source::AddressClaims) != Some(&Listing::NotServed),
            claims: decoder.all(Source::AddressClaims),
            addresses: decoder.all(Source::Addresses),
            worker_machines: decoder.workers(Source::WorkerMachines),
            worker_nodes: decoder.workers(Source::WorkerNodes),
        },
        remediator: request_kind.map(|kind| Remediator {
            kind,
            template: decoder.one(Source::RemediationTemplate),
            requests: decoder.all(Source::Remediations),
        }),
        workers: None,
        node_metrics: Default::default(),
        members: None,
        balancers: BTreeMap::new(),
        events: Vec::new(),
        failed_steps: BTreeMap::new(),
        contests: Vec::new(),
    }
}

struct Decoder<'a> {
    listings: &'a Listings,
    scope: &'a Scope,
}

impl Decoder<'_> {
    /// One malformed object makes its whole kind unknown, since leaving it out would be a guess.
    fn all<T: DeserializeOwned>(&self, source: Source) -> Observed<Vec<T>> {
        self.objects(source)?.map(|object| self.decode(source, object)).collect()
    }

    fn workers(&self, source: Source) -> Observed<Vec<Worker>> {
        let of = |object: Value| {
            let addresses = items(&object["status"]["addresses"]).iter();
            let addresses = addresses.filter_map(|it| it["address"].as_str()?.parse().ok()).collect();
            Worker { name: name_of(&object).into(), addresses }
        };
        Ok(self.objects(source)?.map(unpack).map(of).collect())
    }

    /// Leaves out each check of someone else's that asks for a label which no master has, or will get from quorate.
    /// There can be thousands. The planner judges the rest.
    fn health_checks(&self) -> Observed<Vec<HealthCheck>> {
        let masters: Vec<_> = self.objects(Source::Machines).into_iter().flatten().collect();
        let may_be_a_masters = |(key, value): (&String, &Value)| {
            key.starts_with(names::PREFIX)
                || value.is_null()
                || masters.iter().any(|master| master["metadata"]["labels"][key] == *value)
        };
        let matters = |check: &Value| {
            let mut wanted = check["spec"]["selector"]["matchLabels"].as_object().into_iter().flatten();
            name_of(check) == names::HEALTH_CHECK || wanted.all(may_be_a_masters)
        };
        let checks = self.objects(Source::HealthChecks)?.map(unpack).filter(matters);
        checks.map(|check| self.decode(Source::HealthChecks, &check)).collect()
    }

    fn objects(&self, source: Source) -> Observed<impl Iterator<Item = &Value>> {
        match self.listings.get(&source) {
            Some(Listing::Failed(cause)) => Err(Unreadable(cause.clone())),
            listing => Ok(listing.into_iter().flat_map(Listing::objects)),
        }
    }

    fn decode<T: DeserializeOwned>(&self, source: Source, object: &Value) -> Observed<T> {
        serde_path_to_error::deserialize(without_nulls(object)).map_err(|error| {
            let kind = source.query(self.scope, self.listings).map_or("Object", |it| it.resource.kind);
            Unreadable(format!("{kind} {} is malformed at {error}. Correct it.", name_of(object)))
        })
    }

    fn one<T: DeserializeOwned>(&self, source: Source) -> Observed<Option<T>> {
        self.all(source).map(|objects| objects.into_iter().next())
    }
}

/// Go writes null for what is unset. A providerSpec keeps its own, since it is copied as it is.
pub(super) fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(fields) => (fields.iter().filter(|(_, field)| !field.is_null()))
            .map(|(name, field)| {
                (
                    name.clone(),
                    if name.starts_with("providerSpec") { field.clone() } else { without_nulls(field) },
                )
            })
            .collect(),
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        scalar => scalar.clone(),
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StoredControlPlane {
    metadata: Meta,
    spec: Option<Value>,
    status: Value,
}

impl StoredControlPlane {
    /// The gate needs neither the spec nor most of the status, so it goes on whatever they hold.
    fn salvage(self) -> ControlPlane {
        let stored = self.spec.unwrap_or_else(|| json!({}));
        let (spec, spec_error) = match serde_path_to_error::deserialize(&stored) {
            Ok(spec) => (spec, None),
            Err(error) => (paused_remains_of(&stored), Some(format!("spec.{error}"))),
        };
        ControlPlane { metadata: self.metadata, spec, spec_error, status: readable_fields(&self.status) }
    }
}

fn paused_remains_of(stored: &Value) -> ControlPlaneSpec {
    let mut spec = ControlPlaneSpec { paused: true, ..readable_fields(stored) };
    // What cannot be read may have said Unmanaged.
    if !stored.is_object() || Option::<LoadBalancers>::deserialize(&stored["loadBalancers"]).is_err() {
        spec.load_balancers.management = Management::Unmanaged;
    }
    spec
}

fn readable_fields<T: DeserializeOwned + Default>(object: &Value) -> T {
    T::deserialize(object).unwrap_or_else(|_| {
        let fields = object.as_object().into_iter().flatten();
        let readable = fields.filter(|(name, field)| T::deserialize(json!({*name: field})).is_ok());
        T::deserialize(readable.map(|(name, field)| (name, field.clone())).collect::<Value>())
            .unwrap_or_default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn salvage(spec: Value) -> ControlPlaneSpec {
        let control_plane = StoredControlPlane { spec: Some(spec), ..Default::default() }.salvage();
        assert!(control_plane.spec_error.is_some() && control_plane.spec.paused);
        control_plane.spec
    }

    #[test]
    fn of_other_health_checks_only_those_that_may_select_a_master_reach_the_planner() {
        use crate::{client::Resource, model::ROLE_LABEL};
        let labels = json!({ROLE_LABEL: "master", "zone": "a"});
        let master = json!({"metadata": {"name": "m", "labels": labels}});
        let checks = [
            ("by-expression", json!({"matchExpressions": [{"key": "zone", "operator": "Exists"}]})),
            ("by-slot", json!({"matchLabels": {names::SLOT_LABEL: "0"}})),
            ("by-zone", json!({"matchLabels": {"zone": "a"}})),
            (names::HEALTH_CHECK, json!({"matchLabels": {"zone": "b"}})),
            ("of-all", Value::Null),
            ("of-another-zone", json!({"matchLabels": {"zone": "b"}})),
            ("of-workers", json!({"matchLabels": {ROLE_LABEL: "worker", "zone": "a"}})),
        ];
        let objects =
            checks.iter().map(|(name, it)| json!({"metadata": {"name": name}, "spec": {"selector": it}}));
        let listings = Listings::from([
            (Source::Machines, Listing::of(Resource::MACHINES, [master], "")),
            (Source::HealthChecks, Listing::of(Resource::HEALTH_CHECKS, objects, "")),
        ]);
        let kept = snapshot(&listings, &Scope::default(), Time::default()).health_checks.unwrap();
        let kept: Vec<_> =
            kept.iter().map(|it| (it.metadata.name.as_str(), it.spec["selector"].clone())).collect();
        assert_eq!(kept, checks[..5]);
    }

    #[test]
    fn an_unreadable_spec_keeps_what_can_be_read_and_switches_no_balancer_management_on() {
        let haproxy = json!([{"runtimeAPI": {"address": "lb:1"}, "backend": "api"}]);
        let spec = salvage(json!({
            "rollout": {"strategy": "FromANewerRelease"},
            "disableNodeAutoRepair": true,
            "loadBalancers": {"haproxy": haproxy},
        }));
        assert!(spec.disable_node_auto_repair);
        assert_eq!(
            (spec.load_balancers.haproxy.len(), spec.load_balancers.management),
            (1, Management::Managed)
        );

        for spec in [
            json!({"rollout": 7, "loadBalancers": {"management": "Unmanaged"}}),
            json!({"loadBalancers": {"management": "FromANewerRelease"}}),
            json!("not an object"),
        ] {
            assert_eq!(salvage(spec).load_balancers.management, Management::Unmanaged);
        }
    }
}
