use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Duration, Time, is_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Autoscaling {
    /// The tiers, smallest first. The first one whose maxWorkers is not exceeded applies, or else the last.
    #[schemars(length(min = 1, max = 16), extend("x-kubernetes-validations" = [
        {
            "rule": "self.all(tier, has(tier.maxWorkers) || tier == self[size(self) - 1])",
            "message": "every size but the last needs maxWorkers",
        },
        // By index, because Kubernetes up to 1.29 takes a mapped list for endless and refuses the rule's cost.
        {
            "rule": "[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15].all(i, i >= size(self) || !has(self[i].maxWorkers) \
                     || has(self[i - 1].maxWorkers) && self[i - 1].maxWorkers <= self[i].maxWorkers)",
            "message": "list the sizes with maxWorkers rising",
        },
        {
            "rule": "self.all(tier, self.exists_one(other, other.instanceType == tier.instanceType))",
            "message": "list each instanceType once",
        },
    ]))]
    pub sizes: Vec<Tier>,
    /// How long the number of workers must stay in a larger tier before the masters follow. The default is 15m.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scale_up_after: Option<Duration>,
    /// How long it must stay in a smaller tier. When unset, the masters never get smaller.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scale_down_after: Option<Duration>,
}

impl Autoscaling {
    pub fn scale_up_after(&self) -> Duration {
        self.scale_up_after.unwrap_or(Duration::from_secs(15 * 60))
    }
}

/// The masters' size for clusters up to a number of workers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Tier {
    /// The most workers that this size serves. Every Node that is not a master counts as a worker.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(range(min = 0))]
    pub max_workers: Option<i32>,
    /// The size, as in template.instanceType.
    #[schemars(length(min = 1, max = 255))]
    pub instance_type: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AutoscalingStatus {
    /// The size that is chosen, and laid over every slot.
    #[serde(default, skip_serializing_if = "is_default")]
    pub instance_type: String,
    /// The size of the tier that the workers are in, while that is another one.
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
    /// What rolledBack holds for, as in rollback.requestDigest.
    #[serde(default, skip_serializing_if = "is_default")]
    pub request_digest: String,
    /// As in status.rollback. The sizes that were rolled back are kept while either digest fits.
    #[serde(default, skip_serializing_if = "is_default")]
    pub change_digest: String,
}
