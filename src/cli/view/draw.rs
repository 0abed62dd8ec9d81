//! Lays the reports out as screens.

use std::collections::BTreeMap;

use quorate_api::{ChangeState, Party, Truth, WaitingFor, condition};
use serde_json::Value;

use super::{
    incident,
    report::{Controller, MachineReport, PlanReport, Safety, StatusReport},
    scaling,
};
use crate::json::FieldChange;
use crate::plan::surge_preview::{Spare, SurgePreview};
use crate::{
    cli::terminal::{
        Screen, Tone, columns,
        times::{moment, rough_age, with_age},
    },
    plan::{StepReason, preview},
    platform,
};

pub use super::incident::controller_warning;

pub fn status(screen: &mut Screen, report: &StatusReport) {
    verdict(screen, report);
    incident::outlook(screen, report);
    if let Some(change) = report.change.as_ref().filter(|it| it.state != ChangeState::Done) {
        let reason = Some(&change.reason).filter(|it| **it != change.state.to_string());
        let reason = reason.map(|it| format!(" ({it})")).unwrap_or_default();
        screen.say(Tone::Plain, &format!("The change is {}{reason}.", change.state));
    }
    report.autoscaling.iter().for_each(|it| screen.hang(Tone::Plain, "Autoscaling: ", it));
    machines(screen, report);
    incident::down(screen, report);
    incident::under_way(screen, report);
    incident::queued(screen, report);
    incident::scheduled(screen, &report.scheduled);
    refusals(screen, report);
    waits(screen, waiting_heading(report), &report.waits, report);
    warnings(screen, report);
    screen.gap();
    screen.hang(Tone::Strong, "Next: ", &report.next.message);
    if let Some(command) = &report.next.command {
        screen.line(Tone::Plain, &format!("      {command}"));
    }
}

pub fn plan(screen: &mut Screen, report: &PlanReport) {
    verdict(screen, &report.status);
    if !report.missing.is_empty() {
        screen.say(Tone::Caution, &format!("The files hold no {}.", report.missing.join(" and no ")));
    }
    if let Some(time) = report.judged_at {
        screen.say(Tone::Plain, &format!("The files are judged as of {}.", time.format("%F %T UTC")));
    }
    if !report.status.opted_in {
        screen.say(Tone::Plain, "Not opted in. This is what opting in would do.");
    }
    let is_said_below = report.not_starting.as_ref().is_some_and(|wait| wait.reason == preview::AUTOSCALING);
    if let Some(autoscaling) = report.autoscaling.as_ref().filter(|_| !is_said_below) {
        screen.hang(Tone::Plain, "Autoscaling: ", autoscaling);
    }
    refusals(screen, &report.status);
    waits(screen, "The spec cannot be rolled out:", report.invalid_spec.as_slice(), &report.status);
    machine_sets(screen, &report.machine_sets);
    incident::under_way(screen, &report.status);
    if !report.steps.is_empty() {
        screen.heading(if report.lacks_controller {
            "Once a controller runs, it will:"
        } else {
            "quorate will:"
        });
    }
    report.steps.iter().for_each(|step| screen.hang(Tone::Plain, "  - ", &step.to_come));
    report.scaling.iter().for_each(|preview| scaling::draw(screen, preview));
    turns(screen, report);
    if !report.staying.is_empty() {
        screen.say(Tone::Plain, &format!("These are outdated, and stay: {}.", report.staying.join(", ")));
    }
    incident::scheduled(screen, &report.scheduled);
    if report.status.refusals.is_empty() {
        waits(screen, "That does not start yet:", report.not_starting.as_slice(), &report.status);
    }
    waits(screen, waiting_heading(&report.status), &report.waits, &report.status);
    warnings(screen, &report.status);
}

