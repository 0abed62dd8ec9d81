//! Requests for a remedy, and their templates: those that the health check makes of quorate, and quorate of a remediator.

use std::{
    collections::BTreeSet,
    sync::{Mutex, PoisonError},
};

use quorate_api::RemediationTemplate;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Meta, Observed, Resource, is_object_name};

/// The remediators whose group and version may be left out.
pub const KNOWN_REMEDIATORS: [(&str, &str); 3] = [
    ("infrastructure.cluster.x-k8s.io/v1beta1", "Metal3Remediation"),
    ("self-node-remediation.medik8s.io/v1alpha1", "SelfNodeRemediation"),
    ("fence-agents-remediation.medik8s.io/v1alpha1", "FenceAgentsRemediation"),
];

#[derive(Clone, Debug, PartialEq)]
pub struct Remediator {
    /// That of a first try which is open, or else the one that the spec asks for, or on bare metal Metal3's.
    pub kind: Resource,
    pub template: Observed<Option<Remediation>>,
    pub requests: Observed<Vec<Remediation>>,
}

/// A request, or the template for one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Remediation {
    pub metadata: Meta,
    pub spec: Value,
}

/// Each name is kept once, and for good, like those of the built-in kinds. They come from the spec, so there are few.
fn keep(name: &str) -> &'static str {
    static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    let kept = names.get(name).copied().unwrap_or_else(|| name.to_owned().leak());
    names.insert(kept);
    kept
}

impl Resource {
    /// None for names that no kind can have.
    pub fn of_requests(api_version: &str, kind: &str) -> Option<Self> {
        let (group, version) = api_version.split_once('/')?;
        let is_word = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric());
        (is_object_name(group) && is_word(version) && is_word(kind))
            .then(|| Self::named(group, version, kind))
    }

    fn named(group: &str, version: &str, kind: &str) -> Self {
        let plural = keep(&format!("{}s", kind.to_lowercase()));
        Self { group: keep(group), version: keep(version), kind: keep(kind), plural }
    }

    pub fn made_from(template: &RemediationTemplate) -> Option<Self> {
        let kind = template.kind.strip_suffix("Template").filter(|_| is_object_name(&template.name))?;
        let known =
            || KNOWN_REMEDIATORS.iter().find(|(_, known)| *known == kind).map(|(version, _)| *version);
        Self::of_requests(
            Some(template.api_version.as_str()).filter(|it| !it.is_empty()).or_else(known)?,
            kind,
        )
    }

    pub fn of_its_template(&self) -> Self {
        Self::named(self.group, self.version, &format!("{}Template", self.kind))
    }
}
