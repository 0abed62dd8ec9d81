//! No remediator has a request of quorate's. quorate makes, times and withdraws each itself, because the health check
//! has no time-out for one, and knows nothing of etcd.

use quorate_api::{FirstTryState, FirstTryStatus, Party};
use serde_json::json;

use super::replacements_finished;
use crate::{
    model::{Remediation, RequestKind},
    plan::{
        decide::{
            action::{Action, Decisions, Outcome},
            disruption::{self, Disruption},
            first_try, repair,
        },
        evidence::Master,
        facts::Facts,
        terms::{Kind, Reason, Remedy, Step, StepReason, Subject, Wait, clock, marks},
    },
};

pub const ACTION: Action = Action { name: "FirstTriesOver", prerequisites: &[], reads: &[], run };

/// Without it, fence-agents takes the request's name for a Node's.
const NODE_NAME: &str = "remediation.medik8s.io/node-name";

fn run(facts: &Facts, decisions: &mut Decisions) -> Result<Outcome, Wait> {
    let mut records = facts.first_tries.stored.to_vec();
    decisions.first_tries.clone_from(&records);
    if records.is_empty() && facts.first_tries.remediator.is_none() {
        return Ok(Outcome::default());
    }
    replacements_finished::check_can_follow(facts)?;
    facts.snapshot.nodes.as_ref()?;
    if let Some(record) = begin(facts) {
        records.retain(|it| it.machine != record.machine);
        records.push(record);
    }
    let mut outcome = Outcome::default();
    records.retain_mut(|record| {
        let master = facts.roster.masters.iter().find(|it| it.name() == record.machine);
        outcome.add(advance(facts, record, master));
        record.is_open() || (master.is_some() && (record.count > 0 || record.state == FirstTryState::Over))
    });
    // A leader that stalled can make a request long after its record has ended.
    let has_no_record = |it: &&Remediation| {
        !records.iter().any(|record| record.machine == it.metadata.name && record.is_open())
    };
    outcome.steps.extend(
        facts
            .first_tries
            .in_force()
            .filter(has_no_record)
            .filter_map(|it| withdraw(facts, it, "its try is over")),
    );
    decisions.first_tries = records;
    Ok(outcome)
}

fn begin(facts: &Facts) -> Option<FirstTryStatus> {
    let kind = facts.first_tries.kind.filter(|_| facts.first_tries.open().next().is_none())?;
    let master = facts.roster.masters.iter().find(|master| repair::calls_for_first_try(facts, master))?;
    disruption::check(facts, master, Disruption::Remediate).ok().filter(|_| master.is_attached())?;
    Some(FirstTryStatus {
        machine: master.name().into(),
        api_version: kind.api_version(),
        kind: kind.kind.into(),
        state: FirstTryState::Starting,
        started_at: facts.clock.timestamp(),
        count: first_try::count_of(facts, facts.first_tries.last_of(master.name())),
    })
}

