//! The ControlPlaneMachineSet that fits the masters as they are, or why its operator would replace one.
//!
//! The operator gives each master an index: the number that ends its name or, failing that, the index to which it
//! has mapped the master's failure domain. It spreads the domains evenly over the indexes, makes a Machine for an
//! empty index, and calls a master outdated that differs from the template with its index's domain laid over it.

use std::collections::{BTreeMap, BTreeSet};

use quorate_api::names;
use serde_json::{Value, json};

use super::{domains, pending::TEMPLATE, take_over::KIND};
use crate::{
    model::{CLUSTER_LABEL, ControlPlaneMachineSet, Machine, Meta, ROLE_LABEL, selects},
    platform::{self, Platform},
};

pub const NAME: &str = "cluster";
const SEVERAL_VSPHERE_DOMAINS: &str = "The masters are in several vSphere failure domains, which quorate cannot \
                                       name. Run `quorate opt-out`, and activate the set by hand.";
const RENAME: &str =
    "While the cluster is opted in and a controller runs, this command replaces such a master first.";
const TYPE_LABEL: &str = "machine.openshift.io/cluster-api-machine-type";

/// It is `OnDelete`, so that a difference which only the operator sees, such as a new default, replaces nothing.
pub fn spec_for(masters: &[Machine]) -> Result<Value, String> {
    let ([first, _, _] | [first, _, _, _, _]) = masters else {
        return Err(format!(
            "A ControlPlaneMachineSet has three or five masters, and there are {}.",
            masters.len()
        ));
    };
    let spread = Spread::of(masters)?;
    check_indexes(masters, &spread)?;
    let newest = masters.iter().max_by_key(|it| it.metadata.creation_timestamp).unwrap_or(first);
    let provider_spec = platform::with_boot_image_of(newest.provider_spec(), &spread.without_domain(first));
    for master in masters {
        check_alike(first, master, &spread)?;
    }
    let labels = labels(masters)?;
    let mut template =
        json!({"metadata": {"labels": labels}, "spec": {"providerSpec": {"value": provider_spec}}});
    for field in ["metadata", "taints"] {
        first.spec.other.get(field).into_iter().for_each(|value| template["spec"][field] = value.clone());
    }
    if !spread.domains.is_empty() {
        let domains: Vec<_> = spread.domains.iter().map(|(domain, _)| domain).collect();
        template["failureDomains"] =
            json!({"platform": spread.platform, spread.platform.to_lowercase(): domains});
    }
    Ok(json!({
        "state": "Active",
        "replicas": masters.len(),
        "strategy": {"type": "OnDelete"},
        "selector": {"matchLabels": labels},
        "template": {"machineType": TEMPLATE, TEMPLATE: template},
    }))
}

/// The masters that the operator could not index, each with an index that is free.
pub fn indexes_to_give(masters: &[Machine]) -> BTreeMap<String, u8> {
    let has_own_domains = Spread::of(masters).is_ok_and(|spread| spread.domains.len() == masters.len());
    let (mut taken, mut unindexed) = (BTreeSet::new(), Vec::new());
    for Machine { metadata, .. } in masters {
        if !index_of(&metadata.name).map_or(has_own_domains, |index| taken.insert(index)) {
            unindexed.push(metadata);
        }
    }
    let give = |meta: &Meta| {
        let slot = meta.label(names::SLOT_LABEL)?.parse::<u8>().ok()?;
        let index = [slot].into_iter().chain(0..u8::MAX).find(|index| taken.insert((*index).into()))?;
        Some((meta.name.clone(), index))
    };
    unindexed.into_iter().filter_map(give).collect()
}

fn index_of(name: &str) -> Option<i32> {
    name.rsplit('-').next()?.parse().ok()
}

/// The operator overlooks the image only on AWS, Azure and GCP, and only in its newest releases.
pub fn boot_image_caveat(masters: &[Machine]) -> Option<String> {
    let image = |master: &Machine| platform::boot_image(master.provider_spec());
    masters.windows(2).any(|pair| image(&pair[0]) != image(&pair[1])).then(|| {
        "The masters have different boot images, and the set gets the newest master's. It may call the others outdated, \
         and would replace them under RollingUpdate."
            .into()
    })
}

/// Whether a stored set can be patched and activated. Its replicas and its selector cannot be changed.
pub fn check_can_be_reused(stored: &ControlPlaneMachineSet, masters: &[Machine]) -> Result<(), String> {
    let selector = serde_json::from_value(stored.spec["selector"].clone()).ok();
    let fits = stored.spec["replicas"] == masters.len()
        && selector.is_some_and(|selector| masters.iter().all(|it| selects(&selector, &it.metadata.labels)));
    if stored.metadata.is_deleting() {
        Err(format!("{KIND} {NAME} is being deleted. Let that end first."))
    } else if stored.is_active() {
        Err(format!("{KIND} {NAME} is Active already. Leave out --to-cpms."))
    } else if !fits {
        Err(format!(
            "The replicas or the selector of the Inactive {KIND} {NAME} do not fit the masters, and cannot be \
             changed. Delete it, which touches no master."
        ))
    } else {
        Ok(())
    }
}

/// How the masters are spread over failure domains.
struct Spread<'a> {
    platform: &'static str,
    /// The fields of a providerSpec that the operator fills in from a domain.
    fields: &'static [&'static str],
    /// Each with its masters. It is empty where they are all in one place.
    domains: Vec<(Value, Vec<&'a str>)>,
}

