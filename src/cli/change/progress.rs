//! Shows a change as it goes: a bar per slot on a terminal. Elsewhere it prints a line, once, when a slot reaches a
//! stage and when something holds the change that a person may want to act on.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use chrono::Utc;
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use quorate_api::{
    ChangeState, ChangeStatus, ControlPlaneStatus, Party, ReplacementResult, ReplacementStep, Truth,
    condition,
};

use super::goal::{Aim, Goal};
use crate::cli::terminal::{Output, printable, times::moment};

const STAGES: u64 = 5;

/// Each slot's stage, and its words.
type Stages = BTreeMap<u8, (u64, String)>;

#[derive(Clone, Copy)]
pub enum News<'a> {
    Status(&'a ControlPlaneStatus),
    /// Why status says nothing of the change yet.
    Awaited(&'a str),
    Unreadable(&'a str),
}

impl News<'_> {
    /// What keeps the change from its end.
    pub fn hold(self) -> String {
        match self {
            Self::Status(ControlPlaneStatus { change, .. }) if change.state == ChangeState::Done => {
                String::new()
            }
            Self::Status(ControlPlaneStatus { change, .. }) => {
                format!("It is {}: {}", change.state, change.message)
            }
            Self::Awaited(why) | Self::Unreadable(why) => why.into(),
        }
    }
}

pub struct Progress<'a> {
    output: Output,
    aim: &'a Aim,
    slots: Stages,
    hold: String,
    /// What has had its line.
    said: BTreeSet<String>,
    /// None off a terminal.
    bars: Option<Bars>,
}

struct Bars {
    all: MultiProgress,
    of_slot: BTreeMap<u8, ProgressBar>,
    note: ProgressBar,
}

impl Bars {
    fn new(output: Output) -> Result<Self> {
        let all = MultiProgress::with_draw_target(ProgressDrawTarget::term_like(Box::new(output.terminal())));
        Ok(Self { note: all.add(bar("{msg}")?), of_slot: BTreeMap::new(), all })
    }

    fn draw(&mut self, slots: &Stages, is_new: impl Fn(u8) -> bool, note: &str) -> Result<()> {
        self.of_slot
            .extract_if(.., |slot, _| !slots.contains_key(slot))
            .for_each(|(_, bar)| self.all.remove(&bar));
        for (index, (slot, (stage, words))) in slots.iter().enumerate() {
            if !self.of_slot.contains_key(slot) {
                let bar = bar("Slot {prefix} [{bar:20}] {msg}")?.with_prefix(slot.to_string());
                self.of_slot.insert(*slot, self.all.insert(index, bar));
            }
            if let Some(bar) = self.of_slot.get(slot).filter(|_| is_new(*slot)) {
                bar.set_position(*stage);
                bar.set_message(format!("{words}, at {}", moment(Utc::now())));
            }
        }
        self.note.set_message(printable(note));
        Ok(())
    }
}

/// It stays on the screen when the waiting ends.
fn bar(template: &str) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template(template)?.progress_chars("#-");
    let bar = ProgressBar::with_draw_target(Some(STAGES), ProgressDrawTarget::hidden());
    Ok(bar.with_style(style).with_finish(ProgressFinish::Abandon))
}

fn line(slot: u8, words: &str) -> String {
    format!("Slot {slot}: {words}")
}

impl<'a> Progress<'a> {
    pub fn new(output: Output, aim: &'a Aim) -> Result<Self> {
        // Opting out with --force prints its steps in between.
        let has_bars = output.can_redraw() && !matches!(aim.goal, Goal::OptedOut { .. });
        let bars = has_bars.then(|| Bars::new(output)).transpose()?;
        Ok(Self { output, aim, slots: Stages::new(), hold: String::new(), said: BTreeSet::new(), bars })
    }

    pub fn hold(&self) -> &str {
        &self.hold
    }

