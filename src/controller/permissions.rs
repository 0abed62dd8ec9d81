//! What the controller must be allowed to do. It is checked at the start, so that a missing permission
//! cannot strand an adoption halfway.

use std::time::Duration;

use anyhow::{Result, bail};
use futures::future::try_join_all;
use serde_json::{Value, json};

use super::leader::LEASE_NAME;
use crate::{
    client::{ApiError, Client, Query, Resource},
    model::Scope,
    observe::{Listing, Listings, Source},
};

const RETRY: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub struct Permission {
    pub verb: &'static str,
    pub on: Query,
    pub subresource: Option<&'static str>,
}

pub fn needed(scope: &Scope, elects_leader: bool) -> Vec<Permission> {
    let own = |resource| Query::all(resource).within(&scope.namespace);
    let control_plane = own(Resource::CONTROL_PLANES).named(quorate_api::names::CONTROL_PLANE);
    let queries = Source::ALL.iter().filter_map(|source| source.query(scope, &Listings::new()));
    let mut grants: Vec<(&[&str], Query)> = queries.map(|query| (&["list", "watch"][..], query)).collect();
    grants.extend([
        (&["patch"][..], control_plane.clone()),
        (&["patch", "delete"], own(Resource::MACHINES)),
        (&["patch"], Query::all(Resource::NODES)),
        (&["create", "patch", "delete"], own(Resource::MACHINE_SETS)),
        (&["create"], own(Resource::HEALTH_CHECKS)),
        (&["patch", "delete"], own(Resource::HEALTH_CHECKS).named(quorate_api::names::HEALTH_CHECK)),
        (&["create"], own(Resource::REPAIR_TEMPLATES)),
        (&["create"], own(Resource::EVENTS)),
    ]);
    if elects_leader {
        grants.extend([
            (&["create"][..], own(Resource::LEASES)),
            (&["list", "watch", "patch"], own(Resource::LEASES).named(LEASE_NAME)),
        ]);
    }
    let status = Permission { verb: "patch", on: control_plane, subresource: Some("status") };
    let each_verb = grants.into_iter().flat_map(|(verbs, on)| {
        verbs.iter().map(move |verb| Permission { verb, on: on.clone(), subresource: None })
    });
    each_verb.chain([status]).collect()
}

/// Waits for the API server, which may be down because of the very master that quorate will repair.
pub async fn check_at_start(client: &Client, scope: &Scope, elects_leader: bool) -> Result<()> {
    let missing = missing(client, &needed(scope, elects_leader)).await?;
    if !missing.is_empty() {
        bail!(
            "quorate's account lacks permissions, so nothing was changed. Grant it:\n  {}",
            missing.join("\n  ")
        );
    }
    if let Some(machines) = Source::Machines.query(scope, &Listings::new())
        && Listing::read(client, &machines).await == Listing::NotServed
    {
        tracing::error!(
            "this cluster has no Machine API ({}); quorate changes nothing until it appears",
            Resource::MACHINES
        );
    }
    Ok(())
}

async fn missing(client: &Client, needed: &[Permission]) -> Result<Vec<String>, ApiError> {
    let ask = async |Permission { verb, on, subresource }: &Permission| {
        let attributes = json!({
            "verb": verb,
            "group": on.resource.group,
            "resource": on.resource.plural,
            "subresource": subresource,
            "namespace": on.namespace,
            "name": on.name,
        });
        let review = json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview", "spec": {"resourceAttributes": attributes}});
        let answer = answer_to(client, &review).await?;
        let subresource = subresource.map(|name| format!("/{name}")).unwrap_or_default();
        let place =
            on.namespace.as_ref().map(|namespace| format!(" in namespace {namespace}")).unwrap_or_default();
        Ok((answer["status"]["allowed"] != true)
            .then(|| format!("{verb} {}{subresource}{place}", on.resource)))
    };
    let mut missing = Vec::new();
    // A few at a time, since each request in flight opens a connection of its own.
    for batch in needed.chunks(4) {
        missing.extend(try_join_all(batch.iter().map(ask)).await?.into_iter().flatten());
    }
    Ok(missing)
}

