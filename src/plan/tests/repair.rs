use serde_json::json;

use super::cluster::{Cluster, from_json};
use crate::plan::terms::marks::PAUSED;

pub fn upgrading(cluster: &mut Cluster, is_upgrading: bool) {
    let conditions = json!([{"type": "Updating", "status": if is_upgrading { "True" } else { "False" }}]);
    cluster.snapshot.config_pool = Ok(from_json(json!({"status": {"conditions": conditions}})));
}

fn armed_after(cluster: &mut Cluster, seconds: i64) -> bool {
    cluster.pass_time(seconds);
    cluster.settle();
    cluster.repair_is_armed()
}

#[test]
fn an_upgrade_excuses_each_reboot_and_a_death_only_until_the_upgrade_timeout() {
    let mut cluster = Cluster::adopted(3);
    upgrading(&mut cluster, true);
    for name in ["m-0", "m-1", "m-2"] {
        cluster.power(name, false);
        assert!(!armed_after(&mut cluster, 15 * 60));
        cluster.power(name, true);
    }
    cluster.pass_time(1);
    cluster.power("m-0", false);
    assert!(!armed_after(&mut cluster, 3599));
    assert!(armed_after(&mut cluster, 1));
}

#[test]
fn the_last_master_back_from_a_shared_outage_gets_its_full_time() {
    let mut cluster = Cluster::adopted(3);
    cluster.power("m-0", false);
    cluster.power("m-1", false);
    assert!(!armed_after(&mut cluster, 3600));
    assert_eq!(cluster.condition("RepairAllowed"), "False TooManyUnhealthy");
    cluster.power("m-0", true);
    assert!(!armed_after(&mut cluster, 299));
    assert_eq!(cluster.condition("RepairAllowed"), "False SharedOutage");
    assert!(armed_after(&mut cluster, 1));
}

#[test]
fn an_admins_pause_is_never_lifted() {
    let mut cluster = Cluster::adopted(3);
    cluster.health_check().metadata.annotations.insert(PAUSED.into(), String::new());
    for is_upgrading in [true, false] {
        upgrading(&mut cluster, is_upgrading);
        assert_eq!(cluster.settle(), [""; 0]);
    }
    assert_eq!(cluster.condition("RepairAllowed"), "False PausedByAdmin");
}

#[test]
fn a_duration_in_gos_spelling_is_no_drift_but_a_wider_limit_is() {
    let mut cluster = Cluster::adopted(3);
    cluster.health_check().spec["nodeStartupTimeout"] = json!("30m0s");
    assert_eq!(cluster.settle(), [""; 0]);
    cluster.health_check().spec["maxUnhealthy"] = json!("100%");
    assert_eq!(cluster.settle(), ["HealthCheckUpdated control-plane"]);
    assert_eq!(cluster.health_check().spec["maxUnhealthy"], 1);
}

#[test]
fn an_hour_of_failed_creates_backs_off_and_never_stops() {
    let mut cluster = Cluster::adopted(3);
    cluster.delete("m-0");
    cluster.settle();
    let mut waits = Vec::new();
    for attempt in 1..=12 {
        let new = cluster.newest(0);
        cluster.fail(&new, "quota exceeded");
        assert_eq!(cluster.settle(), [""; 0]);
        let record = cluster.plan().status.replacement.unwrap();
        assert_eq!((record.attempt, record.last_error.as_str()), (attempt, "quota exceeded"));
        waits.push((record.retry_at.unwrap() - cluster.snapshot.now).num_seconds());
        cluster.snapshot.now = cluster.plan().expires_at.unwrap();
        assert_eq!(cluster.settle()[0], format!("AttemptDiscarded {new}"));
        cluster.terminate(&new);
    }
    assert_eq!(waits, [10, 20, 40, 80, 160, 320, 600, 600, 600, 600, 600, 600]);
    assert_eq!(cluster.condition("Degraded"), "True AttemptsExhausted");
}

/// m-0 is deleted and held, and m-1 has been dead for long enough.
fn second_failure(masters: u8, before: impl FnOnce(&mut Cluster)) -> (Cluster, Vec<String>) {
    let mut cluster = Cluster::adopted(masters);
    cluster.delete("m-0");
    before(&mut cluster);
    cluster.settle();
    cluster.power("m-1", false);
    cluster.pass_time(299);
    assert_eq!(cluster.settle(), [""; 0]);
    cluster.pass_time(1);
    let steps = cluster.settle();
    (cluster, steps)
}

