//! Where each platform keeps a Machine's size, zone, boot image and load balancers.

use serde_json::Value;

use super::{Platform, boot_image_fields, with_claims};
use crate::json;

/// The field that `spec.template.instanceType` stands for.
pub fn size_field(provider_spec: &Value) -> Option<&'static str> {
    match Platform::of(provider_spec) {
        Platform::Aws => Some("instanceType"),
        Platform::Azure => Some("vmSize"),
        Platform::Gcp => Some("machineType"),
        Platform::OpenStack => Some("flavor"),
        Platform::IbmCloud => Some("profile"),
        _ => None,
    }
}

pub fn size(provider_spec: &Value) -> Option<&str> {
    provider_spec[size_field(provider_spec)?].as_str()
}

/// The zone's JSON pointer.
pub fn zone_field(provider_spec: &Value) -> Option<&'static str> {
    match Platform::of(provider_spec) {
        Platform::Aws => Some("/placement/availabilityZone"),
        Platform::Azure | Platform::Gcp | Platform::IbmCloud => Some("/zone"),
        Platform::OpenStack => Some("/availabilityZone"),
        Platform::Nutanix => Some("/failureDomain/name"),
        _ => None,
    }
}

pub fn zone(provider_spec: &Value) -> Option<&str> {
    // An Insights archive writes an x for each letter.
    let is_masked = |zone: &&str| zone.len() > 1 && zone.bytes().all(|letter| letter == b'x');
    provider_spec.pointer(zone_field(provider_spec)?)?.as_str().filter(|zone| !is_masked(zone))
}

pub fn balancer_fields(provider_spec: &Value) -> &'static [&'static str] {
    match Platform::of(provider_spec) {
        Platform::Aws | Platform::PowerVs => &["loadBalancers"],
        Platform::Azure => &["publicLoadBalancer", "internalLoadBalancer"],
        Platform::Gcp => &["targetPools"],
        _ => &[],
    }
}

/// Gives a template the balancers that a live Machine names.
pub fn copy_balancers(live: &Value, template: &mut Value) {
    let Some(fields) = template.as_object_mut() else { return };
    for &name in balancer_fields(live) {
        match live.get(name) {
            Some(value) => fields.insert(name.into(), value.clone()),
            None => fields.remove(name),
        };
    }
}

/// Whether going from one to the other could be what makes a Machine fail. A boot image could.
pub fn differ_beyond_balancers(one: &Value, other: &Value) -> bool {
    let mut one = one.clone();
    copy_balancers(other, &mut one);
    json::without_zero_values(&one) != json::without_zero_values(other)
}

/// The part of a providerSpec whose change calls for a new Machine. A boot image does not, because a
/// master updates its own system, and balancers are changed on the live Machine. Nor does a claim in place of a
/// pinned address.
pub fn essence(provider_spec: &Value) -> Value {
    let mut essence = with_claims(provider_spec);
    boot_image_fields(provider_spec).iter().for_each(|field| json::put(&mut essence, field, &Value::Null));
    for name in ["apiVersion", "metadata"].iter().chain(balancer_fields(provider_spec)) {
        essence.as_object_mut().and_then(|fields| fields.remove(*name));
    }
    json::without_zero_values(&essence)
}

pub fn same_essence(one: &Value, other: &Value) -> bool {
    one == other || essence(one) == essence(other)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_new_boot_image_is_no_change_on_any_platform() {
        let specs: [fn(&str) -> Value; 6] = [
            |image| json!({"kind": "AWSMachineProviderConfig", "ami": {"id": image}}),
            |image| json!({"kind": "AzureMachineProviderSpec", "image": {"version": image}}),
            |image| json!({"kind": "GCPMachineProviderSpec", "disks": [{"boot": true, "image": image}]}),
            |image| json!({"kind": "VSphereMachineProviderSpec", "template": image}),
            |image| json!({"kind": "OpenstackProviderSpec", "rootVolume": {"sourceUUID": image}}),
            |image| json!({"kind": "NutanixMachineProviderConfig", "image": {"name": image}}),
        ];
        for spec in specs {
            assert!(same_essence(&spec("old"), &spec("new")), "{}", spec("old"));
        }
    }

    #[test]
    fn a_data_disks_image_and_a_boot_disks_size_are_changes() {
        let spec = |gb, image| json!({"kind": "GCPMachineProviderSpec", "disks": [{"boot": true, "sizeGb": gb}, {"image": image}]});
        assert!(!same_essence(&spec(100, "a"), &spec(200, "a")));
        assert!(!same_essence(&spec(100, "a"), &spec(100, "b")));
    }
}