fn advance(
    facts: &Facts,
    record: &mut FirstTryStatus,
    master: Option<&Master>,
) -> Result<Option<Step>, Wait> {
    let is_back = master.is_some_and(Master::node_is_ready);
    let ending = if is_back { FirstTryState::Cured } else { FirstTryState::Over };
    if !record.is_open() {
        if is_back {
            record.state = ending;
        }
        return Ok(None);
    }
    let deadline = clock::after(record.started_at, facts.first_tries.timeout.as_delta());
    let request = facts.first_tries.in_force().find(|it| it.metadata.name == record.machine);
    if request.is_some() && record.state == FirstTryState::Starting {
        (record.state, record.count) = (FirstTryState::UnderWay, record.count.saturating_add(1));
    }
    let unreadable = facts.first_tries.remediator.and_then(|it| it.requests.as_ref().err());
    let is_same_kind =
        |kind: &RequestKind| (kind.api_version().as_str(), kind.kind) == (&record.api_version, &record.kind);
    let why_it_ends = match (master, facts.first_tries.kind.filter(is_same_kind)) {
        _ if is_back => "its Node is Ready",
        (_, None) => "spec.repair.firstTry has changed",
        _ if facts.is_opting_out() => "the ControlPlane is being deleted",
        (Some(master), _) if master.maintenance.is_some() => "the master is under maintenance",
        _ if facts.clock.has_reached(deadline) => "its time is up",
        (Some(master), Some(kind)) if first_try::is_worth_curing(facts, master) => match record.state {
            FirstTryState::Starting if unreadable.is_none() => return start(facts, record, master, kind),
            // A remediator may try again, and would then delete the Node that has come back.
            _ if master.node.is_some() && first_try::is_needed_by_installer(facts, master) => {
                "etcd could not spare its Node now"
            }
            _ => {
                unreadable.map_or(Ok(()), Err)?;
                let message = format!(
                    "{} {} is at work, and has until {}.",
                    record.kind,
                    record.machine,
                    clock::show(deadline)
                );
                return Err(Reason::FirstTry
                    .about(master, message)
                    .ends_at(deadline)
                    .since(record.started_at));
            }
        },
        _ => "the master is to be replaced",
    };
    if let Some(request) = request {
        return Ok(withdraw(facts, request, why_it_ends));
    }
    // Metal3 finishes a reboot that it has begun, and its deleted Node must not pass for a death.
    let lingers = facts.first_tries.requests().any(|it| it.metadata.name == record.machine);
    let may_be_cured =
        !facts.is_opting_out() && master.is_some_and(|it| first_try::is_worth_curing(facts, it));
    if may_be_cured
        && lingers
        && record.state == FirstTryState::UnderWay
        && !facts.clock.has_reached(deadline)
    {
        let message =
            format!("{} {} is withdrawn, and its remediator is finishing.", record.kind, record.machine);
        return Err(Reason::FirstTry
            .about(Subject::new("Machine", &record.machine), message)
            .ends_at(deadline));
    }
    // A request that cannot be seen cannot be withdrawn either, and must not keep a dead master for ever.
    if let Some(why) =
        unreadable.filter(|_| record.state == FirstTryState::UnderWay && !facts.is_stuck_since(deadline))
    {
        return Err(why.into());
    }
    record.state = ending;
    Ok(None)
}

fn start(
    facts: &Facts,
    record: &mut FirstTryStatus,
    master: &Master,
    kind: RequestKind,
) -> Result<Option<Step>, Wait> {
    let (name, template) = (master.name(), facts.first_tries.template.as_ref()?.as_ref());
    let Some(template) = template.filter(|_| repair::calls_for_first_try(facts, master)) else {
        // No request was made, so it stands as it did before.
        record.state = FirstTryState::Cured;
        return Ok(None);
    };
    disruption::check(facts, master, Disruption::Remediate)?;
    if facts.first_tries.requests().any(|it| it.metadata.name == name) {
        let subject = Subject::new(kind.kind, name);
        let remedy = Remedy::describe("Find out why it stays.", facts.namespace(), subject.as_str());
        let message = format!("An earlier {} {name} is still there, so no new one can be made.", kind.kind);
        return Err(Reason::FirstTry.about(master, message).waits_for(Party::OpenShift, remedy));
    }
    Ok(Some(request(master, kind, template)))
}

/// As the health check would make it: named after the Machine, and owned by it.
fn request(master: &Master, kind: RequestKind, template: &Remediation) -> Step {
    let name = master.name();
    let spec = template.spec.pointer("/template/spec").filter(|it| it.is_object());
    let object = json!({
        "apiVersion": kind.api_version(),
        "kind": kind.kind,
        "metadata": {
            "name": name,
            "labels": {marks::MANAGED_BY: marks::US},
            "annotations": {
                NODE_NAME: master.node_name(),
                "machine.openshift.io/cloned-from-name": template.metadata.name,
                "machine.openshift.io/cloned-from-groupkind": format!("{}Template.{}", kind.kind, kind.group),
            },
            "ownerReferences": [{
                "apiVersion": "machine.openshift.io/v1beta1",
                "kind": "Machine",
                "name": name,
                "uid": master.machine.metadata.uid,
            }],
        },
        "spec": spec.unwrap_or(&json!({})),
    });
    let message = format!("Made {} {name}, to bring that master back.", kind.kind);
    Step::create(StepReason::RemediationRequested, message, Kind::Remediation(kind), name, object).claimed()
}

fn withdraw(facts: &Facts, request: &Remediation, why: &str) -> Option<Step> {
    let kind = facts.first_tries.remediator?.kind;
    let message = format!("Withdrew {} {}, because {why}.", kind.kind, request.metadata.name);
    Some(Step::delete_of_kind(
        StepReason::RemediationWithdrawn,
        message,
        Kind::Remediation(kind),
        &request.metadata,
    ))
}