impl<'a> Spread<'a> {
    fn of(masters: &'a [Machine]) -> Result<Self, String> {
        let specs: Vec<_> = masters.iter().map(Machine::provider_spec).collect();
        let differs =
            |pointer: &str| specs.windows(2).any(|pair| pair[0].pointer(pointer) != pair[1].pointer(pointer));
        let platform = specs.first().map_or(Platform::Other, |first| Platform::of(first));
        let (platform, fields) = match (platform, domains::name_and_fields(platform)) {
            (Platform::VSphere, _) if differs("/workspace") => return Err(SEVERAL_VSPHERE_DOMAINS.into()),
            (Platform::VSphere | Platform::PowerVs, _) => ("", &[][..]),
            (Platform::Nutanix, _) if !differs("/failureDomain") => ("", &[][..]),
            // Before it had subnets, an Azure domain had only the zone, so that form works on every release.
            (Platform::Azure, Some((name, fields))) if !differs("/subnet") => (name, &fields[..1]),
            (_, Some(known)) => known,
            (_, None) => {
                return Err("This platform has no ControlPlaneMachineSet. Leave out --to-cpms.".into());
            }
        };
        let mut spread = Self { platform, fields, domains: Vec::new() };
        if !spread.fields.iter().any(|field| differs(field)) {
            spread.fields = &[];
            return Ok(spread);
        }
        for master in masters {
            let (name, domain) =
                (master.metadata.name.as_str(), domains::from_fields(fields, master.provider_spec()));
            let domain = domain.ok_or_else(|| {
                format!("The masters are in different places, and {name}'s is no failure domain that a set can name. Replace it with one in a zone.")
            })?;
            match spread.domains.iter_mut().find(|(known, _)| *known == domain) {
                Some((_, names)) => names.push(name),
                None => spread.domains.push((domain, vec![name])),
            }
        }
        Ok(spread)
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
fn check_indexes(masters: &[Machine], spread: &Spread) -> Result<(), String> {
    let mut taken = BTreeMap::new();
    for name in masters.iter().map(|master| master.metadata.name.as_str()) {
        match index_of(name) {
            Some(index) => {
                if let Some(other) = taken.insert(index, name) {
                    return Err(format!(
                        "{other} and {name} both end in {index}, so the set would take them for one master, and make \
                         another. {RENAME}"
                    ));
                }
            }
            None if spread.domains.len() == masters.len() => {}
            None => {
                return Err(format!(
                    "{name} ends in no number, and not every master has a failure domain of its own, so the set could \
                     not tell which index is whose. {RENAME}"
                ));
            }
        }
    }
    let most = masters.len().div_ceil(spread.domains.len().max(1));
    match spread.domains.iter().find(|(_, names)| names.len() > most) {
        Some((_, names)) => Err(format!(
            "{} share a failure domain, and the set would move one of them to even the spread. Spread them with \
             spec.failureDomains first.",
            names.join(", ")
        )),
        None => Ok(()),
    }
}

/// A master has long since updated itself, so its boot image does not count.
fn check_alike(first: &Machine, master: &Machine, spread: &Spread) -> Result<(), String> {
    let (name, first_name) = (&master.metadata.name, &first.metadata.name);
    if let Some(field) = platform::pinned_identity(master.provider_spec()) {
        return Err(format!(
            "{name} has a {field} of its own, which one template cannot hold. Leave out --to-cpms."
        ));
    }
    let image = platform::boot_image_fields(first.provider_spec());
    let is_of_the_image =
        |path: &str| image.iter().any(|it| format!("{path}/").starts_with(&format!("{it}/")));
    let changes = crate::json::changes(&spread.without_domain(first), &spread.without_domain(master));
    match changes.iter().find(|change| !is_of_the_image(&change.path)) {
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
        let spread = masters.split(' ').filter_map(|it| it.split_once('@'));
        spread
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
    fn a_master_that_has_no_index_is_given_its_slots_or_else_a_free_one() {
        for (masters, given) in [
            ("m-0@a m-1@b m-b7xkq@c", json!({})),
            ("m-0@a m-1@b m-b7xkq@b", json!({"m-b7xkq": 2})),
            ("m-b7xkq@a m-0@a n-0@a", json!({"m-b7xkq": 1, "n-0": 2})),
        ] {
            let mut masters = on_gcp(masters);
            for (slot, master) in masters.iter_mut().enumerate() {
                master.metadata.labels.insert(names::SLOT_LABEL.into(), slot.to_string());
            }
            assert_eq!(json!(indexes_to_give(&masters)), given);
        }
    }

    #[test]
    fn the_set_gets_the_newest_masters_boot_image_and_the_others_are_named() {
        let mut masters = on_gcp("m-0@a m-1@b m-2@c");
        for (master, (image, day)) in masters.iter_mut().zip([("old", 1), ("new", 9), ("old", 1)]) {
            master.spec.provider_spec.value["disks"] = json!([{"boot": true, "image": image}]);
            master.metadata.creation_timestamp += chrono::TimeDelta::days(day);
        }
        let spec = spec_for(&masters).unwrap();
        assert_eq!(spec["template"][TEMPLATE]["spec"]["providerSpec"]["value"]["disks"][0]["image"], "new");
        assert!(boot_image_caveat(&masters).is_some() && boot_image_caveat(&masters[2..]).is_none());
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
