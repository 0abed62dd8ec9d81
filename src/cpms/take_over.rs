//! Says in a ControlPlane's terms what a ControlPlaneMachineSet asks for.

use anyhow::{Context, Result};
use quorate_api::ControlPlaneSpec;
use serde_json::{Value, json};

use super::domains;
use super::pending::{TEMPLATE, pending_fields};
use crate::model::Snapshot;
use crate::{model::ControlPlaneMachineSet, platform};

pub const KIND: &str = "ControlPlaneMachineSet";

/// Lays the set's wishes over `spec`, and says what could not be carried.
pub fn carry_over(
    set: &ControlPlaneMachineSet,
    snapshot: &Snapshot,
    spec: &mut ControlPlaneSpec,
) -> Result<Vec<String>> {
    let template = &set.spec["template"][TEMPLATE];
    let provider_spec = &template["spec"]["providerSpec"]["value"];
    let strategy = if set.spec["strategy"]["type"] == "OnDelete" { "OnDelete" } else { "RollingUpdate" };
    let (mut carried, mut left) = (json!({"rollout": {"strategy": strategy}}), Vec::new());
    match platform::size(provider_spec).filter(|size| !size.is_empty()) {
        Some(size) => carried["template"] = json!({"instanceType": size}),
        None => left.push("Its providerSpec names no size, so spec.template names none.".into()),
    }
    let patch = pending_patch(set, snapshot, &mut left);
    if !patch.is_empty() {
        let own =
            spec.template.provider_spec_patch.iter().map(|it| json!(it)).filter(|it| !patch.contains(it));
        carried["template"]["providerSpecPatch"] = own.chain(patch.iter().cloned()).collect();
    }
    let domains = &template["failureDomains"];
    if let Some(platform) = domains["platform"].as_str().filter(|platform| !platform.is_empty()) {
        match failure_domains(domains, platform, provider_spec) {
            Some(domains) => carried["failureDomains"] = domains.into(),
            None => left.push(format!(
                "Its failure domains for {platform} cannot be carried over, so each slot stays where its master is."
            )),
        }
    }
    let mut merged = json!(spec);
    json_patch::merge(&mut merged, &carried);
    *spec = serde_json::from_value(merged).with_context(|| format!("cannot carry the {KIND} over"))?;
    Ok(left)
}

fn pending_patch(set: &ControlPlaneMachineSet, snapshot: &Snapshot, left: &mut Vec<String>) -> Vec<Value> {
    let masters: Vec<_> = snapshot.machines.iter().flatten().map(|it| it.provider_spec()).collect();
    let is_updated =
        snapshot.machine_configuration.iter().flatten().any(|it| it.enrols(&set.metadata.labels));
    let image = masters.first().map(|it| platform::boot_image_fields(it)).unwrap_or_default();
    let is_of_the_image =
        |path: &str| image.iter().any(|it| format!("{path}/").starts_with(&format!("{it}/")));
    let mut fields = pending_fields(set, &masters);
    fields.retain(|(path, _)| !(is_updated && is_of_the_image(path)));

    let wanted = platform::boot_image(&set.spec["template"][TEMPLATE]["spec"]["providerSpec"]["value"]);
    let differs = wanted != json!([]) && masters.iter().any(|it| platform::boot_image(it) != wanted);
    if differs && !fields.iter().any(|(path, _)| is_of_the_image(path)) {
        let sequel =
            if is_updated { "OpenShift updates it in the MachineSets" } else { "Set it in the MachineSets" };
        left.push(format!("Its boot image is not the masters', and is not carried over. {sequel}."));
    }
    let mut patch = Vec::new();
    for (path, value) in fields {
        if value.is_null() {
            // Removing a field fails where a master lacks it.
            patch.extend([
                json!({"op": "add", "path": path, "value": ""}),
                json!({"op": "remove", "path": path}),
            ]);
        } else if let Some(image) = image.iter().find(|it| is_updated && it.starts_with(&format!("{path}/")))
        {
            // A list of disks holds the image, which must stay the updater's.
            let wanted = &set.spec["template"][TEMPLATE]["spec"]["providerSpec"]["value"];
            let place = platform::boot_image_fields(wanted).pop().unwrap_or(image.clone());
            patch.extend([
                json!({"op": "copy", "from": image, "path": "/bootImage"}),
                json!({"op": "add", "path": path, "value": value}),
                json!({"op": "move", "from": "/bootImage", "path": place}),
            ]);
        } else {
            patch.push(json!({"op": "add", "path": path, "value": value}));
        }
    }
    patch
}

