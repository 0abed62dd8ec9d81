use serde_json::json;

use super::cluster::from_json;
use crate::plan::{intent::Windows, terms::Clock};

/// When the window next opens, or "open".
fn in_berlin(schedule: &str, now: &str) -> String {
    let windows = Windows::parse(&[from_json(
        json!({"schedule": schedule, "duration": "2h", "timeZone": "Europe/Berlin"}),
    )])
    .unwrap();
    let clock = Clock::at(now.parse().unwrap());
    match windows.check_open(&clock) {
        Ok(()) => "open".into(),
        Err(_) => crate::plan::terms::clock::show(clock.next_deadline().unwrap()),
    }
}

#[test]
fn a_window_is_open_from_its_start_until_just_before_its_end() {
    assert_eq!(in_berlin("0 2 * * SAT", "2027-01-09T00:59:59.5Z"), "2027-01-09T01:00:00Z");
    assert_eq!(in_berlin("0 2 * * SAT", "2027-01-09T01:00:00Z"), "open");
    assert_eq!(in_berlin("0 2 * * SAT", "2027-01-09T02:59:59.5Z"), "open");
    assert_eq!(in_berlin("0 2 * * SAT", "2027-01-09T03:00:00Z"), "2027-01-16T01:00:00Z");
}

#[test]
fn a_window_in_the_hour_that_spring_skips_opens_when_the_clock_has_jumped() {
    assert_eq!(in_berlin("30 2 * * SUN", "2027-03-28T00:45:00Z"), "2027-03-28T01:00:00Z");
    assert_eq!(in_berlin("30 2 * * SUN", "2027-03-28T02:59:00Z"), "open");
    assert_eq!(in_berlin("30 2 * * SUN", "2027-03-28T03:00:00Z"), "2027-04-04T00:30:00Z");
}

#[test]
fn a_window_in_the_hour_that_autumn_repeats_opens_once_and_keeps_its_length() {
    assert_eq!(in_berlin("30 2 * * SUN", "2027-10-31T00:30:00Z"), "open");
    assert_eq!(in_berlin("30 2 * * SUN", "2027-10-31T02:29:00Z"), "open");
    for later in ["02:30", "03:10", "03:29"] {
        assert_eq!(in_berlin("30 2 * * SUN", &format!("2027-10-31T{later}:00Z")), "2027-11-07T01:30:00Z");
    }
}