/// Each review is tried again by itself. Under stress, so many of them would never all succeed in a row.
async fn answer_to(client: &Client, review: &Value) -> Result<Value, ApiError> {
    loop {
        match client.create(&Query::all(Resource::ACCESS_REVIEWS), review).await {
            Err(error) if !matches!(error.code, Some(401 | 403)) => {
                tracing::warn!("waiting for the API server. {error}");
                tokio::time::sleep(error.retry_after.unwrap_or_default().max(RETRY)).await;
            }
            result => return result,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// A verb, a group, a resource, a namespace and a name. An empty one of the last two stands for all.
    type Grant = [String; 5];

    /// What only explains a wait or counts an Event, the masters' load, and what only some platforms or
    /// features need. quorate works without them, so they are not checked at the start.
    const OPTIONAL: &[[&str; 5]] = &[
        ["list", "", "events", "openshift-machine-api", ""],
        ["patch", "", "events", "openshift-machine-api", ""],
        ["list", "", "secrets", "openshift-machine-api", "aws-cloud-credentials"],
        ["list", "", "secrets", "openshift-machine-api", "azure-cloud-credentials"],
        ["list", "", "secrets", "openshift-machine-api", "gcp-cloud-credentials"],
        ["list", "", "secrets", "openshift-machine-api", "quorate-cloud-credentials"],
        ["list", "", "configmaps", "openshift-config-managed", "kube-cloud-config"],
        ["list", "", "configmaps", "openshift-config-managed", "trusted-ca-bundle"],
        ["list", "metrics.k8s.io", "nodes", "", ""],
        ["list", "batch", "cronjobs", "", ""],
        ["watch", "batch", "cronjobs", "", ""],
        ["create", "machine.openshift.io", "machines", "openshift-machine-api", ""],
        ["delete", "machine.openshift.io", "controlplanemachinesets", "openshift-machine-api", "cluster"],
        ["list", "config.openshift.io", "proxies", "", "cluster"],
        ["list", "metal3.io", "baremetalhosts", "openshift-machine-api", ""],
        ["watch", "metal3.io", "baremetalhosts", "openshift-machine-api", ""],
        ["list", "infrastructure.cluster.x-k8s.io", "metal3remediations", "openshift-machine-api", ""],
        ["watch", "infrastructure.cluster.x-k8s.io", "metal3remediations", "openshift-machine-api", ""],
        ["create", "infrastructure.cluster.x-k8s.io", "metal3remediations", "openshift-machine-api", ""],
        ["delete", "infrastructure.cluster.x-k8s.io", "metal3remediations", "openshift-machine-api", ""],
        ["list", "ipam.cluster.x-k8s.io", "ipaddressclaims", "openshift-machine-api", ""],
        ["watch", "ipam.cluster.x-k8s.io", "ipaddressclaims", "openshift-machine-api", ""],
        ["patch", "ipam.cluster.x-k8s.io", "ipaddressclaims/status", "openshift-machine-api", ""],
        ["list", "ipam.cluster.x-k8s.io", "ipaddresses", "openshift-machine-api", ""],
        ["watch", "ipam.cluster.x-k8s.io", "ipaddresses", "openshift-machine-api", ""],
        ["create", "ipam.cluster.x-k8s.io", "ipaddresses", "openshift-machine-api", ""],
        ["delete", "ipam.cluster.x-k8s.io", "ipaddresses", "openshift-machine-api", ""],
    ];

    fn shipped() -> BTreeSet<Grant> {
        let objects: Vec<Value> =
            serde_saphyr::from_multiple(include_str!("../../manifests/rbac.yaml")).unwrap();
        let mut grants = BTreeSet::new();
        for role in &objects {
            let namespace = role["metadata"]["namespace"].as_str().unwrap_or_default();
            for rule in role["rules"].as_array().into_iter().flatten() {
                let each = |field: &str| -> Vec<&str> {
                    rule[field]
                        .as_array()
                        .map_or(vec![""], |all| all.iter().flat_map(Value::as_str).collect())
                };
                for verb in each("verbs") {
                    for group in each("apiGroups") {
                        for resource in each("resources") {
                            let grant = |name| [verb, group, resource, namespace, name].map(String::from);
                            grants.extend(each("resourceNames").into_iter().map(grant));
                        }
                    }
                }
            }
        }
        grants
    }

    #[test]
    fn the_shipped_roles_grant_what_is_needed_and_nothing_more() {
        let grant = |Permission { verb, on, subresource }| {
            let resource = [Some(on.resource.plural), subresource].into_iter().flatten().collect::<Vec<_>>();
            let (namespace, name) = (on.namespace.unwrap_or_default(), on.name.unwrap_or_default());
            [verb.into(), on.resource.group.into(), resource.join("/"), namespace, name]
        };
        let mut wanted: BTreeSet<Grant> = needed(&Scope::default(), true).into_iter().map(grant).collect();
        wanted.extend(OPTIONAL.iter().map(|grant| grant.map(String::from)));
        let shipped = shipped();
        let (missing, surplus) = (&wanted - &shipped, &shipped - &wanted);
        assert!(wanted == shipped, "manifests/rbac.yaml lacks {missing:?} and should not have {surplus:?}");
    }
}