fn verdict(screen: &mut Screen, report: &StatusReport) {
    screen.line(Tone::Strong, &report.cluster.to_string());
    let voters = format!("{} of {} etcd voters are healthy.", report.healthy_voters, report.voters);
    let spare = report.tolerable_failures.unwrap_or_default();
    let (tone, text) = match report.safety {
        Safety::Safe => {
            let masters = if spare == 1 { "master" } else { "masters" };
            (Tone::Good, format!("Safe: {voters} It can lose {spare} more {masters}."))
        }
        Safety::AtRisk => (Tone::Caution, format!("At risk: {voters} It can lose no more masters.")),
        Safety::NoQuorum => (Tone::Bad, format!("No quorum: {voters}")),
        Safety::Unknown => {
            let said = report
                .condition(condition::AVAILABLE)
                .filter(|it| it.status == Truth::Unknown && report.voters > 0);
            let why = said.map_or("there is too little evidence to judge etcd's quorum.", |it| &it.message);
            (Tone::Caution, format!("Unknown: {why}"))
        }
    };
    screen.say(tone, &text);
}

/// One line to a Machine where that fits, and two where it does not.
fn machines(screen: &mut Screen, report: &StatusReport) {
    if report.machines.is_empty() {
        return;
    }
    let titles =
        ["SLOT", "MACHINE", "NODE", "ZONE", "SIZE", "VOTER", "GUARD", "LBS", "AGE"].map(String::from);
    let rows = report
        .machines
        .iter()
        .map(|it| (if it.ready { Tone::Plain } else { Tone::Caution }, cells(it, report)));
    let rows: Vec<_> = [(Tone::Strong, titles)].into_iter().chain(rows).collect();
    let mut lines = columns(rows.clone());
    if !screen.fits(&lines) {
        lines = columns(rows.into_iter().flat_map(
            |(tone, [slot, name, node, zone, size, voter, guard, pools, age])| {
                [(tone, [slot, name, zone, voter, pools]), (tone, [String::new(), node, size, guard, age])]
            },
        ));
    }
    screen.gap();
    screen.lines(&lines);
    if report.machines.iter().any(|it| it.is_outdated) {
        screen.say(Tone::Plain, "* outdated");
    }
    boot_images(screen, &report.machines);
    for machine in &report.machines {
        for target in machine.load_balancers.iter().filter(|target| !target.state.serves()) {
            screen.say(Tone::Caution, &format!("{} is {} in {}.", machine.name, target.state, target.name));
        }
    }
}

fn boot_images(screen: &mut Screen, machines: &[MachineReport]) {
    let mut by_image: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for machine in machines.iter().filter(|it| !it.boot_image.is_empty()) {
        by_image.entry(&machine.boot_image).or_default().push(machine.name.as_str());
    }
    for (image, names) in by_image {
        let whose = if names.len() == machines.len() { "every master".into() } else { names.join(", ") };
        screen.say(Tone::Plain, &format!("Boot image {image}: {whose}."));
    }
}

fn cells(machine: &MachineReport, report: &StatusReport) -> [String; 9] {
    let or_dash = |text: &str| if text.is_empty() { "-".to_owned() } else { text.to_owned() };
    let known = |text: &str| if report.voters > 0 { text.to_owned() } else { "?".into() };
    let slot = machine.slot.map_or("-".into(), |slot| slot.to_string());
    let serving = machine.load_balancers.iter().filter(|target| target.state.serves()).count();
    [
        if machine.is_outdated { slot + "*" } else { slot },
        machine.name.clone(),
        or_dash(&machine.node),
        or_dash(&machine.zone),
        or_dash(&machine.size),
        known(if machine.voter { "yes" } else { "no" }),
        if machine.guard_ready {
            "Ready".into()
        } else {
            known(if machine.has_guard { "down" } else { "none" })
        },
        match machine.load_balancers.len() {
            0 => "-".into(),
            all => format!("{serving}/{all}"),
        },
        machine.created_at.map_or("-".into(), |time| rough_age(time, report.now)),
    ]
}

fn refusals(screen: &mut Screen, report: &StatusReport) {
    let heading = if report.opted_in { "In the way of adoption:" } else { "Opting in would be refused:" };
    waits(screen, heading, &report.refusals, report);
}

fn waiting_heading(report: &StatusReport) -> &'static str {
    match (report.safety, report.controller) {
        (Safety::NoQuorum, _) => "Not until quorum is back, since these need the API:",
        (_, Controller::NotRunning) => "Once a controller runs, it will wait for:",
        _ => "Waiting for:",
    }
}

