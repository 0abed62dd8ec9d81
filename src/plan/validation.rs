//! What is wrong with the spec that only the controller can judge.

use chrono::TimeDelta;

use super::{facts::Facts, intent::scaling, terms::SpecFault};
use crate::model::Resource;

pub fn spec_faults(facts: &Facts) -> Vec<SpecFault> {
    let unreadable = facts.control_plane.spec_error.as_ref().map(|error| {
        SpecFault::new(format!("The spec cannot be read ({error}), so it counts as paused."), "Correct it.")
    });
    // The API server refuses any other number, but a file can hold one.
    let replicas = (facts.spec().replicas.filter(|count| !scaling::COUNTS.contains(count)))
        .map(|count| SpecFault::new(format!("spec.replicas is {count}."), "Write 3 or 5, or leave it out."));
    let faults = [
        unreadable,
        replicas,
        repair_time_fault(facts),
        max_age_fault(facts),
        remediation_template_fault(facts),
        facts.templates.invalid.clone(),
        facts.templates.invalid_fallback.clone(),
    ];
    let others = facts.places.addresses.invalid.iter().chain(facts.windows.as_ref().err());
    faults.into_iter().flatten().chain(others.cloned()).collect()
}

/// The health check would take 0 for no time or no time-out at all. One that Go cannot hold keeps OpenShift's
/// controller from reading any check.
pub fn repair_time_fault(facts: &Facts) -> Option<SpecFault> {
    const LONGEST: TimeDelta = TimeDelta::hours(999_999);
    let repair = &facts.spec().repair;
    let always = [("unhealthyAfter", facts.unhealthy_after()), ("startupTimeout", facts.startup_timeout())];
    let if_set = repair.member_unhealthy_after.map(|time| ("memberUnhealthyAfter", time));
    let of_first_try = repair.first_try.as_ref().map(|it| ("firstTry.timeout", it.timeout()));
    let mut times = always.into_iter().chain(if_set).chain(of_first_try);
    let (field, time) = times.find(|(_, time)| time.as_delta().is_zero() || time.as_delta() > LONGEST)?;
    let problem = format!("spec.repair.{field} comes to {time}, so repair is held.");
    Some(SpecFault::new(problem, "Write a time from 0.001s to 999999h."))
}

/// `90m`, meant as months, would replace masters without end.
fn max_age_fault(facts: &Facts) -> Option<SpecFault> {
    const STARTUPS: i32 = 24;
    let startup = facts.startup_timeout();
    let age = facts.spec().rollout.max_age.filter(|age| age.as_delta() / STARTUPS < startup.as_delta())?;
    let problem = format!("spec.rollout.maxAge is {age}, so the masters would be replaced without a break.");
    let remedy = format!(
        "Write at least {STARTUPS} times repair.startupTimeout, which is {startup}. 2160h is 90 days."
    );
    Some(SpecFault::new(problem, &remedy))
}

fn remediation_template_fault(facts: &Facts) -> Option<SpecFault> {
    let template = facts.spec().repair.first_try.as_ref().map(|it| &it.remediation_template);
    let template = template.filter(|it| Resource::made_from(it).is_none())?;
    let problem = format!(
        "spec.repair.firstTry.remediationTemplate ({} {}) names no template, so nothing is tried first.",
        template.kind, template.name
    );
    let remedy = "Give an object's name, a kind that ends in Template, and its apiVersion as GROUP/VERSION.";
    Some(SpecFault::new(problem, remedy))
}
