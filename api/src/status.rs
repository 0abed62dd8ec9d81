use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    AutoscalingStatus, Cause, ChangeState, ControlPlane, Duration, EtcdStatus, FirstTryStatus, FixedAddress,
    Outage, Party, Phase, ReplacementResult, ReplacementStep, TargetState, TemplateHistory, Time, Timeline,
    Truth, Watch, is_default,
};

/// What quorate sees and does. It is also all that quorate remembers, so do not edit it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ControlPlaneStatus {
    /// The generation of the spec that this status describes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub observed_generation: i64,
    /// Adopting, Available, Updating, Repairing, Paused, Degraded or OptingOut.
    #[serde(default, skip_serializing_if = "is_default")]
    pub phase: Phase,
    /// The verdict on the spec, for scripts and GitOps tools to wait on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub change: ChangeStatus,
    /// The number of master Machines, including those that are coming and going.
    #[serde(default)]
    pub replicas: i32,
    /// The number of healthy etcd voters.
    #[serde(default)]
    pub ready_replicas: i32,
    /// The number of masters that are up to date and not being deleted.
    #[serde(default)]
    pub updated_replicas: i32,
    /// The number of voters that etcd lists, healthy or not. It is 0 while the list cannot be trusted.
    #[serde(default)]
    pub voters: i32,
    /// The masters' size, such as m6i.xlarge or 4cpu-16Gi. While they differ, it lists each size once.
    #[serde(default, skip_serializing_if = "is_default")]
    pub size: String,
    /// The numbers of the slots, which need not follow one another. A new slot is listed once its master votes.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Vec<i32>")]
    pub slots: Vec<u8>,
    /// The slots whose masters came back from a backup while spec.replicas was 3. None is retired until that has changed.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Vec<i32>")]
    pub restored_slots: Vec<u8>,
    /// The growth to five masters, until it has succeeded or is no longer asked for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub growth: Option<Growth>,
    /// One entry for each master Machine.
    #[serde(default, skip_serializing_if = "is_default")]
    pub machines: Vec<MachineStatus>,
    /// What etcd itself says, with spec.etcd.manageMembers.
    #[serde(default, skip_serializing_if = "is_default")]
    pub etcd: EtcdStatus,
    /// The replacement that has been under way the longest.
    #[serde(default, skip_serializing_if = "is_default")]
    pub replacement: Option<Replacement>,
    /// Further replacements, when several masters were deleted or one died during a rollout.
    #[serde(default, skip_serializing_if = "is_default")]
    pub other_replacements: Vec<Replacement>,
    /// The last ten replacements, newest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub history: Vec<PastReplacement>,
    /// The last two templates, kept for `quorate undo`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub templates: TemplateHistory,
    /// The change that was rolled back. It is not tried again while this is set.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rollback: Option<Rollback>,
    /// The size that autoscaling has chosen, and when it will act next.
    #[serde(default, skip_serializing_if = "is_default")]
    pub autoscaling: Option<AutoscalingStatus>,
    /// The last masters that are gone, newest first, kept to find their load-balancer targets.
    #[serde(default, skip_serializing_if = "is_default")]
    pub former_machines: Vec<FormerMachine>,
    /// On vSphere: the fixed addresses of former masters, the longest unused first, and then those of the present ones.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fixed_addresses: Vec<FixedAddress>,
    /// Each master's last first try.
    #[serde(default, skip_serializing_if = "is_default")]
    pub first_tries: Vec<FirstTryStatus>,
    /// Since when quorate has watched the cluster without a break. It is kept while a master is not a healthy voter.
    #[serde(default, skip_serializing_if = "is_default")]
    pub watch: Option<Watch>,
    /// Since when a rollout has been held because the masters' use would overload their new size.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overload_held_since: Option<Time>,
    /// Since when quorate has waited without a break, with no step forward and nothing overdue.
    #[serde(default, skip_serializing_if = "is_default")]
    pub waiting_since: Option<Time>,

    /// A digest of the boot image that spec.template named under release 0.2.0 or earlier. It outdates no master.
    #[serde(default, skip_serializing_if = "is_default")]
    pub exempt_boot_image: String,

    /// Which slots were seen in which of Azure's backend pools, kept so that a successor joins the same ones.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pool_seats: Vec<PoolSeat>,
    /// How far each of OpenShift's static-pod operators has come with its revisions, kept to tell when one is stuck.
    #[serde(default, skip_serializing_if = "is_default")]
    pub revisions: Vec<RevisionProgress>,
    /// Everything that quorate waits for, with what is overdue first. Degraded is True while anything is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub waits: Vec<WaitingFor>,
    /// What a person should know, and that blocks nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub warnings: Vec<Warning>,
    /// The write to a Machine that cannot be undone and may be in flight.
    #[serde(default, skip_serializing_if = "is_default")]
    pub claim: Option<Claim>,
    /// Adopted, Available, UpToDate, Progressing, Degraded, RepairAllowed, LoadBalancersSynced and Ready. Spread is
    /// there while there are failure domains, and Reconciling or Stalled while Ready is False.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// Each action of the procedure, by the state that it establishes. The names may change between releases.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reconcile_actions: BTreeMap<String, ActionStatus>,
    /// The version of the procedure whose form the cluster's objects are in.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reconcile_version: i32,
}

