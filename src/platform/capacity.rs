//! What keeps a second Machine from being made from a providerSpec while the first one runs.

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

/// What a replacement needs that may not exist.
pub fn scarce_resource(provider_spec: &Value) -> Option<&'static str> {
    let uses_installer_pool = || {
        let groups = json::matches(provider_spec, "/network/devices/*/addressesFromPools/*/group");
        groups.iter().any(|(_, group)| *group == "installer.openshift.io")
    };
    match Platform::of(provider_spec) {
        Platform::BareMetal => Some("a free bare-metal host"),
        Platform::VSphere if uses_installer_pool() => {
            Some("an address for its IPAddressClaim from the installer's pool")
        }
        _ => None,
    }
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

    #[test]
    fn only_the_installers_pool_and_bare_metal_are_scarce() {
        let pooled = |group| json!({"kind": "VSphereMachineProviderSpec", "network": {"devices": [{"addressesFromPools": [{"group": group}]}]}});
        assert!(scarce_resource(&pooled("installer.openshift.io")).is_some());
        assert!(scarce_resource(&pooled("ipam.example.com")).is_none());
        assert!(scarce_resource(&json!({"hostSelector": {}})).is_some());
    }
}
