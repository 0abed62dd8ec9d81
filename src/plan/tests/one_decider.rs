//! The health check asks, and quorate decides, by the time that it has watched.

use serde_json::json;

use super::{
    cluster::{Cluster, from_json},
    oddities::lose_instance,
    stalls::{STUCK_AFTER, overdue_after},
};
use crate::plan::terms::marks::PAUSED;

const NOTHING: [&str; 0] = [];

impl Cluster {
    /// Whether repair deletes a master by then.
    pub fn repairs_after(&mut self, seconds: i64) -> bool {
        self.steps_after(seconds).iter().any(|step| step.contains("MasterDeleted"))
    }

    /// The API comes back, or the controller starts.
    pub fn start_watching(&mut self) {
        (self.snapshot.is_live, self.snapshot.watched_since) = (true, Some(self.snapshot.now));
    }

    /// The master goes down, and the health check's request is there from the start, as a stale one would be.
    pub fn lose(&mut self, name: &str) {
        self.power(name, false);
        self.ask_for_repair(name);
        self.settle();
    }
}

pub fn watched() -> Cluster {
    let mut cluster = Cluster::adopted(3);
    cluster.start_watching();
    cluster.steps_after(3600);
    cluster
}

#[test]
fn a_death_is_repaired_at_unhealthy_after_and_a_request_alone_deletes_nothing() {
    let mut cluster = watched();
    cluster.ask_for_repair("m-0");
    assert_eq!(cluster.steps_after(3600), NOTHING);
    cluster.lose("m-0");
    assert_eq!([cluster.repairs_after(299), cluster.repairs_after(1)], [false, true]);
}

#[test]
fn a_termination_is_repaired_as_soon_as_the_node_shows_it() {
    let mut cluster = watched();
    lose_instance(&mut cluster, "m-0");
    cluster.ask_for_repair("m-0");
    assert!(!cluster.repairs_after(50));
    cluster.power("m-0", false);
    assert!(cluster.repairs_after(0));
}

#[test]
fn with_no_request_a_dead_master_stays_and_the_health_check_is_blamed_in_the_end() {
    let mut cluster = watched();
    cluster.power("m-0", false);
    assert_eq!(cluster.steps_after(300), NOTHING);
    assert_eq!(overdue_after(&mut cluster, STUCK_AFTER).reason, "AwaitingRequest");
    cluster.ask_for_repair("m-0");
    assert!(cluster.repairs_after(0));
}

#[test]
fn an_earlier_releases_check_is_disarmed_first_and_only_its_own_pause_is_lifted() {
    for (pause, kept) in [(None, None), (Some("quorate"), None), (Some("me"), Some("me"))] {
        let mut cluster = watched();
        cluster.health_check().spec.as_object_mut().unwrap().remove("remediationTemplate");
        cluster.health_check().metadata.annotations.extend(pause.map(|by| (PAUSED.into(), by.into())));
        cluster.snapshot.repair_template = Ok(None);
        cluster.delete("m-0");
        assert_eq!(cluster.plan().steps[0].reason.to_string(), "HealthCheckDisarmed");
        assert!(!cluster.repair_is_armed());
        cluster.pass_alone();
        let check = cluster.health_check();
        assert_eq!(check.spec["remediationTemplate"]["kind"], "ControlPlaneRemediationTemplate");
        assert_eq!(check.metadata.annotation(PAUSED), kept);
    }
}

#[test]
fn the_master_that_stopped_first_gets_unhealthy_after_from_the_apis_return() {
    let mut cluster = watched();
    cluster.lose("m-2");
    cluster.pass_time(3600);
    cluster.start_watching();
    assert_eq!([cluster.repairs_after(0), cluster.repairs_after(299)], [false; 2]);
    assert_eq!(cluster.condition("Degraded"), "False AsExpected");
    assert!(cluster.repairs_after(1));
}

/// B's Node was unready before C died and took the API along, so C's still reads Ready.
#[test]
fn a_master_that_a_person_powers_on_to_bring_quorum_back_is_kept() {
    let mut cluster = watched();
    cluster.lose("m-1");
    cluster.pass_time(1800);
    cluster.start_watching();
    assert!(!cluster.repairs_after(30));
    cluster.power("m-1", true);
    cluster.lose("m-2");
    assert_eq!(cluster.steps_after(300)[0], "DeadMasterDeleted m-2");
}

#[test]
fn a_failed_machine_that_was_down_before_the_watch_began_gets_its_time_too() {
    let mut cluster = watched();
    cluster.lose("m-0");
    cluster.pass_time(3600);
    cluster.start_watching();
    lose_instance(&mut cluster, "m-0");
    assert_eq!([cluster.repairs_after(299), cluster.repairs_after(1)], [false, true]);
}

