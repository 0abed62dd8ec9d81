//! Lays the reports out as screens.

use chrono::SecondsFormat;
use quorate_api::{Party, TargetState, Time, Truth, WaitingFor, condition};
use serde_json::Value;

use super::{
    draw_scaling,
    report::{Controller, MachineReport, PlanReport, Safety, StatusReport},
    screen::{Screen, Tone, columns},
};
use crate::{
    plan::preview::{self, FieldChange},
    platform,
};

pub fn status(screen: &mut Screen, report: &StatusReport) {
    verdict(screen, report);
    let repair = report.condition(condition::REPAIR_ALLOWED).map(|repair| match repair.status {
        Truth::True => "Repair is armed.".into(),
        _ if report.waits.iter().any(|wait| wait.deadline.is_some() && wait.reason == repair.reason) => {
            "Repair is not armed.".into()
        }
        _ => format!("Repair is not armed: {}", repair.message),
    });
    match report.phase {
        Some(phase) => screen.say(Tone::Plain, &format!("Phase {phase}. {}", repair.unwrap_or_default())),
        None => screen.say(Tone::Plain, "Not opted in, so quorate leaves the masters alone."),
    }
    if let Some(warning) = controller_warning(report).filter(|_| report.opted_in) {
        screen.say(Tone::Caution, warning);
    }
    report.autoscaling.iter().for_each(|it| screen.hang(Tone::Plain, "Autoscaling: ", it));
    machines(screen, report);
    under_way(screen, report);
    refusals(screen, report);
    waits(screen, "Waiting for:", &report.waits);
    warnings(screen, report);
    screen.gap();
    screen.hang(Tone::Strong, "Next: ", &report.next.message);
    if let Some(command) = &report.next.command {
        screen.line(Tone::Plain, &format!("      {command}"));
    }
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
    waits(screen, "The spec cannot be rolled out:", report.invalid_spec.as_slice());
    machine_sets(screen, &report.machine_sets);
    under_way(screen, &report.status);
    if !report.steps.is_empty() {
        screen.heading("The next steps, as their Events will read:");
    }
    report.steps.iter().for_each(|step| screen.hang(Tone::Plain, "  - ", &step.message));
    report.scaling.iter().for_each(|preview| draw_scaling::scaling(screen, preview));
    turns(screen, report);
    if report.status.refusals.is_empty() {
        waits(screen, "That does not start yet:", report.not_starting.as_slice());
    }
    waits(screen, "Waiting for:", &report.waits);
    warnings(screen, &report.status);
}

fn verdict(screen: &mut Screen, report: &StatusReport) {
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
            (Tone::Caution, "Unknown: there is too little evidence to judge etcd's quorum.".into())
        }
    };
    screen.say(tone, &text);
}

/// One line to a Machine where that fits, and two where it does not.
fn machines(screen: &mut Screen, report: &StatusReport) {
    if report.machines.is_empty() {
        return;
    }
    let titles = ["SLOT", "MACHINE", "NODE", "ZONE", "SIZE", "VOTER", "GUARD", "LBS"].map(String::from);
    let rows = report
        .machines
        .iter()
        .map(|it| (if it.ready { Tone::Plain } else { Tone::Caution }, cells(it, report)));
    let rows: Vec<_> = [(Tone::Strong, titles)].into_iter().chain(rows).collect();
    let mut lines = columns(rows.clone());
    if !screen.fits(&lines) {
        lines = columns(rows.into_iter().flat_map(
            |(tone, [slot, name, node, zone, size, voter, guard, pools])| {
                [
                    (tone, [slot, name, zone, voter, pools]),
                    (tone, [String::new(), node, size, guard, String::new()]),
                ]
            },
        ));
    }
    screen.gap();
    screen.lines(&lines);
    if report.machines.iter().any(is_outdated) {
        screen.say(Tone::Plain, "* outdated");
    }
    for machine in &report.machines {
        for target in machine.load_balancers.iter().filter(|target| !serves(target.state)) {
            screen.say(Tone::Caution, &format!("{} is {} in {}.", machine.name, target.state, target.name));
        }
    }
}

