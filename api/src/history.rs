//! What status keeps for the review after a change or an incident.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ControlPlaneSpec, ReplacementStep, Template, Time, is_default};

/// The story of one replacement. Nothing is decided by it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Timeline {
    /// What called for it, for people.
    #[serde(skip_serializing_if = "is_default")]
    pub because: String,
    /// When the old master's Node or etcd went down, if it did and that is known.
    #[serde(skip_serializing_if = "is_default")]
    pub died_at: Option<Time>,
    /// When the old Machine was deleted.
    #[serde(skip_serializing_if = "is_default")]
    pub deleted_at: Option<Time>,
    /// When each step began. Of more than 20, the first and the last ten are kept.
    #[serde(skip_serializing_if = "is_default")]
    pub steps: Vec<StepTime>,
    /// For how long etcd had no voter to spare, apart from the stretch that began at atRiskSince.
    #[serde(skip_serializing_if = "is_default")]
    pub seconds_at_risk: i64,
    /// Since when etcd has had no voter to spare, while that lasts.
    #[serde(skip_serializing_if = "is_default")]
    pub at_risk_since: Option<Time>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StepTime {
    /// Starting, Provisioning, Joining, BackingOff, Removing, Undoing or Settling.
    pub step: ReplacementStep,
    /// When it began.
    pub at: Time,
}

/// They are text, because a merge patch would drop the nulls in a patch's values.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TemplateHistory {
    /// The last spec.template that was valid, as JSON.
    pub current: String,
    /// The one before that, as JSON. It is empty where none is known.
    #[serde(skip_serializing_if = "is_default")]
    pub previous: String,
    /// Whether autoscaling was on with both. A template does not say what size it chose, so none is kept across a switch.
    #[serde(skip_serializing_if = "is_default")]
    pub autoscaled: bool,
}

impl TemplateHistory {
    /// The last valid template that differs from this spec's.
    pub fn before(&self, spec: &ControlPlaneSpec) -> Option<Template> {
        let known =
            [&self.current, &self.previous].into_iter().filter_map(|it| serde_json::from_str(it).ok());
        known.filter(|_| self.autoscaled == spec.autoscaling.is_some()).find(|known| *known != spec.template)
    }
}
