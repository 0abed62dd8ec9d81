//! The OLM bundle, and the catalog entries that give it an upgrade path.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::{Files, VERSION, descriptors};

pub const DEPLOYMENT: &str = include_str!("../../../manifests/deployment.yaml");
const RBAC: &str = include_str!("../../../manifests/rbac.yaml");
const HEALTH_CHECK_ROLE: &str = include_str!("../../../manifests/health-check-role.yaml");
const RELEASES: &str = include_str!("../releases");
const CHANNEL: &str = "alpha";
const SUMMARY: &str = "Replaces, repairs and resizes OpenShift masters without losing etcd quorum.";
const DETAILS: &str = "Install it in openshift-machine-api, and create a ControlPlane named cluster to opt in. \
    Delete the ControlPlane before uninstalling. The bundle does not have the NetworkPolicy, the admission \
    policy or the role for remediators: apply those from quorate's manifests. Red Hat does not support MachineSets for masters.";

pub fn files(image: &str) -> Result<Files> {
    let workload: Vec<Value> = serde_saphyr::from_multiple(DEPLOYMENT)?;
    let find = |kind: &str| {
        let found = workload.iter().find(|object| object["kind"] == kind);
        found.cloned().with_context(|| format!("manifests/deployment.yaml has no {kind}"))
    };
    let (mut deployment, mut budget) = (find("Deployment")?, find("PodDisruptionBudget")?);
    deployment["spec"]["template"]["spec"]["containers"][0]["image"] = image.into();
    // OLM puts a bundle's objects where the operator is installed.
    budget["metadata"] = json!({"name": budget["metadata"]["name"]});

    let entries = channel_entries(RELEASES, VERSION);
    let service_version = service_version(&deployment, image, &entries[entries.len() - 1])?;
    let package = json!({"schema": "olm.package", "name": "quorate", "defaultChannel": CHANNEL});
    let channel = json!({"schema": "olm.channel", "package": "quorate", "name": CHANNEL, "entries": entries});

    let labels = [
        ("mediatype", "registry+v1"),
        ("manifests", "manifests/"),
        ("metadata", "metadata/"),
        ("package", "quorate"),
        ("channels", CHANNEL),
        ("channel.default", CHANNEL),
    ]
    .map(|(key, value)| (format!("operators.operatorframework.io.bundle.{key}.v1"), value));
    let label_lines = labels.iter().map(|(key, value)| format!("LABEL {key}={value}\n")).collect::<String>();
    let yaml = |value: &Value| serde_saphyr::to_string(value);
    let files = [
        ("manifests/quorate.clusterserviceversion.yaml", yaml(&service_version)?),
        ("manifests/health-check-role.yaml", yaml(&serde_saphyr::from_str(HEALTH_CHECK_ROLE)?)?),
        ("manifests/budget.yaml", yaml(&budget)?),
        ("metadata/annotations.yaml", yaml(&json!({"annotations": Value::from_iter(labels)}))?),
        ("catalog.yaml", format!("{}---\n{}", yaml(&package)?, yaml(&channel)?)),
        (
            "Containerfile",
            format!("FROM scratch\n{label_lines}COPY manifests /manifests/\nCOPY metadata /metadata/\n"),
        ),
    ];
    let crds = quorate_api::crds().into_iter().map(|crd| {
        let plural = crd["spec"]["names"]["plural"].as_str().unwrap_or_default();
        Ok((format!("manifests/{plural}.crd.yaml"), yaml(&crd)?))
    });
    files.into_iter().map(|(path, text)| Ok((path.to_owned(), text))).chain(crds).collect()
}

/// Every release before this version, and then this one, each replacing the one before.
fn channel_entries(releases: &str, version: &str) -> Vec<Value> {
    let published = releases.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let mut entries: Vec<Value> = Vec::new();
    for version in published.take_while(|&release| release != version).chain([version]) {
        let mut entry = json!({"name": format!("quorate.v{version}")});
        if let Some(previous) = entries.last() {
            entry["replaces"] = previous["name"].clone();
        }
        entries.push(entry);
    }
    entries
}

/// The rules for the operator's own namespace, and the rest. OLM can bind a Role in no other namespace.
fn rules(own_namespace: &Value) -> Result<(Vec<Value>, Vec<Value>)> {
    let (mut own, mut cluster_wide) = (Vec::new(), Vec::new());
    for role in serde_saphyr::from_multiple::<Value>(RBAC)? {
        let rules =
            if role["metadata"]["namespace"] == *own_namespace { &mut own } else { &mut cluster_wide };
        rules.extend(role["rules"].as_array().into_iter().flatten().cloned());
    }
    Ok((own, cluster_wide))
}

