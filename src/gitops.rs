//! Tells when Argo CD or Flux would undo an edit.

use serde_json::Value;

struct Tool {
    name: &'static str,
    /// What its field managers' names start with.
    managers: &'static [&'static str],
    /// The labels and annotations by which it tracks an object.
    marks: &'static [&'static str],
}

const TOOLS: [Tool; 2] = [
    Tool {
        name: "Argo CD",
        managers: &["argocd"],
        marks: &[
            "argocd.argoproj.io/tracking-id",
            "argocd.argoproj.io/instance",
            "app.kubernetes.io/instance",
        ],
    },
    Tool {
        name: "Flux",
        managers: &["kustomize-controller", "helm-controller"],
        marks: &["kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name"],
    },
];

/// The tool that tracks the field at this JSON pointer. The empty pointer is the object itself.
pub fn tracker(object: &Value, pointer: &str) -> Option<&'static str> {
    let metadata = &object["metadata"];
    let last_applied = (metadata["annotations"]["kubectl.kubernetes.io/last-applied-configuration"].as_str())
        .and_then(|text| serde_json::from_str::<Value>(text).ok());
    let tracks = |tool: &&Tool| {
        let is_own = |entry: &&Value| {
            entry["manager"]
                .as_str()
                .is_some_and(|name| tool.managers.iter().any(|own| name.starts_with(own)))
        };
        let owned: Vec<_> =
            metadata["managedFields"].as_array().into_iter().flatten().filter(is_own).collect();
        let is_marked = (tool.marks.iter())
            .any(|mark| metadata["labels"].get(mark).or(metadata["annotations"].get(mark)).is_some());
        // With no record of which fields came from Git, any of the spec's may have.
        let is_applied = (last_applied.as_ref())
            .map_or(owned.is_empty() && !pointer.starts_with("/metadata"), |applied| {
                applied.pointer(pointer).is_some()
            });
        owned.iter().any(|entry| entry["fieldsV1"].pointer(&pointer.replace('/', "/f:")).is_some())
            || (is_marked && is_applied)
    };
    TOOLS.iter().find(tracks).map(|tool| tool.name)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_fields_that_came_from_git_are_tracked() {
        let flux = json!({"metadata": {
            "labels": {"kustomize.toolkit.fluxcd.io/name": "infra"},
            "managedFields": [{"manager": "kustomize-controller", "fieldsV1": {"f:spec": {"f:paused": {}}}}],
        }});
        let argo = json!({"metadata": {"annotations": {
            "argocd.argoproj.io/tracking-id": "infra",
            "kubectl.kubernetes.io/last-applied-configuration": r#"{"spec": {"paused": false}}"#,
        }}});
        for (object, tool) in [(flux, "Flux"), (argo, "Argo CD")] {
            assert_eq!(tracker(&object, "/spec/paused"), Some(tool));
            assert_eq!(tracker(&object, ""), Some(tool));
            assert_eq!(tracker(&object, "/spec/template/instanceType"), None);
        }
        let by_hand =
            json!({"metadata": {"managedFields": [{"manager": "kubectl", "fieldsV1": {"f:spec": {}}}]}});
        assert_eq!(tracker(&by_hand, "/spec"), None);
    }
}