impl ControlPlaneStatus {
    pub fn condition(&self, type_: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == type_)
    }

    /// How many more voters can fail before etcd loses quorum.
    pub fn tolerable_failures(&self) -> i32 {
        self.ready_replicas.saturating_sub(self.voters / 2 + 1).max(0)
    }

    /// The change that failed, and the growth that did.
    pub fn rollbacks(&self) -> impl Iterator<Item = &Rollback> {
        self.rollback.iter().chain(self.growth.iter().flat_map(|growth| &growth.rollback))
    }

    /// Every replacement under way, the longest-running first.
    pub fn replacements(&self) -> impl Iterator<Item = &Replacement> {
        self.replacement.iter().chain(&self.other_replacements)
    }
}

impl Replacement {
    /// Whether its slot goes: one that is retired, or a new one that is given up.
    pub fn ends_its_slot(&self) -> bool {
        self.cause == Cause::Retired || (self.cause == Cause::Added && self.undo_result.is_some())
    }

    /// The record as far as decisions go by it.
    pub fn without_timeline(&self) -> Self {
        Self { timeline: Timeline::default(), ..self.clone() }
    }
}

impl PastReplacement {
    pub fn ended_at(&self) -> Time {
        let duration = self.duration.parse::<Duration>().unwrap_or_default();
        self.started_at.checked_add_signed(duration.as_delta()).unwrap_or(self.started_at)
    }
}

impl ControlPlane {
    /// The condition of this type, unless it was written before the last edit of the spec.
    pub fn current_condition(&self, type_: &str) -> Option<&Condition> {
        let condition = self.status.as_ref()?.condition(type_)?;
        (Some(condition.observed_generation) == self.metadata.generation).then_some(condition)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ChangeStatus {
    /// The generation of the spec that this is about. It says nothing of a later one.
    pub generation: i64,
    /// Pending, UnderWay, Done, RolledBack or Refused.
    pub state: ChangeState,
    /// Why, in one word for programs.
    pub reason: String,
    /// Why, and what to do, for people.
    pub message: String,
}

/// One master Machine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MachineStatus {
    /// The Machine's name.
    pub name: String,
    /// Its slot. An extra master has none.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Option<i32>")]
    pub slot: Option<u8>,
    /// Its Node's name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub node: String,
    /// Its zone, where the platform has zones.
    #[serde(default, skip_serializing_if = "is_default")]
    pub zone: String,
    /// The entry of spec.failureDomains that it is in.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failure_domain: String,
    /// Its size, where the platform names sizes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub instance_type: String,
    /// The name or ID of the image that it first booted from.
    #[serde(default, skip_serializing_if = "is_default")]
    pub boot_image: String,
    /// When its Machine was made.
    #[serde(default, skip_serializing_if = "is_default")]
    pub created_at: Option<Time>,
    /// When rollout.after or rollout.maxAge makes it outdated, while that lies ahead.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outdated_at: Option<Time>,
    /// Its internal IP addresses.
    #[serde(default, skip_serializing_if = "is_default")]
    pub addresses: Vec<String>,
    /// The ID under which etcd last listed it as a voter.
    #[serde(default, skip_serializing_if = "is_default")]
    pub member: String,
    /// What its cloud's load balancers call its instance.
    #[serde(default, skip_serializing_if = "is_default")]
    pub instance: String,
    /// Whether it is a healthy voter: listed, with a Ready Node and a Ready guard, and not released.
    #[serde(default)]
    pub ready: bool,
    /// Whether etcd lists it as a voter, or did when the list was last usable.
    #[serde(default)]
    pub voter: bool,
    /// Whether it was made from its slot's present template.
    #[serde(default)]
    pub up_to_date: bool,
    /// Its state in each load balancer that quorate manages.
    #[serde(default, skip_serializing_if = "is_default")]
    pub load_balancers: Vec<TargetStatus>,
    /// Set while its Node is unready or missing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outage: Option<Outage>,
    /// When each of its last unplanned outages began, up to ten in the last day.
    #[serde(default, skip_serializing_if = "is_default")]
    pub recent_outages: Vec<Time>,
    /// Since when repair.memberUnhealthyAfter counts against it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub member_down_since: Option<Time>,
    /// The times in its objects that lay in the future, each with the time that quorate goes by instead.
    #[serde(default, skip_serializing_if = "is_default")]
    pub future_times: Vec<FutureTime>,
    /// What it waits for, if anything.
    #[serde(default, skip_serializing_if = "is_default")]
    pub waiting_for: Option<WaitingFor>,
}

/// A time that was written by a clock that is ahead.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FutureTime {
    /// The time in the object.
    pub written: Time,
    /// The time that stands in for it.
    pub assumed: Time,
}

