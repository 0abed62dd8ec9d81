// Clippy takes two printer columns of one type for a repeated attribute.
#![allow(clippy::duplicated_attributes)]

use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::{
    Autoscaling, ControlPlaneStatus, Duration, EtcdSpec, FirstTry, LoadBalancers, SpareAddress, Time,
    is_default,
};

/// What the admin wants of the masters. Every field is optional: an empty spec is a complete opt-in.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "machine.openshift.io",
    version = "v1beta1",
    kind = "ControlPlane",
    namespaced,
    shortname = "cp",
    status = "ControlPlaneStatus",
    scale(spec_replicas_path = ".spec.replicas", status_replicas_path = ".status.replicas"),
    derive = "Default",
    derive = "PartialEq",
    doc = "ControlPlane opts a cluster's master Machines in to quorate, which then recreates them when they are deleted, repairs them when they die and resizes them on request, without losing etcd quorum. Its name must be cluster. Deleting it opts out and leaves every master running.",
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(name = "Masters", type_ = "integer", json_path = ".status.replicas"),
    printcolumn(
        name = "Ready",
        type_ = "integer",
        json_path = ".status.readyReplicas",
        description = "Healthy etcd voters"
    ),
    printcolumn(name = "Updated", type_ = "integer", json_path = ".status.updatedReplicas"),
    printcolumn(
        name = "Repair",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"RepairAllowed\")].status"
    ),
    printcolumn(
        name = "Progress",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Progressing\")].reason"
    ),
    printcolumn(name = "Change", type_ = "string", json_path = ".status.change.state", priority = 1),
    printcolumn(name = "Size", type_ = "string", json_path = ".status.size"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "!has(self.autoscaling) || has(self.rollout) && has(self.rollout.strategy) && self.rollout.strategy == 'RollingUpdate'",
        "message": "autoscaling needs rollout.strategy: RollingUpdate",
    },
    {
        "rule": "!has(self.autoscaling) || !has(self.template) || !has(self.template.instanceType)",
        "message": "autoscaling chooses the size, so remove either it or template.instanceType",
    },
]))]
pub struct ControlPlaneSpec {
    /// The number of masters: 3 or 5. They are added or retired one at a time. Unset keeps the number that there is,
    /// even 4.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("enum" = [3, 5]))]
    pub replicas: Option<i32>,
    /// When true, no master is ever deleted for being unhealthy, and the MachineHealthCheck is removed.
    #[serde(skip_serializing_if = "is_default")]
    pub disable_node_auto_repair: bool,
    /// When true, quorate starts nothing and repairs nothing. A replacement under way finishes, and the
    /// deletion gate and status go on.
    #[serde(skip_serializing_if = "is_default")]
    pub paused: bool,
    /// When a master counts as dead.
    #[serde(skip_serializing_if = "is_default")]
    pub repair: Repair,
    /// Changes that are laid over each slot's own providerSpec. Removing them brings the slot's own back.
    #[serde(skip_serializing_if = "is_default")]
    pub template: Template,
    /// How and when outdated masters are replaced.
    #[serde(skip_serializing_if = "is_default")]
    pub rollout: Rollout,
    /// Whether quorate talks to etcd itself.
    #[serde(skip_serializing_if = "is_default")]
    pub etcd: EtcdSpec,
    /// The load balancers in front of the API servers.
    #[serde(skip_serializing_if = "is_default")]
    pub load_balancers: LoadBalancers,
    /// The zones or other domains to spread the masters over evenly. Their order plays no part. With none,
    /// each slot stays where its own providerSpec puts it.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(length(max = 16), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub failure_domains: Vec<FailureDomain>,
    /// On vSphere with fixed addresses: the addresses that new masters may be given. One for each address that a master
    /// has is enough to replace them all.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(length(max = 64))]
    pub spare_addresses: Vec<SpareAddress>,
    /// Chooses the masters' size from the number of workers and their own load. It needs the RollingUpdate strategy, and
    /// excludes template.instanceType.
    #[serde(skip_serializing_if = "is_default")]
    pub autoscaling: Option<Autoscaling>,
}

