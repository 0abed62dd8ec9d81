//! What comes with a remediator: its ClusterRole, and a template that an admin has made.

use serde_json::{Value, json};

use crate::objects::kind::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remediator {
    /// Powers the host of the request's owner off, deletes the Node and powers the host on. Bare metal only.
    Metal3,
    /// Reboots the instance of the Node that the request names, and deletes its pods. Any platform.
    FenceAgents,
}

impl Remediator {
    /// The name of each remediator's template, in the Machines' namespace.
    pub const TEMPLATE: &str = "reboot";

    pub fn request_kind(self) -> Kind {
        match self {
            Self::Metal3 => Kind::METAL3_REMEDIATION,
            Self::FenceAgents => Kind::FENCE_REMEDIATION,
        }
    }

    pub fn template_kind(self) -> Kind {
        match self {
            Self::Metal3 => Kind::METAL3_TEMPLATE,
            Self::FenceAgents => Kind::FENCE_TEMPLATE,
        }
    }

    pub(crate) fn kinds(self) -> [Kind; 2] {
        [self.request_kind(), self.template_kind()]
    }

    pub(crate) fn installed_objects(self) -> [(Kind, Value); 2] {
        let spec = match self {
            Self::Metal3 => json!({"strategy": {"type": "Reboot", "retryLimit": 1, "timeout": "5m0s"}}),
            Self::FenceAgents => json!({
                "agent": "fence_sandbox",
                "sharedparameters": {"--action": "reboot", "--plug": "{{.NodeName}}"},
                "remediationStrategy": "ResourceDeletion",
            }),
        };
        let template = json!({"metadata": {"name": Self::TEMPLATE}, "spec": {"template": {"spec": spec}}});
        let rule = |kind: Kind, verbs: &[&str]| json!({"apiGroups": [kind.group()], "resources": [kind.plural], "verbs": verbs});
        let role = json!({
            "metadata": {
                "name": format!("sandbox-{}", self.request_kind().plural),
                "labels": {"rbac.ext-remediation/aggregate-to-ext-remediation": "true"},
            },
            "rules": [
                rule(self.template_kind(), &["get", "list", "watch"]),
                rule(self.request_kind(), &["get", "list", "watch", "create", "update", "patch", "delete"]),
            ],
        });
        [(self.template_kind(), template), (Kind::CLUSTER_ROLE, role)]
    }
}
