//! Takes the masters up one size when their own load has stayed over `maxLoadPercent`.

use chrono::TimeDelta;
use quorate_api::{AutoscalingStatus, LoadStatus, SizeCause, Time};

use super::{
    situation::Situation,
    table::Table,
    timing::{self, NotDue},
};
use crate::plan::{
    evidence::{Dimension, Load, NoLoad},
    intent::size::Size,
    terms::clock,
};

/// A choice that is this late was missed, because quorate did not run. Nobody saw what the load did meanwhile.
const MISSED_AFTER: TimeDelta = TimeDelta::minutes(10);

pub fn follow(situation: &Situation, table: &Table, status: &mut AutoscalingStatus) {
    let Some(limit) = table.spec.max_load_percent else { return stop_clock(&mut status.load, None) };
    let is_over = |load: &Load| Dimension::BOTH.into_iter().any(|it| load.of(it).is_over(limit.into()));
    let counts = is_the_usual_load(situation, status) && !has_missed_something(situation, &status.load);
    match situation.load {
        Err(NoLoad::NotAsked | NoLoad::Pending) if counts => {}
        Ok(load) if counts && is_over(load) => run_clock(situation, table, status, load, limit),
        _ if status.load.since.is_some() => stop_clock(&mut status.load, Some(situation.clock.timestamp())),
        _ => {}
    }
}

/// Until a size has reached every master, the load says nothing of that size.
fn is_the_usual_load(situation: &Situation, status: &AutoscalingStatus) -> bool {
    let Situation { ledger, roster, templates, .. } = situation;
    situation.is_at_rest
        && ledger.memory.autoscaling.as_ref().map(Size::chosen_in) == Some(Size::chosen_in(status))
        && templates.invalid.is_none()
        && !roster.masters.iter().any(|master| templates.is_outdated(master))
}

/// The Nodes and guards remember a restart that came and went while quorate was not looking.
fn has_missed_something(situation: &Situation, clock: &LoadStatus) -> bool {
    let returns = situation.roster.masters.iter().flat_map(|it| [it.node_changed_at, it.guard_changed_at]);
    clock.since.is_some_and(|since| returns.max().flatten() > Some(since))
        || clock.acts_at.is_some_and(|time| situation.clock.has_passed(time, MISSED_AFTER))
}

fn stop_clock(clock: &mut LoadStatus, stopped_at: Option<Time>) {
    *clock = LoadStatus { stopped_at, shrink_stopped_at: clock.shrink_stopped_at, ..LoadStatus::default() };
}

fn run_clock(situation: &Situation, table: &Table, status: &mut AutoscalingStatus, load: &Load, limit: i32) {
    if status.load.since.is_none()
        && !timing::may_start_again(table.spec, situation.clock, status.load.stopped_at)
    {
        return;
    }
    let since = *status.load.since.get_or_insert(situation.clock.timestamp());
    let over = format!("over {limit}% since {}", clock::show(since));
    let but = |why: &str| (None, format!("The masters' load has been {over}, but {why}."));
    let Some(next) = table.one_above(&Size::chosen_in(status)) else {
        (status.load.acts_at, status.load.message) = but("spec.autoscaling.sizes has no larger size");
        return;
    };
    let due = timing::check_due(situation, status, next, since, Some(table.spec.scale_up_after()));
    (status.load.acts_at, status.load.message) = match due {
        // A sample whose window began earlier may still hold the load of a replacement.
        Ok(_) if load.measured_from >= since => {
            let grounds = format!("the masters used {}, and had been {over}", timing::figures(load));
            return timing::record_choice(status, next, SizeCause::Load, &grounds, situation.clock);
        }
        Ok(time) | Err(NotDue::Until(time)) => {
            let (size, shown) = (next.label(), clock::show(time));
            (Some(time), format!("The masters go to {size} at {shown}, if their load stays over {limit}%."))
        }
        Err(NotDue::Because(why)) => but(&format!("{} is not chosen: {why}", next.label())),
    };
}
