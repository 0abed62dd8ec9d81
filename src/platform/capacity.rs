//! What keeps a second Machine from being made from a providerSpec while the first one runs, and how long one takes.

use quorate_api::Duration;
use serde_json::Value;

use super::Platform;
use crate::json;

/// The first field that holds something which two live machines cannot share.
pub fn pinned_identity(provider_spec: &Value) -> Option<String> {
    let patterns: &[&str] = match Platform::of(provider_spec) {
        Platform::VSphere => &["/network/devices/*/ipAddrs/*"],
        Platform::OpenStack => {
            &["/ports/*/fixedIPs/*/ipAddress", "/ports/*/macAddress", "/networks/*/fixedIp", "/floatingIP"]
        }
        Platform::Azure => &["/natRule"],
        _ => &[],
    };
    (patterns.iter().flat_map(|pattern| json::matches(provider_spec, pattern)))
        // Not every zero value is unset here: natRule 0 names the first rule.
        .find(|(_, value)| !value.is_null() && *value != "")
        .map(|(pointer, _)| pointer)
}

/// Whether the cloud takes the names of the Machines that this set makes, which have six more characters.
pub fn fits_the_name_limit(provider_spec: &Value, set: &str) -> bool {
    const LONGEST_ON_POWERVS: usize = 47;
    Platform::of(provider_spec) != Platform::PowerVs || set.len() + 6 <= LONGEST_ON_POWERVS
}

/// Whether a provider's error says that the account may have no more. AWS says so as `VcpuLimitExceeded`, and its
/// `RequestLimitExceeded` is only throttling.
pub fn is_about_quota(error: &str) -> bool {
    let error = error.to_lowercase();
    let has_any = |words: &[&str]| words.iter().any(|word| error.contains(word));
    has_any(&["quota", "limitexceeded", "vcpu limit"]) && !has_any(&["requestlimit", "ratelimit"])
}

/// The default of `repair.startupTimeout`, where that of the clouds is too short. A host is written to and boots
/// several times, and a virtual machine is a full clone.
pub fn startup_timeout(provider_spec: &Value) -> Option<Duration> {
    match Platform::of(provider_spec) {
        Platform::BareMetal => Some(Duration::from_secs(2 * 60 * 60)),
        Platform::VSphere => Some(Duration::from_secs(60 * 60)),
        _ => None,
    }
}

/// The default of `repair.unhealthyAfter`, where that of the clouds is too short. A host can take 13 minutes to reboot.
pub fn unhealthy_after(provider_spec: &Value) -> Option<Duration> {
    (Platform::of(provider_spec) == Platform::BareMetal).then(|| Duration::from_secs(20 * 60))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_fixed_address_or_rule_is_found_by_its_path() {
        let vsphere = json!({"kind": "VSphereMachineProviderSpec", "network": {"devices": [{}, {"ipAddrs": ["10.0.0.5/24"]}]}});
        let openstack = |port| json!({"kind": "OpenstackProviderSpec", "floatingIP": "", "ports": [port]});
        let azure = |rule| json!({"kind": "AzureMachineProviderSpec", "natRule": rule});
        for (spec, expected) in [
            (vsphere, Some("/network/devices/1/ipAddrs/0")),
            (openstack(json!({"macAddress": "fa:16"})), Some("/ports/0/macAddress")),
            (
                openstack(json!({"fixedIPs": [{"ipAddress": "10.0.0.5"}]})),
                Some("/ports/0/fixedIPs/0/ipAddress"),
            ),
            (openstack(json!({"fixedIPs": [{"subnetID": "a"}]})), None),
            (azure(json!(0)), Some("/natRule")),
            (azure(Value::Null), None),
        ] {
            assert_eq!(pinned_identity(&spec).as_deref(), expected, "{spec}");
        }
    }
}
