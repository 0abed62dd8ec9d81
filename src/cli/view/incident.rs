//! The parts of a screen that matter during an incident: what is down, under way and queued, and what still works.

use quorate_api::{Cause, Replacement, Time, Timeline, Truth, condition};

use super::report::{Controller, StatusReport};
use crate::{
    cli::terminal::{
        Screen, Tone,
        times::{moment, span, with_age},
    },
    plan::forecast::{Scheduled, Turn},
};

/// What can be counted on if a master dies. It promises nothing that takes a controller which is not there.
pub fn outlook(screen: &mut Screen, report: &StatusReport) {
    let Some(phase) = report.phase else {
        return screen.say(Tone::Plain, "Not opted in, so quorate leaves the masters alone.");
    };
    let Some(warning) = controller_warning(report) else {
        return screen.say(Tone::Plain, &format!("Phase {phase}. {}", repair(report).unwrap_or_default()));
    };
    screen.say(Tone::Caution, &format!("Phase {phase}. {warning} With none:"));
    let still = "Still happens: a MachineSet makes a successor for a Machine that is deleted.";
    let stopped = "Does not: no dead master is repaired. quorate's hooks hold every deleted Machine, so no replacement \
                   ends. No rollout starts, nothing is retried or rolled back, and quorate changes no load balancer.";
    [still, stopped].iter().for_each(|text| screen.hang(Tone::Plain, "  - ", text));
}

fn repair(report: &StatusReport) -> Option<String> {
    let repair = report.condition(condition::REPAIR_ALLOWED)?;
    Some(match repair.status {
        Truth::True => "Repair is armed.".into(),
        _ if report.waits.iter().any(|wait| wait.deadline.is_some() && wait.reason == repair.reason) => {
            "Repair is not armed.".into()
        }
        _ => format!("Repair is not armed: {}", repair.message),
    })
}

pub fn controller_warning(report: &StatusReport) -> Option<&'static str> {
    match report.controller {
        Controller::NotRunning => Some(
            "No controller seems to be running: the stored status is stale, and Lease quorate is not fresh.",
        ),
        Controller::NoLease => Some(
            "No controller seems to be running, unless with --leader-elect=false: Lease quorate is not fresh.",
        ),
        Controller::Running | Controller::Unknown => None,
    }
}

pub fn down(screen: &mut Screen, report: &StatusReport) {
    let ailing: Vec<_> = report.machines.iter().filter_map(|it| Some((it, it.ailment?))).collect();
    if !ailing.is_empty() {
        screen.heading("Down:");
    }
    for (master, ailment) in ailing {
        screen.hang(Tone::Caution, "  - ", &format!("{} {ailment}.", master.name));
        master.down_since.iter().for_each(|since| detail(screen, "Since", *since, report.now));
    }
}

pub fn under_way(screen: &mut Screen, report: &StatusReport) {
    if !report.replacements.is_empty() {
        let has_no_controller = report.controller == Controller::NotRunning;
        screen.heading(if has_no_controller {
            "To be replaced once a controller runs:"
        } else {
            "Being replaced:"
        });
    }
    for it in &report.replacements {
        let error =
            if it.last_error.is_empty() { String::new() } else { format!("Last error: {}", it.last_error) };
        let master = if it.cause == Cause::Added { "a new master" } else { &it.machine };
        let text = format!(
            "Slot {}: {master} ({}), {}, attempt {}. {error}",
            it.slot, it.cause, it.step, it.attempt
        );
        screen.hang(Tone::Plain, "  - ", &text);
        timeline(screen, it, report);
    }
}

/// A line for each moment of a replacement, the earliest first.
fn timeline(screen: &mut Screen, replacement: &Replacement, report: &StatusReport) {
    // Until a controller has stored the replacement, its start is the time of this read, so it is not shown.
    let is_recorded = report.recorded_slots.contains(&replacement.slot);
    if is_recorded {
        detail(screen, "Started", replacement.started_at, report.now);
        let mut steps: Vec<_> = timed_steps(&replacement.timeline, report.now).collect();
        let present = steps.pop();
        steps.iter().for_each(|(step, _, took)| screen.line(Tone::Plain, &format!("    {step} took {took}")));
        present
            .into_iter()
            .for_each(|(step, at, _)| detail(screen, &format!("At step {step} since"), at, report.now));
    }
    let pair = report
        .machines
        .iter()
        .filter(|it| [&replacement.machine, &replacement.new_machine].contains(&&it.name));
    let repeats_the_step = |reason: &str| is_recorded && reason == replacement.step.to_string();
    let waits =
        pair.filter_map(|master| master.waiting_for.as_ref()).filter(|it| !repeats_the_step(&it.reason));
    if let Some((wait, since)) = waits.filter_map(|wait| Some((wait, wait.since?))).next_back() {
        detail(screen, &format!("{} since", wait.reason), since, report.now);
    }
}

fn detail(screen: &mut Screen, words: &str, time: Time, now: Time) {
    screen.line(Tone::Plain, &format!("    {words} {}", with_age(time, now)));
}

pub fn queued(screen: &mut Screen, report: &StatusReport) {
    if !report.queued.is_empty() {
        screen.heading("Queued, one at a time:");
    }
    for (number, turn) in (1..).zip(&report.queued) {
        screen.hang(Tone::Plain, &format!("  {number}. "), &describe(turn));
    }
}

pub fn describe(turn: &Turn) -> String {
    let slot = turn.slot.map(|slot| format!("slot {slot}, ")).unwrap_or_default();
    let window = turn.not_before.map(|time| format!(", not before {}", moment(time))).unwrap_or_default();
    format!("{} ({slot}{}{window})", turn.machine, turn.cause)
}

pub fn scheduled(screen: &mut Screen, masters: &[Scheduled]) {
    if !masters.is_empty() {
        screen.heading("Later, for their age:");
    }
    for it in masters {
        let fate = match it.replaced_from {
            Some(time) => format!("is replaced from {}", moment(time)),
            None => format!("is outdated from {}, and stays until you replace it", moment(it.outdated_at)),
        };
        screen.hang(Tone::Plain, "  - ", &format!("{} {fate}.", it.machine));
    }
}

/// Each step, with when it began and how long it took.
pub fn timed_steps(timeline: &Timeline, end: Time) -> impl Iterator<Item = (String, Time, String)> {
    let ends = timeline.steps.iter().skip(1).map(|next| next.at).chain([end]);
    timeline.steps.iter().zip(ends).map(|(it, end)| (it.step.to_string(), it.at, span(it.at, end)))
}
