//! Shows a change as it goes: a bar per slot on a terminal, and elsewhere a line for each thing that is new.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use quorate_api::{ControlPlaneStatus, Party, ReplacementResult, ReplacementStep, Truth, condition};

use super::{goal::Goal, output::Output, screen::Tone};

const STAGES: usize = 5;
const STAGE_WIDTH: usize = 4;

pub struct Progress<'a> {
    output: Output,
    goal: &'a Goal,
    /// Each slot's stage, and its words.
    slots: BTreeMap<u8, (usize, String)>,
    said: BTreeSet<String>,
    lines_drawn: usize,
}

impl<'a> Progress<'a> {
    pub fn new(output: Output, goal: &'a Goal) -> Self {
        Self { output, goal, slots: BTreeMap::new(), said: BTreeSet::new(), lines_drawn: 0 }
    }

    pub fn show(&mut self, status: &ControlPlaneStatus) -> Result<()> {
        let slots = status.machines.iter().filter_map(|machine| machine.slot);
        self.slots = slots.filter_map(|slot| Some((slot, self.stage(status, slot)?))).collect();
        // A controller of release 0.1.0 stores only each Machine's own.
        let of_machines = status.machines.iter().filter_map(|machine| machine.waiting_for.as_ref());
        let first_wait = status.waits.iter().chain(of_machines).find(|wait| wait.party != Party::Quorate);
        self.note(first_wait.map_or("", |wait| &wait.message))
    }

    pub fn note(&mut self, note: &str) -> Result<()> {
        let mut screen = self.output.screen();
        // Opting out with --force prints its steps in between.
        if !self.output.can_redraw() || matches!(self.goal, Goal::HandedBack { .. }) {
            let slots = self.slots.iter().map(|(slot, (_, words))| format!("Slot {slot}: {words}"));
            let lines: Vec<_> = slots.chain([note.to_owned()]).filter(|line| !line.is_empty()).collect();
            lines
                .iter()
                .filter(|line| !self.said.contains(*line))
                .for_each(|line| screen.say(Tone::Plain, line));
            self.said = lines.into_iter().collect();
            return self.output.show(screen.text());
        }
        for (slot, (stage, words)) in &self.slots {
            let bar = format!("{:-<1$}", "#".repeat(stage * STAGE_WIDTH), STAGES * STAGE_WIDTH);
            let tone = if *stage == STAGES { Tone::Good } else { Tone::Plain };
            screen.hang(tone, &format!("Slot {slot} [{bar}] "), words);
        }
        screen.say(Tone::Plain, note);
        // Up to the first line drawn, and erase from there. A long line would wrap and spoil the count.
        let back =
            if self.lines_drawn > 0 { format!("\x1b[{}F\x1b[J", self.lines_drawn) } else { String::new() };
        self.lines_drawn = screen.text().lines().count();
        self.output.show(&format!("{back}\x1b[?7l{}\x1b[?7h", screen.text()))
    }

    /// Nothing for a slot that the change is not about.
    fn stage(&self, status: &ControlPlaneStatus, slot: u8) -> Option<(usize, String)> {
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
            Goal::Paused | Goal::Scaled { .. } | Goal::Recovered { .. } | Goal::HandedBack { .. } => {
                return None;
            }
        };
        Some(if is_done { (STAGES, done.into()) } else { (0, undone.into()) })
    }
}
