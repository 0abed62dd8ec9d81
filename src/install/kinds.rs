//! The kinds that the manifests hold, and where the API keeps each of their objects.

use anyhow::{Context, Result};
use serde_json::Value;

use crate::client::{Query, Resource};

const fn v1(group: &'static str, kind: &'static str, plural: &'static str) -> Resource {
    Resource { group, version: "v1", kind, plural }
}

const RBAC: &str = "rbac.authorization.k8s.io";
const ADMISSION: &str = "admissionregistration.k8s.io";

pub const CRDS: Resource =
    v1("apiextensions.k8s.io", "CustomResourceDefinition", "customresourcedefinitions");
pub const DEPLOYMENTS: Resource = v1("apps", "Deployment", "deployments");
pub const POLICIES: Resource = v1(ADMISSION, "ValidatingAdmissionPolicy", "validatingadmissionpolicies");

const ALL: [Resource; 16] = [
    CRDS,
    DEPLOYMENTS,
    POLICIES,
    v1(ADMISSION, "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings"),
    v1("", "ServiceAccount", "serviceaccounts"),
    v1("", "Service", "services"),
    v1(RBAC, "ClusterRole", "clusterroles"),
    v1(RBAC, "ClusterRoleBinding", "clusterrolebindings"),
    v1(RBAC, "Role", "roles"),
    v1(RBAC, "RoleBinding", "rolebindings"),
    v1("networking.k8s.io", "NetworkPolicy", "networkpolicies"),
    v1("monitoring.coreos.com", "ServiceMonitor", "servicemonitors"),
    v1("monitoring.coreos.com", "PrometheusRule", "prometheusrules"),
    v1("cloudcredential.openshift.io", "CredentialsRequest", "credentialsrequests"),
    Resource::BUDGETS,
    Resource::CONFIG_MAPS,
];

pub fn query_for(object: &Value) -> Result<Query> {
    let (kind, metadata) = (&object["kind"], &object["metadata"]);
    let resource = ALL.into_iter().find(|resource| kind == resource.kind);
    let resource = resource.with_context(|| format!("the manifests hold the unknown kind {kind}"))?;
    let name = metadata["name"].as_str().with_context(|| format!("a {kind} in the manifests has no name"))?;
    let query = Query::all(resource).named(name);
    Ok(match metadata["namespace"].as_str() {
        Some(namespace) => query.within(namespace),
        None => query,
    })
}

/// Such as `Role openshift-etcd/quorate`.
pub fn title(query: &Query) -> String {
    let namespace = query.namespace.as_ref().map(|namespace| format!("{namespace}/")).unwrap_or_default();
    format!("{} {namespace}{}", query.resource.kind, query.name.as_deref().unwrap_or_default())
}