    pub fn show(&mut self, news: News) -> Result<()> {
        self.hold = news.hold();
        let before = self.slots.clone();
        // Each remark has what tells it from the others, since a message can change while its cause stays.
        let (note, mut remarks) = match news {
            News::Awaited(why) => (why.to_owned(), vec![(why.to_owned(), why.to_owned())]),
            News::Unreadable(why) => {
                let note = format!("{why} Trying again.");
                (note.clone(), vec![("Unreadable".into(), note)])
            }
            News::Status(status) => {
                let slots = status.machines.iter().filter_map(|machine| machine.slot);
                self.slots = slots.filter_map(|slot| Some((slot, self.stage(status, slot)?))).collect();
                let first_wait = status.waits.iter().find(|wait| wait.party != Party::Quorate);
                (
                    first_wait.map(|wait| wait.message.clone()).unwrap_or_default(),
                    remarks_on(status, self.aim.earlier.as_ref()),
                )
            }
        };
        if let Some(bars) = &mut self.bars {
            return bars.draw(&self.slots, |slot| before.get(&slot) != self.slots.get(&slot), &note);
        }
        // A slot that has yet to start, or that was never part of the change, is no news.
        let has_moved = |slot: &u8, stage: u64| {
            stage > 1 && (stage < STAGES || before.get(slot).is_some_and(|it| it.0 < STAGES))
        };
        let stages = self.slots.iter().filter(|(slot, (stage, _))| has_moved(slot, *stage));
        remarks.extend(stages.map(|(slot, (_, words))| line(*slot, words)).map(|line| (line.clone(), line)));
        remarks.retain(|(cause, _)| self.said.insert(cause.clone()));
        remarks.iter().try_for_each(|(_, line)| self.output.log(line))
    }

    /// Nothing for a slot that the change is not about.
    fn stage(&self, status: &ControlPlaneStatus, slot: u8) -> Option<(u64, String)> {
        if let Some(replacement) = status.replacements().find(|it| it.slot == slot) {
            let stage = match replacement.step {
                ReplacementStep::Provisioning | ReplacementStep::BackingOff => 2,
                ReplacementStep::Joining => 3,
                ReplacementStep::Removing | ReplacementStep::Undoing | ReplacementStep::Settling => 4,
                _ => 1,
            };
            return Some((stage, format!("{}, attempt {}", replacement.step, replacement.attempt)));
        }
        let mut masters = status.machines.iter().filter(|machine| machine.slot == Some(slot));
        let (is_done, done, undone) = match &self.aim.goal {
            Goal::Replaced { machines, .. } if masters.any(|it| machines.contains(&it.name)) => {
                (false, "", "not replaced yet")
            }
            Goal::Replaced { machines, .. } => {
                let ended =
                    status.history.iter().find(|it| it.slot == slot && machines.contains(&it.machine))?;
                (ended.result == ReplacementResult::Succeeded, "replaced", "not replaced")
            }
            Goal::Adopted => {
                (status.condition(condition::ADOPTED)?.status == Truth::True, "adopted", "adopting")
            }
            Goal::RolledOut | Goal::Verdict => (masters.all(|it| it.up_to_date), "up to date", "outdated"),
            Goal::Paused
            | Goal::Cancelled
            | Goal::Scaled { .. }
            | Goal::Recovered { .. }
            | Goal::OptedOut { .. } => {
                return None;
            }
        };
        Some(if is_done { (STAGES, done.into()) } else { (0, undone.into()) })
    }
}

/// What holds the change back, what is overdue, and each attempt that failed.
fn remarks_on(status: &ControlPlaneStatus, earlier: Option<&ChangeStatus>) -> Vec<(String, String)> {
    let pending = Some(&status.change).filter(|it| it.state == ChangeState::Pending && Some(*it) != earlier);
    let pending = pending.map(|it| (it.reason.clone(), it.message.clone()));
    let overdue = status.waits.iter().filter(|wait| wait.overdue && wait.behind.is_empty());
    let overdue =
        overdue.map(|it| (format!("{} {}", it.reason, it.subject), format!("Overdue: {}", it.message)));
    let failed = status.replacements().filter(|it| it.retry_at.is_some());
    let failed = failed.map(|it| {
        (it.new_machine.clone(), line(it.slot, &format!("attempt {} failed: {}", it.attempt, it.last_error)))
    });
    pending.into_iter().chain(overdue).chain(failed).collect()
}
