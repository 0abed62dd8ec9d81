//! Which smaller size has room for the masters' present use.

use quorate_api::{Autoscaling, AutoscalingStatus};

use super::{situation::Situation, table::Table, timing};
use crate::plan::{
    evidence::{Dimension, Load, NoLoad},
    intent::size::Size,
};

const LIMIT_WHEN_UNSET: i32 = 80;

/// A smaller size must leave the use this far under `maxLoadPercent`. With no gap, a load near the limit would take
/// the masters down for the workers, up for the load, and down again.
const SHARE_OF_THE_LIMIT: f64 = 0.8;

/// The mean use, in percent, above which a size is overloaded.
pub fn overload_limit(spec: Option<&Autoscaling>) -> i32 {
    spec.and_then(|spec| spec.max_load_percent).unwrap_or(LIMIT_WHEN_UNSET)
}

pub enum Fit<'a> {
    In(&'a Size),
    Nowhere,
    /// The load has yet to be read, which must change nothing.
    NotKnownYet,
}

/// `floor` is the workers' tier, which is below the chosen size.
pub fn find<'a>(
    situation: &Situation,
    table: &'a Table,
    status: &AutoscalingStatus,
    floor: &'a Size,
) -> Fit<'a> {
    let size = match (situation.load, table.spec.max_load_percent) {
        (Err(NoLoad::Pending), _) | (Err(NoLoad::NotAsked), Some(_)) => return Fit::NotKnownYet,
        (Err(_), Some(_)) => None,
        (Err(_), None) => Some(floor),
        (Ok(load), Some(limit)) => smallest_with_room(table, status, floor, load, limit),
        (Ok(load), None) => Some(floor).filter(|size| !is_known_to_overload(table, size, load)),
    };
    let may_start = || timing::may_start_again(table.spec, situation.clock, status.load.shrink_stopped_at);
    size.filter(|_| status.since.is_some() || may_start()).map_or(Fit::Nowhere, Fit::In)
}

fn is_known_to_overload(table: &Table, size: &Size, load: &Load) -> bool {
    Dimension::BOTH.into_iter().any(|dimension| {
        let used = load.of(dimension);
        let less = table.amount(size, dimension).filter(|amount| *amount < used.least_capacity());
        less.is_some_and(|amount| used.would_overload(amount, LIMIT_WHEN_UNSET.into()))
    })
}

fn smallest_with_room<'a>(
    table: &'a Table,
    status: &AutoscalingStatus,
    floor: &Size,
    load: &Load,
    limit: i32,
) -> Option<&'a Size> {
    let chosen = Size::chosen_in(status);
    // While the clock runs, its size only ever grows. A load that wobbles between two sizes would restart it for ever.
    let running_for =
        table.next_in(status).filter(|it| status.since.is_some() && table.compare(it, &chosen).is_lt());
    let is_candidate = |size: &&Size| {
        table.compare(size, &chosen).is_lt()
            && running_for.iter().chain([floor]).all(|lowest| table.compare(size, lowest).is_ge())
    };
    let has_room = |(size, steps_down): &(&Size, i32)| {
        Dimension::BOTH.into_iter().all(|dimension| {
            let used = load.of(dimension);
            // Where a name says nothing, as on OpenStack, each size is taken for half of the next.
            let amount =
                table.amount(size, dimension).unwrap_or(used.least_capacity() / 2_f64.powi(*steps_down));
            !used.would_overload(amount, f64::from(limit) * SHARE_OF_THE_LIMIT)
        })
    };
    let downwards = table.sizes.iter().rev().filter(is_candidate).zip(1..);
    downwards.take_while(has_room).last().map(|(size, _)| size)
}
