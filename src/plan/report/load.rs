//! The warnings about the masters' load. None has a figure of it, and each ends at a lower load than it begins at, so
//! that a load near a limit does not rewrite status at every reading.

use quorate_api::Warning;

use super::words::overload_danger;
use crate::plan::{
    evidence::{Dimension, Load, LoadGap, NoLoad},
    facts::Facts,
    intent::autoscaling::overload_limit,
    safety::downsizing::{self, Shrink},
    terms::Reason,
};

/// How many percentage points a hot master is above the mean of the others.
const HOT_LEAD: f64 = 10.0;
/// How many points lower a warning ends than it begins.
const SLACK: f64 = 5.0;

pub fn warnings(facts: &Facts) -> Vec<Warning> {
    let limit =
        facts.spec().autoscaling.as_ref().and_then(|it| it.max_load_percent).filter(|_| facts.is_at_rest);
    let mut warnings = match &facts.load {
        Ok(load) => {
            let hot = limit.map(|limit| hot_masters(facts, load, limit)).unwrap_or_default();
            hot.into_iter().chain(too_small(facts, load)).collect()
        }
        Err(NoLoad::Gap(gap)) if limit.is_some() => {
            let cause = match gap {
                LoadGap::Unreadable(why) => &why.0,
                LoadGap::NoFreshSample(master) => {
                    &format!("metrics.k8s.io has no fresh sample of the Node of {master}.")
                }
                LoadGap::NothingAllocatable(master) => {
                    &format!("The Node of {master} does not say what it can allocate.")
                }
                LoadGap::Impossible(master) => {
                    &format!("The metrics have {master} use far more than its Node has.")
                }
                LoadGap::NoVoter => "No master is known to be a voter.",
            };
            vec![warn(
                Reason::LoadUnknown,
                format!("The masters' load is unknown, so it chooses no size. {cause}"),
            )]
        }
        // A restart changes nothing.
        Err(NoLoad::Pending | NoLoad::NotAsked) if downsizing::wants_load(facts) => {
            let reasons =
                [Reason::HotMaster, Reason::WouldOverload, Reason::LoadUnknown].map(|it| it.to_string());
            facts
                .ledger
                .last_report
                .warnings
                .iter()
                .filter(|it| reasons.contains(&it.reason))
                .cloned()
                .collect()
        }
        Err(_) => Vec::new(),
    };
    warnings.extend(overloaded(facts));
    warnings
}

fn warn(reason: Reason, message: String) -> Warning {
    Warning { reason: reason.to_string(), message }
}

fn stands(facts: &Facts, warning: &Warning) -> bool {
    facts.ledger.last_report.warnings.contains(warning)
}

fn hot_masters(facts: &Facts, load: &Load, limit: i32) -> Vec<Warning> {
    let of = |dimension: Dimension| {
        let (used, what) = (load.of(dimension), if dimension == Dimension::Cpu { "CPU" } else { "memory" });
        used.each().filter_map(move |(master, percent)| {
            let message = format!(
                "{master} uses far more {what} than the other masters, and has been over {limit}%. One hot master \
                 chooses no larger size. Look for a client or a pod that loads it alone."
            );
            let (warning, others, limit) = (warn(Reason::HotMaster, message), used.mean_without(master), limit.into());
            let is_hot = match stands(facts, &warning) {
                true => percent + SLACK > limit && percent + SLACK >= others + HOT_LEAD,
                false => percent > limit && percent >= others + HOT_LEAD && others <= limit,
            };
            is_hot.then_some(warning)
        })
    };
    Dimension::BOTH.into_iter().flat_map(of).collect()
}

/// Said while a window or `OnDelete` holds the rollout too, since a deletion or a repair does not wait for the use.
fn too_small(facts: &Facts, load: &Load) -> Option<Warning> {
    let limit = overload_limit(facts.spec().autoscaling.as_ref());
    Shrink::all(facts).find_map(|shrink| {
        let warning = warn(Reason::WouldOverload, overload_danger(facts, &shrink.size));
        let slack = if stands(facts, &warning) { SLACK } else { 0.0 };
        shrink.would_overload(load, f64::from(limit) - slack).then_some(warning)
    })
}

/// The load has had its time, and no larger size was chosen.
fn overloaded(facts: &Facts) -> Option<Warning> {
    let (spec, status) = (facts.spec().autoscaling.as_ref()?, &facts.autoscaling.as_ref()?.load);
    (facts.clock.has_passed(status.since?, spec.scale_up_after().as_delta()))
        .then(|| warn(Reason::Overloaded, status.message.clone()))
}
