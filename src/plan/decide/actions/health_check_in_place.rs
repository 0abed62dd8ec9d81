//! The masters' MachineHealthCheck exists where it has a use. It asks for a repair, and deletes nothing.

use quorate_api::{Duration, names};
use serde_json::{Value, json};

use super::control_plane_protected;
use crate::{
    model::{HealthCheck, ROLE_LABEL, Resource},
    plan::{
        decide::{
            Awaited,
            action::{Action, Decided, Decisions, Outcome},
        },
        evidence::{
            Refusal, obstacles,
            ownership::{asks_quorate, our_health_check, repair_template_reference},
        },
        facts::Facts,
        safety::{adoption, holds},
        terms::{Deed, Kind, Step, marks},
    },
};

pub const ACTION: Action = Action {
    name: "HealthCheckInPlace",
    prerequisites: &[control_plane_protected::ACTION.name],
    reads: &[],
    run,
};

fn run<'a>(facts: &'a Facts, decisions: &mut Decisions<'a>) -> Decided<'a> {
    let checks = facts.snapshot.health_checks.as_ref()?;
    // Making or removing the check switches every NodeHealthCheck off or on, so it takes knowing them.
    let leave_it = obstacles::rival_node_check(facts.snapshot)
        .map(Awaited::from)
        .or_else(|| check_node_checks_are_known(facts).err());
    if leave_it.is_none() && !is_wanted(facts) {
        return keep_admins_pause(facts)
            .map_or_else(|| remove(facts, decisions), |step| Ok(Outcome::of([step])));
    }
    let step = match our_health_check(facts.snapshot) {
        Some(check) => disarm(check).or_else(|| restore(facts, check)),
        None => {
            adoption::check_all(facts)?;
            leave_it.map_or(Ok(()), Err)?;
            holds::check_repair_times(facts)?;
            if checks.iter().any(|check| check.metadata.name == names::HEALTH_CHECK) {
                return Err(Refusal::HealthCheckNameTaken.into());
            }
            Some(create(facts))
        }
    };
    Ok([make_template(facts), Ok(step)].into_iter().collect())
}

/// Any MachineHealthCheck switches every NodeHealthCheck off.
pub fn is_wanted(facts: &Facts) -> bool {
    facts.workers_check.is_none() && !facts.spec().disable_node_auto_repair
}

fn check_node_checks_are_known<'a>(facts: &'a Facts) -> Decided<'a, ()> {
    if !facts.snapshot.node_health_checks.as_ref()?.is_empty() {
        facts.snapshot.nodes.as_ref()?;
    }
    Ok(())
}

fn metadata(facts: &Facts) -> Value {
    let owner = &facts.control_plane.metadata;
    json!({
        "name": names::HEALTH_CHECK,
        "labels": {marks::MANAGED_BY: marks::US},
        "ownerReferences": [{
            "apiVersion": "machine.openshift.io/v1beta1",
            "kind": "ControlPlane",
            "name": owner.name,
            "uid": owner.uid,
            "controller": true,
        }],
    })
}

pub fn create(facts: &Facts) -> Step {
    let (kind, name) = (Kind::MachineHealthCheck, names::HEALTH_CHECK);
    let check = json!({
        "apiVersion": "machine.openshift.io/v1beta1",
        "kind": kind.to_string(),
        "metadata": metadata(facts),
        "spec": wanted_spec(facts),
    });
    Step::create(Deed::HealthCheckCreated, kind, name, check)
}

pub fn create_template(facts: &Facts) -> Step {
    let (kind, name) = (Kind::RepairTemplate, names::HEALTH_CHECK);
    let template = json!({
        "apiVersion": Resource::REPAIR_TEMPLATES.api_version(),
        "kind": kind.to_string(),
        "metadata": metadata(facts),
        "spec": {"template": {"spec": {}}},
    });
    Step::create(Deed::RepairTemplateCreated, kind, name, template)
}