fn waits(screen: &mut Screen, heading: &str, waits: &[WaitingFor], report: &StatusReport) {
    if !waits.is_empty() {
        screen.heading(heading);
    }
    for wait in waits {
        let tone = if wait.overdue { Tone::Caution } else { Tone::Plain };
        screen.hang(tone, "  - ", &format!("{}: {}", wait.reason, wait.message));
        if let Some((since, deadline)) = wait.since.zip(wait.deadline) {
            let outlook = match wait.overdue {
                true => "It is overdue.".into(),
                false => format!("The deadline is {}.", moment(deadline)),
            };
            screen.hang(Tone::Plain, "    ", &format!("{} waits for {}.", wait.subject, name_of(wait.party)));
            screen.line(Tone::Plain, &format!("    Since {}. {outlook}", with_age(since, report.now)));
        }
        if wait.overdue
            && wait.behind.is_empty()
            && !wait.command.is_empty()
            && report.safety != Safety::NoQuorum
        {
            screen.line(Tone::Plain, &format!("      {}", report.cluster.with_flags(&wait.command)));
        }
    }
}

fn name_of(party: Party) -> &'static str {
    match party {
        Party::Quorate => "quorate",
        Party::Clock => "the clock",
        Party::Cloud => "the cloud",
        Party::MachineAPI => "the Machine API",
        Party::EtcdOperator => "etcd's operator",
        Party::OpenShift => "OpenShift",
        Party::Person => "a person",
        _ => "another party",
    }
}

fn warnings(screen: &mut Screen, report: &StatusReport) {
    if !report.warnings.is_empty() {
        screen.heading("Warnings:");
    }
    for warning in &report.warnings {
        screen.hang(Tone::Caution, "  - ", &format!("{}: {}", warning.reason, warning.message));
    }
}

fn machine_sets(screen: &mut Screen, sets: &[Value]) {
    if sets.is_empty() {
        return;
    }
    screen.heading("MachineSets to make, each from the master that it adopts:");
    screen.lines(&columns(sets.iter().map(|set| {
        let provider_spec = &set["spec"]["template"]["spec"]["providerSpec"]["value"];
        let cells = [set["metadata"]["name"].as_str(), platform::zone(provider_spec)];
        let [name, zone] = cells.map(|cell| cell.unwrap_or_default().to_owned());
        (Tone::Plain, [format!("  {name}"), zone, platform::size_label(provider_spec).unwrap_or_default()])
    })));
}

fn turns(screen: &mut Screen, report: &PlanReport) {
    if report.to_replace.is_empty() && report.scaling.is_some() {
        return;
    }
    if report.to_replace.is_empty() {
        screen.gap();
        let is_repairing = report.steps.iter().any(|it| it.reason == StepReason::DeadMasterDeleted);
        let other = if report.status.replacements.is_empty() && !is_repairing { "" } else { "other " };
        let yet = if report.scheduled.is_empty() { "" } else { " yet" };
        return screen.say(Tone::Plain, &format!("No {other}master is to be replaced{yet}."));
    }
    let at_once = report.surge.as_ref().map_or(1, |it| it.at_once);
    let pace = if at_once == 1 { "one".into() } else { at_once.to_string() };
    screen.heading(&format!("Masters to replace, {pace} at a time:"));
    for (index, turn) in report.to_replace.iter().enumerate() {
        screen.hang(Tone::Plain, &format!("  {}. ", index + 1), &incident::describe(turn));
        changes(screen, "     ~ ", &turn.changes);
    }
    report
        .surge
        .iter()
        .for_each(|it| screen.say(Tone::Plain, &format!("That needs {}.", spares(it, at_once))));
}

/// What that many successors take, as in "2 spare hosts".
pub fn spares(surge: &SurgePreview, successors: usize) -> String {
    let count = successors * surge.each;
    let plural = |ending| if count == 1 { "" } else { ending };
    match surge.takes {
        Spare::Machine => format!("quota for {count} more machine{}", plural("s")),
        Spare::Host => format!("{count} spare host{}", plural("s")),
        Spare::Address => format!("{count} spare address{}", plural("es")),
    }
}

pub fn changes(screen: &mut Screen, lead: &str, changes: &[FieldChange]) {
    let shown = |value: &Value| if value.is_null() { "unset".into() } else { value.to_string() };
    for change in changes {
        screen.hang(
            Tone::Plain,
            lead,
            &format!("{}: {} -> {}", change.path, shown(&change.from), shown(&change.to)),
        );
    }
}