fn cells(machine: &MachineReport, report: &StatusReport) -> [String; 8] {
    let or_dash = |text: &str| if text.is_empty() { "-".to_owned() } else { text.to_owned() };
    let known = |text: &str| if report.voters > 0 { text.to_owned() } else { "?".into() };
    let slot = machine.slot.map_or("-".into(), |slot| slot.to_string());
    let serving = machine.load_balancers.iter().filter(|target| serves(target.state)).count();
    [
        if is_outdated(machine) { slot + "*" } else { slot },
        machine.name.clone(),
        or_dash(&machine.node),
        or_dash(&machine.zone),
        or_dash(&machine.instance_type),
        known(if machine.voter { "yes" } else { "no" }),
        if machine.guard_ready { "Ready".into() } else { known("down") },
        match machine.load_balancers.len() {
            0 => "-".into(),
            all => format!("{serving}/{all}"),
        },
    ]
}

fn is_outdated(machine: &MachineReport) -> bool {
    machine.slot.is_some() && !machine.up_to_date
}

fn serves(state: TargetState) -> bool {
    matches!(state, TargetState::Healthy | TargetState::Registered)
}

fn under_way(screen: &mut Screen, report: &StatusReport) {
    if !report.replacements.is_empty() {
        screen.heading("Being replaced:");
    }
    for it in &report.replacements {
        let error =
            if it.last_error.is_empty() { String::new() } else { format!("Last error: {}", it.last_error) };
        let text = format!(
            "Slot {}: {} ({}), {}, attempt {}. {error}",
            it.slot, it.machine, it.cause, it.step, it.attempt
        );
        screen.hang(Tone::Plain, "  - ", &text);
    }
}

fn refusals(screen: &mut Screen, report: &StatusReport) {
    let heading = if report.opted_in { "In the way of adoption:" } else { "Opting in would be refused:" };
    waits(screen, heading, &report.refusals);
}

fn waits(screen: &mut Screen, heading: &str, waits: &[WaitingFor]) {
    if !waits.is_empty() {
        screen.heading(heading);
    }
    for wait in waits {
        let tone = if wait.overdue { Tone::Caution } else { Tone::Plain };
        screen.hang(tone, "  - ", &format!("{}: {}", wait.reason, wait.message));
        if let Some((since, deadline)) = wait.since.zip(wait.deadline) {
            let show = |time: Time| time.to_rfc3339_opts(SecondsFormat::Secs, true);
            let outlook = match wait.overdue {
                true => "It is overdue.".into(),
                false => format!("The deadline is {}.", show(deadline)),
            };
            let party = name_of(wait.party);
            screen.hang(
                Tone::Plain,
                "    ",
                &format!("{} waits for {party}, since {}. {outlook}", wait.subject, show(since)),
            );
        }
        if wait.overdue && wait.behind.is_empty() && !wait.command.is_empty() {
            screen.line(Tone::Plain, &format!("      {}", wait.command));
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
        let cells =
            [set["metadata"]["name"].as_str(), platform::zone(provider_spec), platform::size(provider_spec)];
        let [name, zone, size] = cells.map(|cell| cell.unwrap_or_default().to_owned());
        (Tone::Plain, [String::new(), name, zone, size])
    })));
}

fn turns(screen: &mut Screen, report: &PlanReport) {
    if report.to_replace.is_empty() && report.scaling.is_some() {
        return;
    }
    if report.to_replace.is_empty() {
        screen.gap();
        let other = if report.status.replacements.is_empty() { "" } else { "other " };
        return screen.say(Tone::Plain, &format!("No {other}master is to be replaced."));
    }
    screen.heading("Masters to replace, one at a time:");
    for (index, turn) in report.to_replace.iter().enumerate() {
        let slot = turn.slot.map(|slot| format!("slot {slot}, ")).unwrap_or_default();
        screen.hang(
            Tone::Plain,
            &format!("  {}. ", index + 1),
            &format!("{} ({slot}{})", turn.machine, turn.cause),
        );
        changes(screen, "     ~ ", &turn.changes);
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
