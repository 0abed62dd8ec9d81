//! `history`: each replacement as a timeline, from what the controller has stored.

use std::path::PathBuf;

use anyhow::{Context, Result};
use chrono::Utc;
use clap::Args;
use quorate_api::{Cause, PastReplacement, Replacement, Time, Timeline};
use serde::Serialize;

use crate::cli::{
    cluster::{ClusterArgs, ClusterState, Identity, Live, files::Dump},
    terminal::{
        Exit, Output, Screen, Tone, columns, print,
        times::{moment, span},
    },
    view::timed_steps,
};

#[derive(Args)]
pub struct HistoryArgs {
    /// Read it from a bundle or other files, as `plan` does
    #[arg(long, value_name = "PATH")]
    from: Vec<PathBuf>,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct HistoryReport<'a> {
    cluster: &'a Identity,
    /// Under way.
    replacements: Vec<&'a Replacement>,
    /// Newest first.
    history: &'a [PastReplacement],
}

pub async fn history(HistoryArgs { from, output }: HistoryArgs, cluster: &ClusterArgs) -> Result<Exit> {
    let (identity, stored, now) = if from.is_empty() {
        let live = Live::connect(cluster).await?.with_infrastructure_name().await;
        let stored = live.control_plane_at_first().await.with_context(|| live.identity.to_string())?;
        (live.identity, stored, Utc::now())
    } else {
        let state = ClusterState::of_dump(&Dump::read(&from, &cluster.scope())?, &cluster.scope(), None)?;
        (state.identity, state.is_opted_in.then_some(state.control_plane), state.snapshot.now)
    };
    let stored = stored
        .with_context(|| format!("{identity}: there is no ControlPlane, whose status holds the history"))?;
    let status = &stored.status;
    let report = HistoryReport {
        cluster: &identity,
        replacements: status.replacements().collect(),
        history: &status.history,
    };
    print(&output.render(&report, |screen| draw(screen, &report, now))?)?;
    Ok(Exit::Done)
}

/// The oldest comes first, so that the newest is the one that stays on the screen.
fn draw(screen: &mut Screen, report: &HistoryReport, now: Time) {
    screen.line(Tone::Strong, &report.cluster.to_string());
    if report.history.is_empty() && report.replacements.is_empty() {
        screen.say(Tone::Plain, "quorate has recorded no replacement.");
    }
    for it in report.history.iter().rev() {
        screen.heading(&title(it.slot, it.cause, &it.machine, &it.new_machine));
        let ending = format!("{}, after {} attempt(s)", it.result, it.attempts);
        story(screen, &it.timeline, it.started_at, (it.ended_at(), ending), &it.last_error);
    }
    for it in &report.replacements {
        screen.heading(&title(it.slot, it.cause, &it.machine, &it.new_machine));
        story(
            screen,
            &it.timeline,
            it.started_at,
            (now, format!("Under way, in attempt {}", it.attempt)),
            &it.last_error,
        );
    }
}

fn title(slot: u8, cause: Cause, old: &str, new: &str) -> String {
    let masters: Vec<_> = [old, new].into_iter().filter(|name| !name.is_empty()).collect();
    format!("Slot {slot}, {cause}: {}", masters.join(" -> "))
}

fn story(screen: &mut Screen, timeline: &Timeline, started_at: Time, ending: (Time, String), error: &str) {
    if !timeline.because.is_empty() {
        screen.hang(Tone::Plain, "  Why: ", &timeline.because);
    }
    let end = ending.0;
    let mut moments = Vec::from_iter(timeline.died_at.map(|time| (time, "The master went down".to_owned())));
    // Release 0.1.0 kept no steps.
    if timeline.steps.first().is_none_or(|first| first.at > started_at) {
        moments.push((started_at, "Began".into()));
    }
    moments.extend(timed_steps(timeline, end).map(|(words, at, took)| (at, format!("{words}, for {took}"))));
    // A deletion begins a replacement, or else ends the step before it.
    let place = |deleted: Time| {
        moments.iter().filter(|(at, _)| *at < deleted || Some(*at) == timeline.died_at).count()
    };
    let deletion =
        timeline.deleted_at.map(|time| (place(time), (time, "Its Machine was deleted".to_owned())));
    deletion.into_iter().for_each(|(index, line)| moments.insert(index, line));
    moments.push(ending);

    let first = moments.iter().map(|(at, _)| *at).min().unwrap_or(started_at);
    let row = |(at, what): (Time, String)| {
        (Tone::Plain, [format!("  {}", moment(at)), format!("+{}", span(first, at)), what])
    };
    screen.lines(&columns(moments.into_iter().map(row)));
    if !timeline.steps.is_empty() {
        let open = timeline.at_risk_since.map_or(0, |since| (end - since).num_seconds().max(0));
        let seconds = u32::try_from(timeline.seconds_at_risk.saturating_add(open)).unwrap_or_default();
        let text = match seconds {
            0 => "etcd always had a voter to spare.".into(),
            _ => format!(
                "etcd had no voter to spare for {} in all.",
                quorate_api::Duration::from_secs(seconds)
            ),
        };
        screen.hang(Tone::Plain, "  ", &text);
    }
    if !error.is_empty() {
        screen.hang(Tone::Plain, "  Last error: ", error);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn drawn(past: serde_json::Value) -> String {
        let history = [serde_json::from_value(past).unwrap()];
        let report =
            HistoryReport { cluster: &Identity::default(), replacements: Vec::new(), history: &history };
        let mut screen = Screen::new(100, false);
        draw(&mut screen, &report, Time::UNIX_EPOCH);
        screen.text().split_once("\n\n").unwrap().1.into()
    }

    fn past() -> serde_json::Value {
        json!({
            "slot": 2, "machine": "master-2", "newMachine": "master-2-controlplane-b7xkq", "cause": "Unhealthy",
            "result": "Succeeded", "attempts": 1, "startedAt": "2027-01-09T03:00:00Z", "duration": "21m",
        })
    }

    #[test]
    fn a_night_is_drawn_as_the_manual_shows_it() {
        let at = |time: &str| format!("2027-01-09T{time}:00Z");
        let steps =
            [("Provisioning", "03:00"), ("Joining", "03:04"), ("Removing", "03:09"), ("Settling", "03:11")];
        let mut past = past();
        past["timeline"] = json!({
            "because": "master-2 has a Node that is not Ready.", "diedAt": at("02:10"), "deletedAt": at("02:15"),
            "secondsAtRisk": 3720, "steps": steps.map(|(step, time)| json!({"step": step, "at": at(time)})),
        });
        let screen = drawn(past);
        assert!(include_str!("../../../docs/history.md").contains(&screen), "{screen}");
    }

    #[test]
    fn an_entry_of_the_first_release_has_its_start_and_end_and_claims_nothing_about_risk() {
        let screen = drawn(past());
        let lines: Vec<_> = screen.lines().skip(1).map(str::trim).collect();
        assert_eq!(
            lines,
            [
                "2027-01-09T03:00:00Z  +0s   Began",
                "2027-01-09T03:21:00Z  +21m  Succeeded, after 1 attempt(s)"
            ]
        );
    }
}
