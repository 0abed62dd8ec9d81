//! Shows a change as it goes: a bar per slot on a terminal, and elsewhere a line with its time for each thing that is new.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use chrono::Utc;
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use quorate_api::{ControlPlaneStatus, Party, ReplacementResult, ReplacementStep, Truth, condition};

use super::goal::Goal;
use crate::cli::terminal::{Output, printable, times::moment};

const STAGES: u64 = 5;

/// Each slot's stage, and its words.
type Stages = BTreeMap<u8, (u64, String)>;

pub struct Progress<'a> {
    output: Output,
    goal: &'a Goal,
    slots: Stages,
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

    fn draw(&mut self, slots: &Stages, is_new: impl Fn(&str) -> bool, note: &str) -> Result<()> {
        self.of_slot
            .extract_if(.., |slot, _| !slots.contains_key(slot))
            .for_each(|(_, bar)| self.all.remove(&bar));
        for (index, (slot, (stage, words))) in slots.iter().enumerate() {
            if !self.of_slot.contains_key(slot) {
                let bar = bar("Slot {prefix} [{bar:20}] {msg}")?.with_prefix(slot.to_string());
                self.of_slot.insert(*slot, self.all.insert(index, bar));
            }
            if let Some(bar) = self.of_slot.get(slot).filter(|_| is_new(&line(*slot, words))) {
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
    pub fn new(output: Output, goal: &'a Goal) -> Result<Self> {
        // Opting out with --force prints its steps in between.
        let has_bars = output.can_redraw() && !matches!(goal, Goal::OptedOut { .. });
        let bars = has_bars.then(|| Bars::new(output)).transpose()?;
        Ok(Self { output, goal, slots: Stages::new(), said: BTreeSet::new(), bars })
    }

    pub fn show(&mut self, status: &ControlPlaneStatus) -> Result<()> {
        let slots = status.machines.iter().filter_map(|machine| machine.slot);
        self.slots = slots.filter_map(|slot| Some((slot, self.stage(status, slot)?))).collect();
        let first_wait = status.waits.iter().find(|wait| wait.party != Party::Quorate);
        self.note(first_wait.map_or("", |wait| &wait.message))
    }

    pub fn note(&mut self, note: &str) -> Result<()> {
        let slots = self.slots.iter().map(|(slot, (_, words))| line(*slot, words));
        let lines: Vec<_> = slots.chain([note.to_owned()]).filter(|line| !line.is_empty()).collect();
        let is_new = |line: &str| !self.said.contains(line);
        match &mut self.bars {
            Some(bars) => bars.draw(&self.slots, is_new, note)?,
            None => lines.iter().filter(|line| is_new(line)).try_for_each(|line| self.output.log(line))?,
        }
        self.said = lines.into_iter().collect();
        Ok(())
    }

    /// Nothing for a slot that the change is not about.
    fn stage(&self, status: &ControlPlaneStatus, slot: u8) -> Option<(u64, String)> {
        if let Some(replacement) = status.replacements().find(|it| it.slot == slot) {
            let stage = match replacement.step {
                ReplacementStep::Provisioning | ReplacementStep::BackingOff => 2,
                ReplacementStep::Joining => 3,
                ReplacementStep::Removing => 4,
                _ => 1,
            };
            return Some((stage, format!("{}, attempt {}", replacement.step, replacement.attempt)));
        }
        let mut masters = status.machines.iter().filter(|machine| machine.slot == Some(slot));
        let (is_done, done, undone) = match self.goal {
            Goal::Replaced { machine, .. } if masters.any(|it| it.name == *machine) => {
                (false, "", "not replaced yet")
            }
            Goal::Replaced { machine, .. } => {
                let ended = status.history.iter().find(|it| it.slot == slot && it.machine == *machine)?;
                (ended.result == ReplacementResult::Succeeded, "replaced", "not replaced")
            }
            Goal::Adopted => {
                (status.condition(condition::ADOPTED)?.status == Truth::True, "adopted", "adopting")
            }
            Goal::RolledOut { .. } => (masters.all(|it| it.up_to_date), "up to date", "outdated"),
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