/// One place for masters that can fail on its own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FailureDomain {
    /// What status calls it.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// A JSON patch that puts a providerSpec in this domain, such as its zone and subnet. A master that
    /// it would not change is already there. It is applied after the template.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 64))]
    pub provider_spec_patch: Vec<PatchOperation>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Repair {
    /// How long a master's Node may be unready or missing before the master is repaired. Only time that quorate
    /// watched counts. The default is 20m on bare metal, and 5m elsewhere.
    #[serde(skip_serializing_if = "is_default")]
    pub unhealthy_after: Option<Duration>,
    /// How long a master's etcd may be down, or no member, on a Ready Node before the master is replaced. A restart
    /// for a revision, an upgrade, a shared outage and a restore do not count. Unset means never.
    #[serde(skip_serializing_if = "is_default")]
    pub member_unhealthy_after: Option<Duration>,
    /// How long a new Machine has to become a healthy etcd voter, from when it has a host or an address. The default
    /// is 2h on bare metal, 1h on vSphere and 30m elsewhere.
    #[serde(skip_serializing_if = "is_default")]
    pub startup_timeout: Option<Duration>,
    /// How long an upgrade or a cordon excuses one master for being down. The default is 1h.
    #[serde(skip_serializing_if = "is_default")]
    pub upgrade_timeout: Option<Duration>,
    /// How long another party, such as one of OpenShift's operators, may make no progress before status calls
    /// it stuck. The default is 15m.
    #[serde(skip_serializing_if = "is_default")]
    pub stuck_after: Option<Duration>,
    /// What to try, such as a reboot, before a dead master is replaced. On bare metal the default is a reboot by Metal3.
    #[serde(skip_serializing_if = "is_default")]
    pub first_try: Option<FirstTry>,
    /// Other sizes to try, in this order, for a slot that has no master and cannot get one of the usual size.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(length(max = 8), inner(length(min = 1, max = 255)))]
    pub fallback_sizes: Vec<String>,

    /// Set to true when something that quorate cannot see gives each new master a bare-metal host, or an address from
    /// the installer's vSphere pool. With no spareAddresses, quorate then binds no IPAddressClaim itself.
    #[serde(skip_serializing_if = "is_default")]
    pub assume_spare_capacity: bool,
    /// On bare metal, lets repair delete a dead master's Machine, which wipes every disk of its host. Without it, a
    /// person is asked.
    #[serde(skip_serializing_if = "is_default")]
    pub wipe_hosts: bool,
}

impl Repair {
    /// With the default of the clouds. Bare metal has a longer one.
    pub fn unhealthy_after(&self) -> Duration {
        self.unhealthy_after.unwrap_or(Duration::from_secs(300))
    }

    /// With the default of the clouds. Bare metal and vSphere have longer ones.
    pub fn startup_timeout(&self) -> Duration {
        self.startup_timeout.unwrap_or(Duration::from_secs(30 * 60))
    }

    pub fn upgrade_timeout(&self) -> Duration {
        self.upgrade_timeout.unwrap_or(Duration::from_secs(60 * 60))
    }

