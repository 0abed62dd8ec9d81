use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Duration, PatchOperation, SizeCause, Time, is_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Autoscaling {
    /// The tiers, smallest first. The first one whose maxWorkers is not exceeded applies, or else the last.
    #[schemars(length(min = 1, max = 16), extend("x-kubernetes-validations" = [
        // By index, because Kubernetes up to 1.29 takes a mapped list for endless and refuses the rule's cost.
        {
            "rule": "[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15].all(i, i >= size(self) || has(self[i - 1].maxWorkers))",
            "message": "every size but the last needs maxWorkers",
        },
        {
            "rule": "[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15].all(i, i >= size(self) || !has(self[i].maxWorkers) \
                     || has(self[i - 1].maxWorkers) && self[i - 1].maxWorkers <= self[i].maxWorkers)",
            "message": "list the sizes with maxWorkers rising",
        },
        {
            "rule": "self.all(tier, has(tier.name) || !has(tier.instanceType) || self.exists_one(other, \
                     !has(other.name) && has(other.instanceType) && other.instanceType == tier.instanceType))",
            "message": "list each instanceType once, or give the sizes names",
        },
        {
            "rule": "self.all(tier, !has(tier.name) || self.exists_one(other, has(other.name) && other.name == tier.name))",
            "message": "list each name once",
        },
    ]))]
    pub sizes: Vec<Tier>,
    /// How long the number of workers must stay in a larger tier, or the load over maxLoadPercent, before the masters
    /// follow. The default is 15m.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scale_up_after: Option<Duration>,
    /// How long the workers must stay in a smaller tier. When unset, the masters never get smaller.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scale_down_after: Option<Duration>,
    /// Masters whose mean use of CPU or memory stays above this percentage of what their Nodes can allocate go up one
    /// size. The figures are those of metrics.k8s.io. When unset, the load never makes the masters larger.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(range(min = 1, max = 99))]
    pub max_load_percent: Option<i32>,
    /// Which Nodes count as workers. By default every Node that is not a master does, Ready or not.
    #[serde(default, skip_serializing_if = "is_default")]
    pub workers: Workers,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Workers {
    /// Only Nodes with these labels count. A master never does.
    #[serde(skip_serializing_if = "is_default")]
    pub selector: Option<LabelSelector>,
    /// When true, a Node counts only while it is Ready.
    #[serde(skip_serializing_if = "is_default")]
    pub ready_only: bool,
}

impl Autoscaling {
    pub fn scale_up_after(&self) -> Duration {
        self.scale_up_after.unwrap_or(Duration::from_secs(15 * 60))
    }
}

/// The masters' size for clusters up to a number of workers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "has(self.instanceType) || has(self.providerSpecPatch)",
        "message": "a size needs an instanceType or a providerSpecPatch",
    },
    {
        "rule": "!has(self.providerSpecPatch) || has(self.name)",
        "message": "a size with a providerSpecPatch needs a name",
    },
]))]
pub struct Tier {
    /// What status calls the size. It is needed with a providerSpecPatch.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// The most workers that this size serves.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(range(min = 0))]
    pub max_workers: Option<i32>,
    /// The size, as in template.instanceType.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(min = 1, max = 255))]
    pub instance_type: String,
    /// A JSON patch that gives a providerSpec this size, such as vSphere's numCPUs and memoryMiB. It is applied after
    /// the template's patch, and before instanceType.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(min = 1, max = 64))]
    pub provider_spec_patch: Vec<PatchOperation>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AutoscalingStatus {
    /// The size that is chosen, and laid over every slot.
    #[serde(default, skip_serializing_if = "is_default")]
    pub instance_type: String,
    /// The chosen size's name, if it has one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: String,
    /// The chosen size's patch, if it has one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub provider_spec_patch: Vec<PatchOperation>,
    /// What drove the choice: Workers or Load. It is unset for the size that the masters had at the start.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cause: Option<SizeCause>,
    /// When the size was chosen, with the figures of that moment, for people.
    #[serde(default, skip_serializing_if = "is_default")]
    pub explanation: String,
    /// Which Nodes count as workers, for people.
    #[serde(default, skip_serializing_if = "is_default")]
    pub counted: String,
    /// What the masters' load calls for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub load: LoadStatus,
    /// The name of the size that the workers call for, if it has one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub next_name: String,
    /// The size that the workers call for, while that is another one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub next_instance_type: String,
    /// Since when the workers have been in that tier.
    #[serde(default, skip_serializing_if = "is_default")]
    pub since: Option<Time>,
    /// When that size is chosen, if the workers stay there. It is unset while no time can be named.
    #[serde(default, skip_serializing_if = "is_default")]
    pub acts_at: Option<Time>,
    /// What happens next, for people.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
    /// The sizes that were rolled back, which are not chosen again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rolled_back: Vec<String>,
    /// As in status.rollback. It is only read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub request_digest: String,
    /// As in status.rollback. The sizes that were rolled back are kept while this fits.
    #[serde(default, skip_serializing_if = "is_default")]
    pub change_digest: String,
}

impl AutoscalingStatus {
    /// The chosen size's name, or else its instance type.
    pub fn size(&self) -> &str {
        if self.name.is_empty() { &self.instance_type } else { &self.name }
    }

    /// What happens next, why the size was chosen and what is counted, for people.
    pub fn summary(&self) -> String {
        let sentences = [&self.load.message, &self.message, &self.explanation, &self.counted];
        sentences.map(String::as_str).into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join(" ")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct LoadStatus {
    /// Since when the load has been over maxLoadPercent.
    #[serde(skip_serializing_if = "is_default")]
    pub since: Option<Time>,
    /// When the next size is chosen, if the load stays there. It is unset while no time can be named.
    #[serde(skip_serializing_if = "is_default")]
    pub acts_at: Option<Time>,
    /// What happens next, for people.
    #[serde(skip_serializing_if = "is_default")]
    pub message: String,
    /// When the wait for a larger size was last broken off. It starts again a third of scaleUpAfter later at the soonest.
    #[serde(skip_serializing_if = "is_default")]
    pub stopped_at: Option<Time>,
    /// The same for the wait for a smaller size.
    #[serde(skip_serializing_if = "is_default")]
    pub shrink_stopped_at: Option<Time>,
}
