//! The ControlPlaneMachineSet that fits the masters as they are, or why its operator would replace one.
//!
//! The operator gives each master an index: the number that ends its name or, failing that, the index to which it
//! has mapped the master's failure domain. It spreads the domains evenly over the indexes, makes a Machine for an
//! empty index, and calls a master outdated that differs from the template with its index's domain laid over it.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{
    json::without_zero_values,
    model::{CLUSTER_LABEL, Machine, ROLE_LABEL},
    plan::preview,
    platform::{self, Platform},
};

pub const TEMPLATE: &str = "machines_v1beta1_machine_openshift_io";
const TYPE_LABEL: &str = "machine.openshift.io/cluster-api-machine-type";

/// It is `OnDelete`, so that a difference which only the operator sees, such as a new default, replaces nothing.
pub fn spec_for(masters: &[Machine]) -> Result<Value, String> {
    let ([first, _, _] | [first, _, _, _, _]) = masters else {
        return Err(format!(
            "A ControlPlaneMachineSet has three or five masters, and there are {}.",
            masters.len()
        ));
    };
    let places = Places::of(masters)?;
    check_indexes(masters, &places)?;
    let provider_spec = places.without_domain(first);
    for master in masters {
        check_alike(first, master, &places)?;
    }
    let labels = labels(masters)?;
    let mut template =
        json!({"metadata": {"labels": labels}, "spec": {"providerSpec": {"value": provider_spec}}});
    for field in ["metadata", "taints"] {
        first.spec.other.get(field).into_iter().for_each(|value| template["spec"][field] = value.clone());
    }
    if !places.domains.is_empty() {
        let domains: Vec<_> = places.domains.iter().map(|(domain, _)| domain).collect();
        template["failureDomains"] =
            json!({"platform": places.platform, places.platform.to_lowercase(): domains});
    }
    Ok(json!({
        "state": "Active",
        "replicas": masters.len(),
        "strategy": {"type": "OnDelete"},
        "selector": {"matchLabels": labels},
        "template": {"machineType": TEMPLATE, TEMPLATE: template},
    }))
}

/// The masters' failure domains.
struct Places<'a> {
    platform: &'static str,
    /// The fields of a providerSpec that the operator fills in from a domain.
    fields: Vec<&'static str>,
    /// Each with its masters. It is empty where they are all in one place.
    domains: Vec<(Value, Vec<&'a str>)>,
}

impl<'a> Places<'a> {
    fn of(masters: &'a [Machine]) -> Result<Self, String> {
        let specs: Vec<_> = masters.iter().map(Machine::provider_spec).collect();
        let differs =
            |pointer: &str| specs.windows(2).any(|pair| pair[0].pointer(pointer) != pair[1].pointer(pointer));
        let (platform, fields) = match specs.first().map_or(Platform::Other, |first| Platform::of(first)) {
            Platform::Aws => ("AWS", vec!["/placement/availabilityZone", "/subnet"]),
            // Older releases have no subnet in an Azure domain.
            Platform::Azure if differs("/subnet") => ("Azure", vec!["/zone", "/subnet"]),
            Platform::Azure => ("Azure", vec!["/zone"]),
            Platform::Gcp => ("GCP", vec!["/zone"]),
            Platform::OpenStack => (
                "OpenStack",
                vec!["/availabilityZone", "/rootVolume/availabilityZone", "/rootVolume/volumeType"],
            ),
            Platform::Nutanix if differs("/failureDomain") => {
                ("Nutanix", vec!["/failureDomain", "/cluster", "/subnets"])
            }
            Platform::VSphere if differs("/workspace") => {
                return Err(
                    "The masters are in several vSphere failure domains, which quorate cannot name. Run \
                            `quorate opt-out`, and activate the set by hand."
                        .into(),
                );
            }
            Platform::Nutanix | Platform::VSphere | Platform::PowerVs => ("", Vec::new()),
            _ => return Err("This platform has no ControlPlaneMachineSet. Leave out --to-cpms.".into()),
        };
        let mut places = Self { platform, fields, domains: Vec::new() };
        if !places.fields.iter().any(|field| differs(field)) {
            places.fields.clear();
            return Ok(places);
        }
        for master in masters {
            let (name, domain) = (master.metadata.name.as_str(), places.domain_of(master.provider_spec()));
            let domain = domain.ok_or_else(|| {
                format!("The masters are in different places, and {name}'s is no failure domain that a set can name. Replace it with one in a zone.")
            })?;
            match places.domains.iter_mut().find(|(known, _)| *known == domain) {
                Some((_, names)) => names.push(name),
                None => places.domains.push((domain, vec![name])),
            }
        }
        Ok(places)
    }

