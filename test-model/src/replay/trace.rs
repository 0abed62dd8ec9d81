//! Reads what the sandbox's recorder wrote. `docs/contributing/checks.md` has the form.

use std::{collections::BTreeMap, path::Path};

use crate::state::host::Id;

/// How many lines a failure shows.
const LEAD_UP: usize = 12;

pub type Seconds = f64;
/// A field's owner and its name, as in `A.guard`.
pub type Key<'a> = (&'a str, &'a str);

/// When the fields of the first line last changed.
pub const LONG_BEFORE: Seconds = -3600.0;

/// The slot of a master that never had one.
const NO_SLOT: u8 = 4;

pub struct Trace<'a> {
    pub path: &'a Path,
    /// By letter, in the order in which they came.
    pub masters: Vec<(&'a str, Id)>,
    pub lines: Vec<Line<'a>>,
}

pub struct Line<'a> {
    pub number: usize,
    pub at: Seconds,
    pub text: &'a str,
    /// A fault or a person's act, and the master that it was done to.
    pub note: Option<(&'a str, &'a str)>,
    pub changed: Vec<Key<'a>>,
    /// After the line.
    pub state: State<'a>,
}

#[derive(Clone, Default)]
pub struct State<'a>(BTreeMap<&'a str, BTreeMap<&'a str, Field<'a>>>);

#[derive(Clone, Copy)]
struct Field<'a> {
    value: &'a str,
    appeared_at: Seconds,
    changed_at: Seconds,
}

impl<'a> Trace<'a> {
    pub fn parse(path: &'a Path, text: &'a str) -> Result<Self, String> {
        let mut trace = Self { path, masters: Vec::new(), lines: Vec::new() };
        for (number, text) in (1..).zip(text.lines()).filter(|(_, it)| !it.is_empty() && !it.starts_with('#'))
        {
            let line = trace.parse_line(number, text).ok_or_else(|| {
                format!(
                    "{}:{number}: This is not a time, in order, with a note or changed fields.",
                    path.display()
                )
            })?;
            trace.lines.push(line);
        }
        // A note can come before the first state.
        trace.lines.retain(|line| !line.state.0.is_empty());
        trace.name_masters();
        match trace.masters.is_empty() {
            true => Err(format!("{}: It has no master.", path.display())),
            false => Ok(trace),
        }
    }

    fn parse_line(&self, number: usize, text: &'a str) -> Option<Line<'a>> {
        let mut words = text.split_whitespace();
        let last = self.lines.last();
        // Two tasks can read the clock in one order, and record in the other.
        let earliest = last.map_or(0.0, |last| last.at);
        let at = words.next()?.parse().ok().filter(|at: &Seconds| at.is_finite() && *at > earliest - 1.0)?;
        let state = last.map(|last| last.state.clone()).unwrap_or_default();
        let mut line = Line { number, at: at.max(earliest), text, note: None, changed: Vec::new(), state };
        let changed_at = if line.state.0.is_empty() { LONG_BEFORE } else { line.at };
        if words.clone().next()? == "!" {
            line.note = Some((words.nth(1)?, words.next().unwrap_or_default()));
            return Some(line);
        }
        for word in words {
            let (key, value) = word.split_once('=')?;
            let key = key.split_once('.')?;
            line.state.set(key, value, changed_at);
            line.changed.push(key);
        }
        Some(line)
    }

    fn name_masters(&mut self) {
        for (master, field) in self.lines.iter().flat_map(|line| &line.changed) {
            if *field == "machine" && self.masters.iter().all(|(known, _)| known != master) {
                let slot = self.lines.iter().find_map(|line| line.state.number(master, "slot"));
                let slot = slot.filter(|slot| *slot < NO_SLOT).unwrap_or(NO_SLOT);
                let earlier = self.masters.iter().filter(|(_, id)| id.0 == slot).count();
                self.masters.push((master, (slot, earlier as u8)));
            }
        }
    }

    pub fn has_note(&self, word: &str) -> bool {
        self.lines.iter().any(|line| line.note.is_some_and(|(noted, _)| noted == word))
    }

    /// By etcd's own account.
    pub fn has_quorum(&self, state: &State) -> bool {
        let voters = self.masters.iter().filter(|(master, _)| state.get(master, "member") == "voter");
        voters.clone().filter(|(master, _)| state.has(master, "answers")).count() > voters.count() / 2
    }

    /// As a compiler names a line, so that an editor can open it.
    pub fn place_of(&self, line: &Line) -> String {
        format!("{}:{}, at {:.1} s", self.path.display(), line.number, line.at)
    }
}

impl<'a> State<'a> {
    /// Empty for a field that is absent.
    pub fn get(&self, owner: &str, field: &str) -> &'a str {
        self.field(owner, field).map_or("", |it| it.value)
    }

    fn field(&self, owner: &str, field: &str) -> Option<Field<'a>> {
        self.0.get(owner)?.get(field).copied()
    }

    pub fn has(&self, owner: &str, field: &str) -> bool {
        !self.get(owner, field).is_empty()
    }

    pub fn lists(&self, owner: &str, field: &str, item: &str) -> bool {
        self.get(owner, field).split(',').any(|it| it == item)
    }

    pub fn number(&self, owner: &str, field: &str) -> Option<u8> {
        self.get(owner, field).parse().ok()
    }

    /// A Node's current revision and its target, which is 0 for none. They are written `7`, or `7>8`.
    pub fn revisions(&self, master: &str, operator: &str) -> Option<(u8, u8)> {
        let text = self.get(master, operator);
        let (current, target) = text.split_once('>').unwrap_or((text, "0"));
        current.parse().ok().zip(target.parse().ok())
    }

    pub fn appeared_at(&self, owner: &str, field: &str) -> Seconds {
        self.field(owner, field).map_or(LONG_BEFORE, |it| it.appeared_at)
    }

    pub fn changed_at(&self, owner: &str, field: &str) -> Seconds {
        self.field(owner, field).map_or(LONG_BEFORE, |it| it.changed_at)
    }

    pub fn set(&mut self, (owner, field): Key<'a>, value: &'a str, at: Seconds) {
        let fields = self.0.entry(owner).or_default();
        let appeared_at = fields.remove(field).map_or(at, |old| old.appeared_at);
        if !value.is_empty() {
            fields.insert(field, Field { value, appeared_at, changed_at: at });
        }
    }
}

pub fn lead_up(trace: &Trace, line: &Line) -> String {
    let shown = trace.lines[1..].iter().filter(|it| it.number <= line.number).rev().take(LEAD_UP);
    let mut shown: Vec<_> = shown.map(|it| format!("  {:>5} | {}", it.number, it.text)).collect();
    shown.reverse();
    shown.join("\n")
}