fn make_template<'a>(facts: &'a Facts) -> Decided<'a, Option<Step>> {
    // Files seldom hold the template, so there the check that names it stands for it.
    let is_implied = !facts.snapshot.is_live && our_health_check(facts.snapshot).is_some_and(asks_quorate);
    Ok((facts.snapshot.repair_template.as_ref()?.is_none() && !is_implied).then(|| create_template(facts)))
}

/// The pause would otherwise go with the check, and repair would begin unasked.
fn keep_admins_pause(facts: &Facts) -> Option<Step> {
    let by =
        our_health_check(facts.snapshot)?.metadata.annotation(marks::PAUSED).filter(|by| *by != marks::US)?;
    let (meta, key) = (&facts.control_plane.metadata, names::REPAIR_PAUSED_ANNOTATION);
    meta.annotation(key).is_none().then(|| {
        let patch = json!({"metadata": {"annotations": {key: by}}});
        Step::patch(Deed::PauseKept, Kind::ControlPlane, meta, patch)
    })
}

pub fn remove<'a>(facts: &'a Facts, _: &mut Decisions<'a>) -> Decided<'a> {
    facts.snapshot.health_checks.as_ref()?;
    match our_health_check(facts.snapshot) {
        Some(check) if check.metadata.is_deleting() => {
            Err(Awaited::HealthCheckGoing { since: check.metadata.deletion_timestamp })
        }
        check => Ok(Outcome::of(check.map(|check| Step::delete(Deed::HealthCheckDeleted, check)))),
    }
}

/// Up to 0.2.0 the check deleted masters, and quorate paused it. One patch ends both, and never an admin's pause.
fn disarm(check: &HealthCheck) -> Option<Step> {
    Step::edit(Deed::HealthCheckDisarmed, check, |check| {
        if !asks_quorate(check) {
            json_patch::merge(&mut check.spec, &json!({"remediationTemplate": repair_template_reference()}));
        }
        check
            .metadata
            .annotations
            .retain(|key, by| (key.as_str(), by.as_str()) != (marks::PAUSED, marks::US));
    })
}

fn restore(facts: &Facts, check: &HealthCheck) -> Option<Step> {
    let wanted = wanted_spec(facts);
    if facts.control_plane.spec_error.is_some() {
        return None;
    }
    Step::edit(Deed::HealthCheckUpdated, check, |check| {
        check.metadata.labels.insert(marks::MANAGED_BY.into(), marks::US.into());
        let mut fields = check.spec.as_object().cloned().unwrap_or_default();
        for (name, value) in wanted.as_object().into_iter().flatten() {
            if fields.get(name).map(canonical) != Some(canonical(value)) {
                fields.insert(name.clone(), value.clone());
            }
        }
        check.spec = Value::Object(fields);
    })
}

fn wanted_spec(facts: &Facts) -> Value {
    // Repair is held then, and a time that Go cannot hold would keep the check's controller from listing any.
    let (unhealthy_after, startup_timeout) = match holds::check_repair_times(facts) {
        Ok(()) => (facts.unhealthy_after(), facts.startup_timeout()),
        Err(_) => (facts.default_unhealthy_after(), facts.default_startup_timeout()),
    };
    let not_ready = |status| json!({"type": "Ready", "status": status, "timeout": unhealthy_after});
    json!({
        "remediationTemplate": repair_template_reference(),
        "selector": {"matchLabels": {ROLE_LABEL: "master"}},
        "maxUnhealthy": 1,
        "nodeStartupTimeout": startup_timeout,
        "unhealthyConditions": [not_ready("False"), not_ready("Unknown")],
    })
}

/// A Go client that saves the check writes 5m as 5m0s, which is no drift.
fn canonical(value: &Value) -> Value {
    match value {
        Value::String(text) => {
            text.parse::<Duration>().map_or_else(|_| value.clone(), |duration| json!(duration))
        }
        Value::Array(items) => items.iter().map(canonical).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(name, field)| (name.clone(), canonical(field))).collect()
        }
        _ => value.clone(),
    }
}
