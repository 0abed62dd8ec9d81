//! Which masters the planner would replace, in which order and with what, by its own rules for each turn.

use quorate_api::{Cause, Strategy, Time};
use serde::Serialize;

use super::{
    evidence::Master,
    facts::Facts,
    safety::{Blocker, Operation, preconditions, shrink, turns},
};
use crate::json::{self, FieldChange};

#[derive(Default)]
pub struct Forecast {
    /// In order. If OnDelete or a rollback holds every one, and nothing is under way, these are what it holds.
    pub turns: Vec<Turn>,
    /// The outdated masters that those two keep, while others are replaced.
    pub staying: Vec<String>,
    /// The masters that only time will make outdated, the first to be so first.
    pub scheduled: Vec<Scheduled>,
}

/// A master that is to be replaced.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Turn {
    pub machine: String,
    pub slot: Option<u8>,
    pub cause: Cause,
    pub changes: Vec<FieldChange>,
    /// When its window opens, unless it has.
    pub not_before: Option<Time>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Scheduled {
    pub machine: String,
    pub slot: Option<u8>,
    pub outdated_at: Time,
    /// The first moment from then on in a window. None under OnDelete.
    pub replaced_from: Option<Time>,
}

impl Forecast {
    pub(super) fn of(mut facts: Facts) -> Self {
        if facts.is_opting_out() {
            return Self::default();
        }
        let mut retired = facts.slots_to_retire();
        if shrink::check_is_possible(&facts).is_err() {
            retired.clear();
        }
        // These go without a turn.
        facts.roster.masters.retain(|master| {
            master.slot.is_none_or(|slot| !retired.contains(&slot))
                && !facts.ledger.is_being_discarded(master.name())
        });
        let (mut going, mut held) = (Vec::<Turn>::new(), Vec::<Turn>::new());
        while let Some((master, cause)) = turns::next_among(&facts, |master| {
            going.iter().chain(&held).all(|it| it.machine != master.name())
        }) {
            let operation = turns::operation_for(&facts, master, cause);
            let hold = preconditions::check(&facts, operation, Some(master));
            let is_held = matches!(hold, Err(Blocker::RolledBack(_) | Blocker::OnDelete(_)));
            if is_held { &mut held } else { &mut going }
                .push(turn(&facts, master, cause, operation, is_held));
        }
        let is_kept =
            |master: &&Master| master.is_attached() && turns::cause_to_replace(&facts, master).is_none();
        let mut scheduled: Vec<_> =
            facts.roster.masters.iter().filter(is_kept).filter_map(|it| schedule(&facts, it)).collect();
        scheduled.sort_by_key(|it| (it.outdated_at, it.slot));
        match going.is_empty() && facts.ledger.is_idle() {
            true => Self { turns: held, staying: Vec::new(), scheduled },
            false => {
                Self { turns: going, staying: held.into_iter().map(|it| it.machine).collect(), scheduled }
            }
        }
    }
}

/// After a rollback, a master that is asked for by name gets what has worked, and not what the spec says.
fn turn(facts: &Facts, master: &Master, cause: Cause, operation: Operation, is_held: bool) -> Turn {
    let successor = facts.templates.of(master).map(|it| if is_held { &it.desired } else { &it.effective });
    let changes = facts.templates.made_from(master).zip(successor).map(|(from, to)| json::changes(from, to));
    let has_a_window = !is_held && matches!(operation, Operation::Rollout | Operation::Move);
    let opening =
        first_open(facts, facts.clock.now()).filter(|time| has_a_window && *time > facts.clock.now());
    Turn {
        machine: master.name().into(),
        slot: master.slot,
        cause,
        changes: changes.unwrap_or_default(),
        not_before: opening,
    }
}

fn schedule(facts: &Facts, master: &Master) -> Option<Scheduled> {
    let outdated_at = facts.templates.ages.coming_limit_of(master)?;
    let is_rolling = facts.spec().rollout.strategy == Strategy::RollingUpdate;
    let replaced_from = first_open(facts, outdated_at).filter(|_| is_rolling);
    Some(Scheduled { machine: master.name().into(), slot: master.slot, outdated_at, replaced_from })
}

fn first_open(facts: &Facts, time: Time) -> Option<Time> {
    facts.windows.as_ref().ok()?.first_open(time)
}
