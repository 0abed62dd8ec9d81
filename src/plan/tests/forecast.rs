//! What a preview lists is what the planner then does.

use quorate_api::{Strategy, names};
use serde_json::json;

use super::{
    cluster::Cluster,
    rollout::{finish, resize_to, resizing},
};
use crate::{
    plan::preview::{Preview, overview, preview},
    platform,
};

fn preview_of(cluster: &Cluster) -> Preview {
    preview(&cluster.snapshot, &cluster.control_plane)
}

fn size_of(cluster: &mut Cluster, name: &str) -> String {
    platform::size(cluster.machine(name).provider_spec()).unwrap().into()
}

/// Each master that is to go, with its successor's size.
fn foreseen(cluster: &mut Cluster) -> Vec<(String, String)> {
    let preview = preview_of(cluster);
    let is_held =
        preview.not_starting.is_some_and(|it| ["OnDelete", "RolledBack"].contains(&it.reason.as_str()));
    let turns = preview.forecast.turns.into_iter().filter(|_| !is_held);
    let outcome = turns.map(|turn| {
        let resized = turn.changes.iter().find(|it| it.path == "/instanceType").and_then(|it| it.to.as_str());
        let size = resized.map_or_else(|| size_of(cluster, &turn.machine), Into::into);
        (turn.machine, size)
    });
    outcome.collect()
}

/// With `fails_at`, the successor of that turn fails.
fn carry_out(cluster: &mut Cluster, fails_at: Option<usize>) -> Vec<(String, String)> {
    let mut done = Vec::new();
    cluster.settle();
    while let Some(record) = cluster.plan().status.replacement {
        let new = cluster.newest(record.slot);
        done.push((record.machine, size_of(cluster, &new)));
        if fails_at == Some(done.len() - 1) {
            cluster.roll_back(record.slot);
            break;
        }
        finish(cluster, record.slot);
    }
    done
}

#[test]
fn after_any_series_of_changes_and_rollbacks_the_same_masters_go_in_the_same_order_for_the_same_sizes() {
    let (mut compared, mut after_a_rollback) = (0, 0);
    for seed in 0..30 {
        let (mut random, mut cluster) = (fastrand::Rng::with_seed(seed), Cluster::adopted(3));
        cluster.set_spec(resize_to("m5.xlarge"));
        for _ in 0..5 {
            cluster.pass_time(60);
            let (now, slot) = (cluster.snapshot.now, random.u8(..3));
            let (asked, spec) = (cluster.newest(slot), &mut cluster.control_plane.spec);
            match random.u8(..8) {
                0..3 => spec.template.instance_type = Some(format!("m5.{}xlarge", 2 << random.u8(..3))),
                3 => spec.rollout.strategy = [Strategy::OnDelete, Strategy::RollingUpdate][random.usize(..2)],
                4 => spec.rollout.after = Some(now),
                5 => {
                    _ = cluster
                        .control_plane
                        .metadata
                        .annotations
                        .insert(names::RETRY_ANNOTATION.into(), now.to_string())
                }
                _ => cluster.ask_to_replace(&asked),
            }
            let has_a_rollback = cluster.control_plane.status.rollback.is_some();

            let fails_at = Some(random.usize(..4)).filter(|turn| *turn < foreseen(&mut cluster).len());
            let mut expected = foreseen(&mut cluster);
            expected.truncate(fails_at.map_or(usize::MAX, |turn| turn + 1));
            assert_eq!(carry_out(&mut cluster, fails_at), expected, "seed {seed}");
            compared += expected.len();
            after_a_rollback += usize::from(has_a_rollback && !expected.is_empty());
        }
    }
    assert!(compared > 100 && after_a_rollback > 20, "{compared} {after_a_rollback}");
}

#[test]
fn a_request_after_a_rollback_is_one_master_at_the_size_that_worked() {
    let (mut cluster, _) = resizing();
    cluster.roll_back(0);
    cluster.ask_to_replace("m-1");
    assert_eq!(foreseen(&mut cluster), [("m-1".into(), "m5.xlarge".into())]);
    assert_eq!(preview_of(&cluster).forecast.staying, ["m-0", "m-2"]);
}

