//! One pass of autoscaling: from the stored status to the next one.

use kube::core::Selector;
use quorate_api::{AutoscalingStatus, SizeCause, Workers};

use super::{by_load, by_workers, situation::Situation, table::Table, timing};
use crate::plan::{intent::size::Size, ledger::Request};

#[derive(Default)]
pub struct Choice {
    pub status: Option<AutoscalingStatus>,
    /// Whether a choice depends on the masters' load.
    pub wants_load: bool,
}

pub fn choose(situation: &Situation) -> Choice {
    let control_plane = situation.control_plane;
    let stored = &situation.ledger.memory.autoscaling;
    if control_plane.spec_error.is_some() || control_plane.metadata.is_deleting() {
        return Choice { status: stored.clone(), wants_load: false };
    }
    let Some(spec) = &control_plane.spec.autoscaling else { return Choice::default() };
    let table = Table::new(spec, situation);
    let mut status =
        AutoscalingStatus { counted: describe(&spec.workers), ..stored.clone().unwrap_or_default() };
    let load = &mut status.load;
    let times = [&mut status.since, &mut load.since, &mut load.stopped_at, &mut load.shrink_stopped_at];
    times.into_iter().flatten().for_each(|time| *time = situation.clock.past(*time));
    let size = match Size::chosen_in(&status) {
        size if size.is_empty() => table.size_in_use(situation.roster),
        size => Some(table.as_listed(size)),
    };
    if let Some(size) = size {
        size.store_in(&mut status);
        note_rollback(situation, &mut status);
        take_back_an_overload(situation, &table, &mut status);
        follow_both(situation, &table, &mut status);
    }
    let wants_load = spec.max_load_percent.is_some() || by_workers::would_shrink(situation, &table, &status);
    Choice { status: Some(status), wants_load }
}

/// The workers go first, since their tier may be several sizes up.
fn follow_both(situation: &Situation, table: &Table, status: &mut AutoscalingStatus) {
    by_workers::follow(situation, table, status);
    let size = Size::chosen_in(status);
    by_load::follow(situation, table, status);
    if Size::chosen_in(status) != size {
        // What the workers call for is relative to the chosen size, and a wait for a smaller one starts over.
        let is_still_larger =
            table.next_in(status).is_some_and(|next| table.compare(&next, &Size::chosen_in(status)).is_gt());
        status.since = status.since.filter(|_| is_still_larger);
        by_workers::follow(situation, table, status);
    }
}

/// The load rose after a smaller size was chosen, and its rollout is held. No load counts while masters are outdated,
/// so nothing else would ever end that.
fn take_back_an_overload(situation: &Situation, table: &Table, status: &mut AutoscalingStatus) {
    let patience =
        table.spec.scale_up_after().min(situation.control_plane.spec.repair.stuck_after()).as_delta();
    let has_lasted =
        situation.ledger.seen.overload_held_since.is_some_and(|it| situation.clock.has_passed(it, patience));
    let chosen = Size::chosen_in(status);
    let larger = || table.size_in_use(situation.roster).filter(|it| table.compare(it, &chosen).is_gt());
    if let Some(size) = (has_lasted && status.cause == Some(SizeCause::Workers)).then(larger).flatten() {
        let grounds = format!("the masters' use had outgrown {}", chosen.label());
        timing::record_choice(status, &size, SizeCause::Load, &grounds, situation.clock);
        status.since = None;
    }
}

fn note_rollback(situation: &Situation, status: &mut AutoscalingStatus) {
    let (request, size) = (Request::of(situation.control_plane), Size::chosen_in(status));
    if !request.is_the_one_with(&status.change_digest) {
        status.rolled_back.clear();
    }
    let mut voters = situation.roster.masters.iter().filter(|master| master.is_voter());
    let has_failed =
        situation.is_rolled_back && voters.any(|master| !size.is_that_of(master.machine.provider_spec()));
    if has_failed && !status.rolled_back.iter().any(|label| label == size.label()) {
        status.rolled_back.push(size.label().into());
    }
    status.request_digest.clear();
    status.change_digest = if status.rolled_back.is_empty() { String::new() } else { request.digest };
}

fn describe(workers: &Workers) -> String {
    let selector = workers.selector.clone().and_then(|selector| Selector::try_from(selector).ok());
    let matching = selector.filter(|it| !it.selects_all()).map(|it| format!(" and matches {it}"));
    let readiness = if workers.ready_only { "while it is Ready" } else { "Ready or not" };
    format!(
        "Every Node that is not a master{} counts as a worker, {readiness}.",
        matching.unwrap_or_default()
    )
}
