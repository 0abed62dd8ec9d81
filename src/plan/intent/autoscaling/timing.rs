//! When a size that is called for is chosen.

use quorate_api::{Autoscaling, AutoscalingStatus, Duration, SizeCause, Time, names};

use super::situation::Situation;
use crate::plan::{
    evidence::Load,
    intent::size::Size,
    terms::{Clock, clock},
};

pub enum NotDue {
    Until(Time),
    /// No time can be named. It says why, to follow "but".
    Because(String),
}

/// Gives the time that it was due at. The choice waits for the window too, so that a need that has passed by then
/// causes no resize.
pub fn check_due(
    situation: &Situation,
    status: &AutoscalingStatus,
    next: &Size,
    since: Time,
    delay: Option<Duration>,
) -> Result<Time, NotDue> {
    let Situation { control_plane, clock, windows, .. } = situation;
    let never = |why: &str| NotDue::Because(why.into());
    if status.rolled_back.iter().any(|size| size == next.label()) {
        let retry = names::RETRY_ANNOTATION;
        return Err(never(&format!(
            "it was rolled back. Change the sizes or the annotation {retry} to try again"
        )));
    }
    let delay = delay.ok_or_else(|| never("spec.autoscaling.scaleDownAfter is not set"))?;
    if control_plane.spec.paused {
        return Err(never("spec.paused is set"));
    }
    if control_plane.spec.rollout.paused {
        return Err(never("spec.rollout.paused is set"));
    }
    let due = clock::after(since, delay.as_delta());
    let from = due.max(clock.now());
    let opening = windows.as_ref().ok().and_then(|windows| windows.first_open(from));
    let opening = opening.ok_or_else(|| never("no window opens"))?;
    let acts_at = if opening > from { opening } else { due };
    if !clock.has_reached(acts_at) {
        return Err(NotDue::Until(acts_at));
    }
    if !situation.ledger.is_idle() {
        return Err(never("a replacement has to end first"));
    }
    Ok(acts_at)
}

/// Each start and each stop of a clock is a write of status. So one that the load has stopped stays so for a while,
/// or a load that wobbles around a limit would write at every reading.
pub fn may_start_again(spec: &Autoscaling, clock: &Clock, stopped_at: Option<Time>) -> bool {
    stopped_at.is_none_or(|time| clock.has_passed(time, spec.scale_up_after().as_delta() / 3))
}

/// `grounds` follows "when".
pub fn record_choice(
    status: &mut AutoscalingStatus,
    size: &Size,
    cause: SizeCause,
    grounds: &str,
    clock: &Clock,
) {
    let time = clock::show(clock.timestamp());
    status.explanation = format!("{} was chosen at {time}, when {grounds}.", size.label());
    (status.cause, status.load) = (Some(cause), Default::default());
    size.clone().store_in(status);
}

/// For the record of a choice. Anywhere else in status it would change with every reading.
pub fn figures(load: &Load) -> String {
    format!("a mean of {:.0}% of their CPU and {:.0}% of their memory", load.cpu.mean(), load.memory.mean())
}