#[test]
fn a_controller_that_keeps_restarting_still_repairs_and_a_standby_that_watched_loses_no_time() {
    let mut cluster = watched();
    cluster.lose("m-0");
    let mut restart = || {
        cluster.pass_time(240);
        cluster.start_watching();
        cluster.repairs_after(0)
    };
    assert_eq!([(); 5].map(|()| restart()), [false, false, false, false, true]);

    let mut cluster = watched();
    cluster.lose("m-0");
    cluster.snapshot.watched_since = Some(quorate_api::Time::UNIX_EPOCH);
    assert!(cluster.repairs_after(300));
}

#[test]
fn a_long_sleep_counts_afresh_though_the_shutdown_used_up_the_breaks() {
    let mut cluster = watched();
    cluster.lose("m-0");
    for seconds in [20, 20, 20, 20, 86_400] {
        cluster.pass_time(seconds);
        cluster.start_watching();
        assert!(!cluster.repairs_after(0));
    }
}

#[test]
fn a_node_that_swings_between_not_ready_and_unknown_is_repaired_though_the_check_never_asks() {
    let mut cluster = watched();
    cluster.power("m-0", false);
    assert!(!cluster.repairs_after(200));
    let condition = json!([{"type": "Ready", "status": "False", "lastTransitionTime": cluster.snapshot.now}]);
    cluster.node("m-0").status.conditions = from_json(condition);
    assert_eq!([cluster.repairs_after(99), cluster.repairs_after(1)], [false, true]);
}

#[test]
fn a_fresh_death_waits_for_the_clock_with_the_time_of_the_repair() {
    let mut cluster = watched();
    cluster.lose("m-1");
    cluster.pass_time(1);
    let wait = cluster.wait_of("m-1");
    assert_eq!((wait.party, wait.overdue, wait.command.as_str()), (quorate_api::Party::Clock, false, ""));
    assert!(wait.message.ends_with("it is replaced at 2027-01-04T14:05:03Z."), "{wait:?}");
    assert_eq!(
        [cluster.condition("Degraded"), cluster.condition("RepairAllowed")],
        ["False AsExpected", "True Armed"]
    );
    assert_eq!(cluster.plan().down, [("m-1".to_owned(), "NodeNotReady")]);
}

#[test]
fn with_two_voters_status_promises_no_repair_of_another_death() {
    let mut cluster = watched();
    cluster.lose("m-0");
    assert!(cluster.repairs_after(300));
    assert_eq!(cluster.condition("RepairAllowed"), "False NoVoterToSpare");
    cluster.remove_member("m-0");
    assert_eq!(cluster.condition("RepairAllowed"), "False NoVoterToSpare");
    let new = cluster.newest(0);
    cluster.join(&new);
    assert!(cluster.repair_is_armed());
}

#[test]
fn two_of_five_masters_that_are_still_booting_need_no_person_until_their_time_is_up() {
    let mut cluster = Cluster::adopted(5);
    ["m-0", "m-1"].into_iter().for_each(|name| cluster.power(name, false));
    cluster.pass_time(3600);
    cluster.start_watching();
    assert_eq!(
        (cluster.steps_after(299), cluster.condition("Degraded")),
        (vec![], "False AsExpected".into())
    );
    assert_eq!(
        (cluster.steps_after(1), cluster.condition("Degraded")),
        (vec![], "True TooManyUnhealthy".into())
    );
}

#[test]
fn an_operator_that_is_stuck_cannot_vouch_for_a_terminated_master() {
    let mut cluster = watched();
    cluster.calm_down();
    cluster.etcd().conditions = from_json(json!([{"type": "EtcdMembersDegraded", "status": "False"}]));
    lose_instance(&mut cluster, "m-0");
    cluster.power("m-0", false);
    assert!(!cluster.repairs_after(3600));
    cluster.ask_for_repair("m-0");
    assert!(cluster.repairs_after(0));
}

#[test]
fn a_dead_master_stays_while_the_installer_is_on_a_voter_that_its_successor_would_have_restarted_again() {
    let mut cluster = watched();
    cluster.calm_down();
    cluster.lose("m-0");
    cluster.pass_time(300);
    cluster.start_revision_on("m-1");
    cluster.etcd().conditions = Default::default();
    assert!(!cluster.repairs_after(0));
    assert_eq!(cluster.wait_of("m-0").reason, "KeptForInstaller");
}
