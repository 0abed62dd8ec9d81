//! How the spec stands: `status.change`, and the three conditions that say the same to Flux.

use quorate_api::{ChangeState, ChangeStatus, Condition, Strategy, Truth, condition};

use super::account::Account;
use crate::plan::{
    facts::Facts,
    safety::Blocker,
    terms::{Reason, clock, list},
};

/// `conditions` are those that quorate has judged from the same facts.
pub fn judge(facts: &Facts, account: &Account, conditions: &[Condition]) -> ChangeStatus {
    let verdict = |state, reason: &str, message: &str| ChangeStatus {
        generation: facts.control_plane.metadata.generation,
        state,
        reason: reason.into(),
        message: message.into(),
    };
    let read = |type_| conditions.iter().find(|it| it.type_ == type_).cloned().unwrap_or_default();
    let because = |state, it: &Condition| verdict(state, &it.reason, &it.message);
    let (up_to_date, progressing) = (read(condition::UP_TO_DATE), read(condition::PROGRESSING));
    let decisions = &account.run.decisions;
    let is_for = |reason: Reason| up_to_date.reason == reason.to_string();
    // A takeover is refused too for its first moments, and a kind that cannot be read says nothing of the spec.
    let is_not_adopted = !facts.adoption.refusals.is_empty()
        && !facts.is_opting_out()
        && !is_for(Reason::Unreadable)
        && read(condition::DEGRADED).status == Truth::True;

    if is_for(Reason::InvalidSpec) || is_for(Reason::NewerVersion) || is_not_adopted {
        because(ChangeState::Refused, &up_to_date)
    } else if !decisions.progress.open.is_empty() {
        because(ChangeState::UnderWay, &progressing)
    } else if let Some(message) = rolled_back(facts, account) {
        verdict(ChangeState::RolledBack, condition::ROLLED_BACK, message)
    } else if matches!(decisions.not_starting, Some(Blocker::BelowInstalledCount { .. })) {
        because(ChangeState::Refused, &progressing)
    } else if up_to_date.status == Truth::True {
        match scheduled(facts) {
            Some(message) => verdict(ChangeState::Pending, &Reason::Scheduled.to_string(), &message),
            None => because(ChangeState::Done, &up_to_date),
        }
    } else if progressing.status == Truth::True {
        because(ChangeState::UnderWay, &progressing)
    } else {
        because(ChangeState::Pending, if account.not_starting.is_some() { &progressing } else { &up_to_date })
    }
}

/// A growth that failed is rolled back once the slots that it added are gone again.
fn rolled_back<'a>(facts: &Facts, account: &'a Account) -> Option<&'a str> {
    let progress = &account.run.decisions.progress;
    let is_gone = |slot: &u8| !facts.roster.slots.live.contains(slot);
    let growth = progress.growth.iter().filter(|growth| growth.added.iter().all(is_gone));
    let change = progress.rollback.iter().filter(|_| facts.to_ask_again.is_none());
    change.chain(growth.flat_map(|it| &it.rollback)).next().map(|rollback| rollback.message.as_str())
}

/// What `rollout.after` asks for is part of the change. `maxAge` always has a next turn, and is not.
fn scheduled(facts: &Facts) -> Option<String> {
    let (rollout, ages) = (&facts.spec().rollout, &facts.templates.ages);
    let due = facts.roster.masters.iter().filter(|it| it.is_attached() && ages.cutoff_for(it).is_some());
    let (names, time) = (list(due.map(|it| it.name())), clock::show(rollout.after?));
    let fate = if rollout.strategy == Strategy::RollingUpdate { "To be replaced" } else { "Outdated" };
    (!names.is_empty()).then(|| format!("{fate} from {time}, by spec.rollout.after: {names}."))
}

/// The type, status, reason and message of each. Flux reads `Reconciling` as in progress, and `Stalled` as failed.
pub fn standard_conditions(
    change: &ChangeStatus,
    conditions: &[Condition],
) -> Vec<(&'static str, bool, String, String)> {
    let degraded = conditions.iter().find(|it| it.type_ == condition::DEGRADED && it.status == Truth::True);
    let (abnormal, reason, message) = match (change.state, degraded) {
        (ChangeState::RolledBack | ChangeState::Refused, _) => {
            (Some(condition::STALLED), &change.reason, &change.message)
        }
        (_, Some(degraded)) => (Some(condition::STALLED), &degraded.reason, &degraded.message),
        (ChangeState::Done, None) => (None, &change.reason, &change.message),
        (_, None) => (Some(condition::RECONCILING), &change.reason, &change.message),
    };
    let types =
        [(condition::READY, abnormal.is_none())].into_iter().chain(abnormal.map(|type_| (type_, true)));
    types.map(|(type_, holds)| (type_, holds, reason.clone(), message.clone())).collect()
}
