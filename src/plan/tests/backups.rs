//! `rollout.requireBackup`.

use chrono::TimeDelta;
use serde_json::json;

use super::{
    cluster::{Cluster, from_json},
    growing::NOTHING,
    rollout::{finish, resize_to},
};
use crate::model::Unreadable;

fn guarded(mut spec: serde_json::Value) -> Cluster {
    let mut cluster = Cluster::adopted(3);
    spec["rollout"]["requireBackup"] =
        json!({"cronJob": {"namespace": "backup", "name": "nightly"}, "maxAge": "6h"});
    cluster.set_spec(spec);
    cluster
}

fn backed_up(cluster: &mut Cluster, hours_ago: Option<i64>) {
    let time = hours_ago.map(|hours| cluster.snapshot.now - TimeDelta::hours(hours));
    cluster.snapshot.backup_job = Ok(from_json(json!({"status": {"lastSuccessfulTime": time}})));
}

#[test]
fn a_job_that_is_missing_or_has_not_succeeded_lately_holds_a_resize_and_is_named() {
    let mut cluster = guarded(resize_to("m5.2xlarge"));
    assert_eq!(
        (cluster.steps_after(0), cluster.change().as_str()),
        (Vec::new(), "Pending BackupJobMissing: Stalled")
    );
    assert!(cluster.message("Degraded").contains("no CronJob backup/nightly"));
    for (hours_ago, words) in
        [(None, "has never succeeded"), (Some(6), "last succeeded at 2027-01-04T07:00:03Z")]
    {
        backed_up(&mut cluster, hours_ago);
        assert_eq!(
            (cluster.steps_after(0), cluster.change().as_str()),
            (Vec::new(), "Pending BackupNeeded: Reconciling")
        );
        assert!(cluster.message("Progressing").contains(&format!("CronJob backup/nightly {words}")));
    }
    cluster.snapshot.backup_job = Err(Unreadable("forbidden".into()));
    assert_eq!((cluster.steps_after(0), cluster.why_nothing_starts().as_str()), (Vec::new(), "Unreadable"));

    backed_up(&mut cluster, Some(5));
    assert_eq!(cluster.steps_after(0), ["MachineDetached m-0"]);
    backed_up(&mut cluster, Some(7));
    finish(&mut cluster, 0);
    assert_eq!((cluster.machines().len(), cluster.why_nothing_starts().as_str()), (3, "BackupNeeded"));
}

#[test]
fn a_missing_job_is_a_warning_before_any_change_is_due() {
    let mut cluster = guarded(json!({}));
    let warnings = |it: &Cluster| Vec::from_iter(it.plan().status.warnings.into_iter().map(|it| it.reason));
    assert_eq!(warnings(&cluster), ["BackupJobMissing"]);
    backed_up(&mut cluster, None);
    assert_eq!(warnings(&cluster), NOTHING);
}

#[test]
fn it_holds_a_request_and_a_growth_and_never_a_repair() {
    let mut cluster = guarded(json!({}));
    assert_eq!((cluster.steps_after(0), cluster.change().as_str()), (Vec::new(), "Done UpToDate: Ready"));
    assert_eq!(cluster.scale(5), NOTHING);

    let mut cluster = guarded(json!({}));
    cluster.ask_to_replace("m-0");
    assert_eq!(
        (cluster.steps_after(0), cluster.why_nothing_starts().as_str()),
        (Vec::new(), "BackupJobMissing")
    );
    cluster.power("m-1", false);
    cluster.settle();
    cluster.ask_for_repair("m-1");
    assert!(cluster.steps_after(300).contains(&"DeadMasterDeleted m-1".to_owned()));
}
