//! How each scenario ends when events come in their usual order, to compare with OpenShift's real controllers.

use std::{collections::BTreeSet, fmt};

use quorate_api::{Truth, condition};

use super::{
    event::{Event, Moment, report},
    risk::Hole,
    scenarios,
    scenarios::{Ending, Scenario},
    timetable::Timetable,
};
use crate::{
    outside::faults::Fault, state::revisions::KubePods, state::settings::Operator, state::site::Platform,
    state::world::World,
};

struct Outcome {
    ending: Ending,
    lost_quorum: bool,
    /// Whether a decision of quorate's made that possible.
    is_to_blame: bool,
    /// Whether the etcd operator had written Node names into the voter list.
    list_was_faulty: bool,
    /// The reason of each time that it turned `Degraded`.
    degraded: Vec<String>,
    /// Whether `UpToDate` turned True before the last revision had ended.
    was_early: bool,
    had_a_fault: bool,
    events: Vec<Event>,
}

pub fn play_all(trace: Option<String>) -> Result<String, String> {
    let (mut played, mut wrong) = (0, 0);
    for scenario in scenarios::named(trace.as_slice())? {
        let managed = Some([scenario.ending_when_managed; 3]);
        for (slots, manages_members, endings) in [
            (3, false, Some(scenario.endings)),
            (5, false, scenario.endings_of_five),
            (3, true, managed),
            (5, true, scenario.endings_of_five.and(managed)),
        ] {
            for (operator, expected) in Operator::ALL.into_iter().zip(endings.into_iter().flatten()) {
                let stage =
                    scenario.stage(World::installed(slots, operator, Platform::Cloud, 0), manages_members);
                let outcome = play(scenario, &stage)?;
                let is_right = outcome.is_right(expected);
                (played, wrong) = (played + 1, wrong + usize::from(!is_right));
                let mark = if is_right { "" } else { " WRONG" };
                let setting = format!("{operator:?}{}", if manages_members { ", managed" } else { "" });
                println!("{:<44}{slots} {setting:<18} {outcome}{mark}", scenario.name);
                trace.iter().for_each(|_| println!("{}\n", report(&stage, &outcome.events)));
            }
        }
    }
    if wrong == 0 {
        Ok(format!("{played} runs"))
    } else {
        Err(format!("{wrong} of {played} runs ended wrongly."))
    }
}

fn play(scenario: &Scenario, stage: &World) -> Result<Outcome, String> {
    let mut timetable = Timetable::default();
    let mut script = scenario.play(stage, &mut timetable)?.0.into_iter();
    let mut moment = Moment::of(stage.clone());
    let (mut lost_quorum, mut is_to_blame, mut degraded) = (false, false, Vec::new());
    let (mut was_outdated, mut was_early, mut events) = (false, false, Vec::new());
    let mut first_remedy = None;
    while let Some(event) = script.next().or_else(|| timetable.next(&moment)) {
        if event == Event::PersonActs {
            first_remedy.get_or_insert(moment.world.reads(condition::DEGRADED).1.to_owned());
        }
        let next = Moment::of(moment.after(event));
        // Judging takes a search, which is long while many masters come and go, and all of them are well.
        let risk = moment.world.had_a_fault.then(|| moment.check_risk(event, &next.world));
        is_to_blame |= !matches!(
            risk,
            None | Some(Ok(
                None | Some(Hole::LearnerStartsLate | Hole::GrowingFromOne | Hole::RebootAfterReturn)
            ))
        );
        let holds = |moment: &Moment, type_| moment.world.reads(type_).0 == Truth::True;
        if holds(&next, condition::DEGRADED) && !holds(&moment, condition::DEGRADED) {
            degraded.push(next.world.reads(condition::DEGRADED).1.to_owned());
        }
        moment = next;
        let (world, is_up_to_date) = (&moment.world, holds(&moment, condition::UP_TO_DATE));
        was_outdated |= !is_up_to_date;
        was_early |= was_outdated
            && is_up_to_date
            && (world.any_node_is_behind() || world.revisions.kube != KubePods::Calm);
        lost_quorum |= !world.has_quorum() && !world.is_hibernating();
        events.push(event);
    }
    let world = &moment.world;
    let ending = match first_remedy.as_deref() {
        _ if !world.has_quorum() || moment.check().and(moment.check_final()).is_err() => Ending::Stall,
        None => Ending::Unaided,
        Some("MemberRemovalNeeded") => Ending::MemberRemoval,
        Some(_) => Ending::OtherRemedy,
    };
    Ok(Outcome {
        ending,
        lost_quorum,
        is_to_blame,
        list_was_faulty: events.contains(&Event::Fault(Fault::VoterListNamesNodes)),
        degraded,
        was_early,
        had_a_fault: world.had_a_fault,
        events,
    })
}

impl Outcome {
    fn is_right(&self, expected: Ending) -> bool {
        let is_quiet = self.had_a_fault || (self.degraded.is_empty() && !self.was_early);
        self.ending == expected && !self.is_to_blame && is_quiet
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reasons: BTreeSet<_> = self.degraded.iter().map(|reason| format!(" {reason}")).collect();
        write!(
            f,
            "{:?}, Degraded {} time(s){}",
            self.ending,
            self.degraded.len(),
            String::from_iter(reasons)
        )?;
        let remarks = [
            (self.was_early, ", UpToDate early"),
            (self.lost_quorum && !self.is_to_blame, ", quorum lost by OpenShift alone"),
            (
                self.lost_quorum && !self.is_to_blame && self.list_was_faulty,
                ", through its own faulty voter list",
            ),
            (self.lost_quorum && self.is_to_blame, ", quorum lost by quorate"),
            (!self.lost_quorum && self.is_to_blame, ", quorum risked by quorate"),
        ];
        remarks.into_iter().filter(|(applies, _)| *applies).try_for_each(|(_, remark)| f.write_str(remark))
    }
}