#[test]
fn a_master_that_dies_during_a_replacement_is_deleted_by_quorate() {
    assert_eq!(second_failure(3, |_| ()).1, ["DeadMasterDeleted m-1", "Released m-1", "Departed m-1"]);
}

#[test]
fn it_is_not_deleted_when_repair_is_off_or_it_is_not_the_only_unhealthy_voter() {
    assert_eq!(
        second_failure(3, |cluster| cluster.set_spec(json!({"disableNodeAutoRepair": true}))).1,
        [""; 0]
    );
    assert_eq!(second_failure(3, |cluster| cluster.set_spec(json!({"paused": true}))).1, [""; 0]);
    assert_eq!(second_failure(5, |cluster| cluster.set_guard("m-2", false)).1, [""; 0]);
}

#[test]
fn with_too_few_voters_status_names_the_member_to_remove_by_hand() {
    let (mut cluster, steps) = second_failure(5, |cluster| cluster.remove_member("m-0"));
    assert_eq!(steps, [""; 0]);
    assert!(
        cluster.message("Degraded").contains("etcdctl member remove id-m-1"),
        "{}",
        cluster.message("Degraded")
    );
    cluster.remove_member("m-1");
    assert_eq!(cluster.settle()[0], "DeadMasterDeleted m-1");
}

#[test]
fn a_new_machine_that_an_unhealthy_voter_keeps_from_joining_does_not_time_out() {
    let mut cluster = Cluster::adopted(3);
    cluster.delete("m-0");
    cluster.settle();
    let new = cluster.newest(0);
    cluster.boot(&new);
    cluster.set_guard("m-1", false);
    cluster.settle();
    cluster.pass_time(7200);
    cluster.set_guard("m-1", true);
    cluster.settle();
    cluster.pass_time(1799);
    assert_eq!(cluster.condition("Progressing"), "True Joining");
    cluster.pass_time(1);
    assert_eq!(cluster.condition("Progressing"), "True BackingOff");
}

#[test]
fn a_pool_that_is_updating_only_because_a_master_is_down_is_no_upgrade() {
    for (wanted, is_armed) in [("rendered-1", true), ("rendered-2", false)] {
        let mut cluster = Cluster::adopted(3);
        cluster.power("m-0", false);
        let status = json!({"configuration": {"name": "rendered-1"}, "conditions": [{"type": "Updating", "status": "True"}]});
        cluster.snapshot.config_pool =
            Ok(from_json(json!({"spec": {"configuration": {"name": wanted}}, "status": status})));
        assert_eq!(armed_after(&mut cluster, 0), is_armed);
    }
}

#[test]
fn a_failed_replacement_does_not_end_an_upgrades_excuse_for_another_master() {
    let (_, steps) = second_failure(3, |cluster| {
        upgrading(cluster, true);
        cluster.set_spec(json!({"repair": {"startupTimeout": "3h"}}));
        cluster.settle();
        let new = cluster.newest(0);
        cluster.fail(&new, "quota exceeded");
        cluster.settle();
        cluster.control_plane.status.replacement.as_mut().unwrap().retry_at =
            "2030-01-01T00:00:00Z".parse().ok();
    });
    assert_eq!(steps, [""; 0]);
}

#[test]
fn a_new_voter_that_dies_while_repair_is_paused_is_reported() {
    let mut cluster = Cluster::adopted(3);
    cluster.set_spec(json!({"paused": true}));
    cluster.delete("m-0");
    cluster.settle();
    let new = cluster.newest(0);
    cluster.join(&new);
    cluster.power(&new, false);
    cluster.pass_time(300);
    assert_eq!(cluster.condition("Degraded"), "True MasterUnhealthy");
}

#[test]
fn a_set_that_is_made_again_from_a_machine_that_never_came_up_can_still_fall_back() {
    let mut cluster = Cluster::adopted(3);
    cluster.set_spec(json!({"template": {"instanceType": "m5.2xlarge"}, "rollout": {"maxAttempts": 1}}));
    cluster.settle();
    cluster.power("m-0", false);
    cluster.delete("m-0");
    cluster.settle();
    cluster.terminate("m-0");
    cluster.remove_member("m-0");
    cluster.snapshot.machine_sets.as_mut().unwrap().remove(0);
    cluster.settle();
    cluster.pass_time(3);
    let new = cluster.newest(0);
    cluster.fail(&new, "no capacity");
    cluster.settle();
    assert_eq!(cluster.set(0).provider_spec()["instanceType"], "m5.xlarge");
}
