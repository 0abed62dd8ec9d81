//! Says what holds up the rollout of quorate's own Deployment.

use anyhow::{Context, Result};
use kube::core::Expression;
use quorate_api::names;
use serde_json::Value;

use super::{inventory, kinds};
use crate::{
    client::{Client, Query, Resource},
    json::text,
};

/// None once every pod is of the Deployment's present template, and available.
pub async fn why_unfinished(client: &Client) -> Result<Option<String>> {
    let query = Query::all(kinds::DEPLOYMENTS).within(names::NAMESPACE).named("quorate");
    let deployment = client.find(&query).await?;
    let deployment = deployment.context("the Deployment was deleted meanwhile; install again")?;
    let Some(progress) = progress(&deployment) else { return Ok(None) };
    let label = Expression::Equal("app.kubernetes.io/name".into(), "quorate".into());
    let pods = Query::all(Resource::PODS).within(names::NAMESPACE).labelled(label);
    let pods = inventory::list(client, &pods).await?.unwrap_or_default();
    let trouble = condition(&deployment, "ReplicaFailure", "True")
        .map(|failure| format!("No pod can be made: {}", text(&failure["message"])))
        .or_else(|| pods.iter().find_map(trouble_of));
    Ok(Some(trouble.map_or(progress.clone(), |trouble| format!("{progress} {trouble}"))))
}

fn progress(deployment: &Value) -> Option<String> {
    let count = |field: &str| deployment["status"][field].as_i64().unwrap_or_default();
    let wanted = deployment["spec"]["replicas"].as_i64().unwrap_or(1);
    if count("observedGeneration") < deployment["metadata"]["generation"].as_i64().unwrap_or_default() {
        return Some("Waiting for the Deployment's rollout to begin.".into());
    }
    let (all, updated, available) = (count("replicas"), count("updatedReplicas"), count("availableReplicas"));
    // Old pods stay Ready while a new one fails, so they must not count.
    match all > updated {
        true => Some("Waiting for new pods to replace the old ones.".into()),
        false => {
            (available < wanted).then(|| format!("Waiting for the pods: {available} of {wanted} are Ready."))
        }
    }
}

fn trouble_of(pod: &Value) -> Option<String> {
    let (name, container) = (text(&pod["metadata"]["name"]), &pod["status"]["containerStatuses"][0]);
    if !pod["metadata"]["deletionTimestamp"].is_null() {
        return None;
    }
    if let Some(unscheduled) = condition(pod, "PodScheduled", "False") {
        return Some(format!("Pod {name} has no Node: {}", text(&unscheduled["message"])));
    }
    let waiting = &container["state"]["waiting"];
    let reason = waiting["reason"].as_str().filter(|reason| *reason != "ContainerCreating")?;
    // The controller's last words name the permission or the flag that it lacks.
    let exit_message = container["lastState"]["terminated"]["message"].as_str();
    let cause = exit_message.filter(|_| reason == "CrashLoopBackOff").unwrap_or(text(&waiting["message"]));
    Some(format!("Pod {name} is in {reason}: {cause}"))
}

fn condition<'a>(object: &'a Value, kind: &str, status: &str) -> Option<&'a Value> {
    object["status"]["conditions"].as_array()?.iter().find(|it| it["type"] == kind && it["status"] == status)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_crashing_pod_is_explained_by_its_last_words_and_one_that_is_starting_not_at_all() {
        let pod = |reason| {
            let last = json!({"terminated": {"message": "cannot list pods"}});
            let container =
                json!({"state": {"waiting": {"reason": reason, "message": "back-off"}}, "lastState": last});
            json!({"metadata": {"name": "q"}, "status": {"containerStatuses": [container]}})
        };
        assert_eq!(
            trouble_of(&pod("CrashLoopBackOff")).unwrap(),
            "Pod q is in CrashLoopBackOff: cannot list pods"
        );
        assert_eq!(trouble_of(&pod("ImagePullBackOff")).unwrap(), "Pod q is in ImagePullBackOff: back-off");
        assert_eq!([trouble_of(&pod("ContainerCreating")), trouble_of(&json!(7))], [None, None]);
    }

    #[test]
    fn a_rollout_is_over_only_when_the_new_pods_alone_are_available() {
        let is_over = |observed, all, updated, available| {
            let status = json!({
                "observedGeneration": observed, "replicas": all, "updatedReplicas": updated, "availableReplicas": available,
            });
            progress(&json!({"metadata": {"generation": 2}, "spec": {"replicas": 2}, "status": status}))
                .is_none()
        };
        assert!(is_over(2, 2, 2, 2));
        assert_eq!(
            [is_over(1, 2, 2, 2), is_over(2, 3, 1, 2), is_over(2, 3, 2, 2), is_over(2, 2, 2, 1)],
            [false; 4]
        );
    }
}
