//! What `status` and `plan` have to say. These types are the documents of `-o`: fields may be added, and none
//! is renamed, removed or left out.

use quorate_api::{
    ControlPlaneStatus, Phase, Replacement, TargetStatus, Time, Truth, WaitingFor, Warning, condition,
};
use serde::Serialize;
use serde_json::Value;

use super::{
    advice::{self, Advice},
    cluster::{Look, Origin},
};
use crate::plan::{
    Reason, StepReason,
    preview::{self, Turn},
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StatusReport {
    pub opted_in: bool,
    pub phase: Option<Phase>,
    pub safety: Safety,
    pub voters: i32,
    pub healthy_voters: i32,
    pub tolerable_failures: Option<i32>,
    pub controller: Controller,
    pub machines: Vec<MachineReport>,
    pub replacements: Vec<Replacement>,
    /// What autoscaling does next.
    pub autoscaling: Option<String>,
    pub conditions: Vec<Condition>,
    pub refusals: Vec<WaitingFor>,
    pub waits: Vec<WaitingFor>,
    pub warnings: Vec<Warning>,
    pub next: Advice,
}

/// It has no time, which would be that of the look wherever the controller has not stored one.
#[derive(Serialize)]
pub struct Condition {
    #[serde(rename = "type")]
    pub type_: String,
    pub status: Truth,
    pub reason: String,
    pub message: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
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

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MachineReport {
    pub name: String,
    pub slot: Option<u8>,
    pub zone: String,
    pub failure_domain: String,
    pub instance_type: String,
    pub node: String,
    pub voter: bool,
    pub guard_ready: bool,
    pub ready: bool,
    pub up_to_date: bool,
    pub load_balancers: Vec<TargetStatus>,
    pub waiting_for: Option<WaitingFor>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlanReport {
    /// The moment at which files were judged.
    pub judged_at: Option<Time>,
    /// The evidence that files lack.
    pub missing: Vec<&'static str>,
    pub status: StatusReport,
    pub invalid_spec: Option<WaitingFor>,
    pub machine_sets: Vec<Value>,
    pub steps: Vec<StepReport>,
    pub autoscaling: Option<String>,
    pub to_replace: Vec<Turn>,
    pub not_starting: Option<WaitingFor>,
    pub waits: Vec<WaitingFor>,
}

#[derive(Serialize)]
pub struct StepReport {
    pub reason: StepReason,
    pub kind: String,
    pub name: String,
    pub message: String,
}

impl StatusReport {
    pub fn of(look: &Look) -> Self {
        let overview = preview::overview(&look.as_controller_sees_it(), &look.control_plane);
        let status = &overview.status;
        let safety = safety(look, status);
        let machines = status.machines.iter().cloned().map(|machine| MachineReport {
            guard_ready: overview.guarded.contains(&machine.name),
            name: machine.name,
            slot: machine.slot,
            zone: machine.zone,
            failure_domain: machine.failure_domain,
            instance_type: machine.instance_type,
            node: machine.node,
            voter: machine.voter,
            ready: machine.ready,
            up_to_date: machine.up_to_date,
            load_balancers: machine.load_balancers,
            waiting_for: machine.waiting_for.filter(|_| look.is_opted_in),
        });
        let conditions = (status.conditions.iter().filter(|_| look.is_opted_in).cloned()).map(|it| {
            Condition { type_: it.type_, status: it.status, reason: it.reason, message: it.message }
        });
        let refusals: Vec<_> = overview.refusals.iter().map(Into::into).collect();
        let mut report = Self {
            opted_in: look.is_opted_in,
            phase: look.is_opted_in.then_some(status.phase),
            safety,
            voters: status.voters,
            healthy_voters: status.ready_replicas,
            tolerable_failures: (safety != Safety::Unknown).then(|| status.tolerable_failures()),
            controller: controller(look, status),
            machines: machines.collect(),
            replacements: status.replacements().filter(|_| look.is_opted_in).cloned().collect(),
            autoscaling: autoscaling(status),
            conditions: conditions.collect(),
            waits: if look.is_opted_in { unsaid(waits(status), &refusals) } else { Vec::new() },
            refusals,
            warnings: status.warnings.clone(),
            next: Advice::default(),
        };
        report.next = advice::next(look, &report);
        report
    }

    pub fn condition(&self, type_: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == type_)
    }
}

impl PlanReport {
    /// `look` is the cluster as it is, and `wish` as it would be after a change.
    pub fn of(look: &Look, wish: &Look) -> Self {
        let preview = preview::preview(&wish.as_controller_sees_it(), &wish.control_plane);
        let mut status = StatusReport::of(look);
        let overview = preview::overview(&wish.as_controller_sees_it(), &wish.control_plane);
        let is_opting_out = wish.control_plane.metadata.is_deleting();
        status.refusals = overview.refusals.iter().filter(|_| !is_opting_out).map(Into::into).collect();
        let (judged_at, missing) = match &look.origin {
            Origin::Files { time, lacks } => (*time, lacks.clone()),
            Origin::Live { .. } => (None, Vec::new()),
        };
        let invalid_spec = preview.invalid_spec.as_ref().map(WaitingFor::from);
        let not_starting = preview.not_starting.filter(|_| !preview.turns.is_empty());

        let actions = (preview.status.reconcile_actions.values().filter(|it| it.status == Truth::False))
            .map(|action| WaitingFor { reason: action.reason.clone(), message: action.message.clone() });
        let mut all: Vec<_> = waits(&preview.status).into_iter().chain(actions).collect();
        // These restate the steps.
        let restating = [Reason::Working, Reason::Replacing, Reason::OptingOut].map(|it| it.to_string());
        all.retain(|wait| !restating.contains(&wait.reason));
        let is_guesswork = !status.refusals.is_empty() || !missing.is_empty();
        if is_guesswork && !look.is_opted_in {
            all.clear();
        }
        let said: Vec<_> =
            status.refusals.iter().chain(&invalid_spec).chain(&not_starting).cloned().collect();
        let steps = preview.steps.into_iter().map(|step| StepReport {
            reason: step.reason,
            kind: format!("{:?}", step.kind),
            name: step.name,
            message: step.message,
        });
        Self {
            waits: unsaid(all, &said),
            steps: steps.collect(),
            machine_sets: preview.new_sets,
            autoscaling: autoscaling(&preview.status),
            to_replace: preview.turns,
            judged_at,
            missing,
            status,
            invalid_spec,
            not_starting,
        }
    }
}

fn autoscaling(status: &ControlPlaneStatus) -> Option<String> {
    Some(status.autoscaling.as_ref()?.message.clone()).filter(|message| !message.is_empty())
}

fn safety(look: &Look, status: &ControlPlaneStatus) -> Safety {
    let lacks_evidence = matches!(&look.origin, Origin::Files { lacks, .. } if !lacks.is_empty());
    // Health is judged through the Machines, so a voter that has none may well be alive.
    let has_strays = usize::try_from(status.voters)
        .is_ok_and(|voters| voters > status.machines.iter().filter(|machine| machine.voter).count());
    match status.condition(condition::AVAILABLE).map(|available| available.status) {
        _ if lacks_evidence => Safety::Unknown,
        Some(Truth::True) if status.tolerable_failures() > 0 => Safety::Safe,
        Some(Truth::True) => Safety::AtRisk,
        Some(Truth::False) if !has_strays => Safety::NoQuorum,
        _ => Safety::Unknown,
    }
}

fn controller(look: &Look, fresh: &ControlPlaneStatus) -> Controller {
    let gist = |it: &ControlPlaneStatus| (it.observed_generation, it.phase, it.replicas, it.ready_replicas);
    let is_stale = look.is_opted_in && gist(&look.control_plane.status) != gist(fresh);
    match look.origin {
        Origin::Live { has_fresh_lease: Some(true) } => Controller::Running,
        Origin::Live { .. } if is_stale => Controller::NotRunning,
        Origin::Live { has_fresh_lease: Some(false) } => Controller::NoLease,
        _ => Controller::Unknown,
    }
}

/// Each Machine's wait, and then each condition that is not at rest.
pub fn waits(status: &ControlPlaneStatus) -> Vec<WaitingFor> {
    let of_machines = status.machines.iter().filter_map(|machine| {
        let mut wait = machine.waiting_for.clone()?;
        if !status.machines.iter().any(|named| wait.message.contains(&named.name)) {
            wait.message = format!("{}: {}", machine.name, wait.message);
        }
        Some(wait)
    });
    let restless = status.conditions.iter().filter(|it| match it.type_.as_str() {
        condition::DEGRADED => it.status == Truth::True,
        condition::PROGRESSING => it.reason != "Done",
        condition::SPREAD => it.reason == Reason::MajorityInOneDomain.to_string(),
        condition::AVAILABLE => it.status == Truth::Unknown,
        condition::LOAD_BALANCERS_SYNCED => it.status == Truth::False,
        _ => false,
    });
    let of_conditions =
        restless.map(|it| WaitingFor { reason: it.reason.clone(), message: it.message.clone() });
    of_machines.chain(of_conditions).collect()
}

/// Conditions repeat and join each other's messages. This says each sentence once.
fn unsaid(waits: Vec<WaitingFor>, said: &[WaitingFor]) -> Vec<WaitingFor> {
    let mut kept: Vec<WaitingFor> = Vec::new();
    for mut wait in waits {
        let is_new =
            |sentence: &&str| said.iter().chain(&kept).all(|it| !it.message.contains(sentence.trim()));
        wait.message = wait.message.split_inclusive(". ").filter(is_new).collect::<String>().trim().into();
        if !wait.message.is_empty() {
            kept.push(wait);
        }
    }
    kept
}
