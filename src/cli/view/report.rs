//! What `status` and `plan` have to say. These types are the documents of `-o`: fields may be added, and none
//! is renamed, removed or left out. Parts that are copied from status have the form that they have there.

use quorate_api::{
    ChangeStatus, ControlPlaneStatus, Party, Phase, Replacement, TargetStatus, Time, Truth, WaitingFor,
    Warning, condition,
};
use serde::Serialize;
use serde_json::Value;

use super::advice::{self, Advice, Standing};
use super::user_data;
use crate::plan::surge_preview::SurgePreview;
use crate::{
    cli::cluster::{ClusterState, Identity, Origin},
    plan::{
        StepReason, Tense,
        forecast::{Scheduled, Turn},
        preview,
        scale_preview::ScalePreview,
    },
    platform,
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StatusReport {
    pub cluster: Identity,
    pub opted_in: bool,
    pub phase: Option<Phase>,
    /// The verdict on the spec, once the cluster has opted in.
    pub change: Option<ChangeStatus>,
    pub safety: Safety,
    pub voters: i32,
    pub healthy_voters: i32,
    pub tolerable_failures: Option<i32>,
    pub controller: Controller,
    pub machines: Vec<MachineReport>,
    pub replacements: Vec<Replacement>,
    /// The masters whose replacement has yet to start, in order.
    pub queued: Vec<Turn>,
    /// The masters that `rollout.after` or `rollout.maxAge` will make outdated.
    pub scheduled: Vec<Scheduled>,
    /// What autoscaling does next.
    pub autoscaling: Option<String>,
    pub conditions: Vec<Condition>,
    pub refusals: Vec<WaitingFor>,
    pub waits: Vec<WaitingFor>,
    pub warnings: Vec<Warning>,
    pub next: Advice,
    /// The moment that ages are counted to.
    #[serde(skip)]
    pub now: Time,
    /// The slots whose replacement a controller has stored.
    #[serde(skip)]
    pub recorded_slots: Vec<u8>,
}

/// It has no `lastTransitionTime`. Until the controller has stored the condition, that would change with each read.
#[derive(Serialize)]
pub struct Condition {
    #[serde(rename = "type")]
    pub type_: String,
    pub status: Truth,
    pub reason: String,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Safety {
    Safe,
    AtRisk,
    NoQuorum,
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
pub enum Controller {
    Running,
    /// As with `--leader-elect=false`, or a controller that ended with nothing left to do.
    NoLease,
    /// No fresh Lease, and the stored status is out of date.
    NotRunning,
    Unknown,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MachineReport {
    pub name: String,
    pub slot: Option<u8>,
    pub zone: String,
    pub failure_domain: String,
    pub instance_type: String,
    /// The instance type or, where sizes have no names, the vCPUs and memory.
    pub size: String,
    /// The last part of its providerID.
    pub instance: String,
    pub boot_image: String,
    pub created_at: Option<Time>,
    pub node: String,
    pub voter: bool,
    pub guard_ready: bool,
    pub has_guard: bool,
    pub ready: bool,
    /// What keeps it from being a healthy voter, unless it is joining or leaving.
    pub ailment: Option<&'static str>,
    pub down_since: Option<Time>,
    pub up_to_date: bool,
    #[serde(skip)]
    pub is_outdated: bool,
    pub load_balancers: Vec<TargetStatus>,
    pub waiting_for: Option<WaitingFor>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlanReport {
    pub cluster: Identity,
    /// The moment at which files were judged.
    pub judged_at: Option<Time>,
    /// The evidence that files lack.
    pub missing: Vec<&'static str>,
    pub status: StatusReport,
    pub invalid_spec: Option<WaitingFor>,
    pub machine_sets: Vec<Value>,
    pub steps: Vec<StepReport>,
    pub autoscaling: Option<String>,
    pub scaling: Option<ScalePreview>,
    pub surge: Option<SurgePreview>,
    pub to_replace: Vec<Turn>,
    /// The outdated masters that OnDelete or a rollback keeps meanwhile.
    pub staying: Vec<String>,
    pub scheduled: Vec<Scheduled>,
    pub not_starting: Option<WaitingFor>,
    pub waits: Vec<WaitingFor>,
    /// Whether the steps wait for a controller that does not seem to run.
    #[serde(skip)]
    pub lacks_controller: bool,
}

#[derive(Serialize)]
pub struct StepReport {
    pub reason: StepReason,
    pub kind: String,
    pub name: String,
    pub message: String,
    /// The words that follow "quorate will".
    #[serde(skip)]
    pub to_come: String,
}

impl StatusReport {
    pub fn of(current: &ClusterState) -> Self {
        let mut overview = preview::overview(&current.as_controller_sees_it(), &current.control_plane);
        user_data::hide_in_changes(overview.forecast.turns.iter_mut().flat_map(|turn| &mut turn.changes));
        let status = &overview.status;
        let safety = safety(current, status);
        let is_joining = |name: &String| status.replacements().any(|it| it.new_machine == *name);
        let ailing = |name: &String| overview.ailing.get(name).filter(|_| !is_joining(name));
        let object_of =
            |name: &String| current.snapshot.machines.iter().flatten().find(|it| it.metadata.name == *name);
        let size_of = |name| platform::size_label(object_of(name)?.provider_spec());
        let instance_of = |name| object_of(name)?.spec.provider_id.rsplit('/').next();
        let machines = status.machines.iter().map(|machine| MachineReport {
            ailment: ailing(&machine.name).map(|(ailment, _)| *ailment),
            down_since: ailing(&machine.name).and_then(|(_, since)| *since),
            size: size_of(&machine.name).unwrap_or_default(),
            instance: instance_of(&machine.name).unwrap_or_default().into(),
            guard_ready: overview.guarded.contains(&machine.name),
            has_guard: !overview.unguarded.contains(&machine.name),
            name: machine.name.clone(),
            slot: machine.slot,
            zone: machine.zone.clone(),
            failure_domain: machine.failure_domain.clone(),
            instance_type: machine.instance_type.clone(),
            boot_image: machine.boot_image.clone(),
            created_at: machine.created_at,
            node: machine.node.clone(),
            voter: machine.voter,
            ready: machine.ready,
            up_to_date: machine.up_to_date,
            is_outdated: overview.outdated.contains(&machine.name),
            load_balancers: machine.load_balancers.clone(),
            waiting_for: machine.waiting_for.clone().filter(|_| current.is_opted_in),
        });
        let conditions = (status.conditions.iter().filter(|_| current.is_opted_in).cloned()).map(|it| {
            Condition { type_: it.type_, status: it.status, reason: it.reason, message: it.message }
        });
        let refusals: Vec<_> = overview.refusals.clone();
        let is_under_way = |turn: &Turn| status.replacements().any(|it| it.machine == turn.machine);
        let mut report = Self {
            cluster: current.identity.clone(),
            scheduled: overview.forecast.scheduled,
            change: current.is_opted_in.then(|| status.change.clone()),
            queued: overview
                .forecast
                .turns
                .into_iter()
                .filter(|it| current.is_opted_in && !is_under_way(it))
                .collect(),
            recorded_slots: current.control_plane.status.replacements().map(|it| it.slot).collect(),
            now: current.snapshot.now,
            opted_in: current.is_opted_in,
            phase: current.is_opted_in.then_some(status.phase),
            safety,
            voters: status.voters,
            healthy_voters: status.ready_replicas,
            tolerable_failures: (safety != Safety::Unknown).then(|| status.tolerable_failures()),
            controller: controller(current, status),
            machines: machines.collect(),
            replacements: status.replacements().filter(|_| current.is_opted_in).cloned().collect(),
            autoscaling: autoscaling(status),
            conditions: conditions.collect(),
            waits: if current.is_opted_in { waits_besides(&refusals, status) } else { Vec::new() },
            refusals,
            warnings: status.warnings.clone(),
            next: Advice::default(),
        };
        report.next = advice::next(
            current,
            &Standing {
                phase: report.phase,
                has_no_quorum: safety == Safety::NoQuorum,
                has_no_controller: report.controller == Controller::NotRunning,
                may_have_no_controller: report.controller == Controller::NoLease,
                refusals: &report.refusals,
                waits: &report.waits,
            },
        );
        report
    }

    pub fn condition(&self, type_: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == type_)
    }
}

impl PlanReport {
    /// `current` is the cluster as it is, and `proposed` as it would be after a change.
    pub fn of(current: &ClusterState, proposed: &ClusterState) -> Self {
        let mut preview = preview::preview(&proposed.as_controller_sees_it(), &proposed.control_plane);
        user_data::hide_in_changes(preview.forecast.turns.iter_mut().flat_map(|turn| &mut turn.changes));
        let mut status = StatusReport::of(current);
        let overview = preview::overview(&proposed.as_controller_sees_it(), &proposed.control_plane);
        let is_opting_out = proposed.control_plane.metadata.is_deleting();
        status.refusals = overview.refusals.iter().filter(|_| !is_opting_out).cloned().collect();
        // Some warnings are about the change itself, and others show only once the sets are made.
        status.warnings = overview.status.warnings;
        let later: Vec<_> =
            preview.status.warnings.iter().filter(|it| !status.warnings.contains(it)).cloned().collect();
        status.warnings.extend(later);
        let (judged_at, missing) = match &current.origin {
            Origin::Files { time, lacks, .. } => (*time, lacks.clone()),
            Origin::Live { .. } => (None, Vec::new()),
        };
        let invalid_spec = preview.invalid_spec;
        let not_starting =
            preview.not_starting.filter(|_| !preview.forecast.turns.is_empty() || preview.scaling.is_some());

        let is_guesswork = !status.refusals.is_empty() || !missing.is_empty();
        let said: Vec<_> =
            status.refusals.iter().chain(&invalid_spec).chain(&not_starting).cloned().collect();
        let steps = preview.steps.into_iter().map(|step| StepReport {
            reason: step.reason,
            kind: step.kind.to_string(),
            message: step.message(Tense::Done),
            to_come: step.message(Tense::ToCome),
            name: step.name,
        });
        Self {
            cluster: current.identity.clone(),
            waits: if is_guesswork && !current.is_opted_in {
                Vec::new()
            } else {
                waits_besides(&said, &preview.status)
            },
            steps: steps.collect(),
            machine_sets: preview.new_sets.into_iter().map(user_data::hidden_in).collect(),
            autoscaling: autoscaling(&preview.status),
            scaling: preview.scaling,
            surge: preview.surge.filter(|_| !preview.forecast.turns.is_empty()),
            to_replace: preview.forecast.turns,
            staying: preview.forecast.staying,
            scheduled: preview.forecast.scheduled,
            lacks_controller: matches!(status.controller, Controller::NotRunning | Controller::NoLease),
            judged_at,
            missing,
            status,
            invalid_spec,
            not_starting,
        }
    }
}

fn autoscaling(status: &ControlPlaneStatus) -> Option<String> {
    Some(status.autoscaling.as_ref()?.summary()).filter(|message| !message.is_empty())
}

fn safety(current: &ClusterState, status: &ControlPlaneStatus) -> Safety {
    let lacks_evidence = matches!(&current.origin, Origin::Files { lacks_evidence: true, .. });
    match status.condition(condition::AVAILABLE).map(|available| available.status) {
        _ if lacks_evidence => Safety::Unknown,
        Some(Truth::True) if status.tolerable_failures() > 0 => Safety::Safe,
        Some(Truth::True) => Safety::AtRisk,
        Some(Truth::False) => Safety::NoQuorum,
        _ => Safety::Unknown,
    }
}

fn controller(current: &ClusterState, fresh: &ControlPlaneStatus) -> Controller {
    let gist = |it: &ControlPlaneStatus| (it.observed_generation, it.phase, it.replicas, it.ready_replicas);
    let is_stale = current.is_opted_in && gist(&current.control_plane.status) != gist(fresh);
    match current.origin {
        Origin::Live { has_fresh_lease: Some(true) } => Controller::Running,
        Origin::Live { .. } if is_stale => Controller::NotRunning,
        Origin::Live { has_fresh_lease: Some(false) } => Controller::NoLease,
        _ => Controller::Unknown,
    }
}

/// Leaves out what has a heading of its own, and quorate's next steps unless they are late.
fn waits_besides(said: &[WaitingFor], status: &ControlPlaneStatus) -> Vec<WaitingFor> {
    let is_said =
        |wait: &WaitingFor| said.iter().any(|it| (&it.reason, &it.subject) == (&wait.reason, &wait.subject));
    let waits = status.waits.iter().filter(|wait| wait.overdue || wait.party != Party::Quorate);
    waits.filter(|wait| !is_said(wait)).cloned().collect()
}