fn service_version(deployment: &Value, image: &str, entry: &Value) -> Result<Value> {
    let [crd, request, template] = quorate_api::crds();
    let (served, kind) = (&crd["spec"]["versions"][0], &crd["spec"]["names"]["kind"]);
    let schema = &served["schema"]["openAPIV3Schema"];
    let namespace = &deployment["metadata"]["namespace"];
    let account = &deployment["spec"]["template"]["spec"]["serviceAccountName"];
    let (own_rules, cluster_rules) = rules(namespace)?;
    let example = json!([{
        "apiVersion": "machine.openshift.io/v1beta1",
        "kind": kind,
        "metadata": {"name": quorate_api::names::CONTROL_PLANE, "namespace": namespace},
        "spec": {},
    }]);
    // OLM v1 takes only a bundle that has AllNamespaces. quorate watches its own namespace in either mode.
    let modes = [
        ("OwnNamespace", true),
        ("SingleNamespace", false),
        ("MultiNamespace", false),
        ("AllNamespaces", true),
    ]
    .map(|(mode, is_supported)| json!({"type": mode, "supported": is_supported}));
    let owned = json!({
        "name": crd["metadata"]["name"],
        "version": served["name"],
        "kind": kind,
        "displayName": "Control plane",
        "description": schema["description"],
        "specDescriptors": descriptors::of_spec(&schema["properties"]["spec"]),
        "statusDescriptors": descriptors::of_status(&schema["properties"]["status"])?,
    });
    let internal = |crd: &Value| {
        let (served, kind) = (&crd["spec"]["versions"][0], &crd["spec"]["names"]["kind"]);
        let description = &served["schema"]["openAPIV3Schema"]["description"];
        let name = &crd["metadata"]["name"];
        json!({"name": name, "version": served["name"], "kind": kind, "displayName": kind, "description": description})
    };
    let hidden = json!([request["metadata"]["name"], template["metadata"]["name"]]);
    let mut service_version = json!({
        "apiVersion": "operators.coreos.com/v1alpha1",
        "kind": "ClusterServiceVersion",
        "metadata": {
            "name": entry["name"],
            "annotations": {
                "alm-examples": example.to_string(),
                "capabilities": "Seamless Upgrades",
                "containerImage": image,
                "description": SUMMARY,
                "operatorframework.io/suggested-namespace": namespace,
                "operators.operatorframework.io/internal-objects": hidden.to_string(),
            },
        },
        "spec": {
            "displayName": "quorate",
            "description": format!("{SUMMARY} {DETAILS}"),
            "version": VERSION,
            "maturity": CHANNEL,
            "minKubeVersion": "1.25.0",
            "keywords": ["control plane", "etcd", "machine"],
            "provider": {"name": "quorate"},
            "relatedImages": [{"name": "quorate", "image": image}],
            "installModes": modes,
            "customresourcedefinitions": {"owned": [owned, internal(&request), internal(&template)]},
            "install": {
                "strategy": "deployment",
                "spec": {
                    "deployments": [{"name": deployment["metadata"]["name"], "spec": deployment["spec"]}],
                    "permissions": [{"serviceAccountName": account, "rules": own_rules}],
                    "clusterPermissions": [{"serviceAccountName": account, "rules": cluster_rules}],
                },
            },
        },
    });
    if let Some(previous) = entry.get("replaces") {
        service_version["spec"]["replaces"] = previous.clone();
    }
    Ok(service_version)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_version_replaces_the_one_before_whether_or_not_it_is_published_yet() {
        let expected = [
            json!({"name": "quorate.v0.1.0"}),
            json!({"name": "quorate.v0.2.0", "replaces": "quorate.v0.1.0"}),
        ];
        assert_eq!(channel_entries("# none yet\n", "0.1.0"), expected[..1]);
        assert_eq!(channel_entries("0.1.0\n", "0.2.0"), expected);
        assert_eq!(channel_entries("0.1.0\n0.2.0\n", "0.2.0"), expected);
        let service_version = service_version(&json!({}), "image", &expected[1]).unwrap();
        assert_eq!(service_version["spec"]["replaces"], "quorate.v0.1.0");
    }

    #[test]
    fn the_only_write_or_secret_outside_the_operators_own_namespace_is_the_patch_of_nodes() {
        let (own, cluster_wide) = rules(&quorate_api::names::NAMESPACE.into()).unwrap();
        let is_sensitive = |rule: &Value| {
            rule["resources"].to_string().contains("secrets")
                || rule["verbs"].as_array().unwrap().iter().any(|verb| verb != "list" && verb != "watch")
        };
        assert!(own.iter().any(is_sensitive));
        let wide = cluster_wide.iter().filter(|rule| is_sensitive(rule));
        let wide: Vec<_> = wide.map(|rule| format!("{} {}", rule["verbs"], rule["resources"])).collect();
        assert_eq!(wide, [r#"["list","watch","patch"] ["nodes"]"#]);
    }
}
