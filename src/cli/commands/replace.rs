//! `replace`: asks for one master to be replaced, or for all.

use anyhow::{Result, anyhow};
use chrono::SubsecRound;
use clap::Args;
use quorate_api::{ControlPlaneStatus, PastReplacement, ReplacementResult, Time, names};

use crate::{
    cli::{
        change::{Change, ChangeArgs, Edit, Goal},
        cluster::{ClusterState, Live},
        terminal::Exit,
        view::{MachineReport, StatusReport},
    },
    client::Resource,
};

#[derive(Args)]
pub struct ReplaceArgs {
    /// The master's Machine, Node, slot or instance ID, or a part of its Machine's name that fits no other
    #[arg(value_name = "MASTER", required_unless_present = "all")]
    master: Option<String>,
    /// Replace every master
    #[arg(long, conflicts_with = "master")]
    all: bool,
    /// Why, for the history
    #[arg(long, value_name = "TEXT", value_parser = reason)]
    reason: Option<String>,
    #[command(flatten)]
    change: ChangeArgs,
}

pub(super) fn reason(text: &str) -> Result<String, &'static str> {
    let fits = (1..=200).contains(&text.trim().chars().count());
    fits.then(|| text.trim().into()).ok_or("write from 1 to 200 characters")
}

pub async fn replace(args: ReplaceArgs, live: &Live) -> Result<Exit> {
    let current = live.read_state().await?;
    current.snapshot.machines.as_ref().map_err(|unreadable| anyhow!(unreadable.0.clone()))?;
    let status = StatusReport::of(&current);
    let found = match &args.master {
        Some(wanted) => find_replaceable(&status, &current, wanted).map(|master| vec![master.name.clone()]),
        None => check_all_have_slots(&status).map(|()| all_but_successors(&status, &current)),
    };
    let (machines, mut proposed, mut edits) =
        (found.clone().unwrap_or_default(), current.clone(), Vec::new());
    for meta in proposed.machine_metadata().filter(|meta| machines.contains(&meta.name)) {
        let is_under_way = status.replacements.iter().any(|it| it.machine == meta.name);
        if is_under_way || meta.annotation(names::REPLACE_ANNOTATION).is_some() {
            continue;
        }
        // The reason goes first, so that the controller never sees the request without it.
        if meta.annotation(names::REASON_ANNOTATION) != args.reason.as_deref() {
            edits.push(Edit::annotate(
                live,
                Resource::MACHINES,
                meta,
                names::REASON_ANNOTATION,
                args.reason.as_deref(),
            ));
        }
        edits.push(Edit::annotate_with_time(live, Resource::MACHINES, meta, names::REPLACE_ANNOTATION));
    }
    let goal = Goal::Replaced { machines, past: current.control_plane.status.history.clone() };
    let mut change = Change::of_opted_in(live, &current, &proposed, goal, &[]);
    change.refuse(found.err());
    change.refuse_invalid_spec();
    change.edits.extend(edits);
    change.carry_out(args.change, live).await
}

fn check_all_have_slots(status: &StatusReport) -> Result<(), String> {
    status.machines.first().ok_or("There is no master Machine.")?;
    status.machines.iter().find(|it| it.slot.is_none()).map_or(Ok(()), |master| Err(lacks_a_slot(master)))
}

fn lacks_a_slot(master: &MachineReport) -> String {
    format!("{} has no slot, so nothing would make its successor. See `quorate status`.", master.name)
}

/// A command that is run again must not take the masters that it has made. They are younger than a request that stands.
fn all_but_successors(status: &StatusReport, current: &ClusterState) -> Vec<String> {
    let requests = current.snapshot.machines.iter().flatten();
    let requests =
        requests.filter_map(|it| it.metadata.annotation(names::REPLACE_ANNOTATION)?.parse::<Time>().ok());
    let asked_at = requests.min().map(|time| time.trunc_subsecs(0));
    let is_successor = |master: &MachineReport| {
        let was_made = current.control_plane.status.history.iter().any(|it| it.new_machine == master.name);
        (was_made && asked_at.is_some_and(|time| master.created_at >= Some(time)))
            || status.replacements.iter().any(|it| it.new_machine == master.name)
    };
    status.machines.iter().filter(|it| !is_successor(it)).map(|it| it.name.clone()).collect()
}

