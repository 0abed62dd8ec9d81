//! A set's failure domain, and the fields of a providerSpec that the set's operator fills in from it.

use serde_json::{Value, json};

use crate::{
    json::without_zero_values,
    platform::{self, Platform},
};

/// Each platform's name in a set, and its fields, with the zone first. A domain has each field at the same JSON pointer
/// as a providerSpec. Nutanix is the exception: as on vSphere, a domain only names an entry in the Infrastructure.
const PLATFORMS: [(Platform, &str, &[&str]); 5] = [
    (Platform::Aws, "AWS", &["/placement/availabilityZone", "/subnet"]),
    (Platform::Azure, "Azure", &["/zone", "/subnet"]),
    (Platform::Gcp, "GCP", &["/zone"]),
    (
        Platform::OpenStack,
        "OpenStack",
        &["/availabilityZone", "/rootVolume/availabilityZone", "/rootVolume/volumeType"],
    ),
    (Platform::Nutanix, "Nutanix", &["/failureDomain", "/cluster", "/subnets"]),
];
/// An AWS domain's subnet says which field it uses, in a `type` that a providerSpec's does not have.
const AWS_SUBNET_TYPES: [(&str, &str); 3] = [("id", "ID"), ("filters", "Filters"), ("arn", "ARN")];

pub fn name_and_fields(platform: Platform) -> Option<(&'static str, &'static [&'static str])> {
    PLATFORMS.into_iter().find(|(own, ..)| *own == platform).map(|(_, name, fields)| (name, fields))
}

/// What the domain sets in this providerSpec, by JSON pointer.
pub fn to_fields(
    domain: &Value,
    platform: &str,
    provider_spec: &Value,
) -> Option<Vec<(&'static str, Value)>> {
    let (.., fields) =
        PLATFORMS.into_iter().find(|(_, name, _)| *name == platform && platform != "Nutanix")?;
    let value = |field: &str| match (platform, field) {
        ("AWS", "/subnet") => {
            let used = domain["subnet"]["type"].as_str()?.to_lowercase();
            Some(json!({&used: domain["subnet"][&used]}))
        }
        _ if field.starts_with("/rootVolume") && !provider_spec["rootVolume"].is_object() => None,
        _ => domain.pointer(field).filter(|value| !value.is_null() && *value != "").cloned(),
    };
    Some(fields.iter().filter_map(|&field| Some((field, value(field)?))).collect())
}

/// The domain that sets these fields as the providerSpec has them. None if it has no zone.
pub fn from_fields(fields: &[&str], provider_spec: &Value) -> Option<Value> {
    let provider_spec = without_zero_values(provider_spec);
    let (platform, zone) = (Platform::of(&provider_spec), platform::zone(&provider_spec)?);
    if platform == Platform::Nutanix {
        return Some(json!({"name": zone}));
    }
    let mut domain = Value::Null;
    for (field, value) in fields.iter().filter_map(|field| Some((field, provider_spec.pointer(field)?))) {
        *field.split('/').skip(1).fold(&mut domain, |parent, name| &mut parent[name]) = value.clone();
    }
    if platform == Platform::Aws {
        let subnet = domain["subnet"].as_object_mut().filter(|fields| fields.len() == 1)?;
        let (_, type_) = AWS_SUBNET_TYPES.into_iter().find(|(field, _)| subnet.contains_key(*field))?;
        subnet.insert("type".into(), type_.into());
    }
    Some(domain)
}
