//! From three masters to five.

use quorate_api::names;
use serde_json::json;

use super::{
    cluster::{Cluster, Spoil, from_json},
    domains,
    rollout::resize_to,
};
use crate::plan::{preview, scale_preview::ScalePreview};

pub const NOTHING: [&str; 0] = [];

impl Cluster {
    pub fn scale(&mut self, replicas: i32) -> Vec<String> {
        self.control_plane.spec.replicas = Some(replicas);
        self.settle()
    }

    /// Lets a new slot's master join, and gives its name.
    pub fn fill(&mut self, slot: u8) -> String {
        let new = self.newest(slot);
        self.join(&new);
        self.settle();
        new
    }

    /// What OpenShift does with a deleted master while it has more voters than it was installed with.
    pub fn see_off(&mut self, name: &str) -> Vec<String> {
        self.remove_member(name);
        let mut steps = self.settle();
        self.terminate(name);
        steps.extend(self.settle());
        steps
    }

    pub fn zones(&self) -> Vec<String> {
        self.plan().status.machines.into_iter().map(|machine| machine.zone).collect()
    }

    pub fn history(&self) -> Vec<String> {
        self.plan()
            .status
            .history
            .iter()
            .map(|it| format!("{} {} {}", it.slot, it.cause, it.result))
            .collect()
    }

    pub fn scale_preview(&self, replicas: i32) -> ScalePreview {
        let mut control_plane = self.control_plane.clone();
        control_plane.spec.replicas = Some(replicas);
        preview::preview(&self.snapshot, &control_plane).scaling.unwrap()
    }

    /// Fails the slot's Machine for the last time, and gives the steps until it is gone.
    fn fail_in(&mut self, slot: u8) -> Vec<String> {
        let new = self.newest(slot);
        self.control_plane.spec.rollout.max_attempts = Some(1);
        self.fail(&new, "no capacity");
        let steps = self.settle();
        self.terminate(&new);
        [steps, self.settle()].concat()
    }
}

/// Its masters stand in zones m-0, m-1, m-2, m-0 and m-1.
pub fn grown() -> Cluster {
    let mut cluster = Cluster::adopted(3);
    cluster.scale(5);
    cluster.fill(3);
    cluster.fill(4);
    cluster
}

#[test]
fn slots_are_added_one_at_a_time_in_the_emptiest_zones_with_repair_paused_as_the_preview_says() {
    let mut cluster = Cluster::adopted(3);
    let slot =
        |slot, zone| json!({"slot": slot, "change": "Add", "machine": "", "zone": zone, "failureDomain": ""});
    assert_eq!(
        json!(cluster.scale_preview(5)),
        json!({
            "to": 5, "slots": [slot(3, "m-0"), slot(4, "m-1")], "refusal": null,
            "tolerableFailures": {"before": 1, "during": 1, "after": 2},
        })
    );
    assert_eq!(cluster.scale(5), ["MachineSetCreated c-master-3-controlplane"]);
    assert_eq!(cluster.steps_after(600), NOTHING);
    assert_eq!(
        (cluster.plan().status.slots, cluster.condition("UpToDate").as_str()),
        (vec![0, 1, 2], "False Scaling")
    );
    assert_eq!(cluster.warnings(), ["UndocumentedScaling"]);
    cluster.fill(3);
    assert_eq!((cluster.plan().status.slots, cluster.machines().len()), (vec![0, 1, 2, 3], 5));
    cluster.fill(4);

    assert_eq!(cluster.zones(), ["m-0", "m-1", "m-2", "m-0", "m-1"]);
    assert_eq!(cluster.history(), ["4 Added Succeeded", "3 Added Succeeded"]);
    assert_eq!(
        (cluster.plan().status.growth, cluster.condition("UpToDate").as_str()),
        (None, "True UpToDate")
    );
    assert!(cluster.repair_is_armed());
}

#[test]
fn a_new_master_is_born_in_the_emptiest_failure_domain_with_the_size_that_is_asked_for() {
    let mut cluster = Cluster::adopted(3);
    let mut spec = domains::spec(&["m-0", "m-1", "m-2", "z"]);
    spec["template"] = json!({"instanceType": "m5.2xlarge"});
    spec["replicas"] = json!(5);
    cluster.set_spec(spec);
    cluster.settle();
    let new = cluster.fill(3);
    let status = cluster.plan().status.machines.into_iter().find(|it| it.name == new).unwrap();
    assert_eq!([status.zone, status.failure_domain, status.instance_type], ["z", "z", "m5.2xlarge"]);
    assert!(status.up_to_date);
    assert_eq!(cluster.plan().status.replacement.unwrap().slot, 4, "the growth goes before the rollout");
}