fn find_replaceable<'a>(
    status: &'a StatusReport,
    current: &ClusterState,
    wanted: &str,
) -> Result<&'a MachineReport, String> {
    match find(&status.machines, &current.control_plane.status, wanted)? {
        master if master.slot.is_none() => Err(lacks_a_slot(master)),
        master if status.replacements.iter().any(|it| it.new_machine == master.name) => {
            Err(format!("{} is the new Machine of a replacement under way. Let that end first.", master.name))
        }
        master => Ok(master),
    }
}

/// By its Machine, Node, slot or instance, or else by a part of its Machine's name. `stored` says which Machines are gone.
fn find<'a>(
    masters: &'a [MachineReport],
    stored: &ControlPlaneStatus,
    wanted: &str,
) -> Result<&'a MachineReport, String> {
    // `kubectl get -o name` puts the kind in front, and never a part of a name.
    let name = wanted.rsplit('/').next().unwrap_or(wanted);
    let slot = name.parse::<u8>().ok();
    let fitting = |fits: &dyn Fn(&MachineReport) -> bool| -> Vec<_> {
        masters.iter().filter(|it| !name.is_empty() && fits(it)).collect()
    };
    let names =
        |masters: &[&MachineReport]| masters.iter().map(|it| it.name.as_str()).collect::<Vec<_>>().join(", ");
    let mut meant = fitting(&|it| {
        it.name == name
            || it.node == name
            || it.instance.eq_ignore_ascii_case(name)
            || (slot.is_some() && it.slot == slot)
    });
    // A mistyped slot must not match a digit of some name.
    if meant.is_empty() && name == wanted && slot.is_none() && !is_gone(masters, stored, name) {
        meant = fitting(&|it| it.name.contains(name));
    }
    match meant[..] {
        [master] => Ok(master),
        [] => Err(format!(
            "No master has the Machine, Node, slot or instance {wanted}. The masters are {}.",
            names(&Vec::from_iter(masters))
        )),
        _ => Err(format!("{wanted} fits {}. Name one Machine.", names(&meant))),
    }
}

/// `x-master-1` is succeeded by `x-master-1-controlplane-b7xkq`. A command that is run again must not take that one.
fn is_gone(masters: &[MachineReport], stored: &ControlPlaneStatus, name: &str) -> bool {
    let fits_both = |past: &PastReplacement| past.machine.contains(name) && past.new_machine.contains(name);
    stored
        .history
        .iter()
        .any(|past| past.machine == name || (past.result == ReplacementResult::Succeeded && fits_both(past)))
        || stored.former_machines.iter().any(|former| former.name == name)
        || masters
            .iter()
            .filter_map(|it| it.name.strip_prefix(name))
            .any(|rest| rest.starts_with("-controlplane-") || rest.starts_with("-cp-"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn slot_of(wanted: &str) -> Result<u8, String> {
        let masters = [(0, "x-master-0"), (2, "x-master-2-controlplane-b7xkq"), (4, "x-master-0-old-new")]
            .map(|(slot, name)| MachineReport {
                name: name.into(),
                slot: Some(slot),
                node: format!("ip-{slot}"),
                instance: format!("i-0ab{slot}"),
                ..Default::default()
            });
        let past = PastReplacement { machine: "x-master-0-old".into(), ..Default::default() };
        let succeeded = PastReplacement {
            machine: "x-master-2-c".into(),
            new_machine: "x-master-2-controlplane-b7xkq".into(),
            result: ReplacementResult::Succeeded,
            ..Default::default()
        };
        let stored = ControlPlaneStatus { history: vec![past, succeeded], ..Default::default() };
        find(&masters, &stored, wanted).map(|it| it.slot.unwrap())
    }

    #[test]
    fn a_whole_name_wins_and_a_part_must_fit_one_machine() {
        for (wanted, slot) in [
            ("x-master-0", 0),
            ("b7x", 2),
            ("2-con", 2),
            ("4", 4),
            ("node/ip-2", 2),
            ("i-0ab4", 4),
            ("aws:///us-east-1a/i-0ab2", 2),
        ] {
            assert_eq!(slot_of(wanted), Ok(slot), "{wanted}");
        }
        assert_eq!(
            slot_of("master-0").unwrap_err(),
            "master-0 fits x-master-0, x-master-0-old-new. Name one Machine."
        );
    }

    #[test]
    fn a_number_and_the_name_of_a_machine_that_is_gone_are_never_parts() {
        for wanted in ["7", "", "machine/b7x", "x-master-2", "master-2", "x-master-0-old"] {
            assert!(slot_of(wanted).unwrap_err().starts_with("No master has"), "{wanted}");
        }
    }
}
