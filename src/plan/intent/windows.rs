//! When a rolling update may start on a slot.

use chrono::TimeDelta;
use chrono_tz::Tz;
use croner::{
    Cron,
    parser::{CronParser, Seconds, Year},
};
use quorate_api::{Time, Window, names};

use crate::{
    model::ControlPlane,
    plan::terms::{Clock, SpecFault, clock},
};

pub struct Windows(Vec<Recurrence>);

struct Recurrence {
    schedule: Cron,
    duration: TimeDelta,
    zone: Tz,
}

impl Windows {
    /// Always open while the annotation `start-now` holds.
    pub fn of(control_plane: &ControlPlane) -> Result<Self, SpecFault> {
        let windows = Self::parse(&control_plane.spec.rollout.windows)?;
        Ok(if Self::are_waived(control_plane) { Self(Vec::new()) } else { windows })
    }

    /// The annotation names a generation, so that it lets no later edit through.
    pub fn are_waived(control_plane: &ControlPlane) -> bool {
        let meta = &control_plane.metadata;
        meta.annotation(names::START_NOW_ANNOTATION).is_some_and(|value| value.parse() == Ok(meta.generation))
    }

    pub fn parse(windows: &[Window]) -> Result<Self, SpecFault> {
        let parse = |(index, window): (usize, &Window)| {
            let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).build();
            let schedule = match parser.parse(&window.schedule) {
                Ok(schedule) => schedule,
                Err(error) => {
                    let problem = format!(
                        "spec.rollout.windows[{index}].schedule: {:?} is not a cron line ({error}).",
                        window.schedule
                    );
                    return Err(SpecFault::new(problem, "Write five fields, such as \"0 2 * * SAT\"."));
                }
            };
            let name = window.time_zone.as_deref().unwrap_or("UTC");
            let Ok(zone) = name.parse() else {
                let problem = format!("spec.rollout.windows[{index}].timeZone: {name:?} is unknown.");
                return Err(SpecFault::new(problem, "Write an IANA name, such as Europe/Berlin."));
            };
            let recurrence = Recurrence { schedule, duration: window.duration.as_delta(), zone };
            if recurrence.first_opening_after(Time::UNIX_EPOCH).is_none() {
                let problem = format!(
                    "spec.rollout.windows[{index}].schedule: {:?} names no day that exists.",
                    window.schedule
                );
                return Err(SpecFault::new(problem, "Correct it."));
            }
            Ok(recurrence)
        };
        windows.iter().enumerate().map(parse).collect::<Result<_, _>>().map(Self)
    }

    /// The first moment from `time` on at which a window is open.
    pub fn first_open(&self, time: Time) -> Option<Time> {
        // A window's length is elapsed time, so a clock change neither stretches nor cuts it.
        let openings =
            self.0.iter().filter_map(|it| it.first_opening_after(clock::after(time, -it.duration)));
        if self.0.is_empty() { Some(time) } else { openings.min().map(|opening| opening.max(time)) }
    }

    /// Fails with the next opening, if there is one.
    pub fn check_open(&self, clock: &Clock) -> Result<(), Option<Time>> {
        let opening = self.first_open(clock.now());
        if opening.is_some_and(|it| clock.has_reached(it)) { Ok(()) } else { Err(opening) }
    }
}

impl Recurrence {
    fn first_opening_after(&self, time: Time) -> Option<Time> {
        let opening = self.schedule.find_next_occurrence(&time.with_timezone(&self.zone), false);
        opening.ok().map(|opening| opening.to_utc())
    }
}
