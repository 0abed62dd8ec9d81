//! The masters' MachineHealthCheck exists where it has a use, and is paused when it would do harm.

use quorate_api::{Duration, Party, Repair, names};
use serde_json::{Value, json};

use super::{control_plane_protected, replacements_started};
use crate::{
    model::{HealthCheck, ROLE_LABEL},
    plan::{
        decide::{
            action::{Action, Decisions, Outcome},
            first_try, repair,
        },
        evidence::{node_checks, obstacles, ownership::our_health_check},
        facts::Facts,
        intent::adoption,
        terms::{Kind, Reason, Step, StepReason, Subject, Wait, marks},
    },
};

pub const ACTION: Action = Action {
    name: "HealthCheckInPlace",
    prerequisites: &[control_plane_protected::ACTION.name],
    reads: &[replacements_started::ACTION.name],
    run,
};

fn run(facts: &Facts, decisions: &mut Decisions) -> Result<Outcome, Wait> {
    let checks = facts.snapshot.health_checks.as_ref()?;
    // Making or removing the check switches every NodeHealthCheck off or on, so it takes knowing them.
    let leave_it = node_checks::rival(facts.snapshot).or_else(|| check_node_checks_are_known(facts).err());
    if leave_it.is_none() && !repair::wants_health_check(facts) {
        return keep_admins_pause(facts)
            .map_or_else(|| remove(facts, decisions), |step| Ok(Outcome::of([step])));
    }
    let hold = repair::check_allowed(facts).and_then(|()| first_try::check_none_is_ahead(facts)).err();
    let pause = hold.as_ref().or(decisions.replacements.active().next().map(|open| &open.wait));
    if let Some(check) = our_health_check(facts.snapshot) {
        return Ok(Outcome::of(set_pause(check, pause).or_else(|| put_right(facts, check))));
    }
    // A check that came before the adoption could delete a master that has no hooks yet.
    adoption::check_all_adopted(&facts.adoption, &facts.roster)?;
    leave_it.map_or(Ok(()), Err)?;
    facts.check_repair_times()?;
    if checks.iter().any(|check| check.metadata.name == names::HEALTH_CHECK) {
        return Err(obstacles::health_check_name_is_taken());
    }
    Ok(Outcome::of([create(facts, pause.is_some())]))
}

fn check_node_checks_are_known(facts: &Facts) -> Result<(), Wait> {
    if !facts.snapshot.node_health_checks.as_ref()?.is_empty() {
        facts.snapshot.nodes.as_ref()?;
    }
    Ok(())
}

pub fn create(facts: &Facts, is_paused: bool) -> Step {
    let owner = &facts.control_plane.metadata;
    let check = json!({
        "apiVersion": "machine.openshift.io/v1beta1",
        "kind": "MachineHealthCheck",
        "metadata": {
            "name": names::HEALTH_CHECK,
            "labels": {marks::MANAGED_BY: marks::US},
            "annotations": if is_paused { json!({marks::PAUSED: marks::US}) } else { json!({}) },
            // Should someone force the ControlPlane away, the check must not outlive the gate.
            "ownerReferences": [{
                "apiVersion": "machine.openshift.io/v1beta1",
                "kind": "ControlPlane",
                "name": owner.name,
                "uid": owner.uid,
                "controller": true,
            }],
        },
        "spec": wanted_spec(facts),
    });
    let message = "Made MachineHealthCheck control-plane, with maxUnhealthy 1.".into();
    Step::create(
        StepReason::HealthCheckCreated,
        message,
        Kind::MachineHealthCheck,
        names::HEALTH_CHECK,
        check,
    )
}

/// The pause would otherwise go with the check, and repair would begin unasked.
fn keep_admins_pause(facts: &Facts) -> Option<Step> {
    let by =
        our_health_check(facts.snapshot)?.metadata.annotation(marks::PAUSED).filter(|by| *by != marks::US)?;
    let (meta, key) = (&facts.control_plane.metadata, names::REPAIR_PAUSED_ANNOTATION);
    meta.annotation(key).is_none().then(|| {
        let message =
            format!("Moved an admin's pause from the health check, which goes, to the annotation {key}.");
        let patch = json!({"metadata": {"annotations": {key: by}}});
        Step::patch(StepReason::PauseKept, message, Kind::ControlPlane, meta, patch)
    })
}

pub fn remove(facts: &Facts, _: &mut Decisions) -> Result<Outcome, Wait> {
    facts.snapshot.health_checks.as_ref()?;
    match our_health_check(facts.snapshot) {
        Some(check) if check.metadata.is_deleting() => Err(Reason::Working
            .about(Subject::health_check(), "MachineHealthCheck control-plane is being deleted.")
            .waits_for(Party::OpenShift, "Check its finalizers.")
            .since(check.metadata.deletion_timestamp)),
        check => Ok(Outcome::of(check.map(|check| {
            Step::delete(
                StepReason::HealthCheckDeleted,
                "Deleted MachineHealthCheck control-plane.".into(),
                check,
            )
        }))),
    }
}

/// The annotation's value tells our pause from an admin's, which is never lifted.
fn set_pause(check: &HealthCheck, pause: Option<&Wait>) -> Option<Step> {
    match (check.metadata.annotation(marks::PAUSED), pause) {
        (None, Some(why)) => Step::edit(
            StepReason::RepairPaused,
            format!("Paused the health check. {}", why.message),
            check,
            |check| {
                check.metadata.annotations.insert(marks::PAUSED.into(), marks::US.into());
            },
        ),
        (Some(marks::US), None) => {
            Step::edit(StepReason::RepairResumed, "Resumed the health check.".into(), check, |check| {
                check.metadata.annotations.remove(marks::PAUSED);
            })
        }
        _ => None,
    }
}

fn put_right(facts: &Facts, check: &HealthCheck) -> Option<Step> {
    let wanted = wanted_spec(facts);
    if facts.control_plane.spec_error.is_some() {
        return None;
    }
    Step::edit(
        StepReason::HealthCheckUpdated,
        "Brought MachineHealthCheck control-plane in line with the spec.".into(),
        check,
        |check| {
            check.metadata.labels.insert(marks::MANAGED_BY.into(), marks::US.into());
            let mut fields = check.spec.as_object().cloned().unwrap_or_default();
            fields.remove("remediationTemplate");
            for (name, value) in wanted.as_object().into_iter().flatten() {
                if fields.get(name).map(canonical) != Some(canonical(value)) {
                    fields.insert(name.clone(), value.clone());
                }
            }
            check.spec = Value::Object(fields);
        },
    )
}

fn wanted_spec(facts: &Facts) -> Value {
    // The check is paused then, but a time that an earlier release wrote would keep its controller from listing any.
    let defaults = Repair::default();
    let repair = if facts.check_repair_times().is_ok() { &facts.spec().repair } else { &defaults };
    let not_ready = |status| json!({"type": "Ready", "status": status, "timeout": repair.unhealthy_after()});
    json!({
        "selector": {"matchLabels": {ROLE_LABEL: "master"}},
        "maxUnhealthy": 1,
        "nodeStartupTimeout": repair.startup_timeout.unwrap_or_else(|| facts.default_startup_timeout()),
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