    pub fn stuck_after(&self) -> Duration {
        self.stuck_after.unwrap_or(Duration::from_secs(15 * 60))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Template {
    /// The masters' size: instanceType on AWS, vmSize on Azure, machineType on GCP, flavor on OpenStack
    /// and profile on IBM Cloud. A size known to have under 4 vCPUs or 16 GiB is refused.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(length(min = 1, max = 255))]
    pub instance_type: Option<String>,
    /// A JSON patch (RFC 6902) for any field of the providerSpec, on any platform. It is applied to each
    /// slot's own providerSpec, before instanceType.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(length(max = 64))]
    pub provider_spec_patch: Vec<PatchOperation>,
}

/// One operation of a JSON patch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PatchOperation {
    /// What to do.
    pub op: PatchVerb,
    /// A JSON pointer into the providerSpec's value, such as /blockDevices/0/ebs/volumeSize.
    #[schemars(length(max = 1024))]
    pub path: String,
    /// Where move and copy take their value from.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 1024))]
    pub from: Option<String>,
    /// The value for add, replace and test.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(schema_with = "any_value")]
    pub value: Option<serde_json::Value>,
}

fn any_value(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "x-kubernetes-preserve-unknown-fields": true })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PatchVerb {
    Add,
    Remove,
    Replace,
    Move,
    Copy,
    Test,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Rollout {
    /// When true, no rollout, request or scaling starts. Repair stays armed, and a replacement under way finishes.
    #[serde(skip_serializing_if = "is_default")]
    pub paused: bool,
    /// OnDelete, the default, replaces a master only when someone deletes its Machine. RollingUpdate
    /// replaces outdated masters, and creates before it deletes.
    #[serde(skip_serializing_if = "is_default")]
    pub strategy: Strategy,
    /// From this time on, Machines that are older than it are outdated.
    #[serde(skip_serializing_if = "is_default")]
    pub after: Option<Time>,
    /// A master that is older than this, such as 2160h, is outdated. Masters of about the same age become outdated
    /// earlier, one by one, so that their ages end up evenly spread.
    #[serde(skip_serializing_if = "is_default")]
    pub max_age: Option<Duration>,
    /// Holds each planned replacement, and scaling, until a backup is recent. It never holds a repair.
    #[serde(skip_serializing_if = "is_default")]
    pub require_backup: Option<RequiredBackup>,
    /// How many successors a rollout makes at once, from 1 to 3. The default is 1. More is faster, and needs
    /// that much spare quota, or as many hosts or addresses.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(min = 1, max = LARGEST_SURGE))]
    pub max_surge: Option<i32>,
    /// How many new Machines may fail in one slot before the change is rolled back. The default is 3.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(min = 1, max = 100))]
    pub max_attempts: Option<i32>,
    /// How long etcd and the other static pods must stay at their latest revisions before an old master is
    /// deleted, and before a replacement ends. It may be 0s. The default is 2m where the KubeAPIServer
    /// object exists, and otherwise 0s.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(schema_with = "Duration::schema_with_zero")]
    pub settle_time: Option<Duration>,
    /// When a rolling update may start on a slot. With none, it may at any time.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(length(max = 32))]
    pub windows: Vec<Window>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RequiredBackup {
    /// The CronJob that backs etcd up. quorate only reads it.
    pub cron_job: CronJobName,
    /// How long ago it may have last succeeded. The default is 24h.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_age: Option<Duration>,
}

impl RequiredBackup {
    pub fn max_age(&self) -> Duration {
        self.max_age.unwrap_or(Duration::from_secs(24 * 60 * 60))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CronJobName {
    /// Its namespace.
    #[schemars(length(max = 63), regex(pattern = "^[a-z0-9][a-z0-9-]*$"))]
    pub namespace: String,
    /// Its name.
    #[schemars(length(max = 52), regex(pattern = "^[a-z0-9][a-z0-9.-]*$"))]
    pub name: String,
}

pub const LARGEST_SURGE: usize = 3;

impl Rollout {
    pub fn max_surge(&self) -> usize {
        self.max_surge.unwrap_or(1).clamp(1, LARGEST_SURGE as i32) as usize
    }

    pub fn max_attempts(&self) -> i32 {
        self.max_attempts.unwrap_or(3)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Strategy {
    #[default]
    OnDelete,
    RollingUpdate,
}

/// A recurring stretch of time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Window {
    /// When the window opens, as a cron line of five fields, such as "0 2 * * SAT".
    #[schemars(length(min = 1, max = 128))]
    pub schedule: String,
    /// How long it stays open, in elapsed time.
    pub duration: Duration,
    /// The IANA time zone of the schedule, such as Europe/Berlin. The default is UTC.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 64))]
    pub time_zone: Option<String>,
}