/// A master in one load balancer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TargetStatus {
    /// The balancer's name.
    pub name: String,
    /// Healthy, Registered (the balancer reports no health), Unhealthy, Disabled, Draining, Absent or Unknown.
    pub state: TargetState,
}

/// One thing that quorate waits for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WaitingFor {
    /// One word for programs.
    pub reason: String,
    /// A sentence for people.
    pub message: String,
    /// The object that it is about, such as Machine/master-0.
    #[serde(default, skip_serializing_if = "is_default")]
    pub subject: String,
    /// Who is waited for: Quorate, Clock, Cloud, MachineAPI, EtcdOperator, OpenShift or Person.
    #[serde(default, skip_serializing_if = "is_default")]
    pub party: Party,
    /// When the wait began, or last saw progress.
    #[serde(default, skip_serializing_if = "is_default")]
    pub since: Option<Time>,
    /// When it is overdue. A wait that a person chose has none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deadline: Option<Time>,
    /// Whether the deadline has passed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overdue: bool,
    /// The reason of another wait that has to end first, if there is one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub behind: String,
    /// What a person can do about it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub remedy: String,
    /// The remedy's command, if it has one, as a line for a POSIX shell.
    #[serde(default, skip_serializing_if = "is_default")]
    pub command: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Warning {
    /// One word for programs.
    pub reason: String,
    /// A sentence for people.
    pub message: String,
}

/// The progress of one static-pod operator.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RevisionProgress {
    /// Etcd, KubeAPIServer, KubeControllerManager or KubeScheduler.
    pub kind: String,
    /// Whether a Node is behind its latest revision.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rolling: bool,
    /// The sum of its Nodes' revisions, which changes whenever one of them moves on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reached: i64,
    /// When either of those last changed, if quorate has seen that.
    #[serde(default, skip_serializing_if = "is_default")]
    pub since: Option<Time>,
    /// The Node that its installer was last seen on in this rollout.
    #[serde(default, skip_serializing_if = "is_default")]
    pub target: String,
    /// When the rollout last made other progress: the target changed, or for etcd, a member or a Node came or went.
    #[serde(default, skip_serializing_if = "is_default")]
    pub moved_at: Option<Time>,
}

/// A replacement under way.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Replacement {
    /// The slot whose master is replaced.
    #[schemars(with = "i32")]
    pub slot: u8,
    /// The Machine that is replaced.
    #[serde(default, skip_serializing_if = "is_default")]
    pub machine: String,
    /// The Machine of the present attempt.
    #[serde(default, skip_serializing_if = "is_default")]
    pub new_machine: String,
    /// Deleted, Unhealthy, Outdated, Requested or Lost, or for a slot that comes or goes, Added or Retired.
    pub cause: Cause,
    /// Starting, Provisioning, Joining, BackingOff, Removing, Undoing or Settling.
    pub step: ReplacementStep,
    /// The number of the present attempt, from 1.
    pub attempt: i32,
    /// When the replacement began.
    pub started_at: Time,
    /// The provider's last error, or why the last attempt was given up.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_error: String,
    /// When the failed new Machine is deleted, so that the next attempt begins.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retry_at: Option<Time>,
    /// Since when nothing has kept the new Machine from joining etcd. startupTimeout counts from then.
    #[serde(default, skip_serializing_if = "is_default")]
    pub free_to_join_since: Option<Time>,
    /// Since when the control plane has been calm in this step. settleTime counts from then.
    #[serde(default, skip_serializing_if = "is_default")]
    pub calm_since: Option<Time>,
    /// A digest of the template that the attempts are counted for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub template_digest: String,
    /// How an undo under way will be recorded: RolledBack, Cancelled or Postponed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub undo_result: Option<ReplacementResult>,
    /// Why it began, and when each thing happened.
    #[serde(default, skip_serializing_if = "is_default")]
    pub timeline: Timeline,
}

