//! `rollout.maxAge`.

use quorate_api::Time;
use serde_json::{Value, json};

use super::{
    cluster::Cluster,
    growing::NOTHING,
    rollout::{finish, resize_to},
};

const DAY: i64 = 24 * 3600;

fn rotating(masters: u8, rollout: Value) -> Cluster {
    let (mut cluster, mut spec) =
        (Cluster::adopted(masters), json!({"strategy": "RollingUpdate", "maxAge": "2160h"}));
    json_patch::merge(&mut spec, &rollout);
    cluster.set_spec(json!({"rollout": spec}));
    cluster
}

/// Lets time pass from one deadline to the next. Gives the day of each replacement, and the old master's age in days.
fn rotations(cluster: &mut Cluster, count: usize) -> Vec<(i64, i64)> {
    let (start, mut seen): (Time, _) = (cluster.machine("m-0").metadata.creation_timestamp, Vec::new());
    while seen.len() < count {
        cluster.settle();
        let (plan, now) = (cluster.plan(), cluster.snapshot.now);
        match plan.status.replacement {
            Some(it) => {
                seen.push((
                    (now - start).num_days(),
                    (now - cluster.machine(&it.machine).metadata.creation_timestamp).num_days(),
                ));
                finish(cluster, it.slot);
            }
            None => cluster.snapshot.now = plan.expires_at.expect("the controller wakes for the next turn"),
        }
    }
    seen
}

#[test]
fn masters_that_were_installed_together_go_one_by_one_and_then_each_lasts_its_whole_time() {
    let mut cluster = rotating(3, json!({}));
    assert_eq!((cluster.steps_after(0), cluster.change().as_str()), (Vec::new(), "Done UpToDate: Ready"));
    assert_eq!(rotations(&mut cluster, 6), [(30, 30), (60, 60), (90, 90), (120, 90), (150, 90), (180, 90)]);
    assert_eq!(
        cluster.plan().status.history[0].timeline.because,
        "Its turn had come by spec.rollout.maxAge, 2160h."
    );
    let days: Vec<_> = rotations(&mut rotating(5, json!({})), 6).into_iter().map(|(day, _)| day).collect();
    assert_eq!(days, [18, 36, 54, 72, 90, 108]);
}

#[test]
fn masters_that_are_all_too_old_go_now_and_are_spread_from_then_on() {
    let mut cluster = rotating(3, json!({}));
    cluster.pass_time(400 * DAY);
    let days: Vec<_> = rotations(&mut cluster, 6).into_iter().map(|(day, _)| day).collect();
    assert_eq!(days, [400, 400, 400, 430, 460, 490]);
}

#[test]
fn a_turn_keeps_to_the_windows_the_strategy_and_the_preflight() {
    let mut cluster = rotating(3, json!({"windows": [{"schedule": "0 2 * * SAT", "duration": "4h"}]}));
    assert_eq!(
        (cluster.steps_after(31 * DAY), cluster.why_nothing_starts().as_str()),
        (Vec::new(), "OutsideWindow")
    );
    let days: Vec<_> = rotations(&mut cluster, 3).into_iter().map(|(day, _)| day).collect();
    assert_eq!(days, [32, 60, 95]);

    let mut cluster = rotating(3, json!({"strategy": "OnDelete"}));
    assert_eq!(
        (cluster.steps_after(99 * DAY), cluster.why_nothing_starts().as_str()),
        (Vec::new(), "OnDelete")
    );

    let mut cluster = rotating(3, json!({}));
    cluster.pass_time(31 * DAY);
    cluster.set_guard("m-2", false);
    assert_eq!(cluster.steps_after(0), NOTHING);
}

#[test]
fn successors_bring_no_expiry_forward_so_a_surge_can_still_be_cancelled() {
    let (mut cluster, mut spec) = (rotating(3, json!({"maxSurge": 3})), resize_to("m5.2xlarge"));
    let before = cluster.control_plane.spec.clone();
    json_patch::merge(&mut spec["rollout"], &json!({"maxAge": "2160h", "maxSurge": 3}));
    cluster.set_spec(spec);
    cluster.steps_after(10 * DAY);
    assert_eq!(cluster.machines().len(), 6);
    cluster.control_plane.spec = before;
    assert_eq!(cluster.settle().iter().filter(|step| step.starts_with("MachineReattached")).count(), 3);
}

#[test]
fn an_age_that_would_replace_masters_without_end_is_refused() {
    let mut cluster = rotating(3, json!({"maxAge": "90m"}));
    assert_eq!(
        (cluster.steps_after(DAY), cluster.change().as_str()),
        (Vec::new(), "Refused InvalidSpec: Stalled")
    );
    assert_eq!(rotating(3, json!({"maxAge": "12h"})).change(), "Done UpToDate: Ready");
}

#[test]
fn status_has_each_masters_age_image_and_turn() {
    let mut cluster = rotating(3, json!({}));
    let (born, first) =
        (cluster.machine("m-0").metadata.creation_timestamp, cluster.plan().status.machines.remove(0));
    assert_eq!((first.created_at, first.boot_image.as_str()), (Some(born), "old"));
    assert_eq!((first.outdated_at.unwrap() - born).num_days(), 30);

    let signed = json!({"image": {"url": "https://me:secret@example.com/os/rhcos.qcow2?sig=a/secret"}});
    assert_eq!(crate::platform::boot_image_name(&signed), "rhcos.qcow2");
}
