//! No remediator has a request of quorate's. quorate makes, times and withdraws each itself, because the health check
//! has no time-out for one, and knows nothing of etcd.

use quorate_api::{FirstTryState, FirstTryStatus};
use serde_json::json;

use crate::{
    model::{Remediation, Resource},
    plan::{
        decide::{
            Awaited,
            action::{Action, Decided, Decisions, Outcome},
        },
        evidence::Master,
        facts::Facts,
        safety::{Operation, first_try, holds, preconditions},
        terms::{Deed, Kind, Step, clock, deed::TryEnded, marks},
    },
};

pub const ACTION: Action = Action { name: "FirstTriesOver", prerequisites: &[], reads: &[], run };

/// Without it, fence-agents takes the request's name for a Node's.
const NODE_NAME: &str = "remediation.medik8s.io/node-name";

fn run<'a>(facts: &'a Facts, decisions: &mut Decisions<'a>) -> Decided<'a> {
    let mut records = facts.first_tries.stored.to_vec();
    records.iter_mut().for_each(|it| it.started_at = facts.clock.past(it.started_at));
    decisions.first_tries.clone_from(&records);
    if records.is_empty() && facts.first_tries.remediator.is_none() {
        return Ok(Outcome::default());
    }
    holds::check_can_follow(facts)?;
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
            .filter_map(|it| withdraw(facts, it, TryEnded::RecordClosed)),
    );
    decisions.first_tries = records;
    Ok(outcome)
}

fn begin(facts: &Facts) -> Option<FirstTryStatus> {
    let kind = facts.first_tries.kind.filter(|_| facts.first_tries.open().next().is_none())?;
    let master = facts.roster.masters.iter().find(|master| first_try::is_called_for(facts, master))?;
    preconditions::check(facts, Operation::Reboot, Some(master)).ok().filter(|_| master.is_attached())?;
    Some(FirstTryStatus {
        machine: master.name().into(),
        api_version: kind.api_version(),
        kind: kind.kind.into(),
        state: FirstTryState::Starting,
        started_at: facts.clock.timestamp(),
        count: first_try::count_of(facts, facts.first_tries.last_of(master.name())),
    })
}

fn advance<'a>(
    facts: &'a Facts,
    record: &mut FirstTryStatus,
    master: Option<&'a Master>,
) -> Decided<'a, Option<Step>> {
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
        |kind: &Resource| (kind.api_version().as_str(), kind.kind) == (&record.api_version, &record.kind);
    let why_it_ends = match (master, facts.first_tries.kind.filter(is_same_kind)) {
        _ if is_back => TryEnded::NodeIsReady,
        (_, None) => TryEnded::SpecChanged,
        _ if facts.is_opting_out() => TryEnded::OptingOut,
        (Some(master), _) if master.maintenance.is_some() => TryEnded::Maintenance,
        _ if facts.clock.has_reached(deadline) => TryEnded::TimedOut,
        (Some(master), Some(kind)) if first_try::is_worth_curing(facts, master) => match record.state {
            FirstTryState::Starting if unreadable.is_none() => return start(facts, record, master, kind),
            // A remediator may try again, and would then delete the Node that has come back.
            _ if master.node.is_some() && first_try::is_needed_by_installer(facts, master) => {
                TryEnded::NodeIsNeeded
            }
            _ => {
                unreadable.map_or(Ok(()), Err)?;
                return Err(Awaited::FirstTryAtWork {
                    master,
                    kind: kind.kind,
                    since: record.started_at,
                    until: deadline,
                });
            }
        },
        _ => TryEnded::ToBeReplaced,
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
        return Err(Awaited::FirstTryFinishing {
            machine: record.machine.clone(),
            kind: record.kind.clone(),
            until: deadline,
        });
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

fn start<'a>(
    facts: &'a Facts,
    record: &mut FirstTryStatus,
    master: &'a Master,
    kind: Resource,
) -> Decided<'a, Option<Step>> {
    let (name, template) = (master.name(), facts.first_tries.template.as_ref()?.as_ref());
    let Some(template) = template.filter(|_| first_try::is_called_for(facts, master)) else {
        // No request was made, so it stands as it did before.
        record.state = FirstTryState::Cured;
        return Ok(None);
    };
    preconditions::check(facts, Operation::Reboot, Some(master))?;
    if facts.first_tries.requests().any(|it| it.metadata.name == name) {
        return Err(Awaited::EarlierRequestRemains { master, kind: kind.kind });
    }
    Ok(Some(request(master, kind, template)))
}

/// As the health check would make it: named after the Machine, and owned by it.
fn request(master: &Master, kind: Resource, template: &Remediation) -> Step {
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
    Step::recorded_create(Deed::RemediationRequested, Kind::Remediation(kind), name, object)
}

fn withdraw(facts: &Facts, request: &Remediation, why: TryEnded) -> Option<Step> {
    let kind = facts.first_tries.remediator?.kind;
    Some(Step::delete_of_kind(Deed::RemediationWithdrawn(why), Kind::Remediation(kind), &request.metadata))
}
