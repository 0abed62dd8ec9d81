//! Times and ages, as people read them.

use chrono::SecondsFormat;
use quorate_api::{Duration, Time};

pub fn moment(time: Time) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}

/// As in `2027-01-09T02:00:00Z (14m)`.
pub fn with_age(time: Time, now: Time) -> String {
    format!("{} ({})", moment(time), age(time, now))
}

/// To the second, and never negative.
pub fn span(from: Time, to: Time) -> String {
    Duration::from_secs(u32::try_from((to - from).num_seconds()).unwrap_or_default()).to_string()
}

/// For a master, whose minutes do not matter.
pub fn rough_age(since: Time, now: Time) -> String {
    match (now - since).num_hours() {
        ..1 => "<1h".into(),
        hours @ 1..48 => format!("{hours}h"),
        hours => format!("{}d", hours / 24),
    }
}

/// In whole minutes, so that a watched screen does not change with every read.
fn age(since: Time, now: Time) -> String {
    match (now - since).num_minutes() {
        ..1 => "<1m".into(),
        minutes @ 1..60 => format!("{minutes}m"),
        minutes @ 60..1440 => format!("{}h{}m", minutes / 60, minutes % 60),
        minutes => format!("{}d{}h", minutes / 1440, minutes / 60 % 24),
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;

    #[test]
    fn an_age_has_two_units_at_most_and_is_never_negative() {
        let after = |seconds| age(Time::UNIX_EPOCH, Time::UNIX_EPOCH + TimeDelta::seconds(seconds));
        assert_eq!(
            [-600, 59, 60, 3600, 7500, 180_000].map(after),
            ["<1m", "<1m", "1m", "1h0m", "2h5m", "2d2h"]
        );
    }
}