    fn domain_of(&self, provider_spec: &Value) -> Option<Value> {
        let provider_spec = without_zero_values(provider_spec);
        let zone = platform::zone(&provider_spec)?;
        Some(without_zero_values(&match self.platform {
            "AWS" => {
                let forms = [("id", "ID"), ("filters", "Filters"), ("arn", "ARN")];
                let subnet = provider_spec["subnet"].as_object().filter(|fields| fields.len() == 1)?;
                let (field, type_) = forms.into_iter().find(|(field, _)| subnet.contains_key(*field))?;
                json!({"placement": {"availabilityZone": zone}, "subnet": {"type": type_, field: subnet.get(field)}})
            }
            "Azure" if self.fields.contains(&"/subnet") => {
                json!({"zone": zone, "subnet": provider_spec["subnet"]})
            }
            "OpenStack" => {
                let volume = &provider_spec["rootVolume"];
                let volume = json!({"availabilityZone": volume["availabilityZone"], "volumeType": volume["volumeType"]});
                json!({"availabilityZone": zone, "rootVolume": volume})
            }
            "Nutanix" => json!({"name": zone}),
            _ => json!({"zone": zone}),
        }))
    }

    fn without_domain(&self, master: &Machine) -> Value {
        let mut provider_spec = master.provider_spec().clone();
        for (parent, name) in self.fields.iter().filter_map(|field| field.rsplit_once('/')) {
            provider_spec
                .pointer_mut(parent)
                .and_then(Value::as_object_mut)
                .and_then(|fields| fields.remove(name));
        }
        provider_spec
    }
}

/// The indexes need not be 0, 1 and 2: the operator adds an empty one only while there are fewer than its replicas.
fn check_indexes(masters: &[Machine], places: &Places) -> Result<(), String> {
    let mut taken = BTreeMap::new();
    for name in masters.iter().map(|master| master.metadata.name.as_str()) {
        match name.rsplit('-').next().and_then(|end| end.parse::<i32>().ok()) {
            Some(index) => {
                if let Some(other) = taken.insert(index, name) {
                    return Err(format!(
                        "{other} and {name} both end in {index}, so the set would take them for one master, and make \
                         another. Replace one of them."
                    ));
                }
            }
            None if places.domains.len() == masters.len() => {}
            None => {
                return Err(format!(
                    "{name} ends in no number, and not every master has a failure domain of its own, so the set could \
                     not tell which index is whose. Run `quorate opt-out`, and replace it by hand with a Machine whose \
                     name ends in a free index."
                ));
            }
        }
    }
    let most = masters.len().div_ceil(places.domains.len().max(1));
    match places.domains.iter().find(|(_, names)| names.len() > most) {
        Some((_, names)) => Err(format!(
            "{} share a failure domain, and the set would move one of them to even the spread. Spread them with \
             spec.failureDomains first.",
            names.join(", ")
        )),
        None => Ok(()),
    }
}

/// The boot image counts too, since only the newest operators overlook it.
fn check_alike(first: &Machine, master: &Machine, places: &Places) -> Result<(), String> {
    let (name, first_name) = (&master.metadata.name, &first.metadata.name);
    if let Some(field) = platform::pinned_identity(master.provider_spec()) {
        return Err(format!(
            "{name} has a {field} of its own, which one template cannot hold. Leave out --to-cpms."
        ));
    }
    match preview::changes(&places.without_domain(first), &places.without_domain(master)).first() {
        Some(change) => Err(format!(
            "{} is {} on {first_name} and {} on {name}. The set has one template, and would replace one of them. Make \
             them alike first, with spec.template and `quorate replace`.",
            change.path, change.from, change.to
        )),
        None => Ok(()),
    }
}