/// A replacement that has ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PastReplacement {
    /// The slot.
    #[schemars(with = "i32")]
    pub slot: u8,
    /// The Machine that was to be replaced.
    #[serde(default, skip_serializing_if = "is_default")]
    pub machine: String,
    /// The Machine of the last attempt.
    #[serde(default, skip_serializing_if = "is_default")]
    pub new_machine: String,
    /// Deleted, Unhealthy, Outdated, Requested or Lost, or for a slot that comes or goes, Added or Retired.
    pub cause: Cause,
    /// Succeeded, RolledBack, Cancelled or Postponed.
    pub result: ReplacementResult,
    /// How many attempts were made.
    pub attempts: i32,
    /// When it began.
    pub started_at: Time,
    /// How long it took, such as 14m5s.
    pub duration: String,
    /// The last error on the way, if there was one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_error: String,
    /// Why it began, and when each thing happened.
    #[serde(default, skip_serializing_if = "is_default")]
    pub timeline: Timeline,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rollback {
    /// The slot in which the change failed.
    #[schemars(with = "i32")]
    pub slot: u8,
    /// Why it failed: AttemptsExhausted, BornOutdated or SuccessorDied.
    pub reason: String,
    /// What happened, with the provider's last error.
    pub message: String,
    /// What release 0.1.0 stored in place of changeDigest. It is only read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub request_digest: String,
    /// A digest of template, failureDomains, rollout.after, rollout.maxAge, autoscaling.sizes and the retry
    /// annotation. The rollback stands while this fits.
    #[serde(default, skip_serializing_if = "is_default")]
    pub change_digest: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Growth {
    /// The slots that it has added. They are retired again if it fails.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Vec<i32>")]
    pub added: Vec<u8>,
    /// Why it failed. It is not tried again while this is set.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rollback: Option<Rollback>,
}

/// A master whose Machine is gone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FormerMachine {
    /// The Machine's name.
    pub name: String,
    /// The internal IP addresses that it had.
    #[serde(default, skip_serializing_if = "is_default")]
    pub addresses: Vec<String>,
    /// The ID under which etcd last listed it as a voter.
    #[serde(default, skip_serializing_if = "is_default")]
    pub member: String,
    /// What its cloud's load balancers called its instance.
    #[serde(default, skip_serializing_if = "is_default")]
    pub instance: String,
    /// The cloud load balancers that it belonged in.
    #[serde(default, skip_serializing_if = "is_default")]
    pub load_balancers: Vec<String>,
    /// Whether every balancer has been seen without it. From then on, a healthy target at its address is
    /// taken to be someone else's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cleared: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PoolSeat {
    /// The balancer's name.
    pub load_balancer: String,
    /// The pool's name.
    pub pool: String,
    /// The slot.
    pub slot: i32,
    /// The slot's Machine that was last seen in the pool.
    pub machine: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Claim {
    /// The step, by the reason of its Event.
    pub step: String,
    /// The Machine's name, or for the step NodeLetGo, the Node's.
    pub machine: String,
    /// That object's UID.
    pub uid: String,
    /// That object's resourceVersion. Once that has changed, the write can no longer succeed.
    pub resource_version: String,
}

/// One aspect of the control plane's state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// Which aspect.
    #[serde(rename = "type")]
    pub type_: String,
    /// True, False or Unknown.
    pub status: Truth,
    /// Why, in one word for programs.
    pub reason: String,
    /// Why, and what to do, for people.
    pub message: String,
    /// The generation of the spec that it was judged against.
    pub observed_generation: i64,
    /// When its status last changed.
    pub last_transition_time: Time,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ActionStatus {
    /// True when the state holds, False while the action works or waits, Unknown when a prerequisite is not True.
    pub status: Truth,
    /// Why, in one word.
    pub reason: String,
    /// Why, for people.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
}
