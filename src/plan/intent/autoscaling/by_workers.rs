//! Takes the masters to the tier that the workers have stayed in.

use quorate_api::{AutoscalingStatus, SizeCause, Time};

use super::{
    fit::{self, Fit},
    situation::Situation,
    table::Table,
    timing::{self, NotDue},
};
use crate::plan::{
    evidence::{Master, Roster},
    intent::size::Size,
    terms::clock,
};

pub fn follow(situation: &Situation, table: &Table, status: &mut AutoscalingStatus) {
    match situation.workers {
        Some(Ok(workers)) => follow_count(situation, table, *workers, status),
        Some(Err(unreadable)) => (status.acts_at, status.message) = (None, unreadable.0.clone()),
        None => {}
    }
}

/// Whether the workers call for a smaller size, and may get it.
pub fn would_shrink(situation: &Situation, table: &Table, status: &AutoscalingStatus) -> bool {
    let tier = situation.workers.iter().flatten().find_map(|workers| table.for_workers(*workers));
    table.spec.scale_down_after.is_some()
        && tier.is_some_and(|tier| table.compare(tier, &Size::chosen_in(status)).is_lt())
}

fn follow_count(situation: &Situation, table: &Table, workers: usize, status: &mut AutoscalingStatus) {
    let Some(tier) = table.for_workers(workers) else { return };
    let (chosen, now) = (Size::chosen_in(status), situation.clock.timestamp());
    if *tier == chosen {
        let message = format!("The workers are in the tier of {}.", tier.label());
        return set_clock(status, &Size::default(), None, None, message);
    }
    let but = |why: &str| format!("The workers call for {}, but {why}.", tier.label());
    let direction = table.compare(tier, &chosen);
    // In an outage the workers' Nodes go too, so their number says nothing, and the wait starts afterwards.
    if direction.is_lt() && !are_masters_sound(situation.roster) {
        return set_clock(
            status,
            tier,
            None,
            None,
            but("no smaller size is chosen while a master is unhealthy"),
        );
    }
    let fit = match would_shrink(situation, table, status) {
        true => fit::find(situation, table, status, tier),
        false => Fit::In(tier),
    };
    let next = match fit {
        Fit::In(size) => size,
        Fit::NotKnownYet => return,
        Fit::Nowhere => {
            status.load.shrink_stopped_at = status.since.map(|_| now).or(status.load.shrink_stopped_at);
            let message = but("the masters' use has not been seen to fit a smaller size");
            return set_clock(status, tier, None, None, message);
        }
    };
    // Workers that fall back from a farther tier have been at least this far out all along.
    let goes_on =
        table.next_in(status).is_some_and(|it| it == *next || table.compare(&it, next) == direction);
    let since = status.since.filter(|_| goes_on).unwrap_or(now);
    let delay =
        if direction.is_lt() { table.spec.scale_down_after } else { Some(table.spec.scale_up_after()) };
    match timing::check_due(situation, status, next, since, delay) {
        Err(NotDue::Because(why)) => set_clock(status, next, Some(since), None, but(&why)),
        Err(NotDue::Until(time)) => {
            let proviso = if next == tier { "stay in its tier" } else { "stay this few and the use fits it" };
            let message = format!(
                "The masters go to {} at {}, if the workers {proviso}.",
                next.label(),
                clock::show(time)
            );
            set_clock(status, next, Some(since), Some(time), message);
        }
        Ok(_) => {
            let load = situation
                .load
                .as_ref()
                .map(|load| format!(" and the masters used {}", timing::figures(load)));
            let grounds = format!("the workers numbered {workers}{}", load.unwrap_or_default());
            timing::record_choice(status, next, SizeCause::Workers, &grounds, situation.clock);
            // The next pass would do this, with another write. Any further step has its whole wait before it.
            status.since = None;
            follow_count(situation, table, workers, status);
        }
    }
}

fn set_clock(
    status: &mut AutoscalingStatus,
    next: &Size,
    since: Option<Time>,
    acts_at: Option<Time>,
    message: String,
) {
    (status.next_name, status.next_instance_type) = (next.name.clone(), next.instance_type.clone());
    (status.since, status.acts_at, status.message) = (since, acts_at, message);
}

fn are_masters_sound(roster: &Roster) -> bool {
    let mut staying = roster.masters.iter().filter(|master| master.is_attached());
    roster.voters.is_ok() && staying.all(Master::is_sound)
}
