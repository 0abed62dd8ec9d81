use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{MemberState, Time, is_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct EtcdSpec {
    /// When true, quorate reads etcd's members, removes one that the etcd operator is stuck on, and moves the
    /// leadership off a master that is about to go. It needs the etcd-access component, whose certificate can
    /// read every Secret in the cluster.
    #[serde(skip_serializing_if = "is_default")]
    pub manage_members: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct EtcdStatus {
    /// The members as etcd itself lists them. It is empty while quorate cannot read them.
    #[serde(skip_serializing_if = "is_default")]
    pub members: Vec<MemberStatus>,
    /// Whether the members disagree about who the members are.
    #[serde(skip_serializing_if = "is_default")]
    pub split: bool,
    /// The ID of the member whose removal may be in flight. No other is removed until it is gone.
    #[serde(skip_serializing_if = "is_default")]
    pub removing: String,
}

/// One member of etcd.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MemberStatus {
    /// Its ID, as etcdctl prints it.
    pub id: String,
    /// Its name. A member that never started has none.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// The IP address at which its peers reach it.
    #[serde(skip_serializing_if = "is_default")]
    pub address: String,
    /// Whether it has no vote.
    #[serde(skip_serializing_if = "is_default")]
    pub learner: bool,
    /// Healthy, Down or Unreachable.
    pub health: MemberState,
    /// Since when no reading has shown it Healthy. It is kept for a voter whose Machine is deleting or gone.
    #[serde(skip_serializing_if = "is_default")]
    pub unhealthy_since: Option<Time>,
}