#[test]
fn a_time_next_week_lists_each_master_with_the_window_in_which_it_goes() {
    let mut cluster = Cluster::adopted(3);
    let windows = json!([{"schedule": "0 2 * * SAT", "duration": "4h"}]);
    cluster.set_spec(json!({"rollout": {"strategy": "RollingUpdate", "after": "2027-01-11T00:00:00Z", "windows": windows}}));
    let scheduled = preview_of(&cluster).forecast.scheduled;
    let turns: Vec<_> =
        scheduled.iter().map(|it| format!("{} {}", it.machine, it.replaced_from.unwrap())).collect();
    assert_eq!(turns, ["m-0", "m-1", "m-2"].map(|name| format!("{name} 2027-01-16 02:00:00 UTC")));
    cluster.snapshot.now = scheduled[0].replaced_from.unwrap();
    assert_eq!(carry_out(&mut cluster, None).len(), 3);
}

#[test]
fn a_change_that_would_put_two_of_three_masters_in_one_zone_says_so() {
    let mut cluster = Cluster::adopted(3);
    let domain = |zone| json!({"name": zone, "providerSpecPatch": [{"op": "add", "path": "/placement/availabilityZone", "value": zone}]});
    cluster.set_spec(json!({"failureDomains": [domain("m-0"), domain("m-1"), domain("elsewhere")]}));
    assert_eq!(preview_of(&cluster).status.warnings, []);
    cluster.set_spec(json!({"failureDomains": [domain("m-0"), domain("m-1")]}));
    let warnings = preview_of(&cluster).status.warnings;
    assert!(warnings[0].message.starts_with("The change puts 2 of 3 masters in zone m-"), "{warnings:?}");
}

#[test]
fn the_history_has_the_reason_that_was_given_for_a_request_or_for_this_very_template() {
    let because = |cluster: &mut Cluster| {
        cluster.settle();
        cluster.plan().status.replacement.unwrap().timeline.because
    };
    let mut cluster = Cluster::adopted(3);
    cluster
        .machine("m-1")
        .metadata
        .annotations
        .insert(names::REASON_ANNOTATION.into(), "retired by AWS".into());
    cluster.ask_to_replace("m-1");
    assert_eq!(because(&mut cluster), "Someone asked for it: retired by AWS");

    for (size, has_it) in [("m5.2xlarge", true), ("m5.4xlarge", false)] {
        let mut cluster = Cluster::adopted(3);
        cluster.set_spec(resize_to("m5.2xlarge"));
        let reason = crate::plan::steering::reason_for(&cluster.control_plane.spec.template, "sale day");
        cluster.control_plane.metadata.annotations.insert(names::REASON_ANNOTATION.into(), reason);
        cluster.set_spec(resize_to(size));
        assert_eq!(because(&mut cluster).ends_with("Reason: sale day"), has_it);
    }
}

#[test]
fn a_successor_that_a_cancel_discards_is_not_said_to_stay_or_to_shrink() {
    let (mut cluster, new) = resizing();
    cluster.boot(&new);
    cluster.settle();
    cluster.set_spec(json!({}));
    let preview = preview_of(&cluster);
    assert_eq!((preview.forecast.staying, preview.forecast.turns.len()), (vec![], 0));
    assert!(preview.status.warnings.iter().all(|it| it.reason != "SmallerSize"));
}

#[test]
fn a_successor_that_is_being_discarded_gets_no_date_for_its_rotation() {
    let mut cluster = Cluster::adopted(3);
    cluster.set_spec(json!({"rollout": {"after": "2028-01-01T00:00:00Z"}}));
    cluster.ask_to_replace("m-0");
    cluster.settle();
    let new = cluster.newest(0);
    cluster.boot(&new);
    cluster.settle();
    cluster.machine("m-0").metadata.annotations.remove(names::REPLACE_ANNOTATION);
    let scheduled = preview_of(&cluster).forecast.scheduled;
    assert_eq!(Vec::from_iter(scheduled.iter().map(|it| &it.machine)), ["m-1", "m-2"], "{new} is going");
}

#[test]
fn no_master_is_called_outdated_at_any_moment_of_an_adoption() {
    let mut cluster = Cluster::installed(3);
    let outdated = |it: &Cluster| overview(&it.snapshot, &it.control_plane).outdated.len();
    for _ in 0..10 {
        assert_eq!(outdated(&cluster), 0);
        cluster.pass_alone();
        cluster.pass_time(1);
    }
    let mut cluster = cluster.adopt();
    cluster.set_spec(resize_to("m5.2xlarge"));
    assert_eq!(outdated(&cluster), 3);
}