#[test]
fn masters_of_a_size_that_is_too_small_today_are_copied_like_for_like() {
    let mut cluster = Cluster::installed(3);
    cluster
        .machines()
        .iter_mut()
        .for_each(|it| it.spec.provider_spec.value["instanceType"] = json!("m4.large"));
    let mut cluster = cluster.adopt();
    cluster.scale(5);
    cluster.fill(3);
    assert_eq!((cluster.machines().len(), cluster.condition("Degraded").as_str()), (5, "False AsExpected"));
}

#[test]
fn a_growth_keeps_to_what_holds_a_rollout() {
    let holds: [(Spoil, &str); 8] = [
        (|it| it.control_plane.spec.paused = true, "Paused"),
        (
            |it| {
                it.control_plane.spec.rollout.windows =
                    from_json(json!([{"schedule": "0 2 * * SAT", "duration": "1h"}]))
            },
            "OutsideWindow",
        ),
        (|it| it.set_guard("m-1", false), "MasterUnhealthy"),
        (|it| it.add_stray_node(), "StandingDown"),
        (|it| it.name_a_silent_balancer(), "LoadBalancerUnreachable"),
        (|it| it.set_spec(resize_to("t3.small")), "InvalidSpec"),
        (
            |it| {
                it.calm_down();
                it.start_revision_on("m-0");
            },
            "EtcdRevisionRollingOut",
        ),
        (
            |it| {
                let status = json!({"conditions": [{"type": "Progressing", "status": "True"}]});
                it.snapshot.cluster_version = Ok(Some(from_json(json!({"status": status}))));
            },
            "Upgrading",
        ),
    ];
    for (spoil, reason) in holds {
        let mut cluster = Cluster::adopted(3);
        spoil(&mut cluster);
        cluster.scale(5);
        assert_eq!(
            (cluster.live_sets().len(), cluster.condition("Progressing")),
            (3, format!("False {reason}"))
        );
    }
}

#[test]
fn when_the_fifth_master_cannot_be_made_three_remain_even_outside_the_window_until_a_retry() {
    let mut cluster = Cluster::adopted(3);
    cluster.control_plane.spec.rollout.windows =
        from_json(json!([{"schedule": "0 13 * * *", "duration": "1h"}]));
    cluster.scale(5);
    let fourth = cluster.fill(3);
    cluster.pass_time(3600);
    let steps = cluster.fail_in(4);
    assert_eq!(steps[0], "MachineSetDeleted c-master-4-controlplane");
    assert!(steps.contains(&format!("MasterRetired {fourth}")), "{steps:?}");
    cluster.see_off(&fourth);

    assert_eq!(
        (cluster.zones(), cluster.live_sets().len()),
        (["m-0", "m-1", "m-2"].map(String::from).into(), 3)
    );
    assert_eq!(cluster.history(), ["3 Retired Succeeded", "4 Added RolledBack", "3 Added Succeeded"]);
    assert_eq!(cluster.steps_after(23 * 3600), NOTHING);
    assert_eq!(["Progressing", "UpToDate"].map(|it| cluster.condition(it)), ["False RolledBack"; 2]);
    assert!(cluster.message("Progressing").ends_with("no capacity") && cluster.repair_is_armed());
    assert_eq!(cluster.plan().status.rollback, None, "no template is to blame");

    cluster.control_plane.metadata.annotations.insert(names::RETRY_ANNOTATION.into(), "1".into());
    assert_eq!(cluster.steps_after(0), ["MachineSetCreated c-master-3-controlplane"]);
}

#[test]
fn a_master_that_is_made_by_hand_after_a_failed_growth_is_kept_and_gets_its_slot_with_a_retry() {
    let mut cluster = Cluster::adopted(3);
    cluster.scale(5);
    cluster.fail_in(3);
    cluster.add_master("x");
    cluster.join("x");
    assert_eq!(
        (cluster.steps_after(0), cluster.steps_after(600)),
        (vec!["HooksAdded x".to_owned()], Vec::new())
    );
    cluster.control_plane.metadata.annotations.insert(names::RETRY_ANNOTATION.into(), "1".into());
    assert_eq!(cluster.steps_after(0), ["MachineLabelled x"]);
}