fn failure_domains(domains: &Value, platform: &str, provider_spec: &Value) -> Option<Vec<Value>> {
    let (mut carried, mut names) = (Vec::new(), Vec::<String>::new());
    for domain in domains[platform.to_lowercase()].as_array()? {
        let fields = domains::to_fields(domain, platform, provider_spec)?;
        let zone = fields.first()?.1.as_str().unwrap_or("domain").to_lowercase();
        let zone = zone.replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
        let zone = zone.trim_matches('-');
        // Two domains may differ in their subnets alone.
        let numbered = (2..).map(|number| format!("{zone}-{number}"));
        let name = [zone.to_owned()].into_iter().chain(numbered).find(|name| !names.contains(name))?;
        let patch: Vec<_> =
            fields.iter().map(|(path, value)| json!({"op": "add", "path": path, "value": value})).collect();
        carried.push(json!({"name": name, "providerSpecPatch": patch}));
        names.push(name);
    }
    (!carried.is_empty()).then_some(carried)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The masters have `own`. Gives what they would get, and what is said.
    fn pending(own: Value, wanted: Value, status: Value, updater: Value) -> (Value, Vec<String>) {
        let mut snapshot =
            crate::observe::snapshot(&Default::default(), &Default::default(), Default::default());
        snapshot.machines =
            Ok(serde_json::from_value(json!([{"spec": {"providerSpec": {"value": own}}}])).unwrap());
        snapshot.machine_configuration = Ok(serde_json::from_value(updater).unwrap());
        let domains = json!({"platform": "AWS", "aws": [{"placement": {"availabilityZone": "a"}}]});
        let spec = json!({"template": {TEMPLATE: {"failureDomains": domains, "spec": {"providerSpec": {"value": wanted}}}}});
        let (set, mut ours) =
            (ControlPlaneMachineSet { spec, status, ..Default::default() }, ControlPlaneSpec::default());
        let left = carry_over(&set, &snapshot, &mut ours).unwrap();
        let mut patched = own.clone();
        let patch: json_patch::Patch =
            serde_json::from_value(json!(ours.template.provider_spec_patch)).unwrap();
        json_patch::patch(&mut patched, &patch).unwrap();
        (patched, left)
    }

    #[test]
    fn a_change_that_is_pending_is_carried_over_and_an_image_that_is_not_is_named() {
        let with = |fields: Value| {
            let mut spec = json!({"kind": "AWSMachineProviderConfig", "instanceType": "m6i.xlarge"});
            json_patch::merge(&mut spec, &fields);
            spec
        };
        let own = with(json!({"ami": {"id": "old"}, "keyName": "k", "placement": {"availabilityZone": "a"}}));
        let wanted =
            with(json!({"ami": {"id": "new"}, "metadataServiceOptions": {"authentication": "Required"}}));
        let mut expected = wanted.clone();
        expected["placement"] = own["placement"].clone();
        let (behind, none) = (json!({"updatedReplicas": 0}), Value::Null);
        assert_eq!(
            pending(own.clone(), wanted.clone(), behind.clone(), none.clone()),
            (expected.clone(), vec![])
        );

        let managers = json!([{"resource": "machinesets", "selection": {"mode": "All"}}]);
        let updater = json!({"status": {"managedBootImagesStatus": {"machineManagers": managers}}});
        expected["ami"] = own["ami"].clone();
        for (status, updater, expected) in
            [(behind, updater, &expected), (json!({"updatedReplicas": 1}), none, &own)]
        {
            let (patched, left) = pending(own.clone(), wanted.clone(), status, updater);
            assert_eq!((&patched, left[0].contains("boot image")), (expected, true));
        }
    }

    #[test]
    fn on_gcp_a_change_to_the_disks_pins_no_image_that_openshift_updates() {
        let with = |image: &str, gb: u32, more: &[Value]| {
            let disks = [&[json!({"boot": true, "image": image, "sizeGb": gb})], more].concat();
            json!({"kind": "GCPMachineProviderSpec", "disks": disks})
        };
        let managers = json!([{"resource": "machinesets", "selection": {"mode": "All"}}]);
        let updater = json!({"status": {"managedBootImagesStatus": {"machineManagers": managers}}});
        for more in [vec![], vec![json!({"sizeGb": 50})]] {
            let (own, wanted) = (with("old", 128, &[]), with("new", 256, &more));
            let (patched, _) = pending(own, wanted, json!({"updatedReplicas": 0}), updater.clone());
            assert_eq!(patched, with("old", 256, &more));
        }
    }

    fn carried(domains: Value, provider_spec: Value) -> (Vec<String>, Vec<String>) {
        let template = json!({"failureDomains": domains, "spec": {"providerSpec": {"value": provider_spec}}});
        let spec = json!({"template": {"machines_v1beta1_machine_openshift_io": template}});
        let mut ours = ControlPlaneSpec::default();
        let snapshot = crate::observe::snapshot(&Default::default(), &Default::default(), Default::default());
        let left =
            carry_over(&ControlPlaneMachineSet { spec, ..Default::default() }, &snapshot, &mut ours).unwrap();
        let fields = ours.failure_domains.iter().flat_map(|domain| {
            domain
                .provider_spec_patch
                .iter()
                .map(|it| format!("{} {}={}", domain.name, it.path, json!(it.value)))
        });
        (fields.collect(), left)
    }

    #[test]
    fn each_platforms_domains_become_the_fields_that_its_operator_sets() {
        let by_id = |id| json!({"placement": {"availabilityZone": "a"}, "subnet": {"type": "ID", "id": id}});
        let zone = r#"/placement/availabilityZone="a""#;
        assert_eq!(
            carried(json!({"platform": "AWS", "aws": [by_id("x"), by_id("y")]}), json!({})).0,
            [
                &format!("a {zone}"),
                r#"a /subnet={"id":"x"}"#,
                &format!("a-2 {zone}"),
                r#"a-2 /subnet={"id":"y"}"#
            ]
        );
        let azure = json!({"platform": "Azure", "azure": [{"zone": "1", "subnet": "s"}, {"zone": "2"}]});
        assert_eq!(carried(azure, json!({})).0, [r#"1 /zone="1""#, r#"1 /subnet="s""#, r#"2 /zone="2""#]);
        assert_eq!(
            carried(json!({"platform": "GCP", "gcp": [{"zone": "b"}]}), json!({})).0,
            [r#"b /zone="b""#]
        );
        let openstack = json!({"platform": "OpenStack", "openstack": [{"availabilityZone": "AZ 1", "rootVolume": {"volumeType": "ssd"}}]});
        let expected = [r#"az-1 /availabilityZone="AZ 1""#, r#"az-1 /rootVolume/volumeType="ssd""#];
        assert_eq!(carried(openstack.clone(), json!({"rootVolume": {}})).0, expected);
        assert_eq!(carried(openstack, json!({})).0, expected[..1]);
    }

    #[test]
    fn domains_that_are_only_names_are_left_behind_with_a_word() {
        let (fields, left) = carried(json!({"platform": "VSphere", "vsphere": [{"name": "a"}]}), json!({}));
        assert!(fields.is_empty() && left.iter().any(|it| it.contains("for VSphere cannot be carried")));
    }
}
