//! What a slot that has no master makes its Machines from. Each candidate gets its turn, for ever.
//!
//! A repair starts with what has worked, and moves on after each failure. Any other replacement first gives what is
//! wanted `maxAttempts`, and is rolled back. The turn follows from the count of attempts, so nothing else is stored.

use quorate_api::{Cause, Replacement, ReplacementStep};
use serde_json::Value;

use super::{overlay::Overlay, slot_template::SlotTemplate};
use crate::{
    plan::{evidence::Master, ledger::Ledger, terms::marks},
    platform::{self, differ_beyond_balancers},
};

#[derive(Default)]
pub struct Candidates {
    /// Empty while the slot has a master.
    pub all: Vec<Value>,
    /// None while the set keeps the template that it would have with a master.
    turn: Option<usize>,
    pub is_repair: bool,
    /// The dead Machine that the set is marked for. Without the mark, its deletion would pass for a person's.
    pub repairing: Option<String>,
    /// Whether a repair would start with another template than the set has, and so has to mark it first.
    pub awaits_mark: bool,
}

impl Candidates {
    pub fn of(template: &SlotTemplate, slot: u8, overlay: &Overlay, ledger: &Ledger) -> Self {
        let (roster, spec) = (overlay.roster, overlay.spec);
        // The voter list often has Node names just after a death, and then no master is known to be sound.
        let works = |master: &Master| master.is_sound() || (master.node_is_ready() && master.guard_is_ready);
        let record = ledger.records().find(|it| it.slot == slot && it.step != ReplacementStep::Settling);
        let is_scaling = record.is_some_and(|it| matches!(it.cause, Cause::Added | Cause::Retired));
        if is_scaling || roster.undeleted_in(slot).any(works) {
            return Self::default();
        }
        let all = list(template, slot, overlay);
        // A person who changes the template in the middle of a repair means that to be tried now.
        let counts = record.is_none_or(|it| {
            it.template_digest.is_empty()
                || template.is_rolled_back
                || it.template_digest == template.digest()
        });
        let mark = roster.sets.get(&slot).and_then(|set| set.metadata.annotation(marks::REPAIRING));
        let repairing = mark.filter(|_| counts).map(str::to_owned);
        let starts_as_wanted = all.first().is_none_or(|it| !differ_beyond_balancers(it, &template.effective));
        let wanted_has_worked = all.first().is_none_or(|it| !differ_beyond_balancers(it, &template.wanted));
        let is_repair = repairing.is_some()
            || (wanted_has_worked
                && record.is_some_and(|it| matches!(it.cause, Cause::Unhealthy | Cause::Lost)));

        let failures = record.filter(|_| counts).map_or(0, failures);
        let turn = match usize::try_from(spec.rollout.max_attempts()).unwrap_or(1) {
            _ if is_repair => Some(failures),
            // Unless there was something to roll back to, the first candidate is the one that has just failed.
            most => failures.checked_sub(most).map(|turn| turn + usize::from(!template.is_rolled_back)),
        };
        let awaits_mark = record.is_none() && repairing.is_none() && !starts_as_wanted;
        Self { all, turn, is_repair, repairing, awaits_mark }
    }

    pub fn current(&self) -> Option<&Value> {
        self.all.get(self.turn?.checked_rem(self.all.len())?)
    }
}

/// The set gets the next candidate during the back-off, since it makes a Machine the moment the last is deleted.
fn failures(record: &Replacement) -> usize {
    usize::try_from(record.attempt).unwrap_or_default().saturating_sub(usize::from(record.retry_at.is_none()))
}

fn list(template: &SlotTemplate, slot: u8, overlay: &Overlay) -> Vec<Value> {
    let usual: Vec<_> = template.fallback.iter().chain([&template.wanted]).collect();
    let sizes = 0..overlay.spec.repair.fallback_sizes.len();
    let resized = sizes.flat_map(|index| {
        usual.iter().filter_map(move |it| overlay.with_fallback_size(it, index, slot).ok())
    });
    // With the image that it had, which the updater has since replaced in the fallback.
    let as_it_was = template.fallback.iter().zip(&template.last_working);
    let as_it_was = as_it_was.map(|(fallback, working)| platform::with_boot_image_of(working, fallback));

    let mut all = Vec::new();
    for candidate in usual.iter().copied().cloned().chain(resized).chain(as_it_was) {
        let mut candidate = platform::with_claims(&candidate);
        platform::copy_balancers(&template.desired, &mut candidate);
        let is_hopeless = platform::boots_a_worker(&candidate).is_some()
            || template.updates.would_undo(&candidate, &template.base);
        if !is_hopeless && all.iter().all(|other| differ_beyond_balancers(other, &candidate)) {
            all.push(candidate);
        }
    }
    all
}