/// A master that the selector missed would leave its index empty.
fn labels(masters: &[Machine]) -> Result<BTreeMap<&'static str, &str>, String> {
    let cluster = masters.iter().find_map(|master| master.metadata.label(CLUSTER_LABEL)).unwrap_or_default();
    let labels = BTreeMap::from([(CLUSTER_LABEL, cluster), (ROLE_LABEL, "master"), (TYPE_LABEL, "master")]);
    for Machine { metadata, .. } in masters {
        if let Some((key, value)) = labels.iter().find(|(key, value)| metadata.label(key) != Some(value)) {
            return Err(format!(
                "{} lacks the label {key}={value}, by which the set finds it. Add it.",
                metadata.name
            ));
        }
    }
    Ok(labels)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn master(name: &str, provider_spec: Value) -> Machine {
        let labels = json!({CLUSTER_LABEL: "x", ROLE_LABEL: "master", TYPE_LABEL: "master"});
        let spec = json!({"providerID": name, "providerSpec": {"value": provider_spec}});
        serde_json::from_value(json!({"metadata": {"name": name, "labels": labels}, "spec": spec})).unwrap()
    }

    /// Each is written `name@zone`.
    fn on_gcp(masters: &str) -> Vec<Machine> {
        let places = masters.split(' ').filter_map(|it| it.split_once('@'));
        places
            .map(|(name, zone)| master(name, json!({"kind": "GCPMachineProviderSpec", "zone": zone})))
            .collect()
    }

    #[test]
    fn masters_that_the_operator_can_index_are_handed_back_whatever_their_slots() {
        for (masters, domains) in [
            ("m-0@a m-2@b m-4@a", Some(2)),
            ("m-0@a m-1@a m-2@a", None),
            ("m-0@a m-2-controlplane-b7xkq@b m-4-controlplane-24567@c", Some(3)),
            ("m-0@a m-1@a m-2@b m-3@b m-4@c", Some(3)),
        ] {
            let spec = spec_for(&on_gcp(masters)).unwrap();
            let template = &spec["template"][TEMPLATE];
            assert_eq!(template["failureDomains"]["gcp"].as_array().map(Vec::len), domains, "{masters}");
            assert_eq!(template["spec"]["providerSpec"]["value"]["zone"].is_null(), domains.is_some());
            assert!(template["spec"]["providerID"].is_null() && spec["strategy"]["type"] == "OnDelete");
        }
    }

    #[test]
    fn whatever_would_cost_a_master_is_refused_with_its_cause() {
        for (masters, cause) in [
            ("m-0@a m-1@b m-2@c m-3@d", "three or five masters, and there are 4"),
            ("m-0@a m-1@b n-01@c", "both end in 1"),
            ("m-0@a m-1@b m-b7xkq@b", "m-b7xkq ends in no number"),
            ("m-0@a m-1@a m-b7xkq@a", "m-b7xkq ends in no number"),
            ("m-0@a m-1@a m-2@a m-3@b m-4@c", "m-0, m-1, m-2 share a failure domain"),
            ("m-0@a m-1@b m-2@", "m-2's is no failure domain"),
        ] {
            assert!(spec_for(&on_gcp(masters)).unwrap_err().contains(cause), "{masters}");
        }
        let with = |change: fn(&mut Machine)| {
            let mut masters = on_gcp("m-0@a m-1@b m-2@c");
            change(&mut masters[2]);
            spec_for(&masters).unwrap_err()
        };
        assert!(
            with(|it| it.spec.provider_spec.value["machineType"] = json!("n2"))
                .starts_with("/machineType is null on m-0")
        );
        assert!(with(|it| drop(it.metadata.labels.remove(TYPE_LABEL))).starts_with("m-2 lacks the label"));
    }

    #[test]
    fn each_platforms_domain_has_the_form_that_its_operator_reads() {
        let first_domain = |provider_spec: fn(&str) -> Value| {
            let spec = spec_for(&["0", "1", "2"].map(|it| master(&format!("m-{it}"), provider_spec(it))))?;
            let domains = &spec["template"][TEMPLATE]["failureDomains"];
            Ok::<_, String>(domains[domains["platform"].as_str().unwrap().to_lowercase()][0].clone())
        };
        assert_eq!(
            first_domain(
                |it| json!({"kind": "AWSMachineProviderConfig", "placement": {"availabilityZone": it}, "subnet": {"id": it}})
            ),
            Ok(json!({"placement": {"availabilityZone": "0"}, "subnet": {"type": "ID", "id": "0"}}))
        );
        assert_eq!(
            first_domain(|it| json!({"kind": "AzureMachineProviderSpec", "zone": it, "subnet": "s"})),
            Ok(json!({"zone": "0"}))
        );
        assert_eq!(
            first_domain(
                |it| json!({"kind": "OpenstackProviderSpec", "availabilityZone": it, "rootVolume": {"volumeType": "ssd"}})
            ),
            Ok(json!({"availabilityZone": "0", "rootVolume": {"volumeType": "ssd"}}))
        );
        assert_eq!(
            first_domain(
                |it| json!({"kind": "NutanixMachineProviderConfig", "failureDomain": {"name": it}, "cluster": {"name": it}})
            ),
            Ok(json!({"name": "0"}))
        );
        let zoned =
            first_domain(|it| json!({"kind": "VSphereMachineProviderSpec", "workspace": {"datastore": it}}));
        assert!(zoned.unwrap_err().contains("by hand"));
        let pinned = first_domain(
            |it| json!({"kind": "VSphereMachineProviderSpec", "network": {"devices": [{"ipAddrs": [it]}]}}),
        );
        assert!(pinned.unwrap_err().contains("ipAddrs"));
        assert!(
            first_domain(|_| json!({"kind": "BareMetalMachineProviderSpec"}))
                .unwrap_err()
                .contains("has no Control")
        );
    }
}