#[test]
fn a_spec_that_cannot_be_read_does_not_turn_a_failed_growth_back() {
    let mut cluster = Cluster::adopted(3);
    cluster.control_plane.spec.rollout.max_attempts = Some(1);
    cluster.scale(5);
    let new = cluster.newest(3);
    cluster.fail(&new, "no capacity");
    cluster.pass_alone();
    cluster.control_plane.spec_error = Some("unreadable".into());
    assert!(cluster.settle().contains(&format!("AttemptDiscarded {new}")));
}

#[test]
fn a_growth_from_four_that_fails_keeps_the_four() {
    let mut cluster = Cluster::adopted(4);
    cluster.scale(5);
    cluster.fail_in(4);
    assert_eq!((cluster.plan().status.slots, cluster.machines().len()), (vec![0, 1, 2, 3], 4));
}

#[test]
fn turning_back_halfway_gives_up_the_fifth_and_retires_the_fourth() {
    let mut cluster = Cluster::adopted(3);
    cluster.scale(5);
    let (fourth, fifth) = (cluster.fill(3), cluster.newest(4));
    assert_eq!(
        cluster.scale(3)[..2],
        ["MachineSetDeleted c-master-4-controlplane".into(), format!("AttemptDiscarded {fifth}")]
    );
    assert!(!cluster.machine(&fourth).metadata.is_deleting(), "one at a time");
    cluster.terminate(&fifth);
    cluster.settle();
    cluster.see_off(&fourth);
    assert_eq!(cluster.history(), ["3 Retired Succeeded", "4 Added Cancelled", "3 Added Succeeded"]);
    assert_eq!(
        (cluster.plan().status.slots, cluster.condition("UpToDate").as_str()),
        (vec![0, 1, 2], "True UpToDate")
    );
}

#[test]
fn a_death_while_the_fourth_slot_has_no_voter_is_repaired_and_is_no_restore() {
    let mut cluster = Cluster::adopted(3);
    cluster.scale(5);
    cluster.power("m-1", false);
    assert_eq!(cluster.steps_after(300)[0], "DeadMasterDeleted m-1");
    cluster.see_off("m-1");
    assert_eq!((cluster.voters().len(), cluster.condition("Degraded").as_str()), (2, "False AsExpected"));
}

#[test]
fn a_set_that_a_stalled_leader_makes_late_is_taken_away_again() {
    let mut cluster = Cluster::adopted(3);
    cluster.control_plane.spec.replicas = Some(5);
    cluster.pass_alone();
    let late = cluster.plan().steps;
    cluster.control_plane.spec.replicas = None;
    cluster.settle();
    let status = cluster.plan().status;
    cluster.carry_out(status, &late);
    assert!(cluster.settle().contains(&"MachineSetDeleted c-master-3-controlplane".into()));
    let new = cluster.newest(3);
    assert!(cluster.machine(&new).metadata.is_deleting());
}

#[test]
fn removing_the_field_halfway_lets_a_master_that_has_a_node_join_and_adds_no_other() {
    let mut cluster = Cluster::adopted(3);
    cluster.scale(5);
    let new = cluster.newest(3);
    cluster.boot(&new);
    cluster.control_plane.spec.replicas = None;
    assert_eq!(cluster.steps_after(60), NOTHING);
    cluster.promote(&new);
    assert_eq!((cluster.steps_after(60), cluster.warnings()[0].as_str()), (Vec::new(), "FourMasters"));
}

#[test]
fn opting_out_halfway_deletes_only_a_master_that_has_no_node() {
    let mut cluster = Cluster::adopted(3);
    cluster.scale(5);
    cluster.fill(3);
    let fifth = cluster.newest(4);
    cluster.control_plane.metadata.deletion_timestamp = Some(cluster.snapshot.now);
    cluster.settle();
    cluster.terminate(&fifth);
    assert_eq!(cluster.settle().last().unwrap(), "OptedOut cluster");
    assert_eq!(cluster.machines().iter().filter(|it| !it.metadata.is_deleting()).count(), 4);
}

#[test]
fn a_growth_that_is_called_off_while_its_new_voter_restarts_keeps_that_voter_until_calm() {
    let mut cluster = Cluster::adopted(3);
    cluster.calm_down();
    cluster.scale(5);
    let new = cluster.newest(3);
    cluster.join(&new);
    cluster.calm_down();
    cluster.start_revision_on(&new);
    cluster.set_guard(&new, false);
    assert_eq!(cluster.scale(3), [""; 0]);
    assert_eq!(cluster.plan().status.slots, [0, 1, 2, 3]);
}
